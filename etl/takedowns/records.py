"""A record, its title and its mentions, in the form that the matching rules of takedowns read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import Name, is_pinyin, parse_name
from oag.etl.normalize.surnames import COMMON, FREQUENT

Row = dict[str, Any]
COMPARED_COLUMNS = (
    "source", "source_id", "title", "year", "doi", "published_doi", "pmid", "arxiv_id", "same_as", "volume",
    "first_page", "venue", "authors",
)  # fmt: skip
ID_SCHEMES = {"doi": "doi", "published_doi": "doi", "pmid": "pmid", "arxiv_id": "arxiv"}
"""The columns that identify a paper in every source, each with the prefix under which a fingerprint records it."""
MIN_DISTINCTIVE_WORDS = 3


class Match(NamedTuple):
    """A record or a mention that a takedown removes, or a look-alike that it leaves in the graph."""

    is_removed: bool
    """False for a look-alike, which stays."""
    new_digests: set[int]
    """Digests to add to the fingerprint."""
    position: int | None = None
    """The position of the mention, or None if the match is about the whole record."""
    is_exempt: bool = False
    """Whether it stays because of a `different` line."""


class Title(NamedTuple):
    """A parsed title, folded to lower-case ASCII words, in the forms that the rules of takedowns compare."""

    words: str
    bare: str
    """The title without asides, such as `(Extended Abstract)`."""
    head: str
    """The title without its subtitle, or empty if it has none."""
    notice: str | None
    """The kind of notice, such as an erratum, if the record is about another paper whose title it quotes."""
    numbers: list[str]
    is_generic: bool

    @property
    def letters(self) -> str:
        """The folded title without spaces."""
        return without_spaces(self.bare or self.words)

    @property
    def is_distinctive(self) -> bool:
        """Whether the title is specific enough to identify a paper."""
        return not self.is_generic and len(self.words.split()) >= MIN_DISTINCTIVE_WORDS


@dataclass(frozen=True)
class Mention:
    """One entry of a record's author list."""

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
        """The ORCID as `orcid:ID`, or None."""
        return self.row.get("orcid") and f"orcid:{self.row['orcid']}"

    @cached_property
    def ids(self) -> list[str]:
        """All the ids that the record gives for the person, each as `source:id`."""
        source_id = self.row.get("source_id") and f"{self.source}:{self.row['source_id']}"
        return list(filter(None, (source_id, self.orcid, *(self.row.get("same_as") or ()))))

    @property
    def affiliations(self) -> set[str]:
        """The folded texts and names of the affiliations."""
        texts = (text for entry in self.row.get("affiliations") or () for text in (entry["printed"], entry["name"]))
        return set(filter(None, map(fold, texts)))


@dataclass(frozen=True)
class Record:
    """A parsed record, or a snapshot's record in the same shape, which also has a `paper_id`."""

    row: Row
    title: Title

    @property
    def id(self) -> str:
        """The record's id, as `source:source_id`."""
        return f"{self.row['source']}:{self.row['source_id']}"

    @cached_property
    def byline(self) -> list[Mention]:
        """The record's author list."""
        return [Mention(self.row["source"], author) for author in self.row["authors"] or ()]

    @property
    def surnames(self) -> set[str]:
        return {mention.name.surname for mention in self.byline} - {""}

    @property
    def identifiers(self) -> list[str]:
        """The record's DOIs, PMID and arXiv id, each as `scheme:value`."""
        return [f"{scheme}:{self.row[column]}" for column, scheme in ID_SCHEMES.items() if self.row[column]]


def without_spaces(words: str) -> str:
    return words.replace(" ", "")


def short_name(name: Name) -> str:
    """Return the first initial and the surname, as in `a tamm`."""
    return f"{name.given[0][0] if name.given else ''} {name.surname}"


def full_names(name: Name) -> set[str]:
    """Return keys for a name with and without its middle names. They are the same if the surname is written first."""
    spelt_out = [word for word in name.given if len(word) > 1]
    givens = {"".join(spelt_out), *(() if all(map(is_pinyin, spelt_out)) else spelt_out[:1])} - {""}
    return {" ".join(sorted((given, name.surname))) for given in givens}


def is_common(name: Name) -> bool:
    """Whether so many people have the surname that it says little about who is meant."""
    return name.surname in COMMON or name.surname in FREQUENT or (bool(name.given) and name.is_pinyin)
