"""Parse OpenAlex's `institutions` and `sources`, which serve as registries of organisations and of venues."""

from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.sources.common.entries import Entry
from oag.etl.sources.common.json_values import JsonObject, as_list, as_objects, distinct, members
from oag.etl.sources.common.registry_entries import parse_location
from oag.etl.sources.openalex.works import SENTINELS, short_id, venue_kind


def parse_institution(record: JsonObject) -> Entry:
    """Convert an institution to an entry of the registry of organisations."""
    ids, geo = members(record.get("ids")), members(record.get("geo"))
    related = as_objects(record.get("associated_institutions"))
    translations = members(members(record.get("international")).get("display_name"))
    country = record.get("country_code") or geo.get("country_code")
    location = parse_location(geo.get("city"), geo.get("region"), country, geo.get("latitude"), geo.get("longitude"))
    parents = (other for other in related if plain(other.get("relationship")) == "parent")
    return _id_and_name(record, "I") | {
        "ror": vocabulary.ror(record.get("ror")),
        "grid": vocabulary.grid(ids.get("grid")),
        "labels": distinct(map(text, translations.values())),
        "aliases": distinct(map(text, as_list(record.get("display_name_alternatives")))),
        "acronyms": distinct(map(text, as_list(record.get("display_name_acronyms")))),
        "kind": vocabulary.organization_kind([record.get("type")]),
        "status": plain(record.get("status")) or "active",
        "locations": [location],
        "parents": distinct(vocabulary.ror(parent.get("ror")) or short_id(parent.get("id"), "I") for parent in parents),
        "n_links": len(related) + sum(value is not None for value in ids.values()),
    }


def parse_venue(record: JsonObject) -> Entry:
    """Convert what OpenAlex calls a source to an entry of the registry of venues."""
    return _id_and_name(record, "S") | {
        "aliases": distinct(map(text, [record.get("abbreviated_title"), *as_list(record.get("alternate_titles"))])),
        "kind": venue_kind(record),
        "issns": distinct(map(values.issn, [record.get("issn_l"), *as_list(record.get("issn"))])),
    }


def _id_and_name(record: JsonObject, letter: str) -> Entry:
    """Return the id, name and version of an entity whose id must start with `letter`."""
    source_id, name = short_id(record.get("id"), letter), text(record.get("display_name"))
    if source_id is None or source_id[0] != letter:
        raise BadRecord("bad_id" if plain(record.get("id")) else "missing_id")
    if source_id in SENTINELS:
        return {"outcome": "not_a_paper"}
    if name is None:
        raise BadRecord("missing_name")
    return {"source_id": source_id, "name": name, "version": vocabulary.moment(record.get("updated_date"))}
