"""Write the majority labels of a batch as a benchmark set, with a card that says how it was made."""

import json
import time
from collections.abc import Sequence
from hashlib import sha256

from oag.benchmarks.catalogue import TASKS
from oag.benchmarks.sets import LABELLED, format_counts, write_set
from oag.benchmarks.task import SPLIT_SHARES, TaskData
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Json, Lake, now, read_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.labelling.agreement import Answers
from oag.labelling.items import Item
from oag.labelling.strategies.base import Export, Exportable

DIGEST_LENGTH = 8


def set_folders(lake: Lake, batch_id: str) -> list[Location]:
    """Return the folders of the sets that were exported from a batch, including any that are unfinished."""
    return sorted_glob(lake.labelled_sets, f"{batch_id}-{'?' * DIGEST_LENGTH}")


def finished_sets(lake: Lake, batch_id: str) -> list[Location]:
    """Return the folders of the complete sets that were exported from a batch, oldest first."""
    manifests = {folder: read_manifest(folder / MANIFEST) for folder in set_folders(lake, batch_id)}
    times = {folder: manifest["exported_ns"] for folder, manifest in manifests.items() if manifest}
    return sorted(times, key=times.__getitem__)


def export_labels(lake: Lake, batch: Json, strategy: Exportable, items: Sequence[tuple[Item, Answers]]) -> Location:
    """Write a set from a batch's items that were not taken down, each with its answers, and return the set's folder.

    The folder is named by its content. So no set is ever replaced, and exporting the same labels again does nothing.
    """
    task, export = TASKS[strategy.task], Export(batch["seed"])
    answered = [(item, answers) for item, answers in items if answers]
    export.left_out["items taken down"] = batch["size"] - len(items)
    export.left_out["items without an answer"] = len(items) - len(answered)
    rows = {item.key: row for item, answers in answered if (row := strategy.make_row(item, answers, export))}
    left_out = dict(+export.left_out)
    if not rows:
        raise InputError(f"this batch has no label to export yet: it has {format_counts(left_out)}")
    details = _describe_labelling(batch, strategy, answered) | {"item_keys": list(rows)}
    manifest = {"task": task.name, "origin": LABELLED, "snapshot": batch["snapshot"], "seed": batch["seed"]}
    manifest |= {"labels": _format_card(batch, strategy, details, left_out), "split": "test", "metric": task.metric}
    manifest |= {**export.metadata, "set_aside": left_out, "labelling": details}
    digest = sha256(json.dumps([manifest, rows]).encode()).hexdigest()[:DIGEST_LENGTH]
    folder = lake.labelled_sets / f"{batch['id']}-{digest}"
    if not (folder / MANIFEST).is_file():
        splits = task.split_rows(list(rows.values()), SPLIT_SHARES, export.seed)
        tables = {name: task.make_split_table(split, export.seed) for name, split in splits.items() if split}
        shared = task.shared_tables(TaskData(splits, tables=export.tables))
        write_set(
            folder, task.inputs.names, tables, shared, manifest | {"exported": now(), "exported_ns": time.time_ns()}
        )
    return folder


def _describe_labelling(batch: Json, strategy: Exportable, answered: Sequence[tuple[Item, Answers]]) -> Json:
    """Return the facts of a set's card. They name no labeller."""
    counts = [len(answers) for _, answers in answered]
    return {
        "batch": batch["id"],
        "strategy": strategy.name,
        "items_drawn": batch["size"],
        "items_answered": len(answered),
        "items_answered_twice": sum(count > 1 for count in counts),
        "labellers": len({person for _, answers in answered for person in answers}),
        "answers_per_item": round(sum(counts) / len(counts), 2),
        "agreement": {name: round(value, 3) for name, value in strategy.agreement(answered).items()},
    }


def _format_card(batch: Json, strategy: Exportable, details: Json, left_out: Json) -> str:
    """Return the description of a set's labels that `oag bench list` and the leaderboard show."""
    measures = ", ".join(f"{name} {value}" for name, value in details["agreement"].items())
    parts = [
        f"labelled in oag by {details['labellers']} labeller{'s' * (details['labellers'] > 1)}, by majority",
        f"strategy {strategy.name} ({strategy.sampling}), snapshot {batch['snapshot']}, seed {batch['seed']}",
        f"{details['items_answered']:,} of {batch['size']:,} items answered",
        f"answers per item: {details['answers_per_item']:g}",
        f"on the {details['items_answered_twice']:,} with several answers: {measures}"
        if measures
        else "agreement not measured",
        f"left out: {format_counts(left_out) or 'nothing'}",
    ]
    if not strategy.needs_texts:
        parts.append("not held out from pre-training on this graph")
    return "; ".join(parts)
