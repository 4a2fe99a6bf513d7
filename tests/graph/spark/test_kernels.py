"""Kernels, tasks and files on real Spark."""

from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from oag.etl.records import RECORDS
from oag.graph.schema.tables import CITATIONS
from oag.graph.spark.files import read_parquet, read_table, write_parquet, write_sorted
from oag.graph.spark.groups import commonest
from oag.graph.spark.kernels import map_batches, map_groups, rebatch_by_group
from oag.graph.spark.schemas import empty_frame, to_frame
from oag.graph.spark.tasks import run_tasks
from tests.frames import read_rows, tuples, write_rows


@pytest.mark.parametrize("seed", range(30))
def test_rebatching_keeps_every_row_and_splits_no_group(seed):
    random = Random(seed)
    keys = [(text, number) for text in (None, "", "a", "b") for number in (None, 0, 1)]
    rows = [key for key in keys for _ in range(random.choice([0, 1, 4, 4, 13]))]
    schema = pa.schema([("text", pa.string()), ("number", pa.int64())])
    table, size = pa.table(list(zip(*rows, strict=True)), schema), random.choice([1, 3, 4, 100])
    batches = (table.slice(start, size) for start in range(0, len(table), size))
    result = [[tuple(row.values()) for row in batch.to_pylist()] for batch in rebatch_by_group(batches, schema.names)]
    assert [row for batch in result for row in batch] == rows
    assert sum(len(set(batch)) for batch in result) == len(set(rows))
    assert all(0 < len(batch) < size + 13 + (size > 1) for batch in result)


def test_a_kernel_sees_whole_sorted_groups_in_bounded_batches(spark):
    def describe(batch):
        groups = batch.group_by("key", use_threads=False).aggregate([("id", "list")])
        return groups.append_column("batch_rows", pa.repeat(len(batch), len(groups)))

    rows = spark.range(60_000, numPartitions=3).selectExpr("-id AS id", "id % 70 AS key")
    result = tuples(map_groups(rows, "key", describe, order=["id"]))
    assert sorted(row[:2] for row in result) == [(key, sorted(range(-key, -60_000, -70))) for key in range(70)]
    assert max(row[2] for row in result) < 11_000


def test_a_kernel_gets_fewer_rows_if_they_are_large(spark):
    rows = spark.range(1_000, numPartitions=1).selectExpr("repeat(string(id % 10), 100000) AS text")
    sizes = [size for (size,) in tuples(map_batches(rows, lambda batch: pa.table({"rows": [len(batch)]})))]
    assert sum(sizes) == 1_000 and max(sizes) < 400


def test_an_empty_frame_keeps_its_columns_through_a_kernel_and_a_file(spark, tmp_path):
    rows = map_batches(empty_frame(spark, [("id", pa.int64())]), lambda batch: batch.append_column("copy", batch["id"]))
    write_parquet(rows, folder := tmp_path / "odd [name] *")
    assert (read_parquet(spark, folder).columns, read_rows(folder)) == (["id", "copy"], [])
    assert [file.suffix for file in folder.iterdir()] == [".parquet"]


@pytest.mark.parametrize(("rows", "join"), [(10, "BroadcastHashJoin"), (1_000, "SortMergeJoin")])
def test_a_large_table_in_small_files_is_not_broadcast(spark, tmp_path, capsys, rows, join):
    texts = write_parquet(spark.range(rows).selectExpr("id", "repeat(string(id % 10), 100000) AS text"), tmp_path)
    spark.range(10**9).join(texts, "id").explain()
    assert join in capsys.readouterr().out


def test_a_field_of_a_nested_column_is_read_alone(spark, tmp_path):
    write_rows(tmp_path, RECORDS, [{"record": 1, "authors": [{"name": "A", "affiliations": [{"printed": "P"}]}]}])
    rows = read_table(spark, RECORDS, tmp_path, columns=("authors.affiliations.printed", "record", "authors.name"))
    assert tuples(rows) == [([{"name": "A", "affiliations": [{"printed": "P"}]}], 1)]


def test_a_table_is_sorted_across_its_files(spark, tmp_path):
    rows = spark.range(400_000, numPartitions=3).selectExpr("xxhash64(id) AS cited_id", "xxhash64(-id) AS citing_id")
    others = {name: rows.cited_id % 2 for name in CITATIONS.names if name not in rows.columns}
    write_sorted(rows.withColumns(others), CITATIONS, tmp_path)
    files = [[row[CITATIONS.key[0]] for row in read_rows(file)] for file in sorted(tmp_path.iterdir())]
    keys = [key for file in files for key in file]
    assert len(files) > 1 and len(keys) == 400_000 and keys == sorted(keys)


def test_each_item_gets_its_own_task_and_results_keep_their_order(spark):
    def task_of(item):
        from pyspark import TaskContext

        return item, TaskContext.get().partitionId()

    items, tasks = zip(*run_tasks(spark, list("edcba"), task_of), strict=True)
    assert ("".join(items), max(Counter(tasks).values())) == ("edcba", 1)


def test_the_commonest_value_ignores_nulls_and_breaks_ties_by_the_lowest(spark):
    rows = to_frame(spark, pa.table({"key": [1] * 5 + [2] * 3, "name": [None, None, None, "b", "a", "x", "y", "y"]}))
    assert sorted(tuples(commonest(rows, "key", "name"))) == [(1, "a"), (2, "y")]
