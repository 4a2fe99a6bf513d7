"""AMiner: the citation network and its half of OAG, whose formats are told apart by their content."""

import re
from collections.abc import Sequence

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import Format
from oag.etl.sources.aminer import tagged
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source
from oag.etl.sources.oag import file_types, joins

FORMATS = {**file_types.PAPERS, "tagged": Format(tagged.parse, tagged.last_cut)}
_TAG = re.compile(r"^[ \t]*#(\*|index|n )", re.MULTILINE | re.IGNORECASE)


def role_of(file: DumpFile) -> str | None:
    tags = {tag.lower() for tag in _TAG.findall(file.head())}
    if tags & {"*", "index"} and not file_types.DOCUMENT.fullmatch(file.plain_name):
        return "tagged" if "*" in tags or "n " not in tags else None  # AMiner-Author.txt names no paper.
    return file_types.role_of(file, "aminer")


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    if not any(file.role in FORMATS for file in files):
        raise InputError(f"{files[0].path}: this holds no paper, and AMiner's paper files are missing")
    return joins.read(parser, files, "aminer", formats=FORMATS)


AMINER = Source("AMiner", "JSON or tagged text", role_of, read, FORMATS)
