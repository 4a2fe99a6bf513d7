"""The one schema that every source is read into."""

from typing import Protocol

import pyarrow as pa
from pyspark.sql import Column as Expression
from pyspark.sql import functions as F

from oag.graph.flows.flow import Flow
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, SOURCE, SOURCE_ID, TEXT

RECORD_BITS = 47
POSITION_BITS = 16
MAX_AUTHORS = 2**POSITION_BITS - 1
ORCID = "orcid"
"""The source that ORCIDs go under among author ids."""

AFFILIATION = pa.struct(
    [
        ("printed", TEXT),  # As on the paper.
        ("source_id", TEXT),  # The institution that the source resolved it to, if any, and what it says of that.
        ("name", TEXT),
        ("country", TEXT),
        ("ror", TEXT),
        ("grid", TEXT),
    ]
)
AUTHOR = pa.struct(
    [
        ("position", INT),  # From 1, as the source counts; unique in a record.
        ("name", TEXT),  # As printed, never null, without DBLP's homonym number.
        ("source_id", TEXT),  # For DBLP, the person's primary name with its homonym number.
        ("profile_name", TEXT),  # The name in the source's own record of the person, if it has one.
        ("orcid", TEXT),  # As the paper or the person states it. One that the source inferred is in `same_as`.
        ("affiliations", pa.list_(AFFILIATION)),
        ("profile_affiliations", pa.list_(TEXT)),  # In that record of the person, so not necessarily on this paper.
        ("same_as", pa.list_(TEXT)),  # Author ids, as `source:source_id`, that the source states to be this person.
    ]
)
VENUE = pa.struct(
    [
        ("source_id", TEXT),
        ("name", TEXT),
        ("kind", TEXT),
        ("issn", TEXT),  # The linking ISSN, or else the first that the source gives.
        ("same_as", pa.list_(TEXT)),  # Venue ids, as `source:source_id`, that the source states to be this venue.
        ("other_issns", pa.list_(TEXT)),  # Such as that of the online edition.
        ("aliases", pa.list_(TEXT)),  # The abbreviations that the source gives.
    ]
)
FIELD = pa.struct([("source_id", TEXT), ("name", TEXT), ("score", pa.float64())])

RECORDS = Table(
    "records",
    "One source's account of one paper. Text is clean, identifiers are normalised, and absent values are null.",
    ("record",),
    (
        Column("record", LONG, f"A non-negative key of {RECORD_BITS} bits, unique across sources."),
        SOURCE,
        Column("list_name", TEXT, "In a source that is made of users' own lists, the file that it was read from."),
        SOURCE_ID,
        Column("title", TEXT, "Title."),
        Column("abstract", TEXT, "Abstract."),
        Column("keywords", pa.list_(TEXT), "Keywords."),
        Column("year", INT, "Year of publication."),
        Column("date", pa.date32(), "Date of publication."),
        Column("language", TEXT, "Language code."),
        Column("doi", TEXT, "DOI, bare and in lower case."),
        Column("pmid", TEXT, "PubMed id."),
        Column("arxiv_id", TEXT, "arXiv id, without its version."),
        Column("kind", TEXT, "One of PAPER_KINDS."),
        Column("retracted", pa.bool_(), "Whether the source marks it as retracted."),
        Column("venue", VENUE, "Null, or a venue with a name."),
        Column("publisher", TEXT, "Publisher."),
        Column("volume", TEXT, "Volume."),
        Column("issue", TEXT, "Issue."),
        Column("first_page", TEXT, "First page."),
        Column("last_page", TEXT, "Last page."),
        Column("n_citations", LONG, "Citations, as the source reports them."),
        Column("source_family", TEXT, "The source's own id for a group of versions of one work."),
        Column("published_doi", TEXT, "For a preprint, the DOI that its source gives for the published version."),
        Column("same_as", pa.list_(TEXT), "Records, as `source:source_id`, that the source states to be this paper."),
        Column("authors", pa.list_(AUTHOR), "The byline, by position."),
        Column("fields", pa.list_(FIELD), "Fields of study, each with a name."),
        Column("references", pa.list_(TEXT), "Distinct source ids of the papers that it cites."),
        Column("erratum_for", pa.list_(TEXT), "For a notice such as an erratum, source ids of its papers."),
        Column("erratum_in", pa.list_(TEXT), "Source ids of the notices that are about it."),
    ),
)
SOURCE_FIELDS = Table(
    "source_fields",
    "A source's own hierarchy of fields of study.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        Column("name", TEXT, "Name."),
        Column("level", INT, "Depth; 0 is the broadest."),
        Column("parents", pa.list_(TEXT), "Source ids of its parents."),
    ),
)


class Records(Protocol):
    """Rows of `RECORDS`, of which only the columns asked for are read."""

    def select(self, *columns: str) -> Flow: ...


def source_member(source_id: Expression) -> Expression:
    """`source:source_id`, the lasting name of a record or of anything else that a source has an id for."""
    return F.concat("source", F.lit(":"), source_id)
