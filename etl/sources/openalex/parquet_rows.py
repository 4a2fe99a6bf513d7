"""The rows of a Parquet file, each as the record that its JSON would give."""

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
from oag.etl.io.rejects import rejected
from oag.etl.io.splitting import Format
from oag.etl.io.streams import BUFFER, stored
from oag.etl.normalize.values import BadRecord
from oag.etl.sources.common.entries import Entry
from oag.etl.sources.common.json_values import Members, members
from oag.etl.sources.common.signatures import PARQUET
from oag.graph.schema.tables import TEXT

ROWS_PER_BATCH = 200


def is_parquet(file: DumpFile) -> bool:
    return file.plain_name.endswith(".parquet") or file.head().startswith(PARQUET)


def column_names(file: DumpFile) -> set[str]:
    with _opened(file) as parquet:
        return {name.lower() for name in parquet.schema_arrow.names}


def format_of(read: Callable[[Members], Entry], unread: Collection[str] = ()) -> Format:
    """`unread` names columns that `read` has no use for. An entry's `line` is the number of its row."""
    return Format(partial(_parse, read, unread), count=_count)


def _count(file: DumpFile) -> int:
    with _opened(file) as parquet:
        return int(parquet.metadata.num_rows)


@contextmanager
def _opened(file: DumpFile) -> Iterator[pq.ParquetFile]:
    """Parquet is read from its end, so a file that is packed or in an archive is copied out first."""
    with ExitStack() as stack:
        stream: IO[bytes]
        if file.holder or file.compression:
            stream = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stack.enter_context(file.open()), stream)
        else:
            stream = stack.enter_context(stored(file.path))
        try:
            yield pq.ParquetFile(stream, buffer_size=BUFFER, pre_buffer=False, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError, UnicodeError):
            raise UnreadableFile("it is cut short or damaged, or no Parquet file: download it again") from None


def _parse(read: Callable[[Members], Entry], unread: Collection[str], file: DumpFile) -> Iterator[Entry]:
    with _opened(file) as parquet:
        schema = pa.schema(_as_in_json(field) for field in parquet.schema_arrow if field.name not in unread)
        batches = parquet.iter_batches(ROWS_PER_BATCH, columns=schema.names, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in _rows(batch.cast(schema))), 1):
            try:
                if row is None:
                    raise BadRecord("bad_encoding")
                yield {"line": number, **read(members(row))}
            except BadRecord as reason:
                yield rejected(number, json.dumps(row, default=str, ensure_ascii=False), str(reason))


def _rows(batch: pa.RecordBatch) -> list[Members | None]:
    """None for a row with text that is not UTF-8."""
    try:
        return list(batch.to_pylist(maps_as_pydicts="lossy"))
    except UnicodeDecodeError:
        return [row for at in range(len(batch)) for row in _rows(batch.slice(at, 1))] if len(batch) > 1 else [None]


def _as_in_json(field: pa.Field) -> pa.Field:
    """Dates become text, and so does a 32-bit float, or a score of 0.9 would be read as 0.8999999761."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_as_in_json, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return field.with_type(pa.list_(_as_in_json(kind.value_field)))
    is_text = pa.types.is_float32(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind)
    return field.with_type(TEXT) if is_text else field
