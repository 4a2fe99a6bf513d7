"""The start of the link stage: check the new corrections, apply the takedowns, and hand the pairs to the linker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Fingerprint
from oag.etl.corrections.lines import Correction, Problem, Subject, problem, refuse, removals_of, takedowns_of
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.pairs import effective, expanded, extensions, with_exemptions
from oag.etl.corrections.pins import pin_name, pinned
from oag.etl.corrections.present import present
from oag.etl.corrections.stored import anonymised, save_corrections
from oag.etl.link.stage import link_all
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.stage import merge
from oag.etl.takedowns.accounts import describe_removals, removed_counts, rows_taken_down
from oag.etl.takedowns.remaining import parsed_records, remaining, write_remaining
from oag.etl.takedowns.resolver import Resolver
from oag.etl.takedowns.resolving import exact_fingerprint
from oag.etl.takedowns.search import with_fingerprint
from oag.graph.lake.layout import Json, Snapshot, write_manifest
from oag.graph.lake.locations import Location
from oag.progress import note, step

LINKER_SOURCES = ("ror", "registry", "name")
"""Of sides that name a registry's organisation or a reading of an address, which no record need hold."""


@dataclass(frozen=True)
class Build:
    spark: SparkSession
    parsed: Sequence[Location]
    snapshot: Snapshot
    earlier: Sequence[Snapshot]
    """The parent and its kept ancestors, newest first."""
    link_version: str
    scratch: Location

    @property
    def parent(self) -> Snapshot | None:
        return self.earlier[0] if self.earlier else None


def apply_corrections(
    build: Build, corrections: Sequence[Correction], folder: Location, show_names: bool
) -> tuple[list[Correction], Json]:
    """Returns the pairs for the linker, and the counts of what was taken down.

    It leaves in `folder` the corrections as the snapshot is to store them, and what the takedowns left of the records.
    """
    records = parsed_records(build.spark, build.parsed)
    lines = [one for line in corrections for one in expanded(line if line.new else _dated(line, build))]
    current = pinned(records, lines, build.parent)
    for doubt in current.doubts:
        note(f"  {doubt}")
    pairs, takedowns = [line for line in current.corrections if line.right], takedowns_of(current.corrections)
    unsettled = [line for line in current.corrections if line.since is None or _is_unresolved(line)]
    in_dumps = present(records, {(line.kind, side) for line in unsettled for side in line.sides})
    refuse(_unknown(corrections, in_dumps, build))

    fresh = [at for at, line in enumerate(takedowns) if line.new or _is_unresolved(line)]
    before = [line.fingerprint for line in takedowns]
    takedowns, namesakes = _resolved(build, takedowns, pairs, in_dumps)
    takedowns, matches = write_remaining(records, takedowns, folder, build.scratch / "matches")
    changed = {at: one for at, one in enumerate(takedowns) if at in fresh or _has_changed(before[at], one.fingerprint)}
    if matches and changed:
        note("\n".join(describe_removals(changed, matches, namesakes, show_names)))

    learnt = iter(takedowns)
    stored = [replace(line, fingerprint=next(learnt).fingerprint) if not line.right else line for line in corrections]
    save_corrections(folder, [_dated(line, build) for line in stored])
    safe = {pin_name(line, side) for line in anonymised(lines, takedowns) for side in line.sides}
    pins = {name: member for name, member in current.pins.items() if name in safe}
    write_manifest(folder / build.snapshot.pins.name, {"pins": pins})
    counts = {
        "removed": removed_counts(build.parsed, takedowns, matches),
        "taken_down": rows_taken_down(build.parent, removals_of(takedowns)) if build.parent else {},
    }
    return effective(pairs, takedowns), counts


def _dated(line: Correction, build: Build) -> Correction:
    """A line that the first release stored has no date, and is at least as old as the parent."""
    first = build.snapshot if line.new or not build.parent else build.parent
    return replace(line, since=line.since or first.name)


def _has_changed(old: Fingerprint | None, new: Fingerprint | None) -> bool:
    return bool(old and new and (old.members, old.exemptions) != (new.members, new.exemptions))


def _is_unresolved(line: Correction) -> bool:
    return line.action == "remove" and line.fingerprint is None


def _unknown(corrections: Sequence[Correction], in_dumps: set[Subject], build: Build) -> Iterator[Problem]:
    """A mistyped id must not pass for a correction. An old line may outlive its records."""
    earlier, lookups = [line for line in corrections if not line.new], list(map(Lookup, build.earlier))
    for line in (line for line in corrections if line.new):
        for side in line.sides:
            if side.id is not None or (line.kind, side) in in_dumps or (line.right and side.source in LINKER_SOURCES):
                continue
            if any(old.covers(line.kind, side) for old in earlier):
                continue
            if line.right:
                yield problem(line, f"no {line.kind} is called {side}")
            elif line.action == "drop" or not any(lookup.ids(line.kind, side) for lookup in lookups):
                yield problem(line, f"no {line.kind} in the dumps is called {side}, so nothing was removed")


def _resolved(
    build: Build, takedowns: list[Correction], pairs: list[Correction], in_dumps: set[Subject]
) -> tuple[list[Correction], dict[int, list[str]]]:
    """The takedowns, each with a fingerprint, and for the place of each new one the namesakes who stay."""
    # A dropped mention is known by its position, which may have shifted.
    lines = [
        replace(one, fingerprint=exact_fingerprint(one, one.left)) if one.action == "drop" else one for one in takedowns
    ]
    known = [line for line in lines if line.fingerprint]
    resolver = Resolver(
        build.spark, build.earlier, in_dumps, lambda: _trial(build, pairs, known), build.scratch / "resolving"
    )
    wanted = [(at, line) for at, line in enumerate(lines) if _is_unresolved(line)]
    namesakes: dict[int, list[str]] = {}
    asked: set[tuple[int, str]] = set()
    while wanted := wanted or [(at, line) for at, line in extensions(lines, pairs) if (at, str(line)) not in asked]:
        with step("finding all that the new takedowns name"):
            found = resolver.resolve([line for _, line in wanted], removals_of(known))
        for (at, line), one in zip(wanted, found, strict=True):
            lines[at] = with_fingerprint(lines[at], one.fingerprint)
            namesakes.setdefault(at, one.namesakes)
            asked.add((at, str(line)))
        wanted = []
    return [with_exemptions(one, pairs) if one.action == "remove" else one for one in lines], namesakes


def _trial(build: Build, pairs: Sequence[Correction], takedowns: Sequence[Correction]) -> Snapshot:
    """A graph of this run's records that is never published, in which the new takedowns have not been applied."""
    note("  a takedown names what no snapshot has, so the records are first linked with it")
    spark, parsed, scratch = build.spark, build.parsed, build.scratch / "trial"
    links, snapshot = scratch / "links", Snapshot(scratch / "snapshot")
    takedowns, _ = write_remaining(parsed_records(spark, parsed), takedowns, links, scratch / "matches")
    records, obeyed = remaining(spark, parsed, links), effective(pairs, takedowns)
    link_all(
        spark, parsed, records, links, snapshot.evidence, build.parent, obeyed, scratch / "link", build.link_version
    )
    merge(spark, parsed, links, snapshot, None, 1, MergeSettings(), scratch / "merge")
    return snapshot
