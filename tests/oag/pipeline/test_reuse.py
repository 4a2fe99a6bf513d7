"""Reusing the previous month's parsed files, addresses and scores changes no result."""

import shutil

import pyarrow as pa
import pytest

from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.stage import ingest
from oag.etl.link.institutions.registry.organizations import RegistryFiles
from oag.etl.link.institutions.stage import _store_readings
from oag.etl.link.reuse import ParentResults
from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.schema.tables import TABLES, TEXT
from oag.graph.spark.schemas import to_frame
from oag.pipeline.parsed import find_reusable_parse, parsed_folder
from tests.dumps import rewrite, write_aminer
from tests.frames import read_rows
from tests.lakes import build, query, source_flags


def parse(spark, lake, path):
    dump = find_dump("aminer", [path])
    folder = parsed_folder(lake, "aminer", dump.fingerprints)
    counts = ingest(spark, dump, folder, lake.scratch, find_reusable_parse(lake, dump))
    write_manifest(folder / MANIFEST, {"inputs": dump.fingerprints, **counts})
    records = {row["source_id"]: row for row in read_rows(folder / "records")}
    return counts, records, read_rows(folder / "rejects")


@pytest.mark.slow
def test_only_new_and_changed_files_are_parsed(spark, tmp_path):
    dump, lake = tmp_path / "dump", Lake.at(tmp_path / "lake")
    write_aminer(dump / "b.txt", [{"id": "kept", "title": "Edges"}, {"id": "bad"}, {"id": "both", "title": "Old"}])
    write_aminer(dump / "c.txt", [{"id": "gone", "title": "Nodes"}])
    write_aminer(dump / "d.txt", [{"id": "edited", "title": "Paths"}])
    parse(spark, lake, dump)
    (dump / "c.txt").unlink()
    write_aminer(dump / "a.txt", [{"id": "both", "title": "New", "year": 2001}])
    write_aminer(dump / "d.txt", [{"id": "edited", "title": "Cycles"}])
    _, records, rejects = fresh = parse(spark, Lake.at(tmp_path / "fresh"), dump)
    assert {key: row["title"] for key, row in records.items()} == {"kept": "Edges", "both": "New", "edited": "Cycles"}
    assert [(row["file"], row["position"]) for row in rejects] == [("b.txt", 2)]
    assert find_reusable_parse(lake, find_dump("aminer", [dump])).file_indexes == {1: 0}
    assert parse(spark, lake, dump) == fresh
    rewrite(dump / "b.txt", b"Edges", b"Other")
    assert parse(spark, lake, dump)[1]["kept"]["title"] == "Other"


def test_a_symlinked_file_is_reused_unless_other_code_parsed_it_or_its_entries_are_damaged(
    spark, tmp_path, monkeypatch
):
    write_aminer(tmp_path / "a.txt", [{"id": "1", "title": "Edges"}])
    lake = Lake.at(tmp_path / "lake")
    parse(spark, lake, tmp_path / "a.txt")
    (tmp_path / "june").mkdir()
    (tmp_path / "june/a.txt").symlink_to(tmp_path / "a.txt")
    dump = find_dump("aminer", [tmp_path / "june"])
    assert find_reusable_parse(lake, dump).file_indexes == {0: 0}
    with monkeypatch.context() as patch:
        patch.setattr("oag.pipeline.parsed.INGEST_CODE", ("etl",))
        assert find_reusable_parse(lake, dump) is None
    (part,) = lake.parsed.glob("*/entries/*/*.parquet")
    for damage in (lambda: part.write_bytes(part.read_bytes()[:-9]), part.unlink):
        damage()
        assert find_reusable_parse(lake, dump) is None


@pytest.mark.slow
def test_a_file_of_venues_completes_papers_that_were_parsed_without_it(spark, tmp_path):
    dump, lake = tmp_path / "dump", Lake.at(tmp_path / "lake")
    write_aminer(dump / "aminer_papers_0.txt", [{"id": "1", "title": "Edges", "venue": {"id": "v"}}])
    assert parse(spark, lake, dump)[1]["1"]["venue"] is None
    write_aminer(dump / "aminer_venues.txt", [{"id": "v", "DisplayName": "Graph Letters"}])
    assert parse(spark, lake, dump)[1]["1"]["venue"]["name"] == "Graph Letters"


@pytest.mark.slow
def test_an_address_is_read_once_unless_a_correction_names_it_or_the_registry_changes(spark, tmp_path):
    def read(month, earlier, uses, *printed, corrected=("tartu university",), registry=""):
        absent = ("own_part", "name", "source", "source_id", "country", "ror", "grid")
        blank, files = dict.fromkeys(absent, pa.nulls(len(printed), TEXT)), RegistryFiles(digest=registry)
        strings = pa.table({"string": range(len(printed)), "printed": printed, "uses": [uses] * len(printed)} | blank)
        result = _store_readings(
            to_frame(spark, strings), files, frozenset(corrected), tmp_path / month, ParentResults(earlier, "v1")
        )
        return [(row["name"], row["uses"]) for row in result.toArrow().sort_by("string").to_pylist()]

    read("may", None, 1, "Aalto University", "Tartu University")
    others = ("Lund University", "Kyoto University", "Ghent University")
    assert read("june", tmp_path / "may", 2, *others) == [(name, 2) for name in ("Aalto University", *others[1:])]
    assert read("july", tmp_path / "may", 2, *others, corrected=()) == [(name, 2) for name in others]
    assert read("august", tmp_path / "may", 2, *others, registry="new") == [(name, 2) for name in others]


@pytest.mark.acceptance
def test_a_month_gives_the_tables_of_a_run_that_reuses_nothing(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("oag.etl.link.papers.audit.SAMPLE_SIZE", 200)
    dumps, quick, full = tmp_path / "dumps", tmp_path / "quick", tmp_path / "full"
    write_dumps(dumps, 300)
    write_dumps(tmp_path / "added", 300, share=1.05, since=300)
    build(quick, dumps, "--snapshot=may")
    shutil.copytree(quick, full)
    for reusable in (full / "parsed", *full.glob("snapshots/may/evidence/affiliation/readings-*")):
        shutil.rmtree(reusable)
    (full / "snapshots/may/evidence/paper" / MANIFEST).unlink()
    added = source_flags(tmp_path / "added", ("aminer", "dblp"))
    assert "unchanged" not in build(full, dumps, "--snapshot=june", *added).err
    assert "reading dblp: 2 files, 1 unchanged" in build(quick, dumps, "--snapshot=june", *added).err
    afresh, reused = (Lake.at(lake).published().manifest["link"] for lake in (full, quick))
    assert afresh["kinds"]["paper"]["blocks_reused"] == 0 < reused["kinds"]["paper"]["blocks_reused"]
    assert afresh["audit"] == reused["audit"]
    assert reused["audit"]["dois"] < 200
    assert reused["audit"]["recall"]["value"] > 0.9
    for name in TABLES:
        assert query(quick, f"FROM {name} ORDER BY ALL") == query(full, f"FROM {name} ORDER BY ALL")
