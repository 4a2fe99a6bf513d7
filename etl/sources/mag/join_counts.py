"""Count the rows of MAG's tables that have no match in another table. See `ParsedDump.join_counts`."""

from collections.abc import Collection
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_CHECKS = (
    # Each check has: the tables of which at least one must be in the dump, the claim, the column of `_count_by_paper`
    # that counts its rows, and SQL for how many of one paper's rows are unmatched.
    (
        "PaperAuthorAffiliations Authors", "papers have no byline in PaperAuthorAffiliations",
        "papers", "IF(authorships IS NULL, papers, 0)",
    ),
    ("Papers", "bylines in PaperAuthorAffiliations skip an author", "bylines", "bylines_with_gaps"),
    (
        "Papers", "rows of PaperAuthorAffiliations have no paper in Papers",
        "authorships", "IF(papers IS NULL, authorships, 0)",
    ),
    ("Papers", "rows of PaperReferences have no citing paper in Papers", "refs", "IF(papers IS NULL, refs, 0)"),
    ("Papers", "rows of PaperFieldsOfStudy have no paper in Papers", "fields", "IF(papers IS NULL, fields, 0)"),
    ("Papers", "abstracts have no paper in Papers", "abstracts", "IF(papers IS NULL, abstracts, 0)"),
    ("Papers", "rows of PaperAuthorAffiliations have no name, of their own or in Authors", "authorships", "nameless"),
    ("Papers", "rows of PaperFieldsOfStudy have no field in FieldsOfStudy", "fields", "unknown_fields"),
    ("Authors", "rows of PaperAuthorAffiliations have no author in Authors", "authors", "unknown_authors"),
    (
        "Affiliations", "rows of PaperAuthorAffiliations have no institution in Affiliations",
        "institutions", "unknown_institutions",
    ),
    ("Journals", "journal papers have no journal in Journals", "journals", "unknown_journals"),
    ("ConferenceSeries", "conference papers have no series in ConferenceSeries", "series", "unknown_series"),
    (
        "PaperReferences", "papers with a ReferenceCount have no row in PaperReferences",
        "citing", "IF(refs IS NULL, citing, 0)",
    ),
)  # fmt: skip


def count_unmatched_rows(
    papers: DataFrame,
    authorships: DataFrame,
    fields: DataFrame,
    refs: DataFrame,
    abstracts: DataFrame,
    roles: Collection[str],
) -> DataFrame:
    """Count the rows of MAG's tables that have no match in another table, as rows of `claim, unmatched, total`.

    `roles` names the tables that the dump has. Checks against absent tables are skipped.
    """
    checks = ", ".join(
        f"named_struct('claim', '{claim}', 'unmatched', sum({unmatched}), 'total', sum({total}))"
        for tables, claim, total, unmatched in _CHECKS
        if any(table in roles for table in tables.split())
    )
    counts = _count_by_paper(papers, authorships, fields, refs, abstracts)
    return counts.selectExpr(f"array({checks}) AS checks").selectExpr("inline(checks)")


def _count_by_paper(
    papers: DataFrame, authorships: DataFrame, fields: DataFrame, refs: DataFrame, abstracts: DataFrame
) -> DataFrame:
    """Count the rows that each paper id has in each table. A table's counts are null if it has no row with that id."""
    person = "position, coalesce(author, 0), author IS NULL"  # `count` would skip a row with a null.
    counts = [
        _aggregate(
            papers,
            papers="count(*)",
            journals="count(journal)",
            unknown_journals="count(journal) - count(journal_name)",
            series="count(series)",
            unknown_series="count(series) - count(series_name)",
            citing="count_if(n_references > 0)",
        ),
        _aggregate(
            authorships,
            authorships="count(*)",
            bylines="1L",
            bylines_with_gaps=f"bigint(max(position) > count(DISTINCT {person}))",
            nameless="count(*) - count(name)",
            authors="count(author)",
            unknown_authors="count(author) - count(profile_name)",
            institutions="count(affiliation)",
            unknown_institutions="count(affiliation) - count(institution)",
        ),
        _aggregate(fields, fields="count(*)", unknown_fields="count(*) - count(name)"),
        _aggregate(refs, refs="count(*)"),
        _aggregate(abstracts, abstracts="count(*)"),
    ]
    stacked = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), counts)
    return _aggregate(stacked, **{name: f"sum({name})" for name in stacked.columns if name != "paper"})


def _aggregate(rows: DataFrame, /, **aggregates: str) -> DataFrame:
    """Return each `paper` with the named aggregates, which are SQL."""
    return rows.groupBy("paper").agg(*(F.expr(sql).alias(name) for name, sql in aggregates.items()))
