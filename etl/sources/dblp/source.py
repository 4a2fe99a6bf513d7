"""DBLP: its publications, with each author's name traced to the person record that lists it."""

import re
from collections.abc import Sequence

import pyarrow as pa

from oag.etl.io.files import DumpFile, refuse_wide_text
from oag.etl.io.nested import struct_array
from oag.etl.io.splitting import Format
from oag.etl.records import AUTHOR
from oag.etl.sources.common.entries import PAPER
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.common.source import Parsed, Source
from oag.etl.sources.dblp import xml_file
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, columns_of, is_best, with_columns
from oag.graph.schema.tables import HOMONYM_NUMBER, TEXT

FORMATS = {"xml": Format(xml_file.parse, xml_file.XML.last_cut)}
PERSON = pa.struct(
    [("names", pa.list_(TEXT)), ("orcid", TEXT), ("affiliations", pa.list_(TEXT)), ("is_many", pa.bool_())]
)


def role_of(file: DumpFile) -> str | None:
    head = file.head()
    if file.plain_name.endswith(".xml"):
        refuse_wide_text(file, head)
    return "xml" if re.match(r"\s*<", head.lstrip("\ufeff")) and re.search(r"<dblp[\s/>]", head) else None


def read(parser: Parser, files: Sequence[DumpFile]) -> Parsed:
    entries = parser.entries(files, FORMATS, [*PAPER, ("person", PERSON)])
    aliases = keep(_aliases(entries.select("person")), parser.scratch / "aliases")
    papers = entries.drop("person")
    return Parsed(with_people(papers, aliases) if aliases.rows else papers)


def _aliases(entries: Flow) -> Flow:
    """Every alias takes its person's first-listed name as id. A disambiguation page is nobody, and gives nothing."""
    aliases = entries.sql("""
        SELECT unnest(names) AS alias, IF(is_many, NULL, names[1]) AS id, IF(is_many, NULL, orcid) AS known_orcid,
            IF(is_many, NULL, affiliations) AS profile_affiliations
        FROM (SELECT person.* FROM piece)
        WHERE len(names) > 1 OR orcid IS NOT NULL OR affiliations IS NOT NULL OR is_many
    """)
    return aliases.by("alias").sql(
        f"FROM piece QUALIFY {is_best('alias', 'id', 'known_orcid', 'profile_affiliations')}"
    )


def with_people(papers: Stored, aliases: Flow) -> Flow:
    """Each task gets the aliases that its papers print."""
    place = "key_of((file, line, source_id))"
    printed = papers.select("file", "line", "source_id", "authors.source_id").sql(
        f"SELECT {place} AS place, unnest(authors).source_id AS alias FROM piece"
    )
    met = meet("place", papers=papers.with_columns(place=place), aliases=printed.joined(aliases, "alias"))
    return met.map(_traced, papers.schema)


def _traced(papers: pa.Table, aliases: pa.Table) -> pa.Table:
    bylines = papers["authors"].combine_chunks()
    authors = pa.Table.from_struct_array(bylines.values)
    authors = authors.append_column("alias", authors["source_id"])
    found = attached(authors, aliases.append_column("is_known", aliases["alias"].is_valid()), "alias", outer=True)
    traced = with_columns(
        found,
        source_id="IF(is_known, id, source_id)",
        profile_name=f"regexp_replace(id, '{HOMONYM_NUMBER}', '')",
        orcid="coalesce(orcid, known_orcid)",
    )
    signed = pa.ListArray.from_arrays(bylines.offsets, struct_array(AUTHOR, traced), mask=bylines.is_null())
    return pa.table(columns_of(papers) | {"authors": signed}).drop_columns("place")


DBLP = Source("DBLP", "dblp.xml", role_of, read, FORMATS)
