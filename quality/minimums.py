"""The least link quality of what no parent can be compared with: a first snapshot, a new source, or a first audit.

Ids are stable, so a bad first build would be paid for in every later one.
"""

from collections.abc import Iterator, Mapping
from math import ceil, floor

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import over_parquet, parquet
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.quality.gates import GIANT
from oag.quality.levels import Gate
from oag.quality.months import Month
from oag.quality.samples import SAMPLED
from oag.quality.settings import CheckSettings

FEWEST_COPIES = 30
"""A source is not judged by fewer records that have a copy in another source."""
SHORTEST_TITLE = 30
"""In letters and digits. Shorter titles are often shared by different papers."""
GIANTS_SHARE = 0.01
"""Of a source's records or mentions, this share may be in giant clusters."""
_COPIES = rf"""
    WITH keyed AS (
        SELECT source, source_id, md5_number(unnest([
            IF(length(letters) >= {SHORTEST_TITLE}, letters, NULL),
            IF(len(names) > 1, array_to_string(list_sort(names), ';') || ';' || year || ';' || first_page, NULL)
        ])) AS key
        FROM (
            SELECT source, source_id, year, first_page, [lower(one.name) FOR one IN authors] AS names,
                regexp_replace(lower(title), '[^\pL\pN]+', '', 'g') AS letters
            FROM records
        )
    ),
    copies AS (
        FROM keyed JOIN paper_sources USING (source, source_id) JOIN papers USING (paper_id)
        SELECT source, source_id, key, family_id WHERE key IS NOT NULL
        QUALIFY count(*) OVER (PARTITION BY key, source) = 1
    ),
    judged AS (
        SELECT source, source_id, bool_or(is_linked) AS is_linked FROM (
            SELECT *, count(*) OVER (PARTITION BY key, family_id) > 1 AS is_linked FROM copies
            QUALIFY count(*) OVER (PARTITION BY key) > 1
        ) GROUP BY ALL
    )
    SELECT source, count(*), count(*) FILTER (is_linked), min(source_id, {SAMPLED}) FILTER (NOT is_linked)
    FROM judged GROUP BY 1 ORDER BY 1
"""
"""A record's *copy* has its title, or its authors, year and first page, and nothing else in either source has those."""
_MEMBERS = {
    "paper": ("records", "titles", "records JOIN paper_sources USING (source, source_id)", "title"),
    "author": ("mentions", "names", "mentions", "raw_name"),
}


def audit_minimums(old: Month | None, new: Month, settings: CheckSettings) -> Iterator[Gate]:
    """On the upper end of the interval, so that a small sample fails only on clear evidence."""
    adds_a_source = old is None or bool(new.sources.keys() - old.sources.keys())
    audits = (old and old.link["audit"], new.link.get("earlier_audit", new.link["audit"]), new.link["audit"])
    for measure in ("precision", "recall"):
        before, comparable, now = (
            one[measure] if one and one[measure]["value"] is not None else None for one in audits
        )
        is_compared = bool(before and comparable)
        if now and (adds_a_source or not is_compared):
            # A parent that was accepted below the minimum sets it.
            least = min(settings.min_audit, before["low"] if before else 1)
            claim = f"the audit's {measure}, {now['value']}, may be {least} or more at 95% confidence (check.min_audit)"
            yield Gate(f"audit.{measure}" + ".all" * is_compared, claim, now["high"], least)


def source_minimums(
    snapshot: Snapshot, sources: list[str], records: Mapping[str, Location], settings: CheckSettings, scratch: Location
) -> list[Gate]:
    """For the new `sources`, without the help of DOIs. `records` has every source's parsed records."""
    if not sources or not records:
        return []
    with over_parquet(snapshot, scratch) as db:
        read = "SELECT source, source_id, title, year, first_page, authors FROM {}"
        db.execute(f"CREATE VIEW records AS {' UNION ALL '.join(map(read.format, map(parquet, records.values())))}")
        overlaps = _overlaps(db, sources, settings) if len(records) > 1 else ()
        return [*overlaps, *_giants(db, sources)]


def _overlaps(db: DuckDBPyConnection, sources: list[str], settings: CheckSettings) -> Iterator[Gate]:
    for source, copies, linked, unlinked in db.execute(_COPIES).fetchall():
        if source in sources and copies >= FEWEST_COPIES:
            least = ceil(settings.min_links * copies)
            claim = (
                f"at least {least:,} of the {copies:,} {source} records whose title, or authors, year and page, "
                "another source has too are linked to it (check.min_links)"
            )
            samples = [{"source": source, "not_linked": one} for one in unlinked or ()]
            yield Gate(f"overlap.{source}", claim, linked, least, samples=samples)


def _giants(db: DuckDBPyConnection, sources: list[str]) -> Iterator[Gate]:
    """Size alone shows nothing, since a list may be of one person's papers. Many different titles or names do."""
    for kind, (members, values, rows, column) in _MEMBERS.items():
        query = f"""
            SELECT source, sum(n), coalesce(sum(n) FILTER (spellings > {GIANT[kind]}), 0) FROM (
                SELECT source, {kind}_id, count(*) AS n, count(DISTINCT lower({column})) AS spellings
                FROM {rows} WHERE list_contains(?, source) GROUP BY ALL
            ) GROUP BY 1 ORDER BY 1
        """
        for source, total, in_giants in db.execute(query, [sources]).fetchall():
            most = floor(GIANTS_SHARE * total)
            claim = f"at most {most:,} {source} {members} are in {kind}s with over {GIANT[kind]} different {values}"
            yield Gate(f"cluster.{kind}s.{source}", claim, in_giants, most=most)
