"""Open a user's list of papers, for the source `csv`, for `oag match` and for `oag model --input`.

The format is detected from the content, and every format is presented as a `Sheet`: a header and rows.
"""

import io
import re
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import partial
from itertools import islice

from oag.errors import InputError
from oag.etl.io.csv_rows import Dialect, Row
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.workbook import open_worksheets
from oag.etl.sources.lists import bibtex, endnote, tagged
from oag.etl.sources.lists.exports import HEADER, ExportFormat
from oag.etl.sources.lists.headings import find_columns
from oag.etl.sources.lists.sheets import ColumnFinder, Sheet, best_sheet, candidate_headers

_SEPARATORS = {"one column": "", "commas": ",", "semicolons": ";", "tabs": "\t", "bars": "|"}
DIALECTS = {role: Dialect(separator) for role, separator in _SEPARATORS.items()}
"""The CSV dialects, by role."""
EXPORTS = {export.name: export for export in (*tagged.FORMATS, endnote.XML, bibtex.BIBTEX)}
"""The formats that have tags instead of a header, by role."""
WORKBOOK = "Excel workbook"
FORMAT_NAMES = "CSV, .xlsx, RIS, BibTeX, PubMed's or Web of Science's text, or EndNote's XML or text"
ROWS_SAMPLED = 1_000
"""The rows of a worksheet that are read to find its header and its conventions for names and dates."""


def open_sheet(
    file: DumpFile, needed: Set[str] = frozenset({"title", "doi"}), find: ColumnFinder = find_columns
) -> Sheet | None:
    """Detect the format and header of a user's list of papers. Return None if it has none of the `needed` fields.

    `find` maps the headings to fields. Raise if the file's suffix names a format that its content is not in.
    """
    if file.plain_name.startswith("~$"):  # Excel's lock on an open workbook.
        return None
    start = file.first_bytes()
    if file.plain_name.endswith((".xlsx", ".xlsm")) or (start.startswith(b"PK\3\4") and b"xl/work" in start):
        with report_unreadable(file.path):
            return _open_workbook(file, needed, find)
    decoder = TextDecoder.detect(file)
    table = _open_csv(file, decoder, needed, find)
    # The earliest match decides the format, unless it is below a CSV header, where it is only the text of a cell.
    matches = {name: export.first_record.search(decoder.head) for name, export in EXPORTS.items()}
    if starts := [(match.start(), name) for name, match in matches.items() if match]:
        offset, name = min(starts)
        is_in_cell = table and len(table.columns) > 1 and table.header.line <= len(decoder.head[:offset].splitlines())
        if not is_in_cell:
            return _open_export(EXPORTS[name], decoder, find)
    named_format = next((export for export in EXPORTS.values() if file.plain_name.endswith(export.suffixes)), None)
    if named_format and not table and re.search(r"(?m)^[^%\s]", decoder.head):
        raise InputError(f"{file.path} is named as {named_format.name}, but contains no record in that format")
    return table


def _open_export(export: ExportFormat, decoder: TextDecoder, find: ColumnFinder) -> Sheet:
    """Present a file in a tagged format, such as RIS or BibTeX, as a table with the standard header."""
    rows, columns = partial(export.rows, decoder), find(HEADER.cells)
    return Sheet(export.name, rows, HEADER, columns, (), decoder.encoding, export.has_stable_ids)


def _open_csv(file: DumpFile, decoder: TextDecoder, needed: Set[str], find: ColumnFinder) -> Sheet | None:
    """Try every separator, and return the file as the table with the best header, or None if it is not CSV.

    A file that is not named as CSV needs at least two known headings, so that prose is not taken for a list.
    """
    if re.match(r"""\s*(?:<|\[?\s*\{)""", decoder.head):
        return None

    def rows(dialect: Dialect, split: DumpFile) -> Iterator[Row]:
        """Yield the CSV rows of the file, or of one chunk of it."""
        with decoder.open_text(split, newline="") as stream:
            yield from dialect.rows(stream, split.first_line)

    def first_rows(role: str) -> Iterator[Row]:
        """Yield the rows at the start of the file, split with the separator named `role`, such as `commas`."""
        return DIALECTS[role].rows(io.StringIO(decoder.head, newline=""))

    best = best_sheet(
        Sheet(role, partial(rows, dialect), header, columns)
        for role, dialect in DIALECTS.items()
        for header, columns in candidate_headers(first_rows(role), needed, find)
    )
    is_named_csv = file.plain_name.endswith((".csv", ".tsv", ".tab"))
    if best and (is_named_csv or (len(best.columns) > 1 and not file.plain_name.endswith(".md"))):
        return replace(best, sample=list(first_rows(best.role)), encoding=decoder.encoding)
    return None


def _open_workbook(file: DumpFile, needed: Set[str], find: ColumnFinder) -> Sheet | None:
    """Return the worksheets that list papers as one sheet, with continuous row numbers.

    Raise if these worksheets have different headings.
    """
    by_name: dict[str, Sheet] = {}

    def rows(split: DumpFile) -> Iterator[Row]:
        """Yield the rows of the chosen worksheets, numbered continuously, with only the first one's header."""
        with open_worksheets(split) as sheets:
            last_line = 0
            for name, sheet in by_name.items():
                offset = last_line
                for row in sheets[name]:
                    last_line = offset + row.line
                    if not offset or row.line > sheet.header.line:
                        yield row._replace(line=last_line)

    with open_worksheets(file) as sheets:
        for name, sheet_rows in sheets.items():
            sample = list(islice(sheet_rows, ROWS_SAMPLED))
            headers = candidate_headers(sample, needed, find)
            if best := best_sheet(Sheet(WORKBOOK, rows, header, columns, sample) for header, columns in headers):
                by_name[name] = best
    by_name = {name: sheet for name, sheet in by_name.items() if len(sheet.columns) > 1} or by_name
    first = next(iter(by_name), "")
    if other := next((name for name, sheet in by_name.items() if sheet.headings != by_name[first].headings), None):
        raise InputError(
            f"{file.path}: the worksheets {first!r} and {other!r} list papers under different headings: "
            "hide one, or save each as a file of its own"
        )
    return by_name.get(first)
