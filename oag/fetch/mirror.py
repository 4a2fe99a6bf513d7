"""Copy one consistent release of a source that lists its files, downloading only those that have changed."""

import hashlib
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

from oag.fetch.client import Client, StatusError
from oag.fetch.deliveries import Release, SourceFolder, StoredFile
from oag.fetch.downloads import InconsistentRelease, RemoteFile, bytes_received, download, with_headers
from oag.graph.lake.locations import replace_bytes
from oag.progress import format_count, format_duration, format_size, info, step, track_bytes

ATTEMPTS = 3
SECONDS_BETWEEN_ATTEMPTS = 20


def mirror(client: Client, folder: SourceFolder, list_files: Callable[[], Sequence[RemoteFile]]) -> Release:
    """Return local copies of the files that `list_files` names.

    Sources replace their files in place, so the list is read again after the download. If it has changed, or a file
    does not match it, the work is repeated. The files that are still current are kept.
    """
    for _ in range(ATTEMPTS - 1):
        try:
            return _copy_release(client, folder, list_files)
        except InconsistentRelease as error:
            info(f"  {error}; trying again in {format_duration(SECONDS_BETWEEN_ATTEMPTS)}")
            client.wait(SECONDS_BETWEEN_ATTEMPTS)
    return _copy_release(client, folder, list_files)


def _copy_release(client: Client, folder: SourceFolder, list_files: Callable[[], Sequence[RemoteFile]]) -> Release:
    """Make one attempt at `mirror`. Raise `InconsistentRelease` if the source changed in the meantime."""
    try:
        with step("listing the files"):
            files = list_files()
        stored = {file.name: folder.reusable(file.name, file.version) or _in_downloads(folder, file) for file in files}
        if folder.is_unchanged(Release(stored)):
            return Release(stored)
        _download_missing(client, folder, files, stored)
        with step("checking that the release has not changed"):
            if list_files() != files:
                raise InconsistentRelease("the source changed its files during the download")
    except StatusError as error:
        raise InconsistentRelease(str(error)) if error.status == HTTPStatus.NOT_FOUND else error from None
    return Release(stored)


def _in_downloads(folder: SourceFolder, file: RemoteFile) -> StoredFile:
    """Return where a download is kept. Each version has its own name, so bytes of two versions are never joined."""
    key = hashlib.sha256(f"{file.name} {file.version}".encode()).hexdigest()
    return StoredFile(folder.downloads / key, file.version)


def _download_missing(
    client: Client, folder: SourceFolder, files: Sequence[RemoteFile], stored: dict[str, StoredFile]
) -> None:
    """Download each file that is not yet at its place in `stored`, after checking that the disk has room."""
    paths: dict[str, Path] = {name: file.path for name, file in stored.items()}
    folder.downloads.mkdir(parents=True, exist_ok=True)
    wanted = set(paths.values())
    for path in folder.downloads.iterdir():  # An interrupted fetch may have left files of an older release.
        if path.with_suffix("") not in wanted:
            path.unlink()
    missing = [file for file in files if not paths[file.name].exists()]
    remote = [file for file in missing if file.content is None]
    remote = client.map(lambda file: with_headers(client, file) if file.size is None else file, remote)
    remaining = sum(max(0, (file.size or 0) - bytes_received(paths[file.name])) for file in remote)
    folder.check_free_disk(remaining, stored.values())
    for file in missing:
        if file.content is not None:
            replace_bytes(paths[file.name], file.content)
    label = f"downloading {format_count(len(remote), 'file')}"
    info(f"  {label}, {format_size(remaining)}")
    with track_bytes(label, remaining) as advance:
        client.map(lambda file: download(client, file, paths[file.name], advance), remote)
