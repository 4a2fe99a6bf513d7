"""Wherever Spark runs and whatever goes wrong there, a build gives the tables and shards of embedded Spark."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import TABLES
from tests.acceptance.clusters import SPARK_SUBMIT, Servers, kill_tree, process_tree, wait_until
from tests.dumps import write_aminer
from tests.graph.shards.shard_filter import written_rows
from tests.lakes import query, source_flags
from tests.registries import write_ror

pytestmark = pytest.mark.acceptance
OAG = (sys.executable, "-m", "oag")
NO_SHORTCUTS = ("--set=spark.single_task_edges=0", "--set=spark.single_machine_mb=0")
RING = 7


def assert_same_graph(lake, expected):
    for table in TABLES | METRIC_TABLES:
        digest = f"SELECT count(*), sum(hash({table})) FROM {table}"
        assert query(lake, digest) == query(expected, digest), table
    assert written_rows(lake) == written_rows(expected)


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """The arguments for a build with a registry, a ring of papers that cite each other, and corrections."""
    folder = tmp_path_factory.mktemp("input")
    write_dumps(folder, works=1_500)
    words = ("amber", "basalt", "cobalt", "dolomite", "emerald", "feldspar", "granite")
    ring = (
        {"id": f"ring{n}", "title": f"The weathering of {word}", "year": 2001, "references": [f"ring{(n + 1) % RING}"]}
        | {"authors": [{"name": f"Ada {word.title()}"}, {"name": f"Kai {word.title()}sen"}]}
        for n, word in enumerate((*words, "hematite"))
    )
    write_aminer(folder / "aminer" / "ring.txt", ring)
    lines = ["action,kind,left,right", "same,author,aminer:ring0#1,aminer:ring1#1", "remove,author,aminer:ring7#2,"]
    (folder / "corrections.csv").write_text("\n".join(lines))
    registry = f"--source=ror={write_ror(folder / 'ror.json')}"  # Executors load the registry matcher's model.
    return ["run", "--until=shards", *source_flags(folder), registry, f"--corrections={folder / 'corrections.csv'}"]


@pytest.fixture(scope="module")
def embedded(arguments, tmp_path_factory):
    lake = tmp_path_factory.mktemp("embedded") / "lake"
    subprocess.run([*OAG, *arguments, f"--lake={lake}"], check=True)
    return lake


def test_through_a_spark_connect_server(arguments, embedded, tmp_path):
    with Servers(tmp_path, {}) as servers:
        flags = (f"--lake={tmp_path / 'lake'}", f"--master={servers.start_connect_server()}")
        without_java = {"PATH": "", "JAVA_HOME": str(tmp_path)}
        client = servers.launch("client", *OAG, *arguments, *flags, "--set=spark.single_machine_mb=0", **without_java)
        assert client.wait() == 0, servers.log("client")
        sets = ("--set=benchmarks.tasks=paper-topics,snd", "--set=benchmarks.run_methods=false")
        client = servers.launch("client", *OAG, "stage", "benchmarks", *flags, *sets, **without_java)
        assert client.wait() == 0, servers.log("client")
        assert servers.events("TaskEnd")
    assert_same_graph(tmp_path / "lake", embedded)


def test_on_a_cluster_with_speculation_a_slowed_task_and_a_killed_executor(arguments, embedded, tmp_path):
    defaults = {
        "spark.sql.shuffle.partitions": 400,
        "spark.executor.memory": "1500m",
        "spark.speculation": "true",
        "spark.speculation.quantile": 0.5,
        "spark.speculation.task.duration.threshold": "3s",
        "spark.sql.adaptive.coalescePartitions.minPartitionSize": "64k",  # So that most stages have several tasks.
    }
    (script := tmp_path / "main.py").write_text("from oag.cli.main import main\nraise SystemExit(main())\n")
    with Servers(tmp_path, defaults) as servers:

        def speculative_successes():
            tasks = (event["Task Info"] for event in servers.events("TaskEnd"))
            return sum(task["Speculative"] and not (task["Failed"] or task["Killed"]) for task in tasks)

        submit = (SPARK_SUBMIT, "--master", servers.start_standalone("one", "two"), script)
        driver = servers.launch("driver", *submit, *arguments, f"--lake={(tmp_path / 'lake').as_uri()}")

        # Stop one executor's Python until another executor has finished its task. Both attempts then have written.
        servers.wait_for("driver", "linking papers")
        before, stopped = speculative_successes(), process_tree(servers.executor_of("one").pid)[1:]
        for process in stopped:
            process.suspend()
        time.sleep(5)
        wait_until(lambda: speculative_successes() > before, "a speculative task")
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()

        servers.wait_for("driver", "linking people")
        kill_tree(servers.executor_of("two").pid)
        assert driver.wait() == 0, servers.log("driver")[-3000:]
        assert servers.events("ExecutorRemoved")
        assert any(", 400)" in event["physicalPlanDescription"] for event in servers.events("SQLExecutionStart"))
        properties = servers.events("EnvironmentUpdate")[0]["Spark Properties"]
        assert properties["spark.executor.memory"] == "1500m" and "spark.shuffle.checksum.enabled" not in properties
    assert_same_graph(tmp_path / "lake", embedded)


def test_without_single_task_shortcuts_on_a_citation_graph_with_cycles(arguments, embedded, tmp_path):
    subprocess.run([*OAG, *arguments, f"--lake={tmp_path}", *NO_SHORTCUTS], check=True)
    ring = "(SELECT paper_id FROM paper_sources WHERE source_id BETWEEN 'ring0' AND 'ring6')"
    assert query(tmp_path, f"SELECT count(*) FROM citations WHERE citing_id IN {ring} AND cited_id IN {ring}") == [
        (RING,)
    ]
    assert_same_graph(tmp_path, embedded)


def test_with_a_hot_key_that_is_larger_than_the_heap(tmp_path):
    """One person, with one very long affiliation, wrote 70,000 papers. That is the key of several joins."""
    affiliation = "Department of Geology, Falirar State University, " + " ".join(map(str, range(10**6, 10**6 + 2_000)))
    author = {"name": "Ada Tamm", "id": "tamm", "org": affiliation, "orcid": "0000-0002-1825-0097"}
    papers = ({"id": n, "title": f"Study {n}", "year": 2000, "authors": [author]} for n in range(70_000))
    write_aminer(tmp_path / "aminer" / "papers.txt", papers)
    for heap in ("1g", "4g"):
        flags = (*source_flags(tmp_path), f"--lake={tmp_path / heap}", f"--set=spark.memory={heap}")
        subprocess.run([*OAG, "run", "--until=shards", *flags], check=True)
    largest = "SELECT sum(strlen(raw_affiliation)) FROM mentions GROUP BY author_id ORDER BY 1 DESC LIMIT 1"
    assert query(tmp_path / "1g", largest)[0][0] > 2**30
    assert_same_graph(tmp_path / "1g", tmp_path / "4g")
