"""Link venues on Spark: aggregate the records' venues into items, check their ISSNs, and cluster the items."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.link.venues.issns import CHECKED_CLAIM, check_claims, name_group, resolve_issns
from oag.etl.link.venues.items import CURATED_SOURCES, ITEM, build_item
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.records import Records
from oag.etl.registries import LISTED_VENUES
from oag.graph.arrow_sql import commonest, is_best, query
from oag.graph.flows.files import checkpoint
from oag.graph.flows.flow import Flow, cogroup, flow_of
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.kernels import map_groups

MIN_PEER_PAPERS, MIN_PEER_SHARE = 3, 0.6
"""Of the papers that an item shares with another source, its peer there has at least this number and this share."""


def record_venues(records: Records) -> Flow:
    """Return each record that has a venue, with the venue's raw values and the key of its `item`.

    `volume_offset` is the year minus the volume. Two ISSNs with the same offset number their volumes alike.
    """
    return records.select("record", "source", "year", "venue", "volume", "publisher").sql("""
        SELECT
            record, xxh64(concat_ws(chr(0), source, coalesce(venue.source_id, venue.issn), venue.name)) AS item,
            source, year, venue.*, IF(venue.issn NOTNULL, publisher, NULL) AS publisher,
            IF(venue.issn NOTNULL, year - TRY_CAST(volume AS SMALLINT), NULL) AS volume_offset
        FROM piece WHERE venue IS NOT NULL
    """)


def link_venues(
    raw_venues: Flow,
    registry: Flow | None,
    paper_clusters: Flow,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
) -> LinkResult:
    """Link the venues in `raw_venues`, the result of `record_venues`. `registry` has rows of `LISTED_VENUES`."""
    # A tally is one distinct combination of an item's raw values, with its number `n` of records.
    tallies = raw_venues.sql("SELECT * EXCLUDE (record), count(*) AS n FROM piece GROUP BY ALL")
    tallies = checkpoint(tallies, scratch / "tallies")
    peers = _peers_by_papers(raw_venues, paper_clusters) + _stated_peers(tallies)
    peers = peers.sql("FROM piece UNION ALL BY NAME SELECT peer AS item, item AS peer_of FROM piece")
    minor, checked = _minor_meetings(tallies), _checked_claims(tallies, registry)
    items = cogroup("item", tallies=tallies, peers=peers, minor=minor, checked=checked).sql(f"""
        FROM ({_items_sql("tallies")})
        LEFT JOIN ({commonest("tallies", "item", "kind", "n")}) USING (item)
        LEFT JOIN ({commonest("tallies", "item", "publisher", "n")}) USING (item)
        LEFT JOIN ({_list_sql("tallies", "volume_offset", "volume_offsets")}) USING (item)
        LEFT JOIN ({_list_sql("(SELECT item, unnest(aliases) AS alias FROM tallies)", "alias", "aliases")}) USING (item)
        LEFT JOIN ({_list_sql("peers", "peer", "peers")}) USING (item)
        LEFT JOIN ({_list_sql("peers", "peer_of", "peer_of")}) USING (item)
        LEFT JOIN (SELECT item, list(checked) AS claims FROM checked GROUP BY item) USING (item)
        LEFT JOIN minor USING (item)
    """)
    items = map_groups(items.map(_add_name_group), "name_group", "item", _build_items, ITEM)
    return link(VenueLinker(), items, folder, scratch, corrections)


def venue_clusters(linked: LinkResult) -> Flow:
    """Return each venue name of each source (item) with its cluster, as rows of `VENUE_CLUSTERS`."""
    details = ("kind", "issn", "listed_name", "aliases", "is_guest")
    clustered = linked.with_clusters("members", "source", "source_id", "name", "uses", *details)
    return clustered.with_columns(item="id", member="members[1]")


def _list_sql(table: str, column: str, name: str) -> str:
    """Return SQL that lists each item's distinct values of `column`, sorted, in a column called `name`."""
    return f"SELECT item, list_sort(list(DISTINCT {column})) AS {name} FROM {table} WHERE {column} NOTNULL GROUP BY 1"


def _items_sql(tallies: str) -> str:
    """Return SQL for each item's `uses` and `issns`: its most frequent ISSN, then those that records give with it."""
    return f"""
        FROM (SELECT item, source, source_id, name, sum(n)::BIGINT AS uses FROM {tallies} GROUP BY ALL)
        LEFT JOIN (
            SELECT item, [issn] || list_sort(list_distinct(flatten(list(other_issns)))) AS issns
            FROM {tallies} SEMI JOIN ({commonest(tallies, "item", "issn", "n")}) USING (item, issn) GROUP BY item, issn
        ) USING (item)
    """


def _checked_claims(tallies: Flow, registry: Flow | None) -> Flow:
    """Check each venue's ISSNs against the registry and the other names that give them. Return `CHECKED_CLAIM` rows.

    A venue's source id is looked up too, but only to find its row in the registry.
    """
    identifiers = "unnest(list_append(issns, source || ':' || source_id)) AS identifier"
    unnested = f"SELECT item, name, uses, issns, {identifiers} FROM ({_items_sql('piece')})"
    claims = tallies.repartition("item").sql(f"FROM ({unnested}) WHERE identifier NOTNULL")
    if registry is None:
        registry = flow_of(tallies.spark, LISTED_VENUES.arrow.empty_table())
    listed = registry.sql(f"SELECT *, {identifiers} FROM piece")
    return cogroup("identifier", claims=claims, listed=listed).map(_check_batch, CHECKED_CLAIM)


def _check_batch(claims: pa.Table, listed: pa.Table) -> pa.Table:
    """Flag the ISSNs that do not fit their venue's name in one partition, and attach what the registry lists.

    Of two registry rows with one ISSN, the row that lists it first is used.
    """
    is_chosen = is_best("identifier", "issns[1] = identifier", "len(issns)", "source", "source_id")
    chosen = query(f"FROM listed SEMI JOIN claims USING (identifier) QUALIFY {is_chosen}", claims=claims, listed=listed)
    entries = {entry["identifier"]: entry for entry in chosen.to_pylist()}
    groups = groupby(claims.sort_by("identifier").to_pylist(), itemgetter("identifier"))
    rows = [row for identifier, group in groups for row in check_claims(list(group), entries.get(identifier))]
    return pa.Table.from_pylist(rows, CHECKED_CLAIM)


def _add_name_group(items: pa.Table) -> pa.Table:
    """Add a column `name_group`, a hash that a venue's title shares with its abbreviations."""
    groups = [stable_hash(name_group(name)) for name in items["name"].to_pylist()]
    return items.append_column("name_group", pa.array(groups, LONG))


def _build_items(items: pa.Table) -> pa.Table:
    """Resolve the ISSNs within each group of similar names, and build the items to link. No group may be split."""
    groups = groupby(items.to_pylist(), itemgetter("name_group"))
    return pa.Table.from_pylist([build_item(item) for _, group in groups for item in resolve_issns(list(group))], ITEM)


def _minor_meetings(tallies: Flow) -> Flow:
    """Flag as `is_minor` the meetings that mostly ran in years when a larger meeting had the same id.

    DBLP files workshops under their conference's id. A conference's former name shares the id too, but not the years.
    """
    meetings = tallies.where(f"source IN {list(CURATED_SOURCES)} AND kind = 'conference' AND source_id IS NOT NULL")
    return meetings.repartition("source_id").sql("""
        SELECT item, 2 * sum(IF(papers < max_papers, papers, 0)) > sum(papers) AS is_minor
        FROM (
            SELECT item, sum(n) AS papers, max(sum(n)) OVER (PARTITION BY source, source_id, year) AS max_papers
            FROM piece GROUP BY source, source_id, year, item
        )
        GROUP BY item
    """)


def _peers_by_papers(raw_venues: Flow, paper_clusters: Flow) -> Flow:
    """Match each venue (`item`) to the venue in every other source (`peer`) that has most of the papers they share."""
    papers = raw_venues.select("record", "source", "item").joined(paper_clusters.select("record", "paper"), "record")
    by_paper = papers.drop("record").repartition("paper")
    counts = by_paper.sql("""
        WITH items AS (SELECT DISTINCT * FROM piece)
        SELECT a.item, b.source, b.item AS peer, count(*) AS n
        FROM items a JOIN items b ON a.paper = b.paper AND a.source != b.source GROUP BY ALL
    """)
    return counts.repartition("item").sql(f"""
        SELECT item, peer FROM piece GROUP BY item, source, peer
        QUALIFY sum(n) >= {MIN_PEER_PAPERS}
            AND sum(n) / sum(sum(n)) OVER (PARTITION BY item, source) >= {MIN_PEER_SHARE}
    """)


def _stated_peers(tallies: Flow) -> Flow:
    """Return (item, peer), in both directions, for the venues that a source states to be the same."""
    named = tallies.sql("SELECT DISTINCT item, source || ':' || source_id AS name FROM piece WHERE source_id NOTNULL")
    stated = tallies.sql("SELECT DISTINCT item, unnest(same_as) AS name FROM piece")
    return cogroup("name", named=named, stated=stated).sql("""
        SELECT unnest([stated.item, named.item]) AS item, unnest([named.item, stated.item]) AS peer
        FROM stated JOIN named USING (name)
    """)
