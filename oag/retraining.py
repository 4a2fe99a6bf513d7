"""The pretrain stage: whether a snapshot calls for a new model, what that starts from, and whether it is promoted."""

from dataclasses import asdict
from importlib.metadata import version

from graph.changes import changed_share
from graph.errors import InputError
from graph.inventory import write_inventory
from graph.lake import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from graph.locations import Location
from graph.models import current_model, promote, trained_on
from graph.progress import note
from graph.transfers import on_disk
from oag.runs import Run, code_version, digest


def retrain(run: Run, scratch: Location) -> Json:
    lake, snapshot = run.lake, run.snapshot.name
    cut = read_manifest(lake.shards(snapshot) / SHARD_MANIFEST)
    if cut is None:
        raise InputError(f"snapshot {snapshot} has no shards: run `oag stage shards` first")
    if not cut["rows"]["train"]:
        return {"skipped": f"no training paper has an author with {cut['settings']['min_papers']} papers"}
    name, current = f"{snapshot[:90]}-{digest(recipe(run))[:8]}", current_model(lake)
    model = read_manifest(lake.model(name) / MANIFEST)
    if model is None:
        if current and (reason := _reason_to_wait(run, current, scratch)):
            return {"skipped": reason}
        model = _train(run, name, cut, current, scratch)
        current = current_model(lake)
    if obstacle := _obstacle(run, model, current):
        note(f"  model {name} is not promoted: {obstacle}")
    else:
        if not model["promoted"]:
            write_manifest(lake.model(name) / MANIFEST, model := model | {"promoted": True})
        promote(lake, name)
    return model


def recipe(run: Run) -> object:
    """What decides a model, but for the one that it continues."""
    cut = read_manifest(run.lake.shards(run.snapshot.name) / SHARD_MANIFEST)
    return cut, asdict(run.settings.pretrain), run.settings.retrain.from_current, code_version("training")


def _is_earlier(run: Run, model: Json) -> bool:
    return trained_on(model) in run.lake.lineage(run.snapshot.name)[1:]


def _reason_to_wait(run: Run, current: Json, scratch: Location) -> str | None:
    """Change is counted from the model's own snapshot, so that small months add up."""
    least, then = run.settings.retrain.min_change, run.lake.snapshot(trained_on(current))
    is_alike = current["settings"] == asdict(run.settings.pretrain) and run.settings.retrain.from_current
    if not least or not is_alike or not _is_earlier(run, current) or then.is_collected:
        return None
    if (share := changed_share(then, run.snapshot, scratch)) >= least:
        return None
    return f"{share:.2%} of the graph has changed since model {current['model']}, below retrain.min_change={least:g}"


def _train(run: Run, name: str, cut: Json, current: Json | None, scratch: Location) -> Json:
    from training.pretrain import pretrain

    lake, settings = run.lake, run.settings
    rival = current["model"] if current else None
    is_fit = current and _is_earlier(run, current) and current["settings"]["preset"] == settings.pretrain.preset
    continues = bool(is_fit and settings.retrain.from_current)
    trained = pretrain(
        *(lake.shards(run.snapshot.name), lake.model(name), settings.pretrain, on_disk(scratch)),
        current=lake.model(rival) if rival else None,
        continues=continues,
    )
    model = {
        "model": name,
        "snapshot": run.snapshot.name,
        "shards": cut,
        "settings": asdict(settings.pretrain),
        "version": version("oag"),
        "code": code_version("training"),
        "continued_from": rival if continues else None,
        "compared_with": rival,
        "promoted": False,
        **trained,
    }
    lake.confirm()
    write_inventory(lake.model(name))
    write_manifest(lake.model(name) / MANIFEST, model)
    return model


def _obstacle(run: Run, model: Json, current: Json | None) -> str | None:
    lineage, rule = run.lake.lineage(), run.settings.retrain.promote
    if current and current["model"] == model["model"]:
        return None
    if run.snapshot.name not in lineage:
        return "its snapshot was rolled back"
    if current and trained_on(current) in lineage[: lineage.index(run.snapshot.name)]:
        return f"{current['model']} is of a later snapshot"
    if rule == "never":
        return "retrain.promote is never"
    if current is None or rule == "always":
        return None
    anyway = "retrain.promote=always would promote it"
    if model["compared_with"] != current["model"]:
        return f"it was not compared with {current['model']}; {anyway}"
    if "current_nats_per_character" not in model:
        return f"there are no validation papers to compare it on; {anyway}"
    new, old = model["nats_per_character"], model["current_nats_per_character"]
    return None if new <= old else f"it loses {new} nats a character, and {current['model']} {old}; {anyway}"
