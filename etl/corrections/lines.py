"""One correction, and the things that it names."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from oag.errors import InputError
from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.normalize.folding import fold, key

HEADER = ("action", "kind", "left", "right")
PAIR_ACTIONS = ("same", "different")
TAKEDOWN_ACTIONS = ("remove", "drop")
ACTIONS = (*PAIR_ACTIONS, "revoke", *TAKEDOWN_ACTIONS, "restore")
DIGEST = "digest"
"""The source of a side that stands in for a person's name or ORCID."""
PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class Side:
    """A source's id, one name in a record's byline, a printed string, or one of our ids."""

    source: str | None = None
    source_id: str | None = None
    position: int | None = None
    text: str | None = None
    id: int | None = None
    members: tuple["Side", ...] = field(default=(), compare=False, repr=False)
    """For one of our ids, the sides that it stood for when the line was given."""

    def __str__(self) -> str:
        if self.id is not None:
            return str(self.id)
        if self.text is not None:
            return f"text:{self.text}"
        return f"{self.source}:{self.source_id}" + ("" if self.position is None else f"#{self.position}")

    @property
    def folded(self) -> "Side":
        return Side(text=fold(self.text)) if self.text else self

    @property
    def record(self) -> "Side":
        """Of a mention."""
        return replace(self, position=None)

    @cached_property
    def digest(self) -> int:
        if self.source == DIGEST:
            return int.from_bytes(bytes.fromhex(self.source_id or ""), signed=True)
        return key(Trait.SIDE, self.folded)

    def masked(self, kind: str) -> "Side":
        """With a digest in place of an id that says who the person is."""
        if kind != "author" or self.position or self.source not in ("dblp", "orcid"):
            return self
        return Side(DIGEST, f"{self.digest % 2**64:016x}")


Subject = tuple[str, Side]
"""A kind and a side, equal for all spellings of one thing."""


@dataclass(frozen=True)
class Correction:
    action: str
    kind: str
    left: Side
    right: Side | None
    line: int
    new: bool = True
    """False where the parent snapshot obeyed it already, so that its record may since have left the dumps."""
    file: str = field(default="corrections", compare=False, repr=False)
    since: str | None = field(default=None, compare=False, repr=False)
    """The first snapshot that obeyed it."""
    fingerprint: Fingerprint | None = field(default=None, compare=False, repr=False)
    """Of a takedown that a build has applied."""
    is_derived: bool = field(default=False, compare=False, repr=False)
    """Whether it is one of the pairs of members that a line with our ids stands for."""

    def __str__(self) -> str:
        """The same for all spellings of the line, and safe to store or log."""
        return " ".join((self.action, self.kind, *sorted(str(side) for _, side in self.subjects)))

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.left, self.right) if side]

    @cached_property
    def subjects(self) -> list[Subject]:
        return [(self.kind, side.folded.masked(self.kind)) for side in self.sides]

    def covers(self, kind: str, side: Side) -> bool:
        """Whether this is a takedown of the side, or of the record in which the side is a mention."""
        if self.action not in TAKEDOWN_ACTIONS:
            return False
        if (kind, self.kind) == ("author", "paper") and side.position:
            return self.covers("paper", side.record)
        if kind != self.kind or side.digest == self.left.digest:
            return kind == self.kind
        known = self.fingerprint
        if known is None or not (side.id in known.ids or side.digest in known.digests):
            return False
        return not known.has(Trait.EXEMPT_SIDE, side.digest)


Problem = tuple[str, int, str]
"""A file, a line's number, and what is wrong with that line."""


def problem(line: Correction, text: str) -> Problem:
    return line.file, line.line, text


def refuse(problems: Iterable[Problem]) -> None:
    """Report all the problems at once, if there are any."""
    messages = [f"{file}, line {line}: {text}" for file, line, text in sorted(set(problems))]
    if len(messages) > 1:
        rest = [f"and {len(messages) - PROBLEMS_SHOWN:,} more"] * (len(messages) > PROBLEMS_SHOWN)
        heading = f"the corrections have {len(messages):,} mistakes:"
        raise InputError("\n  ".join((heading, *messages[:PROBLEMS_SHOWN], *rest)))
    if messages:
        raise InputError(messages[0])


def removals_of(corrections: Iterable[Correction]) -> list[Correction]:
    return [line for line in corrections if line.action == "remove"]


def takedowns_of(corrections: Iterable[Correction]) -> list[Correction]:
    return [line for line in corrections if line.action in TAKEDOWN_ACTIONS]
