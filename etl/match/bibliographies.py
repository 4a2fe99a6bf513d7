"""Lists of references as text: BibTeX, RIS, or as a paper prints them."""

import logging
import re
from collections.abc import Iterator

import bibtexparser
from bibtexparser.model import Entry, ImplicitComment, ParsingFailedBlock

from etl.match.references import LINK, YEAR, Reference, of_cells, of_record
from etl.sources.tex import plain_text
from graph.progress import note

RIS = {
    "ID": "id", "TI": "title", "T1": "title", "AU": "authors", "A1": "authors", "PY": "year", "Y1": "year",
    "DA": "date", "JO": "venue", "JF": "venue", "T2": "venue", "VL": "volume", "SP": "first_page", "DO": "doi",
    "UR": "url",
}  # fmt: skip
LINK_FIELDS = ("url", "howpublished", "note", "journal")
MOST_LINES = 8
_HEADING = re.compile(
    r"\W*(?:\d{1,3}\W*)?(?:references?|bibliography|works cited|literature(?: cited)?|titles?|dois?)?\W*", re.IGNORECASE
)
_MARKER = re.compile(r"\s*(?:\[([^][]{1,24})\]\s*|\(?(\d{1,6})(?:[)\t]|\.(?!\d))\s*(?!\s)|[•*–-]\s+)")


def of_bibtex(text: str) -> Iterator[Reference]:
    """An entry that repeats a key or a field is still read."""
    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    for block in bibtexparser.parse_string(text).blocks:
        entry = block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block
        if isinstance(entry, Entry):
            fields = {field.key.lower(): str(field.value) for field in entry.fields}
            plain = {key: re.sub(r"[{}]", "", plain_text(value)) for key, value in fields.items()}
            links = re.sub("[{}]", " ", " ".join(fields.get(key, "") for key in LINK_FIELDS))
            yield of_record(plain | {"id": entry.key, "doi": fields.get("doi"), "url": links.strip()})
        elif entry is None or (isinstance(entry, ImplicitComment) and re.search(r"(?m)^\s*@\w", entry.comment)):
            yield Reference(fault=f"the BibTeX entry at line {(block.start_line or 0) + 1} is not well formed")


def of_ris(text: str) -> Iterator[Reference]:
    for record in re.split(r"(?m)^TY +-.*$", text)[1:]:
        cells: dict[str, str] = {}
        for tag, value in re.findall(r"(?m)^([A-Z]\w) +- (.*(?:\n(?![A-Z]\w +-).+)*)", record):
            if (name := RIS.get(tag)) and value.strip() and (name == "authors" or name not in cells):
                cells[name] = f"{cells.get(name, '')} {value}"
        yield of_cells({"title": book[1]} | cells if (book := re.search(r"(?m)^BT +- (.+)", record)) else cells)


def of_prose(text: str) -> Iterator[Reference]:
    """One on each line, unless numbers or empty lines show that they run on."""
    lines = ["" if _HEADING.fullmatch(line) else line.strip() for line in text.splitlines()]
    paragraphs = [one.split("\n") for one in re.split(r"\n{2,}", "\n".join(lines).strip()) if one]
    if not (entries := _numbered(list(filter(None, lines)))):
        run_on = 2 * sum(map(_is_one_reference, paragraphs)) > len(paragraphs) > 1
        groups = [[one] if run_on and _is_one_reference(one) else [[line] for line in one] for one in paragraphs]
        entries = [("", own) for group in groups for own in group]
    if longer := sum(len(own) > 1 for _, own in entries):
        note(f"  {longer:,} of the references run over several lines")
    for label, own in entries:
        joined = re.sub(r"(?<=[a-z])-\n(?=[a-z])|(?<=/)\n", "", "\n".join(own))
        only_links = [] if LINK.sub("", joined).strip() else LINK.findall(joined)
        yield from (of_cells({"id": label, "text": one}) for one in only_links or [joined])


def _is_one_reference(lines: list[str]) -> bool:
    years = [set(YEAR.findall(LINK.sub("", line))) for line in lines]
    has_one_year = len(set().union(*years)) == 1 and (len(lines) == 1 or not all(years))
    return has_one_year and len(lines) <= MOST_LINES and " ".join(lines).count("10.") <= 2


def _numbered(lines: list[str]) -> list[tuple[str, list[str]]]:
    """A line that begins with a year or a page is no new entry. Lines above the first are entries of their own."""
    entries: list[tuple[str, list[str]]] = []
    last, marked = None, 0
    for line in lines:
        marker = _MARKER.match(line)
        if (
            marker
            and marker[2]
            and (YEAR.fullmatch(marker[2]) if last is None else not 0 <= int(marker[2]) - last < 20)
        ):
            marker = marker if marker[2] == "1" else None
        if marker and marker[2] and line[marker.end() :][:1].isdigit() and int(marker[2]) != (last or 0) + 1:
            marker = None
        if marker:
            last, marked = int(marker[2]) if marker[2] else last, marked + 1
            entries.append((marker[1] or marker[2] or "", [line[marker.end() :]]))
        elif marked:
            entries[-1][1].append(line)
        else:
            entries.append(("", [line]))
    is_list = 2 * marked >= len(entries) and all(len(own) <= MOST_LINES * 3 for _, own in entries)
    return entries if is_list and marked * MOST_LINES >= len(lines) and marked >= min(2, len(entries)) else []
