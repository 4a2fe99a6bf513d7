"""What takedowns removed: for the operator to read, and for the gates, to which it is no loss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.takedowns.purge_marks import purged_counts
from oag.etl.takedowns.records import Row
from oag.graph.duckdb.connection import over_parquet
from oag.graph.flows.files import Stored, as_frame
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import TABLE_OF

LISTED = 6
_TAKEN_DOWN = {
    "papers": "papers WHERE paper_id IN (FROM gone)",
    "authorships": "authorships WHERE paper_id IN (FROM gone) OR author_id IN (FROM gone)",
    "citations": "citations WHERE citing_id IN (FROM gone) OR cited_id IN (FROM gone)",
    **{
        TABLE_OF[kind]: f"{TABLE_OF[kind]} WHERE {kind}_id IN (FROM gone)"
        for kind in ("author", "venue", "affiliation")
    },
}


def describe_removals(
    lines: Mapping[int, Correction], matches: Stored, namesakes: Mapping[int, list[str]], show_names: bool
) -> Iterator[str]:
    """`lines` are takedowns by their places. A scheduler keeps its logs, so there titles and names are not shown."""
    counts, exempt, samples = defaultdict[int, Json](dict), Counter[int](), defaultdict[int, list[Row]](list)
    found = matches.sql("SELECT takedown, source, is_exempt, 1 AS n FROM piece WHERE is_removed OR is_exempt")
    for number, source, is_exempt, count in found.totals("takedown", "source", "is_exempt"):
        if is_exempt:
            exempt[number] += count
        else:
            counts[number][source] = count
    first = matches.sql(f"""
        SELECT takedown, label, concat_ws('#', source || ':' || source_id, position) AS name FROM piece WHERE is_removed
        QUALIFY row_number() OVER (PARTITION BY takedown ORDER BY name) <= {LISTED}
    """)
    for row in first.collect().sort_by("name").to_pylist():
        samples[row["takedown"]].append(row)
    for number, line in lines.items():
        what = "mentions" if line.kind == "author" else "records"
        by_source = ", ".join(f"{source} {count:,}" for source, count in counts[number].items())
        yield f"  `{line}` {_effect(line, samples[number] if show_names else [])}; {what}: {by_source or 'none'}"
        if samples[number]:
            yield f"    {_listed([row['name'] for row in samples[number]], sum(counts[number].values()))}"
        if exempt[number]:
            yield f"    `different` lines keep {exempt[number]:,} {what} in the graph"
        if namesakes.get(number):
            yield f"    other authors whose names fit stay, unless a line names them: {_listed(namesakes[number])}"


def _effect(line: Correction, samples: list[Row]) -> str:
    ids = sorted(line.fingerprint.ids) if line.fingerprint else []
    subject = f"{line.kind} {_listed(ids)}" if ids else f"the {line.kind}"
    if samples and line.kind in ("paper", "author"):
        subject += f" ({Counter(row['label'] for row in samples).most_common(1)[0][0]})"
    return f"takes down {subject}" if line.action == "remove" else f"takes out part of {subject}"


def _listed(values: Sequence[object], total: int | None = None) -> str:
    more = (total or len(values)) - min(LISTED, len(values))
    return ", ".join(map(str, values[:LISTED])) + f" and {more:,} more" * bool(more)


def _matched_counts(takedowns: Sequence[Correction], matches: Stored | None) -> dict[str, Counter[str]]:
    """For each source, the `records` and `mentions` that the matches take out."""
    if not matches or not matches.rows:
        return {}
    papers = [at for at, line in enumerate(takedowns) if line.kind == "paper"]
    removed = as_frame(matches).where("is_removed").withColumn("member", F.explode_outer("members"))
    counted = removed.groupBy("source").agg(
        F.count_distinct(F.when(F.col("takedown").isin(papers), F.col("source_id"))).alias("records"),
        F.count_distinct("member").alias("mentions"),
    )
    return {row.source: Counter(records=row.records, mentions=row.mentions) for row in counted.collect()}


def removed_counts(parsed: Sequence[Location], takedowns: Sequence[Correction], matches: Stored | None) -> Json:
    """For each source, the `records` and `mentions` that the matches take out or that earlier purges took."""
    counts = _matched_counts(takedowns, matches)
    for source, purged in (one for folder in parsed for one in purged_counts(folder).items()):
        counts.setdefault(source, Counter()).update(purged)
    return {source: {name: one[name] for name in ("records", "mentions")} for source, one in sorted(counts.items())}


def rows_taken_down(parent: Snapshot, takedowns: Sequence[Correction]) -> Json:
    """How many of the rows that the parent was published with are gone, by these takedowns or by its purges."""
    counts = sum((Counter(one["rows"]) for one in (parent.manifest or {}).get("purges", {}).values()), Counter[str]())
    if ids := [one for line in takedowns if line.fingerprint for one in line.fingerprint.ids]:
        with over_parquet(parent) as db:
            db.execute("CREATE TABLE gone AS SELECT unnest(?) AS id", [ids])
            counts.update(
                {name: db.sql(f"SELECT count(*) FROM {rows}").fetchall()[0][0] for name, rows in _TAKEN_DOWN.items()}
            )
    return dict(counts)
