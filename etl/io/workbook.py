"""Excel's `.xlsx` workbooks."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from oag.errors import one_line
from oag.etl.io.csv_rows import Row
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import LARGEST_READ_WHOLE, UnreadableFile, check_expansion

MOST_ROWS = 2**20
"""In one worksheet, as in Excel."""


@contextmanager
def worksheets(file: DumpFile) -> Iterator[dict[str, Iterator[Row]]]:
    """The rows of each visible worksheet, by its name. A formula gives the value that was last computed."""
    import openpyxl  # It takes a third of a second to load.

    with (file.whole or file).open() as stream:
        content = stream.read(LARGEST_READ_WHOLE + 1)
    if len(content) > LARGEST_READ_WHOLE:
        raise UnreadableFile(f"a workbook may have {LARGEST_READ_WHOLE // 10**6} MB at most: save it as CSV")
    with _as_unreadable():
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_expansion(sum(member.file_size for member in archive.infolist()), len(content))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    with closing(book):
        yield {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _as_unreadable() -> Iterator[None]:
    """openpyxl has no exception of its own for a damaged file, and warns of every feature that it skips."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnreadableFile:
        raise
    except Exception as error:
        raise UnreadableFile(f"it is damaged, or no .xlsx workbook ({one_line(error)[:100]})") from None


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows = sheet.iter_rows(values_only=True)
    for number in range(1, MOST_ROWS + 2):
        with _as_unreadable():
            if (row := next(rows, None)) is None:
                return
        cells = list(map(_text, row))
        yield Row(number, "\t".join(cells), cells)
    raise UnreadableFile(f"a worksheet has more than the limit of {MOST_ROWS:,} rows")


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    return "" if value is None else re.sub("_x000[9AD]_", " ", str(value))
