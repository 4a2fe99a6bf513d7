"""What `oag.duckdb` holds beside the tables: an account of itself, indexes, views and macros.

All of it is SQL that DuckDB 1.0 reads with no extension, so it has no lambdas, whose syntax has changed since.
"""
