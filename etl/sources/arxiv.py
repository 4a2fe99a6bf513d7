"""Read arXiv: its JSON snapshot, and the `arXivRaw` and `arXiv` records of its OAI-PMH interface.

Every record is a preprint. The DOI and the journal in a record belong to the published version, which is a separate
paper.
"""

import datetime
import re
from collections.abc import Sequence
from functools import partial
from xml.etree.ElementTree import Element

from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.io.xml_records import XmlLayout
from oag.etl.normalize import access, bylines, dates, identifiers, tex
from oag.etl.normalize.cleaning import clean_name, clean_scalar, clean_text
from oag.etl.normalize.markup import element_text
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER_COLUMNS, validate_paper
from oag.etl.sources.common.json_values import JsonObject, as_list, as_objects, distinct
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source

VENUE = {"name": "arXiv", "kind": "repository", "issn": "2331-8422"}
XML = XmlLayout(("record",), "OAI-PMH", ("GetRecord", "ListRecords"), ("responseDate", "request", "resumptionToken"))
FIRST_MONTH_OF_FIVE_DIGITS = 1501
"""From January 2015 (`1501`), the serial number in an id has five digits instead of four."""
_SIGNATURE = re.compile(r'"(?:authors_parsed|journal-ref|report-no|submitter|update_date)"\s*:', re.IGNORECASE)
_WITHDRAWN = re.compile(
    r"^withdrawn|(?:paper|article|manuscript|submission|preprint|work) (?:has been|is|was) withdrawn", re.IGNORECASE
)
_IN_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*\))*+)\)")
"""Text in round brackets, which may contain one more level of brackets."""
_FOOTNOTE_NUMBERS = re.compile(r"\d{1,2}(?:(?:\s*,\s*|\s+and\s+|\s*&\s*)\d{1,2})*")
"""Numbers that refer to a list of institutions, such as `1, 2 and 4`."""


def clean_arxiv_id(value: object) -> str | None:
    """Return the bare arXiv id, without a URL or a version.

    Lost zeros are restored: a tool that read `0704.0010` as a number wrote `704.001`.
    """
    raw = clean_scalar(value)
    if raw is None:
        return None
    raw = re.sub(r"^.*(?:arxiv\.org(?:/abs/|/pdf/|:)|arxiv:\s*)|(?:v\d+)?(?:\.pdf)?$", "", raw, flags=re.I)
    if match := re.fullmatch(r"([0-9]{3,4})\.([0-9]{1,5})", raw):
        return f"{match[1]:0>4}.{match[2]:0<{4 if int(match[1]) < FIRST_MONTH_OF_FIVE_DIGITS else 5}}"
    if not re.fullmatch(r"[A-Za-z-]+(?:\.[A-Za-z]{2})?/[0-9]{7}", raw):
        raise BadRecord("bad_id")
    return raw


def parse_paper(record: JsonObject) -> Entry:
    """Convert a paper in arXiv's JSON snapshot to the columns of a record. Its date is that of the first version."""
    source_id = clean_arxiv_id(record.get("id"))
    days = (_parse_date(version.get("created")) for version in as_objects(record.get("versions")))
    date = min(filter(None, days), default=None)
    paper = {
        "source_id": source_id,
        "version": dates.parse_timestamp(record.get("update_date")),
        "title": _tex_to_text(record.get("title")),
        "abstract": _tex_to_text(record.get("abstract")),
        "year": date.year if date else source_id and _year_and_month(source_id)[0],
        "date": date,
        "arxiv_id": source_id and source_id.lower(),
        "published_doi": identifiers.parse_doi(record.get("doi")),
        "kind": "preprint",
        "retracted": bool(_WITHDRAWN.search(clean_text(record.get("comments")) or "")) or None,
        "venue": VENUE,
        "authors": bylines.number_authors(_authors(record)),
        "fields": [
            {"source_id": category, "name": category, "is_primary": index == 0 or None}
            for index, category in enumerate(_categories(record.get("categories")))
        ],
        "url": (url := f"https://arxiv.org/abs/{source_id}"),
        "is_open_access": True,
        "open_access_url": url,
        "license": access.parse_license(record.get("license")),
    }
    return validate_paper(paper)


def parse_oai_record(root: Element) -> Entry:
    """Convert a paper in arXiv's OAI-PMH XML to the columns of a record, or to a notice that it was deleted."""
    datestamp = clean_scalar(element_text(root, "header/datestamp"))
    if root.find("header[@status='deleted']") is not None:
        if (source_id := clean_arxiv_id(element_text(root, "header/identifier"))) is None:
            raise BadRecord("missing_id")
        return {"outcome": "deleted", "source_id": source_id, "version": dates.parse_timestamp(datestamp)}
    record = {child.tag: element_text(child) for child in root.iterfind("metadata/*/*")}
    days = [element_text(date) for date in root.iterfind("metadata/*/version/date")] or [_first_version_date(record)]
    authors = list(map(_oai_author, root.iterfind("metadata/*/authors/author")))
    versions = [{"created": day} for day in days]
    return parse_paper(record | {"update_date": datestamp, "versions": versions, "authors_parsed": authors})


def _oai_author(author: Element) -> list[str | None]:
    """Return `[surname, forenames, suffix, *affiliations]` for an XML author, as arXiv's JSON lists them."""
    name_parts = [element_text(author, part) for part in ("keyname", "forenames", "suffix")]
    return [*name_parts, *map(element_text, author.iter("affiliation"))]


def _first_version_date(record: JsonObject) -> str | None:
    """Return `created` if it can be the date of the first version, that is, no later than the month in the id.

    arXiv now sets `created` to the date of the newest version.
    """
    day, source_id = _parse_date(record.get("created")), clean_arxiv_id(record.get("id"))
    return str(day) if day and source_id and (day.year, day.month) <= _year_and_month(source_id) else None


def _tex_to_text(value: object) -> str | None:
    """Convert a JSON value that may contain TeX to clean plain text, or to None if it is empty."""
    return clean_text(tex.tex_to_text(clean_scalar(value) or ""))


def _parse_date(value: object) -> datetime.date | None:
    """Parse a date such as `Mon, 2 Apr 2007 19:18:42 GMT`, or an ISO date."""
    match = re.search(r"(\d\d?) ([A-Za-z]{3}) (\d{4})", clean_scalar(value) or "")
    return dates.date_from_parts(*reversed(match.groups())) if match else dates.parse_date(value)


def _year_and_month(source_id: str) -> tuple[int, int]:
    """Return the year and month with which an arXiv id begins: `0704.0001` gives `(2007, 4)`. arXiv opened in 1991."""
    year, month = divmod(int(source_id.rpartition("/")[2][:4]), 100)
    return year + (1900 if year >= 91 else 2000), month


def _categories(value: object) -> list[str]:
    """Return the subject categories, such as `cs.DB`, from a list or from text with spaces or commas between them."""
    return distinct(word for item in as_list(value) for word in (clean_scalar(item) or "").replace(",", " ").split())


def _authors(record: JsonObject) -> list[Entry]:
    """Return the authors with their affiliations.

    An affiliation is in brackets after the name. It may also be a number there, which is explained at the end of the
    author list: `A. Tamm (1), B. Li (2) ((1) CERN, (2) MIT)`.
    """
    byline = "; ".join(filter(None, map(_tex_to_text, as_list(record.get("authors")))))
    # The list at the end, split into text, number, institution, number, institution, and so on.
    legend = re.split(r"\((\d{1,2})\)", byline[byline.find("((") + 1 :].removesuffix(")")) if "((" in byline else []
    institutions = dict(zip(legend[1::2], legend[2::2], strict=True))
    authors = []
    for parts in list(map(as_list, as_list(record.get("authors_parsed")))) or _split_byline(byline.partition("((")[0]):
        surname, forenames, suffix = [*parts, None, None, None][:3]
        raw_affiliations: list[str | None] = []
        for note in filter(None, map(_tex_to_text, parts[3:])):
            is_footnote = _FOOTNOTE_NUMBERS.fullmatch(note)
            raw_affiliations += map(institutions.get, re.findall(r"\d+", note)) if is_footnote else [note]
        name = (_tex_to_text(bylines.join_name_parts(forenames, surname, suffix)) or "").replace(". -", ".-")
        affiliations = [{"printed": raw} for raw in distinct(map(clean_name, raw_affiliations))]
        authors.append({"name": clean_name(name), "affiliations": affiliations or None})
    return authors


def _split_byline(byline: str) -> list[list[str | None]]:
    """Split an author list into `[whole name, None, None, affiliation]` rows, shaped like arXiv's `authors_parsed`.

    An affiliation in brackets applies to all the names since the previous one. Names are never written surname first,
    so commas separate people, except before a suffix such as `Jr`.
    """
    parts, authors = _IN_BRACKETS.split(byline), []
    for people, note in zip(parts[::2], [*parts[1::2], None], strict=True):
        names = bylines.parse_byline(re.sub(r",(?!\s*(?:Jr|Sr|II))", ";", people))
        authors += [[name, None, None, note] for name in names]
    return authors


FORMATS = json_pages.make_formats(parse_paper)
FORMATS["xml"] = FileFormat(partial(XML.parse, read=parse_oai_record), XML.last_boundary)


def role_of(file: DumpFile) -> str | None:
    """Return the name of an arXiv file's format (`xml`, `lines` or `pages`), or None for any other file."""
    head = file.head().lstrip()
    if head.startswith("<"):
        return "xml" if re.search(r"<arXiv(?:Raw)?[\s>]|<identifier>oai:arXiv\.org:", head) else None
    has_arxiv_ids = re.search(r'"categories"\s*:', head) and re.search(r'"id"\s*:\s*"?\d+\.\d', head)
    return json_pages.layout_of(file) if _SIGNATURE.search(head) or has_arxiv_ids else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse arXiv's files into one row for each paper, deletion or reject."""
    return ParsedDump(parser.entries(files, FORMATS, PAPER_COLUMNS))


ARXIV = Source("arXiv", "the JSON snapshot, or OAI-PMH's arXivRaw or arXiv records", role_of, read, FORMATS)
