"""Find a lake's trained models, and choose the current one. A model is represented here by its manifest.

To *promote* a model is to make it the current one.
"""

from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest
from oag.graph.lake.locations import Location, replace_text, sorted_glob


def current_model(lake: Lake) -> Json | None:
    """Return the manifest of the current model, or None if there is none."""
    name = lake.current_model_name()
    return None if name is None else read_manifest(lake.model(name) / MANIFEST)


def model_folder(lake_or_folder: Location) -> Location:
    """Return the folder of a lake's current model. Any other folder is returned as it is."""
    lake = Lake.at(str(lake_or_folder))
    name = lake.current_model_name()
    return lake_or_folder if name is None else lake.model(name)


def explain_missing_model(lake: Lake) -> str:
    """Return the message for a lake or folder that has no current model."""
    if not (models := finished_models(lake)):
        return f"{lake.root} holds no model: train one with `oag pretrain`"
    folder = lake.model(models[-1]["model"])
    return f"{lake.root} has no current model, as none was promoted: to use the latest anyway, name its folder {folder}"


def finished_models(lake: Lake) -> list[Json]:
    """Return the manifests of the models that were trained on shards, oldest first. Imported models are left out."""
    files = sorted(sorted_glob(lake.root / "models", f"*/{MANIFEST}"), key=lambda file: file.stat().st_mtime_ns)
    return [manifest for file in files if "shards" in (manifest := read_manifest(file) or {})]


def trained_on(model: Json) -> str:
    """Return the name of the snapshot that the model was trained on."""
    return str(model["shards"]["snapshot"])


def snapshots_read(lake: Lake, model: Json) -> list[str]:
    """Return the snapshots that the model was trained on, including those of the models that it continues."""
    if "snapshots_read" in model:
        return list(model["snapshots_read"])
    # Release 8b17508 did not store the list, so follow the chain of models. Each is named SNAPSHOT-DIGEST.
    if not (previous_name := model.get("continued_from")):
        return [trained_on(model)]
    previous = read_manifest(lake.model(previous_name) / MANIFEST)
    return [*(snapshots_read(lake, previous) if previous else [previous_name.rpartition("-")[0]]), trained_on(model)]


def model_for_snapshot(lake: Lake, snapshot: str) -> Json | None:
    """Return the manifest of the model that goes with a snapshot, or None.

    That is the last model that was trained on it and made current, or else that of its nearest ancestor that has one.
    """
    lineage = lake.lineage(snapshot)
    newest_first = filter(None, [current_model(lake), *reversed(finished_models(lake))])
    promoted = [model for model in newest_first if trained_on(model) in lineage and model.get("promoted", True)]
    return min(promoted, key=lambda model: lineage.index(trained_on(model)), default=None)


def promote_model(lake: Lake, name: str) -> None:
    """Make the named model current."""
    lake.confirm_locks()
    replace_text(lake.model_pointer, f"{name}\n")
