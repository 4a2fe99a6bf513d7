"""Fit a method, let it predict, score it and record the result."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from hashlib import sha256
from importlib.metadata import version

from oag.benchmarks.baselines.catalogue import make_method, method_name
from oag.benchmarks.baselines.dataset import Exam, accepted
from oag.benchmarks.catalogue import task_of
from oag.benchmarks.scoring import scored
from oag.benchmarks.sets import BLIND, OUTDATED, RESULTS, Set
from oag.errors import InputError
from oag.graph.lake.layout import Json, now, write_manifest
from oag.graph.lake.locations import Location, replace_text
from oag.progress import note, step


def result_file(exam: Set, method: str, options: Mapping[str, str], split: str, seed: int) -> Location:
    """The same run again replaces its result."""
    digest = sha256(json.dumps([method, options, split, seed], sort_keys=True).encode()).hexdigest()[:16]
    return exam.folder / RESULTS / f"{digest}.json"


def sit(
    exam: Set,
    method: str,
    options: Mapping[str, str],
    split: str | None = None,
    seed: int = 0,
    submission: Location | None = None,
) -> Json:
    task, split = task_of(exam), exam.chosen(split)
    name = method_name(task.name, method)
    if split == "train":
        raise InputError("a method sees the answers of train, so it cannot be scored there: name another --split")
    if split.startswith(BLIND) and not submission:
        raise InputError(f"the {split} split has no answers: give --submission FILE, and send that to the contest")
    if exam.is_outdated:
        note(f"  this set was {OUTDATED}")
    with redirect_stdout(sys.stderr):  # Standard output is for the result.
        candidate = make_method(task.name, name, options)
        started, view = time.monotonic(), Exam(exam, seed)
        with step(f"fitting {name} on {len(view.train):,} rows of {task.name}"):
            if hasattr(candidate, "fit"):
                candidate.fit(view)
        with step(f"predicting {split}"):
            rows = exam.rows(split)
            predictions = accepted(exam, split, rows, candidate.predict(view.inputs(split)), name)
    result = {"method": name, "options": dict(options), "seed": seed, "seconds": round(time.monotonic() - started, 1)}
    if submission:
        replace_text(submission, task.submission(rows, predictions))
        note(f"  wrote {submission}")
    if split.startswith(BLIND):
        return {"task": task.name, "split": split, "metrics": {}, "intervals": {}, "rows": len(rows), **result}
    result = scored(exam, split, rows, predictions) | result | {"version": version("oag"), "finished": now()}
    try:
        write_manifest(result_file(exam, name, options, split, seed), result)
    except OSError as error:
        note(f"  the result is not recorded: {error}")
    return result
