"""Measure how titles repeat, and how noisy each *origin* is. An origin is a source or, for a user's lists, one file.

`title_statistics` and `measure_origins` take rows with `INPUT_COLUMNS`, partitioned by `title_key`.
"""

from math import log2

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array
from oag.graph.flows.flow import Flow
from oag.graph.schema.tables import INT, TEXT

INPUT_COLUMNS = "id origin title_key is_generic is_preprint first_author year volume issue first_page doi".split()
MIN_RECURRING_USES = 5
"""A title that this many different papers have is that of a journal's recurring column."""
ORIGIN_NOISE = pa.schema([("origin", TEXT), ("duplicates", INT), ("undated", INT)])
MAX_LEVEL = 7
"""The noise level of a share of 1. Each halving of the share lowers the level by one, down to 0."""
NOISY_LEVEL = 4
"""The level from which an origin counts as noisy. It is that of a share of about one in ten."""
PRIOR_SHARE, PRIOR_RECORDS = 0.01, 30
"""The shares of a small list are unreliable, so they are smoothed by adding this many records at this share."""


def title_statistics(titles: Flow) -> Flow:
    """Return three statistics of each record's title, by `id`.

    - `copies`: the number of records with the title in the same origin.
    - `printed_in`: the origins that have the title in the same year.
    - `uses`: an estimate of how many different papers have the title. It is the largest number of distinct first
      authors, years, volumes, issues or DOIs that the title is published with, so a plain copy adds nothing. Origins
      often disagree on these values, so uses are counted across origins only if they reach `MIN_RECURRING_USES`.
    """
    published = "FILTER (is_preprint IS NOT true)"
    counts = [f"count(DISTINCT {name}) {published}" for name in ("first_author", "volume", "issue", "doi")]
    # Adjacent years count as one, because a paper is often dated both by when it came online and by its issue.
    counts.append(f"IF(max(year) - min(year) > 1, count(DISTINCT year) {published}, 1)")
    uses = f"greatest({', '.join(counts)})"
    return titles.sql(f"""
        WITH sizes AS (SELECT title_key, origin, count(*) AS copies FROM piece GROUP BY ALL),
        frequent AS (FROM sizes QUALIFY sum(copies) OVER (PARTITION BY title_key) >= {MIN_RECURRING_USES}),
        repeated AS (
            SELECT title_key, max(uses) AS uses FROM (
                SELECT title_key, {uses} AS uses
                FROM piece SEMI JOIN (FROM sizes WHERE copies > 1) USING (title_key, origin) GROUP BY title_key, origin
                UNION ALL
                SELECT title_key, {uses} AS uses
                FROM piece SEMI JOIN frequent USING (title_key) GROUP BY title_key HAVING uses >= {MIN_RECURRING_USES}
            ) GROUP BY title_key
        ),
        origins AS (
            SELECT title_key, coalesce(year, 0) AS year_key, list_sort(list(DISTINCT origin)) AS printed_in
            FROM piece GROUP BY ALL
        )
        SELECT id, copies, printed_in, greatest(uses, 1) AS uses
        FROM (SELECT *, coalesce(year, 0) AS year_key FROM piece)
        JOIN sizes USING (title_key, origin) JOIN origins USING (title_key, year_key)
        LEFT JOIN repeated USING (title_key)
    """)


def measure_origins(titles: Flow) -> pa.Table:
    """Rate each source or list file (`origin`) from 0 to 7 for its shares of `duplicates` and `undated` records.

    A duplicate repeats another record's title, first author, year and first page. Many undated records are the sign of
    a list that was parsed from references, in which titles and venues are often garbled too. A list with no years at
    all merely lacks the column, so `undated` counts the dated records instead if those are fewer.
    """
    counts = titles.sql("""
        SELECT origin, count(*) AS records, count_if(NOT is_generic)::BIGINT - count(
            DISTINCT IF(is_generic, NULL, hash(title_key, first_author, year, first_page, is_preprint IS true))
        ) AS copies, count(year) AS dated
        FROM piece GROUP BY origin
    """).totals("origin")
    rows = [
        {"origin": origin, "duplicates": _level(copies, size), "undated": _level(min(dated, size - dated), size)}
        for origin, size, copies, dated in counts
    ]
    return pa.Table.from_pylist(rows, ORIGIN_NOISE)


def has_clean_origin(items: pa.Table) -> Array:
    """Return whether each record comes from a source or list file that seldom duplicates or garbles a paper."""
    return np.asarray(np.maximum(items["duplicates"].to_numpy(), items["undated"].to_numpy()) < NOISY_LEVEL)


def _level(count: int, records: int) -> int:
    """Return the noise level of the share `count / records`, from 0 to `MAX_LEVEL`.

    The scale is coarse so that it seldom changes from month to month, which would make every stored score stale.
    """
    return max(0, round(MAX_LEVEL + log2((count + PRIOR_SHARE * PRIOR_RECORDS) / (records + PRIOR_RECORDS))))
