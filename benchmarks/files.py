"""The files that a user points to, and the account of what could not be read in them."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from oag.benchmarks.reading import Headings, Row, numbered_records, objects, parsed, shaped, table
from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.normalize.values import BadRecord
from oag.graph.lake.locations import Location, matching, name_in
from oag.progress import note

DEEPEST = 3
SHOWN = 5
T = TypeVar("T")
U = TypeVar("U")


def plain_name(file: Location) -> str:
    return DumpFile(file, file.name).plain_name


def as_json(content: object) -> str:
    return json.dumps(content, ensure_ascii=False) + "\n"


def as_json_lines(rows: Iterable[object]) -> str:
    return "".join(map(as_json, rows))


class Account:
    """Counts, by reason, what is set aside."""

    def __init__(self) -> None:
        self.set_aside: Counter[str] = Counter()

    def count(self, reason: str, number: int = 1) -> None:
        if number:
            self.set_aside[reason] += number

    def each(self, file: Location, items: Iterable[tuple[Any, T]], read: Callable[[T], U]) -> Iterator[U]:
        """Read each item, which comes with its line or key. A file in which none can be read is a mistake."""
        good, faults = 0, list[str]()
        for place, item in items:
            try:
                item_read = read(item)
                str(item).encode()  # An array is read with its bad bytes in place.
            except (ValueError, BadRecord) as reason:
                faults += [f"{file.name}:{place}: {reason}"] * (len(faults) < SHOWN)
                self.count(f"bad records of {file.name}")
            else:
                good += 1
                yield item_read
        if not good:
            raise InputError(f"{file} holds nothing that can be read{f' ({faults[0]})' if faults else ''}")
        for fault in faults:
            note(f"  set aside {fault}")

    def records(self, file: Location, shape: Any) -> Iterator[Any]:
        return self.each(file, objects(file), lambda text: shaped(parsed(text), shape))

    def in_order(self, file: Location, shape: Any) -> Iterator[Any]:
        """Records that a submission answers line by line, so that none may be set aside."""
        return (one for _, one in numbered_records(file, shape))

    def rows(self, file: Location, headings: Headings, shape: Any) -> Iterator[Any]:
        def read(row: Row) -> Any:
            return shaped({name: value for name, value in row.items() if value is not None}, shape)

        return self.each(file, table(file, headings), read)


class Files(Account):
    """A folder, or one file with those that it needs beside it. Patterns match whole names, less a compression."""

    def __init__(self, path: Location, seed: int = 0, options: Mapping[str, str] | None = None) -> None:
        super().__init__()
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.seed, self.options, self.used = seed, dict(options or {}), set[str]()
        self._only = None if path.is_dir() else path
        self.folder = path.parent if self._only else path
        depths = range(1, 1 + (2 if self._only else DEEPEST))
        self._levels = [matching(self.folder, "/".join("*" * depth)) for depth in depths]

    def every(self, pattern: str, is_companion: bool = False) -> list[Location]:
        """Those nearest the top."""
        for level in self._levels if is_companion or not self._only else [[self._only]]:
            found = [file for file in level if re.fullmatch(pattern, plain_name(file)) and not file.is_dir()]
            if found := [file for file in found if not file.name.startswith(".")]:
                self.used.update(name_in(self.folder, file) for file in found)
                return found
        return []

    def find(self, pattern: str, is_companion: bool = False) -> Location | None:
        found = self.every(pattern, is_companion)
        if len(found) > 1:
            raise InputError(f"{found[0]} and {found[1]} are the same part of a set: name a folder with one of them")
        return found[0] if found else None

    def beside(self, pattern: str) -> Location | None:
        return self.find(pattern, is_companion=True)

    def needed(self, name: str, pattern: str | None = None) -> Location:
        if (file := self.beside(pattern or re.escape(name))) is None:
            raise InputError(f"{self.folder} lacks {name}")
        return file

    def parts(self, pattern: str) -> dict[str, Location]:
        """The file of each split, whose name stands at `{}`."""
        spellings = {"train": "train", "valid": "(?:valid|val|dev)", "test": "test"}
        patterns = {split: pattern.format(spelt) for split, spelt in spellings.items()}
        is_meant = any(map(self.every, patterns.values()))  # One split's file brings those beside it.
        found = {split: self.beside(one) for split, one in patterns.items() if is_meant}
        return {split: file for split, file in found.items() if file}
