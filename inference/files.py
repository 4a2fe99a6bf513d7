"""Papers from a user's file: JSON, Parquet, or a list as a spreadsheet saves it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from etl.sources import bylines, csv_cells, json_arrays
from etl.sources.csv_headings import columns_of, folded
from etl.sources.csv_rows import Row
from etl.sources.csv_sheets import Sheet, refuse_doubtful, sheet_of
from etl.sources.files import DumpFile, naming, refuse_wide_text
from etl.sources.values import BadRecord, Entry
from graph.errors import InputError, one_line
from graph.locations import Location, reader
from graph.progress import note
from training.papers import KEYS, Paper

OTHER_HEADINGS = {"text": "title", "concepts": "fields", "fos": "fields", "orgs": "affiliations"}
REJECTS_SHOWN = 10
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
    """One on each line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path}: no such file") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    quoted = (re.fullmatch(r'"(.*)"|(.*)', line.strip(), re.DOTALL) for line in lines)
    return [name for one in quoted if one and (name := (one[2] or one[1] or "").replace('""', '"').strip())]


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
    if not paper.text.strip() and not any(paper.entities.values()):
        raise BadRecord(f"it has none of {', '.join(KEYS)}")
    if label and (not isinstance(found.get("label"), str | int | float) or found["label"] != found["label"]):
        raise BadRecord(f"it has no single value under {label!r}")
    return found


def _records(file: DumpFile, label: str | None) -> Records:
    with reader(file.path) as content:
        if content.read(4) == b"PAR1":
            return _parquet(file.path, label)
    if re.match(r"\s*\[?\s*\{", head := file.head()):
        objects = json_arrays.objects(file) if head.lstrip().startswith("[") or _is_indented(head) else file.lines()
        return ((line, partial(_of_json, text, label)) for line, text in objects if text.strip())
    if (sheet := sheet_of(file, set(KEYS))) is None:
        refuse_wide_text(file, head)
        raise InputError(f"{file.path} is not JSON, Parquet or a CSV with any of the headings {', '.join(KEYS)}")
    refuse_doubtful(file, sheet)
    columns = _announced(file.path, sheet.header.cells, label)
    return ((row.line, partial(_of_row, sheet, columns, row)) for row in sheet.rows(file))


def _is_indented(head: str) -> bool:
    return head.lstrip().partition("\n")[0].strip() == "{"


@lru_cache(maxsize=256)
def _columns(headings: tuple[str, ...], label: str | None) -> dict[str, list[int]]:
    """The label's column gives nothing else, even if it is the venue's."""
    exact = [at for at, one in enumerate(headings) if label and one == label]
    labels = exact or [at for at, one in enumerate(headings) if label and folded(one) == folded(label) != ""]
    others = ["" if at in labels else one for at, one in enumerate(headings)]
    known = columns_of(others)
    for at, heading in enumerate(others):
        if key := OTHER_HEADINGS.get(folded(heading)):
            known.setdefault(key, [at])
    for key, rather in (("authors", "full_names"), ("venue", "conference")):
        if rather in known and (key == "authors" or key not in known):
            known[key] = known[rather]
    return {key: known[key] for key in ("id", *KEYS) if key in known} | ({"label": labels[:1]} if labels else {})


def _announced(path: Location, headings: Sequence[str], label: str | None) -> dict[str, list[int]]:
    columns = _columns(tuple(headings), label)
    if label and "label" not in columns:
        raise InputError(
            f"{path} has no column {label!r}: name one of {', '.join(filter(None, headings))} with --label"
        )
    if not columns.keys() & KEYS:
        raise InputError(f"{path} has none of the columns {', '.join(KEYS)}")
    used = {at for places in columns.values() for at in places}
    if unread := [one.strip() for at, one in enumerate(headings) if at not in used and one.strip()]:
        note(f"  columns not read: {', '.join(unread)}")
    return columns


def _of_row(sheet: Sheet, columns: dict[str, list[int]], row: Row) -> Entry | None:
    if sheet.cells(row) is None:
        return None
    cells = [*map(csv_cells.cell, row.cells), *[None] * sheet.width]
    for at in columns.get("label", ()):  # `None` and `-` are labels like any other.
        cells[at] = "".join(row.cells[at : at + 1]).strip()
    return _paper(columns, cells, sheet.habits[1])


def _of_json(text: str, label: str | None) -> Entry:
    try:
        record = json.loads(text.strip().rstrip(","))
    except (ValueError, RecursionError):
        raise BadRecord("it is not valid JSON") from None
    if not isinstance(record, dict):
        raise BadRecord("it is not a JSON object")
    return _paper(_columns(tuple(record), label), list(record.values()))


def _parquet(path: Location, label: str | None) -> Records:
    try:
        with reader(path) as content, pq.ParquetFile(content) as file:
            names = file.schema_arrow.names
            used = sorted({at for places in _announced(path, names, label).values() for at in places})
            columns = _columns(wanted := tuple(names[at] for at in used), label)
            batches = file.iter_batches(ROWS_AT_ONCE, columns=wanted)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, partial(_paper, columns, [row[name] for name in wanted])
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None


def _paper(columns: dict[str, list[int]], values: Sequence[Any], surname_first: bool = False) -> Entry:
    found: Entry = {}
    for key, places in columns.items():
        if not (given := [values[at] for at in places if values[at] not in (None, "")]):
            continue
        value = "; ".join(map(str, given)) if len(given) > 1 else given[0]
        if isinstance(value, str) and key in ("authors", "fields", "affiliations"):
            value = listed(key, value, surname_first)
        found[key] = value.get("name") or value.get("raw") if key == "venue" and isinstance(value, dict) else value
    return found


def listed(key: str, written: str, surname_first: bool = False) -> list[str]:
    """The `authors`, `fields` or `affiliations` in one cell."""
    written = csv_cells.unbracketed(written)
    if key == "authors":
        return bylines.names(written, surname_first)
    return csv_cells.items(written if key == "fields" else f"{written};")  # An institution's name may hold commas.
