"""One row of a user's list, whatever the file's format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

from oag.etl.fulltext.documents import arxiv_id
from oag.etl.normalize import cell_values, values, vocabulary
from oag.etl.sources.lists.headings import columns_of, folded
from oag.query.match import dois

LONGEST = 2_000
"""Characters of one value that are compared."""
WHOLE_HEADINGS = ("reference", "rawreference", "unstructured", "citation", "references", "ref", "bibliography", "text")
NAMING = frozenset({"title", "text", "doi", "url", "pmid", "arxiv_id", "volume"})
"""A list needs one of these columns."""
LINK = re.compile(r"(?:https?://|(?:doi:? ?)?(?<![0-9])10\.\d{4,9}/|arxiv: ?|pmid:? ?)\S+", re.IGNORECASE)
YEAR = re.compile(r"(?<![\d.])(?:1[6-9]|20)\d\d(?!\d|\.\d)")
MOST_NUMBERS = 12
"""The last so many of a reference may be its volume and page."""
MONTHS = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|september|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?"
)
_ISSUE_OR_DAY = re.compile(
    r"(?<=\d) ?\((?:(?:suppl|pt)\.? ?)?\d{1,3}(?!\d)[^()]{0,12}\)|(?<=\d)\(\d{4,5}\)(?=[:,] ?[a-z]?\d)"
    rf"|(?<=\d)[,.]? ?(?:no|nr|issue|iss)\b\.? ?\d+|(?<=\d{{4}} )(?:{MONTHS}) \d\d?(?=;)"
)
_PLACE = ("venue", "conference", "volume", "first_page", "pages")
_NUMBER = re.compile(r"(?<![a-z0-9])[a-z]{0,2}\d+[a-z]?(?![a-z0-9])")
_LAST_PAGE = re.compile(r"(?<=\d)([a-z]?) ?[-‐–—−]+ ?[a-z]{0,2}\d+[a-z]?")
_PAGES = re.compile(r"(?:[:,]|\bpp?\.|\bpages) ?([a-z]?\d+) ?[-‐–—−]+ ?[a-z]?\d+[.,]?(?: \(?\d{4}\)?\.?)?\s*$")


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
    """As (scheme, key) in `paper_keys`. Of several in one scheme, the first that names a paper counts."""
    volume: str = ""
    """This and the next are given only where the reference leaves no doubt which number they are."""
    first_page: str = ""
    fault: str = ""

    @cached_property
    def numbers(self) -> list[str]:
        """Those of `place`, in their order and without last pages and what is marked as an issue or a day."""
        return _NUMBER.findall(_ISSUE_OR_DAY.sub(" ", _LAST_PAGE.sub(r"\1", self.place.lower())))[-MOST_NUMBERS:]

    @cached_property
    def locations(self) -> set[tuple[str, str]]:
        """The numbers that may be its volume and its first page. An issue and a year may stand between them."""
        if not self.is_whole:
            return {(self.volume, self.first_page)} if self.volume and self.first_page else set()
        volumes = ((at, re.sub(r"\D", "", number)) for at, number in enumerate(self.numbers))
        pairs = {(volume, page) for at, volume in volumes for page in self.numbers[at + 1 : at + 4]}
        return {pair for pair in pairs if pair[1] == self.first_page} or pairs


def columns_in(headings: Sequence[str]) -> dict[str, list[int]]:
    columns, names = columns_of(["year" if one == "issued" else one for one in headings]), list(map(folded, headings))
    headings = WHOLE_HEADINGS[:3] if "title" in columns else WHOLE_HEADINGS  # The others may then mean what it cites.
    if whole := [names.index(one) for one in headings if one in names]:
        columns["text"] = whole[:1]
    return columns


def of_cells(cells: Mapping[str, str]) -> Reference:
    def joined(*names: str) -> str:
        return " ".join(values.text(cells.get(name)) or "" for name in names).strip()[:LONGEST]

    whole = "" if joined("title") else dois.repaired(joined("text"))
    links = " ".join([dois.repaired(joined("doi")), dois.repaired(joined("url")), whole])
    pmid = re.search(r"(?i)(?:pmid:? ?|pubmed\S*/)(\d+)", links)
    arxiv = arxiv_id(joined("arxiv_id")) or arxiv_id(links if "arxiv" in links.lower() else None)
    keys = [("doi", doi) for doi in dois.possible_dois(links)]
    keys += [("pmid", vocabulary.pmid(pmid[1] if pmid else cells.get("pmid")) or ""), ("arxiv", arxiv or "")]
    whole = LINK.sub(" ", whole).strip()
    dated = re.sub(r"^([12])[.,' ](?=\d{3}$)", r"\1", joined("year") or joined("date"))
    if re.fullmatch(r"\d{5}(\.\d+)?", dated):  # A spreadsheet's count of days.
        dated = str(cell_values.dated(dated, None, None)[0])
    volume = re.search(r"\d+", normalize("NFKC", joined("volume")))
    pages = _PAGES.search(whole.lower())
    page = cell_values.pages(joined("first_page") or joined("pages"))[0] or (pages[1] if pages else "")
    return Reference(
        id=cells.get("id", "").strip(),
        text=joined("title") or whole,
        is_whole=bool(whole),
        authors=joined("full_names", "authors") or whole,
        years=tuple(map(int, YEAR.findall(dated.replace(".", " ") or whole))),
        place=" ".join(filter(None, (whole, normalize("NFKC", joined(*_PLACE))))),
        keys=tuple((scheme, key) for scheme, key in keys if key),
        volume=volume[0] if volume else "",
        first_page=page.lower(),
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
