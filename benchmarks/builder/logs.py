"""Reads a *log*: a table of the user's own labels, such as clicks or awards, that names papers by link or title."""

import re
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from oag.benchmarks.builder.times import parse_timestamp
from oag.benchmarks.files import RejectCounter
from oag.benchmarks.reading import Headings, Id, Row, read_table_rows, validate_as
from oag.errors import InputError
from oag.etl.normalize import cell_values, identifiers
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import staging_folder
from oag.graph.schema.tables import TEXT

PAPER_HEADINGS = "paper_id item item_id link url doi submission"
"""The other headings that a log's `paper` column may have."""
BATCH_ROWS = 50_000
_KEY_FORMATS = {
    r"(?i:(?:.*pubmed\S*/|pmid:?\s*)(\d+)/?)": "pmid:{}",
    r"(?:.*aminer\.\w+/pub/)?([0-9a-f]{24})(?:/.*)?": "aminer:{}",
    r"(?i:.*dblp\.[\w.-]+/rec/(.+?)(?:\.html|\.bib|\.xml)?)": "dblp:{}",
    r"((?:conf|journals)/\S+)": "dblp:{}",
    r"(?:.*openalex\.org/)?(W\d+)": "openalex:{}",
    r"(\d{1,16})(?:\.0)?": "id:{}",
}
"""For each pattern of a URL or a bare id, the paper key that its group fills. A plain number is one of our ids."""


@dataclass(frozen=True)
class LogFormat:
    """The columns of one kind of user's label file, such as a list of clicks or awards."""

    headings: Headings
    paper_columns: tuple[str, ...] = ("paper",)
    """The columns that name a paper, by a link, an id or a title."""
    time_columns: tuple[str, ...] = ()
    """The columns that contain a year, a month, a date, a date and time, or a Unix timestamp."""

    @property
    def schema(self) -> pa.Schema:
        """The schema of the converted log, which adds the key of each paper: `paper` gets `paper_key`."""
        names = [name.rstrip("?") for name in self.headings] + [f"{column}_key" for column in self.paper_columns]
        return pa.schema([(name, pa.float64() if name in self.time_columns else TEXT) for name in names])


def paper_key(link: str) -> str | None:
    """Convert a paper's link or id to a look-up key such as `doi:10.1/x` or `pmid:12`. Return None for a title."""
    if re.match(r"(?i)https?://", link):  # Drop the publisher's page suffix, the query and the fragment.
        link = re.sub(r"(?:/(?:full|abstract|pdf)|\.pdf)?(?:[?#].*)?$", "", link, count=1)
    if arxiv := identifiers.parse_arxiv_id(link):
        return f"arxiv:{arxiv}"
    if doi := identifiers.parse_doi(link):
        return f"doi:{doi}"
    for regex, key_format in _KEY_FORMATS.items():
        if match := re.fullmatch(regex, link):
            return key_format.format(match[1])
    source, colon, source_id = link.partition(":")
    return f"{source.lower()}:{source_id}" if colon and source.isalpha() and " " not in source_id else None


def write_log(counter: RejectCounter, file: Location, log: LogFormat, folder: Location) -> None:
    """Convert a user's table of labels, such as clicks, to Parquet in `folder`, counting bad rows as rejects.

    The first batch of rows decides whether dates have the day first.
    """
    sample = (cells for _, cells in islice(read_table_rows(file, log.headings), BATCH_ROWS))
    dates = [str(cells[name]) for cells in sample for name in log.time_columns if cells[name] is not None]
    is_day_first = cell_values.is_day_first("", dates)
    if is_day_first is None and (example := cell_values.find_ambiguous_date(dates)):
        raise InputError(f"{file}: {example} may have its day or its month first: write dates as 2024-01-31")

    def parse_row(cells: Row) -> Row:
        """Convert a row's ids and times, and add a look-up key for each paper. An empty required cell is an error."""
        if empty := [name for name in log.headings if not name.endswith("?") and cells[name] is None]:
            raise ValueError(f"its `{empty[0]}` is empty")
        row = {
            name: parse_timestamp(value, is_day_first) if name in log.time_columns else validate_as(value, Id)
            for name, value in cells.items()
            if value is not None
        }
        return row | {f"{column}_key": paper_key(str(row[column])) for column in log.paper_columns}

    rows = counter.parse_each(file, read_table_rows(file, log.headings), parse_row)
    with staging_folder(folder) as local, pq.ParquetWriter(local / "log.parquet", log.schema) as writer:
        while batch := list(islice(rows, BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, log.schema))
