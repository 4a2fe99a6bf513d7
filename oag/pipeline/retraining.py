"""The pretrain stage, which decides whether a snapshot needs a new model, trains it, and promotes it if it is good.

To *promote* a model is to make it the lake's current one. Models are represented here by their manifests.
"""

from dataclasses import replace

from oag.errors import InputError
from oag.graph.duckdb.changes import changed_fraction
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.models import current_model, promote_model, trained_on
from oag.pipeline.large_snapshots import needs_spark
from oag.pipeline.remains import takedowns_in_force, takedowns_trained_on, training_history
from oag.pipeline.runs import Run
from oag.pipeline.trainer import EarlierModel, describe_losses, finish_model, train_model
from oag.pipeline.versions import TRAINING_CODE, code_version, digest
from oag.progress import info
from oag.training.pretrain.settings import OPTIONAL_RECIPE, RECIPE, PretrainSettings


def retrain(run: Run, scratch: Location) -> Json:
    """Train a model on the snapshot's shards if one is needed, and make it current if `retrain.promote` allows.

    Return the model's manifest, or the reason why training is `skipped`.
    """
    lake, snapshot = run.lake, run.snapshot.name
    shards = read_manifest(run.shards / SHARD_MANIFEST)
    if shards is None:
        raise InputError(f"snapshot {snapshot} has no shards: run `oag stage shards` first")
    if not shards["rows"]["train"]:
        return {"skipped": f"no training paper has an author with {shards['settings']['min_papers']} papers"}
    name, current = f"{snapshot[:90]}-{digest(model_inputs(run))[:8]}", current_model(lake)
    model = read_manifest(lake.model(name) / MANIFEST)
    if model is None:
        if current and (reason := _reason_to_skip(run, current, scratch)):
            return {"skipped": reason, "min_change": run.settings.retrain.min_change}
        model = _train_model(run, name, shards, current, scratch)
        current = current_model(lake)  # A rollback may have changed it during training.
    if reason := _reason_not_to_promote(run, model, current):
        info(f"  model {name} is not promoted: {reason}")
    else:
        if not model["promoted"]:
            write_manifest(lake.model(name) / MANIFEST, model := model | {"promoted": True})
        promote_model(lake, name)
    return model


def model_inputs(run: Run) -> object:
    """Return what a new model depends on, except for the model that it continues."""
    shards = read_manifest(run.shards / SHARD_MANIFEST)
    # A purge that found a takedown's subject (`held`) changes the shards, even if their row counts stay the same.
    purges = [name for name, purge in (run.snapshot.manifest or {}).get("purges", {}).items() if purge["held"]]
    if shards and purges:
        shards |= {"purges": purges}
    settings = run.settings.pretrain
    recipe = settings.recipe | ({"device": "gpu"} if settings.is_auto and settings.device == "gpu" else {})
    return shards, recipe, run.settings.retrain.from_current, code_version(*TRAINING_CODE)


def is_still_valid(run: Run, result: Json) -> bool:
    """Return whether an earlier result of the stage can be kept.

    A trained model can, as long as it exists. A decision to skip training can only if `min_change` is the same.
    """
    if "skipped" in result:
        return result.get("min_change") in (None, run.settings.retrain.min_change)
    return (run.lake.model(result["model"]) / MANIFEST).is_file()


def _stored_recipe(model: Json) -> Json:
    """Return the settings that affected the model's training, with defaults for any that its manifest lacks."""
    stored = {name: value for name, value in model["settings"].items() if name in (*RECIPE, *OPTIONAL_RECIPE)}
    return PretrainSettings(**stored).recipe


def _is_trained_on_ancestor(run: Run, model: Json) -> bool:
    """Return whether the model was trained on an ancestor of the run's snapshot."""
    return trained_on(model) in run.lake.lineage(run.snapshot.name)[1:]


def _reason_to_skip(run: Run, current: Json, scratch: Location) -> str | None:
    """Return a message if too little of the graph has changed to be worth a new model.

    Change is measured from the current model's own snapshot, so that the small changes of several months add up.
    """
    minimum, model_snapshot = run.settings.retrain.min_change, run.lake.snapshot(trained_on(current))
    same_recipe = _stored_recipe(current) == run.settings.pretrain.recipe and run.settings.retrain.from_current
    if not minimum or not same_recipe or not _is_trained_on_ancestor(run, current) or model_snapshot.is_collected:
        return None
    spark = run.spark() if needs_spark(run.settings.spark, model_snapshot, run.snapshot) else None
    if (change := changed_fraction(model_snapshot, run.snapshot, scratch, spark)) >= minimum:
        return None
    return f"{change:.2%} of the graph has changed since model {current['model']}, below retrain.min_change={minimum:g}"


def _can_continue(run: Run, current: Json) -> bool:
    """Return whether training may start from the current model's weights."""
    from oag.training.pretrain.hardware import find_hardware

    settings = run.settings.pretrain
    if settings.is_auto:
        # An adapter has an embedding for each name, and is quick to train again, so it never keeps taken-down data.
        if takedowns_trained_on(run.lake, current, takedowns_in_force(run.lake)):
            return False
        if not settings.start and current.get("device") == "CPU" and find_hardware(settings).on_gpu:
            return False  # GPUs start from a larger encoder.
    same_start = all(_stored_recipe(current)[key] == settings.recipe[key] for key in ("preset", "start"))
    return same_start and _is_trained_on_ancestor(run, current) and run.settings.retrain.from_current


def _train_model(run: Run, name: str, shards: Json, current: Json | None, scratch: Location) -> Json:
    """Train a model, continuing from the current one if that is compatible, and return the new manifest."""
    lake, settings = run.lake, run.settings.pretrain
    current_name = current["model"] if current else None
    continues = bool(current and _can_continue(run, current))
    # The checkpoint's name leaves out the code's version and the learning rate, so it survives a change of either.
    checkpoint = digest(shards, replace(settings, learning_rate=0.0).recipe, continues and current_name)
    folder, work = lake.model(name), run.work / f"training-{checkpoint}"
    earlier = None
    if current:
        papers = lake.snapshot(trained_on(current)).table("papers")
        earlier = EarlierModel(lake.model(current["model"]), continues, papers if papers.is_dir() else None)
    model = {
        "model": name,
        "snapshot": run.snapshot.name,
        "continued_from": current_name if continues else None,
        **training_history(lake, run.snapshot, current if continues else None),
        "compared_with": current_name,
        "promoted": False,
        **train_model(run.shards, folder, settings, work, scratch, earlier),
    }
    lake.confirm_locks()
    finish_model(folder, model, work)
    return model


def _reason_not_to_promote(run: Run, model: Json, current: Json | None) -> str | None:
    """Return why the model must not replace the current one, or None if it should."""
    lineage, policy = run.lake.lineage(), run.settings.retrain.promote
    if current and current["model"] == model["model"]:
        return None
    if run.snapshot.name not in lineage:
        return "its snapshot was rolled back"
    if current and trained_on(current) in lineage[: lineage.index(run.snapshot.name)]:
        return f"{current['model']} was trained on a later snapshot"
    if policy == "never":
        return "retrain.promote is never"
    if policy == "always":
        return None
    hint = "retrain.promote=always would promote it"
    if losses := describe_losses(model):
        return f"{losses}; {hint}"
    if current and model["compared_with"] != current["model"]:
        return f"it was not compared with {current['model']}; {hint}"
    if current and not model.get("comparison"):
        return f"there are too few validation papers to compare it on; {hint}"
    return None
