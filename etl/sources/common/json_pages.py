"""JSON records one to a line, in an array, or in pages: `{"items": [...]}`, `{"meta": ..., "results": [...]}`.

A page may be larger than memory, so it is never parsed. What stands around its list is stepped over.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

from oag.etl.io import json_arrays
from oag.etl.io.files import HEAD_BYTES, DumpFile
from oag.etl.io.json_arrays import past_separators, shadow_of
from oag.etl.io.limits import LONGEST_RECORD, UnreadableFile, too_long
from oag.etl.io.rejects import entry
from oag.etl.io.splitting import Format
from oag.etl.sources.common.entries import Entry
from oag.etl.sources.common.json_values import Members, loaded

CHUNK = 2**20
DEEPEST_IN_PAGE = 8
"""How deep objects may nest beside a page's list."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = reduce(lambda inner, _: rf'(?:{_STRING}|[^{{}}"]++|\{{{inner}*+\}})', range(DEEPEST_IN_PAGE), _STRING)
_LIST = r'"(?:items|results)"\s*:\s*\['
_MESSAGE = r'"message"\s*:\s*\{'
_OPENING = re.compile(
    r'\{(?=\s*"(?:items|results|meta|group_by|status|message|facets|total-results|next-cursor))'
    rf"(?:(?!{_LIST})(?:{_MESSAGE}|{_TOKEN}))*+{_LIST}",
    re.IGNORECASE,
)
_REST = rf"\s*(?:,\s*{_STRING}\s*:{_TOKEN}*+)?\}}"
_CLOSING = re.compile(rf"[\s,]*\]{_REST}")
_CLOSING_OF_MESSAGE = re.compile(_REST)
_ENDING = re.compile(rf"\}}\s*\]{_REST}(?:{_REST})?\Z")
_ONE_TO_A_LINE = re.compile(r'^\s*\{\s*".*\}\s*$', re.MULTILINE)
RECORD, OPENING, CLOSING = range(3)


def layout_of(file: DumpFile) -> str | None:
    """`lines`, or `pages` for every other way to hold records."""
    head = file.head().lstrip()
    if re.match(r"\[\s*\{|\{\s*\n", head) or _OPENING.match(head):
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
    beginning = shadow_of(text[:HEAD_BYTES])
    opening = _OPENING.match(beginning, past_separators(beginning, 0))
    skipped = opening.end() if opening else 0
    cut = json_arrays.last_cut(text[skipped:])
    return skipped + cut if cut and text.startswith(b"{", skipped + cut) else 0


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
    """Each record, whole or broken, with the line on which it starts."""
    pending, line, last, is_all = b"", file.first_line, RECORD, False
    with file.open() as stream:
        while not is_all:
            chunk = stream.read(max(CHUNK, min(len(pending), 2 * json_arrays.LOOKAHEAD)))
            pending, is_all, done = pending + chunk, not chunk, 0
            for part, start, end in _parts(shadow_of(pending), last, is_all):
                line += pending.count(b"\n", done, start)
                if part == RECORD:
                    yield line, pending[start:end].decode(errors="surrogateescape")
                line, done, last = line + pending.count(b"\n", start, end), end, part
            pending = pending[done:]
            if len(pending) > LONGEST_RECORD:
                raise too_long(line)
    rest, head = shadow_of(pending).rstrip(), file.head().lstrip()
    start = past_separators(rest, 0)
    line += rest.count("\n", 0, start)
    if _OPENING.match(head):
        is_closed = bool(_ENDING.search(rest[-HEAD_BYTES:])) if rest else last == CLOSING
    else:
        is_closed = rest.endswith("]") or not head.startswith("[")
    if file.is_last and (not is_closed or json_arrays.is_unfinished(rest, start)):
        raise UnreadableFile(f"it is cut short after line {line}")
    if start < len(rest):
        yield line, pending[start:].decode(errors="surrogateescape")


def _parts(shadow: str, last: int, is_all: bool) -> Iterator[tuple[int, int, int]]:
    """What each part is, where it starts and where it ends, in a text that begins between records."""
    end = 0
    while (start := past_separators(shadow, end)) < len(shadow):
        if closing := (last == CLOSING and _CLOSING_OF_MESSAGE.match(shadow, end)) or _CLOSING.match(shadow, end):
            last, start, end = CLOSING, end, closing.end()
        elif opening := _OPENING.match(shadow, start):
            last, end = OPENING, opening.end()
        elif end := json_arrays.end_of(shadow, start, is_all):
            last = RECORD
        else:
            return
        yield last, start, end
