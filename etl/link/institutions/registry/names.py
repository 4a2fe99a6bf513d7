"""The names under which a string may print an organisation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from oag.etl.link.institutions.parsing.gazetteer import city_key, gazetteer
from oag.etl.link.institutions.parsing.lexicon import UNITS
from oag.etl.link.institutions.parsing.words import PARTS
from oag.etl.link.institutions.registry.registry import Organization
from oag.etl.link.institutions.registry.tokens import Token, read_words, spelling, tokens_of
from oag.etl.normalize.folding import fold

_BRACKETS = re.compile(r"\s*\([^()]*\)$")
_TAIL = re.compile(r"\s[-–—]\s|\sNHS (?:Foundation )?Trust$")
_SORTS = ("institute", "center", "laboratory", "hospital", "academy")
_SUFFIXES = ("group", "holding", "system", "technology", "international", "platform")
WELL_KNOWN = 20
"""A university with this many links in the registry may go by its first words alone."""
LONGEST_NAME = 14
"""In words. A longer name is compared by its first words."""
LONGEST_PLACE = 3


@dataclass(slots=True)
class Name:
    organization: Organization
    words: tuple[str, ...]
    spelling: str
    breaks: int
    """The commas and dashes inside it."""
    form: str
    """`display_name`, `label`, `alias` or `acronym`; or, for a shortened name, what it is `without_`."""
    is_generic: bool
    """Whether it only says what sort of body this is, like "Institute of Physics" or "Department of Fisheries"."""
    is_place: bool
    common: frozenset[str]
    """Those of its words that only give a sort of body or a subject."""


def names_of(organization: Organization) -> Iterator[Name]:
    """Each distinct name once: those that the registry lists, and the usual ways to shorten them."""
    official = [_tokens(name, organization) for name in dict.fromkeys((organization.name, *organization.labels))]
    forms = {
        "display_name": official[:1],
        "label": official[1:],
        "alias": [_tokens(alias, organization) for alias in organization.aliases],
        "without_city": [_without_city(tokens, organization) for tokens in official],
        "without_suffix": [_without_suffix(official[0], organization)],
        "without_subject": [_without_subject(official[0])],
        "without_eponym": [_without_eponym(tokens, organization) for tokens in official[:2]],
        "without_university": [_without_university(official[0])] * (organization.n_links >= WELL_KNOWN),
    }
    seen: set[tuple[str, ...]] = set()
    for form, some in forms.items():
        for tokens in filter(None, some):
            if (name := name_of(organization, tokens, form)).words not in seen:
                seen.add(name.words)
                yield name


def name_of(organization: Organization, tokens: list[Token], form: str) -> Name:
    return Name(
        organization,
        tuple([token.text for token in tokens[:LONGEST_NAME]]),
        spelling(tokens),
        sum(token.link == "break" for token in tokens[1:]),
        form,
        all(token.word.common for token in tokens) or (tokens[0].text in UNITS and len(tokens) <= 3),
        len(tokens) <= LONGEST_PLACE
        and gazetteer().has(" ".join(one.word.folded for one in tokens), form == "acronym"),
        frozenset(token.text for token in tokens if token.word.common),
    )


def _tokens(name: str, organization: Organization) -> list[Token]:
    """Brackets at the end hold a company's country or an acronym, which papers leave out, or else the city."""
    if (found := _BRACKETS.search(name)) and fold(found[0]) != fold(organization.site.city):
        name = name[: found.start()]
    return tokens_of(read_words(name))


def is_proper(token: Token) -> bool:
    return not (token.word.common or gazetteer().has(token.word.folded) or token.text in ("national", "united"))


def _without_subject(tokens: list[Token]) -> list[Token]:
    """From "Gregor Mendel Institute of Molecular Plant Biology"."""
    for at, token in enumerate(tokens[2:4], 2):
        is_cut = token.text in _SORTS and tokens[at + 1 : at + 2] and tokens[at + 1].link == "of"
        if is_cut and all(map(is_proper, tokens[:at])):
            return tokens[: at + 1]
    return []


def _without_eponym(tokens: list[Token], organization: Organization) -> list[Token]:
    """From "Philipps University of Marburg" or "Lomonosov Moscow State University"."""
    rest = list(dropwhile(is_proper, tokens))
    words, city = {token.word.usual for token in rest}, city_key(organization.site.city or "").partition(" ")[0]
    is_short = len(rest) <= 3 and all(token.link != "break" for token in tokens[1:])
    return rest if is_short and organization.n_links >= WELL_KNOWN / 2 and {"university", city} <= words else []


def _without_suffix(tokens: list[Token], organization: Organization) -> list[Token]:
    """From "Volkswagen Group" or "Technion – Israel Institute of Technology"."""
    if organization.kind == "company" and tokens and tokens[-1].text in _SUFFIXES:
        short = tokens[:-1]
    else:
        first, *rest = _TAIL.split(organization.name)
        short = _tokens(first, organization) if rest else []
    return short if any(map(is_proper, short)) else []


def _without_university(tokens: list[Token]) -> list[Token]:
    """The first words alone, as in "Yale School of Medicine"."""
    is_eponym = 1 < len(tokens) <= 3 and tokens[-1].text == "university"
    return tokens[:-1] if is_eponym and not any(token.word.common for token in tokens[:-1]) else []


def _without_city(tokens: list[Token], organization: Organization) -> list[Token]:
    """From "University of Michigan–Ann Arbor", but not from "University of Bath"."""
    city = {fold(organization.site.city).partition(" ")[0], city_key(organization.site.city or "")}
    for at in range(max(2, len(tokens) - LONGEST_PLACE), len(tokens)):
        is_city = not city.isdisjoint((tokens[at].word.folded, tokens[at].word.usual))
        if (
            is_city
            and PARTS.isdisjoint(token.word.usual for token in tokens[at:])
            and not all(token.word.common for token in tokens[:at])
        ):
            return tokens[:at]
    return []
