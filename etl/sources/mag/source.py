"""Read MAG: its own tables, of which any but Papers may be missing, and its half of OAG."""

import re
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.mag import joins as mag_joins
from oag.etl.sources.mag.tables import TABLES
from oag.etl.sources.oag import file_types
from oag.etl.sources.oag import joins as oag_joins
from oag.graph.spark.concurrency import run_concurrently

_FILE_NAME = re.compile(r"([a-z_ -]+?)(?:[-_. ]+(?:part|copy|\(?\d+\)?))*(?:\.(?:txt|tsv|csv))?(?:\.\d+)?")
"""The name of a table, then any part number or copy mark and suffix: `papers.txt.1` or `papers (2).tsv`."""
FORMATS = {
    name: FileFormat(table.parse, lone_return_ends_line=False, batches=table.batches) for name, table in TABLES.items()
}
_ROLES = {name.lower(): name for name in TABLES}


def role_of(file: DumpFile) -> str | None:
    """Return which MAG table a file contains, judging by its name, or the JSON format of an OAG file, or None."""
    start = file.head().lstrip()[:1]
    if start in ("{", "[") or file.plain_name.startswith("mag_"):
        return file_types.role_of(file, "mag")
    match = _FILE_NAME.fullmatch(file.plain_name)
    role = _ROLES.get(re.sub("[_ -]", "", match[1])) if match and start != "<" else None
    if role == "Papers":
        TABLES[role].layout(file)  # Raises if the columns are not MAG's.
    return role


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse and join MAG's tables, and add the papers and links of any OAG files."""
    roles = {file.role for file in files}
    for file in files:
        if file.role in TABLES:
            TABLES[file.role].layout(file)  # Refuse an unknown layout before any parsing starts.
    if "Papers" not in roles and (roles & TABLES.keys() or not roles & file_types.PAPER_FORMATS.keys()):
        raise InputError(f"{files[0].path.parent}: MAG's Papers.txt, or OAG's mag_papers_0.txt, is missing")
    return oag_joins.read(parser, files, "mag", _read_tables(parser, files) if "Papers" in roles else None)


def _read_tables(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse all the tables side by side, and join them."""

    def parse(name: str) -> DataFrame:
        """Parse the files of the named table. A table that the dump lacks gives an empty frame."""
        if not any(file.role == name for file in files):
            return parser.no_entries(TABLES[name].columns)
        return parser.entries(files, {name: FORMATS[name]}, TABLES[name].columns, name)

    entries = dict(zip(TABLES, run_concurrently(*(partial(parse, name) for name in TABLES)), strict=True))
    return mag_joins.build_records(entries, {file.role for file in files}, parser.scratch)


PAPER_FORMATS = {"Papers": FORMATS["Papers"], **file_types.PAPER_FORMATS}
MAG = Source("MAG", "Papers.txt and the other tables, or OAG's mag_papers files", role_of, read, PAPER_FORMATS)
