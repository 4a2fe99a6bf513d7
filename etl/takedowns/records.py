"""A record as the rules of takedowns see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import Name, is_pinyin, parse_name
from oag.etl.normalize.surnames import COMMON, FREQUENT

Row = dict[str, Any]
COMPARED = (
    "source", "source_id", "title", "year", "doi", "published_doi", "pmid", "arxiv_id", "same_as", "volume",
    "first_page", "venue", "authors",
)  # fmt: skip
IDENTIFIERS = {"doi": "doi", "published_doi": "doi", "pmid": "pmid", "arxiv_id": "arxiv"}
DISTINCTIVE_WORDS = 3


class Match(NamedTuple):
    """What a rule found in one record."""

    is_removed: bool
    """False for a look-alike, which stays."""
    learnt: set[int]
    """Digests to add to the fingerprint."""
    position: int | None = None
    is_exempt: bool = False
    """Whether it stays because of a `different` line."""


class Title(NamedTuple):
    """The columns of the linker's `Titles` that are compared."""

    words: str
    bare: str
    head: str
    notice: str | None
    numbers: list[str]
    is_generic: bool

    @property
    def letters(self) -> str:
        return squeezed(self.bare or self.words)

    @property
    def is_distinctive(self) -> bool:
        return not self.is_generic and len(self.words.split()) >= DISTINCTIVE_WORDS


@dataclass(frozen=True)
class Mention:
    source: str
    row: Row

    @property
    def position(self) -> int:
        return int(self.row["position"])

    @cached_property
    def name(self) -> Name:
        return parse_name(self.row["name"])

    @property
    def orcid(self) -> str | None:
        return self.row.get("orcid") and f"orcid:{self.row['orcid']}"

    @cached_property
    def ids(self) -> list[str]:
        own = self.row.get("source_id") and f"{self.source}:{self.row['source_id']}"
        return list(filter(None, (own, self.orcid, *(self.row.get("same_as") or ()))))

    @property
    def affiliations(self) -> set[str]:
        printed = (text for one in self.row.get("affiliations") or () for text in (one["printed"], one["name"]))
        return set(filter(None, map(fold, printed)))


@dataclass(frozen=True)
class Record:
    row: Row
    title: Title

    @property
    def name(self) -> str:
        return f"{self.row['source']}:{self.row['source_id']}"

    @cached_property
    def byline(self) -> list[Mention]:
        return [Mention(self.row["source"], author) for author in self.row["authors"] or ()]

    @property
    def surnames(self) -> set[str]:
        return {mention.name.surname for mention in self.byline} - {""}

    @property
    def identifiers(self) -> list[str]:
        return [f"{scheme}:{self.row[column]}" for column, scheme in IDENTIFIERS.items() if self.row[column]]


def squeezed(words: str) -> str:
    return words.replace(" ", "")


def short_name(name: Name) -> str:
    return f"{name.given[0][0] if name.given else ''} {name.surname}"


def full_names(name: Name) -> set[str]:
    """With and without middle names, and the same whichever of given name and surname is printed first."""
    spelt_out = [word for word in name.given if len(word) > 1]
    givens = {"".join(spelt_out), *(() if all(map(is_pinyin, spelt_out)) else spelt_out[:1])} - {""}
    return {" ".join(sorted((given, name.surname))) for given in givens}


def is_common(name: Name) -> bool:
    return name.surname in COMMON or name.surname in FREQUENT or (bool(name.given) and name.is_pinyin)
