"""A user's predictions: an id and a label on each row, as Parquet, JSON lines or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from graph.errors import InputError
from graph.locations import Location


def load_predictions(db: duckdb.DuckDBPyConnection, path: Location, key: str, label: str) -> None:
    """Create the table `predictions`, with the labels in lower case. A row without a label predicts nothing."""
    ids, labels = [], []
    try:
        for place, row in _rows(path, key, label):
            named = {_heading(name): value for name, value in row.items()}
            if key not in named or label not in named:
                raise InputError(f"{path}, {place}: it needs `{key}` and `{label}`")
            written = re.fullmatch(r"(\d{1,16})(?:\.0+)?", str(named[key]).strip())
            if not written:
                raise InputError(f"{path}, {place}: {named[key]!r} is not a {key}")
            if named[label] is not None and (text := " ".join(str(named[label]).split())):
                ids.append(int(written[1]))
                labels.append(text)
    except (OSError, ValueError, csv.Error, AttributeError) as error:
        raise InputError(f"{path} cannot be read as Parquet, JSON lines or CSV in UTF-8: {error}") from None
    if not ids:
        raise InputError(f"{path} holds no predictions")
    db.register("given", pa.table({key: ids, label: labels}))
    db.execute(f"CREATE TEMP TABLE predictions AS SELECT DISTINCT {key}, lower({label}) AS {label} FROM given")


def _heading(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _rows(path: Location, key: str, label: str) -> Iterator[tuple[str, dict[str, Any]]]:
    content = io.BytesIO(path.read_bytes())
    if path.suffix.lower() == ".parquet":
        yield from ((f"row {number}", row) for number, row in enumerate(pq.read_table(content).to_pylist(), 1))
        return
    lines = list(io.TextIOWrapper(content, "utf-8-sig"))
    if path.suffix.lower() in (".json", ".jsonl"):
        yield from ((f"line {number}", json.loads(line)) for number, line in enumerate(lines, 1) if line.strip())
        return
    for above, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t|":
            names = [
                _heading(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if key in names and label in names:
                reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
                for cells in reader:
                    if any(map(str.strip, cells[len(names) :])):
                        raise InputError(f"{path}, line {above + reader.line_num}: more cells than headings")
                    if any(map(str.strip, cells)):
                        yield f"line {above + reader.line_num}", dict(zip(names, cells, strict=False))
                return
    raise InputError(f"{path}: no header with `{key}` and `{label}`")
