"""Read a user's file as references. A damaged record is not skipped, but gives a reference with an `error`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError, one_line
from oag.etl.io.decoding import TextDecoder, is_binary, warn_of_guessed_encoding
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.rejects import has_invalid_bytes
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.lists.reader import FORMAT_NAMES, open_sheet
from oag.etl.sources.lists.sheets import Sheet, check_headings
from oag.etl.sources.lists.tagged import is_tagged
from oag.graph.lake.locations import Location, open_input
from oag.progress import info
from oag.query.match.columns import IDENTIFYING_COLUMNS, find_reference_columns
from oag.query.match.plain_text import parse_plain_text
from oag.query.match.references import Reference, reference_from_cells, reference_from_record

_NEEDED_COLUMNS = "a title, reference, doi, url, pmid, arxiv or volume"
_ERRORS = {
    "cut_short": "begins a record that is cut short",
    "not_a_record": "is outside any record",
    "bad_bibtex": "begins a BibTeX entry that is not well formed",
}


def read_references(path: Location) -> Iterator[Reference]:
    """Yield the references of a file in any supported format, which is detected from its content."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    is_empty = True
    with report_unreadable(path):
        for reference in _read_any_format(DumpFile(path, path.name)):
            is_empty = False
            yield reference
    if is_empty:
        raise InputError(f"{path} contains no references")


def _read_any_format(file: DumpFile) -> Iterator[Reference]:
    """Detect whether the file is Parquet, JSON, a table or plain text, and return its references. Refuse others."""
    if (head := file.head()).startswith("PAR1"):
        return _read_parquet(file.path)
    if re.match(r"\s*\{.*\}\s*\{", head):  # One object after another is JSON lines.
        return (_parse_json_line(number, line) for number, line in file.lines() if line.strip())
    # RTF also starts with a brace, and a numbered list with a bracket.
    if re.match(r'\s*(?:\{(?!\\rtf)|\[\s*[]{"])', head) or file.path.name.lower().endswith(".json"):
        return _read_json(file)
    if sheet := open_sheet(file, IDENTIFYING_COLUMNS, find_reference_columns):
        check_headings(file, sheet)
        warn_of_guessed_encoding(file, sheet.encoding)
        return _read_sheet(file, sheet)
    head = TextDecoder.detect(file).head
    if re.match(r"PK\x03\x04|%PDF|\s*(?:<[?!]|<html|\{\\rtf)", head) or is_binary(head):
        problem = f"is a document, or a workbook that is not an .xlsx file with {_NEEDED_COLUMNS} column"
        raise InputError(f"{file.path} {problem}: save its references as text or as CSV")
    if is_tagged(head):
        raise InputError(f"{file.path} is in a tagged format that oag cannot read: export it as {FORMAT_NAMES}")
    if file.plain_name.endswith((".csv", ".tsv")):
        info(f"  the file does not have {_NEEDED_COLUMNS} column, so each line is read as a whole reference")
    return parse_plain_text(_read_text(file))


def _read_text(file: DumpFile) -> str:
    """Return the whole file as text. Raise `InputError` if its lines are not all in one encoding."""
    text = (decoder := TextDecoder.detect(file)).read_all(file)
    warn_of_guessed_encoding(file, decoder.encoding)
    if has_invalid_bytes(text):
        line = next(number for number, line in enumerate(text.split("\n"), 1) if has_invalid_bytes(line))
        raise InputError(f"{file.path}, line {line}: the encoding differs from the other lines: save the file as UTF-8")
    return text


def _read_sheet(file: DumpFile, sheet: Sheet) -> Iterator[Reference]:
    """Yield a reference for each row of a table. A damaged row gives a reference with an `error`."""
    for row in sheet.rows(file):
        try:
            if (cells := sheet.cells(row)) is not None:
                yield reference_from_cells(cells)
        except BadRecord as reason:
            problem = _ERRORS.get(str(reason)) or f"has {reason}".replace("_", " ")
            yield Reference(error=f"line {row.line} {problem}")


def _from_json_value(value: Any) -> Reference:
    """Build a reference from a JSON string or object. Any other value gives a reference with an `error`."""
    if isinstance(value, str):
        return reference_from_cells({"text": value})
    is_object = isinstance(value, dict)
    return reference_from_record(value) if is_object else Reference(error="it is neither an object nor text")


def _parse_json_line(number: int, line: str) -> Reference:
    """Build a reference from one line of JSON. Invalid JSON gives a reference whose `error` has the line's number."""
    try:
        return _from_json_value(json.loads(line))
    except (ValueError, RecursionError):
        return Reference(error=f"line {number} is not valid JSON")


def _read_json(file: DumpFile) -> Iterator[Reference]:
    """Read a list of references, a single reference, or an object that wraps one list."""
    try:
        content = json.loads(_read_text(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path} is not valid JSON: {error}") from None
    if isinstance(content, dict) and not _is_single_reference(content):
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) != 1:
            raise InputError(f"{file.path} must contain one list of references, or an object with {_NEEDED_COLUMNS}")
        content = lists[0]
    return map(_from_json_value, content if isinstance(content, list) else [content])


def _is_single_reference(content: dict[str, Any]) -> bool:
    """Whether a JSON object is itself a reference. Free text does not count: `references` may be a list's key."""
    return not (IDENTIFYING_COLUMNS - {"text"}).isdisjoint(find_reference_columns(list(content)))


def _read_parquet(path: Location) -> Iterator[Reference]:
    """Yield a reference for each row of a Parquet file. Refuse a file with no column that can identify a paper."""
    try:
        with open_input(path) as content, pq.ParquetFile(content) as file:
            if IDENTIFYING_COLUMNS.isdisjoint(find_reference_columns(file.schema_arrow.names)):
                raise InputError(f"{path} has no column for {_NEEDED_COLUMNS}")
            for batch in file.iter_batches(1024):
                yield from map(reference_from_record, batch.to_pylist())
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read: {one_line(error)}") from None
