"""Compute the disruption index (Funk and Owen-Smith, 2017; Wu, Wang and Evans, 2019) of each family.

The index is (i - j) / (i + j + k). Of the families that cite it, j also cite one of its references and i do not. k
counts the families of later years that cite one of its references but not the family itself.

i and j are exact. Listing everything that cites a family's references would take time in the square of the most cited
work's citations, so k comes from theta sketches (Dasgupta, Lang, Rhodes and Thaler, 2016): each reference contributes
only the `SKETCH_SIZE` lowest hashes of its citers. k is exact unless a reference has that many later citers, or two
32-bit hashes collide. Otherwise the index has a relative standard error of at most about 1 / sqrt(SKETCH_SIZE).
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SKETCH_SIZE = 256
DISRUPTION = """IF(
    n_later IS NULL, NULL, (n_citations - 2 * n_coupled) / (n_citations + greatest(0, n_later - n_later_coupled))
)"""
"""SQL for the index. `n_coupled` is j, and `n_later_coupled` is the part of j that `n_later` includes."""


def later_citers_of_references(edges: DataFrame, families: DataFrame) -> DataFrame:
    """Count, as `n_later`, the families of later years that cite at least one of each family's references.

    `edges` are distinct `citing, cited`, and `families` has `id, year, n_citations`. A family gets a row only if it has
    a year, a reference and a citation.
    """

    def lowest(hashes: str) -> str:
        return f"slice(sort_array({hashes}), 1, {SKETCH_SIZE})"

    citers = families.where("year IS NOT NULL").selectExpr("id AS citing", "year", "n_citations > 0 AS is_cited")
    dated = edges.join(citers, "citing").repartition("cited")  # One shuffle serves the aggregation and the window.
    by_year = dated.groupBy("cited", "year").agg(
        F.expr("collect_list(IF(is_cited, citing, NULL)) AS citers"),
        F.expr(f"{lowest('collect_list(hash(citing))')} AS hashes"),
    )
    later_years = "PARTITION BY cited ORDER BY year DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    sketches = by_year.selectExpr(
        "citers", f"{lowest(f'flatten(collect_list(hashes) OVER ({later_years}))')} AS sketch"
    )
    of_references = sketches.selectExpr("explode(citers) AS id", "sketch")
    # A full sketch is complete only below its highest hash, so the union is complete below the lowest of those.
    unions = of_references.groupBy("id").agg(
        F.expr("flatten(collect_list(sketch)) AS hashes"), F.expr(f"min(get(sketch, {SKETCH_SIZE - 1})) AS threshold")
    )
    sampled = "size(array_distinct(filter(hashes, hash -> hash < threshold)))"
    estimate = f"{sampled} / (threshold / {2.0**32}D + 0.5D)"
    return unions.selectExpr("id", f"IF(threshold IS NULL, size(array_distinct(hashes)), {estimate}) AS n_later")
