"""Compute the features that a candidate gets from the rest of its string: the words beside it, and the address."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import takewhile

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.addresses import Address, locate, places_in, split_address
from oag.etl.link.institutions.parsing.extract import is_multi_campus
from oag.etl.link.institutions.parsing.gazetteer import NEAR_KM, City, distance_km
from oag.etl.link.institutions.parsing.words import PART_TYPES, Word
from oag.etl.link.institutions.registry.organizations import Organization
from oag.etl.link.institutions.registry.tokens import Token, phrase_spans, tokenize
from oag.etl.link.spelling import word_set

PARENT_COUNTRIES = {"HK": "CN", "MO": "CN", "TW": "CN", "PR": "US"}
"""An address in one of these places may give the other as its country."""
DIRECTIONS = word_set("north south east west northern southern eastern western northeast northwest southeast southwest")
_QUALIFIERS = lexicon.QUALIFIERS - {"university", "hospital"} | DIRECTIONS | {"national"}
"""Before a name, these words make it another institution's: "Western Michigan University"."""


class Context:
    """One affiliation string. Each method describes the surroundings of the span of tokens from `start` to `end`.

    The features are named as in `models/organizations.json`. `word_before`, for example, says that an unexplained word
    precedes the span, so that the span may be only the end of another organisation's name.
    """

    def __init__(self, words: tuple[Word, ...], tokens: Sequence[Token], country: str | None = None) -> None:
        """`country` is the country that the source states beside the string, if any."""
        self.tokens, self._country = tokens, country
        self._outside = cache(self._parse_outside)
        self._has_lower_case = not all(word.raw == word.raw.upper() for word in words)
        self._addresses = _find_addresses(words, tokens)

    def feature_before(self, start: int, organization: Organization) -> str | None:
        """Classify the words before a matched name as a feature, such as `unit_before`. None if it starts a phrase."""
        first = self.tokens[start]
        if first.starts_phrase:
            return None
        before = self.tokens[max(i for i in range(start) if self.tokens[i].starts_phrase) : start]
        previous, word = before[-1], before[-1].word
        is_footnote = word.folded.isdigit() or (len(before) == 1 and len(previous.text) == 1)
        if first.separator or is_footnote or previous.text in _companion_words(organization) or self._is_code(previous):
            return "phrase_before"  # The words before are probably a separate phrase that lacks its comma.
        if word.norm in _QUALIFIERS:
            return "qualifier_before"
        if _has_type(before):
            return "phrase_before" if word.is_generic or first.text == "university" else "unit_before"
        return "one_word_before" if len(before) == 1 and not word.is_generic else "word_before"

    def feature_after(self, start: int, end: int, organization: Organization) -> str | None:
        """Classify the words after a matched name as a feature, such as `place_after`. None if it ends a phrase."""
        if not (after := self._rest_of_phrase(end)):
            return None
        first, word, separator = after[0], after[0].word, after[0].separator
        types = [token.word.norm for token in after[:4] if token.word.norm in PART_TYPES | {"university", "academy"}]
        ends_generic = self.tokens[end - 1].word.is_generic
        if first.text in _companion_words(organization) or any(map(str.isdigit, first.text)) or self._is_code(first):
            return "phrase_after"  # The words after are probably a separate phrase that lacks its comma.
        if end - start == 1 and word.raw.startswith("-"):
            return "name_continues"
        if separator == "and":
            return "name_continues" if not types and word.is_generic and ends_generic else "phrase_after"
        if types[:1] in (["university"], ["academy"]):
            is_complete = self._is_code(self.tokens[start]) or _has_type(self.tokens[start:end])
            return "phrase_after" if is_complete and (separator or len(after) > 1) else "name_continues"
        if places_in([token.word.folded for token in after[:2]]) and not word.is_generic:
            return "place_after"
        if separator == "of" and (word.is_generic or ends_generic):
            return "name_continues"
        if types[:1] == ["hospital"]:
            return "hospital_after"
        return "unit_after" if types and separator != "of" else "subject_after" if word.is_generic else "word_after"

    def count_breaks(self, start: int, end: int, organization: Organization) -> int:
        """Count the punctuation marks inside a span, except before the organisation's city, region or acronym."""
        companions = _companion_words(organization)
        return sum(token.starts_phrase and token.text not in companions for token in self.tokens[start + 1 : end])

    def names_other_campus(self, start: int, end: int, organization: Organization) -> bool:
        """Whether several campuses share the span as their name, and the string points to a different one."""
        following = self.tokens[end : end + 2]
        if not (following and is_multi_campus([token.word for token in self.tokens[start:end]])):
            return False
        location = self.location_features(start, end, organization)
        if "same_city" in location or following[0].text in _companion_words(organization):
            return False
        places = places_in([token.word.folded for token in following])
        is_campus_name = not (following[0].starts_phrase or following[0].word.is_generic or places)
        return any(place.is_town for place in places) or is_campus_name or "other_city" in location

    def precedes_school(self, end: int) -> bool:
        """Whether "School" follows the span closely, as in "Yale School of Medicine"."""
        return any(token.text == "school" for token in self._rest_of_phrase(end)[:4])

    def has_university_outside(self, start: int, end: int) -> bool:
        """Return whether the word "university" occurs before or after the span of tokens."""
        return any(token.text == "university" for token in (*self.tokens[:start], *self.tokens[end:]))

    def location_features(self, start: int, end: int, organization: Organization) -> list[str]:
        """Compare the addresses outside a matched name with the organisation's sites, giving e.g. `["same_city"]`."""
        countries, cities, text = self._outside(start, end)
        site_countries, features = {site.country for site in organization.sites}, []
        if any(city in text for city in _city_texts(organization)):
            features.append("same_city")
        elif any(_is_near(city, organization) for city in cities):
            features.append("near_city")
        elif cities and countries:
            features.append("other_city")
        parent_countries = {PARENT_COUNTRIES.get(country or "") for country in site_countries}
        if site_countries & countries:
            features.append("same_country")
        elif countries and not countries & parent_countries and "same_city" not in features:
            features.append("other_country")
        return features

    def _rest_of_phrase(self, end: int) -> list[Token]:
        """Return the tokens from index `end` up to the next punctuation mark."""
        return list(takewhile(lambda token: not token.starts_phrase, self.tokens[end:]))

    def _is_code(self, token: Token) -> bool:
        """Whether a token is in capitals, like UMR or CNRS, in a string that is not."""
        return self._has_lower_case and len(token.word.folded) > 1 and token.raw.isupper()

    def _parse_outside(self, start: int, end: int) -> tuple[set[str | None], list[City], str]:
        """Return the countries, the cities and the tokens' text outside a span."""
        locations = [locate(address) for i, address in self._addresses if not start <= i < end]
        countries = {self._country, *(country for _, country in locations)} - {None}
        before, after = ([token.text for token in side] for side in (self.tokens[:start], self.tokens[end:]))
        return countries, [city for city, _ in locations if city], " ".join(["", *before, "|", *after, ""])


def _has_type(tokens: Sequence[Token]) -> bool:
    """Whether any token is a type of organisation, such as "institute"."""
    return any(token.word.norm in PART_TYPES or token.word.norm == "university" for token in tokens)


def _find_addresses(words: tuple[Word, ...], tokens: Sequence[Token]) -> list[tuple[int, Address]]:
    """Return each address with the index of its first token. An address ends a phrase, and may fill the next ones."""
    addresses: list[tuple[int, Address]] = []
    in_address = False
    for first, end in phrase_spans(tokens):
        offset = tokens[first].start
        start, address = split_address(words[offset : tokens[end - 1].end])
        if start == 0 and in_address:
            addresses[-1] = (addresses[-1][0], addresses[-1][1] + address)
        elif address and (start == 0 or len(address) > 1 or address[0].country):
            index = next((i for i in range(first, end) if tokens[i].start >= offset + start), first)
            addresses.append((index, address))
            in_address = True
        else:
            in_address = False
    return addresses


@lru_cache(maxsize=50_000)
def _city_texts(organization: Organization) -> list[str]:
    """Return the organisation's cities as token text, with a space on each side so that only whole words match."""
    cities = (" ".join(token.text for token in tokenize(site.city)) for site in organization.sites)
    return [f" {city} " for city in cities if city]


@lru_cache(maxsize=50_000)
def _companion_words(organization: Organization) -> frozenset[str]:
    """Return the words that are often written beside its name: its acronyms, and the start of its city and region."""
    texts = (*organization.acronyms, organization.site.city, organization.site.region)
    return frozenset(token.text for text in texts for token in tokenize(text)[:1])


def _is_near(city: City, organization: Organization) -> bool:
    """Whether the city is within `NEAR_KM` of one of the organisation's sites."""
    return any(
        distance_km((city.latitude, city.longitude), (site.latitude, site.longitude)) < NEAR_KM
        for site in organization.sites
        if site.latitude is not None and site.longitude is not None
    )
