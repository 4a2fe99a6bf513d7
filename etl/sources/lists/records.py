"""A record of a reference manager's or a database's export, as a row under the headings of a spreadsheet."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import Text
from oag.etl.io.files import DumpFile
from oag.etl.normalize import cell_values, values
from oag.etl.normalize.values import BadRecord
from oag.etl.sources.lists.headings import HEADINGS

VALUES = tuple(value for value in HEADINGS if value != "authors")
"""The columns of such a row. Its byline is under `full_names`."""
HEADER = Row(0, "", [HEADINGS[value].partition(",")[0] for value in VALUES])
Fields = Mapping[str, Sequence[str]]
"""A record's lines or items, by the format's own tag."""
_LISTS = frozenset({"full_names", "keywords", "fields", "kind", "references", "affiliations", "addresses"})
_PUBMED_LINK = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/(\d+)")


def never(text: bytes) -> int:
    return 0


@dataclass(frozen=True)
class ExportFormat:
    name: str
    suffixes: tuple[str, ...]
    mark: re.Pattern[str]
    """Finds the first record."""
    rows: Callable[[Text, DumpFile], Iterator[Row]]
    last_cut: Callable[[bytes], int] = never
    has_lasting_ids: bool = False
    """A citation key or a record number means nothing outside its file."""


def cells_of(fields: Fields, tags: Mapping[str, str]) -> dict[str, str]:
    """`tags` names, for each value, the tags that may give it, the surest first."""
    cells = {}
    for value, some in tags.items():
        lines = next(filter(None, (list(filter(None, fields.get(tag, ()))) for tag in some.split())), [])
        cells[value] = listed(lines) if value in _LISTS else " ".join(lines)
    return cells


def listed(items: Iterable[str]) -> str:
    """Each item ends with a semicolon, so that the commas of a lone one do not split it."""
    return " ".join(f"{item.rstrip('; ')};" for item in items)


def row_of(line: int, raw: str, cells: Mapping[str, str]) -> Row:
    links = sorted(cells.get("url", "").split(), key=lambda link: not values.doi_among([link]))
    pubmed = _PUBMED_LINK.search(cells.get("url", ""))
    cleaned = {
        **cells,
        **_year_and_date(cells.get("year"), cells.get("date")),
        "url": " ".join(links),
        "pmid": cells.get("pmid") or (pubmed[1] if pubmed else ""),
    }
    return Row(line, raw, [cleaned.get(value, "") for value in VALUES])


def _year_and_date(year: str | None, date: str | None) -> dict[str, str]:
    """Exports allow free text in both, so one that cannot be read is left out and the record is kept."""
    known, day = values.year(year) or values.year(date), None
    with suppress(BadRecord):
        known, day = cell_values.dated(re.sub(r"^(\d{4}/\d*/\d*)/.*", r"\1", date or year or "") or None, known, None)
    return {"year": str(known or ""), "date": str(day or "")}
