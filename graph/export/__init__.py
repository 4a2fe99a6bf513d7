"""Export a snapshot, or a subset of one, in the formats of other tools.

`snapshot.export_snapshot` is the entry point. `selection` puts the ids of the papers to export in the DuckDB table
`chosen`. `subgraph` derives from it a table `kept_TABLE` for each table of the snapshot, such as `kept_authors`. Then
`flat`, `oag_lines`, `arrays`, `neo4j` or `iceberg` writes those tables to the folder that `folder` manages.

For `--since`, `snapshot.export_changes` takes the tables `kept_TABLE` from `incremental` instead.
"""
