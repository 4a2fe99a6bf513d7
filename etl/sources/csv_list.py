"""A list of papers as a spreadsheet or a reference manager saves it: a header somewhere near the top, then rows."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.sources import csv_cells, csv_papers
from etl.sources.csv_headings import columns_of, folded
from etl.sources.csv_rows import Dialect, Row
from etl.sources.entries import PAPER, Entry, Parsed, Source, entry, parse_files
from etl.sources.files import DumpFile
from etl.sources.limits import UnreadableFile
from etl.sources.pieces import Format
from etl.sources.values import BadRecord, text
from graph.errors import InputError
from graph.locations import Location
from graph.progress import note

DIALECTS = {
    role: Dialect(separator)
    for role, separator in {"one column": "", "commas": ",", "semicolons": ";", "tabs": "\t", "bars": "|"}.items()
}
ROWS_SEARCHED = 50
HEADINGS_SHOWN = 12
FEWEST_FOR_A_HABIT = 5
LETTERS_COMPARED = 12
_TOTAL = re.compile(r"(?:grand |sub)?(?:total|sum|count)(?: papers| publications)?[\s:=\d.,]*", re.IGNORECASE)
_OTHER_ENCODING = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Sheet:
    """What the beginning of a file says about all of it."""

    role: str
    encoding: str
    header: Row
    columns: dict[str, list[int]]
    head: str

    def column(self, value: str) -> list[str]:
        rows = DIALECTS[self.role].rows(io.StringIO(self.head, newline=""))
        places = self.columns.get(value, ())
        return [cell for row in rows if row.line > self.header.line for at in places for cell in row.cells[at : at + 1]]

    def heading(self, value: str) -> str:
        return self.header.cells[self.columns[value][0]] if value in self.columns else ""

    @cached_property
    def habits(self) -> tuple[bool | None, bool, str | None]:
        """Whether days come first in its dates, whether surnames do in its names, and its kind of venue."""
        people = [name for cell in self.column("authors") for name in cell.split(";") if name.strip()]
        semicolons = "".join(self.column("authors")).count(";")
        is_habit = semicolons >= FEWEST_FOR_A_HABIT and all(name.count(",") == 1 for name in people)
        venue = folded(self.heading("venue"))
        return (
            csv_cells.is_day_first(self.heading("date"), self.column("date")),
            is_habit or "full_names" in self.columns or self.heading("kind") == "Item Type",  # The last is Zotero's.
            "journal" if venue in ("journal", "journaltitle") else None,
        )

    def read(self, row: Row) -> Entry:
        if row.line <= self.header.line or _bare(row) == _bare(self.header):
            return {"outcome": "not_a_paper"}
        if row.has_open_quote:
            raise BadRecord("bad_quotes")
        if any(map(str.strip, row.cells[self.width :])):
            raise BadRecord("bad_column_count")
        cells = {}
        for value, places in self.columns.items():
            if given := [cell for at in places if at < len(row.cells) and (cell := csv_cells.cell(row.cells[at]))]:
                cells[value] = "; ".join(given)
        first, *others = _bare(row)
        is_total = _TOTAL.fullmatch(first) and all(csv_cells.count(other) is not None for other in others)
        is_section = not others and first.isdigit()  # A year above its papers.
        if is_total or is_section or not any(map(str.isalnum, row.raw)):
            return {"outcome": "not_a_paper"}
        return csv_papers.paper(cells, *self.habits)

    @property
    def width(self) -> int:
        return len(self.header.cells)


def _bare(row: Row) -> list[str]:
    return [bare for cell in row.cells if (bare := cell.strip(' \t\r\n"\ufeff\xa0'))]


def sheet_of(file: DumpFile) -> Sheet | None:
    """The header is the row, under any separator, with the most headings that we know, a title or a DOI among them."""
    head, encoding = file.head(newline=""), "utf-8-sig"
    if "\0" in head[:100]:  # Excel's "Unicode Text".
        start = head.encode(errors="surrogateescape")
        head = start.decode(encoding := json.detect_encoding(start), "replace")
    if re.match(r"""\s*(?:<|\[?\s*\{)""", head):
        return None
    found = [
        Sheet(role, encoding, row, columns, head)
        for role, dialect in DIALECTS.items()
        for row in islice(filter(_bare, dialect.rows(io.StringIO(head, newline=""))), ROWS_SEARCHED)
        if not _bare(row)[0].isdigit() and {"title", "doi"} & (columns := columns_of(row.cells)).keys()
    ]
    best = max(
        found, key=lambda one: (len(one.columns), folded(one.heading("title")) == "title", one.width), default=None
    )
    is_named = file.plain_name.endswith((".csv", ".tsv", ".tab"))
    return best if best and (is_named or (len(best.columns) > 1 and not file.plain_name.endswith(".md"))) else None


def _unambiguous(file: DumpFile) -> Sheet:
    sheet = sheet_of(file)
    if sheet is None:
        raise InputError(f"{file.path}: no row names a Title or a DOI column")
    for value, places in sheet.columns.items():
        if len(places) > 1 and value != "authors":
            raise InputError(
                f"{file.path}, line {sheet.header.line}: columns {places[0] + 1} and {places[1] + 1} are both headed "
                f"{text(sheet.heading(value))}: rename the one that should not be read"
            )
    strange = _OTHER_ENCODING.search(sheet.head)
    if strange and _OTHER_ENCODING.sub("", sheet.head).isascii():  # Else it is UTF-8 with a damaged row.
        line = len(sheet.head[: strange.end()].splitlines())
        raise InputError(f'{file.path}, line {line}: the encoding is not UTF-8: save the file as "CSV UTF-8"')
    if sheet.habits[0] is None and (date := csv_cells.ambiguous(sheet.column("date"))):
        line = len(sheet.head[: sheet.head.index(date) + 1].splitlines())
        raise InputError(
            f"{file.path}, line {line}: the date {date} is ambiguous, since the day or the month may come first: "
            'head the column "Date (dd/mm/yyyy)" or "Date (mm/dd/yyyy)"'
        )
    return sheet


def parse(file: DumpFile) -> Iterator[Entry]:
    sheet = _unambiguous(file)
    try:
        with file.text(sheet.encoding, newline="") as stream:
            for row in filter(_bare, DIALECTS[sheet.role].rows(stream, file.first_line)):
                yield entry(row.line, row.raw, partial(sheet.read, row))
    except UnicodeError:
        raise UnreadableFile(f"it is not valid {sheet.encoding}") from None


FORMATS = {role: Format(parse, dialect.last_cut) for role, dialect in DIALECTS.items()}


def role_of(file: DumpFile) -> str | None:
    sheet = sheet_of(file)
    return sheet.role if sheet else None


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Location) -> Parsed:
    unread: dict[str, None] = {}
    for sheet in map(_unambiguous, files):
        used = {at for places in sheet.columns.values() for at in places}
        unread |= {name: None for at, cell in enumerate(sheet.header.cells) if at not in used and (name := text(cell))}
    if unread:
        more = f" and {len(unread) - HEADINGS_SHOWN} more" * (len(unread) > HEADINGS_SHOWN)
        note(f"  csv: columns not read: {', '.join(islice(unread, HEADINGS_SHOWN))}{more}")
    entries = parse_files(spark, files, FORMATS, PAPER, scratch / "entries")
    _refuse_shared_ids(entries, files)
    return Parsed(entries)


def _refuse_shared_ids(entries: DataFrame, files: Sequence[DumpFile]) -> None:
    """Two lists that both count from 1 would silently supersede each other's papers."""
    title = F.substring(F.regexp_replace(F.lower("title"), r"[^\p{L}\p{N}]", ""), 1, LETTERS_COMPARED)
    place = F.struct(title.alias("title"), "file", "line")
    ends = entries.where("title IS NOT NULL").groupBy("source_id").agg(F.min(place).alias("a"), F.max(place).alias("b"))
    if clash := ends.where("a.title != b.title").orderBy("source_id").first():
        first, second = sorted((one.file, one.line) for one in (clash.a, clash.b))
        raise InputError(
            f"{files[first[0]].path}, line {first[1]}, and {files[second[0]].name}, line {second[1]}, give the id "
            f"{clash.source_id} to different papers: make the ids distinct, or remove the column"
        )


CSV = Source(
    "CSV", "separated text with a Title or a DOI heading (save a workbook as CSV UTF-8)", role_of, read, FORMATS
)
