"""From the one side that a line names to the fingerprint of the whole paper, person, venue or institution."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Fingerprint, Trait, id_digests, quote_digest
from oag.etl.corrections.lines import Correction, Problem, Side, problem, refuse
from oag.etl.corrections.lookup import Lookup
from oag.etl.link.institutions.items import lasting_name
from oag.etl.link.institutions.readings import read_text
from oag.etl.normalize.folding import fold, key
from oag.etl.takedowns.matcher import LOOKALIKE_RULES
from oag.etl.takedowns.published import published_records
from oag.etl.takedowns.search import search_once
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location

MOST_PEOPLE = 5
"""A source's author id that is spread over more of our authors lumps namesakes together, and names no one person."""


@dataclass(frozen=True)
class Resolved:
    fingerprint: Fingerprint
    namesakes: list[str] = field(default_factory=list)
    """A mention of each other author whose name fits."""


def exact_fingerprint(line: Correction, *sides: Side) -> Fingerprint:
    """Of just these ids and strings."""
    digests, members = {side.digest for side in sides}, set()
    for side in sides:
        if side.text:
            digests |= {key(trait, fold(side.text)) for trait in (Trait.PRINTED, Trait.BLOCKING_KEY)}
            readings = read_text(side.text) if line.kind == "affiliation" else ()
            digests.add(quote_digest(side.text))
            members |= {(line.kind, name) for name in (f"text:{fold(side.text)}", *map(lasting_name, readings))}
        elif side.position and line.action == "drop":
            digests |= {key(Trait.ID, side), key(Trait.BLOCKING_KEY, side.record), quote_digest(side.source_id or "")}
        elif side.source and not side.position:
            digests |= set(id_digests(str(side)))
            members |= {(line.kind, str(side))} if line.kind != "author" else set()
    return Fingerprint(frozenset(digests), members=frozenset(members))


def at_least_exact(line: Correction) -> Correction:
    """A line that no build has resolved, as in a snapshot of the first release, removes just what it names."""
    if line.fingerprint:
        return line
    dropped = replace(line, action="drop")
    return replace(dropped, fingerprint=exact_fingerprint(dropped, line.left))


def resolve(
    spark: SparkSession, snapshot: Snapshot, lines: Sequence[Correction], scratch: Location
) -> dict[int, Resolved]:
    """For the place of each `remove` line whose left side is in the snapshot, all that the snapshot knows of it."""
    lookup, seeded = Lookup(snapshot), {}
    problems: list[Problem] = []
    for at, line in enumerate(lines):
        if ids := lookup.ids(line.kind, line.left):
            seeded[at] = replace(line, fingerprint=_seed(lookup, line, ids))
        if line.new and line.kind == "author" and len(ids) > MOST_PEOPLE:
            advice = "name the person by an author_id, or by a mention such as source:source_id#position"
            problems.append(problem(line, f"{line.left} is the id of {len(ids):,} different authors: {advice}"))
    refuse(problems)
    searched = {at: line for at, line in seeded.items() if line.kind in ("paper", "author")}
    namesakes = defaultdict[int, dict[int, str]](dict)
    if searched:
        records, found = published_records(spark, snapshot, scratch / "records"), list(searched.values())
        for _ in ("the subjects", "their look-alikes"):
            found, matches = search_once(records, found, scratch / "matches", LOOKALIKE_RULES)
        seeded |= dict(zip(searched, found, strict=True))
        others = matches.sql("""
            SELECT takedown, id, min(source || ':' || source_id || '#' || position) AS mention FROM piece
            WHERE position NOTNULL AND NOT is_removed GROUP BY ALL
        """)
        for row in others.collect().to_pylist():
            namesakes[list(searched)[row["takedown"]]][row["id"]] = row["mention"]
    return {
        at: Resolved(line.fingerprint or Fingerprint(), sorted(namesakes[at].values())) for at, line in seeded.items()
    }


def _seed(lookup: Lookup, line: Correction, ids: list[int]) -> Fingerprint:
    ids = lookup.versions(ids) if line.kind == "paper" else ids
    sides = lookup.source_ids(line.kind, ids)
    sides += lookup.names(line.kind, ids) if line.kind in ("venue", "affiliation") else []
    digests = {key(Trait.HAS, "orcid") for side in sides if side.source == "orcid"}
    if line.kind == "author":
        digests |= {key(Trait.SHARED_ID, side) for side in lookup.shared_source_ids(line.kind, ids)}
    return exact_fingerprint(line, line.left, *sides) | Fingerprint(frozenset(digests), frozenset(ids))
