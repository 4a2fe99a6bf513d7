"""Download one file: resume it after a cut connection or an interruption, and verify it before it counts as done."""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

from oag.errors import OagError
from oag.fetch.client import Client, StatusError, TransientError

CHUNK_BYTES = 2**20
UNENCODED = {"Accept-Encoding": "identity"}
"""Asks for the file's own bytes, to which sizes, ranges and checksums refer."""
_SAFE_NAME = re.compile(r"(?:[A-Za-z0-9][\w.=-]{0,199}/)*[A-Za-z0-9][\w=-]{0,99}\.[\w.=-]{1,99}", re.ASCII)
"""A relative path to a file with a suffix. No part starts with a dot, so it cannot lead out of a folder."""


class InconsistentRelease(OagError):
    """A source's files do not match its own list of them, as happens while it publishes a new release."""


@dataclass(frozen=True)
class RemoteFile:
    """A file of a source's current release."""

    name: str
    """Its path inside the delivery."""
    url: str = ""
    size: int | None = None
    md5: str = ""
    validator: str = ""
    """Its ETag, or else its time of modification."""
    content: bytes | None = None
    """The content of a small file that was read to list the release, such as a manifest."""

    def __post_init__(self) -> None:
        if not _SAFE_NAME.fullmatch(self.name):
            raise OagError(f"the server lists a file with the unsafe name {self.name[:200]!r}")

    @property
    def version(self) -> str:
        """A string that changes whenever the content does."""
        if self.content is not None:
            return hashlib.sha256(self.content).hexdigest()
        return self.md5 or f"{self.size} {self.validator}"


def checksummed_files(client: Client, name: str, url: str) -> list[RemoteFile]:
    """Return the file at `url` and the checksum file beside it, `URL.md5`, which is read now."""

    def parse(body: bytes) -> list[RemoteFile]:
        (md5,) = re.findall(r"\b[0-9a-f]{32}\b", body.decode().lower())
        return [RemoteFile(name, url, md5=md5), RemoteFile(f"{name}.md5", content=body)]

    return client.get(f"{url}.md5", parse)


def with_headers(client: Client, file: RemoteFile) -> RemoteFile:
    """Return the file with the size and validator that the server reports for it."""
    response = client.retry(file.url, lambda: client.send("HEAD", file.url, headers=UNENCODED))
    headers, _ = response.headers, response.content  # Reading the empty body frees the connection for reuse.
    length, etag = headers.get("Content-Length", ""), headers.get("ETag", "")
    size = int(length) if length.isdecimal() else file.size
    if file.size not in (None, size):
        raise InconsistentRelease(f"{file.url} has {size:,} bytes, but is listed with {file.size:,}")
    is_strong = etag and not etag.startswith("W/")  # `If-Range` accepts no weak ETag.
    return replace(file, size=size, validator=etag if is_strong else headers.get("Last-Modified", ""))


def partial_path(target: Path) -> Path:
    """Return where the bytes of `target` are kept until they are complete and verified."""
    return target.with_suffix(".part")


def bytes_received(target: Path) -> int:
    """Return how much of an unfinished download is on disk."""
    return partial.stat().st_size if (partial := partial_path(target)).exists() else 0


def download(client: Client, file: RemoteFile, target: Path, advance: Callable[[int], None]) -> None:
    """Store the verified file at `target`, and report each change in the number of bytes on disk to `advance`.

    `target` must be specific to the file's version, since bytes that an earlier attempt left are kept.
    """
    partial = partial_path(target)
    client.retry(file.url, lambda: _receive(client, file, partial, advance), lambda: bytes_received(target))
    if problem := _find_damage(client, file, partial):
        partial.unlink()
        raise InconsistentRelease(f"{file.url} {problem}")
    partial.replace(target)


def _receive(client: Client, file: RemoteFile, partial: Path, advance: Callable[[int], None]) -> None:
    """Send one request for the bytes that `partial` lacks, and append them. The server may send the whole file."""
    with partial.open("ab") as output:
        offset = output.tell()
        if file.size is not None and offset >= file.size:
            return
        headers = dict(UNENCODED)
        if offset and file.size:
            headers |= {"Range": f"bytes={offset}-"} | ({"If-Range": file.validator} if file.validator else {})
        try:
            response = client.send("GET", file.url, headers=headers)
        except StatusError as error:
            if error.status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            output.truncate(0)
            raise InconsistentRelease(f"{file.url} is shorter than it is listed") from None
        with response:
            if not response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
                output.truncate(0)
                output.seek(0)
                advance(-offset)
            # Some servers label a `.gz` file as gzip-encoded. It must be stored as it is.
            for chunk in response.raw.stream(CHUNK_BYTES, decode_content=False):
                client.check_stopped()
                advance(output.write(chunk))
                if file.size is not None and output.tell() > file.size:
                    return
        # A server may send less of a range than was asked for. Without a stated length, a cut looks like the end.
        may_have_more = "Content-Range" in response.headers or "Content-Length" not in response.headers
        if file.size and output.tell() < file.size and may_have_more:
            raise TransientError(f"{file.url} ended after {output.tell():,} of {file.size:,} bytes")
        output.flush()
        os.fsync(output.fileno())


def _find_damage(client: Client, file: RemoteFile, path: Path) -> str | None:
    """Describe how a download fails its checks, or return None. A file without an MD5 must be valid gzip."""
    if file.size not in (None, path.stat().st_size):
        return f"does not have the {file.size:,} bytes that are listed"
    if file.md5:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
        return None if digest.hexdigest() == file.md5 else "does not match its MD5 checksum"
    try:
        with gzip.open(path) as text:
            while text.read(16 * CHUNK_BYTES):
                client.check_stopped()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return "does not match its gzip checksum"
    return None
