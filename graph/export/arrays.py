"""NumPy arrays laid out as a PyTorch Geometric `HeteroData`: a folder for each type, a file for each attribute."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.graph.export.flat import copy
from oag.graph.lake.layout import Json
from oag.progress import step

LABELS = "labels.parquet"
NODES = {
    "paper": (
        "title, abstract, doi",
        "family_id, coalesce(year, -1)::BIGINT AS year, n_citations, "
        "split = 'train' AS train_mask, split = 'valid' AS val_mask, split = 'holdout' AS test_mask",
    ),
    "author": ("name, orcid", "n_papers"),
    "venue": ("name, kind", ""),
    "affiliation": ("name, country", ""),
    "field": ("name", "coalesce(level, -1)::BIGINT AS level"),
}
"""For each type, its text and its arrays beside `id`."""
EDGES = {
    ("author", "writes", "paper"): "SELECT author_id AS a, paper_id AS b, min(position)::BIGINT AS position "
    "FROM kept_authorships GROUP BY 1, 2",
    ("author", "affiliated_with", "affiliation"): "SELECT DISTINCT author_id AS a, unnest(affiliation_ids) AS b "
    "FROM kept_authorships",
    ("paper", "cites", "paper"): "SELECT citing_id AS a, cited_id AS b FROM kept_citations",
    ("paper", "published_in", "venue"): "SELECT paper_id AS a, venue_id AS b FROM kept_papers",
    ("paper", "has_field", "field"): "SELECT paper_id AS a, field_id AS b, coalesce(score, 'NaN')::FLOAT AS score "
    "FROM kept_paper_fields",
    ("field", "part_of", "field"): "SELECT field_id AS a, parent_id AS b FROM kept_field_parents",
}
"""From `a` to `b`. Any other column is an attribute."""


def write_arrays(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    nodes, edges = {}, {}
    for kind, (labels, attributes) in NODES.items():
        with step(f"{kind} nodes"):
            key, rows = f"{kind}_id", f"FROM kept_{kind}s ORDER BY 1"
            number = f"row_number() OVER (ORDER BY {key}) - 1"
            db.execute(f"CREATE TABLE numbered_{kind} AS SELECT {key} AS id, {number} AS node FROM kept_{kind}s")
            nodes[kind] = _write_columns(db, f"SELECT {key} AS id, {attributes} {rows}", folder / kind)
            copy(db, f"SELECT {key} AS id, {labels} {rows}", folder / kind / LABELS)
    for (source, relation, target), query in EDGES.items():
        name = f"{source}__{relation}__{target}"
        with step(f"{source} {relation} {target}"):
            db.execute(f"CREATE OR REPLACE TABLE edges AS {query}")
            for end, kind in (("a", source), ("b", target)):
                numbered = f"SELECT e.* REPLACE (node AS {end}) FROM edges e JOIN numbered_{kind} ON id = {end}"
                db.execute(f"CREATE OR REPLACE TABLE edges AS {numbered}")
            edges[name] = _write_columns(db, "FROM edges ORDER BY a, b", folder / name)
    counts = nodes | edges
    files = {f"{name}/{file.name}": counts[name] for name in counts for file in sorted((folder / name).iterdir())}
    return {"nodes": nodes, "edges": edges, "files": files}


def _write_columns(db: duckdb.DuckDBPyConnection, query: str, folder: Path) -> int:
    """An array's header states its length, so the rows go to a file first."""
    folder.mkdir()
    staged = folder / "staged.parquet"
    count = copy(db, query, staged)
    with pq.ParquetFile(staged, pre_buffer=False) as rows:
        arrays = {name: [name] for name in rows.schema_arrow.names if name not in ("a", "b")}
        if "a" in rows.schema_arrow.names:
            arrays["edge_index"] = ["a", "b"]
        for name, columns in arrays.items():
            _write_array(rows, columns, folder / f"{name}.npy")
    staged.unlink()
    return count


def _write_array(rows: pq.ParquetFile, columns: Sequence[str], file: Path) -> None:
    """One column as a vector, or several as the rows of a matrix."""
    dtype = pa.array([], rows.schema_arrow.field(columns[0]).type).to_numpy(zero_copy_only=False).dtype
    shape = (len(columns), rows.metadata.num_rows) if len(columns) > 1 else (rows.metadata.num_rows,)
    with file.open("wb") as out:
        np.lib.format.write_array_header_1_0(out, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for column in columns:
            for batch in rows.iter_batches(columns=[column]):
                out.write(batch[0].to_numpy(zero_copy_only=False).tobytes())
