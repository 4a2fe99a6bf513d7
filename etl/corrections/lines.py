"""The types for one line of a corrections file, and for the mistakes in such lines.

A line has an action, a kind of entity, and one or two *sides*, which name what it is about. A *pair* is a `same` or
`different` line. A *takedown* is a `remove` line, which removes a whole entity, or a `drop` line, which removes only
what its side names.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from oag.errors import InputError
from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold

HEADER = ("action", "kind", "left", "right")
PAIR_ACTIONS = ("same", "different")
TAKEDOWN_ACTIONS = ("remove", "drop")
ACTIONS = (*PAIR_ACTIONS, "revoke", *TAKEDOWN_ACTIONS, "restore")
DIGEST = "digest"
"""The `source` of a side in which a digest replaces a person's name or ORCID."""
MAX_PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class Side:
    """The `left` or `right` cell of a line, parsed.

    It is a source's id (`mag:1234`), a mention (`mag:1234#2`), a name (`text:NeurIPS`) or an id of the graph (`42`).
    """

    source: str | None = None
    source_id: str | None = None
    position: int | None = None
    text: str | None = None
    id: int | None = None
    members: tuple["Side", ...] = field(default=(), compare=False, repr=False)
    """For an id of the graph, the sides that it stood for when the line was first given."""

    def __str__(self) -> str:
        if self.id is not None:
            return str(self.id)
        if self.text is not None:
            return f"text:{self.text}"
        return f"{self.source}:{self.source_id}" + ("" if self.position is None else f"#{self.position}")

    @property
    def folded(self) -> "Side":
        """The side with its text folded (without case, accents or punctuation), so that spellings compare equal."""
        return Side(text=fold(self.text)) if self.text else self

    @property
    def record(self) -> "Side":
        """The side that names the record of a mention."""
        return replace(self, position=None)

    @cached_property
    def digest(self) -> int:
        """A 64-bit digest, which is the same for the side and for its masked form."""
        if self.source == DIGEST:
            return int.from_bytes(bytes.fromhex(self.source_id or ""), signed=True)
        return stable_hash(Trait.SIDE, self.folded)

    def masked(self, kind: str) -> "Side":
        """Return the side as a digest if it reveals who a person is, as a DBLP name or an ORCID does."""
        if kind != "author" or self.position or self.source not in ("dblp", "orcid"):
            return self
        return Side(DIGEST, f"{self.digest % 2**64:016x}")


KindAndSide = tuple[str, Side]
"""A kind of entity, and a side that names an entity of that kind."""


@dataclass(frozen=True)
class Correction:
    """One line of a corrections file."""

    action: str
    kind: str
    left: Side
    right: Side | None
    line: int
    """The line's number in its file."""
    new: bool = True
    """False if the parent snapshot already applied the line. Its records may then have left the dumps."""
    file: str = field(default="corrections", compare=False, repr=False)
    since: str | None = field(default=None, compare=False, repr=False)
    """The name of the first snapshot that applied the line."""
    fingerprint: Fingerprint | None = field(default=None, compare=False, repr=False)
    """For a takedown that a build has applied, what is known about its subject."""
    is_derived: bool = field(default=False, compare=False, repr=False)
    """Whether this is one of the pairs of members into which a line with graph ids was expanded."""

    def __str__(self) -> str:
        """Return a text that is the same for all spellings of the line, and names no person, so it can be logged."""
        return " ".join((self.action, self.kind, *sorted(str(side) for _, side in self.side_keys)))

    @property
    def sides(self) -> list[Side]:
        """The line's `left` cell and, if it has one, its `right` cell."""
        return [side for side in (self.left, self.right) if side]

    @property
    def facts(self) -> Fingerprint:
        """The hashed ids, titles and names of what this line takes down. It is empty if the line has no fingerprint."""
        return self.fingerprint or Fingerprint()

    @cached_property
    def side_keys(self) -> list[KindAndSide]:
        """The kind with each side, normalised so that all the ways of writing one side compare equal."""
        return [(self.kind, side.folded.masked(self.kind)) for side in self.sides]

    def map_sides(self, change: Callable[["Correction", Side], Side]) -> "Correction":
        """Return the line with each side replaced by `change(line, side)`."""
        return replace(self, left=change(self, self.left), right=self.right and change(self, self.right))

    def covers(self, kind: str, side: Side) -> bool:
        """Whether this line takes down what the side names, or the record in which the side is a mention."""
        if self.action not in TAKEDOWN_ACTIONS:
            return False
        if (kind, self.kind) == ("author", "paper") and side.position:
            return self.covers("paper", side.record)
        if kind != self.kind:
            return False
        is_known = side.id in self.facts.ids or side.digest in self.facts.digests
        return side.digest == self.left.digest or (is_known and not self.facts.has(Trait.EXEMPT_SIDE, side.digest))


Problem = tuple[str, int, str]
"""A file, a line number, and what is wrong with that line."""


def problem_at(line: Correction, text: str) -> Problem:
    """Return a `Problem` that is located at the line."""
    return line.file, line.line, text


def raise_problems(problems: Iterable[Problem]) -> None:
    """Raise one `InputError` that lists all the problems, if there are any."""
    messages = [f"{file}, line {line}: {text}" for file, line, text in sorted(set(problems))]
    if len(messages) > 1:
        shown, n_hidden = messages[:MAX_PROBLEMS_SHOWN], len(messages) - MAX_PROBLEMS_SHOWN
        rest = [f"and {n_hidden:,} more"] if n_hidden > 0 else []
        raise InputError("\n  ".join((f"the corrections have {len(messages):,} mistakes:", *shown, *rest)))
    if messages:
        raise InputError(messages[0])


def covering_lines(
    sides: Iterable[KindAndSide], corrections: Iterable[Correction]
) -> dict[KindAndSide, list[Correction]]:
    """Map each of the sides that is taken down to the corrections that take it down, in their order.

    A line is compared only with the sides whose digest or graph id it has, because there may be 100,000 of each.
    """
    sides_by_key = defaultdict(list)
    for kind, side in set(sides):
        for key in {side.digest, side.record.digest, side.id}:
            sides_by_key[key].append((kind, side))
    keys = frozenset(sides_by_key)
    covering: dict[KindAndSide, list[Correction]] = {}
    for line in takedowns_of(corrections):
        shared = (keys & {line.left.digest}) | (keys & line.facts.digests) | (keys & line.facts.ids)
        for named in {named for key in shared for named in sides_by_key[key]}:
            if line.covers(*named):
                covering.setdefault(named, []).append(line)
    return covering


def sides_of(corrections: Iterable[Correction]) -> list[KindAndSide]:
    """Return the sides of all the lines, each with its line's kind."""
    return [(line.kind, side) for line in corrections for side in line.sides]


def removals_of(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the `remove` lines."""
    return [line for line in corrections if line.action == "remove"]


def takedowns_of(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the `remove` and `drop` lines."""
    return [line for line in corrections if line.action in TAKEDOWN_ACTIONS]
