"""Formats with a tag at the start of each line: RIS, PubMed's, Web of Science's and EndNote's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import rispy

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import LONGEST_RECORD, too_long
from oag.etl.sources.lists import endnote, medline
from oag.etl.sources.lists.headings import WEB_OF_SCIENCE
from oag.etl.sources.lists.records import ExportFormat, Fields, cells_of, row_of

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
"""A word processor makes this of the hyphen after a tag."""
_TWO_LETTERS = [first + second for first in map(chr, range(65, 91)) for second in map(chr, range(48, 91))]
_AS_LISTS = {
    "mapping": {tag: tag for tag in _TWO_LETTERS},
    "list_tags": frozenset(_TWO_LETTERS),
    "delimiter_tags_mapping": {},
    "skip_unknown_tags": True,
}
"""Has rispy keep every tag under its own name, with all its lines."""


@dataclass(frozen=True)
class TaggedLayout:
    start: str
    """Matches the first line of a record."""
    title: str
    """Matches a line that only a record has."""
    cells: Callable[[list[str]], dict[str, str]]
    end: str | None = None
    """Matches the last line, in a format that has one."""

    def rows(self, text: Text, file: DumpFile) -> Iterator[Row]:
        start, end = re.compile(self.start), re.compile(self.end or r"(?!)")
        has_ends = any(map(end.match, text.head.splitlines()))
        for number, lines, is_last in self._stretches(text, file, start, end):
            raw = "\n".join(lines).strip()
            if not start.match(lines[0]):
                if re.search(f"(?m)^{self.title}", raw):  # Other text between records is a database's heading.
                    yield Row(number, raw, [], "not_a_record")
            elif is_last and has_ends and not end.match(lines[-1]):
                yield Row(number, raw, [], "cut_short")
            else:
                yield row_of(number, raw, self.cells(lines))

    def last_cut(self, text: bytes) -> int:
        return max((found.end() for found in re.finditer(rf"\n(?={self.start})".encode(), text)), default=0)

    def _stretches(
        self, text: Text, file: DumpFile, start: re.Pattern[str], end: re.Pattern[str]
    ) -> Iterator[tuple[int, list[str], bool]]:
        """The lines of each record and of the text between two, with the first one's number, and if the file ends."""
        first, held, size = 0, list[str](), 0
        with text.stream(file) as stream:
            for number, read in enumerate(iter(partial(stream.readline, LONGEST_RECORD + 1), ""), file.first_line):
                line = _TYPESET_DASH.sub(r"\1-", read.rstrip().lstrip("\ufeff").replace("\xa0", " "))
                if held and (start.match(line) or end.match(held[-1])):
                    yield first, held, False
                    held, size = [], 0
                if (size := size + len(read)) > LONGEST_RECORD:
                    raise too_long(number)
                if line:
                    first = first if held else number
                    held.append(line)
        if held:
            yield first, held, file.is_last


def _of_ris(lines: list[str]) -> dict[str, str]:
    regular = [re.sub(r"^([A-Z][A-Z0-9])[ \t]+-(?: |$)", r"\1  - ", line) for line in lines]
    fields: Fields = rispy.RisParser(**_AS_LISTS).parse_lines(iter([*regular, "ER  - "]))[0]
    cells, kind = cells_of(fields, RIS_TAGS), "".join(fields["TY"]).upper()
    others = cells_of(fields, {"book": "BT", "note": "M3 N1 L3", "number": "AN", "database": "DB DP"})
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


def _of_web_of_science(lines: list[str]) -> dict[str, str]:
    fields = dict(rispy.WokParser(**_AS_LISTS).parse_lines(iter([*lines, "ER"]))[0])
    for tag in fields.keys() & {"DE", "SC", "DT", "C3"}:  # These run on, where other lists have an item on each line.
        fields[tag] = [" ".join(fields[tag])]
    return cells_of(fields, WEB_OF_SCIENCE_TAGS)


def _of_endnote(lines: list[str]) -> dict[str, str]:
    fields, tag = defaultdict(list), ""
    for line in lines:
        if tagged := re.match(r"%(\S)(?:\s|$)", line):
            tag = tagged[1]
        fields[tag].append(line[2 if tagged else 0 :].strip())
    return endnote.cells(fields, endnote.TAGS)


def _format(name: str, suffix: str, mark: str, layout: TaggedLayout, has_lasting_ids: bool = False) -> ExportFormat:
    found = re.compile(rf"(?:^|(?<=[\r\n])){layout.start}{mark}")
    return ExportFormat(name, (suffix,), found, layout.rows, layout.last_cut, has_lasting_ids)


_PUBLICATION_TYPE = r"PT [A-Za-z]+[ \t]*(?![^\r\n])"
FORMATS = (
    _format("RIS", ".ris", "", TaggedLayout(r"TY[ \t]+-(?![^\s])", r"T[I1] +- ", _of_ris, r"ER(?:[ \t]+-|$)")),
    _format("PubMed text", ".nbib", "", TaggedLayout(r"PMID ?- ?\d", r"TI +- ", medline.cells)),
    _format(
        "Web of Science text",
        ".ciw",
        r"\s+[A-Z][A-Z0-9] ",
        TaggedLayout(_PUBLICATION_TYPE, "TI ", _of_web_of_science, r"ER$"),
        has_lasting_ids=True,
    ),
    _format("EndNote text", ".enw", "", TaggedLayout(r"%0[ \t]", "%T ", _of_endnote)),
)


def is_tagged(head: str) -> bool:
    """Whether a text is in some tagged format, such as RefWorks' or Ovid's, that is none of the above."""
    lines = [line for line in head.splitlines() if line[:1].strip()]
    tags = [
        found[0].strip(" -:") for line in lines if (found := re.match(r"%\S |[A-Z][A-Z0-9]{1,3}(?: *[-:])? ", line))
    ]
    return 2 * len(tags) > len(lines) and not {"TI", "T1", "%T"}.isdisjoint(tags)
