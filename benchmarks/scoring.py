"""Checks the predictions of a method or a submitted file, and scores them."""

import math
from collections import defaultdict
from typing import Any

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.reading import Row, validate_as
from oag.benchmarks.sets import BLIND, BenchmarkSet
from oag.benchmarks.task import Problems, Submission
from oag.benchmarks.tasks.topics import PaperTopics
from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location

MAX_EXAMPLES_SHOWN = 5


def check_submission(
    benchmark: BenchmarkSet, split: str, rows: list[Row], submission: Submission, origin: object
) -> list[Any]:
    """Return one valid prediction for each row, in order, or raise an error that names `origin` and every mistake."""
    task, predictions = task_of(benchmark), dict[Any, Any]()
    row_of = {row[task.key]: row for row in rows}

    def add_entry(key: Any, value: Any) -> Problems:
        """Validate and store the prediction for one row's key, and return its mistakes as (kind, example) pairs."""
        if key not in row_of:
            return [(f"{task.row_noun} not in the {split} split", key)]
        if key in predictions:
            return [(f"repeated {task.row_noun}", key)]
        try:
            predictions[key] = validate_as(value, task.prediction_type)
        except ValueError as reason:
            predictions[key] = None  # So that it is not reported as missing too.
            return [("bad prediction", f"{key} ({reason})")]
        return task.check_prediction(benchmark, row_of[key], predictions[key])

    problems: dict[str, list[object]] = defaultdict(list)
    for key, value in submission:
        for kind, example in add_entry(key, value):
            problems[kind].append(example)
    if missing := [key for key in row_of if key not in predictions]:
        problems[f"missing {task.row_noun}"] = missing
    if problems:
        raise InputError(f"{origin}: " + "; ".join(_format_problem(*problem) for problem in problems.items()))
    return [predictions[key] for key in row_of]


def _format_problem(kind: str, examples: list[object]) -> str:
    """Return one kind of mistake with its first examples, such as `unknown paper: a, b, c, d, e and 3 more`."""
    distinct = list(dict.fromkeys(map(str, examples)))
    shown = ", ".join(" ".join(example.split())[:150] for example in distinct[:MAX_EXAMPLES_SHOWN])
    hidden = len(distinct) - MAX_EXAMPLES_SHOWN
    return f"{kind}: {shown}" + (f" and {hidden:,} more" if hidden > 0 else "")


def score_predictions(benchmark: BenchmarkSet, split: str, rows: list[Row], predictions: list[Any]) -> Json:
    """Return the metrics and their intervals, with the set's main metric first.

    A metric that is undefined for these answers, such as AUC with only one class, is left out.
    """
    task = task_of(benchmark)
    metrics = task.score(benchmark, rows, predictions)
    defined = (name for name, metric in metrics.items() if not math.isnan(metric.value))
    names = sorted(defined, key=lambda name: name != benchmark.manifest["metric"])
    result = {
        "task": task.name,
        "split": split,
        "metrics": {name: round(metrics[name].value, 4) for name in names},
        "intervals": {name: [round(bound, 4) for bound in metrics[name].interval()] for name in names},
        "rows": len(rows),
    }
    if isinstance(task, PaperTopics):
        result |= {"papers": len(rows), "unanswered": predictions.count(None)}
    return result


def score_file(benchmark: BenchmarkSet, file: Location, split: str | None) -> Json:
    """Check and score a submitted file."""
    split = benchmark.resolve_split(split)
    if split.startswith(BLIND):
        raise InputError(f"the {split} split of {benchmark.folder} has no answers: only the contest can score it")
    rows = benchmark.rows(split)
    submission = task_of(benchmark).read_submission(file, rows)
    return score_predictions(benchmark, split, rows, check_submission(benchmark, split, rows, submission, file))
