"""What shows a dump to be incomplete: first its files' names, sizes and ends, then the account of their parsing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from etl.sources.emails import without_emails
from etl.sources.endings import is_cut
from etl.sources.files import DumpFile, naming
from etl.sources.manifests import faults_by_manifests, missing_by_checksums
from etl.sources.parts import missing_parts
from etl.sources.settings import IngestSettings
from graph.lake import Json

CLAIMS = {
    "parts": "no numbered part is missing",
    "manifest": "every file that the dump lists is there in full",
    "packing": "every packed file can be read",
    "cut": "no file ends in the middle of a record",
    "joins": "the dump's tables match one another",
}
"""Each kind of fault, with what its gate expects."""
FEWEST_UNMATCHED = 11
"""Fewer rows than this say nothing about a table's files."""


class Fault(NamedTuple):
    kind: str
    cause: str


def faults_in_files(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> list[Fault]:
    causes = {
        "parts": [f"missing {gap}" for gap in missing_parts(source, [*files, *ignored])],
        "manifest": [*faults_by_manifests(source, files, ignored), *missing_by_checksums(source, files, ignored)],
        "packing": [f"{file.name} is packed in a way that is not read: unpack it" for file in _unread(files, ignored)],
        "cut": [_cut(file.name) for file in files if file.is_seekable and _is_cut(file)],
    }
    return [Fault(kind, without_emails(cause)) for kind, some in causes.items() for cause in some]


def faults_in_account(
    source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile], account: Json, settings: IngestSettings
) -> list[Fault]:
    counts = {file: one["read"] for file, one in zip(files, account["files"], strict=True)}
    causes = {
        "manifest": list(faults_by_manifests(source, files, ignored, counts)),
        "cut": list(map(_cut, account["cut"])),
        "joins": [
            f"{one['unmatched']:,} of {one['rows']:,} {claim}"
            for claim, one in account["joins"].items()
            if one["unmatched"] >= FEWEST_UNMATCHED and one["unmatched"] > settings.max_unmatched_share * one["rows"]
        ],
    }
    return [Fault(kind, without_emails(cause)) for kind, some in causes.items() for cause in some]


def _is_cut(file: DumpFile) -> bool:
    with naming(file.path):
        return is_cut(file)


def _cut(name: str) -> str:
    return f"{name} is cut off in the middle of a record"


def _unread(files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[DumpFile]:
    """The packed files that were passed over, but for those with an unpacked file or folder of the same name."""
    if not (packed := [file for file in ignored if file.is_unopened]):
        return
    unpacked = {_stem(name) for file in files for name in file.name.split("/") if not file.holder}
    yield from (file for file in packed if _stem(file.path.name) not in unpacked)


def _stem(name: str) -> str:
    """Without the suffixes of its format and its packing. A part's number or a version stays."""
    return re.sub(r"(?:\.(?!v?\d+\b)\w+)+$", "", name.lower())
