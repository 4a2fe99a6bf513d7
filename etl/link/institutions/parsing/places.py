"""Find the address in an affiliation's words, and tell its city and country."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from oag.etl.link.institutions.parsing.gazetteer import CITY_NAMES, City, gazetteer
from oag.etl.link.institutions.parsing.spelling import word_set
from oag.etl.normalize.folding import fold

FILLERS = word_set("province prov city shi sar prefecture cedex the campus d f")
LONGEST_NAME = 6
WELL_KNOWN = 100_000
"""A city of this size, that has no namesake abroad a fifth as large, tells its country."""
AMBIGUOUS_CODES = word_set("ca de in ga id il me ms md ar co or")
"""Codes of states that are also a country, a degree or a word, and need a city or a ZIP code beside them."""


class Place(NamedTuple):
    """One name in an address. It may be a country, a region and a city at once."""

    name: str
    is_code: bool = False
    has_zip_code: bool = False
    """Whether five digits follow it."""

    @property
    def country(self) -> str | None:
        return None if self.is_code else gazetteer().countries.get(self.name)

    @property
    def region_of(self) -> set[str]:
        """The countries that have a region of this name, or that this code may stand for."""
        return (gazetteer().codes if self.is_code else gazetteer().regions).get(self.name, set())

    @property
    def cities(self) -> list[City]:
        return [] if self.is_code else gazetteer().cities.get(self.name, [])


Address = tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class Location:
    city: City | None = None
    country: str | None = None


def trailing_address(words: Sequence[str], capitals: Sequence[bool], keep: int = 0) -> tuple[int, Address]:
    """Where the address that ends some folded words begins, though not among the first `keep`, and what it names."""
    known, end = gazetteer(), len(words)
    address: Address = ()
    while end > keep:
        for start in range(max(keep, end - LONGEST_NAME), end):
            if start < end - 1 and words[start] not in known.first_words:
                continue
            phrase = " ".join(words[start:end])
            has_zip_code = end < len(words) and len(words[end]) == 5 and words[end].isdigit()
            if known.has(phrase, capitals[start]):
                place = Place(CITY_NAMES.get(phrase, phrase) if phrase not in known.countries else phrase)
                if _is_town(place) and any(map(_is_town, address)):
                    return end, address  # One town is enough: the word before it is likelier a name.
                address = (place, *address)
            elif capitals[start] and phrase in known.codes:
                address = (Place(phrase, True, has_zip_code), *address)
            elif start < end - 1 or not (phrase in FILLERS or any(map(str.isdigit, phrase))):
                continue
            end = start
            break
        else:
            break
    return end, address


def _is_town(place: Place) -> bool:
    return bool(place.cities) and not place.region_of and not place.country


@lru_cache(maxsize=50_000)
def is_place(printed: str) -> bool:
    words = fold(printed).split()
    start, address = trailing_address(words, [printed.isupper()] * len(words))
    return start == 0 and bool(address)


def named_in(words: Sequence[str]) -> Address:
    """The places inside a name, such as "New South Wales", longest first."""
    known, address, start = gazetteer(), [], 0
    while start < len(words):
        longest = LONGEST_NAME if words[start] in known.first_words else 1
        for end in range(min(len(words), start + longest), start, -1):
            phrase = " ".join(words[start:end])
            if len(phrase) > 3 and known.has(phrase):
                address.append(Place(CITY_NAMES.get(phrase, phrase) if phrase not in known.countries else phrase))
                break
        start = end
    return tuple(address)


@lru_cache(maxsize=50_000)
def locate(address: Address, hints: Address = ()) -> Location:
    """The city and the country. `hints` are places in the institution's name, which only settle a doubt."""
    country = _named_country(address) or _country_of_regions(address, hints) or _country_of_city(address, hints)
    states = {gazetteer().states.get(place.name) for place in address if not _is_town(place)} - {None}
    # "Buffalo, New York" and "Seattle, Washington" end in a state.
    for place in sorted(address, key=lambda place: (bool(place.country), bool(place.region_of))):
        for city in place.cities:
            in_state = not states or city.state is None or city.state in states or place.region_of
            if city.country == (country or city.country) and in_state:
                return Location(city, country)
    return Location(None, country)


def _named_country(address: Address) -> str | None:
    """The last country that is named. One that a state follows is a town: "Lebanon, NH", "Peru, Illinois"."""
    states, named = gazetteer().states, []
    for place, following in zip(address, (*address[1:], None), strict=False):
        is_town = following and following.name in states and place.country not in following.region_of
        if place.country and not is_town:
            named.append(place.country)
    if any(place.name == "republic of china" for place in address) and _first_country({"CN"}, address):
        return "CN"  # The word "People's" was garbled.
    # Addresses in these places often end in "China" as well.
    return next((code for code in named if code in ("HK", "MO", "TW")), named[-1] if named else None)


def _country_of_regions(address: Address, hints: Address) -> str | None:
    regions = [place for place in address if place.region_of]
    if not regions:
        return None
    possible = set.intersection(*(place.region_of for place in regions)) or regions[-1].region_of
    towns = [place for place in address if place.cities and place is not regions[-1]]
    if country := _first_country(possible, (*towns, *hints)):
        return country
    last = regions[-1]
    if not last.is_code:
        if len(possible) > 1:
            return None
        # A name that is also a city abroad may mean either: Victoria, Washington.
        is_abroad = last.cities and last.cities[0].country not in possible and last.cities[0].population >= WELL_KNOWN
        return None if is_abroad else min(possible)
    is_state = last.name in gazetteer().states
    if is_state and (last.has_zip_code or (last.name not in AMBIGUOUS_CODES and not _country_of_city(tuple(towns)))):
        return "US"
    return "US" if last.name == "us" else None


def _first_country(possible: set[str], places: Iterable[Place]) -> str | None:
    return next((city.country for place in places for city in place.cities if city.country in possible), None)


def _country_of_city(address: Address, hints: Address = ()) -> str | None:
    cities = next((place.cities for place in address if place.cities), [])
    states = [gazetteer().states.get(place.name) for place in hints]
    if any(city.state and city.state in states for city in cities):  # "University of Georgia, Athens"
        return "US"
    if not cities or cities[0].population < WELL_KNOWN:
        return None
    largest = cities[0]
    has_rival = any(city.country != largest.country and 5 * city.population > largest.population for city in cities)
    return None if has_rival else largest.country
