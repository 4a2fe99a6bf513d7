"""Limits on the size and nesting of input.

They are far above anything in a real dump, and stop a damaged or hostile file from exhausting the machine.
"""

import re

import numpy as np

MAX_RECORD_BYTES = 64 * 2**20
MAX_IN_MEMORY_SIZE = 100_000_000
"""The limit for formats that cannot be streamed: characters of a text file, or bytes of a workbook."""
MAX_EXPANSION = 500
"""The largest ratio of decompressed to compressed size. It applies only above `MAX_RECORD_BYTES` of output."""
MAX_DEPTH = 200
"""The deepest nesting of JSON brackets or XML elements in one record."""
_JSON_START = re.compile(r"[\s,]*[\[{]")
_QUOTE, _LESS_THAN, _GREATER_THAN, _SLASH = b'"<>/'


class UnreadableFile(Exception):
    """A file cannot be read to its end, so the records read so far may not be all of them."""


def record_too_long(line: int) -> UnreadableFile:
    """Return the error for a record that exceeds `MAX_RECORD_BYTES`."""
    return UnreadableFile(f"the record at line {line} is longer than the limit of {MAX_RECORD_BYTES // 2**20} MB")


def check_expansion(text_bytes: int, compressed_bytes: int) -> None:
    """Raise `UnreadableFile` if the data expands like a decompression bomb."""
    if text_bytes > max(MAX_RECORD_BYTES, MAX_EXPANSION * compressed_bytes):
        raise UnreadableFile(f"it expands past the limit of {MAX_EXPANSION} times its compressed size")


def is_too_deep(record: str) -> bool:
    """Return whether a JSON or XML record is nested deeper than `MAX_DEPTH`.

    The depth is computed only for a record that has more than that many brackets or tags.
    """
    if len(record) <= MAX_DEPTH:
        return False
    if record[0] == "<":
        return record.count("<") > MAX_DEPTH and _max_depth(_tag_steps(record)) > MAX_DEPTH
    if record[0] == "{" or _JSON_START.match(record):
        return record.replace("[", "{").count("{") > MAX_DEPTH and _max_depth(_bracket_steps(record)) > MAX_DEPTH
    return False


def _max_depth(steps: np.ndarray) -> int:
    """Return the deepest nesting, given +1 for each opening and -1 for each closing."""
    return int(np.cumsum(steps[steps != 0], dtype=np.int32).max(initial=0))


def _bracket_steps(record: str) -> np.ndarray:
    """Return +1 for each opening and -1 for each closing bracket outside the strings of a JSON record."""
    codes = np.frombuffer(record.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    as_braces = codes | 0x20  # Square brackets become braces.
    marks = codes[(codes == _QUOTE) | (as_braces == ord("{")) | (as_braces == ord("}"))]
    # A running XOR of the quotes is true inside strings.
    marks = marks[~np.logical_xor.accumulate(marks == _QUOTE)] | 0x20
    return (marks == ord("{")).view(np.int8) - (marks == ord("}")).view(np.int8)


def _tag_steps(record: str) -> np.ndarray:
    """Return +1 where an XML element opens (`<a`), -1 where one closes (`</` or `/>`), and 0 at other bytes."""
    codes = np.frombuffer(record.encode(errors="replace"), np.uint8)
    first, second = codes[:-1], codes[1:]
    closes = ((first == _LESS_THAN) & (second == _SLASH)) | ((first == _SLASH) & (second == _GREATER_THAN))
    return ((first == _LESS_THAN) & (second >= ord("A"))).view(np.int8) - closes.view(np.int8)
