"""The types for one line of a corrections file, and for the mistakes in such lines.

A line has an action, a kind of entity, and one or two *sides*, which name what it is about. A *pair* is a `same`,
`different` or `split` line. A *takedown* is a `remove` line, which removes a whole entity, or a `drop` line, which
removes only what its side names. A `set` line has one side and a value.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from oag.errors import InputError
from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.values import Value
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold

HEADER = ("action", "kind", "left", "right")
PAIR_ACTIONS = ("same", "different", "split")
TAKEDOWN_ACTIONS = ("remove", "drop")
ACTIONS = (*PAIR_ACTIONS, "set", "revoke", *TAKEDOWN_ACTIONS, "restore")
DIGEST = "digest"
"""The `source` of a side in which a digest replaces a person's name or ORCID."""
LINKER_SOURCES = ("ror", "registry", "name")
"""The `source` of sides that name a registry's organisation or a parsed address. These need not be in any record."""
MAX_PROBLEMS_SHOWN = 100
PART_SEPARATOR = " | "


@dataclass(frozen=True)
class Side:
    """The `left` or `right` cell of a line, parsed.

    It is a source's id (`mag:1234`), a mention (`mag:1234#2`), a name (`text:NeurIPS`) or an id of the graph (`42`).
    The right side of a `split` line may be a list of these, in `parts`.
    """

    source: str | None = None
    source_id: str | None = None
    position: int | None = None
    text: str | None = None
    id: int | None = None
    parts: tuple["Side", ...] = ()
    members: tuple["Side", ...] = field(default=(), compare=False, repr=False)
    """For an id of the graph, the sides that it stood for when the line was first given."""

    @classmethod
    def listing(cls, sides: Iterable["Side"]) -> "Side":
        """Return the side that names all of these, whatever their order."""
        parts = tuple(sorted(set(sides), key=str))
        return parts[0] if len(parts) == 1 else cls(parts=parts)

    def __str__(self) -> str:
        if self.parts:
            return PART_SEPARATOR.join(map(str, self.parts))
        if self.id is not None:
            return str(self.id)
        if self.text is not None:
            return f"text:{self.text}"
        return f"{self.source}:{self.source_id}" + ("" if self.position is None else f"#{self.position}")

    @property
    def expanded(self) -> tuple["Side", ...]:
        """The members of a graph id, the parts of a list, or else the side alone."""
        return self.members or self.parts or (self,)

    @property
    def folded(self) -> "Side":
        """The side with its text folded (without case, accents or punctuation), so that spellings compare equal."""
        if self.parts:
            return Side.listing(part.folded for part in self.parts)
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
        if self.parts:
            return Side.listing(part.masked(kind) for part in self.parts)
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
    origin: "Correction | None" = field(default=None, compare=False, repr=False)
    """If this is one of the pairs of members into which a line was expanded, that line."""
    value: Value | None = None
    """What a `set` line sets. In a `revoke` line, only its column counts."""
    decision: str | None = None
    """The id of the curator's decision that gave the line. None if a file gave it."""

    def __str__(self) -> str:
        """Return a text that is the same for all spellings of the line, and names no person, so it can be logged."""
        value = self.value and (replace(self.value, text=None) if self.action == "set" else self.value.column)
        sides = sorted(str(side) for _, side in self.side_keys)
        return " ".join((self.action, self.kind, *sides, *([str(value)] if value else [])))

    @property
    def key(self) -> str:
        """What makes a line a repeat. Each decision has its own copy of a line, so that it can be undone alone."""
        return f"{self} by {self.decision}" if self.decision else str(self)

    @property
    def cells(self) -> tuple[str, str, str, str | None]:
        """The line as it is written under `HEADER`."""
        right = self.right or self.value
        return self.action, self.kind, str(self.left), str(right) if right else None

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

    def is_group(self, side: Side) -> bool:
        """Whether a side of this pair stands for a list of an entity's items, each given by its first name."""
        return side.id is not None or self.action == "split"

    def undoes(self, old: "Correction") -> bool:
        """Whether this line restores what `old` takes down, revokes or reverses its pair, or replaces its value."""
        if self.action == "restore":
            return self.kind == old.kind and old.covers(self.kind, self.left)
        if set(self.side_keys) != set(old.side_keys):
            return False
        if self.value and old.value:
            return self.value.column == old.value.column and self.value.digest != old.value.digest
        return old.action in PAIR_ACTIONS and self.action != old.action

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
    """Return the sides of all the lines, each with its line's kind. A list is replaced by its parts."""
    return [(line.kind, part) for line in corrections for side in line.sides for part in side.parts or (side,)]


def removals_of(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the `remove` lines."""
    return [line for line in corrections if line.action == "remove"]


def takedowns_of(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the `remove` and `drop` lines."""
    return [line for line in corrections if line.action in TAKEDOWN_ACTIONS]
