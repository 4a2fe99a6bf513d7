"""Count how titles repeat within and across origins, and find the venues that have the same titles."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

MIN_RECURRING_USES = 5
"""A title that this many different papers have is that of a journal's recurring column."""
MIN_PEER_SHARE = 0.03
"""A venue's *peer* is the same venue in another origin. It must have this share of the venue's titles found there."""
MIN_SHARED_TITLES = 10
"""Once a venue shares this many titles with another origin, its name in that origin is taken to be known."""
YEAR_KEY = "coalesce(year, 0) AS year_key"


def count_titles(items: DataFrame) -> DataFrame:
    """Return a row for each `title_key`, `origin` and `year_key` of the items, with:

    - `copies`: the number of records with the title in the same origin;
    - `total`: the number of records with the title in all origins;
    - `printed_in`: the origins that have the title in the same year;
    - `only_venue`: the venue, if the title is distinctive and only one of these records has a venue.
    """
    # Only a distinctive title can show that two venues are the same.
    venue = "IF(NOT is_generic AND length(title) > 20, venue, NULL) AS venue"
    # The aggregation and all the windows share this one shuffle.
    titles = items.selectExpr("title_key", "origin", YEAR_KEY, venue).repartition("title_key")
    only_venue = F.expr("IF(count(venue) = 1, min(venue), NULL) AS only_venue")
    counts = titles.groupBy("title_key", "origin", "year_key").agg(F.count("*").alias("n"), only_venue)
    return counts.selectExpr(
        *("title_key", "origin", "year_key", "only_venue"),
        "sum(n) OVER (PARTITION BY title_key, origin) AS copies",
        "sum(n) OVER (PARTITION BY title_key) AS total",
        "sort_array(collect_list(origin) OVER (PARTITION BY title_key, year_key)) AS printed_in",
    )


def title_uses(items: DataFrame, title_counts: DataFrame) -> DataFrame:
    """Return (title_key, uses) for the titles that several papers have. `title_counts` comes from `count_titles`.

    `uses` is an estimate of how many different papers have the title. It is the largest number of distinct first
    authors, years, volumes, issues or DOIs that the title is published with, so a plain copy adds nothing. Origins
    often disagree on these values, so uses are counted across origins only if they reach `MIN_RECURRING_USES`.
    """
    published = "FILTER (WHERE is_preprint IS NOT true)"
    counts = [f"count(DISTINCT {name}) {published}" for name in ("first_author", "volume", "issue", "doi")]
    # Adjacent years count as one, because a paper is often dated both by when it came online and by its issue.
    counts.append(f"IF(max(year) - min(year) > 1, count(DISTINCT year) {published}, 1)")
    repeated = items.join(title_counts.where("copies > 1"), ["title_key", "origin"], "left_semi")
    recurring = items.join(title_counts.where(f"total >= {MIN_RECURRING_USES}"), "title_key", "left_semi")
    # A group with a null `origin` covers all the origins.
    groups = repeated.unionByName(recurring.withColumn("origin", F.lit(None))).groupBy("title_key", "origin")
    uses = groups.agg(F.expr(f"greatest({', '.join(counts)}) AS uses"))
    counted = uses.where(f"uses >= IF(origin IS NULL, {MIN_RECURRING_USES}, 2)")
    return counted.groupBy("title_key").agg(F.max("uses").alias("uses"))


def venue_peers(title_counts: DataFrame) -> DataFrame:
    """Return each `venue` with its `peers`: the venues of other sources that have the same titles in the same years.

    `known_in` lists the sources with which it shares enough titles for any other venue there to count as different.
    """
    query = f"""
        WITH shared AS (
            SELECT a.only_venue AS venue, b.origin, b.only_venue AS peer, count(*) AS n
            FROM {{titles}} a JOIN {{titles}} b USING (title_key, year_key) WHERE a.origin != b.origin GROUP BY ALL
        )
        SELECT
            venue,
            sort_array(collect_set(peer) FILTER (WHERE n >= greatest({MIN_PEER_SHARE}D * total, 2))) AS peers,
            sort_array(collect_set(origin) FILTER (WHERE total >= {MIN_SHARED_TITLES})) AS known_in
        FROM (SELECT *, sum(n) OVER (PARTITION BY venue, origin) AS total FROM shared)
        GROUP BY venue
    """
    return title_counts.sparkSession.sql(query, titles=title_counts.where("only_venue IS NOT NULL"))
