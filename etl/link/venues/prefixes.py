"""Find where a journal's title may end inside a longer name, when no punctuation marks the subtitle."""

from rapidfuzz.distance import Prefix

from oag.etl.link.spelling import word_set
from oag.etl.link.venues.parsing import VenueName
from oag.etl.link.venues.words import Words, core_words

MIN_TITLE_WORDS = 4
LONG_TITLE_WORDS = 5
"""A title with this many content words is seldom the start of another journal's title."""
LONG_SUBTITLE_WORDS = 4
"""Another journal's title seldom adds this many words, whereas a subtitle or a translation does."""
_DIVISIONS = word_set(
    "section sectio sezione series seria seriya seriia serie ser reihe part abt abteilung klasse edition iii"
    " supplement suplement supplementum letters express online open reports reviews discussions"
)
"""Words that make a title into that of a sister journal."""


def possible_titles(name: VenueName) -> list[Words]:
    """Return the prefixes of the name that may be the whole title of its journal."""
    if name.is_meeting or name.section or name.titles or name.heading:
        return []
    return [name.words[:length] for length in range(MIN_TITLE_WORDS, len(name.words)) if _may_end_at(name, length)]


def have_different_subtitles(first: VenueName, second: VenueName) -> bool:
    """Whether two names start with the same possible title, and continue it differently."""
    shared = first.words[: Prefix.similarity(first.words, second.words)]
    return shared in possible_titles(first) and shared in possible_titles(second)


def _may_end_at(name: VenueName, length: int) -> bool:
    """Whether the first `length` words may be a whole title, and the rest a subtitle."""
    title, rest = name.words[:length], name.words[length:]
    if any(len(word) < 3 or word in _DIVISIONS for word in rest[:2]):
        return False
    if len(rest) >= LONG_SUBTITLE_WORDS and length not in dict(name.connectors):
        return True
    return len(core_words(title)) >= LONG_TITLE_WORDS and not name.is_divided and _DIVISIONS.isdisjoint(rest)
