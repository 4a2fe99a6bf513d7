"""Compute citation counts, h-indices and PageRank from a snapshot's tables. All of them count families, not papers."""

from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.merge.edges import with_count
from oag.etl.merge.pagerank import pagerank
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.metrics import AUTHOR_METRICS, CITATIONS_BY_YEAR, FAMILIES, METRIC_TABLES
from oag.graph.schema.tables import AUTHORSHIPS, CITATIONS, PAPERS
from oag.graph.shards.ego_networks import main_versions
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, count_rows, read_table, write_sorted


def write_metrics(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> dict[str, int]:
    """Write the snapshot's metric tables, and return the number of rows in each."""

    def write(frame: DataFrame, table: Table) -> DataFrame:
        return write_sorted(frame, table, snapshot.table(table.name))

    papers, citations, authorships = (
        read_table(spark, table, snapshot.table(table.name)) for table in (PAPERS, CITATIONS, AUTHORSHIPS)
    )
    family_ids = papers.select("paper_id", "family_id")
    versions = main_versions(papers.select("family_id", "paper_id", "kind", "year"))
    edges, nodes = run_concurrently(
        lambda: checkpoint(family_citations(citations, family_ids), scratch / "edges"),
        lambda: checkpoint(versions.selectExpr("family_id AS id", "paper_id", "year"), scratch / "nodes"),
    )
    ranked = pagerank(nodes, count_rows(scratch / "nodes"), edges, count_rows(scratch / "edges"), scratch / "pagerank")
    families = write(
        with_count(ranked, "id", edges, "cited", "n_citations").withColumnRenamed("id", "family_id"), FAMILIES
    )
    run_concurrently(
        partial(write, citations_by_year(edges, families), CITATIONS_BY_YEAR),
        partial(write, author_metrics(authorships, family_ids, families), AUTHOR_METRICS),
    )
    return {name: count_rows(snapshot.table(name)) for name in METRIC_TABLES}


def family_citations(citations: DataFrame, family_ids: DataFrame) -> DataFrame:
    """Return the distinct `citing, cited` pairs of families. A paper that cites its own preprint does not count."""
    for end in ("cited", "citing"):
        citations = citations.join(family_ids.selectExpr(f"paper_id AS {end}_id", f"family_id AS {end}"), f"{end}_id")
    return citations.where("citing != cited").select("citing", "cited").distinct()


def citations_by_year(edges: DataFrame, families: DataFrame) -> DataFrame:
    """Count each family's citations by the year of the citing family."""
    years = families.where("year IS NOT NULL").selectExpr("family_id AS citing", "year")
    dated = edges.join(years, "citing").selectExpr("cited AS family_id", "year")
    return dated.groupBy("family_id", "year").agg(F.expr("count(*) AS n_citations"))


def author_metrics(authorships: DataFrame, family_ids: DataFrame, families: DataFrame) -> DataFrame:
    """Return each author's citations, h-index, and first and last year."""
    papers = family_ids.join(families.selectExpr("family_id", "n_citations AS citations", "year"), "family_id")
    authored = authorships.join(papers, "paper_id").select("author_id", "family_id", "citations", "year")
    works = authored.repartition("author_id").distinct()  # The steps below need no further shuffle.
    # The window sees one row for each distinct number of citations, however many works an author has.
    histogram = works.groupBy("author_id", "citations").agg(
        F.expr("count(*) AS works"), F.expr("min(year) AS first_year"), F.expr("max(year) AS last_year")
    )
    cited_as_often = F.expr("sum(works) OVER (PARTITION BY author_id ORDER BY citations DESC ROWS UNBOUNDED PRECEDING)")
    return (
        histogram.withColumn("cited_as_often", cited_as_often)
        .groupBy("author_id")
        .agg(
            F.expr("sum(works * citations) AS n_citations"),
            F.expr("max(least(citations, cited_as_often)) AS h_index"),
            F.expr("min(first_year) AS first_year"),
            F.expr("max(last_year) AS last_year"),
        )
    )
