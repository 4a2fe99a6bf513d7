"""Choose the canonical value of each column of a paper from its records, and note which record gave it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from oag.etl.kernels.arrays import Array, factorize, pairs_within_groups
from oag.etl.kernels.columns import build_lists, index_in_run, is_run_start, to_mask
from oag.etl.link.papers.notices import RETRACTED
from oag.etl.merge.spelling import is_mixed_case, is_well_encoded, letters_only, matches, remove_matches
from oag.graph.arrow_sql import columns_of, query, with_columns
from oag.graph.spark.kernels import map_groups

MAX_RECORDS_PER_SOURCE = 8
"""Only this many of a source's records of one paper are candidates, which bounds the work on a huge cluster."""
_SUBTITLE = r"(?:[:：]|[?.!]\s|\s[-–]+\s|—).*"
_TRUNCATED = r"(?:\.\.\.|…)\W*$"
PAGES = ("first_page", "last_page")


@dataclass(frozen=True)
class Rule:
    """How one column's value is chosen. The fields are DuckDB expressions.

    The criteria apply in this order: trust, votes for the vote key, preferences, votes for the exact value, and
    `merge.precedence`. The vote key and the preferences may use only the column itself.
    """

    trust: str = "0"
    """A value of higher trust wins however many sources give another."""
    vote_key: str | None = None
    """Values with the same key vote together, and each source has one vote. By default the key is the value."""
    preferences: tuple[str, ...] = ()
    """What makes one of the values with the winning key better than another, most important first."""


_CANDIDATE_VALUES = {
    "keywords": "IF(len(keywords) > 0, keywords, NULL)",
    "has_own_year": "year IS NOT NULL",
    "year": "coalesce(year, year(date))::INT",
    # Most sources call a dataset or a thesis an article, or nothing.
    "kind": """CASE
        WHEN corrects IS NOT NULL THEN 'erratum'
        WHEN is_preprint AND coalesce(kind, '') NOT IN ('dataset', 'thesis') THEN 'preprint'
        ELSE kind
    END""",
    "retracted": f"IF({matches('title', RETRACTED)} AND kind IS DISTINCT FROM 'erratum', true, retracted)",
    # The first and last page are chosen together.
    "pages": "IF(coalesce(first_page, last_page) IS NULL, NULL, key_of((first_page, last_page)))",
}
"""SQL for the columns that are derived or cleaned before the choice."""
RULES = {
    "title": Rule(
        # A title that a source cut at the colon votes with the whole title, which is then preferred.
        vote_key=letters_only(remove_matches("title", _SUBTITLE)),
        preferences=(
            f"NOT {matches('title', _TRUNCATED)}",
            matches("title", _SUBTITLE + r"[\p{L}\p{N}]"),
            is_well_encoded("title"),
            is_mixed_case("title"),
        ),
    ),
    "abstract": Rule(vote_key=f"{letters_only('abstract[:100]')}[:30]", preferences=("length(abstract)",)),
    "keywords": Rule(trust="len(keywords)"),
    "year": Rule(trust="has_own_year"),
    # MAG writes 1 January where it knows only the year.
    "date": Rule(trust="dayofyear(date) > 1", vote_key="date_trunc('month', date)", preferences=("day(date) > 1",)),
    # ACM's 10.5555 numbers look like DOIs but are not registered. 10.48550 is arXiv's copy of the paper.
    "doi": Rule(trust="CASE WHEN doi LIKE '10.5555/%' THEN 0 WHEN doi LIKE '10.48550/%' THEN 1 ELSE 2 END"),
    "kind": Rule(trust="kind != 'other'"),
    "retracted": Rule(trust="retracted"),
    # A source that knows of an open copy outweighs those that do not.
    "is_open_access": Rule(trust="is_open_access"),
    "open_access_status": Rule(),
    # A named licence is better than OpenAlex's `other-oa` and the like, or than a link to a publisher's terms.
    "license": Rule(trust=matches("license", "^(cc|public-domain)")),
    "publisher": Rule(vote_key=letters_only("publisher"), preferences=(is_mixed_case("publisher"),)),
    "pages": Rule(vote_key="first_page", preferences=("first_page IS NOT NULL", "last_page IS NOT NULL")),
    **{name: Rule() for name in ("language", "pmid", "arxiv_id", "volume", "issue", "venue_id")},
    **{name: Rule() for name in ("pmcid", "retraction_date", "url", "open_access_url")},
}
"""The rule of each column. The date and the status of access come after the values that they must agree with."""
_AGREEMENTS = {
    "date": ("year", pc.year),
    "open_access_status": ("is_open_access", lambda status: pc.not_equal(status, "closed")),
}
"""For a column, another column and the function that gives the value which that one must have."""
VALUE_COLUMNS = (*(name for name in RULES if name not in ("pages", "venue_id")), *PAGES)
"""The columns of a parsed record from which values are chosen."""


def canonical_values(records: DataFrame, precedence: Sequence[str]) -> DataFrame:
    """Return each paper's chosen values, with its family, split, `n_citations` and the values' `provenance`.

    `records` has the `VALUE_COLUMNS`, and `source`, `source_id`, `paper_id`, `family_id`, `split`, `venue_id`,
    `n_citations` (the paper's), `corrects` and `is_preprint`.
    """
    return map_groups(records, "paper_id", partial(_choose_values, precedence))


def _choose_values(precedence: Sequence[str], records: pa.Table) -> pa.Table:
    """Choose each paper's title, year and other values from all its records, noting which gave each."""
    candidates = _rank_records(with_columns(records, **_CANDIDATE_VALUES), precedence)
    paper = np.cumsum(is_run_start(candidates["paper_id"].to_numpy())) - 1  # Numbers the papers from 0.
    # `winners` has, for each column and paper, the row of the record whose value is chosen.
    election, winners = _Election(candidates, paper), dict[str, pa.Array]()
    for name, rule in RULES.items():
        is_eligible = to_mask(candidates[name].is_valid())
        if name in _AGREEMENTS:
            other, implied = _AGREEMENTS[name]
            chosen = candidates[other].take(winners[other]).take(paper)
            is_eligible &= to_mask(pc.equal(implied(candidates[name]), chosen))
        winners |= dict.fromkeys(PAGES if name == "pages" else (name,), election.winners(name, rule, is_eligible))
    names = sorted(winners)
    values = {name: candidates[name].take(winners[name]) for name in names}
    # The provenance lists, for each record, the columns whose values were taken from it.
    is_chosen = np.zeros((len(candidates), len(names)), bool)
    for index, name in enumerate(names):
        is_chosen[winners[name].filter(to_mask(values[name].is_valid())).to_numpy(), index] = True
    row, column = np.nonzero(is_chosen)
    column_names = build_lists(row, pa.array(names).take(column), len(candidates))
    entries = candidates.select(["source", "source_id"]).append_column("columns", column_names)
    used = np.flatnonzero(is_chosen.any(axis=1))
    papers = candidates.select(["paper_id", "family_id", "split", "n_citations"]).filter(is_run_start(paper))
    provenance = build_lists(paper[used], entries.take(used).to_struct_array().combine_chunks(), len(papers))
    return pa.table(columns_of(papers) | values | {"provenance": provenance})


def _rank_records(candidates: pa.Table, precedence: Sequence[str]) -> pa.Table:
    """Sort the records by paper, then by their source's precedence, then with the most values first.

    At most `MAX_RECORDS_PER_SOURCE` are kept of each paper and source.
    """
    value_count = sum(to_mask(candidates[name].is_valid()).astype(np.int8) for name in RULES)
    order = candidates.select(["paper_id", "source", "retracted", "source_id"])
    order = order.append_column("value_count", [value_count]).append_column("row", [np.arange(len(candidates))])
    source_rank = pc.index_in(order["source"], pa.array(precedence, pa.string())).fill_null(len(precedence))
    ranked = query(
        'SELECT "row", key_of((paper_id, source)) AS paper_source FROM candidates '
        "ORDER BY paper_id, source_rank, source, retracted DESC, value_count DESC, source_id",
        candidates=order.append_column("source_rank", source_rank),
    )
    rank_in_source = index_in_run(ranked["paper_source"].to_numpy())
    return candidates.take(ranked["row"].filter(rank_in_source < MAX_RECORDS_PER_SOURCE))


class _Election:
    """Chooses one record for each paper and column, by a vote among the sources as `Rule` describes.

    `paper` is sorted, and numbers each candidate's paper from 0.
    """

    def __init__(self, candidates: pa.Table, paper: Array) -> None:
        self.candidates, self.paper = candidates, paper
        self.starts = np.flatnonzero(is_run_start(paper))
        self.source_bit = 1 << factorize(candidates["source"]).astype(np.int64)  # One bit for each source.

    def winners(self, name: str, rule: Rule, is_eligible: Array) -> pa.Array:
        """Return, for each paper, the row whose value is chosen for the column, or null. The first row wins a tie."""
        if not is_eligible.any():
            return pa.nulls(len(self.starts), pa.int64())
        keyed = query(f"SELECT key_of({name}), coalesce(({rule.trust})::INT, 0) FROM t", t=self.candidates)
        value, trust = (column.to_numpy() for column in keyed.columns)
        is_leading = self._keep_best(is_eligible, trust, self.paper)
        # A vote is needed only for the papers whose most trusted values differ.
        differs = is_leading & ~self._keep_best(is_leading, value, self.paper)
        rows = np.flatnonzero(np.isin(self.paper, self.paper[differs]) & to_mask(self.candidates[name].is_valid()))
        if len(rows):
            expressions = [f"key_of({rule.vote_key or name})", *(f"({test})::INT" for test in rule.preferences)]
            contested = self.candidates.select(PAGES if name == "pages" else [name]).take(rows)
            scores = query(f"SELECT {', '.join(expressions)} FROM candidates", candidates=contested)
            vote_key, *preferences = (column.to_numpy() for column in scores.columns)
            for score in (self._count_votes(rows, vote_key), *preferences, self._count_votes(rows, value[rows])):
                is_leading[rows] = self._keep_best(is_leading[rows], score, self.paper[rows])
        first = np.flatnonzero(is_leading)
        first = first[is_run_start(self.paper[first])]
        winner = np.full(len(self.starts), -1)
        winner[self.paper[first]] = first
        return pa.array(winner, mask=winner < 0)

    def _keep_best(self, is_leading: Array, score: Array, paper: Array) -> Array:
        """Narrow the mask `is_leading` to the rows that have the highest score of their paper."""
        top = np.full(len(self.starts), -1, np.int64)
        np.maximum.at(top, paper[is_leading], score[is_leading].astype(np.int64))
        return np.asarray(is_leading & (score == top[paper]))

    def _count_votes(self, rows: Array, keys: Array) -> Array:
        """Count, for each of `rows`, the distinct sources that give its paper the same key."""
        left, right = pairs_within_groups(self.paper[rows])
        agree, voters = keys[left] == keys[right], self.source_bit[rows]
        for side, other in ((left, right), (right, left)):
            np.bitwise_or.at(voters, side[agree], self.source_bit[rows[other[agree]]])
        return np.asarray(np.bitwise_count(voters))


def provenance_table(values: DataFrame) -> DataFrame:
    """Return one row for each record that gave a paper at least one value."""
    return values.selectExpr("paper_id", "inline(provenance)")
