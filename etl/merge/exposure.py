"""Track which titles and abstracts a model may have been trained on, so that benchmarks can avoid them.

A text's *exposure* is 1 if it has been in `train`, 2 if in `valid`, and 3 if only in `holdout`, so a lower number
means more exposed. The id registry stores a digest of every text that was in `train` or `valid` in an earlier snapshot.
"""

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.graph.arrow_sql import query
from oag.graph.duckdb.exposure import EARLIER_TEXTS, text_digests_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.tables import PAPERS
from oag.graph.spark.files import read_table, write_table
from oag.graph.spark.kernels import map_batches


def record_earlier_texts(spark: SparkSession, parent: Snapshot, snapshot: Snapshot) -> None:
    """Store in the new id registry a digest of every title and abstract that was ever in `train` or `valid`.

    These are the digests that the parent stored, together with those of the parent's own papers.
    """
    texts = _exposed_texts(spark, parent).sortWithinPartitions(*EARLIER_TEXTS.key)
    write_table(texts, EARLIER_TEXTS, snapshot.registry / EARLIER_TEXTS.name)


def repeating_families(spark: SparkSession, snapshot: Snapshot) -> DataFrame:
    """Find the families whose title or abstract leaks, such as a `holdout` title that is or was also in `train`.

    Return `family_id, exposure`, where exposure is 1 for a text that was in `train` and 2 for one in `valid`.
    """
    held_out = _current_texts(spark, snapshot, "valid", "holdout").withColumnRenamed("exposure", "own_exposure")
    leaked = held_out.join(_exposed_texts(spark, snapshot), "digest").where("exposure < own_exposure")
    return leaked.select("family_id", "exposure")


def _exposed_texts(spark: SparkSession, snapshot: Snapshot) -> DataFrame:
    """Return `digest` and the lowest `exposure` of each text in `train` or `valid`, in this snapshot or before it."""
    texts = _current_texts(spark, snapshot, "train", "valid").drop("family_id")
    if (earlier := snapshot.registry / EARLIER_TEXTS.name).is_dir():
        texts = texts.unionByName(read_table(spark, EARLIER_TEXTS, earlier))
    return texts.groupBy("digest").agg(F.min("exposure").alias("exposure"))


def _current_texts(spark: SparkSession, snapshot: Snapshot, *splits: str) -> DataFrame:
    """Return `family_id, digest, exposure` for each title and abstract of the snapshot's papers in these splits."""
    papers = read_table(spark, PAPERS, snapshot.table(PAPERS.name)).where(F.col("split").isin(*splits))
    return map_batches(papers.select("family_id", "split", "title", "abstract"), _digest_texts)


def _digest_texts(papers: pa.Table) -> pa.Table:
    return query(text_digests_sql("papers"), papers=papers)
