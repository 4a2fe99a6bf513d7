"""Read the biographies that a user gives, and divide them into tokens."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from oag.errors import InputError

MAX_CHARACTERS = 20_000
"""The length of the longest biography that is accepted."""
_IDEOGRAPHS = r"\u3040-\u30ff\u3400-\u9fff"
_LETTERS = rf"[^\W{_IDEOGRAPHS}]+"
_TOKEN = re.compile(
    r"(?:(?:[A-Z][a-z]{0,3}|[a-z])\.){2,}|(?:Prof|Dr|Mrs?|Ms|St|[A-Z])\."
    rf"|{_LETTERS}(?:(?:[-/]|['’](?!s\b)){_LETTERS})*|['’]s\b|\S"
)
"""Matches an abbreviation such as `Ph.D.`, a word, a possessive, or any other character, much as in Scholar-XL."""
_JSON = re.compile(r'\A(?:\{|\[\s*[\[{"\]])|"text"\s*:')
"""Matches a sign of JSON. JSON with other text around it is then refused, and not taken for a biography."""
_BETWEEN_VALUES = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class Text:
    """A biography, with the start and end of each token in it."""

    text: str
    tokens: tuple[tuple[int, int], ...]


def read_texts(content: str) -> list[Text]:
    """Return the distinct biographies in plain text, or in JSON or JSON lines whose objects have a `text`."""
    content = re.sub("\r\n?", "\n", content).removeprefix("\ufeff").strip()
    if re.search("[\0\ufffd\ud800-\udfff]", content):
        raise InputError("the biographies are not plain text in UTF-8: save them as such, or paste them")
    values = _json_texts(content) if _JSON.search(content) else _paragraphs(content)
    texts: dict[str, Text] = {}
    for number, value in enumerate(values, 1):
        if len((text := _tokenize(value)).text) > MAX_CHARACTERS:
            advice = "shorten it, or put a blank line between biographies"
            raise InputError(f"biography {number} has more than {MAX_CHARACTERS:,} characters: {advice}")
        if text.tokens:
            texts.setdefault("".join(text.text.casefold().split()), text)
    return list(texts.values())


def _paragraphs(content: str) -> list[str]:
    """Split text at blank lines. If it has none, and each line ends a sentence, then each line is a paragraph.

    That is how a word processor or a spreadsheet column is pasted.
    """
    paragraphs, lines = re.split(r"\n\s*\n", content), content.split("\n")
    is_by_line = len(paragraphs) == 1 and all(re.search(r"[.!?。][\"”’')]*\s*$", line) for line in lines)
    return lines if is_by_line else paragraphs


def _json_texts(content: str) -> Iterator[str | list[str]]:
    """Yield the text of each record in a JSON array or a series of JSON values: a string, or a list of tokens."""
    records, position, decoder = [], 0, json.JSONDecoder()
    while position < len(content):
        try:
            value, position = decoder.raw_decode(content, position)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the biographies are not valid JSON: {error}") from None
        records += value if isinstance(value, list) else [value]
        position = gap.end() if (gap := _BETWEEN_VALUES.match(content, position)) else position
    for number, record in enumerate(records, 1):
        text = record.get("text") if isinstance(record, dict) else record
        if not isinstance(text, str | list) or not all(isinstance(token, str) for token in text):
            raise InputError(f"biography {number} needs a `text` that is a string or a list of tokens")
        yield text


def _tokenize(value: str | list[str]) -> Text:
    """Return a text with single spaces. Tokens that the user gave are kept, and a string is divided into tokens."""
    joined = (value if isinstance(value, str) else " ".join(value)).encode(errors="replace").decode()
    text = " ".join(unicodedata.normalize("NFC", joined).split())
    matches = re.finditer(_TOKEN if isinstance(value, str) else r"\S+", text)
    return Text(text, tuple(match.span() for match in matches))
