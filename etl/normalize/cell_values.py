"""The values of a spreadsheet's cells, as people type them and as spreadsheets rewrite them."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from oag.etl.normalize import values, vocabulary
from oag.etl.normalize.values import BadRecord, plain

EXCEL_DAY_ZERO = datetime.date(1899, 12, 30)
EXCEL_CENTURY_TURN = 30
"""Excel reads the year 29 as 2029, and 30 as 1930."""
_EMPTY = re.compile(r"[\W_]+|NA|N\.A\.|nan|NaT|<NA>|#N/A|#[A-Z/0]+[!?]|\[No \w+ available\]")
_UNDATED = re.compile(
    r"n\.? ?d\.?|0+|tb[ad]|unknown|none|(?:in |under )(?:press|print|prep\w*\.?|review|revision|progress|submission)"
    r"|to appear|forthcoming|submitted|accepted|preprint|early access",
    re.IGNORECASE,
)
_NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_MONTH = re.compile(rf"\b(?:{'|'.join(vocabulary.MONTHS)})[a-z]*", re.IGNORECASE)
_TIME = re.compile(r"[T ,]+\d\d?:\d\d.*")
_MADE_A_DATE = re.compile(rf"\d\d?-{_MONTH.pattern}|{_MONTH.pattern}-\d\d|\d+([-/.])\d\d?\1\d+", re.IGNORECASE)

_PAGE = r"[^\W_]*\d[^\W_]*(?:[.:][^\W_]*\d[^\W_]*)*|\b(?=[ivxl])x{0,3}l?x{0,3}(?:i[vx]|v?i{0,3})\b"
_PAGE_RANGE = re.compile(rf"(?<![^\W_])({_PAGE})(?:\s*[-–—‐]+\s*({_PAGE}))?", re.IGNORECASE)
_PAGE_COUNT = re.compile(r"(?:[ivxl]+, )?\d+ p(?:p|ages)?\.?")
_VOLUME = re.compile(
    r"(?:vol(?:ume)?\b\.?\s*)?(\d+[a-z]?)\s*(?:\((?!\d{4}\))([^()]+)\)|,? ?(?:no|issue|number)\b\.?\s*(\w+)|[,.:(]|$)",
    re.IGNORECASE,
)
LONGEST_NUMBER = 100


def cell(written: str) -> str | None:
    """Without what a spreadsheet adds: `12.0`, `#REF!`, `="012"`, and the apostrophe that guards a formula."""
    value = plain(written)
    if value is None or _EMPTY.fullmatch(value):
        return None
    if re.fullmatch(r"[1-9](?:\.[0-9]+)?[Ee]\+[0-9]{2}", value):
        return plain(float(value))
    guarded = re.fullmatch(r"""(\d+)[.,]0{1,2}|="(.*)"|'([-=+@].*|\d+)""", value, re.DOTALL)
    return plain(guarded[guarded.lastindex or 0]) if guarded else value


def number(value: str | None) -> str | None:
    """A volume, an issue or pages. Where a spreadsheet made `3-4` into `04-Mar`, what was typed is lost."""
    return None if value is None or _MADE_A_DATE.fullmatch(value) else values.text(normalize("NFKC", value))


def pages(value: str | None) -> tuple[str | None, str | None]:
    """The first and last page, from `pp. 322-331.`, `(pages 5-9)` or `79-83; discussion 83-4`."""
    written = (number(value) or "")[:LONGEST_NUMBER]
    found = [] if _PAGE_COUNT.fullmatch(written) else _PAGE_RANGE.findall(written)
    if not found:
        return None, None
    first, last = found[1] if len(found) > 1 and re.match(r"\d+ ?, \d+-", written) else found[0]  # `5, 197-227`
    return first, last or None


def volume_and_issue(value: str | None) -> tuple[str | None, str | None]:
    """From `52`, `52(2)` or `vol. 52, no. 2,`. A volume of another form, such as `24 Suppl 3`, is kept whole."""
    written = (number(value) or "").replace("(no pagination)", "").strip()
    if re.fullmatch(r"\d+\.\d+", written):
        return written, None
    if match := _VOLUME.match(written):
        return match[1], (match[2] or match[3] or "").strip() or None
    is_fragment = written.count(")") > written.count("(")  # The end of `63 (Suppl 1)`.
    return None if is_fragment else phrase(written), None


def phrase(value: str | None) -> str | None:
    """A title or a venue, without quotes around all of it or the comma that followed it in a reference."""
    written = (values.text(value) or "").rstrip(" ,;")
    is_quoted = written.startswith('"') and written.endswith('"') and '"' not in written[1:-1].replace('""', "")
    return (written[1:-1].replace('""', '"').strip(" ,") if is_quoted else written) or None


def count(value: str | None) -> int | None:
    written = unicodedata.normalize("NFKC", value or "")
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+?\d\d?", written):
        return values.integer(str(round(float(written.replace(",", ".")))))
    return values.integer(re.sub(r"(?<=\d)[.,'\s](?=\d{3}(?!\d))", "", written))


def year(value: str | None) -> int | None:
    """Other words here are likely to be the sign of a shifted row."""
    if value is None or _UNDATED.fullmatch(value):
        return None
    if found := values.year(re.sub(r"^([12])[.,'\s](?=\d{3}(?:[.,]0+)?$)", r"\1", value)):
        return found
    raise BadRecord("bad_year")


def is_day_first(heading: str, dates: Iterable[str]) -> bool | None:
    """By a heading such as `Date (dd/mm/yyyy)`, or by the dates that can be read one way only."""
    if hint := re.search(r"\b(?:(dd?)\W?mm?|mm?\W?dd?)\W?yy", heading.lower()):
        return bool(hint[1])
    pairs = [(int(match[1]), int(match[3])) for date in dates if (match := _NUMBERS.match(date.strip()))]
    orders = {first > second for first, second in pairs if min(first, second) <= 12 < max(first, second)}
    return orders.pop() if len(orders) == 1 else None


def ambiguous(dates: Sequence[str]) -> str | None:
    """A date that reads two ways, where such spellings are the rule. A stray one costs only its row."""
    given = [date.strip() for date in dates if date.strip()]
    numeric = [match for match in map(_NUMBERS.match, given) if match and match[2] != "."]
    doubtful = (one[0] for one in numeric if int(one[1]) != int(one[3]) and max(int(one[1]), int(one[3])) <= 12)
    return next(doubtful, None) if 2 * len(numeric) > len(given) else None


def dated(value: str | None, known_year: int | None, day_first: bool | None) -> tuple[int | None, datetime.date | None]:
    """The year and the date. A month or a season gives only its year."""
    if value is None or _UNDATED.fullmatch(value):
        return known_year, None
    value = _TIME.sub("", value)
    if re.fullmatch(r"[0-9]{5}(?:\.[0-9]+)?", value):
        date = values.date(EXCEL_DAY_ZERO + datetime.timedelta(int(value[:5])))
    elif match := _NUMBERS.match(value):
        first, mark, second, its_year = match.groups()
        its_year = _full_year(its_year, known_year)
        ordered = f"{its_year}-{second}-{first}" if day_first else f"{its_year}-{first}-{second}"
        date = values.date(f"{first}{mark}{second}{mark}{its_year}" if day_first is None else ordered)
    elif month := _MONTH.search(value):
        return _with_month(month[0], re.findall(r"[0-9]+", value), known_year, "-" in value)
    elif re.fullmatch(r"[0-9]{8}|[0-9]{4}\D{1,2}[0-9]{1,2}\D{1,2}[0-9]{1,2}\D?", value):
        date = values.date("-".join(re.findall(r"[0-9]+", value)))
    elif its_year := known_year or values.year(value):
        return its_year, None
    else:
        raise BadRecord("bad_date")
    return known_year or (date.year if date else None), date


def _with_month(
    month: str, numbers: list[str], known_year: int | None, has_dash: bool
) -> tuple[int | None, datetime.date | None]:
    """`15 March 2019`, `15-Mar-19`, `Mar-19`, or Web of Science's `MAR 15` beside a year."""
    years, days = [one for one in numbers if len(one) == 4], [one for one in numbers if len(one) < 3]
    if not years and days and len(days[-1]) == 2 and (len(days) == 2 or has_dash):
        years = [_full_year(days.pop(), known_year)]
    its_year = values.year(years[0]) if years else known_year
    return known_year or its_year, vocabulary.day(its_year, month, days[0]) if len(days) == 1 else None


def _full_year(digits: str, known_year: int | None) -> str:
    if len(digits) == 4:
        return digits
    if str(known_year).endswith(digits):
        return str(known_year)
    return f"{20 if int(digits) < EXCEL_CENTURY_TURN else 19}{digits}"


def unbracketed(value: str) -> str:
    """pandas writes a list as `['a', 'b']`."""
    if not re.fullmatch(r"""\[\s*(?:['"].*['"]\s*)?\]""", value, re.DOTALL):
        return value
    return "".join(f"{single or double};" for single, double in re.findall(r"""'([^']*)'|"([^"]*)\"""", value))


def items(value: str | None) -> list[str]:
    """Commas part the items only where nothing else does."""
    written = unbracketed(value or "")
    parts = re.split(r"[;|\n；]" if re.search(r"[;|\n；]", written) else "[,，、]", written)
    return [part.strip() for part in parts if part.strip()]
