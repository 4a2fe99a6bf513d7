"""List the files of OpenAlex's snapshot that oag reads, in its JSON Lines format.

Each release replaces the bucket's files in place, and writes the manifest last. The manifest has sizes but no
checksums, and a file can change without a change of size. So each file's ETag is requested too.
"""

import json
from functools import partial
from http import HTTPStatus

from oag.fetch.client import Client, StatusError
from oag.fetch.downloads import RemoteFile, with_headers
from oag.fetch.settings import FetchSettings

MANIFEST = "manifest.json"
ENTITIES = ("works", "concepts", "institutions", "sources", "funders")
"""The folders that are fetched. `authors` is not, because each work has all that oag needs about its authors."""
ID_LISTS = (
    "works/deleted_ids.csv.gz",
    "works/merged_ids.csv.gz",
    "authors/merged_ids.csv.gz",
    "sources/merged_ids.csv.gz",
)
"""The lists of deleted and merged ids. The manifest does not name them, and older releases lack some."""


def list_files(client: Client, settings: FetchSettings) -> list[RemoteFile]:
    """Return the manifest, the data files of `ENTITIES`, and the lists of ids that the release has."""
    base = settings.openalex_url
    manifest, *parts = client.get(f"{base}/{MANIFEST}", partial(_parse_manifest, base))
    id_lists = client.map(partial(_if_present, client), (RemoteFile(name, f"{base}/{name}") for name in ID_LISTS))
    return [manifest, *client.map(partial(with_headers, client), parts), *filter(None, id_lists)]


def _parse_manifest(base: str, body: bytes) -> list[RemoteFile]:
    """Return the manifest itself, and then the files that it lists. Their addresses are all under `base`."""
    parts = {}
    for entity in json.loads(body)["entities"]:
        for entry in entity["files"]:
            name = entry["url"].split("/jsonl/", 1)[1]
            file = RemoteFile(name, f"{base}/{name}", int(entry["meta"]["content_length"]))
            if name.partition("/")[0] in ENTITIES:
                parts[name] = file
    if not any(name.startswith("works/") for name in parts):
        raise ValueError("the manifest lists no works")
    return [RemoteFile(MANIFEST, content=body), *parts.values()]


def _if_present(client: Client, file: RemoteFile) -> RemoteFile | None:
    """Return the file with its size and ETag, or None if the server does not have it."""
    try:
        return with_headers(client, file)
    except StatusError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise
