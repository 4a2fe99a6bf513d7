"""OpenAlex: snapshots and API pages, with the lists of merged and deleted ids applied.

A work carries what we need of its authors, so their own files are not read. Those of institutions and sources are.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import entry
from oag.etl.io.splitting import Format
from oag.etl.normalize.values import BadRecord, plain
from oag.etl.records import SOURCE_FIELDS
from oag.etl.registries import LISTED_VENUES, ORGANIZATIONS
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import PAPER, PLACE, Entry
from oag.etl.sources.common.json_values import Members
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import columns_of, newest_versions
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.source import Parsed, Source
from oag.etl.sources.openalex import parquet_rows, registries, works
from oag.etl.sources.openalex.copies import PARTITION, second_copies
from oag.etl.sources.openalex.works import DELETED_WORK, LAST_FROM_MAG, SENTINELS, UNREAD, short_id
from oag.graph.flows.files import as_flow, as_frame
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.graph.spark import keep

DOUBLINGS = 6
"""Chains of up to 2 ** 6 merges are followed."""
COLUMNS = [
    *PAPER,
    ("concepts", pa.list_(pa.struct(list(SOURCE_FIELDS.arrow)[1:]))),
    ("merge", pa.struct([("day", TEXT), ("old", TEXT), ("new", TEXT)])),
]
_WORK = re.compile(
    r'"id"\s*:\s*"https?:\\?/\\?/openalex\.org\\?/W|"(?:authorships|publication_year|referenced_works)"\s*:',
    re.IGNORECASE,
)
_CONCEPT = re.compile(r'"openalex"\s*:\s*"https://openalex\.org/C|"(?:ancestors|related_concepts)"\s*:\s*\[')
_INSTITUTION = re.compile(r'"(?:associated_institutions|display_name_acronyms)"\s*:', re.IGNORECASE)
_SOURCE = re.compile(r'"(?:abbreviated_title|apc_prices|is_in_doaj)"\s*:', re.IGNORECASE)
_ENTITIES = {"": _WORK, "concept ": _CONCEPT, "institution ": _INSTITUTION, "source ": _SOURCE}
"""What marks the files of each entity, by the prefix of their role. The first that is found counts."""
_IN_PARQUET = {
    "works": ("", {"authorships", "publication_year", "referenced_works", "title"}),
    "concepts": ("concept ", {"ancestors", "related_concepts"}),
    "institutions": ("institution ", {"associated_institutions", "display_name_acronyms"}),
    "sources": ("source ", {"abbreviated_title", "apc_prices", "is_in_doaj", "issn_l"}),
}
"""By an entity's folder, the prefix of its role and the columns that mark its files."""
WITH_XPAC = "xpac and core "
"""Begins the role of files whose `is_xpac` works are read. Entries parsed in another role are not reused."""


def _cells(line: str) -> list[str]:
    return [cell.strip(' "').lower().replace(" ", "_") for cell in re.split(r"[,;\t]", line)]


def _header(file: DumpFile) -> list[str]:
    rows = map(_cells, file.head()[:1_000].splitlines())
    return next((cells for cells in rows if "id" in cells or "work_id" in cells), [])


def parse_ids(file: DumpFile) -> Iterator[Entry]:
    header = _header(file)
    for number, line in file.lines():
        if any(cells := _cells(line)):
            yield entry(number, line, partial(_retired, header, cells))


def _retired(header: list[str], cells: list[str]) -> Entry:
    """A work that is merged or deleted never returns, so its tombstone has no version."""
    if cells == header:
        return {"outcome": "not_a_paper"}
    if len(cells) != len(header):
        raise BadRecord("bad_column_count")
    row = dict(zip(header, cells, strict=True))
    old, new = short_id(row.get("work_id") or row.get("id"), "W"), short_id(row.get("merge_into_id"), "W")
    if old is None or ("merge_into_id" in row and (new is None or new == old or new[0] != old[0])):
        raise BadRecord("bad_id")
    merge = new and {"day": plain(row.get("merge_date")), "old": old, "new": new}
    return {
        "merge": merge,
        **({"outcome": "deleted", "source_id": old} if old[0] == "W" else {"outcome": "not_a_paper"}),
    }


def _formats(read: Callable[[Members], Entry], prefix: str = "") -> dict[str, Format]:
    return json_pages.formats(read, prefix) | {f"{prefix}parquet": parquet_rows.format_of(read, UNREAD)}


WORKS = _formats(works.paper) | _formats(partial(works.paper, include_xpac=True), WITH_XPAC)
FORMATS = {
    **WORKS,
    **_formats(works.concept, "concept "),
    **dict.fromkeys(("merged ids", "deleted ids"), Format(parse_ids)),
}
REGISTRIES = {
    ORGANIZATIONS: _formats(registries.institution, "institution "),
    LISTED_VENUES: _formats(registries.source, "source "),
}


def role_of(file: DumpFile) -> str | None:
    if parquet_rows.is_parquet(file):
        return _parquet_role(file)
    layout, head = json_pages.layout_of(file), file.head()
    if layout:
        return next((prefix + layout for prefix, mark in _ENTITIES.items() if mark.search(head)), None)
    header = set(_header(file))
    if {"id", "merge_into_id"} <= header:
        return "merged ids"
    if header and ("deleted_date" in header or file.plain_name.startswith("deleted_ids")):
        return "deleted ids"
    return None


def _parquet_role(file: DumpFile) -> str | None:
    """In a snapshot its folder tells the entity, which spares reading the end of every file."""
    if (found := PARTITION.search(str(file.path))) and found[1] in _IN_PARQUET:
        return f"{_IN_PARQUET[found[1]][0]}parquet"
    names = parquet_rows.column_names(file)
    return next((f"{prefix}parquet" for prefix, marks in _IN_PARQUET.values() if "id" in names and marks & names), None)


def chosen(files: Sequence[DumpFile], settings: IngestSettings) -> list[DumpFile]:
    second = second_copies([file for file in files if file.role])
    roles = {role: WITH_XPAC + role for role in WORKS} if settings.include_xpac else {}
    return [replace(file, role="" if file in second else roles.get(file.role, file.role)) for file in files]


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    entries = parser.entries(files, FORMATS, COLUMNS)
    papers = entries.select(*dict(PLACE + PAPER))
    if any(file.role == "merged ids" for file in files):
        ends = survivors(as_frame(entries).where("merge IS NOT NULL").select("merge.*"), parser.scratch)
        papers = as_flow(with_survivors(as_frame(papers), ends), parser.scratch / "surviving")
    listings = [
        newest_versions(table, parser.entries(files, formats, columns_of(table), table.name))
        for table, formats in REGISTRIES.items()
        if any(file.role in formats for file in files)
    ]
    return Parsed(papers, fields=as_flow(_hierarchy(as_frame(entries)), parser.scratch / "concepts"), listings=listings)


def survivors(merges: DataFrame, scratch: Location) -> DataFrame:
    """`old, new`, with each chain followed to its end. Ids that are merged in a circle have no survivor."""
    ends = keep(merges.groupBy("old").agg(F.max(F.struct("day", "new"))["new"].alias("new")), scratch / "merges")
    for doubling in range(DOUBLINGS):
        if ends.join(ends.select(F.col("old").alias("new")), "new", "semi").isEmpty():
            return ends
        onward = ends.join(ends.toDF("new", "further"), "new", "left")
        ends = keep(onward.select("old", F.coalesce("further", "new").alias("new")), scratch / f"merges-{doubling}")
    return ends.join(ends.select(F.col("old").alias("new")), "new", "anti")


def with_survivors(papers: DataFrame, ends: DataFrame) -> DataFrame:
    """Every id that a work mentions becomes its survivor's, and a surviving work names those merged into it."""
    institutions = F.flatten(F.array_compact(F.transform("authors", lambda one: one["affiliations"]["source_id"])))
    lists = (F.col("references"), F.col("authors.source_id"), institutions, F.array("venue.source_id"))
    mentioned = papers.select("source_id", F.explode(F.flatten(F.array_compact(F.array(*lists)))).alias("old"))
    moved = F.map_from_entries(F.collect_set(F.struct("old", "new"))).alias("moved")
    moves = mentioned.join(ends, "old").groupBy("source_id").agg(moved)
    number = F.substring("old", 2, 18)
    names = F.array(
        F.concat(F.lit("openalex:"), "old"),
        F.when(number.cast("long") <= LAST_FROM_MAG, F.concat(F.lit("mag:"), number)),
    )
    works = ends.where(F.col("old").startswith("W") & (F.col("new") != DELETED_WORK)).groupBy(
        F.col("new").alias("source_id")
    )
    absorbed = works.agg(F.array_compact(F.flatten(F.collect_list(names))).alias("absorbed"))

    def survivor(old: Column) -> Column:
        return F.coalesce(F.try_element_at("moved", old), old)

    def renamed(entity: Column) -> Column:
        new = survivor(entity["source_id"])
        return entity.withField("source_id", F.when(~new.isin(*SENTINELS), new))

    rewritten = {
        "references": F.array_remove(F.array_distinct(F.transform("references", survivor)), DELETED_WORK),
        "venue": renamed(F.col("venue")),
        "authors": F.transform(
            "authors", lambda one: renamed(one).withField("affiliations", F.transform(one["affiliations"], renamed))
        ),
        "same_as": F.sort_array(F.coalesce(F.array_union("same_as", "absorbed"), "same_as", "absorbed")),
    }
    candidates = papers.where("outcome IS NULL").join(moves, "source_id", "left").join(absorbed, "source_id", "left")
    return candidates.withColumns(rewritten).select(papers.columns).union(papers.where("outcome IS NOT NULL"))


def _hierarchy(entries: DataFrame) -> DataFrame:
    """Works give their topics' hierarchy and their concepts' levels. Only a concept's own record gives its parents."""
    concepts = entries.select(F.col("version").alias("seen"), F.inline("concepts"))
    newest = F.max(F.struct(F.col("parents").isNotNull(), "seen", "name", "level", "parents")).alias("newest")
    return (
        concepts.groupBy("source_id").agg(newest).select("source_id", "newest.name", "newest.level", "newest.parents")
    )


OPENALEX = Source(
    "OpenAlex",
    "its works, institutions or sources as JSON or Parquet: a snapshot or API pages",
    role_of,
    read,
    WORKS,
    chosen=chosen,
)
