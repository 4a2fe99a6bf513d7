"""Query a snapshot's index from any number of threads."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb

from oag.graph.duckdb.connection import fetch_dicts
from oag.graph.lake.layout import Json


class Index:
    """A read-only connection to an index file. Its queries can read no other file."""

    def __init__(self, file: Path) -> None:
        # A lookup is too small to share among threads, so leave half of the cores for answering other requests.
        threads = max(1, (os.cpu_count() or 1) // 2)
        self._db = duckdb.connect(file, read_only=True, config={"enable_external_access": False, "threads": threads})
        self._local = threading.local()

    def _execute(self, query: str, parameters: object) -> duckdb.DuckDBPyConnection:
        if not hasattr(self._local, "cursor"):
            self._local.cursor = self._db.cursor()
        cursor: duckdb.DuckDBPyConnection = self._local.cursor
        return cursor.execute(query, parameters)

    def rows(self, query: str, *parameters: object) -> list[Json]:
        """Return the rows of a query as dictionaries. Any text from a visitor must be one of the `parameters`."""
        return list(fetch_dicts(self._execute(query, parameters)))

    def tuples(self, query: str, *parameters: object, **named: object) -> list[tuple[Any, ...]]:
        """Return the rows of a query as tuples. Its parameters are given either by position or by name."""
        return self._execute(query, parameters or named).fetchall()


def id_list(ids: Iterable[int]) -> str:
    """Return ids as the right side of an SQL `IN`. DuckDB skips row groups for such a list, and not for a parameter."""
    return f"({', '.join(f'{number:d}' for number in ids) or 'NULL'})"
