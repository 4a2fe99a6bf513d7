"""Read OpenAlex's snapshots and API pages, and apply its lists of merged and deleted ids.

Author files are not read, because each work has all that oag needs about its authors. A role consists of a prefix for
the entity (none for works) and the layout: `lines`, `concept pages` or `source parquet`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.io.files import DumpFile
from oag.etl.io.splitting import FileFormat
from oag.etl.normalize.types import Entry
from oag.etl.records import SOURCE_FIELDS
from oag.etl.registries import LISTED_FUNDERS, LISTED_VENUES, ORGANIZATIONS
from oag.etl.sources.common import json_pages
from oag.etl.sources.common.entries import ENTRY_NAMES, PAPER_COLUMNS, PAPER_NAMES
from oag.etl.sources.common.json_values import JsonObject
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.registry_entries import newest_versions, registry_columns
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.openalex import merges, parquet_rows, registries, works
from oag.etl.sources.openalex.copies import PARTITION, redundant_files
from oag.graph.schema.tables import TEXT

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
_FUNDER = re.compile(r'"(?:grants_count|awards_count)"\s*:|"openalex"\s*:\s*"https://openalex\.org/F', re.IGNORECASE)
_JSON_SIGNATURES = {
    "": _WORK,
    "concept ": _CONCEPT,
    "institution ": _INSTITUTION,
    "source ": _SOURCE,
    "funder ": _FUNDER,
}
"""For the role prefix of each entity, a pattern that identifies its JSON. The first that matches wins."""
_PARQUET_SIGNATURES = {
    "works": ("", {"authorships", "publication_year", "referenced_works", "title"}),
    "concepts": ("concept ", {"ancestors", "related_concepts"}),
    "institutions": ("institution ", {"associated_institutions", "display_name_acronyms"}),
    "sources": ("source ", {"abbreviated_title", "apc_prices", "is_in_doaj", "issn_l"}),
    "funders": ("funder ", {"grants_count", "awards_count"}),
}
"""For the folder of each entity, its role prefix and the columns that identify its Parquet files."""
WITH_XPAC = "xpac and core "
"""The role prefix of works under `ingest.include_xpac`. The role differs so that earlier entries are not reused."""


def _formats(read: Callable[[JsonObject], Entry], prefix: str = "") -> dict[str, FileFormat]:
    """Return the parsers for one kind of record, keyed `PREFIXlines`, `PREFIXpages` and `PREFIXparquet`."""
    parquet = parquet_rows.make_format(read, works.UNREAD_COLUMNS)
    return json_pages.make_formats(read, prefix) | {f"{prefix}parquet": parquet}


WORK_FORMATS = _formats(works.parse_work) | _formats(partial(works.parse_work, include_xpac=True), WITH_XPAC)
FORMATS = {
    **WORK_FORMATS,
    **_formats(works.parse_concept, "concept "),
    **dict.fromkeys(("merged ids", "deleted ids"), FileFormat(merges.parse_id_list)),
}
REGISTRY_FORMATS = {
    ORGANIZATIONS: _formats(registries.parse_institution, "institution "),
    LISTED_VENUES: _formats(registries.parse_venue, "source "),
    LISTED_FUNDERS: _formats(registries.parse_funder, "funder "),
}


def role_of(file: DumpFile) -> str | None:
    """Name the content and format of an OpenAlex file, such as `source parquet`, or return None if oag skips it.

    A file of works is named by its format alone: `lines`, `pages` or `parquet`.
    """
    if parquet_rows.is_parquet(file):
        return _parquet_role(file)
    layout, head = json_pages.layout_of(file), file.head()
    if layout:
        return next((prefix + layout for prefix, signature in _JSON_SIGNATURES.items() if signature.search(head)), None)
    header = set(merges.id_list_header(file))
    if {"id", "merge_into_id"} <= header:
        return "merged ids"
    if header and ("deleted_date" in header or file.plain_name.startswith("deleted_ids")):
        return "deleted ids"
    return None


def _parquet_role(file: DumpFile) -> str | None:
    """Name a Parquet file's content, as `parquet` (works) or `concept parquet` etc., from its folder or its columns."""
    if (match := PARTITION.search(str(file.path))) and match[1] in _PARQUET_SIGNATURES:
        return f"{_PARQUET_SIGNATURES[match[1]][0]}parquet"
    names = parquet_rows.column_names(file)
    roles = (f"{prefix}parquet" for prefix, typical in _PARQUET_SIGNATURES.values() if typical & names)
    return next(roles, None) if "id" in names else None


def assign_roles(files: Sequence[DumpFile], settings: IngestSettings) -> list[DumpFile]:
    """Return the files with their final `role` (format name), which is emptied for redundant copies to skip them.

    With `include_xpac`, files of works get a role whose parser also keeps the works that are marked `is_xpac`.
    """
    redundant = redundant_files([file for file in files if file.role])
    roles = {role: WITH_XPAC + role for role in WORK_FORMATS} if settings.include_xpac else {}
    return [replace(file, role="" if file in redundant else roles.get(file.role, file.role)) for file in files]


def read(parser: Parser, files: Sequence[DumpFile]) -> ParsedDump:
    """Parse the works and the registries, and replace merged ids with the ids that they were merged into."""
    entries = parser.entries(files, FORMATS, COLUMNS)
    papers, unjoined = entries.select(*ENTRY_NAMES, *PAPER_NAMES), None
    if any(file.role == "merged ids" for file in files):
        redirects = merges.resolve_merges(entries.where("merge IS NOT NULL").select("merge.*"), parser.scratch)
        papers, unjoined = merges.apply_merges(papers, redirects), papers
    registry_entries = [
        newest_versions(table, parser.entries(files, formats, registry_columns(table), table.name))
        for table, formats in REGISTRY_FORMATS.items()
        if any(file.role in formats for file in files)
    ]
    return ParsedDump(papers, fields=_field_hierarchy(entries), registries=registry_entries, unjoined_papers=unjoined)


def _field_hierarchy(entries: DataFrame) -> DataFrame:
    """Return the newest name, level and parents of each concept and topic, preferring a version that has parents.

    Works give the hierarchy of their topics, but only the level of their concepts. The parents of a concept come from
    its own record.
    """
    concepts = entries.select(F.col("version").alias("seen"), F.inline("concepts"))
    columns = SOURCE_FIELDS.names[2:]
    newest = F.max(F.struct(F.col("parents").isNotNull(), "seen", *columns)).alias("newest")
    by_id = concepts.groupBy("source_id").agg(newest)
    return by_id.select("source_id", *(f"newest.{name}" for name in columns))


_EXPECTED = "its works, institutions or sources as JSON or Parquet: a snapshot or API pages"
OPENALEX = Source("OpenAlex", _EXPECTED, role_of, read, WORK_FORMATS, assign_roles=assign_roles)
