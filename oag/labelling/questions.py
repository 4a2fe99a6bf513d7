"""The form in which a queue shows one item to a person, whether to review a link or to label data."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Line:
    """One paper or other entity in a list."""

    text: str
    """Its title or name."""
    detail: str = ""
    """A second line, such as a paper's authors, venue and year."""
    entity_id: int | None = None
    """Its id in the graph, if the text should link to its page."""


@dataclass(frozen=True)
class Panel:
    """One of the things that a question is about. Two panels are shown side by side."""

    title: str
    entity_id: int | None = None
    facts: dict[str, str] = field(default_factory=dict)
    """Labelled values, such as `{"Source": "dblp", "Papers": "12"}`."""
    lines: list[Line] = field(default_factory=list)


@dataclass(frozen=True)
class Option:
    """One possible answer, or for spans one type of span."""

    value: str
    line: Line


@dataclass(frozen=True)
class Question:
    """One item of a queue.

    The answer to the form `one` is the value of one option, and to `many` a list of values, which may be empty. The
    answer to `spans` is a list of `[start, end, value]`, where `text[start:end]` is the span.
    """

    key: str
    """Identifies the item in its queue."""
    prompt: str
    form: Literal["one", "many", "spans"]
    panels: list[Panel]
    options: list[Option]
    text: str = ""
    """The text in which to mark spans."""
