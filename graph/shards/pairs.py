"""Sample pairs of related papers from shards, for contrastive tuning.

In a pair, either the paper cites its partner, or the two share an author. Every random choice is a seeded hash, so the
same shards and seed give the same pairs.
"""

import duckdb

from oag.errors import InputError
from oag.graph.duckdb.connection import connect, fetch_count, parquet_sql, sql_literal
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.lake.transfers import staging_folder

MAX_PARTNERS_PER_AUTHOR = 32
ROW_GROUP_SIZE = 10_000

_PAPER = """{
    'title': title, 'abstract': abstract, 'venue': venue, 'affiliations': affiliations, 'fields': fields,
    'authors': list_filter(authors, lambda author: author.id IS DISTINCT FROM shared_author)
}"""
"""One side of a pair. The shared author is left out of both, or the model could learn just to match that name."""

# Each step is stored as a table, since DuckDB can spill one join or sort to disk, but not a plan with many.
_STEPS = {
    # A sample of the split's papers.
    "anchors": """
        SELECT paper_id, list_transform(authors, lambda author: author.id) AS author_ids, "references" AS cited
        FROM papers ORDER BY hash(paper_id, $seed), paper_id LIMIT $max_pairs""",
    "citation_pairs": """
        SELECT paper, partner, NULL::BIGINT AS shared_author
        FROM (SELECT paper_id AS paper, unnest(cited) AS partner FROM anchors) SEMI JOIN train ON partner = paper_id""",
    "anchor_authors": "SELECT paper_id AS paper, unnest(author_ids) AS shared_author FROM anchors",
    # A sample of each of those authors' training papers, from which one partner is then drawn for each anchor.
    "author_papers": f"""
        SELECT shared_author,
            unnest(min_by(paper_id, hash(paper_id, shared_author, $seed), {MAX_PARTNERS_PER_AUTHOR})) AS partner
        FROM (SELECT paper_id, unnest(authors).id AS shared_author FROM train)
        SEMI JOIN anchor_authors USING (shared_author) GROUP BY 1""",
    "author_pairs": """
        SELECT paper, min_by(partner, hash(paper, partner, $seed)) AS partner, shared_author
        FROM anchor_authors JOIN author_papers USING (shared_author)
        WHERE paper <> partner GROUP BY paper, shared_author""",
    # Take pairs of the two kinds in turn, until there are enough.
    "sampled": """
        SELECT *, hash(paper, partner, shared_author, $seed) AS sort_key
        FROM (FROM citation_pairs UNION ALL BY NAME FROM author_pairs)
        ORDER BY row_number() OVER (PARTITION BY shared_author IS NULL ORDER BY sort_key), sort_key LIMIT $max_pairs""",
    # Replace the two ids by the papers' contents, one after the other.
    "half_pairs": f"""
        SELECT sort_key, partner, shared_author, {_PAPER} AS paper FROM sampled JOIN papers ON paper_id = paper""",
    "pairs": f"SELECT sort_key, paper, {_PAPER} AS partner FROM half_pairs JOIN train ON paper_id = partner",
}


def write_pairs(shards: Location, folder: Location, max_pairs: dict[str, int], seed: int, scratch: Location) -> None:
    """Write `SPLIT/pairs.parquet` for each split in `max_pairs`, with equal numbers of the two kinds where possible.

    The first paper of each pair is from that split, and its partner is always from `train`.
    """
    counts = {}
    remove_tree(folder)
    for split, limit in max_pairs.items():
        if sorted_glob(shards, f"split={split}/*.parquet"):
            with connect(shards, scratch) as db, staging_folder(folder / split) as local:
                _sample_pairs(db, shards, split, {"max_pairs": limit, "seed": seed})
                ordered = "SELECT paper, partner FROM pairs ORDER BY sort_key"
                file = sql_literal(local / "pairs.parquet")
                counts[split] = fetch_count(db, f"COPY ({ordered}) TO {file} (ROW_GROUP_SIZE {ROW_GROUP_SIZE})")
    if counts.get("train", 0) < 2:
        raise InputError("no training papers cite each other or share an author: set pretrain.similarity_steps=0")


def _sample_pairs(db: duckdb.DuckDBPyConnection, shards: Location, split: str, parameters: dict[str, int]) -> None:
    """Sample pairs of related papers from one split of the shards into the DuckDB table `pairs`."""
    for view, view_split in (("papers", split), ("train", "train")):
        db.execute(f"CREATE VIEW {view} AS FROM {parquet_sql(shards / f'split={view_split}')}")
    for name, query in _STEPS.items():
        used = {key: value for key, value in parameters.items() if f"${key}" in query}  # DuckDB refuses unused ones.
        db.execute(f"CREATE TABLE {name} AS {query}", used)
