"""Build the paper linker's items: describe each record, then add the statistics that need all the records."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.link.papers.describe import ITEM, describe_records
from oag.etl.link.papers.origins import measure_origins
from oag.etl.link.papers.title_counts import YEAR_KEY, count_titles, title_uses, venue_peers
from oag.etl.records import Records
from oag.graph.arrow_sql import query
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, count_rows
from oag.graph.spark.kernels import map_batches
from oag.graph.spark.schemas import empty_frame

MAX_AUTHORS_COMPARED = 100
_RECORD_COLUMNS = (
    *("record", "source", "source_id", "title", "year", "doi", "pmid", "arxiv_id", "source_family", "kind"),
    *("list_name", "volume", "issue", "first_page", "last_page"),
)
_ADDED_COLUMNS = ("copies", "printed_in", "uses", "shared_doi", "ties", "duplicates", "undated", "peers", "known_in")
_TIE = pa.schema([("id", LONG), ("tie", LONG)])


def paper_items(records: Records, scratch: Location) -> DataFrame:
    """Build the row (item) that the paper linker compares for each record.

    It has the columns of `ITEM` and `measure_origins`, and:

    - `copies`, `printed_in` and `uses`: how its title repeats (see `count_titles` and `title_uses`);
    - `shared_doi`: whether its DOI is ignored because a source gives it to several titles;
    - `ties`: hashes of the cross-references that it makes or receives, which are also its first blocking keys;
    - `peers` and `known_in`: the venues of other origins that are the same as its own (see `venue_peers`).
    """
    items = checkpoint(_describe(records), scratch / "described")
    titles, origins, shared_dois, ties = run_concurrently(
        lambda: checkpoint(count_titles(items), scratch / "titles"),
        lambda: measure_origins(items),
        lambda: checkpoint(_shared_dois(items), scratch / "shared_dois"),
        lambda: _cross_references(records, scratch),
    )
    # Spark knows the size of a checkpoint, and joins a small one without shuffling the other side.
    uses, peers = run_concurrently(
        lambda: checkpoint(title_uses(items, titles), scratch / "uses"),
        lambda: checkpoint(venue_peers(titles), scratch / "peers"),
    )
    # The items are wide, so gather their statistics on a few columns, and shuffle the whole rows only once.
    keys = items.selectExpr("id", "title_key", "origin", YEAR_KEY, "doi", "venue")
    statistics = keys.join(titles, ["title_key", "origin", "year_key"])
    for table, key in ((uses, "title_key"), (shared_dois, "doi"), (peers, "venue"), (ties, "id")):
        statistics = statistics.join(table, key, "left")
    statistics = statistics.selectExpr(
        *("id", "copies", "printed_in", "peers", "known_in"),
        *("coalesce(uses, 1) AS uses", "shared_doi IS NOT NULL AS shared_doi", "coalesce(ties, array()) AS ties"),
    )
    complete = items.join(statistics, "id").join(origins, "origin")
    return complete.withColumn("keys", F.concat("ties", "keys")).select(*ITEM.names, *_ADDED_COLUMNS)


def _describe(records: Records) -> DataFrame:
    """Return each record as a row of `ITEM`."""
    names = f"slice(authors.name, 1, {MAX_AUTHORS_COMPARED}) AS names"
    nested = records.select(*_RECORD_COLUMNS, "venue.name", "authors.name")
    flat = nested.selectExpr(*_RECORD_COLUMNS, "venue.name AS venue", names)
    return map_batches(flat, lambda batch: pa.Table.from_batches(map(describe_records, batch.to_batches())), ITEM)


def _cross_references(records: Records, scratch: Location) -> DataFrame:
    """Return (id, ties) for both ends of each cross-reference. A tie is a hash of the record or DOI referred to.

    A cross-reference is a source's statement that another record is the same paper, or that a DOI is the paper's
    published version.
    """

    def explode_names(rows: DataFrame, names: str) -> DataFrame:
        """Return (id, name) for each element of the SQL array `names`."""
        return rows.selectExpr("record AS id", f"explode({names}) AS name").where("name IS NOT NULL")

    referring = records.select("record", "same_as", "published_doi")
    stated = explode_names(referring, "array_append(coalesce(same_as, array()), 'doi:' || published_doi)")
    stated = checkpoint(stated, scratch / "stated")
    if not count_rows(scratch / "stated"):
        return empty_frame(stated.sparkSession, [("id", LONG), ("ties", pa.list_(LONG))])
    referable = records.select("record", "source", "source_id", "doi")
    targets = explode_names(referable, "array(source || ':' || source_id, 'doi:' || doi)")
    ends = stated.unionByName(targets.join(stated, "name", "left_semi"))
    ties = map_batches(ends, lambda batch: query("SELECT id, key_of(name) AS tie FROM batch", batch=batch), _TIE)
    return ties.groupBy("id").agg(F.sort_array(F.collect_set("tie")).alias("ties"))


def _shared_dois(items: DataFrame) -> DataFrame:
    """Flag each `doi` that one source gives to different titles, as when a book's DOI is on all its chapters.

    Titles are compared by their first eight letters. They do not count as different if they have the same first author
    and first page, because then one is a translation or has lost its beginning.
    """
    # Texts are hashed because Spark sorts the rows to find the lowest or highest text of a group.
    text = """
        WITH starts AS (SELECT *, left(replace(left(title, 16), ' ', ''), 8) AS letters FROM {items}),
        hashes AS (
            SELECT doi, origin, first_page, IF(letters != '', xxhash64(letters), NULL) AS start,
                IF(first_author IS NOT NULL, xxhash64(first_author), NULL) AS author
            FROM starts WHERE doi IS NOT NULL
        )
        SELECT DISTINCT doi, true AS shared_doi FROM hashes GROUP BY doi, origin
        HAVING min(start) != max(start) AND NOT coalesce(
            count(first_page) = count(*) AND min(first_page) = max(first_page) AND min(author) = max(author), false
        )
    """
    return items.sparkSession.sql(text, items=items)
