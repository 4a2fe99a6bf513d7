"""Count the rows of a snapshot and of its parent, for the gates that compare the two.

A paper is *intact* if it is in both snapshots, has lost no record and has not merged. If intact papers lose values or
edges, then no missing record, takedown or merge explains it, and the papers of a new source cannot hide it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from oag.graph.duckdb.engine import Engine, portable_literal
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import LINKED_KINDS, TABLE_OF
from oag.quality.profile import PAPER_COLUMNS, flags_sql

REGISTRY_COLUMNS = ("country", "ror")
"""A paper counts as having one of these if an institution of one of its authors has it."""
FILL_COLUMNS = (*PAPER_COLUMNS, "authors", "fields", *REGISTRY_COLUMNS)
SPARSE_FILL = 0.1
"""If the old records' fill rate is no higher than this, as for DBLP's references, new records need no values."""
_EDGE_TABLES = ("authorships", "citations", "mentions", "paper_sources", "paper_fields")


class Counts(NamedTuple):
    """The same count in the parent and in the snapshot."""

    before: int = 0
    now: int = 0


class Fill(NamedTuple):
    """How many papers have a value in one column, in the parent and now.

    An *intact* paper is in both snapshots, has lost no record and has not merged.
    """

    before: int
    """Intact papers that had a value in the parent."""
    expected: float
    """New papers that would have a value at the fill rate of the intact papers of the same sources."""
    kept: int
    """Intact papers that have a value now."""
    now: int
    """Intact and new papers that have a value now."""


@dataclass(frozen=True)
class Comparison:
    """The row counts of a snapshot and its parent that the gates compare.

    `fill` is keyed by column. The other mappings are keyed by source, or by None for the whole graph.
    """

    absorbed: Mapping[str, int]
    """Records that are gone because their source merged them into others."""
    replaced: Mapping[str, int]
    """Other records that are gone, whose paper the source still has under another id."""
    links: Mapping[str, Counts]
    """Papers that the source shares with another, except those that lost a record or merged."""
    mentions: Mapping[str, Counts]
    kept_mentions: Mapping[str, Counts]
    """The mentions of the records that are in both snapshots."""
    removed_mentions: Mapping[str, int]
    """The parent's mentions on the papers that were taken down."""
    authorships: Counts
    """The authorships of intact papers."""
    removed_authorships: int
    """The parent's authorships on the papers that were taken down."""
    citations: Mapping[str | None, Counts]
    """Citations, except those from or to a paper that merged or was taken down."""
    intact_citations: Mapping[str | None, Counts]
    """Like `citations`, but also without those from or to a paper that lost a record."""
    fill: Mapping[str, Fill]
    """The fill of each column, among the papers of the sources that the parent had."""


def compare(engine: Engine, records: Mapping[str, Location]) -> Comparison:
    """Count the rows of both snapshots. `records` has the parsed records of each source, if they are available."""
    _add_changes(engine)
    _add_absorbed(engine, records)
    on_removed = "SEMI JOIN removed ON id = paper_id"
    in_both = "SEMI JOIN old_paper_sources USING (source, source_id) ANTI JOIN gone USING (source, source_id)"
    removed_mentions = f"old_mentions JOIN gone USING (source, source_id) {on_removed}"
    authorships = _count_both(engine, "SELECT NULL, count(*) FROM {old}authorships SEMI JOIN intact USING (paper_id)")
    return Comparison(
        absorbed=dict(engine.fetch("SELECT source, count(*) FROM absorbed GROUP BY 1")),
        replaced=_count_replaced(engine),
        links=_count_links(engine),
        mentions=_count_both(engine, "SELECT source, count(*) FROM {old}mentions GROUP BY 1"),
        kept_mentions=_count_both(engine, f"SELECT source, count(*) FROM {{old}}mentions {in_both} GROUP BY 1"),
        removed_mentions=dict(engine.fetch(f"SELECT source, count(*) FROM {removed_mentions} GROUP BY 1")),
        authorships=authorships[None],
        removed_authorships=engine.fetch_count(f"SELECT count(*) FROM old_authorships {on_removed}"),
        citations=_count_citations(engine, "excused"),
        intact_citations=_count_citations(engine, "changed"),
        fill=_count_fill(engine),
    )


def expected_fill(filled: int, rows: int, new: int) -> float:
    """Return how many of `new` rows would have a value at the old rate, `filled / rows`, or 0 if that rate is low."""
    return new * filled / rows if filled > SPARSE_FILL * rows else 0


def add_parent_views(engine: Engine, parent: Snapshot, snapshot: Snapshot) -> None:
    """Create views of the parent's tables, named `old_papers` and so on, and the table `corrected`."""
    _add_corrected(engine, (parent, snapshot))
    for name in (*(TABLE_OF[kind] for kind in LINKED_KINDS), *_EDGE_TABLES):
        engine.add_parquet(f"old_{name}", parent.table(name))


def _add_changes(engine: Engine) -> None:
    """Add the tables and views that say which records and papers have changed.

    `gone` has the parent's records that the snapshot lacks, and `removed` the ids that were taken down. `excused` has
    the ids that were taken down or are on either side of a merge, and `changed` adds the papers that lost a record.
    """
    engine.add_table("gone", "SELECT * FROM old_paper_sources ANTI JOIN paper_sources USING (source, source_id)")
    engine.add_view("removed", "SELECT old_id AS id FROM redirects WHERE reason = 'removed'")
    merged = "SELECT * FROM redirects SEMI JOIN old_papers ON paper_id = old_id WHERE new_id IS NOT NULL"
    engine.add_table("merged", merged)
    excused = "SELECT id FROM removed UNION SELECT old_id FROM merged UNION SELECT new_id FROM merged"
    engine.add_table("excused", excused)
    engine.add_table("changed", "SELECT id FROM excused UNION SELECT paper_id FROM gone")
    intact = "SELECT paper_id FROM papers SEMI JOIN old_papers USING (paper_id) ANTI JOIN changed ON id = paper_id"
    engine.add_view("intact", intact)
    engine.add_view("old_sources", "SELECT DISTINCT source FROM old_paper_sources")


def _add_corrected(engine: Engine, snapshots: Sequence[Snapshot]) -> None:
    """Add the table `corrected`, with the `id` of each entity of which a correction sets one of the `FILL_COLUMNS`."""
    entities = (entity for snapshot in snapshots for entity in snapshot.set_values.items())
    ids = {int(entity_id) for entity_id, columns in entities if columns.keys() & FILL_COLUMNS}
    engine.add_rows("corrected", pa.table({"id": pa.array(sorted(ids), pa.int64())}))


def _count_both(engine: Engine, query: str) -> dict[Any, Counts]:
    """Run a query for (key, count) on the parent and on the snapshot, and return both counts for each key.

    In the query, each table name starts with `{old}`.
    """
    before, now = (dict(engine.fetch(query.format(old=prefix))) for prefix in ("old_", ""))
    return {key: Counts(before.get(key, 0), now.get(key, 0)) for key in before | now}


def _add_absorbed(engine: Engine, records: Mapping[str, Location]) -> None:
    """Create the table `absorbed`: the records that are gone, and that a record of their source lists in `same_as`."""
    parts = ["SELECT source, source_id FROM gone WHERE false"]
    for source, folder in records.items():
        engine.add_parquet(f"parsed_{source}", folder)
        parts.append(f"""
            SELECT source, source_id FROM gone SEMI JOIN (SELECT unnest(same_as) AS alias_id FROM parsed_{source})
            ON alias_id = source || ':' || source_id WHERE source = {portable_literal(source)}
        """)
    engine.add_table("absorbed", " UNION ALL ".join(parts))


def _count_replaced(engine: Engine) -> dict[str, int]:
    """Count the lost records whose paper the source still has under another id.

    If a paper's only record was renumbered, the paper may have a new id too. It is then found by its title or DOI.
    """
    added = """
        SELECT source, paper_id, title, doi
        FROM paper_sources ANTI JOIN old_paper_sources USING (source, source_id) JOIN papers USING (paper_id)
    """
    lost = """
        SELECT source, coalesce(new_id, paper_id) AS paper_id, title, doi
        FROM gone ANTI JOIN absorbed USING (source, source_id) ANTI JOIN removed ON id = paper_id
        JOIN old_papers USING (paper_id) LEFT JOIN merged ON old_id = paper_id
    """
    for name, rows in (("added", added), ("lost", lost)):
        engine.add_computed(name, rows, "SELECT source, paper_id, coalesce(lower(title), doi) AS name FROM batch")
    query = """
        SELECT source, count(*) FROM (
            SELECT source FROM lost SEMI JOIN paper_sources USING (source, paper_id)
            UNION ALL
            SELECT source FROM lost ANTI JOIN paper_sources USING (source, paper_id)
            SEMI JOIN added USING (source, name)
        ) GROUP BY 1
    """
    return dict(engine.fetch(query))


def _count_links(engine: Engine) -> dict[str, Counts]:
    """Count the papers that each source shares with another source, in the parent and now.

    Only sources in both snapshots count, so a dropped one excuses nothing. Papers that merged, lost a record or were
    taken down are left out.
    """
    engine.add_table("common", "SELECT source FROM old_sources INTERSECT SELECT source FROM paper_sources")
    engine.add_view("ignored", "SELECT id FROM excused UNION SELECT paper_id FROM gone SEMI JOIN common USING (source)")
    query = """
        WITH source_papers AS (
            SELECT DISTINCT source, paper_id
            FROM {old}paper_sources SEMI JOIN common USING (source) ANTI JOIN ignored ON id = paper_id
        )
        SELECT source, count(*) FROM (SELECT source, count(*) OVER (PARTITION BY paper_id) AS n FROM source_papers)
        WHERE n > 1 GROUP BY 1
    """
    return _count_both(engine, query)


def _count_citations(engine: Engine, left_out: str) -> dict[str | None, Counts]:
    """Count the citations that each source's papers make, except from or to the ids in the table `left_out`."""
    query = f"""
        WITH citing AS (
            SELECT citing_id AS paper_id, count(*) AS n FROM {{old}}citations
            ANTI JOIN {left_out} a ON a.id = citing_id ANTI JOIN {left_out} b ON b.id = cited_id GROUP BY 1
        )
        SELECT source, sum(n) FROM citing
        JOIN (SELECT DISTINCT source, paper_id FROM {{old}}paper_sources) USING (paper_id) GROUP BY 1
        UNION ALL SELECT NULL, coalesce(sum(n), 0) FROM citing
    """
    return _count_both(engine, query)


def _count_fill(engine: Engine) -> dict[str, Fill]:
    """Count the papers that have a value in each column: in the parent, now, and as expected of the new papers.

    The expected fill is computed for each combination of sources, because sources differ in which columns they fill
    and in how fast they grow. Papers and institutions whose values a correction sets do not count.
    """
    counts = ", ".join(
        f"count(*) FILTER (WHERE was.has_{name}), count(was.paper_id) FILTER (WHERE now.has_{name}), "
        f"count(*) FILTER (WHERE now.has_{name})"
        for name in FILL_COLUMNS
    )
    groups = engine.fetch(f"""
        WITH grouped AS (
            SELECT paper_id, list_sort(array_agg(source)) AS sources
            FROM (SELECT DISTINCT paper_id, source FROM paper_sources SEMI JOIN old_sources USING (source))
            ANTI JOIN (SELECT id FROM changed UNION SELECT id FROM corrected) ON id = paper_id GROUP BY 1
        )
        SELECT count(was.paper_id), count(*) - count(was.paper_id), {counts}
        FROM grouped JOIN ({_has_values("")}) now ON now.paper_id = grouped.paper_id
        LEFT JOIN ({_has_values("old_")}) was ON was.paper_id = grouped.paper_id
        GROUP BY sources ORDER BY sources
    """)
    fill = {}
    for index, column in enumerate(FILL_COLUMNS):
        total = Fill(0, 0, 0, 0)
        for intact, new, *filled in groups:
            before, kept, now = filled[3 * index : 3 * index + 3]  # The query has three counts for each column.
            expected = expected_fill(before, intact, new)
            total = Fill(total.before + before, total.expected + expected, total.kept + kept, total.now + now)
        fill[column] = total
    return fill


def _has_values(prefix: str) -> str:
    """Return SQL for whether each paper has each of `FILL_COLUMNS`, ignoring entities that were taken down.

    `prefix` goes before the table names: "old_" for the parent, and "" for the snapshot.
    """
    flags = flags_sql("p", [name for name in PAPER_COLUMNS if name != "venue_id"])
    return f"""
        WITH bylines AS (SELECT * FROM {prefix}authorships ANTI JOIN removed ON id = author_id),
        left_out AS (SELECT id FROM removed UNION SELECT id FROM corrected),
        located AS (
            SELECT paper_id, count(country) > 0 AS has_country, count(ror) > 0 AS has_ror
            FROM (SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM bylines)
            JOIN (SELECT * FROM {prefix}affiliations ANTI JOIN left_out ON id = affiliation_id) USING (affiliation_id)
            GROUP BY 1
        )
        SELECT paper_id, {flags}, venue_id IS NOT NULL AND id IS NULL AS has_venue_id,
            has_authors, has_fields, has_country, has_ror
        FROM {prefix}papers p LEFT JOIN removed ON id = venue_id LEFT JOIN located USING (paper_id)
        LEFT JOIN (SELECT DISTINCT paper_id, true AS has_authors FROM bylines) USING (paper_id)
        LEFT JOIN (SELECT DISTINCT paper_id, true AS has_fields FROM {prefix}paper_fields) USING (paper_id)
    """
