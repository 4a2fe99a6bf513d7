"""Estimate the time, disk and memory that a build needs, from a sample of each dump and from measured runs."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from oag.errors import InputError
from oag.etl.ingest.dumps import Dump
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.limits import UnreadableFile
from oag.etl.io.splitting import FileFormat
from oag.etl.io.streams import ByteRange, TarMember
from oag.etl.sources.catalogue import SOURCES
from oag.graph.lake.locations import Location, free_disk
from oag.progress import format_size

SAMPLE_BYTES = 2**20
"""How much text is parsed to count the papers in it. Four times as much is read to measure the compression."""
FILES_SAMPLED = 3
# Rounded from the figures in docs/results/performance.md.
FIXED_SECONDS = 100
CORE_SECONDS_PER_RECORD = 0.001_32
DISK_PER_RECORD = 3_800


@dataclass(frozen=True)
class RoleEstimate:
    """The estimated size of a source's files of one role, that is, of one format or table."""

    source: str
    role: str
    files: int
    text_bytes: int
    records: int
    """The number of papers. It is 0 for files without papers, such as MAG's other tables."""


def estimate_sizes(dump: Dump) -> list[RoleEstimate]:
    """Estimate the bytes of text and the papers in each format or table of a dump, by scaling up from a few files."""
    estimates = []
    for role, group in groupby(sorted(dump.files, key=lambda file: file.role), key=lambda file: file.role):
        files = sorted(group, key=_sampling_order)
        sampled = files[:FILES_SAMPLED]
        samples = [_estimate_file(file, SOURCES[dump.source].paper_formats.get(role)) for file in sampled]
        scale = sum(file.stored_size for file in files) / max(1, sum(file.stored_size for file in sampled))
        text_bytes, records = (round(scale * sum(column)) for column in zip(*samples, strict=True))
        estimates.append(RoleEstimate(dump.source, role, len(files), text_bytes, records))
    return estimates


def _sampling_order(file: DumpFile) -> int:
    """Return a sort key that puts the largest files first, or in a compressed tar the earliest, which are cheap."""
    return file.storage.start if isinstance(file.storage, TarMember) else -file.size


def _estimate_file(file: DumpFile, file_format: FileFormat | None) -> tuple[float, float]:
    """Estimate a file's bytes of text and number of papers from its start. A file without papers has no format."""
    if file_format is None and not file.compression:
        return file.stored_size, 0
    if file_format and file_format.count:
        with report_unreadable(file.path):
            return file.stored_size, file_format.count(file)
    with report_unreadable(file.path), file.open() as stream:
        start = stream.read(4 * SAMPLE_BYTES)
        expansion = stream.raw.count / max(1, (stream.raw.compressed or stream.raw).count)
        text_bytes = len(start) if len(start) < 4 * SAMPLE_BYTES else file.stored_size * expansion
    if file_format is None:
        return text_bytes, 0
    if len(start) > SAMPLE_BYTES:
        start = start[: file_format.last_boundary(start[:SAMPLE_BYTES]) or file_format.last_boundary(start) or None]
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "sample")).write_bytes(start)
        sample = replace(file, storage=ByteRange(copy, 0, len(start)), parent_file=file)
        split = replace(sample, parent_file=sample, is_last=False)
        papers = 0
        with suppress(UnreadableFile):  # A sample may end in mid-record. The run itself checks the whole file.
            for entry in file_format.parse(split):
                papers += entry.get("outcome") is None
    return text_bytes, papers * text_bytes / max(1, len(start))


def estimate_seconds(records: int, cores: int) -> float:
    """Estimate how long a whole build of this many records takes."""
    return FIXED_SECONDS + CORE_SECONDS_PER_RECORD * records / cores


def check_free_disk(dumps: Sequence[Dump], lake: Location) -> None:
    """Raise if less than half of the estimated disk space is free. The estimate may be twice too high."""
    if (free := free_disk(lake)) is None:
        return
    needed = DISK_PER_RECORD * sum(part.records for dump in dumps for part in estimate_sizes(dump))
    if free < needed / 2:
        raise InputError(
            f"{lake} has {format_size(free)} free, and these dumps need about {format_size(needed)}: see `oag plan`"
        )
