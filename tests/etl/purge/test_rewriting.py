"""Rewriting files in place, in a folder that earlier writers have littered, with tasks that run twice or fail."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PythonException

from oag.etl.purge import rewriting
from oag.etl.purge.rewriting import remove_leftovers, rewrite_files
from oag.graph.spark.files import read_parquet
from tests.frames import tuples

REQUIRED = pa.schema([pa.field("text", pa.string(), nullable=False)])


def write(file, *texts):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table([texts], REQUIRED), file, row_group_size=2)
    return file


def texts_in(file):
    return pq.read_table(file)["text"].to_pylist()


def test_only_changed_files_are_rewritten_and_no_leftover_remains(spark, tmp_path):
    table = tmp_path / "table"
    changed, same = write(table / "a.parquet", "x", "y", "secret", "z"), write(table / "b.parquet", "w")
    write(table / "_temporary/0/_temporary/attempt_1/a.parquet", "secret")
    write(table / f".a.parquet.{'0f' * 16}", "secret")
    (table / ".a.parquet.crc").write_bytes(b"crc\0\0\0\2\0" + bytes(64))
    before = same.stat()

    def redact(rows):
        return pa.table({"text": pc.if_else(pc.equal(rows["text"], "secret"), None, rows["text"])})

    remove_leftovers(tmp_path)
    rewrite_files(spark, [changed, same], lambda _: redact, tmp_path / "drafts")

    assert sorted(tmp_path.rglob("*")) == [table, changed, same]
    assert texts_in(changed) == ["x", "y", None, "z"]
    assert pq.read_metadata(changed).num_row_groups == 2
    assert (same.stat().st_ino, same.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert set(tuples(read_parquet(spark, table))) == {("x",), ("y",), (None,), ("z",), ("w",)}


def test_attempts_of_a_task_change_no_file_and_write_no_removed_row(tmp_path):
    file = write(tmp_path / "a.parquet", "secret", "x", "y")
    drafts = [rewriting._write_draft(file, lambda rows: rows.slice(1), tmp_path / "drafts") for _ in range(2)]
    assert drafts[0] != drafts[1]
    assert [texts_in(draft) for draft in drafts] == [["x", "y"]] * 2
    assert texts_in(file) == ["secret", "x", "y"]


def test_a_failed_job_changes_no_file_and_the_next_deletes_its_drafts(spark, tmp_path):
    files = [write(tmp_path / f"{name}.parquet", "secret", name) for name in "ab"]

    def fail_on_b(rows):
        assert "b" not in rows["text"].to_pylist()
        return rows.slice(1)

    with pytest.raises(PythonException):
        rewrite_files(spark, files, lambda _: fail_on_b, tmp_path / "drafts")
    assert list(map(texts_in, files)) == [["secret", "a"], ["secret", "b"]]

    write(tmp_path / "drafts/stale", "a")
    rewrite_files(spark, files, lambda _: lambda rows: rows.slice(2), tmp_path / "drafts")
    assert list(map(texts_in, files)) == [[], []]
    assert not (tmp_path / "drafts/stale").exists()
