"""Parse OpenAlex's `institutions`, `sources` and `funders`, which serve as registries."""

from oag.etl.normalize import dates, identifiers, vocabulary
from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common.json_values import JsonObject, as_list, as_object, as_objects, distinct
from oag.etl.sources.common.registry_entries import parse_location
from oag.etl.sources.openalex.works import PLACEHOLDER_IDS, short_id, venue_kind


def parse_institution(record: JsonObject) -> Entry:
    """Convert an OpenAlex institution to a row of the `organizations` table."""
    ids, geo = as_object(record.get("ids")), as_object(record.get("geo"))
    related = as_objects(record.get("associated_institutions"))
    translations = as_object(as_object(record.get("international")).get("display_name"))
    country = record.get("country_code") or geo.get("country_code")
    location = parse_location(geo.get("city"), geo.get("region"), country, geo.get("latitude"), geo.get("longitude"))
    parents = (other for other in related if clean_scalar(other.get("relationship")) == "parent")
    parent_ids = (identifiers.parse_ror(parent.get("ror")) or short_id(parent.get("id"), "I") for parent in parents)
    return _id_and_name(record, "I") | {
        "ror": identifiers.parse_ror(record.get("ror")),
        "grid": identifiers.parse_grid(ids.get("grid")),
        "labels": distinct(map(clean_text, translations.values())),
        "aliases": _texts(record.get("display_name_alternatives")),
        "acronyms": _texts(record.get("display_name_acronyms")),
        "kind": vocabulary.parse_organization_kind([record.get("type")]),
        "status": clean_scalar(record.get("status")) or "active",
        "locations": [location],
        "parents": distinct(parent_ids),
        "n_links": len(related) + sum(value is not None for value in ids.values()),
    }


def parse_venue(record: JsonObject) -> Entry:
    """Convert an OpenAlex source (a journal, conference or repository) to a row of the `listed_venues` table."""
    return _id_and_name(record, "S") | {
        "aliases": _texts([record.get("abbreviated_title"), *as_list(record.get("alternate_titles"))]),
        "kind": venue_kind(record),
        "issns": distinct(map(identifiers.parse_issn, [record.get("issn_l"), *as_list(record.get("issn"))])),
    }


def parse_funder(record: JsonObject) -> Entry:
    """Convert an OpenAlex funder to a row of the `listed_funders` table."""
    ids = as_object(record.get("ids"))
    return _id_and_name(record, "F") | {
        "aliases": _texts(record.get("alternate_titles")),
        "country": vocabulary.parse_country(record.get("country_code")),
        "doi": identifiers.parse_funder_doi(ids.get("doi")) or identifiers.parse_funder_doi(ids.get("crossref")),
        "ror": identifiers.parse_ror(ids.get("ror")),
    }


def _texts(value: object) -> list[str]:
    """Return the clean texts in a list, or in a single value, without repeats."""
    return distinct(map(clean_text, as_list(value)))


def _id_and_name(record: JsonObject, letter: str) -> Entry:
    """Return the id, name and version of an institution, venue or funder, whose id must start with `letter`."""
    source_id, name = short_id(record.get("id"), letter), clean_text(record.get("display_name"))
    if source_id is None or source_id[0] != letter:
        raise BadRecord("bad_id" if clean_scalar(record.get("id")) else "missing_id")
    if source_id in PLACEHOLDER_IDS:
        return {"outcome": "not_a_paper"}
    if name is None:
        raise BadRecord("missing_name")
    return {"source_id": source_id, "name": name, "version": dates.parse_timestamp(record.get("updated_date"))}
