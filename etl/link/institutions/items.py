"""Build the items that the institution linker compares.

An item is a source's id for an institution, a name with its location as read from raw strings, or an organisation of
the registry. The first two kinds are aggregated from the readings that have the same `item`.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.items import member_name
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.institutions.linker import acronyms_of
from oag.etl.link.institutions.readings import READING, SHARED_FIELDS
from oag.etl.link.institutions.registry.organizations import Organization, Registry, RegistryFiles
from oag.etl.link.linker import ITEM_FIELDS, RULE_SCORE
from oag.etl.link.rows import Row, on_rows
from oag.etl.link.spelling import join_words, outline_of
from oag.etl.normalize.folding import fold
from oag.etl.registries import TEXTS
from oag.graph.arrow_sql import commonest, is_best, query
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.kernels import map_batches, map_groups
from oag.graph.spark.schemas import to_frame

MAX_CITIES = 5
MAX_SPELLINGS = 10
ITEM = pa.schema(
    [
        *(*ITEM_FIELDS, *SHARED_FIELDS, ("outline", TEXT), ("words", TEXTS), ("uses", LONG)),  # See `outline_of`.
        ("peers", pa.list_(LONG)),  # The item of the source id that this name is nearly always resolved to.
        *(("country", TEXT), ("is_stated", pa.bool_()), ("city", TEXT), ("cities", TEXTS)),
        ("names", pa.list_(pa.struct([("name", TEXT), ("uses", LONG)]))),  # Its most frequent spellings.
        ("listed_as", LONG),  # The item of its registry organisation. A registry item has its own id here.
        *(("kind", TEXT), ("parents", pa.list_(LONG))),  # Only registry items have these.
    ]
)
_ORGANIZATION_KEY = pa.schema([("organization", TEXT)])
_BEST_COLUMNS = [*(name for name, _ in SHARED_FIELDS if name != "organization"), "corrected", "words"]
_AGGREGATE_READINGS = f"""
    WITH readings AS (FROM variants WHERE resolved_to IS NULL),
    best AS (
        SELECT item, {", ".join(_BEST_COLUMNS)}, total::BIGINT AS uses
        FROM (
            SELECT *, sum(uses) OVER (PARTITION BY item, name) AS name_uses, sum(uses) OVER (PARTITION BY item) AS total
            FROM readings
        )
        QUALIFY {is_best("item", "polish", "name_uses", *_BEST_COLUMNS)}
    ), spellings AS (
        SELECT item, list({{name: name, uses: uses}} ORDER BY uses DESC, name)[:{MAX_SPELLINGS}] AS names
        FROM (SELECT item, name, sum(uses)::BIGINT AS uses FROM readings WHERE polish >= 0 GROUP BY ALL) GROUP BY item
    ), countries AS (
        SELECT item, country, is_stated FROM readings WHERE country IS NOT NULL GROUP BY item, country, is_stated
        QUALIFY {is_best("item", "is_stated", "sum(uses)", "country")}
    ), top_cities AS (
        SELECT item, list(city_key ORDER BY uses DESC, city DESC)[:{MAX_CITIES}] AS cities,
            first(city ORDER BY uses DESC, city DESC) AS city
        FROM (SELECT item, city, city_key, sum(uses) AS uses FROM readings WHERE city NOTNULL GROUP BY ALL)
        GROUP BY item
    ), resolved AS (
        SELECT item, [resolved_to] AS peers FROM variants WHERE resolved_to IS NOT NULL GROUP BY item, resolved_to
        QUALIFY sum(strings) >= 2 AND sum(strings) / sum(sum(strings)) OVER (PARTITION BY item) >= 0.7
    )
    SELECT * REPLACE (coalesce(cities, []) AS cities)
    FROM best LEFT JOIN spellings USING (item) LEFT JOIN countries USING (item) LEFT JOIN top_cities USING (item)
        LEFT JOIN resolved USING (item) LEFT JOIN ({commonest("readings", "item", "organization", "uses")}) USING (item)
"""
"""Makes one row for each item: the reading with the best name, the most frequent spellings, country, cities and
organisation, and as `peers` the source id that at least 70% of the name's resolved strings have."""


def build_items(readings: DataFrame, files: RegistryFiles) -> DataFrame:
    """Build the rows that the institution linker compares, from the institutions parsed out of strings (`readings`).

    There is one for each group of equal readings, each matched registry organisation and each ancestor of those.
    """

    def from_readings(variants: pa.Table) -> pa.Table:
        rows = query(_AGGREGATE_READINGS, variants=variants).to_pylist()
        return pa.Table.from_pylist([build_item(row, files.load()) for row in rows], ITEM)

    def add_ancestors(rows: list[Row]) -> list[Row]:
        """Return a row with the key of each of these organisations, and of each of their ancestors."""
        registry = files.load()
        children = [registry.organizations[row["organization"]] for row in rows]
        return [{"organization": org.key} for child in children for org in (child, *registry.ancestors(child))]

    def from_registry(rows: list[Row]) -> Iterator[Row]:
        return (_registry_item(files.load().organizations[row["organization"]], files.load()) for row in rows)

    # A large institution has millions of strings, but they give few distinct readings (variants) to choose among.
    columns = [name for name in READING.names if name not in ("string", "uses")]
    variants = readings.groupBy(columns).agg(F.sum("uses").alias("uses"), F.count("*").alias("strings"))
    items = map_groups(variants, "item", from_readings, ITEM)
    if not files.folders:
        return items
    resolved = readings.select("organization").where("organization IS NOT NULL").distinct()
    organizations = map_batches(resolved, on_rows(add_ancestors, _ORGANIZATION_KEY), _ORGANIZATION_KEY).distinct()
    return items.unionByName(map_batches(organizations, on_rows(from_registry, ITEM), ITEM))


def registry_links(corrections: Sequence[Correction], items: DataFrame) -> DataFrame:
    """Link each institution that was matched to a registry, such as ROR, to the row of its registry organisation.

    The left side of a correction gets a slightly weaker link. If the correction conflicts with the registry,
    clustering therefore detaches that side from its organisation, and leaves the right side in place.
    """
    moved = [member_name(line.left) for line in corrections if line.kind == "affiliation" and line.right]
    matched = items.where("listed_as != id").withColumn("score", F.lit(RULE_SCORE))
    if moved:
        names = to_frame(items.sparkSession, pa.table({"member": moved}))
        named = items.selectExpr("id", "explode(members) AS member").join(names, "member", "left_semi")
        matched = matched.join(named.selectExpr("id", "true AS is_moved").distinct(), "id", "left")
        matched = matched.withColumn("score", F.expr("IF(is_moved, score - 1, score)"))
    return matched.selectExpr("id AS left", "listed_as AS right", "score", "string(NULL) AS veto")


def stable_name(row: Row) -> str:
    """Return an institution's key in the id registry: `source:source_id`, or `name:` with its words and location.

    The key must not change with the displayed spelling.
    """
    if row.get("source_id"):
        return f"{row['source']}:{row['source_id']}".strip()
    name = f"name:{row.get('corrected') or join_words(row['words'])} {row['country'] or ''}".strip()
    with_site = " ".join(filter(None, (name, row.get("site"))))
    return "#".join(filter(None, (with_site, row.get("organization"))))


def build_item(row: Row, registry: Registry) -> Row:
    """Add the linker's columns, such as blocking keys and cannot-link marks, to one institution name or source id."""
    words, peers = row["words"], row["peers"] or []
    organization = registry.organizations.get(row["organization"])
    keys = [join_words(words), outline_of(words), " ".join(sorted(words)), *acronyms_of(words, row["acronym"])]
    keys += [join_words([*words, *city.split()]) for city in row["cities"]] + ([] if organization else [row["ror"]])
    return row | {
        "id": row["item"],
        "members": [stable_name(row), f"text:{row['corrected'] or fold(row['name'])}"],
        "label": row["name"] + (f" ({row['country']})" if row["country"] else ""),
        "keys": [stable_hash(text) for text in keys if text] + [row["item"], *peers],
        "order": f"{join_words(words)} {row['country']}",
        "marks": [(label, value) for label, value in _marks(row, organization).items() if value is not None],
        "outline": outline_of(words),
        "peers": peers,
        "listed_as": organization and _registry_item_id(organization),
    }


def _marks(row: Row, organization: Organization | None) -> dict[str, str | None]:
    """Return the values that keep an institution apart from others, such as its country, keyed by the reason to show.

    One that was matched to a registry has its organisation's values instead, or none if a correction names it.
    """
    if organization:
        return {} if row["corrected"] else _registry_marks(organization)
    return {
        "they are in different countries": row["country"],
        "they are different campuses": row["campus"],
        "they have different ROR ids": row["ror"],
        "they have different GRID ids": row["grid"],
    }


def _registry_marks(org: Organization) -> dict[str, str | None]:
    """Return the country and the id that keep an organisation apart from others, keyed by the reason to show."""
    return {"they are in different countries": org.site.country, "they have different ROR ids": org.key}


def _registry_item_id(organization: Organization) -> int:
    return stable_hash("registry", organization.key)


def _registry_item(organization: Organization, registry: Registry) -> Row:
    """Build the linker's row for a registry organisation. With no blocking keys, only `registry_links` links to it."""
    site, names = organization.site, (*organization.labels, *organization.aliases, *organization.acronyms)
    return {
        "id": _registry_item_id(organization),
        "listed_as": _registry_item_id(organization),
        "members": [f"ror:{organization.ror}" if organization.ror else f"registry:{organization.key}"],
        "label": organization.name + (f" ({site.country})" if site.country else ""),
        "marks": [(label, value) for label, value in _registry_marks(organization).items() if value],
        "name": organization.name,
        "names": [{"name": name, "uses": 0} for name in dict.fromkeys((organization.name, *names))],
        "organization": organization.key,
        "ror": organization.ror,
        "kind": organization.kind,
        "country": site.country,
        "city": site.city,
        "parents": list(map(_registry_item_id, registry.parents(organization))),
        "uses": 0,
        **{name: [] for name in ("keys", "words", "cities", "peers")},
    }
