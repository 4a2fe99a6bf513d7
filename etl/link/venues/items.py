"""Linking venues. An item is one name under one id of one source."""

import re
from collections.abc import Sequence

import pyarrow as pa

from etl.corrections import Correction
from etl.link.affiliations.spelling import joined, outline
from etl.link.linker import ITEM_FIELDS
from etl.link.mechanism import Linked, link
from etl.link.rows import Row, map_rows
from etl.link.text import fold, key
from etl.link.venues.linker import VenueLinker
from etl.link.venues.names import PACKAGING, initials, read_venue, without_section
from etl.records import Records
from graph.flows.files import keep
from graph.flows.flow import Flow, meet
from graph.flows.sql import commonest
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


def record_venues(records: Records) -> Flow:
    return records.select("record", "source", "year", "venue").sql("""
        SELECT record, xxh64(concat_ws(chr(0), source, venue.source_id, venue.name)) AS item, source, year, venue.*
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
    """`used` is `record_venues`."""
    tallies = keep(used.sql("SELECT * EXCLUDE (record), count(*) AS n FROM piece GROUP BY ALL"), scratch / "tallies")
    peers = _peers(used, paper_clusters) + _stated(tallies)
    known = meet("item", tallies=tallies, peers=peers, beside=_beside(tallies)).sql(f"""
        FROM (SELECT item, source, source_id, name, sum(n)::BIGINT AS uses FROM tallies GROUP BY ALL)
        LEFT JOIN ({commonest("tallies", "item", "kind", "n")}) USING (item)
        LEFT JOIN ({commonest("tallies", "item", "issn", "n")}) USING (item)
        LEFT JOIN (SELECT item, list_sort(list(DISTINCT peer)) AS peers FROM peers GROUP BY item) USING (item)
        LEFT JOIN beside USING (item)
    """)
    return link(VenueLinker(), map_rows(known, lambda rows: map(describe, rows), ITEM), folder, scratch, corrections)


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
