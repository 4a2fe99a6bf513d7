"""The tables of a snapshot."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table

MAX_ID = 2**53 - 1
YEARS = (1000, 2100)
SPLITS = ("train", "valid", "holdout")
"""From the most exposed to the least."""
PAPER_KINDS = (
    "article", "conference", "preprint", "book", "chapter", "proceedings", "thesis", "report", "dataset", "patent",
    "editorial", "erratum", "other",
)  # fmt: skip
VENUE_KINDS = ("journal", "conference", "repository", "other")
AFFILIATION_KINDS = (
    "education", "healthcare", "company", "archive", "nonprofit", "government", "facility", "other", "funder",
)  # fmt: skip
"""ROR's types. An organisation that has several gets the first."""
REDIRECT_REASONS = ("merged", "deleted", "removed")
DOI_PATTERN = r"^10\.[0-9]{4,9}(\.[0-9]+)*/[^A-Z ]+$"
ORCID_PATTERN = r"^([0-9]{4}-){3}[0-9]{3}[0-9X]$"
HOMONYM_NUMBER = r" \d{4}$"
"""What tells DBLP's `Wei Wang 0001` from his namesakes."""
ISSN_PATTERN = r"^[0-9]{4}-[0-9]{3}[0-9X]$"

TEXT, INT, LONG = pa.string(), pa.int32(), pa.int64()


def _id(name: str, description: str) -> Column:
    return Column(name, LONG, description, required=True, between=(1, MAX_ID))


def _ref(name: str, table: str, description: str, required: bool = True) -> Column:
    return Column(name, LONG, description, required=required, references=table)


def _count(name: str, description: str, required: bool = True) -> Column:
    return Column(name, LONG, description, required=required, between=(0, None))


SOURCE = Column("source", TEXT, "Such as mag, aminer, dblp, openalex, crossref, pubmed, arxiv or csv.", required=True)
SOURCE_ID = Column("source_id", TEXT, "The id in that source, as it writes it.", required=True)
POSITION = Column("position", INT, "Place in the byline, from 1.", required=True, between=(1, None))

PAPERS = Table(
    "papers",
    "One row for each paper, merged from all its source records.",
    ("paper_id",),
    (
        _id("paper_id", "Lasting id of the paper."),
        _id("family_id", "Lasting id shared by a preprint and its published version."),
        Column("split", TEXT, "The family's part in training and evaluation.", required=True, values=SPLITS),
        Column("title", TEXT, "Title, as plain text.", min_fill=0.9),
        Column("abstract", TEXT, "Abstract, as plain text."),
        Column("keywords", pa.list_(TEXT), "Keywords given by the sources."),
        Column("year", INT, "Year of publication.", between=YEARS, min_fill=0.5),
        Column("date", pa.date32(), "Date of publication."),
        Column("language", TEXT, "Language code, such as en."),
        Column("doi", TEXT, "DOI, bare and in lower case.", pattern=DOI_PATTERN),
        Column("pmid", TEXT, "PubMed id."),
        Column("arxiv_id", TEXT, "arXiv id, without its version."),
        Column("kind", TEXT, "Kind of publication.", values=PAPER_KINDS),
        Column("retracted", pa.bool_(), "Whether a source marks the paper as retracted."),
        _ref("venue_id", "venues", "Where it was published.", required=False),
        Column("publisher", TEXT, "Publisher."),
        Column("volume", TEXT, "Volume."),
        Column("issue", TEXT, "Issue."),
        Column("first_page", TEXT, "First page."),
        Column("last_page", TEXT, "Last page."),
        _count("n_citations", "Papers in this graph that cite it."),
    ),
    min_rows=1,
)
AUTHORS = Table(
    "authors",
    "One row for each person.",
    ("author_id",),
    (
        _id("author_id", "Lasting id of the person."),
        Column("name", TEXT, "The name that the person's bylines agree on best.", required=True),
        Column("orcid", TEXT, "ORCID iD, bare.", pattern=ORCID_PATTERN),
        _count("n_papers", "Distinct paper families with this author."),
        Column("affiliation", TEXT, "Where the person works, as printed in a source's own record of them."),
    ),
)
VENUES = Table(
    "venues",
    "One row for each journal, conference series or repository.",
    ("venue_id",),
    (
        _id("venue_id", "Lasting id of the venue."),
        Column("name", TEXT, "Name.", required=True),
        Column("kind", TEXT, "Kind of venue.", values=VENUE_KINDS),
        Column("issn", TEXT, "ISSN.", pattern=ISSN_PATTERN),
        _ref("parent_id", "venues", "For a workshop or a side track, its main conference.", required=False),
    ),
)
VENUE_NAMES = Table(
    "venue_names",
    "The names that each venue is found by: its own, former names, abbreviations and acronyms.",
    ("venue_id", "name"),
    (_ref("venue_id", "venues", "The venue."), Column("name", TEXT, "One of its names.", required=True)),
)
AFFILIATIONS = Table(
    "affiliations",
    "One row for each institution.",
    ("affiliation_id",),
    (
        _id("affiliation_id", "Lasting id of the institution."),
        Column("name", TEXT, "Name.", required=True),
        Column("country", TEXT, "ISO 3166-1 alpha-2 code, from a registry, source or address.", pattern="^[A-Z]{2}$"),
        Column("ror", TEXT, "ROR id, bare."),
        Column("kind", TEXT, "Type of organisation, from a registry.", values=AFFILIATION_KINDS),
        Column("city", TEXT, "City, from a registry or an address."),
    ),
)
AFFILIATION_PARENTS = Table(
    "affiliation_parents",
    "The hierarchy of institutions, from a registry. An institution may have several parents.",
    ("affiliation_id", "parent_id"),
    (_ref("affiliation_id", "affiliations", "The part."), _ref("parent_id", "affiliations", "What it is part of.")),
)
AFFILIATION_NAMES = Table(
    "affiliation_names",
    "The names that each institution is found by: as printed, and a registry's translations, aliases and acronyms.",
    ("affiliation_id", "name"),
    (
        _ref("affiliation_id", "affiliations", "The institution."),
        Column("name", TEXT, "One of its names.", required=True),
    ),
)
FIELDS = Table(
    "fields",
    "One row for each field of study.",
    ("field_id",),
    (
        _id("field_id", "Lasting id of the field."),
        Column("name", TEXT, "Name.", required=True),
        Column("level", INT, "Depth in the hierarchy; 0 is the broadest.", between=(0, None)),
    ),
)
FIELD_PARENTS = Table(
    "field_parents",
    "The hierarchy of fields. A field may have several parents.",
    ("field_id", "parent_id"),
    (_ref("field_id", "fields", "The narrower field."), _ref("parent_id", "fields", "The broader field.")),
)
AUTHORSHIPS = Table(
    "authorships",
    "The merged byline of each paper.",
    ("paper_id", "position"),
    (
        _ref("paper_id", "papers", "The paper."),
        POSITION,
        _ref("author_id", "authors", "The person."),
        Column("affiliation_ids", pa.list_(LONG), "The person's institutions on it.", references="affiliations"),
    ),
)
CITATIONS = Table(
    "citations",
    "One row for each paper and paper that it cites.",
    ("citing_id", "cited_id"),
    (_ref("citing_id", "papers", "The paper with the reference."), _ref("cited_id", "papers", "The paper cited.")),
)
ERRATA = Table(
    "errata",
    "Errata, retraction notices and expressions of concern, with the papers that each is about.",
    ("erratum_id", "paper_id"),
    (_ref("erratum_id", "papers", "The erratum."), _ref("paper_id", "papers", "The paper that it corrects.")),
)
PAPER_FIELDS = Table(
    "paper_fields",
    "The fields of study of each paper.",
    ("paper_id", "field_id"),
    (
        _ref("paper_id", "papers", "The paper."),
        _ref("field_id", "fields", "The field."),
        Column("score", pa.float64(), "The highest confidence that a source gives.", between=(0, 1)),
    ),
)
PAPER_SOURCES = Table(
    "paper_sources",
    "Every accepted source record, and the paper that it became.",
    ("source", "source_id"),
    (
        SOURCE,
        SOURCE_ID,
        _ref("paper_id", "papers", "The paper."),
        _count("n_citations", "Citations, as that source reports them.", required=False),
        _count("unresolved_references", "References of the record that point to nothing in the dumps."),
    ),
    min_rows=1,
)
MENTIONS = Table(
    "mentions",
    "Bylines as each source printed them.",
    ("source", "source_id", "position"),
    (
        SOURCE,
        Column("source_id", TEXT, "The paper's id in that source.", required=True),
        POSITION,
        Column("raw_name", TEXT, "The name as printed.", required=True),
        Column("raw_affiliation", TEXT, "The affiliations as printed, joined by semicolons."),
        _ref("author_id", "authors", "The person."),
    ),
)
AUTHOR_SOURCES = Table(
    "author_sources",
    "The sources' author ids, and each ORCID, for its one owner, under the source `orcid`. "
    "An id that lumps namesakes together maps to several of ours.",
    ("source", "source_id", "author_id"),
    (SOURCE, SOURCE_ID, _ref("author_id", "authors", "The person.")),
)
VENUE_SOURCES = Table(
    "venue_sources",
    "The sources' venue ids.",
    ("source", "source_id", "venue_id"),
    (SOURCE, SOURCE_ID, _ref("venue_id", "venues", "The venue.")),
)
AFFILIATION_SOURCES = Table(
    "affiliation_sources",
    "The sources' affiliation ids.",
    ("source", "source_id", "affiliation_id"),
    (SOURCE, SOURCE_ID, _ref("affiliation_id", "affiliations", "The institution.")),
)
REDIRECTS = Table(
    "redirects",
    "Every id that an earlier snapshot, even a withdrawn one, used and this one does not.",
    ("old_id",),
    (
        _id("old_id", "The retired id."),
        Column("new_id", LONG, "The live id that replaces it, or null when it is gone.", between=(1, MAX_ID)),
        Column("reason", TEXT, "Why it was retired.", required=True, values=REDIRECT_REASONS),
    ),
)
REJECTS = Table(
    "rejects",
    "Input that was set aside.",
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
        VENUE_NAMES, AFFILIATION_NAMES, AFFILIATION_PARENTS,
    )
}  # fmt: skip
ADDED_TABLES = (VENUE_NAMES.name, AFFILIATION_NAMES.name, AFFILIATION_PARENTS.name)
ADDED_COLUMNS = {VENUES.name: ("parent_id",), AFFILIATIONS.name: ("kind", "city")}
"""What a snapshot of the first release lacks. Readers see these tables as empty, and these columns as null."""
OUTCOMES = ("accepted", "rejected", "repeated", "superseded", "deleted", "not_a_paper", "orphaned", "excluded")

NAMED = pa.struct([("id", LONG), ("name", TEXT)])
PASSAGE = Table(
    "passages",
    "Consecutive sentences of a full text, the unit of OAG-BERT's first stage.",
    ("file", "number"),
    (
        Column("file", TEXT, "The file that it comes from."),
        Column("number", INT, "Its place in that file, from 0."),
        _id("paper_id", "Its paper, which is in `train`."),
        Column("title", TEXT, "The paper's title in the snapshot, in a file's first passage."),
        Column("authors", pa.list_(TEXT), "The authors, likewise."),
        Column("sentences", pa.list_(TEXT), "Of the abstract, then of the body."),
    ),
)

SHARD = Table(
    "shards",
    "One paper's ego network, the unit of OAG-BERT's second stage.",
    ("paper_id",),
    (
        _id("paper_id", "The paper that stands for its family."),
        _id("family_id", "Its family, which appears once."),
        Column("title", TEXT, "Title."),
        Column("abstract", TEXT, "Abstract."),
        Column("year", INT, "Year of publication."),
        Column("venue", NAMED, "Its venue."),
        Column("authors", pa.list_(NAMED), "Its authors who have enough papers, in byline order."),
        Column("affiliations", pa.list_(NAMED), "Those authors' institutions on this paper."),
        Column("fields", pa.list_(NAMED), "Its fields of study, the surest first."),
        Column("references", pa.list_(LONG), "Ids of the papers that it cites."),
    ),
)
