"""Compare the metrics with a plain Python implementation."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.merge.pagerank import MAX_UNSUMMED_ROUNDS, TOLERANCE, compute_gains, pagerank
from tests.frames import single_task_edges, stored, tuples
from tests.lakes import query
from tests.library import tables

ROWS = tables()
FAMILY = {row["paper_id"]: row["family_id"] for row in ROWS["papers"]}
MAIN_VERSION = {
    row["family_id"]: row
    for row in sorted(ROWS["papers"], key=lambda row: (row["kind"] == "preprint", row["paper_id"]), reverse=True)
}
EDGES = {(a, b) for row in ROWS["citations"] if (a := FAMILY[row["citing_id"]]) != (b := FAMILY[row["cited_id"]])}
CITED = Counter(cited for _, cited in EDGES)


def plain_pagerank(nodes, edges):
    links = np.array([[(citing, cited) in edges for citing in nodes] for cited in nodes], float)
    links[:, links.sum(0) == 0] = 1
    ranks = np.ones(len(nodes))
    for _ in range(300):
        ranks = 0.15 + 0.85 * (links / links.sum(0)) @ ranks
    return dict(zip(nodes, ranks, strict=True))


def test_families(library):
    assert len(MAIN_VERSION) < len(FAMILY) and len(EDGES) < len(ROWS["citations"])
    expected = {(key, row["paper_id"], row["year"], CITED[key]) for key, row in MAIN_VERSION.items()}
    assert set(query(library, "SELECT * EXCLUDE (pagerank) FROM families")) == expected
    ranks = dict(query(library, "SELECT family_id, pagerank FROM families"))
    assert ranks == pytest.approx(plain_pagerank(list(MAIN_VERSION), EDGES), rel=1e-3)


def test_citations_by_year(library):
    expected = Counter((cited, year) for citing, cited in EDGES if (year := MAIN_VERSION[citing]["year"]))
    assert {(family, year): n for family, year, n in query(library, "FROM citations_by_year")} == expected


def test_authors(library):
    works, expected = defaultdict(set), set()
    for row in ROWS["authorships"]:
        works[row["author_id"]].add(FAMILY[row["paper_id"]])
    for author, own in works.items():
        counts, years = [CITED[key] for key in own], list(filter(None, (MAIN_VERSION[key]["year"] for key in own)))
        h = max(h for h in range(len(own) + 1) if sum(count >= h for count in counts) >= h)
        expected.add((author, sum(counts), h, min(years, default=None), max(years, default=None)))
    assert set(query(library, "FROM author_measures")) == expected
    assert max(row[2] for row in expected) > 2


def stored_edges(spark, edges, folder):
    ends = {name: pa.array([edge[i] for edge in edges], pa.int64()) for i, name in enumerate(("citing", "cited"))}
    return stored(spark, pa.table(ends), folder)


@pytest.mark.parametrize("edges", [[], [(1, 2), (1, 3), (2, 3), (4, 3), (3, 5), (4, 5), (1, 5)]])
def test_distributed_pagerank_equals_that_of_one_task(spark, tmp_path, edges):
    nodes = stored(spark, pa.table({"id": range(1, 7)}), tmp_path / "nodes")
    cited = stored_edges(spark, edges, tmp_path / "edges")
    local = dict(tuples(pagerank(nodes, 6, cited, len(edges), tmp_path / "local")))
    with single_task_edges(spark, -1):
        distributed = dict(tuples(pagerank(nodes, 6, cited, len(edges), tmp_path / "distributed")))
    assert local == distributed == pytest.approx(plain_pagerank(range(1, 7), set(edges)), rel=1e-4)


@pytest.mark.acceptance
def test_distributed_gains_are_exact_on_a_graph_with_cycles(spark, tmp_path):
    ring = {(node, (node + 1) % 200) for node in range(200)}
    chords = {(a, b) for a, b in np.random.default_rng(0).integers(0, 200, (600, 2)).tolist() if a != b}
    edges = sorted(ring | chords | {(0, 200), (201, 0)})
    cited, tolerance = stored_edges(spark, edges, tmp_path / "edges"), TOLERANCE * 202
    local = compute_gains(cited, len(edges), tolerance, tmp_path / "local")
    with single_task_edges(spark, -1):
        distributed = compute_gains(cited, len(edges), tolerance, tmp_path / "distributed")
    assert sorted(tuples(distributed)) == sorted(tuples(local))
    assert len(list((tmp_path / "distributed" / "rounds").iterdir())) > 60
    assert len({file.rpartition("/")[0] for file in distributed.inputFiles()}) <= MAX_UNSUMMED_ROUNDS
