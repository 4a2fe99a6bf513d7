"""What is measured of each *origin*: a source or, for a user's lists, one file.

The measuring functions take rows with `READ`, in pieces that hold all the bearers of a title.
"""

from math import log2

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array
from oag.graph.flows.flow import Flow
from oag.graph.schema.tables import INT, TEXT

READ = (
    *("id", "origin", "title_key", "is_generic", "is_preprint"),
    *("first_author", "year", "volume", "issue", "first_page", "doi"),
)
RECURRING = 5
"""A title with this many uses names a column, not a paper."""
TRAITS = pa.schema([("origin", TEXT), ("duplicates", INT), ("undated", INT)])
LEVELS = 7
"""A share of one in 2 to this power, or less, is at level 0."""
HIGH = 4
"""The level of a share of about one in ten."""
USUAL_SHARE, USUAL_RECORDS = 0.01, 30
"""A small list says little of itself, so its shares are smoothed with this many records at this share."""


def title_uses(titles: Flow) -> Flow:
    """For each `id`: the `copies` of its title in its origin, the origins it is `printed_in` that year, and its `uses`.

    The uses are the most first authors, years, volumes, issues or DOIs that it is published with. A copy adds none.
    Origins often disagree on these, so a few uses count only within one origin.
    """
    published = "FILTER (is_preprint IS NOT true)"
    counts = [f"count(DISTINCT {name}) {published}" for name in ("first_author", "volume", "issue", "doi")]
    # A paper is often dated both by when it came online and by its issue.
    counts.append(f"IF(max(year) - min(year) > 1, count(DISTINCT year) {published}, 1)")
    uses = f"greatest({', '.join(counts)})"
    return titles.sql(f"""
        WITH sizes AS (SELECT title_key, origin, count(*) AS copies FROM piece GROUP BY ALL),
        repeated AS (
            SELECT title_key, max(uses) AS uses FROM (
                SELECT title_key, {uses} AS uses
                FROM piece SEMI JOIN (FROM sizes WHERE copies > 1) USING (title_key, origin) GROUP BY title_key, origin
                UNION ALL
                SELECT title_key, {uses} AS uses
                FROM piece SEMI JOIN (FROM sizes QUALIFY sum(copies) OVER (PARTITION BY title_key) >= {RECURRING})
                USING (title_key) GROUP BY title_key HAVING uses >= {RECURRING}
            ) GROUP BY title_key
        ),
        origins AS (
            SELECT title_key, coalesce(year, 0) AS printed, list_sort(list(DISTINCT origin)) AS printed_in
            FROM piece GROUP BY ALL
        )
        SELECT id, copies, printed_in, greatest(uses, 1) AS uses
        FROM (SELECT *, coalesce(year, 0) AS printed FROM piece)
        JOIN sizes USING (title_key, origin) JOIN origins USING (title_key, printed)
        LEFT JOIN repeated USING (title_key)
    """)


def origin_traits(titles: Flow) -> pa.Table:
    """For each `origin`, the levels of its `duplicates` and of its `undated` records.

    A duplicate repeats another record's title, first author, year and first page. Many undated records are the sign of
    a list that was parsed from references, in which titles and venues are often garbled too. A list that has no
    years at all merely lacks the column.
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
    return pa.Table.from_pylist(rows, TRAITS)


def is_clean(items: pa.Table) -> Array:
    """Whether each item's origin seldom repeats or garbles a paper."""
    return np.asarray(np.maximum(items["duplicates"].to_numpy(), items["undated"].to_numpy()) < HIGH)


def _level(count: int, records: int) -> int:
    """From 0 to `LEVELS`, one more each time that the share doubles.

    It is coarse so that it seldom changes from month to month, which would make every stored score stale.
    """
    return max(0, round(LEVELS + log2((count + USUAL_SHARE * USUAL_RECORDS) / (records + USUAL_RECORDS))))
