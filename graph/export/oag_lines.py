"""OAG's own JSON lines. As in OAG, an id is a string, and what is unknown has no key."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import duckdb

from oag.graph.duckdb.connection import literal
from oag.graph.lake.layout import Json
from oag.graph.schema.tables import MAX_ID
from oag.progress import step

BATCH = 10_000
"""Records put together at once. DuckDB spills joins and sorts to disk, but not the lists that it gathers."""
FILE_LINES = 1_000_000
DOC_TYPES = {"article": "Journal", "preprint": "Repository", "chapter": "BookChapter"}
"""OAG's words for our kinds. The others are ours, with a capital."""

_SHARED = rf"""
CREATE MACRO known(record) AS json_merge_patch('{{}}', to_json(record));
CREATE MACRO filled(items) AS CASE WHEN len(items) > 0 THEN items END;
CREATE MACRO several(items) AS CASE WHEN len(items) > 1 THEN items END;
CREATE MACRO normalized(name) AS trim(regexp_replace(lower(strip_accents(name)), '[^\pL\pN]+', ' ', 'g'));
CREATE MACRO doc_type(kind) AS CASE kind
    {" ".join(f"WHEN {literal(kind)} THEN {literal(word)}" for kind, word in DOC_TYPES.items())}
    ELSE upper(kind[1]) || kind[2:] END;
CREATE TABLE held AS SELECT paper_id, position, author_id, affiliation_id, name
    FROM (SELECT *, unnest(affiliation_ids) AS affiliation_id FROM kept_authorships)
    JOIN kept_affiliations USING (affiliation_id);
CREATE TABLE places_in_bylines AS SELECT author_id, paper_id,
    row_number() OVER (PARTITION BY paper_id ORDER BY position) - 1 AS place FROM kept_authorships;
"""

_PAPER_PARTS = {
    "own": "SELECT p.*, v.name AS venue, v.kind AS venue_kind, v.issn "
    "FROM kept_papers p LEFT JOIN kept_venues v USING (venue_id)",
    "people": "SELECT paper_id, position, author_id, name, orcid "
    "FROM kept_authorships JOIN kept_authors USING (author_id)",
    "places": "FROM held",
    "topics": "SELECT paper_id, name, score FROM kept_paper_fields JOIN kept_fields USING (field_id)",
    "cited": "SELECT citing_id AS paper_id, cited_id FROM kept_citations",
    "origins": "SELECT paper_id, source || ':' || source_id AS origin FROM kept_paper_sources",
}
_PAPERS = """
SELECT known({
    id: paper_id::TEXT, title: title, authors: coalesce(authors, []),
    venue: CASE WHEN venue_id IS NOT NULL THEN
        {raw: venue, name: venue, id: venue_id::TEXT, type: upper(venue_kind[1])} END,
    year: year, date: date, keywords: filled(keywords), fos: fos, 'references': refs, n_citation: n_citations,
    page_start: first_page, page_end: last_page, doc_type: doc_type(kind), lang: language, publisher: publisher,
    volume: volume, issue: issue, issn: issn, doi: doi,
    url: filled([url FOR url IN [
        'https://doi.org/' || replace(url_encode(doi), '%2F', '/'),
        'https://arxiv.org/abs/' || arxiv_id,
        'https://pubmed.ncbi.nlm.nih.gov/' || pmid
    ] IF url IS NOT NULL]),
    abstract: abstract, family_id: family_id::TEXT, retracted: retracted::INT, sources: sources
})
FROM own
LEFT JOIN (
    SELECT paper_id, list(known({
        name: name, id: author_id::TEXT, org: orgs[1], org_id: ids[1], orgs: several(orgs), orgids: several(ids),
        orcid: orcid
    }) ORDER BY position) AS authors
    FROM people LEFT JOIN (
        SELECT paper_id, position,
            list(name ORDER BY affiliation_id) AS orgs, list(affiliation_id::TEXT ORDER BY affiliation_id) AS ids
        FROM places GROUP BY 1, 2
    ) USING (paper_id, position) GROUP BY 1
) USING (paper_id)
LEFT JOIN (
    SELECT paper_id, list(known({name: name, w: score}) ORDER BY score DESC, name) AS fos FROM topics GROUP BY 1
) USING (paper_id)
LEFT JOIN (SELECT paper_id, list(cited_id::TEXT ORDER BY cited_id) AS refs FROM cited GROUP BY 1) USING (paper_id)
LEFT JOIN (SELECT paper_id, list(origin ORDER BY origin) AS sources FROM origins GROUP BY 1) USING (paper_id)
ORDER BY paper_id
"""

_AUTHOR_PARTS = {
    "own": "FROM kept_authors",
    "works": "SELECT s.*, n_citations FROM places_in_bylines s JOIN kept_papers USING (paper_id)",
    "places": "SELECT author_id, affiliation_id, held.name, year FROM held JOIN kept_papers USING (paper_id)",
}
_AUTHORS = """
SELECT known({
    id: author_id::TEXT, name: name, normalized_name: normalized(name), orcid: orcid,
    org: orgs[1], orgs: orgs, last_known_aff_id: ids[1],
    n_pubs: len(coalesce(pubs, [])), n_citation: coalesce(cited, 0), h_index: coalesce(h_index, 0),
    pubs: coalesce(pubs, [])
})
FROM own
LEFT JOIN (
    SELECT author_id, list({i: paper_id::TEXT, r: place} ORDER BY paper_id) AS pubs,
        sum(n_citations)::BIGINT AS cited, count(*) FILTER (n_citations >= standing) AS h_index
    FROM (
        SELECT author_id, paper_id, n_citations, min(place) AS place,
            row_number() OVER (PARTITION BY author_id ORDER BY n_citations DESC) AS standing
        FROM works GROUP BY 1, 2, 3
    ) GROUP BY 1
) USING (author_id)
LEFT JOIN (
    SELECT author_id, list(name ORDER BY latest DESC, affiliation_id) AS orgs,
        list(affiliation_id::TEXT ORDER BY latest DESC, affiliation_id) AS ids
    FROM (SELECT author_id, affiliation_id, name, max(year) AS latest FROM places GROUP BY 1, 2, 3) GROUP BY 1
) USING (author_id)
ORDER BY author_id
"""

_FLAT = {
    "oag_venues.txt": """
        SELECT known({
            id: venue_id::TEXT,
            JournalId: CASE WHEN kind = 'journal' THEN venue_id::TEXT END,
            ConferenceId: CASE WHEN kind = 'conference' THEN venue_id::TEXT END,
            DisplayName: name, NormalizedName: normalized(name)
        }) FROM kept_venues ORDER BY venue_id""",
    "oag_affiliations.txt": """
        SELECT known({
            id: affiliation_id::TEXT, DisplayName: name, NormalizedName: normalized(name), country: country, ror: ror
        }) FROM kept_affiliations ORDER BY affiliation_id""",
} | {
    f"{kind}_linking_pairs.txt": f"""
        SELECT to_json({{mid: mid, aid: aid}}) FROM (
            SELECT DISTINCT m.source_id AS mid, a.source_id AS aid
            FROM kept_{kind}_sources m JOIN kept_{kind}_sources a USING ({kind}_id)
            WHERE m.source = 'mag' AND a.source = 'aminer'
        ) ORDER BY mid, aid"""
    for kind in ("paper", "author", "venue")
}


def write_oag(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    db.execute(_SHARED)
    files = {}
    for kind, parts, query in (("paper", _PAPER_PARTS, _PAPERS), ("author", _AUTHOR_PARTS, _AUTHORS)):
        with step(f"oag_{kind}s"):
            total = db.execute(f"SELECT count(*) FROM kept_{kind}s").fetchall()[0][0]
            lines = _nested(db, f"{kind}_id", parts, query)
            for number in range(max(1, -(-total // FILE_LINES))):
                name = f"oag_{kind}s_{number}.txt"
                files[name] = _write(folder / name, islice(lines, FILE_LINES))
    for name, query in _FLAT.items():
        with step(name):
            files[name] = _write(folder / name, _lines(db, query))
    return {"files": files}


def _nested(db: duckdb.DuckDBPyConnection, key: str, parts: dict[str, str], query: str) -> Iterator[str]:
    """Run `query` on one range of keys after another. The parts are stored in key order, so a range reads little."""
    for name, part in parts.items():
        db.execute(f"CREATE TABLE unsorted AS {part}")
        db.execute(f"CREATE OR REPLACE TABLE sorted_{name} AS FROM unsorted ORDER BY {key}; DROP TABLE unsorted")
    lasts = f"SELECT {key} FROM sorted_own QUALIFY row_number() OVER (ORDER BY {key}) % {BATCH} = 0 ORDER BY 1"
    bounds = [0, *(bound for (bound,) in db.execute(lasts).fetchall()), MAX_ID]
    for low, high in pairwise(bounds):
        ranges = (f"{name} AS (FROM sorted_{name} WHERE {key} > {low} AND {key} <= {high})" for name in parts)
        yield from _lines(db, f"WITH {', '.join(ranges)} {query}")


def _lines(db: duckdb.DuckDBPyConnection, query: str) -> Iterator[str]:
    db.execute(query)
    while rows := db.fetchmany(1_000):
        yield from (line for (line,) in rows)


def _write(file: Path, lines: Iterator[str]) -> int:
    count = 0
    with file.open("w", encoding="utf-8", newline="\n") as out:
        for line in lines:
            out.write(f"{line}\n")
            count += 1
    return count
