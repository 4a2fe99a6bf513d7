"""What a takedown remembers of its subject, so that it can recognise it under any id and in any source.

Only digests are kept, so the lake holds no removed title or name. They are stored with each snapshot: the values of
`Trait`, and what is digested under each, are part of the lake's format.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from oag.etl.normalize.folding import fold, key
from oag.graph.lake.layout import Json

QUOTED_WORDS = 3


class Trait(StrEnum):
    BLOCKING_KEY = "key"
    """A value that makes a record worth comparing."""
    QUOTE = "quote"
    """Up to `QUOTED_WORDS` words that give it away in unparsed text."""
    SIDE = "side"
    """A way in which a line may name it."""
    EXEMPT_SIDE = "exempt side"
    """What a `different` line sets apart from it."""
    IS_DESCRIBED = "is described"
    """A record of it was seen, so a bare id, which a source may reuse, is no longer enough."""
    ID = "id"
    SHARED_ID = "shared id"
    """An id that something else bears too."""
    OTHER_RECORD = "other record"
    YEAR = "year"
    HAS = "has"
    """A fact about it, such as that it has a DOI or a namesake."""

    # Of a paper.
    RECORD = "record"
    PARSED_RECORD = "parsed record"
    """A snapshot has only the merged title and DOI. This says that the record's own have been seen."""
    SECOND_DOI = "second doi"
    TITLE = "title"
    MAIN_TITLE = "main title"
    TITLE_TYPO = "title typo"
    VERSION = "version"
    PAGE = "page"
    OTHER_VERSION = "other version"

    # Of a person, and the last also of a paper's authors.
    MENTION = "mention"
    FULL_NAME = "full name"
    SHORT_NAME = "short name"
    NAME_TYPO = "name typo"
    GIVEN_NAME = "given name"
    PAPER = "paper"
    LIKELY_PAPER = "likely paper"
    POSITION = "position"
    COAUTHOR = "coauthor"
    AFFILIATION = "affiliation"
    NAMESAKE_PAPER = "namesake paper"
    EXEMPT_POSITION = "exempt position"
    SURNAME = "surname"

    # Of a venue or an institution.
    PRINTED = "printed"


EXEMPTING = (Trait.EXEMPT_SIDE, Trait.EXEMPT_POSITION)


@dataclass(frozen=True)
class Fingerprint:
    digests: frozenset[int] = frozenset()
    ids: frozenset[int] = frozenset()
    """Our own ids of the subject."""
    members: frozenset[tuple[str, str]] = frozenset()
    """The kinds and names under which the id registry knows what was removed."""
    exemptions: frozenset[int] = frozenset()
    """The digests that follow from `different` lines. Each build finds them anew, since a line may be revoked."""

    def has(self, trait: Trait, *values: object) -> bool:
        return key(trait, *values) in (self.exemptions if trait in EXEMPTING else self.digests)

    def has_any(self, trait: Trait, values: Iterable[object]) -> bool:
        return any(self.has(trait, value) for value in values)

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(
            self.digests | other.digests,
            self.ids | other.ids,
            self.members | other.members,
            self.exemptions | other.exemptions,
        )

    def as_json(self) -> Json:
        stored = {"digests": _as_text(self.digests), "exemptions": _as_text(self.exemptions)}
        return stored | {"ids": sorted(self.ids), "members": sorted(self.members)}

    @classmethod
    def from_json(cls, stored: Json) -> "Fingerprint":
        members = frozenset((kind, name) for kind, name in stored["members"])
        return cls(_from_text(stored["digests"]), frozenset(stored["ids"]), members, _from_text(stored["exemptions"]))


def _as_text(digests: Iterable[int]) -> str:
    return " ".join(f"{one % 2**64:016x}" for one in sorted(digests))


def _from_text(text: str) -> frozenset[int]:
    return frozenset(int.from_bytes(bytes.fromhex(one), signed=True) for one in text.split())


def id_digests(name: str) -> Iterator[int]:
    """Of an id such as `mag:1234`."""
    yield from (key(trait, name) for trait in (Trait.ID, Trait.SIDE, Trait.BLOCKING_KEY))
    yield quote_digest(name.partition(":")[2])


def quote_digest(text: str) -> int:
    return key(Trait.QUOTE, *fold(text).split()[-QUOTED_WORDS:])


def deletions(text: str) -> set[str]:
    """Two texts that are one typing error apart have one of these in common."""
    return {text[:at] + text[at + 1 :] for at in range(len(text) + 1)}
