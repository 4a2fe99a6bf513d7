"""The view of a benchmark set that a method is fitted on, and the helpers that the built-in methods use with it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.reading import Row
from oag.benchmarks.scoring import check_submission
from oag.benchmarks.sets import BenchmarkSet
from oag.errors import InputError
from oag.metrics import LOWER_IS_BETTER

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Dataset:
    """A benchmark set with only its training answers. A user's `fit` receives one, so its attributes are public API."""

    def __init__(self, benchmark: BenchmarkSet, seed: int) -> None:
        self._benchmark, self._task = benchmark, task_of(benchmark)
        self._labelled_valid = benchmark.rows("valid")
        self.task: str = self._task.name
        self.seed = seed
        self.train = benchmark.rows("train")
        """The training rows, with their answers."""
        self.valid = self.inputs("valid")
        """The validation rows, without their answers."""

    def inputs(self, split: str | None = None) -> list[Row]:
        """Return the rows of one split, or of all splits, without their answers."""
        tables = (self._benchmark.read_arrow(name) for name in self._benchmark.splits if split in (None, name))
        return [row for table in tables for row in table.select(self._task.inputs.names).to_pylist()]

    def table(self, name: str) -> list[Row]:
        """Return the rows of a table that the splits share, such as `papers`."""
        if name not in self._task.tables:
            raise InputError(f"{self.task} has no table {name!r}: it has {', '.join(self._task.tables) or 'none'}")
        return self._benchmark.table(name)

    def validate(self, predictions: Iterable[Any], metric: str | None = None) -> float:
        """Score predictions for `valid`, by default on the main metric. A loss is negated, so higher is better."""
        if not self.valid:
            raise InputError(f"{self._benchmark.folder} has no valid split")
        name, rows = metric or self._benchmark.manifest["metric"], self._labelled_valid
        checked = check_predictions(self._benchmark, "valid", rows, predictions, "the validation predictions")
        metrics = self._task.score(self._benchmark, rows, checked)
        if name not in metrics:
            raise InputError(f"{self.task} has no metric {name!r}: it has {', '.join(metrics)}")
        return metrics[name].value * (-1 if name in LOWER_IS_BETTER else 1)


def check_predictions(benchmark: BenchmarkSet, split: str, rows: list[Row], output: Any, origin: str) -> list[Any]:
    """Return a method's output as one prediction for each row, after the same checks as a submitted file gets."""
    predictions = [p.tolist() if hasattr(p, "tolist") else p for p in output] if isinstance(output, Iterable) else []
    if len(predictions) != len(rows):
        raise InputError(f"{origin}: {len(predictions):,} predictions for {len(rows):,} rows")
    key = task_of(benchmark).key
    return check_submission(benchmark, split, rows, zip((row[key] for row in rows), predictions, strict=True), origin)


def training_rows(dataset: Dataset) -> list[Row]:
    """Return the training rows with their answers, or raise `InputError` if there are none."""
    if not dataset.train:
        raise InputError("this method learns from labels, and the set has no train split: import it without --split")
    return dataset.train


def best_option(
    dataset: Dataset, options: Sequence[T], predict: Callable[[T], Iterable[Any]], metric: str | None = None
) -> T:
    """Return the option whose predictions score best on `valid`. The first option wins ties, and is the default."""
    if not dataset.valid or len(options) == 1:
        return options[0]
    return max(options, key=lambda option: dataset.validate(predict(option), metric))


def number_distinct(values: Iterable[K]) -> dict[K, int]:
    """Number the distinct values from 0, in the order in which they first occur."""
    return {value: number for number, value in enumerate(dict.fromkeys(values))}


def lightgbm_options(seed: int, **options: Any) -> dict[str, Any]:
    """Return LightGBM arguments that suit the small tables of these tasks and give repeatable results."""
    trees = {"n_estimators": 300, "num_leaves": 15, "min_child_samples": 10, "colsample_bytree": 0.7}
    repeatable = {"random_state": seed, "deterministic": True, "force_col_wise": True, "n_jobs": 1}
    return {"learning_rate": 0.03, "verbose": -1} | trees | repeatable | options
