"""Build the tables of institutions from the linker's items, each with its `affiliation_id`.

An item *is listed* if it comes from a registry such as ROR. *Namesakes* are institutions with the same name. An
item's `uses` is the number of times that it occurs in the records.
"""

import pyarrow as pa
import pycountry
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.merge.edges import source_id_table
from oag.etl.merge.set_values import SetValues
from oag.etl.merge.spelling import is_mixed_case, is_well_encoded, matches
from oag.graph.arrow_sql import commonest, is_best, query, with_columns
from oag.graph.schema.tables import AFFILIATIONS, LONG, TEXT
from oag.graph.spark.kernels import map_groups
from oag.graph.spark.schemas import to_frame

MIN_SPELLING_SHARE = 0.05
"""A better-formed spelling replaces the most used one only if it has this share of that one's uses."""
DOMINANCE_RATIO = 5
"""An institution keeps its name unqualified if it is used this many times as often as all its namesakes."""
MIN_ADDRESS_SHARE = 0.05
"""An institution with namesakes in other countries keeps its country only if this share of its uses give it."""
_ABBREVIATED = r"\pL\pL\.|\b(Univ|Inst|Coll|Ctr|Hosp|Acad|Natl|Sci|Technol)\b"
_NAME_PREFERENCES = (
    is_well_encoded("name"),
    f"uses >= {MIN_SPELLING_SHARE}::DOUBLE * max_uses",
    f"NOT {matches('name', _ABBREVIATED)}",
    f"name != lower(name) AND ({is_mixed_case('name')} OR NOT contains(name, ' '))",
    "uses",
    "name",
)
"""SQL for what makes a spelling better, most important first. An acronym may be all in capitals."""
_CHOOSE_VALUES = f"""
    WITH spellings AS (
        SELECT affiliation_id, name, sum(uses) AS uses, max(sum(uses)) OVER (PARTITION BY affiliation_id) AS max_uses
        FROM (SELECT affiliation_id, unnest(names, max_depth := 2) FROM items) GROUP BY affiliation_id, name
    ),
    best AS (SELECT affiliation_id, name FROM spellings QUALIFY {is_best("affiliation_id", *_NAME_PREFERENCES)}),
    totals AS (SELECT affiliation_id, sum(uses) AS uses, min(name) AS any_name FROM items GROUP BY affiliation_id),
    countries AS (
        SELECT affiliation_id, country, sum(uses) AS uses FROM items WHERE country IS NOT NULL GROUP BY 1, 2
        QUALIFY {is_best("affiliation_id", "bool_or(is_stated)", "sum(uses)", "country")}
    ),
    in_main_country AS (FROM items SEMI JOIN countries USING (affiliation_id, country)),
    listed AS (FROM items WHERE is_listed QUALIFY {is_best("affiliation_id", "member")})
    SELECT
        affiliation_id, totals.uses::BIGINT AS uses, listed.name IS NOT NULL AS is_listed, listed.kind,
        listed.name IS NULL AND countries.uses < {MIN_ADDRESS_SHARE} * totals.uses AS seldom_located,
        coalesce(listed.name, best.name, any_name) AS name,
        IF(listed.name IS NULL, countries.country, listed.country) AS country,
        IF(listed.name IS NULL, cities.city, listed.city) AS city,
        IF(listed.name IS NULL, rors.ror, listed.ror) AS ror
    FROM totals LEFT JOIN listed USING (affiliation_id) LEFT JOIN best USING (affiliation_id)
        LEFT JOIN countries USING (affiliation_id)
        LEFT JOIN ({commonest("in_main_country", "affiliation_id", "city", "uses")}) cities USING (affiliation_id)
        LEFT JOIN ({commonest("items", "affiliation_id", "ror", "uses")}) rors USING (affiliation_id)
"""
"""Takes an institution's values from its registry, or else its best spelling and its most used location and ROR id."""
_STEM = r"regexp_replace(lower(name), ' \([^()]*\)$', '')"
"""SQL for a name's *stem*: the name in lower case, without a final part in parentheses such as "(United States)"."""
_VALUES = pa.schema(
    [
        *AFFILIATIONS.arrow,
        *(("uses", LONG), ("stem", TEXT)),
        *((name, pa.bool_()) for name in ("is_listed", "seldom_located", "is_qualified")),
    ]
)
"""An institution's chosen values. Its name `is_qualified` if it has more than the stem."""


def institution_tables(items: DataFrame, corrected: SetValues) -> dict[str, DataFrame]:
    """Return `affiliations` and the tables of their names, parents and source ids, by table name."""
    candidates = items.drop("item", "source", "source_id", "cluster", "parents")
    values = map_groups(candidates, "affiliation_id", _choose_values, _VALUES)
    # A location that was set goes into a qualified name, but a name that was set is not qualified.
    located = corrected.apply("affiliation", _clear_unsure_locations(values))
    affiliations = corrected.apply("affiliation", _qualify_names(located).select(*AFFILIATIONS.names))
    raw_names = items.selectExpr("affiliation_id", "explode(names.name) AS name")
    return {
        "affiliations": affiliations,
        "affiliation_names": raw_names.unionByName(affiliations.select("affiliation_id", "name")).distinct(),
        "affiliation_parents": _parent_table(items),
        "affiliation_sources": source_id_table(items, "affiliation_id"),
    }


def _choose_values(items: pa.Table) -> pa.Table:
    """Return a `_VALUES` row for each institution, from all its items."""
    return with_columns(query(_CHOOSE_VALUES, items=items), stem=_STEM, is_qualified=f"{_STEM} != lower(name)")


def _clear_unsure_locations(values: DataFrame) -> DataFrame:
    """Clear the country and city of an institution that seldom has an address and has namesakes in other countries."""
    is_unsure = "seldom_located AND min(country) OVER (PARTITION BY stem) != max(country) OVER (PARTITION BY stem)"
    cleared = {column: F.expr(f"IF(is_unsure, NULL, {column})") for column in ("country", "city")}
    return values.withColumn("is_unsure", F.expr(is_unsure)).withColumns(cleared)


def _qualify_names(values: DataFrame) -> DataFrame:
    """Add a location to the names of unlisted namesakes, as in "CHU, Lille" and "Google (Switzerland)"."""
    with_namesakes = values.selectExpr(
        "*",
        "sum(greatest(uses, 1)) OVER (PARTITION BY stem) - greatest(uses, 1) AS other_uses",
        "bool_or(is_listed) OVER (PARTITION BY stem) AS has_listed",
        "count(*) OVER (PARTITION BY stem, country) AS in_country",
    )
    name = F.expr(f"""CASE
        WHEN is_listed OR other_uses = 0 OR is_qualified THEN name
        WHEN uses >= {DOMINANCE_RATIO} * other_uses AND NOT has_listed THEN name
        WHEN in_country > 1 AND city IS NOT NULL THEN name || ', ' || city
        ELSE name || coalesce(' (' || country_name || ')', '')
    END""")
    countries = to_frame(values.sparkSession, _country_names())
    return with_namesakes.join(countries, "country", "left").withColumn("name", name)


def _country_names() -> pa.Table:
    """Return the short English name of each country code."""
    rows = [
        {"country": country.alpha_2, "country_name": getattr(country, "common_name", country.name.partition(",")[0])}
        for country in pycountry.countries
    ]
    return pa.Table.from_pylist(rows)


def _parent_table(items: DataFrame) -> DataFrame:
    """Return `affiliation_id, parent_id` from the registry's hierarchy, except where a correction merged the two."""
    listed = items.where("is_listed")
    children = listed.selectExpr("affiliation_id", "explode(parents) AS item")
    pairs = children.join(listed.selectExpr("item", "affiliation_id AS parent_id"), "item")
    return pairs.where("affiliation_id != parent_id").select("affiliation_id", "parent_id").distinct()
