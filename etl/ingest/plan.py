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
FILES_SAMPLED = 3
# Rounded from the figures in docs/results/performance.md.
FIXED_SECONDS = 30
CORE_SECONDS_PER_RECORD = 0.000_68
DISK_PER_RECORD = 5_500
MEMORY_PER_CORE = 3 * 2**29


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
    """Estimate the text and the papers in each role of a dump, by scaling up from a few files."""
    estimates = []
    for role, group in groupby(sorted(dump.files, key=lambda file: file.role), key=lambda file: file.role):
        # The largest files are the best sample, but in a compressed tar only the first members are cheap to reach.
        files = sorted(
            group, key=lambda file: file.storage.start if isinstance(file.storage, TarMember) else -file.size
        )
        sampled = files[:FILES_SAMPLED]
        samples = [_estimate_file(file, SOURCES[dump.source].paper_formats.get(role)) for file in sampled]
        scale = sum(file.stored_size for file in files) / max(1, sum(file.stored_size for file in sampled))
        text_bytes, records = (round(scale * sum(column)) for column in zip(*samples, strict=True))
        estimates.append(RoleEstimate(dump.source, role, len(files), text_bytes, records))
    return estimates


def _estimate_file(file: DumpFile, form: FileFormat | None) -> tuple[float, float]:
    """Estimate a file's bytes of text and number of papers from its beginning. `form` is None if it has no papers."""
    if form is None and not file.compression:
        return file.stored_size, 0
    if form and form.count:
        with report_unreadable(file.path):
            return file.stored_size, form.count(file)
    with report_unreadable(file.path), file.open() as stream:
        start = stream.read(4 * SAMPLE_BYTES)
        expansion = stream.raw.count / max(1, (stream.raw.compressed or stream.raw).count)
        text_bytes = len(start) if len(start) < 4 * SAMPLE_BYTES else file.stored_size * expansion
    if form is None:
        return text_bytes, 0
    if len(start) > SAMPLE_BYTES:
        start = start[: form.last_boundary(start[:SAMPLE_BYTES]) or form.last_boundary(start) or None]
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "sample")).write_bytes(start)
        whole = replace(file, storage=ByteRange(copy, 0, len(start)), parent_file=file)
        chunk = replace(whole, parent_file=whole, is_last=False)
        papers = 0
        with suppress(UnreadableFile):  # A sample may end in mid-record. The run itself checks the whole file.
            for entry in form.parse(chunk):
                papers += entry.get("outcome") is None
    return text_bytes, papers * text_bytes / max(1, len(start))


def estimate_seconds(records: int, cores: int) -> float:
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
