"""The objects of a JSON array, however they are spread over lines, as a stream."""

from collections.abc import Iterator

import numpy as np

from etl.sources.files import LONGEST_RECORD, DumpFile, UnreadableFile

CHUNK = 2**20
_QUOTE, _OPEN, _CLOSE = b'"{}'
_BETWEEN = "[], \t\r\n\ufeff"


def spans(text: bytes) -> list[tuple[int, int]]:
    """Where each whole outermost object starts and ends, in a text that begins outside all of them."""
    codes = np.frombuffer(text.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    places = np.flatnonzero((codes == _QUOTE) | (codes == _OPEN) | (codes == _CLOSE))
    is_quote = codes[places] == _QUOTE
    places = places[~is_quote & ~np.logical_xor.accumulate(is_quote)]
    opens = codes[places] == _OPEN
    depth = np.cumsum(np.where(opens, 1, -1))
    starts, ends = places[opens & (depth == 1)], places[~opens & (depth == 0)] + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=False))


def last_cut(text: bytes) -> int:
    found = spans(text)
    return found[-1][1] if found else 0


def objects(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Each object, and each stretch of stray text between two, with the line on which it starts."""
    pending, line = b"", file.first_line
    with file.open() as stream:
        while chunk := stream.read(max(CHUNK, len(pending))):
            pending, done = pending + chunk, 0
            for start, end in spans(pending):
                if stray := _decoded(pending[done:start]).strip(_BETWEEN):
                    yield line, stray
                line += pending.count(b"\n", done, start)
                yield line, _decoded(pending[start:end])
                line, done = line + pending.count(b"\n", start, end), end
            pending = pending[done:]
            if len(pending) > LONGEST_RECORD:
                raise UnreadableFile(f"the record after line {line} does not end within {LONGEST_RECORD // 2**20} MB")
    is_open = file.is_last and file.head().lstrip().startswith("[") and b"]" not in pending
    if is_open or _decoded(pending).strip(_BETWEEN):
        raise UnreadableFile(f"it is cut short, or the brackets or quotes after line {line} do not pair")


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
