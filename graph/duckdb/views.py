"""The views of `oag.duckdb`, which save users the common joins.

Counts of papers are by family, so a preprint and its published version count once.
"""

from oag.graph.duckdb.indicator_views import INDICATOR_VIEWS
from oag.graph.duckdb.queries import Query

_YEAR = {"year": "Year of publication."}
_CITATIONS = {"n_citations": "The number of citations of those families, to date."}
_CREDIT = {
    "n_papers": "Whole counting: the number of families that have at least one author there.",
    "fractional": "Fractional counting: each family is divided equally among its authors, and each author's share "
    "among their institutions. The shares of authors with no known institution are not counted.",
}
_INSTITUTION = {"affiliation_id": "The institution.", "institution": "Its name.", "country": "Its country."}
_AUTHOR_FAMILIES = "(SELECT DISTINCT author_id, family_id FROM authorships JOIN papers USING (paper_id))"


def field_papers_sql(field_ids: str) -> str:
    """Return a query for the papers of some fields. A subfield, field or domain of OpenAlex has those of its topics."""
    return f"""
        WITH RECURSIVE wanted(id) AS (
            SELECT unnest([{field_ids}])::BIGINT
            UNION SELECT field_id FROM wanted JOIN field_parents ON parent_id = id JOIN fields USING (field_id)
                WHERE topic_level IS NOT NULL
        ) SELECT paper_id FROM paper_fields SEMI JOIN wanted ON id = field_id"""


VIEWS = {
    "paper_details": Query(
        "Each paper, with the names of its authors, venue and fields.",
        {
            "paper_id": "The paper.", "title": "Its title.", **_YEAR, "authors": "Its authors' names, in order.",
            "venue": "The venue's name.", "fields": "Its fields of study, highest score first.",
            "kind": "Kind of publication.", "doi": "Its DOI.",
            "n_citations": "The number of papers in this graph that cite it.", "family_id": "Its family.",
            "venue_id": "Its venue.", "source_citations": "The most citations that any of its sources reports.",
        },
        """
        SELECT p.paper_id, title, year,
            (SELECT list(a.name ORDER BY position) FROM authorships s JOIN authors a USING (author_id)
                WHERE s.paper_id = p.paper_id),
            v.name,
            (SELECT list(f.name ORDER BY score DESC, f.name) FROM paper_fields t JOIN fields f USING (field_id)
                WHERE t.paper_id = p.paper_id),
            p.kind, doi, n_citations, family_id, p.venue_id,
            (SELECT max(s.n_citations) FROM paper_sources s WHERE s.paper_id = p.paper_id)
        FROM papers p LEFT JOIN venues v ON v.venue_id = p.venue_id""",
    ),
    "coauthorships": Query(
        "Each pair of people who have written a paper together. A pair appears in both orders.",
        {
            "author_id": "One person.", "coauthor_id": "The other person.",
            "n_papers": "The number of families that they wrote together.",
            "first_year": "The year of their first joint paper.", "last_year": "The year of their latest joint paper.",
        },
        """
        SELECT a.author_id, b.author_id, count(DISTINCT family_id), min(year), max(year)
        FROM authorships a JOIN authorships b ON a.paper_id = b.paper_id AND a.author_id != b.author_id
            JOIN papers p ON p.paper_id = a.paper_id
        GROUP BY 1, 2""",
    ),
    "careers": Query(
        "One row for each person and each year in which they published.",
        {
            "author_id": "The person.", "name": "Their name.", **_YEAR,
            "n_papers": "The number of their families of that year.", **_CITATIONS,
            "affiliations": "The names of the person's institutions on those papers.",
        },
        f"""
        WITH years AS (
            SELECT author_id, year, count(*) AS n_papers, sum(n_citations)::BIGINT AS n_citations
            FROM {_AUTHOR_FAMILIES} JOIN families USING (family_id) GROUP BY 1, 2
        ), institutions AS (
            SELECT author_id, f.year, list_sort(list(DISTINCT i.name)) AS names
            FROM (SELECT author_id, paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships)
                JOIN affiliations i USING (affiliation_id) JOIN papers USING (paper_id)
                JOIN families f USING (family_id)
            GROUP BY 1, 2
        )
        SELECT y.author_id, name, y.year, y.n_papers, n_citations, names
        FROM years y JOIN authors a ON a.author_id = y.author_id
            LEFT JOIN institutions p ON p.author_id = y.author_id AND p.year IS NOT DISTINCT FROM y.year""",
    ),
    "credits": Query(
        "One row for each author and institution on the main version of each family, with its share of the credit.",
        {
            "paper_id": "The paper.", "family_id": "Its family.", **_YEAR, "author_id": "One of its authors.",
            "affiliation_id": "One of that author's institutions on the paper.", "institution": "Its name.",
            "country": "Its country, as two letters.",
            "share": "1 / (the number of authors × the number of this author's institutions).",
        },
        """
        WITH author_counts AS (SELECT paper_id, count(*) AS n_authors FROM authorships GROUP BY 1), affiliated AS (
            SELECT paper_id, author_id, unnest(affiliation_ids) AS affiliation_id, len(affiliation_ids) AS n_orgs
            FROM authorships
        )
        SELECT paper_id, family_id, year, author_id, affiliation_id, name, country, 1 / (n_authors * n_orgs)
        FROM affiliated JOIN author_counts USING (paper_id) JOIN families USING (paper_id)
            JOIN affiliations USING (affiliation_id)""",
    ),
    "institution_output": Query(
        "What each institution published in each year.",
        _INSTITUTION | _YEAR | _CREDIT,
        "SELECT affiliation_id, institution, country, year, count(DISTINCT family_id), sum(share) FROM credits "
        "GROUP BY 1, 2, 3, 4",
    ),
    "affiliation_ancestors": Query(
        "Each institution, paired with itself and with every institution that it is directly or indirectly part of.",
        {"affiliation_id": "The institution.", "ancestor_id": "The institution itself, or one of its ancestors."},
        """
        WITH RECURSIVE ancestors(descendant, ancestor) AS (
            SELECT affiliation_id, affiliation_id FROM affiliations
            UNION SELECT descendant, parent_id FROM ancestors JOIN affiliation_parents ON affiliation_id = ancestor
        ) FROM ancestors""",
    ),
    "institution_totals": Query(
        "What each institution published in each year together with its parts, such as an academy's institutes. A "
        "part counts for each of its parents, so the rows must not be added up across institutions.",
        _INSTITUTION | {"kind": "Its type, from the registry."} | _YEAR | _CREDIT,
        """
        SELECT ancestor_id, i.name, i.country, i.kind, year, count(DISTINCT family_id), sum(share)
        FROM credits c JOIN affiliation_ancestors a ON a.affiliation_id = c.affiliation_id
            JOIN affiliations i ON i.affiliation_id = ancestor_id
        GROUP BY 1, 2, 3, 4, 5""",
    ),
    "university_output": Query(
        "The rows of institution_totals whose kind is education, without systems and federations of universities. It "
        "is empty in a snapshot that was built without a registry.",
        _INSTITUTION | _YEAR | _CREDIT,
        # A federation has at least two universities among its parts, and gets over 75% of its credit from them.
        """
        WITH federations AS (
            SELECT ancestor_id FROM credits JOIN affiliation_ancestors USING (affiliation_id)
                JOIN (SELECT affiliation_id, kind FROM affiliations) USING (affiliation_id)
            WHERE kind = 'education' GROUP BY 1
            HAVING count(DISTINCT affiliation_id) FILTER (affiliation_id != ancestor_id) >= 2
                AND sum(share) FILTER (affiliation_id != ancestor_id) > 0.75 * sum(share)
        )
        SELECT affiliation_id, institution, country, year, n_papers, fractional FROM institution_totals
        WHERE kind = 'education' AND affiliation_id NOT IN (FROM federations)
            AND NOT regexp_matches(institution, '\\bSystem\\b')""",
    ),
    "country_output": Query(
        "What each country's institutions published in each year. Institutions without a country are left out.",
        {"country": "ISO 3166-1 alpha-2 code.", **_YEAR, **_CREDIT},
        "SELECT country, year, count(DISTINCT family_id), sum(share) FROM credits WHERE country IS NOT NULL "
        "GROUP BY 1, 2",
    ),
    "venue_output": Query(
        "What each venue published in each year.",
        {
            "venue_id": "The venue.", "venue": "Its name.", **_YEAR,
            "n_papers": "The number of families with a version in the venue.", **_CITATIONS,
        },
        """
        SELECT venue_id, name, p.year, count(*), sum(n_citations)::BIGINT
        FROM (SELECT DISTINCT venue_id, year, family_id FROM papers) p JOIN venues USING (venue_id)
            JOIN families USING (family_id)
        GROUP BY 1, 2, 3""",
    ),
    "topics": Query(
        "OpenAlex's topics, each with its subfield, field and domain. All the ids are those of the table fields.",
        {
            "topic_id": "The topic.", "topic": "Its name.", "subfield_id": "Its subfield.", "subfield": "Its name.",
            "field_id": "Its field.", "field": "Its name.", "domain_id": "Its domain.", "domain": "Its name.",
        },
        """
        WITH parents AS (SELECT p.field_id AS child_id, parent_id AS id, name FROM field_parents p
            JOIN fields f ON f.field_id = parent_id)
        SELECT t.field_id, t.name, s.id, s.name, f.id, f.name, d.id, d.name
        FROM fields t LEFT JOIN parents s ON s.child_id = t.field_id LEFT JOIN parents f ON f.child_id = s.id
            LEFT JOIN parents d ON d.child_id = f.id
        WHERE t.topic_level = 'topic'""",
    ),
    **INDICATOR_VIEWS,
}  # fmt: skip
