"""One rank of pre-training. All that is particular to DeepSpeed is here."""

import json
import math
import os
import sys
import threading
import time
from pathlib import Path
from typing import TextIO

import deepspeed
import torch
from tokenizers import Tokenizer

from graph.lake import Json
from graph.locations import locate
from training.batches import MaskedPapers, divided
from training.initial import initial_model
from training.job import RESULT, Job
from training.model import ModelConfig, OagBert
from training.saved import TOKENIZER, load, save_model
from training.shards import PaperStream
from training.spans import Speller
from training.unigram import Unigram
from training.validation import validate

WARM_UP = 0.06
SECONDS_BETWEEN_LINES = 15


def train(job: Job, rank: int, progress: TextIO) -> None:
    preset, shards = job.preset, locate(job.shards)
    device = torch.device("cuda", rank) if job.on_gpu else torch.device("cpu")
    speller = Speller(Tokenizer.from_file(str(Path(job.folder, TOKENIZER))), preset.max_length)
    stream = PaperStream(shards, "train", job.seed)
    unigram = Unigram(stream.read(range(min(stream.size, preset.sample_papers))), speller)
    config = ModelConfig(
        *(speller.size, preset.hidden_size, preset.layers, preset.heads, 4 * preset.hidden_size, preset.max_length),
        hidden_dropout_prob=preset.dropout,
    )
    if job.current and job.continues:
        model = load(Path(job.current))[0].train().to(device)
    else:
        model = initial_model(config, torch.from_numpy(unigram.overall), job.seed).to(device)
    accumulated = math.ceil(job.batch_size // job.ranks / preset.micro_batch_size)
    engine = _engine(model, job, rank, accumulated)
    torch.manual_seed(job.seed + rank)
    papers = MaskedPapers(stream, speller, job.seed, device)

    started = reported = time.monotonic()
    tokens, recent = 0, []
    for step in range(job.steps):
        parts = list(divided(range(step * job.batch_size, (step + 1) * job.batch_size), job.ranks * accumulated))
        batches = [papers.batch(part) for part in parts[rank * accumulated : (rank + 1) * accumulated]]
        totals = torch.tensor([[len(one.labels), len(one.inputs.tokens)] for one in batches], device=device).sum(0)
        torch.distributed.all_reduce(totals)
        for batch in batches:
            # DeepSpeed averages over ranks and parts. This makes it the mean over the step's masked tokens, however
            # they are shared out.
            loss = engine(batch).sum() * len(parts) / totals[0].clamp(min=1)
            engine.backward(loss)
            engine.step()
            recent.append(loss.item())
        if not math.isfinite(recent[-1]):
            raise FloatingPointError(f"the loss is {recent[-1]} at step {step + 1}: lower pretrain.learning_rate")
        tokens += int(totals[1])
        if rank == 0 and time.monotonic() - reported > SECONDS_BETWEEN_LINES:
            reported = time.monotonic()
            rate, mean, recent = tokens / (reported - started), sum(recent) / len(recent), []
            print(f"  step {step + 1:,} of {job.steps:,}: loss {mean:.2f}, {rate:,.0f} tokens/s", file=progress)

    if rank == 0:
        result: Json = {"tokens": tokens, "tokens_per_second": round(tokens / (time.monotonic() - started))}
        save_model(model, Path(job.folder))
        if (valid := PaperStream(shards, "valid", 0)).size:
            result |= _scores(job, valid, unigram, device)
        job.temporary(RESULT).write_text(json.dumps(result | {"deepspeed": deepspeed.__version__}), encoding="utf-8")
    torch.distributed.destroy_process_group()


def _scores(job: Job, valid: PaperStream, unigram: Unigram, device: torch.device) -> Json:
    """Both models are scored as they were saved, on the same papers."""

    def scored(folder: str, baseline: Unigram | None) -> Json:
        model, tokenizer = load(Path(folder))
        papers = MaskedPapers(valid, Speller(tokenizer, model.config.max_position_embeddings), 0, device, hide_all=True)
        return validate(model.to(device), baseline or Unigram((), papers.speller), papers, job.preset.validation_papers)

    scores = {"valid_papers": valid.size, **scored(job.folder, unigram)}
    if job.current:
        scores["current_nats_per_character"] = scored(job.current, None)["nats_per_character"]
    return scores


def _end_with_launcher() -> None:
    """Its end closes our standard input. A rank that outlived it would write into the next try's folder."""
    os.read(0, 1)
    os._exit(1)


def _engine(model: OagBert, job: Job, rank: int, accumulated: int) -> "deepspeed.DeepSpeedEngine":
    # DeepSpeed would compile this operator on first use, which needs a C++ compiler, and has no setting against it.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    if job.on_gpu:
        torch.cuda.set_device(rank)
    meeting = f"file://{os.environ['OAG_RENDEZVOUS']}"
    deepspeed.init_distributed("nccl" if job.on_gpu else "gloo", init_method=meeting, rank=rank, world_size=job.ranks)
    groups = [
        {"params": [one for one in model.parameters() if (one.ndim > 1) == decays], "weight_decay": 0.01 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, job.learning_rate, betas=(0.9, 0.98), eps=1e-6, fused=True)
    warm = max(1, round(WARM_UP * job.steps))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm, (job.steps - step) / max(1, job.steps - warm))
    )
    config = {
        "train_micro_batch_size_per_gpu": math.ceil(job.batch_size / job.ranks / accumulated),
        "gradient_accumulation_steps": accumulated,
        "gradient_clipping": 1.0,
        "zero_optimization": {"stage": 1 if job.on_gpu or job.ranks > 1 else 0},
        "bf16": {"enabled": job.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)},
    }
    return deepspeed.initialize(model=model, optimizer=optimizer, lr_scheduler=schedule, config=config)[0]


if __name__ == "__main__":
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    train(Job(**json.loads(sys.argv[1])), int(os.environ["RANK"]), os.fdopen(int(sys.argv[2]), "w", buffering=1))
