"""Flows against one table in one process."""

from collections import Counter
from random import Random
from string import printable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from oag.graph.arrow_sql import collect_list, query
from oag.graph.flows.exchange import PARCEL_BYTES
from oag.graph.flows.files import as_flow, as_frame, checkpoint, scan
from oag.graph.flows.flow import cogroup, flow_of
from oag.graph.flows.ordered import write_sorted
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.graph.spark.session import PARTITIONS_KEY
from tests.frames import stored, tuples


@pytest.fixture
def partitions(spark):
    spark.conf.set(PARTITIONS_KEY, 7)
    yield
    spark.conf.set(PARTITIONS_KEY, 0)


@pytest.mark.parametrize("fan_out", [128, 3])
def test_rows_with_one_key_meet_in_one_piece(spark, tmp_path, monkeypatch, partitions, fan_out):
    monkeypatch.setattr("oag.graph.flows.exchange.FAN_OUT", fan_out)
    left, right = (Random(seed).choices([None, *"abcdefghijklmnopqrstuvwxyz"], k=200) for seed in (0, 1))
    halves = stored(spark, pa.table({"key": left[:90]}), tmp_path / "a") + flow_of(spark, pa.table({"key": left[90:]}))
    met = cogroup("key", one=halves, other=stored(spark, pa.table({"key": right}), tmp_path / "b"))
    found = met.sql("SELECT key, count(*) AS n FROM (FROM one UNION ALL FROM other) GROUP BY key")
    assert Counter(tuples(found)) == Counter(Counter(left + right).items())
    assert len(list(checkpoint(found, tmp_path / "c").groups)) > 3


@pytest.mark.parametrize("limit", [0, 2**20])
def test_a_lookup_is_the_same_whether_or_not_its_table_is_small(spark, tmp_path, monkeypatch, limit):
    monkeypatch.setattr("oag.graph.flows.flow.LOOKUP_BYTES", limit)
    rows = stored(spark, pa.table({"row": range(5), "key": [1, 1, 2, None, 4]}), tmp_path / "rows")
    known = stored(spark, pa.table({"key": [1, 2, 3, None], "words": [["a"], None, [], ["b"]]}), tmp_path / "known")
    matched = [(0, 1, ["a"]), (1, 1, ["a"]), (2, 2, None)]
    assert sorted(tuples(rows.broadcast_join(known, "key"))) == matched
    assert sorted(tuples(rows.broadcast_join(known, "key", outer=True))) == [*matched, (3, None, None), (4, 4, None)]


def test_parts_of_structs_are_read_alone_whoever_wrote_them(spark, tmp_path):
    people = [[{"name": "Ada", "age": 3, "home": {"city": "Ulm", "zip": 7}}, None], None]
    ours = stored(spark, pa.table({"id": [1, 2], "people": people}), tmp_path / "a [b]*")
    for one in (ours, as_flow(as_frame(ours), tmp_path / "spark")):
        narrow = one.select("id", "people.home.zip", "people.name")
        assert sorted(tuples(narrow)) == [(1, [{"name": "Ada", "home": {"zip": 7}}, None]), (2, None)]
        assert narrow.size < one.size


def test_a_column_that_an_earlier_release_lacks_is_null_and_a_large_row_group_is_read_in_pieces(spark, tmp_path):
    pq.write_table(pa.table({"id": range(100)}), tmp_path / "old.parquet")
    table = Table("t", "", (), (Column("id", LONG, ""), Column("added", TEXT, "")))
    spark.conf.set(PARTITIONS_KEY, 10)
    found = scan(spark, table, tmp_path)
    spark.conf.set(PARTITIONS_KEY, 0)
    assert tuples(found) == [(number, None) for number in range(100)]
    assert tuples(found.select("added")) == [(None,)] * 100
    assert max(tuples(found.sql("SELECT count(*) FROM piece"))) < (30,)


def test_no_rows_are_kept_with_their_columns(spark, tmp_path):
    nothing = checkpoint(flow_of(spark, pa.table({"id": [1]})).where("id > 1"), tmp_path)
    assert (nothing.rows, nothing.schema.names) == (0, ["id"])
    assert nothing.repartition("id").sql("SELECT count(*) AS n FROM piece").totals() == [(0,)]


@pytest.mark.parametrize("key", [("number",), ("source", "name", "number")])
def test_a_large_table_is_in_order_across_its_files(spark, tmp_path, monkeypatch, partitions, key):
    monkeypatch.setattr("oag.graph.flows.ordered.FEW_FILES", 2)
    monkeypatch.setattr("oag.graph.flows.ordered.SAMPLED_ONE_IN", 5)
    random = Random(0)
    rows = [
        (random.choice(["a", "a b", "é"]), "".join(random.choices("x/é", k=random.randrange(60))), number)
        for number in random.sample(range(-500, 500), 300)
    ]
    table = Table("t", "", key, (Column("source", TEXT, ""), Column("name", TEXT, ""), Column("number", INT, "")))
    given = stored(spark, pa.table(list(zip(*rows, strict=True)), table.arrow), tmp_path / "given")
    written = write_sorted(given, table, tmp_path / "sorted")
    assert tuples(written) == sorted(rows, key=lambda row: row[-len(key) :])
    assert len(written.groups) == 7


def test_lists_are_sorted_sets():
    keys, values = np.random.default_rng(0).integers(0, 9, (2, 60)).tolist()
    values = [value or None for value in values]
    found = collect_list(pa.table({"key": keys, "value": values}), "key", "all", "value").to_pydict()
    pairs = sorted({pair for pair in zip(keys, values, strict=True) if pair[1]})
    assert [(key, one) for key, some in zip(*found.values(), strict=True) for one in some] == pairs


@pytest.mark.parametrize("value", ["text", "(text, 1)", "[text]"])
def test_like_texts_have_different_keys(value):
    texts = pa.table({"text": [f"doi:10.1016/0022-2836(7{a})90000-{b}" for a in printable for b in printable]})
    assert len(set(query(f"SELECT key_of({value}) FROM texts", texts=texts).column(0).to_pylist())) == len(texts)


def test_a_key_sees_where_a_list_ends():
    rows = pa.table({"first": [[1, 2], [1], [], None, [1, 2, 3]], "second": [[3], [2, 3], [1, 2, 3], [1, 2, 3], []]})
    assert len(set(query("SELECT key_of((first, second)) FROM t", t=rows).column(0).to_pylist())) == len(rows)


def test_texts_that_repeat_are_weighed_as_they_are_in_memory(spark, tmp_path):
    table = pa.table({"place": [f"{number % 9} {'Long Street ' * 20}" for number in range(5_000)]})
    assert checkpoint(flow_of(spark, table), tmp_path, use_dictionary=True).size == pytest.approx(table.nbytes, rel=0.1)


def test_the_lasting_hash_is_sparks(spark):
    random = Random(0)
    texts = pa.table({"text": ["".join(random.choices("aZ é王😀\0", k=size)) for size in range(80)]})
    theirs = spark.createDataFrame(texts).select(F.xxhash64(F.lit("order"), "text")).toArrow()
    assert query("SELECT xxh64(text, xxh64('order')) FROM texts", texts=texts).column(0) == theirs.column(0)


@pytest.mark.parametrize(("key", "moves"), [("id", False), ("id + 1", True)])
def test_stored_rows_stay_for_a_meeting_only_if_they_lie_in_its_partitions(spark, tmp_path, partitions, key, moves):
    numbers = flow_of(spark, pa.table({"id": range(100), "square": np.arange(100) ** 2}))
    kept = checkpoint(numbers.repartition("id").with_columns(id=key), tmp_path).select("square", "id")
    assert (kept.partition is None) == moves
    for other in (numbers.select("id"), kept.select("id")):
        found = tuples(kept.joined(other, "id").where("id < 100"))
        assert sorted(found) == [((number - moves) ** 2, number) for number in range(moves, 100)]


def test_a_partition_larger_than_a_parcel_arrives_whole(spark):
    table = pa.table({"n": np.arange(3 * PARCEL_BYTES // 8 + 1)})
    dealt = flow_of(spark, table).routed(lambda piece: (piece["n"].to_numpy() > 5) * 2, 3)
    assert dealt.collect().sort_by("n") == table
