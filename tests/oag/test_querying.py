"""`oag sql` on files, and `oag show`."""

import io
import json
import shutil
import subprocess
import sys

import pytest

from oag.cli.printing import write_rows
from oag.graph.lake.layout import Lake
from tests.lakes import cli, query
from tests.library import DOI

SCRIPT = "\ufeff-- Two.\r\nCREATE TEMP TABLE t AS SELECT 'é;' AS a;\r\nSELECT 41 + 1 AS first;\nFROM t;\n"


def test_sql_from_a_file_or_standard_input(library, tmp_path, monkeypatch):
    (file := tmp_path / "my query.SQL").write_text(SCRIPT, encoding="utf-8")
    for arguments in ([file], ["--file", file], ["-"], []):
        monkeypatch.setattr(sys, "stdin", io.StringIO(SCRIPT))
        outcome = cli("sql", *arguments, "--lake", library, "--format=csv")
        assert (outcome.out, "only the last" in outcome.err) == ("a\né;\n", True)
    shown = cli("sql", file, "--lake", library).out
    assert shown.index("42") < shown.index("é;")


def test_a_database_file_can_be_queried_outside_its_lake(library, tmp_path):
    file = shutil.copy(Lake.at(library).published().database, tmp_path)
    assert cli("sql", "SELECT snapshot FROM about", "--lake", file, "--format=csv").out == "snapshot\none\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "missing.sql"], "no such file"),
        (["sql", "--", "-- a comment"], "empty"),
        (["show", "902"], "taken down"),
        (["show", "121"], "did you mean mag:121"),
        (["show", "Ada Tamm"], "find_author"),
        (["show", "9" * 40], "nothing with the id"),
        (["match", "missing.csv"], "no such file"),
        (["match", "list.csv", "--min-confidence=nan"], "from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_line(library, arguments, message):
    outcome = cli(arguments[0], "--lake", library, *arguments[1:])
    assert (outcome.status, outcome.out, outcome.err.count("\n"), message in outcome.err) == (2, "", 1, True)


@pytest.mark.parametrize(
    ("any_id", "opening", "expected"),
    [
        (901, "paper 1: Folding Graphs by Hand", "901 was merged into it"),
        (f"https://doi.org/{DOI}", "paper 1: ", "dblp:journals/fold/MullerT11, mag:3"),
        ("mag:4", "paper 2: ", "Paper Layouts, 2011"),
        (1001, "family 1001: ", "paper layouts, 2010"),
        ("https://orcid.org/0000-0001-0000-000X", "author 201: Jörg Müller", "Ada Tamm, 2 papers [203]"),
        ("mag:3#2", "author 203: Ada Tamm", "h index"),
        (302, "venue 302: Data Days", "Niamh O'Brien, 2 papers [207]"),
        (403, "affiliation 403: Far University", "JP"),
        (502, "field 502: Origami", "Drawing [501]"),
        (511, "field 511: Some field", "Filler text"),
        (601, "funder 601: Fern Research Council", "10.13039/501100000001"),
        (3, "paper 3: ", "12,000 in mag"),
        (202, "author 202: ", " here and 12,000 in a source [3]"),
    ],
)
def test_show_summarises_each_kind(library, any_id, opening, expected):
    text = cli("show", any_id, "--lake", library).out
    assert (text.startswith(opening), expected in text, "\x1b" in text) == (True, True, False), text
    summary = json.loads(cli("show", any_id, "--lake", library, "--format=json").out)
    assert opening.startswith(f"{summary['entity']} {summary['id']}:")


def test_a_domain_selects_the_papers_of_its_topics(library, tmp_path):
    assert cli("export", "--lake", library, "--out", tmp_path / "out", "--field", "some domain").status == 0
    exported = query(library, f"SELECT paper_id FROM '{tmp_path}/out/papers.parquet'")
    assert exported == query(
        library, "SELECT DISTINCT paper_id FROM paper_fields WHERE field_id IN (513, 514) ORDER BY 1"
    )


def test_queries_need_no_extra(library, tmp_path):
    (tmp_path / "list.txt").write_text(DOI)
    script = f"""
import sys
from oag.cli.main import main
for command in (["sql", "FROM about"], ["show", "1"], ["match", {str(tmp_path / "list.txt")!r}]):
    assert main([*command, "--lake", {str(library)!r}]) == 0
assert not sys.modules.keys() & set("pyspark torch airflow great_expectations scipy".split())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_json_keeps_every_repeated_column(capsys):
    write_rows("json", ["a", "a_1", "a"], [(1, 2, 3)])
    assert json.loads(capsys.readouterr().out) == [{"a": 1, "a_1": 2, "a_2": 3}]
