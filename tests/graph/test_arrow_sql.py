"""The hashes and lists of the SQL that kernels run."""

from random import Random
from string import printable

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from oag.graph.arrow_sql import collect_list, query


def test_lists_are_sorted_sets():
    keys, values = np.random.default_rng(0).integers(0, 9, (2, 60)).tolist()
    values = [value or None for value in values]
    lists = collect_list(pa.table({"key": keys, "value": values}), "key", "all", "value").to_pydict()
    pairs = sorted({pair for pair in zip(keys, values, strict=True) if pair[1]})
    assert [(key, value) for key, listed in zip(*lists.values(), strict=True) for value in listed] == pairs


@pytest.mark.parametrize("value", ["text", "(text, 1)", "[text]"])
def test_similar_texts_have_different_keys(value):
    texts = pa.table({"text": [f"doi:10.1016/0022-2836(7{a})90000-{b}" for a in printable for b in printable]})
    assert len(set(query(f"SELECT key_of({value}) FROM texts", texts=texts).column(0).to_pylist())) == len(texts)


def test_a_key_sees_where_a_list_ends():
    rows = pa.table({"first": [[1, 2], [1], [], None, [1, 2, 3]], "second": [[3], [2, 3], [1, 2, 3], [1, 2, 3], []]})
    assert len(set(query("SELECT key_of((first, second)) FROM t", t=rows).column(0).to_pylist())) == len(rows)


def test_xxh64_equals_sparks_hash(spark):
    random = Random(0)
    texts = pa.table({"text": ["".join(random.choices("aZ é王😀\0", k=size)) for size in range(80)]})
    theirs = spark.createDataFrame(texts).select(F.xxhash64(F.lit("order"), "text")).toArrow()
    assert query("SELECT xxh64(text, xxh64('order')) FROM texts", texts=texts).column(0) == theirs.column(0)
