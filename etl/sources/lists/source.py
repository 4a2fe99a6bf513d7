"""The source `csv`: lists of papers, from a spreadsheet or a reference manager."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.io.csv_rows import Row
from oag.etl.io.decoding import tell_encoding
from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import entry
from oag.etl.io.splitting import Format
from oag.etl.normalize import cell_values
from oag.etl.normalize.values import text
from oag.etl.sources.common.entries import PAPER, Entry
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source
from oag.etl.sources.lists import papers
from oag.etl.sources.lists.reader import DIALECTS, EXPORTS, FORMAT_NAMES, WORKBOOK, sheet_of
from oag.etl.sources.lists.records import never
from oag.etl.sources.lists.sheets import Sheet, refuse_doubtful
from oag.graph.flows.files import as_frame
from oag.progress import note

HEADINGS_SHOWN = 12
LETTERS_COMPARED = 12


def _unambiguous(file: DumpFile) -> Sheet:
    sheet = sheet_of(file)
    if sheet is None:
        raise InputError(f"{file.path}: no row names a Title or a DOI column")
    refuse_doubtful(file, sheet)
    if sheet.habits[0] is None and (date := cell_values.ambiguous(sheet.column("date"))):
        line = next(row.line for row in sheet.sample if date in row.raw)
        raise InputError(
            f"{file.path}, line {line}: the date {date} is ambiguous, since the day or the month may come first: "
            'head the column "Date (dd/mm/yyyy)" or "Date (mm/dd/yyyy)"'
        )
    return sheet


def parse(file: DumpFile) -> Iterator[Entry]:
    sheet = _unambiguous(file)
    for row in sheet.rows(file):
        yield entry(row.line, row.raw, partial(_paper, sheet, row))


def _paper(sheet: Sheet, row: Row) -> Entry:
    if (cells := sheet.cells(row)) is None:
        return {"outcome": "not_a_paper"}
    if not sheet.has_lasting_ids:
        cells.pop("id", None)
    return papers.paper(cells, *sheet.habits)


FORMATS = {role: Format(parse, dialect.last_cut) for role, dialect in (DIALECTS | EXPORTS).items()}
FORMATS[WORKBOOK] = Format(parse, never)


def role_of(file: DumpFile) -> str | None:
    sheet = sheet_of(file)
    return sheet.role if sheet else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    unread: dict[str, None] = {}
    for file in files:
        sheet = _unambiguous(file)
        tell_encoding(file, sheet.encoding)
        used = {at for places in sheet.columns.values() for at in places}
        unread |= {name: None for at, cell in enumerate(sheet.header.cells) if at not in used and (name := text(cell))}
    if unread:
        more = f" and {len(unread) - HEADINGS_SHOWN} more" * (len(unread) > HEADINGS_SHOWN)
        note(f"  csv: columns not read: {', '.join(islice(unread, HEADINGS_SHOWN))}{more}")
    entries = parser.entries(files, FORMATS, PAPER)
    _refuse_shared_ids(as_frame(entries), files)
    return Parsed(entries)


def _refuse_shared_ids(entries: DataFrame, files: Sequence[DumpFile]) -> None:
    """Two lists that both count from 1 would silently supersede each other's papers."""
    title = F.substring(F.regexp_replace(F.lower("title"), r"[^\p{L}\p{N}]", ""), 1, LETTERS_COMPARED)
    place = F.struct(title.alias("title"), "file", "line")
    ends = entries.where("title IS NOT NULL").groupBy("source_id").agg(F.min(place).alias("a"), F.max(place).alias("b"))
    if clash := ends.where("a.title != b.title").orderBy("source_id").first():
        first, second = sorted((one.file, one.line) for one in (clash.a, clash.b))
        raise InputError(
            f"{files[first[0]].path}, line {first[1]}, and {files[second[0]].name}, line {second[1]}, give the id "
            f"{clash.source_id} to different papers: make the ids distinct, or remove the column"
        )


CSV = Source("CSV", f"a list with titles or DOIs ({FORMAT_NAMES})", role_of, read, FORMATS, has_lists=True)
