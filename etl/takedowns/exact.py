"""What is removed by its exact id or text alone: all that a `drop` line names, and venues and institutions."""

from collections.abc import Iterator

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.normalize.folding import fold, key
from oag.etl.takedowns.records import Match, Record, Row


def record_matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    if known.has(Trait.ID, record.name):
        yield Match(True, set())


def mention_matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    for mention in record.byline:
        place = f"{record.name}#{mention.position}"
        if known.has_any(Trait.ID, (place, f"{mention.source}:{mention.row.get('source_id')}")):
            yield Match(True, {key(Trait.SIDE, place)}, mention.position)


def venue_matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    if record.row["venue"] and is_named(known, record.row["source"], record.row["venue"]):
        yield Match(True, set())


def affiliation_matches(known: Fingerprint, record: Record) -> Iterator[Match]:
    if any(unaffiliated(known, mention.source, mention.row) != mention.row for mention in record.byline):
        yield Match(True, set())


def is_named(known: Fingerprint, source: str, place: Row) -> bool:
    """Of a record's venue, or one of an author's affiliations."""
    ids = (f"{source}:{place.get('source_id')}", f"ror:{place.get('ror')}")
    printed = (fold(place.get(column)) for column in ("printed", "name"))
    return known.has_any(Trait.ID, ids) or known.has_any(Trait.PRINTED, printed)


def unaffiliated(known: Fingerprint, source: str, author: Row) -> Row:
    """The author without the removed affiliations."""
    changes: Row = {}
    if places := author.get("affiliations"):
        changes["affiliations"] = [place for place in places if not is_named(known, source, place)] or None
    if known.has_any(Trait.PRINTED, map(fold, author.get("profile_affiliations") or ())):
        changes["profile_affiliations"] = None
    return author | changes
