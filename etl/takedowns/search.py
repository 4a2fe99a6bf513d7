"""Search all records for the subjects of takedowns.

A match adds facts to a fingerprint, and those may lead to more matches. So the search repeats until it adds nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import Correction
from oag.etl.takedowns.matcher import MATCHES, RULES, Matcher, Rule
from oag.etl.takedowns.records import Row
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import RECORD_LINKED_KINDS
from oag.graph.spark.files import checkpoint
from oag.graph.spark.kernels import map_batches

MAX_LOOKALIKES = 2_000
"""A takedown records this many look-alikes, which is enough to show which ids lump namesakes together."""


def find_subjects(
    records: DataFrame, lines: Sequence[Correction], scratch: Location
) -> tuple[list[Correction], DataFrame]:
    """Search the records for what the takedowns remove, repeating while matches reveal new ids, titles or names.

    Return the lines with those facts added to their fingerprints, and the last pass's rows of `MATCHES`.
    """
    while True:
        with_new_facts, matches = search_once(records, lines, scratch)
        # A later pass may rule out what an earlier pass matched, so only the last pass adds members.
        added = [replace(line.facts, members=frozenset()) for line in with_new_facts]
        extended = list(map(with_fingerprint, lines, added))
        if all(new.fingerprint == old.fingerprint for new, old in zip(extended, lines, strict=True)):
            return with_new_facts, matches
        lines = extended


def search_once(
    records: DataFrame, lines: Sequence[Correction], scratch: Location, rules: dict[tuple[str, str], Rule] = RULES
) -> tuple[list[Correction], DataFrame]:
    """Search the records once for what the takedowns remove. Return the lines with any new facts, and the `MATCHES`.

    The matches are stored in `scratch`, where they replace those of an earlier search.
    """
    matches = checkpoint(map_batches(records, Matcher(lines, rules).matches, MATCHES), scratch)
    rows = defaultdict[int, list[Row]](list)
    if any(line.kind in RECORD_LINKED_KINDS for line in lines):
        for row in _collect_matches(matches):
            rows[row["takedown"]].append(row)
    return [with_fingerprint(line, fingerprint_from(line.kind, rows[i])) for i, line in enumerate(lines)], matches


def fingerprint_from(kind: str, matches: Sequence[Row]) -> Fingerprint:
    """Turn one takedown's `MATCHES` rows into a fingerprint of new hashed facts and removed records and mentions."""
    members = {("author", member) for row in matches for member in row["members"]}
    if kind == "paper":
        records = [f"{row['source']}:{row['source_id']}" for row in matches if row["is_removed"]]
        members |= {(cluster, record) for cluster in ("paper", "family") for record in records}
    return Fingerprint(
        digests=frozenset(digest for row in matches if not row["is_exempt"] for digest in row["new_digests"]),
        members=frozenset(members),
        exemptions=frozenset(digest for row in matches if row["is_exempt"] for digest in row["new_digests"]),
    )


def with_fingerprint(line: Correction, added: Fingerprint) -> Correction:
    """Return the line with `added` merged into its fingerprint."""
    return replace(line, fingerprint=line.facts | added)


def _collect_matches(matches: DataFrame) -> list[Row]:
    """Collect the removals and exemptions of papers and people, and a deterministic sample of their look-alikes."""
    groups = Window.partitionBy("takedown", "is_removed", F.isnull("position"))
    order = groups.orderBy(F.xxhash64("source", "source_id", "position"))
    ranked = matches.where(F.col("kind").isin(*RECORD_LINKED_KINDS)).withColumn("rank", F.row_number().over(order))
    sample = ranked.where(f"is_removed OR is_exempt OR rank <= {MAX_LOOKALIKES}")
    # Most look-alikes add nothing after the first pass.
    useful = sample.where("is_removed OR size(new_digests) > 0").drop("kind", "position", "label", "id", "rank")
    return list(useful.toArrow().to_pylist())
