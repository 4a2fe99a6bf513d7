"""Find the faults that show a dump to be incomplete.

Some faults show in the names, sizes and endings of the files, and others only after parsing. Each kind of fault has a
gate, `incomplete.KIND.SOURCE`. The text of a cause goes into the dump's version digest, so rewording it would make an
unchanged dump look new.

Throughout, `files` are the files that are parsed, and `ignored` are the dump's other files. A *packed* file is one that
is compressed or is an archive.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oag.etl.ingest.file_names import data_suffixes, is_named_as_data, stem
from oag.etl.ingest.manifests import checksum_faults, manifest_faults, without_empty_exports
from oag.etl.ingest.numbered_parts import missing_parts
from oag.etl.ingest.truncation import is_truncated
from oag.etl.io.files import DumpFile
from oag.etl.normalize.emails import remove_emails
from oag.etl.sources.common.settings import IngestSettings
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location

GATE_CLAIMS = {
    "parts": "no part is missing or empty",
    "manifest": "every file that the dump lists is there in full",
    "packing": "every packed file can be read",
    "cut": "no file ends in the middle of a record",
    "joins": "the dump's tables match one another",
}
"""For each kind of fault, what its gate asserts. The manifest stores this text when the gate is accepted."""
MIN_UNMATCHED = 11
"""Fewer unmatched rows than this do not show that a file is missing, unless they are a `LARGE_SHARE` of the table."""
LARGE_SHARE = 1 / 3
MIN_UNMATCHED_IF_LARGE_SHARE = 5
_CUT_OFF = "{} is cut off in the middle of a record"


class Fault(NamedTuple):
    """One sign that a dump is incomplete: a key of `GATE_CLAIMS`, and a description for the user."""

    kind: str
    cause: str


def faults_in_files(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> list[Fault]:
    """Return the signs of an incomplete dump that show before parsing, such as missing, empty or cut-off files.

    Only uncompressed files are checked here for a truncated end.
    """
    ignored = without_empty_exports(ignored)
    gaps = dict.fromkeys([*missing_parts(source, [*files, *ignored]), *_empty_data_files(source, files, ignored)])
    causes = {
        "parts": [f"missing {gap}" for gap in gaps],
        "manifest": [*manifest_faults(source, files, ignored), *checksum_faults(source, files, ignored)],
        "packing": list(_unreadable_archives(files, ignored)),
        "cut": [_CUT_OFF.format(file.name) for file in files if file.is_seekable and is_truncated(file)],
    }
    return [Fault(kind, remove_emails(cause)) for kind, texts in causes.items() for cause in texts]


def faults_in_counts(
    source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile], counts: Json, settings: IngestSettings
) -> list[Fault]:
    """Return the signs of an incomplete dump that show after parsing: short or cut-off files, and unmatched rows."""
    n_entries = {file: row["read"] for file, row in zip(files, counts["files"], strict=True)}
    causes = {
        "manifest": list(manifest_faults(source, files, ignored, n_entries)),
        "cut": list(map(_CUT_OFF.format, counts["cut"])),
        "joins": [
            f"{join['unmatched']:,} of {join['rows']:,} {claim}"
            for claim, join in counts["joins"].items()
            if _too_many_unmatched(join["unmatched"], join["rows"], settings)
        ],
    }
    return [Fault(kind, remove_emails(cause)) for kind, texts in causes.items() for cause in texts]


def _too_many_unmatched(unmatched: int, rows: int, settings: IngestSettings) -> bool:
    """Return whether so many of a table's rows have no match in another table that a file must be missing."""
    minimum = MIN_UNMATCHED_IF_LARGE_SHARE if unmatched >= LARGE_SHARE * rows else MIN_UNMATCHED
    return unmatched >= minimum and unmatched > settings.max_unmatched_share * rows


def _empty_data_files(source: str, files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[str]:
    """Describe each empty file that is named like the data, as a failed download is.

    Files named `part-…` are exempt, because Spark and Hadoop write them for partitions without records.
    """
    suffixes = data_suffixes(files)
    present = {_unpacked_key(file.path) for file in files}
    for file in ignored:
        name = file.path.name
        is_expected = is_named_as_data(name, source, suffixes) and not name.startswith("part-")
        is_empty = is_expected and (file.storage or file.path.exists()) and not file.stored_size
        if is_empty and _unpacked_key(file.path) not in present:
            yield f"{file.name} (it is empty)"


def _unreadable_archives(files: Sequence[DumpFile], ignored: Sequence[DumpFile]) -> Iterator[str]:
    """Describe each archive or compressed file that oag cannot open, unless an unpacked copy is beside it."""
    if not (packed := [file for file in ignored if file.is_unsupported]):
        return
    unpacked = {_unpacked_key(path) for file in files if not file.storage for path in _path_and_parents(file.path)}
    for file in packed:
        beside_archive = [file.storage.path.parent / file.path.name] if file.storage else []
        if unpacked.isdisjoint(map(_unpacked_key, [file.path, *beside_archive])):
            yield f"{file.name} is packed in a way that is not read: unpack it"


def _path_and_parents(path: Location) -> Iterator[Location]:
    """Yield the path and then each folder above it, stopping before the root."""
    while path.name and path != path.parent:
        yield path
        path = path.parent


def _unpacked_key(path: Location) -> tuple[str, str]:
    """Return `(folder, name without suffixes)`, which a file shares with its compressed or unpacked copy."""
    return str(path.parent), stem(path.name)
