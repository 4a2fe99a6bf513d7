"""Find and remove what a lake no longer needs, for `oag gc`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oag.errors import InputError
from oag.graph.lake import layout
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, check_removable, remove_tree, sorted_glob
from oag.graph.lake.losses import check_nothing_lost
from oag.graph.lake.models import current_model, finished_models, model_for_snapshot, trained_on
from oag.pipeline.parsed import parsed_dumps
from oag.pipeline.runs import recorded_runs

TOMBSTONE_FILES = (MANIFEST, layout.CORRECTIONS, layout.CORRECTIONS_STATE)
"""The files that remain of a published snapshot after it is removed."""


@dataclass(frozen=True)
class Garbage:
    """A folder that can be removed."""

    folder: Location
    reason: str
    """Why it is not needed, for display."""
    snapshot: Snapshot | None = None
    """Set if the folder is a published snapshot, of which `TOMBSTONE_FILES` remain."""

    @property
    def size(self) -> int:
        """The total size of the folder's files, in bytes."""
        return sum(file.stat().st_size for file in self.folder.rglob("*") if not file.is_dir())

    def remove(self) -> None:
        """Delete the folder. Of a published snapshot, keep a short manifest and the corrections.

        Manifests are dealt with first, so that a half-removed folder never looks complete.
        """
        for entry in (self.folder, *self.folder.rglob("*")):
            check_removable(entry)
        if self.snapshot is None:
            for manifest in (*self.folder.glob("*manifest.json"), *self.folder.glob(f"*/{MANIFEST}")):
                manifest.unlink()
            remove_tree(self.folder)
            return
        write_manifest(self.folder / MANIFEST, _tombstone(self.snapshot.manifest or {}))
        for entry in _removable_entries(self.snapshot):
            if entry.is_dir():
                remove_tree(entry)
            else:
                entry.unlink()


def needed_snapshots(lake: Lake, keep: int) -> dict[str, str]:
    """Return the name of each snapshot that must be kept, with the reason. `keep` is the number of recent ones."""
    check_nothing_lost(lake)
    lineage = [snapshot.name for snapshot in lake.kept_lineage(lake.published().name)]
    needed = dict.fromkeys(lineage[:keep], f"one of the last {keep}") | {lineage[0]: "current"}
    if model := current_model(lake):
        needed.setdefault(trained_on(model), "the current model was trained on it")
    elif (current := lake.current_model_name()) and lake.model(current).is_dir():
        raise InputError(f"{lake.model(current) / MANIFEST} is missing, though it is the current model's: restore it")
    newest_by_task: dict[str, str] = {}
    for name in lineage:
        for manifest in sorted_glob(lake.benchmarks(name), f"*/{MANIFEST}"):
            newest_by_task.setdefault(manifest.parent.name, name)
    for task, name in newest_by_task.items():
        needed.setdefault(name, f"it has the newest {task}")
    for snapshot in lake.history():  # Publishing may have been interrupted just before `CURRENT` was written.
        if (snapshot.manifest or {})["parent"] == lineage[0] and not lake.is_withdrawn(snapshot.name):
            needed.setdefault(snapshot.name, "about to be published")
    return needed


def find_garbage(lake: Lake, keep: int) -> Iterator[Garbage]:
    """Yield each folder that can be removed. Models and sets that users stored under their own names are left alone."""
    needed, published = needed_snapshots(lake, keep), {snapshot.name for snapshot in lake.history()}
    # The runs that have begun on the current snapshot, and may still be published.
    building = {run["snapshot"] for run in recorded_runs(lake) if run["parent"] == lake.current()} - published
    for part in ("shards", "benchmarks", "vectors", "web", "work"):
        for folder in _subfolders(lake.root / part):
            if folder.name not in {*needed, *building} and (part == "work" or folder.name in published):
                yield Garbage(folder, "its snapshot is not kept")
    models = _needed_models(lake, set(needed))
    for folder in _subfolders(lake.root / "models"):
        if folder.name not in models and is_stage_model(folder):
            yield Garbage(folder, "its snapshot is not kept" if (folder / MANIFEST).is_file() else "unfinished")
    parsed = _parsed_in_use(lake, building)
    yield from (Garbage(folder, "no longer used") for folder in _subfolders(lake.parsed) if folder not in parsed)
    yield from (Garbage(folder, "temporary") for folder in _subfolders(lake.scratch))
    # Published snapshots come last, because removing one writes a file, and the disk may have been full.
    snapshots = map(Snapshot, _subfolders(lake.root / "snapshots"))
    for snapshot in sorted(snapshots, key=lambda snapshot: snapshot.name in published):
        if snapshot.manifest is None and snapshot.name not in building:
            yield Garbage(snapshot.path, "a build that was never published")
        elif snapshot.manifest and snapshot.name not in needed and _removable_entries(snapshot):
            yield Garbage(snapshot.path, "withdrawn" if lake.is_withdrawn(snapshot.name) else "old", snapshot)


def is_stage_model(folder: Location) -> bool:
    """Return whether the model's folder has a name of the kind that the `pretrain` stage gives: SNAPSHOT-DIGEST."""
    return bool(re.fullmatch(r".+-[0-9a-f]{8}", folder.name))


def _needed_models(lake: Lake, snapshots: set[str]) -> set[str]:
    """Return the current model, the models of the kept snapshots, and those that a rollback to one would restore."""
    current = current_model(lake)
    names = {model["model"] for model in finished_models(lake) if model == current or trained_on(model) in snapshots}
    return names | {model["model"] for name in snapshots if (model := model_for_snapshot(lake, name))}


def _parsed_in_use(lake: Lake, building: set[str]) -> set[Location]:
    """Return the parsed dumps of the current snapshot, and of the snapshots that are being built."""
    ingests = [(lake.published().manifest or {})["ingest"]]
    ingests += [stage["result"] for name in building if (stage := read_manifest(lake.work(name) / "ingest.json"))]
    return {folder for ingest in ingests for folder in parsed_dumps(lake, ingest) if folder}


def _tombstone(manifest: Json) -> Json:
    """Return the short manifest of a removed snapshot. It omits the titles and names that are listed for review."""
    keys = ("snapshot", "parent", "published", "inputs", "dumps", "code", "purges")
    kept = {key: manifest[key] for key in keys if key in manifest}
    return kept | {"collected": now(), "merge": manifest["merge"], "check": {"accepted": manifest["check"]["accepted"]}}


def _removable_entries(snapshot: Snapshot) -> list[Location]:
    """List a snapshot's files and folders, except the files that remain as a record of a removed snapshot."""
    return [entry for entry in sorted_glob(snapshot.path, "*") if entry.name not in TOMBSTONE_FILES]


def _subfolders(parent: Location) -> list[Location]:
    return [entry for entry in sorted_glob(parent, "*") if entry.is_dir()]
