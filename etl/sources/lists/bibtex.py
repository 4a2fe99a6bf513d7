"""BibTeX and BibLaTeX."""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise

import bibtexparser
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.model import Entry, ImplicitComment, ParsingFailedBlock, String

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile
from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.tex import plain_text
from oag.etl.sources.lists.records import ExportFormat, cells_of, listed, row_of

FIELDS = {
    "title": "title", "year": "year", "date": "date", "venue": "journal journaltitle booktitle", "pmid": "pmid",
    "abstract": "abstract", "language": "language langid", "publisher": "publisher", "volume": "volume",
    "issue": "number issue", "pages": "pages", "issn": "issn",
}  # fmt: skip
LINK_FIELDS = ("url", "howpublished", "note", "journal")
KINDS = {"misc": "", "online": "", "unpublished": ""}
"""The entry types that say nothing of a paper's kind."""
INHERITED = "year month day date booktitle journal journaltitle volume number publisher issn language".split()
"""The fields that an entry takes from the one that its `crossref` names."""
LONGEST_VALUE = 1_000_000
"""Characters that macros may expand to."""
_MARK = re.compile(r'\\.|[{}"#]|(?<=[\s,}"])%')
_ENTRY = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*@\w+\s*[{(]")


def _rows(text: Text, file: DumpFile) -> Iterator[Row]:
    """An entry that repeats a key or a field is still read."""
    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    blocks = bibtexparser.parse_string(_without_comments(text.whole(file)), parse_stack=[]).blocks
    entries = [block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block for block in blocks]
    macros: dict[str, str] = {}
    for one in entries:
        if isinstance(one, String):
            macros[one.key.lower()] = _value(one.value, macros)
    by_key = {one.key.lower(): one for one in reversed(entries) if isinstance(one, Entry)}
    for block, entry in zip(blocks, entries, strict=True):
        line, raw = (block.start_line or 0) + 1, block.raw or ""
        if isinstance(entry, Entry):
            fields = _fields(entry, macros)
            if "crossref" in fields and (parent := by_key.get(fields["crossref"].strip().lower())):
                fields = _inherited(_fields(parent, macros), fields) | fields
            yield row_of(line, raw, _cells(entry, fields))
        elif entry is None or (isinstance(entry, ImplicitComment) and re.search(r"(?m)^[ \t]*@\w", entry.comment)):
            yield Row(line, raw, [], "bad_bibtex")


def _outer_marks(text: str, depth: int) -> Iterator[tuple[int, int]]:
    """Where each `#`, or each comment in an entry, starts and ends: outside quotes and inside `depth` braces."""
    level, is_quoted, at = 0, False, 0
    while mark := _MARK.search(text, at):
        at = mark.end()
        level += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "}" and level < depth:
            return
        if level == depth and mark[0] == '"':
            is_quoted = not is_quoted
        elif level == depth and not is_quoted and mark[0] in "#%":
            if mark[0] == "%" and (at := text.find("\n", at)) < 0:
                return
            yield mark.start(), at


def _split_at(mark: str, text: str, depth: int) -> list[str]:
    cuts = [span for span in _outer_marks(text, depth) if text[span[0]] == mark] if mark in text else []
    return [text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *cuts, (len(text), 0)])]


def _without_comments(text: str) -> str:
    """The parser takes a `%` comment between two fields for a part of the second one's name."""
    parts = re.split(r"(?im)^(?=[ \t]*@(?!comment)\w+\s*\{)", text)
    return parts[0] + "".join(piece for part in parts[1:] for piece in _split_at("%", part, 1))


def _value(written: str, macros: dict[str, str]) -> str:
    """The parts between `#`, joined. A macro without a definition stands for itself."""
    value = ""
    for part in map(str.strip, _split_at("#", written, 0)):
        value += part[1:-1] if part[:1] + part[-1:] in ("{}", '""') else macros.get(part.lower(), part)
        if len(value) > LONGEST_VALUE:
            break
    return value


def _fields(entry: Entry, macros: dict[str, str]) -> dict[str, str]:
    return {field.key.lower(): _value(str(field.value), macros) for field in entry.fields}


def _inherited(parent: dict[str, str], own: dict[str, str]) -> dict[str, str]:
    """The title of a book or of proceedings is the venue of its parts."""
    found = {"booktitle": parent.get("title", "")} | {key: parent[key] for key in INHERITED if key in parent}
    is_dated = "year" in own or "date" in own
    return {key: value for key, value in found.items() if not (is_dated and key in ("year", "month", "day", "date"))}


def _cells(entry: Entry, fields: dict[str, str]) -> dict[str, str]:
    plain = {key: _plain(value) for key, value in fields.items()}
    cells = cells_of({key: [value] for key, value in plain.items()}, FIELDS)
    links = re.sub(r"\\url|[{}]", " ", " ".join(fields.get(key, "") for key in LINK_FIELDS)).replace("\\", "")
    is_arxiv = (plain.get("archiveprefix") or plain.get("eprinttype") or "arxiv").lower() == "arxiv"
    eprint = re.search(r"(?i)arxiv: ?(\S+\d)", links)
    day = vocabulary.day(cells["year"], plain.get("month"), plain.get("day"))
    people = split_multiple_persons_names(re.sub(r"^\{([^{}]* and .*)\}$", r"\1", fields.get("author", "")))
    return cells | {
        "id": entry.key,
        "title": ": ".join(filter(None, (cells["title"], plain.get("subtitle")))),
        "full_names": listed(_plain(name) for name in people if name != "others"),
        "date": str(day or cells["date"]),
        "doi": values.doi(fields.get("doi")) or values.doi_in_prose(links) or "",
        "url": " ".join(re.findall(r"https?://\S+", links)),
        "arxiv_id": (plain.get("eprint", "") if is_arxiv else "") or (eprint[1] if eprint else ""),
        "keywords": plain.get("keywords", ""),
        "kind": KINDS.get(entry.entry_type.lower(), entry.entry_type),
    }


def _plain(value: str) -> str:
    return " ".join(re.sub(r"[{}]", "", plain_text(value)).split())


BIBTEX = ExportFormat("BibTeX", (".bib", ".bibtex"), _ENTRY, _rows)
