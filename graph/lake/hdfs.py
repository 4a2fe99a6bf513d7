"""Read and write HDFS through pyarrow, which needs two precautions.

- pyarrow reports a file as missing after any error. So a file counts as missing only if a listing lacks it.
- pyarrow replaces a file by deleting it and then renaming another. So the new content first gets a *pending* name,
  `.NAME.RANDOM.pending`, and a reader that does not find `NAME` reads the pending file.
"""

import posixpath
import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING
from uuid import uuid4

from oag.errors import InputError, one_line
from oag.graph.lake.stores import Store

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileInfo, FileSystem

PENDING = re.compile(r"(.*/)\.([^/]+)\.[0-9a-f]{32}\.pending")


@cache
def open_name_node(address: str) -> "NameNode":
    """Connect to the name node at `HOST:PORT`, or to the default one if the address is empty."""
    from pyarrow.fs import HadoopFileSystem

    host, _, port = address.partition(":")
    try:
        return NameNode(HadoopFileSystem(f"hdfs://{host}" if host else "default", int(port or 0)))
    except OSError as error:
        if re.search("libhdfs|libjvm", str(error)):
            advice = "set HADOOP_HOME, JAVA_HOME and CLASSPATH for it"
            raise InputError(f"hdfs://{address} needs Hadoop's libhdfs: {advice}") from None
        raise OSError(f"hdfs://{address} cannot be reached: {one_line(error)}") from None


class NameNode(Store):
    """An HDFS file system."""

    def __init__(self, client: "FileSystem") -> None:
        self._client = client

    def info(self, key: str) -> "FileInfo | None":
        if (info := self._client.get_file_info(key)).type.name != "NotFound":
            return info
        if key == "/":
            raise OSError("HDFS cannot be reached: the name node does not describe its root folder")
        return next((entry for entry in self.entries(posixpath.dirname(key)) if entry.path == key), None)

    def entries(self, key: str, recursive: bool = False) -> list["FileInfo"]:
        from pyarrow.fs import FileInfo

        stored = self._list(key, recursive)
        entries = {entry.path: entry for entry in stored if not _target(entry)}
        for entry in stored:
            if target := _target(entry):
                entries.setdefault(target, FileInfo(target, entry.type, mtime_ns=entry.mtime_ns, size=entry.size))
        return list(entries.values())

    def open_input(self, key: str) -> "NativeFile":
        with suppress(FileNotFoundError):
            return self._client.open_input_file(key)
        for pending in self._pending_files(key):
            with suppress(FileNotFoundError):
                return self._client.open_input_file(pending)
        return self._client.open_input_file(key)  # The writer may have renamed the pending file meanwhile.

    def open_output(self, key: str) -> "NativeFile":
        return self._client.open_output_stream(key, compression=None)

    def replace(self, key: str, content: bytes) -> None:
        with self.open_output(draft := _hidden_name(key)) as stream:
            stream.write(content)
        self.move(draft, key)

    def move(self, source: str, key: str) -> None:
        self._client.move(source, pending := f"{_hidden_name(key)}.pending")
        self._client.move(pending, key)

    def delete_file(self, key: str) -> None:
        pending_files = self._pending_files(key)
        for pending in reversed(pending_files):
            self._client.delete_file(pending)
        if not pending_files or self.info(key):
            self._client.delete_file(key)

    def delete_folder(self, key: str) -> None:
        self._client.delete_dir(key)

    def _list(self, key: str, recursive: bool = False) -> list["FileInfo"]:
        """List a folder as it is stored, with the newest entry first."""
        from pyarrow.fs import FileSelector

        if (info := self.info(key)) is None or info.is_file:
            return []
        entries = self._client.get_file_info(FileSelector(key, recursive=recursive))
        return sorted(entries, key=lambda entry: -(entry.mtime_ns or 0))

    def _pending_files(self, key: str) -> list[str]:
        """Return the pending files that are to replace `key`, newest first. A writer that died may have left some."""
        return [entry.path for entry in self._list(posixpath.dirname(key)) if _target(entry) == key]


def _hidden_name(key: str) -> str:
    """Return an unused path beside `key`, which Parquet readers skip."""
    folder, name = posixpath.split(key)
    return posixpath.join(folder, f".{name}.{uuid4().hex}")


def _target(entry: "FileInfo") -> str | None:
    """Return the path that a pending file is to replace, or None for any other entry."""
    match = PENDING.fullmatch(entry.path)
    return match[1] + match[2] if match else None
