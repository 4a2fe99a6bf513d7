"""Export the graph as JSON lines, in the format of the Open Academic Graph (OAG).

As in OAG's own files, an id is a string, and a key whose value is unknown is left out.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from math import ceil
from pathlib import Path

import duckdb

from oag.graph.duckdb.connection import fetch_count, sql_literal
from oag.graph.duckdb.text import single_spaced
from oag.graph.lake.layout import Json
from oag.graph.schema.tables import MAX_ID
from oag.progress import step

BATCH_SIZE = 10_000
"""The number of records that one query assembles. DuckDB spills joins and sorts to disk, but not lists."""
MAX_FILE_LINES = 1_000_000
DOC_TYPES = {"article": "Journal", "preprint": "Repository", "chapter": "BookChapter"}
"""OAG's names for our kinds of paper. Any other kind keeps its name, with a capital letter."""

# Macros and tables that the queries below share. Merging a record into an empty JSON object drops its null keys.
_SETUP = f"""
CREATE MACRO compact_json(record) AS json_merge_patch('{{}}', to_json(record));
CREATE MACRO if_any(items) AS CASE WHEN len(items) > 0 THEN items END;
CREATE MACRO if_several(items) AS CASE WHEN len(items) > 1 THEN items END;
CREATE MACRO normalized(name) AS {single_spaced("name")};
CREATE MACRO doc_type(kind) AS CASE kind
    {" ".join(f"WHEN {sql_literal(kind)} THEN {sql_literal(word)}" for kind, word in DOC_TYPES.items())}
    ELSE upper(kind[1]) || kind[2:] END;
CREATE TABLE author_orgs AS SELECT paper_id, position, author_id, affiliation_id, name
    FROM (SELECT *, unnest(affiliation_ids) AS affiliation_id FROM kept_authorships)
    JOIN kept_affiliations USING (affiliation_id);
CREATE TABLE author_ranks AS SELECT author_id, paper_id,
    row_number() OVER (PARTITION BY paper_id ORDER BY position) - 1 AS rank FROM kept_authorships;
"""

# Each nested record is assembled by one query from several inputs. The input `entities` has one row for each record.
_PAPER_INPUTS = {
    "entities": "SELECT p.*, v.name AS venue, v.kind AS venue_kind, v.issn, "
    "f.pagerank, f.normalized_citations, f.citation_percentile, f.disruption "
    "FROM kept_papers p LEFT JOIN kept_venues v USING (venue_id) LEFT JOIN kept_families f USING (family_id)",
    "people": "SELECT paper_id, position, author_id, name, orcid "
    "FROM kept_authorships JOIN kept_authors USING (author_id)",
    "institutions": "FROM author_orgs",
    "topics": "SELECT paper_id, name, score FROM kept_paper_fields JOIN kept_fields USING (field_id)",
    "funding": "FROM kept_paper_funders JOIN kept_funders USING (funder_id)",
    "cited": "SELECT citing_id AS paper_id, cited_id FROM kept_citations",
    "origins": "SELECT paper_id, source || ':' || source_id AS origin FROM kept_paper_sources",
}
_PAPERS = """
SELECT compact_json({
    id: paper_id::TEXT, title: title, authors: coalesce(authors, []),
    venue: CASE WHEN venue_id IS NOT NULL THEN
        {raw: venue, name: venue, id: venue_id::TEXT, type: upper(venue_kind[1])} END,
    year: year, date: date, keywords: if_any(keywords), fos: fos, 'references': refs, n_citation: n_citations,
    page_start: first_page, page_end: last_page, doc_type: doc_type(kind), lang: language, publisher: publisher,
    volume: volume, issue: issue, issn: issn, doi: doi,
    url: if_any([link FOR link IN [url] IF link IS NOT NULL] || [link FOR link IN [
        'https://doi.org/' || replace(url_encode(doi), '%2F', '/'),
        'https://arxiv.org/abs/' || arxiv_id,
        'https://pubmed.ncbi.nlm.nih.gov/' || pmid
    ] IF link IS NOT NULL AND link IS DISTINCT FROM url]),
    abstract: abstract, family_id: family_id::TEXT, retracted: retracted::INT, sources: sources,
    retraction_date: retraction_date, pmcid: pmcid, is_open_access: is_open_access::INT,
    open_access_status: open_access_status, open_access_url: open_access_url, license: license, funders: funders,
    pagerank: pagerank, normalized_citations: normalized_citations, citation_percentile: citation_percentile,
    disruption: disruption
})
FROM entities
LEFT JOIN (
    SELECT paper_id, list(compact_json({
        name: name, id: author_id::TEXT, org: orgs[1], org_id: ids[1], orgs: if_several(orgs), orgids: if_several(ids),
        orcid: orcid
    }) ORDER BY position) AS authors
    FROM people LEFT JOIN (
        SELECT paper_id, position,
            list(name ORDER BY affiliation_id) AS orgs, list(affiliation_id::TEXT ORDER BY affiliation_id) AS ids
        FROM institutions GROUP BY 1, 2
    ) USING (paper_id, position) GROUP BY 1
) USING (paper_id)
LEFT JOIN (
    SELECT paper_id, list(compact_json({name: name, w: score}) ORDER BY score DESC, name) AS fos FROM topics GROUP BY 1
) USING (paper_id)
LEFT JOIN (
    SELECT paper_id, list(compact_json({
        id: funder_id::TEXT, name: name, country: country, doi: doi, ror: ror, award: award
    }) ORDER BY funder_id, award) AS funders
    FROM funding GROUP BY 1
) USING (paper_id)
LEFT JOIN (SELECT paper_id, list(cited_id::TEXT ORDER BY cited_id) AS refs FROM cited GROUP BY 1) USING (paper_id)
LEFT JOIN (SELECT paper_id, list(origin ORDER BY origin) AS sources FROM origins GROUP BY 1) USING (paper_id)
ORDER BY paper_id
"""

_AUTHOR_INPUTS = {
    "entities": "FROM kept_authors",
    "works": "SELECT s.*, n_citations FROM author_ranks s JOIN kept_papers USING (paper_id)",
    "institutions": "SELECT author_id, affiliation_id, name, year FROM author_orgs JOIN kept_papers USING (paper_id)",
}
_AUTHORS = """
SELECT compact_json({
    id: author_id::TEXT, name: name, normalized_name: normalized(name), orcid: orcid,
    org: orgs[1], orgs: orgs, last_known_aff_id: ids[1],
    n_pubs: len(coalesce(pubs, [])), n_citation: coalesce(cited, 0), h_index: coalesce(h_index, 0),
    pubs: coalesce(pubs, [])
})
FROM entities
LEFT JOIN (
    SELECT author_id, list({i: paper_id::TEXT, r: rank} ORDER BY paper_id) AS pubs,
        sum(n_citations)::BIGINT AS cited, count(*) FILTER (n_citations >= citation_rank) AS h_index
    FROM (
        SELECT author_id, paper_id, n_citations, min(rank) AS rank,
            row_number() OVER (PARTITION BY author_id ORDER BY n_citations DESC) AS citation_rank
        FROM works GROUP BY 1, 2, 3
    ) GROUP BY 1
) USING (author_id)
LEFT JOIN (
    SELECT author_id, list(name ORDER BY latest DESC, affiliation_id) AS orgs,
        list(affiliation_id::TEXT ORDER BY latest DESC, affiliation_id) AS ids
    FROM (SELECT author_id, affiliation_id, name, max(year) AS latest FROM institutions GROUP BY 1, 2, 3) GROUP BY 1
) USING (author_id)
ORDER BY author_id
"""

# The query for each file whose records have no nested lists.
_FLAT_FILES = {
    "oag_venues.txt": """
        SELECT compact_json({
            id: venue_id::TEXT,
            JournalId: CASE WHEN kind = 'journal' THEN venue_id::TEXT END,
            ConferenceId: CASE WHEN kind = 'conference' THEN venue_id::TEXT END,
            DisplayName: name, NormalizedName: normalized(name)
        }) FROM kept_venues ORDER BY venue_id""",
    "oag_affiliations.txt": """
        SELECT compact_json({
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
    """Write all of OAG's files, and return the number of lines in each, for the manifest."""
    db.execute(_SETUP)
    files = {}
    for kind, inputs, query in (("paper", _PAPER_INPUTS, _PAPERS), ("author", _AUTHOR_INPUTS, _AUTHORS)):
        with step(f"oag_{kind}s"):
            total = fetch_count(db, f"SELECT count(*) FROM kept_{kind}s")
            lines = _assemble_records(db, f"{kind}_id", inputs, query)
            for number in range(max(1, ceil(total / MAX_FILE_LINES))):
                name = f"oag_{kind}s_{number}.txt"
                files[name] = _write_lines(folder / name, islice(lines, MAX_FILE_LINES))
    for name, query in _FLAT_FILES.items():
        with step(name):
            files[name] = _write_lines(folder / name, _fetch_lines(db, query))
    return {"files": files}


def _assemble_records(db: duckdb.DuckDBPyConnection, key: str, inputs: dict[str, str], query: str) -> Iterator[str]:
    """Yield the JSON lines of `query`, running it on one range of the id column `key` at a time to limit memory.

    `inputs` maps the name of each table that `query` reads to the SQL for its rows. They are first stored in key order,
    so that each range reads only a small part of them.
    """
    for name, input_query in inputs.items():
        db.execute(f"CREATE TABLE unsorted AS {input_query}")
        db.execute(f"CREATE OR REPLACE TABLE sorted_{name} AS FROM unsorted ORDER BY {key}; DROP TABLE unsorted")
    is_batch_end = f"row_number() OVER (ORDER BY {key}) % {BATCH_SIZE} = 0"
    batch_ends = db.execute(f"SELECT {key} FROM sorted_entities QUALIFY {is_batch_end} ORDER BY 1").fetchall()
    for low, high in pairwise([0, *(end for (end,) in batch_ends), MAX_ID]):
        ranges = (f"{name} AS (FROM sorted_{name} WHERE {key} > {low} AND {key} <= {high})" for name in inputs)
        yield from _fetch_lines(db, f"WITH {', '.join(ranges)} {query}")


def _fetch_lines(db: duckdb.DuckDBPyConnection, query: str) -> Iterator[str]:
    """Run a query that has one column of text, and yield its values."""
    db.execute(query)
    while rows := db.fetchmany(1_000):
        yield from (line for (line,) in rows)


def _write_lines(file: Path, lines: Iterator[str]) -> int:
    """Write the lines to the file, and return their number."""
    count = 0
    with file.open("w", encoding="utf-8", newline="\n") as out:
        for line in lines:
            out.write(f"{line}\n")
            count += 1
    return count
