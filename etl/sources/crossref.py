"""Read Crossref's public data files and API responses. A work's source id is its DOI."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.normalize import access, bylines, dates, identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER_COLUMNS, validate_paper
from oag.etl.sources.common.funding import funding_rows
from oag.etl.sources.common.json_values import (
    JsonObject,
    as_list,
    as_object,
    as_objects,
    distinct,
    first_present,
    lower_text,
)
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.graph.schema.tables import TEXT
from oag.graph.spark.files import checkpoint

RETRACTIONS = ("retraction", "withdrawal", "removal")
REINSTATEMENT = "reinstatement"
AMENDMENTS = ("correction", "erratum", "corrigendum", "addendum", "clarification")
NOTICE_TYPES = (*RETRACTIONS, REINSTATEMENT, *AMENDMENTS, "partial_retraction", "expression_of_concern")
"""The types of update that make a work a notice about another work."""
RETRACTION_EVENT = pa.struct([("source_id", TEXT), ("day", TEXT), ("is_reinstated", pa.bool_())])
"""The retraction or reinstatement of a work, with its date. An entry lists these in its column `standings`."""
DATE_KEYS = ("issued", "published", "published-print", "published-online", "posted", "approved")
"""The keys that may give the date of publication, in order of preference."""
_SIGNATURE = re.compile(r'"DOI"\s*:|"(?i:container-title|date-parts|is-referenced-by-count)"\s*:')
_FOR_MACHINES = re.compile(r"tdm|text-and-data-mining|stm-asf")
"""Marks a publisher's terms for text mining, or for sharing platforms, in a licence's link or `content-version`."""
_ABSTRACT_HEADING = re.compile(r"^\s*<(?:jats:)?title>\s*(?:abstract|summary)\W*?</(?:jats:)?title>", re.IGNORECASE)


def parse_work(work: JsonObject) -> Entry:
    """Convert a Crossref work to the columns of a record, or to the outcome `deleted` or `not_a_paper`."""
    work = as_object(work["message"]) if "message" in work else work  # The API wraps a single work.
    source_id, work_type = _source_id(work.get("doi")), lower_text(work.get("type"))
    if source_id and not source_id.startswith("10."):
        raise BadRecord("bad_id")
    version = dates.parse_timestamp(as_object(work.get("indexed") or work.get("deposited")).get("date-time"))
    if source_id and vocabulary.DELETED_DOIS_JOURNAL in map(str.lower, _texts(work, "container-title")):
        return {"outcome": "deleted", "source_id": source_id, "version": version}
    if work_type in vocabulary.NON_PAPER_TYPES:
        return {"outcome": "not_a_paper"}
    erratum_for, erratum_in = (_notice_dois(work.get(key), source_id) for key in ("update-to", "updated-by"))
    events = _retraction_events(work, source_id)
    own_events = [(event["day"], event["is_reinstated"]) for event in events if event["source_id"] == source_id]
    is_other = work_type == "posted-content" and clean_scalar(work.get("subtype")) not in (None, "preprint")
    kind = "other" if is_other else vocabulary.parse_paper_kind(work_type)
    first_page, last_page = numeric.parse_pages(work.get("page"))
    versions = as_objects(as_object(work.get("relation")).get("is-preprint-of"))
    paper = {
        "source_id": source_id,
        "version": version,
        "title": _title(work),
        "abstract": clean_text(_ABSTRACT_HEADING.sub("", clean_scalar(work.get("abstract")) or "")),
        **_year_and_date(work),
        "language": vocabulary.parse_language(work.get("language")),
        "doi": identifiers.parse_doi(source_id),
        "kind": "erratum" if erratum_for else kind,
        "retracted": not max(own_events)[1] if own_events else None,  # Unless the latest event is a reinstatement.
        "standings": events,
        "erratum_for": erratum_for,
        "erratum_in": erratum_in,
        "published_doi": next((doi for link in versions if (doi := identifiers.parse_doi(link.get("id")))), None),
        "venue": _venue(work, kind),
        "publisher": clean_text(work.get("publisher")),
        "volume": clean_text(work.get("volume")),
        "issue": clean_text(work.get("issue")),
        "first_page": first_page,
        "last_page": last_page,
        "n_citations": numeric.parse_integer(work.get("is-referenced-by-count")),
        "authors": bylines.number_authors(map(_author, as_objects(work.get("author")))),
        "fields": [{"name": name} for name in _texts(work, "subject")],
        "references": distinct(_source_id(cited.get("doi")) for cited in as_objects(work.get("reference"))),
        "funding": [row for funder in as_objects(work.get("funder")) for row in _funding(funder)],
        **_access(work, version),
    }
    return validate_paper(paper)


def _source_id(doi: object) -> str | None:
    """Return the DOI in its normal form. Text that is not a valid DOI is only put in lower case."""
    raw = clean_scalar(doi)
    return raw and (identifiers.parse_doi(raw) or raw.lower())


def _update_type(update: JsonObject) -> str:
    """Return the type of a Crossref update in snake case, such as `expression_of_concern`."""
    return re.sub("[ -]", "_", lower_text(update.get("type")))


def _notice_dois(updates: object, source_id: str | None) -> list[str]:
    """Return the DOIs that a work's corrections and retractions link it to, leaving out the work's own DOI."""
    dois = distinct(_source_id(item.get("doi")) for item in as_objects(updates) if _update_type(item) in NOTICE_TYPES)
    return [doi for doi in dois if doi != source_id]


def _retraction_events(work: JsonObject, source_id: str | None) -> list[Entry]:
    """Return the retractions and reinstatements of this work, and of the works that it updates.

    An undated reinstatement counts as the latest event, and an undated retraction as the earliest.
    """
    events = []
    for key in ("update-to", "updated-by"):
        for update in as_objects(work.get(key)):
            is_reinstated = _update_type(update) == REINSTATEMENT
            if is_reinstated or _update_type(update) in RETRACTIONS:
                dated = _year_and_date(update, ("updated",)) or (_year_and_date(work) if key == "update-to" else {})
                day = str(dated.get("date") or dated.get("year") or (9999 if is_reinstated else 0))
                target = _source_id(update.get("doi")) if key == "update-to" else source_id
                events.append({"source_id": target, "day": day, "is_reinstated": is_reinstated})
    return [event for event in events if event["source_id"]]


def _texts(work: JsonObject, key: str) -> list[str]:
    """Return the clean texts under a key. Crossref gives even a title as a list."""
    return distinct(map(clean_text, as_list(work.get(key))))


def _title(work: JsonObject) -> str | None:
    """Return the title followed by its subtitle, or else the title in the original language."""
    title, subtitle = (next(iter(_texts(work, key)), None) for key in ("title", "subtitle"))
    if title and subtitle and subtitle.lower() not in title.lower():
        return f"{title} {subtitle}" if title[-1] in ":?!." else f"{title}: {subtitle}"
    return title or next(iter(_texts(work, "original-title")), subtitle)


def _year_and_date(work: JsonObject, keys: Sequence[str] = DATE_KEYS) -> Entry:
    """Return `year` and `date` from the first of `keys` that has a valid year, or an empty dict."""
    for key in keys:
        parts = as_list(as_object(work.get(key)).get("date-parts"))
        parts = parts[0] if parts and isinstance(parts[0], list) else parts
        if parts and (year := dates.parse_year(parts[0])):
            return {"year": year, "date": dates.date_from_parts(*parts[:3])}
    return {}


def _venue(work: JsonObject, kind: str | None) -> Entry | None:
    """Return the work's venue. For a preprint, that may be the institution that hosts it."""
    names, issns = _texts(work, "container-title"), distinct(map(identifiers.parse_issn, as_list(work.get("issn"))))
    if kind == "preprint" and not names:
        names = distinct(clean_text(host.get("name")) for host in as_objects(work.get("institution")))
    if not names:
        return None
    abbreviations = _texts(work, "short-container-title")
    if kind in ("chapter", "conference") and len(names) > 1:  # The series, then the book. The ISSN is the series'.
        names, issns, abbreviations = names[-1:], [], []
    return {
        "name": names[0],
        "kind": vocabulary.VENUE_KIND_BY_PAPER_KIND.get(kind or ""),
        "issn": next(iter(issns), None),
        "other_issns": issns[1:] or None,
        "aliases": [alias for alias in abbreviations if alias != names[0]] or None,
    }


def _author(author: JsonObject) -> Entry:
    """Convert a Crossref author to a dict with the name, ORCID and affiliations."""
    affiliations = []
    for affiliation in as_objects(author.get("affiliation")):
        rors = (identifiers.parse_ror(item.get("id")) for item in as_objects(affiliation.get("id")))
        ror = next(filter(None, rors), None)
        if (raw := clean_name(affiliation.get("name"))) or ror:
            affiliations.append({"printed": raw, "source_id": ror, "ror": ror})
    name = bylines.join_name_parts(author.get("given"), author.get("family"), author.get("suffix"))
    return {
        "name": name or clean_name(author.get("name")),
        "orcid": identifiers.parse_orcid(author.get("orcid")),
        "affiliations": affiliations or None,
    }


def _funding(funder: JsonObject) -> list[Entry]:
    """Return the `FUNDING` rows of a funder. Since 2025 its ids, which may include a ROR id, are in the list `id`."""
    ids = [funder.get("doi"), *(item.get("id") for item in as_objects(funder.get("id")))]
    doi, ror = (first_present(map(parse, ids)) for parse in (identifiers.parse_funder_doi, identifiers.parse_ror))
    return funding_rows({"name": clean_name(funder.get("name")), "doi": doi, "ror": ror}, as_list(funder.get("award")))


def _access(work: JsonObject, version: str | None) -> Entry:
    """Return a work's page and licence. It is open access if it has an open licence, and is unknown otherwise.

    A licence does not count if it starts after this `version` of the record, or is a publisher's terms for text mining.
    """
    licenses = []
    for item in as_objects(work.get("license")):
        name, covers = access.parse_license(item.get("url")), lower_text(item.get("content-version"))
        start, is_open = _year_and_date(item, ("start",)), access.is_open_license(name)
        has_started = not version or str(start.get("date") or start.get("year") or "") <= version
        if name and has_started and (is_open or not _FOR_MACHINES.search(f"{covers} {name}")):
            licenses.append((not is_open, covers != "vor", name))  # `vor` is the version of record.
    best = min(licenses)[-1] if licenses else None
    page = as_object(as_object(work.get("resource")).get("primary")).get("url")
    is_open_access = access.is_open_license(best) or None
    return {"url": access.first_url([page, work.get("url")]), "license": best, "is_open_access": is_open_access}


FORMATS = json_pages.make_formats(parse_work)


def role_of(file: DumpFile) -> str | None:
    """Return the name of a Crossref file's JSON layout (`lines` or `pages`), or None for any other file."""
    return json_pages.layout_of(file) if _SIGNATURE.search(file.head()) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse the works, and mark as retracted each work whose latest event is a retraction.

    This needs a join, because until 2025 only the notice recorded a retraction, and not the retracted work. The date is
    that of the first retraction since any reinstatement.
    """
    entries = parser.entries(files, FORMATS, [*PAPER_COLUMNS, ("standings", pa.list_(RETRACTION_EVENT))])
    reinstated = "max(IF(is_reinstated, day, '')) OVER (PARTITION BY source_id)"
    events = entries.selectExpr("inline(standings)").withColumn("is_in_force", F.expr(f"day > {reinstated}"))
    by_work = events.groupBy("source_id").agg(
        F.expr("bool_or(is_in_force) AS retracted"),
        F.expr("min(date(IF(is_in_force AND contains(day, '-'), day, NULL))) AS retraction_date"),
    )
    notices = checkpoint(by_work, parser.scratch / "notices")
    return ParsedDump(entries.drop("standings", "retracted", "retraction_date").join(notices, "source_id", "left"))


CROSSREF = Source("Crossref", "its works as JSON: lines, `items` files or API pages", role_of, read, FORMATS)
