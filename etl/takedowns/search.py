"""Searching all records for the subjects of takedowns, until nothing more is learnt about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import Correction
from oag.etl.takedowns.matcher import MATCHES, RULES, Matcher, Rule
from oag.etl.takedowns.records import Row
from oag.graph.flows.files import Stored, as_frame, keep
from oag.graph.flows.flow import Flow
from oag.graph.lake.locations import Location

LOOKALIKES_KEPT = 2_000
"""Of a common name's bearers, so many papers are remembered. That is enough to show which ids lump them together."""


def search(records: Flow, lines: Sequence[Correction], scratch: Location) -> tuple[list[Correction], Stored]:
    """The lines with all that the records add to their fingerprints, and the `MATCHES` of those."""
    while True:
        found, matches = search_once(records, lines, scratch)
        # A later pass may rule out what an earlier one matched, so only the last gives members.
        learnt = [with_fingerprint(old, _without_members(new)) for new, old in zip(found, lines, strict=True)]
        if all(new.fingerprint == old.fingerprint for new, old in zip(learnt, lines, strict=True)):
            return found, matches
        lines = learnt


def search_once(
    records: Flow, lines: Sequence[Correction], scratch: Location, rules: dict[tuple[str, str], Rule] = RULES
) -> tuple[list[Correction], Stored]:
    matches = keep(records.map(Matcher(lines, rules).matches, MATCHES), scratch)
    rows = defaultdict[int, list[Row]](list)
    for row in _informative(matches, [at for at, line in enumerate(lines) if line.kind in ("paper", "author")]):
        rows[row["takedown"]].append(row)
    return [with_fingerprint(line, learnt_from(line.kind, rows[at])) for at, line in enumerate(lines)], matches


def learnt_from(kind: str, matches: Sequence[Row]) -> Fingerprint:
    """From rows of `MATCHES`."""
    members = {("author", member) for row in matches for member in row["members"]}
    if kind == "paper":
        records = [f"{row['source']}:{row['source_id']}" for row in matches if row["is_removed"]]
        members |= {(cluster, record) for cluster in ("paper", "family") for record in records}
    return Fingerprint(
        digests=frozenset(one for row in matches if not row["is_exempt"] for one in row["learnt"]),
        members=frozenset(members),
        exemptions=frozenset(one for row in matches if row["is_exempt"] for one in row["learnt"]),
    )


def with_fingerprint(line: Correction, more: Fingerprint) -> Correction:
    return replace(line, fingerprint=line.fingerprint | more if line.fingerprint else more)


def _without_members(line: Correction) -> Fingerprint:
    return replace(line.fingerprint or Fingerprint(), members=frozenset())


def _informative(matches: Stored, numbers: list[int]) -> list[Row]:
    """What was removed, and a sample of the look-alikes that is the same in every search."""
    if not matches.rows or not numbers:
        return []
    order = Window.partitionBy("takedown", "is_removed", F.isnull("position")).orderBy(
        F.xxhash64("source", "source_id", "position")
    )
    ranked = as_frame(matches).where(F.col("takedown").isin(numbers)).withColumn("rank", F.row_number().over(order))
    table: pa.Table = ranked.where(
        F.col("is_removed") | F.col("is_exempt") | (F.col("rank") <= LOOKALIKES_KEPT)
    ).toArrow()
    return list(table.to_pylist())
