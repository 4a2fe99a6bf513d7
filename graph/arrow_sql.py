"""SQL over the Arrow tables that one task holds, in DuckDB on one thread. Nothing here needs Spark.

Nulls sort first, but last inside a struct. A join builds its hash table from its right side. Beside DuckDB's own
functions there are:

    key_of(value)       63 bits to group by, which another version of DuckDB may change
    xxh64(text)         Spark's `xxhash64`, for what must last. `xxh64(b, xxh64(a))` is its `xxhash64(a, b)`
    plain(text)         lower case, with Latin letters stripped of their accents
"""

import threading
import unicodedata
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh64_intdigest

SEED = 42
# Member names in stored registries are made with this table, so changing it changes the registry's format.
_PLAIN = str.maketrans(
    {
        letter: base
        for letter in map(chr, (*range(0xE0, 0x250), *range(0x1E00, 0x1F00)))
        if letter.islower() and (base := unicodedata.normalize("NFD", letter)[0]).isascii()
    }
    | dict(zip("øłđðıħ", "olddih", strict=True))
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
)
_SETUP = f"""
    SET enable_progress_bar = false;
    SET default_null_order = 'nulls_first_on_asc_last_on_desc';
    SET disabled_optimizers = 'join_order,build_side_probe_side';
    -- DuckDB's own hash is sound for numbers alone: like texts collide, and it does not see where a list ends.
    CREATE MACRO key_of(value) AS (IF(
        contains(typeof(value), 'VARCHAR') OR contains(typeof(value), '[]'),
        hash(md5_number(create_sort_key((value, ''), 'ASC NULLS FIRST'))),
        hash(value)
    ) >> 1)::BIGINT;
    CREATE MACRO xxh64(text) AS seeded(encode(text), {SEED}), (text, seed) AS seeded(encode(text), seed);
    CREATE MACRO plain(text) AS IF(strlen(text) = length(text), lower(text), without_accents(text));
"""
_LOCK = threading.Lock()


def xxh64(values: pa.Array | pa.ChunkedArray, seeds: pa.Array | pa.ChunkedArray) -> pa.Array:
    unsigned = seeds.to_numpy().view(np.uint64).tolist()
    found = map(xxh64_intdigest, values.to_numpy(zero_copy_only=False), unsigned)
    return pa.array(np.fromiter(found, np.uint64, len(values)).view(np.int64))


def _without_accents(texts: pa.ChunkedArray) -> pa.Array:
    distinct = pc.unique(texts)
    stripped = [text.lower().translate(_PLAIN) for text in distinct.to_pylist()]
    return pa.array(stripped, pa.string()).take(pc.index_in(texts, distinct))


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False})
    for name, function, takes, gives in (
        ("seeded", xxh64, ["BLOB", "BIGINT"], "BIGINT"),
        ("without_accents", _without_accents, ["VARCHAR"], "VARCHAR"),
    ):
        db.create_function(name, function, list(map(db.dtype, takes)), db.dtype(gives), type="arrow")  # type: ignore
    return db.execute(_SETUP)


def query(text: str, /, **tables: pa.Table) -> pa.Table:
    with _LOCK:
        db = _connection()
        try:
            for name, table in tables.items():
                db.register(name, table)
            return db.sql(text).to_arrow_table()
        finally:
            for name in tables:
                db.unregister(name)


def with_columns(piece: pa.Table, /, **expressions: str) -> pa.Table:
    """Add or replace columns. The others are not copied."""
    listed = ", ".join(f'{expression} AS "{name}"' for name, expression in expressions.items())
    made = query(f"SELECT {listed} FROM piece", piece=piece)
    return pa.table(columns_of(piece) | columns_of(made))


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def fill_missing_columns(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """In the columns and types of `schema`. A column that the batch lacks is null."""
    names = batch.schema.names
    columns = [
        batch[one.name].cast(one.type) if one.name in names else pa.nulls(len(batch), one.type) for one in schema
    ]
    return pa.record_batch(columns, schema=schema)


def sort_table(table: pa.Table, *order: str) -> pa.Table:
    """Only the columns of `order` go through the sort."""
    numbered = table.select(order).append_column("_row", [np.arange(len(table))])
    listed = ", ".join(f'"{name}"' for name in order)
    return table.take(query(f"SELECT _row FROM numbered ORDER BY {listed}", numbered=numbered)["_row"])


def join_tables(left: pa.Table, right: pa.Table, on: str, outer: bool = False) -> pa.Table:
    """Each row of `left` with the columns of the first row of `right` that has its `on`."""
    place = pc.index_in(left[on], right[on].combine_chunks(), skip_nulls=True)
    if place.null_count and not outer:
        left, place = left.filter(place.is_valid()), place.drop_null()
    return pa.table(columns_of(left) | columns_of(right.drop_columns(on).take(place)))


def collect_list(table: pa.Table, key: str, name: str, *columns: str) -> pa.Table:
    """For each `key`, its distinct rows in order, as a list of `columns`. One column is listed bare, without nulls."""
    quoted = ", ".join(f'"{one}"' for one in (key, *columns))
    present = f'WHERE "{columns[0]}" IS NOT NULL' if len(columns) == 1 else ""
    rows = query(f"SELECT DISTINCT {quoted} FROM piece {present} ORDER BY ALL", piece=table.select([key, *columns]))
    values = rows.column(1) if len(columns) == 1 else rows.select(columns).to_struct_array()
    return collect_sorted(rows, key, **{name: values.combine_chunks()})


def collect_sorted(rows: pa.Table, key: str, /, **values: pa.Array) -> pa.Table:
    """For rows that are sorted by `key`, and a value for each: every key, with the list of its values."""
    keys = rows[key].to_numpy()
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    offsets = np.append(starts, len(keys)).astype(np.int32)
    lists = {name: pa.ListArray.from_arrays(offsets, column) for name, column in values.items()}
    return pa.table({key: rows[key].take(starts)} | lists)


def commonest(table: str, key: str, column: str, weight: str = "1") -> str:
    """A query for each `key` and the value of `column` that it has most often, or the lowest of those."""
    return f"""
        SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL GROUP BY {key}, {column}
        QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY sum({weight}) DESC, {column}) = 1
    """


def is_best(group: str, *merits: str) -> str:
    """For QUALIFY: the row that is highest by the first merit, then by the second. A null is lowest."""
    return f"row_number() OVER (PARTITION BY {group} ORDER BY {', '.join(f'({one}) DESC' for one in merits)}) = 1"
