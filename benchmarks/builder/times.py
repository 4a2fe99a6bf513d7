"""Parses the times in a user's log to one scale, because their order decides the splits."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from oag.etl.normalize import cell_values

# The groups are the hours, minutes and seconds, am or pm, and the sign, hours and minutes of the UTC offset.
_TIME_OF_DAY = re.compile(
    r"(?:[T:]|(?<!\d))(\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)?\s*([ap]m)?\s*(?:UTC|GMT|Z)?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_YEAR_AND_MONTH_FORMATS = ("%Y", "%Y.0", "%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%Y %b", "%b-%y")


def parse_timestamp(value: object, is_day_first: bool | None) -> float:
    """Return a time as seconds since 1970. A year, month or day means its start, and the default zone is UTC."""
    if re.fullmatch(r"\d{9,}(\.\d*)?", text := str(value)):  # Unix time, in seconds or milli-, micro- or nanoseconds.
        return next((float(text) / unit for unit in (1, 1e3, 1e6) if float(text) / unit < 1e11), float(text) / 1e9)
    try:
        moment = _parse_datetime(text, is_day_first)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a date") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _parse_datetime(text: str, is_day_first: bool | None) -> datetime:
    """Parse a date with an optional time of day, in ISO or a looser format, or raise `ValueError`."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    time_of_day = _TIME_OF_DAY.search(text)
    date = _parse_date(_TIME_OF_DAY.sub(" ", text).strip(" ,"), is_day_first)
    if not time_of_day:
        return date
    hours, minutes, seconds, am_pm, sign, offset_hours, offset_minutes = time_of_day.groups("")
    hour = int(hours) % 12 + 12 * (am_pm.lower() == "pm") if am_pm else int(hours)
    offset = timedelta(hours=int(offset_hours or 0), minutes=int(offset_minutes or 0)) * (-1 if sign == "-" else 1)
    return date.replace(hour=hour, minute=int(minutes), second=int(seconds or 0)) - offset


def _parse_date(text: str, is_day_first: bool | None) -> datetime:
    """Return the start of the day, month or year that a text names."""
    _, day = cell_values.parse_year_and_date(text, None, is_day_first)
    if day:
        serial = re.fullmatch(r"\d{5}(\.\d+)", text)  # A spreadsheet's count of days, whose fraction is the time.
        return datetime(day.year, day.month, day.day) + timedelta(float(serial[1]) if serial else 0)
    for date_format in _YEAR_AND_MONTH_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, date_format)
    raise ValueError(text)
