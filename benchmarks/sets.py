"""The splits of a benchmark set, and the reading and writing of a set on disk.

A set's folder has a Parquet file for each split, the answers to `valid` and `test` under `answers/`, the tables that
the splits share, and a manifest. In the manifest, `set_aside` holds the counts of rejects by reason, `labels` says
where the labels come from, and `split` and `metric` are the defaults for scoring. `origin` is `built`, or else lists
the imported files. A built set also has its `snapshot`, and a `recipe`: the digest of the settings and the code.
A set that was exported from people's labels has the origin `labelled`, its `snapshot`, and details under `labelling`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from hashlib import sha256

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oag.benchmarks.reading import Row
from oag.errors import InputError, one_line
from oag.graph.lake.inventory import INVENTORY, write_inventory
from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest, write_manifest
from oag.graph.lake.locations import Location, open_input, remove_tree, sorted_glob
from oag.graph.lake.transfers import staging_folder

SPLITS = ("train", "valid", "test")
BLIND = "blind-"
"""The prefix of a split whose answers only a contest's server has, as in `blind-test`."""
UNSPLIT = "whole"
"""The split name under which an importer returns rows that the official files do not assign to a split."""
Splits = Mapping[str, list[Row]]
"""The rows of each split, by the split's name."""
RESULTS_FOLDER = "results"
LABELLED = "labelled"
"""The `origin` of a set that was exported from people's labels."""
BUILDER_VERSION = 2
"""Sets built by release 8b17508 state no version, and count as version 1. They also tested on papers of `train`."""
OUTDATED = "built by an earlier release, which also tested on pre-training papers: `oag bench build` replaces it"


class BenchmarkSet:
    """A benchmark set that is opened for reading.

    `table(name)` returns the rows of one of its files, and `ids(name)` the values of the first column. Both are cached.
    """

    def __init__(self, folder: Location) -> None:
        manifest = read_manifest(folder / MANIFEST) if folder.is_dir() else None
        if not manifest or "task" not in manifest or "rows" not in manifest:
            raise InputError(
                f"{folder} is not a benchmark set: look under LAKE/benchmarks/SNAPSHOT/, or use `oag bench import`"
            )
        self.folder, self.manifest = folder, manifest
        self.table, self.ids = cache(self._read_table), cache(self._read_ids)

    @property
    def splits(self) -> list[str]:
        """The names of the splits that have rows."""
        return [split for split, count in self.manifest["rows"].items() if count]

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier release built this set, so that its scores are not comparable with a new set's."""
        is_built = bool(self.manifest["snapshot"]) and self.manifest.get("origin") != LABELLED
        return is_built and self.manifest.get("version", 1) < BUILDER_VERSION

    @property
    def labels(self) -> str:
        """A description of where the labels come from."""
        return str(self.manifest["labels"]) + (f"; {OUTDATED}" if self.is_outdated else "")

    def resolve_split(self, split: str | None) -> str:
        """Return `split`, or by default the split that the set is scored on. It is an error if the set lacks it."""
        name = str(split or self.manifest["split"])
        if name not in self.splits:
            raise InputError(f"{self.folder} has no {name} split: it has {', '.join(self.splits)}")
        return name

    def read_arrow(self, name: str) -> pa.Table:
        """Read one of the set's Parquet files, named without its suffix."""
        try:
            with open_input(self.folder / f"{name}.parquet") as content:
                return pq.read_table(content)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.folder / name}.parquet cannot be read: {one_line(error)}") from None

    def rows(self, split: str) -> list[Row]:
        """Return a split's rows, with their answers if it has any. A split that the set lacks has no rows."""
        rows = self.read_arrow(split).to_pylist() if split in self.splits else []
        if not rows or split == "train" or split.startswith(BLIND):
            return rows
        answers = self.read_arrow(f"answers/{split}")
        key = answers.column_names[0]
        answer_of = {row[key]: row for row in answers.to_pylist()}
        return [row | answer_of[row[key]] for row in rows]

    def _read_table(self, name: str) -> list[Row]:
        """Read one of the set's Parquet files, named without its suffix, as a list of dictionaries."""
        return list(self.read_arrow(name).to_pylist())

    def _read_ids(self, name: str) -> frozenset[str]:
        """Return the values of a file's first column. There are none if the file is absent, as `train` may be."""
        return frozenset(self.read_arrow(name)[0].to_pylist() if (self.folder / f"{name}.parquet").is_file() else ())

    def fingerprint(self, split: str) -> str:
        """Return a digest of a split's keys and answers that does not depend on their order."""
        rows = self.read_arrow(f"answers/{split}").to_pylist()
        return sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:16]


def all_rows(splits: Splits) -> list[Row]:
    """Return the rows of all splits as one list."""
    return [row for rows in splits.values() for row in rows]


def listed_papers(rows: Iterable[Row], columns: Sequence[str] = ("papers",)) -> set[str]:
    """Return the ids of the papers that any row lists in `columns`."""
    return {paper for row in rows for column in columns for paper in row[column]}


def keep_listed_papers(table: pa.Table, splits: Splits, columns: Sequence[str] = ("papers",)) -> pa.Table:
    """Filter a table whose first column is a paper id to the papers that the splits list in `columns`."""
    return table.filter(pc.is_in(table[0], pa.array(listed_papers(all_rows(splits), columns), table[0].type)))


def format_counts(counts: Mapping[str, int]) -> str:
    """Return counts of rows or rejects as text, such as `1,200 train, 400 test`."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def remove_set(folder: Location) -> None:
    """Delete a set. The manifest goes first, so that a half-deleted set is never taken for a complete one."""
    (folder / MANIFEST).unlink(missing_ok=True)
    remove_tree(folder)


def write_set(
    folder: Location, inputs: list[str], splits: Mapping[str, pa.Table], tables: Mapping[str, pa.Table], manifest: Json
) -> Json:
    """Write a set in place of any that is in `folder`, and return its completed manifest, which is written last.

    `inputs` names the columns that a method may see, with the key first. The other columns are the answers.
    """
    (folder / MANIFEST).unlink(missing_ok=True)
    old_files = _read_inventory(folder)
    for name in old_files:
        (folder / name).unlink(missing_ok=True)
    files = {name: _sort_by_leading_columns(table) for name, table in tables.items()}
    for split, rows in splits.items():
        files[split] = rows if split == "train" else rows.select(inputs)
        if split != "train" and not split.startswith(BLIND):
            files[f"answers/{split}"] = rows.drop_columns(inputs[1:])
    with staging_folder(folder) as local:
        (local / "answers").mkdir(exist_ok=True)
        for name, table in files.items():
            pq.write_table(table.combine_chunks(), local / f"{name}.parquet", compression="zstd")
    manifest = manifest | {"rows": {split: len(rows) for split, rows in splits.items()}}
    manifest["tables"] = {name: len(table) for name, table in tables.items()}
    write_inventory(folder, [f"{name}.parquet" for name in files])
    if old_files != _read_inventory(folder):  # The recorded results were scored on other data.
        for result in sorted_glob(folder / RESULTS_FOLDER, "[0-9a-f]" * 16 + ".json"):
            result.unlink()
    write_manifest(folder / MANIFEST, manifest)
    return manifest


def _read_inventory(folder: Location) -> Json:
    """Map the name of each of a set's files to what its inventory file records. Return {} if there is no inventory."""
    return dict((read_manifest(folder / INVENTORY) or {}).get("files", {}))


def _sort_by_leading_columns(table: pa.Table) -> pa.Table:
    """Sort by the first two columns, except lists, so that the file does not depend on the order of the input."""
    keys = [field.name for field in list(table.schema)[:2] if not pa.types.is_nested(field.type)]
    return table.sort_by([(name, "ascending") for name in keys])


def find_sets(location: Location) -> list[BenchmarkSet]:
    """Return the sets at a location, which is one set, a folder of sets, or a lake.

    A lake's sets are those of its current snapshot, and those that were exported from people's labels.
    """
    lake = Lake.at(str(location))
    folder = lake.benchmarks(current) if (current := lake.current()) else location
    manifests = [folder / MANIFEST] if (folder / "answers").is_dir() else sorted_glob(folder, f"*/{MANIFEST}")
    manifests += sorted_glob(lake.labelled_sets, f"*/{MANIFEST}")
    if not (sets := [BenchmarkSet(file.parent) for file in manifests if "task" in (read_manifest(file) or {})]):
        raise InputError(f"{location} contains no benchmark set: make one with `oag bench build` or `oag bench import`")
    return sets
