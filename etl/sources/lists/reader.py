"""The one reader of users' lists, for the source `csv`, `oag match` and `oag model --input`.

It tells the format from the content, and presents every format as a sheet: a header and rows.
"""

import io
import re
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import partial
from itertools import islice

from oag.errors import InputError
from oag.etl.io.csv_rows import Dialect, Row
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile, naming
from oag.etl.io.workbook import worksheets
from oag.etl.sources.lists import bibtex, endnote, tagged
from oag.etl.sources.lists.headings import columns_of
from oag.etl.sources.lists.records import HEADER, ExportFormat
from oag.etl.sources.lists.sheets import ColumnFinder, Sheet, best_of, headed

DIALECTS = {
    role: Dialect(separator)
    for role, separator in {"one column": "", "commas": ",", "semicolons": ";", "tabs": "\t", "bars": "|"}.items()
}
EXPORTS = {one.name: one for one in (*tagged.FORMATS, endnote.XML, bibtex.BIBTEX)}
WORKBOOK = "Excel workbook"
FORMAT_NAMES = "CSV, .xlsx, RIS, BibTeX, PubMed's or Web of Science's text, or EndNote's XML or text"
ROWS_SAMPLED = 1_000
"""Of a worksheet, to find its header and how it writes names and dates."""


def sheet_of(
    file: DumpFile, needed: Set[str] = frozenset({"title", "doi"}), understood: ColumnFinder = columns_of
) -> Sheet | None:
    """The file as a sheet with one of the `needed` columns, or None if it is no such list.

    A file whose name promises a format that it is not in is refused.
    """
    if file.plain_name.startswith("~$"):  # Excel's lock on an open workbook.
        return None
    start = file.first_bytes()
    if file.plain_name.endswith((".xlsx", ".xlsm")) or (start.startswith(b"PK\3\4") and b"xl/work" in start):
        with naming(file.path):
            return _of_workbook(file, needed, understood)
    text = Text.of(file)
    table = _of_separated_text(file, text, needed, understood)
    marks = [(found.start(), name) for name, one in EXPORTS.items() if (found := one.mark.search(text.head))]
    if marks:
        offset, name = min(marks)
        is_in_a_cell = table and len(table.columns) > 1 and table.header.line <= len(text.head[:offset].splitlines())
        if not is_in_a_cell:
            return _of_export(EXPORTS[name], text, understood)
    promised = next((one for one in EXPORTS.values() if file.plain_name.endswith(one.suffixes)), None)
    if promised and not table and re.search(r"(?m)^[^%\s]", text.head):
        raise InputError(f"{file.path} is named as {promised.name}, but holds no record in that format")
    return table


def _of_export(form: ExportFormat, text: Text, understood: ColumnFinder) -> Sheet:
    columns = understood(HEADER.cells)
    return Sheet(form.name, partial(form.rows, text), HEADER, columns, (), text.encoding, form.has_lasting_ids)


def _of_separated_text(file: DumpFile, text: Text, needed: Set[str], understood: ColumnFinder) -> Sheet | None:
    if re.match(r"""\s*(?:<|\[?\s*\{)""", text.head):
        return None

    def rows(dialect: Dialect, piece: DumpFile) -> Iterator[Row]:
        with text.stream(piece, newline="") as stream:
            yield from dialect.rows(stream, piece.first_line)

    def first_rows(role: str) -> Iterator[Row]:
        return DIALECTS[role].rows(io.StringIO(text.head, newline=""))

    best = best_of(
        Sheet(role, partial(rows, dialect), header, columns)
        for role, dialect in DIALECTS.items()
        for header, columns in headed(first_rows(role), needed, understood)
    )
    is_named = file.plain_name.endswith((".csv", ".tsv", ".tab"))
    if best and (is_named or (len(best.columns) > 1 and not file.plain_name.endswith(".md"))):
        return replace(best, sample=list(first_rows(best.role)), encoding=text.encoding)
    return None


def _of_workbook(file: DumpFile, needed: Set[str], understood: ColumnFinder) -> Sheet | None:
    """Worksheets with the same headings are read as one, and their rows are numbered on."""
    found: dict[str, Sheet] = {}

    def rows(piece: DumpFile) -> Iterator[Row]:
        with worksheets(piece) as sheets:
            last = 0
            for name, sheet in found.items():
                offset = last
                for row in sheets[name]:
                    last = offset + row.line
                    if not offset or row.line > sheet.header.line:
                        yield row._replace(line=last)

    with worksheets(file) as sheets:
        for name, own in sheets.items():
            sample = list(islice(own, ROWS_SAMPLED))
            if best := best_of(Sheet(WORKBOOK, rows, *one, sample) for one in headed(sample, needed, understood)):
                found[name] = best
    found = {name: sheet for name, sheet in found.items() if len(sheet.columns) > 1} or found
    first = next(iter(found), "")
    if other := next((name for name, sheet in found.items() if sheet.headings != found[first].headings), None):
        raise InputError(
            f"{file.path}: the worksheets {first!r} and {other!r} list papers under different headings: "
            "hide one, or save each as a file of its own"
        )
    return found.get(first)
