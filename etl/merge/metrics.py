"""Compute the metric tables from a snapshot's other tables. All metrics count families, not papers."""

from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.merge.disruption import DISRUPTION, later_citers_of_references
from oag.etl.merge.edges import with_count
from oag.etl.merge.normalization import main_fields, with_normalized_citations
from oag.etl.merge.overlaps import citation_overlaps, overlap_counts
from oag.etl.merge.pagerank import pagerank
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.metrics import AUTHOR_METRICS, CITATIONS_BY_YEAR, FAMILIES, METRIC_TABLES
from oag.graph.schema.tables import TABLES
from oag.graph.shards.ego_networks import main_versions
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, count_rows, read_table, write_sorted

_TABLES_READ = ("papers", "citations", "authorships", "paper_fields", "fields", "field_parents")


def write_metrics(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> dict[str, int]:
    """Write the snapshot's metric tables, and return the number of rows in each."""

    def write(frame: DataFrame, table: Table) -> DataFrame:
        return write_sorted(frame, table, snapshot.table(table.name))

    tables = {name: read_table(spark, TABLES[name], snapshot.table(name)) for name in _TABLES_READ}
    family_ids = tables["papers"].select("paper_id", "family_id")
    versions = main_versions(tables["papers"].select("family_id", "paper_id", "kind", "year", "venue_id"))
    fields = main_fields(tables["paper_fields"], tables["fields"], tables["field_parents"], family_ids)
    described = versions.drop("kind").join(fields, "family_id", "left").withColumnRenamed("family_id", "id")
    authored = tables["authorships"].join(family_ids, "paper_id").select("author_id", "family_id").distinct()
    edges, works = run_concurrently(
        lambda: checkpoint(family_citations(tables["citations"], family_ids), scratch / "edges"),
        lambda: checkpoint(authored, scratch / "works"),
    )
    nodes = checkpoint(with_count(described, "id", edges, "cited", "n_citations"), scratch / "nodes")
    node_count, edge_count = count_rows(scratch / "nodes"), count_rows(scratch / "edges")
    years = nodes.select("id", "year")
    ranked, overlaps, later = run_concurrently(
        lambda: checkpoint(pagerank(nodes, node_count, edges, edge_count, scratch / "pagerank"), scratch / "ranked"),
        lambda: checkpoint(citation_overlaps(edges, works, years), scratch / "overlaps"),
        lambda: checkpoint(later_citers_of_references(edges, nodes), scratch / "later"),
    )
    run_concurrently(
        partial(write, family_metrics(ranked, overlaps, later), FAMILIES),
        partial(write, citations_by_year(edges, years), CITATIONS_BY_YEAR),
        partial(write, author_metrics(works, ranked, overlaps), AUTHOR_METRICS),
    )
    return {name: count_rows(snapshot.table(name)) for name in METRIC_TABLES}


def family_citations(citations: DataFrame, family_ids: DataFrame) -> DataFrame:
    """Return the distinct `citing, cited` pairs of families. A paper that cites its own preprint does not count."""
    for end in ("cited", "citing"):
        citations = citations.join(family_ids.selectExpr(f"paper_id AS {end}_id", f"family_id AS {end}"), f"{end}_id")
    return citations.where("citing != cited").select("citing", "cited").distinct()


def family_metrics(ranked: DataFrame, overlaps: DataFrame, later: DataFrame) -> DataFrame:
    """Return the rows of `FAMILIES`. `ranked` has each family's `id`, main version and field, citations and rank."""
    counts = overlap_counts(overlaps)
    families = with_normalized_citations(ranked).join(counts, "id", "left").fillna(0, counts.columns[1:])
    return families.join(later, "id", "left").withColumns({"family_id": F.col("id"), "disruption": F.expr(DISRUPTION)})


def citations_by_year(edges: DataFrame, years: DataFrame) -> DataFrame:
    """Count each family's citations by the year of the citing family."""
    citing_years = years.where("year IS NOT NULL").selectExpr("id AS citing", "year")
    dated = edges.join(citing_years, "citing").selectExpr("cited AS family_id", "year")
    return dated.groupBy("family_id", "year").agg(F.expr("count(*) AS n_citations"))


def author_metrics(works: DataFrame, families: DataFrame, overlaps: DataFrame) -> DataFrame:
    """Return each author's citations, self-citations, h-index, and first and last year."""
    works = works.join(families.selectExpr("id AS family_id", "n_citations AS citations", "year"), "family_id")
    works = works.repartition("author_id")  # The steps below need no further shuffle.
    # The window sees one row for each distinct number of citations, however many works an author has.
    histogram = works.groupBy("author_id", "citations").agg(
        F.expr("count(*) AS works"), F.expr("min(year) AS first_year"), F.expr("max(year) AS last_year")
    )
    cited_as_often = F.expr("sum(works) OVER (PARTITION BY author_id ORDER BY citations DESC ROWS UNBOUNDED PRECEDING)")
    metrics = (
        histogram.withColumn("cited_as_often", cited_as_often)
        .groupBy("author_id")
        .agg(
            F.expr("sum(works * citations) AS n_citations"),
            F.expr("max(least(citations, cited_as_often)) AS h_index"),
            F.expr("min(first_year) AS first_year"),
            F.expr("max(last_year) AS last_year"),
        )
    )
    self_citers = overlaps.selectExpr("explode(shared_authors) AS author_id")
    return with_count(metrics, "author_id", self_citers, "author_id", "n_self_citations")
