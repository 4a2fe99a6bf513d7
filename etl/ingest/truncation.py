"""Detect a file that ends in the middle of a record, in the formats that have no closing mark.

A file that ends with a line break is taken to be whole. So is a file whose last record lacks only that line break. Each
format has a check that takes the file, its `tail` (its last megabyte of text) and its last `line`, and returns whether
the file is truncated.
"""

import io
import re
from collections.abc import Callable
from itertools import takewhile

from oag.etl.io import json_records
from oag.etl.io.csv_rows import split_line
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.rejects import has_invalid_bytes
from oag.etl.sources.lists.reader import DIALECTS, open_sheet
from oag.etl.sources.lists.sheets import Sheet
from oag.etl.sources.mag.tables import TABLES

TAIL_BYTES = 2**20
MIN_FULL_RECORDS = 3
"""If a format lets records omit values, a short last record counts as truncated only after this many full ones."""
_MAIN_FIELDS = ("title", "authors", "year", "date")
_MAIN_TAGS = {"index", "*", "@", "t", "y"}
"""The tags of the id, the title, the authors and the year in AMiner's tagged text."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TAG = re.compile(r"^[ \t]*#(index|\S)", re.MULTILINE | re.IGNORECASE)
_END_TAG = re.compile(r"^ER\b", re.MULTILINE)
"""The line that closes a record in RIS and in Web of Science's text."""
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_OPEN_ARRAY = re.compile(r"\s*\[\s*\{(?![^\n]*\]\s*\n)")
"""The start of a JSON array that does not close on its first line."""


def is_truncated(file: DumpFile) -> bool:
    """Return whether a file, or its last chunk, ends in mid-record. A compressed file must be read through for this."""
    if not (check := _check_for(file.role)):
        return False
    is_array = check is _is_json_truncated and _OPEN_ARRAY.match(file.head())  # As in v12 of the citation network.
    with report_unreadable(file.path):
        tail = file.last_bytes(TAIL_BYTES).decode(errors="surrogateescape").rstrip("\x1a")  # DOS's end-of-file mark.
    if is_array and tail.strip() and not tail.rstrip().endswith("]"):
        return True
    line = re.split("[\r\n]", tail[tail.rfind("\n") + 1 :])[-1]
    if not line.strip() or "\0" in file.head()[:100]:  # UTF-16 is not checked.
        return False
    return line.endswith("\0") or check(file, tail, line)


def _check_for(role: str) -> Callable[[DumpFile, str, str], bool] | None:
    """Return the truncation test for the file format named `role`, or None if it has none.

    The parsers of XML, JSON arrays and Parquet detect truncation themselves.
    """
    if role.startswith("json") or role.endswith("lines"):
        return _is_json_truncated
    return {
        **dict.fromkeys(TABLES, _is_mag_table_truncated),
        **dict.fromkeys(DIALECTS, _is_sheet_truncated),
        **dict.fromkeys(("merged ids", "deleted ids"), _is_id_list_truncated),
        **dict.fromkeys(("RIS", "Web of Science text"), _lacks_end_tag),
        "tagged": _is_tagged_truncated,
        "BibTeX": _is_bibtex_truncated,
    }.get(role)


def _is_json_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether a JSON lines file is cut short: its last `line` leaves a string or a bracket open."""
    if line == tail and not line.lstrip("\ufeff[, \t").startswith("{"):  # The record began before the tail.
        return not line.rstrip("], \t").endswith("}")
    is_in_string = len(re.findall(r'(?<!\\)"', line)) % 2 and line.count("{") > line.count("}")
    return bool(is_in_string) or _is_unfinished_json(line)


def _is_unfinished_json(text: str) -> bool:
    """Return whether the text is a JSON object that is valid as far as it goes, but has no end."""
    scannable = json_records.to_scannable(text.encode(errors="surrogateescape"))
    return json_records.is_unfinished(scannable, json_records.skip_separators(scannable, 0))


def _is_mag_table_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether a MAG table is cut short: its last row lacks cells, or ends inside a date or inside JSON.

    A cut inside a last column of free text or ids cannot be detected.
    """
    earlier_rows, _, line = tail.replace("\r", " ").rpartition("\n")  # A lone carriage return can occur inside a value.
    if not line.lstrip('\ufeff" ')[:1].isdigit():  # Every row begins with an id.
        return False
    layout = TABLES[file.role].layout(file)
    cells = split_line(line, layout.separator) if layout.separator else line.split("\t")
    names = layout.names if layout.names[-1] else layout.names[:-1]  # A tab may end every line.
    if len(cells) < len(names) or has_invalid_bytes(line[-1]):
        return True
    last_cell = cells[len(names) - 1].strip()
    if names[-1] == "CreatedDate":
        is_partial_date = re.fullmatch(r"(?:\d{1,4}(?:-\d{0,2}(?:-\d?)?)?)?", last_cell)
        return bool(is_partial_date and _DATE.search(earlier_rows.rstrip()[-10:]))
    return _is_unfinished_json(last_cell) or (len(names) == 2 and not last_cell)


def _is_id_list_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether OpenAlex's list of merged or deleted ids is cut short: its last row lacks a cell or whole date."""
    header = file.head().lstrip().partition("\n")[0]
    is_date_partial = header.rstrip().endswith("date") and line != header and not _DATE.search(line)
    return line.count(",") < header.count(",") or line.endswith(",") or is_date_partial


def _is_sheet_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether a CSV list is cut short: its last row leaves a quote open, or stops early unlike the others."""
    if (sheet := open_sheet(file)) is None:
        return False
    *earlier, last = DIALECTS[file.role].rows(io.StringIO(tail, newline=""), sheet.header.line + 1)
    if last.error:
        return True
    short_rows = list(takewhile(lambda row: len(row.cells) < sheet.width or row.error, reversed([*earlier, last])))
    if short_rows and short_rows[-1].error and len(last.cells) < sheet.width:  # Cut inside a multi-line quoted cell.
        return True
    widths = [len(row.cells) for row in sheet.sample[:-1] if row.line > sheet.header.line and any(row.cells)]
    are_full = len(widths) >= MIN_FULL_RECORDS and min(widths) >= sheet.width
    if not are_full or len(short_rows) != 1:
        return False
    return has_invalid_bytes(last.raw) or (sheet.cells(last) is not None and _stops_early(sheet, last.cells))


def _stops_early(sheet: Sheet, cells: list[str]) -> bool:
    """Return whether a short row shows at least two signs of a cut. A whole row may also omit its last cells."""
    stops_before_title_ends = any(index >= len(cells) - 1 for index in sheet.columns.get("title", ()))
    lacks_main_field = any(index >= len(cells) for field in _MAIN_FIELDS for index in sheet.columns.get(field, ()))
    lacks_several, ends_in_separator = sheet.width - len(cells) > 1, not cells[-1]
    return sum((stops_before_title_ends, lacks_main_field, lacks_several, ends_in_separator)) >= 2


def _is_tagged_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether AMiner's tagged text is cut short: its last paper stops before a main tag that the first have.

    A cut after the main tags cannot be detected.
    """
    blocks = [[tag.lower() for tag in _TAG.findall(block)] for block in _BLANK_LINE.split(file.head())[:-1]]
    blocks = [tags for tags in blocks if {"*", "index"} <= set(tags)]
    required = _MAIN_TAGS.intersection(*blocks) if len(blocks) >= MIN_FULL_RECORDS else {"*", "index"}
    last_tags = {tag.lower() for tag in _TAG.findall(_BLANK_LINE.split(tail)[-1])}
    # The tags at the end of the first block that the last block never reaches.
    unreached = takewhile(lambda tag: tag not in last_tags, reversed(blocks[0] if blocks else []))
    return "#index".startswith(line.strip()) or has_invalid_bytes(line[-1]) or not required.isdisjoint(unreached)


def _lacks_end_tag(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether the last RIS or Web of Science record has no closing `ER` line, although the first ones do."""
    rest = _END_TAG.split(tail)[-1]
    return bool(_END_TAG.search(file.head()) and re.search(r"(?m)^(?:TY|PT)\b", rest))


def _is_bibtex_truncated(file: DumpFile, tail: str, line: str) -> bool:
    """Return whether a BibTeX file is cut short: its last entry leaves a brace open."""
    *_, entry = re.split(r"(?m)^[ \t]*@", tail)
    entry = re.sub(r"\\[{}]", "", entry)
    return entry.count("{") > entry.count("}")
