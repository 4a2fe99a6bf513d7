"""Where a file or a folder is: a `Path`, or a `Remote` that has the same methods for a place in S3 or HDFS."""

import errno
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

from oag.errors import InputError
from oag.graph.lake.stores import file_system

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileInfo, FileSystem


class Stat(NamedTuple):
    st_size: int
    st_mtime_ns: int


@dataclass(frozen=True, order=True)
class Remote:
    """It holds no connection and no credential, and is no `os.PathLike`, so it is never taken for a local path."""

    scheme: str
    host: str
    path: PurePosixPath
    listed: Stat | None = field(default=None, compare=False, repr=False)
    """A file that came from a listing keeps its size and time, which saves a request for each."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}"

    def __truediv__(self, name: str | PurePosixPath) -> "Remote":
        return Remote(self.scheme, self.host, PurePosixPath(posixpath.normpath(self.path / name)))

    @property
    def store(self) -> "FileSystem":
        return file_system(self.scheme, self.host)

    @property
    def key(self) -> str:
        """Its name in `store`."""
        return f"{self.host}{self.path}".rstrip("/") if self.scheme == "s3" else str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix

    @property
    def parent(self) -> "Remote":
        return Remote(self.scheme, self.host, self.path.parent)

    def resolve(self) -> "Remote":
        return self

    absolute = resolve

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def is_file(self) -> bool:
        return self._kind() == "File"

    def is_dir(self) -> bool:
        return self.listed is None and self._kind() == "Directory"

    def stat(self) -> Stat:
        if self.listed:
            return self.listed
        if (info := self.store.get_file_info(self.key)).type.name == "NotFound":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return _stat(info)

    def iterdir(self) -> Iterator["Remote"]:
        return self._list(recursive=False)

    def glob(self, pattern: str) -> Iterator["Remote"]:
        first, _, rest = pattern.partition("/")
        for entry in self.iterdir():
            if fnmatchcase(entry.name, first) and not (rest and entry.listed):
                yield from entry.glob(rest) if rest else [entry]

    def rglob(self, name: str) -> Iterator["Remote"]:
        return (entry for entry in self._list(recursive=True) if fnmatchcase(entry.name, name))

    def read_bytes(self) -> bytes:
        with reader(self) as file:
            return bytes(file.read())

    def read_text(self, encoding: str) -> str:
        return re.sub("\r\n?", "\n", self.read_bytes().decode(encoding))

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        """In these stores, writing a file makes its folders."""

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self.store.delete_file(self.key)
        except OSError:
            if not missing_ok or self.exists():
                raise

    def _kind(self) -> str:
        return str(self.store.get_file_info(self.key).type.name)

    def _list(self, recursive: bool) -> Iterator["Remote"]:
        from pyarrow.fs import FileSelector

        for info in self.store.get_file_info(FileSelector(self.key, allow_not_found=True, recursive=recursive)):
            entry = self / PurePosixPath(info.path).relative_to(self.key)
            yield replace(entry, listed=_stat(info)) if info.is_file else entry


Location = Path | Remote


def _stat(info: "FileInfo") -> Stat:
    """In whole seconds, since a store may give finer times in a listing than for one file."""
    return Stat(info.size or 0, (info.mtime_ns or 0) // 10**9 * 10**9)


def locate(written: str | os.PathLike[str] | Remote) -> Location:
    """A path or a URI as a user types it."""
    if isinstance(written, Remote):
        return written
    text = os.fspath(written)
    if local := re.fullmatch(r"file:(?://localhost|//|(?!//))(/.*)", text, re.IGNORECASE):
        return Path(unquote(local[1]))
    if uri := re.fullmatch(r"\s*(s3[an]?|hdfs):(/+)(.*)", text, re.IGNORECASE):
        return _remote(uri[1].lower(), uri[2], uri[3].rstrip())
    if "://" in text:
        raise InputError(f"{text.partition('://')[0]}://… is not a local path or a file:///, s3:// or hdfs:// URI")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise InputError(f"{text}: no such user's home folder") from None


def _remote(scheme: str, slashes: str, rest: str) -> Remote:
    host, _, path = rest.partition("/") if slashes == "//" else ("", "", rest)
    if re.search(r"^[^/]*(:(?!\d+/).*)?@|\?\w+=", rest):
        raise InputError(f"{scheme}://…: give credentials and options in the environment, not in the URI")
    if len(slashes) == 1 or not re.fullmatch(r"([\w.-]+(:\d{1,5})?)?" if scheme == "hdfs" else r"[\w.-]+", host):
        form = "hdfs://HOST:PORT/PATH or hdfs:///PATH" if scheme == "hdfs" else "s3://BUCKET/PATH"
        raise InputError(f"{scheme}:{slashes}{rest}: write it as {form}")
    return Remote(scheme if scheme == "hdfs" else "s3", host, PurePosixPath("/")) / path.lstrip("/")


def local_path(written: str, flag: str) -> Path:
    if isinstance(place := locate(written), Remote):
        raise InputError(f"{flag} takes a local path, and {place} is not one")
    return place


def new_folder(written: str, *own: str) -> Location:
    """What `--out` names. It may hold files only if one is among `own`, the marks of a try that was cut off."""
    if not written.strip():
        raise InputError("--out was given an empty path")
    out = locate(written).absolute()
    if out.is_file():
        raise InputError(f"--out {written} is a file: name a new or empty folder")
    names = [entry.name for entry in matching(out, "*")]
    if names and not set(own) & set(names):
        raise InputError(f"--out {written} already holds {names[0]!r}: name a new or empty folder")
    return out


def is_under(place: Location, folder: Location) -> bool:
    return type(place) is type(folder) and PurePosixPath(str(place)).is_relative_to(str(folder))


def name_in(folder: Location, place: Location) -> str:
    """The path of `place` from `folder` down."""
    return PurePosixPath(str(place)).relative_to(str(folder)).as_posix()


def matching(folder: Location, pattern: str) -> list[Location]:
    found: list[Location] = [*folder.glob(pattern)]
    return sorted(found, key=lambda place: str(place).split("/"))


def reader(place: Location) -> "NativeFile":
    """The file's bytes as they are stored, with `seek`, `tell` and `size`."""
    import pyarrow as pa

    return place.store.open_input_file(place.key) if isinstance(place, Remote) else pa.OSFile(os.fspath(place))


def writer(place: Location) -> "NativeFile":
    import pyarrow as pa

    if isinstance(place, Remote):
        return place.store.open_output_stream(place.key, compression=None)
    place.parent.mkdir(parents=True, exist_ok=True)
    return pa.OSFile(os.fspath(place), "wb")


def free_disk(place: Location) -> int | None:
    """Of a local place, which need not exist yet."""
    if not isinstance(place, Path):
        return None
    return shutil.disk_usage(next(folder for folder in (place, *place.parents) if folder.exists())).free


def remove_tree(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    elif folder.is_dir():
        with suppress(FileNotFoundError):
            folder.store.delete_dir(folder.key)


def remove_if_empty(folder: Location) -> None:
    """A store's folder is only a prefix of names, and there another writer's file could go with it."""
    if isinstance(folder, Path):
        with suppress(OSError):
            folder.rmdir()


def replace_text(place: Location, text: str) -> None:
    replace_bytes(place, text.encode())


def replace_bytes(place: Location, content: bytes, flush: bool = True) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    hidden = f".{place.name}.{uuid4().hex}"
    if isinstance(place, Path):
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            with place.with_name(hidden).open("wb") as file:
                file.write(content)
                if flush:
                    file.flush()
                    os.fsync(file.fileno())
            place.with_name(hidden).replace(place)
        finally:
            place.with_name(hidden).unlink(missing_ok=True)
        return
    draft = place if place.scheme == "s3" else place.parent / hidden  # An object appears whole.
    with writer(draft) as stream:
        stream.write(content)
    if draft != place:
        place.store.move(draft.key, place.key)
