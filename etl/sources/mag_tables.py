"""MAG's tab-separated tables. Releases put new columns in the middle, so a file's width names its layout."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from etl.records import MAX_AUTHORS
from etl.sources import values
from etl.sources.aminer_json import KINDS
from etl.sources.entries import PAPER, Entry, checked, entry
from etl.sources.files import DumpFile, refuse_wide_text
from etl.sources.values import BadRecord, plain, text
from graph.errors import InputError
from graph.schema import INT, TEXT

Row = dict[str, str]
PAPERS_2015 = 11


@dataclass(frozen=True)
class MagTable:
    header: str
    """The last release's columns. `Name@2020-05` first appeared in that month."""
    columns: list[tuple[str, pa.DataType]]
    convert: Callable[[Row], Entry]

    @property
    def layouts(self) -> dict[int, list[str]]:
        dated = [column.partition("@")[::2] for column in self.header.split()]
        releases = ([name for name, since in dated if since <= release] for _, release in dated)
        return {len(names): names for names in releases}

    def layout(self, file: DumpFile) -> list[str]:
        """The layout that most of the file's first lines fit."""
        head, layouts = file.head(newline="\n"), self.layouts
        refuse_wide_text(file, head)
        lines = [line.rstrip("\r") for line in head.split("\n") if line.strip()]
        widths = Counter(line.count("\t") + 1 for line in lines)
        for width, names in self.layouts.items():
            # A tab that ends every line shows by a width that no release has, or by the date that comes before it.
            ending = r"\t\d{4}-\d\d-\d\d\t$" if width + 1 in self.layouts else r"\t$"
            if 2 * sum(line.count("\t") == width and bool(re.search(ending, line)) for line in lines) > len(lines):
                layouts[width + 1] = [*names, ""]
        fitting = [width for width, _ in widths.most_common() if width in layouts]
        if fitting or not widths:
            return layouts[fitting[0] if fitting else max(layouts)]
        width = widths.most_common(1)[0][0]
        if re.match(r"[0-9A-F]{8}\t", head) and width == PAPERS_2015:
            raise InputError(f"{file.path}: this is MAG's 2015 schema, and only releases from 2018 on can be read")
        expected = " or ".join(map(str, sorted(layouts)))
        raise InputError(f"{file.path}: its lines have {width} tab-separated columns, and MAG's have {expected}")

    def parse(self, file: DumpFile) -> Iterator[Entry]:
        names = self.layout(file)
        for number, line in file.lines(newline="\n"):  # A lone carriage return can stand inside a value.
            if line.strip():
                yield entry(number, line, partial(self._row, names, line.split("\t")))

    def _row(self, names: list[str], cells: list[str]) -> Entry:
        if re.sub(r"[\W_]", "", cells[0]).lower() == names[0].lower():
            return {"outcome": "not_a_paper"}  # A header that someone added.
        if len(cells) != len(names):
            raise BadRecord("bad_column_count")
        return self.convert(dict(zip(names, cells, strict=True)))


def _id(cell: str | None, required: bool = True) -> str | None:
    written = plain(cell)
    if written is None:
        if required:
            raise BadRecord("missing_id")
        return None
    if not re.fullmatch(r"[0-9]+(\.0)?", written):
        raise BadRecord("bad_id")
    return written.removesuffix(".0")


def _paper(row: Row) -> Entry:
    doi, kind = values.doi(row["Doi"]), plain(row["DocType"])
    if plain(row["Year"]) and not re.fullmatch(r"-?\d+(\.0+)?", row["Year"].strip()):
        raise BadRecord("bad_year")
    return checked(
        {
            "source_id": _id(row["PaperId"]),
            "version": plain(row["CreatedDate"]),
            "title": text(row["OriginalTitle"]) or text(row["PaperTitle"]),
            "year": values.year(row["Year"]),
            "date": values.date(row["Date"]),
            "doi": doi,
            "arxiv_id": values.arxiv_id([doi]),
            "kind": kind and KINDS.get(kind.lower(), "other"),
            "retracted": "retracted publication" in row.get("DocSubTypes", "").lower() or None,
            "publisher": text(row["Publisher"]),
            "volume": text(row["Volume"]),
            "issue": text(row["Issue"]),
            "first_page": text(row["FirstPage"]),
            "last_page": text(row["LastPage"]),
            "n_citations": values.integer(row["CitationCount"]),
            "source_family": _id(row.get("FamilyId"), required=False),
            "journal": _id(row["JournalId"], required=False),
            "series": _id(row["ConferenceSeriesId"], required=False),
            "printed_venue": text(row.get("OriginalVenue")) or text(row["BookTitle"]),
        }
    )


def _authorship(row: Row) -> Entry:
    position = values.integer(row["AuthorSequenceNumber"])
    if position is None or not 1 <= position <= MAX_AUTHORS:
        raise BadRecord("bad_position")
    return {
        "paper": _id(row["PaperId"]),
        "author": _id(row["AuthorId"], required=False),
        "affiliation": _id(row["AffiliationId"], required=False),
        "position": position,
        "printed_name": values.name(row.get("OriginalAuthor")),
        "printed": values.name(row["OriginalAffiliation"]),
    }


def _named(row: Row) -> Entry:
    """An author, an institution, a venue or a field."""
    country = (plain(row.get("Iso3166Code")) or "").upper()
    return {
        "id": _id(next(iter(row.values()))),
        "name": values.name(row["DisplayName"]) or values.name(row["NormalizedName"]),
        "country": country if re.fullmatch("[A-Z]{2}", country) else None,
        "issn": values.issn(row.get("Issn")),
        "level": level if (level := values.integer(row.get("Level"))) is not None and level < 100 else None,
    }


def _edge(row: Row) -> Entry:
    first, second, *_ = row.values()
    return {"paper": _id(first), "target": _id(second), "score": values.score(row.get("Score"))}


def _child(row: Row) -> Entry:
    return {"parent": _id(row["FieldOfStudyId"]), "id": _id(row["ChildFieldOfStudyId"])}


def _abstract(row: Row) -> Entry:
    try:
        index = json.loads(row["IndexedAbstract"], strict=False)
    except (ValueError, RecursionError):
        raise BadRecord("bad_json") from None
    return {"paper": _id(row["PaperId"]), "abstract": values.abstract_from(index)}


def _texts(names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, TEXT) for name in names.split()]


_NAMED = [*_texts("id name country issn"), ("level", INT)]
_EDGE = [*_texts("paper target"), ("score", pa.float64())]
_COUNTS = "PaperCount PaperFamilyCount@2020-05 CitationCount"
TABLES = {
    "Papers": MagTable(
        "PaperId Rank Doi DocType PaperTitle OriginalTitle BookTitle Year Date OnlineDate@2020-06 Publisher JournalId "
        "ConferenceSeriesId ConferenceInstanceId Volume Issue FirstPage LastPage ReferenceCount CitationCount "
        "EstimatedCitation OriginalVenue@2018-11 FamilyId@2019-07 FamilyRank@2020-08 DocSubTypes@2021-05 CreatedDate",
        [*PAPER, *_texts("journal series printed_venue")],
        _paper,
    ),
    "PaperAuthorAffiliations": MagTable(
        "PaperId AuthorId AffiliationId AuthorSequenceNumber OriginalAuthor@2019-03 OriginalAffiliation",
        [*_texts("paper author affiliation printed_name printed"), ("position", INT)],
        _authorship,
    ),
    "Authors": MagTable(
        f"AuthorId Rank NormalizedName DisplayName LastKnownAffiliationId {_COUNTS} CreatedDate", _NAMED, _named
    ),
    "Affiliations": MagTable(
        f"AffiliationId Rank NormalizedName DisplayName GridId OfficialPage WikiPage {_COUNTS} Iso3166Code@2020-08 "
        "Latitude@2019-05 Longitude@2019-05 CreatedDate",
        _NAMED,
        _named,
    ),
    "Journals": MagTable(
        f"JournalId Rank NormalizedName DisplayName Issn Publisher Webpage {_COUNTS} CreatedDate", _NAMED, _named
    ),
    "ConferenceSeries": MagTable(
        f"ConferenceSeriesId Rank NormalizedName DisplayName {_COUNTS} CreatedDate", _NAMED, _named
    ),
    "FieldsOfStudy": MagTable(
        f"FieldOfStudyId Rank NormalizedName DisplayName MainType Level {_COUNTS} CreatedDate", _NAMED, _named
    ),
    "FieldOfStudyChildren": MagTable("FieldOfStudyId ChildFieldOfStudyId", _texts("parent id"), _child),
    "PaperFieldsOfStudy": MagTable("PaperId FieldOfStudyId Score AlgorithmVersion@2021", _EDGE, _edge),
    "PaperReferences": MagTable("PaperId PaperReferenceId", _EDGE, _edge),
    "PaperAbstractsInvertedIndex": MagTable("PaperId IndexedAbstract", _texts("paper abstract"), _abstract),
}
