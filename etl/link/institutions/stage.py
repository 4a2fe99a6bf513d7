"""Link institutions on Spark: parse and resolve each distinct affiliation once, then cluster the resulting items."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.io.caching import infrequent_gc
from oag.etl.link.institutions.items import build_items, registry_links
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.institutions.parsing.author_tags import author_parts
from oag.etl.link.institutions.readings import READING, read_affiliation
from oag.etl.link.institutions.registry.matcher import matcher_for
from oag.etl.link.institutions.registry.organizations import RegistryFiles
from oag.etl.link.outputs import AFFILIATION_CLUSTERS
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.link.reuse import ParentResults
from oag.etl.link.rows import Row, on_rows
from oag.etl.normalize.folding import fold
from oag.etl.records import Records
from oag.graph.arrow_sql import with_columns
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.spark.kernels import map_batches


def link_affiliations(
    records: Records,
    registry: Stored | None,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
    reuse: ParentResults,
) -> tuple[LinkResult, Flow]:
    """Cluster all records' affiliations into institutions. Return the result, and rows of (record, position, item).

    `registry` has the rows of `ORGANIZATIONS`, if the run was given a registry.

    An item is one name or source id of an institution, and those rows say which items each mention has.
    """
    files = _registry_files(registry) if registry else RegistryFiles()
    mentions = checkpoint(_affiliation_mentions(records), scratch / "mentions", use_dictionary=True)
    # Count the uses of each string in each partition first, so that fewer rows are shuffled.
    counted = mentions.drop("record", "position").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    strings = counted.repartition("string").sql("SELECT * REPLACE (sum(uses)::BIGINT AS uses) FROM piece GROUP BY ALL")
    sides = (side for line in corrections if line.kind == "affiliation" for side in (line.left, line.right))
    corrected = frozenset(fold(side.text) for side in sides if side and side.text)
    readings = _store_readings(strings, files, corrected, folder, reuse)
    rule_links = partial(registry_links, corrections) if registry else None
    linked = link(AffiliationLinker(), build_items(readings, files), folder, scratch, corrections, rule_links)
    items = readings.select("string", "item", "resolved_to").where("resolved_to IS NULL AND string IS NOT NULL")
    by_string = cogroup("string", mentions=mentions.select("record", "position", "string"), items=items)
    mention_items = by_string.sql("SELECT record, position, item FROM mentions JOIN items USING (string)")
    distinct_items = mention_items.repartition("record").sql("SELECT DISTINCT * FROM piece")
    counts = {"version": reuse.folder_name("readings", files.digest), "organizations": registry.rows if registry else 0}
    return replace(linked, counts=linked.counts | counts), distinct_items


def affiliation_clusters(linked: LinkResult) -> Flow:
    """Return each institution name or source id (item) with its cluster, as rows of `AFFILIATION_CLUSTERS`."""
    carried = [name for name in AFFILIATION_CLUSTERS.names if name in linked.items.schema.names]
    clustered = linked.with_clusters("members", "listed_as", *carried)
    return clustered.with_columns(item="id", member="members[1]", is_listed="coalesce(listed_as = id, false)")


def _registry_files(registry: Stored) -> RegistryFiles:
    """Locate the registry's files. The digest covers its rows, so a new download of the same data changes nothing."""
    [(digest,)] = registry.sql("SELECT key_of(piece) >> 24 AS digest FROM piece").totals()
    return RegistryFiles(tuple(dict.fromkeys(file.parent for file, _, _ in registry.groups)), str(digest))


def _affiliation_mentions(records: Records) -> Flow:
    """Return a row for each affiliation of each author, except where a record repeats the author's name as one."""
    mentions = records.select("record", "source", "authors.position", "authors.name", "authors.affiliations").sql("""
        SELECT record, position, source, author, org.*
        FROM (
            SELECT record, source, author.position, author.name AS author, unnest(author.affiliations) AS org
            FROM (SELECT record, source, unnest(authors) AS author FROM piece)
        )
        WHERE org.source_id IS NOT NULL OR org.printed IS DISTINCT FROM author
    """)
    return mentions.map(_add_string_key)


def _add_string_key(mentions: pa.Table) -> pa.Table:
    """Add the author's `own_part` of the text, and as `string` a hash of every column but the record and position."""
    parts = author_parts(mentions["printed"], mentions["author"])
    mentions = mentions.append_column("own_part", parts).drop_columns("author")
    return with_columns(mentions, string=f"key_of(({', '.join(mentions.column_names[2:])}))")


def _store_readings(
    strings: Flow, files: RegistryFiles, corrected: frozenset[str], folder: Location, reuse: ParentResults
) -> Stored:
    """Parse each distinct affiliation into `READING` rows and store them, reusing the parent snapshot's rows.

    Only new and corrected strings are parsed, unless the code, the registries or the set of corrected strings changed.
    """
    name, reused = reuse.folder_name("readings", files.digest, *sorted(corrected)), []
    if parent_readings := reuse.read_table(strings.spark, name):
        both = cogroup("string", strings=strings, parent=parent_readings)
        valid = "(FROM parent ANTI JOIN (FROM parent WHERE corrected IS NOT NULL) USING (string))"
        reused = [both.sql(f"SELECT r.* REPLACE (strings.uses AS uses) FROM {valid} r JOIN strings USING (string)")]
        strings = both.sql(f"FROM strings ANTI JOIN {valid} USING (string)")
    for stale in sorted_glob(folder, "readings-*"):
        remove_tree(stale)
    new = map_rows(strings, partial(_parse_affiliations, files, corrected), READING)
    return checkpoint(sum(reused, new), folder / name, compression="zstd")


def _parse_affiliations(files: RegistryFiles, corrected: frozenset[str], strings: list[Row]) -> list[Row]:
    """Parse a batch of distinct affiliations, and return a `READING` row for each institution that each names."""
    matcher = matcher_for(files.load()) if files.folders else None
    with infrequent_gc():
        return [reading for string in strings for reading in read_affiliation(string, corrected, matcher)]
