"""OAG's records of authors, venues and affiliations, and its linking pairs."""

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.values import BadRecord, plain
from oag.etl.records import MAX_AUTHORS
from oag.etl.sources.common.entries import Entry
from oag.etl.sources.common.json_values import Members, distinct, listed, members
from oag.etl.sources.oag.papers import Reader, first, is_paper
from oag.graph.schema.tables import INT, TEXT

COLUMNS = [
    *((name, TEXT) for name in ("id", "name", "orcid", "kind", "issn", "country", "ror", "mag", "aminer")),
    ("organisations", pa.list_(TEXT)),
    ("signed", pa.list_(pa.struct([("paper", TEXT), ("position", INT)]))),
]
_WORDS = {"author": "authors", "venue": "venues", "affiliation": "affiliations", "org": "affiliations"}
_KEYS = {
    "authors": {"pubs", "n_pubs", "h_index", "org", "orgs", "normalized_name", "tags", "orcid"},
    "affiliations": {"wikipage", "latitude", "country", "ror"},
    "venues": {"displayname", "normalizedname"},
}


def kind_of(record: Members, file_name: str) -> str | None:
    """None for a paper. The three kinds of pair look alike, and only the file's name tells them apart."""
    if is_paper(record):
        return None
    named = next((kind for word, kind in _WORDS.items() if word in file_name), None)
    if "mid" in record or "aid" in record:
        return f"{named[:-1] if named in ('authors', 'venues') else 'paper'} pairs"
    return named or next((kind for kind, keys in _KEYS.items() if keys & record.keys()), "authors")


def _named(details: Callable[[Members], Entry], record: Members) -> Entry:
    if "title" in record and "name" not in record:
        raise BadRecord("misplaced_paper")
    key = first(record, "id", "_id")
    if key is None:
        raise BadRecord("missing_id")
    keys = ("displayname", "name", "normalizedname", "normalized_name")
    names = (values.name(name) for key in keys for name in listed(record.get(key)))
    return {"outcome": "not_a_paper", "id": key, "name": next(filter(None, names), None), **details(record)}


def _author(record: Members) -> Entry:
    papers = (members(one) for one in listed(record.get("pubs")) if isinstance(one, dict))
    places = ((plain(paper.get("i")), values.integer(paper.get("r"))) for paper in papers)
    organisations = distinct(map(values.name, [*listed(record.get("org")), *listed(record.get("orgs"))]))
    return {
        "orcid": values.orcid(record.get("orcid")),
        "organisations": organisations or None,
        "signed": [
            {"paper": paper, "position": rank + 1}
            for paper, rank in places
            if paper and rank is not None and rank < MAX_AUTHORS
        ],
    }


def _venue(record: Members) -> Entry:
    kind = "journal" if first(record, "journalid") else "conference" if first(record, "conferenceid") else None
    return {"kind": kind, "issn": next(filter(None, map(values.issn, listed(record.get("issn")))), None)}


def _affiliation(record: Members) -> Entry:
    ror = re.search(r"\b0[a-z0-9]{6}[0-9]{2}$", (first(record, "ror") or "").lower())
    return {"country": vocabulary.country(record.get("country")), "ror": ror and ror[0]}


def _pair(record: Members) -> Entry:
    pair = {"mag": first(record, "mid"), "aminer": first(record, "aid")}
    if None in pair.values():
        raise BadRecord("missing_id")
    return {"outcome": "not_a_paper", **pair}


READERS: dict[str, Reader] = {
    "authors": partial(_named, _author),
    "venues": partial(_named, _venue),
    "affiliations": partial(_named, _affiliation),
    "paper pairs": _pair,
    "author pairs": _pair,
    "venue pairs": _pair,
}
