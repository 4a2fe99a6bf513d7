"""Making sets and scoring on them, as a user does."""

import json

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.sets import Set
from oag.benchmarks.tasks.biographies import spans_of
from tests.benchmarks.official import write_files
from tests.lakes import cli


def imported(folder, task, files, *flags):
    source = write_files(folder / "files", files) if isinstance(files, dict) else files
    outcome = cli("bench", "import", task, source, "--out", folder / "set", *flags)
    assert outcome.status == 0, outcome.err
    return Set(folder / "set")


def submit(exam, folder, content, *flags):
    write_files(folder, {"submission": content})
    return cli("bench", "score", exam.folder, folder / "submission", "--format=json", *flags)


def metrics(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["metrics"]


def right_answer(task, row):
    """The prediction that deserves the best score."""
    answer = row[task.answers.names[0]]
    makers = {
        "ind": lambda: {paper: float(paper not in answer) for paper in row["papers"]},
        "profiling": lambda: spans_of(row),
        "search-profiling": lambda: task.prediction(**row),
        "taxonomy-positions": lambda: task.true(row),
        "reviewer-expertise": lambda: dict(zip(row["papers"], answer, strict=True)),
        "source-tracing": lambda: [float(at in answer) for at in range(len(row["references"]))],
        "paper-influence": lambda: {paper: float(paper in answer) for paper in row["papers"]},
    }
    return makers[task.name]() if task.name in makers else float(answer) if isinstance(answer, bool) else answer


def right_submission(exam, split="test"):
    task, rows = task_of(exam), exam.rows(split)
    return task.submission(rows, [right_answer(task, row) for row in rows])
