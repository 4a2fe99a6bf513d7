"""Parse counts, scores, page ranges and inverted indexes. A missing or invalid value becomes None."""

import re
from contextlib import suppress

from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord

_INTEGER = re.compile(r"([0-9]{1,18})(?:\.0+)?")
_DASH = re.compile(r"[-–—]+")


def parse_integer(value: object) -> int | None:
    """Parse a non-negative integer. A negative one gives None, since sources write -1 for an unknown count."""
    if type(value) is int:
        return value if 0 <= value < 10**18 else None
    match = _INTEGER.fullmatch((clean_scalar(value) or "").replace(",", ""))
    return int(match[1]) if match else None


def parse_score(value: object) -> float | None:
    """Parse a number from 0 to 1, written with a decimal point or a decimal comma."""
    try:
        number = value if type(value) is float else float((clean_scalar(value) or "").replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None


def parse_pages(value: object) -> tuple[str | None, str | None]:
    """Return the first and last page of a range such as `12-19`. Anything after a comma is ignored."""
    if type(value) is str:
        first, _, last = value.partition("-")
        if first.isdigit() and last.isdigit():
            return first, last
    parts = _DASH.split((clean_scalar(value) or "").partition(",")[0])
    return parts[0].strip() or None, (parts[-1].strip() or None) if len(parts) > 1 else None


def parse_inverted_index(index: object) -> str | None:
    """Return the abstract that is stored as `{"InvertedIndex": {word: [positions]}}`. The positions may have gaps."""
    words = index.get("InvertedIndex", index) if isinstance(index, dict) else None
    if not isinstance(words, dict) or not set(map(type, words.values())) <= {list}:
        raise BadRecord("bad_abstract")
    with suppress(TypeError):  # The fast path, for when every position is an integer and has one word.
        word_at = {position: word for word, positions in words.items() for position in positions}
        if len(word_at) == sum(map(len, words.values())) and type(sum(word_at)) is int:
            return clean_text(" ".join([word_at[position] for position in sorted(word_at)]))
    numbered = [(n, word) for word, positions in words.items() for n in map(parse_integer, positions) if n is not None]
    return clean_text(" ".join(word for _, word in sorted(numbered)))
