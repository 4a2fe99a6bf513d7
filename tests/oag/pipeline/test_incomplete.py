"""Incomplete dumps from refusal to acceptance, and what counts as the same dumps."""

import os
import shutil
from dataclasses import asdict, replace

import pytest

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake import file_fingerprints
from oag.graph.lake.layout import MANIFEST, Lake, now, write_manifest
from oag.pipeline.runs import open_run, published_run
from oag.pipeline.settings import load_settings
from oag.pipeline.sharding import shard_inputs
from oag.pipeline.stages import STAGES
from oag.pipeline.versions import digest
from tests.dumps import rewrite, write_aminer
from tests.lakes import build, cli

PAPERS = [{"id": "a", "title": "Thermal drift in quartz clocks"}]


def open_aminer_run(lake, dump, name=None, scheduled=False):
    return open_run(lake, name, replace(load_settings(), sources={"aminer": [dump]}), scheduled)


@pytest.mark.acceptance
def test_a_partial_copy_is_refused_until_it_is_accepted_and_then_until_it_changes(spark, tmp_path):
    dumps, lake = tmp_path / "dumps", Lake.at(tmp_path / "lake")
    write_dumps(dumps, 60)
    shutil.rmtree(dumps / "dblp")
    (dumps / "aminer/aminer_papers_2.txt").write_text('{"id": "x", "title": "Edges"}\n{"id": "y", "ti')
    (bylines,) = dumps.rglob("PaperAuthorAffiliations.txt")
    lines = bylines.read_bytes().splitlines(keepends=True)
    bylines.write_bytes(b"".join(lines[: len(lines) // 2]))
    gates = ["incomplete.parts.aminer", "incomplete.cut.aminer", "incomplete.joins.mag"]

    def ingest(folder):
        sources = (f"--{source}={folder / source}" for source in ("aminer", "mag"))
        return cli("stage", "ingest", "--scheduled", "--lake", lake.root, *sources)

    refusal = ingest(dumps)
    assert (refusal.status, lake.current()) == (3, None)
    assert f"oag accept {' '.join(gates)} " in refusal.err
    assert "missing aminer_papers_1.txt" in cli("status", "--lake", lake.root).out
    assert cli("accept", "incomplete.cut.mag", "--lake", lake.root, "--reason=No").status == 2
    assert "still refused by" in cli("accept", gates[0], "--lake", lake.root, "--reason=A sample").err
    assert f"oag accept {' '.join(gates[1:])} " in ingest(dumps).err
    cli("accept", *gates[1:], "--lake", lake.root, "--reason=A sample")

    copy = shutil.copytree(dumps, tmp_path / "copy", copy_function=shutil.copy)
    assert "not parsed again" in ingest(copy).err
    build(lake.root, copy)
    snapshot = lake.published()
    accepted = snapshot.manifest["check"]["accepted"]
    assert {gate: acceptance["reason"] for gate, acceptance in accepted.items()} == dict.fromkeys(gates, "A sample")
    assert all(text in snapshot.report.read_text() for text in (*gates, "A sample", "aminer_papers_1.txt"))
    build(lake.root, dumps)
    assert lake.lineage() == [snapshot.name]

    rewrite(dumps / "aminer/aminer_papers_2.txt", b"Edges", b"Nodes")
    assert f"oag accept {' '.join(gates[:2])} --lake" in ingest(dumps).err


def test_large_dumps_are_refused_before_they_are_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("oag.pipeline.ingesting.MAX_CONCURRENT_BYTES", 0)
    for number in (0, 2):
        write_aminer(tmp_path / f"dump/aminer_papers_{number}.txt", PAPERS)
    outcome = cli("run", "--lake", tmp_path / "lake", "--aminer", tmp_path / "dump")
    assert (outcome.status, (tmp_path / "lake/parsed").exists()) == (3, False)
    assert "missing aminer_papers_1.txt" in cli("plan", "--lake", tmp_path / "lake", "--aminer", tmp_path / "dump").out


def test_dumps_are_identified_by_their_content_and_read_again_only_after_a_change(tmp_path, monkeypatch):
    lake, file = Lake.at(tmp_path / "lake"), tmp_path / "dump/a.txt"
    read, sha256 = [], file_fingerprints.file_sha256
    monkeypatch.setattr(file_fingerprints, "CLOCK_TICK_NS", 0)
    monkeypatch.setattr(file_fingerprints, "file_sha256", lambda path: read.append(path) or sha256(path))
    write_aminer(file, PAPERS)
    first = open_aminer_run(lake, file.parent).input_digest
    assert (open_aminer_run(lake, file.parent).input_digest, len(read)) == (first, 1)
    file.chmod(0o600)
    os.utime(file, (0, 0))
    assert open_aminer_run(lake, shutil.copytree(file.parent, tmp_path / "copy")).input_digest == first
    assert open_aminer_run(lake, file.parent).input_digest == first
    (tmp_path / "copy/b.7z").touch()
    rewrite(file, b"quartz", b"atomic")
    edited, extended = (open_aminer_run(lake, folder).input_digest for folder in (file.parent, tmp_path / "copy"))
    assert len({first, edited, extended}) == 3


def test_a_snapshot_of_the_first_release_is_reused_until_its_dumps_change(tmp_path):
    lake, file = Lake.at(tmp_path / "lake"), tmp_path / "a.txt"
    write_aminer(file, PAPERS)
    fingerprint = str(file), file.name, file.stat().st_size, file.stat().st_mtime_ns
    manifest = {
        "parent": None,
        "code": "",
        "inputs": digest([("aminer", [fingerprint])], [], asdict(load_settings().merge)),
    }
    write_manifest(lake.snapshot("may").path / MANIFEST, manifest | {"published": now()})
    lake.set_current("may")
    assert open_aminer_run(lake, file, scheduled=True).snapshot.name == "may"
    assert open_aminer_run(lake, file, "may").snapshot.name == "may"
    write_manifest(lake.snapshot("may").path / MANIFEST, manifest | {"published": "2020-01-01T00:00:00+00:00"})
    assert open_aminer_run(lake, file, scheduled=True).snapshot.name != "may"


def test_tables_full_texts_and_benchmark_files_that_keep_their_size_and_time_count_as_changed(tmp_path):
    lake, settings = Lake.at(tmp_path / "lake"), load_settings()
    write_manifest(lake.snapshot("may").path / MANIFEST, {"parent": None, "inputs": ""})
    write_aminer(file := lake.snapshot("may").table("papers") / "part.parquet", PAPERS)
    files = {settings.benchmarks.FILES[0]: str(file), "run_methods": False}
    settings = replace(settings, benchmarks=replace(settings.benchmarks, **files))
    run = published_run(lake, lake.snapshot("may"), settings)

    def fingerprints():
        shards = shard_inputs(replace(settings.shards, fulltext=str(file)))
        return STAGES["check"].inputs(run), STAGES["benchmarks"].inputs(run), shards

    before = fingerprints()
    rewrite(file, b"quartz", b"atomic")
    assert all(old != new for old, new in zip(before, fingerprints(), strict=True))
