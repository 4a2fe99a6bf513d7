"""Read CSV and other separated text: split rows, detect the separator and find the header.

There are two rules for quotes, which agree on well-formed CSV:

- `Dialect` streams large files, in which one bad row must not affect the others. A cell counts as quoted only if its
  quote closes just before a separator or the end of a line, and any other quote is text.
- The functions follow Python's `csv` module, in which an unclosed quote runs on into the following lines. They serve
  files that are refused for any bad row, and files that are split one line at a time.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TextIO

from oag.etl.io.limits import MAX_RECORD_BYTES, record_too_long

CHUNK = 2**20
"""How many characters are read at a time."""
_QUOTED_TEXT = r'(?:[^"]++|"")*+'
"""The text between a cell's quotes, in which a quote is doubled."""
_SEPARATOR_AFTER_ID = re.compile(r"""\s*"?[\w.-]+"? *([,;|])""")
CsvError = csv.Error


class Row(NamedTuple):
    """One row of a table, with the number of its first line and its original text."""

    line: int
    raw: str
    cells: list[str]
    error: str = ""
    """The reason for rejecting the row, such as `bad_quotes`. Empty for a good row."""


@dataclass(frozen=True)
class Dialect:
    """A streaming reader for one separator, in which an unclosed quote spoils only its own row."""

    separator: str
    """Empty for a file with a single column."""

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        """The pattern for one cell.

        Its groups are the text of a quoted cell, a marker that is set if a quote is still open at the end of the text,
        the text of an unquoted cell, and the separator or line break that ends the cell.
        """
        ends = rf"{re.escape(self.separator)}\r\n"
        cell = rf'(?: *"({_QUOTED_TEXT})" *(?![^{ends}])|((?= *"{_QUOTED_TEXT}\Z))?([^{ends}]*))'
        return re.compile(rf"{cell}(\r\n|[{ends}]|\Z)")

    def rows(self, stream: TextIO, line: int = 1) -> Iterator[Row]:
        """Yield the rows of a stream whose first line has the number `line`."""
        pending, is_final = "", False
        while not is_final:
            chunk = stream.read(max(CHUNK, len(pending)))
            pending, is_final, consumed = pending + chunk, not chunk, 0
            for end, cells, has_open_quote in self._complete_rows(pending, is_final):
                raw = pending[consumed:end]
                yield Row(line, raw.rstrip("\r\n"), cells, "bad_quotes" if has_open_quote else "")
                line, consumed = line + raw.count("\n") + raw.count("\r") - raw.count("\r\n"), end
            pending = pending[consumed:]
            if len(pending) > MAX_RECORD_BYTES:
                raise record_too_long(line)

    def last_boundary(self, text: bytes) -> int:
        """Return the byte offset after the last complete CSV row, where a file can be split. UTF-16 always gives 0."""
        if b"\0" in text[:100]:
            return 0
        # Latin-1 gives one character for each byte, so offsets in the string are offsets in the bytes.
        decoded = text.replace(b"\xef\xbb\xbf", b"   ").decode("latin-1")
        ends = rf"{re.escape(self.separator)}\r\n"
        # As in `_cell`, except that a cell whose quote may still be open at the end of the text does not match.
        cell = rf'(?: *"{_QUOTED_TEXT}" *(?=[{ends}])|(?! *"{_QUOTED_TEXT}(?:" *)?\Z)[^{ends}]*+)'
        row = rf"(?>{cell})(?:[{re.escape(self.separator)}](?>{cell}))*+" if self.separator else rf"(?>{cell})"
        whole_rows = re.match(rf"(?:{row}(?:\r?\n|\r(?!\Z)))*+", decoded)
        return whole_rows.end() if whole_rows else 0

    def _complete_rows(self, text: str, is_final: bool) -> Iterator[tuple[int, list[str], bool]]:
        """Yield `(end offset, cells, has_open_quote)` for each row, up to the first that more text could change."""
        cells, has_open_quote = list[str](), False
        for match in self._cell.finditer(text):
            quoted, still_open, bare, end = match.groups()
            if not is_final and (still_open is not None or match.end() == len(text)):
                return
            if not end and not cells and not match[0]:
                return
            cells.append(bare if quoted is None else quoted.replace('""', '"'))
            if quoted is None and '"' in bare and self.separator != "\t":  # Tab-separated text is rarely quoted.
                has_open_quote |= bare.lstrip().startswith('"') and bare.count('"') % 2 == 1
            if not end or end != self.separator:
                yield match.end(), cells, has_open_quote
                cells, has_open_quote = [], False


def split_line(line: str, separator: str, **options: bool) -> list[str]:
    """Split one line into cells. `options` are those of `csv.reader`."""
    return next(csv.reader([line], delimiter=separator, **options), [])  # type: ignore[arg-type]


def split_tabbed_line(line: str) -> list[str]:
    """Split a line at its tabs. Such text is rarely quoted, so a quote that does not close on the line is text."""
    try:
        return split_line(line, "\t", strict=True)
    except CsvError:
        return line.rstrip("\n").split("\t")


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield `(number of lines read so far, cells)` for each CSV row. A quoted cell may span several lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


def header_candidates(lines: Iterable[str], separators: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield `(line number, separator, cells)` for each line, split at each of the separators in turn.

    The caller takes the first candidate that has the headings it needs, which gives both the header and the separator.
    """
    for number, line in enumerate(lines, 1):
        yield from ((number, mark, split_line(line, mark, skipinitialspace=True)) for mark in separators)


def detect_separator(lines: list[str]) -> str | None:
    """Return the separator of a table that may have no header, and whose first column is an id.

    None means tabs without any quoting. Tabs with quoting are recognised by the quotes around the ids.
    """
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t" if 2 * sum(line.startswith('"') for line in lines) > len(lines) else None
    counts = Counter(match[1] for line in lines if (match := _SEPARATOR_AFTER_ID.match(line)))
    return counts.most_common(1)[0][0] if counts else None


def heading_key(heading: str) -> str:
    """Return a heading's letters and digits in lower case, so that `Item ID` and `item_id` compare equal."""
    return re.sub(r"[\W_]+", "", heading.lower())
