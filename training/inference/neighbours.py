"""Find a snapshot's nearest papers to a query paper."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from oag.errors import InputError
from oag.graph.duckdb.connection import fetch_dicts
from oag.graph.duckdb.text import alphanumeric
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import is_locally_writable, remove_tree
from oag.progress import info
from oag.training.inference.options import Row, check_range, parse_papers
from oag.training.inference.predictor import Predictor, Vectors, chunks
from oag.training.inference.snapshot_jobs import embed_snapshot
from oag.training.inference.snapshots import Database, SnapshotPaper, open_snapshot, snapshot_identity
from oag.training.inference.vector_index import VectorIndex

QUERIES_PER_SEARCH = 1024
TRIAL_QUERIES = 300
MAX_NEIGHBOURS = 1000
EXTRA_NEIGHBOURS = 20
"""A search fetches this many more papers than were asked for, because other versions of a paper are dropped."""


class PaperSearch:
    """A search among the vectors of a snapshot's papers. It refuses vectors from another model or another snapshot.

    `embeddings` is the folder of the vectors. Without one, they are kept in the lake, and computed at their first use.
    """

    def __init__(self, predictor: Predictor, lake: Lake, snapshot: Snapshot, embeddings: Path | None) -> None:
        self.predictor, self.snapshot = predictor, snapshot
        embeddings = embeddings or _embed_in_lake(predictor, lake, snapshot)
        manifest = read_manifest(embeddings / "papers" / f"_{MANIFEST}")
        if not manifest or not manifest.get("finished"):
            raise InputError(f"{embeddings} has no finished vectors: run `oag model embed --out {embeddings}`")
        if manifest["model"] != predictor.fingerprint:
            raise InputError(f"{embeddings} contains the vectors of another model: use that model, or embed again")
        if manifest["snapshot"] != snapshot_identity(snapshot):
            name = manifest["snapshot"]["name"]
            raise InputError(f"{embeddings} is from another snapshot, {name}: choose that snapshot, or embed again")
        self._without = manifest["without"]
        self._index = VectorIndex(embeddings / "papers", self._embed_some_titles)

    def _embed_some_titles(self) -> Vectors:
        """Return the vectors of random bare titles, which are the hardest queries for an index of whole papers."""
        with open_snapshot(self.snapshot) as db:
            titles = db.execute(f"SELECT title FROM papers ORDER BY hash(paper_id) LIMIT {TRIAL_QUERIES}").fetchall()
        return self.predictor.embed(parse_papers({"title": title} for (title,) in titles))

    def _search(self, vectors: Vectors, count: int) -> pa.Table:
        """Return the `count` nearest stored papers to each vector, as rows of (query, paper_id, cosine)."""
        cosines, ids = self._index.search(vectors, count)
        found = ids >= 0
        return pa.table({"query": np.nonzero(found)[0], "paper_id": ids[found], "cosine": cosines[found].astype(float)})

    def find_neighbours(self, db: Database, papers: Sequence[Row], count: int, without: Sequence[str] = ()) -> None:
        """Create the table `neighbours`, with the nearest `count` families to each paper and one paper of each.

        Its column `query` is an index into `papers`. A family is left out if it has the query's id or title.
        """
        vectors = self.predictor.embed(parse_papers(papers, [*self._without, *without]))
        db.register("scanned", self._search(vectors, count + EXTRA_NEIGHBOURS))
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


def _embed_in_lake(predictor: Predictor, lake: Lake, snapshot: Snapshot) -> Path:
    """Return the lake's folder of this model's vectors of the snapshot, after computing any that are missing."""
    folder = lake.vectors(snapshot.name) / predictor.fingerprint
    stored = read_manifest(folder / "papers" / f"_{MANIFEST}")
    is_stale = stored is not None and stored["snapshot"] != snapshot_identity(snapshot)  # A purge has changed it.
    if stored and stored.get("finished") and not is_stale and isinstance(folder, Path):
        return folder
    if not isinstance(folder, Path) or not is_locally_writable(folder.parent):
        raise InputError("vectors cannot be kept in this lake: run `oag model embed --out DIR`, then give --embeddings")
    if is_stale:
        remove_tree(folder)
    info(f"  embedding the snapshot's papers into {folder}. This is done once, and resumes if it is interrupted")
    embed_snapshot(predictor, snapshot, folder, "paper", None, [])
    return folder


def snapshot_id(paper: Row) -> int | None:
    """Return the `paper_id` of a paper that was read from a snapshot, or None for any other paper."""
    return paper.get("id") if isinstance(paper, SnapshotPaper) else None


def rows_by_query(db: Database, sql: str, queries: int, parameters: Json | None = None) -> list[list[Json]]:
    """Run `sql`, and group its rows by their `query` column, which is an index below `queries`."""
    groups: list[list[Json]] = [[] for _ in range(queries)]
    for row in fetch_dicts(db.execute(sql, parameters)):
        groups[row.pop("query")].append(row)
    return groups


def find_similar(index: PaperSearch, papers: Iterable[Row], top: int) -> Iterator[list[Json]]:
    """Yield the `top` nearest papers to each paper, the nearest first."""
    check_range("top", top, 1, MAX_NEIGHBOURS)
    sql = "SELECT query, paper_id, cosine, year, title FROM neighbours JOIN papers USING (paper_id) ORDER BY 3 DESC, 2"
    with open_snapshot(index.snapshot) as db:
        for chunk in chunks(papers, QUERIES_PER_SEARCH):
            index.find_neighbours(db, chunk, top)
            yield from rows_by_query(db, sql, len(chunk))
