"""Decide how a `split` line changes the effect of the lines before it.

A graph id in a line stands for the items that the entity had at the time. If a later `split` takes some of those items
out of the entity, they are *released* from that line. So a paper can be moved away from a person whom a `same` line
merged, without revoking the merge. An item that a line names directly is never released.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oag.etl.corrections.lines import Correction


class Named(NamedTuple):
    """An item of the linker that one side of a line names."""

    id: int
    number: int
    """The index of the line."""
    side: str
    """`left` or `right`. The part that a `split` line takes out is on its right."""


def released_items(lines: Sequence[Correction], named: Iterable[Named]) -> tuple[set[Named], set[Named]]:
    """Return the rows that their line no longer links to others, and those of them that it no longer affects at all.

    `lines` are the pairs as they were given, oldest first. `named` needs only the rows of the items that were split
    off. A released item is still kept apart from what it was kept apart from, unless a `same` line gives it a new home.
    """
    builds = {since: index for index, since in enumerate(dict.fromkeys(line.since for line in lines))}
    age = [builds[line.since] for line in lines]
    rows_by_item = defaultdict(list)
    for row in named:
        rows_by_item[row.id].append(row)

    def releases(split: Named, row: Named) -> bool:
        """Whether one split takes the item out of the side that `row` is of."""
        line = lines[row.number]
        if row.side == "right" and line.action == "split":
            return age[row.number] < age[split.number]
        side = line.left if row.side == "left" else line.right
        return bool(side and side.id is not None) and age[row.number] <= age[split.number]

    unlinked, dropped = set[Named](), set[Named]()
    for rows in rows_by_item.values():
        splits = [row for row in rows if row.side == "right" and lines[row.number].action == "split"]
        released = {row for row in rows if any(releases(split, row) for split in splits)}
        has_new_home = any(lines[row.number].action == "same" for row in rows if row not in released)
        unlinked |= released
        dropped |= {row for row in released if has_new_home or lines[row.number].action == "same"}
    return unlinked, dropped
