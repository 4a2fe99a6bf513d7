"""Where in a lake something that was taken down may remain. This reads manifests alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oag.etl.corrections.in_force import inherited
from oag.etl.corrections.lines import Correction, removals_of
from oag.etl.corrections.stored import anonymised, load_corrections
from oag.etl.takedowns.purge_marks import marks_of, pending_in_parsed, pending_in_snapshot, unmarked
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import Location, matching
from oag.graph.lake.models import current_model, finished_models, snapshots_read
from oag.graph.lake.rollback import withdrawn_since
from oag.progress import note


@dataclass(frozen=True)
class Remains:
    folder: Location
    takedowns: Sequence[Correction]


def takedowns_in_force(lake: Lake) -> list[Correction]:
    current = lake.snapshot(name) if (name := lake.current()) else None
    return removals_of(inherited(current, withdrawn_since(lake)))


def warn_of_unresolved(takedowns: Sequence[Correction]) -> None:
    if not all(line.fingerprint for line in takedowns):
        note("An earlier release took out only the record that a `remove` line names: build again, to remove the rest.")


def unfinished_purge(snapshot: Snapshot) -> Location:
    return snapshot.path / UNFINISHED / "purge"


def in_parsed(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    for folder in matching(lake.parsed, "*"):
        if pending := pending_in_parsed(folder, takedowns):
            yield Remains(folder, pending)


def in_snapshots(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """The snapshots, published or not. One that `oag gc` removed still has its corrections, which may hold a name."""
    for snapshot in map(Snapshot, matching(lake.root / "snapshots", "*")):
        if snapshot.is_collected:
            own = load_corrections(snapshot.path)
            pending = [line for line in takedowns if _sides(anonymised(own, [line])) != _sides(own)]
        elif unfinished_purge(snapshot).is_dir():
            pending = list(takedowns)
        else:
            pending = pending_in_snapshot(snapshot.path, takedowns)
        if not snapshot.manifest:
            pending = pending_in_snapshot(lake.work(snapshot.name) / "link", pending)
        if pending:
            yield Remains(snapshot.path, pending)


def in_products(lake: Lake, snapshots: Sequence[Remains]) -> Iterator[Remains]:
    """What was made from those snapshots."""
    for one in snapshots:
        for folder in (lake.shards(one.folder.name), lake.benchmarks(one.folder.name), lake.work(one.folder.name)):
            if folder.is_dir():
                yield Remains(folder, one.takedowns)


def in_models(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    for model in finished_models(lake):
        if read := read_by(lake, model, takedowns):
            yield Remains(lake.model(model["model"]), read)


def read_by(lake: Lake, model: Json, takedowns: Sequence[Correction]) -> list[Correction]:
    """The takedowns whose subjects may have been in the model's training data."""
    later = unmarked(model.get("takedowns", {}), takedowns)
    held = {str(line) for name in snapshots_read(lake, model) for line in _once_held(lake.snapshot(name), later)}
    return [line for line in later if str(line) in held]


def lineage_of_model(lake: Lake, snapshot: Snapshot, continued: Json | None) -> Json:
    """For the manifest of a new model: the snapshots that it has read, and the takedowns that it is free of."""
    obeyed = removals_of(load_corrections(snapshot.path))
    read = read_by(lake, continued, obeyed) if continued else []
    return {
        "snapshots_read": [*(snapshots_read(lake, continued) if continued else ()), snapshot.name],
        "takedowns": marks_of([line for line in obeyed if line not in read]),
    }


def warn_of_remains(lake: Lake) -> None:
    """Warn of unresolved takedowns, and of a current model that may have read a removed paper or person."""
    takedowns, model = takedowns_in_force(lake), current_model(lake)
    warn_of_unresolved(takedowns)
    if model and read_by(lake, model, takedowns):
        note("The current model may have read what was since taken down: see `oag takedowns`.")


def _once_held(snapshot: Snapshot, takedowns: Sequence[Correction]) -> list[Correction]:
    purged = {name for purge in (snapshot.manifest or {}).get("purges", {}).values() for name in purge["held"]}
    return pending_in_snapshot(snapshot.path, takedowns) + [line for line in takedowns if str(line) in purged]


def _sides(lines: Sequence[Correction]) -> list[str]:
    return [str(one) for line in lines for side in line.sides for one in (side, *side.members)]
