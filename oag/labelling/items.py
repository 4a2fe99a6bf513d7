"""The items of a batch, as they are stored, and the record of which entities each item quotes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from oag.errors import InputError
from oag.etl.corrections.lines import Side
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location, read_if_present, replace_text

ITEMS_FILE = "items.jsonl"


@dataclass
class Quotes:
    """What an item quotes, in the terms by which a takedown recognises its subject.

    Graph ids are not enough, because an entity may be merged into another before it is taken down. So the records,
    mentions and names are listed too, as digests.
    """

    ids: dict[str, list[int]] = field(default_factory=dict)
    """The graph ids, by kind of entity."""
    digests: dict[str, list[int]] = field(default_factory=dict)
    """The `Side.digest` of each record, mention, source's id or name, by kind of entity."""
    text: str = ""
    """Free text, in which the entities are not known and have to be searched for."""

    def add(self, kind: str, ids: Iterable[int | None] = (), sides: Iterable[Side] = ()) -> None:
        """Record some entities of one kind. Null ids are skipped."""
        self.ids[kind] = sorted({*self.ids.get(kind, ()), *filter(None, ids)})
        self.digests[kind] = sorted({*self.digests.get(kind, ()), *(side.digest for side in sides)})


@dataclass(frozen=True)
class Item:
    """One thing to label."""

    key: str
    """Its number in the batch. Answers refer to it by this alone, so they quote nothing."""
    data: Json
    """All that its strategy needs to show and export it."""
    quotes: Quotes


def write_items(folder: Location, items: Iterable[Item]) -> None:
    """Write a batch's items atomically, one on each line."""
    lines = (json.dumps({"key": item.key, "data": item.data, "quotes": vars(item.quotes)}) + "\n" for item in items)
    replace_text(folder / ITEMS_FILE, "".join(lines))


def read_items(folder: Location) -> list[Item]:
    """Return a batch's items in order, including any that were taken down but not yet purged."""
    file = folder / ITEMS_FILE
    try:
        if (text := read_if_present(file)) is None:
            raise InputError(f"{file} is missing: restore it from a backup")
        return [Item(row["key"], row["data"], Quotes(**row["quotes"])) for row in map(json.loads, text.splitlines())]
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}") from None
