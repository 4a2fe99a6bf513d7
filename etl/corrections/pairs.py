"""Prepare the `same`, `different` and `split` lines for the linker, and apply them to the takedowns that they touch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from oag.etl.corrections.fingerprint import Trait
from oag.etl.corrections.lines import DIGEST, Correction, Side, covering_lines, sides_of
from oag.etl.corrections.reading import MAX_POSITION
from oag.etl.kernels.hashing import stable_hash


def expand_to_members(line: Correction) -> Iterator[Correction]:
    """Expand a pair with graph ids into `same` or `different` lines between their source ids, mentions or names.

    The derived pairs are not `new`, because any of the members may have left the dumps since. Those of a `split` line
    have the part that leaves on their left.

    Any other line is yielded as it is.
    """
    if line.right is None or all(side.id is None for side in line.sides):
        yield line
        return
    (lefts, rights), action = (side.expanded for side in line.sides), line.action
    if action == "split":  # No member is in every pair, so a member that is taken down takes few others along.
        pairs = list(islice(zip(cycle(rights), cycle(lefts)), max(len(lefts), len(rights))))
        action = "different"
    else:
        pairs = [(lefts[0], right) for right in rights] + [(left, rights[0]) for left in lefts[1:]]
    yield from (replace(line, action=action, left=a, right=b, new=False, origin=line) for a, b in pairs if a != b)


def applicable_pairs(pairs: Sequence[Correction], takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the `same` and `different` lines, except those that name something taken down or no longer findable."""
    taken_down = covering_lines(sides_of(pairs), takedowns)

    def is_gone(kind: str, side: Side) -> bool:
        """Return whether a side is taken down, masked, an unexpanded graph id, or a mention that has left its list."""
        is_unusable = side.source == DIGEST or side.id is not None or (side.position or 0) > MAX_POSITION
        return is_unusable or (kind, side) in taken_down

    return [line for line in pairs if not any(is_gone(line.kind, side) for side in line.sides)]


def pairs_by_takedown(
    takedowns: Sequence[Correction], pairs: Sequence[Correction]
) -> dict[Correction, list[Correction]]:
    """Map each takedown to the pairs with a side that it would cover if it had no exemptions."""
    covering = covering_lines(sides_of(pairs), map(_without_exemptions, takedowns) if pairs else ())
    touched: dict[Correction, list[Correction]] = {takedown: [] for takedown in takedowns}
    for line in pairs:
        for takedown in {takedown for side in sides_of([line]) for takedown in covering.get(side, ())}:
            touched[takedown].append(line)
    return touched


def _without_exemptions(takedown: Correction) -> Correction:
    return replace(takedown, fingerprint=replace(takedown.facts, exemptions=frozenset()))


def with_exemptions(takedown: Correction, pairs: Sequence[Correction]) -> Correction:
    """Return the takedown, changed to spare whatever the current `different` lines distinguish from what it removes.

    If the takedown covers both sides of such a line, the right side is exempted, unless it is the takedown's own side.
    But a split or a decision spares nothing that the takedown covers, since its members may have been regrouped since.
    """
    takedown, exempt = _without_exemptions(takedown), set()
    for line in pairs:
        covered = [side for side in line.sides if takedown.covers(line.kind, side)]
        if len(covered) == 2 and (line.decision or (line.origin and line.origin.action == "split")):
            continue
        if (line.action, line.kind) == ("different", takedown.kind) and line.right and covered:
            subject = takedown.left if takedown.left.digest == line.right.digest else covered[0]
            others = (side for side in line.sides if side.digest != subject.digest)
            exempt |= {stable_hash(Trait.EXEMPT_SIDE, side.digest) for side in others}
    return replace(takedown, fingerprint=replace(takedown.facts, exemptions=frozenset(exempt)))


def implied_removals(takedowns: Sequence[Correction], pairs: Sequence[Correction]) -> Iterator[tuple[int, Correction]]:
    """Yield a `remove` line for each side that a new `same` line joins to a removed subject.

    Each comes with the index of the takedown that it extends.
    """
    joins = [line for line in pairs if line.action == "same" and line.since is None and not line.decision]
    new_joins = pairs_by_takedown(takedowns, joins)
    for index, takedown in enumerate(takedowns):
        for line in (
            line for line in new_joins[takedown] if line.kind == takedown.kind and takedown.action == "remove"
        ):
            others = [side for side in line.sides if not takedown.covers(line.kind, side)]
            if len(others) == 1:
                yield index, replace(line, action="remove", left=others[0], right=None, new=True)
