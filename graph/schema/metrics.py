"""Declarations of the tables of metrics. They count by family, so a preprint and its published version count once."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, YEARS, count_column

FAMILIES = Table(
    "families",
    "One row for each family, which is the versions of one work, such as a preprint and the published paper.",
    ("family_id",),
    (
        Column("family_id", LONG, "The family's id, as in papers.family_id.", required=True),
        Column("paper_id", LONG, "Its main version: the published one, if any.", required=True, references="papers"),
        Column("year", INT, "The year of the main version.", between=YEARS),
        count_column("n_citations", "The number of other families that cite any of its versions."),
        Column(
            "pagerank",
            pa.float64(),
            "PageRank in the citation graph of families, with damping 0.85, scaled so that the mean is 1.",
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
        Column("family_id", LONG, "The cited family.", required=True, references="families"),
        Column("year", INT, "The year of the citing families.", required=True, between=YEARS),
        count_column("n_citations", "The number of families of that year that cite it."),
    ),
)
AUTHOR_METRICS = Table(
    "author_measures",
    "Citation metrics of each person in authorships. They count citations within this graph, including self-citations.",
    ("author_id",),
    (
        Column("author_id", LONG, "The person.", required=True, references="authors"),
        count_column("n_citations", "The total number of citations of the person's families."),
        count_column("h_index", "The largest h for which h of the person's families have at least h citations each."),
        Column("first_year", INT, "The year of the person's earliest family.", between=YEARS),
        Column("last_year", INT, "The year of the person's latest family.", between=YEARS),
    ),
)
METRIC_TABLES = {table.name: table for table in (FAMILIES, CITATIONS_BY_YEAR, AUTHOR_METRICS)}
