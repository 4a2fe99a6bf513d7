"""Parse OAG's records of authors, venues and affiliations, and its linking pairs.

Their entries have the outcome `not_a_paper`. The module `joins` uses them to complete the papers.
"""

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from oag.etl.normalize import identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_name, clean_scalar
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.records import MAX_AUTHORS
from oag.etl.sources.common.json_values import JsonObject, as_list, as_object, distinct, first_present
from oag.etl.sources.oag.papers import Reader, first_text, is_paper
from oag.graph.schema.tables import INT, TEXT

COLUMNS = [
    *((name, TEXT) for name in ("id", "name", "orcid", "kind", "issn", "country", "ror", "mag", "aminer")),
    ("organisations", pa.list_(TEXT)),
    ("signed", pa.list_(pa.struct([("paper", TEXT), ("position", INT)]))),
]
"""The columns of these entries. `mag` and `aminer` are the ids in a pair, and `signed` lists an author's papers."""
_KIND_BY_NAME = {"author": "authors", "venue": "venues", "affiliation": "affiliations", "org": "affiliations"}
"""The kind of record that a word in a file's name indicates."""
_TYPICAL_KEYS = {
    "authors": {"pubs", "n_pubs", "h_index", "org", "orgs", "normalized_name", "tags", "orcid"},
    "affiliations": {"wikipage", "latitude", "country", "ror"},
    "venues": {"displayname", "normalizedname"},
}


def entity_kind(record: JsonObject, file_name: str) -> str | None:
    """Return what a JSON record describes, such as `authors`, `venues` or `paper pairs`, or None for a paper.

    The three kinds of linking pair have the same keys, so only the file's name distinguishes them.
    """
    if is_paper(record):
        return None
    kind_by_name = next((kind for word, kind in _KIND_BY_NAME.items() if word in file_name), None)
    if "mid" in record or "aid" in record:
        return f"{kind_by_name[:-1] if kind_by_name in ('authors', 'venues') else 'paper'} pairs"
    return kind_by_name or next((kind for kind, keys in _TYPICAL_KEYS.items() if keys & record.keys()), "authors")


def _parse_entity(details: Callable[[JsonObject], Entry], record: JsonObject) -> Entry:
    """Parse the id and name of an author, venue or affiliation, and add the columns that `details` returns."""
    if "title" in record and "name" not in record:
        raise BadRecord("misplaced_paper")
    entity_id = first_text(record, "id", "_id")
    if entity_id is None:
        raise BadRecord("missing_id")
    keys = ("displayname", "name", "normalizedname", "normalized_name")
    names = (clean_name(name) for key in keys for name in as_list(record.get(key)))
    return {"outcome": "not_a_paper", "id": entity_id, "name": first_present(names), **details(record)}


def _author_details(record: JsonObject) -> Entry:
    """Return an author's ORCID, organisations and papers. In `pubs`, `i` is the paper and `r` the position from 0."""
    papers = (as_object(item) for item in as_list(record.get("pubs")) if isinstance(item, dict))
    positions = ((clean_scalar(paper.get("i")), numeric.parse_integer(paper.get("r"))) for paper in papers)
    organisations = distinct(map(clean_name, [*as_list(record.get("org")), *as_list(record.get("orgs"))]))
    return {
        "orcid": identifiers.parse_orcid(record.get("orcid")),
        "organisations": organisations or None,
        "signed": [
            {"paper": paper, "position": rank + 1}
            for paper, rank in positions
            if paper and rank is not None and rank < MAX_AUTHORS
        ],
    }


def _venue_details(record: JsonObject) -> Entry:
    """Return a venue's `issn`, and its `kind`: `journal` or `conference`, according to which id it has."""
    kind = next((kind for kind in ("journal", "conference") if first_text(record, f"{kind}id")), None)
    return {"kind": kind, "issn": first_present(map(identifiers.parse_issn, as_list(record.get("issn"))))}


def _affiliation_details(record: JsonObject) -> Entry:
    """Return an institution's country code and ROR id."""
    ror = re.search(r"\b0[a-z0-9]{6}[0-9]{2}$", (first_text(record, "ror") or "").lower())
    return {"country": vocabulary.parse_country(record.get("country")), "ror": ror and ror[0]}


def _parse_pair(record: JsonObject) -> Entry:
    """Parse a link which states that a MAG id (`mid`) and an AMiner id (`aid`) are one paper, author or venue."""
    pair = {"mag": first_text(record, "mid"), "aminer": first_text(record, "aid")}
    if None in pair.values():
        raise BadRecord("missing_id")
    return {"outcome": "not_a_paper", **pair}


READERS: dict[str, Reader] = {
    "authors": partial(_parse_entity, _author_details),
    "venues": partial(_parse_entity, _venue_details),
    "affiliations": partial(_parse_entity, _affiliation_details),
    **dict.fromkeys(("paper pairs", "author pairs", "venue pairs"), _parse_pair),
}
"""For each kind of entity or linking pair, the function that converts a record to an entry."""
