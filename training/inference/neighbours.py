"""The nearest papers of a snapshot, by an exact scan of its stored vectors."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.nn import functional as F

from oag.errors import InputError
from oag.graph.duckdb.connection import records
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, read_manifest
from oag.training.inference.networks import BARE_TITLE, Database, SnapshotPaper, identity, opened
from oag.training.inference.options import Row, papers_of, within
from oag.training.inference.parts import vectors_in
from oag.training.inference.predictor import Reader, chunks

QUERIES_AT_ONCE = 1024
VECTORS_AT_ONCE = 8192
MOST_NEIGHBOURS = 1000
SPARE = 20
"""More are fetched than are asked for, since a paper's own versions are dropped."""


class Index:
    def __init__(self, reader: Reader, snapshot: Snapshot, embeddings: Path) -> None:
        self.reader, self.snapshot, self._folder = reader, snapshot, embeddings / "papers"
        made = read_manifest(self._folder / f"_{MANIFEST}")
        if not made or not made.get("finished"):
            raise InputError(
                f"{embeddings} has no finished vectors of papers: run `oag model embed --out {embeddings}`"
            )
        if made["model"] != reader.fingerprint:
            raise InputError(f"{embeddings} holds the vectors of another model")
        if made["snapshot"] != identity(snapshot):
            raise InputError(
                f"{embeddings} is of another snapshot, {made['snapshot']['name']}: name that, or embed anew"
            )
        self._without = made["without"]

    def nearest(self, db: Database, papers: Sequence[Row], count: int, without: Sequence[str] = ()) -> None:
        """Fill the table `near` with each paper's neighbours, but for itself and those of its title or family."""
        queries = F.normalize(torch.from_numpy(self.reader.embed(papers_of(papers, [*self._without, *without]))))
        queries = queries.to(self.reader.device)
        cosines, ids = queries.new_zeros(len(papers), 0), queries.new_zeros(len(papers), 0, dtype=torch.int64)
        for file in sorted(self._folder.glob("part-*.parquet")):
            for batch in pq.ParquetFile(file).iter_batches(VECTORS_AT_ONCE):
                theirs = queries @ F.normalize(torch.from_numpy(vectors_in(batch)).to(queries.device)).T
                their_ids = torch.tensor(batch["paper_id"].to_numpy(), device=ids.device).expand(len(papers), -1)
                cosines, places = torch.cat([cosines, theirs], 1).topk(min(count + SPARE, ids.shape[1] + len(batch)))
                ids = torch.cat([ids, their_ids], 1).gather(1, places)
        asked = {
            "query": torch.arange(len(papers)).repeat_interleave(ids.shape[1]).numpy(),
            "paper_id": ids.flatten().cpu().numpy(),
            "cosine": cosines.flatten().cpu().double().numpy(),
        }
        db.register("scanned", pa.table(asked))
        titles = [one if isinstance(one := paper.get("title"), str) else None for paper in papers]
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE near AS
            WITH found AS (
                SELECT query, paper_id, cosine, family_id,
                    {BARE_TITLE.format("title")} = nullif({BARE_TITLE.format("($titles::TEXT[])[query + 1]")}, '')
                    OR paper_id = ($ids::BIGINT[])[query + 1] AS is_own
                FROM scanned JOIN papers USING (paper_id))
            SELECT query, max(cosine) AS cosine, arg_max(paper_id, cosine) AS paper_id FROM found
            GROUP BY query, family_id HAVING NOT coalesce(bool_or(is_own), false)
            QUALIFY row_number() OVER (PARTITION BY query ORDER BY max(cosine) DESC, family_id) <= $count""",
            {"titles": titles, "ids": list(map(snapshot_id, papers)), "count": count},
        )


def snapshot_id(paper: Row) -> int | None:
    """Only a paper that was read from a snapshot has one: another's `id` may be any number."""
    return paper.get("id") if isinstance(paper, SnapshotPaper) else None


def by_query(db: Database, sql: str, queries: int, parameters: Json | None = None) -> list[list[Json]]:
    """The rows of a result whose first column is `query`."""
    found: list[list[Json]] = [[] for _ in range(queries)]
    for row in records(db.execute(sql, parameters)):
        found[row.pop("query")].append(row)
    return found


def similar(index: Index, papers: Iterable[Row], top: int) -> Iterator[list[Json]]:
    within("top", top, 1, MOST_NEIGHBOURS)
    listed = "SELECT query, paper_id, cosine, year, title FROM near JOIN papers USING (paper_id) ORDER BY 3 DESC, 2"
    with opened(index.snapshot) as db:
        for some in chunks(papers, QUERIES_AT_ONCE):
            index.nearest(db, some, top)
            yield from by_query(db, listed, len(some))
