"""All that a method may see of a set."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from oag.benchmarks.catalogue import task_of
from oag.benchmarks.reading import Row
from oag.benchmarks.scoring import checked
from oag.benchmarks.sets import Set
from oag.errors import InputError
from oag.metrics import LOWER_IS_BETTER

T = TypeVar("T")


class Exam:
    """A user's method is handed one, so its attributes and methods are public."""

    def __init__(self, exam: Set, seed: int) -> None:
        self._set, self._task = exam, task_of(exam)
        self._valid = exam.rows("valid")
        self.task: str = self._task.name
        self.seed = seed
        self.train = exam.rows("train")
        """With their answers."""
        self.valid = self.inputs("valid")

    def inputs(self, split: str | None = None) -> list[Row]:
        """The rows of one split, or of all, without their answers."""
        splits = [one for one in self._set.splits if split in (None, one)]
        return [row for one in splits for row in self._set.arrow(one).select(self._task.inputs.names).to_pylist()]

    def table(self, name: str) -> list[Row]:
        if name not in self._task.tables:
            raise InputError(f"{self.task} has no table {name!r}: it has {', '.join(self._task.tables) or 'none'}")
        return self._set.table(name)

    def validate(self, predictions: Iterable[Any], metric: str | None = None) -> float:
        """The score of predictions for `valid`. A loss is negated, so higher is always better."""
        if not self.valid:
            raise InputError(f"{self._set.folder} has no valid split")
        name = metric or self._set.card.get("metric", self._task.metric)
        given = accepted(self._set, "valid", self._valid, predictions, "the validation predictions")
        measures = self._task.score(self._set, self._valid, given)
        if name not in measures:
            raise InputError(f"{self.task} has no metric {name!r}: it has {', '.join(measures)}")
        return measures[name].value * (-1 if name in LOWER_IS_BETTER else 1)


def accepted(exam: Set, split: str, rows: list[Row], predictions: Iterable[Any], who: str) -> list[Any]:
    """A method's predictions pass the checks of a submitted file."""
    given = (
        [one.tolist() if hasattr(one, "tolist") else one for one in predictions]
        if isinstance(predictions, Iterable)
        else []
    )
    if len(given) != len(rows):
        raise InputError(f"{who}: {len(given):,} predictions for {len(rows):,} rows")
    key = task_of(exam).key
    return checked(exam, split, rows, zip((row[key] for row in rows), given, strict=True), who)


def training_rows(exam: Exam) -> list[Row]:
    if not exam.train:
        raise InputError("this method learns from labels, and the set has no train split: import it without --split")
    return exam.train


def chosen(exam: Exam, options: Sequence[T], predict: Callable[[T], Iterable[Any]], metric: str | None = None) -> T:
    """The option that does best on the validation rows. The first wins a tie, and stands where there are none."""
    if not exam.valid or len(options) == 1:
        return options[0]
    return max(options, key=lambda option: exam.validate(predict(option), metric))
