"""Read DBLP: parse its publications, and resolve each author's name to the person record that lists it.

DBLP identifies a person by name, with a number for people who share one (`Wei Wang 0001`). A person record lists all
the names of one person, which are called *aliases* here.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile, require_utf8
from oag.etl.io.splitting import FileFormat
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.dblp import xml_file
from oag.graph.schema.tables import HOMONYM_NUMBER, TEXT
from oag.graph.spark.files import checkpoint, count_rows
from oag.graph.spark.groups import first_in_group

FORMATS = {"xml": FileFormat(xml_file.parse_file, xml_file.XML.last_boundary)}
PERSON = pa.struct(
    [("names", pa.list_(TEXT)), ("orcid", TEXT), ("affiliations", pa.list_(TEXT)), ("is_many", pa.bool_())]
)
"""The column `person` of an entry for a person record. `is_many` marks a disambiguation page, for many people."""


def role_of(file: DumpFile) -> str | None:
    """Return the format name `xml` if the file is DBLP's dump, or None for any other file."""
    head = file.head()
    if file.plain_name.endswith(".xml"):
        require_utf8(file, head)
    return "xml" if re.match(r"\s*<", head.lstrip("\ufeff")) and re.search(r"<dblp[\s/>]", head) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse the dump, and add the details of the person records to the authors of the papers."""
    entries = parser.entries(files, FORMATS, [*PAPER_COLUMNS, ("person", PERSON)])
    papers, aliases = entries.drop("person"), checkpoint(_aliases(entries), folder := parser.scratch / "aliases")
    if not count_rows(folder):
        return ParsedDump(papers)
    return ParsedDump(_resolve_authors(papers, aliases), unjoined_papers=papers)


def _aliases(entries: DataFrame) -> DataFrame:
    """Return one row for each name (`alias`) in DBLP's person records, with the person's id, ORCID and affiliations.

    The id is the first name in the person record. A disambiguation page covers many people, so its names get nulls.
    """
    has_details = "size(names) > 1 OR orcid IS NOT NULL OR affiliations IS NOT NULL OR is_many"
    people = entries.select("person.*").where(has_details)
    aliases = people.selectExpr(
        "explode(names) AS alias",
        "IF(is_many, NULL, get(names, 0)) AS id",
        "IF(is_many, NULL, orcid) AS orcid",
        "IF(is_many, NULL, affiliations) AS affiliations",
    )
    return first_in_group(aliases.where("alias IS NOT NULL"), "alias", "id DESC, orcid DESC, affiliations DESC")


def _resolve_authors(papers: DataFrame, aliases: DataFrame) -> DataFrame:
    """Give the papers' authors the id, ORCID and affiliations of the DBLP person record that lists their name.

    Each paper is joined to `people`, a map from those of its authors' names that are aliases to their details.
    """
    mentions = papers.select("source_id", F.explode("authors.source_id").alias("alias"))
    details = F.struct("id", F.regexp_replace("id", HOMONYM_NUMBER, "").alias("name"), "orcid", "affiliations")
    by_alias = F.map_from_entries(F.collect_set(F.struct("alias", details))).alias("people")
    people = mentions.join(aliases, "alias").groupBy("source_id").agg(by_alias)
    persons = F.transform("authors.source_id", lambda alias: F.try_element_at("people", alias))
    authors = F.when(F.col("people").isNull(), F.col("authors")).otherwise(F.zip_with("authors", persons, _with_person))
    return papers.join(people, "source_id", "left").withColumn("authors", authors).drop("people")


def _with_person(author: Column, person: Column) -> Column:
    """Replace an author's name-based id with the person's id, and add the person's details, if there is a person."""
    resolved = (
        author.withField("source_id", person["id"])
        .withField("profile_name", person["name"])
        .withField("orcid", F.coalesce(author["orcid"], person["orcid"]))
        .withField("profile_affiliations", person["affiliations"])
    )
    return F.when(person.isNull(), author).otherwise(resolved)


DBLP = Source("DBLP", "dblp.xml", role_of, read, FORMATS)
