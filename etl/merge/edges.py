"""Build the edge tables, by replacing the sources' ids with the graph's ids.

Throughout, `record_ids` has one row for each record, with its `paper_id`.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.etl.records import ORCID, Records
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint

_ARXIV_DOI = "10.48550/arxiv."
_RELATIONS = ("references", "erratum_for", "erratum_in")
"""The columns in which a record refers to other papers. A reference's `relation` is an index into this."""
_IS_CITATION = "relation = 0"
_REFERENCE = ("record", "relation", "citing_id", "cited_id")


def resolve_references(records: Records, record_ids: DataFrame, scratch: Location) -> DataFrame:
    """Return `record, relation, citing_id, cited_id` for each reference. `cited_id` is null if it is unresolved.

    A reference is first looked up among the ids of its own source. Failing that, a DOI or a PMID resolves to the paper
    that has it, if only one does. For an arXiv DOI, a preprint with that arXiv id is preferred to other papers with it.
    """
    relations = ", ".join(f"`{name}`" for name in _RELATIONS)
    referring = records.select("record", "source", *_RELATIONS).where(f"coalesce({relations}) IS NOT NULL")
    references = (
        referring.join(record_ids.selectExpr("record", "paper_id AS citing_id"), "record")
        .selectExpr("record", "source", "citing_id", f"posexplode(array({relations})) AS (relation, ids)")
        .selectExpr("record", "source", "citing_id", "tinyint(relation) AS relation", "explode(ids) AS id")
        .withColumn("id", _canonical_id())
    )
    targets = record_ids.selectExpr("source", "source_id AS id", "paper_id AS cited_id")
    public_id = "IF(cited_id IS NULL AND (startswith(id, '10.') OR source = 'pubmed'), id, NULL) AS id"
    joined = references.join(targets, ["source", "id"], "left")
    by_source = checkpoint(joined.selectExpr(*_REFERENCE, public_id), scratch / "by_source")
    pending = by_source.where("id IS NOT NULL").drop("cited_id")
    by_public_id = pending.join(_public_id_owners(records, record_ids), "id", "left").select(*_REFERENCE)
    return by_source.where("id IS NULL").select(*_REFERENCE).union(checkpoint(by_public_id, scratch / "by_public_id"))


def _public_id_owners(records: Records, record_ids: DataFrame) -> DataFrame:
    """Return each *public* `id` (a DOI, a PMID or an arXiv DOI) that is unambiguous, with its paper as `cited_id`."""
    public_ids = (
        records.select("record", "doi", "pmid", "arxiv_id")
        .where("coalesce(doi, pmid, arxiv_id) IS NOT NULL")
        .join(record_ids.select("record", "paper_id", "is_preprint"), "record")
        .selectExpr("paper_id", "is_preprint", f"explode(array(doi, pmid, '{_ARXIV_DOI}' || arxiv_id)) AS id")
        .where("id IS NOT NULL")
    )
    preferred_id = F.expr(f"IF(startswith(id, '{_ARXIV_DOI}') AND is_preprint, paper_id, NULL) AS preferred_id")
    owners = public_ids.select(_canonical_id().alias("id"), "paper_id", preferred_id)
    by_id = owners.groupBy("id").agg(
        F.expr("coalesce(min(preferred_id), min(paper_id)) AS cited_id"),
        F.expr("coalesce(max(preferred_id), max(paper_id)) AS highest"),
    )
    return by_id.where("cited_id = highest").drop("highest")


def _canonical_id() -> Column:
    """Return the column `id`. An arXiv DOI loses its version and subject class, which are not part of the arXiv id."""
    bare = F.regexp_replace(F.regexp_replace("id", r"v\d+\z", ""), r"(?s)^(.*?)\.[a-z]{2}/", "$1/")
    return F.when(F.col("id").startswith(_ARXIV_DOI), bare).otherwise(F.col("id"))


def with_count(rows: DataFrame, key: str, counted: DataFrame, foreign_key: str, name: str) -> DataFrame:
    """Add a column `name` to `rows`, with the number of `counted` rows whose `foreign_key` equals the row's `key`."""
    counts = counted.groupBy(F.col(foreign_key).alias(key)).agg(F.expr("count(*) AS _count"))
    return rows.join(counts, key, "left").withColumn(name, F.expr("coalesce(_count, 0)")).drop("_count")


def citation_table(references: DataFrame) -> DataFrame:
    """Return the distinct citations between different papers."""
    citations = references.where(f"{_IS_CITATION} AND citing_id != cited_id").select("citing_id", "cited_id")
    return citations.repartitionByRange("citing_id").distinct()  # Sorting them needs no further shuffle.


def paper_source_table(record_ids: DataFrame, references: DataFrame) -> DataFrame:
    """Return each record with its paper, and its number of references that could not be resolved."""
    records = record_ids.select("record", "source", "source_id", "paper_id", "n_citations")
    unresolved = references.where(f"{_IS_CITATION} AND cited_id IS NULL")
    return with_count(records, "record", unresolved, "record", "unresolved_references")


def errata_table(record_ids: DataFrame, paper_ids: DataFrame, references: DataFrame) -> DataFrame:
    """Link each erratum to the papers that a source says it corrects, or else to the one that the linker found."""
    errata = record_ids.where("corrects IS NOT NULL").selectExpr("paper_id AS erratum_id", "corrects AS paper")
    linked = errata.join(paper_ids, "paper").selectExpr("erratum_id", "paper_id", "false AS is_stated")
    is_notice = f"relation = {_RELATIONS.index('erratum_for')}"
    stated = references.where(f"NOT {_IS_CITATION} AND citing_id != cited_id").selectExpr(
        f"IF({is_notice}, citing_id, cited_id) AS erratum_id",
        f"IF({is_notice}, cited_id, citing_id) AS paper_id",
        "true AS is_stated",
    )
    rank = F.expr("rank() OVER (PARTITION BY erratum_id ORDER BY is_stated DESC)")
    preferred = stated.unionByName(linked).withColumn("rank", rank).where("rank = 1")
    return preferred.select("erratum_id", "paper_id").distinct()


def author_source_table(mentions: DataFrame, author_ids: DataFrame, orcids: DataFrame) -> DataFrame:
    """Return the sources' ids of each author.

    ORCIDs are listed too, because a person may have two, and `authors` has room for only one.
    """
    by_cluster = source_id_table(mentions.selectExpr("source", "author_source_id AS source_id", "author"), "author")
    of_sources = by_cluster.join(author_ids, "author").drop("author")
    return of_sources.unionByName(orcids.selectExpr(f"'{ORCID}' AS source", "orcid AS source_id", "author_id"))


def source_id_table(items: DataFrame, key: str) -> DataFrame:
    """Return the sources' ids of each author, venue or institution. `key` is the name of its id column."""
    return items.where("source_id IS NOT NULL").select("source", "source_id", key).distinct()
