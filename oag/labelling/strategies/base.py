"""The base classes of strategies, by the form of their questions and by what their answers are used for."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers, majority, nominal_agreement
from oag.labelling.items import Item, Quotes
from oag.labelling.questions import Line, Option, Question
from oag.labelling.sampler import Sampler

Drawn = Iterator[tuple[Json, Quotes]]
"""The data of each drawn item, with what it quotes."""
Answered = Iterable[tuple[Item, Answers]]
UNSURE = Option("unsure", Line("Unsure"))
SAME_OR_DIFFERENT = [Option("same", Line("Same")), Option("different", Line("Different")), UNSURE]


@dataclass
class Export:
    """What a strategy adds to a benchmark set besides its rows."""

    seed: int
    tables: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))
    metadata: Json = field(default_factory=dict)
    """Extra entries for the set's manifest."""
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of things that were left out, by reason."""


class Strategy(ABC):
    """One way to draw items, show them and use the answers."""

    name: str
    title: str
    description: str
    """One or two sentences for the labeller."""
    needs_texts = False
    """Whether the user gives the texts to label."""
    task: str | None = None
    """The benchmark task that the labels are exported as, or None if they estimate a precision."""
    sampling: str
    """A phrase that says what the items are, for a set's card or an estimate of precision."""
    requirement: str
    """What the snapshot lacks if there is nothing to draw."""

    @abstractmethod
    def draw(self, sampler: Sampler) -> Drawn:
        """Yield up to `sampler.size` items, in an order that reveals no answer."""

    @abstractmethod
    def question(self, item: Item) -> Question:
        """Return the item as a labeller sees it."""

    @abstractmethod
    def check_answer(self, question: Question, value: object) -> Any:
        """Return an answer as it is stored, or raise `InputError` if it is malformed."""

    @abstractmethod
    def agreement(self, answered: Answered) -> dict[str, float]:
        """Return the measures of agreement on the items that several people answered, by their display names."""


class Exportable(Strategy):
    """A strategy whose labels become a benchmark set."""

    task: str

    @abstractmethod
    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        """Return the task's row for an item, with the majority's label, or None if the item is left out."""


class SingleChoice(Strategy):
    """A strategy whose questions have the form `one`. "Unsure" counts as an answer like any other."""

    def check_answer(self, question: Question, value: object) -> Any:
        if value not in (allowed := [option.value for option in question.options]):
            raise InputError(f"the answer must be one of: {', '.join(allowed)}")
        return value

    def agreement(self, answered: Answered) -> dict[str, float]:
        return nominal_agreement(list(answers.values()) for _, answers in answered)


class MultipleChoice(Strategy):
    """A strategy that asks which of an item's `papers` to tick. Each paper is one yes-or-no decision."""

    def check_answer(self, question: Question, value: object) -> Any:
        allowed = [option.value for option in question.options]
        if not isinstance(value, list | tuple) or not all(choice in allowed for choice in value):
            raise InputError("the answer must be a list of the values of this question's options")
        return [choice for choice in allowed if choice in value]

    def agreement(self, answered: Answered) -> dict[str, float]:
        return nominal_agreement(ticks for item, answers in answered for ticks in _ticks(item, answers))


def paper_options(lines: Iterable[Line]) -> list[Option]:
    """Return the options of a multiple choice, whose values are the papers' positions in the item."""
    return [Option(str(index), line) for index, line in enumerate(lines)]


def _ticks(item: Item, answers: Answers) -> list[list[bool]]:
    """Return, for each of an item's papers, whether each person ticked it."""
    return [[str(index) in ticked for ticked in answers.values()] for index in range(len(item.data["papers"]))]


def majority_ticks(item: Item, answers: Answers, export: Export) -> list[tuple[Json, bool]]:
    """Return each of an item's papers with whether the majority ticked it. A paper with a tie is left out."""
    verdicts = list(map(majority, _ticks(item, answers)))
    export.left_out["papers with a tie"] += verdicts.count(None)
    return [pair for pair in zip(item.data["papers"], verdicts, strict=True) if pair[1] is not None]


def majority_match(answers: Answers, export: Export) -> bool | None:
    """Return whether the majority calls a pair the same, or None if it is left out."""
    verdict = majority(list(answers.values()))
    if verdict in (None, UNSURE.value):
        export.left_out["pairs called unsure" if verdict else "pairs with a tie"] += 1
        return None
    return bool(verdict == "same")
