"""Runs a method on a benchmark set: fits it, scores its predictions and records the result."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from hashlib import sha256
from importlib.metadata import version

from oag.benchmarks.baselines.catalogue import make_method, resolve_method_name
from oag.benchmarks.baselines.dataset import Dataset, check_predictions
from oag.benchmarks.catalogue import task_of
from oag.benchmarks.scoring import score_predictions
from oag.benchmarks.sets import BLIND, OUTDATED, RESULTS_FOLDER, BenchmarkSet
from oag.errors import InputError
from oag.graph.lake.layout import Json, now, write_manifest
from oag.graph.lake.locations import Location, replace_text
from oag.progress import info, step


def result_file(benchmark: BenchmarkSet, method: str, options: Mapping[str, str], split: str, seed: int) -> Location:
    """Return the file that records a run's result. Repeating the same run replaces it."""
    digest = sha256(json.dumps([method, options, split, seed], sort_keys=True).encode()).hexdigest()[:16]
    return benchmark.folder / RESULTS_FOLDER / f"{digest}.json"


def run_method(
    benchmark: BenchmarkSet,
    method_name: str,
    options: Mapping[str, str],
    split: str | None = None,
    seed: int = 0,
    submission: Location | None = None,
) -> Json:
    """Fit a method, score it on a split, and record and return the result.

    With `submission`, the predictions are also written to that file. A blind split is predicted but not scored. A split
    is blind if only a contest's server has its answers.
    """
    task, split = task_of(benchmark), benchmark.resolve_split(split)
    name = resolve_method_name(task.name, method_name)
    if split == "train":
        raise InputError("a method sees the answers of train, so it cannot be scored there: name another --split")
    if split.startswith(BLIND) and not submission:
        raise InputError(f"the {split} split has no answers: give --submission FILE, and send that to the contest")
    if benchmark.is_outdated:
        info(f"  this set was {OUTDATED}")
    with redirect_stdout(sys.stderr):  # A method may print, and standard output is reserved for the result.
        method = make_method(task.name, name, options)
        started, dataset = time.monotonic(), Dataset(benchmark, seed)
        with step(f"fitting {name} on {len(dataset.train):,} rows of {task.name}"):
            if hasattr(method, "fit"):
                method.fit(dataset)
        with step(f"predicting {split}"):
            rows = benchmark.rows(split)
            predictions = check_predictions(benchmark, split, rows, method.predict(dataset.inputs(split)), name)
    run = {"method": name, "options": dict(options), "seed": seed, "seconds": round(time.monotonic() - started, 1)}
    if submission:
        replace_text(submission, task.format_submission(rows, predictions))
        info(f"  wrote {submission}")
    if split.startswith(BLIND):
        return {"task": task.name, "split": split, "metrics": {}, "intervals": {}, "rows": len(rows), **run}
    result = score_predictions(benchmark, split, rows, predictions) | run
    result |= {"version": version("oag"), "finished": now()}
    try:
        write_manifest(result_file(benchmark, name, options, split, seed), result)
    except OSError as error:
        info(f"  the result is not recorded: {error}")
    return result
