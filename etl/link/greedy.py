"""Greedy constrained clustering: apply the links from the highest score down, and skip any that breaks a constraint."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

from oag.etl.link.linker import MUST_LINK_SCORE

# Two of the decisions that are stored with a link. Any other decision is the text of a veto or the label of a mark.
JOINED = "joined"
TIE = "another candidate fits as well"

Marks = Sequence[tuple[str, str]]
"""An item's marks, each as (label, value)."""
VetoCheck = Callable[[list[int], list[int]], str | None]
"""A function that returns the reason why two lists of items cannot be one cluster, or None."""
Link = tuple[int, int, float]
"""Two items and their match score."""
_EMPTY: frozenset[str] = frozenset()


class Clusters:
    """Union-find over the items 0 to n - 1, which can also say why two clusters must stay apart.

    An item's marks are (label, value) pairs, such as its ORCID. Two clusters conflict if both have a label, but share
    no value for it.
    """

    def __init__(self, marks: Sequence[Marks], veto_check: VetoCheck | None = None) -> None:
        self.root = list(range(len(marks)))
        """For each item, the item that represents its cluster."""
        self._veto_check = veto_check
        self._members: dict[int, list[int]] = {}
        """By root, for the clusters with more than one item."""
        by_label = cache(_values_by_label)
        self._marks = {item: by_label(tuple(marks[item])) for item in compress(self.root, marks)}
        """By root, for the clusters that have marks. Equal marks share one dict, so never change one in place."""

    def marked_roots(self) -> list[int]:
        """Return the representative item of each cluster that has a cannot-link mark, such as an ORCID."""
        return list(self._marks)

    def veto(self, first: int, second: int) -> str | None:
        """Return the reason why the clusters of two items must stay apart, or None."""
        a, b = self.root[first], self.root[second]
        if a == b:
            return None
        marks_a, marks_b = self._marks.get(a), self._marks.get(b)
        if marks_a and marks_b and marks_a is not marks_b:
            clashes = [label for label in marks_a.keys() & marks_b.keys() if marks_a[label].isdisjoint(marks_b[label])]
            if clashes:
                return min(clashes).partition("|")[0]  # The text after the bar is not part of the reason.
        return self._veto_check(self._members.get(a, [a]), self._members.get(b, [b])) if self._veto_check else None

    def join(self, first: int, second: int) -> None:
        """Merge the clusters of two items, without checking for a veto. The larger cluster keeps its root."""
        root = self.root
        a, b = root[first], root[second]
        if a == b:
            return
        larger, smaller = self._members.pop(a, None) or [a], self._members.pop(b, None) or [b]
        if len(larger) < len(smaller):
            a, b, larger, smaller = b, a, smaller, larger
        for item in smaller:
            root[item] = a
        larger += smaller
        self._members[a] = larger
        marks_b = self._marks.pop(b, None)
        if marks_b and (marks_a := self._marks.setdefault(a, marks_b)) is not marks_b:
            self._marks[a] = marks_a | {label: values | marks_a.get(label, _EMPTY) for label, values in marks_b.items()}


def _values_by_label(marks: Marks) -> dict[str, frozenset[str]]:
    """Group (label, value) pairs into a set of values for each label."""
    values: dict[str, frozenset[str]] = {}
    for label, value in marks:
        values[label] = values.get(label, _EMPTY) | {value}
    return values


def apply_links(clusters: Clusters, links: Sequence[Link], tie_margin: float) -> list[str]:
    """Apply the links by descending score, then in item order. Return `JOINED` or the reason for refusing each.

    A link is refused as a `TIE` if one of its items has a rival link whose score is within `tie_margin`.
    """
    neighbours: dict[int, list[tuple[int, float]]] = defaultdict(list)
    if tie_margin:
        for left, right, score in links:
            neighbours[left].append((right, score))
            neighbours[right].append((left, score))

    def has_rival(item: int, partner: int, score: float) -> bool:
        """Return whether `item` could about equally well join a third cluster that excludes its `partner`."""
        roots = (clusters.root[item], clusters.root[partner])
        return any(
            rival_score > score - tie_margin
            and clusters.root[rival] not in roots
            and clusters.veto(rival, partner)
            and not clusters.veto(rival, item)
            for rival, rival_score in neighbours.get(item, ())
        )

    decisions = [JOINED] * len(links)
    ambiguous: set[int] = set()  # The items that have had a rival so far.
    for index in sorted(range(len(links)), key=lambda index: (-links[index][2], links[index][:2])):
        left, right, score = links[index]
        if clusters.root[left] == clusters.root[right]:
            continue
        refusal = None
        if score < MUST_LINK_SCORE and not (refusal := clusters.veto(left, right)):
            with_rival = {a for a, b in ((left, right), (right, left)) if has_rival(a, b, score)}
            # Two ambiguous items do not join each other either, because they may belong to different candidates.
            if with_rival or {left, right} <= ambiguous:
                ambiguous |= with_rival
                refusal = TIE
        if refusal:
            decisions[index] = refusal
        else:
            clusters.join(left, right)
    return decisions
