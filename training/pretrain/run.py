"""Run pre-training from the first node: write the first checkpoint, run the ranks, and save the final model."""

import json
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.layout import SHARD_MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import staging_folder
from oag.progress import info, step
from oag.training.data.shards import paper_stream, passage_stream
from oag.training.model import card, storage
from oag.training.pretrain.adapter_start import SamplePairs, default_encoder, first_adapter_checkpoint
from oag.training.pretrain.checkpoints import CHECKPOINT_FILE, Checkpoint
from oag.training.pretrain.hardware import find_hardware, plan_job
from oag.training.pretrain.job import Job
from oag.training.pretrain.launcher import run_first_node
from oag.training.pretrain.preset_start import first_checkpoint
from oag.training.pretrain.schedule import peak_rate
from oag.training.pretrain.settings import PretrainSettings
from oag.training.pretrain.validation import Validator

LOG, CURVES, EVENTS = "train.log", "curves.json", "tensorboard"


def pretrain(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    sample_pairs: SamplePairs,
    earlier: Location | None = None,
) -> Json:
    """Train on `split=train` of the shards, save the model in `folder`, and return its losses on `split=valid`.

    If `work` has a checkpoint, the run resumes from it. With `earlier`, it starts from the model in that folder.
    """
    papers, passages = paper_stream(shards, "train", settings.seed), passage_stream(shards, settings.seed)
    if not papers.size:
        raise InputError(f"{shards} has no papers under split=train")
    hardware = find_hardware(settings)
    origin = {**settings.recipe, "train_papers": papers.size, "passages": passages.size}
    origin["shards"] = read_manifest(shards / SHARD_MANIFEST)
    with staging_folder(folder) as local:
        if (work / CHECKPOINT_FILE).is_file():
            state = _resume(work, origin, settings)
        else:
            if settings.is_auto:
                state = first_adapter_checkpoint(papers, settings, hardware, origin, sample_pairs, earlier)
            else:
                state = first_checkpoint(papers, passages, settings, origin, earlier)
                if settings.similarity_steps:
                    sample_pairs(settings.similarity_steps * state.schedule.batch_size)
            start = settings.start or (default_encoder(hardware) if settings.is_auto else None)
            state.start = "an earlier month's model" if earlier else start and Path(start).name
            state.write(work)
        job, schedule = plan_job(settings, state, shards, work, local / EVENTS), state.schedule
        if state.progress.step < schedule.total:
            state.tensors = {}  # Free the memory. The ranks read the checkpoint themselves.
            plan = f"{schedule.total:,} steps over {papers.size:,} papers, {schedule.batch_size:,} at a time"
            info(f"  training with DeepSpeed on the {'GPU' if job.on_gpu else 'CPU'}: {plan}")
            if local != folder:
                info(f"  until training ends, the TensorBoard events are in {job.events}")
            run_first_node(job, settings.address, folder / LOG)
            state = Checkpoint.read(work)
        result = {"train_papers": papers.size, "passages": 0 if settings.is_auto else passages.size}
        model = state.model().eval()
        storage.save(model, state.tokenizer, local)
        with step("scoring the model on the validation papers"):
            result |= _describe_run(job, state) | Validator(job, state).scores(
                model.to("cuda" if job.on_gpu else "cpu")
            )
        (local / CURVES).write_text(json.dumps(state.progress.curves), encoding="utf-8")
        card.write_card(local, state.config, result)
    return result


def _describe_run(job: Job, state: Checkpoint) -> Json:
    """Return the manifest's entries for a finished run's schedule, hardware and speed."""
    return {
        "started_from": state.start,
        "steps": state.schedule.total,
        "schedule": asdict(state.schedule),
        "ranks": job.world_size,
        "device": "GPU" if job.on_gpu else "CPU",
        "precision": "bf16" if job.bf16 else "fp32",
        "tokens": state.progress.tokens,
        "tokens_per_second": round(state.progress.tokens / state.progress.seconds),
        "deepspeed": version("deepspeed"),
    }


def _resume(work: Location, origin: Json, settings: PretrainSettings) -> Checkpoint:
    """Read the checkpoint, and refuse it if the run started with other data or settings.

    Only the learning rate may change, since a run that has diverged would otherwise diverge again.
    """
    state = Checkpoint.read(work)
    for name in {**state.origin, **origin}:
        if (now := origin.get(name)) != (original := state.origin.get(name)) and name != "learning_rate":
            difference = "other shards" if name == "shards" else f"{name}={original}, not {now}"
            raise InputError(f"{work} contains a run with {difference}: resume that run, or remove the folder")
    info(f"  resuming after step {state.progress.step:,} of {state.schedule.total:,}")
    if (rate := peak_rate(settings, state.config, state.schedule.batch_size)) != state.schedule.learning_rate:
        info(f"  the peak learning rate was {state.schedule.learning_rate:g}, and is {rate:g} from here on")
        state.schedule = replace(state.schedule, learning_rate=rate)
        state.write(work)
    return state
