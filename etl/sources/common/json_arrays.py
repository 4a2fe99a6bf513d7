"""Read JSON arrays of papers, authors and venues, recovering from broken records."""

from oag.etl.io.json_records import JsonLayout

_LAYOUT = JsonLayout(record_keys=("title", "n_pubs", "mid", "displayname"))
"""A paper, or a record in a file of authors or venues, has one of these keys. An object nested in one has none."""
read_records = _LAYOUT.read_records
last_boundary = _LAYOUT.last_boundary
record_end = _LAYOUT.record_end
