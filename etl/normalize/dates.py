"""Parse years, dates and timestamps. A missing value, or a year outside `YEARS`, becomes None."""

import datetime
import re
from contextlib import suppress

from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.numeric import parse_integer
from oag.etl.normalize.types import BadRecord
from oag.graph.schema.tables import YEARS

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)")
_OTHER_FORMATS = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y%m%d")


def parse_year(value: object) -> int | None:
    """Return an integer year, or the first four-digit number in a text."""
    if type(value) is int:
        return value if YEARS[0] <= value <= YEARS[1] else None
    match = _YEAR.search(clean_scalar(value) or "")
    return parse_year(int(match[0])) if match else None


def parse_date(value: object) -> datetime.date | None:
    """Parse a date in any common format. A year or a month alone gives None.

    An invalid date rejects the record, and so does one that could be read both day first and month first.
    """
    text = clean_scalar(value)
    if text is None or not (parts := _date_parts(text)):
        return None
    try:
        return datetime.date(*parts) if parse_year(parts[0]) else None
    except ValueError:
        raise BadRecord("bad_date") from None


def _date_parts(text: str) -> list[int]:
    """Return `[year, month, day]`, which may not be a valid date, or an empty list for a year or month alone."""
    if match := _YEAR_FIRST.match(text):
        return [int(part) for part in match.groups()]
    if match := _YEAR_LAST.match(text):
        first, second = int(match[1]), int(match[3])
        day_first = match[2] == "." or first > 12
        if not day_first and second <= 12 and first != second:
            raise BadRecord("ambiguous_date")
        return [int(match[4]), second, first] if day_first else [int(match[4]), first, second]
    for date_format in _OTHER_FORMATS:
        with suppress(ValueError):
            return list(datetime.datetime.strptime(re.sub(r"[\s,.-]+", " ", text), date_format).timetuple()[:3])
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        return []
    raise BadRecord("bad_date")


def date_from_parts(year: object, month: object = None, day: object = None) -> datetime.date | None:
    """Return the date, if all three parts are given and valid. The month may be a number or an English name."""
    try:
        return datetime.date(parse_year(year) or 0, _parse_month(month) or 0, parse_integer(day) or 0)
    except (ValueError, OverflowError):
        return None


def _parse_month(value: object) -> int | None:
    """Return the number of a month that is given as a number or by its English name."""
    name = (clean_scalar(value) or "")[:3].lower()
    return MONTHS.index(name) + 1 if name in MONTHS else parse_integer(value)


def parse_timestamp(value: object) -> str | None:
    """Return a time or a date as ISO text in UTC, which sorts by time. It orders the versions of a record."""
    try:
        time = datetime.datetime.fromisoformat(clean_scalar(value) or "")
        return (time.astimezone(datetime.UTC) if time.tzinfo else time).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):
        date = parse_date(value)
        return f"{date}T00:00:00" if date else None
