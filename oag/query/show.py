"""`oag show`: summarise one entity, with its own values and its most important neighbours.

In the queries here, `$id` stands for the id of that entity.
"""

import re

from duckdb import DuckDBPyConnection

from oag.errors import InputError
from oag.graph.duckdb.connection import fetch_dicts
from oag.graph.duckdb.views import field_papers_sql
from oag.graph.lake.layout import Json
from oag.graph.schema.entities import LINKED_KINDS, TABLE_OF

MAX_RANKED = 5
"""The length of a ranking, such as the most cited papers."""
MAX_LISTED = 30
"""The length of a list that is not ranked, such as a paper's authors."""
# For each kind, the query for an entity's papers.
_PAPER_IDS = {
    "author": "SELECT paper_id FROM authorships WHERE author_id = $id",
    "venue": "SELECT paper_id FROM papers WHERE venue_id = $id",
    "affiliation": "SELECT paper_id FROM authorships WHERE list_contains(affiliation_ids, $id)",
    "field": field_papers_sql("$id"),
    "funder": "SELECT paper_id FROM paper_funders WHERE funder_id = $id",
}
_KINDS_WITH_SOURCE_IDS = (*LINKED_KINDS, "funder")


def _with_source_citations(paper_ids: str) -> str:
    """Return a join of the papers that the query selects with the most citations that a source has `reported`."""
    return f"""papers JOIN (
        SELECT paper_id, max(n_citations) AS reported FROM paper_sources WHERE paper_id IN ({paper_ids}) GROUP BY 1
    ) USING (paper_id)"""


def _most_cited(paper_ids: str) -> str:
    """Return a query for the most cited of the papers that the query `paper_ids` selects.

    A graph may hold few of a paper's citations, so a source's count is shown and used if it is higher.
    """
    return f"""
        SELECT paper_id AS id, title, year, n_citations AS citations,
            IF(reported > n_citations, reported, NULL) AS source_citations
        FROM {_with_source_citations(paper_ids)}
        ORDER BY coalesce(source_citations, citations) DESC, id LIMIT {MAX_RANKED}"""


def _most_frequent(kind: str, pairs: str) -> str:
    """Return a query for the authors, venues or institutions that have the most of some papers, counted by family.

    `pairs` is a query for `paper_id` and `KIND_id`.
    """
    return f"""
        SELECT {kind}_id AS id, name, n AS papers FROM {TABLE_OF[kind]} JOIN (
            SELECT {kind}_id, count(DISTINCT family_id) AS n
            FROM ({pairs}) JOIN (SELECT paper_id, family_id FROM papers) USING (paper_id) GROUP BY 1
        ) USING ({kind}_id) ORDER BY n DESC, id LIMIT {MAX_RANKED}"""


def _names(kind: str, ids: str) -> str:
    """Return a query for the names of the entities that the query `ids` selects."""
    return f"""
        SELECT {kind}_id AS id, name FROM {TABLE_OF[kind]} WHERE {kind}_id IN ({ids})
        ORDER BY name, id LIMIT {MAX_LISTED}"""


def _source_ids(kind: str) -> str:
    """Return a query for the first 20 ids that the sources give to the entity."""
    return f"""
        SELECT list(source || ':' || source_id ORDER BY source, source_id)[:20] AS sources
        FROM {kind}_sources WHERE {kind}_id = $id"""


def _publication_sections(kind: str) -> dict[str, str]:
    """Return the queries that summarise an entity's papers: their number, the most cited, top authors and venues."""
    is_own = f"paper_id IN ({_PAPER_IDS[kind]})"
    people = "list_contains(affiliation_ids, $id)" if kind == "affiliation" else f"{is_own} AND author_id != $id"
    authors = _most_frequent("author", f"SELECT paper_id, author_id FROM authorships WHERE {people}")
    venues = _most_frequent("venue", f"SELECT paper_id, venue_id FROM papers WHERE {is_own}")
    return {
        "output": f"""
            SELECT count(DISTINCT family_id) AS n_papers, min(year) AS first_year, max(year) AS last_year
            FROM papers WHERE {is_own}""",
        "most_cited": _most_cited(_PAPER_IDS[kind]),
        "coauthors" if kind == "author" else "top_authors": authors,
    } | ({} if kind == "venue" else {"venues": venues})


_FAMILY = "(SELECT family_id FROM papers WHERE paper_id = $id)"
_FAMILY_METRICS = "pagerank, normalized_citations, citation_percentile, n_self_citations, disruption"
_AFFILIATIONS = "SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships WHERE author_id = $id"
_REPORTED_BY_FAMILY = f"""
    SELECT max(reported) AS reported FROM {_with_source_citations(_PAPER_IDS["author"])} GROUP BY family_id"""
SECTIONS = {
    "paper": {
        "authors": f"""
            SELECT author_id AS id, a.name,
                (SELECT string_agg(name, '; ' ORDER BY name) FROM affiliations
                    WHERE affiliation_id IN (SELECT unnest(s.affiliation_ids))) AS affiliations
            FROM authorships s JOIN authors a USING (author_id) WHERE paper_id = $id
            ORDER BY position LIMIT {MAX_LISTED}""",
        "venue": "SELECT venue_id AS id, name FROM venues JOIN papers USING (venue_id) WHERE paper_id = $id",
        "fields": f"""
            SELECT field_id AS id, name FROM paper_fields JOIN fields USING (field_id) WHERE paper_id = $id
            ORDER BY score DESC, id LIMIT {MAX_RANKED}""",
        "counts": """
            SELECT (SELECT count(*) FROM authorships WHERE paper_id = $id) AS n_authors,
                (SELECT count(*) FROM citations WHERE citing_id = $id) AS n_references""",
        "source_citations": """
            SELECT string_agg(format('{:,} in {}', n, source), ', ' ORDER BY n DESC, source) AS source_citations
            FROM (SELECT source, max(n_citations) AS n FROM paper_sources WHERE paper_id = $id GROUP BY 1)
            WHERE n > (SELECT n_citations FROM papers WHERE paper_id = $id)""",
        "metrics": f"SELECT {_FAMILY_METRICS} FROM families WHERE family_id = {_FAMILY}",
        "funders": f"""
            SELECT funder_id AS id, name, string_agg(award, '; ' ORDER BY award) AS awards
            FROM paper_funders JOIN funders USING (funder_id) WHERE paper_id = $id
            GROUP BY 1, 2 ORDER BY name, id LIMIT {MAX_LISTED}""",
        "other_versions": _most_cited(f"SELECT paper_id FROM papers WHERE family_id = {_FAMILY} AND paper_id != $id"),
        "cited_by": _most_cited("SELECT citing_id FROM citations WHERE cited_id = $id"),
    },
    "family": {"versions": _most_cited("SELECT paper_id FROM papers WHERE family_id = $id")},
    "author": {
        "metrics": f"""
            SELECT n_citations, IF(reported > n_citations, reported, NULL) AS source_citations,
                n_self_citations, h_index
            FROM author_measures, (SELECT sum(reported)::BIGINT AS reported FROM ({_REPORTED_BY_FAMILY}))
            WHERE author_id = $id""",
        **_publication_sections("author"),
        "institutions": _most_frequent("affiliation", _AFFILIATIONS),
    },
    "venue": {
        "part_of": _names("venue", "SELECT parent_id FROM venues WHERE venue_id = $id"),
        "parts": _names("venue", "SELECT venue_id FROM venues WHERE parent_id = $id"),
        **_publication_sections("venue"),
    },
    "affiliation": {
        "part_of": _names("affiliation", "SELECT parent_id FROM affiliation_parents WHERE affiliation_id = $id"),
        "parts": _names("affiliation", "SELECT affiliation_id FROM affiliation_parents WHERE parent_id = $id"),
        **_publication_sections("affiliation"),
    },
    "field": {
        "broader": _names("field", "SELECT parent_id FROM field_parents WHERE field_id = $id"),
        "narrower": _names("field", "SELECT field_id FROM field_parents WHERE parent_id = $id"),
        **_publication_sections("field"),
    },
    "funder": _publication_sections("funder"),
}
"""The extra queries for each kind. One with a column `id` gives a list under its key. Any other gives one row, whose
columns are added to the summary."""
# For each kind, the query for the entity's row in its own table.
_OWN_ROW = {
    kind: f"SELECT * EXCLUDE ({kind}_id) FROM {table} WHERE {kind}_id = $id" for kind, table in TABLE_OF.items()
} | {
    "paper": "SELECT title AS name, * EXCLUDE (paper_id, title, venue_id) FROM papers WHERE paper_id = $id",
    "venue": "SELECT * EXCLUDE (venue_id, parent_id) FROM venues WHERE venue_id = $id",
    "family": f"""
        SELECT title AS name, f.year, f.n_citations, {_FAMILY_METRICS} FROM families f JOIN papers USING (paper_id)
        WHERE f.family_id = $id""",
}


def summarise_entity(db: DuckDBPyConnection, text: str) -> Json:
    """Look up an id of any form, and return the entity's kind (as `entity`), `id`, `name` and other known values."""
    entity_id, remark = _resolve_id(db, text.strip())
    for kind, query in _OWN_ROW.items():
        for row in _fetch(db, query, entity_id):
            summary = {"note": remark} | row
            sections = SECTIONS.get(kind, {}) | (
                {"sources": _source_ids(kind)} if kind in _KINDS_WITH_SOURCE_IDS else {}
            )
            for key, section in sections.items():
                if rows := _fetch(db, section, entity_id):
                    summary |= {key: rows} if "id" in rows[0] else rows[0] | row  # The entity's own values win.
            known = {key: summary[key] for key in _in_display_order(list(summary)) if summary[key] not in (None, [])}
            return {"entity": kind, "id": entity_id, "name": row["name"]} | known
    # The number may be a source's id for a paper, given without its source.
    sources = _fetch_column(db, "SELECT found_by FROM find_paper(?)", text)
    guesses = " or ".join(f"{source}:{text.strip()}" for source in sources)
    raise InputError(f"the snapshot has no id {entity_id}" + (f"; did you mean {guesses}?" if guesses else ""))


def _in_display_order(keys: list[str]) -> list[str]:
    """Put the sources' count of citations beside ours, and the abstract, which is long, at the end."""
    if "source_citations" in keys:
        keys.remove("source_citations")
        keys.insert(keys.index("n_citations") + 1, "source_citations")
    return sorted(keys, key=lambda key: key == "abstract")


def describe_removal(reason: str) -> str:
    """Explain the `reason` of a redirect that has no new id."""
    return "it was taken down" if reason == "removed" else "its records are no longer in the dumps"


def _fetch(db: DuckDBPyConnection, query: str, entity_id: int) -> list[Json]:
    """Run the query with `$id` replaced by the entity's id, and return its rows as dictionaries."""
    return list(fetch_dicts(db.execute(query.replace("$id", f"{entity_id:d}"))))


def _fetch_column(db: DuckDBPyConnection, query: str, *parameters: object) -> list:
    """Run a query that has one column, and return its values."""
    return [value for (value,) in db.execute(query, parameters).fetchall()]


def _resolve_id(db: DuckDBPyConnection, text: str) -> tuple[int, str | None]:
    """Return the live oag id for an oag id, DOI, ORCID or source id, and any note on how it was found."""
    if re.fullmatch(r"[0-9]{1,18}", text):
        for row in _fetch(db, "SELECT new_id, reason FROM redirects WHERE old_id = $id", int(text)):
            if row["new_id"] is None:
                raise InputError(f"{text} is gone: {describe_removal(row['reason'])}")
            return row["new_id"], f"{text} was merged into it"
        return int(text), None
    ids = _fetch_column(db, "SELECT paper_id FROM find_paper(?)", text)
    # An ORCID, bare or as a link, is looked up as `orcid:…`.
    source, _, key = re.sub(r"(?i)^(?:https?://)?(?:orcid\.org/)?(?=(\d{4}-){3})", "orcid:", text).partition(":")
    if mention := re.fullmatch(r"(.+)#([0-9]{1,9})", key):
        query = "SELECT author_id FROM mentions WHERE source = ? AND source_id = ? AND position = ?"
        ids += _fetch_column(db, query, source.lower(), mention[1], int(mention[2]))
    for kind in _KINDS_WITH_SOURCE_IDS:
        if kind != "paper":  # `find_paper` has covered those.
            query = f"SELECT {kind}_id FROM {kind}_sources WHERE source = ? AND source_id = ? ORDER BY 1"
            ids += _fetch_column(db, query, source.lower(), key.strip())
    if not ids:
        raise InputError(
            f"the snapshot has nothing with the id {text!r}. To search by title or name, run oag sql "
            "\"FROM search_papers('words')\" or \"FROM find_author('name')\""
        )
    return ids[0], f"{text} also refers to {', '.join(map(str, ids[1:10]))}" if ids[1:] else None
