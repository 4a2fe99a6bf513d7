"""Linking institutions: read each distinct affiliation once, resolve it in the registries, and cluster the items."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.io.caching import seldom_collected
from oag.etl.link.institutions.items import items_of, registry_links
from oag.etl.link.institutions.linker import AffiliationLinker
from oag.etl.link.institutions.parsing.bylines import own_parts
from oag.etl.link.institutions.readings import READING, read_string
from oag.etl.link.institutions.registry.matcher import matcher_for
from oag.etl.link.institutions.registry.registry import RegistryFiles
from oag.etl.link.outputs import AFFILIATION_CLUSTERS
from oag.etl.link.pipeline import Linked, link
from oag.etl.link.reuse import Reuse
from oag.etl.link.rows import Row, map_rows
from oag.etl.normalize.folding import fold
from oag.etl.records import Records
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import with_columns
from oag.graph.lake.locations import Location, matching, remove_tree


def link_affiliations(
    records: Records,
    registry: Stored | None,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
    reuse: Reuse,
) -> tuple[Linked, Flow]:
    """The linked items, and `MENTION_AFFILIATIONS`. `registry` has the rows of `ORGANIZATIONS`."""
    files = _files_of(registry) if registry else RegistryFiles()
    mentions = keep(_mentions(records), scratch / "mentions", use_dictionary=True)
    counted = mentions.drop("record", "position").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    strings = counted.by("string").sql("SELECT * REPLACE (sum(uses)::BIGINT AS uses) FROM piece GROUP BY ALL")
    sides = (side for line in corrections if line.kind == "affiliation" for side in (line.left, line.right))
    corrected = frozenset(fold(side.text) for side in sides if side and side.text)
    readings = _readings(strings, files, corrected, folder, reuse)
    rules = partial(registry_links, corrections) if registry else None
    linked = link(AffiliationLinker(), items_of(readings, files), folder, scratch, corrections, rules)
    own = readings.select("string", "item", "resolved_to").where("resolved_to IS NULL AND string IS NOT NULL")
    placed = meet("string", mentions=mentions.select("record", "position", "string"), own=own).sql(
        "SELECT record, position, item FROM mentions JOIN own USING (string)"
    )
    counts = {"version": reuse.name("readings", files.digest), "organizations": registry.rows if registry else 0}
    return replace(linked, counts=linked.counts | counts), placed.by("record").sql("SELECT DISTINCT * FROM piece")


def affiliation_clusters(linked: Linked) -> Flow:
    """The rows of `AFFILIATION_CLUSTERS`."""
    carried = [name for name in AFFILIATION_CLUSTERS.names if name in linked.items.schema.names]
    clustered = linked.clustered("members", "listed_as", *carried)
    return clustered.with_columns(item="id", member="members[1]", is_listed="coalesce(listed_as = id, false)")


def _files_of(registry: Stored) -> RegistryFiles:
    """The digest is of the rows, so that a new download of the same registry changes nothing."""
    [(digest,)] = registry.sql("SELECT key_of(piece) >> 24 AS digest FROM piece").totals()
    return RegistryFiles(tuple(dict.fromkeys(file.parent for file, _, _ in registry.groups)), str(digest))


def _mentions(records: Records) -> Flow:
    """Each author's affiliations. Some records repeat the author's name in place of one."""
    printed = records.select("record", "source", "authors.position", "authors.name", "authors.affiliations").sql("""
        SELECT record, position, source, author, one.*
        FROM (
            SELECT record, source, author.position, author.name AS author, unnest(author.affiliations) AS one
            FROM (SELECT record, source, unnest(authors) AS author FROM piece)
        )
        WHERE one.source_id IS NOT NULL OR one.printed IS DISTINCT FROM author
    """)
    return printed.map(_with_string)


def _with_string(mentions: pa.Table) -> pa.Table:
    own = mentions.append_column("own_part", own_parts(mentions["printed"], mentions["author"])).drop_columns("author")
    return with_columns(own, string=f"key_of(({', '.join(own.column_names[2:])}))")


def _readings(strings: Flow, files: RegistryFiles, corrected: frozenset[str], folder: Location, reuse: Reuse) -> Stored:
    """Read the strings that are new or `corrected`. All are read if the registries or the corrected strings changed."""
    name, kept = reuse.name("readings", files.digest, *sorted(corrected)), []
    if known := reuse.stored(strings.spark, name):
        met = meet("string", strings=strings, known=known)
        plain = "FROM known ANTI JOIN (FROM known WHERE corrected IS NOT NULL) USING (string)"
        kept.append(
            met.sql(f"SELECT own.* REPLACE (strings.uses AS uses) FROM ({plain}) own JOIN strings USING (string)")
        )
        strings = met.sql(f"FROM strings ANTI JOIN ({plain}) USING (string)")
    for stale in matching(folder, "readings-*"):
        remove_tree(stale)
    read = map_rows(strings, partial(_read, files, corrected), READING)
    return keep(sum(kept, read), folder / name, compression="zstd")


def _read(files: RegistryFiles, corrected: frozenset[str], strings: list[Row]) -> list[Row]:
    matcher = matcher_for(files.load()) if files.folders else None
    with seldom_collected():
        return [reading for string in strings for reading in read_string(string, corrected, matcher)]
