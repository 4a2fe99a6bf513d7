"""Reading a benchmark's files: JSON, JSON lines, lines of words and tables, plain or compressed."""

import csv
import io
import json
import math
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
from oag.etl.io import json_arrays
from oag.etl.io.files import DumpFile, naming
from oag.graph.lake.locations import Location, reader

Row = dict[str, Any]
Headings = Mapping[str, str]
"""For each column, the other headings that it may have, a space apart. A name that ends in `?` may be absent.

A heading after `~` is often something else, such as the true label, and is read only if no other column could be meant.
"""
LINES_SEARCHED = 20
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def _id(value: object) -> str:
    """12.0 is 12, as a tool that read ids as numbers writes them."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:
        raise ValueError("it is not an id")
    if not (text := str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()):
        raise ValueError("an id is empty")
    return text


def number(value: object) -> float:
    if isinstance(value, str):
        text = value.strip().lower().replace("−", "-")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"the comma in {text} may mark thousands or decimals")
        try:
            value = _WORDS[text] if text in _WORDS else float(text.replace(",", "."))
        except ValueError:
            raise ValueError(f"{text[:40]!r} is not a number") from None
    if not isinstance(value, int | float):
        raise ValueError("it is not a number")
    if not abs(value) < 1e150:
        raise ValueError(
            f"it is {'NaN' if value != value else 'infinite' if value in (math.inf, -math.inf) else 'too large'}"
        )
    return float(value)


def _flag(value: object) -> bool:
    if (found := number(value)) not in (0, 1):
        raise ValueError("a label is 0 or 1")
    return bool(found)


Id = Annotated[str, BeforeValidator(_id)]
Number = Annotated[float, BeforeValidator(number)]
Flag = Annotated[bool, BeforeValidator(_flag)]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def shaped(value: object, shape: Any) -> Any:
    """The value as that type, or a ValueError that says where it differs."""
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input", "it")
        raise ValueError(f"at {'/'.join(map(str, first['loc']))}, {reason}" if first["loc"] else reason) from None


@contextmanager
def opened(file: Location) -> Iterator[TextIO]:
    if not file.is_file():
        raise InputError(f"{file}: {'a file is needed, and this is a folder' if file.is_dir() else 'no such file'}")
    try:
        with naming(file), io.TextIOWrapper(DumpFile(file, file.name).open(), "utf-8-sig") as text:
            yield text
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text: save it as that") from None


def lines(file: Location) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    with opened(file) as text:
        yield from ((at, line.rstrip("\n")) for at, line in enumerate(text, 1) if line.strip())


def is_json(file: Location) -> bool:
    with opened(file) as text:
        return text.read(4096).lstrip()[:1] in ("{", "[")


def _without_repeats(pairs: list[tuple[str, Any]]) -> Row:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated")
    return found


def parsed(text: str) -> Any:
    try:
        found = json.loads(text, object_pairs_hook=_without_repeats)
        is_doubtful = re.search(r"\\u[dD][89a-fA-F]", text)  # Half of a pair, as a text that was cut leaves, is lost.
        return json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace")) if is_doubtful else found
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


def document(file: Location, shape: Any) -> Any:
    with opened(file) as text:
        content = text.read()
    with at(file):
        return shaped(parsed(content), shape)


def objects(file: Location) -> Iterator[tuple[int, str]]:
    """The text of each, from JSON lines or from an array, as a stream."""
    with opened(file) as text:
        if not re.match(r"\s*(?:\[|\{ *\n)", text.read(4096)):
            yield from lines(file)
            return
    with naming(file):
        yield from json_arrays.objects(DumpFile(file, file.name))


@contextmanager
def at(file: Location, line: int | None = None) -> Iterator[None]:
    """Make a wrong value there the user's error."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{file}{f', line {line}' if line else ''}: {error}") from None


def table(file: Location, headings: Headings) -> Iterator[tuple[int, Row]]:
    """The rows of Parquet, JSON or separated text, under our names. A cell that is absent or empty is None."""
    names = {
        _heading(one): name.rstrip("?") for name, others in headings.items() for one in (name, *others.split())
    }  # fmt: skip
    weak = {_heading(one) for others in headings.values() for one in others.split() if one.startswith("~")}
    needed = [name for name in headings if not name.endswith("?")]
    if file.suffix.lower() == ".parquet":
        rows = _parquet(file)
    else:
        rows = _json_rows(file) if is_json(file) else _separated(file, names, needed)
    for line, cells in rows:
        sure = [(names[_heading(key)], value) for key, value in cells if _heading(key) in names.keys() - weak]
        guessed = [
            (key, value) for key, value in cells if _heading(key) in weak and names[_heading(key)] not in dict(sure)
        ]
        if guessed and (unread := [key for key, _ in cells if key.strip() and _heading(key) not in names]):
            meant = names[_heading(guessed[0][0])]
            raise InputError(
                f"{file}: `{guessed[0][0]}` or `{unread[0]}` may hold the prediction: head that one `{meant}`"
            )
        found = sure + [(names[_heading(key)], value) for key, value in guessed]
        if len(row := dict(found)) < len(found):
            twice = Counter(name for name, _ in found).most_common(1)[0][0]
            raise InputError(f"{file}: two columns could be `{twice}`: rename the one that should not be read")
        if not set(needed) <= row.keys():
            raise InputError(f"{file}, line {line}: it needs {_listed(needed)}")
        cleaned = {name: value.strip() or None if isinstance(value, str) else value for name, value in found}
        yield line, dict.fromkeys(names.values()) | cleaned


Cells = Iterator[tuple[int, list[tuple[str, Any]]]]


def _listed(names: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)


@cache
def _heading(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _parquet(file: Location) -> Cells:
    try:
        with reader(file) as content:
            rows = (row for batch in pq.ParquetFile(content).iter_batches(10_000) for row in batch.to_pylist())
            yield from ((line, list(row.items())) for line, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {one_line(error)}") from None


def numbered_records(file: Location, shape: Any) -> Iterator[tuple[int, Any]]:
    """With their lines. One that is not of that shape is the user's error."""
    for line, text in objects(file):
        with at(file, line):
            one = shaped(parsed(text), shape)
        yield line, one


def _json_rows(file: Location) -> Cells:
    return ((line, list(row.items())) for line, row in numbered_records(file, Row))


def _separated(file: Location, names: Mapping[str, str], needed: list[str]) -> Cells:
    with opened(file) as text:
        head = list(islice(text, LINES_SEARCHED))
        try:
            headers = (
                (above, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
                for above, line in enumerate(head, 1)
                for mark in "\t,;|"
            )
            fits = (one for one in headers if set(needed) <= {names.get(_heading(cell)) for cell in one[2]})
            if (found := next(fits, None)) is None:
                raise InputError(f"{file}: no header with {_listed(needed)}")
            above, mark, header = found
            rest = chain(head[above:], text)
            quoted = csv.reader(rest, delimiter=mark, skipinitialspace=True, strict=True)
            rows = enumerate(map(tabbed, rest), 1) if mark == "\t" else ((quoted.line_num, cells) for cells in quoted)
            for line, cells in rows:
                if any(map(str.strip, cells[len(header) :])):
                    raise InputError(f"{file}, line {above + line}: more cells than headings")
                if any(map(str.strip, cells)) and cells != header:
                    yield above + line, list(zip(header, [*cells, *[""] * len(header)], strict=False))
        except csv.Error as error:
            raise InputError(f"{file} is not a table: {error}") from None


def tabbed(line: str) -> list[str]:
    """Tab-separated text is seldom quoted, so a quote that does not close on its line is text."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        return line.rstrip("\n").split("\t")


def cells_of(line: str) -> list[str]:
    """Of a tab-separated line with no header, trimmed. An empty first cell shifts no other."""
    return [cell.strip() for cell in tabbed(line.rstrip())]


def words(line: str) -> list[str]:
    """Ids that are apart by spaces, tabs, commas or semicolons."""
    return re.findall(r'[^\s,;"]+', line)
