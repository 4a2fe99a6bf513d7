"""Declarations of the tables of a snapshot, and of the training data that is written from it.

Users read the descriptions, as comments in DuckDB and in the manual.
"""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table

MAX_ID = 2**53 - 1
"""The largest id. Up to this, an integer is exact in a double, and so in JavaScript."""
YEARS = (1000, 2100)
"""The first and the last valid year."""
SPLITS = ("train", "valid", "holdout")
"""The splits, ordered from the one that a model sees most to the one that it never sees."""
PAPER_KINDS = (
    "article", "conference", "preprint", "book", "chapter", "proceedings", "thesis", "report", "dataset", "patent",
    "editorial", "erratum", "other",
)  # fmt: skip
VENUE_KINDS = ("journal", "conference", "repository", "other")
AFFILIATION_KINDS = (
    "education", "healthcare", "company", "archive", "nonprofit", "government", "facility", "other", "funder",
)  # fmt: skip
"""ROR's types of organisation. An organisation that has several gets the first in this list."""
OPEN_ACCESS_STATUSES = ("diamond", "gold", "hybrid", "bronze", "green", "closed")
"""OpenAlex's and Unpaywall's kinds of access."""
TOPIC_LEVELS = ("domain", "field", "subfield", "topic")
"""The levels of OpenAlex's hierarchy of topics, from the broadest."""
REDIRECT_REASONS = ("merged", "deleted", "removed")
"""Why an id is retired: its entity was merged into another, has left the dumps, or was taken down."""
DOI_PATTERN = r"^10\.[0-9]{4,9}(\.[0-9]+)*/[^A-Z ]+$"
ORCID_PATTERN = r"^([0-9]{4}-){3}[0-9]{3}[0-9X]$"
HOMONYM_NUMBER = r" \d{4}$"
"""The suffix by which DBLP distinguishes people with the same name, as in `Wei Wang 0001`."""
ISSN_PATTERN = r"^[0-9]{4}-[0-9]{3}[0-9X]$"
COUNTRY_PATTERN = "^[A-Z]{2}$"

TEXT, INT, LONG = pa.string(), pa.int32(), pa.int64()


def _id_column(name: str, description: str) -> Column:
    """Declare a required column of stable ids, from 1 to `MAX_ID`."""
    return Column(name, LONG, description, required=True, between=(1, MAX_ID))


def _foreign_key(name: str, table: str, description: str, required: bool = True) -> Column:
    """Declare a column of ids that refer to rows of `table`."""
    return Column(name, LONG, description, required=required, references=table)


def count_column(name: str, description: str, required: bool = True) -> Column:
    """Declare a column of non-negative integers."""
    return Column(name, LONG, description, required=required, between=(0, None))


def _link_table(name: str, description: str, *columns: Column) -> Table:
    """Declare a many-to-many table, whose key is the whole row."""
    return Table(name, description, tuple(column.name for column in columns), columns)


SOURCE = Column("source", TEXT, "The source's name, such as mag, aminer, dblp, openalex, pubmed or csv.", required=True)
SOURCE_ID = Column("source_id", TEXT, "The id, as given by that source.", required=True)
POSITION = Column("position", INT, "Position in the author list, from 1.", required=True, between=(1, None))
_PAPER = _foreign_key("paper_id", "papers", "The paper.")
_PERSON = _foreign_key("author_id", "authors", "The person.")
_VENUE = _foreign_key("venue_id", "venues", "The venue.")
_INSTITUTION = _foreign_key("affiliation_id", "affiliations", "The institution.")
_FUNDER = _foreign_key("funder_id", "funders", "The funder.")
_ALIAS = Column("name", TEXT, "One of its names.", required=True)

PAPERS = Table(
    "papers",
    "One row for each paper, merged from all its source records.",
    ("paper_id",),
    (
        _id_column("paper_id", "Stable id of the paper."),
        _id_column("family_id", "Stable id shared by a preprint and its published version."),
        Column("split", TEXT, "The part of the data that the family is in.", required=True, values=SPLITS),
        Column("title", TEXT, "Title, as plain text.", min_fill=0.9),
        Column("abstract", TEXT, "Abstract, as plain text."),
        Column("keywords", pa.list_(TEXT), "Keywords given by the sources."),
        Column("year", INT, "Year of publication.", between=YEARS, min_fill=0.5),
        Column("date", pa.date32(), "Date of publication."),
        Column("language", TEXT, "Language code, such as en."),
        Column("doi", TEXT, "DOI, in lower case and without a URL prefix.", pattern=DOI_PATTERN),
        Column("pmid", TEXT, "PubMed id."),
        Column("arxiv_id", TEXT, "arXiv id, without its version."),
        Column("kind", TEXT, "Kind of publication.", values=PAPER_KINDS),
        Column("retracted", pa.bool_(), "Whether a source marks the paper as retracted."),
        _foreign_key("venue_id", "venues", "Where it was published.", required=False),
        Column("publisher", TEXT, "Publisher."),
        Column("volume", TEXT, "Volume."),
        Column("issue", TEXT, "Issue."),
        Column("first_page", TEXT, "First page."),
        Column("last_page", TEXT, "Last page."),
        count_column("n_citations", "The number of papers in this graph that cite it."),
        Column("pmcid", TEXT, "PubMed Central id, such as PMC1156926."),
        Column("retraction_date", pa.date32(), "Date of the retraction, if a source gives the day."),
        Column("url", TEXT, "Its web page, as an http or https link."),
        Column("is_open_access", pa.bool_(), "Whether a source knows of a copy that is free to read. Null if unknown."),
        Column("open_access_status", TEXT, "Kind of access, from OpenAlex.", values=OPEN_ACCESS_STATUSES),
        Column("open_access_url", TEXT, "A link to a copy that is free to read."),
        Column("license", TEXT, "Licence, as a short name such as cc-by, or else as a link to its terms."),
    ),
    min_rows=1,
)
AUTHORS = Table(
    "authors",
    "One row for each person.",
    ("author_id",),
    (
        _id_column("author_id", "Stable id of the person."),
        Column("name", TEXT, "The name that best matches the person's mentions.", required=True),
        Column("orcid", TEXT, "ORCID iD, without a URL prefix.", pattern=ORCID_PATTERN),
        count_column("n_papers", "The number of the person's papers. The versions of one work count once."),
        Column("affiliation", TEXT, "Where the person works, as given in a source's author record."),
    ),
)
VENUES = Table(
    "venues",
    "One row for each journal, conference series or repository.",
    ("venue_id",),
    (
        _id_column("venue_id", "Stable id of the venue."),
        Column("name", TEXT, "Name.", required=True),
        Column("kind", TEXT, "Kind of venue.", values=VENUE_KINDS),
        Column("issn", TEXT, "ISSN.", pattern=ISSN_PATTERN),
        _foreign_key("parent_id", "venues", "For a workshop or a side track, its main conference.", required=False),
    ),
)
VENUE_NAMES = _link_table(
    "venue_names",
    "All the names of each venue: its current name, former names, abbreviations and acronyms.",
    _VENUE,
    _ALIAS,
)
AFFILIATIONS = Table(
    "affiliations",
    "One row for each institution.",
    ("affiliation_id",),
    (
        _id_column("affiliation_id", "Stable id of the institution."),
        Column("name", TEXT, "Name.", required=True),
        Column(
            "country", TEXT, "ISO 3166-1 alpha-2 code, from a registry, source or address.", pattern=COUNTRY_PATTERN
        ),
        Column("ror", TEXT, "ROR id, without a URL prefix."),
        Column("kind", TEXT, "Type of organisation, from a registry.", values=AFFILIATION_KINDS),
        Column("city", TEXT, "City, from a registry or an address."),
    ),
)
AFFILIATION_PARENTS = _link_table(
    "affiliation_parents",
    "The hierarchy of institutions, from a registry. An institution may have several parents.",
    _INSTITUTION,
    _foreign_key("parent_id", "affiliations", "Its parent institution."),
)
AFFILIATION_NAMES = _link_table(
    "affiliation_names",
    "All the names of each institution: those in the sources, and a registry's translations, aliases and acronyms.",
    _INSTITUTION,
    _ALIAS,
)
FIELDS = Table(
    "fields",
    "One row for each field of study.",
    ("field_id",),
    (
        _id_column("field_id", "Stable id of the field."),
        Column("name", TEXT, "Name.", required=True),
        Column("level", INT, "Depth in the hierarchy; 0 is the broadest.", between=(0, None)),
        Column("topic_level", TEXT, "Its place in OpenAlex's hierarchy of topics, if any.", values=TOPIC_LEVELS),
    ),
)
FIELD_PARENTS = _link_table(
    "field_parents",
    "The hierarchy of fields. A field may have several parents.",
    _foreign_key("field_id", "fields", "The narrower field."),
    _foreign_key("parent_id", "fields", "The broader field."),
)
FUNDERS = Table(
    "funders",
    "One row for each organisation that a paper names as its funder.",
    ("funder_id",),
    (
        _id_column("funder_id", "Stable id of the funder."),
        Column("name", TEXT, "Name. It is null if the sources give only an identifier."),
        Column("country", TEXT, "ISO 3166-1 alpha-2 code, from a registry or from PubMed.", pattern=COUNTRY_PATTERN),
        Column("doi", TEXT, "Its DOI in Crossref's Open Funder Registry.", pattern=DOI_PATTERN),
        Column("ror", TEXT, "ROR id, without a URL prefix, as in affiliations.ror."),
    ),
)
PAPER_FUNDERS = _link_table(
    "paper_funders",
    "The funders of each paper, with a row for each award.",
    _PAPER,
    _FUNDER,
    Column("award", TEXT, "The number of the award or grant. It is null if no source gives one for this funder."),
)
AUTHORSHIPS = Table(
    "authorships",
    "The author list of each paper, merged from its source records.",
    ("paper_id", "position"),
    (
        _PAPER,
        POSITION,
        _PERSON,
        Column("affiliation_ids", pa.list_(LONG), "Their institutions on this paper.", references="affiliations"),
        Column("is_corresponding", pa.bool_(), "Whether OpenAlex marks them as a corresponding author."),
    ),
)
CITATIONS = _link_table(
    "citations",
    "One row for each citation from one paper to another.",
    _foreign_key("citing_id", "papers", "The citing paper."),
    _foreign_key("cited_id", "papers", "The cited paper."),
)
ERRATA = _link_table(
    "errata",
    "Errata, retraction notices and expressions of concern, with the papers that each is about.",
    _foreign_key("erratum_id", "papers", "The erratum."),
    _foreign_key("paper_id", "papers", "The paper that it corrects."),
)
PAPER_FIELDS = Table(
    "paper_fields",
    "The fields of study of each paper.",
    ("paper_id", "field_id"),
    (
        _PAPER,
        _foreign_key("field_id", "fields", "The field."),
        Column("score", pa.float64(), "The highest confidence that a source gives.", between=(0, 1)),
        Column("is_primary", pa.bool_(), "Whether it is the paper's primary topic in OpenAlex or category in arXiv."),
    ),
)
PAPER_SOURCES = Table(
    "paper_sources",
    "Every accepted source record, and the paper that it belongs to.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        _PAPER,
        count_column("n_citations", "The number of citations that the source reports.", required=False),
        count_column("unresolved_references", "The number of its references that match no record in the dumps."),
    ),
    min_rows=1,
)
MENTIONS = Table(
    "mentions",
    "One row for each name in the author list of each source record.",
    ("source", "source_id", "position"),
    (
        SOURCE,
        Column("source_id", TEXT, "The paper's id in that source.", required=True),
        POSITION,
        Column("raw_name", TEXT, "The name, as given by the source.", required=True),
        Column("raw_affiliation", TEXT, "The affiliations, as given by the source, joined by semicolons."),
        _PERSON,
    ),
)
AUTHOR_SOURCES = _link_table(
    "author_sources",
    "Maps the sources' author ids to people. An id that a source uses for several people has a row for each. "
    "Each ORCID is listed too, under the source `orcid`, and maps to one person.",
    SOURCE,
    SOURCE_ID,
    _PERSON,
)
VENUE_SOURCES = _link_table("venue_sources", "The sources' ids of each venue.", SOURCE, SOURCE_ID, _VENUE)
AFFILIATION_SOURCES = _link_table(
    "affiliation_sources", "The sources' ids of each institution.", SOURCE, SOURCE_ID, _INSTITUTION
)
FUNDER_SOURCES = _link_table(
    "funder_sources",
    "The ids by which the records name each funder. A funder DOI has the source `crossref`, and a ROR id `ror`.",
    SOURCE,
    SOURCE_ID,
    _FUNDER,
)
REDIRECTS = Table(
    "redirects",
    "Every id that is no longer in use, but was used by an earlier snapshot (even a withdrawn one).",
    ("old_id",),
    (
        _id_column("old_id", "The retired id."),
        Column("new_id", LONG, "The id that replaces it, or null if the entity is gone.", between=(1, MAX_ID)),
        Column("reason", TEXT, "Why it was retired.", required=True, values=REDIRECT_REASONS),
    ),
)
REJECTS = Table(
    "rejects",
    "Input records that were rejected, each with the reason.",
    (),
    (
        SOURCE,
        Column("file", TEXT, "The file, relative to the path given for the source.", required=True),
        Column("position", LONG, "The line on which the record starts.", required=True, between=(1, None)),
        Column("reason", TEXT, "What is wrong with it.", required=True),
        Column("raw", TEXT, "The start of the record, without e-mail addresses."),
    ),
)

TABLES = {
    table.name: table
    for table in (
        PAPERS, AUTHORS, VENUES, AFFILIATIONS, FIELDS, FIELD_PARENTS, AUTHORSHIPS, CITATIONS, ERRATA, PAPER_FIELDS,
        PAPER_SOURCES, MENTIONS, AUTHOR_SOURCES, VENUE_SOURCES, AFFILIATION_SOURCES, REDIRECTS, REJECTS,
        VENUE_NAMES, AFFILIATION_NAMES, AFFILIATION_PARENTS, FUNDERS, PAPER_FUNDERS, FUNDER_SOURCES,
    )
}  # fmt: skip
OUTCOMES = ("accepted", "rejected", "repeated", "superseded", "deleted", "not_a_paper", "orphaned", "excluded")
"""What ingest can do with an input record. Each file's records are counted by these outcomes."""

ID_AND_NAME = pa.struct([("id", LONG), ("name", TEXT)])
PASSAGE = Table(
    "passages",
    "Runs of consecutive sentences from full texts, for the first stage of OAG-BERT's pre-training.",
    ("file", "number"),
    (
        Column("file", TEXT, "The file that it comes from."),
        Column("number", INT, "Its position in that file, from 0."),
        _id_column("paper_id", "Its paper, which is in `train`."),
        Column("title", TEXT, "The paper's title in the snapshot. Only a file's first passage has it."),
        Column("authors", pa.list_(TEXT), "The paper's authors. Only a file's first passage has them."),
        Column("sentences", pa.list_(TEXT), "The sentences. Those of the abstract come before those of the body."),
    ),
)

SHARD = Table(
    "shards",
    "One row for each paper with its neighbours (its ego network), for the second stage of OAG-BERT's pre-training.",
    ("paper_id",),
    (
        _id_column("paper_id", "The paper. It is the main version of its family."),
        _id_column("family_id", "Its family. Each family has only one row."),
        Column("title", TEXT, "Title."),
        Column("abstract", TEXT, "Abstract."),
        Column("year", INT, "Year of publication."),
        Column("venue", ID_AND_NAME, "Its venue."),
        Column("authors", pa.list_(ID_AND_NAME), "Its authors who have at least `shards.min_papers` papers, in order."),
        Column("affiliations", pa.list_(ID_AND_NAME), "Those authors' institutions on this paper."),
        Column("fields", pa.list_(ID_AND_NAME), "Its fields of study, highest score first."),
        Column("references", pa.list_(LONG), "Ids of the papers that it cites."),
    ),
)
