import json
from random import Random

import pytest
import torch

from oag.api import load_predictor
from oag.errors import InputError
from oag.training.evaluation.nlp.files import Example, read_dataset
from oag.training.evaluation.nlp.tasks import unit_vectors
from tests.lakes import cli
from tests.small_world import WORDS, title


def tagged_sentence(random):
    topics = random.sample([0, 1, 2], 3)
    return "".join(f"{random.choice(WORDS[topic])} NN {('O', 'I-Light', 'I-Soil')[topic]}\n" for topic in topics)


def parsed_sentence(random):
    """The word of the first topic is the root, and the head of the others."""
    topics = random.sample([0, 1, 2], 3)
    return "".join(
        f"{i}\t{random.choice(WORDS[topic])}\t_\tNN\tNN\t_\t{topic and topics.index(0) + 1}\tarc{topic}\t_\t_\n"
        for i, topic in enumerate(topics, 1)
    )


def relation(random):
    first, second = random.randrange(3), random.randrange(3)
    text = f"[[ {random.choice(WORDS[first])} ]] graph << {random.choice(WORDS[second])} >>"
    return json.dumps({"text": text, "label": second})


def labelled_text(random):
    return json.dumps({"text": title(topic := random.randrange(3), random), "label": topic})


def abstract(random):
    return "###1\n" + "".join(f"part{topic}\t{title(topic, random)}\n" for topic in random.sample([0, 1, 2], 2))


EXAMPLE_WRITERS = {
    "NER": tagged_sentence,
    "PICO": tagged_sentence,
    "DEP": parsed_sentence,
    "REL": relation,
    "CLS": labelled_text,
    "SSC": abstract,
}


@pytest.mark.parametrize("kind", EXAMPLE_WRITERS)
def test_each_kind_is_recognised_and_learnt(small_model, tmp_path, kind):
    (folder := tmp_path / ("pico" if kind == "PICO" else "set")).mkdir()
    random = Random(0)
    for name, count in (("train", 40 if kind == "SSC" else 300), ("test", 50)):
        (folder / f"{name}.txt").write_text("\n".join(EXAMPLE_WRITERS[kind](random) for _ in range(count)))
    flags = f"--model={small_model}", f"--nlp={tmp_path}", "--seeds=1", "--epochs=4", "--learning-rate=0.01"
    outcome = cli("model", "evaluate", *flags, "--format=json")
    assert outcome.status == 0, outcome.err
    rows = json.loads(outcome.out)
    assert {row["task"] for row in rows} == {kind}
    assert min(row["value"] for row in rows if row["model"] == "model") > 0.8
    assert max(row["value"] for row in rows if row["model"] == "commonest") < 0.6


def test_a_long_example_is_read_whole(small_model):
    predictor = load_predictor(small_model)
    vectors, mask = unit_vectors(predictor, [Example(["graph"] * 64 + ["laser", ""], []), Example(["laser", "\0"], [])])
    assert mask.sum(1).tolist() == [66, 2]
    assert torch.allclose(vectors[0, 64:], vectors[1, :2], atol=1e-5)


def test_document_markers_and_bad_records_are_skipped(tmp_path, capsys):
    text = "-DOCSTART- (1)\r\n\r\na\tO\tI-X\r\nb c\tO\tI-X\r\n\r\n\r\n#\tO\tO\r\n\r\nbroken\r\n"
    for name in ("Dev.txt", "test.txt"):
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    data = read_dataset(tmp_path, None)
    assert data.test == [Example(["a", "b c"], ["B-X", "I-X"]), Example(["#"], ["O"])]
    assert (len(data.train), len(data.dev), data.caveat) == (1, 1, "it has no train file")
    assert "skipped 1 of its records, such as line 9" in capsys.readouterr().err
    with pytest.raises(InputError, match="is not a dataset for DEP"):
        read_dataset(tmp_path, "DEP")
