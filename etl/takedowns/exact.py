"""Match subjects by an exact id or text.

This serves all `drop` lines, and `remove` lines for venues and institutions.
"""

from collections.abc import Iterator

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.records import Match, Record, Row


def record_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match if the record has the id that a `drop` line names. `subject` is that line's fingerprint."""
    if subject.has(Trait.ID, record.id):
        yield Match(True, set())


def mention_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match for each author of the record whose position or author id a `drop` line names."""
    for mention in record.byline:
        side = f"{record.id}#{mention.position}"
        if subject.has_any(Trait.ID, (side, f"{mention.source}:{mention.row.get('source_id')}")):
            yield Match(True, {stable_hash(Trait.SIDE, side)}, mention.position)


def venue_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match if the record's venue has an id or a name of the venue that was taken down (`subject`)."""
    if record.row["venue"] and is_subject(subject, record.row["source"], record.row["venue"]):
        yield Match(True, set())


def affiliation_matches(subject: Fingerprint, record: Record) -> Iterator[Match]:
    """Yield a match if any author of the record has the institution that was taken down (`subject`)."""
    if any(without_affiliations(subject, mention.source, mention.row) != mention.row for mention in record.byline):
        yield Match(True, set())


def is_subject(subject: Fingerprint, source: str, entry: Row) -> bool:
    """Whether `entry`, a record's venue or an author's affiliation, has an id or a name that was taken down."""
    ids = (f"{source}:{entry.get('source_id')}", f"ror:{entry.get('ror')}")
    names = (fold(entry.get(column)) for column in ("printed", "name"))
    return subject.has_any(Trait.ID, ids) or subject.has_any(Trait.RAW_NAME, names)


def without_affiliations(subject: Fingerprint, source: str, author: Row) -> Row:
    """Return the author's row without the affiliations that name the institution that was taken down (`subject`)."""
    changes: Row = {}
    if affiliations := author.get("affiliations"):
        changes["affiliations"] = [entry for entry in affiliations if not is_subject(subject, source, entry)] or None
    if subject.has_any(Trait.RAW_NAME, map(fold, author.get("profile_affiliations") or ())):
        changes["profile_affiliations"] = None
    return author | changes
