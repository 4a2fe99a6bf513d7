"""Compare each family's citations with those of its *comparison group*: the families of the same field and year.

A family with no field is compared with the other such families of its venue and year. The percentile and the share in
the top 10% treat ties as Waltman and Schreiber (2013) do, so that every group has a mean percentile of 50, and exactly
10% of it is in the top.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.graph.spark.groups import first_in_group

_GROUP = ["field_id", "venue_id", "year"]
_PREFERENCE = """CASE
    WHEN topic_level = 'topic' THEN 0
    WHEN level = 1 THEN 1
    WHEN level = 0 THEN 2
    ELSE 3
END"""
"""The kinds of field that a family is compared within, best first. A subfield is about as broad as MAG's level 1."""


def main_fields(
    paper_fields: DataFrame, fields: DataFrame, field_parents: DataFrame, family_ids: DataFrame
) -> DataFrame:
    """Return the `field_id` within which each family is compared, from the fields of all its versions.

    That is the subfield of its primary topic, or else its highest-scoring field of level 1, or else of level 0. Failing
    those, it is its primary field, or the one that most papers have, since the others may be too narrow to compare in.
    """
    sizes = paper_fields.groupBy("field_id").agg(F.count("*").alias("size"))
    subfields = field_parents.join(fields.where("topic_level = 'topic'"), "field_id", "left_semi")
    subfields = subfields.groupBy("field_id").agg(F.min("parent_id").alias("subfield_id"))
    described = fields.join(sizes, "field_id").join(subfields, "field_id", "left")
    described = described.selectExpr("field_id", "subfield_id", "size", "name", f"{_PREFERENCE} AS preference")
    candidates = paper_fields.join(described, "field_id").join(family_ids, "paper_id")
    order = "preference, is_primary DESC, IF(preference < 3, score, NULL) DESC, size DESC, name, field_id"
    return first_in_group(candidates, "family_id", order).selectExpr(
        "family_id", "coalesce(subfield_id, field_id) AS field_id"
    )


def with_normalized_citations(families: DataFrame) -> DataFrame:
    """Add the columns of `FAMILIES` that depend on the comparison group. They are null if nothing in it is cited.

    `families` has `field_id`, `venue_id`, `year` and `n_citations`. It is read twice.
    """
    # No id is 0, so 0 stands for null in the join.
    keys = {"field_id": "coalesce(field_id, 0)", "venue_id": "IF(field_id IS NULL, venue_id, 0)", "year": "year"}
    keyed = families.withColumns({name: F.expr(sql) for name, sql in keys.items()})
    # The windows see one row for each distinct number of citations, however large the group is.
    histogram = keyed.dropna(subset=_GROUP).groupBy(*_GROUP, "n_citations").agg(F.count("*").alias("tied"))
    group = f"PARTITION BY {', '.join(_GROUP)}"
    ranked = histogram.selectExpr(
        "*",
        f"sum(tied) OVER ({group}) AS size",
        f"sum(tied * n_citations) OVER ({group}) AS total",
        f"sum(tied) OVER ({group} ORDER BY n_citations) AS up_to",
    )
    indicators = ranked.where("total > 0").selectExpr(
        *_GROUP,
        "n_citations",
        "size AS comparison_size",
        "n_citations * size / total AS normalized_citations",
        "50 * (2 * up_to - tied) / size AS citation_percentile",
        "greatest(0, least(1, (10 * up_to - 9 * size) / (10 * tied))) AS top_10_percent",
    )
    joined = keyed.join(indicators, [*_GROUP, "n_citations"], "left")
    return joined.withColumn("comparison_field_id", F.expr("nullif(field_id, 0)"))
