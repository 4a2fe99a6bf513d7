"""Compute citation counts, h-indices and PageRank from a snapshot's tables. All of them count families, not papers."""

from functools import partial

from pyspark.sql import SparkSession

from oag.etl.merge.edges import with_count
from oag.etl.merge.pagerank import pagerank
from oag.graph.flows.files import Stored, checkpoint, scan
from oag.graph.flows.flow import Flow
from oag.graph.flows.ordered import write_sorted
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.metrics import AUTHOR_METRICS, CITATIONS_BY_YEAR, FAMILIES
from oag.graph.schema.tables import AUTHORSHIPS, CITATIONS, PAPERS
from oag.graph.shards.ego_networks import main_versions
from oag.graph.spark.concurrency import run_concurrently


def write_metrics(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> dict[str, int]:
    """Write the snapshot's metric tables, and return the number of rows in each."""

    def write(flow: Flow, table: Table) -> Stored:
        return write_sorted(flow, table, snapshot.table(table.name))

    papers, citations, authorships = (
        scan(spark, table, snapshot.table(table.name)) for table in (PAPERS, CITATIONS, AUTHORSHIPS)
    )
    family_ids = papers.select("paper_id", "family_id")
    versions = main_versions(papers.select("family_id", "paper_id", "kind", "year"))
    edges, nodes = run_concurrently(
        lambda: checkpoint(family_citations(citations, family_ids), scratch / "edges"),
        lambda: checkpoint(versions.with_columns(id="family_id"), scratch / "nodes"),
    )
    families = write(with_count(pagerank(nodes, edges, scratch), "id", edges, "cited", "n_citations"), FAMILIES)
    by_year, authors = run_concurrently(
        partial(write, citations_by_year(edges, families), CITATIONS_BY_YEAR),
        partial(write, author_metrics(authorships, family_ids, families), AUTHOR_METRICS),
    )
    return {FAMILIES.name: families.rows, CITATIONS_BY_YEAR.name: by_year.rows, AUTHOR_METRICS.name: authors.rows}


def family_citations(citations: Flow, family_ids: Flow) -> Flow:
    """Return the distinct `citing, cited` pairs of families. A paper that cites its own preprint does not count."""
    for end in ("cited", "citing"):
        end_families = family_ids.sql(f"SELECT paper_id AS {end}_id, family_id AS {end} FROM piece")
        citations = citations.joined(end_families, f"{end}_id").drop(f"{end}_id")
    return citations.repartition("citing").sql("SELECT DISTINCT citing, cited FROM piece WHERE citing != cited")


def citations_by_year(edges: Stored, families: Stored) -> Flow:
    """Count each family's citations by the year of the citing family."""
    years = families.select("family_id", "year").sql("SELECT family_id AS citing, year FROM piece WHERE year NOTNULL")
    dated = edges.joined(years, "citing").select("cited", "year").repartition("cited")
    return dated.sql("SELECT cited AS family_id, year, count(*) AS n_citations FROM piece GROUP BY ALL")


def author_metrics(authorships: Stored, family_ids: Flow, families: Stored) -> Flow:
    """Return each author's citations, h-index, and first and last year."""
    papers = family_ids.joined(families.select("family_id", "n_citations", "year"), "family_id")
    authored = authorships.select("paper_id", "author_id").joined(papers, "paper_id").drop("paper_id")
    return authored.repartition("author_id").sql("""
        SELECT
            author_id, sum(n_citations)::BIGINT AS n_citations, min(year) AS first_year, max(year) AS last_year,
            count_if(ranked.n_citations >= nth)::BIGINT AS h_index
        FROM (
            SELECT *, row_number() OVER (PARTITION BY author_id ORDER BY n_citations DESC) AS nth
            FROM (SELECT DISTINCT * FROM piece)
        ) ranked
        GROUP BY author_id
    """)
