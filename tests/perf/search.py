"""The recall and speed of the approximate index, beside exact search: `python -m tests.perf.search --help`.

The queries are the titles of held-out papers. The index is measured on the snapshot's own vectors, and then on a larger
stand-in, since embedding a million papers takes hours on a CPU. Each vector of the stand-in is a real one plus a
smaller multiple of another, so it keeps the real topics without being a near copy of any.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import oag
from oag.training.evaluation.scores import standard_error
from oag.training.inference.snapshot_jobs import vector_table
from oag.training.inference.vector_index import VectorIndex

QUERIES, TRIAL_QUERIES, TOP, ROWS_PER_FILE, MIXED_SHARE = 500, 300, 10, 50_000, 0.7


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mix(vectors, count):
    """Return `count` vectors, each a random one of `vectors` plus `MIXED_SHARE` of another."""
    random, mixed = np.random.default_rng(0), np.empty((count, vectors.shape[1]), np.float32)
    for part in np.array_split(mixed, max(1, count // ROWS_PER_FILE)):
        first, second = random.integers(len(vectors), size=(2, len(part)))
        part[:] = unit(vectors[first] + MIXED_SHARE * vectors[second])
    return mixed


def timed(work):
    """Return the result of `work`, and its time in milliseconds."""
    started = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - started)


def measure(name, vectors, trials, queries):
    """Index the vectors, ask one query at a time, and print the recall and the times."""
    with TemporaryDirectory() as folder:
        for start in range(0, len(vectors), ROWS_PER_FILE):
            part = vectors[start : start + ROWS_PER_FILE]
            table = vector_table("paper_id", pa.array(start + np.arange(len(part))), part)
            pq.write_table(table, Path(folder, f"part-{start:010}.parquet"), use_dictionary=False, compression="none")
        index, building = timed(lambda: VectorIndex(Path(folder), lambda: trials))
        found, times = zip(*(timed(lambda row=row: index.search(row[None], TOP)[1][0]) for row in queries), strict=True)
    cosines, _ = faiss.knn(queries, vectors, TOP, faiss.METRIC_INNER_PRODUCT)
    # A result counts if it is as near as the true tenth, because the snapshot has papers with equal vectors.
    recalls = (np.einsum("qkd,qd->qk", vectors[np.array(found)], queries) >= cosines[:, -1:] - 1e-6).mean(1)
    exact = np.median([timed(lambda row=row: (vectors @ row).argpartition(-TOP))[1] for row in queries[:20]])
    print(
        f"{len(vectors):,} {name}: recall@{TOP} {recalls.mean():.3f} ({standard_error(recalls):.3f}); a query takes "
        f"{np.median(times):.1f} ms in the median and {np.percentile(times, 95):.1f} ms at the 95th percentile, "
        f"against {exact:.1f} ms for exact search in memory; indexing took {building / 1000:.0f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake")
    parser.add_argument("--embeddings", required=True, help="the --out of `oag model embed`, which is run if need be")
    parser.add_argument("--vectors", type=int, default=1_000_000, help="the size of the stand-in")
    args = parser.parse_args()
    model, folder = oag.load_model(args.lake), Path(args.embeddings, "papers")
    if not folder.exists():
        model.embed_snapshot(args.lake, args.embeddings)
    table = pa.concat_tables(map(pq.read_table, sorted(folder.glob("part-*.parquet"))))
    vectors = unit(np.asarray(table["vector"].combine_chunks().flatten()).reshape(len(table), -1))
    with oag.connect(args.lake) as db:
        drawn = db.execute("SELECT title FROM papers WHERE split = 'holdout' ORDER BY md5(title)")
        titles = unit(model.embed({"title": title} for (title,) in drawn.fetchmany(TRIAL_QUERIES + QUERIES)))
    trials, queries = titles[:TRIAL_QUERIES], titles[TRIAL_QUERIES:]
    measure("real vectors", vectors, trials, queries)
    measure("mixed vectors", mix(vectors, args.vectors), trials, queries)


if __name__ == "__main__":
    main()
