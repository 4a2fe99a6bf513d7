"""Match each full text to a paper of the snapshot. A text is used only if its paper is found and is in `train`."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from oag.etl.fulltext.reading import USED

HELD_OUT, UNKNOWN, AMBIGUOUS, REPEATED = "held_out", "unknown_paper", "ambiguous_paper", "repeated"
"""The outcomes of a readable file that is not used."""
MIN_TITLE_LENGTH = 20
"""Counted in letters and digits. A shorter title, such as "Introduction", does not identify a paper."""
_IDENTIFIER_COLUMNS = {"doi": "doi", "pmid": "pmid", "arxiv": "arxiv_id"}


def candidate_papers(texts: DataFrame, papers: DataFrame) -> DataFrame:
    """Return a row for each `file` and each paper that shares an identifier or a long title with it."""
    identifiers = F.array(*(F.concat(F.lit(f"{kind}:"), F.col(name)) for kind, name in _IDENTIFIER_COLUMNS.items()))
    columns = ("paper_id", "family_id", "split", "title", "doi")
    paper_keys = papers.select(*columns, F.explode(_join_keys(identifiers, F.array("title"))).alias("key"))
    readable = texts.where(F.col("outcome") == USED)
    text_keys = readable.select("file", F.explode(_join_keys(F.col("identifiers"), F.col("titles"))).alias("key"))
    # Only an identifier's key has a colon.
    by_identifier = F.bool_or(F.col("key").contains(":")).alias("by_identifier")
    return text_keys.join(paper_keys, "key", "inner").groupBy("file", *columns).agg(by_identifier)


def author_names(papers: DataFrame, authorships: DataFrame, authors: DataFrame) -> DataFrame:
    """Return `paper_id` and `authors`, the names in order, for each of `papers` that has authors."""
    named = authorships.join(papers, "paper_id", "semi").join(authors.select("author_id", "name"), "author_id")
    names = F.sort_array(F.collect_list(F.struct("position", "name")))["name"]
    return named.groupBy("paper_id").agg(names.alias("authors"))


def match_outcomes(texts: DataFrame, matched: DataFrame) -> DataFrame:
    """Decide which paper each full text belongs to, and whether the text is used for training.

    Each `file` gets an `outcome`, and, if it is used, the `paper_id`, `title` and `authors` of its paper.
    `matched` is the result of `candidate_papers` joined to `author_names`. A file is held out if any of its candidates
    is outside `train`. When a family has several files, XML is preferred to PDF.
    """
    held_out = matched.where(F.col("split") != "train").select("file", F.lit(HELD_OUT).alias("held_out")).distinct()
    metadata = texts.select("file", "identifiers", "titles", "is_guessed")
    matches = matched.join(held_out, "file", "anti").join(metadata, "file", "inner").where(_is_same_paper())

    # A match by identifier beats a match by title. If the best matches span two families, the file is ambiguous.
    by_file = Window.partitionBy("file")
    best = (
        matches.withColumn("rank", F.rank().over(by_file.orderBy(F.desc("by_identifier"))))
        .where(F.col("rank") == 1)
        .withColumn("is_ambiguous", F.min("family_id").over(by_file) != F.max("family_id").over(by_file))
        .withColumn("rank", F.row_number().over(by_file.orderBy("paper_id")))
        .where(F.col("rank") == 1)
    )
    # Each family uses one file, and its other files are repeats.
    family_rank = F.row_number().over(Window.partitionBy("family_id").orderBy("is_ambiguous", "is_guessed", "file"))
    match_outcome = F.when(F.col("is_ambiguous"), AMBIGUOUS).when(family_rank > 1, REPEATED).otherwise(USED)
    chosen = best.select("file", "paper_id", "title", "authors", match_outcome.alias("match_outcome"))

    read_failure = F.when(F.col("outcome") != USED, F.col("outcome"))
    outcome = F.coalesce(read_failure, "held_out", "match_outcome", F.lit(UNKNOWN))
    all_files = texts.select("file", "outcome").join(held_out, "file", "left").join(chosen, "file", "left")
    paper_columns = (F.when(outcome == USED, F.col(name)).alias(name) for name in ("paper_id", "title", "authors"))
    return all_files.select("file", outcome.alias("outcome"), *paper_columns)


def _is_same_paper() -> Column:
    """Return the condition under which a candidate is accepted as the file's paper.

    XML states its identifiers and title, so either is enough, unless the DOIs differ. A PDF's first page may also name
    other papers and the proceedings, so a PDF needs the title together with an identifier or an author.
    """
    dois = F.filter("identifiers", lambda identifier: identifier.startswith("doi:"))
    has_other_doi = F.col("doi").isNotNull() & (F.size(dois) > 0)
    has_title = F.array_contains(F.transform("titles", _title_key), _title_key(F.col("title")))
    surnames = F.transform("authors", lambda name: F.try_element_at(_words(name), F.lit(-1)))
    has_author = F.arrays_overlap(surnames, _words(F.array_join("titles", " ")))
    by_identifier = F.col("by_identifier")
    pdf_matches, xml_matches = has_title & (by_identifier | has_author), by_identifier | ~has_other_doi
    return F.when(F.col("is_guessed"), pdf_matches).otherwise(xml_matches)


def _join_keys(identifiers: Column, titles: Column) -> Column:
    """Return the keys on which texts and papers are joined: their identifiers, and their titles if long enough."""
    long_titles = F.filter(F.transform(titles, _title_key), lambda title: F.length(title) >= MIN_TITLE_LENGTH)
    return F.array_distinct(F.array_compact(F.concat(identifiers, long_titles)))


def _title_key(title: Column) -> Column:
    """Return a title's letters and digits, in lower case."""
    return F.regexp_replace(F.lower(title), r"[^\p{L}\p{N}]", "")


def _words(text: Column) -> Column:
    """Return the lower-case words of two letters or more, which leaves out initials."""
    return F.regexp_extract_all(F.lower(text), F.lit(r"\p{L}{2,}"), 0)
