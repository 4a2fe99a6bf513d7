"""A full text, whatever its format."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Document:
    paragraphs: list[str]
    """Of the abstract, then of the body."""
    title: str | None = None
    authors: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """As `doi:…`, `pmid:…` or `arxiv:…`."""
    guessed_titles: list[str] = field(default_factory=list)
    """Where the format does not say which text is the title. The identifiers are then guesses too."""
