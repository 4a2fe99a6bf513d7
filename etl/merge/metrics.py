"""Citations by year, h-index and PageRank, from the tables that the merge has written."""

from functools import partial

from pyspark.sql import SparkSession

from oag.etl.merge.pagerank import pagerank
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.ordered import write_sorted
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.metrics import AUTHOR_MEASURES, CITATIONS_BY_YEAR, FAMILIES
from oag.graph.schema.tables import AUTHORSHIPS, CITATIONS, PAPERS
from oag.graph.shards.ego_networks import standing
from oag.graph.spark import together


def write_measures(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> dict[str, int]:
    """Returns each table's number of rows."""
    papers, citations, authorships = (
        scan(spark, table, snapshot.table(table.name)) for table in (PAPERS, CITATIONS, AUTHORSHIPS)
    )
    family_ids = papers.select("paper_id", "family_id")
    edges, nodes = together(
        lambda: keep(family_citations(citations, family_ids), scratch / "edges"),
        lambda: keep(
            standing(papers.select("family_id", "paper_id", "kind", "year")).with_columns(id="family_id"),
            scratch / "nodes",
        ),
    )
    works = write_sorted(families(pagerank(nodes, edges, scratch), edges), FAMILIES, snapshot.table(FAMILIES.name))
    others = {
        CITATIONS_BY_YEAR: by_year(edges, works),
        AUTHOR_MEASURES: author_measures(authorships, family_ids, works),
    }
    written = together(*(partial(write_sorted, flow, one, snapshot.table(one.name)) for one, flow in others.items()))
    return {FAMILIES.name: works.rows} | {table.name: one.rows for table, one in zip(others, written, strict=True)}


def family_citations(citations: Flow, family_ids: Flow) -> Flow:
    """`citing, cited`. A paper that cites its own preprint does not count."""
    for end in ("cited", "citing"):
        named = family_ids.sql(f"SELECT paper_id AS {end}_id, family_id AS {end} FROM piece")
        citations = citations.joined(named, f"{end}_id").drop(f"{end}_id")
    return citations.by("citing").sql("SELECT DISTINCT citing, cited FROM piece WHERE citing != cited")


def families(ranked: Flow, edges: Stored) -> Flow:
    cited = edges.select("cited").sql("SELECT cited AS id, count(*) AS n FROM piece GROUP BY ALL")
    return meet("id", ranked=ranked, cited=cited).sql("""
        SELECT ranked.*, coalesce(n, 0)::BIGINT AS n_citations
        FROM ranked LEFT JOIN (SELECT id, sum(n) AS n FROM cited GROUP BY id) USING (id)
    """)


def by_year(edges: Stored, works: Stored) -> Flow:
    years = works.select("family_id", "year").sql("SELECT family_id AS citing, year FROM piece WHERE year IS NOT NULL")
    dated = edges.joined(years, "citing").select("cited", "year").by("cited")
    return dated.sql("SELECT cited AS family_id, year, count(*) AS n_citations FROM piece GROUP BY ALL")


def author_measures(authorships: Stored, family_ids: Flow, works: Stored) -> Flow:
    papers = family_ids.joined(works.select("family_id", "n_citations", "year"), "family_id")
    signed = authorships.select("paper_id", "author_id").joined(papers, "paper_id").drop("paper_id")
    return signed.by("author_id").sql("""
        SELECT
            author_id, sum(n_citations)::BIGINT AS n_citations, min(year) AS first_year, max(year) AS last_year,
            count_if(placed.n_citations >= place)::BIGINT AS h_index
        FROM (
            SELECT *, row_number() OVER (PARTITION BY author_id ORDER BY n_citations DESC) AS place
            FROM (SELECT DISTINCT * FROM piece)
        ) placed
        GROUP BY author_id
    """)
