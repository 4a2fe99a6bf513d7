"""Find each venue's *peers*: the items of other sources that have most of its papers, or are stated to be the same."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

MIN_PEER_PAPERS, MIN_PEER_SHARE = 3, 0.6
"""Of the papers that an item shares with another source, its peer there has at least this number and this share."""


def find_peers(raw_venues: DataFrame, tallies: DataFrame, paper_clusters: DataFrame) -> DataFrame:
    """Return each `item` with its `peers`, and with the items that it is a `peer_of`.

    `tallies` are the distinct rows of `raw_venues` without their `record`.
    """
    pairs = _peers_by_papers(raw_venues, paper_clusters).unionByName(_stated_peers(tallies))
    ends = pairs.selectExpr("stack(2, item, peer, NULL, peer, NULL, item) AS (item, peers, peer_of)")
    return ends.groupBy("item").agg(*(F.sort_array(F.collect_set(name)).alias(name) for name in ("peers", "peer_of")))


def _peers_by_papers(raw_venues: DataFrame, paper_clusters: DataFrame) -> DataFrame:
    """Match each venue (`item`) to the venue in every other source (`peer`) that has most of the papers they share."""
    papers = raw_venues.select("record", "source", "item").join(paper_clusters.select("record", "paper"), "record")
    query = f"""
        WITH shared AS (
            SELECT a.item, b.source, b.item AS peer, count(*) AS n
            FROM {{venues}} a JOIN {{venues}} b ON a.paper = b.paper AND a.source != b.source GROUP BY ALL
        )
        SELECT item, peer FROM (SELECT *, sum(n) OVER (PARTITION BY item, source) AS total FROM shared)
        WHERE n >= {MIN_PEER_PAPERS} AND n / total >= {MIN_PEER_SHARE}D
    """
    # The removal of duplicates and both sides of the join share this one shuffle.
    return papers.sparkSession.sql(query, venues=papers.drop("record").repartition("paper").distinct())


def _stated_peers(tallies: DataFrame) -> DataFrame:
    """Return (item, peer), in both directions, for the venues that a source states to be the same."""
    named = tallies.where("source_id IS NOT NULL").selectExpr("item AS peer", "source || ':' || source_id AS name")
    stated = tallies.selectExpr("item", "explode(same_as) AS name")
    pairs = stated.distinct().join(named.distinct(), "name")
    return pairs.selectExpr("stack(2, item, peer, peer, item) AS (item, peer)")
