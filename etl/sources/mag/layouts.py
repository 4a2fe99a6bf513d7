"""Read the files of MAG's tables, after detecting which columns and separator each file has.

MAG's files have no header, and later releases inserted columns in the middle. So the number of columns shows which
release's *layout* a file has. Copies that were saved with a header or another separator are read too.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.errors import InputError
from oag.etl.io.csv_rows import CsvError, detect_separator, heading_key, split_line
from oag.etl.io.files import DumpFile, require_utf8
from oag.etl.io.limits import MAX_RECORD_BYTES, record_too_long
from oag.etl.io.rejects import parse_or_reject, rejected_entry
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import ENTRY_COLUMNS
from oag.etl.sources.mag.cells import Cells
from oag.graph.schema.tables import LONG, TEXT

BATCH_CHARACTERS = 2**21
SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_ID_OF_2015 = re.compile(r"(?=\d*[A-F])[0-9A-F]{8}\t")
"""A line of the 2015 release, which starts with a hexadecimal id."""
_REJECTS_SCHEMA = pa.schema(ENTRY_COLUMNS[1:])


@dataclass(frozen=True)
class Layout:
    """The column names and the separator of one file. An empty name stands for a column that is ignored."""

    names: list[str]
    separator: str | None
    """None for MAG's own format, which has tabs and no quoting."""


@dataclass(frozen=True)
class MagTable:
    """The declaration of one MAG table, with the methods that read its files."""

    header: str
    """The columns of the last release, separated by spaces. `Name@2020-05` marks a column added in that month."""
    columns: list[tuple[str, pa.DataType]]
    """The names and types of the columns that `convert` returns."""
    convert: Callable[[Cells], dict[str, pa.Array]]

    @cached_property
    def layouts(self) -> dict[int, list[str]]:
        """The column names of each release, keyed by the number of columns."""
        columns = [column.partition("@") for column in self.header.split()]
        releases = ([name for name, _, added in columns if added <= month] for _, _, month in columns)
        return {len(names): names for names in releases}

    def layout(self, file: DumpFile) -> Layout:
        """Detect a file's column names and separator, from its header or else from the width of its first lines."""
        head = file.head(newline="\n")
        require_utf8(file, head)
        lines = [line.rstrip("\r") for line in head.split("\n") if line.strip()]
        if 2 * sum(bool(_ID_OF_2015.match(line)) for line in lines) > len(lines):
            raise InputError(f"{file.path}: this is MAG's 2015 schema, and only releases from 2018 on can be read")
        separator = detect_separator(lines)
        lines = [tabbed for line in lines if (tabbed := _to_tab_separated(line, separator)).strip()]
        known = {name.lower(): name for name in self.layouts[max(self.layouts)]} | {"": ""}
        if lines and all(heading_key(cell) in known for cell in lines[0].split("\t")) and heading_key(lines[0]):
            return Layout([known[heading_key(cell)] for cell in lines[0].split("\t")], separator)
        return Layout(self._names_by_width(file, lines, separator), separator)

    def _names_by_width(self, file: DumpFile, lines: list[str], separator: str | None) -> list[str]:
        """Return the column names of the release whose number of columns is the commonest among the lines."""
        layouts, widths = dict(self.layouts), Counter(line.count("\t") + 1 for line in lines)
        for width, names in self.layouts.items():
            # Some copies end every line with a tab. If a release also has that width, a date must precede the tab.
            ending = r"\t\d{4}-\d\d-\d\d\t$" if width + 1 in self.layouts else r"\t$"
            if 2 * sum(line.count("\t") == width and bool(re.search(ending, line)) for line in lines) > len(lines):
                layouts[width + 1] = [*names, ""]
        fitting = [width for width, _ in widths.most_common() if width in layouts]
        mark = SEPARATOR_NAMES[separator or "\t"]
        if widths and not fitting:
            width, expected = widths.most_common(1)[0][0], " or ".join(map(str, sorted(self.layouts)))
            raise InputError(f"{file.path}: its lines have {width} {mark}-separated columns, and MAG's have {expected}")
        if separator and sum(widths[width] for width in fitting[1:]) > len(lines) / 10:
            raise InputError(f"{file.path}: its values have {mark}s without quotation marks: save it with tabs")
        return layouts[fitting[0] if fitting else max(layouts)]

    def batches(self, file: DumpFile) -> Iterator[pa.RecordBatch]:
        """Parse a file of this table, and yield its converted and rejected rows as Arrow batches."""
        layout = self.layout(file)
        for first_line, block in _read_blocks(file):
            yield from self._convert_block(layout, first_line, block)

    def parse(self, file: DumpFile) -> Iterator[Entry]:
        """Parse a file of this table, and yield each converted or rejected row as a dict without its null values."""
        for batch in self.batches(file):
            yield from ({key: value for key, value in row.items() if value is not None} for row in batch.to_pylist())

    def _convert_block(self, layout: Layout, first_line: int, block: str) -> Iterator[pa.RecordBatch]:
        """Yield a batch of the block's good rows, and then a batch of its bad rows, if any. Blank lines are skipped."""
        rows = pc.split_pattern(_tab_separated_lines(block, layout.separator), "\t")
        is_good = np.array(pc.equal(pc.list_value_length(rows), len(layout.names)).fill_null(False))
        fitting = np.flatnonzero(is_good)
        cells = Cells(rows if is_good.all() else rows.filter(is_good), layout.names)
        batch = pa.record_batch({"line": pa.array(first_line + fitting, LONG), **self.convert(cells)})
        invalid = fitting[np.array(cells.reasons.is_valid())]
        reasons = dict(zip(invalid.tolist(), cells.reasons.drop_null().to_pylist(), strict=True))
        is_good[invalid] = False
        yield batch.filter(cells.reasons.is_null()) if reasons else batch
        lines = [] if is_good.all() else _split_lines(block)
        bad_rows = [
            _bad_row_entry(first_line + index, lines[index], tabbed, layout, reasons.get(index, "bad_column_count"))
            for index in map(int, np.flatnonzero(~is_good))
            if (tabbed := _to_tab_separated(lines[index], layout.separator)).strip()
        ]
        if bad_rows:
            yield pa.RecordBatch.from_pylist(bad_rows, _REJECTS_SCHEMA)


def _read_blocks(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Yield `(first line number, text)` for each block of whole lines, without the block's final line feed."""
    number = file.first_line
    with file.text(newline="\n") as stream:  # A value may contain a lone carriage return.
        while block := stream.read(BATCH_CHARACTERS):
            block += stream.readline(MAX_RECORD_BYTES + 1)
            size, block = len(block), block.removesuffix("\n")
            last = number + block.count("\n")
            if size - block.rfind("\n") - 1 > MAX_RECORD_BYTES:
                raise record_too_long(last)
            yield number, block
            number = last + 1


def _split_lines(block: str) -> list[str]:
    return [line.rstrip("\r").removeprefix("\ufeff") for line in block.split("\n")]


def _tab_separated_lines(block: str, separator: str | None) -> pa.Array:
    """Return a block's lines as a tab-separated text column, with null for a line that is not valid UTF-8."""
    if separator is None and "\ufeff" not in block:
        with suppress(UnicodeEncodeError):
            return pc.ascii_rtrim(pc.split_pattern(pa.array([block], TEXT), "\n").flatten(), "\r")
    lines = [_to_tab_separated(line, separator) for line in _split_lines(block)]
    return pa.array([line if line.encode(errors="replace").decode() == line else None for line in lines], TEXT)


def _bad_row_entry(number: int, line: str, tabbed: str, layout: Layout, reason: str) -> Entry:
    """Return the reject for a line that could not be converted, or the outcome `not_a_paper` if it is a header."""
    first_cells = zip(tabbed.split("\t"), layout.names[:2], strict=False)
    if any(name and heading_key(cell) == name.lower() for cell, name in first_cells):
        return {"line": number, "outcome": "not_a_paper"}  # A header that someone added.
    # If the line is also badly encoded or nested too deeply, that reason takes precedence.
    return parse_or_reject(number, line, lambda: rejected_entry(number, line, reason))


def _to_tab_separated(line: str, separator: str | None) -> str:
    """Convert a line from quoted CSV to MAG's own format. A line that cannot be split is returned unchanged."""
    if separator is None:
        return line
    try:
        cells = split_line(line.replace("\r", " "), separator)
        return "\t".join(cell.replace("\t", " ") for cell in cells)
    except CsvError:
        return line
