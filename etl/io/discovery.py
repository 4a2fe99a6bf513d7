"""Every file under a path, archives looked into, each with its first text."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from oag.errors import InputError
from oag.etl.io.archives import ARCHIVE, members
from oag.etl.io.files import OPENING_BYTES, DumpFile, naming
from oag.etl.io.limits import UnreadableFile
from oag.etl.io.streams import Metered, stored, unpacked
from oag.graph.lake.locations import Location, is_under, name_in

_UNOPENED = re.compile(
    rf"{ARCHIVE.pattern}|.*\.(?:7z|rar|lz4|lzma|lzo?|z|br|snappy|sz|zipx|tbz2?|tzst|[rz]\d\d|(?:7z|zip|rar)\.\d+)",
    re.IGNORECASE,
)
"""Archives in archives, and kinds of packing that are not read."""
_PACKED = re.compile(
    rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|PK\x03\x04"
)
"""How gzip, bzip2, xz, zstd, 7z, RAR, LZ4 and zip begin."""
_HIDDEN = (".", "__MACOSX")
_DOCUMENT = re.compile(r"(?:readme|licen[cs]e|changelog|notice|robots).*", re.IGNORECASE)
_DATA = re.compile(
    r".*\.(?:txt|[ct]sv|(?:nd)?json|jsonl|xml|ris|n?bib|enw|ciw|xlsx|t?[gx]z|bz2|zst|zip|tar|\d+)", re.IGNORECASE
)
_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body|title|h1|error>\s*<code)\b",
    re.IGNORECASE | re.DOTALL,
)
_PAGE_BYTES = 4096


def files_under(path: Location) -> Iterator[DumpFile]:
    """A file that is not to be read has no `opening`."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    is_folder = path.is_dir()
    for place in sorted(walk(path), key=str) if is_folder else [path]:
        file = DumpFile(place, _printable(name_in(path, place) if is_folder else place.name))
        if isinstance(place, Path) and not place.is_file():  # A broken link, a pipe or a device.
            if not is_folder or _is_data(file):
                raise InputError(f"{place}: cannot be read: it is neither a file nor a folder")
            yield file
            continue
        with naming(place), stored(place) as stream:
            if ARCHIVE.fullmatch(place.name):
                _refuse_page(file, stream.read(_PAGE_BYTES))
                yield from _members(file)
            else:
                yield _opened(file, stream, is_named=not is_folder)


def walk(folder: Location) -> Iterator[Location]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(_HIDDEN)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror or error}") from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not is_under(folder.resolve(), entry.resolve()):  # A link back up would never end.
            yield from walk(entry)


def _members(archive: DumpFile) -> Iterator[DumpFile]:
    for written, holder, stream in members(archive.path):
        parts = [part for part in _printable(written).split("/") if part not in ("", ".", "..")]
        if parts and not any(part.startswith(_HIDDEN) for part in parts):
            file = DumpFile(archive.path / "/".join(parts), "/".join([archive.name, *parts]), holder=holder)
            with naming(file.path):
                found = _opened(file, stream) if stream else file
            yield found


def _opened(file: DumpFile, stream: IO[bytes], is_named: bool = False) -> DumpFile:
    is_document = _DOCUMENT.fullmatch(file.path.name)
    if _UNOPENED.fullmatch(file.path.name):
        return replace(file, is_unopened=not is_document)
    buffered = io.BufferedReader(Metered(stream), _PAGE_BYTES)
    first = buffered.peek()
    if is_named or _is_data(file):
        _refuse_page(file, first)
    if file.compression and not first:
        raise UnreadableFile("it is empty: download it again")
    with unpacked(buffered, file.compression) as text:
        opening = text.read(OPENING_BYTES)
    if _is_data(replace(file, path=file.path.parent / file.plain_name)):
        _refuse_page(file, opening)
    if _PACKED.match(opening) and not is_document and _may_hide_data(file.path.name.lower()):
        file = replace(file, is_unopened=True)
    return file if _PAGE.match(opening[:_PAGE_BYTES]) else replace(file, opening=opening)


def _is_data(file: DumpFile) -> bool:
    return bool(_DATA.fullmatch(file.path.name)) and not _DOCUMENT.fullmatch(file.path.name)


def _may_hide_data(name: str) -> bool:
    """Such as `a.json.gzip`, `a.gz.part` or `part_000`. A workbook or `notes.docx` is a zip that holds no dump."""
    return ".xls" not in name and ("." not in name or any(map(_DATA.fullmatch, (name, name.rpartition(".")[0]))))


def _refuse_page(file: DumpFile, first: bytes) -> None:
    if _PAGE.match(first[:_PAGE_BYTES]):
        raise InputError(f"{file.path}: this is an HTML or error page from a web server, not a dump: download it again")


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
