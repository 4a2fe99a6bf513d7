"""Let DuckDB read S3 and HDFS through oag's own clients, so that it needs no extension and no settings."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from fsspec import AbstractFileSystem
from fsspec.utils import glob_translate

from oag.graph.lake.locations import locate, open_input, open_output, relative_name

if TYPE_CHECKING:
    from pyarrow import NativeFile

ESCAPED = r"\[([*?[])\]"
"""A glob character in brackets, which stands for itself."""


class RemoteFiles(AbstractFileSystem):
    """The file system to register with DuckDB. Its paths are whole URIs, in any bucket.

    fsspec's own wrapper of pyarrow serves only one region, and its `glob` and `exists` treat errors as missing files.
    """

    protocol = ("s3", "hdfs")
    cachable = False

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path

    def exists(self, path: str, **_: Any) -> bool:
        return locate(path).exists()

    def isdir(self, path: str) -> bool:
        return locate(path).is_dir()

    def isfile(self, path: str) -> bool:
        return locate(path).is_file()

    def size(self, path: str) -> int:
        return locate(path).stat().st_size

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(locate(path).stat().st_mtime_ns / 1e9, UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        """Return the files that match the pattern. Only the deepest folder without a wildcard is listed."""
        literal = re.split(r"[*?[]", re.sub(ESCAPED, "___", path))[0]
        if len(literal) == len(path):
            return list(filter(self.exists, [re.sub(ESCAPED, r"\1", path)]))
        start = literal.rindex("/") + 1
        folder, pattern = locate(re.sub(ESCAPED, r"\1", path[:start])), path[start:]
        matches = re.compile(glob_translate(pattern)).match
        entries = folder.rglob("*") if "/" in pattern or "**" in pattern else folder.glob("*")
        return sorted(str(entry) for entry in entries if matches(relative_name(folder, entry)) and not entry.is_dir())

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "NativeFile":
        return open_input(locate(path)) if mode == "rb" else open_output(locate(path))
