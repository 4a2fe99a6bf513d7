"""Fixed minimums of link quality, for a first snapshot, a new source or a first audit.

These have no earlier value to be compared with. They still need a gate, because ids are stable, and so bad links in a
first build would affect every later one.
"""

from collections.abc import Iterator, Mapping
from math import ceil, floor

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import open_parquet, parquet_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import ENTITY_KINDS
from oag.quality.builds import BuildSummary
from oag.quality.gates import AUDIT_METRICS
from oag.quality.levels import Gate
from oag.quality.samples import SAMPLE_ROWS
from oag.quality.settings import CheckSettings

MIN_COPIES = 30
"""A source gets an `overlap` gate only if this many of its records have a copy in another source."""
MIN_TITLE_LENGTH = 30
"""A title identifies a paper only if it has this many letters and digits. Different papers share shorter titles."""
MAX_OVERSIZED_SHARE = 0.01
"""The share of a source's records or mentions that may be in oversized clusters."""
_COPIES = rf"""
    WITH keyed AS (
        SELECT source, source_id, md5_number(unnest([
            IF(length(letters) >= {MIN_TITLE_LENGTH}, letters, NULL),
            IF(len(names) > 1, array_to_string(list_sort(names), ';') || ';' || year || ';' || first_page, NULL)
        ])) AS key
        FROM (
            SELECT source, source_id, year, first_page, [lower(author.name) FOR author IN authors] AS names,
                regexp_replace(lower(title), '[^\pL\pN]+', '', 'g') AS letters
            FROM records
        )
    ),
    unique_in_source AS (
        FROM keyed JOIN paper_sources USING (source, source_id) JOIN papers USING (paper_id)
        SELECT source, source_id, key, family_id WHERE key IS NOT NULL
        QUALIFY count(*) OVER (PARTITION BY key, source) = 1
    ),
    copies AS (
        SELECT source, source_id, bool_or(is_linked) AS is_linked FROM (
            SELECT *, count(*) OVER (PARTITION BY key, family_id) > 1 AS is_linked FROM unique_in_source
            QUALIFY count(*) OVER (PARTITION BY key) > 1
        ) GROUP BY ALL
    )
    SELECT source, count(*), count(*) FILTER (is_linked), min(source_id, {SAMPLE_ROWS}) FILTER (NOT is_linked)
    FROM copies GROUP BY 1 ORDER BY 1
"""
"""For each source: its records that have a copy, how many are in the same family as the copy, and a few that are not.

A *copy* is a record of another source with the same title, or with the same authors, year and first page, provided
that no other record of either source has them.
"""
_MEMBER_LABELS = {
    "paper": ("records JOIN paper_sources USING (source, source_id)", "title"),
    "author": ("mentions", "raw_name"),
}
"""For each kind whose members have their own title or name, the rows of those members and the column that has it."""


def audit_minimums(old: BuildSummary | None, new: BuildSummary, settings: CheckSettings) -> Iterator[Gate]:
    """Yield gates that set fixed minimums on the estimated precision and recall of the paper links.

    They are for an estimate that has no predecessor, or that includes a new source. They apply to the upper end of the
    confidence interval, so that a small sample fails only on clear evidence.
    """
    adds_source = old is None or bool(new.sources.keys() - old.sources.keys())
    audits = (old and old.link["audit"], new.comparable_audit, new.link["audit"])
    for metric in AUDIT_METRICS:
        before, comparable, now = (
            audit[metric] if audit and audit[metric]["value"] is not None else None for audit in audits
        )
        is_compared = bool(before and comparable)  # If so, a comparison gate already has the name `audit.METRIC`.
        if now and (adds_source or not is_compared):
            minimum = min(settings.min_audit, before["low"] if before else 1)  # An accepted parent can lower it.
            claim = f"the 95% interval of the audit's {metric}, {now['value']}, reaches {minimum} (check.min_audit)"
            yield Gate(f"audit.{metric}" + ".all" * is_compared, claim, now["high"], minimum)


def source_minimums(
    snapshot: Snapshot, sources: list[str], records: Mapping[str, Location], settings: CheckSettings, scratch: Location
) -> list[Gate]:
    """Return gates on missed duplicates and oversized clusters for the new `sources`. `records` covers all sources."""
    if not sources or not records:
        return []
    with open_parquet(snapshot, scratch) as db:
        columns = "source, source_id, title, year, first_page, authors"
        union = " UNION ALL ".join(f"SELECT {columns} FROM {parquet_sql(folder)}" for folder in records.values())
        db.execute(f"CREATE VIEW records AS {union}")
        overlaps = _overlap_gates(db, sources, settings) if len(records) > 1 else ()
        return [*overlaps, *_oversized_cluster_gates(db, sources)]


def _overlap_gates(db: DuckDBPyConnection, sources: list[str], settings: CheckSettings) -> Iterator[Gate]:
    """Yield `overlap.SOURCE`, which requires records to be linked to their obvious copies."""
    for source, copies, linked, unlinked_ids in db.execute(_COPIES).fetchall():
        if source in sources and copies >= MIN_COPIES:
            minimum = ceil(settings.min_links * copies)
            claim = (
                f"at least {minimum:,} of the {copies:,} {source} records that have an obvious copy in another source "
                "are linked to it (check.min_links)"
            )
            samples = [{"source": source, "not_linked": source_id} for source_id in unlinked_ids or ()]
            yield Gate(f"overlap.{source}", claim, linked, minimum, samples=samples)


def _oversized_cluster_gates(db: DuckDBPyConnection, sources: list[str]) -> Iterator[Gate]:
    """Yield the gates `cluster.TABLE.SOURCE`, which detect over-merging in a new source.

    Each limits the records or mentions in papers or authors that have very many different titles or names. The size of
    a cluster alone shows nothing, because a source may be a list of one person's papers.
    """
    for name, (rows, label) in _MEMBER_LABELS.items():
        kind = ENTITY_KINDS[name]
        query = f"""
            SELECT source, sum(n), coalesce(sum(n) FILTER (spellings > {kind.max_cluster_size}), 0) FROM (
                SELECT source, {kind.id_column}, count(*) AS n, count(DISTINCT lower({label})) AS spellings
                FROM {rows} WHERE list_contains(?, source) GROUP BY ALL
            ) GROUP BY 1 ORDER BY 1
        """
        clusters = f"{kind.table.name} with over {kind.max_cluster_size} different {kind.label_column}s"
        for source, total, in_oversized in db.execute(query, [sources]).fetchall():
            maximum = floor(MAX_OVERSIZED_SHARE * total)
            claim = f"at most {maximum:,} {source} {kind.members} are in {clusters}"
            yield Gate(f"cluster.{kind.table.name}.{source}", claim, in_oversized, maximum=maximum)
