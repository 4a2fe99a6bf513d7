"""EndNote's fields, in its tagged text (`.enw`) and in its XML."""

import re
from collections.abc import Iterator, Mapping
from itertools import starmap
from xml.etree.ElementTree import Element

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import is_undecoded
from oag.etl.io.xml_records import XmlLayout, content, element
from oag.etl.normalize.values import BadRecord
from oag.etl.sources.lists.records import ExportFormat, Fields, cells_of, row_of

TAGS = {
    "id": "F", "title": "T", "full_names": "A", "year": "D", "date": "8", "venue": "J B O", "doi": "R", "url": "U",
    "abstract": "X", "keywords": "K", "kind": "0", "language": "G", "publisher": "I", "volume": "V", "issue": "N",
    "pages": "P", "issn": "@", "addresses": "+", "affiliations": "+", "accession": "M", "database": "~ W",
}  # fmt: skip
PATHS = {
    "id": "rec-number", "title": "titles/title", "full_names": "contributors/authors/author", "year": "dates/year",
    "date": "dates/pub-dates/date", "venue": "titles/secondary-title periodical/full-title titles/alt-title",
    "doi": "electronic-resource-num", "url": "urls/related-urls/url urls/web-urls/url", "abstract": "abstract",
    "keywords": "keywords/keyword", "kind": "ref-type", "language": "language", "publisher": "publisher",
    "volume": "volume", "issue": "number issue", "pages": "pages", "issn": "isbn", "addresses": "auth-address",
    "affiliations": "auth-address", "accession": "accession-num",
    "database": "remote-database-name remote-database-provider",
}  # fmt: skip
KINDS = {"conference proceedings": "conference", "electronic article": "article", "generic": ""}
"""The names of reference types that mean something else, or nothing, elsewhere."""
_LAYOUT = XmlLayout(("record",), "records", wrappers=("xml",))


def cells(fields: Fields, tags: Mapping[str, str]) -> dict[str, str]:
    found = cells_of(fields, tags)
    kind = found["kind"].rstrip(";").lower()
    if kind in ("book", "edited book", "thesis"):
        found["pages"] = ""  # It is then the number of pages.
    return found | {"kind": KINDS.get(kind, kind), "pmid": pubmed_id(found["accession"], found["database"])}


def pubmed_id(accession: str, database: str) -> str:
    """An accession number is a PMID only in a record that came from PubMed."""
    return accession if re.search(r"(?i)pubmed|medline|\bnlm\b", database) and accession.isdigit() else ""


def _rows(text: Text, file: DumpFile) -> Iterator[Row]:
    with text.decoding():
        yield from starmap(_row, _LAYOUT.stretches(file, text.encoding))


def _row(line: int, raw: str, is_record: bool) -> Row:
    if not is_record or is_undecoded(raw):
        return Row(line, raw, [], "bad_encoding" if is_record else "not_a_record")
    try:
        return row_of(line, raw, cells(_fields(element(raw)), PATHS))
    except BadRecord as reason:
        return Row(line, raw, [], str(reason))


def _fields(record: Element) -> Fields:
    """A carriage return parts the items of one element. The number of a reference type differs between versions."""
    paths = " ".join(PATHS.values()).split()
    fields = {
        path: [item.strip() for one in record.iterfind(path) for item in (content(one) or "").split("\r")]
        for path in paths
    }
    return fields | {"ref-type": [one.get("name", "") for one in record.iterfind("ref-type")]}


XML = ExportFormat(
    "EndNote XML", (), re.compile(r"\A\s*(?:<[?!][^<]*|<!\[[^]]*\]>\s*)*<xml>\s*<records[\s>]"), _rows, _LAYOUT.last_cut
)
