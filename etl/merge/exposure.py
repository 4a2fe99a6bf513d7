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
    """Store in the new registry the parent's earlier texts, together with its own `train` and `valid` texts."""
    texts = _earlier_texts(spark, parent) + _current_texts(spark, parent).where(f"exposure < {len(SPLITS)}")
    merged = texts.repartition("digest").sql("SELECT digest, min(exposure) AS exposure FROM piece GROUP BY 1")
    write_sorted(merged, EARLIER_TEXTS, snapshot.registry / EARLIER_TEXTS.name, across_files=False)


def repeating_families(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Return `family_id, exposure` for each family whose title or abstract also occurs in a more exposed split."""
    both = cogroup("digest", current=_current_texts(spark, snapshot), earlier=_earlier_texts(spark, snapshot))
    return both.sql(exposed_texts_sql("current", "earlier"))


def _current_texts(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Return `family_id, digest, exposure` for each title and abstract in the snapshot."""
    papers = scan(spark, PAPERS, snapshot.table(PAPERS.name))
    return papers.select("family_id", "split", "title", "abstract").sql(text_digests_sql("piece"))


def _earlier_texts(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """Return the texts that the snapshot's registry stores. A first snapshot has none."""
    folder = snapshot.registry / EARLIER_TEXTS.name
    return scan(spark, EARLIER_TEXTS, folder) if folder.is_dir() else flow_of(spark, EARLIER_TEXTS.arrow.empty_table())
