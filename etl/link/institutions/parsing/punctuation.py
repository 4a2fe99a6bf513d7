"""Cut an affiliation at its punctuation, but not at the commas inside one name."""

import re

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.places import is_place
from oag.etl.link.institutions.parsing.words import PARTS, Word, words_of

# Every break begins with a character that is no letter. Asking that first spares trying each kind at each letter.
BREAK = re.compile(
    r"(?=\W)(?:[,，、|()（）\[\]{}:\n†‡§¶∗]|\s[-–—]+\s|\s{2,}(?=[A-Z])|/|(?<=[a-z]{9})\.\s"
    r"|(?<=Hospital) and (?=[A-Z]\w+ Medical)|(?:(?<=Laboratory)|(?<=Lab)|(?<=Group)) at )"
)
LOST_COMMA = re.compile(r"(?<=[A-Za-z]{3})(?=University of )")
"""Where lines were joined without a space: "SCI InstituteUniversity of Utah"."""
PREFIX = re.compile(rf"(?<![\w-])({'|'.join(lexicon.PREFIXES)})[ -](?:at )?(\w+(?: [^\W\d]\w+\b(?<![A-Z])){{0,2}})")
MAY_HAVE_PREFIX = re.compile("|".join(lexicon.PREFIXES))
_LOWER_CASE = {prefix.lower(): prefix for prefix in lexicon.PREFIXES}
PUBLIC = ("national", "federal", "royal", "state")
LONGEST_LIST = 5
"""The most pieces that are put together again."""


def with_prefixes_expanded(text: str) -> str:
    """Spell out the start of "UC Davis" or "TU Delft"."""
    first, space, rest = text.partition(" ")
    if text.islower() and first in _LOWER_CASE:
        text = _LOWER_CASE[first] + space + rest
    return PREFIX.sub(_expanded, text) if MAY_HAVE_PREFIX.search(text) else text


def _expanded(match: re.Match[str]) -> str:
    """A campus is set off by commas, so that it is read as the address in "UC Berkeley College of Chemistry"."""
    full, words = lexicon.PREFIXES[match[1]], match[2].split(" ")
    for end in range(len(words) - 1, 0, -1):
        if full.endswith(",") and is_place(" ".join(words[:end])) and not is_place(match[2]):
            return f"{full} {' '.join(words[:end])}, {' '.join(words[end:])}"
    return f"{full} {match[2]}"


def pieces(text: str) -> list[str]:
    found: list[str] = []
    for piece in filter(None, map(str.strip, BREAK.split(LOST_COMMA.sub(", ", text)))):
        found.append(piece)
        if "and " in piece or "&" in piece:
            for start in range(len(found) - 2, max(-1, len(found) - 1 - LONGEST_LIST), -1):
                if _is_one_name(found[start:]):
                    found[start:] = [", ".join(found[start:])]
                    break
    return found


def _is_one_name(listed: list[str]) -> bool:
    """Whether pieces are a list inside a name: "National Heart, Lung, and Blood Institute"."""
    first, *middle, last = map(words_of, listed)
    if not (first and last) or not all(map(_is_list_item, listed[1:-1])) or "and" not in _usual(last):
        return False
    if _has_part(first):  # "Ministry of Education, Culture and Science"
        is_subject = any(word.common and word.usual != "and" for word in last)
        return (
            _usual(first)[-1] not in PARTS and "university" not in _usual(first) and is_subject and not _has_part(last)
        )
    is_list = first[0].usual in PUBLIC or (bool(middle) and last[0].usual == "and" and _is_list_item(listed[0]))
    return is_list and last[-1].usual in lexicon.BODIES | {"hospital"} and not _has_part(last[:-1])


def _is_list_item(piece: str) -> bool:
    words = words_of(piece)
    is_short = 0 < len(words) <= 2 and not piece.isupper() and words[0].usual not in lexicon.BRANDS
    return is_short and not _has_part(words) and not is_place(piece)


def _has_part(words: tuple[Word, ...]) -> bool:
    return any(word.usual in PARTS or word.usual in ("university", "academy") for word in words)


def _usual(words: tuple[Word, ...]) -> list[str]:
    return [word.usual for word in words]
