"""The common joins."""

from oag.graph.duckdb.queries import Query

UNMEASURED_FAMILIES = """
    SELECT family_id, paper_id, year, NULL::BIGINT AS n_citations, NULL::DOUBLE AS pagerank FROM papers
    QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY kind IS NOT DISTINCT FROM 'preprint', paper_id) = 1"""
"""Stands in for the table `families` in a snapshot that was built without measures."""

_YEAR = {"year": "Year of publication."}
_CREDIT = {
    "n_papers": "Whole credit: families with an author there.",
    "fractional": "Fractional credit: each family is shared among its authors, and an author's part among their "
    "institutions. The parts of authors with no known institution go to nobody.",
}
_INSTITUTION = {"affiliation_id": "The institution.", "institution": "Its name.", "country": "Its country."}
_SIGNED = "(SELECT DISTINCT author_id, family_id FROM authorships JOIN papers USING (paper_id))"

VIEWS = {
    "paper_details": Query(
        "Each paper with its byline, venue and fields, by name.",
        {
            "paper_id": "The paper.", "title": "Its title.", **_YEAR, "authors": "Their names, in order.",
            "venue": "The venue's name.", "fields": "Its fields of study, the surest first.", "kind": "As in papers.",
            "doi": "As in papers.", "n_citations": "Papers in this graph that cite it.", "family_id": "Its family.",
            "venue_id": "Its venue.",
        },
        """
        SELECT p.paper_id, title, year,
            (SELECT list(a.name ORDER BY position) FROM authorships s JOIN authors a USING (author_id)
                WHERE s.paper_id = p.paper_id),
            v.name,
            (SELECT list(f.name ORDER BY score DESC, f.name) FROM paper_fields t JOIN fields f USING (field_id)
                WHERE t.paper_id = p.paper_id),
            p.kind, doi, n_citations, family_id, p.venue_id
        FROM papers p LEFT JOIN venues v ON v.venue_id = p.venue_id""",
    ),
    "coauthorships": Query(
        "Each two people who share a byline, in both directions.",
        {
            "author_id": "One person.", "coauthor_id": "The other.", "n_papers": "Families that they wrote together.",
            "first_year": "Of the first of those papers.", "last_year": "Of the latest.",
        },
        """
        SELECT a.author_id, b.author_id, count(DISTINCT family_id), min(year), max(year)
        FROM authorships a JOIN authorships b ON a.paper_id = b.paper_id AND a.author_id != b.author_id
            JOIN papers p ON p.paper_id = a.paper_id
        GROUP BY 1, 2""",
    ),
    "careers": Query(
        "Each year in which a person published.",
        {
            "author_id": "The person.", "name": "Their name.", **_YEAR, "n_papers": "Their families of that year.",
            "n_citations": "Citations of those, to date.", "affiliations": "The institutions on them, by name.",
        },
        f"""
        WITH years AS (
            SELECT author_id, year, count(*) AS n_papers, sum(n_citations)::BIGINT AS n_citations
            FROM {_SIGNED} JOIN families USING (family_id) GROUP BY 1, 2
        ), places AS (
            SELECT author_id, f.year, list_sort(list(DISTINCT i.name)) AS names
            FROM (SELECT author_id, paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships)
                JOIN affiliations i USING (affiliation_id) JOIN papers USING (paper_id)
                JOIN families f USING (family_id)
            GROUP BY 1, 2
        )
        SELECT y.author_id, name, y.year, y.n_papers, n_citations, names
        FROM years y JOIN authors a ON a.author_id = y.author_id
            LEFT JOIN places p ON p.author_id = y.author_id AND p.year IS NOT DISTINCT FROM y.year""",
    ),
    "credits": Query(
        "Each author's institutions on each family's standing paper, with their shares of it.",
        {
            "paper_id": "The paper.", "family_id": "Its family.", **_YEAR, "author_id": "One of its authors.",
            "affiliation_id": "One of their institutions on it.", "institution": "Its name.",
            "country": "Its country, as two letters.",
            "share": "1, divided by the authors and by this one's institutions.",
        },
        """
        WITH bylines AS (SELECT paper_id, count(*) AS n_authors FROM authorships GROUP BY 1), places AS (
            SELECT paper_id, author_id, unnest(affiliation_ids) AS affiliation_id, len(affiliation_ids) AS n_places
            FROM authorships
        )
        SELECT paper_id, family_id, year, author_id, affiliation_id, name, country, 1 / (n_authors * n_places)
        FROM places JOIN bylines USING (paper_id) JOIN families USING (paper_id)
            JOIN affiliations USING (affiliation_id)""",
    ),
    "institution_output": Query(
        "What each institution published in each year.",
        _INSTITUTION | _YEAR | _CREDIT,
        "SELECT affiliation_id, institution, country, year, count(DISTINCT family_id), sum(share) FROM credits "
        "GROUP BY 1, 2, 3, 4",
    ),
    "affiliation_ancestors": Query(
        "Each institution with itself and with all that it is part of, however indirectly.",
        {"affiliation_id": "The institution.", "ancestor_id": "Itself, one of its parents, one of theirs, and so on."},
        """
        WITH RECURSIVE above(part, whole) AS (
            SELECT affiliation_id, affiliation_id FROM affiliations
            UNION SELECT part, parent_id FROM above JOIN affiliation_parents ON affiliation_id = whole
        ) FROM above""",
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
            "venue_id": "The venue.", "venue": "Its name.", **_YEAR, "n_papers": "Families with a version there.",
            "n_citations": "Citations of those, to date.",
        },
        """
        SELECT venue_id, name, p.year, count(*), sum(n_citations)::BIGINT
        FROM (SELECT DISTINCT venue_id, year, family_id FROM papers) p JOIN venues USING (venue_id)
            JOIN families USING (family_id)
        GROUP BY 1, 2, 3""",
    ),
}  # fmt: skip
