"""Read the Research Organization Registry (ROR): the JSON of its data dump or its API, in schema 1 or 2.

The official zip also has the same records as CSV, which is ignored. If it has both schemas, schema 2 wins.
"""

import re
from collections.abc import Sequence

from oag.etl.io.files import DumpFile
from oag.etl.normalize import identifiers, vocabulary
from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.registries import ORGANIZATIONS
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.json_values import JsonObject, as_list, as_object, as_objects, distinct, lower_text
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import newest_versions, parse_location, registry_columns
from oag.etl.sources.common.source import ParsedDump, Source

_LOCATION_KEYS = ("name", "country_subdivision_name", "country_code", "lat", "lng")
_SIGNATURE = re.compile(r'"(?:geonames_details|geonames_city|relationships)"\s*:', re.IGNORECASE)


def parse_organization(record: JsonObject) -> Entry:
    """Convert a ROR record to a row of the `organizations` table."""
    raw_id = clean_scalar(record.get("id"))
    if not (ror := identifiers.parse_ror(raw_id)):
        raise BadRecord("bad_id" if raw_id else "missing_id")
    details = _parse_schema_2(record) if "names" in record else _parse_schema_1(record)
    if not details["name"]:
        raise BadRecord("missing_name")
    links = as_objects(record.get("relationships"))
    related = [(lower_text(link.get("type")), identifiers.parse_ror(link.get("id"))) for link in links]
    return details | {
        "source_id": ror,
        "ror": ror,
        "kind": vocabulary.parse_organization_kind(as_list(record.get("types"))),
        "status": lower_text(record.get("status")) or "active",
        "parents": distinct(other for relation, other in related if relation == "parent"),
        "successors": distinct(other for relation, other in related if relation == "successor"),
        "n_links": details["n_links"] + len(related),
    }


def _parse_schema_2(record: JsonObject) -> Entry:
    """Return the names, locations, GRID id, link count and version of an organisation in ROR's schema 2."""

    def names(kind: str) -> list[str]:
        """Return the organisation's distinct names of one type, such as `alias` or `acronym`."""
        typed = (name for name in as_objects(record["names"]) if kind in map(lower_text, as_list(name.get("types"))))
        return distinct(clean_text(name.get("value")) for name in typed)

    ids = {lower_text(item.get("type")): item for item in as_objects(record.get("external_ids"))}
    locations = [as_object(location.get("geonames_details")) for location in as_objects(record.get("locations"))]
    modified = as_object(as_object(record.get("admin")).get("last_modified"))
    return _external_ids(ids, len(as_list(record.get("links")))) | {
        "version": f"2 {clean_scalar(modified.get('date')) or ''}",
        "name": next(iter(names("ror_display") or names("label")), None),
        "labels": names("label"),
        "aliases": names("alias"),
        "acronyms": names("acronym"),
        "locations": [parse_location(*map(location.get, _LOCATION_KEYS)) for location in locations],
    }


def _parse_schema_1(record: JsonObject) -> Entry:
    """Return the names, locations, GRID id, link count and version of an organisation in ROR's older schema 1."""
    ids = {kind: as_object(item) for kind, item in as_object(record.get("external_ids")).items()}
    country = as_object(record.get("country")).get("country_code")
    return _external_ids(ids, len(as_list(record.get("links"))) + bool(record.get("wikipedia_url"))) | {
        "version": "1",
        "name": clean_text(record.get("name")),
        "labels": distinct(clean_text(label.get("label")) for label in as_objects(record.get("labels"))),
        "aliases": distinct(map(clean_text, as_list(record.get("aliases")))),
        "acronyms": distinct(map(clean_text, as_list(record.get("acronyms")))),
        "locations": [
            parse_location(address.get("city"), address.get("state"), country, address.get("lat"), address.get("lng"))
            for address in as_objects(record.get("addresses")) or [{}]
        ],
    }


def _external_ids(ids: dict[str, JsonObject], n_web_pages: int) -> Entry:
    """Return the GRID id, the funder DOIs, and `n_links`: the number of web pages and external ids.

    `ids` has the object with the `preferred` id and `all` ids of each type.
    """
    fundref = ids.get("fundref", {})
    funder_dois = distinct(map(identifiers.parse_funder_doi, [fundref.get("preferred"), *as_list(fundref.get("all"))]))
    listed = {kind: as_list(item.get("all")) for kind, item in ids.items()}
    grid = next(filter(None, map(identifiers.parse_grid, listed.get("grid", ()))), None)
    return {"grid": grid, "funder_dois": funder_dois or None, "n_links": n_web_pages + sum(map(len, listed.values()))}


FORMATS = json_pages.make_formats(parse_organization)


def role_of(file: DumpFile) -> str | None:
    """Return the name of a ROR file's JSON layout (`lines` or `pages`), or None for any other file."""
    return json_pages.layout_of(file) if _SIGNATURE.search(file.head()) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse the organisations. ROR has no papers."""
    entries = parser.entries(files, FORMATS, registry_columns(ORGANIZATIONS))
    return ParsedDump(parser.no_entries(PAPER_COLUMNS), registries=[newest_versions(ORGANIZATIONS, entries)])


ROR = Source("ROR", "its data dump: the zip, or the JSON file in it", role_of, read, {})
