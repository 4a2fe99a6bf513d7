"""Journal titles that start with another title, where no punctuation shows what the rest is."""

from rapidfuzz.distance import Prefix

from oag.etl.link.institutions.parsing.spelling import word_set
from oag.etl.link.venues.names import VenueName
from oag.etl.link.venues.words import Words, core

SHORTEST_TITLE = 4
LONG_TITLE = 5
"""A title of this many content words is seldom the start of another journal's."""
LONG_SUBTITLE = 4
"""The title of another journal seldom adds this many words. A subtitle or a translation does."""
_DIVISIONS = word_set(
    "section sectio sezione series seria seriya seriia serie ser reihe part abt abteilung klasse edition iii"
    " supplement suplement supplementum letters express online open reports reviews discussions"
)


def possible_titles(name: VenueName) -> list[Words]:
    """The starts of the name that may be the whole title of its journal."""
    if name.is_meeting or name.section or name.titles or name.heading:
        return []
    lengths = range(SHORTEST_TITLE, len(name.words))
    return [name.words[:length] for length in lengths if _may_end(name, length)]


def have_rival_subtitles(one: VenueName, other: VenueName) -> bool:
    """Whether both continue one title, and differently."""
    shared = one.words[: Prefix.similarity(one.words, other.words)]
    return shared in possible_titles(one) and shared in possible_titles(other)


def _may_end(name: VenueName, length: int) -> bool:
    title, rest = name.words[:length], name.words[length:]
    if any(len(word) < 3 or word in _DIVISIONS for word in rest[:2]):
        return False
    if len(rest) >= LONG_SUBTITLE and length not in dict(name.connectors):
        return True
    return len(core(title)) >= LONG_TITLE and not name.is_divided and _DIVISIONS.isdisjoint(rest)
