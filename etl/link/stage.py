"""The link stage. It links papers, venues and institutions, and then authors, whose features use all three."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.link import outputs
from oag.etl.link.authors.stage import link_authors, records_with_context
from oag.etl.link.institutions.stage import affiliation_clusters, link_affiliations
from oag.etl.link.papers.audit import audit_papers
from oag.etl.link.papers.families import paper_clusters
from oag.etl.link.papers.items import paper_items
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.link.reuse import ParentResults
from oag.etl.link.venues.stage import link_venues, record_venues, venue_clusters
from oag.etl.records import Records
from oag.etl.registries import LISTED_VENUES, ORGANIZATIONS, read_registry
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import FOR_SCANS, checkpoint, write_table
from oag.progress import info, step


def link_all(
    spark: SparkSession,
    parsed: Sequence[Location],
    records: Records,
    folder: Location,
    evidence: Location,
    parent: Snapshot | None,
    corrections: Sequence[Correction],
    scratch: Location,
    code_version: str,
    relinked_authors: Sequence[int] = (),
) -> Json:
    """Link every kind of entity, and return the counts and the audit for the stage's manifest.

    The tables of `outputs` go under `folder`, and each kind's items, links and decisions under `evidence`. `records`
    are those of the `parsed` dumps, without the takedowns. The parent's paper scores and parsed addresses are reused
    if it was linked with the same `code_version`. The parent's `relinked_authors` do not count as evidence of who is
    who. `oag.etl.merge` reads `folder` next.
    """

    def save(rows: DataFrame, table: Table) -> DataFrame:
        return write_table(rows, table, folder / table.name, FOR_SCANS)

    def folders(kind: str) -> tuple[Location, Location]:
        """Return the folders for a kind's stored results and for its temporary files."""
        return evidence / kind, scratch / kind

    def from_parent(kind: str) -> ParentResults:
        return ParentResults(parent.evidence / kind if parent else None, code_version)

    organizations, listed_venues = (read_registry(spark, table, parsed) for table in (ORGANIZATIONS, LISTED_VENUES))

    def link_papers_and_venues() -> tuple[LinkResult, LinkResult, DataFrame]:
        """Link papers and then venues. Return both results, and each `record` with its `paper` and `venue` clusters."""
        items = paper_items(records, scratch / "paper")
        papers = link(PaperLinker(), items, *folders("paper"), corrections, reuse=from_parent("paper"))
        clusters = save(paper_clusters(papers, scratch / "paper"), outputs.PAPER_CLUSTERS)
        raw_venues = checkpoint(record_venues(records), scratch / "used")
        venues = link_venues(raw_venues, listed_venues, clusters, corrections, *folders("venue"))
        item_clusters = save(venue_clusters(venues), outputs.VENUE_CLUSTERS).select("item", "cluster")
        record_items = save(raw_venues.select("record", "item"), outputs.RECORD_VENUES)
        with_venue = record_items.join(item_clusters, "item").selectExpr("record", "cluster AS venue")
        return papers, venues, clusters.select("record", "paper").join(with_venue, "record", "left")

    def link_institutions() -> tuple[LinkResult, DataFrame]:
        """Link institutions. Return the result, and (record, position, cluster) for each mention's institutions."""
        reuse = from_parent("affiliation")
        result, mentions = link_affiliations(records, organizations, corrections, *folders("affiliation"), reuse)
        item_clusters = save(affiliation_clusters(result), outputs.AFFILIATION_CLUSTERS).select("item", "cluster")
        return result, save(mentions, outputs.MENTION_AFFILIATIONS).join(item_clusters, "item").drop("item")

    def link_people(record_clusters: DataFrame, mention_institutions: DataFrame) -> Json:
        """Link the authors, given each record's paper and venue and each mention's institutions. Return the counts."""
        bylines = records_with_context(records, record_clusters, mention_institutions, parent, relinked_authors)
        authors = link_authors(bylines, corrections, *folders("author"))
        slots = authors.with_clusters("paper", "slot", "mentions")
        mentions = slots.selectExpr("paper", "slot", "cluster AS author", "inline(mentions)")
        save(mentions, outputs.AUTHOR_CLUSTERS)
        return authors.counts

    with step("linking papers, venues and institutions"):
        results: list[Any] = run_concurrently(link_papers_and_venues, link_institutions)
    (papers, venues, record_clusters), (affiliations, mention_institutions) = results
    with step("linking people, and auditing the paper links"):
        author_counts, audit = run_concurrently(
            lambda: link_people(record_clusters, mention_institutions),
            lambda: audit_papers(papers, records, parent, scratch),
        )
    if affiliations.counts["items"] and organizations is None:
        info("  add --source ror=PATH to give institutions their ROR ids, types, parents and missing countries")
    counts = {"paper": papers.counts, "venue": venues.counts, "affiliation": affiliations.counts}
    return {"kinds": counts | {"author": author_counts}, **audit}
