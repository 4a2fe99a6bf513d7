"""Searching all records for the subjects of takedowns, until nothing more is learnt about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from etl.corrections.lines import Correction
from etl.takedowns.fingerprint import Fingerprint
from etl.takedowns.matcher import MATCHES, RULES, Matcher, Rule
from etl.takedowns.records import Row
from graph.flows.files import Stored, as_frame, keep
from graph.flows.flow import Flow
from graph.locations import Location

LOOKALIKES_KEPT = 2_000
"""Of a common name's bearers, so many papers are remembered. That is enough to show which ids lump them together."""


def search(records: Flow, lines: Sequence[Correction], scratch: Location) -> tuple[list[Correction], Stored]:
    """The lines with all that the records add to their fingerprints, and the `MATCHES` of those."""
    while True:
        found, matches = search_once(records, lines, scratch)
        if all(_digests(new) == _digests(old) for new, old in zip(found, lines, strict=True)):
            return found, matches
        lines = found


def search_once(
    records: Flow, lines: Sequence[Correction], scratch: Location, rules: dict[tuple[str, str], Rule] = RULES
) -> tuple[list[Correction], Stored]:
    matches = keep(records.map(Matcher(lines, rules).matches, MATCHES), scratch)
    digests, members = defaultdict[int, set[int]](set), defaultdict[int, set[tuple[str, str]]](set)
    for row in _informative(matches, [at for at, line in enumerate(lines) if line.kind in ("paper", "author")]):
        number = row["takedown"]
        digests[number].update(row["learnt"])
        members[number].update(("author", member) for member in row["members"])
        if row["is_removed"] and lines[number].kind == "paper":
            members[number].update((kind, f"{row['source']}:{row['source_id']}") for kind in ("paper", "family"))
    learnt = [Fingerprint(frozenset(digests[at]), members=frozenset(members[at])) for at in range(len(lines))]
    return [with_fingerprint(line, more) for line, more in zip(lines, learnt, strict=True)], matches


def with_fingerprint(line: Correction, more: Fingerprint) -> Correction:
    return replace(line, fingerprint=line.fingerprint | more if line.fingerprint else more)


def _digests(line: Correction) -> frozenset[int]:
    return line.fingerprint.digests if line.fingerprint else frozenset()


def _informative(matches: Stored, numbers: list[int]) -> list[Row]:
    """What was removed, and a sample of the look-alikes that is the same in every search."""
    if not matches.rows or not numbers:
        return []
    order = Window.partitionBy("takedown", "is_removed", F.isnull("position")).orderBy(
        F.xxhash64("source", "source_id", "position")
    )
    ranked = as_frame(matches).where(F.col("takedown").isin(numbers)).withColumn("rank", F.row_number().over(order))
    table: pa.Table = ranked.where(F.col("is_removed") | (F.col("rank") <= LOOKALIKES_KEPT)).toArrow()
    return list(table.to_pylist())
