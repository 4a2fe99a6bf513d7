"""Read where an OpenAlex work can be read, and on what terms."""

from oag.etl.normalize import access, identifiers
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.json_values import JsonObject, as_bool, as_object, as_objects, first_present, lower_text
from oag.graph.schema.tables import OPEN_ACCESS_STATUSES


def access_columns(work: JsonObject) -> Entry:
    """Return a work's links, open access and PMCID. Its licence is that of the best open copy, or else the main one."""
    main = as_object(work.get("primary_location")) or as_object(work.get("host_venue"))
    state = as_object(work.get("open_access"))
    status = lower_text(state.get("oa_status"))
    licensed = (as_object(work.get("best_oa_location")), main)
    return {
        "url": access.first_url([main.get("landing_page_url"), main.get("url")]),
        "is_open_access": as_bool(state.get("is_oa")),
        "open_access_status": status if status in OPEN_ACCESS_STATUSES else None,
        "open_access_url": access.parse_url(state.get("oa_url")),
        "license": first_present(access.parse_license(copy.get("license")) for copy in licensed),
        "pmcid": identifiers.parse_pmcid(as_object(work.get("ids")).get("pmcid")) or _pmcid_of_copy(work),
    }


def _pmcid_of_copy(work: JsonObject) -> str | None:
    """Return the PMCID in the links to the work's copies, if there is only one. Since 2026, `ids` often lacks it."""
    links = (access.parse_url(copy.get("landing_page_url")) for copy in as_objects(work.get("locations")))
    ids = set(map(identifiers.parse_pmcid, filter(None, links))) - {None}
    return ids.pop() if len(ids) == 1 else None
