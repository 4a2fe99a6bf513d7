"""Finds the official files of a task in the user's folder, and counts the records in them that cannot be read."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from oag.benchmarks import reading
from oag.benchmarks.reading import Headings, Row, validate_as
from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.normalize.types import BadRecord
from oag.graph.lake.locations import Location, relative_name, sorted_glob
from oag.progress import info

MAX_FOLDER_DEPTH = 3
MAX_ERRORS_SHOWN = 5
T = TypeVar("T")
U = TypeVar("U")


def uncompressed_name(file: Location) -> str:
    """Return a file's name without a suffix such as `.gz`."""
    return DumpFile(file, file.name).plain_name


def as_json(content: object) -> str:
    """Return one line of JSON, with its newline."""
    return json.dumps(content, ensure_ascii=False) + "\n"


def as_json_lines(rows: Iterable[object]) -> str:
    """Return one line of JSON for each row."""
    return "".join(map(as_json, rows))


def first_record_has(file: Location, key: str) -> bool:
    """Return whether the first JSON record of a file has a key. This distinguishes formats with the same file name."""
    return f'"{key}"' in next(reading.read_json_texts(file), (0, ""))[1]


class RejectCounter:
    """Reads records, and counts by reason those that are rejected. The reasons are stored in the set's manifest."""

    def __init__(self) -> None:
        self.rejects: Counter[str] = Counter()

    def count(self, reason: str, number: int = 1) -> None:
        """Add `number` rejected records under `reason`. 0 is not recorded, so `number` may be a condition."""
        if number:
            self.rejects[reason] += number

    def parse_each(self, file: Location, items: Iterable[tuple[Any, T]], parse: Callable[[T], U]) -> Iterator[U]:
        """Yield `parse(item)` for each pair of a line number (or key) and an item, and reject the items that fail.

        Raise `InputError` if no item of the file can be parsed.
        """
        parsed_count, errors = 0, list[str]()
        for position, item in items:
            try:
                result = parse(item)
                str(item).encode()  # Invalid UTF-8 in a JSON array is read as surrogates, on which this fails.
            except (ValueError, BadRecord) as reason:
                if len(errors) < MAX_ERRORS_SHOWN:
                    errors.append(f"{file.name}:{position}: {reason}")
                self.count(f"bad records of {file.name}")
            else:
                parsed_count += 1
                yield result
        if not parsed_count:
            raise InputError(f"{file} has no record that can be read{f' ({errors[0]})' if errors else ''}")
        for error in errors:
            info(f"  rejected {error}")

    def parse_lines(self, file: Location, parse: Callable[[str], U]) -> list[U]:
        """Return `parse(line)` for each line of a text file that is not blank."""
        return list(self.parse_each(file, reading.read_lines(file), parse))

    def parse_objects(self, file: Location, parse: Callable[[Row], U]) -> Iterator[U]:
        """Yield `parse(record)` for each object in a JSON array or in JSON lines."""
        texts = reading.read_json_texts(file)
        return self.parse_each(file, texts, lambda text: parse(validate_as(reading.parse_json(text), Row)))

    def parse_numbered_lines(self, file: Location, parse: Callable[[int, str], U]) -> list[U]:
        """Return `parse(number, line)` for each line that is not blank. Lines are numbered from 1."""
        items = ((number, (number, line)) for number, line in reading.read_lines(file))
        return list(self.parse_each(file, items, lambda item: parse(*item)))

    def read_records(self, file: Location, model: Any, strict: bool = False) -> Iterator[Any]:
        """Yield a file's JSON records as instances of a pydantic model.

        With `strict`, a bad record is an error and not a reject. Use it if a submission answers line by line, because a
        skipped line would shift the later answers.
        """
        if strict:
            return (record for _, record in reading.read_json_records(file, model))
        texts = reading.read_json_texts(file)
        return self.parse_each(file, texts, lambda text: validate_as(reading.parse_json(text), model))

    def read_rows(self, file: Location, model: Any, headings: Headings | None = None) -> Iterator[Any]:
        """Yield a table's rows as instances of a pydantic model. By default, the headings are the model's fields."""

        def parse_row(row: Row) -> Any:
            """Validate a row's non-empty cells as an instance of the model."""
            return validate_as({name: value for name, value in row.items() if value is not None}, model)

        rows = reading.read_table_rows(file, headings or dict.fromkeys(model.model_fields, ""))
        return self.parse_each(file, rows, parse_row)


class InputFiles(RejectCounter):
    """The files to import, with the import's seed and options.

    The user names a folder or one main file. A *companion* is a supporting file, such as the papers' texts, and is
    looked for next to the main file too. A pattern is a regular expression for a whole `uncompressed_name`.
    """

    def __init__(self, path: Location, seed: int = 0, options: Mapping[str, str] | None = None) -> None:
        super().__init__()
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.seed, self.options, self.used_names = seed, dict(options or {}), set[str]()
        """`used_names` collects the names of the files that were found, for the manifest."""
        self._main_file = None if path.is_dir() else path
        self.folder = path.parent if self._main_file else path
        depths = range(1, 1 + (2 if self._main_file else MAX_FOLDER_DEPTH))
        self._files_by_depth = [sorted_glob(self.folder, "/".join("*" * depth)) for depth in depths]

    def find_all(self, pattern: str, is_companion: bool = False) -> list[Location]:
        """Return the files that match a pattern, at the shallowest depth that has any.

        If the user named one main file, only that file is considered, unless `is_companion` asks for the files next to
        it.
        """
        for files in self._files_by_depth if is_companion or not self._main_file else [[self._main_file]]:
            matches = [file for file in files if re.fullmatch(pattern, uncompressed_name(file)) and not file.is_dir()]
            if matches := [file for file in matches if not file.name.startswith(".")]:
                self.used_names.update(relative_name(self.folder, file) for file in matches)
                return matches
        return []

    def find(self, pattern: str, is_companion: bool = False) -> Location | None:
        """Return the file that matches a pattern, or None. It is an error if several match."""
        files = self.find_all(pattern, is_companion)
        if len(files) > 1:
            raise InputError(f"{files[0]} and {files[1]} serve the same purpose: name a folder with only one of them")
        return files[0] if files else None

    def find_companion(self, pattern: str) -> Location | None:
        """Return the file that matches a pattern, or None. Files next to the one that the user named count too."""
        return self.find(pattern, is_companion=True)

    def require(self, name: str, pattern: str | None = None) -> Location:
        """Return the supporting file with this name, or that matches `pattern`. Raise `InputError` if there is none."""
        if (file := self.find_companion(pattern or re.escape(name))) is None:
            raise InputError(f"{self.folder} lacks {name}")
        return file

    def find_for_split(self, split: str, pattern: str) -> dict[str, Location]:
        """Return `{split: file}` for the file that matches a pattern, or `{}` if there is none."""
        return {split: file} if (file := self.find(pattern)) else {}

    def find_splits(self, pattern: str) -> dict[str, Location]:
        """Return each split's file, given a pattern in which `{}` stands for the split's name.

        If the user named the file of one split, the other splits' files next to it are returned too.
        """
        spellings = {"train": "train", "valid": "(?:valid|val|dev)", "test": "test"}
        patterns = {split: pattern.format(spelling) for split, spelling in spellings.items()}
        if not any(map(self.find_all, patterns.values())):
            return {}
        return {split: file for split in patterns if (file := self.find_companion(patterns[split]))}
