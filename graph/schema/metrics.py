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
        Column(
            "normalized_citations",
            pa.float64(),
            "Its citations divided by the mean of its comparison group, so 1 is average. This and the next three "
            "columns are null if it has no group, or nothing in its group is cited.",
            between=(0, None),
        ),
        Column(
            "citation_percentile",
            pa.float64(),
            "The percentage of its comparison group that is cited less, with ties counting as half.",
            between=(0, 100),
        ),
        Column(
            "top_10_percent",
            pa.float64(),
            "1 if it is among the most cited 10% of its comparison group, 0 if not, and a fraction in a tie.",
            between=(0, 1),
        ),
        count_column("comparison_size", "The number of families in its comparison group.", required=False),
        Column(
            "comparison_field_id",
            LONG,
            "Its main field. Its comparison group is the families with this main field and its year. If it is null, "
            "the group is the families without a field that have its venue and year.",
            references="fields",
        ),
        count_column("n_self_citations", "The number of the citing families that share an author with it."),
        Column(
            "disruption",
            pa.float64(),
            "The disruption index, from -1 if later work always cites it with its references, to 1 if it never does. "
            "Null unless it has a year, a reference and a citation.",
            between=(-1, 1),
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
        count_column("n_self_citations", "The number of those citations that come from the person's own families."),
    ),
)
METRIC_TABLES = {table.name: table for table in (FAMILIES, CITATIONS_BY_YEAR, AUTHOR_METRICS)}
