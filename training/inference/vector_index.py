"""Search a table of stored vectors by cosine, with Faiss.

A small table is searched exactly. A large one gets an inverted file index, which groups the vectors into clusters and
reads only the clusters nearest to a query. That index stays on disk, so its size is not limited by memory.
"""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import faiss
import numpy as np
import pyarrow.parquet as pq
from faiss.contrib.ondisk import merge_ondisk
from numpy.typing import NDArray

from oag.errors import InputError
from oag.graph.lake.locks import try_lock
from oag.progress import step, track

MAX_EXACT_VECTORS = 100_000
INDEX_FOLDER, INDEX_FILE, LISTS_FILE = "_index", "index.faiss", "lists.ivfdata"
VECTORS_PER_READ = 32_768
VECTORS_IN_MEMORY = 1_000_000
"""While it is built, the index is written to disk after this many vectors."""
SAMPLE_PER_CLUSTER = 50
TARGET_RECALL, RECALL_AT = 0.98, 10
"""A search reads as many clusters as the trial queries needed to find this share of their ten nearest vectors."""
Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]


class VectorIndex:
    """An index of the Parquet files in `folder`, whose columns are `paper_id` and `vector`.

    `trial_queries` returns typical queries. It is called only if an approximate index has to be built.
    """

    def __init__(self, folder: Path, trial_queries: Callable[[], Vectors]) -> None:
        files = sorted(folder.glob("part-*.parquet"))
        self._count = sum(pq.read_metadata(file).num_rows for file in files)
        if self._count <= MAX_EXACT_VECTORS:
            width = pq.read_schema(files[0]).field("vector").type.list_size
            self._index: Any = faiss.IndexIDMap(faiss.IndexFlatIP(width))
            for ids, vectors in _read(files):
                self._index.add_with_ids(vectors, ids)
            return
        if not (folder / INDEX_FOLDER).is_dir() and not os.access(folder, os.W_OK):
            self._scratch = TemporaryDirectory(prefix="oag-")  # The index lasts only as long as this object.
            folder = Path(self._scratch.name)
        if not (folder / INDEX_FOLDER).is_dir():
            _build_once(files, self._count, folder, trial_queries)
        try:
            flags = faiss.IO_FLAG_ONDISK_SAME_DIR | faiss.IO_FLAG_READ_ONLY
            with _without_stdout():
                self._index = faiss.read_index(str(folder / INDEX_FOLDER / INDEX_FILE), flags)
        except RuntimeError:
            raise InputError(f"{folder / INDEX_FOLDER} is damaged: remove it, and it will be built again") from None

    def search(self, queries: Vectors, count: int) -> tuple[Vectors, Ids]:
        """Return the cosines and ids of the `count` nearest vectors to each query. A missing result has the id -1."""
        options = None
        if self._count > MAX_EXACT_VECTORS:  # Read enough clusters to hold several times `count` vectors.
            options = faiss.SearchParametersIVF()
            options.nprobe = max(self._index.nprobe, 4 * count * self._index.nlist // self._count)
        cosines, ids = self._index.search(_unit(queries), count, params=options)
        return cosines, ids


@contextmanager
def _without_stdout() -> Iterator[None]:
    """Discard the messages that Faiss prints about an index on disk, which would corrupt a command's output."""
    libc, original = ctypes.CDLL(None), os.dup(1)
    libc.fflush(None)
    with Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), 1)
    try:
        yield
    finally:
        libc.fflush(None)
        os.dup2(original, 1)
        os.close(original)


def _unit(vectors: Vectors) -> Vectors:
    vectors = np.array(vectors, np.float32, order="C")
    faiss.normalize_L2(vectors)
    return vectors


def _read(files: Iterable[Path]) -> Iterator[tuple[Ids, Vectors]]:
    """Yield the ids and the unit vectors, in batches."""
    for file in files:
        for batch in pq.ParquetFile(file).iter_batches(VECTORS_PER_READ):
            yield batch["paper_id"].to_numpy(), _unit(np.asarray(batch["vector"].flatten()).reshape(len(batch), -1))


def _build_once(files: Sequence[Path], count: int, folder: Path, trial_queries: Callable[[], Vectors]) -> None:
    """Build the index in a temporary folder, and rename that when it is complete."""
    with (folder / ".lock").open("a") as lock:
        if not try_lock(lock):
            raise InputError(f"another command is writing {folder}")
        if not (folder / INDEX_FOLDER).is_dir():
            with step(f"indexing {count:,} vectors"), TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
                (built := Path(draft, INDEX_FOLDER)).mkdir()
                _build(files, count, built, _unit(trial_queries()))
                built.rename(folder / INDEX_FOLDER)


def _build(files: Sequence[Path], count: int, folder: Path, queries: Vectors) -> None:
    """Write the index to `folder`. One pass over the vectors fills it, and finds the queries' exact neighbours."""
    index, blocks = _train_clusters(files, count, queries.shape[1]), list[str]()
    exact = faiss.ResultHeap(len(queries), RECALL_AT, keep_max=True)

    def write_block() -> None:
        blocks.append(str(folder.parent / f"block-{len(blocks)}"))
        faiss.write_index(index, blocks[-1])
        index.reset()

    for ids, vectors in _read(track(files, "files", len(files))):
        index.add_with_ids(vectors, ids)
        cosines, rows = faiss.knn(queries, vectors, RECALL_AT, faiss.METRIC_INNER_PRODUCT)
        exact.add_result(cosines, ids[rows])
        if index.ntotal >= VECTORS_IN_MEMORY:
            write_block()
    if index.ntotal:
        write_block()
    with _without_stdout():
        merge_ondisk(index, blocks, str(folder / LISTS_FILE))
    exact.finalize()
    # A result counts if it is as near as the true tenth, so that equal vectors and rounding to 16 bits do not matter.
    needed, index.nprobe = exact.D[:, -1:] - 1e-4, 1
    while index.nprobe < index.nlist and (index.search(queries, RECALL_AT)[0] >= needed).mean() < TARGET_RECALL:
        index.nprobe = min(index.nlist, index.nprobe + max(1, index.nprobe // 4))
    faiss.write_index(index, str(folder / INDEX_FILE))


def _train_clusters(files: Sequence[Path], count: int, width: int) -> Any:
    """Return an empty index, whose clusters are fitted to a sample. The files divide the papers at random."""
    clusters, sample, size = int(2 * count**0.5), [], 0
    for _, vectors in _read(files):
        sample.append(vectors)
        if (size := size + len(vectors)) >= SAMPLE_PER_CLUSTER * clusters:
            break
    index: Any = faiss.index_factory(width, f"IVF{clusters},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1  # Faiss would print a warning of its own.
    index.train(np.concatenate(sample))
    return index
