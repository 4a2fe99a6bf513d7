"""Rank papers, people, venues, institutions, countries, fields or funders over a selection of papers."""

from typing import Literal

import pycountry
from pydantic import BaseModel, Field

from oag.errors import InputError
from oag.graph.duckdb.text import single_spaced
from oag.graph.export.selection import parse_year_ranges
from oag.graph.schema.tables import AFFILIATION_KINDS, PAPER_KINDS
from oag.web.index.reading import Index, id_list
from oag.web.models import Kind, Page, RankingRow
from oag.web.queries.search import search
from oag.web.queries.summaries import summaries

RANKING_PAGE_SIZE = 50
MAX_DOWNLOAD_ROWS = 10_000
MAX_RANKING_PAGE = MAX_DOWNLOAD_ROWS // RANKING_PAGE_SIZE
MAX_FILTER_NAMES = 50
MAX_YEAR_RANGES = 200


class Ranking(BaseModel):
    """What to rank, and over which papers."""

    of: Literal["affiliation", "author", "venue", "country", "field", "funder", "paper"] = "affiliation"
    by: Literal["papers", "citations", "source_citations", "fractional"] = Field(
        "papers", description="With `source_citations`, a paper has a source's count of citations if that is higher."
    )
    years: str = Field("", description="Such as 2015, 2010-2020, 2010- or 2010,2015.")
    venues: str = Field("", description="Names or ids, separated by semicolons.")
    fields: str = Field("", description="Names or ids, separated by semicolons.")
    paper_type: str = Field("", description=f"One of {', '.join(PAPER_KINDS)}.")
    institution_type: str = Field("", description=f"For institutions and countries: {', '.join(AFFILIATION_KINDS)}.")
    page: int = Field(1, ge=1, le=MAX_RANKING_PAGE)

    @property
    def measure(self) -> str:
        """The field of `RankingRow` that the rows are sorted by."""
        if self.by == "fractional":
            return "fractional"
        return "n_papers" if self.by == "papers" and self.of != "paper" else "n_citations"


def rank(index: Index, ranking: Ranking, size: int = RANKING_PAGE_SIZE) -> Page[RankingRow]:
    """Return one page of a ranking. Tied rows share a rank."""
    if ranking.by == "fractional" and ranking.of not in ("author", "affiliation", "country"):
        raise InputError("only people, institutions and countries have fractional counts")
    measure = ranking.measure
    rows = index.tuples(f"""
        SELECT rank() OVER (ORDER BY {measure} DESC), *, count(*) OVER () FROM ({_totals_sql(index, ranking)})
        ORDER BY {measure} DESC, n_citations DESC, key LIMIT {size:d} OFFSET {(ranking.page - 1) * size:d}""")
    found = {} if ranking.of == "country" else summaries(index, [key for _, key, *_ in rows])
    items = []
    for place, key, n_papers, n_citations, fractional, _ in rows:
        entity_id, name, detail = (key, found[key].name, found[key].detail) if found else (None, country_name(key), key)
        items.append(RankingRow(place, entity_id, name, detail, n_papers, n_citations, fractional))
    return Page(items, rows[0][-1] if rows else 0, ranking.page, size)


def country_name(code: str) -> str:
    """Return the English name of a country, or its code if ISO 3166 does not list it."""
    country = pycountry.countries.get(alpha_2=code)
    return str(getattr(country, "common_name", None) or getattr(country, "name", code))


def _totals_sql(index: Index, ranking: Ranking) -> str:
    """Return a query with `key, n_papers, n_citations, fractional` for each thing that is ranked."""
    selected = " AND ".join(_conditions(index, ranking))
    citations = "max_citations AS n_citations" if ranking.by == "source_citations" else "n_citations"
    if ranking.of == "paper":
        columns = f"paper_id AS key, 1 AS n_papers, {citations}, NULL AS fractional"
        return f"SELECT {columns} FROM papers WHERE is_main_version AND {selected}"
    kind = "affiliation" if ranking.of == "country" else ranking.of
    rows = (
        f"SELECT owner_id AS key, {citations}, share, family_id FROM paper_lists WHERE kind = '{kind}' AND {selected}"
    )
    if kind == "affiliation":
        institutions = "SELECT id, values_json ->> 'country' AS country FROM entities WHERE kind = 'affiliation'"
        if of_type := _one_of("type of institution", ranking.institution_type, AFFILIATION_KINDS):
            institutions += f" AND (values_json ->> 'kind') = '{of_type}'"
        rows = f"FROM ({rows}) JOIN ({institutions}) ON id = key"
    if ranking.of == "country":
        rows = f"""
            SELECT country AS key, any_value(n_citations) AS n_citations, sum(share) AS share FROM ({rows})
            WHERE country IS NOT NULL GROUP BY country, family_id"""
    return f"""
        SELECT key, count(*) AS n_papers, sum(n_citations)::BIGINT AS n_citations, round(sum(share), 4) AS fractional
        FROM ({rows}) GROUP BY key"""


def _conditions(index: Index, ranking: Ranking) -> list[str]:
    """Return SQL conditions on the columns `year` and `family_id`. No text from the visitor is part of them."""
    conditions = ["true"]
    if ranking.years.strip():
        try:
            ranges = parse_year_ranges(ranking.years)
        except InputError as error:
            raise InputError(str(error).replace("--years", "the years", 1)) from None
        if len(ranges) > MAX_YEAR_RANGES:
            raise InputError(f"a ranking takes up to {MAX_YEAR_RANGES} years or ranges of years")
        conditions.append(f"({' OR '.join(f'year BETWEEN {first:d} AND {last:d}' for first, last in ranges)})")
    filters: tuple[tuple[Kind, str], ...] = (("venue", ranking.venues), ("field", ranking.fields))
    for kind, text in filters:
        if len(names := [name.strip() for name in text.split(";") if name.strip()]) > MAX_FILTER_NAMES:
            raise InputError(f"a ranking takes up to {MAX_FILTER_NAMES} {kind}s")
        if ids := [number for name in names for number in _find_ids(index, kind, name)]:
            conditions.append(f"family_id IN (SELECT family_id FROM paper_lists WHERE owner_id IN {id_list(ids)})")
            if kind == ranking.of == "venue":  # Leave out the venues of the papers' other versions.
                conditions.append(f"owner_id IN {id_list(ids)}")
    if of_type := _one_of("type of paper", ranking.paper_type, PAPER_KINDS):
        conditions.append(f"family_id IN (SELECT family_id FROM papers WHERE is_main_version AND kind = '{of_type}')")
    return conditions


def _one_of(what: str, text: str, choices: tuple[str, ...]) -> str:
    """Return the choice that the text names, or "" if it is empty."""
    if (choice := text.strip().lower()) and choice not in choices:
        raise InputError(f"the {what} must be one of {', '.join(choices)}")
    return choice


def _find_ids(index: Index, kind: Kind, name: str) -> list[int]:
    """Return the venues or fields with this id or name, or else the one venue that has it as another name."""
    results = search(index, name, kind)
    if results.identified:
        return [results.identified[0].id]
    named = index.tuples(f"SELECT id, is_main FROM names WHERE kind = $1 AND name = {single_spaced('$2')}", kind, name)
    if ids := [number for number, is_main in named if is_main] or [number for number, _ in named if len(named) == 1]:
        return ids
    similar = results.by_kind[kind].items[:3] if results.by_kind else []
    choices = ", ".join(f"{found.id} for “{found.name}”" for found in similar)
    problem = f"several {kind}s are" if named else f"no {kind} is"
    raise InputError(
        f"{problem} called “{name}”" + (f": give a full name or an id, such as {choices}" if similar else "")
    )
