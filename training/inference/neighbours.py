"""Find a snapshot's nearest papers to a query paper, by an exact scan of the stored vectors."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.nn import functional as F

from oag.errors import InputError
from oag.graph.duckdb.connection import fetch_dicts
from oag.graph.duckdb.text import alphanumeric
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, read_manifest
from oag.training.inference.options import Row, check_range, parse_papers
from oag.training.inference.predictor import Predictor, Vectors, chunks
from oag.training.inference.snapshots import Database, SnapshotPaper, open_snapshot, snapshot_identity

QUERIES_PER_SCAN = 1024
VECTORS_PER_READ = 8192
MAX_NEIGHBOURS = 1000
EXTRA_NEIGHBOURS = 20
"""The scan fetches this many more papers than were asked for, because other versions of a paper are dropped."""


class VectorIndex:
    """The stored vectors of a snapshot's papers. It refuses vectors from another model or another snapshot."""

    def __init__(self, predictor: Predictor, snapshot: Snapshot, embeddings: Path) -> None:
        self.predictor, self.snapshot, self._folder = predictor, snapshot, embeddings / "papers"
        manifest = read_manifest(self._folder / f"_{MANIFEST}")
        if not manifest or not manifest.get("finished"):
            raise InputError(f"{embeddings} has no finished vectors: run `oag model embed --out {embeddings}`")
        if manifest["model"] != predictor.fingerprint:
            raise InputError(f"{embeddings} contains the vectors of another model: use that model, or embed again")
        if manifest["snapshot"] != snapshot_identity(snapshot):
            name = manifest["snapshot"]["name"]
            raise InputError(f"{embeddings} is from another snapshot, {name}: choose that snapshot, or embed again")
        self._without = manifest["without"]

    def _scan(self, vectors: Vectors, count: int) -> pa.Table:
        """Return the `count` nearest stored papers to each vector, as rows of (query, paper_id, cosine)."""
        queries = F.normalize(torch.from_numpy(vectors)).to(self.predictor.device)
        # The best matches so far. Both are [queries, at most count].
        cosines, ids = queries.new_zeros(len(queries), 0), queries.new_zeros(len(queries), 0, dtype=torch.int64)
        for file in sorted(self._folder.glob("part-*.parquet")):
            for batch in pq.ParquetFile(file).iter_batches(VECTORS_PER_READ):
                stored = torch.from_numpy(np.array(batch["vector"].flatten()).reshape(len(batch), -1))
                scores = queries @ F.normalize(stored.to(queries.device)).T
                batch_ids = torch.tensor(batch["paper_id"].to_numpy(), device=ids.device).expand(len(queries), -1)
                cosines, best = torch.cat([cosines, scores], 1).topk(min(count, ids.shape[1] + len(batch)))
                ids = torch.cat([ids, batch_ids], 1).gather(1, best)
        columns = (torch.arange(len(queries)).repeat_interleave(ids.shape[1]), ids, cosines.double())
        return pa.table([column.flatten().cpu().numpy() for column in columns], names=["query", "paper_id", "cosine"])

    def find_neighbours(self, db: Database, papers: Sequence[Row], count: int, without: Sequence[str] = ()) -> None:
        """Create the table `neighbours`, with the nearest `count` families to each paper and one paper of each.

        Its column `query` is an index into `papers`. A family is left out if it has the query's id or title.
        """
        vectors = self.predictor.embed(parse_papers(papers, [*self._without, *without]))
        db.register("scanned", self._scan(vectors, count + EXTRA_NEIGHBOURS))
        titles = [title if isinstance(title := paper.get("title"), str) else None for paper in papers]
        sql = f"""CREATE OR REPLACE TEMP TABLE neighbours AS
            WITH candidates AS (
                SELECT query, paper_id, cosine, family_id,
                    {alphanumeric("title")} = nullif({alphanumeric("($titles::TEXT[])[query + 1]")}, '')
                    OR paper_id = ($ids::BIGINT[])[query + 1] AS is_query
                FROM scanned JOIN papers USING (paper_id))
            SELECT query, max(cosine) AS cosine, arg_max(paper_id, cosine) AS paper_id FROM candidates
            GROUP BY query, family_id HAVING NOT coalesce(bool_or(is_query), false)
            QUALIFY row_number() OVER (PARTITION BY query ORDER BY max(cosine) DESC, family_id) <= $count"""
        db.execute(sql, {"titles": titles, "ids": list(map(snapshot_id, papers)), "count": count})


def snapshot_id(paper: Row) -> int | None:
    """Return the `paper_id` of a paper that was read from a snapshot, or None for any other paper."""
    return paper.get("id") if isinstance(paper, SnapshotPaper) else None


def rows_by_query(db: Database, sql: str, queries: int, parameters: Json | None = None) -> list[list[Json]]:
    """Run `sql`, and group its rows by their `query` column, which is an index below `queries`."""
    groups: list[list[Json]] = [[] for _ in range(queries)]
    for row in fetch_dicts(db.execute(sql, parameters)):
        groups[row.pop("query")].append(row)
    return groups


def find_similar(index: VectorIndex, papers: Iterable[Row], top: int) -> Iterator[list[Json]]:
    """Yield the `top` nearest papers to each paper, the nearest first."""
    check_range("top", top, 1, MAX_NEIGHBOURS)
    sql = "SELECT query, paper_id, cosine, year, title FROM neighbours JOIN papers USING (paper_id) ORDER BY 3 DESC, 2"
    with open_snapshot(index.snapshot) as db:
        for chunk in chunks(papers, QUERIES_PER_SCAN):
            index.find_neighbours(db, chunk, top)
            yield from rows_by_query(db, sql, len(chunk))
