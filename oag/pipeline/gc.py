"""What a lake no longer needs, and removing it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oag.graph.lake.layout import (
    CORRECTIONS,
    CORRECTIONS_STATE,
    MANIFEST,
    Json,
    Lake,
    Snapshot,
    now,
    read_manifest,
    write_manifest,
)
from oag.graph.lake.locations import Location, matching, remove_tree
from oag.graph.lake.models import current_model, finished_models, model_for, trained_on
from oag.pipeline.parsed import parsed_dumps
from oag.pipeline.runs import RUN

KEPT_OF_A_SNAPSHOT = (MANIFEST, CORRECTIONS, CORRECTIONS_STATE)


@dataclass(frozen=True)
class Garbage:
    folder: Location
    what: str
    snapshot: Snapshot | None = None
    """A published one, of which a little stays."""

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*") if not file.is_dir())

    def remove(self) -> None:
        """The manifest goes first, so that what is half removed is never taken for whole."""
        if self.snapshot is None:
            for manifest in (*self.folder.glob("*manifest.json"), *self.folder.glob(f"*/{MANIFEST}")):
                manifest.unlink()
            remove_tree(self.folder)
            return
        write_manifest(self.folder / MANIFEST, _tombstone(self.snapshot.manifest or {}))
        for entry in _leftovers(self.snapshot):
            if entry.is_dir():
                remove_tree(entry)
            else:
                entry.unlink()


def needed_snapshots(lake: Lake, keep: int) -> dict[str, str]:
    """Each with the reason."""
    lineage = [one.name for one in lake.kept_lineage(lake.published().name)]
    needed = dict.fromkeys(lineage[:keep], f"one of the last {keep}") | {lineage[0]: "current"}
    if model := current_model(lake):
        needed.setdefault(trained_on(model), "the current model learnt from it")
    tasks: dict[str, str] = {}
    for name in lineage:
        for card in matching(lake.benchmarks(name), f"*/{MANIFEST}"):
            needed.setdefault(tasks.setdefault(card.parent.name, name), f"it has the newest {card.parent.name}")
    for one in lake.history():
        if one.name not in lineage and (one.manifest or {})["parent"] == lineage[0] and not lake.is_withdrawn(one.name):
            needed.setdefault(one.name, "about to be published")
    return needed


def garbage(lake: Lake, keep: int) -> Iterator[Garbage]:
    """A model or a set that a user put in the lake, under a name of their own, is never among it."""
    needed, model = needed_snapshots(lake, keep), current_model(lake)
    begun = [read_manifest(file) or {} for file in matching(lake.root / "work", f"*/{RUN}")]
    building = {run["snapshot"] for run in begun if run["parent"] == lake.current()}
    published = {one.name for one in lake.history()}
    building -= published
    for part in ("shards", "benchmarks", "work"):
        for folder in _folders(lake.root / part):
            if folder.name not in {*needed, *building} and (part == "work" or folder.name in published):
                yield Garbage(folder, "its snapshot is not kept")
    models = {one["model"] for one in finished_models(lake) if one == model or trained_on(one) in needed}
    models |= {fallback["model"] for name in needed if (fallback := model_for(lake, name))}
    for folder in _folders(lake.root / "models"):
        if folder.name not in models and is_stage_model(folder):
            yield Garbage(folder, "its snapshot is not kept" if (folder / MANIFEST).is_file() else "unfinished")
    parsed = _parsed_in_use(lake, building)
    yield from (Garbage(folder, "of other dumps") for folder in _folders(lake.parsed) if folder not in parsed)
    yield from (Garbage(folder, "temporary") for folder in _folders(lake.scratch))
    # Last, since removing one writes a file, and the disk may have been full.
    for snapshot in sorted(map(Snapshot, _folders(lake.root / "snapshots")), key=lambda one: bool(one.manifest)):
        if snapshot.manifest is None and snapshot.name not in building:
            yield Garbage(snapshot.path, "a build that was never published")
        elif snapshot.manifest and snapshot.name not in needed and _leftovers(snapshot):
            yield Garbage(snapshot.path, "withdrawn" if lake.is_withdrawn(snapshot.name) else "old", snapshot)


def is_stage_model(folder: Location) -> bool:
    """Whether the `pretrain` stage named it."""
    return bool(re.fullmatch(r".+-[0-9a-f]{8}", folder.name))


def _parsed_in_use(lake: Lake, building: set[str]) -> set[Location]:
    ingests = [(lake.published().manifest or {})["ingest"]]
    ingests += [done["result"] for name in building if (done := read_manifest(lake.work(name) / "ingest.json"))]
    return {folder for done in ingests for folder in parsed_dumps(lake, done) if folder}


def _tombstone(manifest: Json) -> Json:
    """Without the titles and names that the whole one lists for review."""
    lasting = ("snapshot", "parent", "published", "inputs", "dumps", "code", "purges")
    kept = {key: manifest[key] for key in lasting if key in manifest}
    check = {"accepted": manifest["check"].get("accepted", {})}
    return kept | {"collected": now(), "merge": manifest["merge"], "check": check}


def _leftovers(snapshot: Snapshot) -> list[Location]:
    return [entry for entry in matching(snapshot.path, "*") if entry.name not in KEPT_OF_A_SNAPSHOT]


def _folders(parent: Location) -> list[Location]:
    return [entry for entry in matching(parent, "*") if entry.is_dir()]
