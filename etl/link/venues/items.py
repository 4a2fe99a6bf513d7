"""Linking venues. An item is one name under one id of one source, or under one ISSN where the source has no id."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.link.pipeline import Linked, link
from oag.etl.link.rows import map_groups
from oag.etl.link.venues.describe import CURATED, ITEM, describe
from oag.etl.link.venues.issns import CHECKED, check_claims, name_group, settle
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.normalize.folding import key
from oag.etl.records import Records
from oag.etl.registries import LISTED_VENUES
from oag.graph.flows.files import keep
from oag.graph.flows.flow import Flow, flow_of, meet
from oag.graph.flows.sql import commonest, is_best, query
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

PAPERS_SHARED = 3
SHARE_WITHIN = 0.6


def record_venues(records: Records) -> Flow:
    """The venue item of each record that has one.

    `volume_offset` is the year less the volume. Where two ISSNs share one, they number their volumes alike.
    """
    return records.select("record", "source", "year", "venue", "volume", "publisher").sql("""
        SELECT
            record, xxh64(concat_ws(chr(0), source, coalesce(venue.source_id, venue.issn), venue.name)) AS item,
            source, year, venue.*, IF(venue.issn NOTNULL, publisher, NULL) AS publisher,
            IF(venue.issn NOTNULL, year - TRY_CAST(volume AS SMALLINT), NULL) AS volume_offset
        FROM piece WHERE venue IS NOT NULL
    """)


def link_venues(
    used: Flow,
    registry: Flow | None,
    paper_clusters: Flow,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
) -> Linked:
    """`used` is `record_venues`, and `registry` holds rows of `LISTED_VENUES`."""
    tallies = keep(used.sql("SELECT * EXCLUDE (record), count(*) AS n FROM piece GROUP BY ALL"), scratch / "tallies")
    peers = _peers(used, paper_clusters) + _stated(tallies)
    both_ways = peers.sql("FROM piece UNION ALL BY NAME SELECT peer AS item, item AS held FROM piece")
    known = meet("item", tallies=tallies, peers=both_ways, beside=_beside(tallies), checked=_checked(tallies, registry))
    items = known.sql(f"""
        FROM ({_identified("tallies")})
        LEFT JOIN ({commonest("tallies", "item", "kind", "n")}) USING (item)
        LEFT JOIN ({commonest("tallies", "item", "publisher", "n")}) USING (item)
        LEFT JOIN ({_listed("tallies", "volume_offset", "volume_offsets")}) USING (item)
        LEFT JOIN ({_listed("(SELECT item, unnest(aliases) AS alias FROM tallies)", "alias", "aliases")}) USING (item)
        LEFT JOIN ({_listed("peers", "peer", "peers")}) USING (item)
        LEFT JOIN ({_listed("peers", "held", "held")}) USING (item)
        LEFT JOIN (SELECT item, list(checked) AS claims FROM checked GROUP BY item) USING (item)
        LEFT JOIN beside USING (item)
    """)
    described = map_groups(items.map(_with_name_group), "name_group", "item", _described, ITEM)
    return link(VenueLinker(), described, folder, scratch, corrections)


def _listed(table: str, column: str, name: str) -> str:
    return (
        f"SELECT item, list_sort(list(DISTINCT {column})) AS {name} FROM {table} WHERE {column} NOTNULL GROUP BY item"
    )


def _identified(tallies: str) -> str:
    """A query for each item with its `issns`: the commonest, and those that its records give beside that one."""
    return f"""
        FROM (SELECT item, source, source_id, name, sum(n)::BIGINT AS uses FROM {tallies} GROUP BY ALL)
        LEFT JOIN (
            SELECT item, [issn] || list_sort(list_distinct(flatten(list(other_issns)))) AS issns
            FROM {tallies} SEMI JOIN ({commonest(tallies, "item", "issn", "n")}) USING (item, issn) GROUP BY item, issn
        ) USING (item)
    """


def _checked(tallies: Flow, registry: Flow | None) -> Flow:
    """Rows of `CHECKED`: each item's claims to its ISSNs and, for the registry's sake, to its source's id."""
    identifiers = "unnest(list_append(issns, source || ':' || source_id)) AS identifier"
    claims = tallies.by("item").sql(
        f"FROM (SELECT item, name, uses, issns, {identifiers} FROM ({_identified('piece')})) WHERE identifier NOTNULL"
    )
    if registry is None:
        registry = flow_of(tallies.spark, LISTED_VENUES.arrow.empty_table())
    listed = registry.sql(f"SELECT *, {identifiers} FROM piece")
    return meet("identifier", claims=claims, listed=listed).map(_check, CHECKED)


def _check(claims: pa.Table, listed: pa.Table) -> pa.Table:
    """Where a registry lists one ISSN twice, the entry whose linking ISSN it is counts."""
    is_chosen = is_best("identifier", "issns[1] = identifier", "len(issns)", "source", "source_id")
    found = query(f"FROM listed SEMI JOIN claims USING (identifier) QUALIFY {is_chosen}", claims=claims, listed=listed)
    entries = {entry["identifier"]: entry for entry in found.to_pylist()}
    groups = groupby(claims.sort_by("identifier").to_pylist(), itemgetter("identifier"))
    rows = [row for identifier, group in groups for row in check_claims(list(group), entries.get(identifier))]
    return pa.Table.from_pylist(rows, CHECKED)


def _with_name_group(items: pa.Table) -> pa.Table:
    groups = [key(name_group(name)) for name in items["name"].to_pylist()]
    return items.append_column("name_group", pa.array(groups, LONG))


def _described(items: pa.Table) -> pa.Table:
    groups = groupby(items.to_pylist(), itemgetter("name_group"))
    return pa.Table.from_pylist([describe(item) for _, group in groups for item in settle(list(group))], ITEM)


def _beside(tallies: Flow) -> Flow:
    """The meetings that mostly ran in years when a larger one had the same id.

    DBLP files workshops under their conference's key. A conference's former name shares the key too, but not the years.
    """
    meetings = tallies.where(f"source IN {list(CURATED)} AND kind = 'conference' AND source_id IS NOT NULL")
    return meetings.by("source_id").sql("""
        SELECT item, 2 * sum(IF(papers < most, papers, 0)) > sum(papers) AS is_beside
        FROM (
            SELECT item, sum(n) AS papers, max(sum(n)) OVER (PARTITION BY source, source_id, year) AS most
            FROM piece GROUP BY source, source_id, year, item
        )
        GROUP BY item
    """)


def _peers(used: Flow, paper_clusters: Flow) -> Flow:
    """For each item, the one in each other source that holds most of the papers that the two sources share."""
    placed = used.select("record", "source", "item").joined(paper_clusters.select("record", "paper"), "record")
    counts = (
        placed.drop("record")
        .by("paper")
        .sql("""
        WITH held AS (SELECT DISTINCT * FROM piece)
        SELECT one.item, other.source, other.item AS peer, count(*) AS n
        FROM held one JOIN held other ON one.paper = other.paper AND one.source != other.source GROUP BY ALL
    """)
    )
    return counts.by("item").sql(f"""
        SELECT item, peer FROM piece GROUP BY item, source, peer
        QUALIFY sum(n) >= {PAPERS_SHARED} AND sum(n) / sum(sum(n)) OVER (PARTITION BY item, source) >= {SHARE_WITHIN}
    """)


def _stated(tallies: Flow) -> Flow:
    """Items that a source states to be one venue count as holding each other's papers."""
    return meet(
        "name",
        named=tallies.sql(
            "SELECT DISTINCT item, source || ':' || source_id AS name FROM piece WHERE source_id NOTNULL"
        ),
        stated=tallies.sql("SELECT DISTINCT item, unnest(same_as) AS name FROM piece"),
    ).sql("""
        SELECT unnest([stated.item, named.item]) AS item, unnest([named.item, stated.item]) AS peer
        FROM stated JOIN named USING (name)
    """)
