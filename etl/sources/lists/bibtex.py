"""Read BibTeX and BibLaTeX files as rows.

bibtexparser splits the file into entries. Macros, `#` concatenation and `crossref` inheritance are resolved here.
"""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise

import bibtexparser
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.model import Entry, ImplicitComment, ParsingFailedBlock, String

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.etl.normalize import dates, identifiers
from oag.etl.normalize.tex import tex_to_text
from oag.etl.sources.lists.exports import ExportFormat, join_items, make_row, select_cells

FIELDS = {
    "title": "title", "year": "year", "date": "date", "venue": "journal journaltitle booktitle", "pmid": "pmid",
    "abstract": "abstract", "language": "language langid", "publisher": "publisher", "volume": "volume",
    "issue": "number issue", "pages": "pages", "issn": "issn",
}  # fmt: skip
"""For each of our fields, the BibTeX fields that may give it, in order of preference."""
LINK_FIELDS = ("url", "howpublished", "note", "journal")
KINDS = {"misc": "", "online": "", "unpublished": ""}
"""The entry types that do not indicate a kind of paper."""
INHERITED = "year month day date booktitle journal journaltitle volume number publisher issn language".split()
"""The fields that an entry inherits from the entry that its `crossref` names."""
MAX_VALUE_LENGTH = 1_000_000
"""The expansion of macros stops at this many characters."""
_SYNTAX = re.compile(r'\\.|[{}"#]|(?<=[\s,}"])%')
"""An escaped character, a brace, a quote, a `#`, or a `%` that may start a comment."""
_ENTRY = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*@\w+\s*[{(]")


def _read_rows(decoder: TextDecoder, file: DumpFile) -> Iterator[Row]:
    """Yield a row for each BibTeX entry, even if it repeats a key or a field, and an error row for a broken one."""
    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    blocks = bibtexparser.parse_string(_without_comments(decoder.read_all(file)), parse_stack=[]).blocks
    entries = [block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block for block in blocks]
    macros: dict[str, str] = {}
    for item in entries:
        if isinstance(item, String):
            macros[item.key.lower()] = _expand(item.value, macros)
    by_key = {item.key.lower(): item for item in reversed(entries) if isinstance(item, Entry)}
    for block, entry in zip(blocks, entries, strict=True):
        line, raw = (block.start_line or 0) + 1, block.raw or ""
        if isinstance(entry, Entry):
            fields = _expand_fields(entry, macros)
            if "crossref" in fields and (parent := by_key.get(fields["crossref"].strip().lower())):
                fields = _inherited_fields(_expand_fields(parent, macros), fields) | fields
            yield make_row(line, raw, _to_cells(entry, fields))
        elif entry is None or (isinstance(entry, ImplicitComment) and re.search(r"(?m)^[ \t]*@\w", entry.comment)):
            yield Row(line, raw, [], "bad_bibtex")


def _top_level_marks(text: str, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each `#` and each `%` comment that is outside quotes and inside `depth` braces."""
    level, is_quoted, position = 0, False, 0
    while mark := _SYNTAX.search(text, position):
        position = mark.end()
        level += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "}" and level < depth:
            return
        if level == depth and mark[0] == '"':
            is_quoted = not is_quoted
        elif level == depth and not is_quoted and mark[0] in "#%":
            if mark[0] == "%" and (position := text.find("\n", position)) < 0:
                return
            yield mark.start(), position


def _split_at(mark: str, text: str, depth: int) -> list[str]:
    """Split BibTeX text at each `#`, or around each `%` comment, that is outside quotes and inside `depth` braces."""
    cuts = [span for span in _top_level_marks(text, depth) if text[span[0]] == mark] if mark in text else []
    return [text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *cuts, (len(text), 0)])]


def _without_comments(text: str) -> str:
    """Remove `%` comments inside entries, which bibtexparser would take for part of the next field's name."""
    parts = re.split(r"(?im)^(?=[ \t]*@(?!comment)\w+\s*\{)", text)
    return parts[0] + "".join(kept for part in parts[1:] for kept in _split_at("%", part, 1))


def _expand(raw: str, macros: dict[str, str]) -> str:
    """Join the parts of a value between `#` signs, and expand its macros. An undefined macro is kept as its name."""
    value = ""
    for part in map(str.strip, _split_at("#", raw, 0)):
        value += part[1:-1] if part[:1] + part[-1:] in ("{}", '""') else macros.get(part.lower(), part)
        if len(value) > MAX_VALUE_LENGTH:
            break
    return value


def _expand_fields(entry: Entry, macros: dict[str, str]) -> dict[str, str]:
    """Return a BibTeX entry's values by lower-case field name, with macros expanded and `#` parts joined."""
    return {field.key.lower(): _expand(str(field.value), macros) for field in entry.fields}


def _inherited_fields(parent: dict[str, str], child: dict[str, str]) -> dict[str, str]:
    """Return the fields that a BibTeX entry may inherit from its `crossref` parent, whose title becomes `booktitle`."""
    fields = {"booktitle": parent.get("title", "")} | {key: parent[key] for key in INHERITED if key in parent}
    is_dated = "year" in child or "date" in child
    return {key: value for key, value in fields.items() if not (is_dated and key in ("year", "month", "day", "date"))}


def _to_cells(entry: Entry, fields: dict[str, str]) -> dict[str, str]:
    """Convert a BibTeX entry's fields to plain text under oag's own field names, such as `venue` and `full_names`."""
    plain = {key: _tex_to_text(value) for key, value in fields.items()}
    cells = select_cells({key: [value] for key, value in plain.items()}, FIELDS)
    links = re.sub(r"\\url|[{}]", " ", " ".join(fields.get(key, "") for key in LINK_FIELDS)).replace("\\", "")
    is_arxiv = (plain.get("archiveprefix") or plain.get("eprinttype") or "arxiv").lower() == "arxiv"
    eprint = re.search(r"(?i)arxiv: ?(\S+\d)", links)
    day = dates.date_from_parts(cells["year"], plain.get("month"), plain.get("day"))
    # Some exporters put a second pair of braces around the whole author list.
    people = split_multiple_persons_names(re.sub(r"^\{([^{}]* and .*)\}$", r"\1", fields.get("author", "")))
    return cells | {
        "id": entry.key,
        "title": ": ".join(filter(None, (cells["title"], plain.get("subtitle")))),
        "full_names": join_items(_tex_to_text(name) for name in people if name != "others"),
        "date": str(day or cells["date"]),
        "doi": identifiers.parse_doi(fields.get("doi")) or identifiers.find_doi_in_prose(links) or "",
        "url": " ".join(re.findall(r"https?://\S+", links)),
        "arxiv_id": (plain.get("eprint", "") if is_arxiv else "") or (eprint[1] if eprint else ""),
        "keywords": plain.get("keywords", ""),
        "kind": KINDS.get(entry.entry_type.lower(), entry.entry_type),
    }


def _tex_to_text(value: str) -> str:
    """Convert a BibTeX value to plain text on one line, without braces."""
    return " ".join(re.sub(r"[{}]", "", tex_to_text(value)).split())


BIBTEX = ExportFormat("BibTeX", (".bib", ".bibtex"), _ENTRY, _read_rows)
