"""Parse a CSV file of corrections, collecting a message for every line that has a mistake."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from oag.errors import InputError
from oag.etl.corrections.lines import ACTIONS, DIGEST, HEADER, PAIR_ACTIONS, Correction, Problem, Side
from oag.etl.corrections.values import SETTABLE_COLUMNS, Value, parse_value, settable_column
from oag.etl.io.csv_rows import CsvError, header_candidates, split_rows
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import LINKED_KINDS, NAME_LINKED_KINDS

MAX_POSITION = 65_535
MAX_HEADER_LENGTH = 10_000
_LINE_INSIDE_CELL = re.compile(rf"\n.*\b({'|'.join(LINKED_KINDS)})\b.*(\w:\S|\d)", re.IGNORECASE)
"""A line break followed by what looks like another correction, which is the result of an unclosed quote."""
_NEXT_PART = re.compile(r" ?\| ?(?=[A-Za-z][A-Za-z0-9_-]* ?:)")
"""The bar between two members in a `split` line."""


def parse_corrections(path: Location, text: str) -> tuple[list[Correction], list[Problem]]:
    """Return the valid corrections without repeats, and a problem for each line that has a mistake."""
    lines = re.split(r"\r\n?|\n", text)
    header_line, separator, names = _find_header(path, lines)
    corrections: dict[str, Correction] = {}
    problems: list[Problem] = []
    for number, row in _read_rows(path, lines, header_line, separator):
        try:
            if cells := _select_cells(row, names, separator):
                correction = replace(_parse_row(*cells), line=number, file=str(path))
                if correction.action == "set":  # A later value replaces an earlier one, even with a repeated line.
                    corrections.pop(str(correction), None)
                corrections.setdefault(str(correction), correction)
        except ValueError as error:
            problems.append((str(path), number, str(error)))
    return list(corrections.values()), problems


def _read_rows(path: Location, lines: list[str], header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below the header, with the number of its first line."""
    number = header_line + 1
    try:
        for lines_read, row in split_rows((f"{text}\n" for text in lines[header_line:]), separator):
            yield number, row
            number = header_line + lines_read + 1
    except CsvError as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def _select_cells(row: list[str], names: list[str], separator: str) -> list[str] | None:
    """Return a row's cells in the order of `HEADER`, or None for an empty row, a comment or a repeated header."""
    if any(map(_LINE_INSIDE_CELL.search, row)):
        raise ValueError("a quotation mark is not closed")
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row]
    named = dict(zip(names, cells, strict=False))
    if not any(cells) or set(HEADER) <= {cell.lower() for cell in cells}:
        return None
    if cells[0].startswith("#"):
        if named.get("action", "").lower() in ACTIONS:
            raise ValueError("a comment or a correction? Drop the `#`, or put one before the action")
        return None
    if any(cells[len(names) :]):
        raise ValueError(f"the row has more cells than the header: quote any text that contains {separator!r}")
    wanted = [named.get(name, "") for name in HEADER]
    return wanted if any(wanted) else None


def _find_header(path: Location, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and headings. A title may precede it, but a correction may not."""
    for line, separator, cells in header_candidates((text[:MAX_HEADER_LENGTH] for text in lines), ",;\t"):
        names = [cell.strip().lower() for cell in cells]
        if set(HEADER) <= set(names):
            if any(names.count(name) > 1 for name in HEADER):
                raise InputError(f"{path}, line {line}: the header needs each of {', '.join(HEADER)} once")
            while not names[-1]:
                names.pop()
            return line, separator, names
        if set(names) & set(ACTIONS) and set(names) & set(LINKED_KINDS) and not lines[line - 1].startswith("#"):
            raise InputError(f"{path}, line {line}: the header {','.join(HEADER)} must come before this line")
    raise InputError(f"{path}, line 1: no header {','.join(HEADER)}; the file must be CSV")


def _parse_row(action: str, kind: str, left: str, right: str) -> Correction:
    """Return a row's correction, without its place in the file, or raise `ValueError` with a message for the user."""
    action, kind = action.lower(), kind.lower()
    if action not in ACTIONS:
        raise ValueError(f"the action is {action!r}, and must be one of {', '.join(ACTIONS)}")
    if kind not in LINKED_KINDS:
        raise ValueError(f"the kind is {kind!r}, and must be one of {', '.join(LINKED_KINDS)}")
    if action == "set" or (action == "revoke" and re.fullmatch(r"[A-Za-z_]+ ?(=.*)?", right)):
        return _parse_setting(action, kind, left, right)
    if action == "split" or (action == "revoke" and _NEXT_PART.search(right)):
        entity = _parse_side("left", left, kind)
        parts = [_parse_side("right", part, kind) for part in _NEXT_PART.split(right)]
        if entity.id is not None and all(part.id is None for part in parts):
            return Correction(action, kind, entity, Side.listing(parts), 0)
        if action == "split":
            raise ValueError(f"`split` takes the {kind}_id in `left`, and the members to take out of it in `right`")
    if action in (*PAIR_ACTIONS, "revoke"):
        return Correction(action, kind, _parse_side("left", left, kind), _parse_side("right", right, kind), 0)
    if right:
        raise ValueError(f"`{action}` takes one side: leave `right` empty, and give {right!r} its own line")
    side = _parse_side("left", left, kind)
    if action == "drop" and side.id is not None:
        raise ValueError(f"`drop` takes one source's id, not the graph's {left}: to take down the {kind}, use `remove`")
    return Correction(action, kind, side, None, 0)


def _parse_setting(action: str, kind: str, left: str, right: str) -> Correction:
    """Parse a `set` line, or the `revoke` line that names its column."""
    side, (column, equals, text) = _parse_side("left", left, kind), right.partition("=")
    if side.text or side.position:
        raise ValueError(f"`left` is {left!r}, but a value is set on the {kind}_id or on a source:source_id")
    if action == "revoke":
        return Correction(action, kind, side, None, 0, value=Value(settable_column(kind, column).name, None, ""))
    if not equals:
        columns = ", ".join(SETTABLE_COLUMNS[kind])
        raise ValueError(
            f"`right` is {repr(right) if right else 'empty'}, and must be COLUMN=VALUE for one of {columns}"
        )
    return Correction(action, kind, side, None, 0, value=parse_value(kind, column, text))


def _side_forms(kind: str) -> str:
    """Return the ways to write one side of a correction of this kind, for an error message."""
    extra = ", text:name" if kind in NAME_LINKED_KINDS else ", source:source_id#position" if kind == "author" else ""
    return f"{kind}_id, source:source_id{extra}"


def _parse_side(column: str, cell: str, kind: str) -> Side:
    """Parse one side of a correction: an id of the graph, `source:source_id`, a mention or `text:name`."""
    if number := re.fullmatch(r"([0-9]{1,16})(?:\.0)?", cell):
        return Side(id=int(number[1]))
    invalid = ValueError(f"`{column}` is {repr(cell) if cell else 'empty'}, and must be one of: {_side_forms(kind)}")
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9_-]*) ?: ?(.+)", cell)
    if not parts or parts[2].startswith("//"):
        raise invalid
    source, rest = parts[1].lower(), parts[2]
    if source == DIGEST and not re.fullmatch("[0-9a-f]{16}", rest):
        raise invalid
    if source == "text":
        if kind not in NAME_LINKED_KINDS or not fold(rest):
            raise invalid
        return Side(text=rest)
    # A SICI-style DOI may end in the check character `#`, and a parsed address has one before its organisation.
    if "#" not in rest or rest.endswith(";2-#") or (source, kind) == ("name", "affiliation"):
        return Side(source, rest)
    mention = re.fullmatch(r"([^#]+?(?:;2-#)?) ?# ?([0-9]{1,5})", rest)
    if not mention or kind != "author":
        raise invalid
    if not 1 <= int(mention[2]) <= MAX_POSITION:
        raise ValueError(f"`{column}` is {cell!r}, and positions run from 1 to {MAX_POSITION}")
    return Side(source, mention[1], int(mention[2]))
