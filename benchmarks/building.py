"""Building a snapshot's sets."""

from collections.abc import Sequence
from functools import partial

from oag.benchmarks.build_context import Stock, Workshop
from oag.benchmarks.sets import BUILT_VERSION, remove_set, write_set
from oag.benchmarks.task import Lacking, Task, Unsupported, typed
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.spark import together
from oag.progress import note


def build_sets(tasks: Sequence[Task], stock: Stock, folder: Location, recipe: str) -> dict[str, Json | str]:
    """For each task its set's card, or why it has none."""
    try:
        made = together(*(partial(_built_or_not, task, Workshop(stock), folder / task.name, recipe) for task in tasks))
    finally:
        stock.close()
    return {task.name: one for task, one in zip(tasks, made, strict=True)}


def _built_or_not(task: Task, shop: Workshop, folder: Location, recipe: str) -> Json | str:
    try:
        card = build_set(task, shop, folder, recipe)
    except Unsupported as reason:
        if not isinstance(reason, Lacking):
            remove_set(folder)
        return str(reason)
    sizes = [f"{count:,} {split}" for split, count in card["rows"].items()]
    sizes += [f"set aside {count:,} {reason}" for reason, count in card["set_aside"].items()]
    note(f"  {task.name}: {', '.join(sizes)}")
    return card


def build_set(task: Task, shop: Workshop, folder: Location, recipe: str = "") -> Json:
    data, seed = task.build(shop), shop.settings.seed
    if not len(data.splits["test"]):
        count = sum(map(len, data.splits.values()))
        raise Unsupported(f"it gives only {count:,} question{'s' * (count != 1)}, and none falls in the test split")
    splits = {split: task.arranged(rows, seed) for split, rows in data.splits.items()}
    tables = {name: typed(data.tables.get(name, []), schema) for name, schema in task.tables.items()}
    card = {"task": task.name, "origin": "built", "snapshot": shop.stock.snapshot.name, "seed": seed, "recipe": recipe}
    card |= {"labels": data.labels, "version": BUILT_VERSION, "split": "test", "metric": task.metric, **data.card}
    return write_set(folder, task.inputs.names, splits, tables, card | {"set_aside": dict(shop.set_aside)})
