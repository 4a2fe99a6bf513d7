"""Count the shuffles of the iterative jobs from Spark's own metrics. No job may shuffle its edges in every round."""

from itertools import product
from uuid import uuid4

import pyarrow as pa
import pytest

from oag.etl.link.components import find_components
from oag.etl.merge.pagerank import compute_gains
from tests.frames import single_task_edges, spark_setting, stored, tuples

LAYERS, WIDTH = 6, 100
NODES = LAYERS * WIDTH
EDGES = [
    (layer * WIDTH + start, (layer + 1) * WIDTH + end)
    for layer, start, end in product(range(LAYERS - 1), range(WIDTH), range(WIDTH))
]
"""Each node points to all nodes of the next layer. So a shuffle of the edges is much larger than one of the nodes."""


@pytest.fixture(scope="module")
def edges(spark, tmp_path_factory):
    left, right = zip(*EDGES, strict=True)
    return stored(spark, pa.table({"left": left, "right": right}), tmp_path_factory.mktemp("shuffles") / "edges")


def broadcast_threshold(spark, size):
    return spark_setting(spark, "spark.sql.autoBroadcastJoinThreshold", size)


def measure(spark, action):
    """Run `action` without the single-task shortcut. Return its result, its job count and each shuffle's records."""
    context, tag = spark.sparkContext, uuid4().hex
    context.addJobTag(tag)
    try:
        with single_task_edges(spark, 0):
            result = action()
    finally:
        context.removeJobTag(tag)
    jvm_context = context._jsc.sc()
    jvm_context.listenerBus().waitUntilEmpty()
    jobs = list(jvm_context.statusTracker().getJobIdsForTag(tag))
    stages = {stage for job in jobs for stage in context.statusTracker().getJobInfo(job).stageIds}
    # Spark remembers 1,000 stages. It forgets the skipped ones first, which wrote nothing, and then the oldest.
    known = [stage for stage in sorted(stages) if context.statusTracker().getStageInfo(stage)]
    written = (jvm_context.statusStore().lastStageAttempt(stage).shuffleWriteRecords() for stage in known)
    return result, len(jobs), [records for records in written if records]


def last_operators(spark, queries):
    """Return the names of the operators in the final plans of the last `queries`."""
    store = spark._jsparkSession.sharedState().statusStore()
    executions = store.executionsList(store.executionsCount() - queries, queries)
    plans = (store.planGraph(executions.apply(index).executionId()).allNodes() for index in range(queries))
    return [plan.apply(index).name() for plan in plans for index in range(plan.size())]


def count_edge_shuffles(shuffles):
    return sum(records > len(EDGES) / 2 for records in shuffles)


def test_pagerank_shuffles_its_edges_once(spark, edges, tmp_path):
    citations = edges.toDF("citing", "cited")
    gains, jobs, shuffles = measure(spark, lambda: tuples(compute_gains(citations, len(EDGES), 0, tmp_path)))
    rounds = len(list((tmp_path / "rounds").iterdir()))
    assert rounds == LAYERS
    assert count_edge_shuffles(shuffles) == 1 and sum(shuffles) < 1.5 * len(EDGES)
    # A round shuffles the moving weight to the edges, the shares to the cited nodes, and one subtotal for each task.
    assert len(shuffles) <= 3 * rounds + 1
    assert jobs <= 5 * rounds + 3
    # The last round stores the moving weight and sums it, and then the gains are collected.
    operators = last_operators(spark, 3)
    assert {"InMemoryTableScan", "SortMergeJoin"} <= set(operators) and "BroadcastExchange" not in operators
    assert sorted(gains) == sorted(tuples(compute_gains(citations, len(EDGES), 0, tmp_path / "local")))


def test_components_shuffle_all_edges_only_in_their_first_round(spark, edges, tmp_path):
    with broadcast_threshold(spark, -1):  # As on a large graph, whose nodes are too many to broadcast.
        nodes, _, shuffles = measure(spark, lambda: tuples(find_components(edges, len(EDGES), tmp_path)))
    rounds = len(list(tmp_path.rglob("leaders")))
    assert rounds > 1
    assert count_edge_shuffles(shuffles) == 2 and sum(shuffles) < 2.5 * len(EDGES)  # One shuffle for each end.
    assert len(shuffles) <= 9 * rounds
    assert len(nodes) == NODES and len({component for _, component in nodes}) == 1
