"""Stream the objects of a JSON array, however they are spread over lines.

A broken record, whose quotes or brackets do not balance, has no end that a parser can find. It is taken to extend to
the next object that has a *record key*, which is a key that records have and the objects nested in them do not.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from oag.etl.io.files import DumpFile
from oag.etl.io.limits import MAX_DEPTH, MAX_RECORD_BYTES, UnreadableFile, record_too_long

CHUNK = 2**20
"""How many bytes are read at a time."""
LOOKAHEAD = 4 * 2**20
"""How many bytes must follow a record's start before the record counts as broken, rather than merely long."""
_QUOTE, _OPEN, _CLOSE = b'"{}'
_SEPARATORS = re.compile(r"(?:[\[\], \t\r\n]|\xef\xbb\xbf)*+")
_MONGO_NUMBER = re.compile(r'Number(?:Int|Long)\("?-?\d+"?\)')
_OBJECT_START = re.compile(r'\{\s*+"')
_NEXT_ARRAY_ITEM = re.compile(r'\s*,\s*[^"\s]')
_MAX_DEPTH_BEFORE_KEY = 10
"""The search for an object's record key gives up if the brackets nest deeper than this."""
_DECODER = json.JSONDecoder(strict=False)


class JsonLayout:
    """Finds the objects of a JSON array. After a broken one, it resumes at an object with one of `record_keys`."""

    def __init__(self, record_keys: tuple[str, ...]) -> None:
        key = rf'(?i:"(?:{"|".join(record_keys)})")\s*:'
        # The groups are a record key, an opening bracket and a closing bracket. Other strings match with no group.
        self._token = re.compile(rf'({key})|"(?:[^"\\]++|\\.)*+"|([\[{{])|([\]}}])', re.DOTALL)

    def read_records(self, file: DumpFile) -> Iterator[tuple[int, str]]:
        """Yield `(first line number, text)` for each object, broken record or run of stray text in a JSON array."""
        pending, line, is_final = b"", file.first_line, False
        with file.open() as stream:
            while not is_final:
                chunk = stream.read(max(CHUNK, min(len(pending), 2 * LOOKAHEAD)))
                pending, is_final, consumed = pending + chunk, not chunk, 0
                for start, end in self._record_ranges(pending, is_final):
                    line += pending.count(b"\n", consumed, start)
                    yield line, _decode(pending[start:end])
                    line, consumed = line + pending.count(b"\n", start, end), end
                pending = pending[consumed:]
                if len(pending) > MAX_RECORD_BYTES:
                    raise record_too_long(line)
        rest = to_scannable(pending)
        start = skip_separators(rest, 0)
        line += rest.count("\n", 0, start)
        if file.is_last:
            is_array_open = file.head().lstrip().startswith("[") and not rest.rstrip().endswith("]")
            if is_array_open or is_unfinished(rest, start):
                raise UnreadableFile(f"it is cut short after line {line}")
        if start < len(rest):
            yield line, _decode(pending[start:])

    def last_boundary(self, data: bytes) -> int:
        """Return the offset at which the last complete record starts, or 0 if there is none.

        Matching braces is fast, and its answer is trusted if a record does start there. Otherwise each record is read.
        """
        for start, _ in object_ranges(data)[-1:]:
            if start and self._is_record(data[start:].decode("latin-1"), 0):
                return start
        return max((start for start, _ in self._record_ranges(data, is_final=False)), default=0)

    def record_end(self, text: str, start: int, is_final: bool) -> int:
        """Return where the record at `start` ends, or 0 if that is not known yet.

        `text` comes from `to_scannable`, and `is_final` means that no more text follows it.
        """
        with suppress(ValueError, RecursionError):
            if text[start] == "{":
                return _DECODER.raw_decode(text, start)[1]
        if not is_final and len(text) - start < LOOKAHEAD:
            return 0
        object_starts = (match.start() for match in _OBJECT_START.finditer(text, start + 1))
        next_record = next((offset for offset in object_starts if self._is_record(text, offset)), 0)
        return self._balanced_end(text, start, next_record or len(text)) or next_record

    def _record_ranges(self, data: bytes, is_final: bool) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each record, valid or broken, in data that starts between records."""
        text, end = to_scannable(data), 0
        while (start := skip_separators(text, end)) < len(text) and (end := self.record_end(text, start, is_final)):
            yield start, end

    def _balanced_end(self, text: str, start: int, stop: int) -> int:
        """Return the end of an invalid object if its brackets balance and another array item follows, or else 0."""
        depth = 0
        for token in self._token.finditer(text, start, stop if text[start] == "{" else start):
            depth += bool(token[2]) - bool(token[3])
            if not 0 < depth <= MAX_DEPTH:
                return token.end() if token[3] == "}" and _NEXT_ARRAY_ITEM.match(text, token.end()) else 0
        return 0

    def _is_record(self, text: str, start: int) -> bool:
        """Return whether the object at `start` is a record, judging by a top-level key such as `title`."""
        depth = 0
        for token in self._token.finditer(text, start):
            if token[1] and depth == 1:
                return True
            depth += bool(token[2]) - bool(token[3])
            if not 0 < depth <= _MAX_DEPTH_BEFORE_KEY:
                break
        return False


def object_ranges(data: bytes) -> list[tuple[int, int]]:
    """Return the start and end of each complete outermost object, in valid JSON that starts outside any object."""
    codes = np.frombuffer(data.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    marks = np.flatnonzero((codes == _QUOTE) | (codes == _OPEN) | (codes == _CLOSE))
    is_quote = codes[marks] == _QUOTE
    braces = marks[~is_quote & ~np.logical_xor.accumulate(is_quote)]  # The running XOR is true inside strings.
    opens = codes[braces] == _OPEN
    depth = np.cumsum(np.where(opens, 1, -1))
    starts, ends = braces[opens & (depth == 1)], braces[~opens & (depth == 0)] + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=False))


def to_scannable(data: bytes) -> str:
    """Return a string for finding record boundaries in, whose offsets are those of the bytes.

    It has one character for each byte, and the `NumberInt(2011)` of MongoDB's exports is replaced by valid JSON.
    """
    return _MONGO_NUMBER.sub(lambda match: "0".ljust(len(match[0])), data.decode("latin-1"))


def skip_separators(text: str, start: int) -> int:
    """Return the offset after the commas, square brackets, white space and byte order marks at `start`."""
    match = _SEPARATORS.match(text, start)
    return match.end() if match else start


def is_unfinished(text: str, start: int) -> bool:
    """Return whether the object at `start` is truncated: valid as far as it goes, but with no end."""
    try:
        if text.startswith("{", start):
            _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        trimmed = text.rstrip()
        if error.msg.startswith("Unterminated"):  # If the text still ends as a record does, only a quote is missing.
            return not re.search(r"\}\s*\]?\Z", trimmed[-99:])
        return error.pos >= len(trimmed) or not trimmed.endswith(("]", "}"))
    except (ValueError, RecursionError):
        pass
    return False


def _decode(data: bytes) -> str:
    """Decode UTF-8, keeping invalid bytes as surrogates, and remove trailing commas and white space."""
    return data.decode(errors="surrogateescape").rstrip(", \t\r\n")
