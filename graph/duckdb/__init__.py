"""Read a snapshot with DuckDB, and write its `oag.duckdb` file: the tables, with indexes, views and macros.

The views and macros must work in DuckDB 1.0 with no extension. So they use no lambdas, whose syntax has changed since.

Queries that scan a whole snapshot go through `engine`, so that Spark can run them if the snapshot is large.
"""
