import shutil

import pytest

from graph.errors import GateRefusal
from graph.lake import Lake, Snapshot
from graph.schema import TABLES
from quality.settings import CheckSettings
from quality.stage import check
from quality.suites import Check, declared, gxe
from quality.validation import validate
from tests.frames import read_rows, write_rows


@pytest.fixture
def snapshot(scheduled, tmp_path):
    return Snapshot(shutil.copytree(Lake.at(scheduled.lake).published().path, tmp_path / "copy"))


def rewrite(snapshot, table, change):
    rows = read_rows(snapshot.table(table))
    shutil.rmtree(snapshot.table(table))
    write_rows(snapshot.table(table), TABLES[table], change(rows))


def test_each_kind_of_fault_is_named_with_its_rows(snapshot, tmp_path):
    bad = {"year": 9999, "doi": "<b>10.1/X</b>", "venue_id": 2**50, "split": "test"}
    rewrite(snapshot, "papers", lambda rows: [row | {"title": None} for row in (rows[0] | bad, *rows)])
    rewrite(snapshot, "authorships", lambda rows: [rows[0] | {"affiliation_ids": [2**50], "author_id": None}, *rows])
    rewrite(snapshot, "paper_sources", lambda rows: rows[1:])
    with pytest.raises(
        GateRefusal, match=r"title is filled in 90% of rows \[expect_column_values_to_not_be_null\].*\n +paper_id="
    ):
        check(snapshot, None, snapshot.manifest, CheckSettings(), tmp_path / "scratch")
    failures = snapshot.report.read_text().partition("<h2>")[0]
    for claim in (
        "(paper_id) is unique", "year is between", "doi is well formed", "venue_id is in venues",
        "split is a known value",
        "a family is in one split", "(paper_id, position) is unique", "affiliation_ids is in affiliations",
        "author_id is never null", "accepted records", "&lt;b&gt;10.1/X",
    ):  # fmt: skip
        assert claim in failures
    assert "could not be run" not in failures


def test_an_empty_table_and_a_broken_check_fail(snapshot, tmp_path):
    rewrite(snapshot, "papers", lambda rows: [])
    broken = Check("authors", "broken", gxe.ExpectColumnValuesToNotBeNull(column="nosuch"))
    results = validate(snapshot, [*declared(TABLES["papers"], CheckSettings()), broken], tmp_path / "scratch")
    assert [result["claim"] for result in results if not result["passed"]] == ["is not empty", "broken"]
