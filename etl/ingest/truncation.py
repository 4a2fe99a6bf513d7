"""Whether a file stops in the middle of a record, in the formats that have no closing mark of their own.

A file that ends with a line break is whole, and so is one whose last record lacks only that.
"""

import csv
import io
import re
from collections.abc import Callable
from itertools import takewhile

from oag.etl.io import json_arrays
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import is_undecoded
from oag.etl.sources.lists.reader import DIALECTS, sheet_of
from oag.etl.sources.lists.sheets import Sheet
from oag.etl.sources.mag.tables import TABLES

TAIL_BYTES = 2**20
FEWEST_ALIKE = 3
"""Where a record may leave values out, so many must have them all before the last one's lack shows a cut."""
_MAIN_VALUES = ("title", "authors", "year", "date")
_MAIN_TAGS = {"index", "*", "@", "t", "y"}
"""Those of the id, the title, the authors and the year."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TAG = re.compile(r"^[ \t]*#(index|\S)", re.MULTILINE | re.IGNORECASE)
_END_TAG = re.compile(r"^ER\b", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_OPEN_ARRAY = re.compile(r"\s*\[\s*\{(?![^\n]*\]\s*\n)")


def is_cut(file: DumpFile) -> bool:
    """Of a file or of its last piece. One that cannot seek is read through."""
    if not (judge := _judge_of(file.role)):
        return False
    is_array = judge is _is_json_cut and _OPEN_ARRAY.match(file.head())  # The citation network's v12.
    tail = file.last_bytes(TAIL_BYTES).decode(errors="surrogateescape").rstrip("\x1a")
    if is_array and tail.strip() and not tail.rstrip().endswith("]"):
        return True
    line = re.split("[\r\n]", tail[tail.rfind("\n") + 1 :])[-1]
    if not line.strip() or "\0" in file.head()[:100]:  # UTF-16 is not judged.
        return False
    return line.endswith("\0") or judge(file, tail, line)


def _judge_of(role: str) -> Callable[[DumpFile, str, str], bool] | None:
    """Each takes the file, its last text and its last line. XML, JSON arrays and Parquet are left to their parsers."""
    if role in TABLES:
        return _is_table_cut
    if role in DIALECTS:
        return _is_sheet_cut
    if role.startswith("json") or role.endswith("lines"):
        return _is_json_cut
    if role in ("merged ids", "deleted ids"):
        return _is_id_list_cut
    others = {"tagged": _is_tagged_cut, "RIS": _lacks_end_tag, "Web of Science text": _lacks_end_tag}
    return _is_bibtex_cut if role == "BibTeX" else others.get(role)


def _is_json_cut(file: DumpFile, tail: str, line: str) -> bool:
    if line == tail and not line.lstrip("\ufeff[, \t").startswith("{"):  # The record began before the tail.
        return not line.rstrip("], \t").endswith("}")
    is_in_string = len(re.findall(r'(?<!\\)"', line)) % 2 and line.count("{") > line.count("}")
    return bool(is_in_string) or _is_unfinished(line)


def _is_unfinished(text: str) -> bool:
    shadow = json_arrays.shadow_of(text.encode(errors="surrogateescape"))
    return json_arrays.is_unfinished(shadow, json_arrays.past_separators(shadow, 0))


def _is_table_cut(file: DumpFile, tail: str, line: str) -> bool:
    """A cut within a last column of free text or ids leaves no sign."""
    before, _, line = tail.replace("\r", " ").rpartition("\n")  # A lone carriage return can stand inside a value.
    if not line.lstrip('\ufeff" ')[:1].isdigit():  # Every row begins with an id.
        return False
    layout = TABLES[file.role].layout(file)
    cells = next(csv.reader([line], delimiter=layout.separator)) if layout.separator else line.split("\t")
    names = layout.names if layout.names[-1] else layout.names[:-1]  # A tab may end every line.
    if len(cells) < len(names) or is_undecoded(line[-1]):
        return True
    last = cells[len(names) - 1].strip()
    if names[-1] == "CreatedDate":
        is_begun = re.fullmatch(r"(?:\d{1,4}(?:-\d{0,2}(?:-\d?)?)?)?", last)
        return bool(is_begun and _DATE.search(before.rstrip()[-10:]))
    return _is_unfinished(last) or (len(names) == 2 and not last)


def _is_id_list_cut(file: DumpFile, tail: str, line: str) -> bool:
    header = file.head().lstrip().partition("\n")[0]
    is_date_cut = header.rstrip().endswith("date") and line != header and not _DATE.search(line)
    return line.count(",") < header.count(",") or line.endswith(",") or is_date_cut


def _is_sheet_cut(file: DumpFile, tail: str, line: str) -> bool:
    """The last row leaves a quotation open, or stops early where all the others are full."""
    if (sheet := sheet_of(file)) is None:
        return False
    *earlier, last = DIALECTS[file.role].rows(io.StringIO(tail, newline=""), sheet.header.line + 1)
    if last.fault:
        return True
    short = list(takewhile(lambda row: len(row.cells) < sheet.width or row.fault, reversed([*earlier, last])))
    if short and short[-1].fault and len(last.cells) < sheet.width:  # Within a quoted cell of several lines.
        return True
    widths = [len(row.cells) for row in sheet.sample[:-1] if row.line > sheet.header.line and any(row.cells)]
    are_alike = len(widths) >= FEWEST_ALIKE and min(widths) >= sheet.width
    if not are_alike or len(short) != 1:
        return False
    return is_undecoded(last.raw) or (sheet.cells(last) is not None and _stops_early(sheet, last.cells))


def _stops_early(sheet: Sheet, cells: list[str]) -> bool:
    """A whole row may leave out its last cells, so it takes two signs to show that a short one is cut."""
    stops_by_title = any(at >= len(cells) - 1 for at in sheet.columns.get("title", ()))
    lacks_main_value = any(at >= len(cells) for value in _MAIN_VALUES for at in sheet.columns.get(value, ()))
    lacks_several, ends_in_separator = sheet.width - len(cells) > 1, not cells[-1]
    return sum((stops_by_title, lacks_main_value, lacks_several, ends_in_separator)) >= 2


def _is_tagged_cut(file: DumpFile, tail: str, line: str) -> bool:
    """The last block stops before a main tag that all the first ones have. A later cut leaves no sign."""
    blocks = [[tag.lower() for tag in _TAG.findall(block)] for block in _BLANK_LINE.split(file.head())[:-1]]
    blocks = [tags for tags in blocks if {"*", "index"} <= set(tags)]
    usual = _MAIN_TAGS.intersection(*blocks) if len(blocks) >= FEWEST_ALIKE else {"*", "index"}
    own = {tag.lower() for tag in _TAG.findall(_BLANK_LINE.split(tail)[-1])}
    unreached = takewhile(lambda tag: tag not in own, reversed(blocks[0] if blocks else []))
    return "#index".startswith(line.strip()) or is_undecoded(line[-1]) or not usual.isdisjoint(unreached)


def _lacks_end_tag(file: DumpFile, tail: str, line: str) -> bool:
    rest = _END_TAG.split(tail)[-1]
    return bool(_END_TAG.search(file.head()) and re.search(r"(?m)^(?:TY|PT)\b", rest))


def _is_bibtex_cut(file: DumpFile, tail: str, line: str) -> bool:
    *_, entry = re.split(r"(?m)^[ \t]*@", tail)
    entry = re.sub(r"\\[{}]", "", entry)
    return entry.count("{") > entry.count("}")
