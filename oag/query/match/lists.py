"""A user's file, as references. Each record gives one, if only to say what is wrong with it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError, one_line
from oag.etl.io.decoding import Text, is_binary, tell_encoding
from oag.etl.io.files import DumpFile, naming
from oag.etl.io.rejects import is_undecoded
from oag.etl.normalize.values import BadRecord
from oag.etl.sources.lists.reader import FORMAT_NAMES, sheet_of
from oag.etl.sources.lists.sheets import Sheet, refuse_doubtful
from oag.etl.sources.lists.tagged import is_tagged
from oag.graph.lake.locations import Location, reader
from oag.progress import note
from oag.query.match.prose import of_prose
from oag.query.match.references import NAMING, Reference, columns_in, of_cells, of_record

_COLUMNS = "a title, reference, doi, url, pmid, arxiv or volume"
_FAULTS = {
    "cut_short": "begins a record that is cut short",
    "not_a_record": "is outside any record",
    "bad_bibtex": "begins a BibTeX entry that is not well formed",
}


def read_list(path: Location) -> Iterator[Reference]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    is_empty = True
    with naming(path):
        for reference in _references(DumpFile(path, path.name)):
            is_empty = False
            yield reference
    if is_empty:
        raise InputError(f"{path} holds no reference")


def _references(file: DumpFile) -> Iterator[Reference]:
    if (head := file.head()).startswith("PAR1"):
        return _of_parquet(file.path)
    if re.match(r"\s*\{.*\}\s*\{", head):
        return (_of_line(number, line) for number, line in file.lines() if line.strip())
    if re.match(r'\s*(?:\{(?!\\rtf)|\[\s*[]{"])', head) or file.path.name.lower().endswith(".json"):
        return _of_json(file)
    if sheet := sheet_of(file, NAMING, columns_in):
        refuse_doubtful(file, sheet)
        tell_encoding(file, sheet.encoding)
        return _of_sheet(file, sheet)
    head = Text.of(file).head
    if re.match(r"PK\x03\x04|%PDF|\s*(?:<[?!]|<html|\{\\rtf)", head) or is_binary(head):
        raise InputError(
            f"{file.path} is a document, or a workbook that is not .xlsx with {_COLUMNS} column: "
            "save its references as text or as CSV"
        )
    if is_tagged(head):
        raise InputError(f"{file.path} is in a tagged format that is not read: export it as {FORMAT_NAMES}")
    if file.plain_name.endswith((".csv", ".tsv")):
        note(f"  no column is headed as {_COLUMNS}, so each line is read as a whole reference")
    return of_prose(_whole(file))


def _whole(file: DumpFile) -> str:
    text = (found := Text.of(file)).whole(file)
    tell_encoding(file, found.encoding)
    if is_undecoded(text):
        line = next(number for number, line in enumerate(text.split("\n"), 1) if is_undecoded(line))
        raise InputError(
            f"{file.path}, line {line}: the encoding is not that of the other lines: save the file as UTF-8"
        )
    return text


def _of_sheet(file: DumpFile, sheet: Sheet) -> Iterator[Reference]:
    for row in sheet.rows(file):
        try:
            if (cells := sheet.cells(row)) is not None:
                yield of_cells(cells)
        except BadRecord as reason:
            yield Reference(fault=f"line {row.line} {_FAULTS.get(str(reason)) or f'has {reason}'.replace('_', ' ')}")


def _of_value(value: Any) -> Reference:
    if isinstance(value, dict):
        return of_record(value)
    return of_cells({"text": value}) if isinstance(value, str) else Reference(fault="it is neither an object nor text")


def _of_line(number: int, line: str) -> Reference:
    try:
        return _of_value(json.loads(line))
    except (ValueError, RecursionError):
        return Reference(fault=f"line {number} is not valid JSON")


def _of_json(file: DumpFile) -> Iterator[Reference]:
    try:
        content = json.loads(_whole(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path} is not valid JSON: {error}") from None
    if isinstance(content, dict) and not NAMING & columns_in(list(content)).keys() - {"text"}:
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) != 1:
            raise InputError(f"{file.path} holds neither one list nor an object with {_COLUMNS}")
        content = lists[0]
    return map(_of_value, content if isinstance(content, list) else [content])


def _of_parquet(path: Location) -> Iterator[Reference]:
    try:
        with reader(path) as content, pq.ParquetFile(content) as file:
            if not NAMING & columns_in(file.schema_arrow.names).keys():
                raise InputError(f"{path} has no column for {_COLUMNS}")
            for batch in file.iter_batches(1024):
                yield from map(of_record, batch.to_pylist())
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
