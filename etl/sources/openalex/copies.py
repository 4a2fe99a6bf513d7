"""Find the redundant files in an OpenAlex dump that has both copies of a snapshot, `jsonl/` and `parquet/`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from oag.etl.io.files import DumpFile

PARTITION = re.compile(r"(?:^|/)([a-z-]+)/updated_date=([^/]*)/[^/]+$")
"""The end of the path of a snapshot's data file. The groups are the entity and the day."""


def redundant_files(files: Sequence[DumpFile]) -> set[DumpFile]:
    """Return the files that need not be read, because other files have the same records."""
    loose = [file for file in files if not PARTITION.search(str(file.path))]
    return _redundant_partitions(files) | _redundant_loose_files(loose)


def _redundant_partitions(files: Sequence[DumpFile]) -> set[DumpFile]:
    """Return the files in `updated_date=…` folders whose day is also in the other copy, JSON or Parquet.

    The two formats divide a day's records into different files, so whole days are chosen. The newer copy is preferred,
    then the more complete one, then JSON.
    """
    # For each entity's folder, the day and file of each partition file, by whether it is Parquet.
    entities = defaultdict[str, dict[bool, list[tuple[str, DumpFile]]]](lambda: {False: [], True: []})
    for file in files:
        if match := PARTITION.search(str(file.path)):
            entities[_without_format(str(file.path.parent.parent))][_is_parquet(file)].append((match[2], file))

    def rank(copy: list[tuple[str, DumpFile]]) -> tuple[str, int, int]:
        """Return `(latest day, number of days, number of files)` for one copy's `(day, file)`s. Higher is better."""
        days = {day for day, _ in copy}
        return max(days, default=""), len(days), len(copy)

    redundant = set()
    for copies in entities.values():
        best, other = sorted(copies.values(), key=rank, reverse=True)
        days = {day for day, _ in best}
        redundant |= {file for day, file in other if day in days}
    return redundant


def _redundant_loose_files(files: Sequence[DumpFile]) -> set[DumpFile]:
    """Return the files outside `updated_date=…` folders that only repeat another, such as a Parquet copy of JSON.

    Two files are copies if their paths differ only in the format. Lists of ids must also have the same size.
    """
    copies = defaultdict[object, list[DumpFile]](list)
    for file in sorted(files, key=lambda file: (_is_parquet(file), str(file.path))):
        folder = _without_format(str(file.path.parent))
        stem = re.sub(r"(?:\.(?:(?:nd)?json|jsonl|csv|snappy|parquet))+$", "", file.plain_name)
        copies[folder, stem, file.stored_size if file.role.endswith("ids") else None].append(file)
    return {file for _, *rest in copies.values() for file in rest if _is_parquet(file) or file.role.endswith("ids")}


def _without_format(folder: str) -> str:
    """Remove `jsonl` or `parquet` from a folder's path, so that both copies of one snapshot get the same path."""
    return re.sub(r"[/_.-](?:jsonl|parquet)(?=/|$)", "", folder)


def _is_parquet(file: DumpFile) -> bool:
    return file.role.endswith("parquet")
