"""Find the citations whose two families have something in common: an author, or a reference."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def citation_overlaps(edges: DataFrame, works: DataFrame, years: DataFrame) -> DataFrame:
    """Return the citations that have `shared_authors` (self-citations), or whose families share a reference.

    `edges` are distinct `citing, cited`, `works` are distinct `author_id, family_id`, and `years` has `id, year`. The
    result has `cited`, `shared_authors`, `is_coupled`, and `is_later`, which says that the citing year is later.
    """
    references = edges.groupBy(F.col("citing").alias("id")).agg(F.collect_list("cited").alias("references"))
    authors = works.groupBy(F.col("family_id").alias("id")).agg(F.collect_list("author_id").alias("authors"))
    # Lists travel with each citation. A join on single authors or references would have a row for each of them.
    families = years.join(references, "id", "left").join(authors, "id", "left")
    citing = families.selectExpr(
        "explode(references) AS id",
        "year AS citing_year",
        "references AS citing_references",
        "authors AS citing_authors",
    )
    compared = citing.join(families, "id").selectExpr(
        "id AS cited",
        "coalesce(array_intersect(citing_authors, authors), array()) AS shared_authors",
        "coalesce(arrays_overlap(citing_references, references), false) AS is_coupled",
        "citing_year > year AS is_later",
    )
    return compared.where("size(shared_authors) > 0 OR is_coupled")


def overlap_counts(overlaps: DataFrame) -> DataFrame:
    """Count each cited family's self-citations, and its citations from families that share one of its references."""
    return overlaps.groupBy(F.col("cited").alias("id")).agg(
        F.expr("count_if(size(shared_authors) > 0) AS n_self_citations"),
        F.expr("count_if(is_coupled) AS n_coupled"),
        F.expr("count_if(is_coupled AND is_later) AS n_later_coupled"),
    )
