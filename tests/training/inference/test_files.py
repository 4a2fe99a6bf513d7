import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oag
from oag.errors import InputError
from oag.training.inference.columns import parse_record
from oag.training.inference.files import read_names

PAPERS = [
    {"id": "a", "title": "Graphs, again", "authors": ["Ada Tamm", "Wei Wang"], "affiliations": ["UC, Berkeley"]},
    {"id": "b", "abstract": "Of lenses.", "venue": "Optics", "fields": ["Laser", "Lens"]},
]
JSON_LINES = "".join(json.dumps(paper) + "\n" for paper in PAPERS)
CSV = """id,title,abstract,venue,authors,fields,affiliations
a,"Graphs, again",,,Ada Tamm; Wei Wang,,"UC, Berkeley"
b,,Of lenses.,Optics,,"Laser, Lens",
"""
HAND_MADE_CSV = """My list

ID;Paper title;Abstract;Journal;Author(s);Topics;Institution
a;Graphs, again;;;"Tamm, Ada; Wang, Wei";;UC, Berkeley
;;;;;;
b;;Of lenses.;Optics;;['Laser', 'Lens'];
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSON_LINES.encode()),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())),
        ("a.json", json.dumps(PAPERS, indent=2).encode()),
        ("a.txt", JSON_LINES.replace('"title"', '"Title"').replace('"fields"', '"concepts"').encode("utf-8-sig")),
        ("a.csv", CSV.encode()),
        ("a.csv", HAND_MADE_CSV.replace("\n", "\r\n").encode("utf-16")),
    ],
)
def test_every_form_gives_the_same_papers(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(oag.read_papers(tmp_path / name)) == PAPERS


def test_parquet_takes_any_column_as_the_label(tmp_path):
    pq.write_table(pa.table({"paper_id": [7], "title": ["Graphs"], "Venue": ["VLDB"], "n": [1]}), tmp_path / "a.pq")
    assert list(oag.read_papers(tmp_path / "a.pq", label="venue")) == [{"id": "7", "title": "Graphs", "label": "VLDB"}]


@pytest.mark.parametrize(
    "cell", ["[{'name': 'J. Müller'}, {'name': 'Wei Wang', 'id': 3}]", "[J. Müller, Wei Wang]",
             '["J. M\\u00fcller", "Wei Wang"]', "['J. Müller' 'Wei Wang']"],
)  # fmt: skip
def test_a_list_that_was_printed_into_a_cell(tmp_path, cell):
    (tmp_path / "a.tsv").write_text(f"id\tsource\tauthors\n1704.00\tScopus\t{cell}\n", encoding="utf-8")
    assert list(oag.read_papers(tmp_path / "a.tsv")) == [{"id": "1704.00", "authors": ["J. Müller", "Wei Wang"]}]


def test_json_keys_that_are_not_read_are_named_once(tmp_path, capsys):
    record = {"title": "T", "text": "Body", "abstrct": "x", "venue": {"display_name": "VLDB"}}
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(record | {'id': 1})}")
    expected = {"id": "1", "title": "T", "abstract": "Body", "venue": "VLDB"}
    assert list(oag.read_papers(tmp_path / "a.jsonl")) == [expected] * 2
    assert capsys.readouterr().err.count("'abstrct'") == 1


@pytest.mark.parametrize(
    "text", ["Laser\nUC, Berkeley", 'Name\r\n\r\nLaser\r\n"UC, Berkeley"', '["Laser", "UC, Berkeley"]']
)
def test_lists_of_names(tmp_path, text):
    (tmp_path / "names").write_text(text)
    assert read_names(tmp_path / "names") == ["Laser", "UC, Berkeley"]


@pytest.mark.parametrize("text", ["name,count\nLaser,3", "Laser;3\nLens;4", '{"name": "Laser"}'])
def test_a_table_is_refused_as_a_list_of_names(tmp_path, text):
    (tmp_path / "names").write_text(text)
    with pytest.raises(InputError, match="one on each line"):
        read_names(tmp_path / "names")


def test_a_bad_record_is_reported_and_keeps_its_number(tmp_path, capsys):
    (file := tmp_path / "a.jsonl").write_bytes(b'{"title": "A"}\n{"title": \n\n{"title": 3}\n{"titel2": "B"}\n')
    file.write_bytes(file.read_bytes() + b'{"title": "\xff"}\n{"title": "C"}\n')
    assert list(oag.read_papers(file)) == [{"id": "1", "title": "A"}, {"id": "6", "title": "C"}]
    output = capsys.readouterr().err
    assert "a.jsonl:2 is skipped: it is not valid JSON" in output
    assert "4 of 6 records were skipped" in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON, Parquet or a list"),
        (b"title,label\n", "contains no paper"),
        (b"title,kind\nA,b\n", "has no column 'label'"),
        (b"title,title,label\nA,B,c\n", "both headed"),
        (b"PAR1 cut off", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(oag.read_papers(tmp_path / "a.csv", label="label"))


@pytest.mark.parametrize(
    "cells",
    [
        ["""['Bo Li' "Ann O'Hara"]"""],
        ["""['Bo Li'\r\n "Ann O'Hara"]"""],
        ["""["Bo Li", null, "Ann O'Hara"]"""],
        ["""['Bo Li', nan, "Ann O'Hara"]"""],
        ["Bo Li", float("nan"), "Ann O'Hara"],
        [["Bo Li"], [{"name": "Ann O'Hara"}]],
    ],
)
def test_authors_as_other_programs_print_them(cells):
    authors = parse_record({"authors": list(range(len(cells)))}, cells)["authors"]
    assert list(filter(None, authors)) == ["Bo Li", "Ann O'Hara"]
