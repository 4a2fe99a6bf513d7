"""Fixed minimums of link quality, for a first snapshot, a new source or a first audit.

These have no earlier value to be compared with. They still need a gate, because ids are stable, and so bad links in a
first build would affect every later one.
"""

from collections.abc import Iterator, Mapping
from math import ceil, floor

from oag.graph.duckdb.engine import Engine, portable_literal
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
_COPY_KEYS = rf"""
    SELECT source, source_id, (md5_number_lower(unnest([
        IF(length(letters) >= {MIN_TITLE_LENGTH}, letters, NULL),
        IF(len(names) > 1, array_to_string(list_sort(names), ';') || ';' || year || ';' || first_page, NULL)
    ])) >> 1)::BIGINT AS key
    FROM (
        SELECT source, source_id, year, first_page, [lower(author.name) FOR author IN authors] AS names,
            regexp_replace(lower(title), '[^\pL\pN]+', '', 'g') AS letters
        FROM batch
    )
"""
"""Two rows for each record, with a hash of its title, and a hash of its authors, year and first page."""
_COPIES = """
    WITH unique_in_source AS (
        SELECT key, source, min(source_id) AS source_id, min(family_id) AS family_id
        FROM copy_keys JOIN paper_sources USING (source, source_id) JOIN papers USING (paper_id)
        WHERE key IS NOT NULL GROUP BY 1, 2 HAVING count(*) = 1
    )
    SELECT source, source_id, max(in_family) > 1 AS is_linked FROM (
        SELECT source, source_id, count(*) OVER (PARTITION BY key, family_id) AS in_family,
            count(*) OVER (PARTITION BY key) AS with_key
        FROM unique_in_source
    ) WHERE with_key > 1 GROUP BY 1, 2
"""
"""The records that have a copy, and whether each is in the same family as its copy.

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
    engine: Engine, sources: list[str], records: Mapping[str, Location], settings: CheckSettings
) -> list[Gate]:
    """Return gates on missed duplicates and oversized clusters for the new `sources`. `records` covers all sources."""
    if not sources or not records:
        return []
    for source, folder in records.items():
        engine.add_parquet(f"parsed_{source}", folder)
    columns = "source, source_id, title, year, first_page, authors"
    engine.add_view("records", " UNION ALL ".join(f"SELECT {columns} FROM parsed_{source}" for source in records))
    overlaps = _overlap_gates(engine, sources, settings) if len(records) > 1 else ()
    return [*overlaps, *_oversized_cluster_gates(engine, sources)]


def _overlap_gates(engine: Engine, sources: list[str], settings: CheckSettings) -> Iterator[Gate]:
    """Yield `overlap.SOURCE`, which requires records to be linked to their obvious copies."""
    engine.add_computed("copy_keys", "SELECT * FROM records", _COPY_KEYS)
    engine.add_view("copies", _COPIES)
    counts = "SELECT source, count(*), count(*) FILTER (WHERE is_linked) FROM copies GROUP BY 1 ORDER BY 1"
    for source, copies, linked in engine.fetch(counts):
        if source in sources and copies >= MIN_COPIES:
            minimum = ceil(settings.min_links * copies)
            claim = (
                f"at least {minimum:,} of the {copies:,} {source} records that have an obvious copy in another source "
                "are linked to it (check.min_links)"
            )
            unlinked = f"""
                SELECT source, source_id AS not_linked FROM copies
                WHERE source = {portable_literal(source)} AND NOT is_linked ORDER BY 2 LIMIT {SAMPLE_ROWS}
            """
            samples = engine.fetch_dicts(unlinked) if linked < minimum else []
            yield Gate(f"overlap.{source}", claim, linked, minimum, samples=samples)


def _oversized_cluster_gates(engine: Engine, sources: list[str]) -> Iterator[Gate]:
    """Yield the gates `cluster.TABLE.SOURCE`, which detect over-merging in a new source.

    Each limits the records or mentions in papers or authors that have very many different titles or names. The size of
    a cluster alone shows nothing, because a source may be a list of one person's papers.
    """
    listed = ", ".join(map(portable_literal, sources))
    for name, (rows, label) in _MEMBER_LABELS.items():
        kind = ENTITY_KINDS[name]
        engine.add_computed(
            "labels",
            f"SELECT source, {kind.id_column}, {label} FROM {rows} WHERE source IN ({listed})",
            f"SELECT source, {kind.id_column}, lower({label}) AS spelling FROM batch",
        )
        query = f"""
            SELECT source, sum(n), coalesce(sum(n) FILTER (WHERE spellings > {kind.max_cluster_size}), 0) FROM (
                SELECT source, {kind.id_column}, count(*) AS n, count(DISTINCT spelling) AS spellings
                FROM labels GROUP BY 1, 2
            ) GROUP BY 1 ORDER BY 1
        """
        clusters = f"{kind.table.name} with over {kind.max_cluster_size} different {kind.label_column}s"
        for source, total, in_oversized in engine.fetch(query):
            maximum = floor(MAX_OVERSIZED_SHARE * total)
            claim = f"at most {maximum:,} {source} {kind.members} are in {clusters}"
            yield Gate(f"cluster.{kind.table.name}.{source}", claim, in_oversized, maximum=maximum)
