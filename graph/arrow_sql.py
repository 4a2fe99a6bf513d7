"""Run SQL on the Arrow tables that a kernel has, in DuckDB on one thread. Nothing here needs Spark.

Nulls sort first, as in Spark, but last inside a struct. A join builds its hash table from its right side. These
functions are added to DuckDB's own:

    key_of(value)       a 63-bit hash to group by, which another version of DuckDB may change
    xxh64(text)         Spark's `xxhash64`, for values that are stored. `xxh64(b, xxh64(a))` is its `xxhash64(a, b)`
    plain(text)         the text in lower case, with Latin letters stripped of their accents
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
    -- DuckDB's own hash is good only for numbers: similar texts collide, and it ignores where a list ends.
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
    """Hash each binary value with its own seed."""
    unsigned = seeds.to_numpy().view(np.uint64).tolist()
    hashes = map(xxh64_intdigest, values.to_numpy(zero_copy_only=False), unsigned)
    return pa.array(np.fromiter(hashes, np.uint64, len(values)).view(np.int64))


def _without_accents(texts: pa.ChunkedArray) -> pa.Array:
    distinct = pc.unique(texts)
    stripped = [text.lower().translate(_PLAIN) for text in distinct.to_pylist()]
    return pa.array(stripped, pa.string()).take(pc.index_in(texts, distinct))


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False})
    for name, function, parameters, result in (
        ("seeded", xxh64, ["BLOB", "BIGINT"], "BIGINT"),
        ("without_accents", _without_accents, ["VARCHAR"], "VARCHAR"),
    ):
        db.create_function(name, function, list(map(db.dtype, parameters)), db.dtype(result), type="arrow")  # type: ignore
    return db.execute(_SETUP)


def query(text: str, /, **tables: pa.Table) -> pa.Table:
    """Run a query on the tables, which it knows by their keywords."""
    with _LOCK:
        db = _connection()
        try:
            for name, table in tables.items():
                db.register(name, table)
            return db.sql(text).to_arrow_table()
        finally:
            for name in tables:
                db.unregister(name)


def with_columns(batch: pa.Table, /, **expressions: str) -> pa.Table:
    """Add or replace columns with the values of SQL expressions. The other columns are not copied."""
    listed = ", ".join(f'{expression} AS "{name}"' for name, expression in expressions.items())
    computed = query(f"SELECT {listed} FROM batch", batch=batch)
    return pa.table(columns_of(batch) | columns_of(computed))


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return a table's columns by name."""
    return dict(zip(table.column_names, table.columns, strict=True))


def fill_missing_columns(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Return the batch with the columns and types of `schema`. A column that the batch lacks is null."""
    columns = [
        batch[field.name].cast(field.type) if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
        for field in schema
    ]
    return pa.record_batch(columns, schema=schema)


def sort_table(table: pa.Table, *order: str) -> pa.Table:
    """Sort a table by some columns. Only those columns go through DuckDB."""
    numbered = table.select(order).append_column("_row", [np.arange(len(table))])
    listed = ", ".join(f'"{name}"' for name in order)
    return table.take(query(f"SELECT _row FROM numbered ORDER BY {listed}", numbered=numbered)["_row"])


def left_join(left: pa.Table, right: pa.Table, key: str) -> pa.Table:
    """Add to each row of `left` the columns of the first row of `right` that has its `key`, or nulls."""
    matches = pc.index_in(left[key], right[key].combine_chunks(), skip_nulls=True)
    return pa.table(columns_of(left) | columns_of(right.drop_columns(key).take(matches)))


def collect_list(table: pa.Table, key: str, name: str, *columns: str) -> pa.Table:
    """Return each `key` with a sorted list, called `name`, of the distinct values of `columns` in its rows.

    Several columns give a list of structs. One column gives a list of its non-null values.
    """
    quoted = ", ".join(f'"{column}"' for column in (key, *columns))
    not_null = f'WHERE "{columns[0]}" IS NOT NULL' if len(columns) == 1 else ""
    rows = query(f"SELECT DISTINCT {quoted} FROM batch {not_null} ORDER BY ALL", batch=table.select([key, *columns]))
    values = rows.column(1) if len(columns) == 1 else rows.select(columns).to_struct_array()
    keys = rows[key].to_numpy()
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    lists = pa.ListArray.from_arrays(np.append(starts, len(keys)).astype(np.int32), values.combine_chunks())
    return pa.table({key: rows[key].take(starts), name: lists})


def commonest(table: str, key: str, column: str, weight: str = "1") -> str:
    """Return a query for each `key` with the value of `column` that it has most often, or the lowest of those."""
    return f"""
        SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL GROUP BY {key}, {column}
        QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY sum({weight}) DESC, {column}) = 1
    """


def is_best(group: str, *criteria: str) -> str:
    """Return a QUALIFY condition for each group's highest row, by the first criterion and then by the next."""
    order = ", ".join(f"({criterion}) DESC" for criterion in criteria)
    return f"row_number() OVER (PARTITION BY {group} ORDER BY {order}) = 1"
