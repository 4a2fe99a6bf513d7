"""The source `csv`, which reads users' own lists of papers from spreadsheets and reference managers."""

from collections.abc import Iterator, Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import warn_of_guessed_encoding
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.io.splitting import FileFormat
from oag.etl.normalize import cell_values
from oag.etl.normalize.cleaning import clean_text
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.json_values import distinct
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.lists import papers
from oag.etl.sources.lists.exports import never_split
from oag.etl.sources.lists.reader import DIALECTS, EXPORTS, FORMAT_NAMES, WORKBOOK, open_sheet
from oag.etl.sources.lists.sheets import Sheet, check_headings
from oag.progress import info

HEADINGS_SHOWN = 12
LETTERS_COMPARED = 12
"""Two rows with one id are different papers if their titles differ within this many letters and digits."""


def _open_checked(file: DumpFile) -> Sheet:
    """Detect the layout of a user's list. Raise if it has no header, repeats a heading, or has ambiguous dates."""
    sheet = open_sheet(file)
    if sheet is None:
        raise InputError(f"{file.path}: no row names a Title or a DOI column")
    check_headings(file, sheet)
    if sheet.conventions.day_first is None and (date := cell_values.find_ambiguous_date(sheet.column("date"))):
        line = next(row.line for row in sheet.sample if date in row.raw)
        raise InputError(
            f"{file.path}, line {line}: the date {date} is ambiguous, since the day or the month may come first: "
            'head the column "Date (dd/mm/yyyy)" or "Date (mm/dd/yyyy)"'
        )
    return sheet


def parse_file(file: DumpFile) -> Iterator[Entry]:
    """Yield a parsed paper, a reject or a `not_a_paper` outcome for each row of a user's list."""
    sheet = _open_checked(file)
    for row in sheet.rows(file):
        yield parse_or_reject(row.line, row.raw, partial(_parse_row, sheet, row))


def _parse_row(sheet: Sheet, row: Row) -> Entry:
    """Convert a row to a record's columns, or to `not_a_paper` for a header or total. File-local ids are ignored."""
    if (cells := sheet.cells(row)) is None:
        return {"outcome": "not_a_paper"}
    if not sheet.has_stable_ids:
        cells.pop("id", None)
    return papers.parse_paper(cells, *sheet.conventions)


FORMATS = {role: FileFormat(parse_file, dialect.last_boundary) for role, dialect in (DIALECTS | EXPORTS).items()}
FORMATS[WORKBOOK] = FileFormat(parse_file, never_split)


def role_of(file: DumpFile) -> str | None:
    """Return the name of a list's format, or None if the file is not a list of papers."""
    sheet = open_sheet(file)
    return sheet.role if sheet else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Check every list, tell the user which columns are not read, and parse the rows."""
    unread: list[str | None] = []
    for file in files:
        sheet = _open_checked(file)
        warn_of_guessed_encoding(file, sheet.encoding)
        used = {index for indexes in sheet.columns.values() for index in indexes}
        unread += [clean_text(cell) for index, cell in enumerate(sheet.header.cells) if index not in used]
    if names := distinct(unread):
        more = f" and {len(names) - HEADINGS_SHOWN} more" if len(names) > HEADINGS_SHOWN else ""
        info(f"  csv: columns not read: {', '.join(names[:HEADINGS_SHOWN])}{more}")
    entries = parser.entries(files, FORMATS, PAPER_COLUMNS)
    _check_unique_ids(entries, files)
    return ParsedDump(entries)


def _check_unique_ids(entries: DataFrame, files: Sequence[DumpFile]) -> None:
    """Raise if different papers have one id, as when two lists both count from 1. One would replace the other."""
    title = F.substring(F.regexp_replace(F.lower("title"), r"[^\p{L}\p{N}]", ""), 1, LETTERS_COMPARED)
    row = F.struct(title.alias("title"), "file", "line")
    # For each id, `a` and `b` are the rows with the lowest and the highest title.
    ends = entries.where("title IS NOT NULL").groupBy("source_id").agg(F.min(row).alias("a"), F.max(row).alias("b"))
    if clash := ends.where("a.title != b.title").orderBy("source_id").first():
        (file, line), (other_file, other_line) = sorted((end.file, end.line) for end in (clash.a, clash.b))
        raise InputError(
            f"{files[file].path}, line {line}, and {files[other_file].name}, line {other_line}, give the id "
            f"{clash.source_id} to different papers: make the ids distinct, or remove the column"
        )


CSV = Source("CSV", f"a list with titles or DOIs ({FORMAT_NAMES})", role_of, read, FORMATS, has_lists=True)
