"""Find similar papers from the vectors that a model has left in the lake. The server itself never loads a model."""

import subprocess
import sys
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds

from oag.graph.lake.layout import MANIFEST, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import sorted_glob
from oag.graph.lake.models import model_for_snapshot
from oag.training.inference.snapshots import snapshot_identity
from oag.training.inference.vector_index import INDEX_FOLDER, MAX_EXACT_VECTORS, VectorIndex
from oag.web.index.reading import Index
from oag.web.models import Entity, Summary
from oag.web.queries.summaries import listed_ids, summaries

PAPERS_SHOWN = 20
MAX_EMBEDDED_PAPERS = 200_000
"""A visitor's request starts the embedding of a snapshot up to this size. A larger one is left to the operator."""


@dataclass(frozen=True)
class SimilarPapers:
    """The papers whose vectors are nearest to a paper's, or the reason why there are none."""

    papers: list[Summary]
    cosines: list[float]
    message: str = ""
    is_pending: bool = False
    """Whether the vectors are being computed, so that it is worth asking again."""


class PaperVectors:
    """One snapshot's vectors. The first request has `oag model similar` compute them, in a process of its own."""

    def __init__(self, lake: Lake, snapshot: Snapshot, n_papers: int) -> None:
        self._lake, self._snapshot, self._n_papers = lake, snapshot, n_papers
        self._lock = threading.Lock()
        self._jobs: dict[str, subprocess.Popen[bytes]] = {}
        """The process that was started for each model."""
        self._loaded: tuple[Path, VectorIndex] | None = None

    def similar(self, index: Index, paper: Entity) -> SimilarPapers:
        """Return the nearest papers, without the paper's other versions."""
        with self._lock:
            if not isinstance(loaded := self._load(paper.id), tuple):
                return loaded
        folder, vectors = loaded
        files = ds.dataset(list(map(str, sorted(folder.glob("part-*.parquet")))))
        own = files.to_table(["vector"], filter=ds.field("paper_id") == paper.id)["vector"].to_pylist()
        excluded = {-1, paper.id, *listed_ids(index, paper, "versions").items}
        cosines, ids = vectors.search(np.array(own, np.float32), PAPERS_SHOWN + len(excluded))
        nearest = {int(i): float(cosine) for i, cosine in zip(ids[0], cosines[0], strict=True) if i not in excluded}
        found = summaries(index, shown := list(nearest)[:PAPERS_SHOWN])
        return SimilarPapers([found[number] for number in shown], [nearest[number] for number in shown])

    def _load(self, paper_id: int) -> tuple[Path, VectorIndex] | SimilarPapers:
        """Return the newest vectors and their folder, or else the answer that says why there are none."""
        model = model_for_snapshot(self._lake, self._snapshot.name)
        name = model["model"] if model else self._lake.current_model_name()
        if name and name not in self._jobs and self._n_papers <= MAX_EMBEDDED_PAPERS and find_spec("torch"):
            self._jobs[name] = self._start_embedding(name, paper_id)
        if folder := self._newest_folder():
            if not self._loaded or self._loaded[0] != folder:
                self._loaded = folder, VectorIndex(folder, trial_queries=lambda: np.zeros((0, 0), np.float32))
            return self._loaded
        if any(job.poll() is None for job in self._jobs.values()):
            return SimilarPapers([], [], "The model is reading the papers. This is done once for each snapshot.", True)
        if not name:
            return SimilarPapers([], [], "This lake has no model yet. `oag pretrain` trains one.")
        advice = f"`oag model similar --lake LAKE --paper {paper_id}` computes them, and needs the extra `train`."
        if name in self._jobs:
            advice = "They could not be computed, and the server's log says why."
        return SimilarPapers([], [], f"The lake has a model, but no vectors of this snapshot's papers. {advice}")

    def _start_embedding(self, model: str, paper_id: int) -> subprocess.Popen[bytes]:
        """Start a search for one paper, which leaves the model's vectors and their index in the lake."""
        lake, snapshot = self._lake, self._snapshot.name
        flags = [f"--lake={lake.root}", f"--snapshot={snapshot}", f"--model={lake.model(model)}", f"--paper={paper_id}"]
        command = [sys.executable, "-m", "oag", "model", "similar", *flags]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def _newest_folder(self) -> Path | None:
        """Return the newest local folder of this snapshot's vectors that is ready to be searched."""
        manifests = sorted_glob(self._lake.vectors(self._snapshot.name), f"*/papers/_{MANIFEST}")
        for file in sorted(manifests, key=lambda file: -file.stat().st_mtime_ns):
            job = read_manifest(file) or {}
            if not isinstance(file, Path) or not job.get("finished"):
                continue
            is_indexed = job["inputs"] <= MAX_EXACT_VECTORS or (file.parent / INDEX_FOLDER).is_dir()
            if is_indexed and job["snapshot"] == snapshot_identity(self._snapshot):
                return file.parent
        return None

    def close(self) -> None:
        """Stop any embedding. It resumes when it is next started."""
        for job in self._jobs.values():
            job.terminate()
            job.wait()
