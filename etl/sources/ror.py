"""The Research Organization Registry: the JSON of its data dump or of its API, in schema 2 or schema 1.

The official zip also holds the same records as CSV, which is ignored. Where it holds both schemas, schema 2 wins.
"""

import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.io.files import DumpFile
from oag.etl.normalize import vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.registries import ORGANIZATIONS
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER, PLACE, Entry
from oag.etl.sources.common.json_values import Members, distinct, listed, members, objects
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import columns_of, location, newest_versions
from oag.etl.sources.common.source import Parsed, Source
from oag.graph.flows.flow import flow_of

_OWN_KEY = re.compile(r'"(?:geonames_details|geonames_city|relationships)"\s*:', re.IGNORECASE)


def organization(record: Members) -> Entry:
    written_id = plain(record.get("id"))
    if not (ror := vocabulary.ror(written_id)):
        raise BadRecord("bad_id" if written_id else "missing_id")
    details = _schema_2(record) if "names" in record else _schema_1(record)
    if not details["name"]:
        raise BadRecord("missing_name")
    related = [(_lower(one.get("type")), vocabulary.ror(one.get("id"))) for one in objects(record.get("relationships"))]
    return details | {
        "source_id": ror,
        "ror": ror,
        "kind": vocabulary.organization_kind(listed(record.get("types"))),
        "status": _lower(record.get("status")) or "active",
        "parents": distinct(other for relation, other in related if relation == "parent"),
        "successors": distinct(other for relation, other in related if relation == "successor"),
        "n_links": details["n_links"] + len(related),
    }


def _schema_2(record: Members) -> Entry:
    def names(kind: str) -> list[str]:
        typed = (one for one in objects(record["names"]) if kind in map(_lower, listed(one.get("types"))))
        return distinct(text(one.get("value")) for one in typed)

    ids = {_lower(one.get("type")): listed(one.get("all")) for one in objects(record.get("external_ids"))}
    places = [members(one.get("geonames_details")) for one in objects(record.get("locations"))]
    modified = members(members(record.get("admin")).get("last_modified"))
    return _ids(ids, len(listed(record.get("links")))) | {
        "version": f"2 {plain(modified.get('date')) or ''}",
        "name": next(iter(names("ror_display") or names("label")), None),
        "labels": names("label"),
        "aliases": names("alias"),
        "acronyms": names("acronym"),
        "locations": [
            location(*map(one.get, ("name", "country_subdivision_name", "country_code", "lat", "lng")))
            for one in places
        ],
    }


def _schema_1(record: Members) -> Entry:
    ids = {kind: listed(members(one).get("all")) for kind, one in members(record.get("external_ids")).items()}
    country = members(record.get("country")).get("country_code")
    return _ids(ids, len(listed(record.get("links"))) + bool(record.get("wikipedia_url"))) | {
        "version": "1",
        "name": text(record.get("name")),
        "labels": distinct(text(one.get("label")) for one in objects(record.get("labels"))),
        "aliases": distinct(map(text, listed(record.get("aliases")))),
        "acronyms": distinct(map(text, listed(record.get("acronyms")))),
        "locations": [
            location(one.get("city"), one.get("state"), country, one.get("lat"), one.get("lng"))
            for one in objects(record.get("addresses")) or [{}]
        ],
    }


def _ids(ids: dict, n_pages: int) -> Entry:
    grid = next(filter(None, map(vocabulary.grid, ids.get("grid", ()))), None)
    return {"grid": grid, "n_links": n_pages + sum(map(len, ids.values()))}


def _lower(value: object) -> str:
    return (plain(value) or "").lower()


FORMATS = json_pages.formats(organization)


def role_of(file: DumpFile) -> str | None:
    return json_pages.layout_of(file) if _OWN_KEY.search(file.head()) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    entries = parser.entries(files, FORMATS, columns_of(ORGANIZATIONS))
    no_papers = flow_of(parser.spark, pa.schema(PLACE + PAPER).empty_table())
    return Parsed(no_papers, listings=[newest_versions(ORGANIZATIONS, entries)])


ROR = Source("ROR", "its data dump: the zip, or the JSON file in it", role_of, read, {})
