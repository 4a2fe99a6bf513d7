"""Extract the institutions from one raw affiliation string, without a registry and without looking at other strings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.addresses import Address, CityAndCountry, locate, places_in
from oag.etl.link.institutions.parsing.gazetteer import City, city_key
from oag.etl.link.institutions.parsing.phrases import Phrase, Rank, split_phrases
from oag.etl.link.institutions.parsing.words import PART_TYPES, Word, are_generic, norms, split_words
from oag.etl.link.spelling import PARTICLES, TRUNCATED, join_words, stem, word_set
from oag.etl.normalize.folding import fold

MAX_CHARS = 3_000
"""The rest of a longer string is ignored."""
NOISE = re.compile(
    r"#\w{1,3}#|\S+@\S+|https?://\S+|www\.\S+|(?i:(electronic|present|current) address|e-?mail):?"
    r"|(?i:correspond\w+ (author|to):[^,;]*)|(?i:(senior |student |life )?(member|fellow),? IEEE)"
)
"""Markup, e-mail addresses, links, and notes such as "Present address:" and "Member, IEEE"."""
SIGNS_OF_NOISE = ("#", "@", "://", "www.", "address", "mail", "ieee", "correspond")
"""A quick filter: ASCII text that has none of these, in upper or lower case, has no `NOISE`."""
LOOSE_ACCENT = re.compile(r"(?<=[A-Za-z]) ?[`´¨](?=[a-z])")
"""An accent that was separated from its letter when the text was copied from a PDF: "Universit `a"."""
LOCAL_TYPES = word_set("hospital clinic college school infirmary")
"""Types of institution that work in one town, so that the same name in another town is another institution."""


@dataclass(frozen=True)
class Institution:
    """An institution as one affiliation string describes it."""

    name: str
    words: tuple[str, ...]
    """The name's significant words, followed by the city if only that distinguishes it from others."""
    city: City | None = None
    country: str | None = None
    """The country of the address. A place inside the name does not count."""
    likely_country: str | None = None
    """The country that a place inside the name suggests. It is used for linking, and is never published."""
    acronym: str | None = None
    campus: str | None = None
    """The campus's town, or "" if the string does not say which. It is None unless several campuses share the name."""
    reach: str | None = None
    """`city` or `state`: the area within which the name is unique, if another institution may have it elsewhere."""
    is_sure: bool = True
    """Whether the name is clearly that of a whole institution."""
    is_brand: bool = False
    """Whether it is one of `lexicon.BRANDS`."""
    is_abridged: bool = False
    """Whether its words may be truncated without a full stop, as in "Canc Res Ctr"."""

    @property
    def name_key(self) -> str:
        """The words of its name as one string, by which equal names are recognised."""
        return join_words(self.words)

    @property
    def site(self) -> str | None:
        """The city or US state that distinguishes it from institutions of the same name in its country."""
        if not (self.city and self.reach):
            return None
        return self.city.state if self.reach == "state" else f"{fold(self.city.name)} {self.city.state or ''}".strip()


def extract_institutions(text: str, allow_generic: bool = False) -> list[Institution]:
    """Return the institutions that a string names, in order.

    `allow_generic` also accepts a name such as "Institute of Physics" without a city. Use it when the text is known to
    name an institution, as a source's name for one of its ids does.
    """
    parts = [split_phrases(part) for part in remove_noise(text[:MAX_CHARS]).split(";")]
    institutions: dict[tuple[str, str | None], Institution] = {}
    for number, part in enumerate(parts):
        # Some sources put a semicolon before the address too, so append the next parts that are only addresses.
        for following in parts[number + 1 : number + 4]:
            if any(phrase.rank != Rank.PLACE for phrase in following):
                break
            part = part + following
        for index, phrase in _choose_phrases(part):
            if institution := _to_institution(phrase, _first_address(part[index:]), allow_generic):
                institutions.setdefault((institution.name_key, institution.country), institution)
    return list(institutions.values())


def verbatim_institution(name: str) -> Institution:
    """Take a string as the name of one institution, without parsing it."""
    return Institution(name, _significant_words(split_words(name)) or (name,))


def is_unit(name: str) -> bool:
    """Whether a name is only a subject or a department, such as "School of Informatics"."""
    words = split_words(name)
    types = set(norms(words)) & (PART_TYPES | lexicon.QUALIFIERS | {"national"}) - {"department", "faculty", "school"}
    return bool(words) and are_generic(words) and not types


def is_multi_campus(words: Sequence[Word]) -> bool:
    """Whether several campuses share this name."""
    return _name_key(words) in _DEFAULT_CAMPUS


def remove_noise(text: str) -> str:
    """Remove markup, e-mail addresses, links, loose accents and notes such as "Present address:"."""
    if text.isascii() and "`" not in text and not any(map(text.lower().__contains__, SIGNS_OF_NOISE)):
        return text
    return NOISE.sub(" ", LOOSE_ACCENT.sub("", text))


def _choose_phrases(part: Sequence[Phrase]) -> list[tuple[int, Phrase]]:
    """Choose the phrases of an affiliation that name institutions, and return each as (index, phrase).

    These are the `SURE` phrases and the institutes of an academy or, if none is sure, the phrase of the highest rank.
    A generic hospital or institute gets its parent's name added: "Institute of Botany, Chinese Academy of Sciences".
    """
    sure = [(index, phrase) for index, phrase in enumerate(part) if phrase.rank == Rank.SURE]
    if not sure:
        # A string goes from unit to institution, so the later phrase wins a tie. It then goes on to streets and
        # villages, which rank as UNKNOWN, so among those the earlier phrase wins.
        order = [(phrase.rank, -index if phrase.rank == Rank.UNKNOWN else index) for index, phrase in enumerate(part)]
        best = max(range(len(part)), key=order.__getitem__, default=None)
        return [] if best is None or part[best].rank < Rank.GENERIC else [(best, part[best])]
    chosen = [(index, phrase) for index, phrase in sure if not (phrase.kind == "hospital" and phrase.is_generic)]
    for index, phrase in enumerate(part):
        is_institute = phrase.rank < Rank.SURE and phrase.has("institute")
        is_generic_hospital = phrase.kind == "hospital" and phrase.is_generic
        if is_institute or is_generic_hospital:
            parent = next((other for i, other in sure if i > index and other.kind != "hospital"), None)
            if parent and phrase.is_generic:
                phrase = replace(phrase, words=phrase.words + parent.words, name=f"{phrase.name}, {parent.name}")
            if is_generic_hospital or (parent and parent.has("academy")):
                chosen.append((index, phrase))
    return chosen


def _first_address(phrases: Sequence[Phrase]) -> Address:
    """Return the address of the first phrase. It ends after its country, or where another institution begins.

    A hospital or an institute shares the address of the university after it, but a university does not.
    """
    address = phrases[0].address
    for phrase in phrases[1:]:
        is_complete = any(place.country for place in address) and phrase.rank != Rank.PLACE
        is_next_university = phrases[0].kind == phrase.kind == "university" and phrase.rank == Rank.SURE
        if is_complete or is_next_university or (address and phrase.rank >= Rank.BODY):
            break
        address += phrase.address
    return address


def _significant_words(words: Sequence[Word]) -> tuple[str, ...]:
    """Return the stems of the words without particles. "Università degli Studi di" is just "University of"."""
    kept = (word for word in words if word.norm not in PARTICLES and word.norm != "studi")
    return tuple(word.norm + TRUNCATED if word.is_truncated else stem(word.norm) for word in kept)


@lru_cache(maxsize=50_000)
def _words_and_places(words: tuple[Word, ...]) -> tuple[tuple[str, ...], Address]:
    """Return a name's significant words, and the places that it mentions. Names repeat, so this is cached."""
    return _significant_words(words), places_in(norms(words))


def _to_institution(phrase: Phrase, address: Address, allow_generic: bool) -> Institution | None:
    """Combine a name with its address. Return None for a generic name that has no city to identify it."""
    words, places_in_name = _words_and_places(phrase.words)
    hints = places_in_name + phrase.suffix
    # The address states a location, and the places in the name only suggest one.
    stated, suggested = locate(address, hints), locate(hints)
    if stated.country and lexicon.SHORT_NAME_COUNTRIES.get(fold(phrase.acronym), stated.country) != stated.country:
        acronym = phrase.acronym or ""  # "MIT" in India is not the one in Massachusetts, so undo its expansion.
        return _to_institution(Phrase(Rank.ACRONYM, split_words(acronym), acronym), address, allow_generic)
    if stated == CityAndCountry(None, "CN") and suggested.country in ("HK", "MO"):  # "University of Macau, China"
        stated = CityAndCountry(None, suggested.country)
    city = locate(phrase.suffix + address).city if phrase.suffix else stated.city
    town = city and city_key(city.name)
    name, campus = phrase.name, None
    if (name_key := join_words(words)) in _DEFAULT_CAMPUS:
        is_in_name = town in [place.name for place in places_in_name]
        campus = (None if is_in_name else town) or _DEFAULT_CAMPUS[name_key] or ""
    if qualifier := campus or (town if phrase.is_generic else None):  # The town becomes part of the name.
        has_town = phrase.suffix and fold(name) != fold(" ".join(word.folded for word in phrase.words))
        name = name if has_town else f"{name}, {qualifier.title()}"
        words += _significant_words(split_words(qualifier))
    if not words or (phrase.is_generic and not qualifier and not (allow_generic and len(words) > 1)):
        return None
    return Institution(
        name,
        words,
        city,
        stated.country,
        suggested.country,
        phrase.acronym,
        campus,
        reach=None if qualifier or places_in_name else _reach(phrase),
        is_sure=phrase.rank == Rank.SURE,
        is_brand=phrase.kind == "brand",
        is_abridged=any(word.folded in lexicon.ABBREVIATIONS for word in phrase.words),
    )


def _reach(phrase: Phrase) -> str | None:
    """Return the area in which a name is unique: `city`, `state` (as for US universities), or None for no limit."""
    if phrase.kind == "university":
        return "state"
    is_local = not LOCAL_TYPES.isdisjoint(norms(phrase.words)) or phrase.has("medical")
    return "city" if is_local or phrase.rank == Rank.ACRONYM else None


def _name_key(words: Sequence[Word]) -> str:
    """Join a name's significant words into one string, by which equal names are recognised. No city is added."""
    return join_words(_significant_words(words))


_DEFAULT_CAMPUS = {_name_key(split_words(name)): city for name, city in lexicon.MULTI_CAMPUS_NAMES.items()}
"""`MULTI_CAMPUS_NAMES` by name key."""
