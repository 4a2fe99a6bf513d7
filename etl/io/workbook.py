"""Read the rows of Excel's `.xlsx` workbooks."""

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
from oag.etl.io.limits import MAX_IN_MEMORY_SIZE, UnreadableFile, check_expansion

MAX_ROWS = 2**20
"""Excel's own limit for one worksheet."""


@contextmanager
def open_worksheets(file: DumpFile) -> Iterator[dict[str, Iterator[Row]]]:
    """Open a workbook, and give the rows of each visible worksheet by name. A formula gives its last computed value."""
    import openpyxl  # Imported late, because it takes a third of a second to load.

    with (file.parent_file or file).open() as stream:
        content = stream.read(MAX_IN_MEMORY_SIZE + 1)
    if len(content) > MAX_IN_MEMORY_SIZE:
        raise UnreadableFile(f"the workbook is larger than {MAX_IN_MEMORY_SIZE // 10**6} MB: save it as CSV")
    with _wrap_openpyxl_errors():
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_expansion(sum(member.file_size for member in archive.infolist()), len(content))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    with closing(book):
        yield {sheet.title: _read_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _wrap_openpyxl_errors() -> Iterator[None]:
    """Turn any exception into `UnreadableFile`, and silence warnings.

    openpyxl has no exception of its own for a damaged file, and warns about every feature that it skips.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnreadableFile:
        raise
    except Exception as error:
        raise UnreadableFile(f"it is damaged, or is not an .xlsx workbook ({one_line(error)[:100]})") from None


def _read_rows(sheet: Any) -> Iterator[Row]:
    """Yield a worksheet's rows, numbered from 1, with their cells as text."""
    sheet.reset_dimensions()  # Some programs store the wrong dimensions.
    rows = sheet.iter_rows(values_only=True)
    for number in range(1, MAX_ROWS + 2):
        with _wrap_openpyxl_errors():
            if (row := next(rows, None)) is None:
                return
        cells = list(map(_cell_text, row))
        yield Row(number, "\t".join(cells), cells)
    raise UnreadableFile(f"a worksheet has more than the limit of {MAX_ROWS:,} rows")


def _cell_text(value: object) -> str:
    """Return a cell as text: a date in ISO form, and Excel's escapes for tabs and line breaks as spaces."""
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    return "" if value is None else re.sub("_x000[9AD]_", " ", str(value))
