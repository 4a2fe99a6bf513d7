"""The objects of a JSON array, however they are spread over lines, as a stream.

A record whose quotes or brackets do not pair has no end to be found. It is taken to reach to the next object that
has a key of its own which only whole records have.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from oag.etl.io.files import DumpFile
from oag.etl.io.limits import LONGEST_RECORD, MAX_DEPTH, UnreadableFile, too_long

CHUNK = 2**20
LOOKAHEAD = 4 * 2**20
"""So much must follow a record's start before it is judged to be broken, and not just long."""
_QUOTE, _OPEN, _CLOSE = b'"{}'
_BETWEEN = re.compile(r"(?:[\[\], \t\r\n]|\xef\xbb\xbf)*+")
_WRAPPED_NUMBER = re.compile(r'Number(?:Int|Long)\("?-?\d+"?\)')
_OBJECT = re.compile(r'\{\s*+"')
_NEXT_ITEM = re.compile(r'\s*,\s*[^"\s]')
_TOKEN = re.compile(r'((?i:"(?:title|n_pubs|mid|displayname)")\s*:)|"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])', re.DOTALL)
_DEEPEST_BEFORE_KEY = 10
_DECODER = json.JSONDecoder(strict=False)


def spans(text: bytes) -> list[tuple[int, int]]:
    """Where each whole outermost object starts and ends, in an unbroken text that begins outside all of them."""
    codes = np.frombuffer(text.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    places = np.flatnonzero((codes == _QUOTE) | (codes == _OPEN) | (codes == _CLOSE))
    is_quote = codes[places] == _QUOTE
    places = places[~is_quote & ~np.logical_xor.accumulate(is_quote)]
    opens = codes[places] == _OPEN
    depth = np.cumsum(np.where(opens, 1, -1))
    starts, ends = places[opens & (depth == 1)], places[~opens & (depth == 0)] + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=False))


def last_cut(text: bytes) -> int:
    """Pairing brackets is quick, and is believed where a record begins at the place that it gives."""
    for start, _ in spans(text)[-1:]:
        if start and _is_record(text[start:].decode("latin-1"), 0):
            return start
    return max((start for start, _ in stretches(text, is_all=False)), default=0)


def objects(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Each object, broken record or stretch of stray text, with the line on which it starts."""
    pending, line, is_all = b"", file.first_line, False
    with file.open() as stream:
        while not is_all:
            chunk = stream.read(max(CHUNK, min(len(pending), 2 * LOOKAHEAD)))
            pending, is_all, done = pending + chunk, not chunk, 0
            for start, end in stretches(pending, is_all):
                line += pending.count(b"\n", done, start)
                yield line, _decoded(pending[start:end])
                line, done = line + pending.count(b"\n", start, end), end
            pending = pending[done:]
            if len(pending) > LONGEST_RECORD:
                raise too_long(line)
    rest = shadow_of(pending)
    start = past_separators(rest, 0)
    line += rest.count("\n", 0, start)
    if file.is_last:
        is_open = file.head().lstrip().startswith("[") and not rest.rstrip().endswith("]")
        if is_open or is_unfinished(rest, start):
            raise UnreadableFile(f"it is cut short after line {line}")
    if start < len(rest):
        yield line, _decoded(pending[start:])


def stretches(text: bytes, is_all: bool) -> Iterator[tuple[int, int]]:
    """Where each record, whole or broken, starts and ends, in a text that begins between records."""
    shadow, end = shadow_of(text), 0
    while (start := past_separators(shadow, end)) < len(shadow) and (end := end_of(shadow, start, is_all)):
        yield start, end


def end_of(shadow: str, start: int, is_all: bool) -> int:
    """Where the record at `start` ends, or 0 if that cannot be told yet."""
    with suppress(ValueError, RecursionError):
        if shadow[start] == "{":
            return _DECODER.raw_decode(shadow, start)[1]
    if not is_all and len(shadow) - start < LOOKAHEAD:
        return 0
    starts = (found.start() for found in _OBJECT.finditer(shadow, start + 1))
    following = next((at for at in starts if _is_record(shadow, at)), 0)
    return _paired_end(shadow, start, following or len(shadow)) or following


def _paired_end(shadow: str, start: int, stop: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(shadow, start, stop if shadow[start] == "{" else start):
        depth += bool(token[2]) - bool(token[3])
        if not 0 < depth <= MAX_DEPTH:
            return token.end() if token[3] == "}" and _NEXT_ITEM.match(shadow, token.end()) else 0
    return 0


def shadow_of(text: bytes) -> str:
    """With a character for each byte, and with the `NumberInt(2011)` of MongoDB's exports as valid JSON."""
    return _WRAPPED_NUMBER.sub(lambda found: "0".ljust(len(found[0])), text.decode("latin-1"))


def past_separators(shadow: str, start: int) -> int:
    between = _BETWEEN.match(shadow, start)
    return between.end() if between else start


def _is_record(shadow: str, start: int) -> bool:
    depth = 0
    for token in _TOKEN.finditer(shadow, start):
        if token[1] and depth == 1:
            return True
        depth += bool(token[2]) - bool(token[3])
        if not 0 < depth <= _DEEPEST_BEFORE_KEY:
            break
    return False


def is_unfinished(shadow: str, start: int) -> bool:
    """Whether nothing is wrong with the last record but that it stops."""
    try:
        if shadow.startswith("{", start):
            _DECODER.raw_decode(shadow, start)
    except json.JSONDecodeError as error:
        written = shadow.rstrip()
        if error.msg.startswith("Unterminated"):
            return not re.search(r"\}\s*\]?\Z", written[-99:])
        return error.pos >= len(written) or not written.endswith(("]", "}"))
    except (ValueError, RecursionError):
        pass
    return False


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape").rstrip(", \t\r\n")
