"""The linking pipeline against simple reference implementations, on random graphs."""

from itertools import combinations
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from oag.errors import InputError
from oag.etl.corrections.lines import Correction, Side
from oag.etl.kernels.arrays import pairs_within_groups
from oag.etl.link.blocking import build_blocks
from oag.etl.link.clustering import cluster_components
from oag.etl.link.components import bounded_components, find_components
from oag.etl.link.greedy import TIE, Clusters, apply_links
from oag.etl.link.linker import ITEM_FIELDS, Linker, PairComparison
from oag.etl.link.pipeline import link
from oag.etl.link.reuse import ParentResults
from oag.etl.link.scoring import Model
from oag.graph.spark.schemas import to_frame
from tests.frames import single_task_edges, tuples


def reference_clusters(nodes, links, is_vetoed=lambda a, b: False):
    """Join the best link first, unless any member of one side is vetoed against any member of the other."""
    cluster = {node: frozenset([node]) for node in nodes}
    for a, b, _ in sorted(links, key=lambda link: -link[2]):
        if not any(is_vetoed(x, y) for x in cluster[a] for y in cluster[b]):
            cluster |= dict.fromkeys(both := cluster[a] | cluster[b], both)
    return set(cluster.values())


def partition(pairs):
    """Turn pairs of a member and a cluster's name into a set of clusters."""
    groups = {}
    for member, name in pairs:
        groups.setdefault(name, set()).add(member)
    return set(map(frozenset, groups.values()))


@pytest.mark.parametrize(("partitions", "limit"), [(1, 10**6), (3, 60)])
def test_components_equal_union_find(spark, tmp_path, partitions, limit):
    random = Random(limit)
    nodes = [random.randrange(-(2**62), 2**62) for _ in range(400)]
    edges = [(*random.sample(nodes, 2), 0) for _ in range(220)]
    table = pa.table(dict(zip(("left", "right"), zip(*edges, strict=True), strict=False)))
    with single_task_edges(spark, limit):
        result = tuples(find_components(to_frame(spark, table).repartition(partitions), len(edges), tmp_path))
    assert partition(result) == reference_clusters({end for edge in edges for end in edge[:2]}, edges)


def test_an_oversized_component_loses_its_weakest_links_and_others_lose_none(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("oag.etl.link.components.MAX_COMPONENT_ITEMS", 4)
    chain = [(2, 1, 9.0), (3, 2, 2.5), (4, 3, 1.0), (5, 4, 9.0), (6, 5, 0.5)]
    links = spark.createDataFrame([*chain, (11, 10, 0.1)], "left long, right long, score double")
    nodes, kept, dropped = bounded_components(links, 6, tmp_path)
    assert partition(tuples(nodes.select("id", "component"))) == set(map(frozenset, ({1, 2, 3}, {4, 5}, {10, 11})))
    assert (sorted(row.left for row in kept.collect()), dropped) == ([2, 3, 5, 11], 2)


def test_clustering_with_marks_equals_the_reference():
    for seed in range(200):
        random = Random(seed)
        colour = [random.choice([None, None, "red", "blue"]) for _ in range(25)]
        links = [(a, b, random.random()) for a, b in random.sample(list(combinations(range(25), 2)), 30)]
        clusters = Clusters([[("colour", value)] if value else [] for value in colour])
        apply_links(clusters, links, tie_margin=0)
        expected = reference_clusters(
            range(25), links, lambda a, b, colour=colour: {colour[a], colour[b]} == {"red", "blue"}
        )
        assert partition(enumerate(clusters.root)) == expected


def test_an_item_that_fits_two_rivals_equally_joins_neither():
    marks = [[("key", "a")], [("key", "b")], []]
    assert apply_links(Clusters(marks), [(2, 0, 5.0), (2, 1, 4.5)], tie_margin=1) == [TIE, TIE]
    assert apply_links(Clusters(marks), [(2, 0, 5.0), (2, 1, 3.0)], tie_margin=1) == ["joined", "key"]


def test_two_items_that_each_fit_both_rivals_do_not_join_each_other():
    marks = [[("key", "a")], [("key", "b")], [], []]
    links = [(item, rival, 5.0) for item in (2, 3) for rival in (0, 1)]
    assert apply_links(Clusters(marks), [*links, (2, 3, 2.0)], tie_margin=1) == [TIE] * 5


class RandomLinker(Linker):
    """Scores and vetoes that are a function of the two ids alone."""

    kind = "paper"
    model = Model(0, {"draw": 1})

    def compare(self, items, left, right):
        ids = items["id"].to_pylist()
        draws = np.array([self.draws(ids[a], ids[b]) for a, b in zip(left, right, strict=True)]).reshape(-1, 2)
        return PairComparison({"draw": draws[:, 0]}, {"barred": draws[:, 1] > 0})

    @staticmethod
    def draws(a, b):
        random = Random(min(a, b) * 1000 + max(a, b))
        return round(random.uniform(-40, 40), 3), random.random() < 0.1


def test_the_whole_pipeline_equals_the_reference(spark, tmp_path):
    random = Random(0)
    keys = {node: [node // 30 * 100 + random.randrange(15) for _ in range(2)] for node in range(300)}
    rows = [{"id": node, "members": [], "keys": values, "order": "", "marks": []} for node, values in keys.items()]
    items = to_frame(spark, pa.Table.from_pylist(rows, pa.schema(ITEM_FIELDS)))
    result = tuples(link(RandomLinker(), items, tmp_path / "evidence", tmp_path).with_clusters())
    links = [(a, b, RandomLinker.draws(a, b)[0]) for a, b in combinations(keys, 2) if set(keys[a]) & set(keys[b])]
    expected = reference_clusters(
        keys, [link for link in links if link[2] >= 0], lambda a, b: a != b and RandomLinker.draws(a, b)[1]
    )
    assert max(map(len, expected)) > 3
    assert partition(result) == expected


def test_a_large_component_is_split_by_the_vetoes_among_the_members_checked(monkeypatch):
    monkeypatch.setattr("oag.etl.link.clustering.MEMBERS_CHECKED", 150)
    random, size = Random(0), 150
    tree = [(node, random.randrange(node), random.uniform(0, 9)) for node in range(1, size)]
    tree = [link for link in tree if not RandomLinker.draws(*link[:2])[1]]
    links = [[{"right": right, "score": score} for left, right, score in tree if left == node] for node in range(size)]
    marks = pa.array([[]] * size, dict(ITEM_FIELDS)["marks"])
    result = cluster_components(
        RandomLinker(), pa.table({"id": range(size), "component": [0] * size, "marks": marks, "links": links})
    )
    expected = reference_clusters(range(size), tree, lambda a, b: RandomLinker.draws(a, b)[1])
    assert 3 < max(map(len, expected)) < size
    assert partition(enumerate(result["cluster"].to_pylist())) == expected


class HeightLinker(Linker):
    """Links items of similar `height`, and vetoes those whose heights add up to 7."""

    kind = "paper"
    model = Model(2, {"gap": -1})

    def compare(self, items, left, right):
        height = items["height"].to_numpy()
        return PairComparison({"gap": abs(height[left] - height[right])}, {"odd": height[left] + height[right] == 7})


@pytest.mark.slow
def test_reusing_the_scores_of_unchanged_blocks_gives_the_links_of_a_full_run(spark, tmp_path):
    def build(name, rows, parent, code="v1"):
        items = to_frame(spark, pa.Table.from_pylist(rows, pa.schema([*ITEM_FIELDS, ("height", pa.int64())])))
        reuse = ParentResults(parent, code)
        linked = link(HeightLinker(), items, tmp_path / name, tmp_path / f"{name}-scratch", reuse=reuse)
        return sorted(tuples(linked.links)), linked.counts

    random = Random(0)
    rows = [
        {"id": node, "keys": random.sample(range(150), 2), "marks": [], "height": random.randrange(6)}
        for node in range(200)
    ]
    build("first", rows, None)
    rows = [row | {"height": 3} for row in rows[:5]] + [row | {"keys": [0]} for row in rows[5:10]] + rows[15:]
    reused, counts = build("second", rows, tmp_path / "first")
    full, full_counts = build("full", rows, tmp_path / "first", "v2")
    assert reused == full
    assert full_counts["blocks_reused"] == 0 < counts["blocks"] / 2 < counts["blocks_reused"] < counts["blocks"]


def test_corrections_that_conflict_under_other_names_are_refused(spark, tmp_path):
    names = {1: ["dblp:Ada", "dblp:a#1"], 2: ["mag:1#1"]}
    rows = [{"id": node, "members": values, "keys": [], "order": "", "marks": []} for node, values in names.items()]
    items = to_frame(spark, pa.Table.from_pylist(rows, pa.schema(ITEM_FIELDS)))
    lines = [
        Correction("same", "paper", Side("dblp", "Ada"), Side("mag", "1", 1), 2),
        Correction("different", "paper", Side("dblp", "a", 1), Side("mag", "1", 1), 3),
    ]
    with pytest.raises(InputError, match="line 3: dblp:a#1 and mag:1#1 are different, but"):
        link(RandomLinker(), items, tmp_path / "evidence", tmp_path, lines)


def test_an_oversized_block_is_cut_into_windows_and_reported(spark, tmp_path):
    items = spark.range(65_000).selectExpr("id", "'' AS `order`", "array(1L, 1L) AS keys", "id AS content")
    members, counts = build_blocks(RandomLinker(), items, tmp_path)
    sizes = np.unique(members.toArrow()["block"], return_counts=True)[1].tolist()
    assert set(sizes) == {20}
    compared = len(sizes) * 190 - (len(sizes) - 1) * 45  # Neighbouring windows share ten items.
    assert counts == {
        "capped_blocks": 1,
        "largest_block": 65_000,
        "uncompared_pairs": 65_000 * 64_999 // 2 - compared,
    }


def test_a_block_inside_another_is_dropped_only_if_pairs_are_scored_alone(spark, tmp_path):
    keys = {1: [10, 11, 12], 2: [10, 11, 12], 3: [12, 13], 4: [13]}
    rows = [(node, "", values, node) for node, values in keys.items()]
    items = spark.createDataFrame(rows, "id long, `order` string, keys array<long>, content long")
    for alone, inner in ((True, []), (False, [{1, 2}])):
        linker = RandomLinker()
        linker.scores_pairs_alone = alone
        members = tuples(build_blocks(linker, items, tmp_path)[0].select("id", "block"))
        assert len(members) == len(set(members))
        assert partition(members) == set(map(frozenset, [{1, 2, 3}, {3, 4}, *inner]))


def test_pairs_never_cross_a_group():
    few = np.sort(np.random.default_rng(0).integers(0, 70, 200))
    assert list(zip(*pairs_within_groups(few), strict=True)) == [
        (a, b) for a, b in combinations(range(200), 2) if few[a] == few[b]
    ]
