"""Parse a venue's raw name into the parts that the linker compares."""

import re
from functools import lru_cache
from typing import NamedTuple

from oag.etl.link.spelling import is_acronym
from oag.etl.link.venues import words as vocabulary
from oag.etl.link.venues.editions import MEETING_WORD, series_name
from oag.etl.link.venues.titles import split_section, split_title
from oag.etl.link.venues.tracks import Track, parse_track
from oag.etl.link.venues.words import FUNCTION_WORDS, SPONSORS, Words, all_words, content_words
from oag.etl.normalize.folding import fold

_REPOSITORY = re.compile(
    r"(?:arxiv|corr|biorxiv|medrxiv|chemrxiv|ssrn|research square|res sq|psyarxiv|techrxiv|preprints)\b"
)
_DIVIDER = re.compile(r":|\s[-–—]\s|—|\w{6}\. ")
_FREQUENCY = re.compile(r"\b(?:annual|biennial)\b", re.IGNORECASE)


class VenueName(NamedTuple):
    """The parsed name of a venue's series."""

    words: Words
    """The content words of the series' name, without its acronym."""
    acronym: str | None
    """The acronym that the name consists of or includes, folded."""
    is_meeting: bool
    track: Track
    titles: tuple[Words, ...] = ()
    """The main title and its translations, where they differ from `words`."""
    heading: Words = ()
    """See `TitleParts.heading`."""
    place: str | None = None
    """See `TitleParts.place`."""
    without_section: Words = ()
    """The main title without the section, as `split_section` gives it."""
    section: frozenset[str] = frozenset()
    """The subjects of a section of a journal, such as `natural` for `(Natural Science Edition)`."""
    connectors: tuple[tuple[int, str], ...] = ()
    """Each word such as `and` or `for`, as (the number of content words before it, the word)."""
    is_spelt_out: bool = False
    """Whether it is clearly not abbreviated."""
    is_lower_case: bool = False
    is_divided: bool = False
    """Whether a colon, a dash or a full stop divides it."""

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def title(self) -> Words:
        """The words of the main title."""
        return self.titles[0] if self.titles else self.words

    @property
    def is_repository(self) -> bool:
        """Whether it is a preprint server, such as arXiv."""
        return bool(_REPOSITORY.match(str(self)))


@lru_cache(maxsize=100_000)
def parse_venue(raw: str) -> VenueName:
    """Parse a raw name. A generic track such as `ACL (Demos)` gets the words of its host, followed by its kind."""
    name = series_name(raw)
    track = parse_track(name)
    is_meeting = bool(MEETING_WORD.search(name) or track.host)
    if track.kind and track.host and track.is_generic:
        return VenueName((*parse_venue(track.host).words, track.kind), None, True, track)
    name, acronym = _split_acronym(_FREQUENCY.sub(" ", name) if is_meeting else name)
    words, parts = content_words(name) or tuple(fold(raw).split()), split_title(name)
    unhyphenated = re.sub(r"(?<=[a-z]o)-(?=[a-z])", "", parts.titles[0])  # `Oto-rhino-laryngology`
    titles = dict.fromkeys(content_words(title) for title in (*parts.titles, unhyphenated))
    without_section, section = split_section(parts.titles[0])
    return VenueName(
        words=words,
        acronym=acronym and fold(acronym),
        is_meeting=is_meeting,
        track=track,
        titles=tuple(title for title in titles if title and title != words),
        heading=content_words(parts.heading or ""),
        place=parts.place,
        without_section=content_words(without_section),
        section=section,
        connectors=tuple(vocabulary.find_connectors(name).items()),
        is_spelt_out=vocabulary.is_spelt_out(name),
        is_lower_case=name.islower(),
        is_divided=bool(_DIVIDER.search(name)),
    )


def _split_acronym(name: str) -> tuple[str, str | None]:
    """Split a name from its acronym, which may be in brackets, alone, or before or after the words that it spells."""
    for bracket in re.finditer(r"\s*\(([^()]*)\)", name):
        if is_acronym(bracket[1]) and bracket.start():
            return name[: bracket.start()] + name[bracket.end() :], bracket[1]
    alone = re.sub(r"\b(?:IEEE|ACM|Conference)\b", "", name).strip(" /")
    if is_acronym(alone):
        return name, alone
    for pattern in (r"(?P<name>.+?)\W+(?P<acronym>[A-Za-z]{3,8})", r"(?P<acronym>[A-Za-z]{3,8})\W+(?P<name>.+)"):
        parts = re.fullmatch(pattern, name)
        if parts and _is_initials(parts["acronym"].lower(), all_words(parts["name"])):
            return parts["name"], parts["acronym"]
    return name, None


def _is_initials(letters: str, words: list[str]) -> bool:
    """Whether the letters are the initials of three words or more. Function words and sponsors may be left out."""
    pattern = "".join(word[0] + "?" * (word in FUNCTION_WORDS or word in SPONSORS) for word in words)
    n_content_words = sum(word not in FUNCTION_WORDS for word in words)
    return n_content_words > 2 and len(words) < 12 and bool(re.fullmatch(pattern, letters))
