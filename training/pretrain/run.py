"""Run pre-training from the first node: write the first checkpoint, run the ranks, and save the final model."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch

from oag.errors import InputError
from oag.graph.lake.layout import SHARD_MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import download_folder, staging_folder
from oag.progress import info, step, track
from oag.training.data.shards import Row, RowStream, paper_stream, passage_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.data.unigram import Unigram, count_tokens
from oag.training.model import card, initialisation, pretrained, storage, vocabulary
from oag.training.model.model import ModelConfig
from oag.training.model.papers import Paper
from oag.training.pretrain.checkpoints import CHECKPOINT_FILE, Checkpoint
from oag.training.pretrain.job import Job
from oag.training.pretrain.launcher import run_first_node
from oag.training.pretrain.schedule import peak_rate, plan_schedule
from oag.training.pretrain.settings import PRESETS, PretrainSettings
from oag.training.pretrain.validation import Validator

LOG, CURVES, EVENTS = "train.log", "curves.json", "tensorboard"
MAX_LOADERS = 4


def pretrain(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    current: Location | None = None,
    continues: bool = False,
) -> Json:
    """Train on `split=train` of the shards, save the model in `folder`, and return its scores on `split=valid`.

    If `work` has a checkpoint, the run resumes from it. The lake's `current` model, if given, is scored as well. With
    `continues`, the new model starts from the current model's weights and vocabulary.
    """
    papers = paper_stream(shards, "train", settings.seed)
    passages = passage_stream(shards, settings.seed)
    if not papers.size:
        raise InputError(f"{shards} has no papers under split=train")
    current_model = None
    if current:  # A damaged model should fail now, not after the training.
        with download_folder(current) as local:
            current_model, current_tokenizer = storage.load(local)
    origin = {**settings.recipe, "train_papers": papers.size, "passages": passages.size}
    origin["shards"] = read_manifest(shards / SHARD_MANIFEST)
    with staging_folder(folder) as local:
        job = plan_job(settings, shards, work, local / EVENTS)
        if (work / CHECKPOINT_FILE).is_file():
            state = _resume(work, origin, settings)
        else:
            state = first_checkpoint(papers, passages, settings, origin, current if continues else None)
            state.write(work)
        steps, hardware = state.schedule.total, "GPU" if job.on_gpu else "CPU"
        if state.progress.step < steps:
            state.tensors = {}  # Free the memory. The ranks read the checkpoint themselves.
            info(f"  training with DeepSpeed on the {hardware}: {steps:,} steps over {papers.size:,} papers")
            if local != folder:
                info(f"  until training ends, the TensorBoard events are in {job.events}")
            run_first_node(job, settings.address, folder / LOG)
            state = Checkpoint.read(work)
        result = {"train_papers": papers.size, "passages": passages.size} | _describe_run(job, state)
        model, validator, device = state.model().eval(), Validator(job, state), "cuda" if job.on_gpu else "cpu"
        storage.save(model, state.tokenizer, local)
        with step("scoring the model on the validation papers"):
            result |= validator.scores(model.to(device))
            if current_model is not None and "nats_per_character" in result:
                current_model.to(device)
                result["current_nats_per_character"] = validator.nats_per_character(current_model, current_tokenizer)
        (local / CURVES).write_text(json.dumps(state.progress.curves), encoding="utf-8")
        start = f"`{Path(settings.start).name}`" if settings.start else None
        card.write_card(local, state.config, result, "an earlier month's model" if continues else start)
    return result


def _describe_run(job: Job, state: Checkpoint) -> Json:
    """Return the manifest's entries for a finished run's schedule, hardware and speed."""
    return {
        "steps": state.schedule.total,
        "schedule": asdict(state.schedule),
        "ranks": job.world_size,
        "device": "GPU" if job.on_gpu else "CPU",
        "precision": "bf16" if job.bf16 else "fp32",
        "tokens": state.progress.tokens,
        "tokens_per_second": round(state.progress.tokens / state.progress.seconds),
        "deepspeed": version("deepspeed"),
    }


def plan_job(settings: PretrainSettings, shards: Location, work: Location, events: Path) -> Job:
    """Resolve the settings against this machine's hardware: the ranks, precision, compilation and micro-batches."""
    preset, batch_size = PRESETS[settings.preset], settings.papers_per_step
    gpus = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if settings.device == "gpu" and not gpus:
        raise InputError(f"pretrain.device is gpu, but torch {torch.__version__} finds no GPU")
    if gpus and settings.ranks > gpus:
        raise InputError(f"each rank needs a GPU: set pretrain.ranks to at most {gpus}, or set pretrain.device=cpu")
    ranks = settings.ranks or min(gpus, batch_size // settings.nodes) or 1
    world_size = settings.nodes * ranks
    zero_stage = min(1, world_size - 1) if settings.zero_stage is None else settings.zero_stage
    if settings.compile == "always" and zero_stage == 3:
        raise InputError("ZeRO stage 3 gathers weights in hooks that cannot be compiled: set pretrain.compile=auto")
    has_bf16 = bool(gpus) and torch.cuda.is_bf16_supported(including_emulation=False)
    micro_size = settings.micro_batch_size or preset.micro_batch_size
    if settings.similarity_steps:  # Each paper then comes with its partner.
        micro_size = max(1, micro_size // 2)
    # To keep a GPU busy, the short text phase takes more papers in a micro-batch, and so about as many tokens.
    short_factor = preset.max_length // preset.short_length if gpus and not settings.micro_batch_size else 1
    spare_cores = min(MAX_LOADERS, max(1, (os.cpu_count() or 1) // ranks - 1))
    return Job(
        shards=str(shards.absolute()),
        work=str(work.absolute()),
        events=str(events.absolute()),
        nodes=settings.nodes,
        ranks=ranks,
        on_gpu=bool(gpus),
        zero_stage=zero_stage,
        bf16=has_bf16 if settings.precision == "auto" else settings.precision == "bf16",
        compiles=bool(gpus) and zero_stage < 3 if settings.compile == "auto" else settings.compile == "always",
        must_compile=settings.compile == "always",
        micro_batches=math.ceil(batch_size // world_size / micro_size),
        short_micro_batches=math.ceil(batch_size // world_size / (micro_size * short_factor)),
        loaders=spare_cores * bool(gpus) if settings.loaders is None else settings.loaders,
        checkpoint_seconds=60 * settings.checkpoint_minutes,
        validation_papers=preset.validation_papers,
    )


def first_checkpoint(
    papers: RowStream, passages: RowStream, settings: PretrainSettings, origin: Json, current_model: Location | None
) -> Checkpoint:
    """Return the checkpoint of step 0.

    The weights and vocabulary come from `current_model` or from `settings.start`. Without either, they are new.
    """
    preset, start = PRESETS[settings.preset], str(current_model or settings.start)

    def sample(stream: RowStream, name: str) -> Iterator[Row]:
        """Return the preset's number of rows from the start of the stream, with progress shown under `name`."""
        return track(stream.sample(preset.sample_papers), name, min(stream.size, preset.sample_papers))

    with step(f"continuing from {start}" if start else "training the vocabulary"):
        if start:
            model, tokenizer = pretrained.load_pretrained(start, settings.seed)
        else:
            texts = map(_passage_to_paper, sample(passages, "passages"))
            corpus = chain(map(Paper.from_row, sample(papers, "papers")), texts)
            model, tokenizer = None, vocabulary.train_tokenizer(corpus, preset.vocabulary_size)
        paper_tokenizer = PaperTokenizer(tokenizer, preset.max_length)
        counts = count_tokens(map(Paper.from_row, sample(papers, "papers")), paper_tokenizer)
        if model is None:
            shape = (preset.hidden_size, preset.layers, preset.heads, 4 * preset.hidden_size, preset.max_length)
            config = ModelConfig(tokenizer.get_vocab_size(), *shape, hidden_dropout_prob=preset.dropout)
            model = initialisation.initial_model(config, torch.from_numpy(Unigram(counts).overall), settings.seed)
    model.pooler = None  # No objective trains the pooler, so it would no longer match the layers below it.
    config = replace(model.config, has_pooler=False)
    schedule = plan_schedule(settings, config, papers.size, passages.size, bool(current_model))
    return Checkpoint(config, tokenizer, schedule, counts, origin, {"weights": model.state_dict()})


def _passage_to_paper(passage: Row) -> Paper:
    """Read a passage of a full text as a paper, with its sentences as the abstract."""
    return Paper.from_row({**passage, "abstract": " ".join(passage["sentences"])})


def _resume(work: Location, origin: Json, settings: PretrainSettings) -> Checkpoint:
    """Read the checkpoint, and refuse it if the run started with other data or settings.

    Only the learning rate may change, since a run that has diverged would otherwise diverge again.
    """
    state = Checkpoint.read(work)
    for name, original in state.origin.items():
        if origin[name] != original and name != "learning_rate":
            difference = "other shards" if name == "shards" else f"{name}={original}, not {origin[name]}"
            raise InputError(f"{work} contains a run with {difference}: resume that run, or remove the folder")
    info(f"  resuming after step {state.progress.step:,} of {state.schedule.total:,}")
    if (rate := peak_rate(settings, state.config)) != state.schedule.learning_rate:
        info(f"  the peak learning rate was {state.schedule.learning_rate:g}, and is {rate:g} from here on")
        state.schedule = replace(state.schedule, learning_rate=rate)
        state.write(work)
    return state
