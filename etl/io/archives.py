"""Read the members of zip and tar archives.

No member is ever extracted under its own name, so a hostile name cannot overwrite a file.
"""

import re
import tarfile
import zipfile
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from pyspark.sql import SparkSession

from oag.etl.io import streams
from oag.etl.io.files import COMPRESSIONS, DumpFile
from oag.etl.io.limits import UnreadableFile, check_expansion
from oag.etl.io.splitting import map_on_executors, new_scratch_file
from oag.etl.io.streams import BUFFER_BYTES, TRUNCATED, ByteRange, ScratchCopy, Storage, TarMember, ZipMember
from oag.graph.lake.file_fingerprints import file_fingerprint
from oag.graph.lake.locations import Location, open_output

ARCHIVE_NAME = re.compile(r".*\.(?:zip|t[gx]z|tar(?:\.gz|\.bz2|\.zst|\.xz)?)", re.IGNORECASE)
_TAR_CODECS = COMPRESSIONS | {".tgz": "gzip", ".txz": "xz"}
_LONG_HEADERS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE)

Member = tuple[str, Storage, IO[bytes] | None]
"""A member's name, its storage, and a stream that is valid until the next member is read. A link has no stream."""


def archive_members(path: Location) -> Iterator[Member]:
    """Yield `(name, where it is stored, open stream)` for each file in a zip or tar archive, in stored order."""
    return _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)


def tar_codec(path: Location) -> str | None:
    """Return the codec of a compressed tar archive, judging by its name, or None for any other file."""
    return _TAR_CODECS.get(path.suffix.lower()) if ARCHIVE_NAME.fullmatch(path.name) else None


def _zip_members(path: Location) -> Iterator[Member]:
    """Yield `(name, where it is stored, open stream)` for each file in a zip. Refuse a damaged or encrypted one."""
    fingerprint = file_fingerprint(path)
    try:
        directory = streams.open_zip(path, fingerprint).infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        raise UnreadableFile("it is cut short, or is not a zip archive: download it again") from None
    check_expansion(sum(info.file_size for info in directory), path.stat().st_size)
    for index, info in enumerate(directory):
        # Flag bits 0, 5 and 6 mark encrypted or patched data.
        if info.flag_bits & 0x61 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableFile(f"{info.filename!r} is encrypted, or not compressed with deflate: extract it first")
        if not info.is_dir():
            storage = ZipMember(path, fingerprint, index, info.file_size)
            with storage.open() as stream:
                yield info.filename.replace("\\", "/"), storage, stream


class _StrictHeader(tarfile.TarInfo):
    """A tar header that refuses damage.

    By default, `tarfile` takes a missing or damaged header for the end of the archive, and reads a header of any length
    into memory.
    """

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        """Read the next header, and raise `UnreadableFile` if it is damaged or cut short."""
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            is_invalid = "Invalid" in repr(error)
            raise UnreadableFile("it is damaged, or is not a tar archive" if is_invalid else TRUNCATED) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """Refuse an oversized extended header before `tarfile` reads it into memory."""
        if self.type in _LONG_HEADERS and self.size > BUFFER_BYTES:
            raise UnreadableFile("it is damaged: a member's header is longer than 1 MB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(path: Location) -> Iterator[Member]:
    """Yield `(name, where it is stored, open stream)` for each file in a tar. A link or sparse file has no stream."""
    codec = tar_codec(path)
    with streams.decompress(streams.open_raw(path), codec) if codec else streams.open_raw(path) as stream:
        try:
            mode: Any = "r|" if codec else "r:"
            with tarfile.open(fileobj=stream, mode=mode, tarinfo=_StrictHeader, errors="replace") as archive:
                for info in (info for info in archive if not info.isdir()):
                    start, is_file = info.offset_data, info.isreg() and not info.issparse()
                    storage = TarMember(path, codec, start, info.size) if codec else ByteRange(path, start, info.size)
                    yield info.name, storage, archive.extractfile(info) if is_file else None
        except tarfile.TarError:
            raise UnreadableFile(TRUNCATED) from None
        while codec and stream.read(BUFFER_BYTES):  # Read to the end, so that the checksum is verified.
            pass


def repack_tar_members(spark: SparkSession, files: Sequence[DumpFile], folder: Location) -> list[DumpFile]:
    """Copy the members of compressed tar archives to `folder`, and return the files pointing at those copies.

    A compressed tar cannot seek. Copying reads each archive once, after which any task can open any member directly.
    """
    by_archive = defaultdict[Location, list[TarMember]](list)
    for file in files:
        if isinstance(file.storage, TarMember):
            by_archive[file.storage.path].append(file.storage)
    jobs = [(path, (wanted, folder)) for path, wanted in by_archive.items()]
    copies = dict(ChainMap(*map_on_executors(spark, lambda job: _copy_members(*job), jobs)))
    return [replace(file, storage=copies.get(file.storage, file.storage)) for file in files]


def _copy_members(wanted: list[TarMember], folder: Location) -> dict[Storage | None, ScratchCopy]:
    """Copy members of one compressed tar archive to a file in `folder` in one pass, and return where each copy is."""
    copies: dict[Storage | None, ScratchCopy] = {}
    target = new_scratch_file(folder)
    with streams.decompress(streams.open_raw(wanted[0].path), wanted[0].codec) as stream, open_output(target) as sink:
        offset = 0
        for member in sorted(wanted, key=lambda member: member.start):
            streams.skip_bytes(stream, member.start - offset)
            copies[member] = streams.write_copy(streams.read_chunks(stream, member.size), sink, target)
            offset = member.start + member.size
    return copies
