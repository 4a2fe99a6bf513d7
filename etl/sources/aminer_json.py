"""OAG's and AMiner's JSON: one record to a line, or an array."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from etl.sources import json_arrays, values
from etl.sources.entries import Entry, checked, entry
from etl.sources.files import DumpFile
from etl.sources.values import BadRecord, plain, text

KINDS = {
    "journal": "article", "conference": "conference", "book": "book", "bookchapter": "chapter", "patent": "patent",
    "dataset": "dataset", "repository": "preprint", "thesis": "thesis",
}  # fmt: skip
VENUE_KINDS = {"j": "journal", "c": "conference"}
NOT_A_PAPER = frozenset({"name", "mid", "displayname", "normalizedname"})
"""Keys of OAG's author, venue, affiliation and link records."""
_WRAPPED_NUMBER = re.compile(r'("(?:[^"\\]++|\\.)*+")|Number(?:Int|Long)\("?(-?\d+)"?\)')
"""The citation network's v13 writes `NumberInt(2011)`. Strings are matched too, so as to be left alone."""


def parse(file: DumpFile) -> Iterator[Entry]:
    for number, line in file.lines():
        record = line.strip().strip(",")  # The citation network's v12 is one array, with a record on each line.
        if record.strip("[] "):
            yield entry(number, line, partial(paper, record))


def parse_array(file: DumpFile) -> Iterator[Entry]:
    for number, record in json_arrays.objects(file):
        yield entry(number, record, partial(paper, record))


def paper(line: str) -> Entry:
    if "NumberInt(" in line or "NumberLong(" in line:
        line = _WRAPPED_NUMBER.sub(r"\1\2", line)
    try:
        record = json.loads(line.removeprefix("[").removesuffix("]"), strict=False)
    except (ValueError, RecursionError):
        raise BadRecord("bad_json") from None
    if not isinstance(record, dict):
        raise BadRecord("not_an_object")
    record = _lowered(record)
    if "title" not in record and not NOT_A_PAPER.isdisjoint(record):
        return {"outcome": "not_a_paper"}
    urls = [url for one in _listed(record.get("url")) if (url := plain(one))]
    doi = values.doi(record.get("doi")) or values.doi_among(urls)
    first_page, last_page = values.pages(record.get("pages"))
    kind = plain(record.get("doc_type"))
    return checked(
        {
            "source_id": plain(_first(record, "id", "_id")),
            "title": text(record.get("title")),
            "abstract": text(record.get("abstract")) or _inverted(record.get("indexed_abstract")),
            "keywords": _distinct(map(text, _listed(record.get("keywords"), ";"))),
            "year": values.year(record.get("year")),
            "language": (plain(record.get("lang")) or "").lower() or None,
            "doi": doi,
            "arxiv_id": values.arxiv_id([doi]),
            "kind": kind and KINDS.get(kind.lower(), "other"),
            "venue": _venue(record),
            "publisher": text(record.get("publisher")),
            "volume": text(record.get("volume")),
            "issue": text(record.get("issue")),
            "first_page": text(record.get("page_start")) or first_page,
            "last_page": text(record.get("page_end")) or last_page,
            "n_citations": values.integer(record.get("n_citation")),
            "authors": _authors(record.get("authors")),
            "fields": _fields(record.get("fos")),
            "references": _distinct(map(plain, _listed(record.get("references"), ";"))),
        }
    )


def _lowered(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


def _first(record: dict[str, Any], *keys: str) -> str | None:
    return next((value for key in keys if (value := plain(record.get(key))) is not None), None)


def _listed(value: object, separator: str | None = None) -> list[Any]:
    if isinstance(value, list):
        return value
    written = plain(value)
    return [] if written is None else written.split(separator) if separator else [written]


def _distinct(found: Iterator[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, found)))


def _object(value: object, key: str) -> dict[str, Any]:
    """Releases give a venue, an author or a field as an object or as its bare name."""
    return _lowered(value) if isinstance(value, dict) else {key: value}


def _inverted(index: object) -> str | None:
    if isinstance(index, str) and plain(index):
        try:
            index = json.loads(index, strict=False)
        except ValueError:
            raise BadRecord("bad_abstract") from None
    return values.abstract_from(index) if index and not isinstance(index, str) else None


def _venue(record: dict[str, Any]) -> Entry | None:
    venue = _object(record.get("venue"), "raw")
    name = text(_first(venue, "raw", "name", "name_d"))
    if name is None:
        return None
    return {
        "source_id": _first(venue, "id", "_id") or plain(record.get("venue_id")),
        "name": name,
        "kind": VENUE_KINDS.get((plain(venue.get("type")) or "").lower()),
        "issn": values.issn(record.get("issn")),
    }


def _authors(listed: object) -> list[Entry]:
    authors = []
    for position, one in enumerate(_listed(listed, ";"), 1):
        author = _object(one, "name")
        if name := values.name(author.get("name")):
            printed = _distinct(map(values.name, _listed(author.get("org")) or _listed(author.get("orgs"))))
            institution = _first(author, "org_id", "orgid") if len(printed) == 1 else None
            authors.append(
                {
                    "position": position,
                    "name": name,
                    "source_id": _first(author, "id", "_id"),
                    "orcid": values.orcid(author.get("orcid")),
                    "affiliations": [{"printed": one, "source_id": institution} for one in printed] or None,
                }
            )
    return authors


def _fields(listed: object) -> list[Entry]:
    fields = (_object(one, "name") for one in _listed(listed, ";"))
    named = {name: values.score(field.get("w")) for field in fields if (name := text(field.get("name")))}
    return [{"name": name, "score": score} for name, score in named.items()]
