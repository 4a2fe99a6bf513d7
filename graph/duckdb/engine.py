"""Run the same SQL in DuckDB on this machine or, for a large snapshot, on Spark.

The gates, the diff and the indexes write each query once, in *portable SQL*: the part of DuckDB's SQL that Spark
accepts too, after a few functions are renamed. It has these limits:

- There is no `QUALIFY`, lambda, list literal, leading `FROM` or double-quoted name. A filter is `FILTER (WHERE ...)`.
- A sort on a column that may be null says `NULLS LAST`, because the engines' defaults differ.
- `ANTI JOIN` replaces `NOT IN (SELECT ...)`, for which Spark would send the whole subquery to every executor.
- The engines' rules for case and Unicode differ, so text is processed only through `Engine.add_computed`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from oag.graph.duckdb import connection
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.lake.transfers import staging_folder


class Engine(ABC):
    """A set of named views, and a way to query them in portable SQL."""

    read_errors: tuple[type[Exception], ...]
    """The errors which show that a table lacks a column or is not Parquet."""

    @abstractmethod
    def add_snapshot(self, snapshot: Snapshot) -> None:
        """Add a view of each of the snapshot's tables. What release 8b17508 did not write is null or empty."""

    @abstractmethod
    def add_parquet(self, name: str, folder: Location) -> None:
        """Add a view of a folder of Parquet files."""

    @abstractmethod
    def add_rows(self, name: str, rows: pa.Table) -> None:
        """Add a small table from memory."""

    @abstractmethod
    def add_view(self, name: str, query: str) -> None:
        """Add a view of a query."""

    @abstractmethod
    def add_table(self, name: str, query: str) -> None:
        """Run a query and store its rows, for a result that is costly and used several times."""

    @abstractmethod
    def add_step(self, name: str, query: str) -> None:
        """Add one of the many joins or groupings that a later query combines. It needs no shared scratch folder."""

    @abstractmethod
    def add_computed(self, name: str, query: str, kernel: str) -> None:
        """Add a view of the rows that `kernel` computes from those of `query`, which it reads as the table `batch`.

        DuckDB always runs `kernel`, so it may use all of DuckDB's SQL. It must treat each row on its own.
        """

    @abstractmethod
    def columns(self, name: str) -> list[str]:
        """Return the names of a view's columns."""

    @abstractmethod
    def row_hash(self, name: str, columns: Sequence[str]) -> str:
        """Return SQL for a hash of these columns of a view, in which an empty list equals a null."""

    @abstractmethod
    def translate(self, query: str) -> str:
        """Return a portable query as the text that the engine's own connection or session runs."""

    @abstractmethod
    def fetch_dicts(self, query: str) -> list[Json]:
        """Return the rows of a query as dictionaries. There must be few."""

    @abstractmethod
    def fetch(self, query: str) -> list[Any]:
        """Return the rows of a query as tuples. There must be few."""

    @abstractmethod
    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of a query as tuples, without keeping them all in memory."""

    @abstractmethod
    def write_sorted(self, query: str, columns: Sequence[str], folder: Location) -> None:
        """Replace a folder with a query's rows, as Parquet under the names `columns`, sorted by all of them."""

    def fetch_count(self, query: str) -> int:
        """Run a query that returns one number."""
        return int(self.fetch(query)[0][0])


class DuckDBEngine(Engine):
    """Runs the queries on this machine."""

    read_errors = (duckdb.BinderException, duckdb.CatalogException, duckdb.InvalidInputException)

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db = db

    def add_snapshot(self, snapshot: Snapshot) -> None:
        connection.add_views(self.db, snapshot)

    def add_parquet(self, name: str, folder: Location) -> None:
        self.add_view(name, f"FROM {connection.parquet_sql(folder)}")

    def add_rows(self, name: str, rows: pa.Table) -> None:
        self.db.from_arrow(rows).create(name)

    def add_view(self, name: str, query: str) -> None:
        self.db.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def add_table(self, name: str, query: str) -> None:
        self.db.execute(f"CREATE OR REPLACE TABLE {name} AS {query}")

    def add_step(self, name: str, query: str) -> None:
        self.add_table(name, query)  # DuckDB can spill one large step to disk, but runs out of memory on many.

    def add_computed(self, name: str, query: str, kernel: str) -> None:
        self.add_view(name, computed_sql(query, kernel))

    def columns(self, name: str) -> list[str]:
        return self.db.sql(f"FROM {name}").columns

    def row_hash(self, name: str, columns: Sequence[str]) -> str:
        view = self.db.sql(f"FROM {name}")
        types = dict(zip(view.columns, map(str, view.types), strict=True))
        return f"hash({', '.join(_as_number(f'{name}.{column}', types[column]) for column in columns)})"

    def translate(self, query: str) -> str:
        return query

    def fetch_dicts(self, query: str) -> list[Json]:
        return list(connection.fetch_dicts(self.db.execute(query)))

    def fetch(self, query: str) -> list[Any]:
        return self.db.execute(query).fetchall()

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        return (tuple(row.values()) for row in connection.fetch_dicts(self.db.execute(query)))

    def write_sorted(self, query: str, columns: Sequence[str], folder: Location) -> None:
        names = ", ".join(f'"{name}"' for name in columns)
        remove_tree(folder)
        with staging_folder(folder) as local:
            file = connection.sql_literal(local / "part-00000.parquet")
            self.db.execute(f"COPY (FROM ({query}) AS named({names}) ORDER BY ALL) TO {file} (COMPRESSION zstd)")


def _as_number(column: str, sql_type: str) -> str:
    """Return SQL that turns a text or a list into a digest, because DuckDB's own hash collides on similar ones."""
    if sql_type.endswith("[]"):
        return f"md5_number(IF(len({column}) > 0, to_json({column})::TEXT, NULL))"
    return f"md5_number({column})" if sql_type == "VARCHAR" else column


def computed_sql(query: str, kernel: str) -> str:
    """Return one DuckDB query that applies `kernel` to the rows of `query`: see `Engine.add_computed`."""
    return f"WITH batch AS NOT MATERIALIZED ({query}) FROM ({kernel})"


def portable_literal(text: str) -> str:
    """Quote the text as a string in portable SQL. The engines escape quotes and backslashes differently."""
    return "('" + re.sub(r"['\\]", lambda match: f"' || chr({ord(match[0])}) || '", text) + "')"
