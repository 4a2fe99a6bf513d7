"""The reader for AMiner's dumps.

`source.read` calls `oag.etl.sources.oag.joins.read`. JSON records are parsed by `parse_paper` in
`oag.etl.sources.oag.papers`, and tagged text by `tagged.parse_paper`. `oag.etl.ingest` describes what follows.
"""
