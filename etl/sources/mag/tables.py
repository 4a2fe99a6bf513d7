"""Declare MAG's tables: the columns in each file, and how a batch of rows is converted to entries.

In the entries, `paper`, `author`, `affiliation`, `journal` and `series` (a conference series) are MAG's ids. `target`
is the id of a cited paper or of a field of study. `printed`, `printed_name` and `printed_venue` are the affiliation,
the author's name and the venue as the paper gives them.
"""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize import access, dates, identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.types import BadRecord
from oag.etl.records import MAX_AUTHORS
from oag.etl.sources.common.entries import PAPER_COLUMNS
from oag.etl.sources.common.json_values import decode_json
from oag.etl.sources.mag.cells import Cells
from oag.etl.sources.mag.layouts import MagTable
from oag.etl.sources.oag.papers import parse_doc_type
from oag.graph.schema.tables import INT, LONG, TEXT

Columns = dict[str, pa.Array]
PMID_ATTRIBUTE, PMCID_ATTRIBUTE = 2, 3
"""Two values of `AttributeType` in PaperExtendedAttributes. The others are patent ids and alternative titles."""


def _convert_papers(cells: Cells) -> Columns:
    """Convert rows of Papers to clean columns, and reject the rows that have neither a title nor a DOI."""
    year = cells.convert(cells["Year"], _parse_year, INT)
    paper, doi, title = cells.id("PaperId"), cells.doi("Doi"), cells.text("OriginalTitle", "PaperTitle")
    arxiv_dois = pc.if_else(pc.match_substring(doi, "arxiv"), doi, None)
    columns = {
        "paper": paper,
        "source_id": paper.cast(TEXT),
        "version": cells.convert(cells["CreatedDate"], clean_scalar),
        "title": title,
        "year": year,
        "date": cells.convert(cells["Date"], dates.parse_date, pa.date32()),
        "doi": doi,
        "arxiv_id": cells.convert(arxiv_dois, lambda link: identifiers.find_arxiv_id([link])),
        "kind": cells.convert(cells["DocType"], parse_doc_type),
        "retracted": cells.convert(cells["DocSubTypes"], _is_retracted, pa.bool_()),
        "publisher": cells.text("Publisher"),
        "volume": _without_decimal(cells.text("Volume")),
        "issue": _without_decimal(cells.text("Issue")),
        "first_page": _without_decimal(cells.text("FirstPage")),
        "last_page": _without_decimal(cells.text("LastPage")),
        "n_citations": cells.convert(cells["CitationCount"], numeric.parse_integer, LONG),
        "source_family": cells.id("FamilyId", required=False).cast(TEXT),
        "journal": cells.id("JournalId", required=False),
        "series": cells.id("ConferenceSeriesId", required=False),
        "printed_venue": cells.text("OriginalVenue", "BookTitle"),
        "n_references": cells.convert(cells["ReferenceCount"], numeric.parse_integer, LONG),
    }
    cells.reject(pc.and_(title.is_null(), doi.is_null()), "missing_title")
    return columns


def _parse_year(cell: str) -> int | None:
    """Parse a year. Text in this column means that the row's cells are shifted, so the row is rejected."""
    if clean_scalar(cell) and not re.fullmatch(r"-?\d+(\.0+)?", cell.strip()):
        raise BadRecord("bad_year")
    return dates.parse_year(cell)


def _without_decimal(cells: pa.Array) -> pa.Array:
    """Turn `12.0` into `12`. Tools such as pandas save a column of integers that way if it has gaps."""
    return pc.replace_substring_regex(cells, r"^([0-9]+)\.0$", r"\1")


def _is_retracted(subtypes: str) -> bool | None:
    """Return True for a retracted paper, and otherwise None, since MAG never states the opposite."""
    return "retracted publication" in subtypes.lower() or None


def _convert_authorships(cells: Cells) -> Columns:
    """Convert rows of PaperAuthorAffiliations to ids, a position, and the raw author name and affiliation."""
    position = cells.convert(cells["AuthorSequenceNumber"], partial(_parse_integer_between, 1, MAX_AUTHORS), INT)
    cells.reject(position.is_null(), "bad_position")
    return {
        "paper": cells.id("PaperId"),
        "author": cells.id("AuthorId", required=False),
        "affiliation": cells.id("AffiliationId", required=False),
        "position": position,
        "printed_name": cells.name("OriginalAuthor"),
        "printed": cells.name("OriginalAffiliation"),
    }


def _parse_integer_between(low: int, high: int, cell: str) -> int | None:
    """Parse an integer from `low` to `high`. Anything else gives None."""
    number = numeric.parse_integer(cell)
    return number if number is not None and low <= number <= high else None


def _convert_entities(id_column: str, cells: Cells) -> Columns:
    """Convert authors, institutions, venues or fields. The columns that a table lacks come out as null."""
    return {
        "id": cells.id(id_column),
        "name": cells.name("DisplayName", "NormalizedName"),
        "country": cells.convert(cells["Iso3166Code"], vocabulary.parse_country),
        "grid": cells.convert(cells["GridId"], identifiers.parse_grid),
        "issn": cells.convert(cells["Issn"], identifiers.parse_issn),
        "level": cells.convert(cells["Level"], partial(_parse_integer_between, 0, 99), INT),
    }


def _convert_references(cells: Cells) -> Columns:
    """Convert rows of PaperReferences to the ids of the citing `paper` and the cited `target`."""
    return {"paper": cells.id("PaperId"), "target": cells.id("PaperReferenceId")}


def _convert_paper_fields(cells: Cells) -> Columns:
    """Convert rows of PaperFieldsOfStudy to a `paper` id, a field's id in `target`, and a `score`."""
    return {"paper": cells.id("PaperId"), "target": cells.id("FieldOfStudyId"), "score": cells.score("Score")}


def _convert_child(cells: Cells) -> Columns:
    """Convert rows of MAG's hierarchy of fields of study to the ids of a parent field and its child."""
    return {"parent": cells.id("FieldOfStudyId"), "id": cells.id("ChildFieldOfStudyId")}


def _convert_abstracts(cells: Cells) -> Columns:
    """Convert rows of PaperAbstractsInvertedIndex to a `paper` id and the `abstract` as plain text."""
    return {"paper": cells.id("PaperId"), "abstract": cells.convert(cells["IndexedAbstract"], _abstract_text)}


def _convert_urls(cells: Cells) -> Columns:
    """Convert rows of PaperUrls to a `paper` id, a `url`, and its `type`. Type 1 is a web page, and type 3 a PDF."""
    return {
        "paper": cells.id("PaperId"),
        "type": cells.convert(cells["SourceType"], numeric.parse_integer, LONG),
        "url": cells.convert(cells["SourceUrl"], access.parse_url),
    }


def _convert_attributes(cells: Cells) -> Columns:
    """Convert rows of PaperExtendedAttributes to a `paper` id, and its `pmid` or `pmcid`."""
    types = cells.convert(cells["AttributeType"], numeric.parse_integer, LONG)
    pmids, pmcids = (
        pc.if_else(pc.equal(types, wanted), cells["AttributeValue"], None)
        for wanted in (PMID_ATTRIBUTE, PMCID_ATTRIBUTE)
    )
    return {
        "paper": cells.id("PaperId"),
        "pmid": cells.convert(pmids, identifiers.parse_pmid),
        "pmcid": cells.convert(pmcids, identifiers.parse_pmcid),
    }


def _abstract_text(cell: str) -> str | None:
    """Rebuild an abstract from the JSON of its inverted index."""
    try:
        return numeric.parse_inverted_index(decode_json(cell)) if cell[:1] == "{" or clean_scalar(cell) else None
    except (ValueError, RecursionError):
        raise BadRecord("bad_json") from None


def _typed(data_type: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    """Return a column of this type for each of the space-separated `names`."""
    return [(name, data_type) for name in names.split()]


def _entity_table(id_column: str, details: str) -> MagTable:
    """Declare a MAG table of authors, institutions, venues or fields. `details` lists the columns that only it has."""
    header = f"{id_column} Rank NormalizedName DisplayName {details} CreatedDate"
    columns = [("id", LONG), *_typed(TEXT, "name country grid issn"), ("level", INT)]
    return MagTable(header, columns, partial(_convert_entities, id_column))


# In a header, `Name@2020-05` is a column that MAG added in that month.
_COUNTS = "PaperCount PaperFamilyCount@2020-05 CitationCount"
TABLES = {
    "Papers": MagTable(
        "PaperId Rank Doi DocType PaperTitle OriginalTitle BookTitle Year Date OnlineDate@2020-06 Publisher JournalId "
        "ConferenceSeriesId ConferenceInstanceId Volume Issue FirstPage LastPage ReferenceCount CitationCount "
        "EstimatedCitation OriginalVenue@2018-11 FamilyId@2019-07 FamilyRank@2020-08 DocSubTypes@2021-05 CreatedDate",
        [*PAPER_COLUMNS, *_typed(LONG, "paper journal series n_references"), ("printed_venue", TEXT)],
        _convert_papers,
    ),
    "PaperAuthorAffiliations": MagTable(
        "PaperId AuthorId AffiliationId AuthorSequenceNumber OriginalAuthor@2019-03 OriginalAffiliation",
        [*_typed(LONG, "paper author affiliation"), *_typed(TEXT, "printed_name printed"), ("position", INT)],
        _convert_authorships,
    ),
    "Authors": _entity_table("AuthorId", f"LastKnownAffiliationId {_COUNTS}"),
    "Affiliations": _entity_table(
        "AffiliationId",
        f"GridId OfficialPage WikiPage {_COUNTS} Iso3166Code@2020-08 Latitude@2019-05 Longitude@2019-05",
    ),
    "Journals": _entity_table("JournalId", f"Issn Publisher Webpage {_COUNTS}"),
    "ConferenceSeries": _entity_table("ConferenceSeriesId", _COUNTS),
    "FieldsOfStudy": _entity_table("FieldOfStudyId", f"MainType Level {_COUNTS}"),
    "FieldOfStudyChildren": MagTable("FieldOfStudyId ChildFieldOfStudyId", _typed(LONG, "parent id"), _convert_child),
    "PaperFieldsOfStudy": MagTable(
        "PaperId FieldOfStudyId Score AlgorithmVersion@2021",
        [*_typed(LONG, "paper target"), ("score", pa.float64())],
        _convert_paper_fields,
    ),
    "PaperReferences": MagTable("PaperId PaperReferenceId", _typed(LONG, "paper target"), _convert_references),
    "PaperAbstractsInvertedIndex": MagTable(
        "PaperId IndexedAbstract", [("paper", LONG), ("abstract", TEXT)], _convert_abstracts
    ),
    "PaperUrls": MagTable(
        "PaperId SourceType SourceUrl LanguageCode@2019-09", [*_typed(LONG, "paper type"), ("url", TEXT)], _convert_urls
    ),
    "PaperExtendedAttributes": MagTable(
        "PaperId AttributeType AttributeValue", [("paper", LONG), *_typed(TEXT, "pmid pmcid")], _convert_attributes
    ),
}
