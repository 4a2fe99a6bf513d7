"""Limits on input. They lie far above real dumps, and keep a damaged or hostile file from exhausting the machine."""

import re

import numpy as np

LONGEST_RECORD = 64 * 2**20
LARGEST_READ_WHOLE = 100_000_000
"""Characters of a text, or bytes of a workbook, in a format that cannot be read as a stream."""
MAX_EXPANSION = 500
"""Of packed bytes into text, once there is more text than one record may have."""
MAX_DEPTH = 200
"""Of JSON's brackets and XML's elements in one record."""
_JSON = re.compile(r"[\s,]*[\[{]")
_QUOTE, _LESS, _MORE, _SLASH = b'"<>/'


class UnreadableFile(Exception):
    """The rest of a file cannot be read, so that what came before cannot be trusted to be all of it."""


def too_long(line: int) -> UnreadableFile:
    return UnreadableFile(f"the record at line {line} is longer than the limit of {LONGEST_RECORD // 2**20} MB")


def check_expansion(text_bytes: int, packed_bytes: int) -> None:
    if text_bytes > max(LONGEST_RECORD, MAX_EXPANSION * packed_bytes):
        raise UnreadableFile(f"it expands past the limit of {MAX_EXPANSION} times its packed size")


def is_too_deep(record: str) -> bool:
    """Only a record with that many brackets or tags needs a closer look."""
    if len(record) <= MAX_DEPTH:
        return False
    if record[0] == "<":
        return record.count("<") > MAX_DEPTH and _depth(_tag_steps(record)) > MAX_DEPTH
    if record[0] == "{" or _JSON.match(record):
        return record.replace("[", "{").count("{") > MAX_DEPTH and _depth(_bracket_steps(record)) > MAX_DEPTH
    return False


def _depth(steps: np.ndarray) -> int:
    return int(np.cumsum(steps[steps != 0], dtype=np.int32).max(initial=0))


def _bracket_steps(record: str) -> np.ndarray:
    codes = np.frombuffer(record.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    folded = codes | 0x20  # Square brackets become braces.
    marks = codes[(codes == _QUOTE) | (folded == ord("{")) | (folded == ord("}"))]
    marks = marks[~np.logical_xor.accumulate(marks == _QUOTE)] | 0x20
    return (marks == ord("{")).view(np.int8) - (marks == ord("}")).view(np.int8)


def _tag_steps(record: str) -> np.ndarray:
    codes = np.frombuffer(record.encode(errors="replace"), np.uint8)
    first, second = codes[:-1], codes[1:]
    closes = ((first == _LESS) & (second == _SLASH)) | ((first == _SLASH) & (second == _MORE))
    return ((first == _LESS) & (second >= ord("A"))).view(np.int8) - closes.view(np.int8)
