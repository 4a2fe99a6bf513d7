"""Build the paper linker's items: describe each record, then add the statistics that need all the records."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from oag.etl.link.papers.describe import ITEM, describe_records
from oag.etl.link.papers.origins import INPUT_COLUMNS, measure_origins, title_statistics
from oag.etl.records import Records
from oag.graph.arrow_sql import collect_list, join_tables, with_columns
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.locations import Location
from oag.graph.spark.kernels import map_batches

MAX_AUTHORS_COMPARED = 100
ITEM_SIZE_FACTOR = 3
"""An item is about this many times as large as the columns of its record that are read."""
MIN_PEER_SHARE = 0.03
"""A venue's *peer* is the same venue in another origin. It must have this share of the venue's titles found there."""
MIN_SHARED_TITLES = 10
"""Once a venue shares this many titles with another origin, its name in that origin is taken to be known."""


def paper_items(records: Records, scratch: Location) -> Flow:
    """Build the row (item) that the paper linker compares for each record.

    It has the columns of `ITEM`, `title_statistics` and `measure_origins`, and:

    - `shared_doi`: whether its DOI is ignored because a source gives it to several titles;
    - `ties`: hashes of the cross-references that it makes or receives, which are also its first blocking keys;
    - `peers` and `known_in`: the venues of other origins that are the same as its own (see `_venue_peers`).
    """
    columns = records.select(
        *("record", "source", "source_id", "title", "year", "doi", "pmid", "arxiv_id", "source_family", "kind"),
        *("list_name", "volume", "issue", "first_page", "last_page", "venue.name", "authors.name"),
    ).with_columns(venue="venue.name", names=f"[author.name FOR author IN authors[:{MAX_AUTHORS_COMPARED}]]")
    # Shuffle while the rows are still small, into the partitions that the later joins on `id` will use.
    sized_as_items = replace(columns, size=ITEM_SIZE_FACTOR * columns.size)
    by_id = sized_as_items.drop("authors").with_columns(id="record").repartition("id")
    items = checkpoint(map_batches(by_id, describe_records, ITEM), scratch / "described")
    # Only a distinctive title can show that two venues are the same.
    venue = "IF(NOT is_generic AND length(title) > 20, venue, NULL)"
    with_venue = items.select(*INPUT_COLUMNS, "venue", "title").with_columns(venue=venue).drop("title")
    by_title = with_venue.repartition("title_key")
    titles, shared, ties = title_statistics(by_title), _shared_dois(items), _cross_references(records, scratch)
    parts = cogroup("id", items=items, titles=titles, shared=shared, ties=ties)
    complete = parts.map(partial(_join_columns, measure_origins(by_title)))
    return complete.broadcast_join(checkpoint(_venue_peers(by_title), scratch / "peers"), "venue", outer=True)


def _join_columns(origins: pa.Table, items: pa.Table, titles: pa.Table, shared: pa.Table, ties: pa.Table) -> pa.Table:
    """Add to a partition of the items their title statistics, `shared_doi`, `ties` and their origin's noise levels.

    An origin is a source, or one file of a user's lists. `ties` are hashes of cross-references between records.
    """
    for table in (titles, shared, collect_list(ties, "id", "ties", "tie")):
        items = join_tables(items, table, "id", outer=True)
    columns = {"shared_doi": "shared_doi IS NOT NULL", "ties": "coalesce(ties, [])", "keys": "list_concat(ties, keys)"}
    return with_columns(join_tables(items, origins, "origin"), **columns)


def _cross_references(records: Records, scratch: Location) -> Flow:
    """Return (id, tie) for both ends of each cross-reference, where `tie` is a hash of the record or DOI referred to.

    A cross-reference is a source's statement that another record is the same paper, or that a DOI is the paper's
    published version.
    """

    def hash_names(rows: Flow, names: str) -> Flow:
        """Return (id, tie) for each element of the SQL list `names`, where `tie` is the element's hash."""
        unnested = f"SELECT record AS id, unnest({names}) AS name FROM piece"
        return rows.sql(f"SELECT id, key_of(name) AS tie FROM ({unnested}) WHERE name IS NOT NULL")

    referring = records.select("record", "same_as", "published_doi")
    stated = checkpoint(hash_names(referring, "list_append(same_as, 'doi:' || published_doi)"), scratch / "stated")
    if not stated.rows:
        return stated
    referable = records.select("record", "source", "source_id", "doi")
    targets = hash_names(referable, "[source || ':' || source_id, 'doi:' || doi]")
    return stated + cogroup("tie", targets=targets, stated=stated).sql("FROM targets SEMI JOIN stated USING (tie)")


def _shared_dois(items: Stored) -> Flow:
    """Flag the records whose DOI one source gives to different titles, as when a book's DOI is on all its chapters.

    Titles are compared by their first eight letters. They do not count as different if they have the same first author
    and first page, because then one is a translation or has lost its beginning.
    """
    with_doi = items.select("id", "doi", "origin", "title", "first_author", "first_page").sql("""
        SELECT * EXCLUDE (title), nullif(replace(title[:16], ' ', '')[:8], '') AS start FROM piece WHERE doi NOTNULL
    """)
    return with_doi.repartition("doi").sql("""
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


def _venue_peers(by_title: Flow) -> Flow:
    """Return each `venue` with its `peers`: the venues of other sources that have the same titles in the same years.

    `known_in` lists the sources with which it shares enough titles for any other venue there to count as different.
    """
    counts = by_title.sql("""
        WITH unique_titles AS (
            SELECT title_key, coalesce(year, 0) AS year, origin, min(venue) AS venue FROM piece
            WHERE venue IS NOT NULL GROUP BY ALL HAVING count(*) = 1
        )
        SELECT a.venue, b.origin, b.venue AS peer, count(*) AS n
        FROM unique_titles a JOIN unique_titles b USING (title_key, year) WHERE a.origin != b.origin GROUP BY ALL
    """)
    return counts.repartition("venue").sql(f"""
        SELECT
            venue,
            list_sort(list_distinct(list(IF(n >= greatest({MIN_PEER_SHARE}::DOUBLE * total, 2), peer, NULL)))) AS peers,
            list_sort(list_distinct(list(IF(total >= {MIN_SHARED_TITLES}, origin, NULL)))) AS known_in
        FROM (
            SELECT venue, origin, peer, sum(n) AS n, sum(sum(n)) OVER (PARTITION BY venue, origin) AS total
            FROM piece GROUP BY venue, origin, peer
        )
        GROUP BY venue
    """)
