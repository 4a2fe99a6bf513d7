"""The published graph: its schema, the lake that stores it, its DuckDB file, exports and training shards."""
