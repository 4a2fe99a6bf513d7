"""Parse a dump in this process, as ingest's Python workers do, and print the outcome and the peak memory."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from oag.errors import InputError
from oag.etl.ingest.dumps import find_dump
from oag.etl.ingest.truncation import is_truncated
from oag.etl.io import archives, splitting
from oag.etl.io.files import report_unreadable
from oag.etl.io.streams import TarMember
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common import entries, parser


def count_entries(path, scratch):
    (file,) = find_dump("aminer", [path]).files
    if isinstance(file.storage, TarMember):
        file = replace(file, storage=archives._copy_members([file.storage], scratch / "members")[file.storage])
    formats, schema = SOURCES["aminer"].paper_formats, pa.schema(entries.ENTRY_COLUMNS + entries.PAPER_COLUMNS)
    with report_unreadable(file.path):
        task = [
            (0, piece) for piece in splitting.split_file(file, formats[file.role], splitting.MAX_SPLIT_BYTES, scratch)
        ]
    return sum(batch["outcome"].null_count for batch in parser._parse_task(formats, schema, is_truncated, task))


if __name__ == "__main__":
    try:
        outcome = count_entries(*map(Path, sys.argv[1:]))
    except InputError as error:
        outcome = str(error)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps([outcome, int(peak) // 1024]))
