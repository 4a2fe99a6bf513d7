"""`Document`, the content of one full text, which the readers of all formats return."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Document:
    """The prose of a paper, and the metadata by which it is matched to a paper of the snapshot."""

    paragraphs: list[str]
    """The paragraphs of the abstract, followed by those of the body."""
    title: str | None = None
    authors: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """Each is written as `doi:…`, `pmid:…` or `arxiv:…`."""
    guessed_titles: list[str] = field(default_factory=list)
    """Possible titles, for a format that does not mark the title. The authors and identifiers are then guesses too."""
