"""The rows of separated text, as a stream.

A cell is quoted only if its quote closes before a separator or a line's end. Any other quote is text, so one that was
left open costs its own row, where Python's `csv` would run on into the next ones.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TextIO

from oag.etl.io.limits import LONGEST_RECORD, too_long

CHUNK = 2**20
_INSIDE = r'(?:[^"]++|"")*+'


class Row(NamedTuple):
    line: int
    raw: str
    cells: list[str]
    fault: str = ""
    """Why the row cannot be read, in the form `bad_quotes`."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    """Empty for a file of one column."""

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        """A quoted cell, a quote that the text so far leaves open, or a bare cell. Then what ends it."""
        ends = rf"{re.escape(self.separator)}\r\n"
        cell = rf'(?: *"({_INSIDE})" *(?![^{ends}])|((?= *"{_INSIDE}\Z))?([^{ends}]*))'
        return re.compile(rf"{cell}(\r\n|[{ends}]|\Z)")

    def rows(self, stream: TextIO, line: int = 1) -> Iterator[Row]:
        pending, is_final = "", False
        while not is_final:
            chunk = stream.read(max(CHUNK, len(pending)))
            pending, is_final, done = pending + chunk, not chunk, 0
            for end, cells, has_open_quote in self._rows(pending, is_final):
                raw = pending[done:end]
                yield Row(line, raw.rstrip("\r\n"), cells, "bad_quotes" * has_open_quote)
                line, done = line + raw.count("\n") + raw.count("\r") - raw.count("\r\n"), end
            pending = pending[done:]
            if len(pending) > LONGEST_RECORD:
                raise too_long(line)

    def last_cut(self, text: bytes) -> int:
        """UTF-16 is not cut."""
        if b"\0" in text[:100]:
            return 0
        marked = text.replace(b"\xef\xbb\xbf", b"   ").decode("latin-1")
        ends = rf"{re.escape(self.separator)}\r\n"
        cell = rf'(?: *"{_INSIDE}" *(?=[{ends}])|(?! *"{_INSIDE}(?:" *)?\Z)[^{ends}]*+)'
        row = rf"(?>{cell})(?:[{re.escape(self.separator)}](?>{cell}))*+" if self.separator else rf"(?>{cell})"
        whole_rows = re.match(rf"(?:{row}(?:\r?\n|\r(?!\Z)))*+", marked)
        return whole_rows.end() if whole_rows else 0

    def _rows(self, text: str, is_final: bool) -> Iterator[tuple[int, list[str], bool]]:
        """Where each row ends, while more text could not change that."""
        cells, has_open_quote = list[str](), False
        for match in self._cell.finditer(text):
            quoted, undecided, bare, end = match.groups()
            if not is_final and (undecided is not None or match.end() == len(text)):
                return
            if not end and not cells and not match[0]:
                return
            cells.append(bare if quoted is None else quoted.replace('""', '"'))
            if quoted is None and '"' in bare and self.separator != "\t":  # Tab-separated text is seldom quoted.
                has_open_quote |= bare.lstrip().startswith('"') and bare.count('"') % 2 == 1
            if not end or end != self.separator:
                yield match.end(), cells, has_open_quote
                cells, has_open_quote = [], False
