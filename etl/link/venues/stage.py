"""Link venues on Spark: aggregate the records' venues into items, check their ISSNs, and cluster the items."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.link.rows import Row, on_rows
from oag.etl.link.venues.issns import CHECKED_CLAIM, check_claims, name_group, resolve_issns
from oag.etl.link.venues.items import CURATED_SOURCES, ITEM, build_item
from oag.etl.link.venues.linker import VenueLinker
from oag.etl.link.venues.peers import find_peers
from oag.etl.records import Records
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import first_in_group
from oag.graph.spark.kernels import map_batches, map_groups

_IDENTIFIERS = "explode(array_append(coalesce(issns, array()), source || ':' || source_id)) AS identifier"


def record_venues(records: Records) -> DataFrame:
    """Return each record that has a venue, with the venue's raw values and the key of its `item`.

    `volume_offset` is the year minus the volume. Two ISSNs with the same offset number their volumes alike.
    """
    volume = "try_cast(round(try_cast(volume AS DECIMAL(12, 6))) AS SMALLINT)"
    with_venue = records.select("record", "source", "year", "venue", "volume", "publisher").where("venue IS NOT NULL")
    return with_venue.selectExpr(
        "record",
        "xxhash64(concat_ws(chr(0), source, coalesce(venue.source_id, venue.issn), venue.name)) AS item",
        *("source", "year", "venue.*"),
        "IF(venue.issn IS NOT NULL, publisher, NULL) AS publisher",
        f"IF(venue.issn IS NOT NULL, year - {volume}, NULL) AS volume_offset",
    )


def link_venues(
    raw_venues: DataFrame,
    registry: DataFrame | None,
    paper_clusters: DataFrame,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
) -> LinkResult:
    """Link the venues in `raw_venues`, the result of `record_venues`. `registry` has rows of `LISTED_VENUES`."""
    # A tally is one distinct combination of an item's raw values, with its number `n` of records.
    values = raw_venues.drop("record")
    tallies = checkpoint(values.groupBy(values.columns).agg(F.count("*").alias("n")), scratch / "tallies")
    items = checkpoint(map_batches(_summarise_items(tallies), _add_name_group), scratch / "summaries")
    peers = find_peers(raw_venues, tallies, paper_clusters)
    for columns in (peers, _checked_claims(items, registry), _minor_meetings(tallies)):
        items = items.join(columns, "item", "left")
    items = map_groups(items, "name_group", on_rows(_build_items, ITEM), ITEM, ["item"])
    return link(VenueLinker(), items, folder, scratch, corrections)


def venue_clusters(linked: LinkResult) -> DataFrame:
    """Return each venue name of each source (item) with its cluster, as rows of `VENUE_CLUSTERS`."""
    details = ("kind", "issn", "listed_name", "aliases", "is_guest")
    clustered = linked.with_clusters("members", "source", "source_id", "name", "uses", *details)
    return clustered.selectExpr("*", "id AS item", "members[0] AS member")


def _summarise_items(tallies: DataFrame) -> DataFrame:
    """Return each item with its `uses`, its most frequent `kind` and `publisher`, and all its offsets and aliases.

    Its `issns` are its most frequent ISSN, then those that records give with it.
    """

    def distinct_texts(lists: str) -> str:
        return f"sort_array(array_compact(array_distinct(flatten(collect_set({lists})))))"

    tallies = tallies.repartition("item")  # All the windows and the aggregation share this one shuffle.
    for name in ("kind", "publisher", "issn"):
        weighted = tallies.withColumn("weight", F.expr(f"sum(n) OVER (PARTITION BY item, {name})"))
        commonest = f"first({name}) OVER (PARTITION BY item ORDER BY {name} IS NULL, weight DESC, {name})"
        tallies = weighted.withColumn(f"main_{name}", F.expr(commonest))
    other_issns = distinct_texts("IF(issn = main_issn, other_issns, NULL)")
    columns = (
        *("sum(n) AS uses", "first(main_kind) AS kind", "first(main_publisher) AS publisher"),
        f"IF(count(issn) > 0, array_prepend({other_issns}, first(main_issn)), NULL) AS issns",
        "sort_array(collect_set(volume_offset)) AS volume_offsets",
        f"{distinct_texts('aliases')} AS aliases",
    )
    return tallies.groupBy("item", "source", "source_id", "name").agg(*map(F.expr, columns))


def _checked_claims(items: DataFrame, registry: DataFrame | None) -> DataFrame:
    """Check each venue's ISSNs against the registry and the other names that give them.

    Return each `item` with its `claims`, a list of `CHECKED_CLAIM`. A venue's source id is looked up too, but only to
    find its row in the registry. Of two registry rows with one ISSN, the row that lists it first is used.
    """
    claims = items.selectExpr("item", "name", "uses", "issns", _IDENTIFIERS).where("identifier IS NOT NULL")
    if registry is None:
        claims = claims.where("array_contains(issns, identifier)")
    else:
        entries = registry.selectExpr("*", _IDENTIFIERS).where("identifier IS NOT NULL")
        order = "get(issns, 0) = identifier DESC, array_size(issns) DESC, source DESC, source_id DESC"
        chosen = first_in_group(entries, "identifier", order)
        listed = chosen.selectExpr("identifier", "struct(name, kind, aliases, issns) AS listed")
        claims = claims.join(listed, "identifier", "left")
    checked = map_groups(claims, "identifier", on_rows(_check_identifiers, CHECKED_CLAIM), CHECKED_CLAIM)
    return checked.groupBy("item").agg(F.collect_list(F.struct(*CHECKED_CLAIM.names)).alias("claims"))


def _check_identifiers(claims: list[Row]) -> Iterator[Row]:
    """Flag the ISSNs that do not fit their venue's name. The claims are sorted by `identifier`."""
    for _, group in groupby(claims, itemgetter("identifier")):
        rivals = list(group)
        yield from check_claims(rivals, rivals[0].get("listed"))


def _add_name_group(items: pa.Table) -> pa.Table:
    """Add a column `name_group`, a hash that a venue's title shares with its abbreviations."""
    groups = [stable_hash(name_group(name)) for name in items["name"].to_pylist()]
    return items.append_column("name_group", pa.array(groups, LONG))


def _build_items(items: list[Row]) -> list[Row]:
    """Resolve the ISSNs within each group of similar names, and build the items to link. No group may be split."""
    groups = groupby(items, itemgetter("name_group"))
    return [build_item(item) for _, group in groups for item in resolve_issns(list(group))]


def _minor_meetings(tallies: DataFrame) -> DataFrame:
    """Flag as `is_minor` the meetings that mostly ran in years when a larger meeting had the same id.

    DBLP files workshops under their conference's id. A conference's former name shares the id too, but not the years.
    """
    curated = tallies.where(F.col("source").isin(*CURATED_SOURCES))
    meetings = curated.where("kind = 'conference' AND source_id IS NOT NULL")
    yearly = meetings.groupBy("source", "source_id", "year", "item").agg(F.sum("n").alias("papers"))
    compared = yearly.withColumn("most", F.expr("max(papers) OVER (PARTITION BY source, source_id, year)"))
    return compared.groupBy("item").agg(F.expr("2 * sum(IF(papers < most, papers, 0)) > sum(papers) AS is_minor"))
