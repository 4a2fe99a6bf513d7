"""Sample pairs of related papers from shards, for contrastive training and for validation.

In a pair, either the paper cites its partner, or the two share an author. Every random choice is a seeded hash, so the
same shards and seed give the same pairs.
"""

import duckdb

from oag.graph.duckdb.connection import connect, fetch_count, parquet_sql, sql_literal
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.lake.transfers import staging_folder

MAX_PARTNERS_PER_AUTHOR = 32
MIN_KNOWN_PAPERS = 2_000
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
        SELECT sort_key, partner, shared_author, {_PAPER} AS paper,
            list_filter(authors, lambda author: author.id = shared_author)[1].name AS shared_name
        FROM sampled JOIN papers ON paper_id = paper""",
    "pairs": f"""
        SELECT sort_key, paper, {_PAPER} AS partner, shared_name FROM half_pairs JOIN train ON paper_id = partner""",
}


def write_pairs(
    shards: Location,
    split: str,
    folder: Location,
    max_pairs: int,
    seed: int,
    scratch: Location,
    known_papers: Location | None = None,
) -> int:
    """Write `folder/pairs.parquet`, with equal numbers of the two kinds where possible, and return their number.

    The first paper of each pair is from the `split`, and its partner is always from `train`. `known_papers` is a table
    of the papers that an earlier model could read. With it, half of the first papers are new ones.
    """
    remove_tree(folder)
    if not all(sorted_glob(shards, f"split={name}/*.parquet") for name in (split, "train")):
        return 0
    with connect(shards, scratch) as db, staging_folder(folder) as local:
        for view, view_split in (("split_papers", split), ("train", "train")):
            db.execute(f"CREATE VIEW {view} AS FROM {parquet_sql(shards / f'split={view_split}')}")
        if known_papers is None:
            db.execute("CREATE VIEW papers AS FROM split_papers")
        else:
            _favour_new_papers(db, known_papers, seed)
        _sample_pairs(db, {"max_pairs": max_pairs, "seed": seed})
        ordered = "SELECT paper, partner, shared_name AS shared_author FROM pairs ORDER BY sort_key"
        file = sql_literal(local / "pairs.parquet")
        return fetch_count(db, f"COPY ({ordered}) TO {file} (ROW_GROUP_SIZE {ROW_GROUP_SIZE})")


def _favour_new_papers(db: duckdb.DuckDBPyConnection, known_papers: Location, seed: int) -> None:
    """Create the view `papers`: those that are not known, and as many known ones, so that the model keeps those too."""
    known = parquet_sql(known_papers)
    db.execute(f"CREATE TABLE chosen AS SELECT paper_id FROM split_papers ANTI JOIN {known} USING (paper_id)")
    count = max(MIN_KNOWN_PAPERS, fetch_count(db, "SELECT count(*) FROM chosen"))
    others = "SELECT paper_id FROM split_papers ANTI JOIN chosen USING (paper_id)"
    # The number of new papers is part of the hash, so that each month draws other known papers.
    order = "hash(paper_id, (SELECT count(*) FROM chosen), ?), paper_id"
    db.execute(f"INSERT INTO chosen {others} ORDER BY {order} LIMIT ?", [seed, count])
    db.execute("CREATE VIEW papers AS FROM split_papers SEMI JOIN chosen USING (paper_id)")


def _sample_pairs(db: duckdb.DuckDBPyConnection, parameters: dict[str, int]) -> None:
    """Sample pairs of related papers from the views `papers` and `train` into the table `pairs`."""
    for name, query in _STEPS.items():
        used = {key: value for key, value in parameters.items() if f"${key}" in query}  # DuckDB refuses unused ones.
        db.execute(f"CREATE TABLE {name} AS {query}", used)
