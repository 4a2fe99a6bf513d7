"""What takedowns removed: for the operator to read, and for the gates, to which it is no loss."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import functions as F

from etl.corrections.lines import Correction
from etl.takedowns.purge_marks import purged_counts
from graph.database import over_parquet
from graph.flows.files import Stored, as_frame
from graph.lake import Json, Snapshot
from graph.locations import Location
from graph.schema import TABLE_OF

LISTED = 12
_TAKEN_DOWN = {
    "papers": "papers WHERE paper_id IN (FROM gone)",
    "authorships": "authorships WHERE paper_id IN (FROM gone) OR author_id IN (FROM gone)",
    "citations": "citations WHERE citing_id IN (FROM gone) OR cited_id IN (FROM gone)",
    **{
        TABLE_OF[kind]: f"{TABLE_OF[kind]} WHERE {kind}_id IN (FROM gone)"
        for kind in ("author", "venue", "affiliation")
    },
}


def describe_removals(line: Correction, number: int, matches: Stored, namesakes: list[str], show_names: bool) -> str:
    """A scheduler keeps its logs, so there the title or the name is left out."""
    own = matches.where(f"takedown = {number} AND is_removed").select("source", "source_id", "position", "label")
    counts = dict(own.sql("SELECT source, 1 AS n FROM piece").totals("source"))
    rows = own.sql(f"FROM piece ORDER BY ALL LIMIT {LISTED}").collect().sort_by("source_id").to_pylist()
    ids = sorted(line.fingerprint.ids) if line.fingerprint else []
    subject = f"{line.kind} {_listed(ids)}" if ids else f"the {line.kind}"
    if show_names and rows and line.kind in ("paper", "author"):
        subject += f" ({Counter(row['label'] for row in rows).most_common(1)[0][0]})"
    what = "mentions" if line.kind == "author" else "records"
    found = ", ".join(f"{source} {count:,}" for source, count in counts.items()) or "none in these dumps"
    text = f"  `{line}` takes {'down' if line.action == 'remove' else 'out part of'} {subject}; {what}: {found}"
    names = [f"{row['source']}:{row['source_id']}" + f"#{row['position']}" * bool(row["position"]) for row in rows]
    if names:
        text += f"\n    {_listed(sorted(names), sum(counts.values()))}"
    [(exempt,)] = matches.sql(f"SELECT count(*) AS n FROM piece WHERE takedown = {number} AND is_exempt").totals()
    if exempt:
        text += f"\n    `different` lines keep {exempt:,} {what} in the graph"
    if namesakes:
        text += f"\n    other authors whose names fit stay, unless a line names them: {_listed(namesakes)}"
    return text


def _listed(values: Sequence[object], total: int | None = None) -> str:
    more = (total or len(values)) - min(LISTED, len(values))
    return ", ".join(map(str, values[:LISTED])) + f" and {more:,} more" * bool(more)


def matched_counts(takedowns: Sequence[Correction], matches: Stored | None) -> dict[str, Counter[str]]:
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
    """As `matched_counts`, with what was purged from the parsed dumps before."""
    counts = matched_counts(takedowns, matches)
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
