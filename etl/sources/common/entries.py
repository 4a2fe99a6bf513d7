"""Entries: everything that a file holds, good or bad, with the place where it stood."""

from oag.etl.normalize.values import BadRecord, Entry
from oag.etl.records import MAX_AUTHORS, RECORDS
from oag.graph.schema.tables import INT, LONG, TEXT

UNREADABLE = "unreadable"
ENDS_IN_MID_RECORD = "ends_in_mid_record"
"""The reason of an extra rejected entry that stands for its file, and for no record. Ingest takes it out."""
PLACE = [("file", INT), ("line", LONG), ("outcome", TEXT), ("reason", TEXT), ("raw", TEXT)]
"""`file` indexes the source's files. `outcome` is null for an entry that is still a candidate."""
PAPER = [(column.name, column.type) for column in RECORDS.columns[3:]] + [("version", TEXT)]


def checked(paper: Entry) -> Entry:
    """A paper must be addressable, and have something to be known by."""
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
