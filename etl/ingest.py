"""The ingest stage: from one source's files to its records, its rejects and an account of every entry."""

from collections import Counter, defaultdict
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from etl.records import RECORD_BITS, RECORDS, SOURCE_FIELDS
from etl.sources.archives import repacked
from etl.sources.catalogue import SOURCES
from etl.sources.dumps import Dump
from etl.sources.emails import without_emails
from etl.sources.entries import PAPER, PLACE, UNREADABLE
from etl.sources.settings import FEWEST_JUDGED, IngestSettings
from graph.errors import InputError
from graph.lake import Json
from graph.locations import Location
from graph.schema import OUTCOMES, REJECTS
from graph.spark import count_rows, keep, no_rows, together, write

SOURCE_BITS = 5
RANK_BITS = 4
HASH_BITS = RECORD_BITS - SOURCE_BITS - RANK_BITS
REASONS_SHOWN = 3


def ingest(spark: SparkSession, dump: Dump, folder: Location, scratch: Location) -> Json:
    """Write `records`, `source_fields` and `rejects` under `folder`, and return the account."""
    parsed = SOURCES[dump.source].read(spark, repacked(spark, dump.files, scratch / "members"), scratch)
    papers = judged(parsed.papers, list(SOURCES).index(dump.source), scratch)
    entries = reduce(DataFrame.unionByName, parsed.others, papers.select([name for name, _ in PLACE]))
    account = _account(dump, entries)
    source = F.lit(dump.source)
    names = F.split(F.lit("\0".join(without_emails(file.name) for file in dump.files)), "\0")
    flawed = [at for at, file in enumerate(account["files"]) if file["rejected"]]
    rejects = entries.where((F.col("outcome") == "rejected") & F.col("file").isin(flawed)).withColumns(
        {"source": source, "file": F.get(names, F.col("file")), "position": F.col("line")}
    )
    fields = no_rows(spark, SOURCE_FIELDS.arrow) if parsed.fields is None else parsed.fields
    accepted = papers.where("outcome = 'accepted'").withColumn("source", source)
    records, _, _ = together(
        lambda: write(accepted, RECORDS, folder / RECORDS.name),
        lambda: write(fields.withColumn("source", source), SOURCE_FIELDS, folder / SOURCE_FIELDS.name),
        lambda: write(rejects, REJECTS, folder / REJECTS.name),
    )
    if not records:
        why = f": {account['first_reject']}" if account["first_reject"] else ""
        raise InputError(f"{dump.files[0].path.parent}: the {SOURCES[dump.source].title} files hold no paper{why}")
    return {"records": records, **account}


def judged(papers: DataFrame, source_number: int, scratch: Location) -> DataFrame:
    """As `_settled`, but only entries that share a bucket are shuffled. Any other is accepted where it lies."""
    if papers._jdf.queryExecution().optimizedPlan().collectLeaves().size() > 1:  # Joins are computed once.
        papers = keep(papers, scratch / "joined")
    papers = papers.withColumn("bucket", F.when(_is_version(), _bucket("source_id")))
    shared = papers.where("bucket IS NOT NULL").groupBy("bucket").count().where("count > 1").select("bucket")
    shared = keep(shared, scratch / "shared")
    alone = papers.withColumns({"outcome": F.coalesce("outcome", F.lit("accepted")), "record": _key(source_number)})
    if not count_rows(scratch / "shared"):
        return alone
    rivals = keep(_settled(papers.join(shared, "bucket", "semi"), source_number), scratch / "settled")
    spread = F.coalesce("bucket", F.bitwise_not(_bucket("file", "line")))  # Or all without an id land in one task.
    return alone.join(shared.toDF("shared"), spread == F.col("shared"), "anti").unionByName(rivals)


def _is_version() -> Column:
    """A candidate, or a tombstone."""
    return F.col("outcome").isNull() | ((F.col("outcome") == "deleted") & F.col("source_id").isNotNull())


def _bucket(*columns: str) -> Column:
    return F.shiftrightunsigned(F.xxhash64(*columns), 64 - HASH_BITS)


def _key(source_number: int) -> Column:
    """Of the first id in a bucket."""
    return F.shiftleft(F.shiftleft("bucket", SOURCE_BITS) + source_number, RANK_BITS)


def _settled(entries: DataFrame, source_number: int) -> DataFrame:
    """Give each version its outcome and its key.

    Of the versions of one id, the newest wins, then the fullest, then the lowest hash. The key is a hash of the id,
    so it does not depend on file order; the few ids that share a hash are told apart by their rank.

    A tombstone is an entry with an id and the outcome `deleted`. It takes with it the versions that are no newer
    than itself, or all of them if it has no version.
    """
    columns = [name for name, _ in PAPER if name != "version"]
    is_tombstone = F.col("outcome").isNotNull()
    entries = entries.withColumns({"bucket": _bucket("source_id"), "content": F.xxhash64(*columns)})
    fullness = F.expr(" + ".join(f"int(`{name}` IS NOT NULL)" for name in columns))
    versions = Window.partitionBy("bucket", "source_id").orderBy(
        (is_tombstone & F.col("version").isNull()).desc(),
        *(F.desc_nulls_last("version"), is_tombstone.desc(), fullness.desc(), "content", "file", "line"),
    )
    outcome = (
        F.when(F.first(is_tombstone).over(versions), "deleted")
        .when(F.row_number().over(versions) == 1, "accepted")
        .when(~is_tombstone & (F.col("content") == F.first("content").over(versions)), "repeated")
        .otherwise("superseded")
    )
    rank = F.dense_rank().over(Window.partitionBy("bucket").orderBy("source_id")) - 1
    ranked = entries.repartition("bucket").withColumns({"outcome": outcome, "record": _key(source_number) + rank})
    return ranked.drop("content")


def _account(dump: Dump, entries: DataFrame) -> Json:
    tallies = entries.groupBy("file", "outcome", "reason").agg(F.count("*").alias("n"), F.min("line").alias("line"))
    files = [Counter[str]() for _ in dump.files]
    reasons, firsts = defaultdict[str, Counter[str]](Counter), dict[str, str]()
    for row in sorted(tallies.collect(), key=lambda row: (row.file, row.line, row.reason or "")):
        file = dump.files[row.file]
        if row.outcome == UNREADABLE:
            raise InputError(without_emails(row.reason))
        files[row.file][row.outcome] += row.n
        if row.outcome == "rejected":
            reasons[file.role][row.reason] += row.n
            firsts.setdefault(file.role, f"{row.reason} in {file.name}, line {row.line}")
    return {
        "files": [
            {"file": file.name, "as": file.role, "read": counts.total(), **{one: counts[one] for one in OUTCOMES}}
            for file, counts in zip(dump.files, files, strict=True)
        ],
        "ignored": [file.name for file in dump.ignored],
        "reject_reasons": dict(sum(reasons.values(), Counter[str]()).most_common()),
        "first_reject": next(iter(firsts.values()), None),
        "rejects_by_role": {role: {"reasons": dict(reasons[role]), "first": firsts[role]} for role in reasons},
    }


def refuse_many_rejects(source: str, account: Json, settings: IngestSettings) -> None:
    """Each format or table is judged alone, so that a billion good references cannot hide broken papers."""
    for role, rejects in account["rejects_by_role"].items():
        reasons = Counter(rejects["reasons"])
        read, rejected = sum(file["read"] for file in account["files"] if file["as"] == role), reasons.total()
        if rejected / max(read, FEWEST_JUDGED) > settings.max_reject_share:
            commonest = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common(REASONS_SHOWN))
            raise InputError(
                f"{source}: {rejected:,} of {read:,} entries ({rejected / read:.1%}) were rejected, which is above "
                f"ingest.max_reject_share={settings.max_reject_share:g}: {commonest} (first: {rejects['first']})"
            )
