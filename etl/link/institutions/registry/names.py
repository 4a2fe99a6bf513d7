"""List the names that a string may use for an organisation: those in the registry, and their usual short forms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from oag.etl.link.institutions.parsing.gazetteer import city_key, gazetteer
from oag.etl.link.institutions.parsing.lexicon import UNITS
from oag.etl.link.institutions.parsing.words import PART_TYPES
from oag.etl.link.institutions.registry.organizations import Organization
from oag.etl.link.institutions.registry.tokens import Token, spelling_of, tokenize
from oag.etl.normalize.folding import fold

_BRACKETS = re.compile(r"\s*\([^()]*\)$")
_TAIL = re.compile(r"\s[-–—]\s|\sNHS (?:Foundation )?Trust$")
_TYPES_WITH_SUBJECT = ("institute", "center", "laboratory", "hospital", "academy")
_COMPANY_SUFFIXES = ("group", "holding", "system", "technology", "international", "platform")
WELL_KNOWN_LINKS = 20
"""An organisation whose `n_links` is at least this is well known, and may be called by its first words alone."""
MAX_NAME_TOKENS = 14
"""A longer name is compared by its first tokens."""
MAX_PLACE_TOKENS = 3


@dataclass(slots=True)
class Name:
    """One name of an organisation, prepared for matching."""

    organization: Organization
    words: tuple[str, ...]
    """The text of its tokens."""
    spelling: str
    """The result of `spelling_of`, which keeps the differences that `words` lose."""
    n_breaks: int
    """The number of commas and dashes inside it."""
    form: str
    """`display_name`, `label`, `alias`, `acronym` or, for a short form, `without_…`. It is also a model feature."""
    is_generic: bool
    """Whether it gives only a type of organisation and a subject, like "Department of Fisheries"."""
    is_place: bool
    """Whether it is also the name of a place."""
    generic_words: frozenset[str]
    """Those of its `words` that are generic."""

    @property
    def is_shortened(self) -> bool:
        """Whether the name is a short form that oag derived, such as "Yale", and not one that the registry lists."""
        return self.form.startswith("without_")


def all_names(organization: Organization) -> Iterator[Name]:
    """Yield each distinct name of an organisation once, under the first form that produces it."""
    official = [_name_tokens(name, organization) for name in dict.fromkeys((organization.name, *organization.labels))]
    forms = {
        "display_name": official[:1],
        "label": official[1:],
        "alias": [_name_tokens(alias, organization) for alias in organization.aliases],
        "without_city": [_without_city(tokens, organization) for tokens in official],
        "without_suffix": [_without_suffix(official[0], organization)],
        "without_subject": [_without_subject(official[0])],
        "without_eponym": [_without_eponym(tokens, organization) for tokens in official[:2]],
        "without_university": [_without_university(official[0])] if organization.n_links >= WELL_KNOWN_LINKS else [],
    }
    seen: set[tuple[str, ...]] = set()
    for form, variants in forms.items():
        for tokens in filter(None, variants):
            if (name := make_name(organization, tokens, form)).words not in seen:
                seen.add(name.words)
                yield name


def make_name(organization: Organization, tokens: list[Token], form: str) -> Name:
    """Prepare one name of an organisation for matching. `form` is the kind of name, such as `alias` or `acronym`."""
    folded = " ".join(token.word.folded for token in tokens)
    return Name(
        organization,
        words=tuple([token.text for token in tokens[:MAX_NAME_TOKENS]]),
        spelling=spelling_of(tokens),
        n_breaks=sum(token.starts_phrase for token in tokens[1:]),
        form=form,
        is_generic=all(token.word.is_generic for token in tokens) or (tokens[0].text in UNITS and len(tokens) <= 3),
        is_place=len(tokens) <= MAX_PLACE_TOKENS and gazetteer().has(folded, form == "acronym"),
        generic_words=frozenset(token.text for token in tokens if token.word.is_generic),
    )


def _name_tokens(name: str, organization: Organization) -> list[Token]:
    """Tokenize a name. Closing brackets, such as a company's country, are left out unless they contain the city."""
    if (brackets := _BRACKETS.search(name)) and fold(brackets[0]) != fold(organization.site.city):
        name = name[: brackets.start()]
    return tokenize(name)


def is_distinctive(token: Token) -> bool:
    """Whether a token is neither generic nor a place, as a founder's surname is."""
    return not (token.word.is_generic or gazetteer().has(token.word.folded) or token.text in ("national", "united"))


# Each function below returns one short form of a name, or no tokens if that form does not apply.


def _without_subject(tokens: list[Token]) -> list[Token]:
    """Shorten "Gregor Mendel Institute of Molecular Plant Biology" to "Gregor Mendel Institute"."""
    for i, token in enumerate(tokens[2:4], 2):
        has_subject = token.text in _TYPES_WITH_SUBJECT and tokens[i + 1 : i + 2] and tokens[i + 1].separator == "of"
        if has_subject and all(map(is_distinctive, tokens[:i])):
            return tokens[: i + 1]
    return []


def _without_eponym(tokens: list[Token], organization: Organization) -> list[Token]:
    """Shorten "Philipps University of Marburg" to "University of Marburg"."""
    rest = list(dropwhile(is_distinctive, tokens))
    words, city = {token.word.norm for token in rest}, city_key(organization.site.city or "").partition(" ")[0]
    is_short = len(rest) <= 3 and not any(token.starts_phrase for token in tokens[1:])
    return rest if is_short and organization.n_links >= WELL_KNOWN_LINKS / 2 and {"university", city} <= words else []


def _without_suffix(tokens: list[Token], organization: Organization) -> list[Token]:
    """Shorten "Volkswagen Group" to "Volkswagen", and "Technion – Israel Institute of Technology" to "Technion"."""
    if organization.kind == "company" and tokens and tokens[-1].text in _COMPANY_SUFFIXES:
        short = tokens[:-1]
    else:
        first, *rest = _TAIL.split(organization.name)
        short = _name_tokens(first, organization) if rest else []
    return short if any(map(is_distinctive, short)) else []


def _without_university(tokens: list[Token]) -> list[Token]:
    """Shorten "Yale University" to "Yale", as in "Yale School of Medicine"."""
    is_eponym = 1 < len(tokens) <= 3 and tokens[-1].text == "university"
    return tokens[:-1] if is_eponym and not any(token.word.is_generic for token in tokens[:-1]) else []


def _without_city(tokens: list[Token], organization: Organization) -> list[Token]:
    """Shorten "University of Michigan–Ann Arbor" to "University of Michigan". "University of Bath" stays whole."""
    city = {fold(organization.site.city).partition(" ")[0], city_key(organization.site.city or "")}
    for i in range(max(2, len(tokens) - MAX_PLACE_TOKENS), len(tokens)):
        is_city = not city.isdisjoint((tokens[i].word.folded, tokens[i].word.norm))
        is_generic = all(token.word.is_generic for token in tokens[:i])
        if is_city and not is_generic and PART_TYPES.isdisjoint(token.word.norm for token in tokens[i:]):
            return tokens[:i]
    return []
