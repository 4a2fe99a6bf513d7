"""Define `Reference`, one row of a user's list, and build it from a table's cells or a JSON record."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

from oag.etl.normalize import cell_values, cleaning, identifiers
from oag.query.match.columns import find_reference_columns
from oag.query.match.dois import possible_dois, repair_dois

MAX_VALUE_CHARS = 2_000
LINK = re.compile(r"(?:https?://|(?:doi:? ?)?(?<![0-9])10\.\d{4,9}/|arxiv: ?|pmid:? ?)\S+", re.IGNORECASE)
YEAR = re.compile(r"(?<![\d.])(?:1[6-9]|20)\d\d(?!\d|\.\d)")
MAX_NUMBERS = 12
"""Only the last numbers of a reference are tried as its volume and page."""
MONTHS = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|september|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?"
)
_ISSUE_OR_DAY = re.compile(
    r"(?<=\d) ?\((?:(?:suppl|pt)\.? ?)?\d{1,3}(?!\d)[^()]{0,12}\)|(?<=\d)\(\d{4,5}\)(?=[:,] ?[a-z]?\d)"
    rf"|(?<=\d)[,.]? ?(?:no|nr|issue|iss)\b\.? ?\d+|(?<=\d{{4}} )(?:{MONTHS}) \d\d?(?=;)"
)
"""An issue in brackets or after `no.`, or a day as in `2020 Jan 1;`. Neither is a volume or a page."""
_VENUE_COLUMNS = ("venue", "conference", "volume", "first_page", "pages")
_NUMBER = re.compile(r"(?<![a-z0-9])[a-z]{0,2}\d+[a-z]?(?![a-z0-9])")
_LAST_PAGE = re.compile(r"(?<=\d)([a-z]?) ?[-‐–—−]+ ?[a-z]{0,2}\d+[a-z]?")
_PAGES = re.compile(r"(?:[:,]|\bpp?\.|\bpages) ?([a-z]?\d+) ?[-‐–—−]+ ?[a-z]?\d+[.,]?(?: \(?\d{4}\)?\.?)?\s*$")
"""A page range that ends a reference, or that only a year follows. The group is the first page."""


@dataclass(frozen=True)
class Reference:
    """One reference from a user's list. If it is free text, `text`, `authors` and `venue_text` are all that text."""

    id: str = ""
    """The user's own id for it."""
    text: str = ""
    """The title."""
    is_free_text: bool = False
    authors: str = ""
    years: tuple[int, ...] = ()
    venue_text: str = ""
    """The venue, volume and pages."""
    keys: tuple[tuple[str, str], ...] = ()
    """Its identifiers, as (scheme, key) of `paper_keys`. In each scheme, the first that finds a paper is used."""
    volume: str = ""
    first_page: str = ""
    """The volume and the first page are set only if it is certain which numbers they are."""
    error: str = ""
    """Why the row could not be read."""

    @cached_property
    def numbers(self) -> list[str]:
        """The numbers in `venue_text`, in order, without last pages, issues and days."""
        return _NUMBER.findall(_ISSUE_OR_DAY.sub(" ", _LAST_PAGE.sub(r"\1", self.venue_text.lower())))[-MAX_NUMBERS:]

    @cached_property
    def volume_pages(self) -> set[tuple[str, str]]:
        """The pairs of numbers that may be its volume and first page. An issue and a year may come between them."""
        if not self.is_free_text:
            return {(self.volume, self.first_page)} if self.volume and self.first_page else set()
        volumes = (re.sub(r"\D", "", number) for number in self.numbers)
        pairs = {(volume, page) for i, volume in enumerate(volumes) for page in self.numbers[i + 1 : i + 4]}
        return {pair for pair in pairs if pair[1] == self.first_page} or pairs


def reference_from_cells(cells: Mapping[str, str]) -> Reference:
    """Build a reference from cells by column name. The free `text` is used only if there is no `title`."""

    def get(*names: str) -> str:
        """Return the cleaned text of the named cells, joined by spaces and cut to `MAX_VALUE_CHARS`."""
        return " ".join(cleaning.clean_text(cells.get(name)) or "" for name in names).strip()[:MAX_VALUE_CHARS]

    free_text = "" if get("title") else repair_dois(get("text"))
    links = " ".join([repair_dois(get("doi")), repair_dois(get("url")), free_text])
    pmid = re.search(r"(?i)(?:pmid:? ?|pubmed\S*/)(\d+)", links)
    arxiv_links = links if "arxiv" in links.lower() else None
    arxiv = identifiers.parse_arxiv_id(get("arxiv_id")) or identifiers.parse_arxiv_id(arxiv_links)
    keys = [("doi", doi) for doi in possible_dois(links)]
    keys += [("pmid", identifiers.parse_pmid(pmid[1] if pmid else cells.get("pmid")) or ""), ("arxiv", arxiv or "")]
    free_text = LINK.sub(" ", free_text).strip()
    date = re.sub(r"^([12])[.,' ](?=\d{3}$)", r"\1", get("year") or get("date"))  # A spreadsheet may write `2,011`.
    if re.fullmatch(r"\d{5}(\.\d+)?", date):  # A spreadsheet's count of days.
        date = str(cell_values.parse_year_and_date(date, None, None)[0])
    volume = re.search(r"\d+", normalize("NFKC", get("volume")))
    pages = _PAGES.search(free_text.lower())
    page = cell_values.parse_page_range(get("first_page") or get("pages"))[0] or (pages[1] if pages else "")
    return Reference(
        id=cells.get("id", "").strip(),
        text=get("title") or free_text,
        is_free_text=bool(free_text),
        authors=get("full_names", "authors") or free_text,
        years=tuple(map(int, YEAR.findall(date.replace(".", " ") or free_text))),
        venue_text=" ".join(filter(None, (free_text, normalize("NFKC", get(*_VENUE_COLUMNS))))),
        keys=tuple((scheme, key) for scheme, key in keys if key),
        volume=volume[0] if volume else "",
        first_page=page.lower(),
    )


def reference_from_record(record: Mapping[str, Any]) -> Reference:
    """Build a reference from a Parquet row or a JSON object, which may be in CSL JSON as Zotero writes it."""
    values, columns = list(record.values()), find_reference_columns(list(record))
    cells = {name: _flatten([values[i] for i in indexes]) for name, indexes in columns.items()}
    return reference_from_cells({name: cell for name, cell in cells.items() if cell})


def _flatten(value: Any, depth: int = 0) -> str:
    """Turn a nested value into text. Of an object, only the fields for names and dates are used."""
    if isinstance(value, dict):
        value = [value.get(key) for key in ("name", "display_name", "raw", "given", "family", "literal", "date-parts")]
    if isinstance(value, list):
        return " ".join(filter(None, (_flatten(part, depth + 1) for part in value))) if depth < 6 else ""
    return cleaning.clean_scalar(value if value is None or isinstance(value, int | float) else str(value)) or ""
