"""A user's own labels, such as clicks or awards, in which papers are named by links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from oag.benchmarks.files import Account
from oag.benchmarks.reading import Headings, Id, Row, shaped, table
from oag.benchmarks.tasks.common.times import seconds
from oag.errors import InputError
from oag.etl.fulltext.documents import arxiv_id
from oag.etl.normalize import cell_values, values
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import staged
from oag.graph.schema.tables import TEXT

PAPER = "paper_id item item_id link url doi submission"
"""Other headings of a column `paper`."""
ROWS_AT_ONCE = 50_000
_LINKS = {
    r"(?i:(?:.*pubmed\S*/|pmid:?\s*)(\d+)/?)": "pmid:{}",
    r"(?:.*aminer\.\w+/pub/)?([0-9a-f]{24})(?:/.*)?": "aminer:{}",
    r"(?i:.*dblp\.[\w.-]+/rec/(.+?)(?:\.html|\.bib|\.xml)?)": "dblp:{}",
    r"((?:conf|journals)/\S+)": "dblp:{}",
    r"(?:.*openalex\.org/)?(W\d+)": "openalex:{}",
    r"(\d{1,16})(?:\.0)?": "id:{}",
}


@dataclass(frozen=True)
class Log:
    headings: Headings
    links: tuple[str, ...] = ("paper",)
    times: tuple[str, ...] = ()
    """Columns that hold a year, a month, a date, a moment or a count of seconds."""

    @property
    def schema(self) -> pa.Schema:
        names = [name.rstrip("?") for name in self.headings] + [f"{link}_handle" for link in self.links]
        return pa.schema([(name, pa.float64() if name in self.times else TEXT) for name in names])


def handle(link: str) -> str | None:
    """As the step `handles` has it, or None for what must be a title."""
    if re.match(r"(?i)https?://", link):
        link = re.sub(r"(?:/(?:full|abstract|pdf)|\.pdf)?(?:[?#].*)?$", "", link, count=1)
    if found := arxiv_id(link):
        return f"arxiv:{found}"
    if found := values.doi(link):
        return f"doi:{found}"
    for shape, form in _LINKS.items():
        if match := re.fullmatch(shape, link):
            return form.format(match[1])
    source, colon, key = link.partition(":")
    return f"{source.lower()}:{key}" if colon and source.isalpha() and " " not in key else None


def write_log(account: Account, file: Location, log: Log, folder: Location) -> None:
    sample = (cells for _, cells in islice(table(file, log.headings), ROWS_AT_ONCE))
    dates = [str(cells[name]) for cells in sample for name in log.times if cells[name] is not None]
    if (is_day_first := cell_values.is_day_first("", dates)) is None and (doubtful := cell_values.ambiguous(dates)):
        raise InputError(f"{file}: {doubtful} may have its day or its month first: write dates as 2024-01-31")

    def read(cells: Row) -> Row:
        if empty := [name for name in log.headings if cells.get(name, "") is None]:
            raise ValueError(f"its `{empty[0]}` is empty")
        given = {name: value for name, value in cells.items() if value is not None}
        row = {
            name: seconds(value, is_day_first) if name in log.times else shaped(value, Id)
            for name, value in given.items()
        }
        return row | {f"{link}_handle": handle(str(row[link])) for link in log.links}

    rows: Iterator[Row] = account.each(file, table(file, log.headings), read)
    with staged(folder) as local, pq.ParquetWriter(local / "log.parquet", log.schema) as writer:
        while some := list(islice(rows, ROWS_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(some, log.schema))
