"""Train one model, in a lake or outside it: sample its pairs, run the trainer, and compare it with baselines."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree
from oag.pipeline.versions import TRAINING_CODE, code_version
from oag.progress import info, step
from oag.training.pretrain.settings import PretrainSettings

if TYPE_CHECKING:
    from oag.training.inference.predictor import Predictor


@dataclass(frozen=True)
class EarlierModel:
    """The lake's current model, with which a new one is compared."""

    folder: Location
    is_continued: bool
    """Whether the new model starts from its weights."""
    papers: Location | None
    """The table `papers` of the snapshot that it was trained on, if the lake still has it."""


def train_model(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    scratch: Location,
    earlier: EarlierModel | None = None,
) -> Json:
    """Train a model on `shards`, save it in `folder`, and return the content of its manifest.

    Checkpoints go to `work`, so the same call resumes after an interruption.
    """
    from oag.graph.shards.pairs import write_pairs
    from oag.training.evaluation.comparison import compare
    from oag.training.inference.loading import load_predictor
    from oag.training.pretrain.job import pairs_folder
    from oag.training.pretrain.run import pretrain

    continued = earlier if earlier and earlier.is_continued else None

    def sample_pairs(max_pairs: int) -> Location:
        """Write the training pairs, and the validation pairs that the trainer reports on."""
        known_papers, train = continued.papers if continued else None, pairs_folder(work, "train")
        with step("sampling pairs of papers that cite each other or share an author"):
            if write_pairs(shards, "train", train, max_pairs, settings.seed, scratch, known_papers) < 2:
                remedy = "choose another pretrain.preset" if settings.is_auto else "set pretrain.similarity_steps=0"
                raise InputError(f"no training papers cite each other or share an author: {remedy}")
            write_pairs(shards, "valid", pairs_folder(work, "valid"), settings.validation_papers, 0, scratch)
        return train

    # If the current model is damaged, fail before the training. Leave the GPUs to the ranks until that ends.
    current = load_predictor(str(earlier.folder), allows_gpu=False) if earlier else None
    result = pretrain(shards, folder, settings, work, sample_pairs, continued.folder if continued else None)
    new, pairs = load_predictor(str(folder), allows_gpu=settings.device != "cpu"), pairs_folder(work, "comparison")
    if current:
        current.model.to(new.device)
    write_pairs(shards, "valid", pairs, settings.validation_papers, 0, scratch)
    result["comparison"] = compare(shards, pairs, new, current, _starting_encoder(new, settings))
    for task in result["comparison"]:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in task["mrr"].items())
        info(f"  MRR for {task['task']}, on {task['papers']:,} validation papers: {scores}")
    versions = {"version": version("oag"), "code": code_version(*TRAINING_CODE)}
    return {"shards": read_manifest(shards / SHARD_MANIFEST), "settings": asdict(settings)} | versions | result


def _starting_encoder(new: "Predictor", settings: PretrainSettings) -> "Predictor | None":
    """Return the pretrained model that training started from, or None if it started from random weights."""
    from oag.training.inference.loading import load_predictor

    if settings.is_auto:
        return new.without_adapter()
    return load_predictor(settings.start, "pretrain.start", settings.device != "cpu") if settings.start else None


def describe_losses(model: Json) -> str | None:
    """Say which tasks a model lost, each to the best of its baselines. Return None if it lost none."""
    losses = []
    for task in filter(lambda task: task["lost_to"], model.get("comparison", ())):
        ours, *_ = task["mrr"].values()
        winner = max(task["lost_to"], key=task["mrr"].get)
        losses.append(f"to {winner} on {task['task']} (MRR {ours:.3f} against {task['mrr'][winner]:.3f})")
    return f"it loses {', and '.join(losses)}" if losses else None


def finish_model(folder: Location, manifest: Json, work: Location) -> None:
    """Mark the model as complete, and only then delete its checkpoints."""
    write_inventory(folder)
    write_manifest(folder / MANIFEST, manifest)
    remove_tree(work)
