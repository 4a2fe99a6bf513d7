"""Find the pairs that cannot hold together, by working out which of a snapshot's items each of them names.

`conflicts` compares only the text of lines. This also finds lines that name the same items in different ways, such as
by a graph id and by a mention.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from oag.etl.corrections.items import items_named, member_name
from oag.etl.corrections.lines import Correction
from oag.etl.corrections.lookup import Lookup
from oag.etl.corrections.splits import Named, released_items
from oag.graph.schema.entities import NAME_LINKED_KINDS

Sides = dict[str, set[int]]
"""The items on the `left` and on the `right` of a line."""


class PairChecker:
    """Checks some of the given pairs of one kind against each other. It queries the snapshot only once."""

    def __init__(self, lookup: Lookup, kind: str, pairs: Sequence[Correction]) -> None:
        names = {member_name(member) for line in pairs for side in line.sides for member in side.expanded}
        self._kind = kind
        self._items: dict[str, list[tuple[int, int]]] = defaultdict(list)
        """For each name, the items that have it, each with the name's index among its `members`."""
        for item in items_named(lookup, kind, names):
            for index, name in enumerate(item.members):
                self._items[name].append((item.id, index))
        for name in names - self._items.keys():  # It may be in the new dumps.
            self._items[name].append((hash(name), 0))

    def violations(self, pairs: Sequence[Correction]) -> Iterator[list[Correction]]:
        """Yield each group of lines that contradict each other. The `pairs` are sorted from the oldest."""
        named = {row for number, line in enumerate(pairs) for row in self._named(number, line)}
        splits_of = defaultdict(list)
        for row in sorted(named):
            if row.side == "right" and pairs[row.number].action == "split":
                splits_of[row.id].append(pairs[row.number])
        for splits in splits_of.values():
            if len(of_one_build := [line for line in splits if line.since == splits[-1].since]) > 1:
                yield of_one_build

        _, dropped = released_items(pairs, (row for row in named if row.id in splits_of))
        sides: list[Sides] = [{"left": set(), "right": set()} for _ in pairs]
        for row in named - dropped:
            sides[row.number][row.side].add(row.id)
        for row in sorted(dropped):  # A split that takes away a whole side of a merge reverses that merge.
            if pairs[row.number].action == "same" and not sides[row.number][row.side]:
                yield [pairs[row.number], splits_of[row.id][-1]]

        joined = {number: both["left"] | both["right"] for number, both in enumerate(sides)}
        joins = _Joins({number: items for number, items in joined.items() if pairs[number].action == "same"})
        for line, both in zip(pairs, sides, strict=True):
            left, right = both["left"] - both["right"], both["right"] - both["left"]
            if line.action != "same" and (chain := joins.chain(left, right)):
                yield [line, *(pairs[number] for number in chain)]

    def _named(self, number: int, line: Correction) -> Iterator[Named]:
        for name, side in zip(("left", "right"), line.sides, strict=True):
            by_first_name = self._kind in NAME_LINKED_KINDS and line.is_group(side)
            found = (item for member in side.expanded for item in self._items[member_name(member)])
            yield from (Named(item, number, name) for item, index in found if not (index and by_first_name))


class _Joins:
    """The graph in which each `same` line, given by its number, connects the items that it names."""

    def __init__(self, items_of: dict[int, set[int]]) -> None:
        self._items_of, self._lines_of = items_of, defaultdict[int, list[int]](list)
        for number, items in items_of.items():
            for item in items:
                self._lines_of[item].append(number)

    def chain(self, starts: set[int], ends: set[int]) -> list[int]:
        """Return the fewest lines that join one of the `starts` to one of the `ends`, or an empty list."""
        chains = {number: [number] for item in starts for number in self._lines_of.get(item, ())}
        queue = deque(sorted(chains))
        while queue:
            number = queue.popleft()
            if not ends.isdisjoint(self._items_of[number]):
                return chains[number]
            for other in sorted({other for item in self._items_of[number] for other in self._lines_of[item]}):
                if other not in chains:
                    chains[other] = [*chains[number], other]
                    queue.append(other)
        return []
