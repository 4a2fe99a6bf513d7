"""Read JSON records that are written one to a line, in an array, or in pages.

A *page* is an API response that wraps a list of records: `{"items": [...]}` or `{"meta": ..., "results": [...]}`. A
page may be larger than memory, so it is never parsed whole. Regular expressions skip the text around its list.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

from oag.etl.io.files import HEAD_BYTES, DumpFile
from oag.etl.io.json_records import LOOKAHEAD, is_unfinished, skip_separators, to_scannable
from oag.etl.io.limits import MAX_RECORD_BYTES, UnreadableFile, record_too_long
from oag.etl.io.rejects import parse_or_reject
from oag.etl.io.splitting import FileFormat
from oag.etl.normalize.types import Entry
from oag.etl.sources.common import json_arrays
from oag.etl.sources.common.json_values import JsonObject, parse_object

CHUNK = 2**20
"""How many bytes are read at a time."""
MAX_WRAPPER_DEPTH = 8
"""How deeply objects may be nested in the text around a page's list."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = reduce(lambda inner, _: rf'(?:{_STRING}|[^{{}}"]++|\{{{inner}*+\}})', range(MAX_WRAPPER_DEPTH), _STRING)
"""A string, a run of other characters, or a whole object with balanced braces."""
_LIST = r'"(?:items|results)"\s*:\s*\['
_MESSAGE = r'"message"\s*:\s*\{'
_OPENING = re.compile(
    r'\{(?=\s*"(?:items|results|meta|group_by|status|message|facets|total-results|next-cursor))'
    rf"(?:(?!{_LIST})(?:{_MESSAGE}|{_TOKEN}))*+{_LIST}",
    re.IGNORECASE,
)
"""The text from the start of a page up to the `[` of its list. Crossref puts the list inside `message`."""
_REST = rf"\s*(?:,\s*{_STRING}\s*:{_TOKEN}*+)?\}}"
"""Any remaining members of an object, and its closing brace."""
_CLOSING = re.compile(rf"[\s,]*\]{_REST}")
"""The text from the `]` of a page's list to the end of the object that contains it."""
_CLOSING_OF_MESSAGE = re.compile(_REST)
_ENDING = re.compile(rf"\}}\s*\]{_REST}(?:{_REST})?\Z")
"""The end of a complete file of pages, from the closing brace of its last record."""
_ONE_TO_A_LINE = re.compile(r'^\s*\{\s*".*\}\s*$', re.MULTILINE)
RECORD, OPENING, CLOSING = range(3)
"""The kinds of span in a file of pages: a record, the text before a page's list, and the text after it."""


def layout_of(file: DumpFile) -> str | None:
    """Return `lines` for one record to a line, `pages` for any other JSON layout, or None if the file is not JSON."""
    head = file.head().lstrip()
    if re.match(r"\[\s*\{|\{\s*\n", head) or _OPENING.match(head):
        return "pages"
    is_named = file.plain_name.endswith((".json", ".jsonl", ".ndjson")) or file.plain_name.startswith("part")
    return "lines" if head.startswith("{") or (is_named and _ONE_TO_A_LINE.search(head)) else None


def make_formats(read: Callable[[JsonObject], Entry], prefix: str = "") -> dict[str, FileFormat]:
    """Return the parsers for JSON lines and for arrays or API pages, keyed `PREFIXlines` and `PREFIXpages`.

    `read` converts one JSON object to a dict of columns.
    """
    return {
        f"{prefix}lines": FileFormat(partial(_parse, _split_lines, read)),
        f"{prefix}pages": FileFormat(partial(_parse, _split_pages, read), last_boundary, lone_return_ends_line=False),
    }


def last_boundary(text: bytes) -> int:
    """Return the last offset in `text` at which a record starts, or 0, so that a large file can be split there."""
    beginning = to_scannable(text[:HEAD_BYTES])
    opening = _OPENING.match(beginning, skip_separators(beginning, 0))
    skipped = opening.end() if opening else 0
    boundary = json_arrays.last_boundary(text[skipped:])
    return skipped + boundary if boundary and text.startswith(b"{", skipped + boundary) else 0


def _parse(
    split_records: Callable[[DumpFile], Iterator[tuple[int, str]]], read: Callable[[JsonObject], Entry], file: DumpFile
) -> Iterator[Entry]:
    """Yield the dict that `read` makes of each JSON record in a file, or a reject if the record is bad."""

    def parse_record(raw: str) -> Entry:
        return read(parse_object(raw))

    for line, raw in split_records(file):
        yield parse_or_reject(line, raw, partial(parse_record, raw))


def _split_lines(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Yield `(line number, text)` for each record of a JSON lines file, skipping blank lines and array brackets."""
    return ((number, line.strip().strip(",")) for number, line in file.lines() if line.strip("[], \t"))


def _split_pages(file: DumpFile) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each record, whole or broken. Raise if the file is truncated."""
    pending, line, last_kind, at_eof = b"", file.first_line, RECORD, False
    with file.open() as stream:
        while not at_eof:
            chunk = stream.read(max(CHUNK, min(len(pending), 2 * LOOKAHEAD)))
            pending, at_eof, consumed = pending + chunk, not chunk, 0
            for kind, start, end in _spans(to_scannable(pending), last_kind, at_eof):
                line += pending.count(b"\n", consumed, start)
                if kind == RECORD:
                    yield line, pending[start:end].decode(errors="surrogateescape")
                line, consumed, last_kind = line + pending.count(b"\n", start, end), end, kind
            pending = pending[consumed:]
            if len(pending) > MAX_RECORD_BYTES:
                raise record_too_long(line)
    # What is left at the end of the file is the end of a page or an array, or else a broken record.
    rest, head = to_scannable(pending).rstrip(), file.head().lstrip()
    start = skip_separators(rest, 0)
    line += rest.count("\n", 0, start)
    if _OPENING.match(head):
        is_closed = bool(_ENDING.search(rest[-HEAD_BYTES:])) if rest else last_kind == CLOSING
    else:
        is_closed = rest.endswith("]") or not head.startswith("[")
    if file.is_last and (not is_closed or is_unfinished(rest, start)):
        raise UnreadableFile(f"it is cut short after line {line}")
    if start < len(rest):
        yield line, pending[start:].decode(errors="surrogateescape")


def _spans(text: str, kind: int, at_eof: bool) -> Iterator[tuple[int, int, int]]:
    """Yield `(kind, start, end)` for each complete `RECORD`, and each `OPENING` or `CLOSING` of an API page.

    `text` comes from `to_scannable`, and `kind` is the kind of the span before it. It must start between records.
    """
    end = 0
    while (start := skip_separators(text, end)) < len(text):
        if closing := (kind == CLOSING and _CLOSING_OF_MESSAGE.match(text, end)) or _CLOSING.match(text, end):
            kind, start, end = CLOSING, end, closing.end()
        elif opening := _OPENING.match(text, start):
            kind, end = OPENING, opening.end()
        elif end := json_arrays.record_end(text, start, at_eof):
            kind = RECORD
        else:
            return
        yield kind, start, end
