"""The *fingerprint* of a takedown: the facts by which its subject is recognised under any id and in any source.

A fact is a `Trait` with some values. Only a 64-bit digest of each fact is kept, so that the lake contains no removed
title or name. Fingerprints are stored in each snapshot, so the values of `Trait`, and what is digested with each, are
part of the lake's format.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.graph.lake.layout import Json

MAX_QUOTE_WORDS = 3


class Trait(StrEnum):
    """The types of fact that a fingerprint records about its subject."""

    BLOCKING_KEY = "key"
    """A value that a record must share with the subject to be compared with it."""
    QUOTE = "quote"
    """Up to `MAX_QUOTE_WORDS` words that reveal the subject in the raw text of a reject."""
    SIDE = "side"
    """The text of a side by which a correction may name the subject."""
    EXEMPT_SIDE = "exempt side"
    """The digest of a side that a `different` line distinguishes from the subject."""
    IS_DESCRIBED = "is described"
    """Set once a record of the subject has been seen. An id alone is then not enough, because a source may reuse it."""
    ID = "id"
    """An id of the subject, such as `mag:1234` or `doi:10.1/x`."""
    SHARED_ID = "shared id"
    """An id that another paper or person has too."""
    OTHER_RECORD = "other record"
    """The signature of a record or mention that resembles the subject, but is known to be something else."""
    YEAR = "year"
    FLAG = "has"
    """A yes-or-no fact, such as "doi" if the subject has a DOI, or "namesake" if another author has the same name."""

    # Traits of a paper.
    RECORD = "record"
    """The signature of one of the paper's records: its id and its authors' names."""
    PARSED_RECORD = "parsed record"
    """As `RECORD`, once the record's own title and DOI have been seen. A snapshot has only the merged ones."""
    SECOND_DOI = "second doi"
    """A further DOI on one of the paper's records. It does not identify the paper."""
    TITLE = "title"
    MAIN_TITLE = "main title"
    """The title without its subtitle."""
    TITLE_TYPO = "title typo"
    """The title with at most one letter deleted."""
    VERSION = "version"
    """The title and year of one of the paper's records."""
    PAGE = "page"
    OTHER_VERSION = "other version"
    """The title and year of a similar paper that stays in the graph."""

    # Traits of a person.
    MENTION = "mention"
    """The signature of one of the person's mentions: its record, position and name."""
    PUBLISHED_MENTION = "published mention"
    """As `MENTION`, if it had the person's `author_id` in the snapshot in which the takedown was looked up."""
    FULL_NAME = "full name"
    SHORT_NAME = "short name"
    """The first initial and the surname."""
    NAME_TYPO = "name typo"
    """The name with at most one letter deleted."""
    GIVEN_NAME = "given name"
    PAPER = "paper"
    """An identifier or the title of a paper that is certainly the person's."""
    LIKELY_PAPER = "likely paper"
    POSITION = "position"
    """A paper, with the person's position in its author list."""
    COAUTHOR = "coauthor"
    AFFILIATION = "affiliation"
    NAMESAKE_PAPER = "namesake paper"
    """A paper of another author who has the person's name."""
    EXEMPT_POSITION = "exempt position"
    """A paper, with the position of an author whom a `different` line distinguishes from the person."""
    OVERRULED_POSITION = "overruled position"
    """As `EXEMPT_POSITION`, if that author is a `PUBLISHED_MENTION`. Only this spares other such mentions."""
    SURNAME = "surname"
    """The person's surname. For a paper, the surname of one of its authors."""

    # The trait of a venue or an institution.
    RAW_NAME = "printed"
    """A name as a source gives it, folded."""


EXEMPTION_TRAITS = (Trait.EXEMPT_SIDE, Trait.EXEMPT_POSITION, Trait.OVERRULED_POSITION)


@dataclass(frozen=True)
class Fingerprint:
    """The hashed ids, titles and names that identify what one takedown removes. `a | b` has the facts of both."""

    digests: frozenset[int] = frozenset()
    ids: frozenset[int] = frozenset()
    """The subject's ids in the graph."""
    members: frozenset[tuple[str, str]] = frozenset()
    """The kind and the member name, in the id registry, of everything that was removed."""
    exemptions: frozenset[int] = frozenset()
    """The digests that follow from `different` lines. Each build recomputes them, because a line may be revoked."""

    def has(self, trait: Trait, *values: object) -> bool:
        """Whether the fingerprint records the fact that consists of this trait and these values."""
        return stable_hash(trait, *values) in (self.exemptions if trait in EXEMPTION_TRAITS else self.digests)

    def has_any(self, trait: Trait, values: Iterable[object]) -> bool:
        """Whether the fingerprint records the trait with any one of the values."""
        return any(self.has(trait, value) for value in values)

    def is_identified_by(self, ids: Iterable[str]) -> bool:
        """Whether one of the ids belongs to the subject, and to nothing else."""
        return any(self.has(Trait.ID, name) and not self.has(Trait.SHARED_ID, name) for name in ids)

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(**{name: values | getattr(other, name) for name, values in vars(self).items()})

    def as_json(self) -> Json:
        stored = {"digests": _to_hex(self.digests), "exemptions": _to_hex(self.exemptions)}
        return stored | {"ids": sorted(self.ids), "members": sorted(self.members)}

    @classmethod
    def from_json(cls, stored: Json) -> "Fingerprint":
        members = frozenset((kind, name) for kind, name in stored["members"])
        return cls(_from_hex(stored["digests"]), frozenset(stored["ids"]), members, _from_hex(stored["exemptions"]))


def _to_hex(digests: Iterable[int]) -> str:
    """Write signed 64-bit digests as hexadecimal numbers, separated by spaces."""
    return " ".join(f"{digest % 2**64:016x}" for digest in sorted(digests))


def _from_hex(text: str) -> frozenset[int]:
    """Parse the digests that `_to_hex` wrote."""
    return frozenset(int.from_bytes(bytes.fromhex(digest), signed=True) for digest in text.split())


def id_digests(name: str) -> Iterator[int]:
    """Yield the hashes by which a takedown recognises an id such as `mag:1234` in records, corrections and rejects."""
    yield from (stable_hash(trait, name) for trait in (Trait.ID, Trait.SIDE, Trait.BLOCKING_KEY))
    yield quote_digest(name.partition(":")[2])


def quote_digest(text: str) -> int:
    """Hash the last `MAX_QUOTE_WORDS` words of a text, so that rejected rows that quote it can be redacted."""
    return stable_hash(Trait.QUOTE, *fold(text).split()[-MAX_QUOTE_WORDS:])


def deletions(text: str) -> set[str]:
    """Return the text and its variants with one letter deleted. Texts that are one typing error apart share one."""
    return {text[:i] + text[i + 1 :] for i in range(len(text) + 1)}
