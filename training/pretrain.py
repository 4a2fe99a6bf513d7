"""The pretrain stage: fit the vocabulary, start one DeepSpeed process a rank, and wait for the model."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from graph.errors import InputError, OagError
from graph.lake import Json
from graph.locations import Location, replace_text
from graph.progress import step
from graph.transfers import fetched, staged
from training.job import RESULT, Job
from training.saved import load, save_tokenizer
from training.settings import PRESETS, PretrainSettings
from training.shards import PaperStream
from training.vocabulary import train_tokenizer

MOST_EPOCHS = 12
LOG = "train.log"


def pretrain(
    shards: Location,
    folder: Location,
    settings: PretrainSettings,
    scratch: Path,
    current: Location | None = None,
    continues: bool = False,
) -> Json:
    """Train on `split=train` of the shards, save the model in `folder`, and return how it did on `split=valid`.

    The `current` model is scored there too, and if the new one `continues` it, gives its weights and vocabulary.
    """
    preset, gpus = PRESETS[settings.preset], torch.cuda.device_count()
    stream = PaperStream(shards, "train", settings.seed)
    if not stream.size:
        raise InputError(f"{shards} holds no papers under split=train")
    if gpus and settings.ranks > gpus:
        raise InputError(f"pretrain.ranks is {settings.ranks}, and there are only {gpus} GPUs")
    batch_size = settings.batch_size or preset.batch_size
    steps = settings.steps or max(1, min(preset.steps, MOST_EPOCHS * stream.size // batch_size))
    device = "GPU" if gpus else "CPU"
    scratch.mkdir(parents=True, exist_ok=True)
    with staged(folder) as local, fetched(current) if current else nullcontext() as rival:
        job = Job(
            *(str(shards), str(local), str(scratch), settings.preset, steps, batch_size),
            *(settings.learning_rate or preset.learning_rate, settings.seed),
            *(settings.ranks or min(gpus, batch_size) or 1, bool(gpus)),
            current=str(rival) if rival else None,
            continues=continues,
        )
        inherited = load(rival)[1] if rival else None  # A damaged model is found now, and not after the training.
        with step(f"continuing from {current}" if continues else "fitting the vocabulary"):
            sample = stream.read(range(min(stream.size, preset.sample_papers)))
            tokenizer = inherited if inherited and continues else train_tokenizer(sample, preset.vocabulary_size)
            save_tokenizer(tokenizer, local)
        with step(f"training with DeepSpeed on the {device}: {steps:,} steps over {stream.size:,} papers"):
            _run_ranks(job, folder / LOG)
    result: Json = json.loads(job.temporary(RESULT).read_text(encoding="utf-8"))
    return {"train_papers": stream.size, "steps": steps, "ranks": job.ranks, "device": device, **result}


def _run_ranks(job: Job, kept_log: Location) -> None:
    """The ranks meet through a file and talk over loopback, so nothing listens on the network."""
    environment = os.environ | {
        "WORLD_SIZE": str(job.ranks),
        "LOCAL_SIZE": str(job.ranks),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "0",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "DS_ACCELERATOR": "cuda" if job.on_gpu else "cpu",
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // job.ranks)),
        "TOKENIZERS_PARALLELISM": "false",
    }
    log = Path(job.folder, LOG)
    with ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        progress = os.dup(2)  # DeepSpeed's own chatter goes to the log, and only our lines to the terminal.
        stack.callback(os.close, progress)
        # Not in the lake, whose path may hold anything: torch takes this one as a URL, and does not decode it.
        environment["OAG_RENDEZVOUS"] = f"{stack.enter_context(TemporaryDirectory(prefix='oag-'))}/rendezvous"
        ranks = []
        for rank in map(str, range(job.ranks)):
            command = [sys.executable, "-P", "-m", "training.loop", job.to_json(), str(progress)]
            variables = environment | {"RANK": rank, "LOCAL_RANK": rank}
            process = subprocess.Popen(
                command, env=variables, stdin=subprocess.PIPE, stdout=output, stderr=output, pass_fds=[progress]
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        while None in (statuses := [process.poll() for process in ranks]) and not any(statuses):
            time.sleep(0.1)
    if any(statuses):
        replace_text(kept_log, text := log.read_text(errors="replace"))
        last = [line for line in text.splitlines() if "Error" in line][-1:]
        raise OagError(f"training failed: {last[0] if last else f'exit status {statuses}'} (see {kept_log})")
