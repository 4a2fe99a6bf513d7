"""From references to papers: by identifier, or else among those that share the rarest words or a volume and page."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.graph.duckdb.indexes import IS_TELLING
from oag.query.match.features import Paper, author_features, features, may_be_translation
from oag.query.match.references import Reference
from oag.query.match.scoring import fitted_weights, score

ROWS_AT_ONCE = 500
CANDIDATES = 10
POSTINGS = 30_000
"""A reference's words are looked up, the rarest first, until they have given this many papers; and two at least."""
SURE = 3.0
"""A paper with this score overrules an identifier that names a paper with another title."""
_VOLUME = r"nullif(regexp_extract(p.volume, '\d+'), '')"
_BY_WORDS = f"""
    WITH words AS (SELECT DISTINCT place, year, unnest(words_of(text)) AS word FROM asked),
    uses AS (SELECT word, count(*) AS n FROM title_words SEMI JOIN words USING (word) GROUP BY 1),
    rarest AS (
        SELECT *, ln(2 + (SELECT count(*) FROM papers) / n) AS weight FROM words JOIN uses USING (word)
        WINDOW own AS (PARTITION BY place ORDER BY n, word)
        QUALIFY sum(n) OVER own <= {POSTINGS} OR row_number() OVER own <= 2
    ), shared AS (
        SELECT place, year, paper_id, sum(weight::DECIMAL(9, 3)) AS weight, sum(length(word)) AS letters
        FROM rarest JOIN title_words USING (word) GROUP BY ALL
    ), strong AS (FROM shared QUALIFY 4 * weight >= max(weight) OVER (PARTITION BY place))
    SELECT place, paper_id, NULL FROM strong s JOIN papers p USING (paper_id)
    QUALIFY least(
        row_number() OVER (PARTITION BY place ORDER BY weight DESC, abs(s.year - p.year), paper_id),
        row_number() OVER (
            PARTITION BY place ORDER BY weight * letters / length(title) DESC, abs(s.year - p.year), paper_id
        )
    ) <= {CANDIDATES}"""
_BY_LOCATION = f"""
    WITH there AS (
        SELECT place, paper_id, p.year, venue_id FROM papers p JOIN locations l ON lower(p.first_page) = l.page
        WHERE {_VOLUME} = l.volume
    ), stems AS (SELECT place, year, [word[:3] FOR word IN words_of(venue)] AS given FROM asked)
    SELECT place, paper_id, NULL FROM there t JOIN stems s USING (place) LEFT JOIN venues v USING (venue_id)
    QUALIFY row_number() OVER (
        PARTITION BY place
        ORDER BY list_avg([list_contains(given, word[:3])::INT FOR word IN words_of(v.name) IF {IS_TELLING}]) DESC,
            abs(s.year - t.year), paper_id
    ) <= {CANDIDATES}"""
_BY_KEY = """
    SELECT place, paper_id, scheme FROM keys JOIN paper_keys USING (scheme, key)
    QUALIFY rank = min(rank) OVER (PARTITION BY place, scheme)"""
_PAPERS = f"""
    WITH bylines AS (
        SELECT paper_id, list(name ORDER BY position) AS names
        FROM authorships SEMI JOIN wanted USING (paper_id) JOIN authors USING (author_id)
        WHERE position <= 30 GROUP BY 1
    ), chosen AS (FROM papers SEMI JOIN wanted USING (paper_id)), venue AS (
        SELECT venue_id, list(name ORDER BY name) AS venues
        FROM (SELECT venue_id, name FROM venues UNION SELECT venue_id, name FROM venue_names)
            SEMI JOIN chosen USING (venue_id)
        GROUP BY 1
    )
    SELECT paper_id, family_id, title, year, doi, kind IS NOT DISTINCT FROM 'preprint', venues, {_VOLUME},
        lower(first_page), names
    FROM chosen p LEFT JOIN venue USING (venue_id) LEFT JOIN bylines USING (paper_id)"""


class Match(NamedTuple):
    row: int
    id: str | None
    paper_id: int | None
    confidence: float | None
    reason: str
    """What it was found by, or why it was not."""
    given: str
    title: str | None = None
    year: int | None = None
    doi: str | None = None


def matches(db: DuckDBPyConnection, references: Iterator[Reference], least: float) -> Iterator[Match]:
    rows = count(1)
    while batch := list(islice(references, ROWS_AT_ONCE)):
        for reference, found in zip(batch, candidates(db, batch), strict=True):
            paper, confidence, reason = _chosen(reference, found, least)
            given = reference.text or " ".join(dict(reversed(reference.keys)).values()) or reference.place
            own = (paper.title, paper.year, paper.doi) if paper else ()
            yield Match(
                next(rows), reference.id or None, paper and paper.paper_id, confidence, reason, given[:100], *own
            )


def candidates(db: DuckDBPyConnection, batch: list[Reference]) -> list[list[tuple[Paper, str | None]]]:
    """For each reference, its papers, each with the scheme of the identifier that names it, if one does."""
    asked = [
        {"place": at, "text": one.text, "venue": one.place, "year": max(one.years, default=0)}
        for at, one in enumerate(batch)
    ]
    keys = [
        {"place": at, "rank": rank, "scheme": scheme, "key": key}
        for at, one in enumerate(batch)
        for rank, (scheme, key) in enumerate(one.keys)
    ]
    locations = [
        {"place": at, "volume": volume, "page": page} for at, one in enumerate(batch) for volume, page in one.locations
    ]
    pairs = set()
    for name, rows, query in (
        ("asked", asked, _BY_WORDS),
        ("keys", keys, _BY_KEY),
        ("locations", locations, _BY_LOCATION),
    ):
        if rows:
            pairs.update(db.register(name, pa.Table.from_pylist(rows)).execute(query).fetchall())
    db.register("wanted", pa.table({"paper_id": pa.array({paper for _, paper, _ in pairs}, pa.int64())}))
    papers, found = {row[0]: Paper(*row) for row in db.execute(_PAPERS).fetchall()}, defaultdict(list)
    for at, paper, scheme in sorted(pairs, key=lambda pair: (pair[1], pair[2] or "")):
        found[at].append((papers[paper], scheme))
    return [found[at] for at in range(len(batch))]


def _chosen(
    reference: Reference, found: list[tuple[Paper, str | None]], least: float
) -> tuple[Paper | None, float | None, str]:
    """Families compete with each other and with "none of these". An identifier that the words belie is void."""
    if reference.fault or not (reference.text or reference.keys or reference.locations):
        return None, None, f"unreadable: {reference.fault or 'it has no title and no identifier'}"
    evidence = {paper.paper_id: features(reference, paper) for paper, _ in found}
    odds = {paper_id: score(one, *fitted_weights()) for paper_id, one in evidence.items()}
    has_title = {paper_id for paper_id, one in evidence.items() if one and "no_similar_title" not in one}
    named = [(paper, scheme) for paper, scheme in found if scheme]
    upheld = [
        (paper, scheme)
        for paper, scheme in named
        if paper.paper_id in has_title or odds[paper.paper_id] > 0 or not _belies(reference, paper, max(odds.values()))
    ]
    if len({paper.family_id for paper, _ in upheld}) == 1:
        paper, scheme = min(upheld, key=lambda one: (one[1] != "doi", -odds[one[0].paper_id]))
        return paper, 1.0, scheme
    ranked = sorted((paper for paper, _ in upheld or found), key=lambda one: (-odds[one.paper_id], one.is_preprint))
    best = list({paper.family_id: paper for paper in reversed(ranked)}.values())
    best.sort(key=ranked.index)
    weights = [math.exp(odds[paper.paper_id]) for paper in best]
    confidence = weights[0] / (1 + sum(weights)) if best else 0.0
    aside = f"; its {named[0][1]} is that of {named[0][0].paper_id}" if named and not upheld else ""
    if confidence >= max(least, 0.001):
        found_by = "title" if best[0].paper_id in has_title else "volume and page"
        return best[0], round(min(confidence, 0.999), 3), found_by + aside
    if len(best) > 1 and weights[1] > max(1, weights[0] / 3):
        return None, None, f"ambiguous: {best[0].paper_id} or {best[1].paper_id}{aside}"
    if confidence >= 0.05:
        return None, None, f"doubtful: {best[0].paper_id} has {confidence:.2f}{aside}"
    return None, None, f"not found{aside.replace(';', ':')}"


def _belies(reference: Reference, paper: Paper, best_odds: float) -> bool:
    """Whether a reference without this paper's title is plainly of another.

    A whole reference need not have a title, so that takes another paper that fits it well.
    """
    if not paper.title:
        return False
    if best_odds > SURE:
        return True
    if may_be_translation(reference.text, paper.title) and author_features(reference, paper, set()).get(
        "same_first_author"
    ):
        return False
    given, own = (set(fold(text).split()) - STOP_WORDS for text in (reference.text, paper.title))
    return not reference.is_whole and len(given) > 2 and 3 * len(given & own) < len(given)
