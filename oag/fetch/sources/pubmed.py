"""List PubMed's files: the yearly baseline and the daily updates to it, each with an MD5 checksum beside it.

A file's name has its year and number, as in `pubmed26n0001.xml.gz`. The updates continue the baseline's numbers, and a
new baseline replaces all the files of the year before.
"""

import re
from collections import defaultdict

from oag.fetch.client import Client
from oag.fetch.downloads import InconsistentRelease, RemoteFile, checksummed_files
from oag.fetch.settings import FetchSettings

FOLDERS = ("baseline", "updatefiles")
_LINK = re.compile(rb"""href=["']?(?:[^"'\s>]*/)?pubmed(\d\d)n(\d{4})\.xml\.gz["'\s>]""", re.IGNORECASE)


def list_files(client: Client, settings: FetchSettings) -> list[RemoteFile]:
    """Return the newest complete baseline and its updates, with their checksum files.

    Only the first update shows where a baseline ends. Until it appears, the baseline may still be being uploaded.
    """
    listings = [client.get(f"{settings.pubmed_url}/{folder}/", _numbers_by_year) for folder in FOLDERS]
    baseline, updates = listings
    if not (years := baseline.keys() & updates.keys()):
        raise InconsistentRelease(
            f"{settings.pubmed_url} has no baseline with updates of the same year, as when a new one is being published"
        )
    year = max(years)
    numbers = baseline[year] | updates[year]
    if missing := set(range(1, max(numbers))) - numbers:
        raise InconsistentRelease(f"{settings.pubmed_url} does not list {_file_name(year, min(missing))}")
    names = [
        f"{folder}/{_file_name(year, number)}"
        for folder, listing in zip(FOLDERS, listings, strict=True)
        for number in sorted(listing[year])
    ]
    pairs = client.map(lambda name: checksummed_files(client, name, f"{settings.pubmed_url}/{name}"), names)
    return [file for pair in pairs for file in pair]


def _numbers_by_year(index_page: bytes) -> dict[int, set[int]]:
    """Return the numbers of the data files that a folder's HTML index links to. All other links are ignored."""
    if b"</html>" not in index_page.lower():
        raise ValueError("the page is incomplete")
    numbers = defaultdict(set)
    for year, number in _LINK.findall(index_page):
        numbers[int(year)].add(int(number))
    return numbers


def _file_name(year: int, number: int) -> str:
    return f"pubmed{year:02}n{number:04}.xml.gz"
