"""Helpers that import benchmark sets and score submissions through the command line."""

import json

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.sets import BenchmarkSet
from oag.benchmarks.tasks.biographies import true_spans
from tests.benchmarks.official import write_files
from tests.lakes import cli


def imported(folder, task, files, *flags):
    """Import a path, or a dictionary of files' names and contents, and return the set."""
    source = write_files(folder / "files", files) if isinstance(files, dict) else files
    outcome = cli("bench", "import", task, source, "--out", folder / "set", *flags)
    assert outcome.status == 0, outcome.err
    return BenchmarkSet(folder / "set")


def submit(bench_set, folder, content, *flags):
    """Write a submission file, and return the outcome of `oag bench score` on it."""
    write_files(folder, {"submission": content})
    return cli("bench", "score", bench_set.folder, folder / "submission", "--format=json", *flags)


def metrics(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["metrics"]


def right_answer(task, row):
    """Return the prediction that deserves the best score."""
    answer = row[task.answers.names[0]]
    makers = {
        "ind": lambda: {paper: float(paper not in answer) for paper in row["papers"]},
        "profiling": lambda: true_spans(row),
        "search-profiling": lambda: task.prediction_type(**row),
        "taxonomy-positions": lambda: task.true_answers(row),
        "reviewer-expertise": lambda: dict(zip(row["papers"], answer, strict=True)),
        "source-tracing": lambda: [float(i in answer) for i in range(len(row["references"]))],
        "paper-influence": lambda: {paper: float(paper in answer) for paper in row["papers"]},
    }
    return makers[task.name]() if task.name in makers else float(answer) if isinstance(answer, bool) else answer


def right_submission(bench_set, split="test"):
    task, rows = task_of(bench_set), bench_set.rows(split)
    return task.format_submission(rows, [right_answer(task, row) for row in rows])
