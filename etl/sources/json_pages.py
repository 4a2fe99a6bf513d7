"""JSON records one to a line, in an array, or in pages: `{"items": [...]}`, `{"meta": ..., "results": [...]}`.

A page may be larger than memory, so it is never parsed. What stands around its list is stepped over.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

from etl.sources import json_arrays
from etl.sources.entries import Entry, entry
from etl.sources.files import DumpFile
from etl.sources.json_values import Members, loaded
from etl.sources.limits import LONGEST_RECORD, UnreadableFile, too_long
from etl.sources.pieces import Format

CHUNK = 2**20
DEEPEST_IN_PAGE = 8
"""How deep objects may nest beside a page's list."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = reduce(lambda inner, _: rf'(?:{_STRING}|[^{{}}"]++|\{{{inner}*+\}})', range(DEEPEST_IN_PAGE), _STRING)
_LIST = r'"(?:items|results)"\s*:\s*\['
_MESSAGE = r'"message"\s*:\s*\{'
_OPENING = re.compile(
    (
        r'\{(?=\s*"(?:items|results|meta|group_by|status|message|facets|total-results|next-cursor))'
        rf"(?:(?!{_LIST})(?:{_MESSAGE}|{_TOKEN}))*+{_LIST}"
    ).encode(),
    re.IGNORECASE,
)
_CLOSING = re.compile(rf"\s*\]?\s*(?:,\s*{_STRING}\s*:{_TOKEN}*+)?\}}".encode())
_CLOSING_BEGUN = re.compile(rf"\s*\]?\s*,\s*{_STRING}\s*:".encode())
_BETWEEN = re.compile(rb"(?:[][,\s]|\xef\xbb\xbf)*+")
_ONE_TO_A_LINE = re.compile(r'^\s*\{\s*".*\}\s*$', re.MULTILINE)
RECORD, STRAY, OPENING, CLOSING = range(4)


def layout_of(file: DumpFile) -> str | None:
    """`lines`, or `pages` for every other way to hold records."""
    head = file.head().lstrip()
    if re.match(r"\[\s*\{|\{\s*\n", head) or _OPENING.match(head.encode(errors="replace")):
        return "pages"
    is_named = file.plain_name.endswith((".json", ".jsonl", ".ndjson")) or file.plain_name.startswith("part")
    return "lines" if head.startswith("{") or (is_named and _ONE_TO_A_LINE.search(head)) else None


def formats(read: Callable[[Members], Entry], prefix: str = "") -> dict[str, Format]:
    """The format of each layout, under a role that begins with `prefix`."""
    return {
        f"{prefix}lines": Format(partial(_parse, _lines, read)),
        f"{prefix}pages": Format(partial(_parse, _records, read), last_cut, lone_return_ends_line=False),
    }


def last_cut(text: bytes) -> int:
    return max((end for part, _, end in _parts(text) if part == RECORD), default=0)


def _parse(
    records: Callable[[DumpFile], Iterator[tuple[int, str]]], read: Callable[[Members], Entry], file: DumpFile
) -> Iterator[Entry]:
    def parsed(raw: str) -> Entry:
        return read(loaded(raw))

    for line, raw in records(file):
        yield entry(line, raw, partial(parsed, raw))


def _lines(file: DumpFile) -> Iterator[tuple[int, str]]:
    return ((number, line.strip().strip(",")) for number, line in file.lines() if line.strip("[], \t"))


def _records(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Each record, and each stretch of stray text between two, with the line on which it starts."""
    pending, line, last = b"", file.first_line, None
    with file.open() as stream:
        while chunk := stream.read(max(CHUNK, len(pending))):
            pending, done = pending + chunk, 0
            for last, start, end in _parts(pending):
                line += pending.count(b"\n", done, start)
                if last in (RECORD, STRAY):
                    yield line, pending[start:end].decode(errors="surrogateescape")
                line, done = line + pending.count(b"\n", start, end), end
            pending = pending[done:]
            if len(pending) > LONGEST_RECORD:
                raise too_long(line)
    head = file.head().lstrip().encode(errors="replace")
    is_open = last != CLOSING if _OPENING.match(head) else head.startswith(b"[") and b"]" not in pending
    if (file.is_last and is_open) or not _BETWEEN.fullmatch(pending):
        raise UnreadableFile(f"it is cut short, or the brackets or quotes after line {line} do not pair")


def _parts(text: bytes, at: int = 0, stop: int | None = None) -> Iterator[tuple[int, int, int]]:
    """What each whole part is, where it starts and where it ends, in a text that begins between records."""
    stop = len(text) if stop is None else stop
    while True:
        base = at
        for start, end in json_arrays.spans(text[base:stop]):
            start, end, begun = base + start, base + end, _next(text, at, stop)
            if begun < start and (_CLOSING.match(text, at, stop) or _CLOSING_BEGUN.match(text, at, stop)):
                break
            if begun < start:
                yield STRAY, begun, start
            if opening := _OPENING.match(text, start, end):
                yield from _parts(text, opening.end(), end)
            else:
                yield RECORD, start, end
            at = end
        closed = at
        while closing := _CLOSING.match(text, at, stop):
            yield CLOSING, at, (at := closing.end())
        if opening := _OPENING.match(text, _next(text, at, stop), stop):
            yield OPENING, opening.start(), (at := opening.end())
        elif at == closed:
            return


def _next(text: bytes, at: int, stop: int) -> int:
    between = _BETWEEN.match(text, at, stop)
    return between.end() if between else at
