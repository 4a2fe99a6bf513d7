"""The first step of the link stage: check new corrections, apply the takedowns, and prepare the pairs for linking.

A *line* is one correction, and its *sides* name what it is about. A *pair* is a `same`, `different` or `split` line,
and is the only kind with a `right` side. A takedown's *fingerprint* is what identifies its subject in any month's
records. See `oag.etl.corrections` for these terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import SparkSession

from oag.etl.corrections.journal import Outcomes
from oag.etl.corrections.lines import (
    LINKER_SOURCES,
    TAKEDOWN_ACTIONS,
    Correction,
    KindAndSide,
    covering_lines,
    problem_at,
    raise_problems,
    removals_of,
    sides_of,
    takedowns_of,
)
from oag.etl.corrections.lookup import Lookup, prefetch_until_found
from oag.etl.corrections.pairs import (
    applicable_pairs,
    expand_to_members,
    implied_removals,
    pairs_by_takedown,
    with_exemptions,
)
from oag.etl.corrections.pins import pin_name, resolve_mentions
from oag.etl.corrections.presence import sides_in_records
from oag.etl.corrections.stored import anonymise, save_corrections
from oag.etl.link.stage import link_all
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.stage import merge
from oag.etl.takedowns.remaining import parsed_records, remaining_records, write_remaining
from oag.etl.takedowns.resolving import Resolver, exact_fingerprint
from oag.etl.takedowns.search import with_fingerprint
from oag.etl.takedowns.summary import describe_removals, removed_counts, rows_taken_down
from oag.graph.lake.layout import Json, Snapshot, write_manifest
from oag.graph.lake.locations import Location
from oag.pipeline.decisions import decisions_without_records, report_decisions
from oag.pipeline.versions import link_version
from oag.progress import info, step


@dataclass(frozen=True)
class BuildContext:
    """What applying corrections needs to know about the current build."""

    spark: SparkSession
    parsed: Sequence[Location]
    """The folders of the parsed dumps."""
    snapshot: Snapshot
    ancestors: Sequence[Snapshot]
    """The parent and those of its ancestors that the lake still has, newest first."""
    scratch: Location

    @property
    def parent(self) -> Snapshot | None:
        return self.ancestors[0] if self.ancestors else None


def apply_corrections(
    build: BuildContext, corrections: Sequence[Correction], outcomes: Outcomes, folder: Location, show_names: bool
) -> tuple[list[Correction], Json]:
    """Apply the takedowns to the records. Return the `same` and `different` lines for the linker, and removal counts.

    `folder` receives the records that the takedowns changed, and the corrections, resolved mentions and `outcomes` of
    decisions for the snapshot to store. Unless `show_names` is true, the log does not name what was removed.
    """
    records = parsed_records(build.spark, build.parsed)
    # Express every line in terms of today's records: graph ids become members, and mentions get their new positions.
    lines = [part for line in corrections for part in expand_to_members(line if line.new else _with_since(line, build))]
    resolved = resolve_mentions(records, lines, build.parent)
    for warning in resolved.warnings:
        info(f"  {warning}")

    # Stop if a new line of the file names something that does not exist. A decision that does so is set aside.
    unchecked = [line for line in resolved.corrections if line.since is None or _is_unresolved(line)]
    in_dumps = sides_in_records(records, set(sides_of(unchecked)))
    _refuse_unknown_sides(corrections, in_dumps, build)
    outcomes = outcomes.with_set_aside(decisions_without_records(resolved.corrections, in_dumps))
    corrections, current = (
        [line for line in given if line.decision not in outcomes.set_aside]
        for given in (corrections, resolved.corrections)
    )
    report_decisions(corrections, outcomes, build.parent)
    outcomes.save(folder)
    pairs, old_takedowns = [line for line in current if line.right], takedowns_of(current)

    # Take the subjects out of the records, and report the takedowns that are new or found something new.
    takedowns, namesakes = _resolve_takedowns(build, old_takedowns, pairs, in_dumps)
    takedowns, matches = write_remaining(records, takedowns, folder, build.scratch / "matches")
    changed = {index: line for index, line in enumerate(takedowns) if _has_changed(old_takedowns[index], line)}
    if matches is not None and changed:
        info("\n".join(describe_removals(changed, matches, namesakes, show_names)))

    # Store the lines as they were given, with their new fingerprints, and the resolved mentions ("pins"),
    # except for those whose keys would name a removed person.
    fingerprints = (line.fingerprint for line in takedowns)
    stored = [
        replace(line, fingerprint=next(fingerprints)) if line.action in TAKEDOWN_ACTIONS else line
        for line in corrections
    ]
    save_corrections(folder, [_with_since(line, build) for line in stored])
    safe_keys = {pin_name(line, side) for line in anonymise(lines, takedowns) for side in line.sides}
    pins = {name: member for name, member in resolved.pins.items() if name in safe_keys}
    write_manifest(folder / build.snapshot.resolved_mentions_file.name, {"pins": pins})
    counts = {
        "removed": removed_counts(build.parsed, matches),
        "taken_down": rows_taken_down(build.spark, build.parent, removals_of(takedowns)) if build.parent else {},
    }
    return applicable_pairs(pairs, takedowns), counts


def _with_since(line: Correction, build: BuildContext) -> Correction:
    """Return the correction with `since` set to the name of the snapshot that first applied it.

    Release 8b17508 did not store that name, so its corrections get the parent's.
    """
    first = build.snapshot if line.new or not build.parent else build.parent
    return replace(line, since=line.since or first.name)


def _has_changed(before: Correction, after: Correction) -> bool:
    """Whether a takedown is new, or now removes or exempts other records or names than it did before."""
    if before.new or _is_unresolved(before):
        return True
    old, new = before.fingerprint, after.fingerprint
    return bool(old and new and (old.members, old.exemptions) != (new.members, new.exemptions))


def _is_unresolved(line: Correction) -> bool:
    """Whether the correction is a `remove` whose paper, person, venue or institution no build has looked up yet."""
    return line.action == "remove" and line.fingerprint is None


def _refuse_unknown_sides(corrections: Sequence[Correction], in_dumps: set[KindAndSide], build: BuildContext) -> None:
    """Raise `InputError` if a new correction names something that does not exist, as a mistyped id does.

    Old corrections are not checked, because their records may have left the dumps.
    """
    new_lines, lookups = (
        [line for line in corrections if line.new and not line.decision],
        list(map(Lookup, build.ancestors)),
    )
    absent = {(kind, side) for kind, side in sides_of(new_lines) if side.id is None} - in_dumps
    absent = absent.difference(covering_lines(absent, (line for line in corrections if not line.new)))
    prefetch_until_found(lookups, absent.intersection(sides_of(removals_of(new_lines))))
    problems = []
    for line in new_lines:
        for _, side in sides_of([line]):
            is_takedown = line.action in TAKEDOWN_ACTIONS
            if (line.kind, side) not in absent or (not is_takedown and side.source in LINKER_SOURCES):
                continue
            if not is_takedown:
                problems.append(problem_at(line, f"no {line.kind} matches {side}"))
            elif line.action == "drop" or not any(lookup.ids(line.kind, side) for lookup in lookups):
                message = f"no {line.kind} in the dumps matches {side}, so nothing was removed"
                problems.append(problem_at(line, message))
    raise_problems(problems)


def _resolve_takedowns(
    build: BuildContext, takedowns: list[Correction], pairs: list[Correction], in_dumps: set[KindAndSide]
) -> tuple[list[Correction], dict[int, list[str]]]:
    """Look up what each takedown removes, and store the facts that identify it as the takedown's `fingerprint`.

    Return the updated takedowns and, by a takedown's index, the other people of that name who stay in the graph.
    `pairs` are the `same` and `different` corrections, which widen and narrow a takedown.
    """
    # The fingerprint of a `drop` line is made anew in every build, because its mention's position may have shifted.
    lines = [
        replace(line, fingerprint=exact_fingerprint(line, line.left)) if line.action == "drop" else line
        for line in takedowns
    ]
    resolved = [line for line in lines if line.fingerprint]
    build_trial = partial(_trial_snapshot, build, pairs, resolved)
    resolver = Resolver(build.spark, build.ancestors, in_dumps, build_trial, build.scratch / "resolving")
    namesakes: dict[int, list[str]] = {}
    done: set[tuple[int, str]] = set()

    def new_implied_removals() -> list[tuple[int, Correction]]:
        """Return (takedown's index, removal) for each removal that a `same` line implies and that is not done yet."""
        return [(index, line) for index, line in implied_removals(lines, pairs) if (index, str(line)) not in done]

    # Resolve the lines themselves, and then whatever `same` lines join to their subjects, until nothing is added.
    pending = [(index, line) for index, line in enumerate(lines) if _is_unresolved(line)] or new_implied_removals()
    while pending:
        with step("finding the subjects of the new takedowns"):
            results = resolver.resolve([line for _, line in pending], removals_of(resolved))
        for (index, line), result in zip(pending, results, strict=True):
            lines[index] = with_fingerprint(lines[index], result.fingerprint)
            namesakes.setdefault(index, result.namesakes)
            done.add((index, str(line)))
        pending = new_implied_removals()
    touched = pairs_by_takedown(lines, pairs)
    return [with_exemptions(line, touched[line]) if line.action == "remove" else line for line in lines], namesakes


def _trial_snapshot(build: BuildContext, pairs: Sequence[Correction], takedowns: Sequence[Correction]) -> Snapshot:
    """Build a temporary snapshot from this run's records, in which to look up a takedown that no snapshot has.

    Only the given corrections are applied, and the snapshot is never published.
    """
    info("  the subject of a takedown is in no snapshot yet, so the dumps are linked an extra time to find its records")
    spark, parsed, scratch = build.spark, build.parsed, build.scratch / "trial"
    links, snapshot = scratch / "links", Snapshot(scratch / "snapshot")
    takedowns, _ = write_remaining(parsed_records(spark, parsed), takedowns, links, scratch / "matches")
    records, pairs = remaining_records(spark, parsed, links), applicable_pairs(pairs, takedowns)
    link_all(spark, parsed, records, links, snapshot.evidence, build.parent, pairs, scratch / "link", link_version())
    merge(spark, parsed, links, snapshot, None, 1, MergeSettings(), scratch / "merge")
    return snapshot
