"""The store of batches and of people's answers. A *batch* is a fixed list of items, drawn once from a snapshot.

A batch's folder has its items, a journal of answers, and a manifest, which is written last.
"""

import re
import secrets
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, fields
from threading import Lock

from oag.errors import InputError
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.labelling.agreement import Answers
from oag.labelling.exporting import export_labels, finished_sets
from oag.labelling.items import ITEMS_FILE, Item, read_items, write_items
from oag.labelling.precision import Precision, estimate_precision
from oag.labelling.questions import Question
from oag.labelling.sampler import open_sampler
from oag.labelling.strategies import STRATEGIES
from oag.labelling.strategies.base import Exportable, Strategy
from oag.labelling.takedowns import current_takedowns, find_taken_down

MAX_SIZE = 1_000
MAX_SEED = 2**31 - 1
MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class Batch:
    """How a batch was drawn, by whom and when."""

    id: str
    strategy: str
    snapshot: str
    seed: int
    size: int
    """The number of items that were drawn. It is less than was asked for if there were no more."""
    who: str
    at: str


@dataclass(frozen=True)
class Progress:
    """The state of a batch, without the items that were taken down."""

    n_items: int
    n_labelled: int
    n_labelled_twice: int
    """The number of items that two or more people answered."""
    by_person: dict[str, int]
    """The number of items that each person answered, with the most first."""
    agreement: dict[str, float]
    """The measures by display name. There are none until two people have answered one item."""
    precision: Precision | None
    """For a sample of links, once a link has been judged."""
    exports: list[str]
    """The folders of the sets that were exported, oldest first."""


@dataclass(frozen=True)
class _Contents:
    """A batch's items that were not taken down, with their questions by key."""

    version: object
    items: list[Item]
    questions: dict[str, Question]


class LabelStore:
    """The batches of one lake. Several threads may share a store, and several processes a lake."""

    def __init__(self, lake: Lake) -> None:
        self.lake, self._folder = lake, lake.label_batches
        self._contents: dict[str, _Contents] = {}
        self._journals: dict[str, Journal] = {}
        self._draw_lock, self._export_lock = Lock(), Lock()

    def create(
        self, snapshot: Snapshot | str, strategy: str, size: int, who: str, seed: int | None = None, texts: str = ""
    ) -> Batch:
        """Draw and store a batch of up to `size` items. The same snapshot, size and seed give the same items."""
        who, seed = _check_name(who), secrets.randbelow(MAX_SEED + 1) if seed is None else seed
        if (chosen := STRATEGIES.get(strategy)) is None:
            raise InputError(f"there is no strategy {strategy!r}: choose from {', '.join(STRATEGIES)}")
        if not 1 <= size <= MAX_SIZE:
            raise InputError(f"a batch must have from 1 to {MAX_SIZE:,} items")
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"the seed must be from 0 to {MAX_SEED}")
        snapshot = self.lake.published(snapshot if isinstance(snapshot, str) else snapshot.name)
        with self._draw_lock, open_sampler(self.lake, snapshot, size, seed, texts) as sampler:
            drawn = [Item(str(number), *item) for number, item in enumerate(chosen.draw(sampler), 1)]
        if not drawn:
            raise InputError(f"there is nothing to label, because this strategy needs {chosen.requirement}")
        if not (items := self._without_taken_down(drawn)):
            raise InputError("there is nothing to label, because every item quotes something that was taken down")
        batch = Batch(f"{strategy}-{secrets.token_hex(4)}", strategy, snapshot.name, seed, len(items), who, now())
        write_items(self._folder / batch.id, items)
        write_manifest(self._folder / batch.id / MANIFEST, asdict(batch) | {"created_ns": time.time_ns()})
        return batch

    def batches(self) -> list[Batch]:
        """Return all the batches, newest first."""
        manifests = filter(None, map(read_manifest, sorted_glob(self._folder, f"*/{MANIFEST}")))
        return list(map(_as_batch, sorted(manifests, key=lambda manifest: -manifest["created_ns"])))

    def batch(self, batch_id: str) -> Batch:
        """Return the batch that has this id."""
        is_valid = re.fullmatch(r"[a-z0-9-]{1,60}", batch_id)
        if not (manifest := read_manifest(self._folder / batch_id / MANIFEST) if is_valid else None):
            raise InputError(f"there is no batch {batch_id!r}")
        return _as_batch(manifest)

    def questions(self, batch_id: str) -> list[Question]:
        """Return a batch's questions in order, without those that were taken down."""
        return list(self._load(self.batch(batch_id)).questions.values())

    def answers(self, batch_id: str, who: str) -> dict[str, object]:
        """Return one person's latest answers, by question key."""
        person, items = _person_key(who), self._items_with_answers(self.batch(batch_id))
        return {item.key: answers[person] for item, answers in items if person in answers}

    def answer(self, batch_id: str, key: str, who: str, value: object) -> None:
        """Store an answer, which replaces the person's earlier one. It is on disk when this returns."""
        batch, who = self.batch(batch_id), _check_name(who)
        if (question := self._load(batch).questions.get(key)) is None:
            raise InputError(f"this batch has no item {key!r}, or it has been taken down")
        value = _strategy_of(batch).check_answer(question, value)
        self._journal(batch).append({"key": key, "who": who, "value": value})

    def progress(self, batch_id: str) -> Progress:
        """Return how far the labelling has come, and what it shows."""
        batch = self.batch(batch_id)
        strategy, items = _strategy_of(batch), self._items_with_answers(batch)
        answered = [(item, answers) for item, answers in items if answers]
        counts = Counter(person for _, answers in answered for person in answers)
        first_spellings = {_person_key(entry["who"]): entry["who"] for entry in self._journal(batch).entries()[::-1]}
        population = f"A uniform random sample, from snapshot {batch.snapshot}, of the {strategy.sampling}."
        return Progress(
            n_items=len(items),
            n_labelled=len(answered),
            n_labelled_twice=sum(len(answers) > 1 for _, answers in answered),
            by_person={first_spellings[person]: count for person, count in counts.most_common()},
            agreement=strategy.agreement(answered),
            precision=None if strategy.task else estimate_precision((answers for _, answers in answered), population),
            exports=list(map(str, finished_sets(self.lake, batch.id))),
        )

    def export(self, batch_id: str) -> Location:
        """Write the majority labels as a benchmark set, and return its folder. Earlier exports stay as they are."""
        batch = self.batch(batch_id)
        if not isinstance(strategy := _strategy_of(batch), Exportable):
            raise InputError("a sample of links gives a precision, and cannot be exported as a benchmark set")
        with self._export_lock:
            return export_labels(self.lake, asdict(batch), strategy, self._items_with_answers(batch))

    def _journal(self, batch: Batch) -> Journal:
        return self._journals.setdefault(batch.id, Journal(self._folder / batch.id / "answers"))

    def _items_with_answers(self, batch: Batch) -> list[tuple[Item, Answers]]:
        """Return each item that was not taken down, with each person's latest answer."""
        latest: dict[str, Json] = defaultdict(dict)
        for entry in self._journal(batch).entries():
            latest[entry["key"]][_person_key(entry["who"])] = entry["value"]
        return [(item, latest[item.key]) for item in self._load(batch).items]

    def _load(self, batch: Batch) -> _Contents:
        """Return a batch's contents. They are read again after a purge, or when another snapshot becomes current."""
        folder, current = self._folder / batch.id, self.lake.current()
        files = [folder / ITEMS_FILE, *([self.lake.snapshot(current).path / MANIFEST] if current else [])]
        version = current, [(stat.st_mtime_ns, stat.st_size) for stat in (f.stat() for f in files if f.is_file())]
        if (contents := self._contents.get(batch.id)) is None or contents.version != version:
            items, strategy = self._without_taken_down(read_items(folder)), _strategy_of(batch)
            contents = _Contents(version, items, {item.key: strategy.question(item) for item in items})
            self._contents[batch.id] = contents
        return contents

    def _without_taken_down(self, items: list[Item]) -> list[Item]:
        taken_down = find_taken_down(items, current_takedowns(self.lake))
        return [item for item in items if item.key not in taken_down]


def _as_batch(manifest: Json) -> Batch:
    return Batch(**{field.name: manifest[field.name] for field in fields(Batch)})


def _strategy_of(batch: Batch) -> Strategy:
    """Return the strategy that drew a batch."""
    if batch.strategy not in STRATEGIES:
        raise InputError(f"batch {batch.id} has a strategy that this oag does not know: upgrade oag")
    return STRATEGIES[batch.strategy]


def _check_name(who: str) -> str:
    """Return a labeller's name without outer spaces."""
    if not 0 < len(name := who.strip()) <= MAX_NAME_LENGTH:
        raise InputError(
            f"give your name, in at most {MAX_NAME_LENGTH} characters, so that it is stored with your work"
        )
    return name


def _person_key(who: str) -> str:
    """Return the form in which labellers' names are compared."""
    return who.strip().casefold()
