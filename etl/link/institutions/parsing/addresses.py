"""Find the address among an affiliation's words, and work out its city and country."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from oag.etl.link.institutions.parsing.gazetteer import CITY_NAMES, City, gazetteer
from oag.etl.link.institutions.parsing.words import Word
from oag.etl.link.spelling import word_set
from oag.etl.normalize.folding import fold

FILLERS = word_set("province prov city shi sar prefecture cedex the campus d f")
"""Words that an address may contain besides places and numbers."""
MAX_PLACE_WORDS = 6
LARGE_CITY_POPULATION = 100_000
AMBIGUOUS_CODES = word_set("ca de in ga id il me ms md ar co or")
"""US state codes that are also a country, a degree or a word. They count only beside a city or a ZIP code."""


class Place(NamedTuple):
    """One place name in an address. The same name may be a country, a region and a city."""

    name: str
    is_code: bool = False
    """Whether it is a code in capitals, such as "CA"."""
    has_zip_code: bool = False
    """Whether five digits follow it."""

    @property
    def country(self) -> str | None:
        """The code of the country that has this name, or None."""
        return None if self.is_code else gazetteer().countries.get(self.name)

    @property
    def region_of(self) -> set[str]:
        """The countries that have a region of this name, or that this code may stand for."""
        return (gazetteer().codes if self.is_code else gazetteer().regions).get(self.name, set())

    @property
    def cities(self) -> list[City]:
        """The cities that have this name, largest first."""
        return [] if self.is_code else gazetteer().cities.get(self.name, [])

    @property
    def is_town(self) -> bool:
        """Whether it can only be a city, and not a region or a country."""
        return bool(self.cities) and not self.region_of and not self.country


Address = tuple[Place, ...]


class CityAndCountry(NamedTuple):
    """The city and the country code that an address resolves to."""

    city: City | None = None
    country: str | None = None


def split_address(words: Sequence[Word], min_start: int = 0) -> tuple[int, Address]:
    """Find the address at the end of parsed words. Return the index of its first word, and its places."""
    return trailing_address([word.folded for word in words], [word.raw.isupper() for word in words], min_start)


def trailing_address(words: Sequence[str], in_capitals: Sequence[bool], min_start: int = 0) -> tuple[int, Address]:
    """Find the address at the end of some folded words. Return the index of its first word, and its places.

    Reads backwards, taking the longest place name each time, and skipping numbers and `FILLERS`.
    """
    known, end = gazetteer(), len(words)
    address: Address = ()
    while end > min_start:
        for start in range(max(min_start, end - MAX_PLACE_WORDS), end):
            if start < end - 1 and words[start] not in known.first_words:
                continue
            phrase = " ".join(words[start:end])
            has_zip_code = end < len(words) and len(words[end]) == 5 and words[end].isdigit()
            if known.has(phrase, in_capitals[start]):
                place = _to_place(phrase)
                if place.is_town and any(later.is_town for later in address):
                    return end, address  # An address has one town, so this word is more likely part of the name.
                address = (place, *address)
            elif in_capitals[start] and phrase in known.codes:
                address = (Place(phrase, is_code=True, has_zip_code=has_zip_code), *address)
            elif start < end - 1 or not (phrase in FILLERS or any(map(str.isdigit, phrase))):
                continue
            end = start
            break
        else:
            break
    return end, address


def _to_place(name: str) -> Place:
    """Return the place of a folded name, with a city's name in its canonical form."""
    return Place(name if name in gazetteer().countries else CITY_NAMES.get(name, name))


@lru_cache(maxsize=50_000)
def is_address(text: str) -> bool:
    """Whether the text is an address and nothing else."""
    words = fold(text).split()
    start, address = trailing_address(words, [text.isupper()] * len(words))
    return start == 0 and bool(address)


def places_in(words: Sequence[str]) -> Address:
    """Return the places inside a name, such as "New South Wales". Where they overlap, the longest is taken."""
    known, places, start = gazetteer(), [], 0
    while start < len(words):
        max_words = MAX_PLACE_WORDS if words[start] in known.first_words else 1
        for end in range(min(len(words), start + max_words), start, -1):
            if len(phrase := " ".join(words[start:end])) > 3 and known.has(phrase):
                places.append(_to_place(phrase))
                break
        start = end
    return tuple(places)


@lru_cache(maxsize=50_000)
def locate(address: Address, hints: Address = ()) -> CityAndCountry:
    """Resolve an address to a city and a country. `hints`, the places in the institution's name, only break ties."""
    country = _named_country(address) or _country_of_regions(address, hints) or _country_of_city(address, hints)
    states = {gazetteer().states.get(place.name) for place in address if not place.is_town} - {None}
    # Try names that may be a state or a country last: "Buffalo, New York" and "Seattle, Washington" end in a state.
    for place in sorted(address, key=lambda place: (bool(place.country), bool(place.region_of))):
        for city in place.cities:
            in_state = not states or city.state is None or city.state in states or place.region_of
            if city.country == (country or city.country) and in_state:
                return CityAndCountry(city, country)
    return CityAndCountry(None, country)


def _named_country(address: Address) -> str | None:
    """Return the last country that the address names. A name before a US state is a town: "Lebanon, NH"."""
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
    """Infer the country from the states and provinces in the address, or return None if they are ambiguous."""
    regions = [place for place in address if place.region_of]
    if not regions:
        return None
    last = regions[-1]
    possible = set.intersection(*(place.region_of for place in regions)) or last.region_of
    towns = [place for place in address if place.cities and place is not last]
    if country := _first_country(possible, (*towns, *hints)):
        return country
    if not last.is_code:
        # A region that is also a large city abroad may mean either: Victoria, Washington.
        is_city_abroad = last.cities and last.cities[0].country not in possible and _is_large(last.cities[0])
        return None if len(possible) > 1 or is_city_abroad else min(possible)
    is_state = last.name in gazetteer().states
    if is_state and (last.has_zip_code or (last.name not in AMBIGUOUS_CODES and not _country_of_city(tuple(towns)))):
        return "US"
    return "US" if last.name == "us" else None


def _is_large(city: City) -> bool:
    return city.population >= LARGE_CITY_POPULATION


def _first_country(possible: set[str], places: Iterable[Place]) -> str | None:
    """Return the first of the `possible` countries that has a city named like one of the places."""
    return next((city.country for place in places for city in place.cities if city.country in possible), None)


def _country_of_city(address: Address, hints: Address = ()) -> str | None:
    """Infer the country from the first city, if it is large and no city of that name abroad is a fifth of its size."""
    cities = next((place.cities for place in address if place.cities), [])
    states = [gazetteer().states.get(place.name) for place in hints]
    if any(city.state and city.state in states for city in cities):  # "University of Georgia, Athens"
        return "US"
    if not cities or not _is_large(cities[0]):
        return None
    largest = cities[0]
    has_rival = any(city.country != largest.country and 5 * city.population > largest.population for city in cities)
    return None if has_rival else largest.country
