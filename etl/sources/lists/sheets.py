"""A list of papers as a table: a header somewhere near the top, then rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from oag.errors import InputError
from oag.etl.io.csv_rows import Row
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import is_undecoded
from oag.etl.normalize import cell_values
from oag.etl.normalize.values import BadRecord, text
from oag.etl.sources.lists.headings import folded

Columns = dict[str, list[int]]
"""For each value, the columns that give it."""
ColumnFinder = Callable[[Sequence[str]], Columns]
ROWS_SEARCHED = 50
FEWEST_FOR_A_HABIT = 5
_TOTAL = re.compile(r"(?:grand |sub)?(?:total|sum|count)(?: papers| publications)?[\s:=\d.,]*", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """What the beginning of a file says about all of it."""

    role: str
    """The name of its format."""
    read: Callable[[DumpFile], Iterator[Row]]
    """Gives the rows of the file, or of a piece of it."""
    header: Row
    columns: Columns
    sample: Sequence[Row] = ()
    """The first rows."""
    encoding: str = "utf-8"
    has_lasting_ids: bool = True
    """Whether its ids are meant to name papers outside this file too."""

    @property
    def is_export(self) -> bool:
        """Whether the headings are ours, given to the tags of a format that has no header."""
        return not self.header.line

    @property
    def headings(self) -> list[str]:
        return self.header.cells[: max(at for at, cell in enumerate(self.header.cells) if cell.strip()) + 1]

    def column(self, value: str) -> list[str]:
        rows, places = (row for row in self.sample if row.line > self.header.line), self.columns.get(value, ())
        return [cell for row in rows for at in places for cell in row.cells[at : at + 1]]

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
            cell_values.is_day_first(self.heading("date"), self.column("date")),
            is_habit or "full_names" in self.columns or self.heading("kind") == "Item Type",  # The last is Zotero's.
            "journal" if venue in ("journal", "journaltitle") else None,
        )

    def rows(self, file: DumpFile) -> Iterator[Row]:
        return (row for row in self.read(file) if self.is_export or _bare(row))

    def cells(self, row: Row) -> dict[str, str] | None:
        """By the value that each gives, or None for a row that is no paper."""
        if row.line <= self.header.line or _bare(row) == _bare(self.header):
            return None
        if row.fault or (not row.raw.isascii() and is_undecoded(row.raw)):
            raise BadRecord(row.fault or "bad_encoding")
        if any(map(str.strip, row.cells[self.width :])):
            raise BadRecord("bad_column_count")
        cells = {}
        for value, places in self.columns.items():
            if given := [cell for at in places if at < len(row.cells) and (cell := cell_values.cell(row.cells[at]))]:
                cells[value] = "; ".join(given)
        if self.is_export:
            return cells
        first, *others = _bare(row)
        is_total = _TOTAL.fullmatch(first) and all(cell_values.count(other) is not None for other in others)
        is_section = not others and first.isdigit()  # A year above its papers.
        return None if is_total or is_section or not any(map(str.isalnum, row.raw)) else cells

    @property
    def width(self) -> int:
        return len(self.header.cells)


def _bare(row: Row) -> list[str]:
    return [bare for cell in row.cells if (bare := cell.strip(' \t\r\n"\ufeff\xa0'))]


def headed(rows: Iterable[Row], needed: Set[str], understood: ColumnFinder) -> Iterator[tuple[Row, Columns]]:
    """Each of the first rows that could be the header, as it names a `needed` column."""
    for row in islice(filter(_bare, rows), ROWS_SEARCHED):
        if not _bare(row)[0].isdigit() and needed & (columns := understood(row.cells)).keys():
            yield row, columns


def best_of(sheets: Iterable[Sheet]) -> Sheet | None:
    """The reading of a file whose header has the most headings that we know."""
    return max(
        sheets, key=lambda one: (len(one.columns), folded(one.heading("title")) == "title", one.width), default=None
    )


def refuse_doubtful(file: DumpFile, sheet: Sheet) -> None:
    for value, places in sheet.columns.items():
        if len(places) > 1 and value != "authors":
            raise InputError(
                f"{file.path}, line {sheet.header.line}: columns {places[0] + 1} and {places[1] + 1} are both headed "
                f"{text(sheet.heading(value))}: rename the one that should not be read"
            )
