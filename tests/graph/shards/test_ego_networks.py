import pyarrow.parquet as pq

from tests.graph.shards.shard_filter import expected_rows, written_rows
from tests.lakes import query


def test_the_shards_equal_the_filter_in_sql(scheduled):
    rows = written_rows(scheduled.lake)
    assert 0 < len(rows) < query(scheduled.lake, "SELECT count(DISTINCT family_id) FROM papers")[0][0]
    assert rows == expected_rows(scheduled.lake)


def test_the_shards_are_shuffled_and_even(scheduled):
    files = [
        pq.read_table(file)["paper_id"].to_pylist() for file in scheduled.lake.glob("shards/*/split=train/*.parquet")
    ]
    assert len(files) > 2
    assert max(map(len, files)) < 1.4 * min(map(len, files))
    assert all(ids != sorted(ids) for ids in files)


def test_splits_are_drawn_in_the_right_proportions(scheduled):
    shares = dict(query(scheduled.lake, "SELECT split, count(*) / sum(count(*)) OVER () FROM papers GROUP BY 1"))
    assert all(
        abs(shares[split] - share) < 0.04 for split, share in {"train": 0.85, "valid": 0.05, "holdout": 0.1}.items()
    )
