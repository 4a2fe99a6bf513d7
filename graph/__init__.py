"""The published graph: its schema, the lake that stores it, its DuckDB file, exports and training shards.

- `schema` declares the tables and the kinds of entity.
- `lake` knows where everything is stored, on a local disk, in S3 or in HDFS.
- `spark` starts Spark, reads and writes its frames, and runs kernels in its tasks. `arrow_sql` gives kernels DuckDB.
- `publish` makes a checked snapshot current, and `duckdb` writes and opens its `oag.duckdb`.
- `export` and `shards` write a published snapshot in other tools' formats, and as training data.

*Release 8b17508* is the first release of oag, named by its commit. Its lakes can still be read and built on.
"""
