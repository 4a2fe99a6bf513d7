"""Search every kind of entity by identifier and by the words of its name."""

import re
from contextlib import suppress

from oag.errors import InputError
from oag.etl.normalize import identifiers
from oag.web.index.reading import Index
from oag.web.models import Kind, SearchResults, Summary
from oag.web.queries.summaries import current_entity, find_by_key, summaries, with_summaries
from oag.web.queries.words import match_words

MAX_QUERY_LENGTH = 1_000
_RECORD_ADDRESS = re.compile(r"https?://\S+/rec/(\S+?)(?:\.html|\.bib)?(?:\?\S*)?|https?://\S+/([^/\s]+)/?")
"""The address of a record at its source, which ends in the record's id. An id of DBLP contains slashes."""
_PARSERS = {
    "doi": identifiers.find_doi_in_prose,
    "arxiv": identifiers.parse_arxiv_id,
    "orcid": identifiers.parse_orcid,
    "issn": identifiers.parse_issn,
    "ror": identifiers.parse_ror,
}


def search(index: Index, text: str, kind: Kind | None = None, page: int = 1) -> SearchResults:
    """Return the entities that the text identifies, and those whose names have its words.

    With a `kind`, the results have one page of that kind. Otherwise they have the first few of each kind.
    """
    if len(text := text.strip()) > MAX_QUERY_LENGTH:
        raise InputError(f"a search may have up to {MAX_QUERY_LENGTH:,} characters")
    identified = [found for found in _find_identified(index, text) if kind in (None, found.kind)]
    if identified and not text.isalnum():  # A plain number may also be a word, but the parts of a DOI are not.
        return SearchResults(identified, {}, False)
    matches, is_partial = match_words(index, text, kind, page, may_guess=not identified)
    found = summaries(index, [number for ids in matches.values() for number in ids.items])
    return SearchResults(identified, {other: with_summaries(ids, found) for other, ids in matches.items()}, is_partial)


def _find_identified(index: Index, text: str) -> list[Summary]:
    """Look the text up as an id of the graph, a public identifier or its URL, `source:source_id`, or a mention."""
    ids = []
    if re.fullmatch(r"[0-9]{1,16}", text):
        with suppress(InputError):
            ids.append(current_entity(index, int(text)).id)
    record, position = mention.groups() if (mention := re.fullmatch(r"(.+)#([0-9]{1,5})", text)) else (text, None)
    for scheme, key in _possible_keys(record):
        ids += [number for other, number in find_by_key(index, key) if scheme in (None, other)]
    if position and ids:
        query = f"""
            SELECT author_id FROM mentions
            WHERE paper_id = {ids[0]:d} AND position = ? AND lower(source || ':' || source_id) = lower(?)"""
        ids = [author_id for (author_id,) in index.tuples(query, int(position), record)]
    found = summaries(index, ids)
    return [found[number] for number in dict.fromkeys(ids)]


def _possible_keys(text: str) -> list[tuple[str | None, str]]:
    """Return each (scheme, key) as which the text can be read. The scheme is None if the text does not say."""
    text = text.removesuffix(".pdf")
    keys: list[tuple[str | None, str]] = [(name, key) for name, parse in _PARSERS.items() if (key := parse(text))]
    if prefixed := re.fullmatch(r"([A-Za-z]+) ?: ?(?!//)(.+)", text):
        keys.append((prefixed[1].lower(), prefixed[2]))
    elif address := _RECORD_ADDRESS.fullmatch(text):
        keys.append((None, address[1] or address[2]))
    elif re.fullmatch(r"\S*[0-9/]\S*", text) and ("doi", text.lower()) not in keys:
        keys.append((None, text))
    return keys
