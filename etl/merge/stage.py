"""The merge stage: from parsed records and their clusters to the tables of a snapshot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction, takedowns_of
from oag.etl.corrections.stored import load_corrections, save_corrections
from oag.etl.link import outputs as linked
from oag.etl.link.venues.clusters import VENUE_CLUSTERS
from oag.etl.mentions import SIGNED, placed_mentions, tagged_mentions
from oag.etl.merge import edges, fields, names, papers
from oag.etl.merge.exposure import record_earlier_texts
from oag.etl.merge.ids import assign
from oag.etl.merge.institution_ids import with_earlier_ids
from oag.etl.merge.institutions import institution_tables
from oag.etl.merge.members import all_members, removed_members
from oag.etl.merge.orcids import owned_orcids
from oag.etl.merge.outputs import ENTITIES, KINDS, PROVENANCE, RETIRED
from oag.etl.merge.registry import Registry
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.venues import venue_tables
from oag.etl.merge.withdrawn import with_withdrawn_ids
from oag.etl.records import SOURCE_FIELDS, Records
from oag.etl.takedowns.rejects import digests_of, without_quotes
from oag.etl.takedowns.remaining import remaining
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.ordered import write_sorted
from oag.graph.flows.sql import attached
from oag.graph.lake.layout import Json, Snapshot, read_manifest, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import CITATIONS, REDIRECT_REASONS, REJECTS, TABLES
from oag.graph.spark import count_rows, together
from oag.progress import step


@dataclass(frozen=True)
class Inputs:
    """What the tables are made from, still under the linker's cluster keys."""

    records: Records
    clustered: Stored
    """The records' names, with their rows of `PAPER_CLUSTERS`."""
    source_fields: Stored
    rejects: Flow
    mentions: Stored
    removed: pa.Table
    venues: Stored
    record_venues: Stored
    affiliations: Stored
    field_uses: Stored
    fields: Stored


def merge(
    spark: SparkSession,
    parsed: Sequence[Location],
    links: Location,
    snapshot: Snapshot,
    parent: Snapshot | None,
    first_free_id: int,
    settings: MergeSettings,
    scratch: Location,
    is_reread: bool = False,
    published: Sequence[Snapshot] = (),
) -> Json:
    """Write the snapshot's tables, registry, corrections and provenance.

    `links` holds the clusters, the corrections as they were applied, and what takedowns left of the `parsed` records.
    `is_reread` says that the affiliations were read with other code or registries than the parent's.
    """
    before = Registry.load(spark, parent.registry) if parent else Registry.empty(spark)
    corrections = load_corrections(links)
    with step("giving lasting ids"):
        inputs = _inputs(spark, parsed, links, takedowns_of(corrections), scratch)
        members = all_members(inputs.clustered, inputs.mentions, inputs.venues, inputs.affiliations, inputs.fields)
        if parent and is_reread:
            members, before = with_earlier_ids(
                spark, members, before, parent, inputs.mentions, inputs.affiliations, inputs.removed, scratch
            )
        before = with_withdrawn_ids(spark, before, published, first_free_id)
        assigned = assign(members, inputs.removed, before, first_free_id, settings, scratch)
    with step("choosing values and rewriting edges"):
        flows: dict[str, Flow] = {}
        together(
            lambda: assigned.registry.save(snapshot.registry),
            lambda: flows.update(_tables(inputs, assigned.entities, snapshot, settings, scratch)),
        )
        retired = scan(spark, RETIRED, snapshot.registry / RETIRED.name)
        flows["redirects"] = retired
    with step("writing the tables"):
        places = {name: (table, snapshot.table(name), True) for name, table in TABLES.items()}
        places |= {table.name: (table, snapshot.evidence / table.name, False) for table in (ENTITIES, PROVENANCE)}
        together(*(partial(write_sorted, flow, *places[name]) for name, flow in flows.items()))
        if parent:
            record_earlier_texts(spark, parent, snapshot)
    save_corrections(snapshot.path, corrections)
    write_manifest(snapshot.pins, read_manifest(links / snapshot.pins.name) or {"pins": {}})
    rows = {name: count_rows(snapshot.table(name)) for name in TABLES}
    counts = assigned.counts + (_newly_retired(retired) if rows["redirects"] else Counter())
    outcomes = ("kept", "regained", "new", *REDIRECT_REASONS)
    return {
        "rows": rows,
        "next_id": assigned.registry.next_id,
        "ids": {kind: {outcome: counts[kind, outcome] for outcome in outcomes} for kind in KINDS},
    }


def _inputs(
    spark: SparkSession,
    parsed: Sequence[Location],
    links: Location,
    takedowns: Sequence[Correction],
    scratch: Location,
) -> Inputs:
    def link(table: Table) -> Stored:
        return scan(spark, table, links / table.name)

    source_fields, rejects = (
        scan(spark, table, *(folder / table.name for folder in parsed)) for table in (SOURCE_FIELDS, REJECTS)
    )
    records, removed = remaining(spark, parsed, links), removed_members(takedowns)
    affiliations = link(linked.AFFILIATION_CLUSTERS)
    reserved = removed.filter(pc.field("kind") == "author")["member"].combine_chunks()
    tagged = records.select(*SIGNED).map(partial(tagged_mentions, reserved=reserved))
    institutions = link(linked.MENTION_AFFILIATIONS).looked_up(affiliations.select("item", "cluster"), "item")
    paper_clusters = link(linked.PAPER_CLUSTERS)
    mentions = placed_mentions(
        tagged, link(linked.AUTHOR_CLUSTERS), paper_clusters.select("record", "family"), institutions.drop("item")
    )
    clustered = records.select("record", "source", "source_id", "n_citations", "same_as").joined(
        paper_clusters, "record"
    )
    flows = {"named": mentions, "clustered": clustered, "uses": fields.field_uses(records)}
    named, clustered, uses = together(*(partial(keep, flow, scratch / name) for name, flow in flows.items()))
    return Inputs(
        records=records,
        clustered=clustered,
        source_fields=source_fields,
        rejects=rejects.map(partial(without_quotes, digests_of(takedowns))) if takedowns else rejects,
        mentions=named,
        removed=removed,
        venues=link(VENUE_CLUSTERS),
        record_venues=link(linked.RECORD_VENUES),
        affiliations=affiliations,
        field_uses=uses,
        fields=keep(fields.field_items(uses.select("member", "name"), source_fields), scratch / "fields"),
    )


def _ids(entities: Stored, kind: str, cluster: str = "cluster", *more: str) -> Flow:
    columns = ", ".join((f"cluster AS {cluster}", f"id AS {kind}_id", *more))
    return entities.sql(f"SELECT {columns} FROM piece WHERE kind = '{kind}'")


def _tables(
    inputs: Inputs, entities: Stored, snapshot: Snapshot, settings: MergeSettings, scratch: Location
) -> dict[str, Flow]:
    """The tables yet to be written, by name. Citations are written here, since `papers` counts them."""
    records, paper_ids = inputs.records, keep(_ids(entities, "paper", "paper"), scratch / "paper_ids")
    identified = {
        "placed": inputs.clustered.drop("same_as")
        .joined(paper_ids, "paper")
        .joined(_ids(entities, "family", "family", "split"), "family"),
        "venues": inputs.venues.joined(_ids(entities, "venue"), "cluster"),
        "affiliations": inputs.affiliations.joined(_ids(entities, "affiliation"), "cluster"),
        "field_items": inputs.fields.joined(_ids(entities, "field"), "cluster"),
    }
    placed, venues, affiliations, field_items = together(
        *(partial(keep, flow, scratch / name) for name, flow in identified.items())
    )

    def choose_values() -> Stored:
        known = meet(
            "record",
            records=records.select("record", "source", "source_id", *papers.READ),
            placed=placed.select("record", "paper_id", "family_id", "split", "corrects", "is_preprint"),
            venues=inputs.record_venues.looked_up(venues.select("item", "venue_id"), "item").drop("item"),
        ).map(lambda records, placed, venues: attached(attached(records, placed, "record"), venues, "record", True))
        return keep(papers.surviving_values(known, settings.precedence), scratch / "values")

    def resolve_references() -> Stored:
        return keep(edges.references(records, placed), scratch / "references")

    values, references = together(choose_values, resolve_references)
    citations = write_sorted(edges.citations(references), CITATIONS, snapshot.table(CITATIONS.name))
    authors = keep(_ids(entities, "author", "author"), scratch / "author_ids")

    def mentions(*columns: str) -> Flow:
        """In pieces that hold whole authors. One that the linker left out has no id, which the gates refuse."""
        return inputs.mentions.select("author", *columns).joined(authors, "author", outer=True)

    people = mentions("source", "author_source_id", "raw_name", "profile_name", "affiliation", "family")
    orcids = owned_orcids(inputs.mentions.select("author", "orcid", "inferred_orcid"), authors)
    institutions = affiliations.select("cluster", "affiliation_id")
    return {
        "mentions": mentions("source", "source_id", "position", "raw_name", "raw_affiliation"),
        "papers": papers.papers(values, citations),
        "authors": names.authors(people, orcids),
        "authorships": edges.authorships(mentions("paper", "slot", "institutions"), paper_ids, institutions),
        "author_sources": edges.author_sources(people, orcids),
        **venue_tables(venues),
        **institution_tables(affiliations),
        "fields": fields.fields(field_items),
        "field_parents": fields.field_parents(inputs.source_fields, field_items),
        "paper_fields": fields.paper_fields(inputs.field_uses, placed.select("record", "paper_id"), field_items),
        "paper_sources": edges.paper_sources(placed, references),
        "errata": edges.errata(placed, paper_ids, references),
        "rejects": inputs.rejects,
        PROVENANCE.name: papers.provenance(values),
        ENTITIES.name: entities,
    }


def _newly_retired(retired: Flow) -> Counter[tuple[str, str]]:
    counts = retired.sql("SELECT kind, reason, 1 AS n FROM piece WHERE was_live").totals("kind", "reason")
    return Counter({(kind, reason): count for kind, reason, count in counts})
