"""Which of a lake's models is current."""

from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest
from oag.graph.lake.locations import Location, matching, replace_text


def current_model(lake: Lake) -> Json | None:
    """Its manifest."""
    if not lake.model_pointer.is_file():
        return None
    return read_manifest(lake.model(lake.model_pointer.read_text(encoding="utf-8").strip()) / MANIFEST)


def model_folder(place: Location) -> Location:
    """Of a lake, its current model's. Any other place stands for itself."""
    lake = Lake.at(str(place))
    return lake.model(lake.model_pointer.read_text(encoding="utf-8").strip()) if lake.model_pointer.is_file() else place


def finished_models(lake: Lake) -> list[Json]:
    """Their manifests, the oldest first."""
    files = sorted(matching(lake.root / "models", f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime_ns)
    return [manifest for file in files if "shards" in (manifest := read_manifest(file) or {})]


def trained_on(model: Json) -> str:
    return str(model["shards"]["snapshot"])


def snapshots_read(lake: Lake, model: Json) -> list[str]:
    """The snapshots that it was trained on, with those of the models that it continues."""
    if "snapshots_read" in model:
        return list(model["snapshots_read"])
    if not (before := model.get("continued_from")):
        return [trained_on(model)]
    earlier = read_manifest(lake.model(before) / MANIFEST)
    return [*(snapshots_read(lake, earlier) if earlier else [before.rpartition("-")[0]]), trained_on(model)]


def model_for(lake: Lake, snapshot: str) -> Json | None:
    """The last model that was promoted on the snapshot, or on the nearest one before it that has one."""
    lineage = lake.lineage(snapshot)
    fit = [one for one in [*finished_models(lake), current_model(lake)] if one and trained_on(one) in lineage]
    promoted = [one for one in reversed(fit) if one.get("promoted", True)]
    return min(promoted, key=lambda one: lineage.index(trained_on(one)), default=None)


def promote(lake: Lake, name: str) -> None:
    lake.confirm()
    replace_text(lake.model_pointer, f"{name}\n")
