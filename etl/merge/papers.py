"""The surviving value of each column of a paper, and the record that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, codes, pairs_within
from oag.etl.kernels.columns import as_lists, begins, holds, places
from oag.etl.link.papers.notices import RETRACTED
from oag.etl.merge.text import has, is_cased, is_intact, letters, without
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, columns_of, query, with_columns

RECORDS_HEARD = 8
"""How many of one source's records of a paper compete, the fullest first. This bounds the work on a huge cluster."""
_SUBTITLE = r"(?:[:：]|[?.!]\s|\s[-–]+\s|—).*"
_CUT_SHORT = r"(?:\.\.\.|…)\W*$"
PAGES = ("first_page", "last_page")
_AS_GIVEN = ("language", "pmid", "arxiv_id", "volume", "issue")
READ = ("title", "abstract", "keywords", "year", "date", "doi", "kind", "retracted", "publisher", *PAGES, *_AS_GIVEN)
"""The columns of a record that compete."""


@dataclass(frozen=True)
class Rule:
    """How a record's value competes, in SQL. Tests apply in the order below, then exact agreement, then precedence."""

    trust: str = "0"
    """A value of higher trust wins however many sources give another."""
    gist: str | None = None
    """Values with the same gist agree, and the gist that most sources give wins. By default, the value."""
    merits: tuple[str, ...] = ()
    """Among those, what makes one more complete. These and the gist follow from the value alone."""


_OFFERED = {
    "keywords": "IF(len(keywords) > 0, keywords, NULL)",
    "is_dated": "piece.year IS NOT NULL",
    "year": "coalesce(piece.year, year(date))::INT",
    # Most sources call a dataset or a thesis an article, or nothing.
    "kind": """CASE
        WHEN corrects IS NOT NULL THEN 'erratum'
        WHEN is_preprint AND coalesce(kind, '') NOT IN ('dataset', 'thesis') THEN 'preprint'
        ELSE kind
    END""",
    "retracted": f"IF({has('title', RETRACTED)} AND piece.kind IS DISTINCT FROM 'erratum', true, retracted)",
    "pages": "IF(coalesce(first_page, last_page) IS NULL, NULL, key_of((first_page, last_page)))",
}
RULES = {
    "title": Rule(
        # A title that a source cut at the colon agrees with the whole one, and then loses to it.
        gist=letters(without("title", _SUBTITLE)),
        merits=(
            f"NOT {has('title', _CUT_SHORT)}",
            has("title", _SUBTITLE + r"[\p{L}\p{N}]"),
            is_intact("title"),
            is_cased("title"),
        ),
    ),
    "abstract": Rule(gist=f"{letters('abstract[:100]')}[:30]", merits=("length(abstract)",)),
    "keywords": Rule(trust="len(keywords)"),
    "year": Rule(trust="is_dated"),
    # MAG writes 1 January where it knows only the year.
    "date": Rule(trust="dayofyear(date) > 1", gist="date_trunc('month', date)", merits=("day(date) > 1",)),
    # ACM's 10.5555 numbers look like DOIs but are not registered. 10.48550 is arXiv's copy of the paper.
    "doi": Rule(trust="CASE WHEN doi LIKE '10.5555/%' THEN 0 WHEN doi LIKE '10.48550/%' THEN 1 ELSE 2 END"),
    "kind": Rule(trust="kind != 'other'"),
    "retracted": Rule(trust="retracted"),
    "publisher": Rule(gist=letters("publisher"), merits=(is_cased("publisher"),)),
    "pages": Rule(gist="first_page", merits=("first_page IS NOT NULL", "last_page IS NOT NULL")),
    **{name: Rule() for name in (*_AS_GIVEN, "venue_id")},
}
"""The year comes before the date, which must lie in it."""


def surviving_values(records: Flow, precedence: Sequence[str]) -> Flow:
    """Each paper's values, family, split and `provenance`.

    Records have `READ`, their `source` and `source_id`, `paper_id`, `family_id`, `split`, `venue_id`, `corrects` and
    `is_preprint`.
    """
    return records.by("paper_id").map(partial(_chosen, precedence))


def _chosen(precedence: Sequence[str], records: pa.Table) -> pa.Table:
    offers = _heard(with_columns(records, **_OFFERED), precedence)
    paper = np.cumsum(begins(offers["paper_id"].to_numpy())) - 1
    contest, chosen = _Contest(offers, paper), dict[str, pa.Array]()
    for name, rule in RULES.items():
        is_eligible = holds(offers[name].is_valid())
        if name == "date":
            is_eligible &= holds(pc.equal(pc.year(offers["date"]), offers["year"].take(chosen["year"]).take(paper)))
        chosen |= dict.fromkeys(PAGES if name == "pages" else (name,), contest.winners(name, rule, is_eligible))
    names = sorted(chosen)
    values = {name: offers[name].take(chosen[name]) for name in names}
    gave = np.zeros((len(offers), len(names)), bool)
    for at, name in enumerate(names):
        gave[chosen[name].filter(holds(values[name].is_valid())).to_numpy(), at] = True
    row, column = np.nonzero(gave)
    given = offers.select(["source", "source_id"]).append_column(
        "columns", as_lists(row, pa.array(names).take(column), len(offers))
    )
    givers = np.flatnonzero(gave.any(axis=1))
    papers = offers.select(["paper_id", "family_id", "split"]).filter(begins(paper))
    provenance = as_lists(paper[givers], given.take(givers).to_struct_array().combine_chunks(), len(papers))
    return pa.table(columns_of(papers) | values | {"provenance": provenance})


def _heard(offers: pa.Table, precedence: Sequence[str]) -> pa.Table:
    """By paper, then by precedence, then the fullest first."""
    fullness = sum(holds(offers[name].is_valid()).astype(np.int8) for name in RULES)
    order = offers.select(["paper_id", "source", "retracted", "source_id"])
    order = order.append_column("fullness", [fullness]).append_column("row", [np.arange(len(offers))])
    place = pc.index_in(order["source"], pa.array(precedence, pa.string())).fill_null(len(precedence))
    ranked = query(
        'SELECT "row", key_of((paper_id, source)) AS queue FROM offers '
        "ORDER BY paper_id, place, source, retracted DESC, fullness DESC, source_id",
        offers=order.append_column("place", place),
    )
    return offers.take(ranked["row"].filter(places(ranked["queue"].to_numpy()) < RECORDS_HEARD))


class _Contest:
    """Among offers that are sorted by `paper`, a number from 0. A source votes once."""

    def __init__(self, offers: pa.Table, paper: Array) -> None:
        self.offers, self.paper = offers, paper
        self.starts = np.flatnonzero(begins(paper))
        self.source = 1 << codes(offers["source"]).astype(np.int64)

    def winners(self, name: str, rule: Rule, is_eligible: Array) -> pa.Array:
        """For each paper, the row whose value survives, or null."""
        found = query(f"SELECT key_of({name}), coalesce(({rule.trust})::INT, 0) FROM offers", offers=self.offers)
        value, trust = (column.to_numpy() for column in found.columns)
        alive = self._best(is_eligible, trust, self.paper)
        # Only where the most trusted values differ is there anything to judge.
        differs = alive & ~self._best(alive, value, self.paper)
        rows = np.flatnonzero(np.isin(self.paper, self.paper[differs]) & holds(self.offers[name].is_valid()))
        if len(rows):
            asked = [f"key_of({rule.gist or name})", *(f"({merit})::INT" for merit in rule.merits)]
            needed = self.offers.select(PAGES if name == "pages" else [name]).take(rows)
            gist, *merits = (one.to_numpy() for one in query(f"SELECT {', '.join(asked)} FROM t", t=needed).columns)
            for merit in (self._votes(rows, gist), *merits, self._votes(rows, value[rows])):
                alive[rows] = self._best(alive[rows], merit, self.paper[rows])
        first = np.flatnonzero(alive)
        first = first[begins(self.paper[first])]
        winner = np.full(len(self.starts), -1)
        winner[self.paper[first]] = first
        return pa.array(winner, mask=winner < 0)

    def _best(self, alive: Array, merit: Array, paper: Array) -> Array:
        top = np.full(len(self.starts), -1, np.int64)
        np.maximum.at(top, paper[alive], merit[alive].astype(np.int64))
        return np.asarray(alive & (merit == top[paper]))

    def _votes(self, rows: Array, said: Array) -> Array:
        left, right = pairs_within(self.paper[rows])
        agree, voters = said[left] == said[right], self.source[rows]
        for one, other in ((left, right), (right, left)):
            np.bitwise_or.at(voters, one[agree], self.source[rows[other[agree]]])
        return np.asarray(np.bitwise_count(voters))


def papers(values: Stored, citations: Stored) -> Flow:
    cited = citations.select("cited_id").sql("SELECT cited_id AS paper_id, count(*) AS n FROM piece GROUP BY ALL")
    return meet("paper_id", values=values.drop("provenance"), cited=cited).map(_with_citations)


def _with_citations(values: pa.Table, cited: pa.Table) -> pa.Table:
    counts = query("SELECT paper_id, sum(n)::BIGINT AS n FROM cited GROUP BY ALL", cited=cited)
    return with_columns(attached(values, counts, "paper_id", outer=True), n_citations="coalesce(n, 0)")


def provenance(values: Stored) -> Flow:
    return values.select("paper_id", "provenance").sql("SELECT paper_id, unnest(provenance, max_depth := 2) FROM piece")
