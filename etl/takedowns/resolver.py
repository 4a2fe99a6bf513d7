"""Finding the graph in which a `remove` line's subject can be seen whole."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction, Subject
from oag.etl.takedowns.resolving import Resolved, exact_fingerprint, resolve
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location


@dataclass
class Resolver:
    spark: SparkSession
    snapshots: Sequence[Snapshot]
    """The parent and its kept ancestors, newest first."""
    in_dumps: Collection[Subject]
    build_trial: Callable[[], Snapshot]
    """Links and merges this run's records with the subjects still among them."""
    scratch: Location

    @cached_property
    def _trial(self) -> Snapshot:
        return self.build_trial()

    def resolve(self, lines: Sequence[Correction], earlier: Sequence[Correction]) -> list[Resolved]:
        """Look each line up in the parent, then in the `earlier` takedowns, the dumps and the older snapshots."""
        found: dict[int, Resolved] = {}

        def unresolved() -> Iterator[tuple[int, Correction]]:
            return ((at, line) for at, line in enumerate(lines) if at not in found and not line.left.text)

        def search(snapshot: Snapshot, wanted: dict[int, Correction]) -> dict[int, Resolved]:
            resolved = resolve(self.spark, snapshot, list(wanted.values()), self.scratch)
            return {at: resolved[place] for place, at in enumerate(wanted) if place in resolved}

        for parent in self.snapshots[:1]:
            found |= search(parent, {at: line for at, line in unresolved() if line.new})
        for at, line in list(unresolved()):
            if known := next((old.fingerprint for old in earlier if old.covers(line.kind, line.left)), None):
                found[at] = Resolved(known)
        if unpublished := {at: line for at, line in unresolved() if (line.kind, line.left) in self.in_dumps}:
            for at, one in search(self._trial, unpublished).items():  # The trial's ids are not ours.
                found[at] = replace(one, fingerprint=replace(one.fingerprint, ids=frozenset()))
        for older in self.snapshots[1:]:
            found |= search(older, dict(unresolved()))
        return [found.get(at) or Resolved(exact_fingerprint(line, line.left)) for at, line in enumerate(lines)]
