"""Compare pre-training's speed with stock BertForMaskedLM: `python -m tests.perf.pretraining --help`.

Both take the same steps on the same masked papers, at the same size and precision, each in a new process. Ours is the
whole of `oag pretrain`'s loop, with DeepSpeed and the loader. The stock model's batches are made before its clock
starts and padded only to their longest paper, and it has fused attention, a fused optimiser and our allocator
settings.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.nn.utils.rnn import pad_sequence

from oag.graph.lake.locations import locate
from oag.training.data.shards import paper_stream, passage_stream
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.hardware import plan_job
from oag.training.pretrain.launcher import MALLOC_SETTINGS, run_first_node
from oag.training.pretrain.loader import MicroBatches
from oag.training.pretrain.preset_start import first_checkpoint
from oag.training.pretrain.settings import PRESETS, PretrainSettings

ON_GPU = torch.cuda.is_available()
SIZES = {"tiny": (200, 16), "mini": (20, 32), "small": (8, 16), "base": (4, 8)}
"""Steps and papers a step, on a CPU."""
GPU_SIZES = {"entities": (40, 512), "short text": (40, 2048)}
WARM_SHARE = 4
"""The first quarter of the steps is not timed, because it includes compilation."""


def write_synthetic(folder, count=30_000):
    """Papers of made-up words, most of them long enough to fill 512 tokens."""
    random = Random(0)
    words = ["".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=random.randint(3, 9))) for _ in range(40_000)]

    def random_words(length):
        return " ".join(words[int(len(words) * random.random() ** 3)] for _ in range(length))

    rows = [
        {"title": random_words(9), "abstract": random_words(random.randint(150, 600)), "venue": random_words(4)}
        | {
            key: [random_words(size) for _ in range(4)]
            for key, size in (("authors", 2), ("fields", 2), ("affiliations", 4))
        }
        for _ in range(count)
    ]
    (folder / "split=train").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / "split=train" / "papers.parquet")
    return folder


def stock(job, state):
    """Train the stock model, and return the real tokens, the padded tokens and the seconds of each step."""
    from transformers import BertConfig, BertForMaskedLM

    device, shape = torch.device("cuda" if job.on_gpu else "cpu"), vars(state.config)
    config = BertConfig(**shape, attention_probs_dropout_prob=0.0, attn_implementation="sdpa")
    model = BertForMaskedLM(config).to(device).train()
    adam = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    parts = MicroBatches(replace(job, loaders=0), state.schedule, state.tokenizer, 0).from_step(0)
    batches, timed = [pad_batch(batch, device) for batch in parts], []
    count = job.micro_batches[state.schedule.phase(0)]
    for start in range(0, len(batches), count):
        started, step_batches = time.monotonic(), batches[start : start + count]
        for batch in step_batches:
            with torch.autocast(device.type, torch.bfloat16, enabled=job.bf16):
                loss = model(**batch).loss / count
            loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.step()
        adam.zero_grad()
        loss.item()
        seconds, masks = time.monotonic() - started, [batch["attention_mask"] for batch in step_batches]
        timed.append((sum(int(mask.sum()) for mask in masks), sum(mask.numel() for mask in masks), seconds))
    return timed


def pad_batch(batch, device):
    inputs = batch.inputs
    labels = torch.full_like(inputs.tokens, -100).index_put((batch.masked,), batch.labels)
    columns = {
        "input_ids": (inputs.tokens, 0),
        "token_type_ids": (inputs.types, 0),
        "attention_mask": (torch.ones_like(labels), 0),
        "labels": (labels, -100),
    }
    return {
        name: pad_sequence(column.split(inputs.lengths), batch_first=True, padding_value=filler).to(device)
        for name, (column, filler) in columns.items()
    }


def compare(shards, settings, phase, work, rounds):
    papers, passages = paper_stream(shards, "train", 0), passage_stream(shards, 0)
    first = first_checkpoint(papers, passages, settings, {}, None)
    steps = dict.fromkeys(first.schedule.steps, 0) | {phase: settings.steps}
    first.schedule = replace(first.schedule, steps=steps)
    job = plan_job(settings, first, shards, work, work / "events")
    warm, our_speeds, stock_speeds = settings.steps // WARM_SHARE, [], []
    for _ in range(rounds):
        first.write(work)
        run_first_node(job, "", work / "log")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            timed = pool.submit(stock, job, replace(first, tensors={})).result()[warm:]
        points = [point["figures"] for point in Checkpoint.read(work).progress.curves if point["step"] > warm]
        real, spaces, seconds = map(sum, zip(*timed, strict=True))
        step_seconds = [step[0] / point["speed/tokens_per_second"] for step, point in zip(timed, points, strict=True)]
        our_speeds.append(real / sum(step_seconds))
        stock_speeds.append(real / seconds)
    ratios = sorted(a / b for a, b in zip(our_speeds, stock_speeds, strict=True))
    used, waiting = (median(point[f"speed/{name}"] for point in points) for name in ("utilisation", "waiting_for_data"))
    print(
        f"| {settings.preset} | {'bf16' if job.bf16 else 'fp32'} | {settings.batch_size} "
        f"| {real / len(timed) / settings.batch_size:.0f} | {1 - real / spaces:.0%} | {median(our_speeds):,.0f} "
        f"| {median(stock_speeds):,.0f} | {median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f}) | {used:.0%} "
        f"| {waiting:.0%} | {points[-1].get('speed/gpu_memory_gib', 0):.1f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.perf.pretraining", description=__doc__)
    parser.add_argument("--shards", type=locate, help="a folder of shards (default: long synthetic papers)")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["base"] if ON_GPU else ["tiny", "base"])
    parser.add_argument("--phase", choices=GPU_SIZES, default="entities")
    parser.add_argument("--precision", choices=("auto", "bf16", "fp32"), default="auto")
    parser.add_argument("--rounds", type=int, default=1 if ON_GPU else 3)
    args = parser.parse_args()
    os.environ.update(MALLOC_SETTINGS)
    with TemporaryDirectory() as temporary:
        shards = args.shards or write_synthetic(Path(temporary, "shards"))
        print(f"On {torch.cuda.get_device_name() if ON_GPU else f'{torch.get_num_threads()} CPU threads'}")
        titles = "Preset | Precision | Papers a step | Tokens a paper | Stock's padding | oag, tokens/s | Stock | Ratio"
        print(f"| {titles} | Utilisation | Waiting for data | GPU memory, GiB |\n" + "|---" * 11 + "|")
        for preset in args.presets:
            steps, batch_size = GPU_SIZES[args.phase] if ON_GPU else SIZES[preset]
            settings = PretrainSettings(
                preset, steps=steps, batch_size=batch_size, learning_rate=1e-4, ranks=1, precision=args.precision
            )
            compare(shards, settings, args.phase, Path(temporary, preset), args.rounds)


if __name__ == "__main__":
    main()
