"""The registry's record of the texts that models may have read, and the families that repeat one."""

from pyspark.sql import SparkSession

from oag.graph.duckdb.exposure import EARLIER_TEXTS, digests, repeats
from oag.graph.flows.files import scan
from oag.graph.flows.flow import Flow, flow_of, meet
from oag.graph.flows.ordered import write_sorted
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.tables import PAPERS, SPLITS


def record_earlier_texts(spark: SparkSession, parent: Snapshot, snapshot: Snapshot) -> None:
    """Add the parent's `train` and `valid` texts to those that it recorded, and store them in the new registry."""
    texts = _earlier(spark, parent) + _current(spark, parent).where(f"exposure < {len(SPLITS)}")
    merged = texts.by("digest").sql("SELECT digest, min(exposure) AS exposure FROM piece GROUP BY 1")
    write_sorted(merged, EARLIER_TEXTS, snapshot.registry / EARLIER_TEXTS.name, across_files=False)


def repeating_families(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """The rows of `repeats`."""
    both = meet("digest", current=_current(spark, snapshot), earlier=_earlier(spark, snapshot))
    return both.sql(repeats("current", "earlier"))


def _current(spark: SparkSession, snapshot: Snapshot) -> Flow:
    papers = scan(spark, PAPERS, snapshot.table(PAPERS.name))
    return papers.select("family_id", "split", "title", "abstract").sql(digests("piece"))


def _earlier(spark: SparkSession, snapshot: Snapshot) -> Flow:
    """A first snapshot has none."""
    folder = snapshot.registry / EARLIER_TEXTS.name
    return scan(spark, EARLIER_TEXTS, folder) if folder.is_dir() else flow_of(spark, EARLIER_TEXTS.arrow.empty_table())
