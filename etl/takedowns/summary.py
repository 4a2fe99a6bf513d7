"""Summarise what takedowns removed, for the operator and for the gates, which must not count it as a loss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.takedowns.purge_marks import purged_counts
from oag.etl.takedowns.records import Row
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import LINKED_KINDS, RECORD_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import LONG, TABLES
from oag.graph.spark.files import read_table
from oag.graph.spark.groups import union_all
from oag.graph.spark.schemas import to_frame

MAX_LISTED = 6
_ID_COLUMNS = {
    "authorships": ("paper_id", "author_id"),
    "citations": ("citing_id", "cited_id"),
    **{TABLE_OF[kind]: (f"{kind}_id",) for kind in LINKED_KINDS},
}
"""For each table whose losses the gates check, the columns in which a removed id removes the row."""


def describe_removals(
    lines: Mapping[int, Correction], matches: DataFrame, namesakes: Mapping[int, list[str]], show_names: bool
) -> Iterator[str]:
    """Yield lines of output that say what each takedown removed. `lines` and `namesakes` are keyed by its index.

    Titles and names are shown only with `show_names`, which is off in a scheduled run because its logs are kept.
    """
    counts, exempt, samples = defaultdict[int, Json](dict), Counter[int](), defaultdict[int, list[Row]](list)
    outcomes = matches.where("is_removed OR is_exempt").groupBy("takedown", "source", "is_exempt").count()
    for index, source, is_exempt, count in sorted(outcomes.collect()):
        if is_exempt:
            exempt[index] += count
        else:
            counts[index][source] = count
    side = "concat_ws('#', source || ':' || source_id, string(position)) AS name"
    removed = matches.where("is_removed").selectExpr("takedown", "label", side)
    ranked = removed.withColumn("rank", F.expr("row_number() OVER (PARTITION BY takedown ORDER BY name)"))
    for row in ranked.where(f"rank <= {MAX_LISTED}").toArrow().sort_by("name").to_pylist():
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


def _matched_counts(matches: DataFrame) -> dict[str, Counter[str]]:
    """Count, for each source, the `records` and `mentions` that the matches remove."""
    removed = matches.where("is_removed").withColumn("member", F.explode_outer("members"))
    counted = removed.groupBy("source").agg(
        F.count_distinct(F.when(F.col("kind") == "paper", F.col("source_id"))).alias("records"),
        F.count_distinct("member").alias("mentions"),
    )
    return {row.source: Counter(records=row.records, mentions=row.mentions) for row in counted.collect()}


def removed_counts(parsed: Sequence[Location], matches: DataFrame | None) -> Json:
    """Return {source: {"records": n, "mentions": n}}: what takedowns remove now, plus what was purged earlier."""
    counts = {} if matches is None else _matched_counts(matches)
    for folder in parsed:
        for source, purged in purged_counts(folder).items():
            counts.setdefault(source, Counter()).update(purged)
    return {source: {unit: counts[source][unit] for unit in ("records", "mentions")} for source in sorted(counts)}


def rows_taken_down(spark: SparkSession, parent: Snapshot, takedowns: Sequence[Correction]) -> Json:
    """Count, for each table, the parent's published rows that these takedowns remove or that were purged since."""
    purges = (parent.manifest or {}).get("purges", {}).values()
    counts = sum((Counter(purge["rows"]) for purge in purges), Counter[str]())
    if ids := {entity_id for line in takedowns for entity_id in line.facts.ids}:
        gone = to_frame(spark, pa.table({"id": pa.array(ids, LONG)}))
        removed = union_all([_removed_rows(spark, parent, table, gone) for table in _ID_COLUMNS])
        found = dict(map(tuple, removed.groupBy("table_name").count().collect()))
        for table in _ID_COLUMNS:
            counts[table] += found.get(table, 0)
    return dict(counts)


def _removed_rows(spark: SparkSession, snapshot: Snapshot, table: str, gone: DataFrame) -> DataFrame:
    """Return a `table_name` for each row of the table that refers to an `id` in `gone`."""
    rows, columns = read_table(spark, TABLES[table], snapshot.table(table)), _ID_COLUMNS[table]
    for column in columns:
        rows = rows.join(gone.selectExpr(f"id AS {column}", f"true AS {column}_is_gone"), column, "left")
    return rows.where(" OR ".join(f"{column}_is_gone" for column in columns)).select(F.lit(table).alias("table_name"))
