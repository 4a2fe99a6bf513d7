"""The files of one delivery of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from etl.sources.catalogue import SOURCES
from etl.sources.files import ARCHIVES, DumpFile, find_files
from graph.errors import InputError


@dataclass(frozen=True)
class Dump:
    source: str
    files: Sequence[DumpFile]
    ignored: Sequence[DumpFile]

    @property
    def stamps(self) -> list[tuple[str, str, int, int]]:
        """Each file's path, name, size and time. While these stay the same, so is the content taken to."""
        found = ((file, file.path.stat()) for file in self.files)
        return [(str(file.path.resolve()), file.name, stat.st_size, stat.st_mtime_ns) for file, stat in found]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def find_dumps(sources: Mapping[str, Sequence[Path]]) -> list[Dump]:
    if not sources:
        raise InputError("no dumps were given: name at least one with --mag, --aminer, --dblp or --source")
    return [find_dump(source, paths) for source, paths in sorted(sources.items())]


def find_dump(source: str, paths: Sequence[Path]) -> Dump:
    if source not in SOURCES:
        raise InputError(f"there is no source called {source!r}: choose from {', '.join(SOURCES)}")
    reader = SOURCES[source]
    files, ignored = find_files(paths, reader.role_of)
    for path in paths:
        if not any(_is_under(file.path, path) for file in files):
            packed = any(file.path.name.lower().endswith(ARCHIVES) for file in ignored)
            advice = "; unpack the archive first" if packed else ""
            raise InputError(f"{path} holds nothing of {reader.title}: expected {reader.expected}{advice}")
    return Dump(source, files, ignored)


def _is_under(file: Path, path: Path) -> bool:
    return file.is_relative_to(path) or file.resolve().is_relative_to(path.resolve())
