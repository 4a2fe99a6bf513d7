import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oag
from graph.errors import InputError

PAPERS = [
    {"id": "a", "title": "Graphs, again", "authors": ["Ada Tamm", "Wei Wang"], "affiliations": ["UC, Berkeley"]},
    {"id": "b", "abstract": "Of lenses.", "venue": "Optics", "fields": ["Laser", "Lens"]},
]
LINES = "".join(json.dumps(one) + "\n" for one in PAPERS)
CSV = """id,title,abstract,venue,authors,fields,affiliations
a,"Graphs, again",,,Ada Tamm; Wei Wang,,"UC, Berkeley"
b,,Of lenses.,Optics,,"Laser, Lens",
"""
TYPED = """My list

ID;Paper title;Abstract;Journal;Author(s);Topics;Institution
a;Graphs, again;;;"Tamm, Ada; Wang, Wei";;UC, Berkeley
;;;;;;
b;;Of lenses.;Optics;;['Laser', 'Lens'];
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json", json.dumps(PAPERS, indent=2).encode()),
        ("a.txt", LINES.replace('"title"', '"Title"').replace('"fields"', '"concepts"').encode("utf-8-sig")),
        ("a.csv", CSV.encode()),
        ("a.csv", TYPED.replace("\n", "\r\n").encode("utf-16")),
    ],
)
def test_every_form_gives_the_same_papers(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(oag.read_papers(tmp_path / name)) == PAPERS


def test_parquet_takes_any_column_as_the_label(tmp_path):
    pq.write_table(pa.table({"paper_id": [7], "title": ["Graphs"], "Venue": ["VLDB"], "n": [1]}), tmp_path / "a.pq")
    assert list(oag.read_papers(tmp_path / "a.pq", label="venue")) == [{"id": "7", "title": "Graphs", "label": "VLDB"}]


def test_a_bad_record_is_reported_and_keeps_its_number(tmp_path, capsys):
    (file := tmp_path / "a.jsonl").write_bytes(b'{"title": "A"}\n{"title": \n\n{"title": 3}\n{"titel2": "B"}\n')
    file.write_bytes(file.read_bytes() + b'{"title": "\xff"}\n{"title": "C"}\n')
    assert list(oag.read_papers(file)) == [{"id": "1", "title": "A"}, {"id": "6", "title": "C"}]
    told = capsys.readouterr().err
    assert "a.jsonl:2 is set aside: it is not valid JSON" in told
    assert "4 of 6 records were set aside" in told


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON, Parquet or a CSV"),
        (b"title,label\n", "holds no paper"),
        (b"title,kind\nA,b\n", "has no column 'label'"),
        (b"title,title,label\nA,B,c\n", "both headed"),
        ("title,label\nMüller,c\n".encode("cp1252"), "not UTF-8"),
        (b"PAR1 cut off", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(oag.read_papers(tmp_path / "a.csv", label="label"))
