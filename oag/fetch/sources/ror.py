"""List ROR's dump: a zip file in the newest version of one record on Zenodo."""

import json

from oag.fetch.client import Client
from oag.fetch.downloads import RemoteFile
from oag.fetch.settings import FetchSettings

CONCEPT_RECORD = 6347574
"""The record that stands for all versions of the dump. Zenodo redirects it to the newest."""


def list_files(client: Client, settings: FetchSettings) -> list[RemoteFile]:
    """Return the zip file of the newest release, with the size and MD5 that Zenodo gives for it."""

    def parse(body: bytes) -> list[RemoteFile]:
        record = json.loads(body)
        *_, file = (file for file in record["files"] if file["key"].endswith(".zip"))
        _, md5 = file["checksum"].lower().split("md5:")
        # The address is built from the setting, and not taken from the record's links, so that a mirror is respected.
        url = f"{settings.ror_url}/{int(record['id'])}/files/{file['key']}/content"
        return [RemoteFile(file["key"], url, int(file["size"]), md5)]

    return client.get(f"{settings.ror_url}/{CONCEPT_RECORD}", parse)
