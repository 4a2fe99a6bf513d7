"""Reviewers for a submission: the authors of the papers nearest to it, less those with a conflict of interest."""

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from anyascii import anyascii

from oag.graph.lake.layout import Json
from oag.progress import note
from oag.training.inference.neighbours import MOST_NEIGHBOURS, Index, by_query, snapshot_id
from oag.training.inference.networks import Database, opened
from oag.training.inference.options import Row, papers_of, within
from oag.training.inference.predictor import chunks
from oag.training.model.papers import EntityType

SUBMISSIONS_AT_ONCE = 128
PAPERS_COUNTED = 3
NAMES_AT_ONCE = 10_000

_REVIEWERS = f"""
    WITH written AS (
        SELECT query, paper_id, year, least(max(year) OVER (PARTITION BY query, author_id), $this_year) AS latest
        FROM submitters JOIN authorships USING (author_id) JOIN (SELECT paper_id, year FROM papers) USING (paper_id)),
    conflicts AS (
        SELECT query, author_id FROM submitters
        UNION SELECT query, author_id FROM written JOIN authorships USING (paper_id)
        WHERE year IS NULL OR year > latest - $years),
    scored AS (
        SELECT query, author_id, list_sum(max(cosine, {PAPERS_COUNTED})) / {PAPERS_COUNTED} AS score,
            arg_max(paper_id, cosine) AS paper_id
        FROM near JOIN authorships USING (paper_id) ANTI JOIN conflicts USING (query, author_id)
        GROUP BY query, author_id
        QUALIFY row_number() OVER (PARTITION BY query ORDER BY score DESC, author_id) <= $top)
    SELECT query, author_id, name, score, paper_id AS nearest_paper_id, title AS nearest_title
    FROM scored JOIN authors USING (author_id) JOIN papers USING (paper_id) ORDER BY score DESC, author_id
"""


def reviewers(index: Index, papers: Iterable[Row], top: int, years: int) -> Iterator[list[Json]]:
    """A co-author is recent within `years` of the author's last paper, since a snapshot may end long before today."""
    within("top", top, 1, MOST_NEIGHBOURS)
    within("the years of a conflict", years, 0, 200)
    asked = {"top": top, "years": years, "this_year": datetime.date.today().year}
    with opened(index.snapshot) as db:
        for some in chunks(papers, SUBMISSIONS_AT_ONCE):
            # The subject matters, and in a short text the names would outweigh it.
            index.nearest(db, some, MOST_NEIGHBOURS, without=("authors", "affiliations"))
            _find_submitters(db, some)
            yield from by_query(db, _REVIEWERS, len(some), asked)


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", anyascii(name).lower())


def may_be_one(first: list[str], second: list[str]) -> bool:
    """In any order, two words of the names agree, one in full and the other at least as an initial."""
    for word in {word for word in first if len(word) > 1} & set(second):
        ours, theirs = ([*name[: name.index(word)], *name[name.index(word) + 1 :]] for name in (first, second))
        if "".join(ours) == "".join(theirs) or any(a == b or a == b[0] or a[0] == b for a in ours for b in theirs):
            return True
    return False


def _find_submitters(db: Database, papers: Sequence[Row]) -> None:
    """Fill the table `submitters`. A typed name stands for everyone who may bear it, which errs on the safe side."""
    typed = [
        (query, name)
        for query, (row, paper) in enumerate(zip(papers, papers_of(papers), strict=True))
        if snapshot_id(row) is None
        for name in paper.entities[EntityType.AUTHOR]
    ]
    if anonymous := sum(snapshot_id(row) is None for row in papers) - len({query for query, _ in typed}):
        note(f"  {anonymous:,} of these submissions name no author, so no conflict is known for them")
    bearers = people_named(db, {name for _, name in typed})
    for name in sorted(name for name, ids in bearers.items() if not ids):
        note(f"  {name} is not in the snapshot, so no co-author of theirs is known")
    pairs = [(query, one) for query, name in typed for one in bearers[name]]
    db.register("named", pa.table([pa.array([pair[at] for pair in pairs], pa.int64()) for at in (0, 1)], ["q", "id"]))
    db.execute(
        """CREATE OR REPLACE TEMP TABLE submitters AS SELECT q AS query, id AS author_id FROM named
        UNION SELECT query, author_id FROM authorships
        JOIN (SELECT unnest($ids::BIGINT[]) AS paper_id, unnest(range(len($ids::BIGINT[]))) AS query)
            USING (paper_id)""",
        {"ids": list(map(snapshot_id, papers))},
    )


def people_named(db: Database, names: Iterable[str]) -> dict[str, set[int]]:
    """By any spelling in a byline."""
    found: dict[str, set[int]] = {name: set() for name in names}
    by_word: dict[str, list[tuple[str, list[str]]]] = {}
    for name in found:
        for word in {*words_of(name), *re.findall(r"[^\W\d_]+", name.lower())}:
            if len(word) > 1:
                by_word.setdefault(word, []).append((name, words_of(name)))
    if not by_word:
        return found
    cursor = db.execute(
        r"""SELECT DISTINCT word, raw_name, author_id FROM (
            SELECT unnest(list_distinct(regexp_extract_all(lower(raw_name || ' ' || strip_accents(raw_name)), '\pL+')))
                AS word, raw_name, author_id
            FROM (SELECT raw_name, author_id FROM mentions UNION SELECT name, author_id FROM authors))
        WHERE word IN (SELECT unnest(?::TEXT[]))""",
        [list(by_word)],
    )
    while rows := cursor.fetchmany(NAMES_AT_ONCE):
        for word, printed, author_id in rows:
            theirs = words_of(printed)
            for name, ours in by_word[word]:
                if may_be_one(ours, theirs):
                    found[name].add(author_id)
    return found
