"""A list of papers as a spreadsheet or a reference manager saves it: a header somewhere near the top, then rows."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from etl.sources import csv_cells
from etl.sources.csv_headings import columns_of, folded
from etl.sources.csv_rows import Dialect, Row
from etl.sources.files import DumpFile
from etl.sources.limits import UnreadableFile
from etl.sources.values import BadRecord, text
from graph.errors import InputError

DIALECTS = {
    role: Dialect(separator)
    for role, separator in {"one column": "", "commas": ",", "semicolons": ";", "tabs": "\t", "bars": "|"}.items()
}
ROWS_SEARCHED = 50
FEWEST_FOR_A_HABIT = 5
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

    def rows(self, file: DumpFile) -> Iterator[Row]:
        try:
            with file.text(self.encoding, newline="") as stream:
                yield from filter(_bare, DIALECTS[self.role].rows(stream, file.first_line))
        except UnicodeError:
            raise UnreadableFile(f"it is not valid {self.encoding}") from None

    def cells(self, row: Row) -> dict[str, str] | None:
        """By the value that each gives, or None for a row that is no paper."""
        if row.line <= self.header.line or _bare(row) == _bare(self.header):
            return None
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
        return None if is_total or is_section or not any(map(str.isalnum, row.raw)) else cells

    @property
    def width(self) -> int:
        return len(self.header.cells)


def _bare(row: Row) -> list[str]:
    return [bare for cell in row.cells if (bare := cell.strip(' \t\r\n"\ufeff\xa0'))]


def sheet_of(
    file: DumpFile,
    needed: Set[str] = frozenset({"title", "doi"}),
    understood: Callable[[Sequence[str]], dict[str, list[int]]] = columns_of,
) -> Sheet | None:
    """The header is the row, under any separator, with the most headings that we know, a `needed` one among them."""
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
        if not _bare(row)[0].isdigit() and needed & (columns := understood(row.cells)).keys()
    ]
    best = max(
        found, key=lambda one: (len(one.columns), folded(one.heading("title")) == "title", one.width), default=None
    )
    is_named = file.plain_name.endswith((".csv", ".tsv", ".tab"))
    return best if best and (is_named or (len(best.columns) > 1 and not file.plain_name.endswith(".md"))) else None


def refuse_doubtful(file: DumpFile, sheet: Sheet) -> None:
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
