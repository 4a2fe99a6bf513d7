"""Split an affiliation into *segments* at its punctuation, but not at the commas inside one name."""

import re

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.addresses import is_address
from oag.etl.link.institutions.parsing.words import PART_TYPES, Word, norms, split_words

BREAK = re.compile(
    r"(?=\W)(?:[,，、|()（）\[\]{}:\n†‡§¶∗]|\s[-–—]+\s|\s{2,}(?=[A-Z])|/|(?<=[a-z]{9})\.\s"
    r"|(?<=Hospital) and (?=[A-Z]\w+ Medical)|(?:(?<=Laboratory)|(?<=Lab)|(?<=Group)) at )"
)
"""What ends a segment: punctuation, a spaced dash, a wide space, a full stop after a long word, or "and" or "at"
between two names. The opening lookahead only saves time, by not trying each alternative at every letter."""
LOST_COMMA = re.compile(r"(?<=[A-Za-z]{3})(?=University of )")
"""The point where two lines were joined without a space: "SCI InstituteUniversity of Utah"."""
PREFIX = re.compile(rf"(?<![\w-])({'|'.join(lexicon.PREFIXES)})[ -](?:at )?(\w+(?: [^\W\d]\w+\b(?<![A-Z])){{0,2}})")
"""A prefix such as "UC", and up to three words after it."""
MAY_HAVE_PREFIX = re.compile("|".join(lexicon.PREFIXES))
_PREFIX_BY_LOWER_CASE = {prefix.lower(): prefix for prefix in lexicon.PREFIXES}
PUBLIC_BODY_STARTS = ("national", "federal", "royal", "state")
MAX_LIST_SEGMENTS = 5
"""The most segments that are joined back into one name."""


def expand_prefixes(text: str) -> str:
    """Spell out the prefix in names such as "UC Davis" and "TU Delft"."""
    first, space, rest = text.partition(" ")
    if text.islower() and first in _PREFIX_BY_LOWER_CASE:
        text = _PREFIX_BY_LOWER_CASE[first] + space + rest
    return PREFIX.sub(_expand_prefix, text) if MAY_HAVE_PREFIX.search(text) else text


def _expand_prefix(match: re.Match[str]) -> str:
    """Expand one prefix. A comma is put after a campus, to end the address in "UC Berkeley College of Chemistry"."""
    full, words = lexicon.PREFIXES[match[1]], match[2].split(" ")
    for end in range(len(words) - 1, 0, -1):
        if full.endswith(",") and is_address(" ".join(words[:end])) and not is_address(match[2]):
            return f"{full} {' '.join(words[:end])}, {' '.join(words[end:])}"
    return f"{full} {match[2]}"


def split_segments(text: str) -> list[str]:
    """Split the text at punctuation and similar breaks, but keep together a list that is inside one name."""
    segments: list[str] = []
    for segment in filter(None, map(str.strip, BREAK.split(LOST_COMMA.sub(", ", text)))):
        segments.append(segment)
        if "and " in segment or "&" in segment:
            for start in range(len(segments) - 2, max(-1, len(segments) - 1 - MAX_LIST_SEGMENTS), -1):
                if _is_one_name(segments[start:]):
                    segments[start:] = [", ".join(segments[start:])]
                    break
    return segments


def _is_one_name(segments: list[str]) -> bool:
    """Whether the segments are a list inside one name, as in "National Heart, Lung, and Blood Institute"."""
    first, *middle, last = map(split_words, segments)
    if not (first and last) or not all(map(_is_list_item, segments[1:-1])) or "and" not in norms(last):
        return False
    if _has_type(first):  # The type comes before the list: "Ministry of Education, Culture and Science".
        has_subject = any(word.is_generic and word.norm != "and" for word in last) and not _has_type(last)
        return first[-1].norm not in PART_TYPES and "university" not in norms(first) and has_subject
    has_serial_comma = bool(middle) and last[0].norm == "and" and _is_list_item(segments[0])
    is_list = first[0].norm in PUBLIC_BODY_STARTS or has_serial_comma
    return is_list and last[-1].norm in lexicon.BODIES | {"hospital"} and not _has_type(last[:-1])


def _is_list_item(segment: str) -> bool:
    """Whether the segment is one or two words that name no organisation and no place."""
    words = split_words(segment)
    is_short = 0 < len(words) <= 2 and not segment.isupper() and words[0].norm not in lexicon.BRANDS
    return is_short and not _has_type(words) and not is_address(segment)


def _has_type(words: tuple[Word, ...]) -> bool:
    """Whether any word is a type of organisation."""
    return any(word.norm in PART_TYPES or word.norm in ("university", "academy") for word in words)
