import json

import pytest

from oag.errors import InputError
from oag.labelling.texts import read_texts

TEXTS = ["Ada is here.", "Bo is there."]
RECORDS = [{"doc_id": n, "text": text, "entity": []} for n, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    "content",
    [
        "Ada is\nhere.\n\nBo is there.",
        "\ufeffAda  is\u00a0here.\r\n \r\n\r\nBo is there.\r\n\r\nada is here.",
        "Ada is here.\nBo is there.\n",
        json.dumps(RECORDS, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(TEXTS),
    ],
)
def test_each_layout_gives_the_same_biographies(content):
    assert [text.text for text in read_texts(content)] == TEXTS


@pytest.mark.parametrize(
    ("content", "tokens"),
    [
        ("Dr. O'Dea's Ph.D. (M.I.T., 1990) was co-led.", "Dr. O'Dea 's Ph.D. ( M.I.T. , 1990 ) was co-led ."),
        ("[1] Mu\u0308ller是教授", "[ 1 ] Müller 是 教 授"),
        ('{"text": ["et", "al.", ",", "n\'t"]}', "et al. , n't"),
    ],
)
def test_tokens(content, tokens):
    [text] = read_texts(content)
    assert [text.text[start:end] for start, end in text.tokens] == tokens.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n{"text": ', "not valid JSON.*line 2"),
        ('[{"text": "a"}, {"bio": "b"}]', "biography 2 needs a `text`"),
        ('```json\n{"text": "a"}\n```', "not valid JSON.*line 1"),
        ("A\0d\0a\0", "not plain text"),
        ("word " * 5000, "more than 20,000 characters"),
    ],
    ids=["cut", "no text", "fenced", "utf-16", "long"],
)
def test_mistakes_are_explained(content, message):
    with pytest.raises(InputError, match=message):
        read_texts(content)
