"""The merge stage: from parsed records and their clusters to the tables of a snapshot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.corrections import Correction, write_corrections
from etl.link import outputs as linked
from etl.merge import edges, fields, names, papers
from etl.merge.files import write_sorted
from etl.merge.ids import assign
from etl.merge.members import all_members, named_mentions, removed_members
from etl.merge.outputs import ENTITIES, KINDS, PROVENANCE, RETIRED
from etl.merge.registry import Registry
from etl.merge.settings import MergeSettings
from etl.pins import pinned
from etl.records import RECORDS, SOURCE_FIELDS
from etl.takedowns import Takedowns, rejects_without_removed, without_removed
from graph.lake import Json, Snapshot, write_manifest
from graph.locations import Location
from graph.progress import step
from graph.schema import CITATIONS, REDIRECT_REASONS, REJECTS, TABLES
from graph.spark import count_rows, keep, read, together
from graph.tables import Table


@dataclass(frozen=True)
class Inputs:
    """What the tables are made from, still under the linker's cluster keys."""

    records: DataFrame
    source_fields: DataFrame
    rejects: DataFrame
    paper_clusters: DataFrame
    mentions: DataFrame
    venues: DataFrame
    record_venues: DataFrame
    affiliations: DataFrame
    mention_affiliations: DataFrame
    fields: DataFrame


def merge(
    spark: SparkSession,
    parsed: Sequence[Location],
    links: Location,
    snapshot: Snapshot,
    parent: Snapshot | None,
    first_free_id: int,
    corrections: Sequence[Correction],
    settings: MergeSettings,
    scratch: Location,
) -> Json:
    """Write the snapshot's tables, registry, corrections and provenance. `parsed` may still hold removed records."""
    before = Registry.load(spark, parent.registry) if parent else Registry.empty(spark)
    current = pinned(read(spark, RECORDS, *(folder / RECORDS.name for folder in parsed)), corrections, parent)
    with step("giving lasting ids"):
        inputs = _inputs(spark, parsed, links, current.corrections, scratch)
        clustered = inputs.records.join(inputs.paper_clusters, "record")
        members = all_members(clustered, inputs.mentions, inputs.venues, inputs.affiliations, inputs.fields)
        removed = removed_members(inputs.mentions, Takedowns(corrections))
        assigned = assign(members, removed, before, first_free_id, settings, scratch)
        assigned.registry.save(snapshot.registry)
        placed = keep(_placed(clustered, assigned.entities), scratch / "placed")
    with step("choosing values and rewriting edges"):
        retired = read(spark, RETIRED, snapshot.registry / RETIRED.name)
        frames = _tables(inputs, placed, assigned.entities, snapshot, settings, scratch) | {"redirects": retired}
    with step("writing the tables"):
        places = {name: (table, snapshot.table(name)) for name, table in TABLES.items()}
        places |= {table.name: (table, snapshot.evidence / table.name) for table in (ENTITIES, PROVENANCE)}
        together(*(partial(write_sorted, frame, *places[name]) for name, frame in frames.items()))
    write_corrections(snapshot.corrections, corrections)
    write_manifest(snapshot.pins, {"pins": current.pins})
    rows = {name: count_rows(snapshot.table(name)) for name in TABLES}
    counts = assigned.counts + (_newly_retired(retired) if rows["redirects"] else Counter())
    outcomes = ("kept", "regained", "new", *REDIRECT_REASONS)
    return {
        "rows": rows,
        "next_id": assigned.registry.next_id,
        "ids": {kind: {outcome: counts[kind, outcome] for outcome in outcomes} for kind in KINDS},
        "removed_records": sum(count_rows(folder / RECORDS.name) for folder in parsed) - rows["paper_sources"],
    }


def _inputs(
    spark: SparkSession,
    parsed: Sequence[Location],
    links: Location,
    corrections: Sequence[Correction],
    scratch: Location,
) -> Inputs:
    def link(table: Table) -> DataFrame:
        return read(spark, table, links / table.name)

    everything, source_fields, rejects = (
        read(spark, table, *(folder / table.name for folder in parsed)) for table in (RECORDS, SOURCE_FIELDS, REJECTS)
    )
    records = without_removed(everything, corrections)
    mentions, field_items = together(
        lambda: keep(
            named_mentions(everything, link(linked.AUTHOR_CLUSTERS), Takedowns(corrections)), scratch / "named"
        ),
        lambda: keep(fields.field_items(records, source_fields), scratch / "fields"),
    )
    return Inputs(
        records=records,
        source_fields=source_fields,
        rejects=rejects_without_removed(rejects, corrections),
        paper_clusters=link(linked.PAPER_CLUSTERS),
        mentions=mentions,
        venues=link(linked.VENUE_CLUSTERS),
        record_venues=link(linked.RECORD_VENUES),
        affiliations=link(linked.AFFILIATION_CLUSTERS),
        mention_affiliations=link(linked.MENTION_AFFILIATIONS),
        fields=field_items,
    )


def _with_id(frame: DataFrame, entities: DataFrame, kind: str, cluster: str = "cluster", *more: str) -> DataFrame:
    ids = entities.where(F.col("kind") == kind)
    return frame.join(ids.select(F.col("cluster").alias(cluster), F.col("id").alias(f"{kind}_id"), *more), cluster)


def _placed(clustered: DataFrame, entities: DataFrame) -> DataFrame:
    placed = _with_id(_with_id(clustered, entities, "paper", "paper"), entities, "family", "family", "split")
    return placed.select(
        "record", "source", "source_id", "n_citations", "paper_id", "family_id", "split", "corrects", "is_preprint"
    )


def _tables(
    inputs: Inputs,
    placed: DataFrame,
    entities: DataFrame,
    snapshot: Snapshot,
    settings: MergeSettings,
    scratch: Location,
) -> dict[str, DataFrame]:
    """The tables yet to be written, by name. Citations are written here, since `papers` counts them."""
    records, paper_ids = inputs.records, placed.select("record", "paper_id")
    venues = _with_id(inputs.venues, entities, "venue")
    affiliations = _with_id(inputs.affiliations, entities, "affiliation")
    field_items = _with_id(inputs.fields, entities, "field")

    def choose_values() -> DataFrame:
        venue_ids = inputs.record_venues.join(venues, "item").select("record", "venue_id")
        known = records.join(placed.select("record", "paper_id", "corrects", "is_preprint"), "record").join(
            venue_ids, "record", "left"
        )
        return keep(papers.surviving_values(known, settings.precedence), scratch / "values")

    def identify_mentions() -> DataFrame:
        people = _with_id(inputs.mentions.where("NOT removed").drop("member"), entities, "author", "author")
        return keep(people.join(placed.select("record", "paper_id", "family_id"), "record"), scratch / "mentions")

    def resolve_references() -> DataFrame:
        resolved = keep(edges.references(records, placed), scratch / "references")
        write_sorted(edges.citations(resolved), CITATIONS, snapshot.table(CITATIONS.name))
        return resolved

    values, mentions, references = together(choose_values, identify_mentions, resolve_references)
    citations = read(records.sparkSession, CITATIONS, snapshot.table(CITATIONS.name))
    return {
        "papers": papers.papers(values, placed, citations),
        "authors": names.authors(mentions),
        "authorships": edges.authorships(mentions, inputs.mention_affiliations, affiliations),
        "mentions": mentions,
        "venues": names.described(venues, "venue_id", "kind", "issn"),
        "affiliations": names.described(affiliations, "affiliation_id", "country", "ror"),
        "fields": fields.fields(field_items),
        "field_parents": fields.field_parents(inputs.source_fields, field_items),
        "paper_fields": fields.paper_fields(records, paper_ids, field_items),
        "paper_sources": edges.paper_sources(placed, references),
        "author_sources": edges.author_sources(mentions),
        "errata": edges.errata(inputs.paper_clusters, paper_ids),
        "venue_sources": edges.source_ids(venues, "venue_id"),
        "affiliation_sources": edges.source_ids(affiliations, "affiliation_id"),
        "rejects": inputs.rejects,
        PROVENANCE.name: papers.provenance(values),
        ENTITIES.name: entities,
    }


def _newly_retired(retired: DataFrame) -> Counter[tuple[str, str]]:
    counts = retired.where("was_live").groupBy("kind", "reason").count().collect()
    return Counter({(kind, reason): count for kind, reason, count in counts})
