"""The items that the institution linker compares.

An item is a source's id, one name in one place as it was read from printed strings, or a registry's organisation.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.link.constraints import member_name
from oag.etl.link.institutions.linker import acronyms
from oag.etl.link.institutions.parsing.spelling import joined, outline
from oag.etl.link.institutions.readings import DETAILS, WORDS
from oag.etl.link.institutions.registry.registry import Organization, Registry, RegistryFiles
from oag.etl.link.linker import CERTAIN, ITEM_FIELDS, LINK
from oag.etl.link.rows import Row, map_rows
from oag.etl.normalize.folding import fold, key
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import commonest, is_best
from oag.graph.schema.tables import LONG, TEXT

CITIES_KEPT = 5
NAMES_KEPT = 10
ITEM = pa.schema(
    [
        *(*ITEM_FIELDS, *DETAILS, ("outline", TEXT), ("words", WORDS), ("uses", LONG), ("peers", pa.list_(LONG))),
        *(("country", TEXT), ("is_stated", pa.bool_()), ("city", TEXT), ("cities", WORDS)),
        ("names", pa.list_(pa.struct([("name", TEXT), ("uses", LONG)]))),  # How it is printed most often.
        ("listed_as", LONG),  # The item of the registry's organisation. That item itself has its own id here.
        *(("kind", TEXT), ("parents", pa.list_(LONG))),  # Of a registry's item.
    ]
)
_BEST = [*(name for name, _ in DETAILS if name != "organization"), "corrected", "words"]
_GATHERED = f"""
    WITH own AS (FROM piece WHERE resolved_to IS NULL),
    best AS (
        SELECT item, {", ".join(_BEST)}, total::BIGINT AS uses
        FROM (
            SELECT *, sum(uses) OVER (PARTITION BY item, name) AS often, sum(uses) OVER (PARTITION BY item) AS total
            FROM own
        )
        QUALIFY {is_best("item", "polish", "often", *_BEST)}
    ),
    spellings AS (
        SELECT item, list({{name: name, uses: uses}} ORDER BY uses DESC, name)[:{NAMES_KEPT}] AS names
        FROM (SELECT item, name, sum(uses)::BIGINT AS uses FROM own WHERE polish >= 0 GROUP BY ALL) GROUP BY item
    ),
    countries AS (
        SELECT item, country, is_stated FROM own WHERE country IS NOT NULL GROUP BY item, country, is_stated
        QUALIFY {is_best("item", "is_stated", "sum(uses)", "country")}
    ),
    places AS (
        SELECT item, list(city_key ORDER BY uses DESC, city DESC)[:{CITIES_KEPT}] AS cities,
            first(city ORDER BY uses DESC, city DESC) AS city
        FROM (SELECT item, city, city_key, sum(uses) AS uses FROM own WHERE city IS NOT NULL GROUP BY ALL) GROUP BY item
    ),
    resolved AS (
        SELECT item, [resolved_to] AS peers FROM piece WHERE resolved_to IS NOT NULL GROUP BY item, resolved_to
        QUALIFY count(*) >= 2 AND count(*) / sum(count(*)) OVER (PARTITION BY item) >= 0.7
    )
    SELECT * REPLACE (coalesce(cities, []) AS cities)
    FROM best LEFT JOIN spellings USING (item) LEFT JOIN countries USING (item) LEFT JOIN places USING (item)
        LEFT JOIN resolved USING (item) LEFT JOIN ({commonest("own", "item", "organization", "uses")}) USING (item)
"""
"""Each item with its most presentable name, the country and cities that it is most often placed in, and as its peer
the institution that a source nearly always resolves the name to."""


def items_of(readings: Stored, files: RegistryFiles) -> Flow:
    """The items that the readings name, with their organisations and all that those are part of."""

    def describe_all(rows: list[Row]) -> Iterator[Row]:
        return (describe(row, files.load()) for row in rows)

    def with_ancestors(rows: list[Row]) -> list[Row]:
        used = [files.load().organizations[row["organization"]] for row in rows]
        return [{"organization": one.key} for own in used for one in (own, *files.load().ancestors(own))]

    def describe_listed(rows: list[Row]) -> Iterator[Row]:
        return (_listed(files.load().organizations[row["organization"]], files.load()) for row in rows)

    named = map_rows(readings.by("item").sql(_GATHERED), describe_all, ITEM)
    if not files.folders:
        return named
    distinct = "SELECT DISTINCT organization FROM piece WHERE organization IS NOT NULL"
    used = readings.select("organization").sql(distinct)
    listed = map_rows(used, with_ancestors, used.schema).by("organization").sql(distinct)
    return named + map_rows(listed, describe_listed, ITEM)


def registry_links(corrections: Sequence[Correction], items: Stored) -> Flow:
    """Link each resolved item to its organisation.

    The left side of a correction gets a weaker link, so that it is the side that leaves its organisation.
    """
    left = [member_name(line.left) for line in corrections if line.kind == "affiliation" and line.right]
    return (
        items.select("id", "listed_as", "members")
        .sql(
            f"""
        SELECT id AS "left", listed_as AS "right", NULL::TEXT AS veto,
            {CERTAIN}::DOUBLE - list_has_any(members, (SELECT coalesce(list(member), []) FROM moved))::INT AS score
        FROM piece WHERE listed_as != id
        """,
            moved=pa.table({"member": pa.array(left, TEXT)}),
        )
        .select(*LINK.names)
    )


def lasting_name(row: Row) -> str:
    """What the id registry knows an item by. It must not change with the spelling that is shown."""
    if row.get("source_id"):
        return f"{row['source']}:{row['source_id']}".strip()
    name = f"name:{row.get('corrected') or joined(row['words'])} {row['country'] or ''}".strip()
    placed = " ".join(filter(None, (name, row.get("site"))))
    return "#".join(filter(None, (placed, row.get("organization"))))


def describe(row: Row, registry: Registry) -> Row:
    words, peers = row["words"], row["peers"] or []
    organization = registry.organizations.get(row["organization"])
    keys = [joined(words), outline(words), " ".join(sorted(words)), *acronyms(words, row["acronym"])]
    keys += [joined([*words, *city.split()]) for city in row["cities"]] + [row["ror"]] * (not organization)
    return row | {
        "id": row["item"],
        "members": [lasting_name(row), f"text:{row['corrected'] or fold(row['name'])}"],
        "label": row["name"] + (f" ({row['country']})" if row["country"] else ""),
        "keys": [key(one) for one in keys if one] + [row["item"], *peers],
        "order": f"{joined(words)} {row['country']}",
        "marks": [(label, value) for label, value in _marks(row, organization).items() if value is not None],
        "outline": outline(words),
        "peers": peers,
        "listed_as": organization and _item_of(organization),
    }


def _marks(row: Row, organization: Organization | None) -> dict[str, str | None]:
    """What tells an item from another of the same name. Once it is resolved, its organisation does that."""
    if organization:
        return {} if row["corrected"] else _marks_of_listed(organization)
    return {
        "they are in different countries": row["country"],
        "they are different campuses": row["campus"],
        "they have different ROR ids": row["ror"],
        "they have different GRID ids": row["grid"],
    }


def _marks_of_listed(organization: Organization) -> dict[str, str | None]:
    return {
        "they are in different countries": organization.site.country,
        "they have different ROR ids": organization.key,
    }


def _item_of(organization: Organization) -> int:
    return key("registry", organization.key)


def _listed(organization: Organization, registry: Registry) -> Row:
    """It is compared with nothing, and joins only the items that were resolved to it."""
    site, names = organization.site, (*organization.labels, *organization.aliases, *organization.acronyms)
    return {
        "id": _item_of(organization),
        "listed_as": _item_of(organization),
        "members": [f"ror:{organization.ror}" if organization.ror else f"registry:{organization.key}"],
        "label": organization.name + (f" ({site.country})" if site.country else ""),
        "marks": [(label, value) for label, value in _marks_of_listed(organization).items() if value],
        "name": organization.name,
        "names": [{"name": name, "uses": 0} for name in dict.fromkeys((organization.name, *names))],
        "organization": organization.key,
        "ror": organization.ror,
        "kind": organization.kind,
        "country": site.country,
        "city": site.city,
        "parents": list(map(_item_of, registry.parents(organization))),
        "uses": 0,
        **{name: [] for name in ("keys", "words", "cities", "peers")},
    }
