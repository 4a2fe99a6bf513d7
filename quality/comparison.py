"""Counts over the rows that a snapshot shares with its parent.

A paper is *intact* if it is in both, has lost no record and has not merged. What intact papers lose cannot be put down
to a missing record, a takedown or a merge, and cannot be hidden by a new source's papers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import literal, over_parquet, parquet
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.quality.profile import PAPER_COLUMNS

REGISTRY_COLUMNS = ("country", "ror")
"""A paper has one of these if an institution in its byline does."""
FILL_COLUMNS = (*PAPER_COLUMNS, "authors", "fields", *REGISTRY_COLUMNS)
RARE = 0.1
"""New records need not have a value that a smaller share of the old ones has, such as DBLP's references."""
_TABLES = (
    *("papers", "paper_sources", "paper_fields", "citations"),
    *("authors", "authorships", "mentions", "venues", "affiliations"),
)
_CHANGES = """
    CREATE TABLE gone AS FROM old_paper_sources ANTI JOIN paper_sources USING (source, source_id);
    CREATE TABLE removed AS SELECT old_id AS id FROM redirects WHERE reason = 'removed';
    CREATE TABLE merged AS FROM redirects SEMI JOIN old_papers ON paper_id = old_id WHERE new_id IS NOT NULL;
    CREATE TABLE excused AS SELECT unnest([old_id, new_id]) AS id FROM merged UNION FROM removed;
    CREATE TABLE changed AS FROM excused UNION SELECT paper_id FROM gone;
    CREATE VIEW intact AS
    SELECT paper_id FROM papers SEMI JOIN old_papers USING (paper_id) ANTI JOIN changed ON id = paper_id;
    CREATE VIEW earlier AS SELECT DISTINCT source FROM old_paper_sources;
"""


class Counts(NamedTuple):
    before: int = 0
    now: int = 0


class Fill(NamedTuple):
    before: int
    """Intact papers that had the value."""
    expected: float
    """New papers that would have it if they were as full as the intact papers that the same sources hold."""
    kept: int
    """Intact papers that have it."""
    now: int
    """Intact and new papers that have it."""


@dataclass(frozen=True)
class Comparison:
    """A mapping is by source, unless it says otherwise, and its key None stands for the whole graph."""

    absorbed: Mapping[str, int]
    """Records that are gone because their source merged them into others."""
    replaced: Mapping[str, int]
    """Other records that are gone, whose paper the source still holds under another id."""
    links: Mapping[str, Counts]
    """Papers that it shares with another source, without those that lost a record or merged."""
    mentions: Mapping[str, Counts]
    kept_mentions: Mapping[str, Counts]
    """Those of the records that are in both snapshots."""
    removed_mentions: Mapping[str, int]
    """The parent's mentions on the papers that were taken down."""
    authorships: Counts
    """Of intact papers."""
    removed_authorships: int
    """The parent's authorships on the papers that were taken down."""
    citations: Mapping[str | None, Counts]
    """Without those from or to a paper that merged or was taken down."""
    intact_citations: Mapping[str | None, Counts]
    """Also without those from or to a paper that lost a record."""
    fill: Mapping[str, Fill]
    """By column, over the papers that the parent's sources hold."""


def compare(parent: Snapshot, snapshot: Snapshot, records: Mapping[str, Location], scratch: Location) -> Comparison:
    """`records` has each source's parsed records, if they are at hand."""
    with over_parquet(snapshot, scratch) as db:
        add_parent_views(db, parent)
        db.execute(_CHANGES)
        _add_absorbed(db, records)
        on_removed = "SEMI JOIN removed ON id = paper_id"
        in_both = "SEMI JOIN old_paper_sources USING (source, source_id) ANTI JOIN gone USING (source, source_id)"
        removed_mentions = f"old_mentions JOIN gone USING (source, source_id) {on_removed}"
        return Comparison(
            absorbed=dict(db.execute("SELECT source, count(*) FROM absorbed GROUP BY 1").fetchall()),
            replaced=_replaced(db),
            links=_links(db),
            mentions=_both(db, "SELECT source, count(*) FROM {old}mentions GROUP BY 1"),
            kept_mentions=_both(db, f"SELECT source, count(*) FROM {{old}}mentions {in_both} GROUP BY 1"),
            removed_mentions=dict(db.execute(f"SELECT source, count(*) FROM {removed_mentions} GROUP BY 1").fetchall()),
            authorships=_both(db, "SELECT NULL, count(*) FROM {old}authorships SEMI JOIN intact USING (paper_id)")[
                None
            ],
            removed_authorships=db.execute(f"SELECT count(*) FROM old_authorships {on_removed}").fetchall()[0][0],
            citations=_citations(db, "excused"),
            intact_citations=_citations(db, "changed"),
            fill=_fill(db),
        )


def expected_fill(filled: int, rows: int, new: int) -> float:
    """How many `new` rows would have a value, if they were like the old `rows` of which so many are `filled`."""
    return new * filled / rows if filled > RARE * rows else 0


def add_parent_views(db: DuckDBPyConnection, parent: Snapshot) -> None:
    """The parent's tables, as `old_papers` and so on."""
    for name in _TABLES:
        db.execute(f"CREATE VIEW old_{name} AS FROM {parquet(parent.table(name))}")


def _both(db: DuckDBPyConnection, query: str) -> dict[Any, Counts]:
    """Run a query of keys and counts on the parent and on the snapshot. Its tables' names begin with `{old}`."""
    before, now = (dict(db.execute(query.format(old=old)).fetchall()) for old in ("old_", ""))
    return {key: Counts(before.get(key, 0), now.get(key, 0)) for key in before | now}


def _add_absorbed(db: DuckDBPyConnection, records: Mapping[str, Location]) -> None:
    db.execute("CREATE TABLE absorbed AS FROM gone LIMIT 0")
    for source, folder in records.items():
        db.execute(f"""
            INSERT INTO absorbed FROM gone SEMI JOIN (SELECT unnest(same_as) AS stated FROM {parquet(folder)})
            ON stated = source || ':' || source_id WHERE source = {literal(source)}
        """)


def _replaced(db: DuckDBPyConnection) -> dict[str, int]:
    """A paper whose only record was renumbered may have a new id too, and is then known by its title."""
    query = """
        WITH added AS (
            SELECT source, coalesce(lower(title), doi) AS name
            FROM paper_sources ANTI JOIN old_paper_sources USING (source, source_id) JOIN papers USING (paper_id)
        ),
        candidates AS (
            SELECT source, coalesce(new_id, paper_id) AS paper_id, coalesce(lower(title), doi) AS name
            FROM gone ANTI JOIN absorbed USING (source, source_id) ANTI JOIN removed ON id = paper_id
            JOIN old_papers USING (paper_id) LEFT JOIN merged ON old_id = paper_id
        )
        SELECT source, count(*) FROM (
            FROM candidates SEMI JOIN paper_sources USING (source, paper_id)
            UNION ALL
            FROM candidates ANTI JOIN paper_sources USING (source, paper_id) SEMI JOIN added USING (source, name)
        ) GROUP BY 1
    """
    return dict(db.execute(query).fetchall())


def _links(db: DuckDBPyConnection) -> dict[str, Counts]:
    """Among the sources that both snapshots have, so the records of a source that was dropped excuse nothing."""
    db.execute("""
        CREATE TABLE common AS FROM earlier INTERSECT SELECT source FROM paper_sources;
        CREATE TABLE unlinked AS FROM excused UNION SELECT paper_id FROM gone SEMI JOIN common USING (source)
    """)
    query = """
        WITH held AS (
            SELECT DISTINCT source, paper_id
            FROM {old}paper_sources SEMI JOIN common USING (source) ANTI JOIN unlinked ON id = paper_id
        )
        SELECT source, count(*) FROM (FROM held QUALIFY count(*) OVER (PARTITION BY paper_id) > 1) GROUP BY 1
    """
    return _both(db, query)


def _citations(db: DuckDBPyConnection, left_out: str) -> dict[str | None, Counts]:
    """A source's citations are those of the papers that it holds."""
    query = f"""
        WITH citing AS (
            SELECT citing_id AS paper_id, count(*) AS n FROM {{old}}citations
            ANTI JOIN {left_out} a ON a.id = citing_id ANTI JOIN {left_out} b ON b.id = cited_id GROUP BY 1
        )
        SELECT source, sum(n) FROM citing
        JOIN (SELECT DISTINCT source, paper_id FROM {{old}}paper_sources) USING (paper_id) GROUP BY 1
        UNION ALL SELECT NULL, coalesce(sum(n), 0) FROM citing
    """
    return _both(db, query)


def _fill(db: DuckDBPyConnection) -> dict[str, Fill]:
    """Papers are grouped by the sources that hold them, since those differ in what they give and in how they grow."""
    counts = ", ".join(
        f"count(*) FILTER (was.{name}), count(was.paper_id) FILTER (now.{name}), count(*) FILTER (now.{name})"
        for name in map('"{}"'.format, FILL_COLUMNS)
    )
    groups = db.execute(f"""
        WITH held AS (
            SELECT paper_id, list_sort(list(source)) AS sources
            FROM (SELECT DISTINCT paper_id, source FROM paper_sources SEMI JOIN earlier USING (source))
            ANTI JOIN changed ON id = paper_id GROUP BY 1
        )
        SELECT count(was.paper_id), count(*) - count(was.paper_id), {counts}
        FROM held JOIN ({_has_values("")}) now USING (paper_id) LEFT JOIN ({_has_values("old_")}) was USING (paper_id)
        GROUP BY sources ORDER BY sources
    """).fetchall()
    fill = {}
    for at, column in enumerate(FILL_COLUMNS):
        cells = [(intact, new, *filled[3 * at : 3 * at + 3]) for intact, new, *filled in groups]
        fill[column] = Fill(
            before=sum(before for _, _, before, *_ in cells),
            expected=sum(expected_fill(before, intact, new) for intact, new, before, *_ in cells),
            kept=sum(kept for *_, kept, _ in cells),
            now=sum(now for *_, now in cells),
        )
    return fill


def _has_values(old: str) -> str:
    """SQL for whether each paper has each of `FILL_COLUMNS`. What was taken down does not count."""
    own = ", ".join(f'"{name}" IS NOT NULL AS "{name}"' for name in PAPER_COLUMNS if name != "venue_id")
    return f"""
        WITH signed AS (FROM {old}authorships ANTI JOIN removed ON id = author_id),
        placed AS (
            SELECT paper_id, count(country) > 0 AS country, count(ror) > 0 AS ror
            FROM (SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM signed)
            JOIN (FROM {old}affiliations ANTI JOIN removed ON id = affiliation_id) USING (affiliation_id) GROUP BY 1
        )
        SELECT paper_id, {own}, venue_id IS NOT NULL AND removed.id IS NULL AS venue_id, authors, fields, country, ror
        FROM {old}papers LEFT JOIN removed ON id = venue_id LEFT JOIN placed USING (paper_id)
        LEFT JOIN (SELECT DISTINCT paper_id, true AS authors FROM signed) USING (paper_id)
        LEFT JOIN (SELECT DISTINCT paper_id, true AS fields FROM {old}paper_fields) USING (paper_id)
    """
