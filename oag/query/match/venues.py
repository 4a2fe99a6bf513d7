"""Compare the venue of a reference with the names of a paper's venue."""

import re
from collections.abc import Sequence

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.references import MONTHS, Reference

MAX_LEADING_WORDS = 2
"""Up to this many unknown words before a venue's first known word belong to the venue. More than that are a title."""
_OPTIONAL = re.compile(
    rf"ieee|acm|proc|proceedings|annual|usa|vol|volume|no|issue|pp?|pages?|art|article|suppl|epub|{MONTHS}|.*\d.*"
)
"""Words that people add to a venue's name, or leave out of it."""
_SUBTITLE = re.compile(r"[:;(\[=]|\s[-–/]\s|\sof the United States")
_PART_BREAK = re.compile(r"[,;:()\[\]\"“”]|\w*\d\w*")


def venue_similarity(cited: list[str], name: str) -> float:
    """Return the share of the name's words that are cited in full or abbreviated, or 1 if its acronym is cited."""
    words = [word for word in fold(name).split() if word not in STOP_WORDS]
    if any(word.isalpha() and _is_initialism(word, words) for word in cited):
        return 1.0
    stems = [word for word in cited if (len(word) > 2 or word == "j") and word not in STOP_WORDS]
    matched = [word for word in words if any(_abbreviates(stem, word) for stem in stems)]
    return len(matched) / len(words) if matched and matched != ["journal"] else 0.0


def _abbreviates(short: str, word: str) -> bool:
    """Whether `short` is the start of the word, perhaps followed by its last letter, as `Natl` is for `National`."""
    return word.startswith(short) or (len(short) > 3 and word.startswith(short[:-1]) and word.endswith(short[-1]))


def is_same_venue(reference: Reference, names: Sequence[str], authors: Sequence[str]) -> bool:
    """Whether the cited venue has every word of one of these names, and no word that all of them lack.

    The test is strict because journals of one publisher or field often differ in a single word.
    """
    name_words = [fold(name).split() for name in names]

    def is_known(word: str) -> bool:
        """Return whether a word is an acronym of one of the venue's names, or abbreviates a word in one."""
        return any(_is_acronym(word, name) or any(_abbreviates(word, full) for full in name) for name in name_words)

    # Take the part of the reference that has the most words of the venue.
    parts = [fold(part).split() for part in _PART_BREAK.split(reference.venue_text)]
    part = venue = max(parts, key=lambda words: sum(len(word) > 2 and is_known(word) for word in _significant(words)))
    if reference.is_free_text:  # The part may begin with authors or a title.
        start = next((i for i, word in enumerate(part) if len(word) > 2 and _significant([word]) and is_known(word)), 0)
        venue = [*_leading_words(part[:start], authors), *part[start:]]
    venue = _significant(venue)
    # A single letter counts only as a series at the end, as in `Phys. Rev. B` but not in `U S A`.
    series = venue[-1:] if len(venue) > 1 and len(venue[-2]) > 1 else []
    if any((len(word) > 1 or word in series) and not is_known(word) for word in venue):
        return False
    stems = [*part, *(word for words in parts for word in words if len(word) > 2 or word == "j")]
    return any(_covers_name(stems, name) for name in names)


def _leading_words(words: list[str], authors: Sequence[str]) -> list[str]:
    """Return those of the `words` before a recognised part of a venue's name that probably belong to the name too.

    They are the words after the last author or initial, unless there are so many that they must be a title.
    """
    byline = {"al", *fold(" ".join(authors)).split()}
    start = max((i + 1 for i, word in enumerate(words) if len(word) < 3 or word in byline), default=0)
    return words[start:] if len(words) - start <= MAX_LEADING_WORDS else []


def _covers_name(stems: list[str], name: str) -> bool:
    """Whether the cited words include the name's acronym, or abbreviate every significant word of its main title."""
    words = fold(_SUBTITLE.split(name)[0]).split()
    if any(_is_acronym(stem, title) for stem in stems for title in (words, fold(name).split())):
        return True
    return all(any(_abbreviates(stem, word) for stem in stems) for word in _significant(words))


def _is_acronym(short: str, name: list[str]) -> bool:
    """Whether `short` is the name's acronym, with or without the publisher: `TVCG` for `IEEE Transactions on …`."""
    return _is_initialism(short, name) or _is_initialism(short, _significant(name))


def _is_initialism(short: str, words: list[str]) -> bool:
    """Whether `short` is the initials of the words or, with four letters or more, the start of those initials."""
    initials = "".join(word[0] for word in words if word not in STOP_WORDS)
    return len(short) > 2 and (short == initials or (len(short) > 3 and initials.startswith(short)))


def _significant(words: list[str]) -> list[str]:
    """Remove stop words, numbers, and words that citations often add or omit, such as `IEEE`, `proc` and `vol`."""
    return [word for word in words if word not in STOP_WORDS and not _OPTIONAL.fullmatch(word)]
