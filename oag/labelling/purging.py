"""Purge the subjects of takedowns from the batches of a lake, and from the sets that were exported from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oag.benchmarks.sets import remove_set
from oag.etl.corrections.lines import Correction
from oag.graph.lake.layout import MANIFEST, Lake, read_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.labelling.exporting import set_folders
from oag.labelling.items import ITEMS_FILE, read_items, write_items
from oag.labelling.takedowns import find_taken_down


@dataclass(frozen=True)
class AffectedItems:
    """The items of a batch or of an exported set that still quote taken-down data."""

    folder: Location
    takedowns: Sequence[Correction]
    """The takedowns concerned."""
    keys: frozenset[str]
    """The keys of the items that quote their subjects."""


def find_remains(lake: Lake, takedowns: Sequence[Correction]) -> list[AffectedItems]:
    """Return the batches and exported sets that quote the subject of one of the takedowns."""
    files = sorted_glob(lake.label_batches, f"*/{ITEMS_FILE}") if takedowns else []
    return [remains for file in files for remains in _remains_of_batch(lake, file.parent, takedowns)]


def _remains_of_batch(lake: Lake, batch: Location, takedowns: Sequence[Correction]) -> Iterator[AffectedItems]:
    """Yield a batch's affected sets, and then the batch.

    The batch comes last because only its items show which sets are affected, so an interrupted purge needs them.
    """
    taken_down = find_taken_down(read_items(batch), takedowns)
    for folder in (*set_folders(lake, batch.name), batch):
        keys = frozenset(taken_down)
        if folder != batch and (manifest := read_manifest(folder / MANIFEST)):  # An unfinished set may have any item.
            keys &= set(manifest["labelling"]["item_keys"])
        if lines := {line for key in keys for line in taken_down[key]}:
            yield AffectedItems(folder, [line for line in takedowns if line in lines], keys)


def purge(lake: Lake, takedowns: Sequence[Correction]) -> None:
    """Delete the items that quote the subject of a takedown, and the exported sets that have such an item.

    The answers stay, since they quote nothing. A deleted set can be exported again from the remaining items.
    """
    for remains in find_remains(lake, takedowns):
        lake.confirm_locks()
        if remains.folder.parent == lake.labelled_sets:
            remove_set(remains.folder)
        else:
            write_items(remains.folder, [item for item in read_items(remains.folder) if item.key not in remains.keys])
