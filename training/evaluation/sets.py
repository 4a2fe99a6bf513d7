"""The sets that are drawn from a snapshot. Every paper comes from the table `exam`, and every draw is repeatable."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from oag.graph.duckdb.connection import parquet
from oag.graph.duckdb.exposure import EARLIER_TEXTS, digests, repeats
from oag.graph.lake.layout import Json, Snapshot
from oag.training.evaluation.scores import Unsupported
from oag.training.inference.classifier import Labels
from oag.training.inference.networks import BARE_TITLE, Database, opened, papers_by_id

CLASSES = {"field": 19, "venue": 30, "affiliation": 30}
"""As many as the paper has."""
TEST_SIZES = (100, 50, 20, 10, 5)
"""Of a class. The largest is taken that leaves half as many classes as the paper has."""
FEWEST_CLASSES = 3
CLASSES_TRIED, CLASSES_SKIPPED = 100, 5
TRAINING_FOLD = 9
MOST_NAMES, MOST_UNDER_A_NAME = 400, 500

LINKS = {
    "venue": "SELECT paper_id, venue_id AS id FROM papers WHERE venue_id IS NOT NULL",
    "field": "SELECT paper_id, field_id AS id FROM paper_fields",
    "author": "SELECT paper_id, author_id AS id FROM authorships",
    "affiliation": "SELECT paper_id, unnest(affiliation_ids) AS id FROM authorships",
}


@contextmanager
def examining(snapshot: Snapshot) -> Iterator[Database]:
    """`exam` has one paper of each `holdout` family, and of each title, and none that repeats a more exposed text."""
    with opened(snapshot) as db:
        folder = snapshot.registry / EARLIER_TEXTS.name
        earlier = parquet(folder) if folder.is_dir() else "(FROM texts LIMIT 0)"
        db.execute(
            f"""CREATE TABLE exam AS
            WITH titled AS (
                SELECT paper_id, family_id, split, kind IS NOT DISTINCT FROM 'preprint' AS is_preprint,
                    {BARE_TITLE.format("title")} AS bare
                FROM papers WHERE bare != ''),
            texts AS MATERIALIZED ({digests("papers")}),
            exposed AS ({repeats("texts", earlier)}),
            standing AS (
                FROM titled ANTI JOIN exposed USING (family_id) WHERE split = 'holdout'
                QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY is_preprint, paper_id) = 1)
            SELECT min(paper_id) AS paper_id, md5_number(min(paper_id)::TEXT) AS lot FROM standing GROUP BY bare"""
        )
        yield db


class Classes(NamedTuple):
    names: list[str]
    test: list[Json]
    """Equally many of each class."""
    answers: Labels
    train: list[Json]
    labels: Labels


def classes(db: Database, kind: str, test_size: int | None = None) -> Classes:
    """The commonest entities, each with the papers that have it and none of the others. Fields are the top level's."""
    broadest = "WHERE level = 0 OR (SELECT count(*) FROM fields WHERE level = 0) < ?" if kind == "field" else "WHERE ?"
    db.execute(
        f"""CREATE OR REPLACE TABLE labelled AS
        WITH named AS (
            SELECT {kind}_id AS id, min(name) OVER (PARTITION BY lower(name)) AS name FROM {kind}s {broadest}),
        pairs AS (
            SELECT DISTINCT paper_id, lot, name
            FROM ({LINKS[kind]}) JOIN exam USING (paper_id) JOIN named USING (id))
        FROM pairs WHERE name IN (SELECT name FROM pairs GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {CLASSES_TRIED})""",
        [FEWEST_CLASSES],
    )
    each = "SELECT list(name ORDER BY name) AS names FROM labelled GROUP BY paper_id"
    counts = {
        frozenset(names): n for names, n in db.execute(f"SELECT names, count(*) FROM ({each}) GROUP BY 1").fetchall()
    }
    for size in [test_size] if test_size else TEST_SIZES:
        if 2 * len(names := _exclusive(counts, CLASSES[kind], 2 * size)) >= CLASSES[kind]:
            break
    if len(names) < FEWEST_CLASSES:
        raise Unsupported(
            f"{len(names)} {kind}s have {2 * size} holdout papers of their own, and {FEWEST_CLASSES} must"
        )
    drawn = db.execute(
        """SELECT paper_id, list_position($names, name) - 1,
            row_number() OVER (PARTITION BY name ORDER BY lot) AS place
        FROM (SELECT paper_id, lot, min(name) AS name FROM labelled WHERE list_contains($names, name)
            GROUP BY paper_id, lot HAVING count(*) = 1)
        QUALIFY place <= $most ORDER BY lot""",
        {"names": names, "most": size * (1 + TRAINING_FOLD)},
    ).fetchall()
    ids, labels, places = np.array(drawn, np.int64).T
    test, train = places <= size, places > size
    return Classes(
        names, papers_by_id(db, ids[test].tolist()), labels[test], papers_by_id(db, ids[train].tolist()), labels[train]
    )


def _exclusive(counts: dict[frozenset[str], int], most: int, papers: int) -> list[str]:
    """The commonest first, each is taken if every class then still has that many papers to itself.

    A name that most papers have leaves few to the others, so the very commonest are skipped if that gives more classes.
    """
    totals: Counter[str] = Counter()
    for names, count in counts.items():
        totals.update(dict.fromkeys(names, count))
    order, best = sorted(totals, key=lambda one: (-totals[one], one)), set[str]()
    for skipped in range(CLASSES_SKIPPED + 1):
        chosen: set[str] = set()
        for name in order[skipped:]:
            if max(len(chosen), len(best)) < most and _smallest(counts, chosen | {name}) >= papers:
                chosen.add(name)
        best = max(best, chosen, key=len)
    return sorted(best)


def _smallest(counts: dict[frozenset[str], int], chosen: set[str]) -> int:
    own = dict.fromkeys(chosen, 0)
    for names, count in counts.items():
        if len(shared := names & chosen) == 1:
            own[min(shared)] += count
    return min(own.values())


class Namesakes(NamedTuple):
    papers: list[Json]
    people: list[int]


def namesakes(db: Database) -> tuple[list[Namesakes], list[Namesakes]]:
    """Validation names and test names. A name is an initial and a surname that two people with two papers share."""
    rows = db.execute(
        f"""WITH signed AS (
            SELECT lower(strip_accents(name[1] || ' ' || split_part(name, ' ', -1))) AS short, author_id, paper_id, lot
            FROM authorships JOIN exam USING (paper_id) JOIN authors USING (author_id) WHERE contains(name, ' ')
            QUALIFY count(*) OVER (PARTITION BY short, paper_id) = 1),
        few AS (FROM signed QUALIFY row_number() OVER (PARTITION BY short ORDER BY lot) <= {MOST_UNDER_A_NAME}),
        repeated AS (FROM few QUALIFY count(*) OVER (PARTITION BY author_id) > 1)
        SELECT short, author_id, paper_id FROM repeated WHERE short IN (
            SELECT short FROM repeated GROUP BY 1 HAVING count(DISTINCT author_id) > 1
            ORDER BY md5(short) LIMIT {MOST_NAMES})
        ORDER BY md5(short), lot"""
    ).fetchall()
    names: dict[str, Namesakes] = defaultdict(lambda: Namesakes([], []))
    for (name, person, _), paper in zip(rows, papers_by_id(db, [row[2] for row in rows]), strict=True):
        names[name].papers.append(paper)
        names[name].people.append(person)
    if len(names) < 2:
        raise Unsupported(f"{len(names)} names are shared by people with two holdout papers each, and 2 must be")
    return list(names.values())[::2], list(names.values())[1::2]


class Graph(NamedTuple):
    nodes: dict[str, list[tuple[int, str]]]
    """For each kind, ids with their title or name."""
    edges: dict[tuple[str, str], Labels]
    """For two kinds, [2, edges] of places in `nodes`."""


def graph(db: Database, target: str, most_papers: int) -> Graph:
    """Papers that have a `target`, with their entities. A sample takes them author by author, to keep it connected."""
    db.execute(
        f"""CREATE OR REPLACE TABLE drawn AS SELECT paper_id, lot
        FROM exam SEMI JOIN ({LINKS[target]}) USING (paper_id) LEFT JOIN authorships USING (paper_id)
        GROUP BY paper_id, lot ORDER BY min(md5(author_id::TEXT)), lot LIMIT {most_papers}"""
    )
    pairs = {("paper", kind): f"FROM ({LINKS[kind]}) SEMI JOIN drawn USING (paper_id)" for kind in LINKS}
    del pairs["paper", "affiliation"]
    pairs["author", "affiliation"] = (
        "SELECT author_id, unnest(affiliation_ids) FROM authorships SEMI JOIN drawn USING (paper_id)"
    )
    pairs["paper", "paper"] = "FROM citations WHERE citing_id IN (SELECT paper_id FROM drawn) " + (
        "AND cited_id IN (SELECT paper_id FROM drawn)"
    )
    ends = {
        kinds: db.execute(f"SELECT DISTINCT * FROM ({sql}) ORDER BY ALL").fetchall() for kinds, sql in pairs.items()
    }
    nodes = {
        "paper": db.execute("SELECT paper_id, title FROM drawn JOIN papers USING (paper_id) ORDER BY lot").fetchall()
    }
    for (_, kind), found in ends.items():
        named = f"SELECT {kind}_id, name FROM {kind}s WHERE {kind}_id IN (SELECT unnest(?::BIGINT[])) ORDER BY 1"
        if kind != "paper":
            nodes[kind] = db.execute(named, [list({one for _, one in found})]).fetchall()
    places = {one: at for some in nodes.values() for at, (one, _) in enumerate(some)}
    edges = {kinds: np.array([(places[a], places[b]) for a, b in found]).T for kinds, found in ends.items() if found}
    return Graph({kind: some for kind, some in nodes.items() if some}, edges)
