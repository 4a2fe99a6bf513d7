"""Suggest reviewers for a submission: the authors of the nearest papers, except those with a conflict of interest."""

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import pyarrow as pa
from anyascii import anyascii

from oag.errors import InputError
from oag.graph.duckdb.text import unaccented
from oag.graph.lake.layout import Json
from oag.progress import info
from oag.training.inference.assignment import assign_reviewers
from oag.training.inference.neighbours import MAX_NEIGHBOURS, PaperSearch, rows_by_query, snapshot_id
from oag.training.inference.options import Row, check_range, parse_papers
from oag.training.inference.predictor import chunks
from oag.training.inference.snapshots import Database, open_snapshot
from oag.training.model.papers import EntityType

SUBMISSIONS_PER_SEARCH = 128
MAX_ASSIGNED_SUBMISSIONS = 20_000
SPARE_CANDIDATES = 50
"""Under a load limit, a submission's reviewers are chosen from this many more candidates than it needs."""
PAPERS_PER_SCORE = 3
"""An author's score is the sum of this many of their best cosines, divided by this number."""
NAMES_PER_FETCH = 10_000

_REVIEWERS = f"""
    WITH submitter_papers AS (
        SELECT query, paper_id, year, least(max(year) OVER (PARTITION BY query, author_id), $this_year) AS latest
        FROM submitters JOIN authorships USING (author_id) JOIN (SELECT paper_id, year FROM papers) USING (paper_id)),
    conflicts AS (
        SELECT query, author_id FROM submitters
        UNION SELECT query, author_id FROM submitter_papers JOIN authorships USING (paper_id)
        WHERE year IS NULL OR year > latest - $years),
    scored AS (
        SELECT query, author_id, list_sum(max(cosine, {PAPERS_PER_SCORE})) / {PAPERS_PER_SCORE} AS score,
            arg_max(paper_id, cosine) AS paper_id
        FROM neighbours JOIN authorships USING (paper_id) ANTI JOIN conflicts USING (query, author_id)
        GROUP BY query, author_id
        QUALIFY row_number() OVER (PARTITION BY query ORDER BY score DESC, author_id) <= $top)
    SELECT query, author_id, name, score, paper_id AS nearest_paper_id, title AS nearest_title
    FROM scored JOIN authors USING (author_id) JOIN papers USING (paper_id) ORDER BY score DESC, author_id
"""


def find_reviewers(
    index: PaperSearch, papers: Iterable[Row], top: int, years: int, max_load: int | None = None
) -> Iterable[list[Json]]:
    """Return the `top` reviewers for each paper. With `max_load`, no reviewer gets more than that many papers."""
    check_range("top", top, 1, MAX_NEIGHBOURS)
    check_range("the number of conflict years", years, 0, 200)
    if max_load is None:
        return _best_reviewers(index, papers, top, years)
    check_range("the maximum load", max_load, 1)
    if len(papers := list(islice(papers, MAX_ASSIGNED_SUBMISSIONS + 1))) > MAX_ASSIGNED_SUBMISSIONS:
        raise InputError(f"reviewers can be assigned to at most {MAX_ASSIGNED_SUBMISSIONS:,} submissions at once")
    assigned = assign_reviewers(list(_best_reviewers(index, papers, top + SPARE_CANDIDATES, years)), top, max_load)
    if short := sum(len(reviewers) < top for reviewers in assigned):
        info(f"  {short:,} submissions have fewer than {top} reviewers, since their other candidates are at the limit")
    return assigned


def _best_reviewers(index: PaperSearch, papers: Iterable[Row], top: int, years: int) -> Iterator[list[Json]]:
    """Yield the `top` reviewers for each paper.

    A co-author has a conflict if they wrote with a submitter within `years` of that submitter's last paper. The period
    is not counted from today, because a snapshot may end long before today.
    """
    parameters = {"top": top, "years": years, "this_year": datetime.date.today().year}
    with open_snapshot(index.snapshot) as db:
        for chunk in chunks(papers, SUBMISSIONS_PER_SEARCH):
            # Match on the subject. In a short text, the names would outweigh it.
            index.find_neighbours(db, chunk, MAX_NEIGHBOURS, without=("authors", "affiliations"))
            _find_submitters(db, chunk)
            yield from rows_by_query(db, _REVIEWERS, len(chunk), parameters)


def split_name(name: str) -> list[str]:
    """Split a name into lower-case ASCII words."""
    return re.findall(r"[a-z]+", anyascii(name).lower())


def may_be_same_person(first: list[str], second: list[str]) -> bool:
    """Return whether two names, as lists of words in any order, could belong to one person.

    They must share a whole word. The rest must be equal when joined, or one word must equal another or its initial.
    """
    for word in {word for word in first if len(word) > 1} & set(second):
        # The two names without the word that they share.
        left, right = ([*name[: name.index(word)], *name[name.index(word) + 1 :]] for name in (first, second))
        if "".join(left) == "".join(right) or any(a == b or a == b[0] or a[0] == b for a in left for b in right):
            return True
    return False


def _find_submitters(db: Database, papers: Sequence[Row]) -> None:
    """Create the table `submitters`, with the authors of each query paper.

    A snapshot's paper has known authors. In any other paper, to be safe, a name stands for everyone who may have it.
    """
    bylines = dict(enumerate(paper.entities[EntityType.AUTHOR] for paper in parse_papers(papers)))
    bylines = {query: names for query, names in bylines.items() if snapshot_id(papers[query]) is None}
    if anonymous := sum(not names for names in bylines.values()):
        info(f"  {anonymous:,} of these submissions name no author, so their conflicts cannot be checked")
    ids = find_authors(db, {name for names in bylines.values() for name in names})
    for name in sorted(name for name in ids if not ids[name]):
        info(f"  {name} is not in the snapshot, so their co-authors cannot be excluded")
    rows = [{"query": query, "author_id": i} for query, names in bylines.items() for name in names for i in ids[name]]
    db.register("by_name", pa.Table.from_pylist(rows, pa.schema({"query": pa.int64(), "author_id": pa.int64()})))
    sql = """CREATE OR REPLACE TEMP TABLE submitters AS SELECT query, author_id FROM by_name
        UNION SELECT query, author_id FROM authorships
        JOIN (SELECT unnest($ids::BIGINT[]) AS paper_id, unnest(range(len($ids::BIGINT[]))) AS query)
            USING (paper_id)"""
    db.execute(sql, {"ids": list(map(snapshot_id, papers))})


def find_authors(db: Database, names: Iterable[str]) -> dict[str, set[int]]:
    """Map each name to the ids of the authors who may have it, by their canonical name or any raw spelling."""
    author_ids: dict[str, set[int]] = {name: set() for name in names}
    by_word: dict[str, list[tuple[str, list[str]]]] = {}  # The names that have each word, each with all its words.
    for name in author_ids:
        for word in {*split_name(name), *re.findall(r"[^\W\d_]+", name.lower())}:
            if len(word) > 1:
                by_word.setdefault(word, []).append((name, split_name(name)))
    if not by_word:
        return author_ids
    # Fetch the spellings that share a word with one of the names, with or without accents.
    sql = rf"""SELECT DISTINCT word, raw_name, author_id FROM (
            SELECT raw_name, author_id, unnest(list_distinct(
                regexp_extract_all(lower(raw_name) || ' ' || {unaccented("raw_name")}, '\pL+'))) AS word
            FROM (SELECT raw_name, author_id FROM mentions UNION SELECT name, author_id FROM authors))
        WHERE word IN (SELECT unnest(?::TEXT[]))"""
    cursor = db.execute(sql, [list(by_word)])
    while rows := cursor.fetchmany(NAMES_PER_FETCH):
        for word, spelling, author_id in rows:
            spelling_words = split_name(spelling)
            for name, name_words in by_word[word]:
                if may_be_same_person(name_words, spelling_words):
                    author_ids[name].add(author_id)
    return author_ids
