"""Linking venues. An item is one name under one id of one source."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.corrections import Correction
from etl.link.affiliations.spelling import joined, outline
from etl.link.linker import ITEM_FIELDS
from etl.link.mechanism import Linked, link
from etl.link.rows import Row, map_batches
from etl.link.text import fold, key
from etl.link.venues.linker import VenueLinker
from etl.link.venues.names import PACKAGING, initials, read_venue, without_section
from etl.records import source_member
from graph.locations import Location
from graph.schema import LONG, TEXT

PAPERS_SHARED = 3
SHARE_WITHIN = 0.6
CURATED = ("dblp",)
"""Sources in which two venue ids are always two venues."""
WORDS = pa.list_(TEXT)
ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "source_id", "name", "kind", "issn", "acronym", "outline")),
        ("series", TEXT),  # The source's id, unless that is another venue's, which this one is only filed under.
        *(("words", WORDS), ("main_words", WORDS), ("is_meeting", pa.bool_()), ("is_curated", pa.bool_())),
        *(("uses", LONG), ("peers", pa.list_(LONG))),
    ]
)


def record_venues(records: DataFrame) -> DataFrame:
    item = F.xxhash64(F.concat_ws("\0", "source", "venue.source_id", "venue.name"))
    return records.where("venue IS NOT NULL").select("record", item.alias("item"), "source", "year", "venue.*")


def link_venues(
    records: DataFrame,
    paper_clusters: DataFrame,
    corrections: Sequence[Correction],
    folder: Location,
    scratch: Location,
) -> Linked:
    used = record_venues(records)
    named = used.groupBy("item", "source", "source_id", "name").agg(
        F.count("*").alias("uses"), *(F.mode(name, deterministic=True).alias(name) for name in ("kind", "issn"))
    )
    peers = _peers(used, paper_clusters).union(_stated(used)).groupBy("item")
    known = named.join(peers.agg(F.sort_array(F.collect_set("peer")).alias("peers")), "item", "left")
    known = known.join(_beside(used), "item", "left")
    return link(VenueLinker(), map_batches(known, lambda rows: map(describe, rows), ITEM), folder, scratch, corrections)


def _beside(used: DataFrame) -> DataFrame:
    """The meetings that mostly ran in years when a larger one had the same id.

    DBLP files workshops under their conference's key. A conference's former name shares the key too, but not the years.
    """
    meetings = used.where(F.col("source").isin(*CURATED) & (F.col("kind") == "conference"))
    years = meetings.where("source_id IS NOT NULL").groupBy("source", "source_id", "year", "item").count()
    is_minor = F.col("count") < F.max("count").over(Window.partitionBy("source", "source_id", "year"))
    minor = years.withColumn("minor", F.when(is_minor, F.col("count")).otherwise(0))
    return minor.groupBy("item").agg((2 * F.sum("minor") > F.sum("count")).alias("is_beside"))


def _peers(used: DataFrame, paper_clusters: DataFrame) -> DataFrame:
    """For each item, the one in each other source that holds most of the papers that the two sources share."""
    placed = (
        used.join(paper_clusters, "record").groupBy("paper").agg(F.collect_set(F.struct("source", "item")).alias("all"))
    )
    pairs = placed.select("all", F.explode("all").alias("one")).select("one", F.explode("all").alias("other"))
    counts = pairs.where("one.source != other.source").groupBy("one.item", "other").count()
    share = F.col("count") / F.sum("count").over(Window.partitionBy("item", "other.source"))
    chosen = counts.withColumn("share", share).where(f"count >= {PAPERS_SHARED} AND share >= {SHARE_WITHIN}")
    return chosen.select("item", F.col("other.item").alias("peer"))


def _stated(used: DataFrame) -> DataFrame:
    """Items that a source states to be one venue count as holding each other's papers."""
    named = used.select(F.col("item").alias("peer"), source_member(F.col("source_id")).alias("name")).distinct()
    pairs = used.select("item", F.explode("same_as").alias("name")).distinct().join(named, "name")
    return pairs.select(F.inline(F.array(F.struct("item", "peer"), F.expr("struct(peer AS item, item AS peer)"))))


def describe(row: Row) -> Row:
    source, source_id, printed, peers = row["source"], row["source_id"], row["name"], row["peers"] or []
    name = read_venue(printed)
    main, *subtitle = re.split(r"\s*(?::|\s[-–—]\s|—|\s/\s|\s=\s)\s*", printed, maxsplit=1)
    is_journal = "journal" in name.words or "transactions" in name.words
    kind = row["kind"] or ("conference" if name.is_meeting and not is_journal else "journal" if is_journal else None)
    kind = "repository" if name.is_repository else kind
    core = [word for word in name.words if word not in PACKAGING]
    is_guest = row.get("is_beside") and core != [source_id.rpartition("/")[2]]
    series = None if is_guest else source_id
    is_subject = kind == "journal" and not name.is_meeting and name.satellite in ("tutorial", "student", "demo")
    marks = [("one is a workshop or side track of the other", "" if is_subject else name.satellite or "")]
    marks += [("they are different kinds of venue", str(kind))] * (kind not in (None, "other"))
    marks += [(f"{source} lists both", str(series))] * bool(series and source in CURATED)
    marks += [(f"they have different ISSNs|{source}", row["issn"])] * bool(source_id and row["issn"])
    main_words = read_venue(main).words if subtitle and len(fold(subtitle[0]).split()) > 2 else ()
    keys = [joined(name.words), outline(name.words), outline(core), outline(main_words), row["issn"], name.acronym]
    keys += [series and f"{source}:{series}", *initials(name.words), outline(without_section(name.words)[0])]
    # A conference's id covers its workshops too, and a correction that names it means the conference.
    by_id = [f"{source}:{source_id}"] * bool(series and not (name.satellite and source in CURATED))
    return row | {
        "id": row["item"],
        "members": [*by_id, f"text:{fold(printed)}"],
        "label": printed,
        "keys": [key(one) for one in keys if one] + [key(*sorted((row["item"], peer))) for peer in peers],
        "order": f"{name} {printed}",
        "marks": marks,
        "kind": kind,
        "series": series,
        "is_curated": source in CURATED,
        "acronym": name.acronym,
        "outline": outline(name.words),
        "words": name.words,
        "main_words": main_words,
        "is_meeting": name.is_meeting or kind == "conference",
        "peers": peers,
    }
