"""The tables of institutions, from the linker's items with their lasting `affiliation_id`."""

import pyarrow as pa
import pycountry

from oag.etl.merge import edges
from oag.etl.merge.text import has, is_cased, is_intact
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import commonest, is_best

ATTESTED = 0.05
"""A better spelling replaces the commonest only if it is used this often, relative to that."""
DOMINANT = 5
"""An institution that is used this many times as often as its namesakes keeps the bare name."""
PLACED = 0.05
"""An institution with namesakes abroad has a place only if this share of its uses give one."""
_ABBREVIATED = r"\pL\pL\.|\b(Univ|Inst|Coll|Ctr|Hosp|Acad|Natl|Sci|Technol)\b"
_MERITS = (
    is_intact("name"),
    f"uses >= {ATTESTED}::DOUBLE * most",
    f"NOT {has('name', _ABBREVIATED)}",
    f"name != lower(name) AND ({is_cased('name')} OR NOT contains(name, ' '))",
    *("uses", "name"),
)
_DESCRIBED = f"""
    WITH spellings AS (
        SELECT affiliation_id, name, sum(uses) AS uses, max(sum(uses)) OVER (PARTITION BY affiliation_id) AS most
        FROM (SELECT affiliation_id, unnest(names, max_depth := 2) FROM piece) GROUP BY affiliation_id, name
    ),
    printed AS (SELECT affiliation_id, name FROM spellings QUALIFY {is_best("affiliation_id", *_MERITS)}),
    totals AS (SELECT affiliation_id, sum(uses) AS uses, min(name) AS any_name FROM piece GROUP BY affiliation_id),
    countries AS (
        SELECT affiliation_id, country, sum(uses) AS uses FROM piece WHERE country IS NOT NULL GROUP BY 1, 2
        QUALIFY {is_best("affiliation_id", "bool_or(is_stated)", "sum(uses)", "country")}
    ),
    local AS (FROM piece SEMI JOIN countries USING (affiliation_id, country)),
    listed AS (FROM piece WHERE is_listed QUALIFY {is_best("affiliation_id", "member")})
    SELECT
        affiliation_id, totals.uses::BIGINT AS uses, listed.name IS NOT NULL AS is_listed, listed.kind,
        listed.name IS NULL AND countries.uses < {PLACED} * totals.uses AS is_seldom_placed,
        coalesce(listed.name, printed.name, any_name) AS name,
        IF(listed.name IS NULL, countries.country, listed.country) AS country,
        IF(listed.name IS NULL, cities.city, listed.city) AS city,
        IF(listed.name IS NULL, stated.ror, listed.ror) AS ror
    FROM totals LEFT JOIN listed USING (affiliation_id) LEFT JOIN printed USING (affiliation_id)
        LEFT JOIN countries USING (affiliation_id)
        LEFT JOIN ({commonest("local", "affiliation_id", "city", "uses")}) cities USING (affiliation_id)
        LEFT JOIN ({commonest("piece", "affiliation_id", "ror", "uses")}) stated USING (affiliation_id)
"""
"""A registry's values, or else the commonest well-formed name and the commonest place."""
_BARE = r"regexp_replace(lower(name), ' \([^()]*\)$', '')"
_PLACED = """
    SELECT * EXCLUDE (is_unsure) REPLACE (IF(is_unsure, NULL, country) AS country, IF(is_unsure, NULL, city) AS city)
    FROM (SELECT *, is_seldom_placed AND count(DISTINCT country) OVER (PARTITION BY bare) > 1 AS is_unsure FROM piece)
"""
"""Clear the country and city of an institution that is seldom printed with an address and has namesakes abroad."""
_QUALIFIED = f"""
    SELECT * REPLACE (
        CASE
            WHEN is_listed OR others = 0 OR bare != lower(name) THEN name
            WHEN uses >= {DOMINANT} * others AND NOT has_listed THEN name
            WHEN in_country > 1 AND city IS NOT NULL THEN name || ', ' || city
            ELSE name || coalesce(' (' || country_name || ')', '')
        END AS name
    )
    FROM (
        SELECT *, sum(greatest(uses, 1)) OVER namesakes - greatest(uses, 1) AS others,
            bool_or(is_listed) OVER namesakes AS has_listed, count(*) OVER (PARTITION BY bare, country) AS in_country
        FROM piece LEFT JOIN countries USING (country) WINDOW namesakes AS (PARTITION BY bare)
    )
"""
"""Namesakes that no registry names get their place, as in "CHU, Lille" and "Google (Switzerland)"."""


def institution_tables(items: Stored) -> dict[str, Flow]:
    described = items.by("affiliation_id").sql(_DESCRIBED).with_columns(bare=_BARE)
    affiliations = described.by("bare").sql(_PLACED).sql(_QUALIFIED, countries=_country_names())
    printed = items.select("affiliation_id", "names").sql(
        "SELECT affiliation_id, unnest(names).name AS name FROM piece"
    )
    names = printed + affiliations.select("affiliation_id", "name")
    return {
        "affiliations": affiliations,
        "affiliation_names": names.by("affiliation_id").sql("SELECT DISTINCT * FROM piece"),
        "affiliation_parents": _parents(items),
        "affiliation_sources": edges.source_ids(items, "affiliation_id"),
    }


def _country_names() -> pa.Table:
    rows = [
        {"country": one.alpha_2, "country_name": getattr(one, "common_name", one.name.partition(",")[0])}
        for one in pycountry.countries
    ]
    return pa.Table.from_pylist(rows)


def _parents(items: Stored) -> Flow:
    """A correction may have merged a part with its parent."""
    listed = items.select("item", "affiliation_id", "parents", "is_listed").where("is_listed")
    children = listed.sql("SELECT affiliation_id, unnest(parents) AS item FROM piece")
    pairs = meet("item", children=children, parents=listed.select("item", "affiliation_id")).sql("""
        SELECT children.affiliation_id, parents.affiliation_id AS parent_id FROM children JOIN parents USING (item)
        WHERE children.affiliation_id != parents.affiliation_id
    """)
    return pairs.by("affiliation_id").sql("SELECT DISTINCT * FROM piece")
