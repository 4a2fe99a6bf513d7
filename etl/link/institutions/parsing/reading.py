"""Read the institutions out of one printed affiliation. Nothing here needs Spark, or looks at other strings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from oag.etl.link.institutions.parsing.gazetteer import City, city_key
from oag.etl.link.institutions.parsing.lexicon import ABBREVIATIONS, QUALIFIERS, SHORT_NAME_COUNTRIES, SYSTEMS
from oag.etl.link.institutions.parsing.phrases import Phrase, Rank, phrases
from oag.etl.link.institutions.parsing.places import Address, Location, locate, named_in
from oag.etl.link.institutions.parsing.spelling import CUT, PARTICLES, joined, stem, word_set
from oag.etl.link.institutions.parsing.words import PARTS, Word, words_of
from oag.etl.normalize.folding import fold

LONGEST = 3_000
"""Only this many characters of a string are read."""
NOISE = re.compile(
    r"#\w{1,3}#|\S+@\S+|https?://\S+|www\.\S+|(?i:(electronic|present|current) address|e-?mail):?"
    r"|(?i:correspond\w+ (author|to):[^,;]*)|(?i:(senior |student |life )?(member|fellow),? IEEE)"
)
SIGNS_OF_NOISE = ("#", "@", "://", "www.", "address", "mail", "ieee", "correspond")
"""ASCII text that has none of these, in any case, has no `NOISE`."""
LOOSE_ACCENT = re.compile(r"(?<=[A-Za-z]) ?[`´¨](?=[a-z])")
"""As text from a PDF has it: Universit `a."""


LOCAL_BODIES = word_set("hospital clinic college school infirmary")
"""Sorts of institution that work in one town, so that a namesake in another town is another institution."""


@dataclass(frozen=True)
class Institution:
    name: str
    words: tuple[str, ...]
    """The name's significant words in their usual forms, with the city if that is what tells it from others."""
    city: City | None = None
    country: str | None = None
    """From the address alone."""
    likely_country: str | None = None
    """What the name suggests. It is evidence for linking, and is never published."""
    acronym: str | None = None
    campus: str | None = None
    """For a name that several campuses bear, which one; empty if the string does not say."""
    reach: str | None = None
    """`city` or `state`, for a name that another institution may bear outside that area."""
    is_sure: bool = True
    """Whether the name is plainly that of a whole institution."""
    is_brand: bool = False
    is_abridged: bool = False
    """Whether its words may be cut short without a full stop."""

    @property
    def core(self) -> str:
        return joined(self.words)

    @property
    def site(self) -> str | None:
        """The area that tells it from its namesakes in the same country."""
        if not (self.city and self.reach):
            return None
        return self.city.state if self.reach == "state" else f"{fold(self.city.name)} {self.city.state or ''}".strip()


def institutions(printed: str, resolved: bool = False) -> list[Institution]:
    """The institutions that a string names. A name that a source `resolved` a string to may be a common one."""
    parts = [phrases(part) for part in without_noise(printed[:LONGEST]).split(";")]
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
    return Institution(printed, significant(words_of(printed)) or (printed,))


def is_unit(name: str) -> bool:
    """Whether a name is a subject or a department alone, such as "School of Informatics"."""
    words = words_of(name)
    sorts = {word.usual for word in words} & (PARTS | QUALIFIERS | {"national"}) - {"department", "faculty", "school"}
    return bool(words) and all(word.common for word in words) and not sorts


def without_noise(printed: str) -> str:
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
    """The first address from a phrase on, which ends after its country or where another institution begins.

    A hospital or an institute shares the address of the university after it, but another university may not.
    """
    address = following[0].address
    for phrase in following[1:]:
        is_whole = any(place.country for place in address) and phrase.rank != Rank.PLACE
        is_peer = following[0].kind == phrase.kind == "university" and phrase.rank == Rank.SURE
        if is_whole or is_peer or (address and phrase.rank >= Rank.BODY):
            break
        address += phrase.address
    return address


def significant(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple(
        word.usual + CUT if word.cut else stem(word.usual)
        for word in words
        if word.usual not in PARTICLES and word.usual != "studi"  # "Università degli Studi di" is "University of".
    )


@lru_cache(maxsize=50_000)
def _in_name(words: tuple[Word, ...]) -> tuple[tuple[str, ...], Address]:
    """The significant words of a name, and the places among them."""
    return significant(words), named_in([word.usual for word in words])


def _institution(phrase: Phrase, address: Address, resolved: bool) -> Institution | None:
    words, inside = _in_name(phrase.words)
    stated, suggested = locate(address, inside + phrase.suffix), locate(inside + phrase.suffix)
    if stated.country and SHORT_NAME_COUNTRIES.get(fold(phrase.acronym), stated.country) != stated.country:
        short = Phrase(Rank.ACRONYM, words_of(phrase.acronym or ""), phrase.acronym or "")
        return _institution(short, address, resolved)
    if stated == Location(None, "CN") and suggested.country in ("HK", "MO"):  # "University of Macau, China"
        stated = Location(None, suggested.country)
    city = locate(phrase.suffix + address).city if phrase.suffix else stated.city
    town = city and city_key(city.name)
    name, campus = phrase.name, None
    system = _SYSTEMS.get(joined(words), "")
    if system != "":
        campus = (town if town not in [place.name for place in inside] else None) or system or ""
    local = campus or (town if phrase.common else None)
    if local:
        is_shown = phrase.suffix and fold(name) != fold(" ".join(word.folded for word in phrase.words))
        name, words = name if is_shown else f"{name}, {local.title()}", words + significant(words_of(local))
    elif phrase.common and not (resolved and len(words) > 1):
        return None
    if not words:
        return None
    return Institution(
        name,
        words,
        city,
        stated.country,
        suggested.country,
        phrase.acronym,
        campus,
        reach=None if local or inside else _reach(phrase),
        is_sure=phrase.rank == Rank.SURE,
        is_brand=phrase.kind == "brand",
        is_abridged=any(word.folded in ABBREVIATIONS for word in phrase.words),
    )


def _reach(phrase: Phrase) -> str | None:
    """Many universities of the United States share a name, but never within one state."""
    if phrase.kind == "university":
        return "state"
    is_local = any(word.usual in LOCAL_BODIES for word in phrase.words) or phrase.has("medical")
    return "city" if is_local or phrase.rank == Rank.ACRONYM else None


def is_system(words: Sequence[Word]) -> bool:
    """Whether several campuses bear a name."""
    return joined(significant(words)) in _SYSTEMS


_SYSTEMS = {joined(significant(words_of(name))): city for name, city in SYSTEMS.items()}
