"""Parse the papers of OAG and the citation network, as JSON lines or as a JSON array.

One parser handles all releases, since they differ only in which keys they use. It also reads `oag export`'s output.
"""

import datetime
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from oag.etl.io.caching import TextCache, infrequent_gc
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.normalize import access, dates, identifiers, numeric
from oag.etl.normalize.cleaning import are_clean_words, clean_name, clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.records import AUTHOR
from oag.etl.sources.common import json_arrays
from oag.etl.sources.common.entries import validate_paper
from oag.etl.sources.common.json_values import JsonObject, as_list, as_object, distinct, lower_text, parse_object
from oag.graph.schema.tables import PAPER_KINDS, TEXT

Reader = Callable[[JsonObject], Entry]
"""A function that converts one JSON record to an entry."""

KINDS = {kind: kind for kind in PAPER_KINDS}
KINDS |= {"journal": "article", "bookchapter": "chapter", "repository": "preprint"}
VENUE_KINDS = {"j": "journal", "c": "conference", "r": "repository", "o": "other"}
EXPORT_KEYS = frozenset(("family_id", "sources"))
"""A record with both of these keys was written by `oag export`."""
EXPORT_SOURCE = "oag"
"""The source name in `same_as` for an exported author id. Such an id is exactly one person, already disambiguated."""
ENTITY_KEYS = frozenset({"name", "mid", "aid", "displayname", "normalizedname"})
"""Keys of OAG's records of authors, venues and affiliations, and of its linking pairs."""
UNRESOLVED_COLUMNS = [("venue_id", TEXT), ("all_authors", pa.list_(AUTHOR))]
"""Extra columns for a venue, authors or institutions that a paper gives by id alone. Entity files may name them."""
_WRAPPER = re.compile(r'("(?:[^"\\]++|\\.)*+")|Number(?:Int|Long)\("?(-?\d+)"?\)|(?:ObjectId|ISODate)\(("[^"]*")\)')
"""MongoDB's `NumberInt(2011)` and the like, as in v13 of the citation network. Strings match too, to be skipped."""
_PUBMED = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/([0-9]+)(?!\w)")
_SIMPLE_AUTHOR_KEYS = frozenset(("name", "id", "org", "org_id"))
# These are caches. Many entries share each cached value, so it must never be modified.
_cached_affiliations = TextCache(lambda org: [{"printed": name}] if (name := clean_name(org)) else None, 2**14)
_cached_venue = TextCache(lambda raw: {"name": name} if (name := clean_text(clean_scalar(raw))) else None, 2**12)
_cached_keyword = TextCache(clean_text, 2**14)


def parse_lines(file: DumpFile, read: Reader) -> Iterator[Entry]:
    """Yield the dict that `read` makes of each line of a JSON lines file, or a reject if the line is bad."""
    with infrequent_gc():
        for number, line in file.lines():
            record = line.strip().strip(",")  # The citation network's v12 is one array, with a record on each line.
            if record.strip("[] "):
                yield parse_or_reject(number, line, partial(_parse_and_read, read, record))


def parse_array(file: DumpFile, read: Reader) -> Iterator[Entry]:
    """Yield the dict that `read` makes of each object in a JSON array, or a reject if the object is bad."""
    with infrequent_gc():
        for number, record in json_arrays.read_records(file):
            yield parse_or_reject(number, record, partial(_parse_and_read, read, record))


def _parse_and_read(read: Reader, raw: str) -> Entry:
    return read(parse_json(raw))


def parse_json(raw: str) -> JsonObject:
    """Parse the text of one record, allowing for an array's brackets around it and for MongoDB's wrappers in it."""
    raw = raw.removeprefix("[").removesuffix("]")
    try:
        return parse_object(raw)
    except BadRecord:
        return parse_object(_WRAPPER.sub(r"\1\2\3", raw))


def is_paper(record: JsonObject) -> bool:
    """Return whether a record is a paper, rather than an author, a venue, an affiliation or a MAG–AMiner link."""
    return "title" in record or ENTITY_KEYS.isdisjoint(record)


def parse_paper(record: JsonObject) -> Entry:
    """Convert a JSON paper of any OAG or AMiner release to the columns of a record. Others become `not_a_paper`."""
    if not is_paper(record):
        return {"outcome": "not_a_paper"}
    paper: Entry = {"source_id": first_text(record, "id", "_id")}
    for key, value in record.items():
        if key in _SIMPLE_KEYS and (value or value not in (None, "", [])):
            column, read = _SIMPLE_KEYS[key]
            paper[column] = read(value)
    if not paper.get("abstract") and (index := record.get("indexed_abstract")):
        paper["abstract"] = _abstract_from_index(index)
    if "pages" in record:
        for column, page in zip(("first_page", "last_page"), numeric.parse_pages(record["pages"]), strict=True):
            paper[column] = paper.get(column) or page
    urls = distinct(map(clean_scalar, as_list(record["url"]))) if "url" in record else []
    if urls:
        paper["doi"] = paper.get("doi") or identifiers.find_doi_in_urls(urls)
        paper["url"] = access.first_url(as_list(record["url"]))
        paper["pmid"] = next((match[1] for url in urls if (match := _PUBMED.search(url))), None)
    if arxiv_id := identifiers.find_arxiv_id([paper.get("doi"), *urls]):
        paper["arxiv_id"] = arxiv_id
    paper |= _venue_columns(record)
    authors, is_exported = record.get("authors"), record.keys() >= EXPORT_KEYS
    paper |= (not is_exported and _simple_authors(authors)) or _authors(authors, is_exported)
    return validate_paper(paper)


def parse_doc_type(doc_type: object) -> str | None:
    """Return the kind of paper for a `doc_type` of OAG or MAG."""
    raw = clean_scalar(doc_type)
    return raw and KINDS.get(re.sub("[ _-]", "", raw.lower()), "other")


def first_text(record: JsonObject, *keys: str) -> str | None:
    """Return the text of the first of `keys` that has a value."""
    for key in keys:
        if key in record and (value := clean_scalar(record[key])) is not None:
            return value
    return None


def _object_or_name(value: object, key: str) -> JsonObject:
    """Return an object as it is, or a bare name as `{key: name}`. Releases use both for venues, authors and fields."""
    return as_object(value) if isinstance(value, dict) else {key: value}


def _abstract_from_index(index: object) -> str | None:
    """Rebuild an abstract from its inverted index, which may be an object or JSON text."""
    if isinstance(index, str) and clean_scalar(index):
        try:
            index = json.loads(index, strict=False)
        except ValueError:
            raise BadRecord("bad_abstract") from None
    return numeric.parse_inverted_index(index) if index and not isinstance(index, str) else None


def _optional_date(value: object) -> datetime.date | None:
    """Parse `date`, or return None if it is invalid. No release has this key, and the year is given separately."""
    try:
        return dates.parse_date(value)
    except BadRecord:
        return None


def _venue_columns(record: JsonObject) -> Entry:
    """Return `venue` if the record names its venue, or else `venue_id` for the venue files to resolve."""
    value = record.get("venue")
    raw = value.get("raw") if type(value) is dict and len(value) == 1 else value
    if type(raw) is str and "venue_id" not in record and "issn" not in record:
        return {"venue": cached} if (cached := _cached_venue[raw]) else {}
    venue = _object_or_name(value or None, "raw")
    name = clean_text(first_text(venue, "raw", "name", "name_d"))
    key = first_text(venue, "id", "_id") or first_text(record, "venue_id")
    if name is None:
        return {"venue_id": key}
    kind = VENUE_KINDS.get((first_text(venue, "type") or "").lower())
    issn = first_text(record, "issn") or first_text(venue, "issn")
    return {"venue": {"source_id": key, "name": name, "kind": kind, "issn": issn and identifiers.parse_issn(issn)}}


def _simple_authors(value: object) -> Entry | None:
    """Convert a typical author list quickly, with the same result as `_authors` apart from null values.

    Return None if an author has unusual keys, or if an author or an institution is given by id alone.
    """
    if type(value) is not list:
        return None
    authors = []
    for position, author in enumerate(value, 1):
        if type(author) is not dict or not _SIMPLE_AUTHOR_KEYS.issuperset(author):
            return None
        parsed: Entry = {"position": position, "name": (name := clean_name(author.get("name")))}
        org = author.get("org")
        if not name or (org is not None and type(org) is not str):
            return None
        if "id" in author:
            parsed["source_id"] = clean_scalar(author["id"])
        if org:
            parsed["affiliations"] = _cached_affiliations[org]
        if "org_id" in author and (key := clean_scalar(author["org_id"])):
            if not (affiliations := org and _cached_affiliations[org]):
                return None
            parsed["affiliations"] = [affiliations[0] | {"source_id": key}]
        authors.append(parsed)
    return {"authors": authors}


def _authors(value: object, is_exported: bool) -> Entry:
    """Return the column `authors`, with only the authors and institutions that have names.

    If some are given by id alone, also return the full list as `all_authors`, for the entity files to resolve.
    """
    authors: list[Entry] = []
    all_named = True
    for position, item in enumerate(as_list(value, ";"), 1):
        author = _object_or_name(item, "name")
        name, key = clean_name(author.get("name")), first_text(author, "id", "_id")
        orgs = _institutions(author)
        if name or key:
            orcid = identifiers.parse_orcid(author["orcid"]) if "orcid" in author else None
            authors.append({"position": position, "name": name, "source_id": key, "orcid": orcid, "affiliations": orgs})
            if is_exported and key:
                authors[-1]["same_as"] = [f"{EXPORT_SOURCE}:{key}"]
            all_named &= bool(name and (not orgs or orgs[0]["printed"]))
    if all_named:
        return {"authors": authors}
    named_authors = [
        author if author["affiliations"] and author["affiliations"][0]["printed"] else author | {"affiliations": None}
        for author in authors
        if author["name"]
    ]
    return {"authors": named_authors, "all_authors": authors}


def _institutions(author: JsonObject) -> list[Entry] | None:
    """Return an author's affiliations: `org` and `org_id` give the first, and `orgs` and `orgids` may give all."""
    main, key = author.get("org"), first_text(author, "org_id", "orgid")
    if "orgs" in author or isinstance(main, list):
        longest = max(as_list(main), as_list(author.get("orgs")), key=len)
        names = list(map(clean_name, longest))
        keys = list(map(clean_scalar, as_list(author.get("orgids"))))
        if len(keys) != len(names):
            # The ids cannot be paired with the names, so only an unambiguous main organisation keeps its id.
            main_names = distinct(map(clean_name, as_list(main))) or distinct(names)
            keys = [key if [name] == main_names else None for name in names]
        pairs = [pair for pair in dict.fromkeys(zip(names, keys, strict=True)) if pair[0]]
        if pairs:
            return [{"printed": name, "source_id": key} for name, key in pairs]
        main = None
    name = None if main is None else clean_name(main)
    return [{"printed": name, "source_id": key}] if name or key else None


def _fields(value: object) -> list[Entry]:
    """Return the fields of study in `fos`, where `w` is a field's weight."""
    fields = (_object_or_name(item, "name") for item in as_list(value, ";"))
    scores = {name: numeric.parse_score(field.get("w")) for field in fields if (name := clean_text(field.get("name")))}
    return [{"name": name, "score": score} for name, score in scores.items()]


def _keywords(value: object) -> list[str]:
    """Return the distinct clean keywords in a list, or in text with semicolons between them."""
    return distinct([_cached_keyword[item] if type(item) is str else clean_text(item) for item in as_list(value, ";")])


def _references(value: object) -> list[str]:
    """Return the distinct ids of the cited papers in a list, or in text with semicolons between them."""
    cited = as_list(value, ";")
    is_clean = are_clean_words(cited) and len(set(cited)) == len(cited)
    return cited if is_clean else distinct(map(clean_scalar, cited))


_SIMPLE_KEYS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "title": ("title", clean_text),
    "abstract": ("abstract", clean_text),
    "keywords": ("keywords", _keywords),
    "year": ("year", dates.parse_year),
    "date": ("date", _optional_date),
    "lang": ("language", lambda code: lower_text(code) or None),
    "doi": ("doi", identifiers.parse_doi),
    "doc_type": ("kind", parse_doc_type),
    "retracted": ("retracted", lambda flag: str(flag).lower() in ("1", "true") or None),
    "publisher": ("publisher", clean_text),
    "volume": ("volume", clean_text),
    "issue": ("issue", clean_text),
    "page_start": ("first_page", clean_text),
    "page_end": ("last_page", clean_text),
    "n_citation": ("n_citations", numeric.parse_integer),
    "family_id": ("source_family", clean_scalar),
    "fos": ("fields", _fields),
    "references": ("references", _references),
}
"""For each key that can be read without the other keys, its column and its parser."""
