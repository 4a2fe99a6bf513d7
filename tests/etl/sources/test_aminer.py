import json
from random import Random

import pyarrow as pa
import pytest

from oag.errors import InputError
from oag.etl.io.files import DumpFile, UnreadableFile
from oag.etl.sources.aminer import source
from oag.etl.sources.common.entries import PAPER_COLUMNS as COLUMNS
from oag.etl.sources.oag.papers import UNRESOLVED_COLUMNS
from tests.dumps import damaged

PAPER = {
    "id": "7",
    "title": "Edges",
    "year": 2001,
    "authors": [{"name": "Ada Tamm", "org": "Tartu"}],
    "venue": {"raw": "GD"},
}
TAGGED = (
    "#index 7\n#* Edges\n#@ Ada Tamm;Bo Li\n#o Tartu;-\n#t 2001\n#c GD\n#% 8\n#% 9\n#! Two\nlines\n"
    "\n#index 8\n#* Nodes\n"
)


def parse(tmp_path, text):
    (tmp_path / "dump.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    file = DumpFile(tmp_path / "dump.txt", "dump.txt")
    return list(source.FORMATS[source.role_of(file)].parse(file))


def values(entries):
    return pa.Table.from_pylist(
        [entry for entry in entries if "outcome" not in entry], pa.schema(COLUMNS + UNRESOLVED_COLUMNS)
    ).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps(PAPER) + "\r\n\r\n",
        json.dumps(PAPER | {"id": 7, "year": "2001", "venue": "GD", "doi": "null", "keywords": ""}),
        json.dumps({key.upper(): value for key, value in PAPER.items()}),
        f"[\n,{json.dumps(PAPER)}\n]\n",
        json.dumps([PAPER]),
        json.dumps(PAPER, indent=2),
        "\ufeff" + json.dumps([PAPER], indent=4).replace("2001", "NumberInt(2001)").replace("\n", "\r\n"),
    ],
)
def test_json_as_it_is_really_saved(tmp_path, text):
    assert values(parse(tmp_path, text)) == values(parse(tmp_path, json.dumps(PAPER)))


def test_values_under_the_keys_of_later_releases(tmp_path):
    index = json.dumps({"IndexLength": 2, "InvertedIndex": {"b": [1], "a": [0]}})
    record = PAPER | {
        "url": ["http://dx.doi.org/10.1000/X1"],
        "indexed_abstract": index,
        "fos": [{"name": "Graph", "w": 0.0}],
    }
    (paper,) = parse(tmp_path, json.dumps(record))
    assert (paper["doi"], paper["abstract"], paper["fields"]) == (
        "10.1000/x1",
        "a b",
        [{"name": "Graph", "score": 0.0}],
    )


def test_each_bad_line_has_its_reason(tmp_path):
    lines = [
        json.dumps(PAPER),
        '{"id": ',
        "42",
        '{"title": "T"}',
        '{"id": 1, "title": ["T"]}',
        '{"id": 1, "name": "A"}',
    ]
    entries = parse(tmp_path, "\n".join(lines).encode() + b'\n{"id": 2, "title": "\xe9 ada@example.org"}')
    assert [entry.get("reason") or entry.get("outcome") for entry in entries] == [
        None, "bad_json", "not_an_object", "missing_id", "wrong_type", "not_a_paper", "bad_encoding",
    ]  # fmt: skip
    assert "@" not in entries[-1]["raw"]


def test_several_institutions_keep_their_ids(tmp_path):
    authors = [
        {"name": "A", "org": "Tartu", "org_id": 1, "orgs": ["Tartu", "Oslo"], "orgids": [1, 2]},
        {"name": "B", "org": "Oslo", "orgid": "2", "orgs": ["Tartu", "Oslo"]},
    ]
    urls = ["https://arxiv.org/abs/1501.00001v2", "https://www.ncbi.nlm.nih.gov/pubmed/12"]
    (paper,) = parse(tmp_path, json.dumps(PAPER | {"authors": authors, "url": urls, "retracted": 1}))
    assert [[(org["printed"], org["source_id"]) for org in item["affiliations"]] for item in paper["authors"]] == [
        [("Tartu", "1"), ("Oslo", "2")],
        [("Tartu", None), ("Oslo", "2")],
    ]
    assert (paper["arxiv_id"], paper["pmid"], paper["retracted"]) == ("1501.00001", "12", True)


def test_a_damaged_line_does_not_affect_its_neighbours(tmp_path):
    line = json.dumps(PAPER).encode()
    entries = parse(tmp_path, b"".join(line + b"\n" + other + b"\n" for other in damaged(line, 300)))
    assert len(entries) == 600
    assert values(entries[::2]) == values(entries[:1]) * 300


def test_a_value_of_any_shape_under_any_key_gives_a_record_or_a_reject(tmp_path):
    random = Random(0)
    names = "id title abstract indexed_abstract InvertedIndex keywords year date lang doi url doc_type pages fos w raw"
    keys = f"{names} n_citation references venue venue_id type issn authors name org orgs org_id orgids orcid".split()

    def anything(depth):
        if depth and random.random() < 0.6:
            members = {key: anything(depth - 1) for key in random.sample(keys, random.randrange(8))}
            return random.choice([members, [members], list(members.values())])
        return random.choice([None, True, -1, 10**30, 0.5, float("inf"), "", "null", "x", "\ud800", "{", "2001"])

    papers = [PAPER | {key: anything(2) for key in random.sample(keys, 2)} for _ in range(1_500)]
    entries = parse(tmp_path, "\n".join(map(json.dumps, papers)))
    assert len(values(entries)) + sum("reason" in item for item in entries) == 1_500


def test_a_damaged_block_does_not_affect_its_neighbours(tmp_path):
    block = TAGGED.split("\n\n")[0].encode()
    entries = parse(tmp_path, b"".join(block + b"\n\n" + other + b"\n\n" for other in damaged(block, 300)))
    assert len(entries) >= 600
    assert values(entries).count(values(entries)[0]) >= 300


def test_utf16_is_refused(tmp_path):
    with pytest.raises(InputError, match="UTF-16"):
        parse(tmp_path, json.dumps(PAPER).encode("utf-16"))


@pytest.mark.parametrize("indent", [None, 2])
def test_brackets_and_quotes_in_an_arrays_titles_are_text(tmp_path, indent):
    random = Random(0)
    parts = ["{", "}", '"', "\\", "]", "},{", "NumberInt(3)", "x"]
    papers = [PAPER | {"title": f"T{''.join(random.choices(parts, k=5))}x"} for _ in range(200)]
    lines = values(parse(tmp_path, "\n".join(map(json.dumps, papers))))
    assert values(parse(tmp_path, json.dumps(papers, indent=indent))) == lines
    assert len(lines) == 200
    assert any("NumberInt(3)" in paper["title"] for paper in lines)


def test_a_broken_record_of_an_array_has_its_line(tmp_path):
    entries = parse(tmp_path, json.dumps([PAPER, {"id": 404}, 5, PAPER], indent=1).replace("404", "4 04"))
    assert [(entry["line"], entry.get("reason")) for entry in entries] == [
        (2, None), (16, "bad_json"), (19, "not_an_object"), (20, None),
    ]  # fmt: skip


@pytest.mark.parametrize("lost", [1, 2, 30])
def test_an_array_that_is_cut_short_is_refused(tmp_path, lost):
    with pytest.raises(UnreadableFile, match="cut short"):
        parse(tmp_path, json.dumps([PAPER] * 2)[:-lost])


def test_tagged_text(tmp_path):
    first, second = parse(tmp_path, TAGGED)
    assert (first["source_id"], first["year"], first["abstract"], first["references"]) == (
        "7",
        2001,
        "Two lines",
        ["8", "9"],
    )
    assert [(item["name"], item["affiliations"]) for item in first["authors"]] == [
        ("Ada Tamm", [{"printed": "Tartu"}]),
        ("Bo Li", None),
    ]
    assert (second["title"], second["line"]) == ("Nodes", 12)


@pytest.mark.parametrize(
    "text",
    [
        TAGGED.replace("\n", "\r\n"),
        TAGGED.replace("\n\n", "\n"),
        TAGGED.replace("\n", "\n\n"),
        "2\n" + TAGGED,
        TAGGED.replace("#t", "#year").replace("#c", "#conf"),
    ],
)
def test_tagged_text_as_it_is_really_saved(tmp_path, text):
    assert values(parse(tmp_path, text)) == values(parse(tmp_path, TAGGED))


def test_a_suffix_is_not_an_author(tmp_path):
    (paper,) = parse(tmp_path, "#*T\n#@Ada Tamm, Jr.,Bo Li\n#cconference of graphs\n#index1\n")
    assert ([item["name"] for item in paper["authors"]], paper["venue"]) == (
        ["Ada Tamm Jr.", "Bo Li"],
        {"name": "conference of graphs"},
    )
