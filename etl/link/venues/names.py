"""What the linker reads out of a venue's printed name."""

import re
from functools import lru_cache
from typing import NamedTuple

from oag.etl.link.institutions.parsing.spelling import is_acronym
from oag.etl.link.venues.editions import MEETING_WORD, series_name
from oag.etl.link.venues.titles import read_titles, without_section
from oag.etl.link.venues.tracks import Track, read_track
from oag.etl.link.venues.words import OMITTED, SPONSORS, Words, all_words, connectors, content_words, is_spelt_out
from oag.etl.normalize.folding import fold

_REPOSITORY = re.compile(
    r"(?:arxiv|corr|biorxiv|medrxiv|chemrxiv|ssrn|research square|res sq|psyarxiv|techrxiv|preprints)\b"
)
_DIVIDER = re.compile(r":|\s[-–—]\s|—|\w{6}\. ")
_FREQUENCY = re.compile(r"\b(?:annual|biennial)\b", re.IGNORECASE)


class VenueName(NamedTuple):
    words: Words
    """The content words of the series' name, without its acronym."""
    acronym: str | None
    """One that is printed, alone or beside the name."""
    is_meeting: bool
    track: Track
    titles: tuple[Words, ...] = ()
    """The title proper and its translations, where they differ from `words`."""
    heading: Words = ()
    place: str | None = None
    """These two are as in `Titles`."""
    unsectioned: Words = ()
    section: frozenset[str] = frozenset()
    """These two are the results of `without_section`."""
    connectors: tuple[tuple[int, str], ...] = ()
    is_spelt_out: bool = False
    is_lower_case: bool = False
    is_divided: bool = False
    """Whether a colon, a dash or a full stop divides it."""

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def title(self) -> Words:
        """The title proper."""
        return self.titles[0] if self.titles else self.words

    @property
    def is_repository(self) -> bool:
        return bool(_REPOSITORY.match(str(self)))


@lru_cache(maxsize=100_000)
def read_venue(printed: str) -> VenueName:
    name = series_name(printed)
    track = read_track(name)
    is_meeting = bool(MEETING_WORD.search(name) or track.host)
    if track.kind and track.host and track.is_generic:
        host = read_venue(track.host)
        return VenueName((*host.words, track.kind), None, True, track)
    name, acronym = _without_acronym(_FREQUENCY.sub(" ", name) if is_meeting else name)
    words, parts = content_words(name) or tuple(fold(printed).split()), read_titles(name)
    unhyphenated = re.sub(r"(?<=[a-z]o)-(?=[a-z])", "", parts.titles[0])  # `Oto-rhino-laryngology`
    titles = dict.fromkeys(content_words(title) for title in (*parts.titles, unhyphenated))
    unsectioned, section = without_section(parts.titles[0])
    return VenueName(
        words=words,
        acronym=acronym and fold(acronym),
        is_meeting=is_meeting,
        track=track,
        titles=tuple(title for title in titles if title and title != words),
        heading=content_words(parts.heading or ""),
        place=parts.place,
        unsectioned=content_words(unsectioned),
        section=section,
        connectors=tuple(connectors(name).items()),
        is_spelt_out=is_spelt_out(name),
        is_lower_case=name.islower(),
        is_divided=bool(_DIVIDER.search(name)),
    )


def _without_acronym(name: str) -> tuple[str, str | None]:
    """An acronym stands alone, in brackets, or before or after the words whose initials it is."""
    for found in re.finditer(r"\s*\(([^()]*)\)", name):
        if is_acronym(found[1]) and found.start():
            return name[: found.start()] + name[found.end() :], found[1]
    alone = re.sub(r"\b(?:IEEE|ACM|Conference)\b", "", name).strip(" /")
    if is_acronym(alone):
        return name, alone
    for pattern in (r"(?P<name>.+?)\W+(?P<acronym>[A-Za-z]{3,8})", r"(?P<acronym>[A-Za-z]{3,8})\W+(?P<name>.+)"):
        parts = re.fullmatch(pattern, name)
        if parts and _is_initials(parts["acronym"].lower(), all_words(parts["name"])):
            return parts["name"], parts["acronym"]
    return name, None


def _is_initials(letters: str, words: list[str]) -> bool:
    """Whether the letters are the initials of three words or more. Particles and sponsors may be left out."""
    pattern = "".join(word[0] + "?" * (word in OMITTED or word in SPONSORS) for word in words)
    return sum(word not in OMITTED for word in words) > 2 and len(words) < 12 and bool(re.fullmatch(pattern, letters))
