"""The program that each rank runs: `python -m oag.training.pretrain.rank HOST PORT FD`.

HOST and PORT locate the first node's store, and FD is a copy of the launcher's standard error, for showing progress.
"""

import os
import signal
import sys
import traceback
from datetime import timedelta
from threading import Event, Thread

from oag.training.pretrain.display import Display
from oag.training.pretrain.job import JOB_KEY, STOPPED, Job

TIMEOUT = timedelta(minutes=30)


def _exit_with_launcher() -> None:
    """Exit as soon as the launcher ends, which closes our standard input.

    A rank that outlived its launcher would write into the folder of the next attempt.
    """
    os.read(0, 1)
    os._exit(1)


def _train(host: str, port: str, user_stderr: str, stop: Event) -> None:
    """Read the job from the store, join the process group, and run the training loop."""
    import torch  # This is slow, so it comes after `main` has set the signal handlers.

    from oag.training.pretrain.loop import TrainingLoop

    store, rank = torch.distributed.TCPStore(host, int(port), timeout=TIMEOUT), int(os.environ["RANK"])
    job = Job.from_json(store.get(JOB_KEY))
    device = torch.device("cuda", rank % job.ranks) if job.on_gpu else torch.device("cpu")
    if job.on_gpu:
        torch.cuda.set_device(device)
    backend = "nccl" if job.on_gpu else "gloo"
    torch.distributed.init_process_group(backend, store=store, rank=rank, world_size=job.world_size, timeout=TIMEOUT)
    display = Display(os.fdopen(int(user_stderr), "w", buffering=1) if rank == 0 else None)
    TrainingLoop(job, rank, device, display).run(stop)


def main(host: str, port: str, user_stderr: str) -> None:
    """Train, and exit with 0 when finished, `STOPPED` after a stop signal, or 1 after an error."""
    stop, status = Event(), 0
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    Thread(target=_exit_with_launcher, daemon=True).start()
    try:
        _train(host, port, user_stderr, stop)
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
