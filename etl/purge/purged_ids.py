"""Record which rows of a snapshot a purge removes or changes, by the ids that own them and by nothing else.

Someone may have exported the snapshot before the purge. `oag export --since` uses the record to correct that copy too.
"""

from collections.abc import Iterable
from hashlib import sha256

import pyarrow as pa

from oag.etl.purge.rewriting import Transform, write_file
from oag.graph.arrow_sql import query
from oag.graph.lake.locations import Location
from oag.graph.schema.changes import PURGED_IDS, owner_column
from oag.graph.schema.declaration import Table


def record_ids(folder: Location, table_name: str, ids: Iterable[int]) -> None:
    """Add some ids to the record in `folder`. The file is named by its content, so a repeated task adds nothing."""
    if rows := [{"table_name": table_name, "id": entity_id} for entity_id in sorted(ids)]:
        name = f"{table_name}-{sha256(str(rows).encode()).hexdigest()[:16]}.parquet"
        write_file(pa.Table.from_pylist(rows, PURGED_IDS.arrow), folder / name)


def transform_and_record(folder: Location, table: Table, transform: Transform, rows: pa.Table) -> pa.Table:
    """Return a batch of `table` as `transform` rewrites it, and record the owner of each row that it does not keep."""
    purged = transform(rows).cast(rows.schema)
    if (owner := owner_column(table)) and not purged.equals(rows):
        owners = query(f"SELECT DISTINCT {owner.name} FROM (FROM batch EXCEPT FROM kept)", batch=rows, kept=purged)
        record_ids(folder, table.name, owners[0].to_pylist())
    return purged
