"""All that a reader wants to know first about one entity."""

import re
from typing import Any

from duckdb import DuckDBPyConnection

from oag.errors import InputError
from oag.graph.duckdb.connection import records
from oag.graph.lake.layout import Json
from oag.graph.schema.entities import TABLE_OF

LISTED, AUTHORS_LISTED = 5, 30
SOURCED = ("author", "venue", "affiliation")
_SIGNED = "SELECT paper_id FROM authorships WHERE {}"
_PAPERS_OF = {
    "author": _SIGNED.format("author_id = $id"),
    "venue": "SELECT paper_id FROM papers WHERE venue_id = $id",
    "affiliation": _SIGNED.format("list_contains(affiliation_ids, $id)"),
    "field": "SELECT paper_id FROM paper_fields WHERE field_id = $id",
}


def _papers(ids: str) -> str:
    return f"""
        SELECT paper_id AS id, title, year, n_citations AS citations FROM papers WHERE paper_id IN ({ids})
        ORDER BY citations DESC, id LIMIT {LISTED}"""


def _commonest(kind: str, pairs: str) -> str:
    """`pairs` has `paper_id` and the id of a `kind`."""
    return f"""
        SELECT {kind}_id AS id, name, n AS papers FROM {TABLE_OF[kind]} JOIN (
            SELECT {kind}_id, count(DISTINCT family_id) AS n
            FROM ({pairs}) JOIN (SELECT paper_id, family_id FROM papers) USING (paper_id) GROUP BY 1
        ) USING ({kind}_id) ORDER BY n DESC, id LIMIT {LISTED}"""


def _named(kind: str, ids: str) -> str:
    return f"""
        SELECT {kind}_id AS id, name FROM {TABLE_OF[kind]} WHERE {kind}_id IN ({ids})
        ORDER BY name, id LIMIT {AUTHORS_LISTED}"""


def _sources(kind: str) -> str:
    return f"""
        SELECT list(source || ':' || source_id ORDER BY source, source_id)[:20] AS sources
        FROM {kind}_sources WHERE {kind}_id = $id"""


def _output(kind: str) -> dict[str, str]:
    own = f"paper_id IN ({_PAPERS_OF[kind]})"
    people = "list_contains(affiliation_ids, $id)" if kind == "affiliation" else f"{own} AND author_id != $id"
    return {
        "output": f"""
            SELECT count(DISTINCT family_id) AS n_papers, min(year) AS first_year, max(year) AS last_year
            FROM papers WHERE {own}""",
        "most_cited": _papers(_PAPERS_OF[kind]),
        "coauthors" if kind == "author" else "top_authors": _commonest(
            "author", f"SELECT paper_id, author_id FROM authorships WHERE {people}"
        ),
    } | (
        {} if kind == "venue" else {"venues": _commonest("venue", f"SELECT paper_id, venue_id FROM papers WHERE {own}")}
    )


_FAMILY = "(SELECT family_id FROM papers WHERE paper_id = $id)"
PARTS = {
    "paper": {
        "authors": f"""
            SELECT author_id AS id, a.name,
                (SELECT string_agg(name, '; ' ORDER BY name) FROM affiliations
                    WHERE affiliation_id IN (SELECT unnest(s.affiliation_ids))) AS affiliations
            FROM authorships s JOIN authors a USING (author_id) WHERE paper_id = $id
            ORDER BY position LIMIT {AUTHORS_LISTED}""",
        "venue": "SELECT venue_id AS id, name FROM venues JOIN papers USING (venue_id) WHERE paper_id = $id",
        "fields": f"""
            SELECT field_id AS id, name FROM paper_fields JOIN fields USING (field_id) WHERE paper_id = $id
            ORDER BY score DESC, id LIMIT {LISTED}""",
        "counts": """
            SELECT (SELECT count(*) FROM authorships WHERE paper_id = $id) AS n_authors,
                (SELECT count(*) FROM citations WHERE citing_id = $id) AS n_references""",
        "rank": f"SELECT pagerank FROM families WHERE family_id = {_FAMILY}",
        "other_versions": _papers(f"SELECT paper_id FROM papers WHERE family_id = {_FAMILY} AND paper_id != $id"),
        "cited_by": _papers("SELECT citing_id FROM citations WHERE cited_id = $id"),
        "sources": _sources("paper"),
    },
    "family": {"versions": _papers("SELECT paper_id FROM papers WHERE family_id = $id")},
    "author": {
        "measures": "SELECT n_citations, h_index FROM author_measures WHERE author_id = $id",
        **_output("author"),
        "institutions": _commonest(
            "affiliation",
            "SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships WHERE author_id = $id",
        ),
        "sources": _sources("author"),
    },
    "venue": {
        "part_of": _named("venue", "SELECT parent_id FROM venues WHERE venue_id = $id"),
        "parts": _named("venue", "SELECT venue_id FROM venues WHERE parent_id = $id"),
        **_output("venue"),
        "sources": _sources("venue"),
    },
    "affiliation": {
        "part_of": _named("affiliation", "SELECT parent_id FROM affiliation_parents WHERE affiliation_id = $id"),
        "parts": _named("affiliation", "SELECT affiliation_id FROM affiliation_parents WHERE parent_id = $id"),
        **_output("affiliation"),
        "sources": _sources("affiliation"),
    },
    "field": {
        "broader": _named("field", "SELECT parent_id FROM field_parents WHERE field_id = $id"),
        "narrower": _named("field", "SELECT field_id FROM field_parents WHERE parent_id = $id"),
        **_output("field"),
    },
}
"""A query with a column `id` gives a list under its key. Any other gives one row of values."""
_OWN_ROW = {
    kind: f"SELECT * EXCLUDE ({kind}_id) FROM {table} WHERE {kind}_id = $id" for kind, table in TABLE_OF.items()
} | {
    "paper": "SELECT title AS name, * EXCLUDE (paper_id, title, venue_id) FROM papers WHERE paper_id = $id",
    "venue": "SELECT * EXCLUDE (venue_id, parent_id) FROM venues WHERE venue_id = $id",
    "family": """
        SELECT title AS name, f.year, f.n_citations, pagerank FROM families f JOIN papers USING (paper_id)
        WHERE f.family_id = $id""",
}


def card(db: DuckDBPyConnection, written: str) -> Json:
    """With `entity`, `id` and `name`, and whatever else is known."""
    number, remark = _identified(db, written.strip())
    for kind, query in _OWN_ROW.items():
        for own in _rows(db, query, number):
            found, is_measured = (
                dict(own),
                bool(db.execute("FROM duckdb_columns() WHERE column_name = 'h_index'").fetchall()),
            )
            for key, part in PARTS[kind].items():
                rows = _rows(db, part, number) if is_measured or key != "measures" else []
                found |= {key: rows} if rows and "id" in rows[0] else {**rows[0], **own} if rows else {}
            found["abstract"] = found.pop("abstract", None)
            known = {key: value for key, value in ({"note": remark} | found).items() if value not in (None, [])}
            return {"entity": kind, "id": number, "name": own["name"]} | known
    others = [
        f"{source}:{written.strip()}"
        for (source,) in db.execute("SELECT found_by FROM find_paper(?)", [written]).fetchall()
    ]
    raise InputError(f"the snapshot has no id {number}" + (f"; did you mean {' or '.join(others)}?" if others else ""))


def _rows(db: DuckDBPyConnection, query: str, number: int) -> list[dict[str, Any]]:
    return list(records(db.execute(query.replace("$id", f"{number:d}"))))


def _identified(db: DuckDBPyConnection, written: str) -> tuple[int, str | None]:
    """Our live id, and what the user should know about how it was found."""
    if re.fullmatch(r"[0-9]{1,18}", written):
        for new_id, reason in db.execute(
            "SELECT new_id, reason FROM redirects WHERE old_id = ?", [int(written)]
        ).fetchall():
            if new_id is None:
                why = "it was taken down" if reason == "removed" else "its records left the dumps"
                raise InputError(f"{written} is gone: {why}")
            return new_id, f"{written} was merged into it"
        return int(written), None
    found = [number for (number,) in db.execute("SELECT paper_id FROM find_paper(?)", [written]).fetchall()]
    source, _, key = re.sub(r"(?i)^(?:https?://)?(?:orcid\.org/)?(?=(\d{4}-){3})", "orcid:", written).partition(":")
    if mention := re.fullmatch(r"(.+)#([0-9]{1,9})", key):
        query = "SELECT author_id FROM mentions WHERE source = ? AND source_id = ? AND position = ?"
        found += [number for (number,) in db.execute(query, [source.lower(), mention[1], int(mention[2])]).fetchall()]
    for kind in SOURCED:
        query = f"SELECT {kind}_id FROM {kind}_sources WHERE source = ? AND source_id = ? ORDER BY 1"
        found += [number for (number,) in db.execute(query, [source.lower(), key.strip()]).fetchall()]
    if not found:
        raise InputError(
            f"the snapshot has nothing with the id {written!r}. To look for a title or a name, give oag sql "
            "\"FROM search_papers('words')\" or \"FROM find_author('name')\""
        )
    return found[0], f"{written} also names {', '.join(map(str, found[1:10]))}" if found[1:] else None
