"""List the files of a dump, including the members of archives, each with a preview for detecting its format."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from oag.errors import InputError
from oag.etl.io.archives import ARCHIVE_NAME, archive_members
from oag.etl.io.files import HIDDEN_PREFIXES, PREVIEW_BYTES, DumpFile, report_unreadable, walk_files
from oag.etl.io.limits import UnreadableFile
from oag.etl.io.streams import CountingReader, decompress, open_raw
from oag.graph.lake.locations import Location, relative_name

_UNSUPPORTED_NAME = re.compile(
    rf"{ARCHIVE_NAME.pattern}|.*\.(?:7z|rar|lz4|lzma|lzo?|z|br|snappy|sz|zipx|tbz2?|tzst|[rz]\d\d|(?:7z|zip|rar)\.\d+)",
    re.IGNORECASE,
)
"""The names of archives, which are not opened when nested, and of unsupported kinds of compression."""
_COMPRESSED_MAGIC = re.compile(
    rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|PK\x03\x04"
)
"""The magic bytes of gzip, bzip2, xz, zstd, 7z, RAR, LZ4 and zip."""
_DOCUMENTATION_NAME = re.compile(r"(?:readme|licen[cs]e|changelog|notice|robots).*", re.IGNORECASE)
_DATA_NAME = re.compile(
    r".*\.(?:txt|[ct]sv|(?:nd)?json|jsonl|xml|ris|n?bib|enw|ciw|xlsx|t?[gx]z|bz2|zst|zip|tar|\d+)", re.IGNORECASE
)
_WEB_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body|title|h1|error>\s*<code)\b",
    re.IGNORECASE | re.DOTALL,
)
"""The start of an HTML page or of S3's XML error, after any XML declaration and comments."""
_WEB_PAGE_BYTES = 4096


def list_stored_files(path: Location) -> Iterator[DumpFile]:
    """Yield every file at or under `path`, without opening any."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    is_folder = path.is_dir()
    for location in sorted(walk_files(path), key=str) if is_folder else [path]:
        yield DumpFile(location, _make_printable(relative_name(path, location) if is_folder else location.name))


def preview_files(file: DumpFile, is_given_by_user: bool) -> Iterator[DumpFile]:
    """Yield the file with its preview or, if it is an archive, each of its members with theirs.

    A file that should not be parsed, such as a web page or a broken link, is yielded without a preview.
    """
    if isinstance(file.path, Path) and not file.path.is_file():  # A broken link, a pipe or a device.
        if is_given_by_user or _has_data_name(file):
            raise InputError(f"{file.path}: cannot be read: it is neither a file nor a folder")
        yield file
        return
    with report_unreadable(file.path), open_raw(file.path) as stream:
        if ARCHIVE_NAME.fullmatch(file.path.name):
            _refuse_web_page(file, stream.read(_WEB_PAGE_BYTES))
            yield from _archive_files(file)
        else:
            yield _with_preview(file, stream, is_given_by_user)


def _archive_files(archive: DumpFile) -> Iterator[DumpFile]:
    """Yield the files inside an archive that are not hidden, each with its first bytes in `preview`."""
    for member_name, storage, stream in archive_members(archive.path):
        parts = [part for part in _make_printable(member_name).split("/") if part not in ("", ".", "..")]
        if parts and not any(part.startswith(HIDDEN_PREFIXES) for part in parts):
            file = DumpFile(archive.path / "/".join(parts), "/".join([archive.name, *parts]), storage=storage)
            with report_unreadable(file.path):
                previewed = _with_preview(file, stream) if stream else file
            yield previewed


def _with_preview(file: DumpFile, stream: IO[bytes], is_given_by_user: bool = False) -> DumpFile:
    """Return the file with its first decompressed bytes in `preview`, or marked as packed in an unsupported way.

    A web page gets no preview, and raises `InputError` if it is named as data or was given by the user.
    `is_given_by_user` means that the user gave the path of this file, rather than of its folder or archive.
    """
    is_documentation = _DOCUMENTATION_NAME.fullmatch(file.path.name)
    if _UNSUPPORTED_NAME.fullmatch(file.path.name):
        return replace(file, is_unsupported=not is_documentation)
    buffered = io.BufferedReader(CountingReader(stream), _WEB_PAGE_BYTES)
    raw_start = buffered.peek()
    if is_given_by_user or _has_data_name(file):
        _refuse_web_page(file, raw_start)
    if file.compression and not raw_start:
        raise UnreadableFile("it is empty: download it again")
    with decompress(buffered, file.compression) as text:
        preview = text.read(PREVIEW_BYTES)
    if _has_data_name(replace(file, path=file.path.parent / file.plain_name)):
        _refuse_web_page(file, preview)
    if _COMPRESSED_MAGIC.match(preview) and not is_documentation and _may_be_renamed_dump(file.path.name.lower()):
        file = replace(file, is_unsupported=True)
    return file if _WEB_PAGE.match(preview[:_WEB_PAGE_BYTES]) else replace(file, preview=preview)


def _has_data_name(file: DumpFile) -> bool:
    """Return whether the file has the suffix of a data format or an archive, and is not a README or the like."""
    return bool(_DATA_NAME.fullmatch(file.path.name)) and not _DOCUMENTATION_NAME.fullmatch(file.path.name)


def _may_be_renamed_dump(name: str) -> bool:
    """Return whether a compressed file with this name may contain data, as `a.json.gzip` or `part_000` may.

    A workbook or `notes.docx` is a zip file too, but contains no dump.
    """
    return ".xls" not in name and ("." not in name or any(map(_DATA_NAME.fullmatch, (name, name.rpartition(".")[0]))))


def _refuse_web_page(file: DumpFile, start: bytes) -> None:
    """Raise `InputError` if a failed download saved the server's error page under the file's name."""
    if _WEB_PAGE.match(start[:_WEB_PAGE_BYTES]):
        raise InputError(f"{file.path}: this is an HTML or error page from a web server, not a dump: download it again")


def _make_printable(name: str) -> str:
    """Replace each unprintable character of a file name with `?`."""
    return "".join(character if character.isprintable() else "?" for character in name)
