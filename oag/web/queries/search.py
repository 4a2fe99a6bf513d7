"""Search every kind of entity by identifier and by the words of its name."""

import re
from contextlib import suppress

from oag.errors import InputError
from oag.etl.normalize import identifiers
from oag.graph.duckdb.indexes import STOP_WORDS, words_sql
from oag.web.index.reading import Index
from oag.web.models import PAGE_SIZE, Kind, Page, SearchResults, Summary
from oag.web.queries.summaries import current_entity, entity_summaries, paper_summaries, summaries, with_summaries

MAX_QUERY_LENGTH = 1_000
MAX_TERMS = 12
"""A longer query is searched by its longest words."""
MIN_PREFIX = 3
SHOWN_OF_EACH_KIND = 5
PAPERS_SHOWN = 10
_RECORD_ADDRESS = re.compile(r"https?://\S+/rec/(\S+?)(?:\.html)?|https?://\S+/([^/\s]+)/?")
"""The address of a record at its source, which ends in the record's id. An id of DBLP contains slashes."""
_PARSERS = {
    "doi": identifiers.find_doi_in_prose,
    "arxiv": identifiers.parse_arxiv_id,
    "orcid": identifiers.parse_orcid,
    "issn": identifiers.parse_issn,
    "ror": identifiers.parse_ror,
}


def search(index: Index, text: str, kind: Kind | None = None, page: int = 1) -> SearchResults:
    """Return the entities that the text identifies, and those whose names have all its words.

    With a `kind`, the results have one page of that kind. Otherwise they have the first few of each kind.
    """
    if len(text := text.strip()) > MAX_QUERY_LENGTH:
        raise InputError(f"a search may have up to {MAX_QUERY_LENGTH:,} characters")
    identified = [found for found in _find_identified(index, text) if kind in (None, found.kind)]
    matches = _match_words(index, text, kind, page)
    people_and_others = [number for other, ids in matches.items() if other != "paper" for number in ids.items]
    found = entity_summaries(index, people_and_others)
    found |= paper_summaries(index, matches["paper"].items if "paper" in matches else [])
    return SearchResults(identified, {other: with_summaries(ids, found) for other, ids in matches.items()})


def _find_identified(index: Index, text: str) -> list[Summary]:
    """Look the text up as an id of the graph, a public identifier or its URL, `source:source_id`, or a mention."""
    ids = []
    if re.fullmatch(r"[0-9]{1,16}", text):
        with suppress(InputError):
            ids.append(current_entity(index, int(text)).id)
    record, position = mention.groups() if (mention := re.fullmatch(r"(.+)#([0-9]{1,5})", text)) else (text, None)
    for scheme, key in _possible_keys(record):
        rows = index.tuples("SELECT scheme, id FROM keys WHERE key = ? ORDER BY id LIMIT 100", key.lower())
        ids += [number for other, number in rows if scheme in (None, other)]
    if position and ids:
        query = f"""
            SELECT author_id FROM mentions
            WHERE paper_id = {ids[0]:d} AND position = ? AND lower(source || ':' || source_id) = lower(?)"""
        ids = [author_id for (author_id,) in index.tuples(query, int(position), record)]
    found = summaries(index, ids)
    return [found[number] for number in dict.fromkeys(ids)]


def _possible_keys(text: str) -> list[tuple[str | None, str]]:
    """Return each (scheme, key) as which the text can be read. The scheme is None if the text does not say."""
    keys: list[tuple[str | None, str]] = [(name, key) for name, parse in _PARSERS.items() if (key := parse(text))]
    if prefixed := re.fullmatch(r"([A-Za-z]+) ?: ?(?!//)(.+)", text):
        keys.append((prefixed[1].lower(), prefixed[2]))
    elif address := _RECORD_ADDRESS.fullmatch(text):
        keys.append((None, address[1] or address[2]))
    elif re.fullmatch(r"\S*[0-9/]\S*", text):
        keys.append((None, text))
    return keys


def _match_words(index: Index, text: str, kind: Kind | None, page: int) -> dict[Kind, Page[int]]:
    """Return the ids of the entities that have every word of the text, or else with the last word as a prefix."""
    words = list(dict.fromkeys(index.tuples(f"SELECT {words_sql('text')} FROM (SELECT ? AS text)", text)[0][0]))
    # Titles are indexed without stop words, but a person may be called An or To.
    required = [word for word in words if word not in STOP_WORDS] or words
    terms = sorted(required, key=len, reverse=True)[:MAX_TERMS]
    optional = [word for word in words if word not in required][:MAX_TERMS]
    matches = _rank(index, terms, optional, None, kind, page, len(required)) if terms else {}
    if not matches and terms and len(prefix := required[-1]) >= MIN_PREFIX:
        return _rank(index, [term for term in terms if term != prefix], optional, prefix, kind, page, len(required))
    return matches


def _rank(
    index: Index, terms: list[str], optional: list[str], prefix: str | None, kind: Kind | None, page: int, length: int
) -> dict[Kind, Page[int]]:
    """Rank the matches of each kind: names with no other word, then other names, then papers by author or year.

    Within each of these groups, the most cited papers and the entities with the most papers come first. The kinds
    are in the order of their best matches.
    """
    of_kind = "AND kind = $kind" if kind else ""
    parameters = {f"w{number}": word for number, word in enumerate([*terms, *optional])}
    lookups = [
        f"SELECT id, kind, n_words, weight, {int(word in terms)} AS needed FROM words WHERE word = ${name} {of_kind}"
        for name, word in parameters.items()
    ]
    if prefix:
        parameters |= {"prefix": prefix, "after": prefix[:-1] + chr(ord(prefix[-1]) + 1)}
        lookups.append(f"""
            SELECT id, kind, min(n_words) AS n_words, weight, 1 AS needed FROM words
            WHERE word >= $prefix AND word < $after {of_kind} GROUP BY id, kind, weight""")
    size = PAGE_SIZE if kind else PAPERS_SHOWN
    query = f"""
        WITH matches AS (
            SELECT id, kind, weight, count(*) AS n_found, count(n_words) = count(*) AS is_in_name,
                coalesce(max(n_words) <= greatest({length}, count(*)), false) AS is_whole_name
            FROM ({" UNION ALL ".join(lookups)}) GROUP BY id, kind, weight
            HAVING sum(needed) = {len(terms) + bool(prefix)}
        )
        SELECT kind, count(*),
            arg_max(id, (is_in_name AND is_whole_name, n_found, is_in_name, weight, -id), {page * size:d})
        FROM matches GROUP BY kind
        ORDER BY bool_or(is_in_name AND is_whole_name) DESC, kind = 'paper', max(weight) DESC, kind"""
    rows = index.tuples(query, **parameters, **({"kind": kind} if kind else {}))
    pages = {}
    for found_kind, total, ids in rows:
        shown = size if kind or found_kind == "paper" else SHOWN_OF_EACH_KIND
        pages[found_kind] = Page(ids[(page - 1) * size :][:shown], total, page, shown)
    return pages
