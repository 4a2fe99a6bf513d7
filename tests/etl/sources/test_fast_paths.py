"""Each fast path in the readers gives the same result as the simple code that it replaces."""

import gc
import json
import re
from random import Random

import pyarrow as pa
import pytest

from oag.etl.io.arrow import dicts_to_array
from oag.etl.io.caching import MAX_CACHED_LENGTH, TextCache, infrequent_gc
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import UnreadableFile
from oag.etl.normalize import identifiers, markup
from oag.etl.normalize.cleaning import are_clean_words, clean_scalar, clean_text
from oag.etl.normalize.identifiers import find_arxiv_id, parse_doi
from oag.etl.normalize.numeric import parse_pages
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.json_values import decode_json
from oag.etl.sources.mag import layouts
from oag.etl.sources.oag import papers

ODD = [None, "", " ", "null", "-", 0, 7, True, [], ["A", "B"], {}, "a@b.org", "<i>a@b.org</i>", "A &amp; B", " Bo  Li;"]


def random_texts(pieces, max_pieces=5, count=3_000):
    random = Random(0)
    return ["".join(random.choices(pieces, k=random.randint(0, max_pieces))) for _ in range(count)]


def result_or_error(read, *arguments):
    try:
        return read(*arguments)
    except (BadRecord, ValueError) as fault:
        return type(fault)


def random_value(random, kind, absent_share):
    if random.random() < 0.2:
        return None
    if pa.types.is_struct(kind):
        return {
            field.name: random_value(random, field.type, absent_share)
            for field in kind
            if random.random() > absent_share
        }
    if pa.types.is_list(kind):
        return [random_value(random, kind.value_type, absent_share) for _ in range(random.randint(0, 2))]
    return "a" if pa.types.is_string(kind) else True if pa.types.is_boolean(kind) else 1


def test_an_array_is_the_same_whichever_fields_are_used():
    random, kind = Random(0), pa.struct(PAPER_COLUMNS)
    for _ in range(200):
        absent = random.random()
        found = [random_value(random, kind, absent) for _ in range(random.randint(0, 5))]
        array = dicts_to_array(found, kind)
        array.validate(full=True)
        assert array.equals(pa.array(found, kind))


@pytest.mark.parametrize("read", [clean_text, parse_doi, parse_pages])
def test_a_bare_value_reads_as_a_padded_one(read):
    pieces = ["10.1000/", "https://doi.org/", "a", "B", "12", "²", "-", ".", ")", "%41", "null", "\u212b"]
    for text in random_texts(pieces):
        assert read(text) == read(f" {text} ")


def test_plain_words_need_no_cleaning():
    for text in random_texts(["a", "1", "|", "|", " ", "\t", "\u200b", "\xa0", "null", "a@b.org"]):
        words = text.split("|")
        assert not are_clean_words(words) or list(map(clean_scalar, words)) == words
    assert are_clean_words(["a", "b"]) and not are_clean_words(["a", 1])


def test_no_arxiv_id_is_missed():
    for text in random_texts(["arxiv.org/abs/", "10.48550/ARXIV.", "abs/", "ABS/", "2101.00001", "/"], 3):
        assert bool(find_arxiv_id([text])) == bool(identifiers._ARXIV.search(text))


def test_no_hidden_markup_is_missed():
    tags = [f"<{name}>x</{name}>" for name in ("annotation", "mml:annotation", "tex-math", "jats:tex-math", "math")]
    for text in random_texts([*tags, "<!-- a -->", "<?a b?>", " "], 3):
        assert markup._MAY_BE_HIDDEN.search(text) or not markup._HIDDEN.search(text)


def test_json_is_decoded_as_by_loads():
    for text in random_texts(["{}", '{"a": "\t"}', "{", "}", " ", "1", "\ufeff"], 3):
        assert result_or_error(decode_json, text) == result_or_error(lambda raw: json.loads(raw, strict=False), text)


def test_a_usual_paper_reads_as_one_with_unknown_keys():
    random, kind = Random(0), pa.struct(PAPER_COLUMNS + papers.UNRESOLVED_COLUMNS)

    def some(*keys):
        return {key: random.choice(ODD) if random.random() < 0.2 else key for key in keys if random.random() < 0.8}

    def read(record):
        return pa.scalar(papers.parse_paper({"id": 1, "title": "T"} | record), kind).as_py()

    for _ in range(1_000):
        authors, venue = [some("name", "id", "org", "org_id") for _ in range(2)], some("raw")
        other = random.choice([{}, some("issn", "venue_id")])
        unknown = {"authors": [one | {"x": 1} for one in authors], "venue": venue | {"x": 1, "y": 1}}
        assert result_or_error(read, other | {"authors": authors, "venue": venue}) == result_or_error(
            read, other | unknown
        )


def test_the_blocks_of_a_table_contain_its_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(layouts, "BATCH_CHARACTERS", 7)
    file = DumpFile(tmp_path / "a.txt", "a.txt", first_line=5)
    for text in random_texts(["a", "é", "\t", "\n", "\n", "\r", "\r\n", "\ufeff", "\udcff"], 20, 300):
        file.path.write_bytes(text.encode(errors="surrogateescape"))
        found = [
            numbered
            for first, block in layouts._read_blocks(file)
            for numbered in enumerate(layouts._tab_separated_lines(block, None).to_pylist(), first)
        ]
        assert found == [(at, None if re.search("\udcff", line) else line) for at, line in file.lines("\n")]


def test_an_endless_line_of_a_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(layouts, "BATCH_CHARACTERS", 7)
    monkeypatch.setattr(layouts, "MAX_RECORD_BYTES", 100)
    (tmp_path / "a.txt").write_text("1\t2\n" * 10 + "x" * 99 + "\n" + "x" * 100 + "\n")
    with pytest.raises(UnreadableFile, match="at line 12 is longer"):
        list(layouts._read_blocks(DumpFile(tmp_path / "a.txt", "a.txt")))


def test_the_text_cache_is_bounded():
    upper = TextCache(str.upper, 10)
    for text in [*random_texts("abc", count=100), "a" * (MAX_CACHED_LENGTH + 1)]:
        assert upper[text] == text.upper()
        assert len(upper) <= 10 and all(len(kept) <= MAX_CACHED_LENGTH for kept in upper)


def test_overlapping_readers_restore_the_gc_threshold():
    usual, first, second = gc.get_threshold(), infrequent_gc(), infrequent_gc()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
