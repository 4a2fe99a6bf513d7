"""The operations that oag needs of a remote store. The modules `s3` and `hdfs` implement them with pyarrow."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileInfo


class Store(ABC):
    """An S3 bucket or an HDFS name node. A `key` is a path in the form that pyarrow expects.

    A store reports a file as missing only if its server has said so. Any failure raises an error.
    """

    @abstractmethod
    def info(self, key: str) -> "FileInfo | None":
        """Describe the file or folder, or return None if there is none."""

    @abstractmethod
    def entries(self, key: str, recursive: bool = False) -> list["FileInfo"]:
        """List the folder. A key that is not a folder has no entries."""

    @abstractmethod
    def open_input(self, key: str) -> "NativeFile":
        """Open a file to read its bytes, or raise `FileNotFoundError`."""

    @abstractmethod
    def open_output(self, key: str) -> "NativeFile":
        """Open a file to write bytes. Missing folders are created."""

    @abstractmethod
    def replace(self, key: str, content: bytes) -> None:
        """Write a file atomically: a reader sees the old content or the new, even if the writer dies."""

    @abstractmethod
    def move(self, source: str, key: str) -> None:
        """Replace the file `key` by the file `source`, as atomically as `replace` does."""

    @abstractmethod
    def delete_file(self, key: str) -> None:
        """Delete a file that exists."""

    @abstractmethod
    def delete_folder(self, key: str) -> None:
        """Delete a folder that exists, and all that is in it."""
