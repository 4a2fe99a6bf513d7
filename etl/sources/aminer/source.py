"""Read AMiner's dumps: the citation network, and AMiner's half of OAG. The content of a file decides its format."""

import re
from collections.abc import Sequence

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.sources.aminer import tagged
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.oag import file_types, joins

FORMATS = {**file_types.PAPER_FORMATS, "tagged": FileFormat(tagged.parse_file, tagged.last_boundary)}
_TAG = re.compile(r"^[ \t]*#(\*|index|n )", re.MULTILINE | re.IGNORECASE)


def role_of(file: DumpFile) -> str | None:
    """Return the name of an AMiner file's format, such as `tagged` or `json, OAG v2`, or None for any other file."""
    tags = {tag.lower() for tag in _TAG.findall(file.head())}
    if tags & {"*", "index"} and not file_types.DOCUMENT.fullmatch(file.plain_name):
        return "tagged" if "*" in tags or "n " not in tags else None  # `#n` without `#*` is AMiner-Author.txt.
    return file_types.role_of(file, "aminer")


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse AMiner's papers, and complete them from any files of authors, venues, affiliations and links to MAG."""
    if not any(file.role in FORMATS for file in files):
        raise InputError(f"{files[0].path}: this file contains no papers: add AMiner's paper files")
    return joins.read(parser, files, "aminer", formats=FORMATS)


AMINER = Source("AMiner", "JSON or tagged text", role_of, read, FORMATS)
