"""Compare the metrics with a plain Python implementation."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.merge.pagerank import pagerank
from tests.frames import stored, tuples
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


@pytest.mark.parametrize("edges", [[], [(1, 2), (1, 3), (2, 3), (4, 3), (3, 5), (4, 5), (1, 5)]])
def test_distributed_pagerank_equals_that_of_one_task(spark, tmp_path, edges):
    nodes = stored(spark, pa.table({"id": range(1, 7)}), tmp_path / "nodes")
    ends = {name: pa.array([edge[i] for edge in edges], pa.int64()) for i, name in enumerate(("citing", "cited"))}
    cited = stored(spark, pa.table(ends), tmp_path / "edges")
    local, distributed = (dict(tuples(pagerank(nodes, cited, tmp_path / str(limit), limit))) for limit in (100, -1))
    assert local == distributed == pytest.approx(plain_pagerank(range(1, 7), set(edges)), rel=1e-4)
