"""Reading a file of corrections."""

import csv
import re
import unicodedata
from collections.abc import Iterator

from oag.errors import InputError
from oag.etl.corrections.lines import ACTIONS, DIGEST, HEADER, PAIR_ACTIONS, Correction, Problem, Side
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location

FORMS = {
    "paper": "a paper_id or source:source_id",
    "author": "an author_id, source:source_id or source:source_id#position",
    "venue": "a venue_id, source:source_id or text:name",
    "affiliation": "an affiliation_id, source:source_id or text:name",
}
LAST_POSITION = 65_535
LONGEST_HEADER = 10_000
_SWALLOWED_LINE = re.compile(rf"\n.*\b({'|'.join(FORMS)})\b.*(\w:\S|\d)", re.IGNORECASE)


def parse_corrections(path: Location, text: str) -> tuple[list[Correction], list[Problem]]:
    """The sound lines, each once, and what is wrong with the others."""
    lines = re.split(r"\r\n?|\n", text)
    header_line, delimiter, names = _header(path, lines)
    corrections: dict[str, Correction] = {}
    problems: list[Problem] = []
    for number, row in _rows(path, lines, header_line, delimiter):
        try:
            if cells := _cells(row, names, delimiter):
                correction = Correction(*_parse(*cells), number, file=str(path))
                corrections.setdefault(str(correction), correction)
        except ValueError as error:
            problems.append((str(path), number, str(error)))
    return list(corrections.values()), problems


def _rows(path: Location, lines: list[str], header_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the number of its first line."""
    reader = csv.reader((f"{text}\n" for text in lines[header_line:]), delimiter=delimiter, skipinitialspace=True)
    number = header_line + 1
    try:
        for row in reader:
            yield number, row
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def _cells(row: list[str], names: list[str], delimiter: str) -> list[str] | None:
    """The cells under `HEADER`, or None for an empty row, a comment or the header again."""
    if any(map(_SWALLOWED_LINE.search, row)):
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
        raise ValueError(f"a cell has no heading; quote any text with {delimiter!r} in it")
    wanted = [named.get(name, "") for name in HEADER]
    return wanted if any(wanted) else None


def _header(path: Location, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line, its delimiter and its names. Only a title may stand above it."""
    for line, text in enumerate(lines, 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([text[:LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if set(HEADER) <= set(names):
                if any(names.count(name) > 1 for name in HEADER):
                    raise InputError(f"{path}, line {line}: the header needs each of {', '.join(HEADER)} once")
                while not names[-1]:
                    names.pop()
                return line, delimiter, names
            if set(names) & set(ACTIONS) and set(names) & set(FORMS) and not text.startswith("#"):
                raise InputError(f"{path}, line {line}: the header {','.join(HEADER)} must come before this line")
    raise InputError(f"{path}, line 1: no header {','.join(HEADER)}; the file must be CSV")


def _parse(action: str, kind: str, left: str, right: str) -> tuple[str, str, Side, Side | None]:
    action, kind = action.lower(), kind.lower()
    if action not in ACTIONS:
        raise ValueError(f"the action is {action!r}, and must be one of {', '.join(ACTIONS)}")
    if kind not in FORMS:
        raise ValueError(f"the kind is {kind!r}, and must be one of {', '.join(FORMS)}")
    if action in (*PAIR_ACTIONS, "revoke"):
        return action, kind, _side("left", left, kind), _side("right", right, kind)
    if right:
        raise ValueError(f"`{action}` takes one side: leave `right` empty, and give {right!r} its own line")
    side = _side("left", left, kind)
    if action == "drop" and side.id is not None:
        raise ValueError(f"`drop` takes one source's id, and {left} is ours: to take down the {kind}, use `remove`")
    return action, kind, side, None


def _side(column: str, cell: str, kind: str) -> Side:
    if number := re.fullmatch(r"([0-9]{1,16})(?:\.0)?", cell):
        return Side(id=int(number[1]))
    wrong = ValueError(f"`{column}` is {repr(cell) if cell else 'empty'}, and for this kind it must be {FORMS[kind]}")
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9_-]*) ?: ?(.+)", cell)
    if not parts or parts[2].startswith("//"):
        raise wrong
    source, rest = parts[1].lower(), parts[2]
    if source == DIGEST and not re.fullmatch("[0-9a-f]{16}", rest):
        raise wrong
    if source == "text":
        if kind not in ("venue", "affiliation") or not fold(rest):
            raise wrong
        return Side(text=rest)
    if "#" not in rest or rest.endswith(";2-#"):  # The check character of a SICI DOI.
        return Side(source, rest)
    mention = re.fullmatch(r"([^#]+?(?:;2-#)?) ?# ?([0-9]{1,5})", rest)
    if not mention or kind != "author":
        raise wrong
    if not 1 <= int(mention[2]) <= LAST_POSITION:
        raise ValueError(f"`{column}` is {cell!r}, and positions run from 1 to {LAST_POSITION}")
    return Side(source, mention[1], int(mention[2]))
