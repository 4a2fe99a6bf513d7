"""MAG: its tables joined into one record a paper. Any table but Papers may be missing."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.records import AUTHOR, VENUE
from etl.sources.entries import PAPER, PLACE, Parsed, Source, parse_files
from etl.sources.files import DumpFile
from etl.sources.mag_tables import TABLES
from etl.sources.nested import struct_of
from etl.sources.pieces import Format
from graph.errors import InputError
from graph.spark import no_rows, together

_FILE_NAME = re.compile(r"([a-z]+)(?:[-_. ]+(?:part|copy|\(?\d+\)?))*(?:\.(?:txt|tsv|csv))?(?:\.\d+)?")
FORMATS = {name: Format(table.parse, lone_return_ends_line=False) for name, table in TABLES.items()}
_ROLES = {name.lower(): name for name in TABLES}


def role_of(file: DumpFile) -> str | None:
    match = _FILE_NAME.fullmatch(file.plain_name)
    role = _ROLES.get(match[1]) if match else None
    if role == "Papers":
        TABLES[role].layout(file)
    return role


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Path) -> Parsed:
    present = [name for name in TABLES if any(file.role == name for file in files)]
    if "Papers" not in present:
        raise InputError(f"{files[0].path.parent}: MAG's Papers.txt is missing")
    for file in files:
        TABLES[file.role].layout(file)

    def parse(name: str) -> DataFrame:
        return parse_files(spark, files, {name: FORMATS[name]}, TABLES[name].columns, scratch / name)

    entries = dict(zip(present, together(*(partial(parse, name) for name in present)), strict=True))
    rows = {
        name: entries[name].where("outcome IS NULL") if name in entries else no_rows(spark, table.columns)
        for name, table in TABLES.items()
    }
    others = [_settled(name, frame, rows) for name, frame in entries.items() if name != "Papers"]
    return Parsed(_papers(entries["Papers"], rows), others, _fields(rows))


def _by_id(rows: DataFrame, key: str) -> DataFrame:
    """One row an id, as `key` and the struct `key_row`."""
    described = F.max(F.struct("name", "country", "issn", "level")).alias(f"{key}_row")
    return rows.groupBy(F.col("id").alias(key)).agg(described)


def _papers(entries: DataFrame, rows: dict[str, DataFrame]) -> DataFrame:
    paper = F.col("paper").alias("source_id")
    fields = rows["PaperFieldsOfStudy"].join(_by_id(rows["FieldsOfStudy"], "target"), "target")
    field = F.struct(F.col("target").alias("source_id"), "target_row.name", "score")
    parts = {
        "authors": _bylines(rows),
        "fields": fields.where("target_row.name IS NOT NULL").groupBy(paper).agg(F.sort_array(F.collect_set(field))),
        "references": rows["PaperReferences"].groupBy(paper).agg(F.sort_array(F.collect_set("target"))),
        "abstract": rows["PaperAbstractsInvertedIndex"].groupBy(paper).agg(F.max("abstract")),
    }
    papers = entries.join(F.broadcast(_by_id(rows["Journals"], "journal")), "journal", "left").join(
        F.broadcast(_by_id(rows["ConferenceSeries"], "series")), "series", "left"
    )
    for column, part in parts.items():
        papers = papers.drop(column).join(part.toDF("source_id", column), "source_id", "left")
    # A paper in a journal's conference issue has both ids, and its volume and pages are the journal's.
    in_journal, in_series = F.col("journal").isNotNull(), F.col("series").isNotNull()
    name = F.coalesce(
        F.when(in_journal, F.col("journal_row.name")).otherwise(F.col("series_row.name")), "printed_venue"
    )
    kind = F.when(F.col("kind") == "preprint", "repository").when(in_journal, "journal").when(in_series, "conference")
    venue = struct_of(VENUE, source_id=F.coalesce("journal", "series"), name=name, kind=kind, issn="journal_row.issn")
    return papers.withColumn("venue", F.when(name.isNotNull(), venue)).select([name for name, _ in PLACE + PAPER])


def _bylines(rows: dict[str, DataFrame]) -> DataFrame:
    """An author with several institutions has a row for each."""
    named = (
        rows["PaperAuthorAffiliations"]
        .join(_by_id(rows["Authors"], "author"), "author", "left")
        .join(F.broadcast(_by_id(rows["Affiliations"], "affiliation")), "affiliation", "left")
        .withColumn("name", F.coalesce("printed_name", "author_row.name"))
        .where("name IS NOT NULL")
    )
    nothing = F.lit(None).cast("string")
    institution = F.struct(
        "printed", F.col("affiliation").alias("source_id"), "affiliation_row.name", "affiliation_row.country", nothing
    )
    is_known = F.coalesce("printed", "affiliation_row.name").isNotNull()
    people = named.groupBy("paper", "position", "author").agg(
        F.max("name").alias("name"),
        F.max("author_row.name").alias("profile_name"),
        F.sort_array(F.collect_set(F.when(is_known, institution))).alias("affiliations"),
    )
    affiliations = F.when(F.size("affiliations") > 0, F.col("affiliations"))
    person = struct_of(
        AUTHOR,
        position="position",
        name="name",
        source_id="author",
        profile_name="profile_name",
        affiliations=affiliations,
    )
    bylines = people.groupBy("paper").agg(F.sort_array(F.collect_list(person)).alias("byline"))
    # Where two people share a sequence number, both stay, and the byline is numbered again.
    clashes = F.size(F.array_distinct("byline.position")) < F.size("byline")
    renumbered = F.transform("byline", lambda one, index: one.withField("position", index + 1))
    return bylines.select("paper", F.when(clashes, renumbered).otherwise(F.col("byline")))


def _fields(rows: dict[str, DataFrame]) -> DataFrame:
    parents = rows["FieldOfStudyChildren"].groupBy("id").agg(F.sort_array(F.collect_set("parent")).alias("parents"))
    fields = _by_id(rows["FieldsOfStudy"], "id").join(parents, "id", "left")
    return fields.select(F.col("id").alias("source_id"), "id_row.name", "id_row.level", "parents")


def _settled(table: str, entries: DataFrame, rows: dict[str, DataFrame]) -> DataFrame:
    """A row is orphaned where its paper, its author's name or its field is in none of the files."""
    needs = {"paper": rows["Papers"].select("source_id")} if "paper" in entries.columns else {}
    if table == "PaperAuthorAffiliations":
        needs["author"] = rows["Authors"].where("name IS NOT NULL").select("id")
    if table == "PaperFieldsOfStudy":
        needs["target"] = rows["FieldsOfStudy"].where("name IS NOT NULL").select("id")
    whole = F.lit(True)
    for column, known in needs.items():
        entries = entries.join(known.toDF(column).distinct().withColumn(f"has_{column}", F.lit(True)), column, "left")
        whole &= F.col(f"has_{column}") | (F.col("printed_name").isNotNull() if column == "author" else F.lit(False))
    outcome = F.coalesce("outcome", F.when(whole, "accepted").otherwise("orphaned"))
    return entries.withColumn("outcome", outcome).select([name for name, _ in PLACE])


MAG = Source("MAG", "Papers.txt and the other tables", role_of, read, {"Papers": FORMATS["Papers"]})
