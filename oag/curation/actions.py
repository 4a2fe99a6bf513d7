"""What a curator can decide. Each function checks its arguments against a snapshot, and returns a `Proposal`.

A *member* is the first name of one of the linker's items, as `oag explain` lists it: a record of a paper, a mention of
an author, or a source id or name of a venue or an institution.
"""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from oag.errors import InputError
from oag.etl.corrections.items import Item, items_named, items_of_entity, links_within, side_of_member
from oag.etl.corrections.lines import Correction, Side
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.resolving import with_members
from oag.etl.corrections.values import SETTABLE_COLUMNS, Value, parse_value
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.entities import LINKED_KINDS, NAME_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import MAX_ID

__all__ = [
    "SETTABLE_COLUMNS", "Proposal", "judge_link", "keep_apart", "merge", "move_paper", "set_value", "split",
    "take_down",
]  # fmt: skip
QUOTED_COLUMNS = ("year", "kind", "retracted", "country", "issn", "ror")
"""The columns whose values a summary may quote, because they are not names and do not identify a person."""


@dataclass(frozen=True)
class Proposal:
    """A decision that has not been recorded yet."""

    action: str
    """`merge`, `keep_apart`, `split`, `move`, `set`, `take_down` or `confirm`."""
    kind: str
    entity_ids: list[int]
    """The entities of that kind which it concerns."""
    lines: list[Correction]
    summary: str
    """A description of a few words, which has ids but no names."""


def merge(snapshot: Snapshot, kind: str, first_id: int, second_id: int) -> Proposal:
    """Propose that two entities become one."""
    with _reading(snapshot, kind) as lookup:
        ids = _two_entities(lookup, kind, first_id, second_id)
        line = _pair("same", kind, Side(id=ids[0]), Side(id=ids[1]))
        return _checked(lookup, Proposal("merge", kind, ids, [line], f"Merge {ids[0]} and {ids[1]}"))


def keep_apart(snapshot: Snapshot, kind: str, first_id: int, second_id: int) -> Proposal:
    """Propose that two entities that are separate today stay so."""
    with _reading(snapshot, kind) as lookup:
        ids = _two_entities(lookup, kind, first_id, second_id)
        line = _pair("different", kind, Side(id=ids[0]), Side(id=ids[1]))
        return _checked(lookup, Proposal("keep_apart", kind, ids, [line], f"Keep {ids[0]} and {ids[1]} apart"))


def split(snapshot: Snapshot, kind: str, entity_id: int, members: list[str]) -> Proposal:
    """Propose that these members become one entity, and that the others stay together. The larger part keeps the id."""
    with _reading(snapshot, kind) as lookup:
        entity_id = _live_id(lookup, kind, entity_id)
        items = items_of_entity(lookup, kind, entity_id)
        if not members:
            raise ValueError("choose at least one member to split off")
        return _split(lookup, kind, entity_id, items, _first_names(kind, entity_id, items, members))


def judge_link(snapshot: Snapshot, kind: str, entity_id: int, left: str, right: str, is_same: bool) -> Proposal:
    """Propose to confirm the link between two members of an entity, or to split the entity between them.

    In a split, each other member goes with the one to which it is more strongly linked.
    """
    with _reading(snapshot, kind) as lookup:
        entity_id = _live_id(lookup, kind, entity_id)
        items = items_of_entity(lookup, kind, entity_id)
        (left,), (right,) = (_first_names(kind, entity_id, items, [member]) for member in (left, right))
        if left == right:
            raise ValueError(f"both ends of this link are called {left}, so a correction cannot tell them apart")
        if not is_same:
            part = _side_of_cut(items, links_within(lookup, kind, items), left, right)
            return _split(lookup, kind, entity_id, items, part)
        others = items_named(lookup, kind, (left, right)) if kind in NAME_LINKED_KINDS else []
        if other := next((item.entity_id for item in others if item.entity_id != entity_id), None):
            raise ValueError(f"{kind} {other} has one of these names too, so confirming the link would merge it in")
        line = _pair("same", kind, side_of_member(kind, left), side_of_member(kind, right))
        return Proposal("confirm", kind, [entity_id], [line], f"Confirm a link within {entity_id}")


def move_paper(snapshot: Snapshot, paper_id: int, from_author_id: int, to_author_id: int | None) -> Proposal:
    """Propose that one author's place on a paper goes to another author, or with None to a new person."""
    with _reading(snapshot, "author") as lookup:
        paper_id, source = _live_id(lookup, "paper", paper_id), _live_id(lookup, "author", from_author_id)
        if not (mentions := _mentions_on(lookup, paper_id, source)):
            raise ValueError(f"author {source} is not an author of paper {paper_id}")
        items = items_of_entity(lookup, "author", source)
        moved = [side_of_member("author", item.members[0]) for item in items if not mentions.isdisjoint(item.members)]
        lines = [_pair("split", "author", Side(id=source), Side.listing(moved))] if len(moved) < len(items) else []
        ids = [source] if to_author_id is None else _two_entities(lookup, "author", source, to_author_id)
        for target in ids[1:]:
            if _mentions_on(lookup, paper_id, target):
                raise ValueError(f"author {target} is already an author of paper {paper_id}")
            lines += [_pair("same", "author", side, Side(id=target)) for side in moved]
        if not lines:
            raise ValueError(f"paper {paper_id} is the only paper of author {source}, so it already has its own person")
        summary = f"Move paper {paper_id} from {source} to {ids[1] if ids[1:] else 'a new person'}"
        return _checked(lookup, Proposal("move", "author", ids, lines, summary))


def set_value(snapshot: Snapshot, kind: str, entity_id: int, column: str, value: str) -> Proposal:
    """Propose a value for one of the `SETTABLE_COLUMNS`. An empty value clears the column."""
    with _reading(snapshot, kind) as lookup:
        entity_id, parsed = _live_id(lookup, kind, entity_id), parse_value(kind, column, value)
        if parsed.text is None:
            raise ValueError(f"{parsed.column} cannot be set to a digest")
        line = Correction("set", kind, Side(id=entity_id), None, 0, value=parsed)
        return Proposal("set", kind, [entity_id], [line], _describe_value(parsed))


def take_down(snapshot: Snapshot, kind: str, entity_id: int) -> Proposal:
    """Propose to remove an entity from the graph, and to keep it out of later builds."""
    with _reading(snapshot, kind) as lookup:
        entity_id = _live_id(lookup, kind, entity_id)
        line = Correction("remove", kind, Side(id=entity_id), None, 0)
        return Proposal("take_down", kind, [entity_id], [line], f"Take down {entity_id}")


@contextmanager
def _reading(snapshot: Snapshot, kind: str) -> Iterator[Lookup]:
    """Open a connection that no other thread has, and report a `ValueError` of the block as the user's mistake."""
    if kind not in LINKED_KINDS:
        raise InputError(f"the kind is {kind!r}, and must be one of {', '.join(LINKED_KINDS)}")
    lookup = Lookup(snapshot)
    with closing(lookup.db):
        try:
            yield lookup
        except ValueError as error:
            raise InputError(str(error)) from None


def _live_id(lookup: Lookup, kind: str, entity_id: int) -> int:
    """Return the id of an entity, after any redirect."""
    if not 0 < entity_id <= MAX_ID or not (ids := lookup.ids(kind, Side(id=entity_id))):
        raise ValueError(f"snapshot {lookup.snapshot.name} has no {kind} {entity_id}")
    return ids[0]


def _two_entities(lookup: Lookup, kind: str, first_id: int, second_id: int) -> list[int]:
    ids = [_live_id(lookup, kind, first_id), _live_id(lookup, kind, second_id)]
    if ids[0] == ids[1]:
        raise ValueError(f"both are {kind} {ids[0]}: choose two different {TABLE_OF[kind]}")
    return ids


def _pair(action: str, kind: str, left: Side, right: Side) -> Correction:
    return Correction(action, kind, left, right, 0)


def _checked(lookup: Lookup, proposal: Proposal) -> Proposal:
    """Return the proposal if a build on this snapshot could resolve its lines."""
    for line in proposal.lines:
        with_members(line, [lookup])
    return proposal


def _first_names(kind: str, entity_id: int, items: list[Item], members: Collection[str]) -> set[str]:
    """Return the first name of each member's item. An author's item may be given by any of its mentions."""
    first_name = {item.members[0]: item.members[0] for item in items}
    if kind == "author":
        aliases = ((name, item.members[0]) for item in items for name in item.members)
        first_name |= {name: first for name, first in aliases if side_of_member(kind, name).position}
    if unknown := set(members) - first_name.keys():
        raise ValueError(f"{min(unknown)} is not a member of {kind} {entity_id}")
    return {first_name[member] for member in members}


def _split(lookup: Lookup, kind: str, entity_id: int, items: list[Item], part: set[str]) -> Proposal:
    """Propose a split. Its line lists the smaller part, whichever the curator chose."""
    if not (rest := {item.members[0] for item in items} - part):
        raise ValueError(f"nothing would remain of {kind} {entity_id}: choose only some of its members")
    leaving = Side.listing(side_of_member(kind, name) for name in min(part, rest, key=len))
    summary = f"Split {len(part):,} of {len(part) + len(rest):,} members off {entity_id}"
    line = _pair("split", kind, Side(id=entity_id), leaving)
    return _checked(lookup, Proposal("split", kind, [entity_id], [line], summary))


def _side_of_cut(items: list[Item], links: list[tuple[int, int, float]], left: str, right: str) -> set[str]:
    """Return the members that go with `left`, if the links are applied from the strongest but never join the two."""
    name = {item.id: item.members[0] for item in items}
    group = {member: {member} for member in name.values()}
    for first, second, _ in links:
        larger, smaller = sorted((group[name[first]], group[name[second]]), key=len, reverse=True)
        if larger is not smaller and not all(end in larger or end in smaller for end in (left, right)):
            larger |= smaller
            group |= dict.fromkeys(smaller, larger)
    return group[left]


def _mentions_on(lookup: Lookup, paper_id: int, author_id: int) -> set[str]:
    """Return an author's mentions in the records of a paper."""
    query = """
        SELECT source || ':' || source_id || '#' || position
        FROM mentions JOIN paper_sources USING (source, source_id) WHERE paper_id = ? AND author_id = ?
    """
    return {mention for (mention,) in lookup.db.execute(query, [paper_id, author_id]).fetchall()}


def _describe_value(value: Value) -> str:
    if not value.text:
        return f"Clear {value.column}"
    return f"Set {value.column} to {value.text}" if value.column in QUOTED_COLUMNS else f"Set {value.column}"
