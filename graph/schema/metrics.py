"""The tables of measures. All count by family, so that a preprint and its published version are one work."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, YEARS

_FAMILY = Column("family_id", LONG, "The family, as in papers.", required=True)


def _count(name: str, description: str) -> Column:
    return Column(name, LONG, description, required=True, between=(0, None))


FAMILIES = Table(
    "families",
    "One row for each work: a paper, with its preprint if it has one.",
    ("family_id",),
    (
        _FAMILY,
        Column(
            "paper_id", LONG, "The version that stands for it: the published one.", required=True, references="papers"
        ),
        Column("year", INT, "That version's year.", between=YEARS),
        _count("n_citations", "Other families that cite any of its versions."),
        Column(
            "pagerank",
            pa.float64(),
            "PageRank among families, damped by 0.85 and scaled so that the mean is 1.",
            required=True,
            between=(0, None),
        ),
    ),
    min_rows=1,
)
CITATIONS_BY_YEAR = Table(
    "citations_by_year",
    "How often each family was cited in each year. A citing family with no year is left out.",
    ("family_id", "year"),
    (
        Column("family_id", LONG, "The family cited.", required=True, references="families"),
        Column("year", INT, "The year of the citing families.", required=True, between=YEARS),
        _count("n_citations", "Their number."),
    ),
)
AUTHOR_MEASURES = Table(
    "author_measures",
    "The standing of each person in authorships, by the citations in this graph, their own included.",
    ("author_id",),
    (
        Column("author_id", LONG, "The person.", required=True, references="authors"),
        _count("n_citations", "The sum of their families' citations."),
        _count("h_index", "The largest h for which h of their families have h citations or more."),
        Column("first_year", INT, "The year of their first family.", between=YEARS),
        Column("last_year", INT, "The year of their latest.", between=YEARS),
    ),
)
MEASURES = {table.name: table for table in (FAMILIES, CITATIONS_BY_YEAR, AUTHOR_MEASURES)}
