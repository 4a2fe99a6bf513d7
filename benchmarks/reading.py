"""Reads the files of benchmark sets and predictions: JSON, JSON lines, lists of ids and tables, plain or compressed.

Every mistake in a file is raised as an `InputError` that names the file and, where possible, the line.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Annotated, Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from oag.errors import InputError, one_line
from oag.etl.io.csv_rows import CsvError, header_candidates, heading_key, split_rows, split_tabbed_line
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.sources.common import json_arrays
from oag.graph.lake.locations import Location, open_input

Row = dict[str, Any]
Headings = Mapping[str, str]
"""Maps each column's name to its other accepted headings, separated by spaces. A name ending in `?` is optional.

A heading that starts with `~` is *weak*: it often means something else, such as the true label. It is read only if no
other column could be meant.
"""
HEADER_SEARCH_LINES = 20
_BOOLEAN_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _parse_id(value: object) -> str:
    """Return an id as text. 12.0 becomes `12`, since some tools read ids as floats."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:  # NaN != NaN
        raise ValueError("it is not an id")
    if not (text := str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()):
        raise ValueError("an id is empty")
    return text


def _parse_number(value: object) -> float:
    """Return a finite number, from a number, a word such as `yes`, or text with a decimal point or comma."""
    if isinstance(value, str):
        text = value.strip().lower().replace("−", "-")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"the comma in {text} may mark thousands or decimals")
        try:
            value = _BOOLEAN_WORDS[text] if text in _BOOLEAN_WORDS else float(text.replace(",", "."))
        except ValueError:
            raise ValueError(f"{text[:40]!r} is not a number") from None
    if not isinstance(value, int | float):
        raise ValueError("it is not a number")
    if not abs(value) < 1e150:
        problem = "NaN" if value != value else "infinite" if abs(value) == float("inf") else "too large"
        raise ValueError(f"it is {problem}")
    return float(value)


def _parse_flag(value: object) -> bool:
    """Parse a label such as 1, `0` or `yes` as a boolean. Any number but 0 and 1 raises `ValueError`."""
    if (number := _parse_number(value)) not in (0, 1):
        raise ValueError("a label is 0 or 1")
    return bool(number)


# Pydantic types that accept the ways in which people and spreadsheets write an id, a number and a 0/1 label.
Id = Annotated[str, BeforeValidator(_parse_id)]
Number = Annotated[float, BeforeValidator(_parse_number)]
Flag = Annotated[bool, BeforeValidator(_parse_flag)]


@cache
def _adapter(expected_type: Any) -> TypeAdapter[Any]:
    """Return a Pydantic validator for the type."""
    return TypeAdapter(expected_type)


def validate_as(value: object, expected_type: Any) -> Any:
    """Return the value converted to a type by pydantic, or raise a `ValueError` that says where it does not fit."""
    try:
        return _adapter(expected_type).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input", "it")
        raise ValueError(f"at {'/'.join(map(str, first['loc']))}, {reason}" if first["loc"] else reason) from None


@contextmanager
def open_text(file: Location) -> Iterator[TextIO]:
    """Open a UTF-8 text file, decompressing it if its name has a compression suffix."""
    if not file.is_file():
        raise InputError(f"{file}: {'a file is needed, and this is a folder' if file.is_dir() else 'no such file'}")
    try:
        with report_unreadable(file), io.TextIOWrapper(DumpFile(file, file.name).open(), "utf-8-sig") as text:
            yield text
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text: save it as UTF-8") from None


def read_lines(file: Location) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number."""
    with open_text(file) as text:
        yield from ((number, line.rstrip("\n")) for number, line in enumerate(text, 1) if line.strip())


def is_json(file: Location) -> bool:
    """Return whether a file starts like JSON or JSON lines."""
    with open_text(file) as text:
        return text.read(4096).lstrip()[:1] in ("{", "[")


def _commonest_key(pairs: list[tuple[str, Any]]) -> str:
    """Return the key that occurs most often among (key, value) pairs."""
    return Counter(key for key, _ in pairs).most_common(1)[0][0]


def _unique_keys(pairs: list[tuple[str, Any]]) -> Row:
    """Build a JSON object, refusing a repeated key, whose first value `json` would silently drop."""
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {_commonest_key(pairs)!r} is repeated")
    return row


def parse_json(text: str) -> Any:
    """Parse JSON, raising `ValueError` if it is invalid or repeats a key."""
    try:
        value = json.loads(text, object_pairs_hook=_unique_keys)
        # A truncated string may end in half of a surrogate pair, which cannot be stored and so becomes `?`.
        has_surrogates = re.search(r"\\u[dD][89a-fA-F]", text)
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")) if has_surrogates else value
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


def read_json(file: Location, expected_type: Any) -> Any:
    """Return the content of a JSON file, validated as the given type."""
    with open_text(file) as text:
        content = text.read()
    with errors_at(file):
        return validate_as(parse_json(content), expected_type)


def read_json_texts(file: Location) -> Iterator[tuple[int, str]]:
    """Stream the text of each object in a file of JSON lines or a JSON array, with its line number."""
    with open_text(file) as text:
        if not re.match(r"\s*(?:\[|\{ *\n)", text.read(4096)):  # Neither an array nor an indented object.
            yield from read_lines(file)
            return
    with report_unreadable(file):
        yield from json_arrays.read_records(DumpFile(file, file.name))


@contextmanager
def errors_at(file: Location, line: int | None = None) -> Iterator[None]:
    """Turn a `ValueError` into an `InputError` that names the file and the line."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{file}{f', line {line}' if line else ''}: {error}") from None


def read_table_rows(file: Location, headings: Headings) -> Iterator[tuple[int, Row]]:
    """Yield the rows of a Parquet, JSON or CSV file with their line numbers, keyed by the names in `headings`.

    A missing or empty cell is None.
    """
    accepted = [(alias, name) for name, aliases in headings.items() for alias in (name, *aliases.split())]
    names = {heading_key(alias): name.rstrip("?") for alias, name in accepted}
    weak = {heading_key(alias) for alias, _ in accepted if alias.startswith("~")}
    required = [name for name in headings if not name.endswith("?")]
    if file.suffix.lower() == ".parquet":
        rows = _parquet_rows(file)
    else:
        rows = _json_rows(file) if is_json(file) else _csv_rows(file, names, required)
    for line, cells in rows:
        row = _rename_cells(file, cells, names, weak)
        if not set(required) <= row.keys():
            raise InputError(f"{file}, line {line}: it needs {_quote_names(required)}")
        cleaned = {name: value.strip() or None if isinstance(value, str) else value for name, value in row.items()}
        yield line, dict.fromkeys(names.values()) | cleaned


def _rename_cells(file: Location, cells: list[tuple[str, Any]], names: Mapping[str, str], weak: set[str]) -> Row:
    """Key a row's `(heading, value)` cells by our column names, and refuse a file that is ambiguous.

    `names` maps each known heading to our name. A `weak` heading is used only if no other column could be meant. Weak
    headings are those that often mean something else, such as `label` for a prediction.
    """
    keyed = [(heading, heading_key(heading), value) for heading, value in cells]
    named = [(names[key], value) for _, key, value in keyed if key in names and key not in weak]
    guesses = [(heading, names[key], value) for heading, key, value in keyed if key in weak]
    guesses = [(heading, name, value) for heading, name, value in guesses if name not in dict(named)]
    if guesses and (unknown := [heading for heading, key, _ in keyed if heading.strip() and key not in names]):
        guess, name, _ = guesses[0]
        raise InputError(f"{file}: `{guess}` or `{unknown[0]}` may be the prediction: name the right one `{name}`")
    named += [(name, value) for _, name, value in guesses]
    if len(row := dict(named)) < len(named):
        raise InputError(f"{file}: two columns could be `{_commonest_key(named)}`: rename the one not to be read")
    return row


_RawRows = Iterator[tuple[int, list[tuple[str, Any]]]]
"""Rows as a file has them: a line number, and a list of `(heading, value)`."""


def _quote_names(names: list[str]) -> str:
    """Join names for an error message, with each in backticks and "and" between them."""
    return " and ".join(f"`{name}`" for name in names)


def _parquet_rows(file: Location) -> _RawRows:
    """Yield each row of a Parquet file as its number, from 1, and a list of (heading, value)."""
    try:
        with open_input(file) as content:
            rows = (row for batch in pq.ParquetFile(content).iter_batches(10_000) for row in batch.to_pylist())
            yield from ((line, list(row.items())) for line, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {one_line(error)}") from None


def read_json_records(file: Location, expected_type: Any) -> Iterator[tuple[int, Any]]:
    """Yield each object of a JSON file with its line number, validated as the given type."""
    for line, text in read_json_texts(file):
        with errors_at(file, line):
            record = validate_as(parse_json(text), expected_type)
        yield line, record


def _json_rows(file: Location) -> _RawRows:
    """Yield each object of a JSON file as its line number and a list of (key, value)."""
    return ((line, list(row.items())) for line, row in read_json_records(file, Row))


def _csv_rows(file: Location, names: Mapping[str, str], required: list[str]) -> _RawRows:
    """Yield each row of a CSV file as its line number and a list of (heading, value).

    The header is the first line that has all the required columns.
    """
    with open_text(file) as text:
        head = list(islice(text, HEADER_SEARCH_LINES))
        try:
            for header_line, separator, header in header_candidates(head, "\t,;|"):  # noqa: B007
                if set(required) <= {names.get(heading_key(cell)) for cell in header}:
                    break
            else:
                raise InputError(f"{file}: no header with {_quote_names(required)}")
            rest = chain(head[header_line:], text)
            is_tabbed = separator == "\t"
            rows = enumerate(map(split_tabbed_line, rest), 1) if is_tabbed else split_rows(rest, separator, strict=True)
            for line, cells in rows:
                if any(map(str.strip, cells[len(header) :])):
                    raise InputError(f"{file}, line {header_line + line}: more cells than headings")
                if any(map(str.strip, cells)) and cells != header:
                    yield header_line + line, list(zip(header, [*cells, *[""] * len(header)], strict=False))
        except CsvError as error:
            raise InputError(f"{file} is not a table: {error}") from None


def split_cells(line: str) -> list[str]:
    """Return the trimmed cells of a tab-separated line. An empty first cell is kept, so that no other cell shifts."""
    return [cell.strip() for cell in split_tabbed_line(line.rstrip())]


def split_ids(line: str) -> list[str]:
    """Return the ids on a line, which spaces, tabs, commas or semicolons may separate."""
    return re.findall(r'[^\s,;"]+', line)
