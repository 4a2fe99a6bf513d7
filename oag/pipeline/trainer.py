"""One training, in a lake or outside it: the pairs that it needs, the run itself, and the model's manifest."""

from dataclasses import asdict
from importlib.metadata import version

from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.pipeline.versions import TRAINING_CODE, code_version
from oag.progress import step
from oag.training.pretrain.settings import PRESETS, PretrainSettings


def train(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    scratch: Location,
    current: Location | None = None,
    continues: bool = False,
) -> Json:
    """What it leaves in `work` lets the same call resume. Returns the content of the manifest."""
    from oag.training.pretrain.checkpoints import FILE
    from oag.training.pretrain.run import pretrain

    cut = read_manifest(shards / SHARD_MANIFEST)
    if settings.similarity_steps and not (work / FILE).is_file():
        from oag.graph.shards.pairs import write_pairs

        wanted = {
            "train": settings.similarity_steps * settings.papers_a_step,
            "valid": PRESETS[settings.preset].validation_papers,
        }
        with step("drawing pairs of papers that cite each other or share an author"):
            write_pairs(shards, work / "pairs", wanted, settings.seed, scratch)
    trained = pretrain(shards, folder, settings, work, current, continues)
    made = {
        "shards": cut,
        "settings": asdict(settings),
        "version": version("oag"),
        "code": code_version(*TRAINING_CODE),
    }
    return made | trained


def finish(folder: Location, manifest: Json, work: Location) -> None:
    """The checkpoint goes only when the model is whole."""
    write_inventory(folder)
    write_manifest(folder / MANIFEST, manifest)
    remove_tree(work)
