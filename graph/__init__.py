"""The graph and what is cut from it: schema, lake, DuckDB snapshot, shards and benchmarks."""
