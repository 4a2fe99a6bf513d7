import json
import sys

import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from tests.graph.export.graphs import exported, parquet_tables
from tests.lakes import cli


def test_a_catalog_registers_the_tables_where_they_are_copied_to(small, tmp_path):
    out = exported(small, tmp_path / "out", "--format=iceberg", f"--location=file://{tmp_path}/it's final/")
    manifest = json.loads((out.rename(tmp_path / "it's final") / "manifest.json").read_text())
    catalog = SqlCatalog("test", uri="sqlite://")
    catalog.create_namespace("oag")
    tables = {name: catalog.register_table(("oag", name), file) for name, file in manifest["tables"].items()}
    rows = {name: table.scan().to_arrow().to_pylist() for name, table in tables.items()}
    assert rows == parquet_tables(exported(small, tmp_path / "parquet"))
    assert manifest["files"] == {name: len(rows[name]) for name in SNAPSHOT_TABLES}
    assert tables["papers"].scan("title = '图的绘制' AND year > 2015").to_arrow()["paper_id"].to_pylist() == [1]


def test_by_default_a_table_opens_in_place_with_its_comments_and_field_ids(small, tmp_path):
    folder = exported(small, tmp_path, "--format=iceberg", "--years=2015") / "papers"
    table = StaticTable.from_metadata(str(folder))
    assert table.scan().to_arrow()["paper_id"].to_pylist() == [2]
    assert table.schema().find_field("title").doc == "Title, as plain text."
    stored = [int(field.metadata[b"PARQUET:field_id"]) for field in pq.read_schema(next(folder.glob("data/*")))]
    assert stored == [field.field_id for field in table.schema().fields]


def test_without_pyiceberg_the_extra_is_named(small, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "oag.graph.export.iceberg", raising=False)
    monkeypatch.setitem(sys.modules, "pyiceberg.catalog.noop", None)
    outcome = cli("export", "--lake", small, "--out", tmp_path / "out", "--format=iceberg")
    assert (outcome.status, outcome.err.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
    assert "install oag with its extra `iceberg`" in outcome.err
