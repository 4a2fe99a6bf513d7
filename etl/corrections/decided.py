"""Add curators' pending decisions to the corrections of a build, and set aside those that cannot apply.

A decision is applied or set aside as a whole. If it contradicts the operator's file, the file wins, and of two
decisions the earlier one wins.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from oag.etl.corrections.lines import Correction, covering_lines, sides_of
from oag.etl.corrections.lookup import Lookup, prefetch_until_found
from oag.etl.corrections.resolving import with_members
from oag.etl.corrections.violations import PairChecker


@dataclass(frozen=True)
class Obstacle:
    """Why a decision cannot apply."""

    reason: str
    """It names no person and quotes no value, because snapshots store it."""
    line: Correction | None = None
    """The line that it contradicts, if any."""


def with_decisions(
    corrections: Sequence[Correction],
    pending: Sequence[Correction],
    file_lines: Sequence[Correction],
    lookups: Sequence[Lookup],
) -> tuple[list[Correction], dict[str, Obstacle]]:
    """Return the corrections followed by the `pending` lines of decisions, and the obstacle of each one left out.

    `corrections` already has the changes of this build's `file_lines`, whose new lines may displace an applied
    decision too. `lookups` are those of the parent and its kept ancestors, newest first.
    """
    obstacles: dict[str, Obstacle] = {}

    def remaining(lines: Sequence[Correction]) -> list[Correction]:
        return [line for line in lines if line.decision not in obstacles]

    prefetch_until_found(lookups, ((kind, side) for kind, side in sides_of(pending) if side.id is not None))
    covering, lines = covering_lines(sides_of(pending), corrections), list(corrections)
    for line in pending:
        takedowns = [takedown for side in sides_of([line]) for takedown in covering.get(side, ())]
        try:
            _check_alone(line, takedowns, file_lines)
            lines.append(_resolved(line, lookups, takedowns))
        except ValueError as error:
            obstacles.setdefault(str(line.decision), Obstacle(str(error)))
    if not lookups or not any(line.decision for line in lines):
        return remaining(lines), obstacles

    def settle(groups: Iterator[Sequence[Correction]]) -> bool:
        """Set aside the latest decision of each group of contradictory lines. Return whether there was any."""
        count = len(obstacles)
        for group in groups:
            decided = [line for line in group if line.decision]
            if decided and any(line.new for line in group) and not any(line.decision in obstacles for line in group):
                loser = max(decided, key=lambda line: (line.new, line.decision))
                other = max((line for line in group if line is not loser), key=lambda line: line.decision or "")
                obstacles[str(loser.decision)] = _contradiction(other)
        return len(obstacles) > count

    settle(_clashes_by_entity([line for line in remaining(lines) if line.new], lookups[0]))
    settle(_shared_orcids([line for line in remaining(lines) if line.new], lookups[0]))
    for kind in sorted({line.kind for line in remaining(lines) if line.right and line.new}):
        pairs = [line for line in remaining(lines) if line.right and line.kind == kind]
        if len(pairs) > 1 and any(line.decision for line in pairs):
            checker = PairChecker(lookups[0], kind, pairs)
            while settle(checker.violations(remaining(pairs))):
                pass
    return remaining(lines), obstacles


def _check_alone(line: Correction, takedowns: Sequence[Correction], file_lines: Sequence[Correction]) -> None:
    """Raise `ValueError` if the file undoes a decision's line, or if the line is about something taken down."""
    # A `set` line that the file only repeats is older than the decision. A new one is found by `_clashes_by_entity`.
    if undoing := next((other for other in file_lines if other.action != "set" and other.undoes(line)), None):
        raise ValueError(f"the corrections file has `{undoing}`")
    if line.action != "remove" and (takedowns or (line.value and line.value.text is None)):
        raise ValueError("what it names has been taken down")


def _resolved(line: Correction, lookups: Sequence[Lookup], takedowns: Sequence[Correction]) -> Correction:
    """Return a decision's line with the members of its graph ids, or raise `ValueError`."""
    searched = lookups if line.action == "remove" else lookups[:1]
    for side in () if takedowns else line.sides:
        if side.id is not None and not any(lookup.ids(line.kind, side) for lookup in searched):
            raise ValueError(f"{line.kind} {side} is no longer in the graph")
    return with_members(line, lookups, takedowns)


def _contradiction(other: Correction) -> Obstacle:
    name = f"decision {other.decision}" if other.decision else f"the correction `{other}`"
    return Obstacle(f"it contradicts {name}", other)


def _shared_orcids(new_lines: Sequence[Correction], parent: Lookup) -> Iterator[tuple[Correction, Correction]]:
    """Yield the new lines that give one ORCID to two authors."""
    lines_of = defaultdict(list)
    for line in new_lines:
        if line.value and line.value.column == "orcid" and line.value.text:
            lines_of[line.value.text].append(line)
    for lines in lines_of.values():
        for first, second in combinations(lines, 2):
            if parent.ids("author", first.left) != parent.ids("author", second.left):
                yield first, second


def _clashes_by_entity(new_lines: Sequence[Correction], parent: Lookup) -> Iterator[tuple[Correction, Correction]]:
    """Yield the new lines that give one column two values, or that regroup an entity which another line takes down.

    A takedown removes the entity as the parent has it, so it would not follow a merge, or spare a part split off.
    """
    if not any(line.decision for line in new_lines):
        return
    relevant = [line for line in new_lines if line.action in ("set", "remove", "same", "split")]
    parent.prefetch(sides_of(relevant))
    lines_of = defaultdict(list)
    for line in relevant:
        ids = {entity_id for kind, side in sides_of([line]) for entity_id in parent.ids(kind, side)}
        if line.kind == "paper" and line.action == "remove" and ids:
            ids = set(parent.versions({0: sorted(ids)})[0])
        for entity_id in ids:
            lines_of[entity_id].append(line)
    for lines in lines_of.values():
        for first, second in combinations(lines, 2):
            one, other = first.value, second.value
            has_two_values = one and other and one.column == other.column and one.digest != other.digest
            changes_removed = first.action == "remove" and second.action != "remove"
            if has_two_values or changes_removed or (first.right and second.action == "remove"):
                yield first, second
