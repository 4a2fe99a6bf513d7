"""One row of a user's list, whatever the file's format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etl.fulltext.documents import arxiv_id
from etl.sources import csv_cells, values, vocabulary
from etl.sources.csv_headings import columns_of, folded

LONGEST = 2_000
"""Characters of one value that are compared."""
WHOLE_HEADINGS = ("reference", "rawreference", "unstructured", "citation", "references", "ref", "bibliography", "text")
NAMING = frozenset({"title", "text", "doi", "url", "pmid", "arxiv_id"})
"""A list needs one of these columns."""
LINK = re.compile(r"(?:https?://|(?<![0-9])10\.\d{4,9}/|arxiv: ?|pmid:? ?)\S+", re.IGNORECASE)
YEAR = re.compile(r"(?<![\d.])(?:1[6-9]|20)\d\d(?!\d|\.\d)")


@dataclass(frozen=True)
class Reference:
    id: str = ""
    """The user's own."""
    text: str = ""
    """The title, or the whole reference where it is not in parts."""
    is_whole: bool = False
    authors: str = ""
    """This and the next two are also the whole reference, where it is not in parts."""
    years: tuple[int, ...] = ()
    place: str = ""
    """The venue, volume and pages."""
    keys: tuple[tuple[str, str], ...] = ()
    """As (scheme, key) in `paper_keys`."""
    fault: str = ""


def columns_in(headings: Sequence[str]) -> dict[str, list[int]]:
    columns, names = columns_of(["year" if one == "issued" else one for one in headings]), list(map(folded, headings))
    headings = WHOLE_HEADINGS[:3] if "title" in columns else WHOLE_HEADINGS  # The others may then mean what it cites.
    if whole := [names.index(one) for one in headings if one in names]:
        columns["text"] = whole[:1]
    return columns


def of_cells(cells: Mapping[str, str]) -> Reference:
    def joined(*names: str) -> str:
        return " ".join(values.text(cells.get(name)) or "" for name in names).strip()[:LONGEST]

    whole = "" if joined("title") else joined("text")
    links = " ".join([joined("doi"), joined("url"), whole])
    pmid = re.search(r"(?i)(?:pmid:? ?|pubmed\S*/)(\d+)", links)
    arxiv = arxiv_id(joined("arxiv_id")) or arxiv_id(links if "arxiv" in links.lower() else None)
    keys = {
        "doi": values.doi_in_prose(links),
        "pmid": vocabulary.pmid(pmid[1] if pmid else cells.get("pmid")),
        "arxiv": arxiv,
    }
    whole = LINK.sub(" ", whole).strip()
    dated = re.sub(r"^([12])[.,' ](?=\d{3}$)", r"\1", joined("year") or joined("date"))
    if re.fullmatch(r"\d{5}(\.\d+)?", dated):  # A spreadsheet's count of days.
        dated = str(csv_cells.dated(dated, None, None)[0])
    return Reference(
        id=cells.get("id", "").strip(),
        text=joined("title") or whole,
        is_whole=not joined("title"),
        authors=joined("full_names", "authors") or whole,
        years=tuple(map(int, YEAR.findall(dated.replace(".", " ") or whole))),
        place=joined("venue", "conference", "volume", "pages", "first_page") or whole,
        keys=tuple((scheme, key) for scheme, key in keys.items() if key),
    )


def of_record(record: Mapping[str, Any]) -> Reference:
    """Of JSON, as Zotero's CSL too, or of Parquet."""
    given = list(record.values())
    cells = {name: _flat([given[at] for at in places]) for name, places in columns_in(list(record)).items()}
    return of_cells({name: cell for name, cell in cells.items() if cell})


def _flat(value: Any, depth: int = 0) -> str:
    if isinstance(value, dict):
        value = [value.get(key) for key in ("name", "display_name", "raw", "given", "family", "literal", "date-parts")]
    if isinstance(value, list):
        return " ".join(filter(None, (_flat(one, depth + 1) for one in value))) if depth < 6 else ""
    return values.plain(value if value is None or isinstance(value, int | float) else str(value)) or ""
