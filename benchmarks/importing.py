"""Imports a task's official files as a benchmark set, and exports a set in the official layout."""

from collections import Counter
from typing import Any

from oag.benchmarks.catalogue import TASKS, task_of
from oag.benchmarks.files import InputFiles
from oag.benchmarks.reading import Row
from oag.benchmarks.sets import BLIND, SPLITS, UNSPLIT, BenchmarkSet, Splits, all_rows, format_counts, write_set
from oag.benchmarks.task import SPLIT_SHARES, Task, TaskData
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Json
from oag.graph.lake.locations import Location, replace_text
from oag.progress import info

MAX_FILES_IN_MANIFEST = 20
EDGE_TABLES = ("citations", "pools")
"""The shared tables whose first column is not a unique key."""


def import_set(task: Task, files: InputFiles, out: Location, split: str | None) -> Json:
    """Write official files to `out` as a set, and return its manifest.

    With `split`, files that have no splits of their own all go into it, and a set in `out` keeps its other splits.
    """
    existing = BenchmarkSet(out) if (out / MANIFEST).is_file() else None
    if existing and (existing.manifest["task"] != task.name or existing.manifest["snapshot"]):
        raise InputError(f"{out} already contains another set: name a new or empty folder")
    data = _read_task_data(task, files)
    labelled = {name: rows for name, rows in data.splits.items() if not name.startswith(BLIND)}
    blind = {name: rows for name, rows in data.splits.items() if name.startswith(BLIND)}
    splits = _complete_splits(task, labelled, split, files.seed) | blind
    origins = [{"folder": files.folder.absolute().name, "files": sorted(files.used_names)[:MAX_FILES_IN_MANIFEST]}]
    if split and existing and (kept := {name: existing.rows(name) for name in existing.splits if name not in splits}):
        _merge_with_existing(task, existing, kept, splits, data)
        origins, splits = existing.manifest["origin"] + origins, kept | splits
    names = [name for name in (*SPLITS, *sorted(splits.keys() - set(SPLITS))) if splits.get(name)]
    tables = {name: task.make_split_table(splits[name], files.seed, name in SPLITS, task.keeps_order) for name in names}
    if files.rejects:
        info(f"  rejected: {format_counts(files.rejects)}")
    preferred = (None if split == "train" else split, "test", "valid", *names)
    scored_split = next(name for name in preferred if name in names)
    manifest: Json = {"task": task.name, "origin": origins, "snapshot": None, "seed": files.seed, "labels": data.labels}
    manifest |= {"split": scored_split, "metric": task.metric, **data.metadata, "set_aside": dict(files.rejects)}
    return write_set(out, task.inputs.names, tables, task.shared_tables(data), manifest)


def _read_task_data(task: Task, files: InputFiles) -> TaskData:
    """Read the official files, without empty splits or repeated rows. Raise `InputError` if no row is left."""
    if unknown := files.options.keys() - set(task.options):
        raise InputError(f"{task.name} has no option {min(unknown)}: it has {', '.join(task.options) or 'none'}")
    if (data := task.read_official(files)) is None:
        variants = (other for other in TASKS.values() if other.family == task.family and other is not task)
        hint = next((f". They are files of {other.name}" for other in variants if other.read_official(files)), "")
        raise InputError(f"{files.folder} has no files of {task.name}, which are {task.expected_files}{hint}")
    data.splits = {name: _drop_repeated_rows(task, rows, files) for name, rows in data.splits.items() if rows}
    if not data.splits:
        reason = format_counts(files.rejects) or "its files are empty"
        raise InputError(f"{files.folder} has no usable rows for {task.name}: {reason}")
    return data


def _drop_repeated_rows(task: Task, rows: list[Row], files: InputFiles) -> list[Row]:
    """Return one row for each key. Two different rows with the same key are an error."""
    by_key: dict[Any, Row] = {}
    for row in rows:
        if by_key.setdefault(row[task.key], row) != row:
            raise InputError(f"{files.folder}: the {task.row_noun} {row[task.key]!r} is given twice, and differs")
    files.count("repeated rows", len(rows) - len(by_key))
    return list(by_key.values())


def _complete_splits(task: Task, splits: dict[str, list[Row]], target: str | None, seed: int) -> dict[str, list[Row]]:
    """Keep the official splits, and draw the missing ones from the training rows. `target` is the user's `--split`."""
    if len(splits) == 1 and target:
        return {target: splits.popitem()[1]}
    if len(splits) == 1 and splits.keys() <= {UNSPLIT, "train"}:
        info("  the files have no labelled test split, so they are divided 60/20/20; --split keeps them whole")
        return task.split_rows(splits.popitem()[1], SPLIT_SHARES, seed)
    if splits.keys() == {"valid", "test"} and target != "valid":
        info("  there is no training file, so the validation file is used for training")
        splits["train"] = splits.pop("valid")
    if "train" in splits and "valid" not in splits and target != "train":
        splits |= task.split_rows(splits["train"], {"valid": 2, "train": 8}, seed)
    return splits


def _merge_with_existing(task: Task, existing: BenchmarkSet, kept: Splits, added: Splits, data: TaskData) -> None:
    """Add an existing set's shared tables, span types and topics to the newly imported `data`, in place.

    Raise `InputError` if the `kept` and `added` splits overlap, or if one id has two different rows in a table.
    """
    old, new = ({key for row in all_rows(splits) for key in task.exclusive_keys(row)} for splits in (kept, added))
    if shared := sorted(map(str, old & new)):
        raise InputError(f"{len(shared):,} values would be in two splits of {existing.folder}, such as {shared[0]!r}")
    for name, table in task.shared_tables(data).items():
        key = table.column_names[0]
        rows = {repr(row): row for row in (*existing.table(name), *table.to_pylist())}  # Identical rows count once.
        counts = Counter(row[key] for row in rows.values()) if name not in EDGE_TABLES else Counter()
        if clash := next((value for value, count in counts.items() if count > 1), None):
            raise InputError(f"{existing.folder} already has another {key} {clash!r} among its {name}")
        data.tables[name] = rows.values()
    if "types" in data.metadata:
        data.metadata["types"] = sorted({*data.metadata["types"], *existing.manifest["types"]})
    if "topics" in data.metadata:
        data.metadata["topics"] = dict(Counter(row["topic"] for row in all_rows(kept) + all_rows(added)))


def export_set(benchmark: BenchmarkSet, out: Location) -> list[str]:
    """Write a set in its official layout, and return the files' names. Splits without answers go in `unlabelled/`."""
    task, names = task_of(benchmark), []
    for folder, prefix in (("", ""), ("unlabelled/", BLIND)):
        splits = {split: benchmark.rows(prefix + split) for split in SPLITS if prefix + split in benchmark.splits}
        for name, text in task.export(benchmark, splits) if splits else ():
            if folder + name in names:
                raise InputError(f"{benchmark.folder} cannot be exported, because two of its files would be {name}")
            replace_text(out / (folder + name), text)
            names.append(folder + name)
    return names
