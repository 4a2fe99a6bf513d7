"""The operator's commands, on copies of a lake of two months."""

import json
import shutil
from dataclasses import replace

import pytest

import oag
from oag.etl.corrections.stored import load_corrections
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import Lake, read_manifest, write_manifest
from oag.graph.lake.models import current_model, finished_models
from oag.pipeline.runs import open_run
from oag.pipeline.settings import load_settings
from tests.graph.export.copies import tables_after
from tests.graph.export.graphs import exported
from tests.lakes import cli, paper_ids, query, source_flags
from tests.manual import blocks, commands
from tests.releases import SMALL
from tools.references import DOCS


@pytest.fixture
def lake(upgraded, tmp_path):
    return Lake.at(shutil.copytree(upgraded / "lake", tmp_path / "it's a [lake]"))


def run_ok(lake, *arguments):
    outcome = cli(*arguments, "--lake", lake.root)
    assert outcome.status == 0, outcome.err
    return outcome


def store_as_the_first_release(snapshot, corrections):
    (snapshot.path / "corrections.json").unlink(missing_ok=True)
    (snapshot.path / "corrections.csv").write_text(corrections)
    write_inventory(snapshot.path)


def states(lake):
    status = json.loads(run_ok(lake, "status", "--format=json").out)
    return {snapshot["name"]: snapshot["state"] for snapshot in status["snapshots"]}


def test_diff_counts_what_sql_counts(lake):
    diff = json.loads(run_ok(lake, "diff", "may", "june", "--format=json").out)
    may, june = (set(query(lake.root, "FROM citations", name)) for name in ("may", "june"))
    counts = {"before": len(may), "after": len(june), "added": len(june - may), "gone": len(may - june), "edited": 0}
    assert (diff["tables"]["citations"], len(june - may) > 0) == (counts, True)
    added = paper_ids(lake.root).keys() - paper_ids(lake.root, "may").keys()
    assert sum(entry["added"] for entry in diff["sources"].values()) == len(added)
    assert run_ok(lake, "diff").out.startswith("From may to june")


def test_the_guide_to_following_changes_works_on_a_parent_of_the_first_release(lake, tmp_path):
    places = {"LAKE": lake.root, "FULL": tmp_path / "full", "UPDATE": tmp_path / "update"}
    listing, *exports = (cli(*command) for command in commands(DOCS / "guides/follow-changes.md", places))
    assert [outcome.status for outcome in (listing, *exports)] == [0, 0, 0]
    assert listing.out == run_ok(lake, "sql", "FROM changes ORDER BY kind, id", "--format=csv").out
    assert tables_after(places["FULL"], places["UPDATE"]) == tables_after(exported(lake.root, tmp_path / "june"))
    assert all(query(lake.root, sql) for sql in blocks("guides/follow-changes.md", "sql"))
    may, june = (set(query(lake.root, "SELECT paper_id FROM papers", name)) for name in ("may", "june"))
    assert set(query(lake.root, "SELECT id FROM changes WHERE kind = 'paper' AND change = 'added'")) == june - may
    assert query(lake.root, "FROM changes", "may") == []


def test_status_names_a_writer_and_other_writers_are_refused(lake):
    with Lake.at(lake.root).write_lock("build") as lock:
        lock.set_snapshot("july")
        assert "for snapshot july" in run_ok(lake, "status").out
        assert [cli(command, "--lake", lake.root).status for command in ("rollback", "gc")] == [1, 1]
    assert "running" not in run_ok(lake, "status").out


def test_a_scheduled_build_reserves_the_lake_between_its_tasks(lake, upgraded):
    lake.reserve("july", "its inputs")
    for command in (["rollback"], ["gc"], ["run", *source_flags(upgraded / "may")]):
        assert "scheduled build of snapshot july" in cli(*command, "--lake", lake.root).err
    file = lake.root / "work/reserved.json"
    write_manifest(file, read_manifest(file) | {"until": 0})
    run_ok(lake, "rollback")


def test_rollback_restores_the_earlier_model_and_can_be_undone(lake):
    old, new = finished_models(lake)
    with oag.connect(lake.root) as reader:
        assert run_ok(lake, "rollback", "--reason=bad titles").out == "may\n"
        assert reader.execute("SELECT count(*) FROM paper_sources").fetchone()[0] > len(paper_ids(lake.root))
    assert (current_model(lake), states(lake)) == (old, {"june": "withdrawn", "may": "current"})
    assert "bad titles" in run_ok(lake, "status").out
    assert "first snapshot" in cli("rollback", "--lake", lake.root).err
    run_ok(lake, "rollback", "june")
    assert (current_model(lake), states(lake)) == (new, {"june": "current", "may": "kept"})


@pytest.mark.parametrize("collected", [False, True])
def test_the_dumps_of_a_withdrawn_snapshot_are_not_published_again(lake, upgraded, tmp_path, collected):
    (new_list := tmp_path / "list.csv").write_text("title,year\nMosses of ravines,2020\n")
    run_ok(lake, "rollback")
    if collected:
        run_ok(lake, "gc")
    flags = ["--lake", lake.root, *source_flags(upgraded / "june")]
    assert cli("stage", "ingest", "--scheduled", *flags).status == 99
    for more in ([], ["--snapshot=june"]):
        assert "which was rolled back" in cli("run", *flags, *more).err
    outcome = cli("stage", "ingest", "--scheduled", *flags, f"--source=csv={new_list}")
    assert (outcome.status, "this build has its dumps of" in outcome.err) == (2, True)
    assert lake.current() == "may"


def test_a_takedown_stored_by_the_first_release_does_not_count_as_purged(lake):
    for name in ("may", "june"):
        store_as_the_first_release(lake.snapshot(name), "action,kind,left,right\nremove,paper,mag:gone,")
    assert "build again, to remove the rest" in run_ok(lake, "rollback").err
    assert "snapshots/may" in run_ok(lake, "takedowns").out


def test_a_rollback_purges_a_first_release_snapshot_and_names_the_models_that_read_it(lake, upgraded):
    shared = "FROM paper_sources QUALIFY count(*) OVER (PARTITION BY paper_id) > 1 ORDER BY ALL LIMIT 1"
    [(source, source_id, paper_id, *_)] = query(lake.root, shared, "may")
    lines = f"action,kind,left,right\nremove,paper,{source}:{source_id},\nsame,paper,mag:2,mag:3"
    corrections_of_may = list(map(str, load_corrections(lake.snapshot("may").path)))
    store_as_the_first_release(lake.snapshot("june"), lines)
    stderr = run_ok(lake, "rollback").err
    assert "1 of the corrections of june no longer apply" in stderr
    assert "current model may have read" in stderr
    assert query(lake.root, f"FROM paper_sources WHERE paper_id = {paper_id}") == []
    run_ok(lake, "gc")
    run_ok(lake, "verify", "--all")
    folders = [row["may_remain_in"] for row in json.loads(run_ok(lake, "takedowns", "--format=json").out)]
    assert folders == [f"models/{current_model(lake)['model']}"]
    lake.model_pointer.rename(pointer := lake.root / "pointer")
    assert folders[0] in run_ok(lake, "gc", "--dry-run").out  # With no current model, none is spared.
    pointer.rename(lake.model_pointer)
    run_ok(lake, "stage", "shards")
    run_ok(lake, "pretrain", *SMALL, "--set=retrain.from_current=false")
    run_ok(lake, "gc")
    assert "have been purged from the lake" in run_ok(lake, "takedowns").err
    run = open_run(lake, None, replace(load_settings(), sources={"mag": [upgraded / "may/mag"]}))
    assert list(map(str, run.corrections)) == [f"remove paper {source}:{source_id}", *corrections_of_may]


@pytest.mark.parametrize(
    "pattern",
    [
        "snapshots/june/tables/papers/*.parquet",
        "snapshots/june/registry/*/*.parquet",
        "snapshots/june/oag.duckdb",
        "shards/june/split=train/*.parquet",
        "models/june-*/model.safetensors",
        "benchmarks/june/*/train.parquet",
    ],
)
def test_verify_finds_one_changed_bit_a_lost_file_and_a_stray_one(lake, pattern):
    assert run_ok(lake, "verify").out.count("by checksums") == 4
    file = next(lake.root.glob(pattern))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert f"{file.name} has changed" in cli("verify", "--lake", lake.root).out
    file.rename(file.with_name("stray.parquet"))
    outcome = cli("verify", "--lake", lake.root)
    assert (outcome.status, outcome.out.count("is missing"), outcome.out.count("does not belong")) == (1, 1, 1)


def test_gc_removes_what_its_dry_run_lists_and_leaves_the_rest_whole(lake):
    (lake.snapshot("stale").path / "tables").mkdir(parents=True)
    (lake.parsed / "mag-old").mkdir()
    before, next_id = sorted(lake.root.rglob("*")), lake.snapshot("may").manifest["merge"]["next_id"]
    listed = run_ok(lake, "gc", "--keep=1", "--dry-run").out
    assert sorted(lake.root.rglob("*")) == before
    assert run_ok(lake, "gc", "--keep=1").out == listed
    assert "remove" not in run_ok(lake, "gc", "--keep=1").out
    assert states(lake) == {"june": "current", "may": "removed"}
    assert {path.name for path in lake.root.glob("*/may*/*")} == {"manifest.json", "corrections.csv"}
    assert (len(list(lake.parsed.iterdir())), lake.snapshot("stale").path.exists()) == (3, False)
    assert lake.snapshot("may").manifest["merge"]["next_id"] == next_id
    assert run_ok(lake, "verify", "--all").out.count("intact") == 4
    for command in (["rollback"], ["diff"], ["sql", "SELECT 1", "--snapshot=may"]):
        assert "removed by `oag gc`" in cli(*command, "--lake", lake.root).err


@pytest.mark.parametrize("name", ["shards/may", "shards/may/split=train", "snapshots/may", "snapshots/may/evidence"])
def test_gc_does_not_claim_to_remove_a_folder_that_is_a_symbolic_link(lake, tmp_path, name):
    moved = (lake.root / name).rename(tmp_path / "other disk")
    (lake.root / name).symlink_to(moved)
    files = sorted(moved.rglob("*"))
    for _ in range(2):
        outcome = cli("gc", "--keep=1", "--lake", lake.root)
        assert outcome.status and f"symbolic link {lake.root / name}" in outcome.err
    assert sorted(moved.rglob("*")) == files
    (lake.root / name).unlink()
    moved.rename(lake.root / name)
    run_ok(lake, "gc", "--keep=1")


def test_gc_leaves_a_users_own_models_and_sets(lake):
    manifests = [lake.model("imported") / "manifest.json", lake.benchmarks("official") / "snd" / "manifest.json"]
    for file in manifests:
        write_manifest(file, {})
    run_ok(lake, "gc", "--keep=1")
    assert all(file.is_file() for file in manifests)


def test_gc_keeps_what_the_current_model_or_benchmark_needs(lake):
    pointer = lake.model_pointer.read_text()
    lake.model_pointer.write_text(finished_models(lake)[0]["model"])
    assert "snapshots/may: the current model" in run_ok(lake, "gc", "--keep=1").out
    lake.model_pointer.write_text(pointer)
    shutil.rmtree(lake.benchmarks("june"))
    assert "snapshots/may: it has the newest paper-topics" in run_ok(lake, "gc", "--keep=1").out
    assert run_ok(lake, "verify", "--snapshot=may").out.count("intact") == 4


def test_gc_keeps_the_model_that_a_rollback_would_need(lake):
    old, new = finished_models(lake)
    for name, parent in (("july", "june"), ("august", "july")):
        shutil.copytree(lake.snapshot("june").path, lake.snapshot(name).path)
        write_manifest(lake.snapshot(name).path / "manifest.json", lake.snapshot("june").manifest | {"parent": parent})
    shutil.copytree(lake.benchmarks("june"), lake.benchmarks("august"))
    write_manifest(lake.model("late") / "manifest.json", new | {"model": "late", "shards": {"snapshot": "august"}})
    lake.set_current("august")
    lake.model_pointer.write_text("late")
    run_ok(lake, "gc", "--keep=2")
    run_ok(lake, "rollback")
    assert (lake.snapshot("june").is_collected, current_model(lake), old in finished_models(lake)) == (True, new, False)


def test_a_small_change_skips_training_and_a_worse_model_is_not_promoted(lake):
    old, new = finished_models(lake)
    shutil.rmtree(lake.model(new["model"]))
    lake.model_pointer.write_text(old["model"])
    outcome = cli("stage", "pretrain", "--scheduled", "--lake", lake.root, *SMALL, "--set=retrain.min_change=0.9")
    assert (outcome.status, "below retrain.min_change=0.9" in outcome.err) == (99, True)
    bad_settings = ("--set=pretrain.preset=tiny", "--set=pretrain.steps=3", "--set=pretrain.learning_rate=1")
    assert "is not promoted: there are too few validation papers" in run_ok(lake, "pretrain", *bad_settings).err
    bad = finished_models(lake)[-1]

    def promote_after(lost_to):
        """Run the stage again, as if the lake had enough validation papers for a comparison with this result."""
        task = {"task": "venues", "papers": 99, "mrr": {"the new model": 0.2, "TF-IDF": 0.3}, "lost_to": lost_to}
        write_manifest(lake.model(bad["model"]) / "manifest.json", bad | {"comparison": [task]})
        (lake.work("june") / "pretrain.json").unlink()
        return run_ok(lake, "pretrain", *bad_settings).err

    assert "is not promoted: it loses to TF-IDF on venues (MRR 0.200 against 0.300)" in promote_after(["TF-IDF"])
    assert (current_model(lake), "was not promoted" in run_ok(lake, "status").out) == (old, True)
    run_ok(lake, "pretrain", *bad_settings, "--set=retrain.promote=always")
    assert current_model(lake)["model"] == bad["model"]
    lake.model_pointer.write_text(old["model"])
    promote_after([])
    assert current_model(lake)["model"] == bad["model"]


def test_doctor_says_what_is_wrong(lake, monkeypatch):
    assert "snapshot june is current" in cli("doctor", "--lake", lake.root).out
    monkeypatch.setenv("JAVA_HOME", str(lake.root))
    outcome = cli("doctor", "--set=spark.memory=900t")
    assert (outcome.status, "these checks failed: Java, memory" in outcome.err) == (1, True)
