"""The base class of all tasks. A task declares its columns, and reads, exports, builds and scores its own data."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.builder.errors import Unsupported
from oag.benchmarks.files import InputFiles, as_json
from oag.benchmarks.reading import Row, read_json
from oag.benchmarks.sampling import assign_splits, hash_shuffle, seeded_hash
from oag.benchmarks.sets import BenchmarkSet, Splits
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Metric

TEXTS = pa.list_(TEXT)
SPLIT_SHARES = {"train": 6, "valid": 2, "test": 2}
"""The default proportions of the splits."""
Metrics = dict[str, Metric]
Submission = Iterable[tuple[Any, Any]]
"""The entries of a submitted file, each a row's key and its prediction."""
Problems = Iterable[tuple[str, object]]
"""The mistakes in a prediction. Each is its kind, such as `unknown paper`, and the value at fault."""
TextFiles = Iterator[tuple[str, str]]
"""Files to write, each a name and its text."""


@dataclass
class TaskData:
    """The data of a benchmark set, as read from official files or built from a snapshot, before it is written.

    Each split and each table is a list of rows or an Arrow table.
    """

    splits: dict[str, Any]
    labels: str = "as the imported files give them"
    """A description of where the labels come from."""
    tables: dict[str, Any] = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    """Extra entries for the manifest. A `metric` here replaces the task's main metric."""


class Task(ABC):
    """One benchmark problem, with its file formats and its metrics."""

    name: str
    family: str
    """The name of the OAG-Bench task, one of ten, that this task is a variant of."""
    inputs: pa.Schema
    """The columns that a method sees. The first is the row's key."""
    answers: pa.Schema
    """The columns to predict. A method sees them only in `train`."""
    tables: Mapping[str, pa.Schema] = {}
    """The tables that the splits share."""
    prediction_type: Any
    """The type of a method's prediction for one row."""
    metric: str
    """The name of the main metric."""
    expected_files: str
    """A description of the files that `read_official` looks for."""
    row_noun = "id"
    """What error messages call a row, such as `paper`."""
    keeps_order = False
    """Whether the official submission format relies on the order of the imported rows."""
    options: tuple[str, ...] = ()
    """The keys that the importer accepts in `--set`."""

    @property
    def key(self) -> str:
        """The name of the column that identifies a row."""
        return str(self.inputs.names[0])

    @abstractmethod
    def read_official(self, files: InputFiles) -> TaskData | None:
        """Read the task's official files. Return None if there are none among `files`."""

    @abstractmethod
    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        """Yield a set's splits as files in the layout that `read_official` reads."""

    def build(self, context: BuildContext) -> TaskData:
        """Derive the task's data from a snapshot, or raise `Unsupported`."""
        raise Unsupported("a graph does not contain its labels, so it can only be imported")

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read a file of predictions for `rows`. The default format is one JSON object from keys to predictions."""
        return read_json(file, Row).items()

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        """Return predictions as the text of a file that `read_submission` reads."""
        return as_json({row[self.key]: prediction for row, prediction in zip(rows, predictions, strict=True)})

    def check_prediction(self, benchmark: BenchmarkSet, row: Row, prediction: Any) -> Problems:
        """Return the mistakes in a prediction of the right type, each as (kind, value): `("unknown paper", id)`."""
        return ()

    @abstractmethod
    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        """Return the metrics of one prediction for each row, with the official metrics first."""

    def group_key(self, row: Row) -> object:
        """Return the value that keeps related rows together: rows with the same value go to the same split."""
        return row[self.key]

    def exclusive_keys(self, row: Row) -> Iterable[object]:
        """Return the values of a row that must not also occur in another split."""
        return [self.group_key(row)]

    def split_rows(self, rows: list[Row], shares: Mapping[str, int], seed: int) -> dict[str, list[Row]]:
        """Divide rows at random among the splits, in proportion to `shares`, keeping each `group_key` together."""
        split_of = assign_splits({self.group_key(row) for row in rows}, shares, seed)
        return {split: [row for row in rows if split_of[self.group_key(row)] == split] for split in shares}

    def split_pools(self, rows: list[Row], seed: int) -> dict[str, list[Row]]:
        """Divide rows into splits, taking `test` and `valid` from those with `is_held_out` and `train` from the rest.

        A row is held out if no model can have been trained on its papers. Rows with one `group_key` form a group. A
        group may have both kinds of row, and keeps only one kind. The splits get their `SPLIT_SHARES` of the groups,
        unless too few groups have a held-out row: then `test` gets two thirds of those.
        """
        held_out, others = ([row for row in rows if row["is_held_out"] == flag] for flag in (True, False))
        testable = hash_shuffle(set(map(self.group_key, held_out)), seed, "split")
        trainable = hash_shuffle(set(map(self.group_key, others)), seed, "split")
        group_count, share_sum = max(len(testable), len(trainable)), sum(SPLIT_SHARES.values())
        test_size = min(ceil(group_count * SPLIT_SHARES["test"] / share_sum), ceil(2 * len(testable) / 3))
        valid_size = group_count * SPLIT_SHARES["valid"] // share_sum
        test, valid = set(testable[:test_size]), set(testable[test_size:][:valid_size])
        scored = test | valid
        train = set([group for group in trainable if group not in scored][: group_count - len(scored)])
        plan = {"train": (others, train), "valid": (held_out, valid), "test": (held_out, test)}
        return {split: [row for row in pool if self.group_key(row) in groups] for split, (pool, groups) in plan.items()}

    def make_split_table(self, rows: Any, seed: int, is_labelled: bool = True, keep_order: bool = False) -> pa.Table:
        """Return a split's rows as the table to store, shuffled by key so that the order reveals no answer."""
        table = _to_arrow(rows, pa.schema([*self.inputs, *(self.answers if is_labelled else ())]))
        hashes = pa.array([seeded_hash(seed, "order", key) for key in table[0].to_pylist()], pa.binary())
        return table if keep_order else table.take(pc.sort_indices(hashes))

    def shared_tables(self, data: TaskData) -> dict[str, pa.Table]:
        """Return each table that the task declares, with its declared schema. A table that `data` lacks is empty."""
        return {name: _to_arrow(data.tables.get(name, []), schema) for name, schema in self.tables.items()}


def _to_arrow(rows: Any, schema: pa.Schema) -> pa.Table:
    """Return dictionaries or an Arrow table as a table with exactly this schema. Other columns are dropped."""
    if isinstance(rows, pa.Table):
        return rows.select(schema.names).cast(schema).replace_schema_metadata()
    return pa.Table.from_pylist(list(rows), schema)


def check_list(noun: str, items: Sequence[Any], allowed: Collection[Any], require_all: bool = False) -> Problems:
    """Yield a (problem, value) pair, such as `("unknown paper", id)`, for each value that is not allowed or repeats.

    With `require_all`, also yield each allowed value that is missing.
    """
    counts = Counter(items)
    for item, count in counts.items():
        if item not in allowed:
            yield f"unknown {noun}", item
        elif count > 1:
            yield f"repeated {noun}", item
    if require_all:
        yield from ((f"missing {noun}", item) for item in sorted(allowed) if item not in counts)
