"""Read the rows of OpenAlex's Parquet files as the same records that its JSON gives."""

import json
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from oag.etl.io.files import DumpFile
from oag.etl.io.limits import UnreadableFile
from oag.etl.io.rejects import rejected_entry
from oag.etl.io.splitting import FileFormat
from oag.etl.io.streams import BUFFER_BYTES, open_raw
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.common.json_values import JsonObject, as_object
from oag.etl.sources.common.signatures import PARQUET_MAGIC
from oag.graph.schema.tables import TEXT

ROWS_PER_BATCH = 200


def is_parquet(file: DumpFile) -> bool:
    return file.plain_name.endswith(".parquet") or file.head().startswith(PARQUET_MAGIC)


def column_names(file: DumpFile) -> set[str]:
    """Return the names of a Parquet file's top-level columns, in lower case."""
    with _open_parquet(file) as parquet:
        return {name.lower() for name in parquet.schema_arrow.names}


def make_format(read: Callable[[JsonObject], Entry], unread: Collection[str] = ()) -> FileFormat:
    """Return a Parquet parser that converts each row with `read`, skipping the `unread` columns."""
    return FileFormat(partial(_parse, read, unread), count=_count_rows)


def _count_rows(file: DumpFile) -> int:
    with _open_parquet(file) as parquet:
        return int(parquet.metadata.num_rows)


@contextmanager
def _open_parquet(file: DumpFile) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. Parquet is read from its end, so a packed or archived file is first copied out."""
    with ExitStack() as stack:
        stream: IO[bytes]
        if file.storage or file.compression:
            stream = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stack.enter_context(file.open()), stream)
        else:
            stream = stack.enter_context(open_raw(file.path))
        try:
            yield pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError, UnicodeError):
            raise UnreadableFile("it is cut short, damaged or not a Parquet file: download it again") from None


def _parse(read: Callable[[JsonObject], Entry], unread: Collection[str], file: DumpFile) -> Iterator[Entry]:
    """Yield the dict that `read` makes of each Parquet row, or a reject. `line` is the row's number, from 1."""
    with _open_parquet(file) as parquet:
        schema = pa.schema(_with_json_types(field) for field in parquet.schema_arrow if field.name not in unread)
        batches = parquet.iter_batches(ROWS_PER_BATCH, columns=schema.names, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in _to_dicts(batch.cast(schema))), 1):
            try:
                if row is None:
                    raise BadRecord("bad_encoding")
                yield {"line": number, **read(as_object(row))}
            except BadRecord as reason:
                yield rejected_entry(number, json.dumps(row, default=str, ensure_ascii=False), str(reason))


def _to_dicts(batch: pa.RecordBatch) -> list[JsonObject | None]:
    """Return the rows as dicts, with None for each row that has text that is not UTF-8."""
    try:
        return list(batch.to_pylist(maps_as_pydicts="lossy"))
    except UnicodeDecodeError:
        single_rows = (batch.slice(index, 1) for index in range(len(batch)))
        return [_to_dicts(row)[0] for row in single_rows] if len(batch) > 1 else [None]


def _with_json_types(field: pa.Field) -> pa.Field:
    """Return the field with its dates and 32-bit floats as text. Otherwise a score of 0.9 would become 0.8999999761."""
    data_type = field.type
    if pa.types.is_struct(data_type):
        return field.with_type(pa.struct(map(_with_json_types, data_type)))
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type):
        return field.with_type(pa.list_(_with_json_types(data_type.value_field)))
    is_text = pa.types.is_float32(data_type) or pa.types.is_date(data_type) or pa.types.is_timestamp(data_type)
    return field.with_type(TEXT) if is_text else field
