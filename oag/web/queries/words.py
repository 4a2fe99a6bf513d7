"""Find entities by the words of their names, and papers also by their years and first authors' surnames."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oag.graph.duckdb.indexes import STOP_WORDS, words_sql
from oag.web.index.reading import Index
from oag.web.models import PAGE_SIZE, Kind, Page

MAX_TERMS = 30
"""The words of a query after this many are ignored."""
MIN_PREFIX = 3
PAPERS_SHOWN, OTHERS_SHOWN = 10, 5
"""The length of each kind's list, in a search for all kinds."""
_JOINED_INITIALS = re.compile(r"(?<=[a-z] )[A-Z]{2,3}$")


@dataclass(frozen=True)
class _Terms:
    """One way to read a query."""

    required: list[str]
    optional: list[str]
    """The stop words. Titles are indexed without them, but a person may be called An or To."""
    prefix: str = ""
    """The start of one more required word."""
    is_partial: bool = False
    """Whether it is enough to have most of the required words, or a name that consists only of such words."""


def match_words(
    index: Index, text: str, kind: Kind | None, page: int, may_guess: bool
) -> tuple[dict[Kind, Page[int]], bool]:
    """Return the ids of the matches by kind, and whether they lack some of the words.

    If nothing has all the words and `may_guess` is true, looser readings of the text are tried in turn.
    """
    for terms in _readings(index, text):
        if (matches := _find(index, terms, kind, page)) or not may_guess:
            return matches, terms.is_partial
    return {}, False


def _readings(index: Index, text: str) -> Iterator[_Terms]:
    """Yield the ways to read a query, from the strictest."""
    if not (terms := _split(index, text)).required:
        return
    yield terms
    if _JOINED_INITIALS.search(text):  # PubMed writes `Smith JB`.
        yield _split(index, _JOINED_INITIALS.sub(lambda initials: " ".join(initials[0]), text))
    if len(terms.required[-1]) >= MIN_PREFIX:
        yield replace(terms, required=terms.required[:-1], prefix=terms.required[-1])
    if len(without_initials := [word for word in terms.required if not re.fullmatch("[a-z]", word)]) > 2:
        yield _Terms(without_initials, [], is_partial=True)


def _split(index: Index, text: str) -> _Terms:
    """Split a text into words as the index does. For ASCII that takes no query."""
    text, query = re.sub(r"\bet al\b", " ", text), f"SELECT {words_sql('text')} FROM (SELECT ? AS text)"
    words = re.findall("[a-z0-9]+", text.lower()) if text.isascii() else index.tuples(query, text)[0][0]
    words = list(dict.fromkeys(words))[:MAX_TERMS]
    required = [word for word in words if word not in STOP_WORDS] or words
    return _Terms(required, [word for word in words if word not in required])


def _find(index: Index, terms: _Terms, kind: Kind | None, page: int) -> dict[Kind, Page[int]]:
    """Return one page of each kind's matches. The kinds are in the order of their best matches.

    A name that has all the words and no others comes first. Then come the matches with the most words, then those that
    have them all in their names, and then the most cited papers and the entities with the most papers.
    """
    words = {f"w{number}": word for number, word in enumerate([*terms.required, *terms.optional])}
    columns, of_kind = "id, kind, popularity", "AND kind = $kind" if kind else ""
    lookups = [
        f"SELECT {columns}, n_words, {word in terms.required} AS is_required FROM words WHERE word = ${name} {of_kind}"
        for name, word in words.items()
    ]
    if terms.prefix:
        words |= {"prefix": terms.prefix, "after": terms.prefix[:-1] + chr(ord(terms.prefix[-1]) + 1)}
        lookups.append(f"""
            SELECT {columns}, min(n_words) AS n_words, true AS is_required FROM words
            WHERE word >= $prefix AND word < $after {of_kind} GROUP BY {columns}""")
    n_required = len(terms.required) + bool(terms.prefix)
    has_enough = f"count_if(is_required) = {n_required}"
    if terms.is_partial:
        has_enough = f"count(*) > {n_required} / 2 OR (count(*) > 1 AND count(n_words) >= max(n_words))"
    query = f"""
        WITH matches AS (
            SELECT {columns}, count(*) AS n_matched, count(n_words) = count(*) AS is_in_name,
                is_in_name AND max(n_words) <= count(*) AND {not terms.is_partial} AS is_exact
            FROM ({" UNION ALL ".join(lookups)}) GROUP BY {columns} HAVING {has_enough}
        )
        SELECT kind, count(*), arg_max(id, (is_exact, n_matched, is_in_name, popularity, -id), {page * PAGE_SIZE:d})
        FROM matches GROUP BY kind
        ORDER BY bool_or(is_exact) DESC, max(n_matched) DESC, kind = 'paper', max(popularity) DESC, kind"""
    pages = {}
    for found_kind, total, ids in index.tuples(query, **words, **({"kind": kind} if kind else {})):
        size = PAGE_SIZE if kind else PAPERS_SHOWN if found_kind == "paper" else OTHERS_SHOWN
        pages[found_kind] = Page(ids[(page - 1) * size :][:size], total, page, size)
    return pages
