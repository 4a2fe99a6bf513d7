"""The merge stage: build the tables of a snapshot from the parsed records and the linker's clusters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from oag.etl.corrections.lines import Correction, takedowns_of
from oag.etl.corrections.stored import load_corrections
from oag.etl.link import outputs as linked
from oag.etl.link.outputs import VENUE_CLUSTERS
from oag.etl.mentions import read_mentions
from oag.etl.merge import authors, edges, fields, papers
from oag.etl.merge.authorships import authorship_table
from oag.etl.merge.corrections import store_corrections
from oag.etl.merge.exposure import record_earlier_texts
from oag.etl.merge.funders.tables import cluster_funders, funder_tables
from oag.etl.merge.ids import assign_ids
from oag.etl.merge.institution_ids import with_earlier_ids
from oag.etl.merge.institutions import institution_tables
from oag.etl.merge.members import all_members, removed_members
from oag.etl.merge.outputs import ENTITIES, PROVENANCE, RETIRED
from oag.etl.merge.registry import Registry
from oag.etl.merge.set_values import SetValues, clusters_by_source_id, resolve_values
from oag.etl.merge.settings import MergeSettings
from oag.etl.merge.venues import venue_tables
from oag.etl.merge.withdrawn import with_withdrawn_ids
from oag.etl.records import SOURCE_FIELDS, Records
from oag.etl.takedowns.rejects import redact_rejects, takedown_digests
from oag.etl.takedowns.remaining import remaining_records
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import ID_KINDS
from oag.graph.schema.tables import AUTHORSHIPS, CITATIONS, REDIRECT_REASONS, REJECTS, TABLES
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, count_rows, read_table, write_sorted, write_table
from oag.graph.spark.kernels import map_batches
from oag.progress import step


@dataclass(frozen=True)
class Inputs:
    """The data from which the tables are built. It has the linker's cluster keys, and no stable ids yet."""

    records: Records
    clustered: DataFrame
    """Each record's source and source id, with its row of `PAPER_CLUSTERS`."""
    source_fields: DataFrame
    """The sources' hierarchies of fields of study."""
    rejects: DataFrame
    mentions: DataFrame
    """Each mention with its member name and its `author` cluster."""
    slots: DataFrame
    """The linker's `AUTHOR_CLUSTERS`."""
    mention_affiliations: DataFrame
    removed: pa.Table
    """`kind, member` of the members that were taken down."""
    items: dict[str, DataFrame]
    """The items of each kind other than papers and authors, each with its `cluster`."""
    record_venues: DataFrame
    field_uses: DataFrame
    funder_uses: DataFrame


def merge(
    spark: SparkSession,
    parsed: Sequence[Location],
    links: Location,
    snapshot: Snapshot,
    parent: Snapshot | None,
    first_free_id: int,
    settings: MergeSettings,
    scratch: Location,
    linker_changed: bool = False,
    published: Sequence[Snapshot] = (),
) -> Json:
    """Write the snapshot's tables, id registry, corrections and provenance, and return counts of rows and ids.

    `links` is the link stage's folder. It has the clusters, the corrections as they were applied, and the records that
    takedowns changed. New ids start no lower than `first_free_id`. `linker_changed` says that the affiliations were
    linked with other code or registries than the parent's. `published` has all of the lake's published snapshots,
    including those that were rolled back.
    """
    registry = Registry.load(spark, parent.registry) if parent else Registry.empty(spark)
    corrections = load_corrections(links)
    with step("assigning stable ids"):
        inputs = _read_inputs(spark, parsed, links, takedowns_of(corrections), scratch)
        members = all_members(inputs.clustered, inputs.mentions, inputs.items)
        if parent and linker_changed:
            items = inputs.items["affiliation"]
            affiliated = inputs.mention_affiliations.join(items.select("item", "cluster"), "item")
            affiliated = affiliated.join(inputs.clustered.select("record", "source", "source_id"), "record")
            members, registry = with_earlier_ids(
                spark, members, registry, parent, affiliated, items, inputs.removed, scratch
            )
        registry = with_withdrawn_ids(spark, registry, published, first_free_id)
        assignment = assign_ids(members, inputs.removed, registry, first_free_id, settings, scratch)
    with step("choosing values and rewriting edges"):
        tables: dict[str, DataFrame] = {}
        source_ids = clusters_by_source_id(inputs.clustered, inputs.mentions, inputs.items)
        values = resolve_values(corrections, source_ids, assignment.entities, assignment.registry.retired)
        run_concurrently(
            lambda: assignment.registry.save(snapshot.registry),
            lambda: tables.update(_build_tables(inputs, assignment.entities, values, snapshot, settings, scratch)),
        )
        tables["redirects"] = retired = read_table(spark, RETIRED, snapshot.registry / RETIRED.name)
    with step("writing the tables"):
        run_concurrently(*(partial(_write, snapshot, name, rows) for name, rows in tables.items()))
        if parent:
            record_earlier_texts(spark, parent, snapshot)
    store_corrections(snapshot, links, corrections, values)
    rows = {name: count_rows(snapshot.table(name)) for name in TABLES}
    counts = assignment.counts + (_count_newly_retired(retired) if rows["redirects"] else Counter())
    outcomes = ("kept", "regained", "new", *REDIRECT_REASONS)
    return {
        "rows": rows,
        "next_id": assignment.registry.next_id,
        "ids": {kind: {outcome: counts[kind, outcome] for outcome in outcomes} for kind in ID_KINDS},
    }


def _read_inputs(
    spark: SparkSession, parsed: Sequence[Location], links: Location, takedowns: Sequence[Correction], scratch: Location
) -> Inputs:
    """Open the parsed records and the link stage's output, and store the joins that are used more than once."""

    def link_output(table: Table) -> DataFrame:
        return read_table(spark, table, links / table.name)

    source_fields, rejects = (
        read_table(spark, table, *(folder / table.name for folder in parsed)) for table in (SOURCE_FIELDS, REJECTS)
    )
    records, removed = remaining_records(spark, parsed, links), removed_members(takedowns)
    affiliations = link_output(linked.AFFILIATION_CLUSTERS)
    removed_mentions = removed.filter(pc.field("kind") == "author")["member"].combine_chunks()
    unclustered = read_mentions(records, removed_mentions)
    mention = ["record", "position"]
    clusters, slots = link_output(linked.PAPER_CLUSTERS), link_output(linked.AUTHOR_CLUSTERS)
    mentions, clustered, uses = _checkpoint_all(
        scratch,
        mentions=unclustered.join(slots.select(*mention, "author"), mention, "left").drop("record"),
        clustered=records.select("record", "source", "source_id", "n_citations", "same_as").join(clusters, "record"),
        uses=fields.field_uses(records),
    )
    found: list[Any] = run_concurrently(
        lambda: checkpoint(fields.field_items(uses.select("member", "name"), source_fields), scratch / "fields"),
        lambda: cluster_funders(spark, records, parsed, scratch / "funders"),
    )
    field_items, (funder_items, funder_uses) = found
    if takedowns:
        rejects = map_batches(rejects, partial(redact_rejects, takedown_digests(takedowns)), REJECTS.arrow)
    return Inputs(
        records=records,
        clustered=clustered,
        source_fields=source_fields,
        rejects=rejects,
        mentions=mentions,
        slots=slots,
        mention_affiliations=link_output(linked.MENTION_AFFILIATIONS),
        removed=removed,
        items={
            "venue": link_output(VENUE_CLUSTERS),
            "affiliation": affiliations,
            "field": field_items,
            "funder": funder_items,
        },
        record_venues=link_output(linked.RECORD_VENUES),
        field_uses=uses,
        funder_uses=funder_uses,
    )


def _checkpoint_all(scratch: Location, **frames: DataFrame) -> Sequence[DataFrame]:
    """Compute the frames in parallel, and store each in the folder of its name."""
    return run_concurrently(*(partial(checkpoint, frame, scratch / name) for name, frame in frames.items()))


def _cluster_ids(entities: DataFrame, kind: str, key: str = "cluster", *extra_columns: str) -> DataFrame:
    """Map the clusters of one kind to their ids. The columns are `key`, `KIND_id` and the `extra_columns`."""
    return entities.where(f"kind = '{kind}'").selectExpr(f"cluster AS {key}", f"id AS {kind}_id", *extra_columns)


def _build_tables(
    inputs: Inputs,
    entities: DataFrame,
    corrected: SetValues,
    snapshot: Snapshot,
    settings: MergeSettings,
    scratch: Location,
) -> dict[str, DataFrame]:
    """Build the snapshot's tables under their stable ids, and return them by name for the caller to write.

    `citations` and `authorships` are written here instead, because `papers` and `authors` count their rows.
    """
    paper_ids = _cluster_ids(entities, "paper", "paper")
    family_ids = _cluster_ids(entities, "family", "family", "split")
    record_ids, author_ids, *stored_items = _checkpoint_all(
        scratch / "with_ids",
        records=inputs.clustered.drop("same_as").join(paper_ids, "paper").join(family_ids, "family"),
        authors=_cluster_ids(entities, "author", "author"),  # Stored alone, so that Spark knows their size.
        **{kind: rows.join(_cluster_ids(entities, kind), "cluster") for kind, rows in inputs.items.items()},
    )
    items = dict(zip(inputs.items, stored_items, strict=True))
    affiliations = inputs.mention_affiliations.join(items["affiliation"].select("item", "affiliation_id"), "item")
    author_lists = authorship_table(inputs.records, inputs.slots, affiliations, paper_ids, author_ids)
    references, authorships, orcids = run_concurrently(
        lambda: edges.resolve_references(inputs.records, record_ids, scratch / "references"),
        lambda: write_table(author_lists, AUTHORSHIPS, snapshot.table(AUTHORSHIPS.name)),
        lambda: checkpoint(
            corrected.apply_to_orcids(authors.owned_orcids(inputs.mentions, author_ids)), scratch / "orcids"
        ),
    )
    citations = write_sorted(edges.citation_table(references), CITATIONS, snapshot.table(CITATIONS.name))
    candidates = _candidate_records(inputs, record_ids, items["venue"], citations)
    values = checkpoint(papers.canonical_values(candidates, settings.precedence), scratch / "values")
    works = authorships.join(values.select("paper_id", "family_id"), "paper_id").select("author_id", "family_id")
    people = authors.author_table(inputs.mentions, author_ids, orcids, corrected)
    return {
        "papers": corrected.apply("paper", values),
        # A mention that the linker left out gets a null id, which the gates refuse.
        "mentions": inputs.mentions.join(author_ids, "author", "left"),
        "authors": edges.with_count(people, "author_id", works.distinct(), "author_id", "n_papers"),
        "author_sources": edges.author_source_table(inputs.mentions, author_ids, orcids),
        **venue_tables(items["venue"], scratch, corrected),
        **institution_tables(items["affiliation"], corrected),
        "fields": fields.field_table(items["field"]),
        "field_parents": fields.field_parent_table(inputs.source_fields, items["field"]),
        "paper_fields": fields.paper_field_table(inputs.field_uses, record_ids, items["field"]),
        **funder_tables(items["funder"], inputs.funder_uses, record_ids.select("record", "paper_id")),
        "paper_sources": edges.paper_source_table(record_ids, references),
        "errata": edges.errata_table(record_ids, paper_ids, references),
        "rejects": inputs.rejects,
        PROVENANCE.name: corrected.without_provenance(papers.provenance_table(values)),
        ENTITIES.name: entities,
    }


def _candidate_records(
    inputs: Inputs, record_ids: DataFrame, venue_items: DataFrame, citations: DataFrame
) -> DataFrame:
    """Return each record's values, with its stable ids, its paper's `n_citations` and any `venue_id`."""
    venues = inputs.record_venues.join(venue_items.select("item", "venue_id"), "item").drop("item")
    ids = record_ids.select("record", "paper_id", "family_id", "split", "corrects", "is_preprint")
    ids = edges.with_count(ids, "paper_id", citations, "cited_id", "n_citations")
    records = inputs.records.select("record", "source", "source_id", *papers.VALUE_COLUMNS)
    return records.join(ids.join(venues, "record", "left"), "record")


def _write(snapshot: Snapshot, name: str, rows: DataFrame) -> None:
    """Write a table of the graph or of its evidence. Only the graph's tables are sorted across files."""
    if name in TABLES:
        write_sorted(rows, TABLES[name], snapshot.table(name))
    else:
        table = {ENTITIES.name: ENTITIES, PROVENANCE.name: PROVENANCE}[name]
        write_table(rows.sortWithinPartitions(*table.key), table, snapshot.evidence / name)


def _count_newly_retired(retired: DataFrame) -> Counter[tuple[str, str]]:
    """Count the ids that were live in the parent and no longer are, by kind and reason."""
    counts = retired.where("was_live").groupBy("kind", "reason").count().collect()
    return Counter({(kind, reason): count for kind, reason, count in counts})
