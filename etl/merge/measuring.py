"""Citations by year, h-index and PageRank, from the tables that the merge has written."""

from functools import partial

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from etl.merge.files import write_sorted
from etl.merge.pagerank import pagerank
from graph.lake import Snapshot
from graph.locations import Location
from graph.measures import AUTHOR_MEASURES, CITATIONS_BY_YEAR, FAMILIES
from graph.schema import AUTHORSHIPS, CITATIONS, PAPERS
from graph.shards import standing
from graph.spark import count_rows, keep, read, together


def write_measures(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> dict[str, int]:
    """Returns each table's number of rows."""
    papers, citations, authorships = (
        read(spark, table, snapshot.table(table.name)) for table in (PAPERS, CITATIONS, AUTHORSHIPS)
    )
    edges = keep(family_citations(citations, papers), scratch / "edges")
    ranks = pagerank(
        papers.select(F.col("family_id").alias("id")).distinct(), edges, count_rows(scratch / "edges"), scratch
    )
    rows = write_sorted(families(papers, edges, ranks), FAMILIES, snapshot.table(FAMILIES.name))
    works = read(spark, FAMILIES, snapshot.table(FAMILIES.name))
    others = {CITATIONS_BY_YEAR: by_year(edges, works), AUTHOR_MEASURES: author_measures(authorships, papers, works)}
    counts = together(
        *(partial(write_sorted, frame, table, snapshot.table(table.name)) for table, frame in others.items())
    )
    return {FAMILIES.name: rows} | {table.name: count for table, count in zip(others, counts, strict=True)}


def family_citations(citations: DataFrame, papers: DataFrame) -> DataFrame:
    """`citing, cited`. A paper that cites its own preprint does not count."""
    for end in ("citing", "cited"):
        citations = citations.join(papers.select("paper_id", "family_id").toDF(f"{end}_id", end), f"{end}_id")
    return citations.select("citing", "cited").where("citing != cited").distinct()


def families(papers: DataFrame, edges: DataFrame, ranks: DataFrame) -> DataFrame:
    cited = edges.groupBy(F.col("cited").alias("family_id")).agg(F.count("*").alias("n_citations"))
    ranked = standing(papers).join(ranks.withColumnRenamed("id", "family_id"), "family_id")
    return ranked.join(cited, "family_id", "left").fillna(0, ["n_citations"])


def by_year(edges: DataFrame, works: DataFrame) -> DataFrame:
    years = works.where("year IS NOT NULL").select(F.col("family_id").alias("citing"), "year")
    dated = edges.join(years, "citing").groupBy(F.col("cited").alias("family_id"), "year")
    return dated.agg(F.count("*").alias("n_citations"))


def author_measures(authorships: DataFrame, papers: DataFrame, works: DataFrame) -> DataFrame:
    signed = authorships.join(papers, "paper_id").select("author_id", "family_id").distinct().join(works, "family_id")
    place = F.row_number().over(Window.partitionBy("author_id").orderBy(F.desc("n_citations")))
    return (
        signed.withColumn("place", place)
        .groupBy("author_id")
        .agg(
            F.sum("n_citations").alias("n_citations"),
            F.count_if(F.col("n_citations") >= F.col("place")).alias("h_index"),
            F.min("year").alias("first_year"),
            F.max("year").alias("last_year"),
        )
    )
