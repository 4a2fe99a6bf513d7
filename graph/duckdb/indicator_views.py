"""The views of `oag.duckdb` that compare institutions, countries and funders.

They use whole counting: a family counts once for each institution, country or funder that is on it. Beside each share
are the counts that it is made of, so that a user can add up several years.
"""

from oag.graph.duckdb.queries import Query

_YEAR = {"year": "Year of publication."}
_INSTITUTION = {"affiliation_id": "The institution.", "institution": "Its name.", "country": "Its country."}
_COUNTRY = {"country": "ISO 3166-1 alpha-2 code."}
_FUNDER = {"funder_id": "The funder.", "funder": "Its name."}
_INDICATORS = {
    "n_papers": "The number of families.",
    "n_compared": "The number of them that have a citation percentile.",
    "n_top_10": "The number of those in the top 10% of their field and year, with ties as fractions.",
    "top_10_share": "n_top_10 / n_compared. The whole graph has 0.1.",
    "mean_normalized_citations": "The mean of their normalized_citations. The whole graph has 1.",
    "n_access_known": "The number of the families for which a source says whether they are open access.",
    "n_open_access": "The number of the families that have an open version.",
    "open_access_share": "n_open_access / n_papers, so unknown counts as closed. Null if n_access_known is 0.",
    "n_international": "The number of the families that have authors in more than one country.",
    "international_share": "n_international / n_papers.",
}
_INDICATOR_SQL = """
    count(*), count(top_10_percent), sum(top_10_percent), avg(top_10_percent), avg(normalized_citations),
    count(is_open), count(*) FILTER (is_open), IF(count(is_open) > 0, count(*) FILTER (is_open) / count(*), NULL),
    count(*) FILTER (n_countries > 1), count(*) FILTER (n_countries > 1) / count(*)"""
_WITH_FACTS = """
    JOIN (SELECT family_id, year, top_10_percent, normalized_citations FROM families) USING (family_id)
    JOIN (SELECT family_id, bool_or(is_open_access) AS is_open FROM papers GROUP BY 1) USING (family_id)
    LEFT JOIN (SELECT family_id, count(DISTINCT country) AS n_countries FROM credits GROUP BY 1) USING (family_id)"""
"""The joins that give each `family_id` the columns of which `_INDICATOR_SQL` is computed."""
_OF_INSTITUTIONS = """(
    SELECT DISTINCT family_id, ancestor_id AS affiliation_id
    FROM credits JOIN affiliation_ancestors USING (affiliation_id)
) JOIN (SELECT affiliation_id, name AS institution, country FROM affiliations) USING (affiliation_id)"""
_OF_COUNTRIES = "(SELECT DISTINCT family_id, country FROM credits WHERE country IS NOT NULL)"
_OF_FUNDERS = """(
    SELECT DISTINCT family_id, funder_id, name AS funder
    FROM paper_funders JOIN papers USING (paper_id) JOIN funders USING (funder_id)
)"""
_WITH_YEAR = "JOIN (SELECT family_id, year FROM families) USING (family_id)"
_JOINT_PAPERS = _YEAR | {"n_papers": "The number of families that have authors from both."}
_FUNDED_PAPERS = _FUNDER | _YEAR | {"n_papers": "The number of its families that name the funder."}
_MOVE_YEAR = {"year": "The first year in which the new institution is the person's main one."}
_MOVERS = {"arrivals": "The number of people who moved to it.", "departures": "The number of people who left it."}


def _are_unrelated_sql(first: str, second: str) -> str:
    """Return an SQL condition that two institutions are different, and that neither is part of the other."""
    return " AND ".join(
        f"NOT EXISTS (FROM affiliation_ancestors r WHERE r.affiliation_id = {part} AND r.ancestor_id = {whole})"
        for part, whole in ((first, second), (second, first))
    )


INDICATOR_VIEWS = {
    "institution_indicators": Query(
        "The impact, open access and collaboration of each institution in each year, together with its parts.",
        _INSTITUTION | _YEAR | _INDICATORS,
        f"SELECT affiliation_id, institution, country, year, {_INDICATOR_SQL} FROM {_OF_INSTITUTIONS} {_WITH_FACTS} "
        "GROUP BY 1, 2, 3, 4",
    ),
    "country_indicators": Query(
        "The impact, open access and collaboration of each country in each year.",
        _COUNTRY | _YEAR | _INDICATORS,
        f"SELECT country, year, {_INDICATOR_SQL} FROM {_OF_COUNTRIES} {_WITH_FACTS} GROUP BY 1, 2",
    ),
    "funder_indicators": Query(
        "The impact, open access and collaboration of the papers that each funder supported, in each year.",
        _FUNDER | _YEAR | _INDICATORS,
        f"SELECT funder_id, funder, year, {_INDICATOR_SQL} FROM {_OF_FUNDERS} {_WITH_FACTS} GROUP BY 1, 2, 3",
    ),
    "institution_funders": Query(
        "The funders of the papers of each institution and its parts. They may have funded a co-author elsewhere.",
        _INSTITUTION | _FUNDED_PAPERS,
        f"""
        SELECT affiliation_id, institution, country, funder_id, funder, year, count(*)
        FROM {_OF_INSTITUTIONS} JOIN {_OF_FUNDERS} USING (family_id) {_WITH_YEAR} GROUP BY 1, 2, 3, 4, 5, 6""",
    ),
    "country_funders": Query(
        "The funders of each country's papers. They may have funded a co-author elsewhere.",
        _COUNTRY | _FUNDED_PAPERS,
        f"""
        SELECT country, funder_id, funder, year, count(*)
        FROM {_OF_COUNTRIES} JOIN {_OF_FUNDERS} USING (family_id) {_WITH_YEAR} GROUP BY 1, 2, 3, 4""",
    ),
    "institution_collaborations": Query(
        "Each pair of institutions that share a paper, unless one is part of the other. A pair appears in both orders.",
        _INSTITUTION | {"partner_id": "The other institution.", "partner": "Its name."}
        | {"partner_country": "Its country."} | _JOINT_PAPERS,
        f"""
        SELECT a.affiliation_id, a.institution, a.country, b.affiliation_id, b.institution, b.country, a.year, count(*)
        FROM (SELECT DISTINCT family_id, year, affiliation_id, institution, country FROM credits) a
            JOIN (SELECT DISTINCT family_id, affiliation_id, institution, country FROM credits) b USING (family_id)
        WHERE {_are_unrelated_sql("a.affiliation_id", "b.affiliation_id")} GROUP BY 1, 2, 3, 4, 5, 6, 7""",
    ),
    "country_collaborations": Query(
        "Each pair of countries that share a paper. A pair appears in both orders.",
        _COUNTRY | {"partner_country": "The other country."} | _JOINT_PAPERS,
        f"""
        SELECT a.country, b.country, year, count(*)
        FROM {_OF_COUNTRIES} a JOIN {_OF_COUNTRIES} b USING (family_id) {_WITH_YEAR}
        WHERE a.country != b.country GROUP BY 1, 2, 3""",
    ),
    "moves": Query(
        "Each change of a person's main institution, which is the one on most of their papers of a year. A year with a "
        "tie is skipped. A change between an institution and one of its parts, or within one company, is not a move.",
        {
            "author_id": "The person.", **_MOVE_YEAR, "from_id": "The old institution.",
            "from_institution": "Its name.", "from_country": "Its country.", "to_id": "The new institution.",
            "to_institution": "Its name.", "to_country": "Its country.",
        },
        f"""
        WITH most_used AS (
            SELECT author_id, year, affiliation_id FROM credits WHERE year IS NOT NULL GROUP BY 1, 2, 3
            QUALIFY rank() OVER (PARTITION BY author_id, year ORDER BY count(*) DESC) = 1
        ), steps AS (
            SELECT author_id, year, min(affiliation_id) AS to_id,
                lag(min(affiliation_id)) OVER (PARTITION BY author_id ORDER BY year) AS from_id
            FROM most_used GROUP BY 1, 2 HAVING count(*) = 1
        ), companies AS (
            SELECT r.* FROM affiliation_ancestors r JOIN affiliations c ON c.affiliation_id = ancestor_id
            WHERE kind = 'company'
        )
        SELECT author_id, year, from_id, a.name, a.country, to_id, b.name, b.country
        FROM steps JOIN affiliations a ON a.affiliation_id = from_id JOIN affiliations b ON b.affiliation_id = to_id
        WHERE {_are_unrelated_sql("from_id", "to_id")} AND NOT EXISTS (
            FROM companies x JOIN companies y USING (ancestor_id)
            WHERE x.affiliation_id = from_id AND y.affiliation_id = to_id
        )""",
    ),
    "institution_mobility": Query(
        "The moves to and from each institution in each year.",
        _INSTITUTION | _MOVE_YEAR | _MOVERS,
        """
        SELECT id, institution, country, year, count(*) FILTER (is_arrival), count(*) FILTER (NOT is_arrival)
        FROM (
            SELECT unnest([to_id, from_id]) AS id, unnest([to_institution, from_institution]) AS institution,
                unnest([to_country, from_country]) AS country, unnest([true, false]) AS is_arrival, year
            FROM moves
        ) GROUP BY 1, 2, 3, 4""",
    ),
    "country_mobility": Query(
        "The moves to and from each country in each year. Moves within a country are left out.",
        _COUNTRY | _MOVE_YEAR | _MOVERS,
        """
        SELECT country, year, count(*) FILTER (is_arrival), count(*) FILTER (NOT is_arrival)
        FROM (
            SELECT unnest([to_country, from_country]) AS country, unnest([true, false]) AS is_arrival, year
            FROM moves WHERE from_country != to_country
        ) GROUP BY 1, 2""",
    ),
}  # fmt: skip
