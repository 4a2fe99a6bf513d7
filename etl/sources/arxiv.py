"""arXiv: the JSON snapshot, and OAI-PMH's `arXivRaw` and `arXiv` records.

Every record is a preprint. The DOI and the journal that it names are those of its published version, another paper.
"""

import datetime
import re
from collections.abc import Sequence
from functools import partial
from xml.etree.ElementTree import Element

from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import Format
from oag.etl.io.xml_records import XmlLayout, content
from oag.etl.normalize import bylines, tex, values, vocabulary
from oag.etl.normalize.values import BadRecord, plain
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER, Entry, checked
from oag.etl.sources.common.json_values import Members, distinct, listed, objects
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source

VENUE = {"name": "arXiv", "kind": "repository", "issn": "2331-8422"}
XML = XmlLayout(("record",), "OAI-PMH", ("GetRecord", "ListRecords"), ("responseDate", "request", "resumptionToken"))
FIRST_MONTH_OF_FIVE_DIGITS = 1501
_OWN_KEY = re.compile(r'"(?:authors_parsed|journal-ref|report-no|submitter|update_date)"\s*:', re.IGNORECASE)
_WITHDRAWN = re.compile(
    r"^withdrawn|(?:paper|article|manuscript|submission|preprint|work) (?:has been|is|was) withdrawn", re.IGNORECASE
)
_IN_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*\))*+)\)")
_MARKS = re.compile(r"\d{1,2}(?:(?:\s*,\s*|\s+and\s+|\s*&\s*)\d{1,2})*")


def own_id(value: object) -> str | None:
    """A tool that read 0704.0010 as a number wrote 704.001."""
    written = plain(value)
    if written is None:
        return None
    written = re.sub(r"^.*(?:arxiv\.org(?:/abs/|/pdf/|:)|arxiv:\s*)|(?:v\d+)?(?:\.pdf)?$", "", written, flags=re.I)
    if match := re.fullmatch(r"([0-9]{3,4})\.([0-9]{1,5})", written):
        return f"{match[1]:0>4}.{match[2]:0<{4 if int(match[1]) < FIRST_MONTH_OF_FIVE_DIGITS else 5}}"
    if not re.fullmatch(r"[A-Za-z-]+(?:\.[A-Za-z]{2})?/[0-9]{7}", written):
        raise BadRecord("bad_id")
    return written


def paper(record: Members) -> Entry:
    source_id = own_id(record.get("id"))
    days = (_day(one.get("created")) for one in objects(record.get("versions")))
    date = min(filter(None, days), default=None)
    return checked(
        {
            "source_id": source_id,
            "version": vocabulary.moment(record.get("update_date")),
            "title": _text(record.get("title")),
            "abstract": _text(record.get("abstract")),
            "year": date.year if date else source_id and _month_in(source_id)[0],
            "date": date,
            "arxiv_id": source_id and source_id.lower(),
            "published_doi": values.doi(record.get("doi")),
            "kind": "preprint",
            "retracted": bool(_WITHDRAWN.search(values.text(record.get("comments")) or "")) or None,
            "venue": VENUE,
            "authors": bylines.numbered(_authors(record)),
            "fields": [{"source_id": one, "name": one} for one in _categories(record.get("categories"))],
        }
    )


def harvested(root: Element) -> Entry:
    """An OAI-PMH record, by way of the snapshot's keys."""
    stamp = plain(content(root, "header/datestamp"))
    if root.find("header[@status='deleted']") is not None:
        if (source_id := own_id(content(root, "header/identifier"))) is None:
            raise BadRecord("missing_id")
        return {"outcome": "deleted", "source_id": source_id, "version": vocabulary.moment(stamp)}
    record = {one.tag: content(one) for one in root.iterfind("metadata/*/*")}
    days = [content(one) for one in root.iterfind("metadata/*/version/date")] or [_first_day(record)]
    authors = [
        [*(content(one, part) for part in ("keyname", "forenames", "suffix")), *map(content, one.iter("affiliation"))]
        for one in root.iterfind("metadata/*/authors/author")
    ]
    return paper(
        record | {"update_date": stamp, "versions": [{"created": day} for day in days], "authors_parsed": authors}
    )


def _first_day(record: Members) -> str | None:
    """`created` is now the day of the newest version. After the month of the id, it cannot be that of the first."""
    day, source_id = _day(record.get("created")), own_id(record.get("id"))
    return str(day) if day and source_id and (day.year, day.month) <= _month_in(source_id) else None


def _text(value: object) -> str | None:
    return values.text(tex.plain_text(plain(value) or ""))


def _day(value: object) -> datetime.date | None:
    match = re.search(r"(\d\d?) ([A-Za-z]{3}) (\d{4})", plain(value) or "")
    return vocabulary.day(*reversed(match.groups())) if match else values.date(value)


def _month_in(source_id: str) -> tuple[int, int]:
    """An id begins with the year and month in which the first version was announced. arXiv opened in 1991."""
    year, month = divmod(int(source_id.rpartition("/")[2][:4]), 100)
    return year + (1900 if year >= 91 else 2000), month


def _categories(value: object) -> list[str]:
    return distinct(word for some in listed(value) for word in (plain(some) or "").replace(",", " ").split())


def _authors(record: Members) -> list[Entry]:
    """Institutions stand in brackets after a name, or are numbered there and listed at the end: `((1) CERN)`."""
    written = "; ".join(filter(None, map(_text, listed(record.get("authors")))))
    key = re.split(r"\((\d{1,2})\)", written[written.find("((") + 1 :].removesuffix(")")) if "((" in written else []
    institutions = dict(zip(key[1::2], key[2::2], strict=True))
    parsed = [listed(one) for one in listed(record.get("authors_parsed"))] or _parsed(written.partition("((")[0])
    authors = []
    for parts in parsed:
        surname, given, suffix = [*parts, None, None, None][:3]
        printed: list[str | None] = []
        for note in filter(None, map(_text, parts[3:])):
            printed += map(institutions.get, re.findall(r"\d+", note)) if _MARKS.fullmatch(note) else [note]
        name = (_text(bylines.joined(given, surname, suffix)) or "").replace(". -", ".-")
        affiliations = [{"printed": one} for one in distinct(map(values.name, printed))]
        authors.append({"name": values.name(name), "affiliations": affiliations or None})
    return authors


def _parsed(written: str) -> list[list[str | None]]:
    """As `authors_parsed`. A bracket is also for those before it who have none. No name puts its surname first."""
    parts, authors = _IN_BRACKETS.split(written), []
    for people, note in zip(parts[::2], [*parts[1::2], None], strict=True):
        authors += [[name, None, None, note] for name in bylines.names(re.sub(r",(?!\s*(?:Jr|Sr|II))", ";", people))]
    return authors


FORMATS = {**json_pages.formats(paper), "xml": Format(partial(XML.parse, read=harvested), XML.last_cut)}


def role_of(file: DumpFile) -> str | None:
    head = file.head().lstrip()
    if head.startswith("<"):
        return "xml" if re.search(r"<arXiv(?:Raw)?[\s>]|<identifier>oai:arXiv\.org:", head) else None
    is_own = _OWN_KEY.search(head) or (
        re.search(r'"categories"\s*:', head) and re.search(r'"id"\s*:\s*"?\d+\.\d', head)
    )
    return json_pages.layout_of(file) if is_own else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    return Parsed(parser.entries(files, FORMATS, PAPER))


ARXIV = Source("arXiv", "the JSON snapshot, or OAI-PMH's arXivRaw or arXiv records", role_of, read, FORMATS)
