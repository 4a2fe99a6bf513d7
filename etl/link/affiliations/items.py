"""Linking institutions. An item is an id of a source, or one name in one country as read from printed strings."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from etl.corrections import Correction
from etl.link.affiliations.lexicon import BRANDS
from etl.link.affiliations.linker import AffiliationLinker, acronyms
from etl.link.affiliations.reading import Institution, institutions, verbatim
from etl.link.affiliations.spelling import joined, outline, presentable
from etl.link.linker import ITEM_FIELDS
from etl.link.mechanism import Linked, link
from etl.link.reuse import Reuse
from etl.link.rows import Row, map_rows
from etl.link.text import fold, key
from etl.records import Records
from etl.sources.memory import seldom_collected
from graph.flows.files import Stored, keep
from graph.flows.flow import Flow, meet
from graph.flows.sql import is_best
from graph.locations import Location, matching, remove_tree
from graph.schema import INT, LONG, TEXT

CITIES_KEPT = 5
WORDS = pa.list_(TEXT)
_DETAILS = [
    *((name, TEXT) for name in ("source", "source_id", "name", "country", "home", "ror", "campus", "acronym")),
    ("is_address", pa.bool_()),  # The source gave its id to a whole printed address, so it may well have others.
]
READING = pa.schema(
    [
        *(("string", LONG), ("item", LONG), ("uses", LONG), ("resolved_to", LONG)),
        *(*_DETAILS, ("city", TEXT), ("corrected", TEXT), ("words", WORDS), ("polish", INT)),
    ]
)
"""One institution in one distinct affiliation. With `resolved_to`, it only shows what a source made of the string."""
ITEM = pa.schema(
    [
        *(*ITEM_FIELDS, *_DETAILS, ("outline", TEXT), ("words", WORDS), ("cities", WORDS)),
        *(("uses", LONG), ("peers", pa.list_(LONG))),
    ]
)
_KNOWN = [*(name for name, _ in _DETAILS), "corrected", "words"]
_GATHERED = f"""
    WITH own AS (FROM piece WHERE resolved_to IS NULL),
    best AS (
        SELECT item, {", ".join(_KNOWN)}, total::BIGINT AS uses
        FROM (
            SELECT *, sum(uses) OVER (PARTITION BY item, name) AS often, sum(uses) OVER (PARTITION BY item) AS total
            FROM own
        )
        QUALIFY {is_best("item", "polish", "often", *_KNOWN)}
    ),
    places AS (
        SELECT item, list(city ORDER BY uses DESC, city DESC)[:{CITIES_KEPT}] AS cities
        FROM (SELECT item, city, sum(uses) AS uses FROM own WHERE city IS NOT NULL GROUP BY ALL) GROUP BY item
    ),
    resolved AS (
        SELECT item, [resolved_to] AS peers FROM piece WHERE resolved_to IS NOT NULL GROUP BY item, resolved_to
        QUALIFY count(*) >= 2 AND count(*) / sum(count(*)) OVER (PARTITION BY item) >= 0.7
    )
    SELECT * REPLACE (coalesce(cities, []) AS cities)
    FROM best LEFT JOIN places USING (item) LEFT JOIN resolved USING (item)
"""
"""Each item with its most presentable name, the cities that it is most often placed in, and as its peer the
institution that a source nearly always resolves the name to."""


def link_affiliations(
    records: Records, corrections: Sequence[Correction], folder: Location, scratch: Location, reuse: Reuse
) -> tuple[Linked, Flow]:
    """The linked items, and `MENTION_AFFILIATIONS`."""
    printed = records.select("record", "source", "authors.position", "authors.affiliations").sql("""
        SELECT record, position, source, one.*, key_of((source, one)) AS string
        FROM (
            SELECT record, source, author.position, unnest(author.affiliations) AS one
            FROM (SELECT record, source, unnest(authors) AS author FROM piece)
        )
    """)
    mentions = keep(printed, scratch / "mentions", use_dictionary=True)
    counted = mentions.drop("record", "position").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    strings = counted.by("string").sql("SELECT * REPLACE (sum(uses)::BIGINT AS uses) FROM piece GROUP BY ALL")
    sides = (side for line in corrections if line.kind == "affiliation" for side in (line.left, line.right))
    corrected = frozenset(fold(side.text) for side in sides if side and side.text)
    readings = _readings(strings, corrected, folder, reuse)
    items = map_rows(readings.by("item").sql(_GATHERED), lambda rows: map(describe, rows), ITEM)
    linked = link(AffiliationLinker(), items, folder, scratch, corrections)
    own = readings.select("string", "item", "resolved_to").where("resolved_to IS NULL AND string IS NOT NULL")
    placed = meet("string", mentions=mentions.select("record", "position", "string"), own=own).sql(
        "SELECT record, position, item FROM mentions JOIN own USING (string)"
    )
    return linked, placed.by("record").sql("SELECT DISTINCT * FROM piece")


def _readings(strings: Flow, corrected: frozenset[str], folder: Location, reuse: Reuse) -> Stored:
    """Read are the strings that are new or `corrected`, and all of them if the parent had others corrected."""
    name, kept = reuse.name("readings", *sorted(corrected)), []
    if known := reuse.stored(strings.spark, name):
        met = meet("string", strings=strings, known=known)
        plain = "FROM known ANTI JOIN (FROM known WHERE corrected IS NOT NULL) USING (string)"
        kept.append(
            met.sql(f"SELECT own.* REPLACE (strings.uses AS uses) FROM ({plain}) own JOIN strings USING (string)")
        )
        strings = met.sql(f"FROM strings ANTI JOIN ({plain}) USING (string)")
    for stale in matching(folder, "readings-*"):
        remove_tree(stale)
    return keep(sum(kept, map_rows(strings, partial(_read, corrected), READING)), folder / name, compression="zstd")


def _read(corrected: frozenset[str], strings: list[Row]) -> list[Row]:
    with seldom_collected():
        return [reading for string in strings for reading in read_string(string, corrected)]


def read_string(string: Row, corrected: frozenset[str] = frozenset()) -> Iterator[Row]:
    """A string that a correction names is an item of its own, so that it can be moved alone."""
    printed = string["printed"] or string["name"] or ""
    found = institutions(printed)
    named = fold(printed) if corrected and fold(printed) in corrected else None
    shared = {"string": string["string"], "uses": string["uses"]}
    resolved_to = None
    if string["source_id"]:
        resolved_to = key(string["source"], string["source_id"])
        own = institutions(string["name"], resolved=True) if string["name"] else found[:1]
        one = own[0] if len(own) == 1 else verbatim(string["name"] or printed)
        country, name = string["country"] or one.country, string["name"] or one.name
        is_address = "," in name and len(name) > len(one.name) + 15
        yield shared | details(one, country) | {
            "item": resolved_to, "name": one.name if is_address else name, "is_address": is_address,
            "city": found[0].city if len(found) == 1 else one.city,
            **{column: string[column] for column in ("source", "source_id", "ror")},
            **({"string": None, "uses": 0} if named else {}),  # The id stays, and the mentions go with the string.
        }  # fmt: skip
        found = found if len(found) == 1 else []
    if named:
        one = found[0] if found else verbatim(printed)
        country = one.country or string["country"]
        item = key(named, one.country, one.campus)
        yield shared | details(one, country) | {"item": item, "corrected": named}
    for one in found[bool(named) :]:
        country = BRANDS[one.core][1] if one.core in BRANDS else one.country
        item = key(one.core, country, one.campus)
        yield shared | details(one, country) | {"item": item, "resolved_to": resolved_to}


def details(one: Institution, country: str | None) -> Row:
    return {
        "name": one.name,
        "country": country,
        "home": country or one.likely_country,
        "city": one.city,
        "campus": one.campus,
        "acronym": one.acronym and fold(one.acronym),
        "words": one.words,
        "polish": sum(presentable(one.name)),
    }


def lasting_name(row: Row) -> str:
    """What the registry knows an item by. It must not change with the spelling that is shown."""
    if row.get("source_id"):
        return f"{row['source']}:{row['source_id']}".strip()
    return f"name:{row.get('corrected') or joined(row['words'])} {row['country'] or ''}".strip()


def describe(row: Row) -> Row:
    source, source_id, words, peers = row["source"], row["source_id"], row["words"], row.get("peers") or []
    marks = [("they are in different countries", row["country"]), ("they are different campuses", row["campus"])]
    marks += [(f"{source} lists both", None if row.get("is_address") else source_id)]
    marks += [("they have different ROR ids", row["ror"])]
    keys = [joined(words), outline(words), " ".join(sorted(words)), row["ror"], *acronyms(words, row["acronym"])]
    keys += [joined([*words, *city.split()]) for city in row["cities"]]
    return row | {
        "id": row["item"],
        "members": [lasting_name(row), f"text:{row['corrected'] or fold(row['name'])}"],
        "label": row["name"] + (f" ({row['country']})" if row["country"] else ""),
        "keys": [key(one) for one in keys if one] + [row["item"], *peers],
        "order": f"{joined(words)} {row['country']}",
        "marks": [(label, value) for label, value in marks if value is not None],
        "outline": outline(words),
        "peers": peers,
    }
