"""The whole pipeline, on the lake that Airflow built from synthetic dumps."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from oag.cli.run import STAGE_NAMES
from oag.graph.lake.layout import Lake
from oag.pipeline.runs import open_run
from oag.pipeline.settings import load_settings
from oag.pipeline.stages import STAGES
from tests.lakes import ONE_SET, author_ids, cli, paper_ids, query
from tools.datasets import read_labels
from tools.scores import pairwise_score


def test_every_record_is_accounted_for(scheduled):
    assert dict(query(scheduled.lake, "SELECT source, count(*) FROM paper_sources GROUP BY 1")) == scheduled.records
    assert query(scheduled.lake, "SELECT source, reason FROM rejects ORDER BY 1") == [
        ("aminer", "bad_json"),
        ("mag", "bad_column_count"),
    ]


def test_the_links_are_near_the_truth(scheduled):
    family_ids = "SELECT source || ':' || source_id, family_id FROM paper_sources JOIN papers USING (paper_id)"
    families = dict(query(scheduled.lake, family_ids))
    for name, predicted, min_f1 in (
        ("papers", paper_ids(scheduled.lake), 0.98),
        ("families", families, 0.98),
        ("authors", author_ids(scheduled.lake), 0.95),
    ):
        assert pairwise_score(read_labels(scheduled.dumps / "truth" / f"{name}.csv"), predicted).f1 > min_f1


def test_the_run_audits_itself_and_lists_clusters_for_review(scheduled):
    manifest = Lake.at(scheduled.lake).published().manifest
    for metric in ("precision", "recall"):
        share = manifest["link"]["audit"][metric]
        assert 0.9 < share["low"] < share["value"] <= share["high"] <= 1
    largest = query(scheduled.lake, "SELECT count(*) FROM authorships GROUP BY author_id ORDER BY 1 DESC LIMIT 1")[0][0]
    assert manifest["check"]["review"]["author"]["largest"][0]["size"] == largest


def test_the_same_command_again_skips_every_stage(scheduled):
    outcome = cli("run", "--lake", scheduled.lake, *scheduled.flags)
    assert (outcome.status, outcome.out, outcome.err.count("skipped, up to date")) == (0, "", 8)
    assert tuple(STAGES) == STAGE_NAMES
    for stage in STAGES:
        assert json.loads(next(scheduled.lake.glob(f"work/*/{stage}.json")).read_text())["format"] == 1


def test_a_published_snapshot_is_never_rebuilt(scheduled):
    outcome = cli("run", "--lake", scheduled.lake, "--snapshot", Lake.at(scheduled.lake).current(), scheduled.flags[0])
    assert outcome.status == 2
    assert "choose another --snapshot" in outcome.err


def test_later_stages_do_not_look_at_the_dumps(scheduled):
    outcome = cli("stage", "benchmarks", "--lake", scheduled.lake, "--mag=gone", *ONE_SET)
    assert (outcome.status, outcome.out.strip()) == (0, Lake.at(scheduled.lake).current())


def test_an_unfinished_runs_name_is_reused_only_for_the_same_inputs(scheduled, tmp_path):
    def run_name(name, source):
        settings = replace(load_settings(), sources={source: [scheduled.dumps / source]})
        return open_run(Lake.at(tmp_path), name, settings).snapshot.name

    assert run_name("trial", "mag") == run_name(None, "mag") == "trial" != run_name(None, "dblp")


def test_a_second_writer_is_refused(scheduled):
    with Lake.at(scheduled.lake).write_lock("build"):
        outcome = cli("run", "--lake", scheduled.lake, *scheduled.flags)
    assert outcome.status == 1
    assert "is being written by process" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "no dumps were given"),
        ("run --mag nosuch", "no such file or folder"),
        ("run --source scopus=.", "no source called 'scopus'"),
        ("run --dblp .", "contains no DBLP file"),
        ("run --until nowhere", "invalid choice"),
        ("run --set shards.min_paper=2", "did you mean shards.min_papers?"),
        ("run --set shards.min_papers=many", "cannot be 'many'"),
        ("run --set shards.min_papers=0", "at least 1"),
        ("run --set spark.memory=lots", "such as 8g"),
        ("run --mag . --set merge.precedence=dbpl,MAG", "names 'dbpl'"),
        ("run --mag ~nosuch/mag", "no such user"),
        ("run --mag gs://bucket/mag", "not a local path or a file:///, s3:// or hdfs:// URI"),
        ("run --master cluster", "master must be"),
        ("plan", "no dumps were given"),
        ("run --config nosuch.toml", "cannot read the settings"),
        ("run --snapshot ../up", "not a valid name"),
        ("stage shards", "no published snapshot"),
        ("sql 1", "no published snapshot"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*arguments.split(), "--lake", "lake")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err


def test_sql_loads_nothing_heavy(scheduled):
    script = "import sys; from oag.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "sql", "SELECT 1", "--lake", scheduled.lake]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "duckdb" in loaded
    assert not {"pyspark", "torch", "airflow", "great_expectations"} & set(loaded)
