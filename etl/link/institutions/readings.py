"""Turn each distinct affiliation into *readings*: one row for each institution that it names.

A reading combines what the parser extracted from the string, the registry's match, and the source's own values. Its
`item` is a hash of what identifies the institution, so that equal readings of different strings become one item.

An affiliation is a row with the `printed` (raw) text, the author's `own_part` of that text, the source's `name`,
`source_id`, `country`, `ror` and `grid` for the institution, a hash of all these (`string`), and a count (`uses`).
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.institutions.parsing.extract import Institution, extract_institutions, is_unit, verbatim_institution
from oag.etl.link.institutions.parsing.gazetteer import city_key, gazetteer
from oag.etl.link.institutions.registry.matcher import Match, Matcher
from oag.etl.link.institutions.registry.organizations import Organization
from oag.etl.link.rows import Row
from oag.etl.link.spelling import join_words, name_quality
from oag.etl.normalize.folding import fold
from oag.etl.registries import TEXTS
from oag.graph.schema.tables import INT, LONG, TEXT

SHARED_FIELDS = [
    # `home` is the country of the address or else the one that the name suggests. `Institution` defines `campus`,
    # `is_abridged`, `reach` and `site`.
    *((name, TEXT) for name in ("source", "source_id", "name", "home", "campus", "acronym", "ror", "grid")),
    ("organization", TEXT),  # The key of the registry organisation that it was resolved to.
    ("resolved_by", TEXT),  # `id` or `name`.
    ("is_address", pa.bool_()),  # The source gave its id to a whole address, so the institution may have other ids.
    ("is_abridged", pa.bool_()),
    *(("reach", TEXT), ("site", TEXT), ("latitude", pa.float64()), ("longitude", pa.float64())),
]
"""The columns that readings and items have in common."""
READING = pa.schema(
    [
        *(("string", LONG), ("item", LONG), ("uses", LONG), ("resolved_to", LONG), *SHARED_FIELDS),
        *(("country", TEXT), ("is_stated", pa.bool_())),  # Whether the country is the source's own value.
        *(("city", TEXT), ("city_key", TEXT), ("corrected", TEXT), ("words", TEXTS), ("polish", INT)),
    ]
)
"""`corrected` is the folded string, if a correction names it. `polish` is the `name_quality`, or -1 without a name.
A reading with `resolved_to` belongs to no author. It only records that a source gave this name the id whose item is
`resolved_to`, from which `items` derives the name's `peers`."""
_WITH_COUNTRY = re.compile(r"([^()]+) \(([^(),]+)\)")
"""How ROR and OpenAlex name a company's branch: "Meta (Israel)"."""
_NO_VALUES = dict.fromkeys(("printed", "own_part", "name", "source", "source_id", "country", "ror", "grid"))
_extract_cached = lru_cache(maxsize=20_000)(extract_institutions)
"""Many affiliations share a source's name, and one text comes with several sources and ids."""
Resolution = tuple[Institution, Organization | None]
"""An institution from a string, and the organisation that it was resolved to, if any."""


def readings_of_text(text: str) -> list[Row]:
    """Parse an affiliation that a user typed, without a registry, into a row for each institution that it names."""
    return list(read_affiliation(_NO_VALUES | {"printed": text, "string": 0, "uses": 0}))


def read_affiliation(
    affiliation: Row, corrected: frozenset[str] = frozenset(), matcher: Matcher | None = None
) -> Iterator[Row]:
    """Parse one affiliation and match it to the registry. Yield a `READING` row for each institution that it names.

    `corrected` has the folded strings that corrections name. Each becomes an item of its own, which a correction can
    move without moving other strings.
    """
    raw = affiliation["printed"] or affiliation["name"] or ""
    text = affiliation["own_part"] or raw
    parsed = _extract_cached(text)
    corrected_text = fold(raw) if corrected and fold(raw) in corrected else None
    base = {"string": affiliation["string"], "uses": affiliation["uses"]}
    has_details = affiliation["ror"] or affiliation["grid"] or affiliation["country"]
    if affiliation["source_id"] and (has_details or not is_unit(affiliation["name"] or "")):
        id_reading = _reading_by_id(affiliation, text, parsed, matcher)
        # If a correction names the string, the source's id keeps its item but the mentions go with the string.
        yield base | id_reading | ({"string": None, "uses": 0} if corrected_text else {})
        if not corrected_text:
            if len(parsed) == 1:
                yield base | _reading_by_name(parsed[0], None) | {"resolved_to": id_reading["item"]}
            return
        parsed = parsed if len(parsed) == 1 else []
    resolutions = _pair_with_matches(parsed, matcher.matches(text) if matcher else [])
    if corrected_text:
        first, organization = resolutions.pop(0) if resolutions else (verbatim_institution(raw), None)
        item = {"item": stable_hash(corrected_text, first.country, first.campus), "corrected": corrected_text}
        country = {} if first.country else _stated_country(affiliation)
        yield base | _reading_by_name(first, organization) | item | country
    yield from (base | _reading_by_name(*resolution) for resolution in resolutions)


def _reading_by_id(affiliation: Row, text: str, parsed: list[Institution], matcher: Matcher | None) -> Row:
    """Build the `READING` row for an institution that the source identifies by an id, with any registry match.

    `parsed` has the institutions that were extracted from the raw `text`.
    """
    name, source, source_id, ror = (affiliation[column] for column in ("name", "source", "source_id", "ror"))
    institution, is_address = _institution_of_id(name, text or f"https://ror.org/{ror}", parsed)
    organization, resolved_by = None, None
    if matcher:
        organization, resolved_by = matcher.registry.find(ror, affiliation["grid"], f"{source}:{source_id}"), "id"
        # A ROR id that this registry lacks is still the right one, so the name is then not looked up.
        if not (organization or ror) and (matches := matcher.matches(name or text, affiliation["country"])):
            best = max(matches, key=lambda match: match.score)
            (institution, organization), resolved_by = _pair_with_matches([institution], [best])[0], "name"
    return (
        reading_columns(replace(institution, reach=None), organization)
        | {"source": source, "source_id": source_id, "ror": ror, "grid": affiliation["grid"], "is_address": is_address}
        | {"item": stable_hash(source, source_id), "resolved_by": resolved_by if organization else None}
        | ({} if name or text else {"polish": -1})
        | _stated_country(affiliation)
    )


def _institution_of_id(name: str | None, text: str, parsed: list[Institution]) -> tuple[Institution, bool]:
    """Describe the institution behind a source's id, and say whether the source's `name` for it is a whole address.

    The name is preferred to the raw `text`, which mainly supplies the city and country.
    """
    named = _extract_cached(name, allow_generic=True) if name else parsed[:1]
    institution = named[0] if len(named) == 1 or (named and named[0].country) else verbatim_institution(name or text)
    name = name or ""
    is_much_longer = "," in name and len(name) > len(institution.name) + 15
    has_address = bool(institution.country and not institution.campus) or is_much_longer
    if (branch := _WITH_COUNTRY.fullmatch(name)) and (country := gazetteer().countries.get(fold(branch[2]))):
        institution = replace(institution if named else verbatim_institution(branch[1]), name=name, country=country)
    elif name and not (has_address or institution.is_brand):
        institution = replace(institution, name=name)
    if len(parsed) == 1:
        institution = replace(institution, city=parsed[0].city, country=institution.country or parsed[0].country)
    return institution, has_address and "," in name


def _stated_country(affiliation: Row) -> Row:
    """Return the columns for the country that the source states, if it states one."""
    return {"country": country, "home": country, "is_stated": True} if (country := affiliation["country"]) else {}


def _reading_by_name(institution: Institution, organization: Organization | None) -> Row:
    """Build the `READING` row for an institution that has no source id, keyed by a hash of its name and location."""
    location = (institution.country, institution.campus, institution.site)
    item = stable_hash(institution.name_key, *location, organization and organization.key)
    return reading_columns(institution, organization) | {"item": item, "resolved_by": "name" if organization else None}


def reading_columns(institution: Institution, organization: Organization | None = None) -> Row:
    """Convert a parsed institution and its registry match to row values: name, words, country, city and so on."""
    city, site = institution.city, institution.site
    return {
        "name": institution.name,
        "country": institution.country,
        "home": institution.country or institution.likely_country,
        "campus": institution.campus,
        "acronym": institution.acronym and fold(institution.acronym),
        "words": institution.words,
        "polish": name_quality(institution.name),
        "is_abridged": institution.is_abridged,
        "organization": organization and organization.key,
        **({"city": city.name, "city_key": city_key(city.name)} if city else {}),
        **({"reach": institution.reach, "site": site} if site else {}),
        **({"latitude": city.latitude, "longitude": city.longitude} if city and site else {}),
    }


def _pair_with_matches(parsed: list[Institution], matches: list[Match]) -> list[Resolution]:
    """Pair each registry match with the institution that the parser extracted from the same words.

    If anything matched, an institution without a match is kept only if it is clearly a whole institution.
    """
    unpaired, pairs = list(parsed), list[Resolution]()
    for match in matches:
        matched, listed = verbatim_institution(match.text), verbatim_institution(match.organization.name)
        overlaps = [max(_word_overlap(other, matched), _word_overlap(other, listed)) for other in unpaired]
        if max(overlaps, default=0) > 0:
            best = unpaired.pop(overlaps.index(max(overlaps)))
            is_same_name = set(matched.words) <= set(best.words) or best.name_key in (matched.name_key, listed.name_key)
            matched = best if is_same_name else replace(matched, city=best.city, country=best.country)
        pairs.append((matched, match.organization))
    return pairs + [(institution, None) for institution in unpaired if institution.is_sure or not matches]


def _word_overlap(first: Institution, second: Institution) -> float:
    """Return the Jaccard similarity of two names' words, or 0 unless it is over a half or one contains the other."""
    if first.name_key == second.name_key:
        return 1
    a, b = ({join_words([word]) for word in institution.words} for institution in (first, second))
    return len(a & b) / len(a | b) if a <= b or b <= a or 2 * len(a & b) > len(a | b) else 0
