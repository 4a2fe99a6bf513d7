"""How the venue of a reference compares with the names of a paper's venue."""

import re
from collections.abc import Sequence

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.references import MONTHS, Reference

LONGEST_LEAD = 2
"""More words than this before the first that fits the venue are a title."""
_OPTIONAL = re.compile(
    rf"ieee|acm|proc|proceedings|annual|usa|vol|volume|no|issue|pp?|pages?|art|article|suppl|epub|{MONTHS}|.*\d.*"
)
"""Words that people add to a venue's name, or leave out of it."""
_SUBTITLE = re.compile(r"[:;(\[=]|\s[-–/]\s|\sof the United States")
_PART = re.compile(r"[,;:()\[\]\"“”]|\w*\d\w*")


def venue_likeness(given: list[str], name: str) -> float:
    """The share of the name's words that are given, whole or cut short as in `J. Vis.`, or 1 for its acronym."""
    words = [word for word in fold(name).split() if word not in STOP_WORDS]
    initials = "".join(word[0] for word in words)
    if any(
        len(one) > 2 and one.isalpha() and (one == initials or (len(one) > 3 and initials.startswith(one)))
        for one in given
    ):
        return 1.0
    stems = [one for one in given if (len(one) > 2 or one == "j") and one not in STOP_WORDS]
    found = [word for word in words if any(_abbreviates(one, word) for one in stems)]
    return len(found) / len(words) if found and found != ["journal"] else 0.0


def _abbreviates(short: str, word: str) -> bool:
    """`Natl` keeps the last letter of `National`."""
    return word.startswith(short) or (len(short) > 3 and word.startswith(short[:-1]) and word.endswith(short[-1]))


def may_name(reference: Reference, names: Sequence[str], authors: Sequence[str]) -> bool:
    """Whether the given venue has every word of one of these names, and no word that all of them lack.

    Journals of one publisher or field share most of their words, so a single word tells them apart.
    """
    known = [fold(name).split() for name in names]

    def fits(word: str) -> bool:
        return any(_is_acronym(word, name) or any(_abbreviates(word, one) for one in name) for name in known)

    parts = [fold(part).split() for part in _PART.split(reference.place)]
    given = max(parts, key=lambda part: sum(len(word) > 2 and fits(word) for word in _telling(part)))
    if reference.is_whole:
        start = next((at for at, word in enumerate(given) if len(word) > 2 and _telling([word]) and fits(word)), 0)
        own = [*_lead(given[:start], authors), *given[start:]]
    else:
        own = given
    own = _telling(own)
    series = own[-1:] if len(own) > 1 and len(own[-2]) > 1 else []  # As in `Phys. Rev. B`, unlike `U S A`.
    if any((len(word) > 1 or word in series) and not fits(word) for word in own):
        return False
    stems = [*given, *(word for part in parts for word in part if len(word) > 2 or word == "j")]
    return any(_is_complete(stems, name) for name in names)


def _lead(words: list[str], authors: Sequence[str]) -> list[str]:
    """Those of the words before a venue's known ones that are neither its authors nor a title."""
    byline = {"al", *fold(" ".join(authors)).split()}
    start = max((at + 1 for at, word in enumerate(words) if len(word) < 3 or word in byline), default=0)
    return words[start:] if len(words) - start <= LONGEST_LEAD else []


def _is_complete(stems: list[str], name: str) -> bool:
    words = fold(_SUBTITLE.split(name)[0]).split()
    if any(_is_acronym(one, whole) for one in stems for whole in (words, fold(name).split())):
        return True
    return all(any(_abbreviates(one, word) for one in stems) for word in _telling(words))


def _is_acronym(short: str, name: list[str]) -> bool:
    """With or without the publisher, as in `IEEE TVCG`."""
    both = ("".join(word[0] for word in words if word not in STOP_WORDS) for words in (name, _telling(name)))
    return len(short) > 2 and any(one == short or (len(short) > 3 and one.startswith(short)) for one in both)


def _telling(words: list[str]) -> list[str]:
    return [word for word in words if word not in STOP_WORDS and not _OPTIONAL.fullmatch(word)]
