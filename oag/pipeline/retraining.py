"""The pretrain stage: whether a snapshot calls for a new model, what that starts from, and whether it is promoted."""

from dataclasses import replace

from oag.errors import InputError
from oag.graph.duckdb.changes import changed_share
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.models import current_model, promote, trained_on
from oag.pipeline.remains import lineage_of_model
from oag.pipeline.runs import Run
from oag.pipeline.trainer import finish, train
from oag.pipeline.versions import TRAINING_CODE, code_version, digest
from oag.progress import note
from oag.training.pretrain.settings import PretrainSettings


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
            return {"skipped": reason, "min_change": run.settings.retrain.min_change}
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
    purges = [name for name, purge in (run.snapshot.manifest or {}).get("purges", {}).items() if purge["held"]]
    if cut and purges:  # A purge may leave the shards' counts of rows as they were.
        cut |= {"purges": purges}
    return cut, run.settings.pretrain.recipe, run.settings.retrain.from_current, code_version(*TRAINING_CODE)


def still_holds(run: Run, result: Json) -> bool:
    """A model stands whatever made it be trained. A decision to wait stands only under the same threshold."""
    if "skipped" in result:
        return result.get("min_change") in (None, run.settings.retrain.min_change)
    return (run.lake.model(result["model"]) / MANIFEST).is_file()


def _recipe_of(model: Json) -> Json:
    """A setting that its release did not have counts as left alone."""
    return {name: model["settings"].get(name, usual) for name, usual in PretrainSettings().recipe.items()}


def _is_earlier(run: Run, model: Json) -> bool:
    return trained_on(model) in run.lake.lineage(run.snapshot.name)[1:]


def _reason_to_wait(run: Run, current: Json, scratch: Location) -> str | None:
    """Change is counted from the model's own snapshot, so that small months add up."""
    least, then = run.settings.retrain.min_change, run.lake.snapshot(trained_on(current))
    is_alike = _recipe_of(current) == run.settings.pretrain.recipe and run.settings.retrain.from_current
    if not least or not is_alike or not _is_earlier(run, current) or then.is_collected:
        return None
    if (share := changed_share(then, run.snapshot, scratch)) >= least:
        return None
    return f"{share:.2%} of the graph has changed since model {current['model']}, below retrain.min_change={least:g}"


def _train(run: Run, name: str, cut: Json, current: Json | None, scratch: Location) -> Json:
    lake, settings = run.lake, run.settings.pretrain
    rival = current["model"] if current else None
    is_alike = current and all(_recipe_of(current)[key] == settings.recipe[key] for key in ("preset", "start"))
    continues = bool(current and is_alike and _is_earlier(run, current) and run.settings.retrain.from_current)
    # Named without the code's version and the rate, so that a checkpoint outlasts a change of either.
    work = run.work / f"training-{digest(cut, replace(settings, learning_rate=0.0).recipe, continues and rival)}"
    shards, folder = lake.shards(run.snapshot.name), lake.model(name)
    model = {
        "model": name,
        "snapshot": run.snapshot.name,
        "continued_from": rival if continues else None,
        **lineage_of_model(lake, run.snapshot, current if continues else None),
        "compared_with": rival,
        "promoted": False,
        **train(shards, folder, settings, work, scratch, lake.model(rival) if rival else None, continues),
    }
    lake.confirm()
    finish(folder, model, work)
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
