"""An XML file, as a stream of records.

The text is cut into records before any is parsed, so memory stays flat and a broken record costs only itself. No DTD
is ever read: named entities are HTML's, and a parser that sees no DTD can be made to fetch or expand nothing.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from html.entities import name2codepoint
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from oag.etl.io.caching import seldom_collected
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import LONGEST_RECORD, UnreadableFile, too_long
from oag.etl.io.rejects import entry, rejected
from oag.etl.normalize.markup import as_script
from oag.etl.normalize.values import BadRecord, Entry

CHUNK = 2**20
_HIDDEN = re.compile(rb"<!(?:--.*?(?:-->|\Z)|\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z0-9]+);")
_PROLOGUE = r"<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*>|\ufeff"


@dataclass(frozen=True)
class XmlLayout:
    records: tuple[str, ...]
    """The tags of records."""
    root: str
    """A file that opens this element must close it."""
    wrappers: tuple[str, ...] = ()
    """Other elements around records."""
    notes: tuple[str, ...] = ()
    """Elements between records, whose text is of no use."""

    def parse(self, file: DumpFile, read: Callable[[Element], Entry]) -> Iterator[Entry]:
        with seldom_collected():
            for line, raw, is_record in self.stretches(file):
                yield entry(line, raw, partial(_read, read, raw)) if is_record else rejected(line, raw, "not_a_record")

    def last_cut(self, text: bytes) -> int:
        """After the last record that ends outside any comment or CDATA."""
        end, hidden = len(text), [match.span() for match in _HIDDEN.finditer(text)]
        while (end := max(text.rfind(f"</{tag}>".encode(), 0, end) for tag in self.records)) >= 0:
            if not any(start < end < stop for start, stop in hidden):
                return text.index(b">", end) + 1
            end = max(start for start, _ in hidden if start < end)
        return 0

    def stretches(self, file: DumpFile, encoding: str | None = None) -> Iterator[tuple[int, str, bool]]:
        """Each record, and each stretch of stray text between records, with the line on which it starts."""
        tags, openings = "|".join(self.records), "|".join(rf"{tag}(?=[\s/>])" for tag in self.records)
        boundary = re.compile(rf"<(?:/(?:{tags})\s*>|{openings}|!--|!\[CDATA\[)")
        notes = "".join(rf"<{tag}\b[^>]*(?:/>|>[^<]*</{tag}>)|" for tag in self.notes)
        between = re.compile(rf"{notes}{_PROLOGUE}|</?(?:{'|'.join((self.root, *self.wrappers))})\b[^>]*>", re.DOTALL)
        buffer, line, inside, scanned = "", file.first_line, False, 0
        with file.text(encoding or _encoding(file)) as stream:
            while chunk := stream.read(CHUNK):
                buffer, start = buffer + chunk, 0
                while match := boundary.search(buffer, scanned):
                    mark = match[0][1]
                    if mark == "!":
                        end = buffer.find("-->" if match[0] == "<!--" else "]]>", match.end())
                        if end < 0:
                            break
                        scanned = end
                        continue
                    scanned = match.end()
                    end = scanned if mark == "/" else match.start()
                    raw = buffer[start:end]
                    if inside:
                        yield line, raw, True
                    elif raw.strip():
                        yield from _stretch(raw, line, inside, between)
                    line, start, inside = line + raw.count("\n"), end, mark != "/"
                buffer, scanned = buffer[start:], scanned - start
                if len(buffer) > LONGEST_RECORD:
                    raise too_long(line)
        is_closed = re.search(rf"</{self.root}\s*>|<{self.root}\s*/>", buffer)
        is_mistyped = buffer.strip() == f"<{self.root}>" != file.head().strip()  # As in excerpts that were cut by hand.
        if file.is_last and not (is_closed or is_mistyped) and re.search(rf"<{self.root}[\s>]", file.head()):
            raise UnreadableFile(f"it ends before </{self.root}>, so it is cut short")
        yield from _stretch(buffer, line, inside, between)


def element(raw: str) -> Element:
    """Tags stay as they are written, since a record's namespaces may be declared outside it."""
    builder, parser = TreeBuilder(), expat.ParserCreate(intern=None)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(_ENTITY.sub(_character, raw) if "&" in raw else raw, True)
    except expat.ExpatError:
        raise BadRecord("bad_xml") from None
    return builder.close()


def content(parent: Element | None, path: str = "") -> str | None:
    """The text of an element, or of the first one at a path below it, with that of its inline markup."""
    found = parent.find(path) if parent is not None and path else parent
    return None if found is None else _inline_text(found) if len(found) else found.text or ""


def _inline_text(parent: Element) -> str:
    text = parent.text or ""
    own = parent.tag.rpartition(":")[2]
    for place, child in enumerate(parent):
        inner = _inline_text(child)
        # MathML's `msup` holds the base and then the script.
        if own in ("msup", "msub") and place == 1 and text.rstrip()[-1:].isdecimal():
            text, inner = text.rstrip(), as_script(own, inner)
        elif child.tag in ("sup", "sub", "inf") and text[-1:].isdecimal():
            inner = as_script(child.tag, inner)
        text += inner + (child.tail or "")
    return text


def _read(read: Callable[[Element], Entry], raw: str) -> Entry:
    return read(element(raw))


def _character(entity: re.Match[str]) -> str:
    if entity[1] not in name2codepoint:
        raise BadRecord("unknown_entity")
    return chr(name2codepoint[entity[1]])


def _encoding(file: DumpFile) -> str:
    declared = re.match(r"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", file.head())
    with (file.whole or file).open() as stream:
        if stream.read(3) == codecs.BOM_UTF8 or not declared:
            return "utf-8-sig"
    try:
        return codecs.lookup(declared[1]).name
    except LookupError:
        raise UnreadableFile(f"it declares the unknown encoding {declared[1]}") from None


def _stretch(raw: str, line: int, is_record: bool, between: re.Pattern[str]) -> Iterator[tuple[int, str, bool]]:
    if is_record:
        yield line, raw, True
    elif raw.strip() and (stray := between.sub("", raw).strip()):
        yield line + raw.count("\n", 0, max(0, raw.find(stray[:20]))), stray, False
