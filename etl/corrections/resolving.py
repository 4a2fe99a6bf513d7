"""Check the graph ids in a new correction against the parent snapshot, and attach what each id stands for."""

from collections.abc import Sequence
from dataclasses import replace

from oag.etl.corrections.items import items_named, items_of_entity, member_name, side_of_member
from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.lookup import Lookup
from oag.graph.schema.entities import NAME_LINKED_KINDS


def with_members(line: Correction, lookups: Sequence[Lookup], related: Sequence[Correction] = ()) -> Correction:
    """Check the graph ids in a correction and, in a pair, attach what each id consists of today.

    These members are source ids, mentions or names, such as `mag:1234`, which the linker uses in place of ids. A line
    that reverses one of the `related` earlier lines takes that line's members instead. Raise `ValueError` if an id
    cannot be used.
    """
    reversed_sides = {side: side for old in related if old.right and line.undoes(old) for side in old.sides}

    def resolve_side(side: Side) -> Side:
        """Check that a side's graph id exists and, in a pair, attach its current source ids, mentions or names."""
        if side in reversed_sides:
            return reversed_sides[side]  # Equal to `side`, but with members.
        if side.id is None or any(old.covers(line.kind, side) for old in related):
            return side
        searched = lookups if line.action == "remove" else lookups[:1]  # Only an older snapshot may have the subject.
        if not (ids := next(filter(None, (lookup.ids(line.kind, side) for lookup in searched)), None)):
            where = f"snapshot {lookups[0].snapshot.name}" if lookups else "a lake without a snapshot"
            raise ValueError(f"{where} has no {line.kind} {side}; a source's id is written as in mag:{side}")
        if not line.right:
            return side
        if line.action == "split":
            return replace(side, members=_remaining_members(lookups[0], line.kind, ids[0], line.right))
        if not (members := lookups[0].members(line.kind, ids[0])):
            raise ValueError(f"{line.kind} {side} has no source id or name of its own: write it as text:name")
        return replace(side, members=tuple(members))

    left, right = resolve_side(line.left), line.right and resolve_side(line.right)
    if line.action == "different" and right and set(left.members) & set(right.members):
        advice = "name two of the records that `oag explain` lists"
        raise ValueError(f"{left} and {right} are now one {line.kind}: {advice}")
    if line.value and lookups and len(ids := lookups[0].ids(line.kind, left)) > 1:
        raise ValueError(f"{left} is the id of {len(ids):,} different {line.kind}s: name one by its {line.kind}_id")
    return replace(line, left=left, right=right)


def _remaining_members(lookup: Lookup, kind: str, entity_id: int, part: Side) -> tuple[Side, ...]:
    """Return the members that stay in an entity when `part` is split off. Raise `ValueError` if it cannot be.

    Items of a venue or an institution may share their later names, so only an item's first name counts. Even that may
    occur in another entity too, and must not draw it in.
    """
    name_count = 1 if kind in NAME_LINKED_KINDS else None
    items, leaving = items_of_entity(lookup, kind, entity_id), set(map(member_name, part.parts or (part,)))
    if unknown := leaving.difference(name for item in items for name in item.members[:name_count]):
        raise ValueError(f"{min(unknown)} is not one of the members of {kind} {entity_id} that `oag explain` lists")
    staying = {item.members[0] for item in items if leaving.isdisjoint(item.members[:name_count])}
    is_unique = kind == "paper" or all(side.position for side in part.parts or (part,))
    others = [] if is_unique else items_named(lookup, kind, leaving | staying)
    shared = {
        name: item.entity_id for item in others if item.entity_id != entity_id for name in item.members[:name_count]
    }
    if ambiguous := leaving & shared.keys():
        raise ValueError(f"{min(ambiguous)} cannot be split off, since {kind} {shared[min(ambiguous)]} has it too")
    if not (staying := staying - shared.keys()):
        raise ValueError(f"nothing would remain of {kind} {entity_id}: split off only some of its members")
    return tuple(side_of_member(kind, name) for name in sorted(staying))
