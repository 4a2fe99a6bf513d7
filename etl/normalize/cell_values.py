"""Parse the cells of a spreadsheet, allowing for how people type values and how spreadsheets rewrite them."""

import datetime
import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.dates import MONTHS, date_from_parts, parse_date, parse_year
from oag.etl.normalize.numeric import parse_integer
from oag.etl.normalize.types import BadRecord

YearAndDate = tuple[int | None, datetime.date | None]

EXCEL_DAY_ZERO = datetime.date(1899, 12, 30)
EXCEL_CENTURY_PIVOT = 30
"""Excel reads the year 29 as 2029, and 30 as 1930."""
_EMPTY = re.compile(r"[\W_]+|NA|N\.A\.|nan|NaT|<NA>|#N/A|#[A-Z/0]+[!?]|\[No \w+ available\]")
"""Punctuation alone, the missing values of R and pandas, Excel's errors, and Scopus's `[No title available]`."""
_UNDATED = re.compile(
    r"n\.? ?d\.?|0+|tb[ad]|unknown|none|(?:in |under )(?:press|print|prep\w*\.?|review|revision|progress|submission)"
    r"|to appear|forthcoming|submitted|accepted|preprint|early access",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
"""A date such as `3/4/2016` or `3.4.16`. The groups are the first number, the separator, the second and the year."""
_MONTH = re.compile(rf"\b(?:{'|'.join(MONTHS)})[a-z]*", re.IGNORECASE)
_TIME = re.compile(r"[T ,]+\d\d?:\d\d.*")
_MISTAKEN_FOR_DATE = re.compile(rf"\d\d?-{_MONTH.pattern}|{_MONTH.pattern}-\d\d|\d+([-/.])\d\d?\1\d+", re.IGNORECASE)
"""What a spreadsheet makes of a range that it takes for a date, such as `04-Mar`."""
_PAGE = r"[^\W_]*\d[^\W_]*(?:[.:][^\W_]*\d[^\W_]*)*|\b(?=[ivxl])x{0,3}l?x{0,3}(?:i[vx]|v?i{0,3})\b"
"""A page: a word with a digit, such as `e123` or `12:3`, or a small Roman numeral."""
_PAGE_RANGE = re.compile(rf"(?<![^\W_])({_PAGE})(?:\s*[-–—‐]+\s*({_PAGE}))?", re.IGNORECASE)
_PAGE_COUNT = re.compile(r"(?:[ivxl]+, )?\d+ p(?:p|ages)?\.?")
_VOLUME = re.compile(
    r"(?:vol(?:ume)?\b\.?\s*)?(\d+[a-z]?)\s*(?:\((?!\d{4}\))([^()]+)\)|,? ?(?:no|issue|number)\b\.?\s*(\w+)|[,.:(]|$)",
    re.IGNORECASE,
)
"""A volume, then perhaps an issue in brackets (group 2) or after `no.` (group 3). A year is not an issue."""
MAX_PAGES_LENGTH = 100


def clean_cell(raw: str) -> str | None:
    """Return a cell without what spreadsheets add: `12.0`, `#REF!`, `="012"`, or an apostrophe before a formula."""
    value = clean_scalar(raw)
    if value is None or _EMPTY.fullmatch(value):
        return None
    if re.fullmatch(r"[1-9](?:\.[0-9]+)?[Ee]\+[0-9]{2}", value):
        return clean_scalar(float(value))
    wrapped = re.fullmatch(r"""(\d+)[.,]0{1,2}|="(.*)"|'([-=+@].*|\d+)""", value, re.DOTALL)
    return clean_scalar(wrapped[wrapped.lastindex or 0]) if wrapped else value


def clean_numbering(value: str | None) -> str | None:
    """Clean a volume, issue or page range. Return None if a spreadsheet turned it into a date, `3-4` into `04-Mar`."""
    return None if value is None or _MISTAKEN_FOR_DATE.fullmatch(value) else clean_text(normalize("NFKC", value))


def parse_page_range(value: str | None) -> tuple[str | None, str | None]:
    """Return the first and last page, from text such as `pp. 322-331.`, `(pages 5-9)` or `79-83; discussion 83-4`."""
    cleaned = (clean_numbering(value) or "")[:MAX_PAGES_LENGTH]
    ranges = [] if _PAGE_COUNT.fullmatch(cleaned) else _PAGE_RANGE.findall(cleaned)
    if not ranges:
        return None, None
    # In `5, 197-227`, the first number is an issue or a chapter.
    first, last = ranges[1] if len(ranges) > 1 and re.match(r"\d+ ?, \d+-", cleaned) else ranges[0]
    return first, last or None


def parse_volume_and_issue(value: str | None) -> tuple[str | None, str | None]:
    """Return the volume and issue in `52`, `52(2)` or `vol. 52, no. 2,`. A form like `24 Suppl 3` is kept whole."""
    cleaned = (clean_numbering(value) or "").replace("(no pagination)", "").strip()
    if re.fullmatch(r"\d+\.\d+", cleaned):
        return cleaned, None
    if match := _VOLUME.match(cleaned):
        return match[1], (match[2] or match[3] or "").strip() or None
    is_fragment = cleaned.count(")") > cleaned.count("(")  # Such as the tail of `63 (Suppl 1)`.
    return None if is_fragment else clean_phrase(cleaned), None


def clean_phrase(value: str | None) -> str | None:
    """Clean a title or venue, removing enclosing quotes and the comma that followed it in a reference."""
    cleaned = (clean_text(value) or "").rstrip(" ,;")
    is_quoted = cleaned.startswith('"') and cleaned.endswith('"') and '"' not in cleaned[1:-1].replace('""', "")
    return (cleaned[1:-1].replace('""', '"').strip(" ,") if is_quoted else cleaned) or None


def parse_count(value: str | None) -> int | None:
    """Parse a count that may have thousands separators or an exponent, such as `1.234` or `1,2E+3`."""
    cleaned = normalize("NFKC", value or "")
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+?\d\d?", cleaned):
        return parse_integer(str(round(float(cleaned.replace(",", ".")))))
    return parse_integer(re.sub(r"(?<=\d)[.,'\s](?=\d{3}(?!\d))", "", cleaned))


def parse_year_cell(value: str | None) -> int | None:
    """Parse a year. `n.d.` and `in press` give None. Other text rejects the row, whose cells have probably shifted."""
    if value is None or _UNDATED.fullmatch(value):
        return None
    if parsed := parse_year(re.sub(r"^([12])[.,'\s](?=\d{3}(?:[.,]0+)?$)", r"\1", value)):
        return parsed
    raise BadRecord("bad_year")


def is_day_first(heading: str, dates: Iterable[str]) -> bool | None:
    """Return whether a column's dates have the day before the month, or None if that is unknown.

    The evidence is a heading such as `Date (dd/mm/yyyy)`, or else the dates that can be read in only one way.
    """
    if hint := re.search(r"\b(?:(dd?)\W?mm?|mm?\W?dd?)\W?yy", heading.lower()):
        return bool(hint[1])
    pairs = [(int(match[1]), int(match[3])) for date in dates if (match := _NUMERIC_DATE.match(date.strip()))]
    orders = {first > second for first, second in pairs if min(first, second) <= 12 < max(first, second)}
    return orders.pop() if len(orders) == 1 else None


def find_ambiguous_date(dates: Sequence[str]) -> str | None:
    """Return a date that can be read both day first and month first, if most of the column is written that way.

    Otherwise return None, so that a stray ambiguous date rejects only its own row.
    """
    filled = [date.strip() for date in dates if date.strip()]
    numeric = [match for match in map(_NUMERIC_DATE.match, filled) if match and match[2] != "."]
    ambiguous = (date[0] for date in numeric if int(date[1]) != int(date[3]) and max(int(date[1]), int(date[3])) <= 12)
    return next(ambiguous, None) if 2 * len(numeric) > len(filled) else None


def parse_year_and_date(value: str | None, known_year: int | None, day_first: bool | None) -> YearAndDate:
    """Parse a date cell, and return the year and the date. A month or a season gives only the year.

    `known_year` comes from the row's own year column, and takes precedence.
    """
    if value is None or _UNDATED.fullmatch(value):
        return known_year, None
    value = _TIME.sub("", value)
    # Excel stores a date as the number of days since its day zero.
    if re.fullmatch(r"[0-9]{5}(?:\.[0-9]+)?", value):
        date = parse_date(EXCEL_DAY_ZERO + datetime.timedelta(int(value[:5])))
    elif match := _NUMERIC_DATE.match(value):
        first, separator, second, date_year = match.groups()
        date_year = _full_year(date_year, known_year)
        ordered = f"{date_year}-{second}-{first}" if day_first else f"{date_year}-{first}-{second}"
        date = parse_date(separator.join((first, second, date_year)) if day_first is None else ordered)
    elif month := _MONTH.search(value):
        return _parse_named_month(month[0], re.findall(r"[0-9]+", value), known_year, "-" in value)
    elif re.fullmatch(r"[0-9]{8}|[0-9]{4}\D{1,2}[0-9]{1,2}\D{1,2}[0-9]{1,2}\D?", value):
        date = parse_date("-".join(re.findall(r"[0-9]+", value)))
    elif date_year := known_year or parse_year(value):
        return date_year, None
    else:
        raise BadRecord("bad_date")
    return known_year or (date.year if date else None), date


def _parse_named_month(month: str, numbers: list[str], known_year: int | None, has_dash: bool) -> YearAndDate:
    """Return the year and date for `15 March 2019`, `15-Mar-19`, `Mar-19`, or Web of Science's `MAR 15` and a year."""
    years, days = [digits for digits in numbers if len(digits) == 4], [digits for digits in numbers if len(digits) < 3]
    # The last two digits are a year in `15 Mar 19` and `Mar-19`, but a day in `MAR 15`.
    if not years and days and len(days[-1]) == 2 and (len(days) == 2 or has_dash):
        years = [_full_year(days.pop(), known_year)]
    date_year = parse_year(years[0]) if years else known_year
    return known_year or date_year, date_from_parts(date_year, month, days[0]) if len(days) == 1 else None


def _full_year(digits: str, known_year: int | None) -> str:
    """Expand a two-digit year: to the row's known year if that fits, or else as Excel does."""
    if len(digits) == 4:
        return digits
    if str(known_year).endswith(digits):
        return str(known_year)
    return f"{20 if int(digits) < EXCEL_CENTURY_PIVOT else 19}{digits}"


def unwrap_python_list(value: str) -> str:
    """Turn `['a', 'b']`, which is how pandas writes a list, into `a;b;`. Any other text is unchanged."""
    if not re.fullmatch(r"""\[\s*(?:['"].*['"]\s*)?\]""", value, re.DOTALL):
        return value
    return "".join(f"{single or double};" for single, double in re.findall(r"""'([^']*)'|"([^"]*)\"""", value))


def split_items(value: str | None) -> list[str]:
    """Split a cell such as `a; b` into a list. Commas separate only if there is no semicolon, bar or line break."""
    text = unwrap_python_list(value or "")
    parts = re.split(r"[;|\n；]" if re.search(r"[;|\n；]", text) else "[,，、]", text)
    return [part.strip() for part in parts if part.strip()]
