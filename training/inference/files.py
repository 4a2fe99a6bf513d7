"""Papers from a user's file: JSON, Parquet, or a list from a spreadsheet, a database or a reference manager."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError, one_line
from oag.etl.io import json_arrays
from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import tell_encoding
from oag.etl.io.files import DumpFile, naming
from oag.etl.normalize import cell_values
from oag.etl.normalize.values import BadRecord, Entry
from oag.etl.sources.lists.headings import folded
from oag.etl.sources.lists.reader import FORMAT_NAMES, sheet_of
from oag.etl.sources.lists.sheets import Sheet, refuse_doubtful
from oag.graph.lake.locations import Location, reader
from oag.progress import note
from oag.training.inference.columns import Columns, columns_in, paper_of
from oag.training.inference.options import KINDS
from oag.training.model.papers import KEYS, Paper

REJECTS_SHOWN, HEADINGS_SHOWN = 10, 30
NAME_HEADINGS = frozenset({"", "name", "candidate", "candidates", "label", *map(folded, (*KEYS, *KINDS))})
ROWS_AT_ONCE = 1024
Records = Iterator[tuple[int, Callable[[], Entry | None]]]
"""Each with its line or row, and what reads it, which gives None for one that is no paper."""


def read_file(path: Location, label: str | None = None) -> Iterator[Entry]:
    """Each paper has an `id`: its own as text, or else its number among the file's records, from 1.

    With `label`, it has that column's value under the key `label`. A bad record is reported and passed over.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    number = rejected = 0
    with naming(path):
        for place, read in _records(DumpFile(path, path.name), label):
            try:
                if (found := read()) is None:
                    continue
                paper = _checked(found, label)
            except BadRecord as reason:
                number, rejected = number + 1, rejected + 1
                if rejected <= REJECTS_SHOWN:
                    note(f"  {path.name}:{place} is set aside: {reason}")
            else:
                number += 1
                yield paper | {"id": str(paper.get("id", number))}
    if number == rejected:
        raise InputError(f"{path} holds no paper that can be read")
    if rejected:
        note(f"  {rejected:,} of {number:,} records were set aside")


def read_names(path: Location) -> list[str]:
    """One on each line, below a heading or not, or a JSON array."""
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        lines = json.loads(text) if re.match(r'\[\s*["{]', text) else text.splitlines()
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path}: no such file") from None
    except ValueError:
        raise InputError(f"{path} is neither lines of UTF-8 text nor a JSON array") from None
    if not all(isinstance(line, str) and not line.startswith("{") for line in lines):
        raise InputError(f"{path} holds more than names: write one on each line")
    names = [name for line in lines if (name := _unquoted(line.strip(" \t;,")))]
    first, *others = re.split(r"[,;\t]", names[0] if names else "")
    has_heading = first.isascii() and folded(first) in NAME_HEADINGS
    if others and (has_heading or all(re.search(r"\t|[,;]\s*[\d.]+$", name) for name in names)):
        raise InputError(f"{path} has several columns: keep only the names, one on each line")
    return names[has_heading:]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _checked(found: Entry, label: str | None) -> Entry:
    try:
        paper = Paper.of(dict.fromkeys(KEYS) | found)
        "".join(
            [paper.text, *(name for names in paper.entities.values() for name in names), str(found.get("id"))]
        ).encode()
    except InputError as error:
        raise BadRecord(str(error)) from None
    except UnicodeError:
        raise BadRecord("it is not UTF-8") from None
    if paper.is_empty:
        raise BadRecord(f"it has none of {', '.join(KEYS)}")
    if label and (not isinstance(found.get("label"), str | int | float) or found["label"] != found["label"]):
        raise BadRecord(f"it has no single value under {label!r}")
    return found


def _records(file: DumpFile, label: str | None) -> Records:
    with reader(file.path) as content:
        if content.read(4) == b"PAR1":
            return _parquet(file.path, label)
    if re.match(r"\s*\[?\s*\{", head := file.head()):
        objects = json_arrays.objects(file) if re.match(r"\s*(?:\[|\{ *\n)", head) else file.lines()
        return _json(objects, label)
    if (sheet := sheet_of(file, set(KEYS))) is None:
        raise InputError(f"{file.path} is not JSON, Parquet or a list ({FORMAT_NAMES}) with any of {', '.join(KEYS)}")
    refuse_doubtful(file, sheet)
    tell_encoding(file, sheet.encoding)
    columns = _announced(file.path, sheet.header.cells, label, tells_unread=not sheet.is_export)
    return ((row.line, partial(_of_row, sheet, columns, row)) for row in sheet.rows(file))


def _announced(path: Location, headings: Sequence[str], label: str | None, tells_unread: bool = True) -> Columns:
    columns = columns_in(headings, label)
    if label and "label" not in columns:
        known = ", ".join(filter(None, headings))
        raise InputError(f"{path} has no column {label!r}: name one of {known} with --label")
    if not columns.keys() & KEYS:
        raise InputError(f"{path} has none of the columns {', '.join(KEYS)}")
    if tells_unread:
        _tell_unread(headings, columns, set())
    return columns


def _tell_unread(headings: Sequence[str], columns: Columns, told: set[str]) -> None:
    used = {at for places in columns.values() for at in places}
    unread = [one for at, one in enumerate(headings) if at not in used and one.strip() and one not in told]
    if unread and len(told) < HEADINGS_SHOWN:
        note(f"  not read: {', '.join(map(repr, unread[:HEADINGS_SHOWN]))}")
        told.update(unread)


def _of_row(sheet: Sheet, columns: Columns, row: Row) -> Entry | None:
    if sheet.cells(row) is None:
        return None
    cells = [*map(cell_values.cell, row.cells), *[None] * sheet.width]
    for at in (*columns.get("label", ()), *columns.get("id", ())):  # As they are written, even `None` or `1.0`.
        cells[at] = "".join(row.cells[at : at + 1]).strip()
    return paper_of(columns, cells, sheet.habits[1])


def _json(objects: Iterable[tuple[int, str]], label: str | None) -> Records:
    told: set[str] = set()

    @lru_cache(maxsize=256)
    def columns(keys: tuple[str, ...]) -> Columns:
        _tell_unread(keys, found := columns_in(keys, label), told)
        return found

    def read(text: str) -> Entry:
        try:
            record = json.loads(text.strip().rstrip(","))
        except (ValueError, RecursionError):
            raise BadRecord("it is not valid JSON") from None
        if not isinstance(record, dict):
            raise BadRecord("it is not a JSON object")
        return paper_of(columns(tuple(record)), list(record.values()))

    return ((line, partial(read, text)) for line, text in objects if text.strip())


def _parquet(path: Location, label: str | None) -> Records:
    try:
        with reader(path) as content, pq.ParquetFile(content) as file:
            names = file.schema_arrow.names
            used = sorted({at for places in _announced(path, names, label).values() for at in places})
            columns = columns_in(wanted := tuple(names[at] for at in used), label)
            batches = file.iter_batches(ROWS_AT_ONCE, columns=wanted)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, partial(paper_of, columns, [row[name] for name in wanted])
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
