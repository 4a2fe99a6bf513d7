import shutil

import pytest

from oag.errors import GateRefusal
from oag.graph.lake.layout import Lake, Snapshot
from oag.graph.schema.tables import TABLES
from oag.quality.samples import gate_samples
from oag.quality.settings import CheckSettings
from oag.quality.stage import check_snapshot
from oag.quality.suites import Check, gxe, table_checks
from oag.quality.validation import validate
from tests.frames import read_rows, write_rows
from tests.quality.snapshots import views_of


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
        GateRefusal, match=r"title is filled in 90% of rows' \[expect_column_values_to_not_be_null\].*\n +paper_id="
    ):
        check_snapshot(snapshot, None, snapshot.manifest, CheckSettings(), tmp_path / "scratch")
    failures = snapshot.report.read_text().partition('<h2 id="gates">')[2].partition("<details>")[0]
    for claim in (
        "(paper_id) is unique", "year is between", "doi is well formed", "venue_id is in venues",
        "split is a known value",
        "a family is in one split", "(paper_id, position) is unique", "affiliation_ids is in affiliations",
        "author_id is never null", "accepted records", "&lt;b&gt;10.1/X",
    ):  # fmt: skip
        assert claim in failures
    assert "could not be run" not in failures
    sections = failures.split('<h3 class="failed">')[1:]
    assert all("<table>" in section for section in sections if "accepted records" not in section)


def test_an_empty_table_and_a_broken_check_fail(snapshot, tmp_path):
    rewrite(snapshot, "papers", lambda rows: [])
    broken = Check("authors", "broken", gxe.ExpectColumnValuesToNotBeNull(column="nosuch"))
    with views_of(snapshot, None, tmp_path / "scratch") as engine:
        results = validate(engine, [*table_checks(TABLES["papers"], CheckSettings()), broken])
    assert [result["claim"] for result in results if not result["passed"]] == ["is not empty", "broken"]


def test_a_snapshot_that_cannot_be_read_still_gets_a_report(snapshot, tmp_path):
    shutil.rmtree(snapshot.table("citations"))
    with pytest.raises(GateRefusal, match="citations has no files") as refusal:
        check_snapshot(snapshot, None, snapshot.manifest, CheckSettings(), tmp_path / "scratch")
    assert not refusal.value.gates
    assert "<h1>Refused" in snapshot.report.read_text()


def test_each_gate_between_snapshots_shows_rows(scheduled, snapshot, tmp_path):
    rewrite(snapshot, "citations", lambda rows: rows[::2])
    rewrite(snapshot, "papers", lambda rows: [row | {"abstract": None} for row in rows])
    rewrite(snapshot, "mentions", lambda rows: [row | {"author_id": rows[0]["author_id"]} for row in rows[::2]])
    rewrite(snapshot, "authorships", lambda rows: rows[::2])

    def lump_dblp_records(rows):
        (alone, *_) = {row["paper_id"] for row in rows} - {row["paper_id"] for row in rows if row["source"] != "dblp"}
        return [row | {"paper_id": alone} if row["source"] == "dblp" else row for row in rows]

    rewrite(snapshot, "paper_sources", lump_dblp_records)
    parent = Lake.at(scheduled.lake).published()
    records = {folder.name.partition("-")[0]: folder / "records" for folder in scheduled.lake.glob("parsed/*")}
    with pytest.raises(GateRefusal) as refusal:
        check_snapshot(snapshot, parent, snapshot.manifest, CheckSettings(), tmp_path / "scratch", records)
    sections = {part.partition(":")[0]: part for part in snapshot.report.read_text().split('<h3 class="failed">')}
    for gate in (
        "loss.citations", "loss.citations.mag", "fill.abstract", "links.dblp", "ids.records.dblp",
        "cluster.papers.dblp", "cluster.authors.mag", "loss.mentions.mag", "loss.authorships",
    ):  # fmt: skip
        assert gate in refusal.value.gates
        assert "<table>" in sections[gate].partition("<details>")[0], gate
    with views_of(snapshot, parent, tmp_path / "scratch") as engine:
        assert gate_samples(engine, "ids.authors") == []
