"""The columns that all entries share, and the checks that every paper must pass.

An *entry* is one item that was read from a file: a paper, a broken record, a deletion notice, a header, or a row of
another table. Every entry ends with one outcome, such as `accepted` or `rejected`, so the counts add up.

The outcome `not_a_paper` is for valid items that are not papers. A *tombstone* is an entry with a source id and an
outcome such as `deleted`, which removes the older versions of that paper.
"""

from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.records import MAX_AUTHORS, RECORDS
from oag.graph.schema.tables import INT, LONG, TEXT

UNREADABLE = "unreadable"
"""The outcome of an extra entry that reports a file that could not be read. Its `reason` is the error message."""
ENDS_IN_MID_RECORD = "ends_in_mid_record"
"""The reason of an extra rejected entry that marks its file as truncated. The ingest stage does not count it."""
ENTRY_COLUMNS = [("file", INT), ("line", LONG), ("outcome", TEXT), ("reason", TEXT), ("raw", TEXT)]
"""The columns of every entry.

`file` is an index into the dump's files. `outcome` is null while the entry is still a candidate record. `reason` and
`raw` say why an entry was rejected, and what its text was.
"""
PAPER_COLUMNS = [(column.name, column.type) for column in RECORDS.columns[3:]] + [("version", TEXT)]
"""The columns of a record from `source_id` on, and a `version` that sorts as text, with the newest last."""
ENTRY_NAMES = [name for name, _ in ENTRY_COLUMNS]
PAPER_NAMES = [name for name, _ in PAPER_COLUMNS]


def validate_paper(paper: Entry) -> Entry:
    """Return a parsed paper without its empty lists. Raise `BadRecord` unless it has an id, and a title or a DOI."""
    if paper.get("source_id") is None:
        raise BadRecord("missing_id")
    if paper.get("title") is None and paper.get("doi") is None:
        raise BadRecord("missing_title")
    for author in paper.get("authors") or ():
        if author["position"] > MAX_AUTHORS:
            raise BadRecord("too_many_authors")
    if [] in paper.values():
        return {column: value for column, value in paper.items() if value or value != []}
    return paper
