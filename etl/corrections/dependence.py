"""Find the lines that build on the result of an applied merge, split or move, and so stand in the way of its undo.

A graph id in a pair stands for the members that the entity had at the time, so the pair would keep that result alive. A
value that was set on a part that was split off would pass to the whole entity.
"""

from collections.abc import Collection, Iterator, Sequence

from oag.etl.corrections.items import items_named, member_name
from oag.etl.corrections.lines import Correction, sides_of
from oag.etl.corrections.lookup import Lookup
from oag.graph.schema.entities import NAME_LINKED_KINDS


def dependent_lines(lookup: Lookup, applied: Sequence[Correction], later: Sequence[Correction]) -> list[Correction]:
    """Return the `later` lines that build on the `applied` lines of one decision, in a snapshot that has those."""
    regrouping = [line for line in applied if line.action in ("same", "split") and _graph_ids(line)]
    if not regrouping:
        return []
    kind, earlier_ids = regrouping[0].kind, {entity_id for line in regrouping for entity_id in _graph_ids(line)}

    def may_depend(line: Correction) -> bool:
        if line.action == "set":  # A value stays with its id, if the entity had that id before.
            return not _graph_ids(line) <= earlier_ids
        if line.action == "remove":
            return line.new
        return line.action == "same" or bool(line.right and _graph_ids(line))

    if not (candidates := [line for line in later if line.kind == kind and may_depend(line)]):
        return []
    lookup.prefetch(sides_of([*regrouping, *candidates]))
    results = set(_resulting_entities(lookup, kind, regrouping))
    return [line for line in candidates if any(results.intersection(lookup.ids(*side)) for side in sides_of([line]))]


def lines_after(decision: str, corrections: Sequence[Correction]) -> list[Correction]:
    """Return those of a snapshot's corrections that came in a later build than an applied decision."""
    index, since = next((i, line.since) for i, line in enumerate(corrections) if line.decision == decision)
    return [line for line in corrections[index:] if line.since != since]


def built_on_undone(
    lookup: Lookup, corrections: Sequence[Correction], undone: Collection[str], new_lines: Sequence[Correction]
) -> dict[str, str]:
    """Map each new decision that builds on one of the `undone` decisions among a snapshot's corrections to that one."""
    return {
        str(line.decision): decision
        for decision in sorted(undone)
        for line in dependent_lines(lookup, [old for old in corrections if old.decision == decision], new_lines)
    }


def _graph_ids(line: Correction) -> set[int]:
    return {side.id for side in line.sides if side.id is not None}


def _resulting_entities(lookup: Lookup, kind: str, lines: Sequence[Correction]) -> Iterator[int]:
    """Yield the entities that the lines name, and those into which they have split members off."""
    yield from (entity_id for side in sides_of(lines) for entity_id in lookup.ids(*side))
    if kind in NAME_LINKED_KINDS and (names := {member_name(side) for _, side in sides_of(lines) if side.id is None}):
        yield from (item.entity_id for item in items_named(lookup, kind, names) if item.members[0] in names)
