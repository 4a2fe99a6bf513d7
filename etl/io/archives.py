"""The members of zip and tar archives. None is ever written out under its own name."""

import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from pyspark.sql import SparkSession

from oag.etl.io import streams
from oag.etl.io.files import COMPRESSIONS, DumpFile, unreadable
from oag.etl.io.limits import UnreadableFile, check_expansion
from oag.etl.io.streams import BUFFER, CUT_SHORT, Copy, Holder, Span, Tarred, Zipped
from oag.graph.lake.file_fingerprints import stamp_of
from oag.graph.lake.locations import Location, writer

ARCHIVE = re.compile(r".*\.(?:zip|t[gx]z|tar(?:\.gz|\.bz2|\.zst|\.xz)?)", re.IGNORECASE)
_TAR_CODECS = COMPRESSIONS | {".tgz": "gzip", ".txz": "xz"}
_LONG_HEADERS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE)

Member = tuple[str, Holder, IO[bytes] | None]
"""Its name, its place, and its bytes, which last until the next member. A link has none."""


def members(path: Location) -> Iterator[Member]:
    return _zipped(path) if path.suffix.lower() == ".zip" else _tarred(path)


def _zipped(path: Location) -> Iterator[Member]:
    stamp = stamp_of(path)
    try:
        listed = streams.open_zip(path, stamp).infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        raise UnreadableFile("it is cut short, or no zip archive: download it again") from None
    check_expansion(sum(info.file_size for info in listed), path.stat().st_size)
    for index, info in enumerate(listed):
        if info.flag_bits & 0x61 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableFile(f"{info.filename!r} is encrypted, or packed by another method than deflate: unpack it")
        if not info.is_dir():
            holder = Zipped(path, stamp, index, info.file_size)
            with holder.open() as stream:
                yield info.filename.replace("\\", "/"), holder, stream


class _StrictHeader(tarfile.TarInfo):
    """Left alone, `tarfile` takes a missing or damaged header for the archive's end, and reads any header whole."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise UnreadableFile(
                "it is damaged, or no tar archive" if "Invalid" in repr(error) else CUT_SHORT
            ) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in _LONG_HEADERS and self.size > BUFFER:
            raise UnreadableFile("it is damaged: a member's header is longer than 1 MB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tarred(path: Location) -> Iterator[Member]:
    codec = _TAR_CODECS.get(path.suffix.lower())
    with streams.unpacked(streams.stored(path), codec) if codec else streams.stored(path) as stream:
        try:
            mode: Any = "r|" if codec else "r:"
            with tarfile.open(fileobj=stream, mode=mode, tarinfo=_StrictHeader, errors="replace") as archive:
                for info in (info for info in archive if not info.isdir()):
                    start, is_file = info.offset_data, info.isreg() and not info.issparse()
                    holder = Tarred(path, codec, start, info.size) if codec else Span(path, start, info.size)
                    yield info.name, holder, archive.extractfile(info) if is_file else None
        except tarfile.TarError:
            raise UnreadableFile(CUT_SHORT) from None
        while codec and stream.read(BUFFER):  # The checksum comes last.
            pass


def repacked(spark: SparkSession, files: Sequence[DumpFile], folder: Location) -> list[DumpFile]:
    """The files, with the members of each compressed tar copied, in one pass, to where any task can reach them."""
    wanted = defaultdict[Location, list[Tarred]](list)
    for file in files:
        if isinstance(file.holder, Tarred):
            wanted[file.holder.path].append(file.holder)
    jobs = [(holders, folder / f"{number}.zst") for number, holders in enumerate(wanted.values())]
    found = spark.sparkContext.parallelize(jobs, len(jobs)).map(lambda job: _copies(*job)).collect() if jobs else []
    copies: dict[Holder | None, Copy] = {}
    for path, result in zip(wanted, found, strict=True):
        if isinstance(result, str):
            raise unreadable(path, result)
        copies |= result
    return [replace(file, holder=copies.get(file.holder, file.holder)) for file in files]


def _copies(holders: list[Tarred], target: Location) -> dict[Holder | None, Copy] | str:
    copies: dict[Holder | None, Copy] = {}
    try:
        with streams.unpacked(streams.stored(holders[0].path), holders[0].codec) as stream, writer(target) as sink:
            place = 0
            for holder in sorted(holders, key=lambda holder: holder.start):
                streams.skip(stream, holder.start - place)
                copies[holder] = streams.copy(streams.chunks(stream, holder.size), sink, target)
                place = holder.start + holder.size
    except UnreadableFile as error:
        return str(error)
    return copies
