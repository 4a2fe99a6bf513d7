"""The reader for DBLP's XML dump.

`source.read` is the entry point. `xml_file.parse_record` turns each XML record into an entry, and `source` then
replaces each author's name-based id with the id of the person. `oag.etl.ingest.stage` stores the result.
"""
