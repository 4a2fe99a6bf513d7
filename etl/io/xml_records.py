"""Stream the records of an XML file.

The text is split into records before any is parsed, so memory use is constant and a broken record does not affect the
others. No DTD is ever read, so a file cannot make the parser fetch or expand anything. Named entities are resolved as
in HTML.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from html.entities import name2codepoint
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from oag.etl.io.caching import infrequent_gc
from oag.etl.io.files import DumpFile
from oag.etl.io.limits import MAX_RECORD_BYTES, UnreadableFile, record_too_long
from oag.etl.io.rejects import parse_or_reject, rejected_entry
from oag.etl.normalize.types import BadRecord, Entry

CHUNK = 2**20
"""How many characters are read at a time."""
_COMMENT_OR_CDATA = re.compile(rb"<!(?:--.*?(?:-->|\Z)|\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_NAMED_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z0-9]+);")
"""A named entity other than the five that XML defines."""
_PROLOGUE = r"<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*>|\ufeff"
"""A processing instruction, a comment, a DOCTYPE or a byte order mark."""


@dataclass(frozen=True)
class XmlLayout:
    """The tags by which the records of one XML format are found."""

    records: tuple[str, ...]
    """The tags of the record elements."""
    root: str
    """The root element. A file that opens it and does not close it is truncated."""
    wrappers: tuple[str, ...] = ()
    """Other elements that may enclose records."""
    skipped: tuple[str, ...] = ()
    """Elements that may appear between records, and are skipped together with their text."""

    def parse(self, file: DumpFile, read: Callable[[Element], Entry]) -> Iterator[Entry]:
        """Yield the dict that `read` makes of each record element, and a reject for each bad record or stray text."""

        def parse_record(raw: str) -> Entry:
            return read(parse_element(raw))

        with infrequent_gc():
            for line, raw, is_record in self.segments(file):
                parse = partial(parse_record, raw)
                yield parse_or_reject(line, raw, parse) if is_record else rejected_entry(line, raw, "not_a_record")

    def last_boundary(self, text: bytes) -> int:
        """Return the offset after the last record that ends outside any comment or CDATA section, or 0 if none does."""
        end, sections = len(text), [match.span() for match in _COMMENT_OR_CDATA.finditer(text)]
        while (end := max(text.rfind(f"</{tag}>".encode(), 0, end) for tag in self.records)) >= 0:
            if not any(start < end < stop for start, stop in sections):
                return text.index(b">", end) + 1
            end = max(start for start, _ in sections if start < end)
        return 0

    def segments(self, file: DumpFile, encoding: str | None = None) -> Iterator[tuple[int, str, bool]]:
        """Yield `(line, text, is_record)` for each record, and for any stray text between records."""
        tags = "|".join(self.records)
        # A record's closing tag, the start of its opening tag, or the start of a comment or CDATA section.
        boundary = re.compile(rf"<(?:/(?:{tags})\s*>|(?:{tags})(?=[\s/>])|!--|!\[CDATA\[)")
        # `buffer` starts at the current segment, which is on `line`. It has been searched up to offset `scanned`.
        buffer, line, in_record, scanned = "", file.first_line, False, 0
        with file.text(encoding or _declared_encoding(file)) as stream:
            while chunk := stream.read(CHUNK):
                buffer, start = buffer + chunk, 0
                while match := boundary.search(buffer, scanned):
                    if match[0][1] == "!":  # Skip the section, since a tag inside it is only text.
                        end = buffer.find("-->" if match[0] == "<!--" else "]]>", match.end())
                        if end < 0:
                            break
                        scanned = end
                        continue
                    is_closing, scanned = match[0][1] == "/", match.end()
                    end = scanned if is_closing else match.start()
                    raw = buffer[start:end]
                    yield from [(line, raw, True)] if in_record else self._stray_text(line, raw)
                    line, start, in_record = line + raw.count("\n"), end, not is_closing
                buffer, scanned = buffer[start:], scanned - start
                if len(buffer) > MAX_RECORD_BYTES:
                    raise record_too_long(line)
        self._check_root_is_closed(file, buffer)
        yield from [(line, buffer, True)] if in_record else self._stray_text(line, buffer)

    def _stray_text(self, line: int, between_records: str) -> Iterator[tuple[int, str, bool]]:
        """Yield `(line, text, False)` for any unexpected text between two records, ignoring wrappers and comments."""
        if between_records.strip():
            skipped = "".join(rf"<{tag}\b[^>]*(?:/>|>[^<]*</{tag}>)|" for tag in self.skipped)
            expected = rf"(?s){skipped}{_PROLOGUE}|</?(?:{'|'.join((self.root, *self.wrappers))})\b[^>]*>"
            if stray := re.sub(expected, "", between_records).strip():
                yield line + between_records.count("\n", 0, max(0, between_records.find(stray[:20]))), stray, False

    def _check_root_is_closed(self, file: DumpFile, tail: str) -> None:
        """Raise `UnreadableFile` if the file opens the root element, and the text after its records leaves it open."""
        is_closed = re.search(rf"</{self.root}\s*>|<{self.root}\s*/>", tail)
        # An excerpt that was made by hand may end in `<root>` where `</root>` was meant.
        is_mistyped = tail.strip() == f"<{self.root}>" != file.head().strip()
        if file.is_last and not (is_closed or is_mistyped) and re.search(rf"<{self.root}[\s>]", file.head()):
            raise UnreadableFile(f"it ends before </{self.root}>, so it is cut short")


def parse_element(raw: str) -> Element:
    """Parse one record's XML. Tags keep their prefixes, since the namespaces may be declared outside the record."""
    builder, parser = TreeBuilder(), expat.ParserCreate(intern=None)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(_NAMED_ENTITY.sub(_resolve_entity, raw) if "&" in raw else raw, True)
    except expat.ExpatError:
        raise BadRecord("bad_xml") from None
    return builder.close()


def _resolve_entity(entity: re.Match[str]) -> str:
    """Return the character for an HTML entity such as `&eacute;`. An unknown entity rejects the record."""
    if entity[1] not in name2codepoint:
        raise BadRecord("unknown_entity")
    return chr(name2codepoint[entity[1]])


def _declared_encoding(file: DumpFile) -> str:
    """Return the encoding in the XML declaration, or UTF-8 if there is none or the file has a byte order mark."""
    declared = re.match(r"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", file.head())
    with (file.parent_file or file).open() as stream:
        if stream.read(3) == codecs.BOM_UTF8 or not declared:
            return "utf-8-sig"
    try:
        return codecs.lookup(declared[1]).name
    except LookupError:
        raise UnreadableFile(f"it declares the unknown encoding {declared[1]}") from None
