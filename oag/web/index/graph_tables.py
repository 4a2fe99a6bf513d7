"""The queries that compute the index's tables of entities, papers, neighbours and search terms.

Counts are by family, as in the views of `oag.duckdb`. Ids are unique across kinds, so one table serves all kinds.
"""

from oag.graph.duckdb.indexes import INDEXES, IS_CONTENT_WORD, words_sql
from oag.graph.duckdb.text import single_spaced
from oag.graph.duckdb.views import VIEWS
from oag.graph.schema.entities import TABLE_OF

MAX_NEIGHBOURS = 12
"""The length of each ranking of an entity's neighbours."""
MAX_TEAM_SIZE = 100
"""A paper with more authors than this does not make them, or their institutions, collaborators."""
MAX_PARTS = 50
SHORT_BYLINE = 5
"""The number of authors that are named in a list of papers, and by whose surnames a paper can be found."""
NEIGHBOUR_KINDS = {
    "author": ("author", "affiliation", "venue", "field"),
    "affiliation": ("author", "affiliation", "venue"),
    "venue": ("author", "affiliation", "field"),
    "field": ("author", "affiliation", "venue"),
    "funder": ("affiliation", "venue", "field"),
}
"""For each kind of entity that has papers, the kinds of neighbour that its page ranks."""

_FIRST_AUTHORS = ", ".join(f"max(name) FILTER (position = {n + 1})" for n in range(SHORT_BYLINE))
STAGING = {
    "versions_": """
        SELECT p.paper_id, family_id, f.paper_id AS main_id, p.year, f.year AS family_year, f.n_citations, venue_id,
            coalesce(n_authors, 0) AS n_authors, IF(reported > f.n_citations, reported, NULL) AS source_citations,
            greatest(reported, f.n_citations) AS max_citations
        FROM papers p JOIN families f USING (family_id)
            LEFT JOIN (
                SELECT family_id, max(s.n_citations) AS reported FROM paper_sources s JOIN papers USING (paper_id)
                GROUP BY 1
            ) USING (family_id)
            LEFT JOIN (SELECT paper_id, count(*) AS n_authors FROM authorships GROUP BY 1) a
                ON a.paper_id = p.paper_id""",
    "titles_": f"""
        SELECT paper_id, [word FOR word IN list_distinct({words_sql("title")}) IF {IS_CONTENT_WORD}] AS words
        FROM papers""",
    "credits_": f"SELECT paper_id, author_id, affiliation_id, share FROM ({VIEWS['credits'].named_sql})",
}
"""Temporary tables that several of the queries below read.

A graph may hold few of a paper's citations, so papers are sorted by `max_citations`: the higher of the graph's
count and a source's.
"""

_PAPERS_OF = {
    "author": "SELECT author_id, paper_id, NULL FROM authorships",
    "affiliation": "SELECT affiliation_id, paper_id, share FROM credits_",
    "venue": "SELECT venue_id, paper_id, NULL FROM papers WHERE venue_id IS NOT NULL",
    # A subfield, field or domain of OpenAlex has the papers of its topics.
    "field": """
        WITH RECURSIVE ancestors(field_id, ancestor_id) AS (
            SELECT field_id, field_id FROM fields
            UNION SELECT a.field_id, parent_id FROM ancestors a JOIN field_parents p ON p.field_id = ancestor_id
                JOIN fields f ON f.field_id = ancestor_id WHERE topic_level IS NOT NULL
        ) SELECT ancestor_id, paper_id, NULL FROM paper_fields JOIN ancestors USING (field_id)""",
    "funder": "SELECT funder_id, paper_id, NULL FROM paper_funders",
}


def _paper_list_sql(kind: str) -> str:
    """Return a row for each entity of the kind and each of its families, with the main version if it is on that."""
    year = "min(year)" if kind == "venue" else "any_value(family_year)"
    author_share = "coalesce(max(1 / n_authors) FILTER (paper_id = main_id), 0)"
    return f"""
        SELECT owner_id, coalesce(min(paper_id) FILTER (paper_id = main_id), min(paper_id)) AS paper_id,
            {year} AS year, any_value(max_citations) AS max_citations, any_value(n_citations) AS n_citations,
            '{kind}' AS kind, family_id,
            {author_share if kind == "author" else "sum(share::DOUBLE)"} AS share,
            max(n_authors) > {MAX_TEAM_SIZE} AS is_large
        FROM ({_PAPERS_OF[kind]}) t(owner_id, paper_id, share) JOIN versions_ USING (paper_id)
        GROUP BY owner_id, family_id"""


def _neighbours_sql(kind: str, other: str) -> str:
    """Return the entities of the `other` kind that share the most families with each entity of the `kind`."""
    if {kind, other} == {"author", "affiliation"}:  # A person's own institutions, and not those of their co-authors.
        pairs = f"SELECT DISTINCT {kind}_id, {other}_id, paper_id FROM credits_"
    elif kind == other == "author":
        pairs = f"""
            SELECT DISTINCT a.author_id, b.author_id, family_id
            FROM (FROM authorships JOIN versions_ USING (paper_id) WHERE n_authors <= {MAX_TEAM_SIZE}) a
                JOIN authorships b USING (paper_id)
            WHERE a.author_id != b.author_id"""
    else:
        pairs = f"""
            SELECT a.owner_id, b.owner_id FROM web.paper_lists a JOIN web.paper_lists b USING (family_id)
            WHERE a.kind = '{kind}' AND b.kind = '{other}' AND a.owner_id != b.owner_id
                {"AND NOT a.is_large" if kind == other else ""}"""
    return f"""
        SELECT owner_id, '{other}', id, count(*) AS n, NULL FROM ({pairs}) t(owner_id, id) GROUP BY owner_id, id
        QUALIFY row_number() OVER (PARTITION BY owner_id ORDER BY n DESC, id) <= {MAX_NEIGHBOURS}"""


_HIERARCHY = """(
    SELECT affiliation_id AS child_id, parent_id FROM affiliation_parents UNION ALL FROM field_parents
    UNION ALL SELECT venue_id, parent_id FROM venues WHERE parent_id IS NOT NULL
)"""
_NEIGHBOURS = [
    *(_neighbours_sql(kind, other) for kind, others in NEIGHBOUR_KINDS.items() for other in others),
    f"SELECT child_id, 'parent', parent_id, n_papers, NULL FROM {_HIERARCHY} JOIN web.entities ON id = parent_id",
    f"""SELECT parent_id, 'part', child_id, n_papers, NULL FROM {_HIERARCHY} JOIN web.entities ON id = child_id
        QUALIFY row_number() OVER (PARTITION BY parent_id ORDER BY n_papers DESC, id) <= {MAX_PARTS}""",
    "SELECT paper_id, 'field', field_id, NULL, NULL FROM paper_fields",
    """SELECT paper_id, 'funder', funder_id, NULL, string_agg(award, ', ' ORDER BY award)
        FROM paper_funders GROUP BY paper_id, funder_id""",
]
_ENTITY_ROWS = {kind: TABLE_OF[kind] for kind in NEIGHBOUR_KINDS} | {
    "author": """(
        SELECT a.*, h_index, n_self_citations FROM authors a LEFT JOIN author_measures USING (author_id)
    )"""
}
_ENTITIES = " UNION ALL ".join(
    f"SELECT {kind}_id AS id, '{kind}' AS kind, name, to_json(t)::VARCHAR AS values_json FROM {rows} t"
    for kind, rows in _ENTITY_ROWS.items()
)
_DETAILS = ", ".join(f"values_json ->> '{column}'" for column in ("kind", "city", "country", "topic_level"))
_SUMMARIES = (
    f"""SELECT paper_id AS id, 'paper' AS kind, title AS name, year, venue, n_citations, source_citations,
            concat(byline, IF(n_authors > {SHORT_BYLINE}, format(' and {{:,}} more', n_authors - {SHORT_BYLINE}), ''))
                AS detail,
            retracted IS TRUE AS retracted
        FROM web.papers""",
    f"""SELECT id, kind, name, concat_ws(', ', main_institution, {_DETAILS}) AS detail, n_papers, n_citations
        FROM web.entities LEFT JOIN (
            SELECT owner_id AS id, arg_max(name, (n_papers, -id)) AS main_institution FROM web.neighbours
            WHERE relation = 'affiliation' AND owner_id IN (SELECT author_id FROM authors) GROUP BY 1
        ) USING (id)""",
)
"""The fields of `models.Summary`, for papers and for the other entities."""
_KEYS = [
    *(f"SELECT {column}, '{scheme}', {kind}_id FROM {TABLE_OF[kind]}" for kind, column, scheme in (
        ("paper", "doi", "doi"), ("paper", "pmid", "pmid"), ("paper", "pmcid", "pmcid"), ("paper", "arxiv_id", "arxiv"),
        ("author", "orcid", "orcid"), ("venue", "issn", "issn"), ("affiliation", "ror", "ror"),
        ("funder", "doi", "doi"), ("funder", "ror", "ror"),
    )),
    *(f"SELECT source_id, source, {kind}_id FROM {kind}_sources" for kind in TABLE_OF if kind != "field"),
]  # fmt: skip

_NAME_WORDS = f"[word FOR word IN {words_sql('name')} IF word NOT IN ('jr', 'sr', 'ii', 'iii', 'iv')]"
"""The words of a person's name, of which the last is the surname."""
# Each of these has a row for each word by which an entity is found. `n_words` is the length of the shortest name that
# has the word. It is null for a word that is not in a name: a paper's year or author, or a person's initial.
_OTHER_NAMES = """
    SELECT id, name FROM web.entities WHERE kind != 'author'
    UNION FROM venue_names UNION FROM affiliation_names"""
_WORDS = [
    f"""SELECT word, paper_id, n_words FROM (
            SELECT unnest(words) AS word, paper_id, len(words) AS n_words FROM titles_
            UNION ALL SELECT year::VARCHAR, paper_id, NULL FROM papers
            UNION ALL SELECT {_NAME_WORDS}[-1], paper_id, NULL
                FROM authorships JOIN authors USING (author_id) WHERE position <= {SHORT_BYLINE}
        )""",
    f"""SELECT word, author_id, len({words_sql("name")})
        FROM ({INDEXES["name_words"].named_sql}) JOIN authors USING (author_id)""",
    f"SELECT unnest({_NAME_WORDS}[:-2])[1], author_id, NULL FROM authors",
    f"""SELECT word, id, count(*) FILTER ({IS_CONTENT_WORD}) OVER (PARTITION BY id, name)
        FROM (SELECT unnest(list_distinct({words_sql("name")})) AS word, id, name FROM ({_OTHER_NAMES}))""",
]


def _union(queries: list[str]) -> str:
    return " UNION ALL ".join(f"({query})" for query in queries)


GRAPH_TABLES = {
    "papers": f"""
        SELECT p.* REPLACE (f.n_citations AS n_citations), f.* EXCLUDE (family_id, paper_id, year, n_citations),
            v.name AS venue, n_authors, byline, source_citations, max_citations,
            f.paper_id = p.paper_id AS is_main_version
        FROM papers p JOIN families f USING (family_id) LEFT JOIN venues v ON v.venue_id = p.venue_id
            LEFT JOIN (
                SELECT paper_id, concat_ws(', ', {_FIRST_AUTHORS}) AS byline
                FROM authorships JOIN authors USING (author_id) WHERE position <= {SHORT_BYLINE} GROUP BY 1
            ) a ON a.paper_id = p.paper_id
            JOIN versions_ s ON s.paper_id = p.paper_id""",
    "bylines": """
        SELECT paper_id, position, author_id, name, affiliation_ids FROM authorships JOIN authors USING (author_id)""",
    # The next five are lists of papers, and begin with the same four columns.
    "paper_lists": _union([_paper_list_sql(kind) for kind in NEIGHBOUR_KINDS]),
    "reference_lists": """
        SELECT citing_id AS owner_id, paper_id, year, max_citations
        FROM citations JOIN versions_ ON paper_id = cited_id""",
    "citation_lists": """
        SELECT DISTINCT cited.family_id AS owner_id, v.main_id AS paper_id, v.family_year AS year, v.max_citations
        FROM citations JOIN versions_ cited ON cited.paper_id = cited_id JOIN versions_ v ON v.paper_id = citing_id
        WHERE v.family_id != cited.family_id""",
    "version_lists": "SELECT family_id AS owner_id, paper_id, year, max_citations FROM versions_",
    "notice_lists": """
        SELECT owner_id, paper_id, year, max_citations
        FROM (SELECT paper_id AS owner_id, erratum_id AS paper_id FROM errata UNION FROM errata)
            JOIN versions_ USING (paper_id)""",
    "entities": f"""
        SELECT id, kind, name, values_json, coalesce(n_papers, 0) AS n_papers, coalesce(n_citations, 0) AS n_citations,
            nullif(max_citations, n_citations) AS source_citations, first_year, last_year
        FROM ({_ENTITIES}) LEFT JOIN (
            SELECT owner_id AS id, count(*) AS n_papers, sum(n_citations)::BIGINT AS n_citations,
                sum(max_citations)::BIGINT AS max_citations, min(year) AS first_year, max(year) AS last_year
            FROM web.paper_lists GROUP BY 1
        ) USING (id)""",
    "citation_years": """
        SELECT owner_id, c.year, sum(c.n_citations)::BIGINT AS n
        FROM web.paper_lists JOIN citations_by_year c USING (family_id) GROUP BY 1, 2""",
    "neighbours": f"""
        SELECT owner_id, relation, id, kind, name, n::BIGINT AS n_papers, note::VARCHAR AS note
        FROM ({_union(_NEIGHBOURS)}) t(owner_id, relation, id, n, note) JOIN web.entities USING (id)""",
    "summaries": " UNION ALL ".join(
        f"SELECT id, to_json(t)::VARCHAR AS summary_json FROM ({rows}) t" for rows in _SUMMARIES
    ),
    "names": f"""
        SELECT {single_spaced("t.name")} AS name, kind, id, bool_or(t.name = e.name) AS is_main
        FROM ({_OTHER_NAMES}) t JOIN web.entities e USING (id) WHERE kind IN ('venue', 'field') GROUP BY 1, 2, 3""",
    # DuckDB skips row groups by the first few bytes of a text, which most DOIs share. So a key is found by its hash.
    "keys": f"""
        SELECT DISTINCT hash(lower(key)) AS key_hash, lower(key) AS key, scheme, id
        FROM ({_union(_KEYS)}) t(key, scheme, id) WHERE key IS NOT NULL""",
    "words": f"""
        SELECT word, id, kind, n_words, popularity
        FROM (
            SELECT word, id, min(n_words)::SMALLINT AS n_words FROM ({_union(_WORDS)}) t(word, id, n_words)
            WHERE word != '' GROUP BY 1, 2
        ) JOIN (
            SELECT id, kind, n_papers AS popularity FROM web.entities
            UNION ALL SELECT paper_id, 'paper', max_citations FROM web.papers
        ) USING (id)""",
    "redirects": "FROM redirects",
    "changes": """
        SELECT c.*, coalesce(title, name) AS name, new_id
        FROM changes c LEFT JOIN web.papers ON paper_id = c.id LEFT JOIN web.entities e ON e.id = c.id
            LEFT JOIN redirects ON old_id = c.id""",
}
"""The query for each table, in the order in which they are built. The prefix `web.` reads one that is built already."""
