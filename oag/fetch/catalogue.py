"""Fetch one source by its name: lock its folder, get its newest release, and deliver it if it is new."""

from collections.abc import Callable, Collection
from pathlib import Path

from oag.fetch.client import Client
from oag.fetch.deliveries import Release, SourceFolder
from oag.fetch.mirror import mirror
from oag.fetch.settings import FetchSettings
from oag.fetch.sources import arxiv, dblp, openalex_api, openalex_snapshot, pubmed, ror
from oag.progress import format_count, info

FILE_LISTS = {
    "dblp": dblp.list_files,
    "ror": ror.list_files,
    "openalex": openalex_snapshot.list_files,
    "pubmed": pubmed.list_files,
}
"""The sources that publish files, each with the function that lists those of its current release."""


def fetch_source(
    source: str,
    landing: Path,
    settings: FetchSettings,
    needed_deliveries: Callable[[], Collection[str] | None],
    include_xpac: bool = False,
) -> Path | None:
    """Fetch the source into the landing folder. Return its new delivery, or None if nothing has changed.

    `needed_deliveries` returns the names of the deliveries that must not be deleted. If it returns None, because that
    is not known, none is deleted.
    """
    folder = SourceFolder(landing, source, settings.openalex_filter if source == "openalex" else "")

    def remove_old_deliveries() -> None:
        if (needed := needed_deliveries()) is not None:
            folder.remove_old_deliveries(settings.keep, needed)

    with folder.lock(), Client(settings) as client:
        folder.check_accepts_delivery()
        remove_old_deliveries()  # This comes first too, since the download may need the space.
        release = _newest_release(source, client, folder, settings, include_xpac)
        if folder.is_unchanged(release):
            folder.clear_work()
            info(f"  nothing has changed since {folder.latest}")
            return None
        reused = sum(folder.reusable(name, file.version) == file for name, file in release.files.items())
        delivery = folder.deliver(release)
        folder.clear_work()
        info(f"  delivered {format_count(len(release.files), 'file')}, {reused:,} of them unchanged")
        remove_old_deliveries()
        return delivery


def _newest_release(
    source: str, client: Client, folder: SourceFolder, settings: FetchSettings, include_xpac: bool
) -> Release:
    """Download what is new at the source, and return the files of its next delivery."""
    if source == "arxiv":
        return arxiv.harvest_records(client, folder, settings)
    if folder.selection:
        return openalex_api.harvest_works(client, folder, settings, include_xpac)
    return mirror(client, folder, lambda: FILE_LISTS[source](client, settings))
