"""MAG's tables: the columns of each, and what is taken from them."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.values import BadRecord, plain
from oag.etl.records import MAX_AUTHORS
from oag.etl.sources.common.entries import PAPER
from oag.etl.sources.common.json_values import decoded
from oag.etl.sources.mag.cells import Cells
from oag.etl.sources.mag.layouts import MagTable
from oag.etl.sources.oag.papers import kind_of
from oag.graph.schema.tables import INT, LONG, TEXT

Columns = dict[str, pa.Array]


def _paper(cells: Cells) -> Columns:
    year = cells.each(cells["Year"], _year, INT)
    paper, doi, title = cells.id("PaperId"), cells.doi("Doi"), cells.text("OriginalTitle", "PaperTitle")
    of_arxiv = pc.if_else(pc.match_substring(doi, "arxiv"), doi, None)
    columns = {
        "paper": paper,
        "source_id": paper.cast(TEXT),
        "version": cells.each(cells["CreatedDate"], plain),
        "title": title,
        "year": year,
        "date": cells.each(cells["Date"], values.date, pa.date32()),
        "doi": doi,
        "arxiv_id": cells.each(of_arxiv, lambda one: values.arxiv_id([one])),
        "kind": cells.each(cells["DocType"], kind_of),
        "retracted": cells.each(cells["DocSubTypes"], _retracted, pa.bool_()),
        "publisher": cells.text("Publisher"),
        "volume": _numbering(cells.text("Volume")),
        "issue": _numbering(cells.text("Issue")),
        "first_page": _numbering(cells.text("FirstPage")),
        "last_page": _numbering(cells.text("LastPage")),
        "n_citations": cells.each(cells["CitationCount"], values.integer, LONG),
        "source_family": cells.id("FamilyId", required=False).cast(TEXT),
        "journal": cells.id("JournalId", required=False),
        "series": cells.id("ConferenceSeriesId", required=False),
        "printed_venue": cells.text("OriginalVenue", "BookTitle"),
        "n_references": cells.each(cells["ReferenceCount"], values.integer, LONG),
    }
    cells.refuse(pc.and_(title.is_null(), doi.is_null()), "missing_title")
    return columns


def _year(cell: str) -> int | None:
    """Text in this column means that the columns have slipped."""
    if plain(cell) and not re.fullmatch(r"-?\d+(\.0+)?", cell.strip()):
        raise BadRecord("bad_year")
    return values.year(cell)


def _numbering(cells: pa.Array) -> pa.Array:
    """A tool that reads a column with gaps as numbers saves page 12 as 12.0."""
    return pc.replace_substring_regex(cells, r"^([0-9]+)\.0$", r"\1")


def _retracted(subtypes: str) -> bool | None:
    return "retracted publication" in subtypes.lower() or None


def _authorship(cells: Cells) -> Columns:
    position = cells.each(cells["AuthorSequenceNumber"], _within(1, MAX_AUTHORS), INT)
    cells.refuse(position.is_null(), "bad_position")
    return {
        "paper": cells.id("PaperId"),
        "author": cells.id("AuthorId", required=False),
        "affiliation": cells.id("AffiliationId", required=False),
        "position": position,
        "printed_name": cells.name("OriginalAuthor"),
        "printed": cells.name("OriginalAffiliation"),
    }


def _within(least: int, most: int) -> Callable[[str], int | None]:
    return lambda cell: number if (number := values.integer(cell)) is not None and least <= number <= most else None


def _named(key: str) -> Callable[[Cells], Columns]:
    """An author, an institution, a venue or a field."""
    return lambda cells: {
        "id": cells.id(key),
        "name": cells.name("DisplayName", "NormalizedName"),
        "country": cells.each(cells["Iso3166Code"], vocabulary.country),
        "grid": cells.each(cells["GridId"], vocabulary.grid),
        "issn": cells.each(cells["Issn"], values.issn),
        "level": cells.each(cells["Level"], _within(0, 99), INT),
    }


def _reference(cells: Cells) -> Columns:
    return {"paper": cells.id("PaperId"), "target": cells.id("PaperReferenceId")}


def _field(cells: Cells) -> Columns:
    return {"paper": cells.id("PaperId"), "target": cells.id("FieldOfStudyId"), "score": cells.score("Score")}


def _child(cells: Cells) -> Columns:
    return {"parent": cells.id("FieldOfStudyId"), "id": cells.id("ChildFieldOfStudyId")}


def _abstract(cells: Cells) -> Columns:
    return {"paper": cells.id("PaperId"), "abstract": cells.each(cells["IndexedAbstract"], _abstract_text)}


def _abstract_text(cell: str) -> str | None:
    try:
        return values.abstract_from(decoded(cell)) if cell[:1] == "{" or plain(cell) else None
    except (ValueError, RecursionError):
        raise BadRecord("bad_json") from None


def _of(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_NAMED = [("id", LONG), *_of(TEXT, "name country grid issn"), ("level", INT)]
_COUNTS = "PaperCount PaperFamilyCount@2020-05 CitationCount"
TABLES = {
    "Papers": MagTable(
        "PaperId Rank Doi DocType PaperTitle OriginalTitle BookTitle Year Date OnlineDate@2020-06 Publisher JournalId "
        "ConferenceSeriesId ConferenceInstanceId Volume Issue FirstPage LastPage ReferenceCount CitationCount "
        "EstimatedCitation OriginalVenue@2018-11 FamilyId@2019-07 FamilyRank@2020-08 DocSubTypes@2021-05 CreatedDate",
        [*PAPER, *_of(LONG, "paper journal series n_references"), ("printed_venue", TEXT)],
        _paper,
    ),
    "PaperAuthorAffiliations": MagTable(
        "PaperId AuthorId AffiliationId AuthorSequenceNumber OriginalAuthor@2019-03 OriginalAffiliation",
        [*_of(LONG, "paper author affiliation"), *_of(TEXT, "printed_name printed"), ("position", INT)],
        _authorship,
    ),
    "Authors": MagTable(
        f"AuthorId Rank NormalizedName DisplayName LastKnownAffiliationId {_COUNTS} CreatedDate",
        _NAMED,
        _named("AuthorId"),
    ),
    "Affiliations": MagTable(
        f"AffiliationId Rank NormalizedName DisplayName GridId OfficialPage WikiPage {_COUNTS} Iso3166Code@2020-08 "
        "Latitude@2019-05 Longitude@2019-05 CreatedDate",
        _NAMED,
        _named("AffiliationId"),
    ),
    "Journals": MagTable(
        f"JournalId Rank NormalizedName DisplayName Issn Publisher Webpage {_COUNTS} CreatedDate",
        _NAMED,
        _named("JournalId"),
    ),
    "ConferenceSeries": MagTable(
        f"ConferenceSeriesId Rank NormalizedName DisplayName {_COUNTS} CreatedDate",
        _NAMED,
        _named("ConferenceSeriesId"),
    ),
    "FieldsOfStudy": MagTable(
        f"FieldOfStudyId Rank NormalizedName DisplayName MainType Level {_COUNTS} CreatedDate",
        _NAMED,
        _named("FieldOfStudyId"),
    ),
    "FieldOfStudyChildren": MagTable("FieldOfStudyId ChildFieldOfStudyId", _of(LONG, "parent id"), _child),
    "PaperFieldsOfStudy": MagTable(
        "PaperId FieldOfStudyId Score AlgorithmVersion@2021",
        [*_of(LONG, "paper target"), ("score", pa.float64())],
        _field,
    ),
    "PaperReferences": MagTable("PaperId PaperReferenceId", _of(LONG, "paper target"), _reference),
    "PaperAbstractsInvertedIndex": MagTable(
        "PaperId IndexedAbstract", [("paper", LONG), ("abstract", TEXT)], _abstract
    ),
}
