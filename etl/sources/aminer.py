"""AMiner: the citation network and its half of OAG, whose formats are told apart by their content."""

import re
from collections.abc import Sequence

from etl.sources import aminer_tagged, json_roles, oag_joins
from etl.sources.files import DumpFile
from etl.sources.parser import Parser
from etl.sources.pieces import Format
from etl.sources.source import Parsed, Source
from graph.errors import InputError

FORMATS = {**json_roles.PAPERS, "tagged": Format(aminer_tagged.parse, aminer_tagged.last_cut)}
_TAG = re.compile(r"^[ \t]*#(\*|index|n )", re.MULTILINE | re.IGNORECASE)


def role_of(file: DumpFile) -> str | None:
    tags = {tag.lower() for tag in _TAG.findall(file.head())}
    if tags & {"*", "index"} and not json_roles.DOCUMENT.fullmatch(file.plain_name):
        return "tagged" if "*" in tags or "n " not in tags else None  # AMiner-Author.txt names no paper.
    return json_roles.role_of(file, "aminer")


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    if not any(file.role in FORMATS for file in files):
        raise InputError(f"{files[0].path}: this holds no paper, and AMiner's paper files are missing")
    return oag_joins.read(parser, files, "aminer", formats=FORMATS)


AMINER = Source("AMiner", "JSON or tagged text", role_of, read, FORMATS)
