"""Check a snapshot's files, and those of its shards, benchmark sets and models, against their checksums."""

from collections.abc import Iterator
from dataclasses import dataclass

from oag.graph.lake.inventory import TaskRunner, check_inventory
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.graph.lake.models import current_model, finished_models, trained_on


@dataclass(frozen=True)
class Finding:
    """The result of verifying one folder. The folder is intact if there are no `faults`."""

    folder: Location
    method: str
    """How the folder was checked, for display."""
    faults: list[str]


def verify_snapshot(lake: Lake, snapshot: Snapshot, run_tasks: TaskRunner | None = None) -> Iterator[Finding]:
    """Verify the snapshot's folder, and each finished output that was made from the snapshot."""
    is_current, current = snapshot.name == lake.current(), current_model(lake)
    benchmark_manifests = sorted_glob(lake.benchmarks(snapshot.name), f"*/{MANIFEST}")
    manifests = [lake.shards(snapshot.name) / SHARD_MANIFEST, *benchmark_manifests]
    folders = [snapshot.path, *(file.parent for file in manifests if read_manifest(file))]
    for model in finished_models(lake):
        if trained_on(model) == snapshot.name or (is_current and model == current):
            folders.append(lake.model(model["model"]))
    for folder in folders:
        yield Finding(folder, "checksums", check_inventory(folder, run_tasks))
    if is_current and current is None and lake.model_pointer.is_file():
        yield Finding(lake.model_pointer, "name", ["it names no finished model"])
