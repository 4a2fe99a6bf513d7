"""The graph and what is cut from it: schema, lake, DuckDB snapshot and shards."""
