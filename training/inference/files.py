"""Read papers from a user's file: JSON, Parquet, or a list from a spreadsheet, a database or a reference manager."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError, one_line
from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import warn_of_guessed_encoding
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.normalize import cell_values
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common import json_arrays
from oag.etl.sources.lists.headings import normalize_heading
from oag.etl.sources.lists.reader import FORMAT_NAMES, open_sheet
from oag.etl.sources.lists.sheets import Sheet, check_headings
from oag.graph.lake.locations import Location, open_input
from oag.progress import info
from oag.training.inference.columns import Columns, find_paper_columns, parse_record
from oag.training.inference.options import KINDS
from oag.training.model.papers import KEYS, Paper

MAX_REJECTS_SHOWN, MAX_HEADINGS_SHOWN = 10, 30
NAME_HEADINGS = frozenset({"", "name", "candidate", "candidates", "label", *map(normalize_heading, (*KEYS, *KINDS))})
"""First lines that `read_names` takes for a heading, not a name."""
ROWS_PER_READ = 1024
Records = Iterator[tuple[int, Callable[[], Entry | None]]]
"""Pairs of a line or row number and a function that parses the record. It returns None if that is not a paper."""


def read_file(path: Location, label: str | None = None) -> Iterator[Entry]:
    """Yield the papers of a file. A bad record is reported and skipped.

    Each paper has an `id`: the file's id as text, or else the record's number, from 1. If `label` names a column, the
    paper has that column's value under the key `label`.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    number = rejected = 0
    with report_unreadable(path):
        for line, parse in _records(DumpFile(path, path.name), label):
            try:
                if (record := parse()) is None:
                    continue
                paper = _check_record(record, label)
            except BadRecord as reason:
                number, rejected = number + 1, rejected + 1
                if rejected <= MAX_REJECTS_SHOWN:
                    info(f"  {path.name}:{line} is skipped: {reason}")
            else:
                number += 1
                yield paper | {"id": str(paper.get("id", number))}
    if number == rejected:
        raise InputError(f"{path} contains no paper that can be read")
    if rejected:
        info(f"  {rejected:,} of {number:,} records were skipped")


def read_names(path: Location) -> list[str]:
    """Read a list of names: one on each line, with or without a heading, or a JSON array."""
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        lines = json.loads(text) if re.match(r'\[\s*["{]', text) else text.splitlines()
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path}: no such file") from None
    except ValueError:
        raise InputError(f"{path} is neither lines of UTF-8 text nor a JSON array") from None
    if not all(isinstance(line, str) and not line.startswith("{") for line in lines):
        raise InputError(f"{path} contains more than names: write one on each line")
    names = [name for line in lines if (name := _unquote(line.strip(" \t;,")))]
    first, *others = re.split(r"[,;\t]", names[0] if names else "")
    has_heading = first.isascii() and normalize_heading(first) in NAME_HEADINGS
    # Refuse a table: a heading with further cells, or a tab or a trailing number on every line.
    if others and (has_heading or all(re.search(r"\t|[,;]\s*[\d.]+$", name) for name in names)):
        raise InputError(f"{path} has several columns: keep only the names, one on each line")
    return names[has_heading:]


def _unquote(cell: str) -> str:
    """Remove CSV quoting from a cell."""
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _check_record(record: Entry, label: str | None) -> Entry:
    """Return the record, or raise `BadRecord` if it is invalid or empty, or lacks the label that is required."""
    try:
        paper = Paper.from_row(dict.fromkeys(KEYS) | record)
        names = [name for names in paper.entities.values() for name in names]
        "".join([paper.text, *names, str(record.get("id"))]).encode()  # Fails on bytes that were not UTF-8.
    except InputError as error:
        raise BadRecord(str(error)) from None
    except UnicodeError:
        raise BadRecord("it is not UTF-8") from None
    if paper.is_empty:
        raise BadRecord(f"it has none of {', '.join(KEYS)}")
    if label and (not isinstance(record.get("label"), str | int | float) or record["label"] != record["label"]):
        raise BadRecord(f"it has no single value under {label!r}")
    return record


def _records(file: DumpFile, label: str | None) -> Records:
    """Detect the file's format, and return (line number, function that parses the record) for each record."""
    with open_input(file.path) as content:
        if content.read(4) == b"PAR1":
            return _parquet_records(file.path, label)
    if re.match(r"\s*\[?\s*\{", head := file.head()):
        # An array, or indented objects, must be split by a parser. Otherwise each line is one object.
        objects = json_arrays.read_records(file) if re.match(r"\s*(?:\[|\{ *\n)", head) else file.lines()
        return _json_records(objects, label)
    if (sheet := open_sheet(file, set(KEYS))) is None:
        raise InputError(f"{file.path} is not JSON, Parquet or a list ({FORMAT_NAMES}) with any of {', '.join(KEYS)}")
    check_headings(file, sheet)
    warn_of_guessed_encoding(file, sheet.encoding)
    columns = _match_columns(file.path, sheet.header.cells, label, report_ignored=not sheet.is_export)
    return ((row.line, partial(_parse_row, sheet, columns, row)) for row in sheet.rows(file))


def _match_columns(path: Location, headings: Sequence[str], label: str | None, report_ignored: bool = True) -> Columns:
    """Match the headings to the parts of a paper. Fail if there is no such part, or no column for the label."""
    columns = find_paper_columns(headings, label)
    if label and "label" not in columns:
        choices = ", ".join(filter(None, headings))
        raise InputError(f"{path} has no column {label!r}: name one of {choices} with --label")
    if not columns.keys() & KEYS:
        raise InputError(f"{path} has none of the columns {', '.join(KEYS)}")
    if report_ignored:
        _report_ignored(headings, columns, set())
    return columns


def _report_ignored(headings: Sequence[str], columns: Columns, reported: set[str]) -> None:
    """Print the headings of the columns that are ignored. Those already in `reported` are not printed again."""
    used = {i for indices in columns.values() for i in indices}
    ignored = [name for i, name in enumerate(headings) if i not in used and name.strip() and name not in reported]
    if ignored and len(reported) < MAX_HEADINGS_SHOWN:
        info(f"  ignored columns: {', '.join(map(repr, ignored[:MAX_HEADINGS_SHOWN]))}")
        reported.update(ignored)


def _parse_row(sheet: Sheet, columns: Columns, row: Row) -> Entry | None:
    """Parse one row of a spreadsheet or an export into a paper, or return None if the row is not a record."""
    if sheet.cells(row) is None:
        return None
    cells = [*map(cell_values.clean_cell, row.cells), *[None] * sheet.width]
    for i in (*columns.get("label", ()), *columns.get("id", ())):  # Keep these verbatim, even `None` or `1.0`.
        cells[i] = "".join(row.cells[i : i + 1]).strip()
    return parse_record(columns, cells, surname_first=sheet.conventions.surname_first)


def _json_records(objects: Iterable[tuple[int, str]], label: str | None) -> Records:
    """Return (line number, function that parses the paper) for each JSON object. Objects may have different keys."""
    reported: set[str] = set()

    @lru_cache(maxsize=256)
    def columns(keys: tuple[str, ...]) -> Columns:
        """Match an object's keys to the parts of a paper, and report the keys that are ignored."""
        _report_ignored(keys, matched := find_paper_columns(keys, label), reported)
        return matched

    def parse(text: str) -> Entry:
        """Parse one JSON object into a paper, or raise `BadRecord`."""
        try:
            record = json.loads(text.strip().rstrip(","))
        except (ValueError, RecursionError):
            raise BadRecord("it is not valid JSON") from None
        if not isinstance(record, dict):
            raise BadRecord("it is not a JSON object")
        return parse_record(columns(tuple(record)), list(record.values()))

    return ((line, partial(parse, text)) for line, text in objects if text.strip())


def _parquet_records(path: Location, label: str | None) -> Records:
    """Yield (row number, function that parses the paper) for each Parquet row, reading only the columns in use."""
    try:
        with open_input(path) as content, pq.ParquetFile(content) as file:
            names = file.schema_arrow.names
            used = sorted({i for indices in _match_columns(path, names, label).values() for i in indices})
            # Match the columns again, to get their indices among those that are read.
            columns = find_paper_columns(wanted := tuple(names[i] for i in used), label)
            batches = file.iter_batches(ROWS_PER_READ, columns=wanted)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, partial(parse_record, columns, [row[name] for name in wanted])
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
