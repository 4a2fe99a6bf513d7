"""Read and write S3 buckets through pyarrow. The usual AWS environment variables and files configure the client."""

import errno
import os
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from oag.errors import InputError, one_line
from oag.graph.lake.stores import Store

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileInfo, FileSystem

T = TypeVar("T")
CREDENTIAL_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
PROFILE_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
"""The variable that names each file of profiles, and the file's default path."""
# pyarrow gives the cause of an error only in its message.
REFUSED = re.compile(r"AWS Error (\w*(ACCESS|SIGNATURE|TOKEN)|UNKNOWN \(HTTP status 40[013]\))")
OTHER_REGION = re.compile(r"the bucket is located in '([\w-]+)'")

BUCKETS: dict[str, "Bucket"] = {}
"""The buckets that this process has used, by name."""


def s3_endpoint() -> str | None:
    """Return the address of the S3-compatible server that the environment names, or None for AWS itself."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    """Return the AWS region that the environment names, if any."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def open_bucket(name: str) -> "Bucket":
    """Return this process's client of the bucket."""
    return BUCKETS.get(name) or BUCKETS.setdefault(name, Bucket(name))


def has_credentials() -> bool:
    """Return whether a variable or a profile gives credentials. This does not ask the instance metadata service."""
    for variable, default in PROFILE_FILES.items():
        with suppress(OSError, RuntimeError):  # The user may have no such file, or no home folder.
            profiles = Path(os.environ.get(variable) or default).expanduser().read_bytes()
            if re.search(b"aws_access_key_id|credential_process|role_arn|sso_|login_session", profiles):
                return True
    return any(map(os.environ.get, CREDENTIAL_VARIABLES))


class Bucket(Store):
    """An S3 bucket in any region, which may be public, or accessible only under one prefix.

    Writes are always signed. A read that is refused is tried again in the other way, signed or anonymous, because a
    public bucket may refuse signed requests. Without credentials, reads are anonymous at first, since a signed request
    would wait for the instance metadata service, which most machines lack.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.region = s3_region()
        """The environment's region, until the server names another."""
        self.is_public = False
        """Whether the last request that succeeded was anonymous."""
        self._tries_anonymous_first = not has_credentials()
        self._clients: dict[bool, FileSystem] = {}

    def info(self, key: str) -> "FileInfo | None":
        return self._read(key, lambda client: _file_info(client, key))

    def entries(self, key: str, recursive: bool = False) -> list["FileInfo"]:
        return self._read(key, lambda client: _list(client, key, recursive))

    def open_input(self, key: str) -> "NativeFile":
        def open_file(client: "FileSystem") -> "NativeFile":
            try:
                return client.open_input_file(key)
            except OSError as error:
                if REFUSED.search(str(error)) and _file_info(client, key) is None:
                    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"s3://{key}") from None
                raise

        return self._read(key, open_file)

    def open_output(self, key: str) -> "NativeFile":
        return self._request(key, lambda client: client.open_output_stream(key, compression=None))

    def replace(self, key: str, content: bytes) -> None:
        def upload(client: "FileSystem") -> None:  # An upload is atomic.
            with client.open_output_stream(key, compression=None) as stream:
                stream.write(content)

        self._request(key, upload)

    def move(self, source: str, key: str) -> None:
        self._request(key, lambda client: client.move(source, key))

    def delete_file(self, key: str) -> None:
        self._request(key, lambda client: client.delete_file(key))

    def delete_folder(self, key: str) -> None:
        try:
            self._request(key, lambda client: client.delete_dir(key))
        except PermissionError:  # pyarrow first asks for a file of that name, which may be outside the prefix.
            for entry in self.entries(key):
                (self.delete_file if entry.is_file else self.delete_folder)(entry.path)

    def _read(self, key: str, operation: Callable[["FileSystem"], T]) -> T:
        """Run a read in the way that last worked, signed or anonymous, and in the other way if it is refused."""
        anonymous = self._tries_anonymous_first
        try:
            return self._request(key, operation, anonymous)
        except PermissionError as refusal:
            with suppress(PermissionError):
                return self._request(key, operation, not anonymous)
            raise refusal

    def _request(self, key: str, operation: Callable[["FileSystem"], T], anonymous: bool = False) -> T:
        """Run an operation on `key`, and turn pyarrow's errors into errors that say what to do."""
        try:
            result = operation(self._client(key, anonymous))
        except FileNotFoundError:
            raise
        except OSError as error:
            if "AWS Error NO_SUCH_BUCKET" in str(error):
                where = f" at {endpoint}" if (endpoint := s3_endpoint()) else ""
                raise InputError(f"s3://{self.name}: there is no such bucket{where}") from None
            if REFUSED.search(str(error)):
                advice = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role, and what they may access"
                raise PermissionError(f"s3://{self.name} refuses access to s3://{key}: {advice}") from None
            raise OSError(f"s3://{self.name} cannot be reached: {one_line(error)}") from None
        self.is_public = self._tries_anonymous_first = anonymous
        return result

    def _client(self, key: str, anonymous: bool) -> "FileSystem":
        """Return the signing or the anonymous client. The first use asks about `key`, to learn the bucket's region.

        pyarrow does not follow a redirect to another region, and only `get_file_info` reports where it leads.
        """
        if anonymous not in self._clients:
            client = self._connect(anonymous)
            try:
                client.get_file_info(key)
            except OSError as error:
                if other := OTHER_REGION.search(str(error)):
                    self.region = other[1]
                    client = self._connect(anonymous)
                elif not REFUSED.search(str(error)):
                    raise
            self._clients[anonymous] = client
        return self._clients[anonymous]

    def _connect(self, anonymous: bool) -> "FileSystem":
        from pyarrow import fs

        endpoint = s3_endpoint()
        self.region = self.region or ("us-east-1" if endpoint else fs.resolve_s3_region(self.name))
        options = {"allow_delayed_open": True, "connect_timeout": 10, "request_timeout": 60}
        return fs.S3FileSystem(anonymous=anonymous, region=self.region, endpoint_override=endpoint, **options)


def _list(client: "FileSystem", key: str, recursive: bool = False) -> list["FileInfo"]:
    """List a folder. pyarrow's `allow_not_found` is not used, because it would also hide a missing bucket."""
    from pyarrow.fs import FileSelector

    try:
        return list(client.get_file_info(FileSelector(key, recursive=recursive)))
    except FileNotFoundError:
        return []


def _file_info(client: "FileSystem", key: str) -> "FileInfo | None":
    """Describe a file or folder, or return None if a listing shows that there is none.

    Credentials for one prefix are refused when they ask about the prefix itself, and may be refused when they ask about
    a missing file under it. Listings answer both questions.
    """
    from pyarrow.fs import FileInfo, FileType

    folder = FileInfo(key, FileType.Directory)
    try:
        info = client.get_file_info(key)
    except OSError as error:
        if not REFUSED.search(str(error)):
            raise
    else:
        return info if info.type != FileType.NotFound else folder if _list(client, key) else None
    if _list(client, key) or "/" not in key:
        return folder
    try:
        return next((entry for entry in _list(client, posixpath.dirname(key)) if entry.path == key), None)
    except OSError as error:
        if not REFUSED.search(str(error)):
            raise
    return folder  # The credentials' prefix counts as a folder even while it is empty, as a bucket does.
