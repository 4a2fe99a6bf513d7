"""The link stage: papers first, then venues and institutions, then people, who are known by all three."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.link import outputs
from oag.etl.link.authors.items import link_authors
from oag.etl.link.institutions.stage import affiliation_clusters, link_affiliations
from oag.etl.link.papers.audit import audit, audit_earlier_sources, shared_dois, stated_pairs, unaudited_sources
from oag.etl.link.papers.families import paper_clusters
from oag.etl.link.papers.items import paper_items
from oag.etl.link.papers.linker import PaperLinker
from oag.etl.link.pipeline import Linked, link
from oag.etl.link.reuse import Reuse
from oag.etl.link.venues.clusters import VENUE_CLUSTERS, venue_clusters
from oag.etl.link.venues.items import link_venues, record_venues
from oag.etl.records import Records
from oag.etl.registries import LISTED_VENUES, ORGANIZATIONS
from oag.graph.flows.files import Stored, keep, scan, write
from oag.graph.flows.flow import Flow, flow_of, meet
from oag.graph.flows.sql import attached, listed, with_columns
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import INT, LONG, MENTIONS, TEXT
from oag.graph.spark import together
from oag.progress import note, step


def link_all(
    spark: SparkSession,
    parsed: Sequence[Location],
    records: Records,
    folder: Location,
    evidence: Location,
    parent: Snapshot | None,
    corrections: Sequence[Correction],
    scratch: Location,
    code: str,
) -> Json:
    """Write the tables of `outputs` under `folder`, and what was seen and decided under `evidence`.

    `records` are those of the `parsed` dumps, less the takedowns, and `corrections` are the pairs to obey.
    The parent's scores of papers and readings of addresses are reused if it was linked with the same `code`.
    """

    def save(flow: Flow, table: Table) -> Stored:
        return write(flow, table, folder / table.name, compression="lz4", use_dictionary=False)

    def places(kind: str) -> tuple[Location, Location]:
        return evidence / kind, scratch / kind

    def reuse(kind: str) -> Reuse:
        return Reuse(parent.evidence / kind if parent else None, code)

    def registry(table: Table) -> Stored | None:
        listed = [one / table.name for one in parsed if (one / table.name).is_dir()]
        return scan(spark, table, *listed) if listed else None

    def papers_and_venues() -> tuple[dict[str, Linked], Flow]:
        papers = link(
            PaperLinker(), paper_items(records, scratch / "paper"), *places("paper"), corrections, reuse=reuse("paper")
        )
        clusters = save(paper_clusters(papers), outputs.PAPER_CLUSTERS)
        used = keep(record_venues(records), scratch / "used")
        venues = link_venues(used, registry(LISTED_VENUES), clusters, corrections, *places("venue"))
        named = save(venue_clusters(venues), VENUE_CLUSTERS)
        placed = save(used.select("record", "item"), outputs.RECORD_VENUES).looked_up(
            named.select("item", "cluster"), "item"
        )
        known = clusters.select("record", "paper").joined(
            placed.sql("SELECT record, cluster AS venue FROM piece"), "record", outer=True
        )
        return {"paper": papers, "venue": venues}, known

    def institutions() -> tuple[dict[str, Linked], Flow]:
        linked, mentions = link_affiliations(
            records, registry(ORGANIZATIONS), corrections, *places("affiliation"), reuse("affiliation")
        )
        named = save(affiliation_clusters(linked), outputs.AFFILIATION_CLUSTERS)
        placed = save(mentions, outputs.MENTION_AFFILIATIONS).looked_up(named.select("item", "cluster"), "item")
        return {"affiliation": linked}, placed.drop("item")

    def people() -> Json:
        signed = records.select("record", "source", "source_id", "title", "year", "authors", "keywords", "fields.name")
        known = meet(
            "record", signed=signed, papers=papers, institutions=affiliations, earlier=_earlier(spark, records, parent)
        )
        authors = link_authors(known.map(_signed), corrections, *places("author"))
        placed = authors.clustered("paper", "slot", "mentions")
        save(
            placed.sql("SELECT paper, slot, cluster AS author, unnest(mentions, max_depth := 2) FROM piece"),
            outputs.AUTHOR_CLUSTERS,
        )
        return authors.counts

    def audit_papers() -> Json:
        stated = stated_pairs(records)
        for source, counts in stated.items():
            note(f"  other sources name {counts['named']:,} {source} records, of which {counts['read']:,} were read")
        figures, items = audit(kinds["paper"], scratch / "audit"), kinds["paper"].items
        unaudited = unaudited_sources(items) if figures else []
        earlier = audit_earlier_sources(kinds["paper"], parent, scratch / "earlier_audit")
        return {"audit": figures, "unaudited": unaudited, "shared_dois": shared_dois(items), "stated": stated} | earlier

    with step("linking papers, venues and institutions"):
        (kinds, papers), (more, affiliations) = together(papers_and_venues, institutions)
    with step("linking people, and auditing the paper links"):
        author_counts, audited = together(people, audit_papers)
    if more["affiliation"].counts["items"] and not registry(ORGANIZATIONS):
        note(
            "  with --source ror=PATH, institutions would get ROR ids, types, parents, and countries without an address"
        )
    counts = {kind: linked.counts for kind, linked in (kinds | more).items()}
    return {"kinds": counts | {"author": author_counts}, **audited}


def _signed(signed: pa.Table, papers: pa.Table, institutions: pa.Table, earlier: pa.Table) -> pa.Table:
    """The records that have a byline, with all that is known of them by now."""
    known = attached(signed.filter(signed["authors"].is_valid()), papers, "record")
    for lists in (
        listed(institutions, "record", "institutions", "position", "cluster"),
        listed(earlier, "record", "earlier", "position", "raw_name", "author_id"),
    ):
        known = attached(known, lists, "record", outer=True)
    known = with_columns(known, topics="list_concat(keywords, [one.name FOR one IN fields])")
    return known.drop_columns(["keywords", "fields"])


def _earlier(spark: SparkSession, records: Records, parent: Snapshot | None) -> Flow:
    """The author that the parent snapshot gave each position and name in each record's byline."""
    if not parent:
        none = pa.schema([("record", LONG), ("position", INT), ("raw_name", TEXT), ("author_id", LONG)])
        return flow_of(spark, none.empty_table())
    mentions = scan(spark, MENTIONS, parent.table(MENTIONS.name)).drop("raw_affiliation")
    return meet("source_id", mentions=mentions, records=records.select("record", "source", "source_id")).sql(
        "SELECT record, position, raw_name, author_id FROM mentions JOIN records USING (source, source_id)"
    )
