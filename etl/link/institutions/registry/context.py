"""What the rest of a string says about a candidate: the words beside it, and the address."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import takewhile

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.gazetteer import NEAR_KM, City, kilometres
from oag.etl.link.institutions.parsing.places import Address, locate, named_in, trailing_address
from oag.etl.link.institutions.parsing.reading import is_system
from oag.etl.link.institutions.parsing.words import PARTS, Word
from oag.etl.link.institutions.registry.registry import Organization
from oag.etl.link.institutions.registry.tokens import Token, read_words, tokens_of

WITHIN = {"HK": "CN", "MO": "CN", "TW": "CN", "PR": "US"}
"""Addresses in each of these places may name the other as their country."""
DIRECTIONS = frozenset(
    "north south east west northern southern eastern western northeast northwest southeast southwest".split()
)
_QUALIFIERS = lexicon.QUALIFIERS - {"university", "hospital"} | DIRECTIONS | {"national"}
"""Before a name, each of these makes it another's: "National Tsing Hua University", "Western Michigan University"."""


class Context:
    def __init__(self, words: tuple[Word, ...], tokens: Sequence[Token], country: str | None = None) -> None:
        """`country` is one that the source states beside the string."""
        self.tokens, self._country = tokens, country
        self._outside = cache(self._read_outside)
        self._has_small_letters = not all(word.printed == word.printed.upper() for word in words)
        self._addresses = _addresses(words, tokens)

    def before(self, start: int, organization: Organization) -> str | None:
        """The feature for the words before a span, or None if the span begins a phrase."""
        link = self.tokens[start].link
        if link == "break":
            return None
        run = self.tokens[start - 1 :: -1]
        run = run[: next(at for at, token in enumerate(run) if token.link == "break") + 1]
        word = run[0].word
        is_footnote = word.folded.isdigit() or (len(run) == 1 and len(run[0].text) == 1)
        if link or is_footnote or run[0].text in _own_words(organization) or self._is_code(run[0]):
            return "phrase_before"
        if word.usual in _QUALIFIERS:
            return "qualifier_before"
        has_unit = any(token.word.usual in PARTS or token.word.usual == "university" for token in run)
        if has_unit:
            return "phrase_before" if word.common or self.tokens[start].text == "university" else "unit_before"
        return "one_word_before" if len(run) == 1 and not word.common else "word_before"

    def after(self, start: int, end: int, organization: Organization) -> str | None:
        """The feature for the words after a span, or None if the span ends a phrase."""
        if end == len(self.tokens) or self.tokens[end].link == "break":
            return None
        run, link = self.tokens[end:], self.tokens[end].link
        run = run[: next((at for at, token in enumerate(run) if token.link == "break"), len(run))]
        sorts = [token.word.usual for token in run[:4] if token.word.usual in PARTS | {"university", "academy"}]
        if run[0].text in _own_words(organization) or any(map(str.isdigit, run[0].text)) or self._is_code(run[0]):
            return "phrase_after"
        if end - start == 1 and run[0].word.printed.startswith("-"):
            return "name_continues"
        if link == "and":
            return (
                "phrase_after"
                if sorts or not (run[0].word.common and self.tokens[end - 1].word.common)
                else "name_continues"
            )
        if sorts[:1] in (["university"], ["academy"]):
            is_whole = self._is_code(self.tokens[start]) or any(
                token.word.usual in PARTS | {"university"} for token in self.tokens[start:end]
            )
            return "phrase_after" if is_whole and (link or len(run) > 1) else "name_continues"
        if named_in([token.word.folded for token in run[:2]]) and not run[0].word.common:
            return "place_after"
        if link == "of" and (run[0].word.common or self.tokens[end - 1].word.common):
            return "name_continues"
        if sorts[:1] == ["hospital"]:
            return "hospital_after"
        return "unit_after" if sorts and link != "of" else "subject_after" if run[0].word.common else "word_after"

    def breaks(self, start: int, end: int, organization: Organization) -> int:
        """The commas inside a span, but for one before the organisation's city."""
        own = _own_words(organization)
        return sum(token.link == "break" and token.text not in own for token in self.tokens[start + 1 : end])

    def names_other_campus(self, start: int, end: int, organization: Organization) -> bool:
        """Whether several campuses bear the span as their name, and the rest points to another than this one."""
        following = self.tokens[end : end + 2]
        if not (following and is_system([token.word for token in self.tokens[start:end]])):
            return False
        place = self.place(start, end, organization)
        if "same_city" in place or following[0].text in _own_words(organization):
            return False
        named = named_in([token.word.folded for token in following])
        is_town = any(one.cities and not (one.country or one.region_of) for one in named)
        is_name = following[0].link != "break" and not (following[0].word.common or named)
        return is_town or is_name or "other_city" in place

    def precedes_school(self, end: int) -> bool:
        run = takewhile(lambda token: token.link != "break", self.tokens[end : end + 4])
        return any(token.text == "school" for token in run)

    def has_university_outside(self, start: int, end: int) -> bool:
        return any(token.text == "university" for token in (*self.tokens[:start], *self.tokens[end:]))

    def _is_code(self, token: Token) -> bool:
        """Such as UMR or CNRS, in a string that is not all in capitals."""
        return self._has_small_letters and len(token.word.folded) > 1 and token.printed.isupper()

    def place(self, start: int, end: int, organization: Organization) -> list[str]:
        """The features for how the addresses outside a span agree with where the organisation is."""
        countries, cities, text = self._outside(start, end)
        own = {site.country for site in organization.sites}
        found = []
        if any(city in text for city in _cities(organization)):
            found.append("same_city")
        elif any(_is_near(city, organization) for city in cities):
            found.append("near_city")
        elif cities and countries:
            found.append("other_city")
        if own & countries:
            found.append("same_country")
        elif countries and not countries & {WITHIN.get(one or "") for one in own} and "same_city" not in found:
            found.append("other_country")
        return found

    def _read_outside(self, start: int, end: int) -> tuple[set[str | None], list[City], str]:
        """The countries, the cities and the text outside a span."""
        located = [locate(address) for at, address in self._addresses if not start <= at < end]
        countries = {self._country, *(one.country for one in located)} - {None}
        before, after = ([token.text for token in side] for side in (self.tokens[:start], self.tokens[end:]))
        return countries, [one.city for one in located if one.city], " ".join(["", *before, "|", *after, ""])


def _addresses(words: tuple[Word, ...], tokens: Sequence[Token]) -> list[tuple[int, Address]]:
    """Each run of places that ends a phrase, with the token at which it starts."""
    starts = [at for at, token in enumerate(tokens) if token.link == "break"]
    found: list[tuple[int, Address]] = []
    is_open = False
    for first, following in zip(starts, [*starts[1:], len(tokens)], strict=False):
        begin = tokens[first].start
        phrase = words[begin : tokens[following - 1].end]
        start, address = trailing_address([word.folded for word in phrase], [word.printed.isupper() for word in phrase])
        if start == 0 and is_open:
            found[-1] = (found[-1][0], found[-1][1] + address)
        elif address and (start == 0 or len(address) > 1 or address[0].country):
            found.append(
                (next((at for at in range(first, following) if tokens[at].start >= begin + start), first), address)
            )
            is_open = True
        else:
            is_open = False
    return found


@lru_cache(maxsize=50_000)
def _cities(organization: Organization) -> list[str]:
    """As they would stand in a string's text."""
    cities = (" ".join(token.text for token in tokens_of(read_words(site.city or ""))) for site in organization.sites)
    return [f" {city} " for city in cities if city]


@lru_cache(maxsize=50_000)
def _own_words(organization: Organization) -> frozenset[str]:
    """Words that are often printed right beside its name: its acronyms, and the first of its city and region."""
    printed = (*organization.acronyms, organization.site.city, organization.site.region)
    return frozenset(token.text for one in printed for token in tokens_of(read_words(one or ""))[:1])


def _is_near(city: City, organization: Organization) -> bool:
    return any(
        kilometres((city.latitude, city.longitude), (site.latitude, site.longitude)) < NEAR_KM
        for site in organization.sites
        if site.latitude is not None and site.longitude is not None
    )
