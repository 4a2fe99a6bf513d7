"""Find the folders of a lake in which the subject of a takedown may remain. This reads only manifests.

A takedown's *subject* is the paper, person, venue or institution that it removes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from oag.etl.corrections.journal import scrubbed_entries
from oag.etl.corrections.lines import Correction, removals_of
from oag.etl.corrections.stored import current_corrections, erased_values, load_corrections, masked_sides
from oag.etl.takedowns.purge_marks import pending_in_parsed, pending_in_snapshot, pending_takedowns, takedown_marks
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import Location, sorted_glob
from oag.graph.lake.models import current_model, finished_models, snapshots_read
from oag.progress import info


@dataclass(frozen=True)
class Remains:
    """A folder that may still contain taken-down data, and the takedowns concerned."""

    folder: Location
    takedowns: Sequence[Correction]


def takedowns_in_force(lake: Lake) -> list[Correction]:
    """Return the lake's `remove` corrections that the next build would inherit."""
    return removals_of(current_corrections(lake))


def warn_of_unresolved(takedowns: Sequence[Correction]) -> None:
    """Warn that a new build is needed if release 8b17508 stored a takedown, since it removed only the named record."""
    if not all(line.fingerprint for line in takedowns):
        info("An earlier release removed only the record that a `remove` line names: build again, to remove the rest.")


def purge_plan_folder(snapshot: Snapshot) -> Location:
    """Return the folder in which a purge of the snapshot keeps its plan while it runs."""
    return snapshot.path / UNFINISHED / "purge"


def in_parsed_dumps(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Yield the parsed dumps that have not been purged of all the takedowns."""
    for folder in sorted_glob(lake.parsed, "*"):
        if pending := pending_in_parsed(folder, takedowns):
            yield Remains(folder, pending)


def in_snapshots(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Yield each snapshot, published or not, that may still contain taken-down data, with the takedowns concerned.

    A snapshot whose tables `oag gc` removed still has its corrections, which may contain a person's name or a value.
    """
    for snapshot in map(Snapshot, sorted_glob(lake.root / "snapshots", "*")):
        if snapshot.is_collected:
            lines = load_corrections(snapshot.path)
            naming = set(chain(*masked_sides(lines, takedowns).values(), *erased_values(lines, takedowns).values()))
            pending = [line for line in takedowns if line in naming]
        elif purge_plan_folder(snapshot).is_dir():
            pending = list(takedowns)
        else:
            pending = pending_in_snapshot(snapshot.path, takedowns)
        if not snapshot.manifest:  # An unfinished build keeps its corrections in the link stage's folder.
            pending = pending_in_snapshot(lake.work(snapshot.name) / "link", pending)
        if pending:
            yield Remains(snapshot.path, pending)


def in_decisions(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Yield the journal of decisions, if it has a reason, a value or a name that is about a removed subject."""
    found = scrubbed_entries(Journal(lake.decisions).entries(), takedowns) if takedowns else []
    if concerned := {line for _, lines in found for line in lines}:
        yield Remains(lake.decisions, [line for line in takedowns if line in concerned])


def in_derived_folders(lake: Lake, snapshots: Sequence[Remains]) -> Iterator[Remains]:
    """Yield the folders that were derived from the `snapshots`, which may share their taken-down data."""
    for remains in snapshots:
        name = remains.folder.name
        for folder in (*lake.derived_folders(name), lake.work(name)):
            if folder.is_dir():
                yield Remains(folder, remains.takedowns)


def in_labels(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Yield the batches of items to label, and the sets exported from them, that quote the subject of a takedown."""
    if takedowns and lake.labels.is_dir():
        from oag.labelling.purging import find_remains

        yield from (Remains(items.folder, items.takedowns) for items in find_remains(lake, takedowns))


def in_models(lake: Lake, takedowns: Sequence[Correction]) -> Iterator[Remains]:
    """Yield each model that may have been trained on taken-down data, with the takedowns concerned."""
    for model in finished_models(lake):
        if trained_on := takedowns_trained_on(lake, model, takedowns):
            yield Remains(lake.model(model["model"]), trained_on)


def takedowns_trained_on(lake: Lake, model: Json, takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns whose removed data the model may have been trained on."""
    later = pending_takedowns(model.get("takedowns", {}), takedowns)  # Those not yet applied when it was trained.
    snapshots = map(lake.snapshot, snapshots_read(lake, model))
    contained = {str(line) for snapshot in snapshots for line in _ever_contained(snapshot, later)}
    return [line for line in later if str(line) in contained]


def training_history(lake: Lake, snapshot: Snapshot, continued: Json | None) -> Json:
    """Return entries for a new model's manifest: the snapshots it is trained on, and the takedowns that they respect.

    `continued` is the manifest of the model from which its training starts, if any.
    """
    applied = removals_of(load_corrections(snapshot.path))
    trained_on = set(takedowns_trained_on(lake, continued, applied) if continued else ())
    return {
        "snapshots_read": [*(snapshots_read(lake, continued) if continued else ()), snapshot.name],
        "takedowns": takedown_marks([line for line in applied if line not in trained_on]),
    }


def warn_of_remains(lake: Lake) -> None:
    """Warn of unresolved takedowns, and of a current model that may have been trained on removed data."""
    takedowns, model = takedowns_in_force(lake), current_model(lake)
    warn_of_unresolved(takedowns)
    if model and takedowns_trained_on(lake, model, takedowns):
        info("The current model may have read data that has since been taken down: see `oag takedowns`.")


def _ever_contained(snapshot: Snapshot, takedowns: Sequence[Correction]) -> list[Correction]:
    """Return the takedowns whose removed data the snapshot may contain, or did contain before a purge."""
    # A purge's `held` lists the takedowns whose subjects it found.
    purged = {name for purge in (snapshot.manifest or {}).get("purges", {}).values() for name in purge["held"]}
    return pending_in_snapshot(snapshot.path, takedowns) + [line for line in takedowns if str(line) in purged]
