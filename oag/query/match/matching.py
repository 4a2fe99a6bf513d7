"""Match references to papers.

A reference's *candidates* are the papers that have its identifier, its rarest words, or its volume and first page.
An identifier decides unless the title contradicts it. Otherwise the candidates are scored, and the best is chosen.
In the queries, `ref` is the index of a reference in its batch.
"""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.graph.duckdb.indexes import IS_CONTENT_WORD
from oag.query.match.features import Paper, author_features, may_be_translation, pair_features
from oag.query.match.references import Reference
from oag.query.match.scoring import load_weights, score

BATCH_SIZE = 500
MAX_CANDIDATES = 10
"""The number of candidates that each ranking in the queries below gives for a reference."""
MAX_POSTINGS = 30_000
"""A reference's words are looked up, rarest first, until they have given this many papers. At least two are used."""
SURE_SCORE = 3.0
"""A paper with this score overrules an identifier that belongs to a paper with another title."""
_VOLUME = r"nullif(regexp_extract(p.volume, '\d+'), '')"
# Weigh each shared word by its inverse document frequency, and drop papers under a quarter of the best total. Take the
# top papers by that total, and also by the total scaled by the share of their title that the words cover.
_BY_WORDS = f"""
    WITH words AS (SELECT DISTINCT ref, year, unnest(words_of(text)) AS word FROM refs),
    uses AS (SELECT word, count(*) AS n FROM title_words SEMI JOIN words USING (word) GROUP BY 1),
    rarest AS (
        SELECT *, ln(2 + (SELECT count(*) FROM papers) / n) AS weight FROM words JOIN uses USING (word)
        WINDOW by_rarity AS (PARTITION BY ref ORDER BY n, word)
        QUALIFY sum(n) OVER by_rarity <= {MAX_POSTINGS} OR row_number() OVER by_rarity <= 2
    ), shared AS (
        SELECT ref, year, paper_id, sum(weight::DECIMAL(9, 3)) AS weight, sum(length(word)) AS letters
        FROM rarest JOIN title_words USING (word) GROUP BY ALL
    ), strong AS (FROM shared QUALIFY 4 * weight >= max(weight) OVER (PARTITION BY ref))
    SELECT ref, paper_id, NULL FROM strong s JOIN papers p USING (paper_id)
    QUALIFY least(
        row_number() OVER (PARTITION BY ref ORDER BY weight DESC, abs(s.year - p.year), paper_id),
        row_number() OVER (
            PARTITION BY ref ORDER BY weight * letters / length(title) DESC, abs(s.year - p.year), paper_id
        )
    ) <= {MAX_CANDIDATES}"""
# Among the papers with the volume and page, prefer those whose venue's words start like words of the reference.
_BY_VOLUME_AND_PAGE = f"""
    WITH same_page AS (
        SELECT ref, paper_id, p.year, venue_id FROM papers p JOIN pages ON lower(p.first_page) = pages.page
        WHERE {_VOLUME} = pages.volume
    ), ref_stems AS (SELECT ref, year, [word[:3] FOR word IN words_of(venue)] AS stems FROM refs)
    SELECT ref, paper_id, NULL FROM same_page p JOIN ref_stems r USING (ref) LEFT JOIN venues v USING (venue_id)
    QUALIFY row_number() OVER (
        PARTITION BY ref
        ORDER BY list_avg([list_contains(stems, word[:3])::INT FOR word IN words_of(v.name) IF {IS_CONTENT_WORD}]) DESC,
            abs(r.year - p.year), paper_id
    ) <= {MAX_CANDIDATES}"""
# For each scheme, use the reference's first identifier that any paper has.
_BY_KEY = """
    SELECT ref, paper_id, scheme FROM keys JOIN paper_keys USING (scheme, key)
    QUALIFY rank = min(rank) OVER (PARTITION BY ref, scheme)"""
# The fields of `Paper`, for the ids in `wanted`.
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
Candidate = tuple[Paper, str | None]
"""A paper, and the scheme of the identifier that it was found by, if any."""


class Match(NamedTuple):
    """One row of the output of `oag match`. The field names are its column names."""

    row: int
    id: str | None
    paper_id: int | None
    confidence: float | None
    reason: str
    """How the paper was found, or why none was."""
    given: str
    """The start of the reference."""
    title: str | None = None
    year: int | None = None
    doi: str | None = None


def match_references(db: DuckDBPyConnection, references: Iterator[Reference], min_confidence: float) -> Iterator[Match]:
    """Yield a `Match` for each reference, in order: the snapshot's paper that it cites, or why none was found."""
    rows = count(1)
    while batch := list(islice(references, BATCH_SIZE)):
        for reference, candidates in zip(batch, find_candidates(db, batch), strict=True):
            paper, confidence, reason = _choose_paper(reference, candidates, min_confidence)
            text = reference.text or " ".join(dict(reversed(reference.keys)).values()) or reference.venue_text
            paper_id, details = (paper.paper_id, (paper.title, paper.year, paper.doi)) if paper else (None, ())
            yield Match(next(rows), reference.id or None, paper_id, confidence, reason, text[:100], *details)


def find_candidates(db: DuckDBPyConnection, batch: list[Reference]) -> list[list[Candidate]]:
    """Find the papers that each reference may mean, by title words, by identifier, and by volume and first page.

    Each reference gets a list of (paper, scheme) in order of id. The scheme, such as `doi`, is None unless an
    identifier found the paper. A paper that was found in both ways occurs twice.
    """
    refs, keys, pages = list[dict](), list[dict](), list[dict]()
    for i, ref in enumerate(batch):
        refs.append({"ref": i, "text": ref.text, "venue": ref.venue_text, "year": max(ref.years, default=0)})
        keys += [{"ref": i, "rank": rank, "scheme": scheme, "key": key} for rank, (scheme, key) in enumerate(ref.keys)]
        pages += [{"ref": i, "volume": volume, "page": page} for volume, page in ref.volume_pages]
    hits = set()
    searches = ("refs", refs, _BY_WORDS), ("keys", keys, _BY_KEY), ("pages", pages, _BY_VOLUME_AND_PAGE)
    for name, rows, query in searches:
        if rows:
            hits.update(db.register(name, pa.Table.from_pylist(rows)).execute(query).fetchall())
    db.register("wanted", pa.table({"paper_id": pa.array({paper_id for _, paper_id, _ in hits}, pa.int64())}))
    papers = {row[0]: Paper(*row) for row in db.execute(_PAPERS).fetchall()}
    candidates: list[list[Candidate]] = [[] for _ in batch]
    for i, paper_id, scheme in sorted(hits, key=lambda hit: (hit[1], hit[2] or "")):
        candidates[i].append((papers[paper_id], scheme))
    return candidates


def _choose_paper(
    reference: Reference, candidates: list[Candidate], min_confidence: float
) -> tuple[Paper | None, float | None, str]:
    """Choose the candidate that the reference means. Return (paper, confidence, reason), or (None, None, reason).

    The confidence is a softmax over the best paper of each family and "none of these", which has a score of 0.
    """
    if reference.error or not (reference.text or reference.keys or reference.volume_pages):
        return None, None, f"unreadable: {reference.error or 'it has no title and no identifier'}"
    features = {paper.paper_id: pair_features(reference, paper) for paper, _ in candidates}
    scores = {paper_id: score(values, *load_weights()) for paper_id, values in features.items()}
    has_title = {paper_id for paper_id, values in features.items() if values and "no_similar_title" not in values}
    by_id = [(paper, scheme) for paper, scheme in candidates if scheme]
    # The papers that an identifier found, and that the rest of the reference does not contradict.
    trusted = [
        (paper, scheme)
        for paper, scheme in by_id
        if paper.paper_id in has_title or scores[paper.paper_id] > 0 or not _contradicts(reference, paper, scores)
    ]
    if len({paper.family_id for paper, _ in trusted}) == 1:
        paper, scheme = min(trusted, key=lambda pair: (pair[1] != "doi", -scores[pair[0].paper_id]))
        return paper, 1.0, scheme
    # Otherwise choose by score. A published version wins a tie with its preprint.
    best_of_family: dict[int, Paper] = {}
    for paper, _ in sorted(trusted or candidates, key=lambda pair: (-scores[pair[0].paper_id], pair[0].is_preprint)):
        best_of_family.setdefault(paper.family_id, paper)
    best = list(best_of_family.values())
    odds = [math.exp(scores[paper.paper_id]) for paper in best]
    confidence = odds[0] / (1 + sum(odds)) if best else 0.0
    remark = f"; its {by_id[0][1]} is that of {by_id[0][0].paper_id}" if by_id and not trusted else ""
    if confidence >= max(min_confidence, 0.001):
        found_by = "title" if best[0].paper_id in has_title else "volume and page"
        return best[0], round(min(confidence, 0.999), 3), found_by + remark
    if len(best) > 1 and odds[1] > max(1, odds[0] / 3):
        return None, None, f"ambiguous: {best[0].paper_id} or {best[1].paper_id}{remark}"
    if confidence >= 0.05:
        return None, None, f"doubtful: {best[0].paper_id} has {confidence:.2f}{remark}"
    return None, None, f"not found{remark.replace(';', ':')}"


def _contradicts(reference: Reference, paper: Paper, scores: dict[int, float]) -> bool:
    """Whether a reference that has this paper's identifier, but not its title, clearly means another paper.

    Free text need not include a title, so it contradicts the identifier only if another paper fits it well.
    """
    if not paper.title:
        return False
    if max(scores.values()) > SURE_SCORE:
        return True
    same_first_author = author_features(reference, paper, set()).get("same_first_author")
    if reference.is_free_text or (same_first_author and may_be_translation(reference.text, paper.title)):
        return False
    cited, actual = (set(fold(text).split()) - STOP_WORDS for text in (reference.text, paper.title))
    return len(cited) > 2 and 3 * len(cited & actual) < len(cited)
