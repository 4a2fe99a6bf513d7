"""Hold the snapshot that is being served, and switch to the lake's current one whenever that changes."""

import threading
from dataclasses import dataclass
from pathlib import Path

import duckdb

from oag.curation.decisions import DecisionLog
from oag.graph.lake.layout import Lake, Snapshot
from oag.labelling.batches import LabelStore
from oag.progress import info
from oag.web.index.building import ensure_index, index_version
from oag.web.index.reading import Index
from oag.web.models import SnapshotInfo, Summary
from oag.web.queries.overview import describe_snapshot, find_leaders
from oag.web.queries.similar import PaperVectors

POLL_SECONDS, REMOTE_POLL_SECONDS, RETRY_SECONDS = 1, 15, 60


@dataclass(frozen=True)
class ServedSnapshot:
    """One snapshot, ready to be served. A request keeps the same one from its start to its end."""

    snapshot: Snapshot
    version: str
    index: Index
    info: SnapshotInfo
    leaders: dict[str, list[Summary]]
    vectors: PaperVectors


class Site:
    """A lake as the web application sees it. Creating it indexes the current snapshot, if no server has before."""

    def __init__(self, lake: Lake) -> None:
        self.lake, self.decisions, self.labels = lake, DecisionLog(lake), LabelStore(lake)
        self.notice = ""
        """A line for the top of every page, while the lake's current snapshot is not the one that is served."""
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self.graph = self._open(lake.published())

    def __enter__(self) -> "Site":
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()
        self.graph.vectors.close()

    def _open(self, snapshot: Snapshot) -> ServedSnapshot:
        version = index_version(snapshot)
        try:
            index = Index(file := ensure_index(self.lake, snapshot, self._stopping))
        except duckdb.Error:  # The file is damaged, for example by a copy of the lake that was cut short.
            file.unlink()
            index = Index(ensure_index(self.lake, snapshot, self._stopping))
        about = describe_snapshot(index, snapshot)
        vectors = PaperVectors(self.lake, snapshot, about.counts["paper"])
        return ServedSnapshot(snapshot, version, index, about, find_leaders(index), vectors)

    def refresh(self) -> None:
        """Serve the lake's current snapshot. The old one is served until the new one has been indexed."""
        if index_version(snapshot := self.lake.published()) != self.graph.version:
            self.notice = f"Snapshot {snapshot.name} is being indexed, and will appear here when it is ready."
            old, self.graph = self.graph, self._open(snapshot)
            old.vectors.close()
            info(f"Serving snapshot {snapshot.name}")
        self.notice = ""

    def _watch(self) -> None:
        seconds = usual = POLL_SECONDS if isinstance(self.lake.root, Path) else REMOTE_POLL_SECONDS
        while not self._stopping.wait(seconds):
            try:
                self.refresh()
                seconds = usual
            except Exception as error:  # Whatever went wrong, a later snapshot must still be picked up.
                if not self._stopping.is_set():
                    info(f"oag: {error}")
                self.notice = "The lake's current snapshot could not be opened, so this one may be out of date."
                seconds = min(2 * seconds, RETRY_SECONDS)
