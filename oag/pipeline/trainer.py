"""Train one model, in a lake or outside it: sample the pairs that it needs, run the trainer, and write the manifest."""

from dataclasses import asdict
from importlib.metadata import version

from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.pipeline.versions import TRAINING_CODE, code_version
from oag.progress import step
from oag.training.pretrain.settings import PRESETS, PretrainSettings


def train_model(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    scratch: Location,
    current: Location | None = None,
    continues: bool = False,
) -> Json:
    """Train a model on `shards`, save it in `folder`, and return the content of its manifest.

    Checkpoints go to `work`, so the same call resumes after an interruption. The new model is compared with the model
    in `current`, and starts from its weights if `continues` is true.
    """
    from oag.training.pretrain.checkpoints import CHECKPOINT_FILE
    from oag.training.pretrain.run import pretrain

    shard_manifest = read_manifest(shards / SHARD_MANIFEST)
    if settings.similarity_steps and not (work / CHECKPOINT_FILE).is_file():
        from oag.graph.shards.pairs import write_pairs

        max_pairs = {
            "train": settings.similarity_steps * settings.papers_per_step,
            "valid": PRESETS[settings.preset].validation_papers,
        }
        with step("sampling pairs of papers that cite each other or share an author"):
            write_pairs(shards, work / "pairs", max_pairs, settings.seed, scratch)
    metrics = pretrain(shards, folder, settings, work, current, continues)
    versions = {"version": version("oag"), "code": code_version(*TRAINING_CODE)}
    return {"shards": shard_manifest, "settings": asdict(settings)} | versions | metrics


def finish_model(folder: Location, manifest: Json, work: Location) -> None:
    """Mark the model as complete, and only then delete its checkpoints."""
    write_inventory(folder)
    write_manifest(folder / MANIFEST, manifest)
    remove_tree(work)
