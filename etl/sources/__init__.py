"""The readers, one for each source, which all produce the record schema of `oag.etl.records`.

A reader is a `common.source.Source` with two functions. `role_of` looks at the start of a file and returns its *role*,
the name of its format or table. `read` passes the files to `Parser.entries`, which runs the `FileFormat` of each
role on all cores. A format yields one *entry* for each record: a dict of column values, with an `outcome` if it is not
a paper to keep (see `common.entries`). `read` then does any joins that the source needs, on DataFrames.
The docstring of `oag.etl.ingest` says what happens before and after.

To add a source, follow `arxiv.py`:

1. Write a function that turns one raw record into a dict with the keys of `PAPER_COLUMNS`, and return it through
   `validate_paper`. Clean the values with `oag.etl.normalize`, and raise `BadRecord(reason)` to reject the record.
2. Make a `FileFormat` from that function, with `common.json_pages.make_formats` for JSON or `XmlLayout` for XML.
3. Write `role_of` and `read`, and declare the `Source`.
4. Add it at the end of `catalogue.SOURCES`. `--source NAME=PATH` then works.
5. If its files could pass for another source's, add a pattern to `common.signatures`. If they come in numbered parts,
   add their names to `oag.etl.ingest.numbered_parts`.
6. Add its licence to `oag.graph.duckdb.about`, and describe its files in `docs/reference/source-formats.md`.
"""
