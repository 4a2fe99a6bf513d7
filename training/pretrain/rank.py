"""The program of one rank: `python -m training.rank HOST PORT FD`, where FD is the terminal."""

import os
import signal
import sys
import traceback
from datetime import timedelta
from threading import Event, Thread

from oag.training.pretrain.job import JOB, STOPPED, Job

PATIENCE = timedelta(minutes=30)


def _end_with_launcher() -> None:
    """Its end closes our standard input. A rank that outlived it would write into the next try's folder."""
    os.read(0, 1)
    os._exit(1)


def _train(host: str, port: str, terminal: str, stop: Event) -> None:
    import torch
    from torch import distributed

    from oag.training.pretrain.loop import Loop

    store, rank = distributed.TCPStore(host, int(port), timeout=PATIENCE), int(os.environ["RANK"])
    job = Job.from_json(store.get(JOB))
    device = torch.device("cuda", rank % job.ranks) if job.on_gpu else torch.device("cpu")
    if job.on_gpu:
        torch.cuda.set_device(device)
    backend = "nccl" if job.on_gpu else "gloo"
    distributed.init_process_group(backend, store=store, rank=rank, world_size=job.world, timeout=PATIENCE)
    Loop(job, rank, device, os.fdopen(int(terminal), "w", buffering=1)).run(stop)


def main(host: str, port: str, terminal: str) -> None:
    stop, status = Event(), 0
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    Thread(target=_end_with_launcher, daemon=True).start()
    try:
        _train(host, port, terminal, stop)
    except KeyboardInterrupt:
        status = STOPPED
    except Exception:
        status = 1
        traceback.print_exc()
    finally:
        # An orderly exit would wait for ranks that may have failed, and for loaders that ignore signals.
        os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
