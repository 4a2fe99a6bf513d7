"""A set on disk: a Parquet file for each split, the answers apart, tables that the splits share, and a card."""

import json
from collections.abc import Mapping
from functools import cache
from hashlib import md5, sha256

import pyarrow as pa
import pyarrow.parquet as pq

from oag.benchmarks.reading import Row
from oag.errors import InputError, one_line
from oag.graph.lake.inventory import INVENTORY, write_inventory
from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest, write_manifest
from oag.graph.lake.locations import Location, matching, reader, remove_tree
from oag.graph.lake.transfers import staged

SPLITS = ("train", "valid", "test")
BLIND = "blind-"
"""Begins the name of a split whose answers only a contest's server has."""
RESULTS = "results"
BUILT_VERSION = 2
"""Of the builders' method. Version 1, which a card does not state, also tested on papers of `train`."""
OUTDATED = "built by an earlier release, which also tested on pre-training papers: `oag bench build` replaces it"


def lot(seed: int, *what: object) -> bytes:
    """For drawing and shuffling: it depends on nothing but its arguments."""
    return md5(repr((seed, *map(str, what))).encode(), usedforsecurity=False).digest()


class Set:
    def __init__(self, folder: Location) -> None:
        card = read_manifest(folder / MANIFEST) if folder.is_dir() else None
        if not card or "task" not in card or "rows" not in card:
            raise InputError(
                f"{folder} is not a benchmark set: look under LAKE/benchmarks/SNAPSHOT/, or use `oag bench import`"
            )
        self.folder, self.card = folder, card
        self.table, self.ids = cache(self._table), cache(self._ids)

    @property
    def splits(self) -> list[str]:
        return [split for split, count in self.card["rows"].items() if count]

    @property
    def is_outdated(self) -> bool:
        """Whether it was built by an earlier method, so that its scores are not comparable with a new set's."""
        return bool(self.card.get("snapshot")) and self.card.get("version", 1) < BUILT_VERSION

    @property
    def labels(self) -> str:
        """Where the labels come from."""
        return str(self.card["labels"]) + f"; {OUTDATED}" * self.is_outdated

    def chosen(self, split: str | None) -> str:
        """The named split, or the one that the set is scored on."""
        name = str(split or self.card.get("split", "test"))
        if name not in self.splits:
            raise InputError(f"{self.folder} has no {name} split: it has {', '.join(self.splits)}")
        return name

    def arrow(self, name: str) -> pa.Table:
        try:
            with reader(self.folder / f"{name}.parquet") as content:
                return pq.read_table(content)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.folder / name}.parquet cannot be read: {one_line(error)}") from None

    def rows(self, split: str) -> list[Row]:
        """With their answers, if the split has any."""
        rows = self.arrow(split).to_pylist() if split in self.splits else []
        if not rows or split == "train" or split.startswith(BLIND):
            return rows
        answers = self.arrow(f"answers/{split}")
        key = answers.column_names[0]
        by_key = {row[key]: row for row in answers.to_pylist()}
        return [row | by_key[row[key]] for row in rows]

    def _table(self, name: str) -> list[Row]:
        rows: list[Row] = self.arrow(name).to_pylist()
        return rows

    def _ids(self, name: str, column: str | int = 0) -> frozenset[str]:
        return (
            frozenset(self.arrow(name)[column].to_pylist())
            if (self.folder / f"{name}.parquet").is_file()
            else frozenset()
        )

    def fingerprint(self, split: str) -> str:
        """Of a split's keys and answers, whatever their order."""
        rows = self.arrow(f"answers/{split}").to_pylist()
        return sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:16]


def remove_set(folder: Location) -> None:
    (folder / MANIFEST).unlink(missing_ok=True)
    remove_tree(folder)


def write_set(
    folder: Location, inputs: list[str], splits: Mapping[str, pa.Table], tables: Mapping[str, pa.Table], card: Json
) -> Json:
    """`inputs` are the columns that a candidate sees, the key first. The card is written last."""
    (folder / MANIFEST).unlink(missing_ok=True)
    before = _listed(folder)
    for name in before:
        (folder / name).unlink(missing_ok=True)
    files = {name: _sorted(table) for name, table in tables.items()}
    for split, rows in splits.items():
        files[split] = rows if split == "train" else rows.select(inputs)
        if split != "train" and not split.startswith(BLIND):
            files[f"answers/{split}"] = rows.drop_columns(inputs[1:])
    with staged(folder) as local:
        (local / "answers").mkdir(exist_ok=True)
        for name, table in files.items():
            pq.write_table(table.combine_chunks(), local / f"{name}.parquet", compression="zstd")
    sizes = {"rows": splits, "tables": tables}
    card = card | {kind: {name: len(table) for name, table in some.items()} for kind, some in sizes.items()}
    write_inventory(folder, [f"{name}.parquet" for name in files])
    if before != _listed(folder):  # The results are of other questions.
        for result in matching(folder / RESULTS, "[0-9a-f]" * 16 + ".json"):
            result.unlink()
    write_manifest(folder / MANIFEST, card)
    return card


def _listed(folder: Location) -> Json:
    return dict((read_manifest(folder / INVENTORY) or {}).get("files", {}))


def _sorted(table: pa.Table) -> pa.Table:
    keys = [field.name for field in list(table.schema)[:2] if not pa.types.is_nested(field.type)]
    return table.sort_by([(name, "ascending") for name in keys])


def sets_in(place: Location) -> list[Set]:
    """The set itself, those in a folder, or those of a lake's current snapshot."""
    lake = Lake.at(str(place))
    folder = lake.benchmarks(current) if (current := lake.current()) else place
    cards = [folder / MANIFEST] if (folder / "answers").is_dir() else matching(folder, f"*/{MANIFEST}")
    if not (found := [Set(card.parent) for card in cards if "task" in (read_manifest(card) or {})]):
        raise InputError(f"{place} holds no benchmark set: make one with `oag bench build` or `oag bench import`")
    return found
