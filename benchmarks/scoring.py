"""Checking a candidate's predictions, and scoring them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.reading import Row, shaped
from oag.benchmarks.sets import BLIND, Set
from oag.benchmarks.task import Fault
from oag.benchmarks.tasks.topics import Topics
from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location

NAMED = 5


def checked(exam: Set, split: str, rows: list[Row], given: Iterable[tuple[Any, Any]], who: object) -> list[Any]:
    """One prediction for each row, or an error that names what is wrong."""
    task, found = task_of(exam), dict[Any, Any]()
    by_key = {row[task.key]: row for row in rows}
    faults: dict[str, list[object]] = defaultdict(list)

    def faults_of(key: Any, value: Any) -> Iterator[Fault]:
        if key not in by_key:
            yield f"{task.unit} not in the {split} part", key
        elif key in found:
            yield f"repeated {task.unit}", key
        else:
            try:
                found[key] = None
                found[key] = shaped(value, task.prediction)
            except ValueError as reason:
                yield "bad prediction", f"{key} ({reason})"
            else:
                yield from task.faults(exam, by_key[key], found[key])

    for key, value in given:
        for kind, name in faults_of(key, value):
            faults[kind].append(name)
    if missing := [key for key in by_key if key not in found]:
        faults[f"missing {task.unit}"] = missing
    if faults:
        raise InputError(f"{who}: " + "; ".join(_worded(kind, names) for kind, names in faults.items()))
    return [found[key] for key in by_key]


def _worded(kind: str, names: list[object]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    shown = ", ".join(" ".join(name.split())[:150] for name in distinct[:NAMED])
    return f"{kind}: {shown}" + (f" and {len(distinct) - NAMED:,} more" if len(distinct) > NAMED else "")


def scored(exam: Set, split: str, rows: list[Row], predictions: list[Any]) -> Json:
    """A metric that these answers do not define, such as AUC with one class, is left out."""
    task = task_of(exam)
    measures = {name: one for name, one in task.score(exam, rows, predictions).items() if not math.isnan(one.value)}
    first = sorted(measures, key=lambda name: name != exam.card.get("metric"))
    result = {
        "task": task.name,
        "split": split,
        "metrics": {name: round(measures[name].value, 4) for name in first},
        "intervals": {name: [round(end, 4) for end in measures[name].interval()] for name in first},
        "rows": len(rows),
    }
    return result | ({"papers": len(rows), "unanswered": predictions.count(None)} if isinstance(task, Topics) else {})


def score_file(exam: Set, file: Location, split: str | None) -> Json:
    split = exam.chosen(split)
    if split.startswith(BLIND):
        raise InputError(f"the {split} split of {exam.folder} has no answers: only the contest can score it")
    rows = exam.rows(split)
    return scored(exam, split, rows, checked(exam, split, rows, task_of(exam).parse(file, rows), file))
