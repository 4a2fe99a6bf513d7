"""The times in a user's log, on one scale, since their order decides the splits."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from oag.etl.normalize import cell_values

_CLOCK = re.compile(
    r"(?:[T:]|(?<!\d))(\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)?\s*([ap]m)?\s*(?:UTC|GMT|Z)?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_YEARS_AND_MONTHS = ("%Y", "%Y.0", "%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%Y %b", "%b-%y")


def seconds(value: object, is_day_first: bool | None) -> float:
    """Since 1970. A year, a month or a day stands for its start, and a time with no offset is in UTC."""
    if re.fullmatch(r"\d{9,}(\.\d*)?", text := str(value)):
        return next((float(text) / unit for unit in (1, 1e3, 1e6) if float(text) / unit < 1e11), float(text) / 1e9)
    try:
        moment = _moment(text, is_day_first)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a date") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _moment(text: str, is_day_first: bool | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    clock = _CLOCK.search(text)
    start = _start(_CLOCK.sub(" ", text).strip(" ,"), is_day_first)
    if not clock:
        return start
    hours, minutes, its_seconds, half, sign, hours_off, minutes_off = clock.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    offset = timedelta(hours=int(hours_off or 0), minutes=int(minutes_off or 0)) * (-1 if sign == "-" else 1)
    return start.replace(hour=hour, minute=int(minutes), second=int(its_seconds or 0)) - offset


def _start(text: str, is_day_first: bool | None) -> datetime:
    _, day = cell_values.dated(text, None, is_day_first)
    if day:
        serial = re.fullmatch(r"\d{5}(\.\d+)", text)  # A spreadsheet's count of days.
        return datetime(day.year, day.month, day.day) + timedelta(float(serial[1]) if serial else 0)
    for form in _YEARS_AND_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    raise ValueError(text)
