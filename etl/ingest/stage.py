"""The ingest stage for one source: parse its files, keep one version of each paper, and count every entry.

Start at `ingest`. The package docstring gives the whole path of a record.
"""

from collections import Counter, defaultdict
from collections.abc import Callable

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.etl.ingest.dumps import Dump
from oag.etl.ingest.truncation import is_truncated
from oag.etl.io.archives import repack_tar_members
from oag.etl.normalize.emails import remove_emails
from oag.etl.records import RECORD_BITS, RECORDS, SOURCE_FIELDS
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, ENTRY_NAMES, PAPER_NAMES, UNREADABLE
from oag.etl.sources.common.parser import ENTRIES, EarlierDump, Parser
from oag.etl.sources.common.settings import MIN_ENTRIES_FOR_SHARE, IngestSettings
from oag.graph.arrow_sql import query
from oag.graph.duckdb.connection import sql_literal
from oag.graph.flows.files import Stored, checkpoint, write
from oag.graph.flows.flow import Flow, flow_of
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import OUTCOMES, REJECTS
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import count_rows

# A record's key consists of a hash of its source id, the number of its source, and its rank among ids with that hash.
SOURCE_BITS = 5
RANK_BITS = 4
HASH_BITS = RECORD_BITS - SOURCE_BITS - RANK_BITS
REASONS_SHOWN = 3
"""How many of the commonest reasons for rejection an error message lists."""
_SCAN_ONLY = {"use_dictionary": False, "write_statistics": False}
"""Parquet options for a table that is only read whole, and so needs no dictionaries or statistics."""
_IS_VERSION = "outcome IS NULL OR outcome IN ('deleted', 'excluded', 'not_a_paper') AND source_id IS NOT NULL"
"""SQL for an entry that is a version of a paper: a candidate record, or a tombstone (see `_resolve_versions`)."""
_TALLY = """
    SELECT file, line, outcome, reason, raw, 1 AS n FROM piece WHERE outcome = 'rejected'
    UNION ALL SELECT file, min(line), outcome, reason, NULL, count(*) FROM piece
    WHERE outcome != 'rejected' GROUP BY ALL
"""
"""SQL that keeps each rejected entry, and counts the other entries by file and outcome."""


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
    select_papers = deduplicate(parsed.papers, list(SOURCES).index(dump.source), scratch)

    # Count the outcomes of all entries, whether or not they are papers.
    others = [*parsed.other_entries, *(registry.entries.select(*ENTRY_NAMES) for registry in parsed.registries)]
    all_entries = sum(others, start=select_papers(*ENTRY_NAMES))  # Adding flows concatenates them.
    tallies = checkpoint(all_entries.sql(_TALLY), scratch / "tallies")
    counts = _record_counts(dump, tallies)

    # Write the tables.
    source = sql_literal(dump.source)
    names = pa.table({"file": range(len(dump.files)), "name": [remove_emails(file.name) for file in dump.files]})
    rejects = tallies.sql(
        f"SELECT {source} AS source, name AS file, line AS position, reason, raw FROM piece JOIN names USING (file) "
        f"WHERE outcome = 'rejected' AND reason != '{ENDS_IN_MID_RECORD}'",
        names=names,
    )
    fields = parsed.fields or flow_of(spark, SOURCE_FIELDS.arrow.empty_table())
    accepted = select_papers("record", "outcome", "file", *PAPER_NAMES).where("outcome = 'accepted'")
    if SOURCES[dump.source].has_lists:
        accepted = accepted.sql("SELECT piece.*, name AS list_name FROM piece JOIN names USING (file)", names=names)
    else:
        accepted = accepted.with_columns(list_name="NULL::TEXT")
    n_records, _, _ = run_concurrently(
        lambda: write(accepted.with_columns(source=source), RECORDS, folder / RECORDS.name, **_SCAN_ONLY).rows,
        lambda: write(fields.with_columns(source=source), SOURCE_FIELDS, folder / SOURCE_FIELDS.name).rows,
        lambda: write(rejects, REJECTS, folder / REJECTS.name).rows,
    )
    registry_sizes = {}
    for table, entries in parsed.registries:
        rows = entries.where("outcome = 'accepted'").with_columns(source=source)
        registry_sizes[table.name] = write(rows, table, folder / table.name).rows

    if not (n_records or any(registry_sizes.values())):
        wanted = "paper" if SOURCES[dump.source].paper_formats else "organisation"
        if any(file["excluded"] for file in counts["files"]):
            wanted += " except `is_xpac` works, which need --set ingest.include_xpac=true"
        why = f": {counts['first_reject']}" if counts["first_reject"] else ""
        raise InputError(f"{dump.files[0].path.parent}: the {SOURCES[dump.source].title} files have no {wanted}{why}")
    joins = (row for flow in parsed.join_counts for row in flow.totals("claim"))
    counts["joins"] = {claim: {"unmatched": unmatched, "rows": rows} for claim, unmatched, rows in joins}
    return {"records": n_records, "listed": registry_sizes, ENTRIES: count_rows(folder / ENTRIES), **counts}


def deduplicate(papers: Flow, source_number: int, scratch: Location) -> Callable[..., Flow]:
    """Keep the newest version of each source id, giving every parsed paper its final `outcome` and `record` key.

    Return a function that takes column names, and returns those columns of all the rows (*entries*).

    The entries are bucketed by a hash of the source id. Most are alone in their bucket and are accepted without a
    shuffle. Only the others go through `_resolve_versions`.
    """
    stored = papers if isinstance(papers, Stored) else checkpoint(papers, scratch / "joined")
    # An entry that is not a version, such as a reject, gets a negative bucket of its own, to avoid one huge bucket.
    bucket = f"IF({_IS_VERSION}, xxh64(source_id) >> {64 - HASH_BITS} & {2**HASH_BITS - 1}, ~key_of((file, line)))"
    # The key of the first id in a bucket. `_resolve_versions` adds the rank for any further ids.
    first_key = f"IF(bucket < 0, NULL, (bucket * {2**SOURCE_BITS} + {source_number}) * {2**RANK_BITS})"

    def with_buckets(*columns: str) -> Flow:
        """Select columns of the parsed rows, with `bucket` (a hash of the id) and the key of its first `record`."""
        entries = stored.select("file", "line", "source_id", "outcome", *(name for name in columns if name != "record"))
        return entries.with_columns(bucket=bucket).with_columns(record=first_key)

    buckets = with_buckets().select("bucket").where("bucket >= 0").repartition("bucket")
    shared = buckets.sql("SELECT bucket, true AS is_shared FROM piece GROUP BY bucket HAVING count(*) > 1")
    shared = checkpoint(shared, scratch / "shared")
    if shared.rows:
        versions = with_buckets(*stored.schema.names).broadcast_join(shared, "bucket")
        resolved = checkpoint(_resolve_versions(versions), scratch / "settled")

    def select(*columns: str) -> Flow:
        """Return these columns of all parsed rows, with each row's final outcome, such as `accepted`."""
        singles = with_buckets(*columns).with_columns(outcome="coalesce(outcome, 'accepted')")
        if not shared.rows:
            return singles.select(*columns)
        singles = singles.broadcast_join(shared, "bucket", outer=True).where("is_shared IS NULL")
        return singles.select(*columns) + resolved

    return select


def _resolve_versions(entries: Flow) -> Flow:
    """Choose among the versions of each source id, and give each version its outcome and its `record` key.

    The newest version wins, then the one with the most values, then the one with the lowest hash. The key comes from a
    hash of the id, so it does not depend on file order. The few ids that share a hash are distinguished by rank.

    A *tombstone* is an entry that has an id and already has an outcome, such as `deleted`. If it is the newest version,
    or is undated, then all versions of that id get its outcome.
    """
    columns = [f'"{name}"' for name in PAPER_NAMES if name != "version"]
    versions = entries.repartition("bucket").with_columns(
        is_tombstone="outcome IS NOT NULL",
        content=f"md5(to_json(row({', '.join(columns)})))",
        fullness=" + ".join(f"({name} IS NOT NULL)::INT" for name in columns),
    )
    return versions.sql("""
        SELECT * EXCLUDE (is_tombstone, content, fullness) REPLACE (
            CASE
                WHEN first(is_tombstone) OVER versions THEN first(outcome) OVER versions
                WHEN row_number() OVER versions = 1 THEN 'accepted'
                WHEN NOT is_tombstone AND content = first(content) OVER versions THEN 'repeated'
                ELSE 'superseded'
            END AS outcome,
            record + dense_rank() OVER (PARTITION BY bucket ORDER BY source_id) - 1 AS record
        )
        FROM piece
        WINDOW versions AS (
            PARTITION BY source_id
            ORDER BY
                is_tombstone AND version IS NULL DESC, version DESC, is_tombstone DESC, fullness DESC,
                content, file, line
        )
    """)


def _record_counts(dump: Dump, tallies: Stored) -> Json:
    """Count each file's parsed rows by outcome, and summarise the rejects. Raise if a file could not be read.

    In the result, `as` is a file's format or table, and `cut` lists the files that end in the middle of a record.
    """
    totals = "SELECT file, min(line) AS line, outcome, reason, sum(n)::BIGINT AS n FROM piece GROUP BY ALL"
    rows = query(f"{totals} ORDER BY ALL", piece=tallies.drop("raw").sql(totals).collect())
    outcomes = [Counter[str]() for _ in dump.files]
    reasons, first_rejects = defaultdict[str, Counter[str]](Counter), dict[str, str]()  # Both are by role.
    truncated = []
    for index, line, outcome, reason, count in zip(*rows.to_pydict().values(), strict=True):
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
