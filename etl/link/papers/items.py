"""Records as the paper linker sees them, with what only the whole of the data can say about each."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from oag.etl.link.papers.describe import ITEM, describe
from oag.etl.link.papers.origins import READ, origin_traits, title_uses
from oag.etl.link.rows import map_batches
from oag.etl.records import Records
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, listed, with_columns
from oag.graph.lake.locations import Location

AUTHORS_COMPARED = 100
GROWTH = 3
"""An item is about this many times as large as what is read of its record."""
PEER_SHARE = 0.03
KNOWN_AFTER = 10
"""With this many titles in common, it is known what another source calls a venue."""


def paper_items(records: Records, scratch: Location) -> Flow:
    """`ITEM`, with the columns of `title_uses` and `origin_traits`, whether it has a `shared_doi`, its `ties`, and
    its venue's `peers` in the origins that the venue is `known_in`."""
    columns = records.select(
        *("record", "source", "source_id", "title", "year", "doi", "pmid", "arxiv_id", "source_family", "kind"),
        *("list_name", "volume", "issue", "first_page", "last_page", "venue.name", "authors.name"),
    ).with_columns(venue="venue.name", names=f"[one.name FOR one IN authors[:{AUTHORS_COMPARED}]]")
    # Shuffled while they are narrow, into the partitions in which they will meet everything else.
    placed = replace(columns, size=GROWTH * columns.size).drop("authors").with_columns(id="record").by("id")
    items = keep(map_batches(placed, describe, ITEM), scratch / "described")
    by_title = (
        items.select(*READ, "venue", "title")
        .with_columns(venue="IF(NOT is_generic AND length(title) > 20, venue, NULL)")
        .drop("title")
        .by("title_key")
    )
    known = meet(
        "id", items=items, titles=title_uses(by_title), shared=_shared_dois(items), ties=_ties(records, scratch)
    )
    completed = known.map(partial(_completed, origin_traits(by_title)))
    return completed.looked_up(keep(_peers(by_title), scratch / "peers"), "venue", outer=True)


def _completed(traits: pa.Table, items: pa.Table, titles: pa.Table, shared: pa.Table, ties: pa.Table) -> pa.Table:
    for facts in (titles, shared, listed(ties, "id", "ties", "tie")):
        items = attached(items, facts, "id", outer=True)
    items = attached(items, traits, "origin")
    return with_columns(
        items, shared_doi="shared_doi IS NOT NULL", ties="coalesce(ties, [])", keys="list_concat(ties, keys)"
    )


def _ties(records: Records, scratch: Location) -> Flow:
    """A key for each record or DOI that a source states to be the same paper, or its published version. Both get it."""
    stating = records.select("record", "same_as", "published_doi").sql("""
        FROM (SELECT record AS id, unnest(list_append(same_as, 'doi:' || published_doi)) AS name FROM piece)
        SELECT id, key_of(name) AS tie WHERE name IS NOT NULL
    """)
    stated = keep(stating, scratch / "stated")
    if not stated.rows:
        return stated
    named = records.select("record", "source", "source_id", "doi").sql("""
        FROM (SELECT record AS id, unnest([source || ':' || source_id, 'doi:' || doi]) AS name FROM piece)
        SELECT id, key_of(name) AS tie WHERE name IS NOT NULL
    """)
    return stated + meet("tie", named=named, stated=stated).sql("FROM named SEMI JOIN stated USING (tie)")


def _shared_dois(items: Stored) -> Flow:
    """The bearers of DOIs that one source gives to different titles, as a book's is given to its chapters.

    Titles with one first author and first page are not different: one is a translation, or has lost its start.
    """
    borne = items.select("id", "doi", "origin", "title", "first_author", "first_page").sql("""
        SELECT * EXCLUDE (title), nullif(replace(title[:16], ' ', '')[:8], '') AS start FROM piece WHERE doi NOTNULL
    """)
    return borne.by("doi").sql("""
        SELECT id, true AS shared_doi FROM piece
        SEMI JOIN (
            SELECT doi FROM piece GROUP BY doi, origin
            HAVING min(start) != max(start) AND NOT coalesce(
                count(first_page) = count(*) AND min(first_page) = max(first_page)
                AND min(first_author) = max(first_author),
                false
            )
        ) USING (doi)
    """)


def _peers(by_title: Flow) -> Flow:
    """For each venue, those of other origins that print the same titles in the same year, and the origins known."""
    counts = by_title.sql("""
        WITH anchors AS (
            SELECT title_key, coalesce(year, 0) AS year, origin, min(venue) AS venue FROM piece
            WHERE venue IS NOT NULL GROUP BY ALL HAVING count(*) = 1
        )
        SELECT one.venue, other.origin, other.venue AS peer, count(*) AS n
        FROM anchors one JOIN anchors other USING (title_key, year) WHERE one.origin != other.origin GROUP BY ALL
    """)
    return counts.by("venue").sql(f"""
        SELECT
            venue,
            list_sort(list_distinct(list(IF(n >= greatest({PEER_SHARE}::DOUBLE * total, 2), peer, NULL)))) AS peers,
            list_sort(list_distinct(list(IF(total >= {KNOWN_AFTER}, origin, NULL)))) AS known_in
        FROM (
            SELECT venue, origin, peer, sum(n) AS n, sum(sum(n)) OVER (PARTITION BY venue, origin) AS total
            FROM piece GROUP BY venue, origin, peer
        )
        GROUP BY venue
    """)
