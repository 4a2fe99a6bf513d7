"""Turn each distinct affiliation into readings: one for each institution that it names. Nothing here needs Spark."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from oag.etl.link.institutions.parsing.gazetteer import city_key, gazetteer
from oag.etl.link.institutions.parsing.reading import Institution, institutions, is_unit, verbatim
from oag.etl.link.institutions.parsing.spelling import joined, presentable
from oag.etl.link.institutions.registry.matcher import Match, Matcher
from oag.etl.link.institutions.registry.registry import Organization
from oag.etl.link.rows import Row
from oag.etl.normalize.folding import fold, key
from oag.graph.schema.tables import INT, LONG, TEXT

WORDS = pa.list_(TEXT)
DETAILS = [
    *((name, TEXT) for name in ("source", "source_id", "name", "home", "campus", "acronym", "ror", "grid")),
    ("organization", TEXT),  # The key of the registry's organisation that it was resolved to.
    ("resolved_by", TEXT),  # `id` or `name`.
    ("is_address", pa.bool_()),  # The source gave its id to a whole printed address, so it may well have others.
    ("is_abridged", pa.bool_()),
    *(("reach", TEXT), ("site", TEXT), ("latitude", pa.float64()), ("longitude", pa.float64())),
]
READING = pa.schema(
    [
        *(("string", LONG), ("item", LONG), ("uses", LONG), ("resolved_to", LONG), *DETAILS),
        *(("country", TEXT), ("is_stated", pa.bool_())),  # Whether the country is the source's own value.
        *(("city", TEXT), ("city_key", TEXT), ("corrected", TEXT), ("words", WORDS), ("polish", INT)),
    ]
)
"""One institution in one distinct affiliation. With `resolved_to`, it only shows what a source made of the string."""
_WITH_COUNTRY = re.compile(r"([^()]+) \(([^(),]+)\)")
"""How ROR and OpenAlex name a company's branch: "Meta (Israel)"."""
_NO_VALUES = dict.fromkeys(("printed", "own_part", "name", "source", "source_id", "country", "ror", "grid"))


def read_text(printed: str) -> list[Row]:
    """The readings of a string that a user typed, without a registry."""
    return list(read_string(_NO_VALUES | {"printed": printed, "string": 0, "uses": 0}))


def read_string(string: Row, corrected: frozenset[str] = frozenset(), matcher: Matcher | None = None) -> Iterator[Row]:
    """A string that a correction names is an item of its own, so that it can be moved alone."""
    printed = string["printed"] or string["name"] or ""
    text = string["own_part"] or printed
    found = institutions(text)
    named = fold(printed) if corrected and fold(printed) in corrected else None
    shared = {"string": string["string"], "uses": string["uses"]}
    is_vouched_for = string["ror"] or string["grid"] or string["country"]
    if string["source_id"] and (is_vouched_for or not is_unit(string["name"] or "")):
        identified = _identified(string, text, found, matcher)
        # The id of a corrected string stays, and the mentions go with the string.
        yield shared | identified | ({"string": None, "uses": 0} if named else {})
        if not named:
            if len(found) == 1:
                yield shared | _unidentified(found[0], None) | {"resolved_to": identified["item"]}
            return
        found = found if len(found) == 1 else []
    resolved = _resolved(found, matcher.matches(text) if matcher else [])
    if named:
        one, organization = resolved.pop(0) if resolved else (verbatim(printed), None)
        own = {"item": key(named, one.country, one.campus), "corrected": named}
        yield shared | _unidentified(one, organization) | own | ({} if one.country else _stated_country(string))
    for one, organization in resolved:
        yield shared | _unidentified(one, organization)


def _identified(string: Row, text: str, found: list[Institution], matcher: Matcher | None) -> Row:
    """The reading for a source's own id of an institution."""
    name = string["name"]
    own = institutions(name, resolved=True) if name else found[:1]
    one = (
        own[0]
        if len(own) == 1 or (own and own[0].country)
        else verbatim(name or text or f"https://ror.org/{string['ror']}")
    )
    has_address = bool(name and one.country and not one.campus) or (
        name and "," in name and len(name) > len(one.name) + 15
    )
    if (branch := _WITH_COUNTRY.fullmatch(name or "")) and (country := gazetteer().countries.get(fold(branch[2]))):
        one = replace(one if own else verbatim(branch[1]), name=name, country=country)
    elif name and not (has_address or one.is_brand):
        one = replace(one, name=name)
    if len(found) == 1:
        one = replace(one, city=found[0].city, country=one.country or found[0].country)
    organization, resolved_by = None, None
    if matcher:
        listed = (string["ror"], string["grid"], f"{string['source']}:{string['source_id']}")
        organization, resolved_by = matcher.registry.find(*listed), "id"
        if not (organization or string["ror"]):  # A ROR id that this registry lacks is still the right one.
            matches = matcher.matches(name or text, string["country"])
            pairs = _resolved([one], sorted(matches, key=lambda match: -match.score)[:1])
            (one, organization), resolved_by = pairs[0] if matches else (one, None), "name"
    return (
        details(replace(one, reach=None), organization)
        | {column: string[column] for column in ("source", "source_id", "ror", "grid")}
        | {"item": key(string["source"], string["source_id"]), "is_address": bool(has_address and "," in name)}
        | {"resolved_by": resolved_by if organization else None}
        | ({"polish": -1} if not (name or text) else {})
        | _stated_country(string)
    )


def _stated_country(string: Row) -> Row:
    return {"country": string["country"], "home": string["country"], "is_stated": True} if string["country"] else {}


def _unidentified(one: Institution, organization: Organization | None) -> Row:
    item = key(one.core, one.country, one.campus, one.site, organization and organization.key)
    return details(one, organization) | {"item": item, "resolved_by": "name" if organization else None}


def details(one: Institution, organization: Organization | None = None) -> Row:
    """The columns of a reading that follow from the name and its address."""
    city = one.city
    return {
        "name": one.name,
        "country": one.country,
        "home": one.country or one.likely_country,
        "campus": one.campus,
        "acronym": one.acronym and fold(one.acronym),
        "words": one.words,
        "polish": sum(presentable(one.name)),
        "is_abridged": one.is_abridged,
        "organization": organization and organization.key,
        **({"city": city.name, "city_key": city_key(city.name)} if city else {}),
        **({"reach": one.reach, "site": one.site} if one.site else {}),
        **({"latitude": city.latitude, "longitude": city.longitude} if city and one.site else {}),
    }


def _resolved(found: list[Institution], matches: list[Match]) -> list[tuple[Institution, Organization | None]]:
    """Pair each match with the institution that was read from the same words.

    A name that matches nothing stays beside the matches only if it is plainly a whole institution.
    """
    left, pairs = list(found), list[tuple[Institution, Organization | None]]()
    for match in matches:
        printed, listed = verbatim(match.printed), verbatim(match.organization.name)
        shares = [max(_shared(one, printed), _shared(one, listed)) for one in left]
        if max(shares, default=0) > 0:
            one = left.pop(shares.index(max(shares)))
            is_same_name = set(printed.words) <= set(one.words) or one.core in (printed.core, listed.core)
            printed = one if is_same_name else replace(printed, city=one.city, country=one.country)
        pairs.append((printed, match.organization))
    return pairs + [(one, None) for one in left if one.is_sure or not matches]


def _shared(one: Institution, other: Institution) -> float:
    """The Jaccard similarity of two names' words, or 0 if they may well be two institutions."""
    if one.core == other.core:
        return 1
    own, others = ({joined([word]) for word in name.words} for name in (one, other))
    both = own & others
    return len(both) / len(own | others) if both in (own, others) or 2 * len(both) > len(own | others) else 0
