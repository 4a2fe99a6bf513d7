"""Compare the metrics with a plain Python implementation."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

from oag.etl.merge.disruption import SKETCH_SIZE, later_citers_of_references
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
    assert set(query(library, "SELECT family_id, paper_id, year, n_citations FROM families")) == expected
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
        own_citations = sum(citing in own and cited in own for citing, cited in EDGES)
        expected.add((author, sum(counts), h, min(years, default=None), max(years, default=None), own_citations))
    assert set(query(library, "FROM author_measures")) == expected
    assert max(row[2] for row in expected) > 2 and max(row[-1] for row in expected) > 0


def plain_main_field(family):
    fields = {row["field_id"]: row for row in ROWS["fields"]}
    own = [row | fields[row["field_id"]] for row in ROWS["paper_fields"] if FAMILY[row["paper_id"]] == family]
    if any(row.get("topic_level") == "topic" for row in own):
        return 512
    for level in (1, 0):
        if of_level := [row for row in own if row.get("level") == level]:
            return max(of_level, key=lambda row: row["score"])["field_id"]
    sizes = Counter(row["field_id"] for row in ROWS["paper_fields"])
    return min(own, key=lambda row: (-sizes[row["field_id"]], row["name"]))["field_id"] if own else None


def test_normalized_citations(library):
    groups, expected = defaultdict(list), dict.fromkeys(MAIN_VERSION, (None,) * 4)
    fields = {family: plain_main_field(family) for family in MAIN_VERSION}
    for family, row in MAIN_VERSION.items():
        if row["year"] and (fields[family] or row["venue_id"]):
            groups[fields[family] or row["venue_id"], row["year"]].append(family)
    for members in (members for members in groups.values() if any(CITED[one] for one in members)):
        counts, size = sorted((CITED[one] for one in members), reverse=True), len(members)
        top_share_of_place = np.clip(size / 10 - np.arange(size), 0, 1)
        for family in members:
            own = CITED[family]
            percentile = 100 * (sum(n < own for n in counts) + counts.count(own) / 2) / size
            expected[family] = own / np.mean(counts), percentile, top_share_of_place[np.equal(counts, own)].mean(), size
    columns = "normalized_citations, citation_percentile, top_10_percent, comparison_size"
    for family, field, *values in query(library, f"SELECT family_id, comparison_field_id, {columns} FROM families"):
        assert (field, *values) == pytest.approx((fields[family], *expected[family]))
    means = query(
        library, "SELECT avg(normalized_citations), avg(citation_percentile), avg(top_10_percent) FROM families"
    )
    assert means[0] == pytest.approx((1, 50, 0.1))
    assert len(set(fields.values())) > 6


def test_self_citations(library):
    authors = defaultdict(set)
    for row in ROWS["authorships"]:
        authors[FAMILY[row["paper_id"]]].add(row["author_id"])
    expected = Counter(cited for citing, cited in EDGES if authors[citing] & authors[cited])
    assert (
        dict(query(library, "SELECT family_id, n_self_citations FROM families WHERE n_self_citations > 0")) == expected
    )
    assert expected


def test_disruption(library):
    def plain(family):
        year, references = MAIN_VERSION[family]["year"], {cited for citing, cited in EDGES if citing == family}
        citers = {citing for citing, cited in EDGES if cited == family}
        if not (year and references and citers):
            return None
        of_references = {citing for citing, cited in EDGES if cited in references}
        later = {other for other in of_references - citers if (MAIN_VERSION[other]["year"] or 0) > year}
        return (len(citers - of_references) - len(citers & of_references)) / (len(citers) + len(later))

    expected = {family: plain(family) for family in MAIN_VERSION}
    assert dict(query(library, "SELECT family_id, disruption FROM families")) == pytest.approx(expected)
    assert min(filter(None, expected.values())) < 0 < max(filter(None, expected.values()))


def test_the_sketches_estimate_the_citers_of_much_cited_references(spark, tmp_path):
    random, size = np.random.default_rng(0), 6000
    years = random.integers(2000, 2010, size)
    edges = {(citing, int(cited)) for citing in range(100, size) for cited in random.zipf(1.3, 3) % 100}
    nodes = stored(spark, pa.table({"id": range(size), "year": years, "n_citations": [1] * size}), tmp_path / "nodes")
    found = dict(tuples(later_citers_of_references(stored_edges(spark, sorted(edges), tmp_path / "edges"), nodes)))
    cites = np.zeros((size, 100), bool)
    cites[tuple(zip(*edges, strict=True))] = True
    errors = []
    for node in range(100, 700):
        later_citers = cites[years > years[node]][:, cites[node]]
        if later_citers.sum(0).max() < SKETCH_SIZE:
            assert found[node] == later_citers.any(1).sum()
        else:
            errors.append(found[node] / later_citers.any(1).sum() - 1)
    assert 100 < len(errors) < 500
    assert 0 < np.sqrt(np.mean(np.square(errors))) < 1.5 / np.sqrt(SKETCH_SIZE)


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
