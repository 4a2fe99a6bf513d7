"""Builds the benchmark sets of a snapshot."""

from collections.abc import Sequence
from functools import partial

from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.errors import MissingInput, Unsupported
from oag.benchmarks.builder.views import SnapshotViews
from oag.benchmarks.sets import BUILDER_VERSION, format_counts, remove_set, write_set
from oag.benchmarks.task import Task
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.spark.concurrency import run_concurrently
from oag.progress import format_count, info


def build_sets(tasks: Sequence[Task], views: SnapshotViews, folder: Location, recipe: str) -> dict[str, Json | str]:
    """Build the tasks' sets in parallel. Return each task's manifest, or the reason why it was skipped.

    `recipe` is a digest of the settings and the code. It is stored so that a later run can reuse the set.
    """
    jobs = (partial(_try_build_set, task, BuildContext(views), folder / task.name, recipe) for task in tasks)
    try:
        return {task.name: outcome for task, outcome in zip(tasks, run_concurrently(*jobs), strict=True)}
    finally:
        views.close()


def _try_build_set(task: Task, context: BuildContext, folder: Location, recipe: str) -> Json | str:
    """Build one task's benchmark set and return its manifest, or return the reason why the task is skipped.

    A skipped task's earlier set is deleted, unless the reason is `MissingInput`.
    """
    try:
        manifest = build_set(task, context, folder, recipe)
    except Unsupported as reason:
        if not isinstance(reason, MissingInput):
            remove_set(folder)
        return str(reason)
    rejects = f"; rejected {format_counts(context.rejects)}" if context.rejects else ""
    info(f"  {task.name}: {format_counts(manifest['rows'])}{rejects}")
    return manifest


def build_set(task: Task, context: BuildContext, folder: Location, recipe: str = "") -> Json:
    """Build one task's set in `folder`, and return its manifest."""
    data, seed = task.build(context), context.seed
    if not len(data.splits["test"]):
        count = sum(map(len, data.splits.values()))
        raise Unsupported(f"it gives only {format_count(count, 'row')}, and none falls in the test split")
    splits = {split: task.make_split_table(rows, seed) for split, rows in data.splits.items()}
    manifest = {"task": task.name, "origin": "built", "snapshot": context.views.snapshot.name, "seed": seed}
    manifest |= {"recipe": recipe, "labels": data.labels, "version": BUILDER_VERSION, "split": "test"}
    manifest |= {"metric": task.metric, **data.metadata, "set_aside": dict(context.rejects)}
    return write_set(folder, task.inputs.names, splits, task.shared_tables(data), manifest)
