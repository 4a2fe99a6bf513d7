"""Pairs of related papers, drawn from shards for contrastive tuning: one cites the other, or they share an author."""

import duckdb

from oag.errors import InputError
from oag.graph.duckdb.connection import connect, literal, parquet
from oag.graph.lake.locations import Location, matching, remove_tree
from oag.graph.lake.transfers import staged

PARTNERS_AN_AUTHOR = 32
ROWS_A_GROUP = 10_000

# Each large step is stored, since DuckDB spills one join or sort to disk, but not a plan with many.
_STEPS = {
    "anchors": """
        SELECT paper_id, list_transform(authors, lambda one: one.id) AS people, "references" AS cited FROM own
        ORDER BY hash(paper_id, $seed), paper_id LIMIT $wanted""",
    "citing": """
        SELECT paper, partner, NULL::BIGINT AS shared
        FROM (SELECT paper_id AS paper, unnest(cited) AS partner FROM anchors) SEMI JOIN train ON partner = paper_id""",
    "signed": "SELECT paper_id AS paper, unnest(people) AS shared FROM anchors",
    "works": f"""
        SELECT shared, unnest(min_by(paper_id, hash(paper_id, shared, $seed), {PARTNERS_AN_AUTHOR})) AS partner
        FROM (SELECT paper_id, unnest(authors).id AS shared FROM train) SEMI JOIN signed USING (shared) GROUP BY 1""",
    "fellows": """
        SELECT paper, min_by(partner, hash(paper, partner, $seed)) AS partner, shared
        FROM signed JOIN works USING (shared) WHERE paper <> partner GROUP BY paper, shared""",
    "drawn": """
        SELECT *, hash(paper, partner, shared, $seed) AS lot FROM (FROM citing UNION ALL BY NAME FROM fellows)
        ORDER BY row_number() OVER (PARTITION BY shared IS NULL ORDER BY lot), lot LIMIT $wanted""",
    "halves": "SELECT lot, partner, shared, {paper} AS paper FROM drawn JOIN own ON paper_id = paper",
    "pairs": "SELECT lot, paper, {paper} AS partner FROM halves JOIN train ON paper_id = partner",
}
_PAPER = """{
    'title': title, 'abstract': abstract, 'venue': venue, 'affiliations': affiliations, 'fields': fields,
    'authors': list_filter(authors, lambda one: one.id IS DISTINCT FROM shared)
}"""
"""The author whom a pair shares is left out of both papers, or matching one name would be all there is to learn."""


def write_pairs(shards: Location, folder: Location, wanted: dict[str, int], seed: int, scratch: Location) -> None:
    """For each split, up to so many of its papers with a partner from `train`, of the two kinds in equal parts."""
    counts = {}
    remove_tree(folder)
    for split, count in wanted.items():
        if matching(shards, f"split={split}/*.parquet"):
            with connect(shards, scratch) as db, staged(folder / split) as local:
                _draw(db, shards, split, {"wanted": count, "seed": seed})
                ordered = "SELECT paper, partner FROM pairs ORDER BY lot"
                copy = f"COPY ({ordered}) TO {literal(local / 'pairs.parquet')} (ROW_GROUP_SIZE {ROWS_A_GROUP})"
                counts[split] = db.execute(copy).fetchall()[0][0]
    if counts.get("train", 0) < 2:
        raise InputError("no training papers cite each other or share an author: set pretrain.similarity_steps=0")


def _draw(db: duckdb.DuckDBPyConnection, shards: Location, split: str, values: dict[str, int]) -> None:
    for name, part in (("own", split), ("train", "train")):
        db.execute(f"CREATE VIEW {name} AS FROM {parquet(shards / f'split={part}')}")
    for name, query in _STEPS.items():
        used = {key: value for key, value in values.items() if f"${key}" in query}
        db.execute(f"CREATE TABLE {name} AS {query.format(paper=_PAPER)}", used)
