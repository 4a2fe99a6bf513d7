"""Draw the evaluations' datasets from a snapshot.

Every paper comes from the table `eval_papers`, which `open_holdout` creates. Its column `draw` is a hash of the paper's
id, so ordering by it gives a random sample that is the same in every run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from oag.graph.duckdb.connection import parquet_sql
from oag.graph.duckdb.exposure import EARLIER_TEXTS, exposed_texts_sql, text_digests_sql
from oag.graph.duckdb.text import alphanumeric, unaccented
from oag.graph.lake.layout import Json, Snapshot
from oag.training.evaluation.scores import SkipTask
from oag.training.inference.classifier import Labels
from oag.training.inference.snapshots import Database, open_snapshot, papers_by_id

MAX_CLASSES = {"field": 19, "venue": 30, "affiliation": 30}
"""The number of classes of each kind in the OAG-BERT paper."""
TEST_SIZES = (100, 50, 20, 10, 5)
"""Test papers per class. The largest size is used that leaves at least half of the number in `MAX_CLASSES`."""
MIN_CLASSES = 3
MAX_ENTITIES, MAX_SKIPPED = 100, 5
"""Classes are chosen among this many of the commonest entities, skipping at most this many of the first."""
TRAIN_RATIO = 9
"""A class has up to this many training papers for each test paper."""
MAX_NAMES, MAX_NAME_PAPERS = 400, 500
"""The limits on the number of ambiguous names that are drawn, and on the papers under each name."""

LINKS = {
    "venue": "SELECT paper_id, venue_id AS id FROM papers WHERE venue_id IS NOT NULL",
    "field": "SELECT paper_id, field_id AS id FROM paper_fields",
    "author": "SELECT paper_id, author_id AS id FROM authorships",
    "affiliation": "SELECT paper_id, unnest(affiliation_ids) AS id FROM authorships",
}
"""The SQL for the (paper_id, id) links from papers to each kind of entity."""


@contextmanager
def open_holdout(snapshot: Snapshot) -> Iterator[Database]:
    """Open the snapshot, and create the table `eval_papers` of the papers that no model of this lake has read.

    It has one paper from each `holdout` family, preferably not a preprint, and one paper for each title. A family is
    left out if it repeats a text from `train` or `valid`, in this snapshot or an earlier one.
    """
    with open_snapshot(snapshot) as db:
        folder = snapshot.registry / EARLIER_TEXTS.name
        earlier = parquet_sql(folder) if folder.is_dir() else "(FROM texts LIMIT 0)"
        db.execute(
            f"""CREATE TABLE eval_papers AS
            WITH titled AS (
                SELECT paper_id, family_id, split, kind IS NOT DISTINCT FROM 'preprint' AS is_preprint,
                    {alphanumeric("title")} AS title_key
                FROM papers WHERE title_key != ''),
            texts AS MATERIALIZED ({text_digests_sql("papers")}),
            exposed AS ({exposed_texts_sql("texts", earlier)}),
            one_per_family AS (
                FROM titled ANTI JOIN exposed USING (family_id) WHERE split = 'holdout'
                QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY is_preprint, paper_id) = 1)
            SELECT min(paper_id) AS paper_id, md5_number(min(paper_id)::TEXT) AS draw
            FROM one_per_family GROUP BY title_key"""
        )
        yield db


class ClassDataset(NamedTuple):
    """A classification dataset. `answers` and `labels` index into `names`, for the test and the training papers."""

    names: list[str]
    test: list[Json]
    """The test papers, with the same number from each class."""
    answers: Labels
    train: list[Json]
    labels: Labels


def draw_classes(db: Database, kind: str, test_size: int | None = None) -> ClassDataset:
    """Draw a classification dataset with `test_size` test papers in each class.

    The classes are the commonest entities of this kind. A paper is used only if it belongs to exactly one class.
    """
    # Of the fields, use only the top-level ones if there are enough of those.
    top_level = f"WHERE level = 0 OR (SELECT count(*) FROM fields WHERE level = 0) < {MIN_CLASSES}"
    db.execute(
        f"""CREATE OR REPLACE TABLE labelled AS
        WITH named AS (
            SELECT {kind}_id AS id, min(name) OVER (PARTITION BY lower(name)) AS name FROM {kind}s
            {top_level if kind == "field" else ""}),
        pairs AS (
            SELECT DISTINCT paper_id, draw, name
            FROM ({LINKS[kind]}) JOIN eval_papers USING (paper_id) JOIN named USING (id))
        FROM pairs WHERE name IN (SELECT name FROM pairs GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {MAX_ENTITIES})"""
    )
    by_paper = "SELECT list(name ORDER BY name) AS names FROM labelled GROUP BY paper_id"
    rows = db.execute(f"SELECT names, count(*) FROM ({by_paper}) GROUP BY 1").fetchall()
    counts = {frozenset(names): count for names, count in rows}
    for size in [test_size] if test_size else TEST_SIZES:
        if 2 * len(names := _choose_classes(counts, MAX_CLASSES[kind], 2 * size)) >= MAX_CLASSES[kind]:
            break
    if len(names) < MIN_CLASSES:
        raise SkipTask(f"{len(names)} {kind}s have {2 * size} unshared holdout papers; {MIN_CLASSES} are needed")
    sql = """SELECT paper_id, list_position($names, name) - 1,
            row_number() OVER (PARTITION BY name ORDER BY draw) AS number
        FROM (SELECT paper_id, draw, min(name) AS name FROM labelled WHERE list_contains($names, name)
            GROUP BY paper_id, draw HAVING count(*) = 1)
        QUALIFY number <= $per_class ORDER BY draw"""
    sample = db.execute(sql, {"names": names, "per_class": size * (1 + TRAIN_RATIO)}).fetchall()
    ids, labels, numbers = np.array(sample, np.int64).T
    test, train = numbers <= size, numbers > size
    test_papers, train_papers = (papers_by_id(db, ids[mask].tolist()) for mask in (test, train))
    return ClassDataset(names, test_papers, labels[test], train_papers, labels[train])


def _choose_classes(counts: dict[frozenset[str], int], max_classes: int, min_papers: int) -> list[str]:
    """Choose classes greedily, the commonest first, so that each has `min_papers` papers that are in no other class.

    `counts` is the number of papers with each set of names. A name that most papers have leaves few papers to the
    others, so the very commonest names are skipped if that gives more classes.
    """
    totals: Counter[str] = Counter()
    for names, count in counts.items():
        totals.update(dict.fromkeys(names, count))
    order, best = sorted(totals, key=lambda name: (-totals[name], name)), set[str]()
    for skipped in range(MAX_SKIPPED + 1):
        chosen: set[str] = set()
        for name in order[skipped:]:
            if max(len(chosen), len(best)) < max_classes and _smallest_class(counts, chosen | {name}) >= min_papers:
                chosen.add(name)
        best = max(best, chosen, key=len)
    return sorted(best)


def _smallest_class(counts: dict[frozenset[str], int], chosen: set[str]) -> int:
    """Return the size of the smallest chosen class, counting only the papers that are in exactly one chosen class."""
    sizes = dict.fromkeys(chosen, 0)
    for names, count in counts.items():
        if len(shared := names & chosen) == 1:
            sizes[min(shared)] += count
    return min(sizes.values())


class Namesakes(NamedTuple):
    """The papers under one author name, with the `author_id` of the person who wrote each."""

    papers: list[Json]
    people: list[int]


def draw_namesakes(db: Database) -> tuple[list[Namesakes], list[Namesakes]]:
    """Draw author names that several people share, with their papers, and return (validation names, test names).

    A name is reduced to an initial and a surname. It must be shared by at least two people with two papers each.
    """
    short_name = unaccented("name[1] || ' ' || split_part(name, ' ', -1)")
    rows = db.execute(
        f"""WITH unambiguous AS (
            SELECT {short_name} AS short, author_id, paper_id, draw
            FROM authorships JOIN eval_papers USING (paper_id) JOIN authors USING (author_id) WHERE contains(name, ' ')
            QUALIFY count(*) OVER (PARTITION BY short, paper_id) = 1),
        capped AS (FROM unambiguous QUALIFY row_number() OVER (PARTITION BY short ORDER BY draw) <= {MAX_NAME_PAPERS}),
        repeated AS (FROM capped QUALIFY count(*) OVER (PARTITION BY author_id) > 1)
        SELECT short, author_id, paper_id FROM repeated WHERE short IN (
            SELECT short FROM repeated GROUP BY 1 HAVING count(DISTINCT author_id) > 1
            ORDER BY md5(short) LIMIT {MAX_NAMES})
        ORDER BY md5(short), draw"""
    ).fetchall()
    names: dict[str, Namesakes] = defaultdict(lambda: Namesakes([], []))
    for (name, person, _), paper in zip(rows, papers_by_id(db, [row[2] for row in rows]), strict=True):
        names[name].papers.append(paper)
        names[name].people.append(person)
    if len(names) < 2:
        raise SkipTask(f"{len(names)} names are shared by people with two holdout papers each, and 2 are needed")
    return list(names.values())[::2], list(names.values())[1::2]


class Graph(NamedTuple):
    """A heterogeneous graph of papers and their entities."""

    nodes: dict[str, list[tuple[int, str]]]
    """The (id, title or name) of the nodes of each kind."""
    edges: dict[tuple[str, str], Labels]
    """For each pair of kinds, the indices in `nodes` of the edges' two ends: [2, edges]."""


def draw_graph(db: Database, target: str, max_papers: int) -> Graph:
    """Sample papers that have an entity of the kind `target`, with their entities and citations.

    The papers are taken author by author, which keeps the sample connected.
    """
    db.execute(
        f"""CREATE OR REPLACE TABLE sampled AS SELECT paper_id, draw
        FROM eval_papers SEMI JOIN ({LINKS[target]}) USING (paper_id) LEFT JOIN authorships USING (paper_id)
        GROUP BY paper_id, draw ORDER BY min(md5(author_id::TEXT)), draw LIMIT {max_papers}"""
    )
    in_sample, sample_ids = "SEMI JOIN sampled USING (paper_id)", "(SELECT paper_id FROM sampled)"
    queries = {("paper", kind): f"FROM ({LINKS[kind]}) {in_sample}" for kind in ("venue", "field", "author")}
    queries["author", "affiliation"] = f"SELECT author_id, unnest(affiliation_ids) FROM authorships {in_sample}"
    queries["paper", "paper"] = f"FROM citations WHERE citing_id IN {sample_ids} AND cited_id IN {sample_ids}"
    ends = {key: db.execute(f"SELECT DISTINCT * FROM ({sql}) ORDER BY ALL").fetchall() for key, sql in queries.items()}
    titles = db.execute("SELECT paper_id, title FROM sampled JOIN papers USING (paper_id) ORDER BY draw").fetchall()
    nodes = {"paper": titles}
    for (_, kind), pairs in ends.items():
        sql = f"SELECT {kind}_id, name FROM {kind}s WHERE {kind}_id IN (SELECT unnest(?::BIGINT[])) ORDER BY 1"
        if kind != "paper":
            nodes[kind] = db.execute(sql, [list({node for _, node in pairs})]).fetchall()
    index = {node: i for rows in nodes.values() for i, (node, _) in enumerate(rows)}
    edges = {kinds: np.array([(index[a], index[b]) for a, b in pairs]).T for kinds, pairs in ends.items() if pairs}
    return Graph({kind: rows for kind, rows in nodes.items() if rows}, edges)
