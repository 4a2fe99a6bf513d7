"""Read the institutions out of one printed affiliation. Nothing here needs Spark, or looks at other strings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from etl.link.affiliations.lexicon import SYSTEMS
from etl.link.affiliations.phrases import Phrase, Rank, phrases
from etl.link.affiliations.places import Address, locate, named_in
from etl.link.affiliations.spelling import CUT, PARTICLES, joined, stem
from etl.link.affiliations.words import Word, words_of
from etl.link.text import fold

LONGEST = 3_000
"""Only this many characters of a string are read."""
NOISE = re.compile(
    r"#\w{1,3}#|\S+@\S+|https?://\S+|www\.\S+|(?i:(electronic|present|current) address|e-?mail):?"
    r"|(?i:(senior |student |life )?(member|fellow),? IEEE)"
)
SIGNS_OF_NOISE = ("#", "@", "://", "www.", "address", "mail", "ieee")
"""ASCII text that has none of these, in any case, has no `NOISE`."""
LOOSE_ACCENT = re.compile(r"(?<=[a-z]) ?[`´¨](?=[a-z])")
"""As text from a PDF has it: Universit `a."""


@dataclass(frozen=True)
class Institution:
    name: str
    words: tuple[str, ...]
    """The name's telling words in their usual forms, with the city if that is what tells it from others."""
    city: str | None = None
    country: str | None = None
    likely_country: str | None = None
    """What the name alone suggests."""
    acronym: str | None = None
    campus: str | None = None
    """For a name that several campuses bear, which one; empty if the string does not say."""

    @property
    def core(self) -> str:
        return joined(self.words)


def institutions(printed: str, resolved: bool = False) -> list[Institution]:
    """The institutions that a string names. A name that a source `resolved` a string to may be a common one."""
    parts = [phrases(part) for part in _without_noise(printed[:LONGEST]).split(";")]
    found: dict[tuple[str, str | None], Institution] = {}
    for number, part in enumerate(parts):
        # Some sources put a semicolon before the address, too.
        for following in parts[number + 1 : number + 4]:
            if any(phrase.rank != Rank.PLACE for phrase in following):
                break
            part = part + following
        for index, phrase in _chosen(part):
            if institution := _institution(phrase, _address(part[index:]), resolved):
                found.setdefault((institution.core, institution.country), institution)
    return list(found.values())


def verbatim(printed: str) -> Institution:
    """A string that is known to be one institution's name, whatever it looks like."""
    return Institution(printed, tuple(fold(printed).split()) or (printed,))


def _without_noise(printed: str) -> str:
    if printed.isascii() and "`" not in printed and not any(map(printed.lower().__contains__, SIGNS_OF_NOISE)):
        return printed
    return NOISE.sub(" ", LOOSE_ACCENT.sub("", printed))


def _chosen(part: Sequence[Phrase]) -> list[tuple[int, Phrase]]:
    """Every sure institution, with its hospitals and an academy's institutes. Failing those, the likeliest phrase."""
    sure = [(index, phrase) for index, phrase in enumerate(part) if phrase.rank == Rank.SURE]
    if not sure:
        # Addresses go from the part to the whole, and then on to streets and villages that look like any name.
        order = [(phrase.rank, -index if phrase.rank == Rank.UNKNOWN else index) for index, phrase in enumerate(part)]
        best = max(range(len(part)), key=order.__getitem__, default=None)
        return [] if best is None or part[best].rank < Rank.COMMON else [(best, part[best])]
    chosen = [(index, phrase) for index, phrase in sure if not (phrase.kind == "hospital" and phrase.common)]
    for index, phrase in enumerate(part):
        if phrase.kind != "hospital" and not (phrase.rank < Rank.SURE and phrase.has("institute")):
            continue
        parent = next((other for place, other in sure if place > index and other.kind != "hospital"), None)
        of_academy = parent and parent.has("academy") and phrase.rank < Rank.SURE and phrase.has("institute")
        if of_academy or (phrase.kind == "hospital" and phrase.common):
            if parent and phrase.common:
                phrase = replace(phrase, words=phrase.words + parent.words, name=f"{phrase.name}, {parent.name}")
            chosen.append((index, phrase))
    return chosen


def _address(following: Sequence[Phrase]) -> Address:
    """The first address from a phrase on, which ends where another institution begins."""
    address = following[0].address
    for phrase in following[1:]:
        if address and phrase.rank >= Rank.BODY:
            break
        address += phrase.address
    return address


def _telling(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple(
        word.usual + CUT if word.cut else stem(word.usual)
        for word in words
        if word.usual not in PARTICLES and word.usual != "studi"  # "Università degli Studi di" is "University of".
    )


@lru_cache(maxsize=50_000)
def _in_name(words: tuple[Word, ...]) -> tuple[tuple[str, ...], Address, str | None]:
    """The telling words of a name, the places among them, and the country that those suggest."""
    inside = named_in([word.usual for word in words])
    return _telling(words), inside, locate(inside)[1]


def _institution(phrase: Phrase, address: Address, resolved: bool) -> Institution | None:
    words, inside, suggested = _in_name(phrase.words)
    city, country = locate(address, inside.cities)
    name, campus = phrase.name, None
    system = _SYSTEMS.get(joined(words), "")
    if system != "":
        campus = (city if city not in inside.cities else None) or system or ""
    local = campus or (city if phrase.common else None)
    if local:
        name, words = f"{name}, {local.title()}", words + _telling(words_of(local))
    elif phrase.common and not (resolved and len(words) > 1):
        return None
    if not words:
        return None
    likely = phrase.home or (locate(Address(cities=(local,)))[1] if local and not inside else suggested)
    return Institution(name, words, local or city, country, likely, phrase.acronym, campus)


_SYSTEMS = {joined(_telling(words_of(name))): city for name, city in SYSTEMS.items()}
