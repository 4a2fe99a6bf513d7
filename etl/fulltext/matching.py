"""Which paper of the snapshot each full text is. A text is used only if that paper is known and is in `train`."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from oag.etl.fulltext.reading import USED

HELD_OUT, UNKNOWN, AMBIGUOUS, REPEATED = "held_out", "unknown_paper", "ambiguous_paper", "repeated"
SHORTEST_TITLE = 20
"""In letters and digits. A shorter one, such as "Introduction", does not say which paper it is."""
_IDENTIFIERS = {"doi": "doi", "pmid": "pmid", "arxiv": "arxiv_id"}


def candidates(texts: DataFrame, papers: DataFrame) -> DataFrame:
    """Each `file` with the papers that share an identifier or a long title with it."""
    identifiers = F.array(*(F.concat(F.lit(f"{kind}:"), F.col(name)) for kind, name in _IDENTIFIERS.items()))
    columns = ("paper_id", "family_id", "split", "title", "doi")
    of_papers = papers.select(*columns, F.explode(_keys(identifiers, F.array("title"))).alias("key"))
    of_texts = texts.where(F.col("outcome") == USED).select(
        "file", F.explode(_keys(F.col("identifiers"), F.col("titles"))).alias("key")
    )
    by_identifier = F.bool_or(F.col("key").contains(":")).alias("by_identifier")
    return of_texts.join(of_papers, "key", "inner").groupBy("file", *columns).agg(by_identifier)


def bylines(papers: DataFrame, authorships: DataFrame, authors: DataFrame) -> DataFrame:
    """`paper_id` and `authors`, the names in order, for those of `papers` that have any."""
    signed = authorships.join(papers, "paper_id", "semi").join(authors.select("author_id", "name"), "author_id")
    names = F.sort_array(F.collect_list(F.struct("position", "name")))["name"]
    return signed.groupBy("paper_id").agg(names.alias("authors"))


def outcomes(texts: DataFrame, found: DataFrame) -> DataFrame:
    """Each `file` with its `outcome`, and if it is used the `paper_id`, `title` and `authors` of its paper.

    `found` has the `candidates` with their `bylines`. Of a family's several files, one in XML is preferred to a PDF.
    """
    held_out = found.where(F.col("split") != "train").select("file", F.lit(HELD_OUT).alias("held_out")).distinct()
    described = texts.select("file", "identifiers", "titles", "is_guessed")
    matches = found.join(held_out, "file", "anti").join(described, "file", "inner").where(_is_same_paper())

    of_file = Window.partitionBy("file")
    best = (
        matches.withColumn("rank", F.rank().over(of_file.orderBy(F.desc("by_identifier"))))
        .where(F.col("rank") == 1)
        .withColumn("is_ambiguous", F.min("family_id").over(of_file) != F.max("family_id").over(of_file))
        .withColumn("rank", F.row_number().over(of_file.orderBy("paper_id")))
        .where(F.col("rank") == 1)
    )
    place = F.row_number().over(Window.partitionBy("family_id").orderBy("is_ambiguous", "is_guessed", "file"))
    verdict = F.when(F.col("is_ambiguous"), AMBIGUOUS).when(place > 1, REPEATED).otherwise(USED)
    judged = best.select("file", "paper_id", "title", "authors", verdict.alias("verdict"))

    unread = F.when(F.col("outcome") != USED, F.col("outcome"))
    outcome = F.coalesce(unread, "held_out", "verdict", F.lit(UNKNOWN))
    every = texts.select("file", "outcome").join(held_out, "file", "left").join(judged, "file", "left")
    paper = (F.when(outcome == USED, F.col(name)).alias(name) for name in ("paper_id", "title", "authors"))
    return every.select("file", outcome.alias("outcome"), *paper)


def _is_same_paper() -> Column:
    """XML states its identifiers and title, so either is enough, unless the DOIs differ.

    A PDF's first page may name other papers and its proceedings, so it needs the title and an identifier or an author.
    """
    dois = F.filter("identifiers", lambda one: one.startswith("doi:"))
    has_other_doi = F.col("doi").isNotNull() & (F.size(dois) > 0)
    has_title = F.array_contains(F.transform("titles", _folded), _folded(F.col("title")))
    surnames = F.transform("authors", lambda name: F.try_element_at(_words(name), F.lit(-1)))
    has_author = F.arrays_overlap(surnames, _words(F.array_join("titles", " ")))
    by_identifier = F.col("by_identifier")
    return F.when(F.col("is_guessed"), has_title & (by_identifier | has_author)).otherwise(
        by_identifier | ~has_other_doi
    )


def _keys(identifiers: Column, titles: Column) -> Column:
    long_titles = F.filter(F.transform(titles, _folded), lambda title: F.length(title) >= SHORTEST_TITLE)
    return F.array_distinct(F.array_compact(F.concat(identifiers, long_titles)))


def _folded(title: Column) -> Column:
    return F.regexp_replace(F.lower(title), r"[^\p{L}\p{N}]", "")


def _words(text: Column) -> Column:
    return F.regexp_extract_all(F.lower(text), F.lit(r"\p{L}{2,}"), 0)
