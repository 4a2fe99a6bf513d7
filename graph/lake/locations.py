"""Paths that work alike on a local disk, in S3 and in HDFS.

A `Location` is either a `pathlib.Path` or a `Remote`, which has those of `Path`'s methods that oag needs. The functions
below cover what the two kinds must do differently. A location from `locate` never takes an error for a missing file.
"""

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
from oag.graph.lake.hdfs import open_name_node
from oag.graph.lake.local_paths import LocalPath
from oag.graph.lake.s3 import open_bucket
from oag.graph.lake.stores import Store

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileInfo

SPARK_TEMPORARY = "_temporary"
"""The folder in which Spark's tasks write their files until they are committed. A killed task may leave some there."""


class Stat(NamedTuple):
    """The two fields of `os.stat_result` that a remote file has."""

    st_size: int
    st_mtime_ns: int


@dataclass(frozen=True, order=True)
class Remote:
    """A path in S3 or HDFS. Its methods behave as those of `Path` do.

    It contains no connection or credential, so it can be sent to Spark's executors. It is not an `os.PathLike`, so no
    library can mistake it for a local path.
    """

    scheme: str
    host: str
    """The S3 bucket, or the HDFS name node."""
    path: PurePosixPath
    cached_stat: Stat | None = field(default=None, compare=False, repr=False)
    """The size and time of a file that came from a listing. Keeping them saves one request for each file."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}"

    def __truediv__(self, name: str | PurePosixPath) -> "Remote":
        return Remote(self.scheme, self.host, PurePosixPath(posixpath.normpath(self.path / name)))

    @property
    def store(self) -> Store:
        """The client of this path's bucket or name node."""
        return open_bucket(self.host) if self.scheme == "s3" else open_name_node(self.host)

    @property
    def key(self) -> str:
        """The path as `store` expects it."""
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
        return self.store.info(self.key) is not None

    def is_file(self) -> bool:
        return (info := self.store.info(self.key)) is not None and info.is_file

    def is_dir(self) -> bool:
        return self.cached_stat is None and (info := self.store.info(self.key)) is not None and not info.is_file

    def stat(self) -> Stat:
        if self.cached_stat:
            return self.cached_stat
        if (info := self.store.info(self.key)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return _stat(info)

    def iterdir(self) -> Iterator["Remote"]:
        return self._list(recursive=False)

    def glob(self, pattern: str) -> Iterator["Remote"]:
        first, _, rest = pattern.partition("/")
        for entry in self.iterdir():
            if fnmatchcase(entry.name, first) and not (rest and entry.cached_stat):
                yield from entry.glob(rest) if rest else [entry]

    def rglob(self, name: str) -> Iterator["Remote"]:
        return (entry for entry in self._list(recursive=True) if fnmatchcase(entry.name, name))

    def read_bytes(self) -> bytes:
        with open_input(self) as file:
            return bytes(file.read())

    def read_text(self, encoding: str) -> str:
        return re.sub("\r\n?", "\n", self.read_bytes().decode(encoding))

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        """Do nothing, because in these stores writing a file creates its folders."""

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self.store.delete_file(self.key)
        except OSError:
            if not missing_ok or self.exists():
                raise

    def _list(self, recursive: bool) -> Iterator["Remote"]:
        """Yield the files and folders under this path. Each file carries its size and time from the listing."""
        for info in self.store.entries(self.key, recursive):
            entry = self / PurePosixPath(info.path).relative_to(self.key)
            yield replace(entry, cached_stat=_stat(info)) if info.is_file else entry


Location = Path | Remote


def _stat(info: "FileInfo") -> Stat:
    """Return a remote file's size and modification time, from pyarrow's `FileInfo`.

    The time is rounded down to whole seconds, since a store may give finer times in a listing than for one file.
    """
    return Stat(info.size or 0, (info.mtime_ns or 0) // 10**9 * 10**9)


def locate(path: str | os.PathLike[str] | Remote) -> Location:
    """Turn a user's path or URI into a local `Path`, or into a `Remote` for S3 or HDFS."""
    if isinstance(path, Remote):
        return path
    text = os.fspath(path)
    # file:/data, file:///data or file://localhost/data, but not a file on another host.
    if local := re.fullmatch(r"file:(?://localhost|//|(?!//))(/.*)", text, re.IGNORECASE):
        return LocalPath(unquote(local[1]))
    if uri := re.fullmatch(r"\s*(s3[an]?|hdfs):(/+)(.*)", text, re.IGNORECASE):
        return _parse_remote(uri[1].lower(), uri[2], uri[3].rstrip())
    if "://" in text:
        raise InputError(f"{text.partition('://')[0]}://… is not a local path or a file:///, s3:// or hdfs:// URI")
    try:
        return LocalPath(text).expanduser()
    except RuntimeError:
        raise InputError(f"{text}: no such user's home folder") from None


def _parse_remote(scheme: str, slashes: str, rest: str) -> Remote:
    """Parse the URI `scheme:` + `slashes` + `rest`."""
    host, _, path = rest.partition("/") if slashes == "//" else ("", "", rest)
    # Look for user:secret@host (a secret may contain a slash, but `:8020/` is a port), or for ?option=value.
    if re.search(r"^[^/]*(:(?!\d+/).*)?@|\?\w+=", rest):
        raise InputError(f"{scheme}://…: give credentials and options in the environment, not in the URI")
    if len(slashes) == 1 or not re.fullmatch(r"([\w.-]+(:\d{1,5})?)?" if scheme == "hdfs" else r"[\w.-]+", host):
        form = "hdfs://HOST:PORT/PATH or hdfs:///PATH" if scheme == "hdfs" else "s3://BUCKET/PATH"
        raise InputError(f"{scheme}:{slashes}{rest}: write it as {form}")
    return Remote(scheme if scheme == "hdfs" else "s3", host, PurePosixPath("/")) / path.lstrip("/")


def local_path(text: str, flag: str) -> Path:
    """Parse the value of a command-line flag that accepts only a local path."""
    if isinstance(path := locate(text), Remote):
        raise InputError(f"{flag} takes a local path, and {path} is not one")
    return path


def parse_out_folder(text: str, *resume_markers: str) -> Location:
    """Parse the value of `--out`, and check that it names a new or empty folder.

    A folder that contains one of `resume_markers` is accepted too, because it was left by an interrupted attempt.
    """
    if not text.strip():
        raise InputError("--out was given an empty path")
    out = locate(text).absolute()
    if out.is_file():
        raise InputError(f"--out {text} is a file: name a new or empty folder")
    names = [entry.name for entry in sorted_glob(out, "*")]
    if names and not set(resume_markers) & set(names):
        raise InputError(f"--out {text} already contains {names[0]!r}: name a new or empty folder")
    return out


def is_under(path: Location, folder: Location) -> bool:
    """Return whether `path` is the folder itself or lies anywhere inside it."""
    return isinstance(path, Path) == isinstance(folder, Path) and PurePosixPath(str(path)).is_relative_to(str(folder))


def relative_name(folder: Location, path: Location) -> str:
    """Return `path` relative to `folder`, with forward slashes."""
    return PurePosixPath(str(path)).relative_to(str(folder)).as_posix()


def is_uncommitted(folder: Location, file: Location) -> bool:
    """Return whether a file under `folder` is the output of an attempt at a Spark task that was never committed."""
    return SPARK_TEMPORARY in relative_name(folder, file).split("/")


def sorted_glob(folder: Location, pattern: str) -> list[Location]:
    """Return the entries of the folder that match the glob pattern, sorted by path."""
    entries: list[Location] = [*(LocalPath(folder) if isinstance(folder, Path) else folder).glob(pattern)]
    return sorted(entries, key=lambda path: str(path).split("/"))


def read_if_present(file: Location) -> str | None:
    """Return the text of a UTF-8 file, or None if there is no such file. Any other failure raises `OSError`."""
    if isinstance(file, Remote) and not file.exists():
        return None
    try:
        return file.read_text(encoding="utf-8")
    except (FileNotFoundError, NotADirectoryError):
        if isinstance(file, Remote) and file.exists():
            raise
        return None


def open_input(path: Location) -> "NativeFile":
    """Open a file to read its bytes, without decompressing them. The stream has `seek`, `tell` and `size`."""
    import pyarrow as pa

    return path.store.open_input(path.key) if isinstance(path, Remote) else pa.OSFile(os.fspath(path))


def open_output(path: Location) -> "NativeFile":
    """Open a file to write bytes, without compressing them. Missing folders are created."""
    import pyarrow as pa

    if isinstance(path, Remote):
        return path.store.open_output(path.key)
    path.parent.mkdir(parents=True, exist_ok=True)
    return pa.OSFile(os.fspath(path), "wb")


def free_disk(path: Location) -> int | None:
    """Return the free bytes on the disk of a local path, which need not exist yet. Return None for a remote one."""
    if not isinstance(path, Path):
        return None
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def is_locally_writable(path: Location) -> bool:
    """Return whether the path is local, and this process may write there. The path need not exist yet."""
    return isinstance(path, Path) and os.access(next(filter(Path.exists, (path, *path.parents))), os.W_OK)


def check_removable(path: Location) -> None:
    """Raise if the path is a symbolic link to a folder that is not empty.

    Deleting the link alone could leave data that must be purged, and deleting its target could lose a user's own files.
    """
    if isinstance(path, Path) and path.is_symlink() and any(path.glob("*")):
        raise InputError(f"oag does not delete through the symbolic link {path}: delete it and its target yourself")


def remove_tree(folder: Location) -> None:
    """Delete a folder and all that is in it, if it exists. A refusal is an error, since a takedown relies on this."""

    def raise_refusal(function: object, path: str, info: tuple[object, BaseException, object]) -> None:
        # Other errors come from a file that is gone already, or that another process is still writing.
        if getattr(info[1], "errno", None) in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EIO, errno.ESTALE):
            raise info[1]

    check_removable(folder)
    if isinstance(folder, Path):
        shutil.rmtree(folder, onerror=raise_refusal)
    elif folder.is_dir():
        with suppress(FileNotFoundError):
            folder.store.delete_folder(folder.key)


def remove_if_empty(folder: Location) -> None:
    """Delete a local folder if it is empty.

    A remote folder is left alone. It is only a prefix of names, so deleting it could delete another writer's new file.
    """
    if isinstance(folder, Path):
        with suppress(OSError):
            folder.rmdir()


def replace_text(path: Location, text: str) -> None:
    """Write a text file atomically, in UTF-8."""
    replace_bytes(path, text.encode())


def replace_bytes(path: Location, content: bytes, flush: bool = True) -> None:
    """Write a file atomically: a reader sees the old content or the new, never a part. `flush` syncs it to disk."""
    if isinstance(path, Remote):
        path.store.replace(path.key, content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if flush:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
