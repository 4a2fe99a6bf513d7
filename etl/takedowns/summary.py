"""Summarise what takedowns removed, for the operator and for the gates, which must not count it as a loss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.takedowns.purge_marks import purged_counts
from oag.etl.takedowns.records import Row
from oag.graph.duckdb.connection import fetch_count, open_parquet
from oag.graph.flows.files import Stored, as_frame
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import LINKED_KINDS, RECORD_LINKED_KINDS, TABLE_OF

MAX_LISTED = 6
_REMOVED_ROWS = {
    "authorships": "authorships WHERE paper_id IN (FROM gone) OR author_id IN (FROM gone)",
    "citations": "citations WHERE citing_id IN (FROM gone) OR cited_id IN (FROM gone)",
    **{TABLE_OF[kind]: f"{TABLE_OF[kind]} WHERE {kind}_id IN (FROM gone)" for kind in LINKED_KINDS},
}


def describe_removals(
    lines: Mapping[int, Correction], matches: Stored, namesakes: Mapping[int, list[str]], show_names: bool
) -> Iterator[str]:
    """Yield lines of output that say what each takedown removed. `lines` and `namesakes` are keyed by its index.

    Titles and names are shown only with `show_names`, which is off in a scheduled run because its logs are kept.
    """
    counts, exempt, samples = defaultdict[int, Json](dict), Counter[int](), defaultdict[int, list[Row]](list)
    outcomes = matches.sql("SELECT takedown, source, is_exempt, 1 AS n FROM piece WHERE is_removed OR is_exempt")
    for index, source, is_exempt, count in outcomes.totals("takedown", "source", "is_exempt"):
        if is_exempt:
            exempt[index] += count
        else:
            counts[index][source] = count
    first_matches = matches.sql(f"""
        SELECT takedown, label, concat_ws('#', source || ':' || source_id, position) AS name FROM piece WHERE is_removed
        QUALIFY row_number() OVER (PARTITION BY takedown ORDER BY name) <= {MAX_LISTED}
    """)
    for row in first_matches.collect().sort_by("name").to_pylist():
        samples[row["takedown"]].append(row)
    for index, line in lines.items():
        unit = "mentions" if line.kind == "author" else "records"
        by_source = ", ".join(f"{source} {count:,}" for source, count in counts[index].items())
        yield f"  `{line}` {_effect_of(line, samples[index] if show_names else [])}; {unit}: {by_source or 'none'}"
        if samples[index]:
            yield f"    {_format_list([row['name'] for row in samples[index]], sum(counts[index].values()))}"
        if exempt[index]:
            yield f"    `different` lines keep {exempt[index]:,} {unit} in the graph"
        if namesakes.get(index):
            yield f"    other authors with a matching name stay in the graph: {_format_list(namesakes[index])}"


def _effect_of(line: Correction, samples: list[Row]) -> str:
    """Say what a line removes, with the most frequent title or name among the samples."""
    ids = sorted(line.facts.ids)
    subject = f"{line.kind} {_format_list(ids)}" if ids else f"the {line.kind}"
    if samples and line.kind in RECORD_LINKED_KINDS:
        subject += f" ({Counter(row['label'] for row in samples).most_common(1)[0][0]})"
    return f"takes down {subject}" if line.action == "remove" else f"takes out part of {subject}"


def _format_list(values: Sequence[object], total: int | None = None) -> str:
    """Join the first few values, and say how many more there are in `total`."""
    more = (total or len(values)) - min(MAX_LISTED, len(values))
    return ", ".join(map(str, values[:MAX_LISTED])) + (f" and {more:,} more" if more else "")


def _matched_counts(takedowns: Sequence[Correction], matches: Stored | None) -> dict[str, Counter[str]]:
    """Count, for each source, the `records` and `mentions` that the matches remove."""
    if not matches or not matches.rows:
        return {}
    papers = [index for index, line in enumerate(takedowns) if line.kind == "paper"]
    removed = as_frame(matches).where("is_removed").withColumn("member", F.explode_outer("members"))
    counted = removed.groupBy("source").agg(
        F.count_distinct(F.when(F.col("takedown").isin(papers), F.col("source_id"))).alias("records"),
        F.count_distinct("member").alias("mentions"),
    )
    return {row.source: Counter(records=row.records, mentions=row.mentions) for row in counted.collect()}


def removed_counts(parsed: Sequence[Location], takedowns: Sequence[Correction], matches: Stored | None) -> Json:
    """Return {source: {"records": n, "mentions": n}}: what takedowns remove now, plus what was purged earlier."""
    counts = _matched_counts(takedowns, matches)
    for folder in parsed:
        for source, purged in purged_counts(folder).items():
            counts.setdefault(source, Counter()).update(purged)
    return {source: {unit: counts[source][unit] for unit in ("records", "mentions")} for source in sorted(counts)}


def rows_taken_down(parent: Snapshot, takedowns: Sequence[Correction]) -> Json:
    """Count, for each table, the parent's published rows that these takedowns remove or that were purged since."""
    purges = (parent.manifest or {}).get("purges", {}).values()
    counts = sum((Counter(purge["rows"]) for purge in purges), Counter[str]())
    if ids := [entity_id for line in takedowns for entity_id in line.facts.ids]:
        with open_parquet(parent) as db:
            db.execute("CREATE TABLE gone AS SELECT unnest(?) AS id", [ids])
            for table, rows in _REMOVED_ROWS.items():
                counts[table] += fetch_count(db, f"SELECT count(*) FROM {rows}")
    return dict(counts)
