"""Present the records of an export as the rows of a spreadsheet.

An *export* is a format with tags instead of a header, such as RIS or BibTeX. Its records become rows under one fixed
`HEADER`, so that the code for spreadsheets can read them too.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import TextDecoder
from oag.etl.io.files import DumpFile
from oag.etl.normalize import cell_values, dates, identifiers
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.lists.headings import HEADINGS

ROW_FIELDS = tuple(field for field in HEADINGS if field != "authors")
"""The fields of such a row. The authors are under `full_names`."""
HEADER = Row(0, "", [HEADINGS[field].partition(",")[0] for field in ROW_FIELDS])
"""The header of such rows. Its line number is 0, because it is not in the file."""
Fields = Mapping[str, Sequence[str]]
"""The lines or items of a record, by the format's own tags."""
_LIST_FIELDS = frozenset({"full_names", "keywords", "fields", "kind", "references", "affiliations", "addresses"})
_PUBMED_LINK = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/(\d+)")


def never_split(text: bytes) -> int:
    """Report no record boundary, for a format whose files cannot be split."""
    return 0


@dataclass(frozen=True)
class ExportFormat:
    """How to recognise and read one reference manager's format, such as RIS or BibTeX."""

    name: str
    suffixes: tuple[str, ...]
    first_record: re.Pattern[str]
    """Matches the start of a record, and so identifies the format."""
    rows: Callable[[TextDecoder, DumpFile], Iterator[Row]]
    last_boundary: Callable[[bytes], int] = never_split
    has_stable_ids: bool = False
    """Whether its ids identify papers outside the file too. A citation key or a record number does not."""


def select_cells(fields: Fields, tags: Mapping[str, str]) -> dict[str, str]:
    """Return the text for each field in `tags`, such as `"title": "TI T1"`, from its first tag that has a value."""
    cells = {}
    for field, choices in tags.items():
        lines = next(filter(None, (list(filter(None, fields.get(tag, ()))) for tag in choices.split())), [])
        cells[field] = join_items(lines) if field in _LIST_FIELDS else " ".join(lines)
    return cells


def join_items(items: Iterable[str]) -> str:
    """Join values into one cell, as `a; b;`. The last semicolon stops a lone value from being split at its commas."""
    return " ".join(f"{item.rstrip('; ')};" for item in items)


def make_row(line: int, raw: str, cells: Mapping[str, str]) -> Row:
    """Arrange the fields of a RIS, BibTeX or similar record as a spreadsheet row under the standard `HEADER`.

    The year and date are parsed, a link with a DOI goes first, and a PubMed link can supply the PMID.
    """
    links = sorted(cells.get("url", "").split(), key=lambda link: not identifiers.find_doi_in_urls([link]))
    pubmed = _PUBMED_LINK.search(cells.get("url", ""))
    cleaned = {
        **cells,
        **_year_and_date(cells.get("year"), cells.get("date")),
        "url": " ".join(links),
        "pmid": cells.get("pmid") or (pubmed[1] if pubmed else ""),
    }
    return Row(line, raw, [cleaned.get(field, "") for field in ROW_FIELDS])


def _year_and_date(year: str | None, date: str | None) -> dict[str, str]:
    """Return the `year` and ISO `date` cells for two free-text values. An unreadable value gives an empty cell."""
    parsed_year, day = dates.parse_year(year) or dates.parse_year(date), None
    with suppress(BadRecord):
        raw = re.sub(r"^(\d{4}/\d*/\d*)/.*", r"\1", date or year or "")  # RIS writes `2016/04/03/other text`.
        parsed_year, day = cell_values.parse_year_and_date(raw or None, parsed_year, None)
    return {"year": str(parsed_year or ""), "date": str(day or "")}
