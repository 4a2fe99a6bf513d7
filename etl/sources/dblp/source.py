"""Read DBLP: parse its publications, and resolve each author's name to the person record that lists it.

DBLP identifies a person by name, with a number for people who share one (`Wei Wang 0001`). A person record lists all
the names of one person, which are called *aliases* here.
"""

import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.io.files import DumpFile, require_utf8
from oag.etl.io.splitting import FileFormat
from oag.etl.records import AUTHOR
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.nested import struct_array
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import ParsedDump, Source
from oag.etl.sources.dblp import xml_file
from oag.graph.arrow_sql import columns_of, is_best, join_tables, with_columns
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.schema.tables import HOMONYM_NUMBER, TEXT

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
    aliases = checkpoint(_aliases(entries.select("person")), parser.scratch / "aliases")
    papers = entries.drop("person")
    return ParsedDump(_resolve_authors(papers, aliases) if aliases.rows else papers)


def _aliases(entries: Flow) -> Flow:
    """Return one row for each name (`alias`) in DBLP's person records, with the person's id, ORCID and affiliations.

    The id is the first name in the person record. A disambiguation page covers many people, so its names get nulls.
    """
    aliases = entries.sql("""
        SELECT unnest(names) AS alias, IF(is_many, NULL, names[1]) AS id, IF(is_many, NULL, orcid) AS person_orcid,
            IF(is_many, NULL, affiliations) AS profile_affiliations
        FROM (SELECT person.* FROM piece)
        WHERE len(names) > 1 OR orcid IS NOT NULL OR affiliations IS NOT NULL OR is_many
    """)
    best = is_best("alias", "id", "person_orcid", "profile_affiliations")
    return aliases.repartition("alias").sql(f"FROM piece QUALIFY {best}")


def _resolve_authors(papers: Stored, aliases: Flow) -> Flow:
    """Give the papers' authors the id, ORCID and affiliations of the DBLP person record that lists their name.

    Each partition of papers is sent only the names that occur in it.
    """
    row_key = "key_of((file, line, source_id))"
    author_lists = papers.select("file", "line", "source_id", "authors.source_id")
    mentions = author_lists.sql(f"SELECT {row_key} AS row_key, unnest(authors).source_id AS alias FROM piece")
    grouped = cogroup("row_key", papers=papers.with_columns(row_key=row_key), aliases=mentions.joined(aliases, "alias"))
    return grouped.map(_apply_aliases, papers.schema)


def _apply_aliases(papers: pa.Table, aliases: pa.Table) -> pa.Table:
    """Replace each author's name-based id with the person's id, and add the person's details, in one partition."""
    bylines = papers["authors"].combine_chunks()
    authors = pa.Table.from_struct_array(bylines.values)
    authors = authors.append_column("alias", authors["source_id"])
    joined = join_tables(authors, aliases.append_column("is_known", aliases["alias"].is_valid()), "alias", outer=True)
    resolved = with_columns(
        joined,
        source_id="IF(is_known, id, source_id)",
        profile_name=f"regexp_replace(id, '{HOMONYM_NUMBER}', '')",
        orcid="coalesce(orcid, person_orcid)",
    )
    author_lists = pa.ListArray.from_arrays(bylines.offsets, struct_array(AUTHOR, resolved), mask=bylines.is_null())
    return pa.table(columns_of(papers) | {"authors": author_lists}).drop_columns("row_key")


DBLP = Source("DBLP", "dblp.xml", role_of, read, FORMATS)
