"""Count the rows of MAG's tables that have no match in another table. See `ParsedDump.join_counts`."""

from collections.abc import Collection

from oag.graph.flows.flow import Cogroup, Flow

_NO_PAPER = "paper NOT IN (SELECT paper FROM papers)"
_NO_NAME = "name IS NULL"
_CHECKS = (
    # Each check has: the tables of which at least one must be in the dump, the claim, the rows to count (as SQL after
    # FROM), and the condition for an unmatched row.
    (
        "PaperAuthorAffiliations Authors", "papers have no byline in PaperAuthorAffiliations",
        "papers", "paper NOT IN (SELECT paper FROM authorships)",
    ),
    (
        "Papers", "bylines in PaperAuthorAffiliations skip an author",
        "(SELECT max(position) > count(DISTINCT (position, author)) AS skips FROM authorships GROUP BY paper)", "skips",
    ),
    ("Papers", "rows of PaperAuthorAffiliations have no paper in Papers", "authorships", _NO_PAPER),
    ("Papers", "rows of PaperReferences have no citing paper in Papers", "refs", _NO_PAPER),
    ("Papers", "rows of PaperFieldsOfStudy have no paper in Papers", "fields", _NO_PAPER),
    ("Papers", "abstracts have no paper in Papers", "abstracts", _NO_PAPER),
    ("Papers", "rows of PaperAuthorAffiliations have no name, of their own or in Authors", "authorships", _NO_NAME),
    ("Papers", "rows of PaperFieldsOfStudy have no field in FieldsOfStudy", "fields", _NO_NAME),
    (
        "Authors", "rows of PaperAuthorAffiliations have no author in Authors",
        "authorships WHERE author IS NOT NULL", "profile_name IS NULL",
    ),
    (
        "Affiliations", "rows of PaperAuthorAffiliations have no institution in Affiliations",
        "authorships WHERE affiliation IS NOT NULL", "institution IS NULL",
    ),
    (
        "Journals", "journal papers have no journal in Journals",
        "papers WHERE journal IS NOT NULL", "journal_name IS NULL",
    ),
    (
        "ConferenceSeries", "conference papers have no series in ConferenceSeries",
        "papers WHERE series IS NOT NULL", "series_name IS NULL",
    ),
    (
        "PaperReferences", "papers with a ReferenceCount have no row in PaperReferences",
        "papers WHERE n_references > 0", "paper NOT IN (SELECT paper FROM refs)",
    ),
)  # fmt: skip


def count_unmatched_rows(cogroup: Cogroup, roles: Collection[str]) -> Flow:
    """Count the rows of MAG's tables that have no match in another table, as rows of `claim, unmatched, total`.

    `roles` names the tables that the dump has. Checks against absent tables are skipped.
    """
    counts = (
        f"SELECT '{claim}' AS claim, count(*) FILTER ({unmatched}) AS unmatched, count(*) AS total FROM {rows}"
        for tables, claim, rows, unmatched in _CHECKS
        if any(table in roles for table in tables.split())
    )
    return cogroup.sql(" UNION ALL ".join(counts))
