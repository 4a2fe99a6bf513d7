"""Export each table as an Apache Iceberg table, which a catalog can register by the path of its metadata file.

DuckDB writes the data files, so memory stays bounded, and pyiceberg writes the metadata. Iceberg's metadata has
absolute paths. They name the place where the export will be read, and not the folder in which it is drafted.
"""

from pathlib import Path

import duckdb
from pyarrow.fs import LocalFileSystem
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import FileIO, InputFile, OutputFile
from pyiceberg.io.pyarrow import PyArrowFile, pyarrow_to_schema
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import ToOutputFile
from pyiceberg.table import Table as IcebergTable
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.name_mapping import NameMapping
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.types import ListType

from oag.graph.export.flat import PARQUET_OPTIONS, copy_to_file, sorted_rows_sql
from oag.graph.lake.layout import Json
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.declaration import Table
from oag.progress import step

DATA_FILE_SIZE = "512MB"
METADATA_FILE = "metadata/v1.metadata.json"
"""With `version-hint.text` beside it, this name lets a reader without a catalog open the table by its folder."""


class _DraftFileIO(FileIO):
    """Gives pyiceberg the files of the local folder `draft`, under the names that they will have at `location`."""

    def __init__(self, draft: Path, location: str) -> None:
        super().__init__()
        self.draft, self.location = draft, location

    def _path(self, location: str) -> Path:
        return self.draft / location.removeprefix(f"{self.location}/")

    def new_input(self, location: str) -> PyArrowFile:
        return PyArrowFile(location, str(self._path(location)), LocalFileSystem())

    def new_output(self, location: str) -> PyArrowFile:
        return self.new_input(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        self._path(location if isinstance(location, str) else location.location).unlink()


def write_iceberg(db: duckdb.DuckDBPyConnection, folder: Path, location: str) -> Json:
    """Write a folder for each table, for reading at the URI `location`. Return what the manifest says of them."""
    files, tables = {}, {}
    for name, table in SNAPSHOT_TABLES.items():
        with step(name):
            files[name] = _write_table(db, table, _DraftFileIO(folder / name, f"{location}/{name}"))
        tables[name] = f"{location}/{name}/{METADATA_FILE}"
    return {"location": location, "tables": tables, "files": files}


def _write_table(db: duckdb.DuckDBPyConnection, table: Table, io: _DraftFileIO) -> int:
    """Write one table's data files and metadata, and return its number of rows."""
    metadata_file = f"{io.location}/{METADATA_FILE}"
    properties = {"format-version": "2", "comment": table.description}
    metadata = new_table_metadata(
        _iceberg_schema(table), UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, io.location, properties
    )
    (io.draft / "metadata").mkdir(parents=True)
    options = f"{PARQUET_OPTIONS}, FILE_SIZE_BYTES '{DATA_FILE_SIZE}', FIELD_IDS {_field_ids_sql(metadata.schema())}"
    rows = copy_to_file(db, sorted_rows_sql(table), io.draft / "data", options)
    # No catalog is involved, so the transaction is never committed. Its result is written as the first version.
    transaction = IcebergTable((table.name,), metadata, metadata_file, io, NoopCatalog("export")).transaction()
    data_files = [f"{io.location}/data/{file.name}" for file in sorted(io.draft.glob("data/*.parquet"))]
    transaction.add_files(data_files if rows else [], check_duplicate_files=False)
    ToOutputFile.table_metadata(transaction.table_metadata, io.new_output(metadata_file))
    (io.draft / "metadata" / "version-hint.text").write_text("1", encoding="utf-8")
    return rows


def _iceberg_schema(table: Table) -> Schema:
    """Return the table's columns with their descriptions. `new_table_metadata` renumbers the fields."""
    numbers = [
        {"field-id": 2 * number, "names": [name], "fields": [{"field-id": 2 * number + 1, "names": ["element"]}]}
        for number, name in enumerate(table.names, 1)
    ]
    fields = zip(pyarrow_to_schema(table.arrow, NameMapping.model_validate(numbers)).fields, table.columns, strict=True)
    return Schema(*(field.model_copy(update={"doc": column.description}) for field, column in fields))


def _field_ids_sql(schema: Schema) -> str:
    """Return the value of DuckDB's option `FIELD_IDS`, which stores Iceberg's id of each column in the Parquet file."""
    ids = {
        field.name: {"__duckdb_field_id": field.field_id, "element": field.field_type.element_id}
        if isinstance(field.field_type, ListType)
        else field.field_id
        for field in schema.fields
    }
    return str(ids)
