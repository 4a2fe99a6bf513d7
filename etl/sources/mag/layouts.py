"""The file of a MAG table. Releases put new columns in the middle, so a file's width names its layout."""

import csv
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
from oag.etl.io.files import DumpFile, refuse_wide_text
from oag.etl.io.limits import LONGEST_RECORD, too_long
from oag.etl.io.rejects import entry, rejected
from oag.etl.sources.common.entries import PLACE, Entry
from oag.etl.sources.mag.cells import Cells
from oag.graph.schema.tables import LONG, TEXT

BATCH_CHARACTERS = 2**21
SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_AFTER_FIRST_CELL = re.compile(r"""\s*"?[\w.-]+"? *([,;|])""")
_ID_OF_2015 = re.compile(r"(?=\d*[A-F])[0-9A-F]{8}\t")
_SET_ASIDE = pa.schema(PLACE[1:])


@dataclass(frozen=True)
class Layout:
    names: list[str]
    separator: str | None
    """None for MAG's own form, with tabs and no quoting."""


@dataclass(frozen=True)
class MagTable:
    header: str
    """The last release's columns. `Name@2020-05` first appeared in that month."""
    columns: list[tuple[str, pa.DataType]]
    convert: Callable[[Cells], dict[str, pa.Array]]

    @cached_property
    def layouts(self) -> dict[int, list[str]]:
        dated = [column.partition("@")[::2] for column in self.header.split()]
        releases = ([name for name, since in dated if since <= release] for _, release in dated)
        return {len(names): names for names in releases}

    def layout(self, file: DumpFile) -> Layout:
        """The layout that the file's header gives, or else that most of its first lines fit."""
        head = file.head(newline="\n")
        refuse_wide_text(file, head)
        lines = [line.rstrip("\r") for line in head.split("\n") if line.strip()]
        if 2 * sum(bool(_ID_OF_2015.match(line)) for line in lines) > len(lines):
            raise InputError(f"{file.path}: this is MAG's 2015 schema, and only releases from 2018 on can be read")
        separator = _separator(lines)
        lines = [tabbed for line in lines if (tabbed := _tabbed(line, separator)).strip()]
        known = {name.lower(): name for name in self.layouts[max(self.layouts)]} | {"": ""}
        if lines and all(_bare(cell) in known for cell in lines[0].split("\t")) and _bare(lines[0]):
            return Layout([known[_bare(cell)] for cell in lines[0].split("\t")], separator)
        return Layout(self._by_width(file, lines, separator), separator)

    def _by_width(self, file: DumpFile, lines: list[str], separator: str | None) -> list[str]:
        layouts, widths = dict(self.layouts), Counter(line.count("\t") + 1 for line in lines)
        for width, names in self.layouts.items():
            # A tab that ends every line shows by a width that no release has, or by the date that comes before it.
            ending = r"\t\d{4}-\d\d-\d\d\t$" if width + 1 in self.layouts else r"\t$"
            if 2 * sum(line.count("\t") == width and bool(re.search(ending, line)) for line in lines) > len(lines):
                layouts[width + 1] = [*names, ""]
        fitting = [width for width, _ in widths.most_common() if width in layouts]
        word = SEPARATORS[separator or "\t"]
        if widths and not fitting:
            width, expected = widths.most_common(1)[0][0], " or ".join(map(str, sorted(self.layouts)))
            raise InputError(f"{file.path}: its lines have {width} {word}-separated columns, and MAG's have {expected}")
        if separator and sum(widths[width] for width in fitting[1:]) > len(lines) / 10:
            raise InputError(f"{file.path}: its values hold {word}s without quotation marks: save it with tabs")
        return layouts[fitting[0] if fitting else max(layouts)]

    def batches(self, file: DumpFile) -> Iterator[pa.RecordBatch]:
        layout = self.layout(file)
        for first_line, block in _blocks(file):
            yield from self._converted(layout, first_line, block)

    def parse(self, file: DumpFile) -> Iterator[Entry]:
        """The entries of `batches`, one at a time."""
        for batch in self.batches(file):
            yield from ({key: value for key, value in row.items() if value is not None} for row in batch.to_pylist())

    def _converted(self, layout: Layout, first_line: int, block: str) -> Iterator[pa.RecordBatch]:
        """The good rows, then the others. A blank line is neither."""
        rows = pc.split_pattern(_tabbed_lines(block, layout.separator), "\t")
        is_good = np.array(pc.equal(pc.list_value_length(rows), len(layout.names)).fill_null(False))
        fitting = np.flatnonzero(is_good)
        cells = Cells(rows if is_good.all() else rows.filter(is_good), layout.names)
        batch = pa.record_batch({"line": pa.array(first_line + fitting, LONG), **self.convert(cells)})
        refused = fitting[np.array(cells.reasons.is_valid())]
        reasons = dict(zip(refused.tolist(), cells.reasons.drop_null().to_pylist(), strict=True))
        is_good[refused] = False
        yield batch.filter(cells.reasons.is_null()) if reasons else batch
        lines = [] if is_good.all() else _lines(block)
        others = [
            _set_aside(first_line + at, lines[at], tabbed, layout, reasons.get(at, "bad_column_count"))
            for at in map(int, np.flatnonzero(~is_good))
            if (tabbed := _tabbed(lines[at], layout.separator)).strip()
        ]
        if others:
            yield pa.RecordBatch.from_pylist(others, _SET_ASIDE)


def _blocks(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Many whole lines at a time, without the end of the last, and with the number of the first."""
    number = file.first_line
    with file.text(newline="\n") as stream:  # A lone carriage return can stand inside a value.
        while block := stream.read(BATCH_CHARACTERS):
            block += stream.readline(LONGEST_RECORD + 1)
            size, block = len(block), block.removesuffix("\n")
            last = number + block.count("\n")
            if size - block.rfind("\n") - 1 > LONGEST_RECORD:
                raise too_long(last)
            yield number, block
            number = last + 1


def _lines(block: str) -> list[str]:
    return [line.rstrip("\r").removeprefix("\ufeff") for line in block.split("\n")]


def _tabbed_lines(block: str, separator: str | None) -> pa.Array:
    """Null for a line with bytes that are not UTF-8."""
    if separator is None and "\ufeff" not in block:
        with suppress(UnicodeEncodeError):
            return pc.ascii_rtrim(pc.split_pattern(pa.array([block], TEXT), "\n").flatten(), "\r")
    lines = [_tabbed(line, separator) for line in _lines(block)]
    return pa.array([line if line.encode(errors="replace").decode() == line else None for line in lines], TEXT)


def _set_aside(number: int, line: str, tabbed: str, layout: Layout, reason: str) -> Entry:
    if any(
        name and _bare(cell) == name.lower() for cell, name in zip(tabbed.split("\t"), layout.names[:2], strict=False)
    ):
        return {"line": number, "outcome": "not_a_paper"}  # A header that someone added.
    return entry(number, line, lambda: rejected(number, line, reason))


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _separator(lines: list[str]) -> str | None:
    """MAG quotes nothing, but whatever saves a table with another separator, or quotes its ids, does."""
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t" if 2 * sum(line.startswith('"') for line in lines) > len(lines) else None
    found = Counter(match[1] for line in lines if (match := _AFTER_FIRST_CELL.match(line)))
    return found.most_common(1)[0][0] if found else None


def _tabbed(line: str, separator: str | None) -> str:
    if separator is None:
        return line
    try:
        cells = next(csv.reader([line.replace("\r", " ")], delimiter=separator))
        return "\t".join(cell.replace("\t", " ") for cell in cells)
    except csv.Error:
        return line
