"""The schemas into which every source's papers and fields of study are read."""

from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, SOURCE, SOURCE_ID, TEXT

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

RECORD_BITS = 47
POSITION_BITS = 16
"""A mention's 63-bit key is its record's key followed by the author's position in the author list."""
MAX_AUTHORS = 2**POSITION_BITS - 1
ORCID = "orcid"
"""The source name under which ORCIDs are listed among author ids, as in `orcid:0000-0002-1825-0097`."""

AFFILIATION = pa.struct(
    [
        ("printed", TEXT),  # The raw affiliation, as it appears on the paper.
        ("source_id", TEXT),  # This field and the next four describe the institution that the source resolved it to.
        ("name", TEXT),
        ("country", TEXT),
        ("ror", TEXT),
        ("grid", TEXT),
    ]
)
AUTHOR = pa.struct(
    [
        ("position", INT),  # The source's own numbering, from 1. It is unique in a record.
        ("name", TEXT),  # The raw name, without DBLP's homonym number (`Wei Wang 0001`). It is never null.
        ("source_id", TEXT),  # For DBLP, the person's primary name with its homonym number.
        ("profile_name", TEXT),  # The name in the source's own profile of the person, if there is one.
        ("orcid", TEXT),  # As stated by the paper or the person. An ORCID that the source inferred is in `same_as`.
        ("affiliations", pa.list_(AFFILIATION)),
        ("profile_affiliations", pa.list_(TEXT)),  # From the person's profile, so not necessarily on this paper.
        ("same_as", pa.list_(TEXT)),  # Author ids, as `source:source_id`, that the source states to be this person.
        ("is_corresponding", pa.bool_()),
    ]
)
VENUE = pa.struct(
    [
        ("source_id", TEXT),
        ("name", TEXT),
        ("kind", TEXT),
        ("issn", TEXT),  # The linking ISSN (ISSN-L, shared by all editions), or else the first that the source gives.
        ("same_as", pa.list_(TEXT)),  # Venue ids, as `source:source_id`, that the source states to be this venue.
        ("other_issns", pa.list_(TEXT)),  # Such as that of the online edition.
        ("aliases", pa.list_(TEXT)),  # The abbreviations that the source gives.
    ]
)
FIELD = pa.struct([("source_id", TEXT), ("name", TEXT), ("score", pa.float64()), ("is_primary", pa.bool_())])
FUNDING = pa.struct(
    [
        ("source_id", TEXT),  # This field and the next four describe the funder.
        ("name", TEXT),
        ("country", TEXT),
        ("doi", TEXT),  # In Crossref's Open Funder Registry.
        ("ror", TEXT),
        ("award", TEXT),
    ]
)

RECORDS = Table(
    "records",
    "One source's description of one paper. Text is clean, identifiers are normalised, and absent values are null.",
    ("record",),
    (
        Column("record", LONG, f"A non-negative key of {RECORD_BITS} bits, unique across sources."),
        SOURCE,
        Column("list_name", TEXT, "For a record from a user's own list, the file that it was read from."),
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
        Column("authors", pa.list_(AUTHOR), "The author list, in order of position."),
        Column("fields", pa.list_(FIELD), "Fields of study, each with a name."),
        Column("references", pa.list_(TEXT), "Distinct source ids of the papers that it cites."),
        Column("erratum_for", pa.list_(TEXT), "For a notice such as an erratum, the source ids of its papers."),
        Column("erratum_in", pa.list_(TEXT), "Source ids of the notices that correct it."),
        Column("pmcid", TEXT, "PubMed Central id, with its prefix `PMC`."),
        Column("retraction_date", pa.date32(), "Date of the retraction."),
        Column("url", TEXT, "Its web page."),
        Column("is_open_access", pa.bool_(), "Whether the source knows of a copy that is free to read."),
        Column("open_access_status", TEXT, "One of OPEN_ACCESS_STATUSES."),
        Column("open_access_url", TEXT, "A link to a copy that is free to read."),
        Column("license", TEXT, "Licence, as `parse_license` writes it."),
        Column("funding", pa.list_(FUNDING), "A row for each award, and for each funder that has no award."),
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
        Column("topic_level", TEXT, "One of TOPIC_LEVELS, for a part of OpenAlex's hierarchy of topics."),
    ),
)


class Records(Protocol):
    """Access to the rows of `RECORDS` that reads only the selected columns."""

    def select(self, *columns: str) -> "DataFrame":
        """Read these columns. `authors.name` reads one field of a nested column, and keeps the nesting."""
