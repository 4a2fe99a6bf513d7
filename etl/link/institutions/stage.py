"""Link institutions on Spark: parse and resolve each distinct affiliation once, then cluster the resulting items."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.io.caching import infrequent_gc
from oag.etl.link.institutions.items import ITEM, build_items, registry_links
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
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.spark.files import checkpoint, write_parquet
from oag.graph.spark.groups import union_all
from oag.graph.spark.kernels import map_batches


def link_affiliations(
    records: Records,
    registry: DataFrame | None,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
    reuse: ParentResults,
) -> tuple[LinkResult, DataFrame]:
    """Cluster all records' affiliations into institutions. Return the result, and rows of (record, position, item).

    `registry` has the rows of `ORGANIZATIONS`, if the run was given a registry.

    An item is one name or source id of an institution, and those rows say which items each mention has.
    """
    files, organization_count = (RegistryFiles(), 0) if registry is None else _store_registry(registry, scratch)
    mentions = checkpoint(_affiliation_mentions(records), scratch / "mentions")
    values = mentions.drop("record", "position")
    strings = values.groupBy(values.columns).agg(F.count("*").alias("uses"))
    if reuse.folder:  # The strings are then read twice.
        strings = checkpoint(strings, scratch / "strings")
    sides = (side for line in corrections if line.kind == "affiliation" for side in (line.left, line.right))
    corrected = frozenset(fold(side.text) for side in sides if side and side.text)
    readings = _store_readings(strings, files, corrected, folder, reuse)
    rule_links = None if registry is None else partial(registry_links, corrections)
    linked = link(AffiliationLinker(), build_items(readings, files), folder, scratch, corrections, rule_links)
    items = readings.where("resolved_to IS NULL").select("string", "item")
    mention_items = mentions.join(items, "string").select("record", "position", "item").distinct()
    counts = {"version": reuse.folder_name("readings", files.digest), "organizations": organization_count}
    return replace(linked, counts=linked.counts | counts), mention_items


def affiliation_clusters(linked: LinkResult) -> DataFrame:
    """Return each institution name or source id (item) with its cluster, as rows of `AFFILIATION_CLUSTERS`."""
    carried = [name for name in AFFILIATION_CLUSTERS.names if name in ITEM.names]
    clustered = linked.with_clusters("members", "listed_as", *carried)
    return clustered.selectExpr("*", "id AS item", "members[0] AS member", "listed_as <=> id AS is_listed")


def _store_registry(registry: DataFrame, scratch: Location) -> tuple[RegistryFiles, int]:
    """Write the registry to files that every task can load. Return those, and the number of organisations.

    The digest covers the rows, so a new download of the same data changes nothing.
    """
    stored = checkpoint(registry, scratch / "registry")
    [(digest, count)] = stored.selectExpr("sum(shiftright(xxhash64(to_json(struct(*))), 24))", "count(*)").collect()
    return RegistryFiles((scratch / "registry",), str(digest)), count


def _affiliation_mentions(records: Records) -> DataFrame:
    """Return a row for each affiliation of each author, except where a record repeats the author's name as one."""
    bylines = records.select("record", "source", "authors.position", "authors.name", "authors.affiliations")
    authors = bylines.selectExpr("record", "source", "explode(authors) AS person")
    affiliations = authors.selectExpr(
        "record", "person.position", "source", "person.name AS author", "explode(person.affiliations) AS org"
    )
    mentions = affiliations.where("org.source_id IS NOT NULL OR org.printed IS DISTINCT FROM author")
    return map_batches(mentions.select("record", "position", "source", "author", "org.*"), _add_string_key)


def _add_string_key(mentions: pa.Table) -> pa.Table:
    """Add the author's `own_part` of the text, and as `string` a hash of every column but the record and position."""
    parts = author_parts(mentions["printed"], mentions["author"])
    mentions = mentions.append_column("own_part", parts).drop_columns("author")
    return with_columns(mentions, string=f"key_of(({', '.join(mentions.column_names[2:])}))")


def _store_readings(
    strings: DataFrame, files: RegistryFiles, corrected: frozenset[str], folder: Location, reuse: ParentResults
) -> DataFrame:
    """Parse each distinct affiliation into `READING` rows and store them, reusing the parent snapshot's rows.

    Only new and corrected strings are parsed, unless the code, the registries or the set of corrected strings changed.
    """
    name, reused = reuse.folder_name("readings", files.digest, *sorted(corrected)), []
    if (parent := reuse.read_table(strings.sparkSession, name)) is not None:
        valid = parent.join(parent.where("corrected IS NOT NULL").select("string"), "string", "left_anti")
        reused = [valid.drop("uses").join(strings.select("string", "uses"), "string")]
        strings = strings.join(valid.select("string"), "string", "left_anti")
    for stale in sorted_glob(folder, "readings-*"):
        remove_tree(stale)
    # Equal texts are brought together, so that the cache of parsed texts serves all but the first.
    by_text = strings.repartition(F.coalesce("printed", "name", "source_id")).sortWithinPartitions("printed")
    new = map_batches(by_text, on_rows(partial(_parse_affiliations, files, corrected), READING), READING)
    return write_parquet(union_all([new, *reused]), folder / name)


def _parse_affiliations(files: RegistryFiles, corrected: frozenset[str], strings: list[Row]) -> list[Row]:
    """Parse a batch of distinct affiliations, and return a `READING` row for each institution that each names."""
    matcher = matcher_for(files.load()) if files.folders else None
    with infrequent_gc():
        return [reading for string in strings for reading in read_affiliation(string, corrected, matcher)]
