"""The `same` and `different` lines as the linker takes them, and how they bear on takedowns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import DIGEST, Correction, Side
from oag.etl.corrections.reading import LAST_POSITION
from oag.etl.normalize.folding import key


def expanded(line: Correction) -> Iterator[Correction]:
    """A line with our ids stands for pairs of their members, any of which may since have left the dumps."""
    if line.right is None or all(side.id is None for side in line.sides):
        yield line
        return
    lefts, rights = (side.members or (side,) for side in line.sides)
    pairs = [(lefts[0], right) for right in rights] + [(left, rights[0]) for left in lefts[1:]]
    yield from (replace(line, left=a, right=b, new=False, is_derived=True) for a, b in pairs if a != b)


def effective(pairs: Sequence[Correction], takedowns: Sequence[Correction]) -> list[Correction]:
    """The pairs that the linker can obey: those with no side that is taken down or has left its byline."""

    def is_gone(kind: str, side: Side) -> bool:
        is_nameless = side.source == DIGEST or side.id is not None or (side.position or 0) > LAST_POSITION
        return is_nameless or any(one.covers(kind, side) for one in takedowns)

    return [line for line in pairs if not any(is_gone(line.kind, side) for side in line.sides)]


def with_exemptions(takedown: Correction, pairs: Sequence[Correction]) -> Correction:
    """With what today's `different` lines set apart from it. If both sides were taken for it, the right one stays."""
    known = replace(takedown.fingerprint or Fingerprint(), exemptions=frozenset())
    takedown, exempt = replace(takedown, fingerprint=known), set()
    for line in pairs:
        covered = [side for side in line.sides if takedown.covers(line.kind, side)]
        if (line.action, line.kind) == ("different", takedown.kind) and line.right and covered:
            subject = takedown.left if takedown.left.digest == line.right.digest else covered[0]
            exempt |= {key(Trait.EXEMPT_SIDE, side.digest) for side in line.sides if side.digest != subject.digest}
    return replace(takedown, fingerprint=replace(known, exemptions=frozenset(exempt)))


def extensions(takedowns: Sequence[Correction], pairs: Sequence[Correction]) -> Iterator[tuple[int, Correction]]:
    """What a new `same` line joins to a subject: the takedown's place, and a `remove` line for the other side."""
    joins = [line for line in pairs if line.action == "same" and line.since is None]
    for at, takedown in enumerate(takedowns):
        for line in (line for line in joins if line.kind == takedown.kind and takedown.action == "remove"):
            others = [side for side in line.sides if not takedown.covers(line.kind, side)]
            if len(others) == 1:
                yield at, replace(line, action="remove", left=others[0], right=None, new=True)
