"""Pre-training, as the first node sees it: write the first checkpoint, run the ranks, and make a model of the last."""

import json
import os
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch

from oag.errors import InputError
from oag.graph.lake.layout import PASSAGES, SHARD_MANIFEST, Json, read_manifest
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import fetched, staged
from oag.progress import note, step
from oag.training.data.shards import Row, RowStream, paper_stream
from oag.training.data.spans import Speller
from oag.training.data.unigram import Unigram, count_tokens
from oag.training.model.card import write_card
from oag.training.model.initial import initial_model
from oag.training.model.model import ModelConfig
from oag.training.model.papers import Paper
from oag.training.model.saved import load, save
from oag.training.model.starts import starting_model
from oag.training.model.vocabulary import train_tokenizer
from oag.training.pretrain.checkpoints import FILE, Checkpoint
from oag.training.pretrain.job import Job
from oag.training.pretrain.launcher import lead
from oag.training.pretrain.objectives import PASSAGE_KEYS
from oag.training.pretrain.schedule import peak_rate, plan
from oag.training.pretrain.settings import PRESETS, PretrainSettings
from oag.training.pretrain.validation import Examiner

LOG, CURVES, EVENTS = "train.log", "curves.json", "tensorboard"
MOST_LOADERS = 4


def pretrain(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    work: Location,
    current: Location | None = None,
    continues: bool = False,
) -> Json:
    """Train on `split=train` of the shards, save the model in `folder`, and return how it did on `split=valid`.

    A checkpoint in `work` is resumed. The `current` model is scored too, and if the new one `continues` it, gives its
    weights and vocabulary.
    """
    papers = paper_stream(shards, "train", settings.seed)
    passages = RowStream(shards / PASSAGES, PASSAGE_KEYS, settings.seed)
    if not papers.size:
        raise InputError(f"{shards} holds no papers under split=train")
    rival = None
    if current:  # A damaged model is found now, and not after the training.
        with fetched(current) as local:
            rival = load(local)
    origin = {**settings.recipe, "train_papers": papers.size, "passages": passages.size}
    origin["shards"] = read_manifest(shards / SHARD_MANIFEST)
    with staged(folder) as local:
        job = job_for(settings, shards, work, local / EVENTS)
        if (work / FILE).is_file():
            state = _resumed(work, origin, settings)
        else:
            state = first_checkpoint(papers, passages, settings, origin, current if continues else None)
            state.write(work)
        schedule, device = state.schedule, "GPU" if job.on_gpu else "CPU"
        if state.progress.step < schedule.total:
            state.tensors = {}
            note(f"  training with DeepSpeed on the {device}: {schedule.total:,} steps over {papers.size:,} papers")
            if local != folder:
                note(f"  until it ends, the events for TensorBoard are in {job.events}")
            lead(job, settings.address, folder / LOG)
            state = Checkpoint.read(work)
        result = {
            **{name: origin[name] for name in ("train_papers", "passages")},
            "steps": schedule.total,
            "schedule": asdict(schedule),
            "ranks": job.world,
            "device": device,
            "precision": "bf16" if job.bf16 else "fp32",
            "tokens": state.progress.tokens,
            "tokens_per_second": round(state.progress.tokens / state.progress.seconds),
            "deepspeed": version("deepspeed"),
        }
        model, examiner, place = state.model().eval(), Examiner(job, state), "cuda" if job.on_gpu else "cpu"
        save(model, state.tokenizer, local)
        with step("scoring it on the validation papers"):
            result |= examiner.scores(model.to(place))
            if rival and "nats_per_character" in result:
                result["current_nats_per_character"] = examiner.nats_per_character(rival[0].to(place), rival[1])
        (local / CURVES).write_text(json.dumps(state.progress.curves), encoding="utf-8")
        began = (
            "an earlier month's model" if continues else f"`{Path(settings.start).name}`" if settings.start else None
        )
        write_card(local, state.config, result, began)
    return result


def job_for(settings: PretrainSettings, shards: Location, work: Location, events: Path) -> Job:
    preset, batch_size = PRESETS[settings.preset], settings.papers_a_step
    gpus = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if settings.device == "gpu" and not gpus:
        raise InputError(f"pretrain.device is gpu, and torch {torch.__version__} finds none")
    if gpus and settings.ranks > gpus:
        raise InputError(
            f"pretrain.ranks is {settings.ranks}, and each rank needs a GPU: set at most {gpus}, or pretrain.device=cpu"
        )
    ranks = settings.ranks or min(gpus, batch_size // settings.nodes) or 1
    world = settings.nodes * ranks
    zero_stage = min(1, world - 1) if settings.zero_stage is None else settings.zero_stage
    if settings.compile == "always" and zero_stage == 3:
        raise InputError(
            "ZeRO stage 3 gathers weights in hooks that cannot be compiled: leave pretrain.compile at auto"
        )
    has_bf16 = bool(gpus) and torch.cuda.is_bf16_supported(including_emulation=False)
    at_once = settings.micro_batch_size or preset.micro_batch_size
    at_once = max(1, at_once // 2) if settings.similarity_steps else at_once  # Each paper will bring its partner.
    # A GPU is kept busy by tokens, so it takes as many of them at once when the papers are cut short.
    short_at_once = at_once * (
        preset.max_length // preset.short_length if gpus and not settings.micro_batch_size else 1
    )
    spare_cores = min(MOST_LOADERS, max(1, (os.cpu_count() or 1) // ranks - 1))
    return Job(
        *(str(shards.absolute()), str(work.absolute()), str(events.absolute()), settings.nodes, ranks, bool(gpus)),
        zero_stage=zero_stage,
        bf16=has_bf16 if settings.precision == "auto" else settings.precision == "bf16",
        compiles=bool(gpus) and zero_stage < 3 if settings.compile == "auto" else settings.compile == "always",
        must_compile=settings.compile == "always",
        accumulated=-(-(batch_size // world) // at_once),
        short_accumulated=-(-(batch_size // world) // short_at_once),
        loaders=spare_cores * bool(gpus) if settings.loaders is None else settings.loaders,
        checkpoint_seconds=60 * settings.checkpoint_minutes,
        validation_papers=preset.validation_papers,
    )


def first_checkpoint(
    papers: RowStream, passages: RowStream, settings: PretrainSettings, origin: Json, continued: Location | None
) -> Checkpoint:
    preset, start = PRESETS[settings.preset], str(continued or settings.start)
    with step(f"continuing from {start}" if start else "fitting the vocabulary"):
        if start:
            model, tokenizer = starting_model(start, settings.seed)
        else:
            texts = map(_as_paper, passages.sample(preset.sample_papers))
            sample = chain(map(Paper.of, papers.sample(preset.sample_papers)), texts)
            model, tokenizer = None, train_tokenizer(sample, preset.vocabulary_size)
        counts = count_tokens(map(Paper.of, papers.sample(preset.sample_papers)), Speller(tokenizer, preset.max_length))
        if model is None:
            shape = (preset.hidden_size, preset.layers, preset.heads, 4 * preset.hidden_size, preset.max_length)
            config = ModelConfig(tokenizer.get_vocab_size(), *shape, hidden_dropout_prob=preset.dropout)
            model = initial_model(config, torch.from_numpy(Unigram(counts).overall), settings.seed)
    model.pooler = None  # Nothing here would keep it in step with the layers below it.
    config = replace(model.config, has_pooler=False)
    schedule = plan(settings, config, papers.size, passages.size, bool(continued))
    return Checkpoint(config, tokenizer, schedule, counts, origin, {"weights": model.state_dict()})


def _as_paper(passage: Row) -> Paper:
    return Paper.of({**passage, "abstract": " ".join(passage["sentences"])})


def _resumed(work: Location, origin: Json, settings: PretrainSettings) -> Checkpoint:
    """The learning rate may change, since a run that has diverged would diverge again."""
    state = Checkpoint.read(work)
    for name, then in state.origin.items():
        if origin[name] != then and name != "learning_rate":
            other = "other shards" if name == "shards" else f"{name}={then}, not {origin[name]}"
            raise InputError(f"{work} holds a run with {other}: resume that one, or remove the folder")
    note(f"  resuming after step {state.progress.step:,} of {state.schedule.total:,}")
    if (rate := peak_rate(settings, state.config)) != state.schedule.learning_rate:
        note(f"  the peak learning rate was {state.schedule.learning_rate:g}, and is {rate:g} from here on")
        state.schedule = replace(state.schedule, learning_rate=rate)
        state.write(work)
    return state
