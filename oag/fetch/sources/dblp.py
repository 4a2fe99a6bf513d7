"""List DBLP's dump: one XML file, which is replaced daily, with an MD5 checksum beside it.

`dblp.dtd` is not fetched, because the reader resolves the entities itself.
"""

from oag.fetch.client import Client
from oag.fetch.downloads import RemoteFile, checksummed_files
from oag.fetch.settings import FetchSettings

DUMP = "dblp.xml.gz"


def list_files(client: Client, settings: FetchSettings) -> list[RemoteFile]:
    """Return the dump and its checksum file."""
    return checksummed_files(client, DUMP, f"{settings.dblp_url}/{DUMP}")
