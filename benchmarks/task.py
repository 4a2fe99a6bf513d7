"""What every task supplies: its columns, its official files, its builder and its scorer."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Row, document
from oag.benchmarks.sets import Set, lot
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

TEXTS = pa.list_(TEXT)
WHOLE = "whole"
"""Stands for the split of rows that came with none."""
SHARES = {"train": 6, "valid": 2, "test": 2}
OFFICIAL = "as the imported files give them"
Parts = Mapping[str, list[Row]]
Fault = tuple[str, object]
"""A kind of mistake, such as `unknown paper`, and what has it."""
Written = Iterator[tuple[str, str]]
"""Files, each a name and its text."""


class Unsupported(Exception):
    """The snapshot cannot give this exam. The message is the reason."""


class Lacking(Unsupported):
    """Not this time, for want of a file. A set that was built with the file stays."""


@dataclass
class Data:
    """What an importer or a builder made: lists of rows, or Arrow tables."""

    splits: dict[str, Any]
    labels: str = OFFICIAL
    tables: dict[str, Any] = field(default_factory=dict)
    card: Json = field(default_factory=dict)
    """More for the card. Its `metric` replaces the task's first."""


class Task(ABC):
    name: str
    title: str
    """Which of the ten it is a variant of."""
    inputs: pa.Schema
    """The first column is the key."""
    answers: pa.Schema
    tables: Mapping[str, pa.Schema] = {}
    prediction: Any
    """The type of what a candidate gives for one row."""
    metric: str
    files: str
    """What `read` looks for, in words."""
    unit = "id"
    """What a key is called."""
    keeps_order = False
    """Whether its official submission goes by the order of the imported rows."""
    options: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return str(self.inputs.names[0])

    @abstractmethod
    def read(self, files: Files) -> Data | None:
        """None if the files are not of this task."""

    @abstractmethod
    def export(self, exam: Set, parts: Parts) -> Written:
        """In the layout that `read` takes."""

    def build(self, shop: "Workshop") -> Data:
        raise Unsupported("a graph does not hold its labels, so it can only be imported")

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """A submission's keys and predictions."""
        return document(file, Row).items()

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json({row[self.key]: one for row, one in zip(rows, predictions, strict=True)})

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return ()

    @abstractmethod
    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """The official metrics first."""

    def group(self, row: Row) -> object:
        """Rows of one group stay in one split."""
        return row[self.key]

    def owned(self, row: Row) -> Iterable[object]:
        """What no other split may have."""
        return [self.group(row)]

    def divide(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        split_of = dealt({self.group(row) for row in rows}, shares, seed)
        return {split: [row for row in rows if split_of[self.group(row)] == split] for split in shares}

    def divide_pools(self, rows: list[Row], seed: int) -> dict[str, list[Row]]:
        """Divide rows by group, taking `test` and `valid` from the rows whose papers are all held out.

        A group may have a row in each pool, and keeps one. The splits get their `SHARES` of the groups, unless too
        few have a held-out row: then `test` gets two thirds of those.
        """
        held, others = ([row for row in rows if row["is_held_out"] == pool] for pool in (True, False))
        testable, trainable = (
            sorted(set(map(self.group, pool)), key=lambda group: lot(seed, "split", group)) for pool in (held, others)
        )
        total, whole = max(len(testable), len(trainable)), sum(SHARES.values())
        size = min(ceil(total * SHARES["test"] / whole), ceil(2 * len(testable) / 3))
        test, valid = set(testable[:size]), set(testable[size:][: total * SHARES["valid"] // whole])
        asked = test | valid
        train = set([group for group in trainable if group not in asked][: total - len(asked)])
        parts = {"train": (others, train), "valid": (held, valid), "test": (held, test)}
        return {split: [row for row in pool if self.group(row) in groups] for split, (pool, groups) in parts.items()}

    def arranged(self, rows: Any, seed: int, is_labelled: bool = True, in_order: bool = False) -> pa.Table:
        """Typed, and shuffled by key, so that the order tells nothing."""
        table = typed(rows, pa.schema([*self.inputs, *(self.answers if is_labelled else ())]))
        lots = pa.array([lot(seed, "order", key) for key in table[0].to_pylist()], pa.binary())
        return table if in_order else table.take(pc.sort_indices(lots))


def typed(rows: Any, schema: pa.Schema) -> pa.Table:
    if isinstance(rows, pa.Table):
        return rows.select(schema.names).cast(schema).replace_schema_metadata()
    return pa.Table.from_pylist(list(rows), schema)


def of_listed_papers(table: pa.Table, splits: Parts, columns: Sequence[str] = ("papers",)) -> pa.Table:
    """The rows of a table whose first column is a paper that some row of the splits lists in `columns`."""
    listed = {paper for rows in splits.values() for row in rows for column in columns for paper in row[column]}
    return table.filter(pc.is_in(table[0], pa.array(listed, table[0].type)))


def dealt(things: Collection[Any], shares: Mapping[str, int], seed: int) -> dict[Any, str]:
    """The split of each. What rounding leaves goes to the last split."""
    order = sorted(things, key=lambda one: lot(seed, "split", one))
    ends = [len(order) * upto // sum(shares.values()) for upto in accumulate(shares.values())]
    return {
        one: split for split, start, end in zip(shares, [0, *ends], ends, strict=False) for one in order[start:end]
    }  # fmt: skip


def listing_faults(what: str, given: Sequence[Any], known: Collection[Any], is_whole: bool = False) -> Iterator[Fault]:
    """Of a list that may hold each of `known` once and, if it `is_whole`, must."""
    counts = Counter(given)
    for one, count in counts.items():
        if one not in known:
            yield f"unknown {what}", one
        elif count > 1:
            yield f"repeated {what}", one
    yield from ((f"missing {what}", one) for one in (sorted(known) if is_whole else ()) if one not in counts)
