"""Build the tables of institutions from the linker's items, which have their `affiliation_id` by now.

An item *is listed* if it comes from a registry such as ROR. *Namesakes* are institutions with the same name. An
item's `uses` is the number of times that it occurs in the records.
"""

import pyarrow as pa
import pycountry

from oag.etl.merge.edges import source_id_table
from oag.etl.merge.spelling import is_mixed_case, is_well_encoded, matches
from oag.graph.arrow_sql import commonest, is_best
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, cogroup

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
        FROM (SELECT affiliation_id, unnest(names, max_depth := 2) FROM piece) GROUP BY affiliation_id, name
    ),
    best AS (SELECT affiliation_id, name FROM spellings QUALIFY {is_best("affiliation_id", *_NAME_PREFERENCES)}),
    totals AS (SELECT affiliation_id, sum(uses) AS uses, min(name) AS any_name FROM piece GROUP BY affiliation_id),
    countries AS (
        SELECT affiliation_id, country, sum(uses) AS uses FROM piece WHERE country IS NOT NULL GROUP BY 1, 2
        QUALIFY {is_best("affiliation_id", "bool_or(is_stated)", "sum(uses)", "country")}
    ),
    in_main_country AS (FROM piece SEMI JOIN countries USING (affiliation_id, country)),
    listed AS (FROM piece WHERE is_listed QUALIFY {is_best("affiliation_id", "member")})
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
        LEFT JOIN ({commonest("piece", "affiliation_id", "ror", "uses")}) rors USING (affiliation_id)
"""
"""Takes an institution's values from its registry, or else its best spelling and its most used location and ROR id."""
_STEM = r"regexp_replace(lower(name), ' \([^()]*\)$', '')"
"""SQL for a name's *stem*: the name in lower case, without a final part in parentheses such as "(United States)"."""
_CLEAR_UNSURE_LOCATIONS = """
    SELECT * EXCLUDE (is_unsure) REPLACE (IF(is_unsure, NULL, country) AS country, IF(is_unsure, NULL, city) AS city)
    FROM (SELECT *, seldom_located AND count(DISTINCT country) OVER (PARTITION BY stem) > 1 AS is_unsure FROM piece)
"""
"""Clears the country and city of an institution that seldom has an address and has namesakes in other countries."""
_QUALIFY_NAMES = f"""
    SELECT * REPLACE (
        CASE
            WHEN is_listed OR other_uses = 0 OR stem != lower(name) THEN name
            WHEN uses >= {DOMINANCE_RATIO} * other_uses AND NOT has_listed THEN name
            WHEN in_country > 1 AND city IS NOT NULL THEN name || ', ' || city
            ELSE name || coalesce(' (' || country_name || ')', '')
        END AS name
    )
    FROM (
        SELECT *, sum(greatest(uses, 1)) OVER namesakes - greatest(uses, 1) AS other_uses,
            bool_or(is_listed) OVER namesakes AS has_listed, count(*) OVER (PARTITION BY stem, country) AS in_country
        FROM piece LEFT JOIN countries USING (country) WINDOW namesakes AS (PARTITION BY stem)
    )
"""
"""Adds a location to the names of unlisted namesakes, as in "CHU, Lille" and "Google (Switzerland)"."""


def institution_tables(items: Stored) -> dict[str, Flow]:
    """Return `affiliations` and the tables of their names, parents and source ids, by table name."""
    values = items.repartition("affiliation_id").sql(_CHOOSE_VALUES)
    namesakes = values.with_columns(stem=_STEM).repartition("stem")
    affiliations = namesakes.sql(_CLEAR_UNSURE_LOCATIONS).sql(_QUALIFY_NAMES, countries=_country_names())
    raw = items.select("affiliation_id", "names").sql("SELECT affiliation_id, unnest(names).name AS name FROM piece")
    names = raw + affiliations.select("affiliation_id", "name")
    return {
        "affiliations": affiliations,
        "affiliation_names": names.repartition("affiliation_id").sql("SELECT DISTINCT * FROM piece"),
        "affiliation_parents": _parent_table(items),
        "affiliation_sources": source_id_table(items, "affiliation_id"),
    }


def _country_names() -> pa.Table:
    """Return the short English name of each country code."""
    rows = [
        {"country": country.alpha_2, "country_name": getattr(country, "common_name", country.name.partition(",")[0])}
        for country in pycountry.countries
    ]
    return pa.Table.from_pylist(rows)


def _parent_table(items: Stored) -> Flow:
    """Return `affiliation_id, parent_id` from the registry's hierarchy, except where a correction merged the two."""
    listed = items.select("item", "affiliation_id", "parents", "is_listed").where("is_listed")
    children = listed.sql("SELECT affiliation_id, unnest(parents) AS item FROM piece")
    pairs = cogroup("item", children=children, parents=listed.select("item", "affiliation_id")).sql("""
        SELECT children.affiliation_id, parents.affiliation_id AS parent_id FROM children JOIN parents USING (item)
        WHERE children.affiliation_id != parents.affiliation_id
    """)
    return pairs.repartition("affiliation_id").sql("SELECT DISTINCT * FROM piece")
