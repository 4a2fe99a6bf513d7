"""The schemas into which registries of organisations, venues and funders, such as ROR, are read."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, SOURCE, SOURCE_ID, TEXT
from oag.graph.spark.files import read_table

TEXTS = pa.list_(TEXT)
LOCATION = pa.struct(
    [("city", TEXT), ("region", TEXT), ("country", TEXT), ("latitude", pa.float64()), ("longitude", pa.float64())]
)

ORGANIZATIONS = Table(
    "organizations",
    "The organisations that a registry lists. Each refers to another by its ROR id, or else by its source id.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        Column("ror", TEXT, "ROR id, bare."),
        Column("grid", TEXT, "GRID id."),
        Column("name", TEXT, "The name that the registry displays."),
        Column("labels", TEXTS, "Its official names in other languages."),
        Column("aliases", TEXTS, "Its former and informal names."),
        Column("acronyms", TEXTS, "Its acronyms."),
        Column("kind", TEXT, "One of AFFILIATION_KINDS."),
        Column("status", TEXT, "`active`, `inactive`, or `withdrawn` for a record that was made in error."),
        Column("locations", pa.list_(LOCATION), "Its locations, with the main site first."),
        Column("parents", TEXTS, "The organisations that it is part of."),
        Column("successors", TEXTS, "The organisations that continue its work."),
        Column("n_links", INT, "Its number of relationships, external ids and web pages, which shows prominence."),
        Column("funder_dois", TEXTS, "Its DOIs in Crossref's Open Funder Registry, with the preferred one first."),
    ),
)
LISTED_VENUES = Table(
    "listed_venues",
    "The venues that a registry lists, under the ids that the same source's papers give them.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        Column("name", TEXT, "The name that the registry displays."),
        Column("aliases", TEXTS, "Its abbreviations, translations and former names."),
        Column("kind", TEXT, "One of VENUE_KINDS."),
        Column("issns", TEXTS, "Its ISSNs, the linking ISSN first."),
    ),
)
LISTED_FUNDERS = Table(
    "listed_funders",
    "The funders that a registry lists, under the ids that the same source's papers give them.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        Column("name", TEXT, "The name that the registry displays."),
        Column("aliases", TEXTS, "Its acronyms, translations and former names."),
        Column("country", TEXT, "ISO 3166-1 alpha-2 code."),
        Column("doi", TEXT, "Its DOI in Crossref's Open Funder Registry."),
        Column("ror", TEXT, "ROR id, bare."),
    ),
)


def read_registry(spark: SparkSession, table: Table, parsed: Sequence[Location]) -> DataFrame | None:
    """Open a registry's table, such as ROR's organisations, or return None if no parsed dump has it."""
    paths = [dump / table.name for dump in parsed if (dump / table.name).is_dir()]
    return read_table(spark, table, *paths) if paths else None
