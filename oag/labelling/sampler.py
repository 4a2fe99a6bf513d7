"""A DuckDB connection from which a strategy draws items: a snapshot's tables, and the sources' parsed records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from oag.errors import InputError
from oag.etl.records import RECORDS
from oag.graph.duckdb.connection import fetch_dicts, open_parquet, parquet_sql
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.graph.lake.transfers import local_scratch

MEMORY_LIMIT = "2GB"
"""A draw runs inside the web server, so it spills to disk early."""


@dataclass(frozen=True)
class Sampler:
    """The inputs of one draw."""

    lake: Lake
    snapshot: Snapshot
    db: DuckDBPyConnection
    size: int
    """The number of items wanted."""
    seed: int
    texts: str
    """The user's own texts, for a strategy that needs them."""

    def random_key(self, *columns: str) -> str:
        """Return SQL that hashes columns with the seed. Ordering by it is a shuffle that every DuckDB repeats."""
        return f"md5_number_lower(concat_ws('|', {self.seed:d}, {', '.join(columns)}))"

    def step(self, name: str, query: str) -> None:
        """Store a query's rows as a table, for later queries."""
        self.db.execute(f"CREATE TABLE {name} AS {query}")

    def rows(self, query: str) -> list[Json]:
        """Return the rows of a query. Their number must depend on `size`, and not on the size of the graph."""
        return list(fetch_dicts(self.db.execute(query)))

    def add_records(self, columns: str) -> None:
        """Add the view `records`, of the sources' parsed records, with `source`, `source_id` and these columns.

        It may still have what was taken down, so a query must join it to the snapshot's tables.
        """
        sources = (self.snapshot.manifest or {}).get("ingest", {}).get("sources", {})
        dumps = [self._find_parsed(source, counts["inputs"]) for source, counts in sources.items()]
        if not dumps or None in dumps:
            raise InputError(
                f"this strategy compares the sources' own records, which the lake no longer has for snapshot "
                f"{self.snapshot.name}: draw from the current snapshot, or build a new one"
            )
        folders = (dump / RECORDS.name for dump in dumps if dump and sorted_glob(dump / RECORDS.name, "*.parquet"))
        scans = (f"SELECT source, source_id, {columns} FROM {parquet_sql(folder)}" for folder in folders)
        self.db.execute(f"CREATE VIEW records AS {' UNION ALL '.join(scans)}")

    def _find_parsed(self, source: str, inputs: object) -> Location | None:
        """Return the folder of a source's dump that was parsed from these input files, if the lake has it."""
        manifests = sorted_glob(self.lake.parsed, f"{source}-*/{MANIFEST}")
        return next((file.parent for file in manifests if (read_manifest(file) or {}).get("inputs") == inputs), None)


@contextmanager
def open_sampler(lake: Lake, snapshot: Snapshot, size: int, seed: int, texts: str) -> Iterator[Sampler]:
    """Yield a sampler with a connection and a temporary folder of its own."""
    (scratch := local_scratch(lake.scratch)).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="labelling-", dir=scratch) as spill, open_parquet(snapshot, Path(spill)) as db:
        db.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET preserve_insertion_order = false")
        yield Sampler(lake, snapshot, db, size, seed, texts)


def take_disjoint(
    candidates: Iterable[Json], values: Callable[[Json], Iterable[object]], used: set[object]
) -> Iterator[Json]:
    """Yield the candidates that have none of the `values` of an earlier one, and add those values to `used`.

    Items that share no name or paper cannot leak from one split of the exported set into another.
    """
    for candidate in candidates:
        if used.isdisjoint(own := set(values(candidate))):
            used |= own
            yield candidate
