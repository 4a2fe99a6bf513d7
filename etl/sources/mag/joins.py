"""Join MAG's tables into one entry for each paper.

Each table of rows that belong to a paper is reduced to one row for each paper, and is then joined to Papers on the
integer key. `mag.tables` explains the columns.
"""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.records import AFFILIATION, AUTHOR, FIELD, VENUE
from oag.etl.sources.common.entries import ENTRY_NAMES, PAPER_NAMES
from oag.etl.sources.common.nested import struct_column
from oag.etl.sources.common.source import ParsedDump
from oag.etl.sources.mag.join_counts import count_unmatched_rows
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import first_in_group, union_all

AUTHORSHIPS, FIELDS = "PaperAuthorAffiliations", "PaperFieldsOfStudy"
REFERENCES, ABSTRACTS = "PaperReferences", "PaperAbstractsInvertedIndex"
URLS, ATTRIBUTES = "PaperUrls", "PaperExtendedAttributes"
PER_PAPER_TABLES = (AUTHORSHIPS, FIELDS, REFERENCES, ABSTRACTS, URLS, ATTRIBUTES)
"""The tables whose rows belong to a paper, and are orphaned without it."""
_HAS_OUTCOME = "outcome IS NOT NULL"
"""SQL for an entry that parsing has already rejected, or found to be a header."""
_VENUE_KIND = """
    CASE
        WHEN kind = 'preprint' THEN 'repository'
        WHEN journal IS NOT NULL THEN 'journal'
        WHEN series IS NOT NULL THEN 'conference'
    END
"""
Frames = dict[str, DataFrame]
"""A frame for each of MAG's tables, by the table's name."""


def build_records(entries: Frames, roles: Collection[str], scratch: Location) -> ParsedDump:
    """Join the parsed rows of MAG's tables into one record for each paper.

    `roles` names the tables that the dump has, and the others are empty. Rows without a paper count as `orphaned`.
    """
    rows = {name: frame.where("outcome IS NULL") for name, frame in entries.items()}
    paper_ids = rows["Papers"].select("paper").distinct()
    fields = _by_id(rows["FieldsOfStudy"], "target", "name", "level")
    rows["Papers"] = _papers_with_venues(rows)
    rows[FIELDS] = rows[FIELDS].join(fields.drop("level"), "target", "left")
    rows[AUTHORSHIPS] = _authorships(rows)
    if AUTHORSHIPS in roles:
        rows[AUTHORSHIPS] = checkpoint(rows[AUTHORSHIPS], scratch / "authorships")

    others = [_mark_orphans(rows, paper_ids)]
    for name in (name for name in entries if name in roles and name != "Papers"):
        outcomes = entries[name].select(ENTRY_NAMES)
        # `_mark_orphans` has the good rows of the per-paper tables. Those of the other tables are all accepted.
        others.append(
            outcomes.where(_HAS_OUTCOME) if name in PER_PAPER_TABLES else outcomes.fillna("accepted", "outcome")
        )
    papers = [_assemble_papers(rows, paper_ids), entries["Papers"].where(_HAS_OUTCOME)]
    counts = count_unmatched_rows(
        rows["Papers"], rows[AUTHORSHIPS], rows[FIELDS], rows[REFERENCES], rows[ABSTRACTS], roles
    )
    return ParsedDump(
        union_all([frame.select(*ENTRY_NAMES, *PAPER_NAMES) for frame in papers]),
        others,
        _field_hierarchy(fields, rows["FieldOfStudyChildren"]),
        join_counts=[counts],
        unjoined_papers=entries["Papers"],
    )


def _by_id(rows: DataFrame, key: str, *columns: str) -> DataFrame:
    """Return one row for each id, with the id named `key`, and with `columns`, which are SQL."""
    best = first_in_group(rows, "id", "name DESC, country DESC, grid DESC, issn DESC, level DESC")
    return best.selectExpr(f"id AS {key}", *columns)


def _papers_with_venues(rows: Frames) -> DataFrame:
    """Return the rows of Papers, with the names of their journals and conference series."""
    journals = _by_id(rows["Journals"], "journal", "name AS journal_name", "issn")
    series = _by_id(rows["ConferenceSeries"], "series", "name AS series_name")
    return rows["Papers"].join(journals, "journal", "left").join(series, "series", "left")


def _authorships(rows: Frames) -> DataFrame:
    """Return the rows of PaperAuthorAffiliations, with the details of their authors and institutions."""
    profiles = rows["Authors"].groupBy(F.col("id").alias("author")).agg(F.max("name").alias("profile_name"))
    institutions = _by_id(rows["Affiliations"], "affiliation", "name AS institution", "country", "grid")
    joined = rows[AUTHORSHIPS].join(profiles, "author", "left").join(institutions, "affiliation", "left")
    return joined.withColumn("name", F.coalesce("printed_name", "profile_name")).drop("printed_name")


def _mark_orphans(rows: Frames, paper_ids: DataFrame) -> DataFrame:
    """Return the `ENTRY_COLUMNS` of the good rows of the per-paper tables, as `accepted` or `orphaned`.

    A row is orphaned if its paper, its author's name or its field is in none of the files.
    """
    has_name = {name: "name IS NOT NULL" if name in (AUTHORSHIPS, FIELDS) else "true" for name in PER_PAPER_TABLES}
    named = [rows[name].selectExpr("file", "line", "paper", f"{sql} AS has_name") for name, sql in has_name.items()]
    joined = union_all(named).join(paper_ids.withColumn("has_paper", F.lit(True)), "paper", "left")
    outcome = "IF(has_name AND has_paper, 'accepted', 'orphaned') AS outcome"
    return joined.selectExpr("file", "line", outcome, "string(NULL) AS reason", "string(NULL) AS raw")


def _assemble_papers(rows: Frames, paper_ids: DataFrame) -> DataFrame:
    """Attach the authors, fields, references, abstract, link, PubMed ids and venue to each paper.

    The lists are collected as sets, and only for papers that exist, so repeated and orphaned rows take no memory.
    """
    owned = {name: rows[name].join(paper_ids, "paper", "semi") for name in PER_PAPER_TABLES}
    field = struct_column(FIELD, source_id="target", name="name", score="score")
    references = F.sort_array(F.collect_set("target").cast("array<string>"))
    papers = rows["Papers"].drop("authors", "fields", "references", "abstract", "url", "pmid", "pmcid")
    for part in (
        owned[REFERENCES].groupBy("paper").agg(references.alias("references")),
        owned[FIELDS].dropna(subset="name").groupBy("paper").agg(F.sort_array(F.collect_set(field)).alias("fields")),
        _author_lists(owned[AUTHORSHIPS].dropna(subset="name")),
        owned[ABSTRACTS].groupBy("paper").agg(F.max("abstract").alias("abstract")),
        owned[URLS].dropna(subset="url").groupBy("paper").agg(F.expr("min(struct(NOT type <=> 1, url)).url AS url")),
        owned[ATTRIBUTES].groupBy("paper").agg(F.min("pmid").alias("pmid"), F.min("pmcid").alias("pmcid")),
    ):
        papers = papers.join(part, "paper", "left")
    # A paper in a journal's conference issue has both ids. The journal wins, because the volume and pages are its own.
    name = F.expr("coalesce(IF(journal IS NULL, series_name, journal_name), printed_venue)")
    venue_id = F.coalesce("journal", "series")
    venue = struct_column(VENUE, source_id=venue_id, name=name, kind=F.expr(_VENUE_KIND), issn="issn")
    return papers.withColumn("venue", F.when(name.isNotNull(), venue))


def _author_lists(authorships: DataFrame) -> DataFrame:
    """Return the author list of each paper. MAG has one row for each pair of an author and an institution.

    An author list that repeats a position is numbered again from 1.
    """
    affiliation = struct_column(
        AFFILIATION, printed="printed", source_id="affiliation", name="institution", country="country", grid="grid"
    )
    has_affiliation = F.coalesce("printed", "institution").isNotNull()
    by_paper = authorships.repartition("paper")  # One shuffle then serves both aggregations.
    people = by_paper.groupBy("paper", "position", "author").agg(
        F.max("name").alias("name"),
        F.max("profile_name").alias("profile_name"),
        F.sort_array(F.collect_set(F.when(has_affiliation, affiliation))).alias("affiliations"),
    )
    author = struct_column(
        AUTHOR,
        position="position",
        name="name",
        source_id="author",
        profile_name="profile_name",
        affiliations=F.expr("IF(size(affiliations) > 0, affiliations, NULL)"),
    )
    lists = people.groupBy("paper").agg(F.sort_array(F.collect_list(author)).alias("authors"))
    repeats_position = F.expr("size(array_distinct(authors.position)) < size(authors)")
    renumbered = F.transform("authors", lambda item, index: item.withField("position", index + 1))
    return lists.withColumn("authors", F.when(repeats_position, renumbered).otherwise(F.col("authors")))


def _field_hierarchy(fields: DataFrame, children: DataFrame) -> DataFrame:
    """Return each field of study with the sorted ids of its parents."""
    parent_ids = F.sort_array(F.collect_set(F.col("parent").cast("string"))).alias("parents")
    parents = children.groupBy(F.col("id").alias("target")).agg(parent_ids)
    with_parents = fields.join(parents, "target", "left").withColumn("topic_level", F.lit(None))
    return with_parents.selectExpr("string(target) AS source_id", "name", "level", "parents", "topic_level")
