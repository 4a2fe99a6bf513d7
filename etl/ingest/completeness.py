"""What shows a dump to be incomplete: first its files' names, sizes and ends, then the account of their parsing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oag.etl.ingest.file_names import data_suffixes, is_named_as_data, stem
from oag.etl.ingest.manifests import faults_by_manifests, missing_by_checksums
from oag.etl.ingest.numbered_parts import missing_parts
from oag.etl.ingest.truncation import is_cut
from oag.etl.io.files import DumpFile, naming
from oag.etl.normalize.emails import without_emails
from oag.etl.sources.common.settings import IngestSettings
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location

CLAIMS = {
    "parts": "no part is missing or empty",
    "manifest": "every file that the dump lists is there in full",
    "packing": "every packed file can be read",
    "cut": "no file ends in the middle of a record",
    "joins": "the dump's tables match one another",
}
"""Each kind of fault, with what its gate expects."""
FEWEST_UNMATCHED = 11
"""Fewer rows than this say nothing about a table's files, unless they are a large share of it."""
LARGE_SHARE = 1 / 3
FEWEST_IN_A_LARGE_SHARE = 5


class Fault(NamedTuple):
    kind: str
    cause: str


def faults_in_files(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> list[Fault]:
    gaps = dict.fromkeys([*missing_parts(source, [*files, *ignored]), *_empty(source, files, ignored)])
    causes = {
        "parts": [f"missing {gap}" for gap in gaps],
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
            if _is_short(one["unmatched"], one["rows"], settings)
        ],
    }
    return [Fault(kind, without_emails(cause)) for kind, some in causes.items() for cause in some]


def _is_short(unmatched: int, rows: int, settings: IngestSettings) -> bool:
    fewest = FEWEST_IN_A_LARGE_SHARE if unmatched >= LARGE_SHARE * rows else FEWEST_UNMATCHED
    return unmatched >= fewest and unmatched > settings.max_unmatched_share * rows


def _is_cut(file: DumpFile) -> bool:
    with naming(file.path):
        return is_cut(file)


def _cut(name: str) -> str:
    return f"{name} is cut off in the middle of a record"


def _empty(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[str]:
    """A failed download leaves an empty file. So do Spark and Hadoop, for a `part-…` that has no records."""
    suffixes, held = data_suffixes(files), {_place(file.path) for file in files}
    for file in ignored:
        name = file.path.name
        is_due = is_named_as_data(name, source, suffixes) and not name.startswith("part-")
        if is_due and _place(file.path) not in held and (file.holder or file.path.exists()) and not file.stored_size:
            yield f"{file.name} (it is empty)"


def _unread(files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[DumpFile]:
    """The packed files that were passed over, but for those beside an unpacked file or folder of the same name."""
    if not (packed := [file for file in ignored if file.is_unopened]):
        return
    unpacked = {_place(path) for file in files if not file.holder for path in _with_folders(file.path)}
    for file in packed:
        beside_archive = [file.holder.path.parent / file.path.name] if file.holder else []
        if unpacked.isdisjoint(map(_place, [file.path, *beside_archive])):
            yield file


def _with_folders(path: Location) -> Iterator[Location]:
    while path.name and path != path.parent:
        yield path
        path = path.parent


def _place(path: Location) -> tuple[str, str]:
    return str(path.parent), stem(path.name)
