"""The ingest stage, which finds the files of a dump, checks that they are complete, and parses them into records.

One record takes this path:

1. `dumps.find_dumps` lists the files under the user's paths. It asks the source for each file's *role*: the name of the
   format or table that the file is in. A file without a role is ignored.
2. `stage.ingest` hands the files to the source's `read` function, in `oag.etl.sources`. A `Parser` turns every
   record, broken or not, into an *entry*: a row with the file, the line and the parsed values. The entries are written
   to `entries/`.
3. `deduplication.deduplicate` keeps the newest version of each source id, and gives it the integer key `record`.
4. `stage.ingest` writes the accepted entries to `records/`, which the link stage reads, and the broken ones to
   `rejects/`. It returns the *record counts*: for each file, the number of entries with each outcome.
5. The pipeline stops if `stage.check_reject_share` finds too many rejects, or if `completeness` finds that a part of
   the dump is missing.

All three folders are in the dump's own folder under `parsed/` in the lake.

`completeness` draws on `numbered_parts`, `manifests`, `truncation` and `file_names`. `plan` estimates the cost of a
build for `oag plan`. `listing_cache` remembers what is in each archive.
This package imports `oag.etl.sources`, and never the reverse.
"""
