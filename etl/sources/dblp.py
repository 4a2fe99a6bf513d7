"""DBLP: its publications, with each author's name traced to the person record that lists it."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from etl.sources import dblp_xml
from etl.sources.entries import PAPER, Parsed, Source, parse_files
from etl.sources.files import DumpFile, refuse_wide_text
from etl.sources.pieces import Format
from graph.schema import TEXT

FORMATS = {"xml": Format(dblp_xml.parse, dblp_xml.last_cut)}
PERSON = pa.struct([("names", pa.list_(TEXT)), ("orcid", TEXT), ("is_many", pa.bool_())])


def role_of(file: DumpFile) -> str | None:
    head = file.head()
    if file.plain_name.endswith(".xml"):
        refuse_wide_text(file, head)
    return "xml" if re.match(r"\s*<", head.lstrip("\ufeff")) and re.search(r"<dblp[\s/>]", head) else None


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Path) -> Parsed:
    entries = parse_files(spark, files, FORMATS, [*PAPER, ("person", PERSON)], scratch / "entries")
    people = entries.where("size(person.names) > 1 OR person.orcid IS NOT NULL OR person.is_many").select("person.*")
    papers = entries.drop("person")
    return Parsed(papers if people.isEmpty() else with_people(papers, people))


def with_people(papers: DataFrame, people: DataFrame) -> DataFrame:
    """Every alias takes its person's first-listed name as id. A disambiguation page is nobody, and gives none."""
    known = F.struct(F.when(~F.col("is_many"), F.get("names", 0)).alias("id"), "orcid")
    aliases = people.select(F.explode("names").alias("alias"), known.alias("known"))
    aliases = aliases.groupBy("alias").agg(F.max("known").alias("known"))
    author = F.col("author")
    traced = (
        author.withField("source_id", F.when(F.col("alias").isNull(), author["source_id"]).otherwise(F.col("known.id")))
        .withField("profile_name", F.regexp_replace("known.id", dblp_xml.HOMONYM_NUMBER, ""))
        .withField("orcid", F.coalesce(author["orcid"], "known.orcid"))
    )
    # Two records can share a line, so the byline itself is part of the key.
    place = ["file", "line", "byline"]
    papers = papers.withColumn("byline", F.xxhash64("authors"))
    mentions = papers.select(*place, F.explode("authors").alias("author"))
    bylines = (
        mentions.join(aliases, author["source_id"] == F.col("alias"), "left")
        .groupBy(*place)
        .agg(F.sort_array(F.collect_set(traced)).alias("authors"))
    )
    return papers.drop("authors").join(bylines, place, "left").drop("byline")


DBLP = Source("DBLP", "dblp.xml", role_of, read, FORMATS)
