"""Measure how noisy each *origin* is. An origin is a source or, for a user's lists, one file."""

from math import log2

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import Array
from oag.graph.schema.tables import INT, TEXT
from oag.graph.spark.schemas import to_frame

ORIGIN_NOISE = pa.schema([("origin", TEXT), ("duplicates", INT), ("undated", INT)])
MAX_LEVEL = 7
"""The noise level of a share of 1. Each halving of the share lowers the level by one, down to 0."""
NOISY_LEVEL = 4
"""The level from which an origin counts as noisy. It is that of a share of about one in ten."""
PRIOR_SHARE, PRIOR_RECORDS = 0.01, 30
"""The shares of a small list are unreliable, so they are smoothed by adding this many records at this share."""


def measure_origins(items: DataFrame) -> DataFrame:
    """Rate each source or list file (`origin`) from 0 to 7 for its shares of `duplicates` and `undated` records.

    A duplicate repeats another record's title, first author, year and first page. Many undated records are the sign of
    a list that was parsed from references, in which titles and venues are often garbled too. A list with no years at
    all merely lacks the column, so `undated` counts the dated records instead if those are fewer.
    """
    paper = "IF(is_generic, NULL, xxhash64(title_key, first_author, year, first_page, is_preprint IS true))"
    copy_count = F.expr(f"count_if(NOT is_generic) - count(DISTINCT {paper})")
    counts = items.groupBy("origin").agg(F.count("*"), copy_count, F.count("year")).collect()
    rows = [
        {"origin": origin, "duplicates": _level(copies, size), "undated": _level(min(dated, size - dated), size)}
        for origin, size, copies, dated in counts
    ]
    return to_frame(items.sparkSession, pa.Table.from_pylist(rows, ORIGIN_NOISE))


def has_clean_origin(items: pa.Table) -> Array:
    """Return whether each record comes from a source or list file that seldom duplicates or garbles a paper."""
    return np.asarray(np.maximum(items["duplicates"].to_numpy(), items["undated"].to_numpy()) < NOISY_LEVEL)


def _level(count: int, records: int) -> int:
    """Return the noise level of the share `count / records`, from 0 to `MAX_LEVEL`.

    The scale is coarse so that it seldom changes from month to month, which would make every stored score stale.
    """
    return max(0, round(MAX_LEVEL + log2((count + PRIOR_SHARE * PRIOR_RECORDS) / (records + PRIOR_RECORDS))))
