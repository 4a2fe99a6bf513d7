"""From references to papers: by identifier, or else among those that share the rarest words."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from etl.link.text import STOP_WORDS, fold
from etl.match.odds import UNLIKE, Paper, log_odds, title_odds
from etl.match.references import Reference

ROWS_AT_ONCE = 500
CANDIDATES = 10
POSTINGS = 30_000
"""A reference's words are looked up, the rarest first, until they have given this many papers; and two at least."""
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
_BY_KEY = "SELECT place, paper_id, scheme FROM keys JOIN paper_keys USING (scheme, key)"
_PAPERS = """
    WITH bylines AS (
        SELECT paper_id, list(name ORDER BY position) AS names
        FROM authorships SEMI JOIN wanted USING (paper_id) JOIN authors USING (author_id)
        WHERE position <= 30 GROUP BY 1
    )
    SELECT paper_id, family_id, title, year, doi, p.kind IS NOT DISTINCT FROM 'preprint', v.name, first_page, names
    FROM papers p SEMI JOIN wanted USING (paper_id) LEFT JOIN venues v USING (venue_id)
        LEFT JOIN bylines USING (paper_id)"""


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
        for reference, found in zip(batch, _candidates(db, batch), strict=True):
            paper, confidence, reason = _chosen(reference, found, least)
            given = reference.text or " ".join(key for _, key in reference.keys)
            own = (paper.title, paper.year, paper.doi) if paper else ()
            yield Match(
                next(rows), reference.id or None, paper and paper.paper_id, confidence, reason, given[:100], *own
            )


def _candidates(db: DuckDBPyConnection, batch: list[Reference]) -> list[list[tuple[Paper, str | None]]]:
    """For each reference, its papers, each with the scheme of the identifier that names it, if one does."""
    asked = [{"place": at, "text": one.text, "year": max(one.years, default=0)} for at, one in enumerate(batch)]
    keys = [{"place": at, "scheme": scheme, "key": key} for at, one in enumerate(batch) for scheme, key in one.keys]
    db.register("asked", pa.Table.from_pylist(asked))
    pairs = db.execute(_BY_WORDS).fetchall()
    if keys:
        pairs += db.register("keys", pa.Table.from_pylist(keys)).execute(_BY_KEY).fetchall()
    db.register("wanted", pa.table({"paper_id": pa.array({paper for _, paper, _ in pairs}, pa.int64())}))
    papers, found = {row[0]: Paper(*row) for row in db.execute(_PAPERS).fetchall()}, defaultdict(list)
    for at, paper, scheme in sorted(pairs, key=lambda pair: (pair[1], pair[2] or "")):
        found[at].append((papers[paper], scheme))
    return [found[at] for at in range(len(batch))]


def _chosen(
    reference: Reference, found: list[tuple[Paper, str | None]], least: float
) -> tuple[Paper | None, float | None, str]:
    """Families compete with each other and with "none of these". An identifier that the words belie is void."""
    if reference.fault or not (reference.text or reference.keys):
        return None, None, f"unreadable: {reference.fault or 'it has no title and no identifier'}"
    odds = {paper.paper_id: log_odds(reference, paper) for paper, _ in found}
    named = [(paper, scheme) for paper, scheme in found if scheme]
    upheld = [(paper, scheme) for paper, scheme in named if not _belies(reference, paper, max(odds.values()))]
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
        return best[0], round(min(confidence, 0.999), 3), f"title{aside}"
    if len(best) > 1 and weights[1] > max(1, weights[0] / 3):
        return None, None, f"ambiguous: {best[0].paper_id} or {best[1].paper_id}{aside}"
    if confidence >= 0.05:
        return None, None, f"doubtful: {best[0].paper_id} has {confidence:.2f}{aside}"
    return None, None, f"not found{aside.replace(';', ':')}"


def _belies(reference: Reference, paper: Paper, best_odds: float) -> bool:
    """A whole reference need not have a title, so it takes another paper that fits it well."""
    if not paper.title or title_odds(reference, paper.title) > UNLIKE:
        return False
    given, own = (set(fold(text).split()) - STOP_WORDS for text in (reference.text, paper.title))
    return best_odds > 3 or (not reference.is_whole and len(given) > 2 and 3 * len(given & own) < len(given))
