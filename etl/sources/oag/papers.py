"""The papers of OAG and the citation network as JSON: one record to a line, or an array."""

import datetime
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from oag.etl.io import json_arrays
from oag.etl.io.caching import Remembered, seldom_collected
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import entry
from oag.etl.normalize import values
from oag.etl.normalize.values import BadRecord, plain, text
from oag.etl.records import AUTHOR
from oag.etl.sources.common.entries import Entry, checked
from oag.etl.sources.common.json_values import Members, distinct, listed, loaded, members
from oag.graph.schema.tables import PAPER_KINDS, TEXT

Reader = Callable[[Members], Entry]

KINDS = {kind: kind for kind in PAPER_KINDS} | {
    "journal": "article",
    "bookchapter": "chapter",
    "repository": "preprint",
}
VENUE_KINDS = {"j": "journal", "c": "conference", "r": "repository", "o": "other"}
EXPORT_KEYS = frozenset(("family_id", "sources"))
"""Only `oag export` writes both."""
EXPORTED = "oag"
"""Stands as the source of an exported author's id, which is one whole person and no other."""
NOT_A_PAPER = frozenset({"name", "mid", "aid", "displayname", "normalizedname"})
"""Keys of OAG's author, venue, affiliation and link records."""
TO_RESOLVE = [("venue_id", TEXT), ("all_authors", pa.list_(AUTHOR))]
"""A venue, and a byline with authors or institutions, that are given by id alone: OAG's other files may name them."""
_WRAPPED = re.compile(r'("(?:[^"\\]++|\\.)*+")|Number(?:Int|Long)\("?(-?\d+)"?\)|(?:ObjectId|ISODate)\(("[^"]*")\)')
"""The citation network's v13 writes `NumberInt(2011)`. Strings are matched too, so as to be left alone."""
_PUBMED = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/([0-9]+)(?!\w)")
_USUAL_AUTHOR = frozenset(("name", "id", "org", "org_id"))
# Entries share these values, so nothing may change them.
_printed_at = Remembered(lambda org: [{"printed": name}] if (name := values.name(org)) else None, 2**14)
_named_venue = Remembered(lambda raw: {"venue": {"name": name}} if (name := text(plain(raw))) else {}, 2**12)
_keyword = Remembered(text, 2**14)


def parse(file: DumpFile, read: Reader) -> Iterator[Entry]:
    with seldom_collected():
        for number, line in file.lines():
            record = line.strip().strip(",")  # The citation network's v12 is one array, with a record on each line.
            if record.strip("[] "):
                yield entry(number, line, partial(_read, read, record))


def parse_array(file: DumpFile, read: Reader) -> Iterator[Entry]:
    with seldom_collected():
        for number, record in json_arrays.objects(file):
            yield entry(number, record, partial(_read, read, record))


def _read(read: Reader, raw: str) -> Entry:
    return read(record_of(raw))


def record_of(raw: str) -> Members:
    raw = raw.removeprefix("[").removesuffix("]")
    try:
        return loaded(raw)
    except BadRecord:
        return loaded(_WRAPPED.sub(r"\1\2\3", raw))


def is_paper(record: Members) -> bool:
    return "title" in record or NOT_A_PAPER.isdisjoint(record)


def paper_of(record: Members) -> Entry:
    if not is_paper(record):
        return {"outcome": "not_a_paper"}
    found: Entry = {"source_id": first(record, "id", "_id")}
    for key, value in record.items():
        if key in _VALUES and (value or value not in (None, "", [])):
            column, read = _VALUES[key]
            found[column] = read(value)
    if not found.get("abstract") and (index := record.get("indexed_abstract")):
        found["abstract"] = _inverted(index)
    if "pages" in record:
        for column, page in zip(("first_page", "last_page"), values.pages(record["pages"]), strict=True):
            found[column] = found.get(column) or page
    urls = distinct(map(plain, listed(record["url"]))) if "url" in record else []
    if urls:
        found["doi"] = found.get("doi") or values.doi_among(urls)
        found["pmid"] = next((match[1] for url in urls if (match := _PUBMED.search(url))), None)
    if arxiv_id := values.arxiv_id([found.get("doi"), *urls]):
        found["arxiv_id"] = arxiv_id
    found |= _venue(record)
    authors, is_exported = record.get("authors"), record.keys() >= EXPORT_KEYS
    found |= (not is_exported and _usual_byline(authors)) or _byline(authors, is_exported)
    return checked(found)


def kind_of(doc_type: object) -> str | None:
    written = plain(doc_type)
    return written and KINDS.get(re.sub("[ _-]", "", written.lower()), "other")


def first(record: Members, *keys: str) -> str | None:
    for key in keys:
        if key in record and (value := plain(record[key])) is not None:
            return value
    return None


def _object(value: object, key: str) -> Members:
    """Releases give a venue, an author or a field as an object or as its bare name."""
    return members(value) if isinstance(value, dict) else {key: value}


def _inverted(index: object) -> str | None:
    if isinstance(index, str) and plain(index):
        try:
            index = json.loads(index, strict=False)
        except ValueError:
            raise BadRecord("bad_abstract") from None
    return values.abstract_from(index) if index and not isinstance(index, str) else None


def _date(value: object) -> datetime.date | None:
    """No release has this key, so an odd one costs nothing: the year has its own."""
    try:
        return values.date(value)
    except BadRecord:
        return None


def _venue(record: Members) -> Entry:
    given = record.get("venue")
    raw = given.get("raw") if type(given) is dict and len(given) == 1 else given
    if type(raw) is str and "venue_id" not in record and "issn" not in record:
        return _named_venue[raw]
    venue = _object(given or None, "raw")
    name, key = text(first(venue, "raw", "name", "name_d")), first(venue, "id", "_id") or first(record, "venue_id")
    if name is None:
        return {"venue_id": key}
    kind = VENUE_KINDS.get((first(venue, "type") or "").lower())
    issn = first(record, "issn") or first(venue, "issn")
    return {"venue": {"source_id": key, "name": name, "kind": kind, "issn": issn and values.issn(issn)}}


def _usual_byline(given: object) -> Entry | None:
    """What `_byline` gives, without its nulls, if the authors have the usual keys and nothing is known by id alone."""
    if type(given) is not list:
        return None
    authors = []
    for position, author in enumerate(given, 1):
        if type(author) is not dict or not _USUAL_AUTHOR.issuperset(author):
            return None
        found: Entry = {"position": position, "name": (name := values.name(author.get("name")))}
        org = author.get("org")
        if not name or (org is not None and type(org) is not str):
            return None
        if "id" in author:
            found["source_id"] = plain(author["id"])
        if org:
            found["affiliations"] = _printed_at[org]
        if "org_id" in author and (key := plain(author["org_id"])):
            if not (printed := org and _printed_at[org]):
                return None
            found["affiliations"] = [printed[0] | {"source_id": key}]
        authors.append(found)
    return {"authors": authors}


def _byline(given: object, is_exported: bool) -> Entry:
    authors: list[Entry] = []
    is_whole = True
    for position, one in enumerate(listed(given, ";"), 1):
        author = _object(one, "name")
        name, key, institutions = values.name(author.get("name")), first(author, "id", "_id"), _institutions(author)
        if name or key:
            orcid = values.orcid(author["orcid"]) if "orcid" in author else None
            authors.append(
                {"position": position, "name": name, "source_id": key, "orcid": orcid, "affiliations": institutions}
            )
            if is_exported and key:
                authors[-1]["same_as"] = [f"{EXPORTED}:{key}"]
            is_whole &= bool(name and (not institutions or institutions[0]["printed"]))
    if is_whole:
        return {"authors": authors}
    printed = [
        author if author["affiliations"] and author["affiliations"][0]["printed"] else author | {"affiliations": None}
        for author in authors
        if author["name"]
    ]
    return {"authors": printed, "all_authors": authors}


def _institutions(author: Members) -> list[Entry] | None:
    """`org` and `org_id` are the first. `orgs` and `orgids`, where a release has them, are all."""
    main, key = author.get("org"), first(author, "org_id", "orgid")
    if "orgs" in author or isinstance(main, list):
        fuller = max(listed(main), listed(author.get("orgs")), key=len)
        names = list(map(values.name, fuller))
        keys = list(map(plain, listed(author.get("orgids"))))
        if len(keys) != len(names):
            own = distinct(map(values.name, listed(main))) or distinct(names)
            keys = [key if [name] == own else None for name in names]
        pairs = [pair for pair in dict.fromkeys(zip(names, keys, strict=True)) if pair[0]]
        if pairs:
            return [{"printed": name, "source_id": key} for name, key in pairs]
        main = None
    name = None if main is None else values.name(main)
    return [{"printed": name, "source_id": key}] if name or key else None


def _fields(given: object) -> list[Entry]:
    fields = (_object(one, "name") for one in listed(given, ";"))
    named = {name: values.score(field.get("w")) for field in fields if (name := text(field.get("name")))}
    return [{"name": name, "score": score} for name, score in named.items()]


def _keywords(given: object) -> list[str]:
    return distinct([_keyword[one] if type(one) is str else text(one) for one in listed(given, ";")])


def _references(given: object) -> list[str]:
    cited = listed(given, ";")
    return cited if values.are_plain(cited) and len(set(cited)) == len(cited) else distinct(map(plain, cited))


_VALUES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "title": ("title", text),
    "abstract": ("abstract", text),
    "keywords": ("keywords", _keywords),
    "year": ("year", values.year),
    "date": ("date", _date),
    "lang": ("language", lambda code: (plain(code) or "").lower() or None),
    "doi": ("doi", values.doi),
    "doc_type": ("kind", kind_of),
    "retracted": ("retracted", lambda flag: str(flag).lower() in ("1", "true") or None),
    "publisher": ("publisher", text),
    "volume": ("volume", text),
    "issue": ("issue", text),
    "page_start": ("first_page", text),
    "page_end": ("last_page", text),
    "n_citation": ("n_citations", values.integer),
    "family_id": ("source_family", plain),
    "fos": ("fields", _fields),
    "references": ("references", _references),
}
"""For each key that stands alone, its column and how its value is read."""
