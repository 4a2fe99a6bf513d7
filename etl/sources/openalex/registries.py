"""OpenAlex's `institutions` and `sources`, which serve as registries of organisations and of venues."""

from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.sources.common.entries import Entry
from oag.etl.sources.common.json_values import Members, distinct, listed, members, objects
from oag.etl.sources.common.registry_entries import location
from oag.etl.sources.openalex.works import SENTINELS, short_id, venue_kind


def institution(record: Members) -> Entry:
    ids, geo, related = (
        members(record.get("ids")),
        members(record.get("geo")),
        objects(record.get("associated_institutions")),
    )
    translations = members(members(record.get("international")).get("display_name"))
    country = record.get("country_code") or geo.get("country_code")
    parents = (one for one in related if plain(one.get("relationship")) == "parent")
    return _named(record, "I") | {
        "ror": vocabulary.ror(record.get("ror")),
        "grid": vocabulary.grid(ids.get("grid")),
        "labels": distinct(map(text, translations.values())),
        "aliases": distinct(map(text, listed(record.get("display_name_alternatives")))),
        "acronyms": distinct(map(text, listed(record.get("display_name_acronyms")))),
        "kind": vocabulary.organization_kind([record.get("type")]),
        "status": plain(record.get("status")) or "active",
        "locations": [location(geo.get("city"), geo.get("region"), country, geo.get("latitude"), geo.get("longitude"))],
        "parents": distinct(vocabulary.ror(one.get("ror")) or short_id(one.get("id"), "I") for one in parents),
        "n_links": len(related) + sum(one is not None for one in ids.values()),
    }


def source(record: Members) -> Entry:
    return _named(record, "S") | {
        "aliases": distinct(map(text, [record.get("abbreviated_title"), *listed(record.get("alternate_titles"))])),
        "kind": venue_kind(record),
        "issns": distinct(map(values.issn, [record.get("issn_l"), *listed(record.get("issn"))])),
    }


def _named(record: Members, letter: str) -> Entry:
    source_id, name = short_id(record.get("id"), letter), text(record.get("display_name"))
    if source_id is None or source_id[0] != letter:
        raise BadRecord("bad_id" if plain(record.get("id")) else "missing_id")
    if source_id in SENTINELS:
        return {"outcome": "not_a_paper"}
    if name is None:
        raise BadRecord("missing_name")
    return {"source_id": source_id, "name": name, "version": vocabulary.moment(record.get("updated_date"))}
