"""Read the exports that start each line with a tag: RIS, and the text formats of PubMed, Web of Science and EndNote.

The `…_TAGS` tables give, for each field, the tags that may supply it, in order of preference.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase

import rispy

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import MAX_RECORD_BYTES, record_too_long
from oag.etl.sources.lists import endnote, medline
from oag.etl.sources.lists.exports import ExportFormat, Fields, make_row, select_cells
from oag.etl.sources.lists.headings import WEB_OF_SCIENCE

RIS_TAGS = {
    "id": "ID", "title": "TI T1 CT", "full_names": "AU A1", "year": "PY Y1", "date": "DA",
    "venue": "JF T2 JO BT JA J1 J2", "doi": "DO", "url": "UR", "abstract": "AB N2", "keywords": "KW",
    "language": "LA", "publisher": "PB", "volume": "VL", "issue": "IS", "pages": "SP C7", "last_page": "EP",
    "issn": "SN", "addresses": "AD", "affiliations": "AD",
}  # fmt: skip
RIS_KINDS = {
    "JOUR": "article", "EJOUR": "article", "INPR": "article", "CONF": "conference", "CPAPER": "conference",
    "BOOK": "book", "EBOOK": "book", "EDBOOK": "book", "CHAP": "chapter", "ECHAP": "chapter", "ENCYC": "chapter",
    "THES": "thesis", "RPRT": "report", "DATA": "dataset", "PAT": "patent", "GEN": "",
}  # fmt: skip
WEB_OF_SCIENCE_TAGS = {value: tag for tag, value in WEB_OF_SCIENCE.items()} | {
    "full_names": "AF AU CA GP", "kind": "DT PT", "first_page": "BP AR", "year": "PY EA", "affiliations": "C3",
}  # fmt: skip
_TYPESET_DASH = re.compile(r"^([A-Z][A-Z0-9]{1,3} {1,2})[–—](?= |$)")
"""A tag whose hyphen a word processor has replaced with a dash."""
_TWO_LETTERS = [first + chr(second) for first in ascii_uppercase for second in range(ord("0"), ord("Z") + 1)]
"""Every possible tag: a capital, and then a digit or a capital."""
_RISPY_OPTIONS = {
    "mapping": {tag: tag for tag in _TWO_LETTERS},
    "list_tags": frozenset(_TWO_LETTERS),
    "delimiter_tags_mapping": {},
    "skip_unknown_tags": True,
}
"""Options that make rispy keep every tag under its own name, as a list of all its lines."""


@dataclass(frozen=True)
class TaggedLayout:
    """The patterns that delimit the records of one tagged format, and the function that converts a record to cells."""

    start: str
    """Matches the first line of a record."""
    title: str
    """Matches a title line, which distinguishes a broken record from other text."""
    cells: Callable[[list[str]], dict[str, str]]
    end: str | None = None
    """Matches the last line of a record, if the format has one."""

    def rows(self, decoder: TextDecoder, file: DumpFile) -> Iterator[Row]:
        """Yield a row for each record, and an error row for a record that lacks its first or last line."""
        start, end = re.compile(self.start), re.compile(self.end or r"(?!)")
        has_ends = any(map(end.match, decoder.head.splitlines()))
        for number, lines, is_last in self._split_records(decoder, file, start, end):
            raw = "\n".join(lines).strip()
            if not start.match(lines[0]):
                if re.search(f"(?m)^{self.title}", raw):  # Other text between records is a database's heading.
                    yield Row(number, raw, [], "not_a_record")
            elif is_last and has_ends and not end.match(lines[-1]):
                yield Row(number, raw, [], "cut_short")
            else:
                yield make_row(number, raw, self.cells(lines))

    def last_boundary(self, text: bytes) -> int:
        """Return the offset at which the last record in `text` starts, or 0."""
        return max((match.end() for match in re.finditer(rf"\n(?={self.start})".encode(), text)), default=0)

    def _split_records(
        self, decoder: TextDecoder, file: DumpFile, start: re.Pattern[str], end: re.Pattern[str]
    ) -> Iterator[tuple[int, list[str], bool]]:
        """Yield `(first line number, lines, ends the file)` for each record, and for any text between records."""
        first_line, lines, size = 0, list[str](), 0
        with decoder.open_text(file) as stream:
            for number, raw in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES + 1), ""), file.first_line):
                line = _TYPESET_DASH.sub(r"\1-", raw.rstrip().lstrip("\ufeff").replace("\xa0", " "))
                if lines and (start.match(line) or end.match(lines[-1])):
                    yield first_line, lines, False
                    lines, size = [], 0
                if (size := size + len(raw)) > MAX_RECORD_BYTES:
                    raise record_too_long(number)
                if line:
                    first_line = first_line if lines else number
                    lines.append(line)
        if lines:
            yield first_line, lines, file.is_last


def _ris_cells(lines: list[str]) -> dict[str, str]:
    """Convert a RIS record to text by oag's field names. Databases differ in where a book title, DOI or PMID goes."""
    normalized = [re.sub(r"^([A-Z][A-Z0-9])[ \t]+-(?: |$)", r"\1  - ", line) for line in lines]
    fields: Fields = rispy.RisParser(**_RISPY_OPTIONS).parse_lines(iter([*normalized, "ER  - "]))[0]
    cells, kind = select_cells(fields, RIS_TAGS), "".join(fields["TY"]).upper()
    others = select_cells(fields, {"book": "BT", "note": "M3 N1 L3", "number": "AN", "database": "DB DP"})
    if not cells["title"] and others["book"]:
        cells |= {"title": others["book"], "venue": ""}
    if RIS_KINDS.get(kind) in ("book", "thesis"):
        cells["pages"] = ""  # `SP` is then the number of pages.
    if not cells["doi"] and re.match(r"(?i)(?:doi:? ?|https?://\S*doi\.org/)?10\.\d+/", others["note"]):
        cells["doi"] = others["note"]
    pmid = endnote.pubmed_id(others["number"], others["database"])
    if not pmid and re.search(r"(?i)ovid.*medline", others["database"]):
        pmid = endnote.pubmed_id(cells["id"], others["database"])
    return cells | {"kind": RIS_KINDS.get(kind, kind), "pmid": pmid}


def _web_of_science_cells(lines: list[str]) -> dict[str, str]:
    """Convert the lines of a Web of Science record to text by oag's field names, such as `title`."""
    fields = dict(rispy.WokParser(**_RISPY_OPTIONS).parse_lines(iter([*lines, "ER"]))[0])
    for tag in fields.keys() & {"DE", "SC", "DT", "C3"}:  # These wrap. Other tags have one item on each line.
        fields[tag] = [" ".join(fields[tag])]
    return select_cells(fields, WEB_OF_SCIENCE_TAGS)


def _endnote_cells(lines: list[str]) -> dict[str, str]:
    """Convert an EndNote record's lines to text by oag's field names. A line without a `%` tag continues the last."""
    fields, tag = defaultdict(list), ""
    for line in lines:
        if match := re.match(r"%(\S)(?:\s|$)", line):
            tag = match[1]
        fields[tag].append(line[2 if match else 0 :].strip())
    return endnote.to_cells(fields, endnote.TAGS)


def _format(
    name: str, suffix: str, after_start: str, layout: TaggedLayout, has_stable_ids: bool = False
) -> ExportFormat:
    """Declare a tagged format. `after_start` must follow a record's first line for the format to be recognised."""
    first_record = re.compile(rf"(?:^|(?<=[\r\n])){layout.start}{after_start}")
    return ExportFormat(name, (suffix,), first_record, layout.rows, layout.last_boundary, has_stable_ids)


_WEB_OF_SCIENCE = TaggedLayout(r"PT [A-Za-z]+[ \t]*(?![^\r\n])", "TI ", _web_of_science_cells, r"ER$")
FORMATS = (
    _format("RIS", ".ris", "", TaggedLayout(r"TY[ \t]+-(?![^\s])", r"T[I1] +- ", _ris_cells, r"ER(?:[ \t]+-|$)")),
    _format("PubMed text", ".nbib", "", TaggedLayout(r"PMID ?- ?\d", r"TI +- ", medline.to_cells)),
    _format("Web of Science text", ".ciw", r"\s+[A-Z][A-Z0-9] ", _WEB_OF_SCIENCE, has_stable_ids=True),
    _format("EndNote text", ".enw", "", TaggedLayout(r"%0[ \t]", "%T ", _endnote_cells)),
)


def is_tagged(head: str) -> bool:
    """Return whether a text looks like a tagged format, including unsupported ones such as RefWorks' or Ovid's."""
    lines = [line for line in head.splitlines() if line[:1].strip()]
    matches = (re.match(r"%\S |[A-Z][A-Z0-9]{1,3}(?: *[-:])? ", line) for line in lines)
    tags = [match[0].strip(" -:") for match in matches if match]
    return 2 * len(tags) > len(lines) and not {"TI", "T1", "%T"}.isdisjoint(tags)
