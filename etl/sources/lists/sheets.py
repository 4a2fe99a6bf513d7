"""A user's list of papers as a table, with a header near the top and then rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from oag.errors import InputError
from oag.etl.io.csv_rows import Row
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import has_invalid_bytes
from oag.etl.normalize import cell_values
from oag.etl.normalize.cleaning import clean_text
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.lists.headings import normalize_heading

Columns = dict[str, list[int]]
"""The indexes of the columns that give each field."""
ColumnFinder = Callable[[Sequence[str]], Columns]
MAX_HEADER_ROW = 50
"""The header must be among this many non-empty rows."""
MIN_NAME_SEPARATORS = 5
"""The sample needs this many semicolons between authors to show that names are written `Surname, Given`."""
_TOTAL = re.compile(r"(?:grand |sub)?(?:total|sum|count)(?: papers| publications)?[\s:=\d.,]*", re.IGNORECASE)
"""The first cell of a row of totals."""


class Conventions(NamedTuple):
    """How one list writes its values, as inferred from its headings and its first rows."""

    day_first: bool | None
    """Whether a date has the day before the month. None if the dates do not show it."""
    surname_first: bool
    """Whether names are written `Surname, Given`."""
    venue_kind: str | None
    """`journal` if the heading of the venue says so."""


@dataclass(frozen=True)
class Sheet:
    """The layout of a list, as inferred from the start of its file, with the means to read all its rows."""

    role: str
    """The name of the file's format."""
    read: Callable[[DumpFile], Iterator[Row]]
    """Yields the rows of the file, or of one of its splits."""
    header: Row
    columns: Columns
    sample: Sequence[Row] = ()
    """The first rows."""
    encoding: str = "utf-8"
    has_stable_ids: bool = True
    """Whether its ids identify papers outside this file too."""

    @property
    def is_export(self) -> bool:
        """Whether the format, such as RIS or BibTeX, has no header row of its own and is given a standard one."""
        return not self.header.line

    @property
    def headings(self) -> list[str]:
        """The cells of the header, without empty ones at the end."""
        return self.header.cells[: max(index for index, cell in enumerate(self.header.cells) if cell.strip()) + 1]

    def column(self, field: str) -> list[str]:
        """Return the cells that give a field in the sampled rows."""
        rows, indexes = (row for row in self.sample if row.line > self.header.line), self.columns.get(field, ())
        return [cell for row in rows for index in indexes for cell in row.cells[index : index + 1]]

    def heading(self, field: str) -> str:
        """Return the heading of a field as the file writes it, or an empty string."""
        return self.header.cells[self.columns[field][0]] if field in self.columns else ""

    @cached_property
    def conventions(self) -> Conventions:
        """Infer from the headings and cells whether days and surnames come first, and whether venues are journals."""
        people = [name for cell in self.column("authors") for name in cell.split(";") if name.strip()]
        semicolons = "".join(self.column("authors")).count(";")
        is_inverted = semicolons >= MIN_NAME_SEPARATORS and all(name.count(",") == 1 for name in people)
        venue = normalize_heading(self.heading("venue"))
        day_first = cell_values.is_day_first(self.heading("date"), self.column("date"))
        surname_first = is_inverted or "full_names" in self.columns or self.heading("kind") == "Item Type"  # Zotero.
        return Conventions(day_first, surname_first, "journal" if venue in ("journal", "journaltitle") else None)

    def rows(self, file: DumpFile) -> Iterator[Row]:
        """Yield the rows of the file, or of one chunk of it, apart from the blank rows of a spreadsheet."""
        return (row for row in self.read(file) if self.is_export or _filled_cells(row))

    def cells(self, row: Row) -> dict[str, str] | None:
        """Return a row's non-empty cells by field, or raise `BadRecord` if the row is broken.

        Return None for a row that is not a paper: a header or a line above it, a total, or a section heading.
        """
        if row.line <= self.header.line or _filled_cells(row) == _filled_cells(self.header):
            return None
        if row.error or (not row.raw.isascii() and has_invalid_bytes(row.raw)):
            raise BadRecord(row.error or "bad_encoding")
        if any(map(str.strip, row.cells[self.width :])):
            raise BadRecord("bad_column_count")
        cells = {}
        for field, indexes in self.columns.items():
            raw_cells = (row.cells[index] for index in indexes if index < len(row.cells))
            if texts := list(filter(None, map(cell_values.clean_cell, raw_cells))):
                cells[field] = "; ".join(texts)
        if self.is_export:
            return cells
        first, *others = _filled_cells(row)
        is_total = _TOTAL.fullmatch(first) and all(cell_values.parse_count(other) is not None for other in others)
        is_section = not others and first.isdigit()  # A year above its papers.
        return None if is_total or is_section or not any(map(str.isalnum, row.raw)) else cells

    @property
    def width(self) -> int:
        """The number of cells in the header."""
        return len(self.header.cells)


def _filled_cells(row: Row) -> list[str]:
    """Return a row's non-empty cells, trimmed of white space and quotes."""
    return [stripped for cell in row.cells if (stripped := cell.strip(' \t\r\n"\ufeff\xa0'))]


def candidate_headers(rows: Iterable[Row], needed: Set[str], find: ColumnFinder) -> Iterator[tuple[Row, Columns]]:
    """Yield `(row, column indexes by field)` for each early row that names a `needed` field, and may be the header."""
    for row in islice(filter(_filled_cells, rows), MAX_HEADER_ROW):
        if not _filled_cells(row)[0].isdigit() and needed & (columns := find(row.cells)).keys():
            yield row, columns


def best_sheet(sheets: Iterable[Sheet]) -> Sheet | None:
    """Choose among the ways to read a file. Most known headings wins, then a heading `Title`, then most columns."""

    def rank(sheet: Sheet) -> tuple[int, bool, int]:
        """Return `(number of known headings, has a heading Title, number of columns)`. Higher is better."""
        return len(sheet.columns), normalize_heading(sheet.heading("title")) == "title", sheet.width

    return max(sheets, key=rank, default=None)


def check_headings(file: DumpFile, sheet: Sheet) -> None:
    """Raise if two columns have the same heading, unless they are columns of authors."""
    for field, indexes in sheet.columns.items():
        if len(indexes) > 1 and field != "authors":
            raise InputError(
                f"{file.path}, line {sheet.header.line}: columns {indexes[0] + 1} and {indexes[1] + 1} are both headed "
                f"{clean_text(sheet.heading(field))}: rename the one that should not be read"
            )
