"""DBLP: its publications, with each author's name traced to the person record that lists it."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.sources import dblp_xml
from etl.sources.entries import PAPER, Parsed, Source, parse_files
from etl.sources.files import DumpFile, refuse_wide_text
from etl.sources.nested import with_items
from etl.sources.pieces import Format
from graph.locations import Location
from graph.schema import TEXT

FORMATS = {"xml": Format(dblp_xml.parse, dblp_xml.XML.last_cut)}
PERSON = pa.struct(
    [("names", pa.list_(TEXT)), ("orcid", TEXT), ("affiliations", pa.list_(TEXT)), ("is_many", pa.bool_())]
)


def role_of(file: DumpFile) -> str | None:
    head = file.head()
    if file.plain_name.endswith(".xml"):
        refuse_wide_text(file, head)
    return "xml" if re.match(r"\s*<", head.lstrip("\ufeff")) and re.search(r"<dblp[\s/>]", head) else None


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Location) -> Parsed:
    entries = parse_files(spark, files, FORMATS, [*PAPER, ("person", PERSON)], scratch / "entries")
    people = entries.select("person.*").where(
        "size(names) > 1 OR orcid IS NOT NULL OR affiliations IS NOT NULL OR is_many"
    )
    papers = entries.drop("person")
    return Parsed(papers if people.isEmpty() else with_people(papers, people))


def with_people(papers: DataFrame, people: DataFrame) -> DataFrame:
    """Every alias takes its person's first-listed name as id. A disambiguation page is nobody, and gives nothing."""
    known = F.when(~F.col("is_many"), F.struct(F.get("names", 0).alias("id"), "orcid", "affiliations"))
    aliases = people.select(F.explode("names").alias("alias"), known.alias("known"))
    aliases = aliases.groupBy("alias").agg(F.max("known").alias("known"))
    author = F.col("item")
    traced = (
        author.withField("source_id", F.when(F.col("alias").isNull(), author["source_id"]).otherwise(F.col("known.id")))
        .withField("profile_name", F.regexp_replace("known.id", dblp_xml.HOMONYM_NUMBER, ""))
        .withField("orcid", F.coalesce(author["orcid"], "known.orcid"))
        .withField("profile_affiliations", F.col("known.affiliations"))
    )

    def trace(mentions: DataFrame) -> DataFrame:
        return mentions.join(aliases, author["source_id"] == F.col("alias"), "left").withColumn("item", traced)

    return with_items(papers, "authors", ["file", "line"], trace)


DBLP = Source("DBLP", "dblp.xml", role_of, read, FORMATS)
