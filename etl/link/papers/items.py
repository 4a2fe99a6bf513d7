"""Records as the paper linker sees them, with what only the whole of the data can say about each."""

import re
from itertools import combinations
from pathlib import Path
from zlib import crc32

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.link.linker import ITEM_FIELDS
from etl.link.names import parse_name
from etl.link.papers.titles import ERRATUM, Title, read_title, telling_words
from etl.link.rows import Row, map_batches, spread
from etl.link.text import fold, key
from etl.link.venues.names import read_venue
from graph.schema import INT, LONG, TEXT
from graph.spark import keep

AUTHORS_COMPARED = 100
IDENTIFIERS = ("doi", "pmid", "arxiv_id", "family")
WITHOUT_DUPLICATES = ("dblp",)
"""Sources in which two records are always two papers."""
PEER_SHARE = 0.03
KNOWN_AFTER = 10
"""With this many titles in common, it is known what another source calls a venue."""
_PREPRINT_DOI = re.compile(r"10\.(?:48550|2139|21203|20944|26434|36227|31219|31234)/|10\.1101/[\d.]+$")

ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "title", "bare", "head", "tail", "notice", "doi", "pmid", "arxiv_id")),
        *((name, TEXT) for name in ("family", "kind", "venue_name", "volume", "issue", "first_page", "last_page")),
        ("title_key", LONG),
        ("venue", LONG),
        ("year", INT),
        ("is_generic", pa.bool_()),
        ("is_preprint", pa.bool_()),  # Null where the record does not say.
        ("numbers", pa.list_(TEXT)),
        ("surnames", pa.list_(TEXT)),
        ("name_words", pa.list_(TEXT)),
    ]
)


def paper_items(records: DataFrame, scratch: Path) -> DataFrame:
    """`ITEM`, with the `copies` of its title in its source, the sources that it is `printed_in`, whether it has a
    `shared_doi`, and its venue's `peers` in the sources that the venue is `known_in`."""
    columns = records.select(
        *("record", "source", "source_id", "title", "year", "doi", "pmid", "arxiv_id", "source_family", "kind"),
        *("volume", "issue", "first_page", "last_page", F.col("venue.name").alias("venue")),
        F.slice("authors.name", 1, AUTHORS_COMPARED).alias("names"),
    )
    items = keep(map_batches(spread(columns, "record"), lambda rows: map(describe, rows), ITEM), scratch / "described")
    titles = items.groupBy("source", "title_key").agg(F.count("*").alias("copies"))
    titles = titles.withColumn("printed_in", F.collect_set("source").over(Window.partitionBy("title_key")))
    counted = items.join(titles, ["source", "title_key"])
    flagged = counted.join(_shared_dois(items), "doi", "left").fillna(False, ["shared_doi"])
    return flagged.join(_peers(items), "venue", "left")


def _shared_dois(items: DataFrame) -> DataFrame:
    """DOIs that one source gives to different titles, as a book's is given to its chapters."""
    start = F.substring(F.replace("title", F.lit(" ")), 1, 8)
    spread = items.where("doi IS NOT NULL AND title != ''").groupBy("doi", "source").agg(F.count_distinct(start))
    return spread.toDF("doi", "source", "n").where("n > 1").select("doi", F.lit(True).alias("shared_doi")).distinct()


def _peers(items: DataFrame) -> DataFrame:
    """For each venue, those of other sources that print the same titles in the same year, and the sources known."""
    placed = items.where("venue IS NOT NULL AND NOT is_generic AND length(title) > 20")
    anchors = placed.groupBy("title_key", "year", "source").agg(F.min("venue").alias("venue"), F.count("*").alias("n"))
    groups = (
        anchors.where("n = 1")
        .groupBy("title_key", "year")
        .agg(F.collect_list(F.struct("source", "venue")).alias("all"))
    )
    pairs = groups.select("all", F.explode("all").alias("one")).select("one", F.explode("all").alias("other"))
    counts = pairs.where("one.source != other.source").groupBy("one.venue", "other").count()
    totals = counts.withColumn("total", F.sum("count").over(Window.partitionBy("venue", "other.source")))
    return totals.groupBy("venue").agg(
        F.collect_set(
            F.when(F.col("count") >= F.greatest(PEER_SHARE * F.col("total"), F.lit(2)), F.col("other.venue"))
        ).alias("peers"),
        F.collect_set(F.when(F.col("total") >= KNOWN_AFTER, F.col("other.source"))).alias("known_in"),
    )


def describe(record: Row) -> Row:
    title, source = read_title(record["title"]), record["source"]
    names = [name for name in map(parse_name, record["names"] or ()) if name.surname]
    surnames = sorted({name.surname for name in names})
    venue = read_venue(record["venue"]) if record["venue"] else None
    doi = record["doi"]
    is_preprint = record["kind"] == "preprint" or bool(venue and venue.is_repository)
    if doi and _PREPRINT_DOI.match(doi):
        is_preprint = is_preprint or not venue
    # ACM's 10.5555 numbers are not registered, and a DOI with no digit of its own is a journal's, or cut short.
    if doi and (
        doi.startswith("10.5555/") or not re.search(r"/.*\d", doi) or (_PREPRINT_DOI.match(doi) and not is_preprint)
    ):
        doi = None
    is_published = venue or doi or record["first_page"] or record["kind"] not in (None, "other")
    item = {
        "id": record["record"],
        "members": [f"{source}:{record['source_id']}"],
        "label": f"{(record['title'] or record['doi'])[:200]} ({record['year'] or 'no year'})",
        "order": f"{title.words[:60]} {record['year']} {' '.join(surnames[:3])} {record['first_page']}",
        "marks": [(f"{source} lists both, and holds no duplicates", record["source_id"])]
        * (source in WITHOUT_DUPLICATES),
        **{name: record[name] for name in ("source", "year", "pmid", "arxiv_id", "kind")},
        **{name: fold(record[name]).lstrip("0") or None for name in ("volume", "issue")},
        **{name: _page(record[name]) for name in ("first_page", "last_page")},
        "title": title.words,
        "bare": title.bare,
        "head": title.head,
        "tail": title.tail,
        "notice": title.notice or (ERRATUM if record["kind"] == "erratum" else None),
        "numbers": title.numbers,
        "title_key": key(title.words.replace(" ", "") or record["record"]),
        "is_generic": title.is_generic,
        "doi": doi,
        "family": record["source_family"] and f"{source}:{record['source_family']}",
        "is_preprint": is_preprint or (False if is_published else None),
        "venue": venue and key(source, venue),
        "venue_name": venue and str(venue),
        "surnames": surnames,
        "name_words": sorted({word for name in names for word in (*name.given, name.surname) if len(word) > 1}),
    }
    return item | {"keys": _keys(item, title)}


def _page(printed: str | None) -> str | None:
    digits = re.fullmatch(r"0*([1-9]\d*)", printed or "")
    return digits[1] if digits else None


def _keys(item: Row, title: Title) -> list[int]:
    """Identifiers; the title, its halves and its ends; and, against slips anywhere in it, authors paired with words."""
    keys = [key(name, item[name]) for name in IDENTIFIERS if item[name]]
    whole, head, tail = (part.replace(" ", "") for part in (title.words, title.head, title.tail))
    keys += [key(part) for part in (whole, title.bare.replace(" ", ""), head, tail if len(tail) > 15 else "") if part]
    if len(whole) > 30:
        keys += [key("start", whole[:30]), key("end", whole[-30:])]
    surnames = sorted(item["surnames"], key=lambda word: crc32(word.encode()))[:2]
    words = sorted(
        {word[:6] for word in telling_words(title.words) if len(word) > 3}, key=lambda word: crc32(word.encode())
    )
    keys += [key(surname, word) for surname in surnames for word in words[:3]]
    keys += [key(item["year"], *item["surnames"])] if len(surnames) > 1 else []
    keys += [key(item["year"], *two) for two in combinations(words[:3], 2)] if len(surnames) < 2 else []
    if item["first_page"]:
        keys += [key(item["first_page"], item["year"], other) for other in surnames[:1] or [item["last_page"]]]
    return keys
