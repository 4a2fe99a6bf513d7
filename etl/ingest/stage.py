"""The ingest stage: from one source's files to its records, its rejects and an account of every entry."""

from collections import Counter, defaultdict
from collections.abc import Callable

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.etl.ingest.dumps import Dump
from oag.etl.io.archives import repacked
from oag.etl.normalize.emails import without_emails
from oag.etl.records import RECORD_BITS, RECORDS, SOURCE_FIELDS
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, PAPER, PLACE, UNREADABLE
from oag.etl.sources.common.parser import ENTRIES, Earlier, Parser
from oag.etl.sources.common.settings import FEWEST_JUDGED, IngestSettings
from oag.graph.duckdb.connection import literal
from oag.graph.flows.files import Stored, keep, write
from oag.graph.flows.flow import Flow, flow_of
from oag.graph.flows.sql import query
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import OUTCOMES, REJECTS
from oag.graph.spark import count_rows, together

SOURCE_BITS = 5
RANK_BITS = 4
HASH_BITS = RECORD_BITS - SOURCE_BITS - RANK_BITS
REASONS_SHOWN = 3
_SCANNED = {"use_dictionary": False, "write_statistics": False}
"""For a table in which nothing is looked up."""
_IS_VERSION = "outcome IS NULL OR outcome IN ('deleted', 'excluded', 'not_a_paper') AND source_id IS NOT NULL"
"""A candidate, or a tombstone."""
_TALLIED = """
    SELECT file, line, outcome, reason, raw, 1 AS n FROM piece WHERE outcome = 'rejected'
    UNION ALL SELECT file, min(line), outcome, reason, NULL, count(*) FROM piece
    WHERE outcome != 'rejected' GROUP BY ALL
"""


def ingest(
    spark: SparkSession, dump: Dump, folder: Location, scratch: Location, earlier: Earlier | None = None
) -> Json:
    """Write `entries`, `records`, `source_fields`, `rejects` and any registry under `folder`. Return the account."""
    parser = Parser(spark, folder, scratch, earlier)
    parsed = SOURCES[dump.source].read(parser, repacked(spark, dump.files, scratch / "members"))
    papers = judged(parsed.papers, list(SOURCES).index(dump.source), scratch)
    others = [*parsed.others, *(listing.places for listing in parsed.listings)]
    tallies = keep(sum(others, papers(*dict(PLACE))).sql(_TALLIED), scratch / "tallies")
    account = _account(dump, tallies)
    source = literal(dump.source)
    names = pa.table({"file": range(len(dump.files)), "name": [without_emails(file.name) for file in dump.files]})
    rejects = tallies.sql(
        f"SELECT {source} AS source, name AS file, line AS position, reason, raw FROM piece JOIN names USING (file) "
        f"WHERE outcome = 'rejected' AND reason != '{ENDS_IN_MID_RECORD}'",
        names=names,
    )
    fields = parsed.fields or flow_of(spark, SOURCE_FIELDS.arrow.empty_table())
    accepted = papers("record", "outcome", "file", *dict(PAPER)).where("outcome = 'accepted'")
    if SOURCES[dump.source].has_lists:
        accepted = accepted.sql("SELECT piece.*, name AS list_name FROM piece JOIN names USING (file)", names=names)
    else:
        accepted = accepted.with_columns(list_name="NULL::TEXT")
    records, _, _ = together(
        lambda: write(accepted.with_columns(source=source), RECORDS, folder / RECORDS.name, **_SCANNED).rows,
        lambda: write(fields.with_columns(source=source), SOURCE_FIELDS, folder / SOURCE_FIELDS.name).rows,
        lambda: write(rejects, REJECTS, folder / REJECTS.name).rows,
    )
    listed = {}
    for table, entries in ((listing.table, listing.entries) for listing in parsed.listings):
        rows = entries.where("outcome = 'accepted'").with_columns(source=source)
        listed[table.name] = write(rows, table, folder / table.name).rows
    if not (records or any(listed.values())):
        wanted = "paper" if SOURCES[dump.source].papers else "organisation"
        if any(file["excluded"] for file in account["files"]):
            wanted += " but `is_xpac` works, which need --set ingest.include_xpac=true"
        why = f": {account['first_reject']}" if account["first_reject"] else ""
        raise InputError(f"{dump.files[0].path.parent}: the {SOURCES[dump.source].title} files hold no {wanted}{why}")
    joins = (row for counts in parsed.joins for row in counts.totals("claim"))
    account["joins"] = {claim: {"unmatched": unmatched, "rows": rows} for claim, unmatched, rows in joins}
    return {"records": records, "listed": listed, ENTRIES: count_rows(folder / ENTRIES), **account}


def judged(papers: Flow, source_number: int, scratch: Location) -> Callable[..., Flow]:
    """A reader of the entries' columns, with the `outcome` and `record` of `_settled`.

    Only entries that share a bucket are shuffled. Any other is accepted where it lies.
    """
    stored = papers if isinstance(papers, Stored) else keep(papers, scratch / "joined")
    # What is no version has a bucket to itself, or they would all land in one task.
    bucket = f"IF({_IS_VERSION}, xxh64(source_id) >> {64 - HASH_BITS} & {2**HASH_BITS - 1}, ~key_of((file, line)))"
    first_key = f"IF(bucket < 0, NULL, (bucket * {2**SOURCE_BITS} + {source_number}) * {2**RANK_BITS})"

    def bucketed(*columns: str) -> Flow:
        found = stored.select("file", "line", "source_id", "outcome", *(one for one in columns if one != "record"))
        return found.with_columns(bucket=bucket).with_columns(record=first_key)

    counted = bucketed().select("bucket").where("bucket >= 0").by("bucket")
    shared = counted.sql("SELECT bucket, true AS is_shared FROM piece GROUP BY bucket HAVING count(*) > 1")
    shared = keep(shared, scratch / "shared")
    if shared.rows:
        rivals = keep(_settled(bucketed(*stored.schema.names).looked_up(shared, "bucket")), scratch / "settled")

    def read(*columns: str) -> Flow:
        alone = bucketed(*columns).with_columns(outcome="coalesce(outcome, 'accepted')")
        if not shared.rows:
            return alone.select(*columns)
        return alone.looked_up(shared, "bucket", outer=True).where("is_shared IS NULL").select(*columns) + rivals

    return read


def _settled(entries: Flow) -> Flow:
    """Give each version its outcome and its key.

    Of the versions of one id, the newest wins, then the fullest, then the lowest hash. The key is a hash of the id,
    so it does not depend on file order; the few ids that share a hash are told apart by their rank.

    A tombstone is an entry with an id and an outcome, such as `deleted`. It gives that outcome to the versions that
    are no newer than itself, or to all of them if it has no version.
    """
    columns = [f'"{name}"' for name, _ in PAPER if name != "version"]
    described = entries.by("bucket").with_columns(
        is_tombstone="outcome IS NOT NULL",
        content=f"md5(to_json(row({', '.join(columns)})))",
        fullness=" + ".join(f"({name} IS NOT NULL)::INT" for name in columns),
    )
    return described.sql("""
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


def _account(dump: Dump, tallies: Stored) -> Json:
    summed = "SELECT file, min(line) AS line, outcome, reason, sum(n)::BIGINT AS n FROM piece GROUP BY ALL"
    rows = query(f"{summed} ORDER BY ALL", piece=tallies.drop("raw").sql(summed).collect())
    files = [Counter[str]() for _ in dump.files]
    reasons, firsts = defaultdict[str, Counter[str]](Counter), dict[str, str]()
    cut = []
    for index, line, outcome, reason, count in zip(*rows.to_pydict().values(), strict=True):
        file = dump.files[index]
        if outcome == UNREADABLE:
            raise InputError(without_emails(reason))
        if reason == ENDS_IN_MID_RECORD:
            cut.append(file.name)
            continue
        files[index][outcome] += count
        if outcome == "rejected":
            reasons[file.role][reason] += count
            firsts.setdefault(file.role, f"{reason} in {file.name}, line {line}")
    return {
        "files": [
            {"file": file.name, "as": file.role, "read": counts.total(), **{one: counts[one] for one in OUTCOMES}}
            for file, counts in zip(dump.files, files, strict=True)
        ],
        "ignored": [file.name for file in dump.ignored],
        "cut": cut,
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
