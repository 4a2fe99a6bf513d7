"""Keep the newest version of each source id, and give each record its integer key.

Most ids occur once and share their hash with no other id, so their entries are accepted as they are. The *exceptions*
are the other ids. Only the versions of an id that occurs more than once are compared.
"""

from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.records import RECORD_BITS
from oag.etl.sources.common.entries import ENTRY_NAMES, PAPER_NAMES
from oag.etl.sources.common.source import ParsedDump
from oag.graph.arrow_sql import with_columns
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint, count_rows
from oag.graph.spark.groups import first_in_group, union_all
from oag.graph.spark.kernels import map_batches

# A record's key consists of a hash of its source id, the number of its source, and its rank among ids with that hash.
SOURCE_BITS = 5
RANK_BITS = 4
HASH_BITS = RECORD_BITS - SOURCE_BITS - RANK_BITS
_IS_VERSION = "outcome IS NULL OR outcome IN ('deleted', 'excluded', 'not_a_paper') AND source_id IS NOT NULL"
"""SQL for an entry that is a version of a paper: a candidate record, or a tombstone (see `_resolve_versions`)."""
_BEST_FIRST = """
    is_tombstone AND version IS NULL DESC, version DESC, is_tombstone DESC, fullness DESC, content, file, line, outcome
"""
_FINAL_OUTCOME = """
    CASE
        WHEN best_outcome IS NOT NULL THEN best_outcome
        WHEN row_id = best_row_id THEN 'accepted'
        WHEN NOT is_tombstone AND content = best_content THEN 'repeated'
        ELSE 'superseded'
    END
"""


class Deduplicated(NamedTuple):
    """The result of `deduplicate`."""

    entries: DataFrame
    """All entries, with `source_id`, the final `ENTRY_COLUMNS`, and the key `record` if they are versions."""
    records: DataFrame
    """The accepted entries, with `record`, `file` and `PAPER_COLUMNS`."""


def deduplicate(parsed: ParsedDump, source_number: int, scratch: Location) -> Deduplicated:
    """Keep the newest version of each source id, giving every parsed paper its final `outcome` and `record` key.

    The key comes from a hash of the id, so it does not depend on file order. The few ids that share a hash are
    distinguished by rank.
    """
    id_hash = f"shiftrightunsigned(xxhash64(version_id), {64 - HASH_BITS})"
    record = F.expr(f"({id_hash} * {2**SOURCE_BITS} + {source_number}) * {2**RANK_BITS} + id_rank")
    keys = _with_version_id(parsed.paper_keys)
    exceptions = checkpoint(_find_exceptions(keys, id_hash), scratch / "exceptions")
    has_exceptions = count_rows(scratch / "exceptions") > 0
    exceptions = exceptions if has_exceptions else exceptions.limit(0)

    def with_record(entries: DataFrame) -> DataFrame:
        """Add the `record` key of each version, and the number of versions of its id, `n_versions`."""
        joined = entries.join(exceptions, "version_id", "left").fillna({"n_versions": 1, "id_rank": 0})
        return joined.withColumn("record", F.when(F.col("version_id").isNotNull(), record))

    papers, resolved = _with_version_id(parsed.papers).where(_IS_VERSION), []
    if has_exceptions and not exceptions.where("n_versions > 1").isEmpty():
        if parsed.unjoined_papers is not None:  # The papers are read twice below.
            papers = checkpoint(papers, scratch / "joined")
        resolved = [_resolve_versions(with_record(papers).where("n_versions > 1"), scratch)]
    singles = with_record(keys).where("n_versions = 1").fillna("accepted", "outcome")
    accepted = [with_record(papers).where("n_versions = 1 AND outcome IS NULL")]
    accepted += [versions.where("outcome = 'accepted'") for versions in resolved]
    return Deduplicated(
        union_all([entries.select("source_id", "record", *ENTRY_NAMES) for entries in (singles, *resolved)]),
        union_all([entries.select("record", "file", *PAPER_NAMES) for entries in accepted]),
    )


def _with_version_id(entries: DataFrame) -> DataFrame:
    """Add `version_id`, which is the source id of a version, and is null for any other entry, such as a reject."""
    return entries.withColumn("version_id", F.expr(f"IF({_IS_VERSION}, source_id, NULL)"))


def _find_exceptions(keys: DataFrame, id_hash: str) -> DataFrame:
    """Return `version_id, n_versions, id_rank` for each id that has several versions, or is not first for its hash."""
    # This one shuffle serves both the aggregation and the window.
    versions = keys.where(_IS_VERSION).selectExpr("version_id", f"{id_hash} AS id_hash").repartition("id_hash")
    ids = versions.groupBy("id_hash", "version_id").agg(F.count("*").alias("n_versions"))
    rank = F.expr("row_number() OVER (PARTITION BY id_hash ORDER BY version_id) - 1")
    return ids.withColumn("id_rank", rank).where("n_versions > 1 OR id_rank > 0").drop("id_hash")


def _resolve_versions(versions: DataFrame, scratch: Location) -> DataFrame:
    """Choose among the versions of each source id, and give each version its outcome.

    The newest version wins, then the one with the most values, then the one with the lowest hash.

    A *tombstone* is an entry that has an id and already has an outcome, such as `deleted`. If it is the newest version,
    or is undated, then all versions of that id get its outcome.
    """
    described = map_batches(versions.select("record", *ENTRY_NAMES, *PAPER_NAMES), _describe_content)
    # Two versions can share a line, so rows get an id of their own. Storing them keeps it the same for every reader.
    stored = checkpoint(described.withColumn("row_id", F.monotonically_increasing_id()), scratch / "versions")
    best = first_in_group(stored, "source_id", _BEST_FIRST).selectExpr(
        "source_id", "row_id AS best_row_id", "outcome AS best_outcome", "content AS best_content"
    )
    return stored.join(checkpoint(best, scratch / "best"), "source_id").withColumn("outcome", F.expr(_FINAL_OUTCOME))


def _describe_content(versions: pa.Table) -> pa.Table:
    """Add `is_tombstone`, a hash of each version's values (`content`), and the number of those values (`fullness`)."""
    columns = [f'"{name}"' for name in PAPER_NAMES if name != "version"]
    return with_columns(
        versions,
        is_tombstone="outcome IS NOT NULL",
        content=f"md5(to_json(row({', '.join(columns)})))",
        fullness=" + ".join(f"({name} IS NOT NULL)::INT" for name in columns),
    )
