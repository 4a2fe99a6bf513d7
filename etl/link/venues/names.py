"""A venue's name, without what changes from one year's edition or one source to the next."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from etl.link.affiliations.spelling import PARTICLES, is_acronym, synonyms, word_set
from etl.link.text import fold

_EDITION = re.compile(
    r"\b(?:(?:19|20)\d\d|\d+(?:st|nd|rd|th)|(?:twenty|thirty|forty|fifty)|first|second|third|fourth|fifth|sixth|seventh"
    r"|eighth|ninth|tenth|eleventh|twelfth|[a-z]+teenth|[a-z]+tieth|annual|biennial|(?:vol|volume|cat no) \w+)\b"
)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_NUMBERED_OWNER = re.compile(r"^journal of .*\b(?:university|college)\b")
"""The Third and the Fourth Military Medical University are not editions."""
_VOLUME = re.compile(
    r"\((?:\d+|vol.*?|cat\.? ?no.*?|(?:long|short) papers)\)|['’]\s?\d\d\b"
    r"|(?<=.{8})\b(?:special (?:issue|section)|(?:(?:the|an) )?official (?:journal|publication|organ))\b.*",
    re.IGNORECASE,
)
_DATED_ACRONYM = re.compile(
    r"\b([A-Z]{3,10}) ?(?:\d{4}|'\d\d)(?=(?:, the| Proceedings of) .{20})|\(([A-Z][a-z]{2,9}) (?:19|20)\d\d\)"
)
"""`COLING 2014, the 25th Conference on …` and `… (Coling 2008)`."""
_SATELLITE = re.compile(
    r"\b(workshop|companion|adjunct|poster|demo|findings|tutorial|abstracts|student|doctoral|supplement)|(@)"
)
_REPOSITORY = re.compile(r"(?:arxiv|corr|biorxiv|medrxiv|chemrxiv|ssrn|research square|preprints)\b")
USUAL = synonyms(
    """journal j jour; transactions trans transaction; conference conf conferences; international int intl intern;
    symposium symp; proceedings proc proceeding; letters lett; review rev reviews; workshop workshops"""
)
MEETING = word_set("conference symposium workshop congress meeting")
SPONSORS = word_set("ieee acm cvf")
PACKAGING = SPONSORS | word_set("proceedings international joint") | (MEETING - {"workshop"})
"""Words that one source prints in a meeting's name and another does not."""
_OWNERS = word_set("university college institute")
_SUBJECTS = word_set("natural social philosophy humanities medical agricultural health")
_SECTION = _SUBJECTS | word_set("science sciences edition")


class VenueName(NamedTuple):
    words: tuple[str, ...]
    acronym: str | None
    """One that is printed, alone or in brackets."""
    satellite: str | None
    """What sets it apart from a main conference of the same name."""
    is_meeting: bool

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def is_repository(self) -> bool:
        return bool(_REPOSITORY.match(str(self)))


@lru_cache(maxsize=100_000)
def read_venue(printed: str) -> VenueName:
    text = _VOLUME.sub(" ", _DATED_ACRONYM.sub(lambda found: f"({(found[1] or found[2]).upper()})", printed))
    bracketed = [re.sub(r"[\s'’-]*\d+$", "", inner.strip()) for inner in re.findall(r"\((.*?)\)", text)]
    acronym = next(filter(is_acronym, bracketed), None)
    outside = re.sub(rf"\(\s*{re.escape(acronym)}.*?\)", " ", text) if acronym else text
    undated = (_YEAR if _NUMBERED_OWNER.search(fold(outside)) else _EDITION).sub(" ", fold(outside))
    words = [USUAL.get(word, word) for word in undated.split()]
    while len(words) > 1 and words[0] in PARTICLES:
        words.pop(0)
    is_meeting = not MEETING.isdisjoint(words)
    if is_meeting and words[0] == "proceedings":
        words = words[1:]
    words = [word for word in words if word not in PARTICLES] or fold(printed).split()
    alone = re.sub(r"\b(?:IEEE|ACM|Conference|(?:19|20)\d\d)\b", "", text).strip(" /")
    acronym = acronym or (alone if is_acronym(alone) else None)
    satellite = _SATELLITE.search(printed.lower())
    return VenueName(tuple(words), acronym and fold(acronym), satellite and (satellite[1] or "workshop"), is_meeting)


def without_section(words: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Parts `Journal of X University` from `(Social Science Edition)`, which sources often leave off."""
    name = list(words)
    while name and name[-1] in _SECTION:
        name.pop()
    if _OWNERS.isdisjoint(name):
        return list(words), frozenset()
    return name, _SUBJECTS.intersection(words[len(name) :])


def initials(words: Sequence[str]) -> set[str]:
    """The acronyms that a name is likely to go by."""
    choices = (
        words,
        [word for word in words if word not in SPONSORS],
        [word for word in words if word not in PACKAGING],
    )
    return {"".join(word[0] for word in chosen) for chosen in choices if len(chosen) > 2}
