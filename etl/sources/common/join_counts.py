"""Count the rows that have no match in another table of their dump, which shows that one of the tables is incomplete.

Each count is a row of `claim, unmatched, total`. The claim completes a sentence such as "30 of 60 …". It is also a key
in the manifest, so its text must not change.
"""

from collections.abc import Collection, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.graph.flows.flow import Cogroup, Flow

_NO_PAPER = "paper NOT IN (SELECT paper FROM papers)"
_NO_NAME = "name IS NULL"
_MAG_CHECKS = (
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


def mag_join_counts(cogroup: Cogroup, roles: Collection[str]) -> Flow:
    """Count the unmatched rows in MAG's tables, cogrouped by paper. A dump may leave out any table but Papers."""
    counts = (
        f"SELECT '{claim}' AS claim, count(*) FILTER ({unmatched}) AS unmatched, count(*) AS total FROM {rows}"
        for tables, claim, rows, unmatched in _MAG_CHECKS
        if any(table in roles for table in tables.split())
    )
    return cogroup.sql(" UNION ALL ".join(counts))


def oag_join_counts(papers: DataFrame, entities: dict[str, DataFrame], half: str) -> Iterator[DataFrame]:
    """Count the unmatched ids in one half of OAG. A venue or an author counts only if the paper omits its name."""
    if "paper pairs" in entities:
        pairs, paper_ids = entities["paper pairs"].select(half), papers.select("source_id")
        yield _count_unmatched("linking pairs have no paper in the paper files", pairs, paper_ids)
    if "venues" in entities:
        venues = papers.where("venue.name IS NULL").select(F.coalesce("venue.source_id", "venue_id"))
        yield _count_unmatched("papers have no venue in the venue files", venues, entities["venues"].select("id"))
    if "authors" in entities:
        authors = papers.select(F.inline("all_authors")).where("name IS NULL").select("source_id")
        yield _count_unmatched("mentions have no author in the author files", authors, entities["authors"].select("id"))


def _count_unmatched(claim: str, wanted: DataFrame, known: DataFrame) -> DataFrame:
    """Count the ids in `wanted` that are not in `known`. Each has a single column."""
    uses = wanted.toDF("id").dropna().groupBy("id").count()
    joined = uses.join(known.toDF("id").distinct().withColumn("is_known", F.lit(True)), "id", "left")
    unmatched = F.sum(F.when(F.col("is_known").isNull(), F.col("count")))
    return joined.agg(F.lit(claim).alias("claim"), unmatched.alias("unmatched"), F.sum("count").alias("total"))
