"""Counts of the rows that find no match in another table of their dump, which shows that one of the two is short.

Each count is a row of `claim, unmatched, total`. The claim completes a sentence such as "30 of 60 …".
"""

from collections.abc import Collection, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.graph.flows.flow import Flow, Meeting

_NO_PAPER = "paper NOT IN (SELECT paper FROM papers)"
_OF_MAG = (
    # The tables of which one must have been given, the claim, the rows that are judged, and those that are unmatched.
    (
        "PaperAuthorAffiliations Authors", "papers have no byline in PaperAuthorAffiliations",
        "papers", "paper NOT IN (SELECT paper FROM signed)",
    ),
    (
        "Papers", "bylines in PaperAuthorAffiliations skip an author",
        "(SELECT max(position) > count(DISTINCT (position, author)) AS skips FROM signed GROUP BY paper)", "skips",
    ),
    ("Papers", "rows of PaperAuthorAffiliations have no paper in Papers", "signed", _NO_PAPER),
    ("Papers", "rows of PaperReferences have no citing paper in Papers", "cited", _NO_PAPER),
    ("Papers", "rows of PaperFieldsOfStudy have no paper in Papers", "fields", _NO_PAPER),
    ("Papers", "abstracts have no paper in Papers", "abstracts", _NO_PAPER),
    ("Papers", "rows of PaperAuthorAffiliations have no name, of their own or in Authors", "signed", "name IS NULL"),
    ("Papers", "rows of PaperFieldsOfStudy have no field in FieldsOfStudy", "fields", "name IS NULL"),
    (
        "Authors", "rows of PaperAuthorAffiliations have no author in Authors",
        "signed WHERE author IS NOT NULL", "profile_name IS NULL",
    ),
    (
        "Affiliations", "rows of PaperAuthorAffiliations have no institution in Affiliations",
        "signed WHERE affiliation IS NOT NULL", "institution IS NULL",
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
        "papers WHERE n_references > 0", "paper NOT IN (SELECT paper FROM cited)",
    ),
)  # fmt: skip


def of_mag(met: Meeting, given: Collection[str]) -> Flow:
    """From MAG's tables, brought together by paper. Any table but Papers may be left out whole."""
    counts = (
        f"SELECT '{claim}' AS claim, count(*) FILTER ({unmatched}) AS unmatched, count(*) AS total FROM {rows}"
        for tables, claim, rows, unmatched in _OF_MAG
        if any(table in given for table in tables.split())
    )
    return met.sql(" UNION ALL ".join(counts))


def of_oag(papers: DataFrame, entities: dict[str, DataFrame], half: str) -> Iterator[DataFrame]:
    """From one half of OAG. A venue or an author is judged only where the paper gives no name beside the id."""
    if "paper pairs" in entities:
        pairs, known = entities["paper pairs"].select(half), papers.select("source_id")
        yield _unmatched("linking pairs have no paper in the paper files", pairs, known)
    if "venues" in entities:
        venues = papers.where("venue.name IS NULL").select(F.coalesce("venue.source_id", "venue_id"))
        yield _unmatched("papers have no venue in the venue files", venues, entities["venues"].select("id"))
    if "authors" in entities:
        authors = papers.select(F.inline("all_authors")).where("name IS NULL").select("source_id")
        yield _unmatched("mentions have no author in the author files", authors, entities["authors"].select("id"))


def _unmatched(claim: str, wanted: DataFrame, known: DataFrame) -> DataFrame:
    """Each has one column, of ids."""
    uses = wanted.toDF("id").dropna().groupBy("id").count()
    joined = uses.join(known.toDF("id").distinct().withColumn("is_known", F.lit(True)), "id", "left")
    unmatched = F.sum(F.when(F.col("is_known").isNull(), F.col("count")))
    return joined.agg(F.lit(claim).alias("claim"), unmatched.alias("unmatched"), F.sum("count").alias("total"))
