"""Store the pages of an API as they arrive, with the position from which an interrupted fetch continues."""

import gzip
import hashlib
import time
from collections.abc import Iterator

from oag.fetch.deliveries import SourceFolder, StoredFile
from oag.graph.lake.layout import Json, read_manifest, write_manifest
from oag.graph.lake.locations import remove_tree, replace_bytes
from oag.progress import format_count, info


class Harvest:
    """The pages that have been received for one query.

    Pages that an earlier fetch left are kept if they belong to the same `query`, and if that fetch began less than
    `max_age_seconds` ago.
    """

    def __init__(self, folder: SourceFolder, query: Json, max_age_seconds: float = float("inf")) -> None:
        self._folder, self._file = folder, folder.pages / "harvest.json"
        saved = read_manifest(self._file)
        if not (
            saved
            and saved["query"] == query
            and time.time() - saved["started"] < max_age_seconds
            and all((folder.pages / name).exists() for name in saved["pages"])
        ):
            self.discard()
            saved = {"query": query, "started": time.time(), "pages": {}, "position": {}}
        elif saved["pages"]:
            info(f"  continuing after {format_count(len(saved['pages']), 'page')}")
        self._saved: Json = saved

    def __len__(self) -> int:
        return len(self._saved["pages"])

    @property
    def position(self) -> Json:
        """What the source last gave to `advance`, such as its cursor. It is empty at the start."""
        return dict(self._saved["position"])

    def add_page(self, name: str, text: bytes) -> None:
        """Store a page, compressed. It is part of the harvest once `advance` has been called."""
        self._folder.check_free_disk(len(text))
        replace_bytes(self._folder.pages / name, gzip.compress(text, compresslevel=6, mtime=0))
        self._saved["pages"][name] = hashlib.sha256(text).hexdigest()

    def advance(self, position: Json) -> None:
        """Record the pages so far, and the position after them."""
        self._saved["position"] = position
        write_manifest(self._file, self._saved)

    def texts(self) -> Iterator[bytes]:
        """Yield the text of each page."""
        return (gzip.decompress((self._folder.pages / name).read_bytes()) for name in self._saved["pages"])

    def files(self) -> dict[str, StoredFile]:
        """Return the file of each page. If the latest delivery has the same page, that file is used."""
        return {
            name: self._folder.reusable(name, version) or StoredFile(self._folder.pages / name, version)
            for name, version in self._saved["pages"].items()
        }

    def discard(self) -> None:
        """Delete the pages, so that the next fetch starts from the first."""
        remove_tree(self._folder.pages)
