"""Track which titles and abstracts a model may have been trained on, so that benchmarks can avoid them.

A text's *exposure* is 1 if it has been in `train`, 2 if in `valid`, and 3 if only in `holdout`, so a lower number
means more exposed. The id registry stores a digest of every text that was in `train` or `valid` in an earlier snapshot.
"""

from pyspark.sql import SparkSession

from oag.graph.duckdb.exposure import EARLIER_TEXTS, exposed_texts_sql, text_digests_sql
from oag.graph.flows.files import scan
from oag.graph.flows.flow import Flow, cogroup, flow_of
from oag.graph.flows.ordered import write_sorted
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.tables import PAPERS, SPLITS


def record_earlier_texts(spark: SparkSession, parent: Snapshot, snapshot: Snapshot) -> None:
    """Store in the new id registry a digest of every title and abstract that was ever in `train` or `valid`.

    These are the digests that the parent stored, together with those of the parent's own papers.
    """
    texts = _earlier_texts(spark, parent) + _current_texts(spark, parent).where(f"exposure < {len(SPLITS)}")
    merged = texts.repartition("digest").sql("SELECT digest, min(exposure) AS exposure FROM piece GROUP BY 1")
    write_sorted(merged, EARLIER_TEXTS, snapshot.registry / EARLIER_TEXTS.name, across_files=False)


def repeating_families(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Find the families whose title or abstract leaks, such as a `holdout` title that is or was also in `train`.

    Return `family_id, exposure`, where exposure is 1 for a text that was in `train` and 2 for one in `valid`.
    """
    both = cogroup("digest", current=_current_texts(spark, snapshot), earlier=_earlier_texts(spark, snapshot))
    return both.sql(exposed_texts_sql("current", "earlier"))


def _current_texts(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Return `family_id, digest, exposure` for each title and abstract. Exposure is 1 in train, 2 valid, 3 holdout."""
    papers = scan(spark, PAPERS, snapshot.table(PAPERS.name))
    return papers.select("family_id", "split", "title", "abstract").sql(text_digests_sql("piece"))


def _earlier_texts(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Return the digests of the titles and abstracts that were in `train` or `valid` before this snapshot, if any."""
    folder = snapshot.registry / EARLIER_TEXTS.name
    return scan(spark, EARLIER_TEXTS, folder) if folder.is_dir() else flow_of(spark, EARLIER_TEXTS.arrow.empty_table())
