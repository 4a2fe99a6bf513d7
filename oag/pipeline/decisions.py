"""Work out a build's corrections from its parent's, the operator's file and the journal of curators' decisions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from oag.etl.corrections.decided import with_decisions
from oag.etl.corrections.dependence import built_on_undone
from oag.etl.corrections.in_force import UNDO_ACTIONS, corrections_in_force, read_corrections, undo_key
from oag.etl.corrections.journal import Outcomes, lines_of, pending_entries, undos_by_decision
from oag.etl.corrections.lines import LINKER_SOURCES, Correction, KindAndSide, sides_of
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.stored import inherited_corrections, load_corrections
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.lake.rollback import recently_withdrawn
from oag.pipeline.versions import digest
from oag.progress import format_count, info


@dataclass(frozen=True)
class CorrectionPlan:
    """The corrections that a build applies, and what it does with the journal."""

    lines: list[Correction]
    outcomes: Outcomes
    entry_ids: list[str]
    """The decisions and undos that the build acts on. Those made after it began wait for the next build."""

    @property
    def digest_parts(self) -> list[str]:
        """The texts that stand for the corrections in the build's input digest.

        The decisions are represented by their version, which stays the same if a later stage sets one aside.
        """
        file_lines = sorted(str(line) for line in self.lines if not line.decision)
        return [*file_lines, *filter(None, [self.outcomes.version])]


def unapplied_entries(lake: Lake) -> list[Json]:
    """Return the decisions and undos that the current snapshot has not acted on."""
    if not (entries := Journal(lake.decisions).entries()) or not lake.current():
        return []
    current = lake.published()
    return pending_entries(entries, inherited_corrections(current), Outcomes.of(current))


def undone_decisions(lake: Lake) -> set[str]:
    """Return the ids of the decisions that have been undone, whether or not a build had applied them."""
    return set(undos_by_decision(Journal(lake.decisions).entries()))


def plan_corrections(
    lake: Lake, published: Snapshot | None, file: Location | None, entry_ids: Collection[str] | None
) -> CorrectionPlan:
    """Plan the corrections of a build on the current snapshot, or those that would give a `published` one again.

    Only the journal entries in `entry_ids` are considered, or all of them if it is None.
    """
    base = published or (lake.published() if lake.current() else None)
    inherited = inherited_corrections(base, () if published else recently_withdrawn(lake))
    snapshots, outcomes = lake.kept_lineage(published.name if published else None), Outcomes.of(base)
    entries = Journal(lake.decisions).entries() if base and not published else []
    entries = [entry for entry in entries if entry_ids is None or entry["id"] in entry_ids]
    entries = pending_entries(entries, inherited, outcomes)
    undone = {entry["undoes"] for entry in entries if "undoes" in entry}
    earlier = [line for line in inherited if line.decision not in undone]

    spent, lookups = set(outcomes.undo_lines or ()), list(map(Lookup, snapshots))
    lines = corrections_in_force(file, earlier, snapshots, spent)
    reasons = _undone_by_file(earlier, lines)
    lines = [line for line in lines if line.decision not in reasons]
    pending = [line for entry in entries if "lines" in entry for line in lines_of(entry)]
    if undone:  # Such a decision is refused, unless it is made while a build is applying the one that was undone.
        bases = built_on_undone(lookups[0], inherited, undone, [line for line in pending if line.action != "remove"])
        reasons |= {decision: f"it builds on decision {other}, which was undone" for decision, other in bases.items()}
        pending = [line for line in pending if line.decision not in bases]

    file_lines = read_corrections(file)[0] if file else []
    undo_keys = {line: undo_key(line) for line in file_lines if line.action in UNDO_ACTIONS}
    old_undos = {line for line, key in undo_keys.items() if key in spent or outcomes.undo_lines is None}
    lines, obstacles = with_decisions(lines, pending, [line for line in file_lines if line not in old_undos], lookups)
    outcomes = replace(outcomes, undo_lines=sorted({*spent, *undo_keys.values()}))
    reasons |= {decision: obstacle.reason for decision, obstacle in obstacles.items()}
    taken = [entry["id"] for entry in entries]
    if taken or reasons:
        outcomes = replace(outcomes.with_set_aside(reasons), version=digest(outcomes.version, taken, sorted(reasons)))
    return CorrectionPlan(lines, outcomes, taken)


def _undone_by_file(earlier: Sequence[Correction], lines: Sequence[Correction]) -> dict[str, str]:
    """Return a reason for each applied decision of which the file has undone a line."""
    kept = {line.key for line in lines}
    undone = (line for line in earlier if line.key not in kept)
    return {line.decision: f"the corrections file undid `{line}`" for line in undone if line.decision}


def relinked_authors(parent: Snapshot | None, corrections: Sequence[Correction]) -> list[int]:
    """Return the parent's authors that a pair named which is no longer in force.

    The linker tends to keep the parent's authors as they are, so these are linked afresh, or the line would live on.
    """
    if parent is None:
        return []
    kept, lookup = {line.key for line in corrections}, Lookup(parent)
    undone = (line for line in load_corrections(parent.path) if line.key not in kept)
    sides = sides_of(line for line in undone if line.kind == "author" and line.right)
    lookup.prefetch(sides)
    return sorted({author_id for side in sides for author_id in lookup.ids(*side)})


def decisions_without_records(lines: Sequence[Correction], in_dumps: set[KindAndSide]) -> dict[str, str]:
    """Return a reason for each new decision with a pair of which one whole side has left the dumps.

    `lines` are expanded, so each side of such a pair is there if any of its members is.
    """
    is_present: dict[tuple[str, int, int], bool] = defaultdict(bool)
    for line in lines:
        if line.decision and line.right and line.since is None:
            for index, side in enumerate(line.sides):
                is_present[line.decision, line.line, index] |= (
                    side.source in LINKER_SOURCES or (line.kind, side) in in_dumps
                )
    return {key[0]: "what it names is no longer in the dumps" for key, found in is_present.items() if not found}


def report_decisions(corrections: Sequence[Correction], outcomes: Outcomes, parent: Snapshot | None) -> None:
    """Print how many decisions the build applies for the first time, and why it sets others aside."""
    if applied := {line.decision for line in corrections if line.new and line.decision}:
        info(f"  applying {format_count(len(applied), 'new decision')} of curators")
    for decision in sorted(outcomes.set_aside.keys() - Outcomes.of(parent).set_aside.keys()):
        info(f"  decision {decision} is set aside, because {outcomes.set_aside[decision]}")
