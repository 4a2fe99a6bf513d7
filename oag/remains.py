"""Where in a lake something that was taken down may remain. This reads manifests alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etl.corrections.in_force import inherited
from etl.corrections.lines import Correction, removals_of
from etl.corrections.stored import anonymised, load_corrections
from etl.takedowns.purge_marks import pending_in_parsed, pending_in_snapshot
from graph.inventory import UNFINISHED
from graph.lake import Lake, Snapshot
from graph.locations import Location, matching
from graph.models import finished_models, snapshots_read
from graph.rollback import withdrawn_since


@dataclass(frozen=True)
class Remains:
    folder: Location
    takedowns: Sequence[Correction]


def takedowns_in_force(lake: Lake) -> list[Correction]:
    current = lake.snapshot(name) if (name := lake.current()) else None
    return removals_of(inherited(current, withdrawn_since(lake)))


def unfinished_purge(snapshot: Snapshot) -> Location:
    return snapshot.path / UNFINISHED / "purge"


def in_parsed(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    for folder in matching(lake.parsed, "*"):
        if pending := pending_in_parsed(folder, takedowns):
            yield Remains(folder, pending)


def in_snapshots(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Published or not. Of one that `oag gc` removed, only the corrections are left, which may hold a name."""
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
    """A model cannot be purged. It is free of a takedown only if every snapshot that it read is known to have been."""
    for model in finished_models(lake):
        read = {
            str(line) for name in snapshots_read(lake, model) for line in _once_held(lake.snapshot(name), takedowns)
        }
        if read:
            yield Remains(lake.model(model["model"]), [line for line in takedowns if str(line) in read])


def _once_held(snapshot: Snapshot, takedowns: Sequence[Correction]) -> list[Correction]:
    purged = {name for purge in (snapshot.manifest or {}).get("purges", {}).values() for name in purge["held"]}
    return pending_in_snapshot(snapshot.path, takedowns) + [line for line in takedowns if str(line) in purged]


def _sides(lines: Sequence[Correction]) -> list[str]:
    return [str(one) for line in lines for side in line.sides for one in (side, *side.members)]
