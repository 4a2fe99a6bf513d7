"""OpenAlex publishes each snapshot twice, under `jsonl/` and `parquet/`. Of what both hold, one copy is read."""

import re
from collections import defaultdict
from collections.abc import Sequence

from oag.etl.io.files import DumpFile

PARTITION = re.compile(r"(?:^|/)([a-z-]+)/updated_date=([^/]*)/[^/]+$")
"""The end of the path of a snapshot's data file, with its entity and its day."""


def second_copies(files: Sequence[DumpFile]) -> set[DumpFile]:
    """The files whose records are read from other files."""
    return _second_partitions(files) | _second_files([file for file in files if not PARTITION.search(str(file.path))])


def _second_partitions(files: Sequence[DumpFile]) -> set[DumpFile]:
    """The formats cut a day's records into different parts, so whole days are chosen.

    They come from the format that is newer, or else more complete, or else from JSON.
    """
    entities = defaultdict[str, dict[bool, list[tuple[str, DumpFile]]]](lambda: {False: [], True: []})
    for file in files:
        if found := PARTITION.search(str(file.path)):
            entities[_without_format(str(file.path.parent.parent))][_is_parquet(file)].append((found[2], file))

    def merit(copy: list[tuple[str, DumpFile]]) -> tuple[str, int, int]:
        days = {day for day, _ in copy}
        return max(days, default=""), len(days), len(copy)

    second = set()
    for copies in entities.values():
        best, other = sorted(copies.values(), key=merit, reverse=True)
        days = {day for day, _ in best}
        second |= {file for day, file in other if day in days}
    return second


def _second_files(files: Sequence[DumpFile]) -> set[DumpFile]:
    """Outside the partitions, copies have one path but for their format. Lists of ids also have one size."""
    copies = defaultdict[object, list[DumpFile]](list)
    for file in sorted(files, key=lambda file: (_is_parquet(file), str(file.path))):
        folder = _without_format(str(file.path.parent))
        stem = re.sub(r"(?:\.(?:(?:nd)?json|jsonl|csv|snappy|parquet))+$", "", file.plain_name)
        copies[folder, stem, file.stored_size if file.role.endswith("ids") else None].append(file)
    return {file for _, *rest in copies.values() for file in rest if _is_parquet(file) or file.role.endswith("ids")}


def _without_format(folder: str) -> str:
    """The same for the two copies of a snapshot, and not for an extract that lies elsewhere."""
    return re.sub(r"[/_.-](?:jsonl|parquet)(?=/|$)", "", folder)


def _is_parquet(file: DumpFile) -> bool:
    return file.role.endswith("parquet")
