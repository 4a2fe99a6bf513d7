"""Export the graph as NumPy arrays, laid out as a PyTorch Geometric `HeteroData`.

There is a folder for each type of node or edge, and in it a file for each attribute.
"""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.graph.export.flat import copy_to_file
from oag.graph.lake.layout import Json
from oag.graph.schema.changes import is_count
from oag.graph.schema.entities import ENTITY_KINDS
from oag.graph.schema.metrics import AUTHOR_METRICS, FAMILIES
from oag.progress import step

EXTRA_LABELS = {
    "paper": "abstract, doi", "author": "orcid", "venue": "kind", "affiliation": "country", "funder": "country, doi",
}  # fmt: skip
"""The text columns that go into each node type's `labels.parquet`, besides its name or title."""
NODE_ARRAYS = {
    "paper": "family_id, coalesce(year, -1)::BIGINT AS year, n_citations, "
    "split = 'train' AS train_mask, split = 'valid' AS val_mask, split = 'holdout' AS test_mask",
    "author": "n_papers",
    "field": "coalesce(level, -1)::BIGINT AS level",
}
"""The numeric attributes of each node type, besides `id`."""
METRIC_ARRAYS = {
    "paper": (FAMILIES, {column.name: "'NaN'" for column in FAMILIES.columns if pa.types.is_floating(column.type)}),
    "author": (AUTHOR_METRICS, {column.name: "-1" for column in AUTHOR_METRICS.columns if is_count(column)}),
}
"""For each node type that has metrics, their table, and each metric with the value that stands for null."""
EDGES = {
    ("author", "writes", "paper"): "SELECT author_id AS src, paper_id AS dst, min(position)::BIGINT AS position "
    "FROM kept_authorships GROUP BY 1, 2",
    ("author", "affiliated_with", "affiliation"): "SELECT DISTINCT author_id AS src, unnest(affiliation_ids) AS dst "
    "FROM kept_authorships",
    ("paper", "cites", "paper"): "SELECT citing_id AS src, cited_id AS dst FROM kept_citations",
    ("paper", "published_in", "venue"): "SELECT paper_id AS src, venue_id AS dst FROM kept_papers",
    ("paper", "has_field", "field"): "SELECT paper_id AS src, field_id AS dst, coalesce(score, 'NaN')::FLOAT AS score "
    "FROM kept_paper_fields",
    ("paper", "funded_by", "funder"): "SELECT DISTINCT paper_id AS src, funder_id AS dst FROM kept_paper_funders",
    ("field", "part_of", "field"): "SELECT field_id AS src, parent_id AS dst FROM kept_field_parents",
}
"""The query for each edge type. An edge goes from the id `src` to the id `dst`. Any other column is an attribute."""


def write_arrays(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    """Write all nodes and edges, and return their counts for the manifest. Nodes are numbered from 0, in id order."""
    nodes, edges = {}, {}
    for name, kind in ENTITY_KINDS.items():
        with step(f"{name} nodes"):
            select_id, rows = f"SELECT {kind.id_column} AS id", f"FROM kept_{kind.table.name}"
            number = f"row_number() OVER (ORDER BY {kind.id_column}) - 1"
            db.execute(f"CREATE TABLE numbered_{name} AS {select_id}, {number} AS node {rows}")
            arrays = f"{select_id}, {NODE_ARRAYS.get(name, '')} {rows} ORDER BY 1"
            nodes[name] = _write_columns(db, arrays, folder / name)
            if name in METRIC_ARRAYS:
                table, nulls = METRIC_ARRAYS[name]
                metrics = ", ".join(f"coalesce(m.{column}, {null}) AS {column}" for column, null in nulls.items())
                joined = f"{rows} node LEFT JOIN kept_{table.name} m USING ({table.key[0]})"
                _write_columns(db, f"SELECT {metrics} {joined} ORDER BY node.{kind.id_column}", folder / name)
            labels = f"{select_id}, {kind.label_column}, {EXTRA_LABELS.get(name, '')} {rows} ORDER BY 1"
            copy_to_file(db, labels, folder / name / "labels.parquet")
    for (source, relation, target), query in EDGES.items():
        name = f"{source}__{relation}__{target}"
        with step(f"{source} {relation} {target}"):
            db.execute(f"CREATE OR REPLACE TABLE edges AS {query}")
            for end, node_type in (("src", source), ("dst", target)):  # Replace each id by its node's number.
                numbered = f"SELECT e.* REPLACE (node AS {end}) FROM edges e JOIN numbered_{node_type} ON id = {end}"
                db.execute(f"CREATE OR REPLACE TABLE edges AS {numbered}")
            edges[name] = _write_columns(db, "FROM edges ORDER BY src, dst", folder / name)
    counts = nodes | edges
    files = {f"{name}/{file.name}": counts[name] for name in counts for file in sorted((folder / name).iterdir())}
    return {"nodes": nodes, "edges": edges, "files": files}


def _write_columns(db: duckdb.DuckDBPyConnection, query: str, folder: Path) -> int:
    """Write each column of the query as a `.npy` file, with `src` and `dst` as `edge_index`. Return the row count.

    The rows go to a temporary Parquet file first, because an array's header must state its length.
    """
    folder.mkdir(exist_ok=True)
    temporary = folder / "rows.parquet"
    count = copy_to_file(db, query, temporary)
    with pq.ParquetFile(temporary, pre_buffer=False) as rows:
        arrays = {name: [name] for name in rows.schema_arrow.names if name not in ("src", "dst")}
        if "src" in rows.schema_arrow.names:
            arrays["edge_index"] = ["src", "dst"]
        for name, columns in arrays.items():
            _write_array(rows, columns, folder / f"{name}.npy")
    temporary.unlink()
    return count


def _write_array(rows: pq.ParquetFile, columns: Sequence[str], file: Path) -> None:
    """Write one column as a vector, or several as the rows of a matrix, without loading them whole."""
    dtype = pa.array([], rows.schema_arrow.field(columns[0]).type).to_numpy(zero_copy_only=False).dtype
    shape = (len(columns), rows.metadata.num_rows) if len(columns) > 1 else (rows.metadata.num_rows,)
    with file.open("wb") as out:
        np.lib.format.write_array_header_1_0(out, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for column in columns:
            for batch in rows.iter_batches(columns=[column]):
                out.write(batch[0].to_numpy(zero_copy_only=False).tobytes())
