"""Read OpenAlex's snapshots and API pages, and apply its lists of merged and deleted ids.

Author files are not read, because each work has all that oag needs about its authors. A role consists of a prefix for
the entity (none for works) and the layout: `lines`, `concept pages` or `source parquet`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.io.rejects import parse_or_reject
from oag.etl.io.splitting import FileFormat
from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.types import BadRecord
from oag.etl.records import SOURCE_FIELDS
from oag.etl.registries import LISTED_VENUES, ORGANIZATIONS
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import ENTRY_COLUMNS, PAPER_COLUMNS, Entry
from oag.etl.sources.common.json_values import JsonObject
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import newest_versions, registry_columns
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.openalex import parquet_rows, registries, works
from oag.etl.sources.openalex.copies import PARTITION, redundant_files
from oag.etl.sources.openalex.works import DELETED_WORK, MAX_MAG_ID, SENTINELS, UNREAD_COLUMNS, short_id
from oag.graph.flows.files import as_flow, as_frame
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.graph.spark import checkpoint_frame

MAX_DOUBLINGS = 6
"""Each round doubles the length of the chains of merges that are resolved, so chains of up to 64 are followed."""
COLUMNS = [
    *PAPER_COLUMNS,
    ("concepts", pa.list_(pa.struct(list(SOURCE_FIELDS.arrow)[1:]))),
    ("merge", pa.struct([("day", TEXT), ("old", TEXT), ("new", TEXT)])),
]
"""The columns of an entry. `concepts` feeds the hierarchy of fields, and `merge` is a row of a list of merged ids."""
_WORK = re.compile(
    r'"id"\s*:\s*"https?:\\?/\\?/openalex\.org\\?/W|"(?:authorships|publication_year|referenced_works)"\s*:',
    re.IGNORECASE,
)
_CONCEPT = re.compile(r'"openalex"\s*:\s*"https://openalex\.org/C|"(?:ancestors|related_concepts)"\s*:\s*\[')
_INSTITUTION = re.compile(r'"(?:associated_institutions|display_name_acronyms)"\s*:', re.IGNORECASE)
_SOURCE = re.compile(r'"(?:abbreviated_title|apc_prices|is_in_doaj)"\s*:', re.IGNORECASE)
_JSON_SIGNATURES = {"": _WORK, "concept ": _CONCEPT, "institution ": _INSTITUTION, "source ": _SOURCE}
"""For the role prefix of each entity, a pattern that identifies its JSON. The first that matches wins."""
_PARQUET_SIGNATURES = {
    "works": ("", {"authorships", "publication_year", "referenced_works", "title"}),
    "concepts": ("concept ", {"ancestors", "related_concepts"}),
    "institutions": ("institution ", {"associated_institutions", "display_name_acronyms"}),
    "sources": ("source ", {"abbreviated_title", "apc_prices", "is_in_doaj", "issn_l"}),
}
"""For the folder of each entity, its role prefix and the columns that identify its Parquet files."""
WITH_XPAC = "xpac and core "
"""The role prefix of works under `ingest.include_xpac`. The role differs so that earlier entries are not reused."""


def _split_row(line: str) -> list[str]:
    return [cell.strip(' "').lower().replace(" ", "_") for cell in re.split(r"[,;\t]", line)]


def _id_list_header(file: DumpFile) -> list[str]:
    """Return the header of a list of merged or deleted ids, or an empty list for any other file."""
    rows = map(_split_row, file.head()[:1_000].splitlines())
    return next((cells for cells in rows if "id" in cells or "work_id" in cells), [])


def parse_id_list(file: DumpFile) -> Iterator[Entry]:
    """Yield an entry for each row of a list of merged or deleted ids."""
    header = _id_list_header(file)
    for number, line in file.lines():
        if any(cells := _split_row(line)):
            yield parse_or_reject(number, line, partial(_parse_id_row, header, cells))


def _parse_id_row(header: list[str], cells: list[str]) -> Entry:
    """Convert a row to an entry. A merged or deleted work never returns, so its tombstone has no version."""
    if cells == header:
        return {"outcome": "not_a_paper"}
    if len(cells) != len(header):
        raise BadRecord("bad_column_count")
    row = dict(zip(header, cells, strict=True))
    old, new = short_id(row.get("work_id") or row.get("id"), "W"), short_id(row.get("merge_into_id"), "W")
    if old is None or ("merge_into_id" in row and (new is None or new == old or new[0] != old[0])):
        raise BadRecord("bad_id")
    merge = new and {"day": clean_scalar(row.get("merge_date")), "old": old, "new": new}
    if old[0] != "W":
        return {"merge": merge, "outcome": "not_a_paper"}
    return {"merge": merge, "outcome": "deleted", "source_id": old}


def _formats(read: Callable[[JsonObject], Entry], prefix: str = "") -> dict[str, FileFormat]:
    return json_pages.make_formats(read, prefix) | {f"{prefix}parquet": parquet_rows.make_format(read, UNREAD_COLUMNS)}


WORK_FORMATS = _formats(works.parse_work) | _formats(partial(works.parse_work, include_xpac=True), WITH_XPAC)
FORMATS = {
    **WORK_FORMATS,
    **_formats(works.parse_concept, "concept "),
    **dict.fromkeys(("merged ids", "deleted ids"), FileFormat(parse_id_list)),
}
REGISTRY_FORMATS = {
    ORGANIZATIONS: _formats(registries.parse_institution, "institution "),
    LISTED_VENUES: _formats(registries.parse_venue, "source "),
}


def role_of(file: DumpFile) -> str | None:
    """Return the role of an OpenAlex file that oag reads, or None for any other file."""
    if parquet_rows.is_parquet(file):
        return _parquet_role(file)
    layout, head = json_pages.layout_of(file), file.head()
    if layout:
        return next((prefix + layout for prefix, signature in _JSON_SIGNATURES.items() if signature.search(head)), None)
    header = set(_id_list_header(file))
    if {"id", "merge_into_id"} <= header:
        return "merged ids"
    if header and ("deleted_date" in header or file.plain_name.startswith("deleted_ids")):
        return "deleted ids"
    return None


def _parquet_role(file: DumpFile) -> str | None:
    """Return the role of a Parquet file. In a snapshot the folder gives the entity, so no footer need be read."""
    if (match := PARTITION.search(str(file.path))) and match[1] in _PARQUET_SIGNATURES:
        return f"{_PARQUET_SIGNATURES[match[1]][0]}parquet"
    names = parquet_rows.column_names(file)
    roles = (f"{prefix}parquet" for prefix, typical in _PARQUET_SIGNATURES.values() if typical & names)
    return next(roles, None) if "id" in names else None


def assign_roles(files: Sequence[DumpFile], settings: IngestSettings) -> list[DumpFile]:
    """Clear the role of redundant copies, and mark the files of works if `is_xpac` works are to be included."""
    redundant = redundant_files([file for file in files if file.role])
    roles = {role: WITH_XPAC + role for role in WORK_FORMATS} if settings.include_xpac else {}
    return [replace(file, role="" if file in redundant else roles.get(file.role, file.role)) for file in files]


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse the works and the registries, and replace merged ids with the ids that they were merged into."""
    entries = parser.entries(files, FORMATS, COLUMNS)
    papers = entries.select(*dict(ENTRY_COLUMNS + PAPER_COLUMNS))
    if any(file.role == "merged ids" for file in files):
        redirects = resolve_merges(as_frame(entries).where("merge IS NOT NULL").select("merge.*"), parser.scratch)
        papers = as_flow(apply_merges(as_frame(papers), redirects), parser.scratch / "surviving")
    listings = [
        newest_versions(table, parser.entries(files, formats, registry_columns(table), table.name))
        for table, formats in REGISTRY_FORMATS.items()
        if any(file.role in formats for file in files)
    ]
    fields = as_flow(_field_hierarchy(as_frame(entries)), parser.scratch / "concepts")
    return ParsedDump(papers, fields=fields, registries=listings)


def resolve_merges(merges: DataFrame, scratch: Location) -> DataFrame:
    """Return `old, new` for each merged id, where `new` is the end of its chain of merges, found by pointer jumping.

    If an id was merged twice, the later merge counts. Ids that are merged in a cycle are left out.
    """
    redirects = checkpoint_frame(
        merges.groupBy("old").agg(F.max(F.struct("day", "new"))["new"].alias("new")), scratch / "merges"
    )
    for doubling in range(MAX_DOUBLINGS):
        if redirects.join(redirects.select(F.col("old").alias("new")), "new", "semi").isEmpty():
            return redirects
        onward = redirects.join(redirects.toDF("new", "further"), "new", "left")
        onward = onward.select("old", F.coalesce("further", "new").alias("new"))
        redirects = checkpoint_frame(onward, scratch / f"merges-{doubling}")
    return redirects.join(redirects.select(F.col("old").alias("new")), "new", "anti")


def apply_merges(papers: DataFrame, redirects: DataFrame) -> DataFrame:
    """Replace the merged ids in each work, and list in its `same_as` the works that were merged into it."""
    # `moved` maps the merged ids that one work mentions to their replacements.
    institutions = F.flatten(F.array_compact(F.transform("authors", lambda item: item["affiliations"]["source_id"])))
    lists = (F.col("references"), F.col("authors.source_id"), institutions, F.array("venue.source_id"))
    mentioned = papers.select("source_id", F.explode(F.flatten(F.array_compact(F.array(*lists)))).alias("old"))
    moved = F.map_from_entries(F.collect_set(F.struct("old", "new"))).alias("moved")
    moves = mentioned.join(redirects, "old").groupBy("source_id").agg(moved)
    # `absorbed` lists the works that were merged into one work, by their OpenAlex ids and any MAG ids.
    number = F.substring("old", 2, 18)
    names = F.array(
        F.concat(F.lit("openalex:"), "old"),
        F.when(number.cast("long") <= MAX_MAG_ID, F.concat(F.lit("mag:"), number)),
    )
    merged_works = redirects.where(F.col("old").startswith("W") & (F.col("new") != DELETED_WORK))
    all_names = F.array_compact(F.flatten(F.collect_list(names))).alias("absorbed")
    absorbed = merged_works.groupBy(F.col("new").alias("source_id")).agg(all_names)

    def current_id(old: Column) -> Column:
        return F.coalesce(F.try_element_at("moved", old), old)

    def with_current_id(entity: Column) -> Column:
        new = current_id(entity["source_id"])
        return entity.withField("source_id", F.when(~new.isin(*SENTINELS), new))

    def rewrite_author(author: Column) -> Column:
        return with_current_id(author).withField("affiliations", F.transform(author["affiliations"], with_current_id))

    rewritten = {
        "references": F.array_remove(F.array_distinct(F.transform("references", current_id)), DELETED_WORK),
        "venue": with_current_id(F.col("venue")),
        "authors": F.transform("authors", rewrite_author),
        "same_as": F.sort_array(F.coalesce(F.array_union("same_as", "absorbed"), "same_as", "absorbed")),
    }
    candidates = papers.where("outcome IS NULL").join(moves, "source_id", "left").join(absorbed, "source_id", "left")
    return candidates.withColumns(rewritten).select(papers.columns).union(papers.where("outcome IS NOT NULL"))


def _field_hierarchy(entries: DataFrame) -> DataFrame:
    """Return the newest name, level and parents of each concept and topic, preferring a version that has parents.

    Works give the hierarchy of their topics, but only the level of their concepts. The parents of a concept come from
    its own record.
    """
    concepts = entries.select(F.col("version").alias("seen"), F.inline("concepts"))
    newest = F.max(F.struct(F.col("parents").isNotNull(), "seen", "name", "level", "parents")).alias("newest")
    by_id = concepts.groupBy("source_id").agg(newest)
    return by_id.select("source_id", "newest.name", "newest.level", "newest.parents")


_EXPECTED = "its works, institutions or sources as JSON or Parquet: a snapshot or API pages"
OPENALEX = Source("OpenAlex", _EXPECTED, role_of, read, WORK_FORMATS, assign_roles=assign_roles)
