"""The link stage: papers first, then venues and institutions, then people, who are known by all three."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.corrections import Correction
from etl.link import outputs
from etl.link.affiliations.items import link_affiliations
from etl.link.authors.items import link_authors
from etl.link.mechanism import Linked, link
from etl.link.papers.audit import audit, shared_dois, stated_pairs
from etl.link.papers.families import paper_clusters
from etl.link.papers.items import paper_items
from etl.link.papers.linker import PaperLinker
from etl.link.reuse import Reuse
from etl.link.venues.items import link_venues, record_venues
from etl.pins import pinned
from etl.records import RECORDS
from etl.takedowns import check_removed, without_removed
from graph.lake import Json, Snapshot
from graph.locations import Location
from graph.progress import note, step
from graph.schema import MENTIONS
from graph.spark import no_rows, pattern, read, together, write
from graph.tables import Table


def link_all(
    spark: SparkSession,
    parsed: Sequence[Location],
    folder: Location,
    evidence: Location,
    parent: Snapshot | None,
    corrections: Sequence[Correction],
    scratch: Location,
    code: str,
) -> Json:
    """Write the tables of `outputs` under `folder`, and what was seen and decided under `evidence`.

    The parent's scores of papers are reused if it was linked with the same `code`.
    """
    everything = read(spark, RECORDS, *(one / RECORDS.name for one in parsed))
    current = pinned(everything, corrections, parent)
    corrections = current.corrections
    for doubt in current.doubts:
        note(f"  {doubt}")
    check_removed(everything, corrections)
    records = without_removed(everything, corrections)

    def save(frame: DataFrame, table: Table) -> DataFrame:
        write(frame, table, folder / table.name)
        return read(spark, table, folder / table.name)

    def places(kind: str) -> tuple[Location, Location]:
        return evidence / kind, scratch / kind

    def papers_and_venues() -> tuple[Json, DataFrame]:
        reuse = Reuse(parent.evidence / "paper" if parent else None, code)
        papers = link(
            PaperLinker(), paper_items(records, scratch / "paper"), *places("paper"), corrections, reuse=reuse
        )
        clusters = save(paper_clusters(papers), outputs.PAPER_CLUSTERS)
        venues = link_venues(records, clusters, corrections, *places("venue"))
        placed = save(record_venues(records), outputs.RECORD_VENUES).join(
            save(_named(venues), outputs.VENUE_CLUSTERS), "item"
        )
        known = clusters.join(placed.select("record", F.col("cluster").alias("venue")), "record", "left")
        return {"paper": papers.counts, "venue": venues.counts}, known.select("record", "paper", "venue")

    def institutions() -> tuple[Json, DataFrame]:
        linked, mentions = link_affiliations(records, corrections, *places("affiliation"))
        named = save(_named(linked).withColumn("country", F.col("home")), outputs.AFFILIATION_CLUSTERS)
        placed = save(mentions, outputs.MENTION_AFFILIATIONS).join(named, "item")
        known = placed.groupBy("record").agg(F.collect_set(F.struct("position", "cluster")).alias("institutions"))
        return {"affiliation": linked.counts}, known

    def people() -> Json:
        topics = F.flatten(F.array_compact(F.array("keywords", "fields.name"))).alias("topics")
        signed = records.where("authors IS NOT NULL").select(
            "record", "source", "source_id", "title", "year", "authors", topics
        )
        known = signed.join(papers, "record").join(affiliations, "record", "left")
        authors = link_authors(
            known.join(_earlier(spark, parent), ["source", "source_id"], "left"), corrections, *places("author")
        )
        save(
            authors.clustered.select("paper", "slot", F.col("cluster").alias("author"), F.inline("mentions")),
            outputs.AUTHOR_CLUSTERS,
        )
        return authors.counts

    def audit_papers() -> Json:
        items = spark.read.parquet(pattern(evidence / "paper" / "items"))
        stated = stated_pairs(records)
        for source, counts in stated.items():
            note(f"  other sources name {counts['named']:,} {source} records, of which {counts['read']:,} were read")
        return {"audit": audit(items, scratch / "audit"), "shared_dois": shared_dois(items), "stated": stated}

    with step("linking papers, venues and institutions"):
        (counts, papers), (more, affiliations) = together(papers_and_venues, institutions)
    with step("linking people, and auditing the paper links"):
        author_counts, audited = together(people, audit_papers)
    return {"kinds": counts | more | {"author": author_counts}, **audited}


def _named(linked: Linked) -> DataFrame:
    return linked.clustered.withColumns({"item": F.col("id"), "member": F.get("members", 0)})


def _earlier(spark: SparkSession, parent: Snapshot | None) -> DataFrame:
    """For each record, the author that the parent snapshot gave each position and name in its byline."""
    mentions = read(spark, MENTIONS, parent.table(MENTIONS.name)) if parent else no_rows(spark, MENTIONS.arrow)
    entry = F.struct("position", "raw_name", "author_id")
    return mentions.groupBy("source", "source_id").agg(F.collect_list(entry).alias("earlier"))
