"""Greedy clustering that honours vetoes: the best link first, unless anything on one side excludes the other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

from oag.etl.link.linker import FORCED

JOINED = "joined"
TIE = "another candidate fits as well"

Marks = Sequence[tuple[str, str]]
Objection = Callable[[list[int], list[int]], str | None]
"""Why two lists of items cannot be one cluster, or None."""
Link = tuple[int, int, float]
_NONE: frozenset[str] = frozenset()


class Clusters:
    """Union-find over items 0..n-1, in which every cluster knows its members and their marks."""

    def __init__(self, marks: Sequence[Marks], objection: Objection | None = None) -> None:
        self.root = list(range(len(marks)))
        self._objection = objection
        self._members: dict[int, list[int]] = {}
        """Of the clusters of more than one."""
        by_label = cache(_by_label)
        self._marks = {item: by_label(tuple(marks[item])) for item in compress(self.root, marks)}
        """Of the clusters that have any. Like marks are one object, so none is changed in place."""

    def marked(self) -> list[int]:
        """The roots of the clusters that bear a mark."""
        return list(self._marks)

    def veto(self, first: int, second: int) -> str | None:
        """Why the clusters of two items must stay apart, or None."""
        a, b = self.root[first], self.root[second]
        if a == b:
            return None
        own, other = self._marks.get(a), self._marks.get(b)
        if own and other and own is not other:
            clashes = [label for label in own.keys() & other.keys() if own[label].isdisjoint(other[label])]
            if clashes:
                return min(clashes).partition("|")[0]  # What follows the bar only tells labels of one sort apart.
        return self._objection(self._members.get(a, [a]), self._members.get(b, [b])) if self._objection else None

    def join(self, first: int, second: int) -> None:
        root = self.root
        a, b = root[first], root[second]
        if a == b:
            return
        many, few = self._members.pop(a, None) or [a], self._members.pop(b, None) or [b]
        if len(many) < len(few):
            a, b, many, few = b, a, few, many
        for item in few:
            root[item] = a
        many += few
        self._members[a] = many
        other = self._marks.pop(b, None)
        if other and (own := self._marks.setdefault(a, other)) is not other:
            self._marks[a] = own | {label: values | own.get(label, _NONE) for label, values in other.items()}


def _by_label(marks: Marks) -> dict[str, frozenset[str]]:
    values: dict[str, frozenset[str]] = {}
    for label, value in marks:
        values[label] = values.get(label, _NONE) | {value}
    return values


def decide(clusters: Clusters, links: Sequence[Link], tie_margin: float) -> list[str]:
    """Apply the links, best first and then in item order, and say of each what became of it."""
    neighbours: dict[int, list[tuple[int, float]]] = defaultdict(list)
    if tie_margin:
        for left, right, score in links:
            neighbours[left].append((right, score))
            neighbours[right].append((left, score))

    def has_rival(item: int, partner: int, score: float) -> bool:
        taken = (clusters.root[item], clusters.root[partner])
        return any(
            other_score > score - tie_margin
            and clusters.root[other] not in taken
            and clusters.veto(other, partner)
            and not clusters.veto(other, item)
            for other, other_score in neighbours.get(item, ())
        )

    decisions = [JOINED] * len(links)
    torn: set[int] = set()
    for index in sorted(range(len(links)), key=lambda index: (-links[index][2], links[index][:2])):
        left, right, score = links[index]
        if clusters.root[left] == clusters.root[right]:
            continue
        refusal = None
        if score < FORCED:
            refusal = clusters.veto(left, right)
            undecided = {a for a, b in ((left, right), (right, left)) if not refusal and has_rival(a, b, score)}
            # Two items that might each be either of two things may well be one of each.
            if undecided or (not refusal and {left, right} <= torn):
                torn |= undecided
                refusal = TIE
        if refusal:
            decisions[index] = refusal
        else:
            clusters.join(left, right)
    return decisions
