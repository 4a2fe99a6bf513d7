"""Map the columns of a user's file to the parts of a paper, and parse the lists in its cells."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from oag.etl.normalize import bylines, cell_values
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.lists.headings import find_columns, normalize_heading
from oag.training.model.papers import KEYS

OTHER_HEADINGS = {"text": ("title", "abstract"), "concepts": ("fields",), "fos": ("fields",), "orgs": ("affiliations",)}
"""Further headings. Each supplies the first of its parts of a paper that no other column supplies."""
NAME_KEYS = ("name", "display_name", "raw")
MAX_LITERAL_LENGTH = 100_000
_STRING_OR_NULL = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)(\s+(?=['"]))?|\b(?:nan|null)\b""")
"""Matches a quoted string and the bare space that NumPy prints before the next string, or else a missing value."""
Columns = dict[str, list[int]]
"""Maps `id`, `label` and each part of a paper to the indices of its columns."""


def find_paper_columns(headings: Sequence[str], label: str | None) -> Columns:
    """Find the columns of each part of a paper, and the column headed `label`.

    The label's column is used for nothing else, even if it is the venue. A column headed `source` is ignored, because
    it names a database as often as a venue.
    """
    labels = [i for i, name in enumerate(headings) if label and name == label]
    if label and not labels:
        labels = [i for i, name in enumerate(headings) if normalize_heading(name) == normalize_heading(label) != ""]
    others = ["" if i in labels or normalize_heading(name) == "source" else name for i, name in enumerate(headings)]
    indices = find_columns(others)
    for i, heading in enumerate(others):
        if unfilled := [key for key in OTHER_HEADINGS.get(normalize_heading(heading), ()) if key not in indices]:
            indices[unfilled[0]] = [i]
    # Full names are better than abbreviated authors. A conference is used only if there is no other venue.
    if "full_names" in indices:
        indices["authors"] = indices["full_names"]
    if "conference" in indices:
        indices.setdefault("venue", indices["conference"])
    # Only the authors may be spread over several columns.
    columns = {key: indices[key][: None if key == "authors" else 1] for key in ("id", *KEYS) if key in indices}
    return columns | ({"label": labels[:1]} if labels else {})


def parse_record(columns: Columns, values: Sequence[Any], surname_first: bool = False) -> Entry:
    """Build a paper from the values of one record. Several author columns are joined into one list."""
    paper: Entry = {}
    for key, indices in columns.items():
        if not (cells := [cell for i in indices if (cell := values[i]) not in (None, "") and cell == cell]):  # Not NaN.
            continue
        if len(cells) > 1 and not all(isinstance(cell, str) for cell in cells):
            cells = [[name for cell in cells for name in (cell if isinstance(cell, list) else [cell])]]
        value = "; ".join(cells) if len(cells) > 1 else cells[0]
        if key in ("authors", "fields", "affiliations"):
            value = split_cell(key, value, surname_first) if isinstance(value, str) else value
            paper[key] = list(map(_name, value)) if isinstance(value, list) else value
        else:
            paper[key] = _name(_parse_literal(value) if key == "venue" else value)
    return paper


def _name(value: Any) -> Any:
    """Return the name of an entity that is an object. One without a name is returned as is, and rejected later."""
    if isinstance(value, dict) and (keys := [key for key in NAME_KEYS if key in value]):
        return next(filter(None, map(value.get, keys)), None)
    return value


def _to_python(match: re.Match[str]) -> str:
    """Rewrite a match of `_STRING_OR_NULL` in Python's syntax: add a missing comma, or write None."""
    return match[1] + ("," if match[2] else "") if match[1] else "None"


def _parse_literal(cell: Any) -> Any:
    """Parse a cell in which JSON, pandas or NumPy wrote a list or an object. Return any other cell unchanged."""
    if not isinstance(cell, str) or cell[:1] + cell[-1:] not in ("[]", "{}") or len(cell) > MAX_LITERAL_LENGTH:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    try:
        return ast.literal_eval(_STRING_OR_NULL.sub(_to_python, cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if "{" in cell:
            raise BadRecord("a cell contains an object that cannot be read") from None
        return cell[1:-1]


def split_cell(key: str, cell: str, surname_first: bool = False) -> Any:
    """Split one cell of `authors`, `fields` or `affiliations` into a list."""
    if not isinstance(cell := _parse_literal(cell), str):
        return cell
    if key == "authors":
        return bylines.parse_byline(cell, surname_first)
    return cell_values.split_items(cell if key == "fields" else f"{cell};")  # An institution's name may have commas.
