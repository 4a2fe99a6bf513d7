"""Resolve a `remove` line: go from the one side that it names to a fingerprint of the whole entity.

That needs a linked graph which contains the subject. `Resolver` chooses one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from oag.etl.corrections.fingerprint import Fingerprint, Trait, id_digests, quote_digest
from oag.etl.corrections.lines import Correction, KindAndSide, Problem, Side, covering_lines, problem_at, raise_problems
from oag.etl.corrections.lookup import IdGroups, Lookup
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.institutions.items import stable_name
from oag.etl.link.institutions.readings import readings_of_text
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.matcher import SNAPSHOT_RULES
from oag.etl.takedowns.published import published_records
from oag.etl.takedowns.search import search_once
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import NAME_LINKED_KINDS, RECORD_LINKED_KINDS

MAX_AUTHORS_PER_ID = 5
"""A source's author id that is spread over more authors lumps namesakes together, and names no single person."""


@dataclass(frozen=True)
class Resolution:
    """The fingerprint of what one `remove` line takes down, and the other authors who have the same name."""

    fingerprint: Fingerprint
    namesakes: list[str] = field(default_factory=list)
    """One mention of each other author whose name matches."""


def exact_fingerprint(line: Correction, *sides: Side) -> Fingerprint:
    """Return a takedown's fingerprint (its hashed facts) that matches only the ids and texts in `sides`."""
    digests, members = {side.digest for side in sides}, set()
    for side in sides:
        if side.text:
            digests |= {stable_hash(trait, fold(side.text)) for trait in (Trait.RAW_NAME, Trait.BLOCKING_KEY)}
            readings = readings_of_text(side.text) if line.kind == "affiliation" else ()
            digests.add(quote_digest(side.text))
            members |= {(line.kind, name) for name in (f"text:{fold(side.text)}", *map(stable_name, readings))}
        elif side.position and line.action == "drop":
            digests |= {stable_hash(Trait.ID, side), stable_hash(Trait.BLOCKING_KEY, side.record)}
            digests.add(quote_digest(side.source_id or ""))
        elif side.source and not side.position:
            digests |= set(id_digests(str(side)))
            members |= {(line.kind, str(side))} if line.kind != "author" else set()
    return Fingerprint(frozenset(digests), members=frozenset(members))


def with_exact_fallback(line: Correction) -> Correction:
    """Return the line if it has a fingerprint, and otherwise a `drop` line for exactly what it names.

    The lines in a snapshot of release 8b17508 have no fingerprint.
    """
    if line.fingerprint:
        return line
    dropped = replace(line, action="drop")
    return replace(dropped, fingerprint=exact_fingerprint(dropped, line.left))


def resolve_in_snapshot(
    spark: SparkSession, snapshot: Snapshot, lines: Mapping[int, Correction], scratch: Location
) -> dict[int, Resolution]:
    """Look up what each `remove` line names in the snapshot, and fingerprint its ids, titles and names.

    The results have the same keys as their lines. A line that names nothing in the snapshot has none.
    """
    lookup = Lookup(snapshot)
    lookup.prefetch((line.kind, line.left) for line in lines.values())
    named = {index: ids for index, line in lines.items() if (ids := lookup.ids(line.kind, line.left))}
    problems: list[Problem] = []
    for index, ids in named.items():
        if (line := lines[index]).new and line.kind == "author" and len(ids) > MAX_AUTHORS_PER_ID:
            advice = "name the person by an author_id, or by a mention such as source:source_id#position"
            problems.append(problem_at(line, f"{line.left} is the id of {len(ids):,} different authors: {advice}"))
    raise_problems(problems)
    fingerprints: dict[int, Fingerprint] = {}
    for kind in {lines[index].kind for index in named}:
        fingerprints |= _entity_fingerprints(lookup, kind, lines, {i: named[i] for i in named if lines[i].kind == kind})
    resolved = {index: replace(lines[index], fingerprint=fingerprints[index]) for index in named}
    searched = {index: line for index, line in resolved.items() if line.kind in RECORD_LINKED_KINDS}
    namesakes = defaultdict[int, list[str]](list)
    if searched:
        records, extended = published_records(spark, snapshot, scratch / "records"), list(searched.values())
        for _ in range(2):  # The first pass learns the titles and names, and the second finds their look-alikes.
            extended, matches = search_once(records, extended, scratch / "matches", SNAPSHOT_RULES)
        resolved |= dict(zip(searched, extended, strict=True))
        lookalikes = matches.where("position IS NOT NULL AND NOT is_removed").groupBy("takedown", "id")
        first_mentions = lookalikes.agg(F.expr("min(source || ':' || source_id || '#' || string(position))"))
        indexes = list(searched)
        for takedown, _, mention in first_mentions.collect():
            namesakes[indexes[takedown]].append(mention)
    return {i: Resolution(line.facts, sorted(namesakes[i])) for i, line in resolved.items()}


def _entity_fingerprints(
    lookup: Lookup, kind: str, lines: Mapping[int, Correction], named: IdGroups
) -> dict[int, Fingerprint]:
    """Start takedowns' fingerprints with their graph ids and source ids, and a venue's or institution's names.

    `named` has the graph ids that each line of this kind names. For a paper, its other versions and errata are added.
    """
    groups = lookup.versions(named) if kind == "paper" else named
    own_ids, shared_ids = lookup.source_ids(kind, groups)
    names = lookup.names(kind, groups) if kind in NAME_LINKED_KINDS else {}
    fingerprints, merged_ids = {}, lookup.merged_ids(groups)
    for index, ids in groups.items():
        sides = [*own_ids[index], *names.get(index, ())]
        digests = {stable_hash(Trait.FLAG, "orcid") for side in sides if side.source == "orcid"}
        digests |= {Side(id=old_id).digest for old_id in merged_ids[index]}  # Earlier lines may use these.
        if kind == "author":
            digests |= {stable_hash(Trait.SHARED_ID, side) for side in shared_ids[index]}
        exact = exact_fingerprint(lines[index], lines[index].left, *sides)
        fingerprints[index] = exact | Fingerprint(frozenset(digests), frozenset(ids))
    return fingerprints


@dataclass
class Resolver:
    """Finds the entity that each `remove` line names, and describes it by a fingerprint of hashed ids and names.

    A subject that is in the dumps but in no snapshot needs a *trial snapshot*, which is built once and never published.
    """

    spark: SparkSession
    snapshots: Sequence[Snapshot]
    """The parent and its kept ancestors, newest first."""
    in_dumps: Collection[KindAndSide]
    """The sides that occur in this run's records."""
    build_trial: Callable[[], Snapshot]
    """Links and merges this run's records with the subjects still in them."""
    scratch: Location

    @cached_property
    def _trial_snapshot(self) -> Snapshot:
        """An unpublished snapshot of this run's records, before the new takedowns. It is built on first use."""
        return self.build_trial()

    def resolve(self, lines: Sequence[Correction], earlier: Sequence[Correction]) -> list[Resolution]:
        """Find the entity that each `remove` line names, and return their fingerprints in the order of the lines.

        A line is looked up in the parent, then in the `earlier` takedowns, then in this run's dumps, and then in the
        older snapshots. A `text:` side, or a side that is found nowhere, stands only for itself.
        """
        results: dict[int, Resolution] = {}

        def unresolved() -> Iterator[tuple[int, Correction]]:
            """Yield (index, line) for the lines that have no result yet, except those that name a `text:`."""
            return ((index, line) for index, line in enumerate(lines) if index not in results and not line.left.text)

        def search(snapshot: Snapshot, pending: dict[int, Correction]) -> dict[int, Resolution]:
            return resolve_in_snapshot(self.spark, snapshot, pending, self.scratch)

        for parent in self.snapshots[:1]:
            results |= search(parent, {index: line for index, line in unresolved() if line.new})
        covering = covering_lines(((line.kind, line.left) for _, line in unresolved()), earlier)
        for index, line in list(unresolved()):
            if fingerprint := next((old.fingerprint for old in covering.get((line.kind, line.left), ())), None):
                results[index] = Resolution(fingerprint)
        if unpublished := {index: line for index, line in unresolved() if (line.kind, line.left) in self.in_dumps}:
            for index, result in search(self._trial_snapshot, unpublished).items():
                # The ids of a trial snapshot mean nothing in the lake.
                results[index] = replace(result, fingerprint=replace(result.fingerprint, ids=frozenset()))
        for older in self.snapshots[1:]:
            results |= search(older, dict(unresolved()))
        return [results.get(i) or Resolution(exact_fingerprint(line, line.left)) for i, line in enumerate(lines)]
