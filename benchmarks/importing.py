"""From official files to a set, and back."""

from collections import Counter
from typing import Any

from oag.benchmarks.catalogue import TASKS, task_of
from oag.benchmarks.files import Files
from oag.benchmarks.reading import Row
from oag.benchmarks.sets import BLIND, SPLITS, Set, write_set
from oag.benchmarks.task import SHARES, WHOLE, Data, Parts, Task, typed
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Json
from oag.graph.lake.locations import Location, replace_text
from oag.progress import note

FILES_LISTED = 20
EDGES = ("citations", "pools")
"""Tables whose first column is no key."""


def import_set(task: Task, files: Files, out: Location, split: str | None) -> Json:
    """With `split`, a set that is already in `out` keeps its other splits."""
    if (out / MANIFEST).is_file() and ((card := Set(out).card)["task"] != task.name or card["snapshot"]):
        raise InputError(f"{out} holds another set: name a new or empty folder")
    if unknown := files.options.keys() - set(task.options):
        raise InputError(f"{task.name} has no option {min(unknown)}: it has {', '.join(task.options) or 'none'}")
    if (data := task.read(files)) is None:
        raise InputError(f"{files.folder} holds no files of {task.name}, which are {task.files}{_fitting(task, files)}")
    given = {name: _distinct(task, rows, files) for name, rows in data.splits.items() if rows}
    if not given:
        raise InputError(f"{files.folder} gives no question of {task.name}: {_account(files) or 'its files are empty'}")
    blind = {name: given.pop(name) for name in list(given) if name.startswith(BLIND)}
    parts = _divided(task, given, split, files.seed) | blind
    origins = [{"folder": files.folder.absolute().name, "files": sorted(files.used)[:FILES_LISTED]}]
    if split and (out / MANIFEST).is_file():
        before = Set(out)
        if kept := {name: before.rows(name) for name in before.splits if name not in parts}:
            _join(task, before, kept, parts, data)
            origins, parts = before.card["origin"] + origins, kept | parts
    names = [name for name in (*SPLITS, *sorted(parts.keys() - set(SPLITS))) if parts.get(name)]
    splits = {name: task.arranged(parts[name], files.seed, name in SPLITS, task.keeps_order) for name in names}
    tables = {name: typed(data.tables.get(name, []), schema) for name, schema in task.tables.items()}
    if files.set_aside:
        note(f"  set aside: {_account(files)}")
    scored = next(name for name in (None if split == "train" else split, "test", "valid", *names) if name in names)
    card = {"task": task.name, "origin": origins, "snapshot": None, "seed": files.seed, "labels": data.labels}
    card |= {"split": scored, "metric": task.metric, **data.card, "set_aside": dict(files.set_aside)}
    return write_set(out, task.inputs.names, splits, tables, card)


def _account(files: Files) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in files.set_aside.items())


def _fitting(task: Task, files: Files) -> str:
    for other in TASKS.values():
        if other.title == task.title and other is not task and other.read(files):
            return f". They are files of {other.name}"
    return ""


def _distinct(task: Task, rows: list[Row], files: Files) -> list[Row]:
    found: dict[Any, Row] = {}
    for row in rows:
        if found.setdefault(row[task.key], row) != row:
            raise InputError(f"{files.folder}: the {task.unit} {row[task.key]!r} is given twice, and differs")
    files.count("repeated rows", len(rows) - len(found))
    return list(found.values())


def _divided(task: Task, parts: dict[str, list[Row]], split: str | None, seed: int) -> dict[str, list[Row]]:
    """The official splits stay. Those that are lacking are drawn from the training rows."""
    if len(parts) == 1 and split:
        return {split: parts.popitem()[1]}
    if len(parts) == 1 and parts.keys() <= {WHOLE, "train"}:
        note(
            "  the files have no split with answers to test on, so they are divided 60/20/20; --split keeps them whole"
        )
        return task.divide(parts.popitem()[1], SHARES, seed)
    if parts.keys() == {"valid", "test"} and split != "valid":
        note("  there is no training file, so the validation file is used for it")
        parts["train"] = parts.pop("valid")
    if "train" in parts and "valid" not in parts and split != "train":
        parts |= task.divide(parts["train"], {"valid": 2, "train": 8}, seed)
    return parts


def _join(task: Task, before: Set, kept: Parts, parts: Parts, data: Data) -> None:
    """Give `data` the tables and classes of the set that it is added to."""
    old, new = ({one for rows in some.values() for row in rows for one in task.owned(row)} for some in (kept, parts))
    if shared := sorted(map(str, old & new)):
        raise InputError(f"{len(shared):,} would be in two splits of {before.folder}, such as {shared[0]!r}")
    for name, schema in task.tables.items():
        rows = {repr(row): row for row in (*before.table(name), *typed(data.tables.get(name, []), schema).to_pylist())}
        keys = Counter(row[schema.names[0]] for row in rows.values()) if name not in EDGES else Counter()
        if clash := next((key for key, count in keys.items() if count > 1), None):
            raise InputError(f"{before.folder} already has another {schema.names[0]} {clash!r} among its {name}")
        data.tables[name] = rows.values()
    if "types" in data.card:
        data.card["types"] = sorted({*data.card["types"], *before.card["types"]})
    if "topics" in data.card:
        data.card["topics"] = dict(Counter(row["topic"] for rows in (*kept.values(), *parts.values()) for row in rows))


def export_set(exam: Set, out: Location) -> list[str]:
    """Splits without answers go under `unlabelled/`. Returns the files' names."""
    task, names = task_of(exam), []
    for folder, prefix in (("", ""), ("unlabelled/", BLIND)):
        parts = {split: exam.rows(prefix + split) for split in SPLITS if prefix + split in exam.splits}
        for name, text in task.export(exam, parts) if parts else ():
            if folder + name in names:
                raise InputError(f"two parts of {exam.folder} would both be written as {name}")
            replace_text(out / (folder + name), text)
            names.append(folder + name)
    return names
