"""The ingest stage for one source: parse its files, keep one version of each paper, and count every entry.

Start at `ingest`. The package docstring gives the whole path of a record.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.ingest.deduplication import deduplicate
from oag.etl.ingest.dumps import Dump
from oag.etl.ingest.truncation import is_truncated
from oag.etl.io.archives import repack_tar_members
from oag.etl.normalize.emails import remove_emails
from oag.etl.records import RECORDS, SOURCE_FIELDS
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, ENTRY_NAMES, UNREADABLE
from oag.etl.sources.common.parser import ENTRIES, EarlierDump, Parser
from oag.etl.sources.common.settings import MIN_ENTRIES_FOR_SHARE, IngestSettings
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location, open_output, remove_tree
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import OUTCOMES, REJECTS
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import FOR_LOOKUPS, FOR_SCANS, count_rows, write_table
from oag.graph.spark.groups import union_all
from oag.graph.spark.schemas import to_frame

REASONS_SHOWN = 3
"""How many of the commonest reasons for rejection an error message lists."""


def ingest(
    spark: SparkSession, dump: Dump, folder: Location, scratch: Location, earlier: EarlierDump | None = None
) -> Json:
    """Parse a dump, write its tables under `folder`, and return its record counts for the manifest.

    The tables are `entries`, `records`, `source_fields`, `rejects` and, if the source has them, the registries of
    institutions and venues. `earlier` is a dump that was parsed before, whose entries are reused for unchanged files.

    The result has the keys of `_record_counts`, the numbers of `records` and `entries`, the rows in each registry
    (`listed`), and the unmatched rows of each join between the dump's tables (`joins`).
    """
    parser = Parser(spark, folder, scratch, earlier, is_truncated)
    parsed = SOURCES[dump.source].read(parser, repack_tar_members(spark, dump.files, scratch / "members"))
    paper_entries, records = deduplicate(parsed, list(SOURCES).index(dump.source), scratch)

    # Count the outcomes of all entries, whether or not they are papers.
    others = [*parsed.other_entries, *(registry.entries for registry in parsed.registries)]
    all_entries = union_all([entries.select(ENTRY_NAMES) for entries in (paper_entries, *others)])
    counts = _record_counts(dump, all_entries)

    # Write the tables.
    file_names = [remove_emails(file.name) for file in dump.files]
    names = to_frame(spark, pa.table({"file": range(len(file_names)), "file_name": file_names}))
    if SOURCES[dump.source].has_lists:
        records = records.join(names, "file").withColumnRenamed("file_name", "list_name")
    else:
        records = records.withColumn("list_name", F.lit(None))
    tables = {
        RECORDS: records,
        SOURCE_FIELDS: parsed.fields,
        REJECTS: _rejects(all_entries, names) if counts["reject_reasons"] else None,
        **{table: entries.where("outcome = 'accepted'") for table, entries in parsed.registries},
    }
    writes = (partial(_write, rows, table, dump.source, folder) for table, rows in tables.items())
    sizes = dict(zip(tables, run_concurrently(*writes), strict=True))
    n_records, registry_sizes = sizes[RECORDS], {table.name: sizes[table] for table, _ in parsed.registries}

    if not (n_records or any(registry_sizes.values())):
        wanted = "paper" if SOURCES[dump.source].paper_formats else "organisation"
        if any(file["excluded"] for file in counts["files"]):
            wanted += " except `is_xpac` works, which need --set ingest.include_xpac=true"
        why = f": {counts['first_reject']}" if counts["first_reject"] else ""
        raise InputError(f"{dump.files[0].path.parent}: the {SOURCES[dump.source].title} files have no {wanted}{why}")
    counts["joins"] = _collect_join_counts(parsed.join_counts)
    return {"records": n_records, "listed": registry_sizes, ENTRIES: count_rows(folder / ENTRIES), **counts}


def _rejects(entries: DataFrame, file_names: DataFrame) -> DataFrame:
    """Return the rejected entries, with the columns of `REJECTS` except `source`."""
    rejected = entries.where(f"outcome = 'rejected' AND reason != '{ENDS_IN_MID_RECORD}'")
    return rejected.join(file_names, "file").selectExpr("file_name AS file", "line AS position", "reason", "raw")


def _write(rows: DataFrame | None, table: Table, source: str, folder: Location) -> int:
    """Write one table of a parsed dump under `folder`, and return its number of rows. None gives an empty table."""
    if rows is None:  # This saves a Spark job.
        remove_tree(folder / table.name)
        with open_output(folder / table.name / "part-00000.parquet") as stream:
            pq.write_table(table.arrow.empty_table(), stream)
        return 0
    options = FOR_SCANS if table is RECORDS else FOR_LOOKUPS
    write_table(rows.withColumn("source", F.lit(source)), table, folder / table.name, options)
    return count_rows(folder / table.name)


def _collect_join_counts(join_counts: Sequence[DataFrame]) -> Json:
    """Return the `unmatched` and total `rows` of each claim in `ParsedDump.join_counts`."""
    rows = (row for counts in join_counts for row in sorted(counts.collect()))
    return {claim: {"unmatched": unmatched or 0, "rows": total or 0} for claim, unmatched, total in rows}


def _record_counts(dump: Dump, entries: DataFrame) -> Json:
    """Count each file's parsed rows by outcome, and summarise the rejects. Raise if a file could not be read.

    In the result, `as` is a file's format or table, and `cut` lists the files that end in the middle of a record.
    """
    totals = entries.groupBy("file", "outcome", "reason").agg(F.min("line").alias("line"), F.count("*").alias("n"))
    rows = sorted(totals.collect(), key=lambda row: (row.file, row.line, row.outcome, row.reason or ""))
    outcomes = [Counter[str]() for _ in dump.files]
    reasons, first_rejects = defaultdict[str, Counter[str]](Counter), dict[str, str]()  # Both are by role.
    truncated = []
    for index, outcome, reason, line, count in rows:
        file = dump.files[index]
        if outcome == UNREADABLE:
            raise InputError(remove_emails(reason))
        if reason == ENDS_IN_MID_RECORD:
            truncated.append(file.name)
            continue
        outcomes[index][outcome] += count
        if outcome == "rejected":
            reasons[file.role][reason] += count
            first_rejects.setdefault(file.role, f"{reason} in {file.name}, line {line}")
    return {
        "files": [
            {"file": file.name, "as": file.role, "read": counts.total(), **{name: counts[name] for name in OUTCOMES}}
            for file, counts in zip(dump.files, outcomes, strict=True)
        ],
        "ignored": [file.name for file in dump.ignored],
        "cut": truncated,
        "reject_reasons": dict(sum(reasons.values(), Counter[str]()).most_common()),
        "first_reject": next(iter(first_rejects.values()), None),
        "rejects_by_role": {role: {"reasons": dict(reasons[role]), "first": first_rejects[role]} for role in reasons},
    }


def check_reject_share(source: str, counts: Json, settings: IngestSettings) -> None:
    """Raise if too large a share of the records of any one format or table was rejected.

    Each is checked separately, so that a billion good references cannot hide broken papers.
    """
    for role, rejects in counts["rejects_by_role"].items():
        reasons = Counter(rejects["reasons"])
        read, rejected = sum(file["read"] for file in counts["files"] if file["as"] == role), reasons.total()
        if rejected / max(read, MIN_ENTRIES_FOR_SHARE) > settings.max_reject_share:
            commonest = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common(REASONS_SHOWN))
            raise InputError(
                f"{source}: {rejected:,} of {read:,} entries ({rejected / read:.1%}) were rejected, which is above "
                f"ingest.max_reject_share={settings.max_reject_share:g}: {commonest} (first: {rejects['first']})"
            )
