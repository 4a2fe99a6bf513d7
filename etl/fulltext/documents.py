"""A full text, whatever its format."""

import re
from dataclasses import dataclass, field

from oag.etl.normalize import values


@dataclass(frozen=True)
class Document:
    paragraphs: list[str]
    """Of the abstract, then of the body."""
    title: str | None = None
    authors: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """As `doi:…`, `pmid:…` or `arxiv:…`."""
    guessed_titles: list[str] = field(default_factory=list)
    """Where the format does not say which text is the title. The authors and identifiers are then guesses too."""


def arxiv_id(text: str | None) -> str | None:
    """From a link, a bare id, or `arXiv:ID` as it is stamped on a page."""
    return values.arxiv_id([re.sub(r"(?i)arxiv:\s*|^\s*(?=\S+\s*$)", "arxiv.org/abs/", text or "")])
