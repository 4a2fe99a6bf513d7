"""A user's copy of an exported snapshot, which `--since` exports keep up to date."""

import duckdb

from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from tests.manual import blocks


def tables_after(export, *updates):
    """Load a Parquet export as the manual does, apply the `--since` exports, and return each table's sorted rows."""
    names = {}
    exec(blocks("guides/follow-changes.md", "python")[0], names)
    with duckdb.connect(config={"threads": 1}) as db:
        names["load"](db, export)
        for update in updates:
            names["update"](db, update)
        return {name: db.execute(f"FROM {name} ORDER BY ALL").fetchall() for name in SNAPSHOT_TABLES}
