"""MAG: its own tables, of which any but Papers may be missing, and its half of OAG."""

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from etl.sources import json_roles, mag_joins, oag_joins
from etl.sources.entries import PLACE
from etl.sources.files import DumpFile
from etl.sources.mag_tables import TABLES
from etl.sources.parser import Parser
from etl.sources.pieces import Format
from etl.sources.source import Parsed, Source
from graph.errors import InputError
from graph.flows.flow import Flow, flow_of
from graph.spark import together

_FILE_NAME = re.compile(r"([a-z_ -]+?)(?:[-_. ]+(?:part|copy|\(?\d+\)?))*(?:\.(?:txt|tsv|csv))?(?:\.\d+)?")
FORMATS = {
    name: Format(table.parse, lone_return_ends_line=False, batches=table.batches) for name, table in TABLES.items()
}
_ROLES = {name.lower(): name for name in TABLES}


def role_of(file: DumpFile) -> str | None:
    start = file.head().lstrip()[:1]
    if start in ("{", "[") or file.plain_name.startswith("mag_"):
        return json_roles.role_of(file, "mag")
    match = _FILE_NAME.fullmatch(file.plain_name)
    role = _ROLES.get(re.sub("[_ -]", "", match[1])) if match and start != "<" else None
    if role == "Papers":
        TABLES[role].layout(file)
    return role


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    roles = {file.role for file in files}
    for file in files:
        if file.role in TABLES:
            TABLES[file.role].layout(file)
    if "Papers" not in roles and (roles & TABLES.keys() or not roles & json_roles.PAPERS.keys()):
        raise InputError(f"{files[0].path.parent}: MAG's Papers.txt, or OAG's mag_papers_0.txt, is missing")
    return oag_joins.read(parser, files, "mag", _tables(parser, files) if "Papers" in roles else None)


def _tables(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    def parse(name: str) -> Flow:
        if not any(file.role == name for file in files):
            return flow_of(parser.spark, pa.schema(PLACE + TABLES[name].columns).empty_table())
        return parser.entries(files, {name: FORMATS[name]}, TABLES[name].columns, name)

    entries = dict(zip(TABLES, together(*(partial(parse, name) for name in TABLES)), strict=True))
    return mag_joins.joined(entries, {file.role for file in files})


MAG = Source(
    "MAG",
    "Papers.txt and the other tables, or OAG's mag_papers files",
    role_of,
    read,
    {"Papers": FORMATS["Papers"], **json_roles.PAPERS},
)
