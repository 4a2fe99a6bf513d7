"""From `oag fetch` to published snapshots, with every source imitated on the loopback interface."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from oag.graph.lake.layout import Lake
from oag.pipeline.local_airflow import AIRFLOW, airflow_environment
from tests.acceptance.s3 import spare_ports
from tests.dags.airflow_run import site_hooks
from tests.lakes import cli, query
from tests.oag.fetch import publishers
from tests.oag.fetch.publishers import DBLP_DUMP, address_flags, arxiv_record, pubmed_file, work
from tests.oag.fetch.server import Reply, cut, serving

pytestmark = pytest.mark.acceptance
PATIENCE = 1500
SETTINGS = 'landing = "landing"\n[fetch]\nsources = ["dblp", "ror", "openalex", "pubmed", "arxiv"]\nkeep = 1\n'
LAUNCHER = """
import subprocess, sys
from pathlib import Path

def launch(stage, arguments):
    if stage in ("pretrain", "benchmarks"):
        return subprocess.CompletedProcess(arguments, 99, "", "")
    assert stage in ("ingest", "link", "merge", "check", "publish", "shards")
    result = subprocess.run([sys.executable, "-P", "-m", "oag", *arguments], capture_output=True, text=True)
    Path(__file__).with_name(f"{arguments[1]}.log").write_text(result.stderr)
    return result
"""
"""A user's launcher that knows nothing of fetching. It trains no model, and keeps each stage's last log."""
BUILD = ("ingest", "link", "merge", "check", "publish", "shards")
APRIL, MAY, JUNE = (f"works/updated_date=2026-0{month}-01/part_0000.gz" for month in (4, 5, 6))
REGISTRIES = {
    f"{entity}/updated_date=2026-04-01/part_0000.gz": [{"id": f"https://openalex.org/{key}", **record}]
    for entity, key, record in (
        ("sources", "S1", {"display_name": "Kelp Letters", "type": "journal", "is_in_doaj": False}),
        ("institutions", "I1", {"display_name": "Kelp Institute", "display_name_acronyms": []}),
        ("concepts", "C1", {"display_name": "Kelp", "level": 0, "ancestors": []}),
        ("funders", "F1", {"display_name": "Kelp Trust", "alternate_titles": [], "awards_count": 1}),
    )
}
ARXIV = [arxiv_record(number, "2026-04-10") for number in range(181, 281)]
BASELINE = {"26n0001": pubmed_file(range(121, 171)), "26n0002": pubmed_file(range(171, 211))}
FIRST_UPDATE = {"26n0003": pubmed_file(range(211, 221))}


def works(first, last):
    return [work(number) for number in range(first, last + 1)]


def publish_first_month(site):
    """Each source has 100 papers, and shares some with the next."""
    publishers.publish_dblp(site, range(1, 101))
    publishers.publish_ror(site, 3)
    publishers.publish_openalex(site, {APRIL: works(61, 120), MAY: works(121, 160), **REGISTRIES})
    publishers.publish_pubmed(site, "baseline", BASELINE)
    publishers.publish_pubmed(site, "updatefiles", FIRST_UPDATE)
    publishers.publish_arxiv(site, "2026-05-01", ARXIV, page_size=60)


def publish_second_month(site):
    """ROR is unchanged. The others add five papers, and OpenAlex, PubMed and arXiv each withdraw one."""
    publishers.publish_dblp(site, [*range(1, 101), *range(301, 306)])
    id_lists = {
        "works/deleted_ids.csv.gz": "work_id,deleted_date\nhttps://openalex.org/W5000000160,2026-05-20\n",
        "works/merged_ids.csv.gz": "id,merge_into_id,merge_date\nW5000000160,W5000000159,2026-05-20\n",
    }
    parts = {APRIL: works(61, 120), JUNE: [*works(121, 159), *works(311, 315)], **REGISTRIES}
    publishers.publish_openalex(site, parts, id_lists)
    publishers.publish_pubmed(site, "updatefiles", FIRST_UPDATE | {"26n0004": pubmed_file(range(321, 326), [175])})
    changes = [arxiv_record(280, "2026-05-10", True), *(arxiv_record(n, "2026-05-20") for n in range(331, 336))]
    publishers.publish_arxiv(site, "2026-06-01", [*ARXIV[:-1], *changes], page_size=60)


def build_states(lake, number):
    """Wait for this run of `oag_build`, counted from 1, and return its state and those of its tasks."""
    deadline = time.monotonic() + PATIENCE
    with closing(sqlite3.connect(lake.root / "airflow/airflow.db", timeout=60)) as db:
        while True:
            runs = db.execute("SELECT run_id, state FROM dag_run WHERE dag_id = 'oag_build' ORDER BY id").fetchall()
            run, state = runs[number - 1] if len(runs) >= number else (None, None)
            tasks = dict(db.execute("SELECT task_id, state FROM task_instance WHERE run_id = ?", [run]))
            if state in ("success", "failed") or "up_for_retry" in tasks.values():
                return {"run": state, **tasks}
            assert not db.execute("SELECT stacktrace FROM import_error").fetchall()
            assert time.monotonic() < deadline, tasks
            time.sleep(2)


def records_by_source(lake):
    return dict(query(lake.root, "SELECT source, count(*) FROM paper_sources GROUP BY source"))


def test_two_months_need_nobody_and_the_second_repeats_no_work(tmp_path, monkeypatch):
    lake, (port,), config = Lake.at(tmp_path / "lake"), spare_ports(1), tmp_path / "oag.toml"
    config.write_text(SETTINGS)
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    variables = os.environ | site_hooks(tmp_path) | {"OAG_LAUNCHER": "launcher.launch"}
    succeeded = dict.fromkeys(["run", "fetch", "confirm_fetch", *BUILD], "success")

    def trigger(number):
        site.requests.clear()
        subprocess.run([*AIRFLOW, "dags", "trigger", "oag_build"], env=airflow_environment(lake, [], port), check=True)
        return build_states(lake, number)

    with ExitStack() as stack:
        publish_first_month(site := stack.enter_context(serving()))
        site.faults[DBLP_DUMP] = [Reply(status=429, headers={"Retry-After": "1"}), cut(200)]
        command = [sys.executable, "-m", "oag", "airflow", f"--lake={lake.root}", f"--port={port}"]
        command += [f"--config={config}", *address_flags(site)]
        airflow = stack.enter_context(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE))
        stack.callback(airflow.terminate)
        assert airflow.stdout.readline()

        assert build_states(lake, 1) == succeeded
        first = lake.current()
        assert records_by_source(lake) == dict.fromkeys(["dblp", "openalex", "pubmed", "arxiv"], 100)
        ingested = lake.published().manifest["ingest"]["sources"]
        assert ingested["ror"]["listed"] == {"organizations": 3}
        assert not any(counts["reject_reasons"] for counts in ingested.values())

        publish_second_month(site)
        assert trigger(2) == succeeded
        assert lake.lineage()[1:] == [first]
        assert records_by_source(lake) == {"dblp": 105, "openalex": 104, "pubmed": 104, "arxiv": 104}
        openalex = (f"/data/jsonl/{name}" for name in (JUNE, "works/deleted_ids.csv.gz", "works/merged_ids.csv.gz"))
        changed = [DBLP_DUMP, "/pubmed/updatefiles/pubmed26n0004.xml.gz", *openalex]
        assert sorted(request.path for request in site.gets(r"\.gz|/content")) == sorted(changed)
        assert [request.query["from"] for request in site.gets("/oai")] == ["2026-05-01"]
        log, ingested = (tmp_path / "ingest.log").read_text(), lake.published().manifest["ingest"]["sources"]
        assert "ror is unchanged, so it is not parsed again" in log
        for source, new_files in {"openalex": 3, "pubmed": 1, "arxiv": 1}.items():
            files = len(ingested[source]["files"])
            assert f"reading {source}: {files} files, {files - new_files} unchanged" in log
        assert len(list((tmp_path / "landing").glob("*/*/READY"))) == 9

        # One source's fetch fails. The others' old deliveries are deleted, and ingest still looks for work.
        config.write_text(f'{SETTINGS}openalex_filter = "topics.id:T1"\n')
        failed = {"run": "failed", "fetch": "failed", "confirm_fetch": "upstream_failed"}
        assert trigger(3) == failed | dict.fromkeys(BUILD, "skipped")
        assert "nothing is new" in (tmp_path / "ingest.log").read_text()
        assert site.gets(r"\.gz|/content") == []
        assert len(list((tmp_path / "landing").glob("*/*/READY"))) == 6
    (alarm,) = (tmp_path / "alarms.txt").read_text().splitlines()
    assert "openalex was not fetched" in alarm
    assert "openalex was not fetched" in cli("status", "--lake", lake.root).out


def test_a_filter_gives_a_graph_in_two_commands(tmp_path, monkeypatch, spark):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OPENALEX_API_KEY", "made-up")
    lake, landing = Lake.at(tmp_path / "lake"), f"--landing={tmp_path / 'landing'}"
    with serving() as site:
        publishers.publish_works_api(site, [*works(1, 249), work(250, authors=130)])
        assert cli("fetch", "openalex", "--filter=institutions.id:I1", landing, *address_flags(site)).status == 0
    outcome = cli("run", f"--lake={lake.root}", landing, "--until=publish")
    assert outcome.status == 0, outcome.err
    assert records_by_source(lake) == {"openalex": 250}
    assert query(lake.root, "SELECT max(position) FROM mentions") == [(130,)]
