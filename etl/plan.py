"""What a build will need, judged from a sample of each dump and from measured runs."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from etl.sources.catalogue import SOURCES
from etl.sources.dumps import Dump
from etl.sources.files import DumpFile, UnreadableFile
from etl.sources.pieces import Format, cut
from graph.errors import InputError

SAMPLE_BYTES = 2**20
FILES_SAMPLED = 3
# Rounded from the figures in docs/scale.md.
FIXED_SECONDS = 100
CORE_SECONDS_A_RECORD = 0.004
DISK_A_RECORD = 4_000
MEMORY_A_CORE = 2**30


@dataclass(frozen=True)
class Part:
    """A source's files of one format or table."""

    source: str
    role: str
    files: int
    text_bytes: int
    records: int
    """Papers. MAG's other tables have none."""


def parts(dump: Dump) -> list[Part]:
    found = []
    for role, group in groupby(sorted(dump.files, key=lambda file: file.role), key=lambda file: file.role):
        files = sorted(group, key=lambda file: -file.size)
        sampled = files[:FILES_SAMPLED]
        samples = [_sample(file, SOURCES[dump.source].papers.get(role)) for file in sampled]
        scale = sum(file.size for file in files) / max(1, sum(file.size for file in sampled))
        text, records = (round(scale * sum(column)) for column in zip(*samples, strict=True))
        found.append(Part(dump.source, role, len(files), text, records))
    return found


def _sample(file: DumpFile, form: Format | None) -> tuple[float, float]:
    """The file's bytes of text and its papers, if the rest is like its beginning."""
    try:
        with pa.OSFile(str(file.path)) as raw, pa.input_stream(raw, file.compression) as stream:
            read = len(stream.read(4 * SAMPLE_BYTES))
            text = read if read < 4 * SAMPLE_BYTES else read * raw.size() / raw.tell()
        if form is None:
            return text, 0
        with tempfile.TemporaryDirectory() as folder:
            piece = next(cut(file, form, SAMPLE_BYTES, Path(folder)))
            papers = sum("outcome" not in entry for entry in form.parse(piece))
            with piece.open() as copy:
                return text, papers * text / max(1, sum(map(len, iter(lambda: copy.read(SAMPLE_BYTES), b""))))
    except (OSError, UnreadableFile) as error:
        raise InputError(f"{file.path}: cannot be read to its end: {error}") from None


def seconds(records: int, cores: int) -> float:
    return FIXED_SECONDS + CORE_SECONDS_A_RECORD * records / cores


def free_disk(lake: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (lake, *lake.parents) if folder.exists())).free


def refuse_small_disk(dumps: Sequence[Dump], lake: Path) -> None:
    """Only where not even half of the estimate is free, since the estimate may be out by that much."""
    free = free_disk(lake)
    needed = DISK_A_RECORD * sum(part.records for dump in dumps for part in parts(dump))
    if free < needed / 2:
        raise InputError(f"{lake} has {size(free)} free, and these dumps need about {size(needed)}: see `oag plan`")


def size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count < 2**30 else f"{count / 2**30:,.1f} GiB"
