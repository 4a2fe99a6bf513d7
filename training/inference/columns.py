"""From the columns of a user's record to the parts of a paper."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from oag.etl.normalize import bylines, cell_values
from oag.etl.normalize.values import BadRecord, Entry
from oag.etl.sources.lists.headings import columns_of, folded
from oag.training.model.papers import KEYS

OTHER_HEADINGS = {"text": ("title", "abstract"), "concepts": ("fields",), "fos": ("fields",), "orgs": ("affiliations",)}
"""Each gives the first of its parts that no other column does."""
NAME_KEYS = ("name", "display_name", "raw")
LONGEST_LIST = 100_000
_PRINTED = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)(\s+(?=['"]))?|\b(?:nan|null)\b""")
"""A string, with the bare space that numpy leaves before the next one, or a missing value."""
Columns = dict[str, list[int]]


def columns_in(headings: Sequence[str], label: str | None) -> Columns:
    """The label's column gives nothing else, even if it is the venue's. `source` as often names a database."""
    exact = [at for at, one in enumerate(headings) if label and one == label]
    labels = exact or [at for at, one in enumerate(headings) if label and folded(one) == folded(label) != ""]
    others = ["" if at in labels or folded(one) == "source" else one for at, one in enumerate(headings)]
    known = columns_of(others)
    for at, heading in enumerate(others):
        if free := [key for key in OTHER_HEADINGS.get(folded(heading), ()) if key not in known]:
            known[free[0]] = [at]
    for key, rather in (("authors", "full_names"), ("venue", "conference")):
        if rather in known and (key == "authors" or key not in known):
            known[key] = known[rather]
    found = {key: known[key][: None if key == "authors" else 1] for key in ("id", *KEYS) if key in known}
    return found | ({"label": labels[:1]} if labels else {})


def paper_of(columns: Columns, values: Sequence[Any], surname_first: bool = False) -> Entry:
    found: Entry = {}
    for key, places in columns.items():
        if not (given := [one for at in places if (one := values[at]) not in (None, "") and one == one]):  # Nor NaN.
            continue
        if len(given) > 1 and not all(isinstance(one, str) for one in given):
            given = [[name for one in given for name in (one if isinstance(one, list) else [one])]]
        value = "; ".join(given) if len(given) > 1 else given[0]
        if key in ("authors", "fields", "affiliations"):
            value = listed(key, value, surname_first) if isinstance(value, str) else value
            found[key] = list(map(_name, value)) if isinstance(value, list) else value
        else:
            found[key] = _name(_literal(value) if key == "venue" else value)
    return found


def _name(value: Any) -> Any:
    """Of an entity that is an object. One with no key for a name stays as it is, and its record is set aside."""
    if isinstance(value, dict) and (keys := [key for key in NAME_KEYS if key in value]):
        return next(filter(None, map(value.get, keys)), None)
    return value


def _literal(written: Any) -> Any:
    """pandas and JSON write a list or an object into a cell much as Python does."""
    if not isinstance(written, str) or written[:1] + written[-1:] not in ("[]", "{}") or len(written) > LONGEST_LIST:
        return written
    with suppress(ValueError, RecursionError):
        return json.loads(written)
    try:
        return ast.literal_eval(_PRINTED.sub(lambda one: one[1] + "," * bool(one[2]) if one[1] else "None", written))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if "{" in written:
            raise BadRecord("a cell holds an object that cannot be read") from None
        return written[1:-1]


def listed(key: str, written: str, surname_first: bool = False) -> Any:
    """The `authors`, `fields` or `affiliations` in one cell."""
    if not isinstance(written := _literal(written), str):
        return written
    if key == "authors":
        return bylines.names(written, surname_first)
    return cell_values.items(written if key == "fields" else f"{written};")  # An institution's name may hold commas.
