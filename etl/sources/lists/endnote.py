"""Read EndNote's XML as rows, and map the fields of its tagged text (`.enw`), which `tagged` splits into records."""

import re
from collections.abc import Iterator, Mapping
from itertools import starmap
from xml.etree.ElementTree import Element

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import has_invalid_bytes
from oag.etl.io.xml_records import XmlLayout, parse_element
from oag.etl.normalize.markup import element_text
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.lists.exports import ExportFormat, Fields, make_row, select_cells

TAGS = {
    "id": "F", "title": "T", "full_names": "A", "year": "D", "date": "8", "venue": "J B O", "doi": "R", "url": "U",
    "abstract": "X", "keywords": "K", "kind": "0", "language": "G", "publisher": "I", "volume": "V", "issue": "N",
    "pages": "P", "issn": "@", "addresses": "+", "affiliations": "+", "accession": "M", "database": "~ W",
}  # fmt: skip
"""For each field, the tags of the text format that may give it, in order of preference."""
PATHS = {
    "id": "rec-number", "title": "titles/title", "full_names": "contributors/authors/author", "year": "dates/year",
    "date": "dates/pub-dates/date", "venue": "titles/secondary-title periodical/full-title titles/alt-title",
    "doi": "electronic-resource-num", "url": "urls/related-urls/url urls/web-urls/url", "abstract": "abstract",
    "keywords": "keywords/keyword", "kind": "ref-type", "language": "language", "publisher": "publisher",
    "volume": "volume", "issue": "number issue", "pages": "pages", "issn": "isbn", "addresses": "auth-address",
    "affiliations": "auth-address", "accession": "accession-num",
    "database": "remote-database-name remote-database-provider",
}  # fmt: skip
"""The same for the element paths of the XML format."""
KINDS = {"conference proceedings": "conference", "electronic article": "article", "generic": ""}
"""The EndNote reference types whose names would otherwise be misread, with the kind that each means."""
_LAYOUT = XmlLayout(("record",), "records", wrappers=("xml",))


def to_cells(fields: Fields, tags: Mapping[str, str]) -> dict[str, str]:
    """Convert an EndNote record to text by oag's field names, such as `title`. `tags` is `TAGS` or `PATHS`."""
    cells = select_cells(fields, tags)
    kind = cells["kind"].rstrip(";").lower()
    if kind in ("book", "edited book", "thesis"):
        cells["pages"] = ""  # For these kinds, the field is the number of pages.
    return cells | {"kind": KINDS.get(kind, kind), "pmid": pubmed_id(cells["accession"], cells["database"])}


def pubmed_id(accession: str, database: str) -> str:
    """Return the accession number if the record came from PubMed, where it is the PMID, or else an empty string."""
    return accession if re.search(r"(?i)pubmed|medline|\bnlm\b", database) and accession.isdigit() else ""


def _read_xml_rows(decoder: TextDecoder, file: DumpFile) -> Iterator[Row]:
    """Yield a spreadsheet-like row for each record of an EndNote XML file, and an error row for anything broken."""
    with decoder.wrap_errors():
        yield from starmap(_xml_row, _LAYOUT.segments(file, decoder.encoding))


def _xml_row(line: int, raw: str, is_record: bool) -> Row:
    """Convert one EndNote XML record to a row, or to an error row if it is stray text or cannot be parsed."""
    if not is_record or has_invalid_bytes(raw):
        return Row(line, raw, [], "bad_encoding" if is_record else "not_a_record")
    try:
        return make_row(line, raw, to_cells(_xml_fields(parse_element(raw)), PATHS))
    except BadRecord as reason:
        return Row(line, raw, [], str(reason))


def _xml_fields(record: Element) -> Fields:
    """Return the texts at each element path in `PATHS`. Within one element, carriage returns separate the values.

    The reference type is read by name, because its number differs between versions of EndNote.
    """
    paths = " ".join(PATHS.values()).split()
    fields = {
        path: [item.strip() for node in record.iterfind(path) for item in (element_text(node) or "").split("\r")]
        for path in paths
    }
    return fields | {"ref-type": [node.get("name", "") for node in record.iterfind("ref-type")]}


_XML_START = re.compile(r"\A\s*(?:<[?!][^<]*|<!\[[^]]*\]>\s*)*<xml>\s*<records[\s>]")
XML = ExportFormat("EndNote XML", (), _XML_START, _read_xml_rows, _LAYOUT.last_boundary)
