"""The values of a record, from however a source spells them. What is absent or meaningless becomes None."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from oag.etl.normalize.emails import may_hold_email, without_emails
from oag.etl.normalize.markup import unescaped, without_markup
from oag.graph.schema.tables import DOI_PATTERN, YEARS

Entry = dict[str, Any]

_ABSENT = frozenset({"", "null", "NULL", "Null", "None", "NaN", "N/A", "n/a", "\\N"})
_ABSENT_NAMES = frozenset(f"{word} {word}" for word in _ABSENT)
"""What a program prints when it joins a missing given name to a missing surname."""
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\ufeff\ud800-\udfff]")
_DOI = re.compile(r"(?<![0-9])10\.[0-9]{4,9}(?:\.[0-9]+)*/\S+")
_WHOLE_DOI = re.compile(DOI_PATTERN)
BARE_DOI = r"10\.[0-9]{4,9}/[A-Za-z0-9._()/:-]*[A-Za-z0-9]"
"""A DOI that needs only to be put in lower case."""
_BARE_DOI = re.compile(rf"(?:https?://(?:dx\.)?doi\.org/)?({BARE_DOI})")
_ESCAPED = re.compile(r"[%&{}\\]")
_DOI_HOST = re.compile(r"https?://(?:[a-z]+\.)?doi\.(?:org|acm\.org|ieeecomputersociety\.org)/", re.IGNORECASE)
_ARXIV = re.compile(
    r"(?:arxiv\.org/(?:abs|pdf)/|10\.48550/arxiv\.|^abs/)(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})", re.IGNORECASE
)
_SUBJECT_CLASS = re.compile(r"\.[a-z]{2}/")
"""That of `cs.AI/0101001` is no part of the id."""
_COUNT = re.compile(r"([0-9]{1,18})(?:\.0+)?")
_ORCID = re.compile(r"(\d{4})-?(\d{4})-?(\d{4})-?(\d{3}[\dX])", re.ASCII)
_ISSN = re.compile(r"\b(\d{4})-?(\d{3}[\dX])\b", re.ASCII)
_DASH = re.compile(r"[-–—]+")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_ISO_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)")
_NAMED_MONTH = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


class BadRecord(Exception):
    """The record is set aside. The message is the reason, in the form `missing_id`."""


def plain(value: object) -> str | None:
    """A scalar as trimmed text. 12.0 is 12, as a tool that read ids as numbers writes them."""
    if type(value) is str:
        if not value.isprintable():
            value = _INVISIBLE.sub("", value)
        stripped = (without_emails(value) if may_hold_email(value) else value).strip()
        return None if stripped in _ABSENT else stripped
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    if isinstance(value, bool | list | dict):
        raise BadRecord("wrong_type")
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    return plain(str(value))


def are_plain(given: list[Any]) -> bool:
    """Whether these are words, such as ids, that `plain` would leave as they are. One look serves them all."""
    try:
        joined = "".join(given)
    except TypeError:
        return False
    return joined.isprintable() and " " not in joined and not may_hold_email(joined) and _ABSENT.isdisjoint(given)


def text(value: object) -> str | None:
    """Prose on one line, without markup, entities, MAG's escapes or e-mail addresses."""
    if type(value) is not str:
        return None if value is None else plain(value)
    if value.isalnum() and value.isascii():
        return None if value in _ABSENT else value
    if "&" in value or "<" in value or "#" in value:
        value = without_markup(value if value.isprintable() else _INVISIBLE.sub("", value))
    if not value.isprintable():
        value = " ".join(_INVISIBLE.sub("", value).split())
    if not value.isascii():
        value = unicodedata.normalize("NFC", value)
    if may_hold_email(value):
        value = without_emails(value)
    value = " ".join(value.split()) if "  " in value else value.strip()
    return None if value in _ABSENT else value


def name(value: object) -> str | None:
    """The name of a person or an institution, without the separators left over from a list."""
    cleaned = text(value)
    if cleaned is None or cleaned in _ABSENT_NAMES:
        return None
    cleaned = cleaned.replace("()", "").strip(" ,;|")
    return cleaned if cleaned[:1].isalpha() or any(map(str.isalpha, cleaned)) else None


def integer(value: object) -> int | None:
    """A count. Sources write -1 for an unknown one."""
    if type(value) is int:
        return value if 0 <= value < 10**18 else None
    match = _COUNT.fullmatch((plain(value) or "").replace(",", ""))
    return int(match[1]) if match else None


def score(value: object) -> float | None:
    if type(value) is float:
        return value if 0 <= value <= 1 else None
    try:
        number = float((plain(value) or "").replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None


def year(value: object) -> int | None:
    if type(value) is int:
        return value if YEARS[0] <= value <= YEARS[1] else None
    match = _YEAR.search(plain(value) or "")
    return int(match[0]) if match and YEARS[0] <= int(match[0]) <= YEARS[1] else None


def date(value: object) -> datetime.date | None:
    """A date in any common spelling. One that could be read day first or month first is refused."""
    written = plain(value)
    if written is None:
        return None
    if match := _ISO_DATE.match(written):
        parts = [int(part) for part in match.groups()]
    elif match := _YEAR_LAST.match(written):
        first, second = int(match[1]), int(match[3])
        day_first = match[2] == "." or first > 12
        if not day_first and second <= 12 and first != second:
            raise BadRecord("ambiguous_date")
        parts = [int(match[4]), second, first] if day_first else [int(match[4]), first, second]
    else:
        parts = _with_named_month(written)
    try:
        return datetime.date(*parts) if YEARS[0] <= parts[0] <= YEARS[1] else None
    except ValueError:
        raise BadRecord("bad_date") from None


def _with_named_month(written: str) -> list[int]:
    for form in (*_NAMED_MONTH, "%Y%m%d"):
        try:
            return list(datetime.datetime.strptime(" ".join(re.split(r"[\s,.-]+", written)), form).timetuple()[:3])
        except ValueError:
            continue
    if re.fullmatch(r"\d{4}(-\d\d)?", written):
        return [0, 1, 1]  # A year or a month is not a date.
    raise BadRecord("bad_date")


def doi(value: object) -> str | None:
    """Bare and in lower case, from a DOI that may be a URL or carry BibTeX's escapes."""
    if type(value) is str and (bare := _BARE_DOI.fullmatch(value)):
        return bare[1].lower()
    written = plain(value)
    if written is None:
        return None
    if _ESCAPED.search(written):
        written = without_emails(re.sub(r"[{}\\]", "", unescaped(unquote(written))))
    match = _DOI.search(written)
    found = match[0].lower().rstrip(".,;") if match else ""
    return found if _WHOLE_DOI.fullmatch(found) else None


def doi_in_prose(written: str) -> str | None:
    """It may stand in brackets or quotes."""
    found = doi(unquote(written))
    while found and (
        found[-1] in "\"'.,;>" or any(found.count(b) > found.count(a) for a, b in ("()", "[]") if found[-1] == b)
    ):
        found = found[:-1]
    return found


def doi_among(urls: Iterable[str]) -> str | None:
    """The first DOI among links to a resolver. A registered one comes before ACM's 10.5555 numbers."""
    unregistered = None
    for url in urls:
        if _DOI_HOST.match(url) and (found := doi(url)):
            if not found.startswith("10.5555/"):
                return found
            unregistered = unregistered or found
    return unregistered


def arxiv_id(candidates: Iterable[str | None]) -> str | None:
    for one in candidates:
        may_match = one and ("x" in one or "X" in one or one[0] in "aA")  # The search is slow, as it ignores case.
        if one and may_match and (match := _ARXIV.search(one)):
            return _SUBJECT_CLASS.sub("/", match[1].lower())
    return None


def orcid(value: object) -> str | None:
    match = None if value is None else _ORCID.search((plain(value) or "").upper())
    return "-".join(match.groups()) if match else None


def issn(value: object) -> str | None:
    match = None if value is None else _ISSN.search((plain(value) or "").upper())
    return "-".join(match.groups()) if match and match[1] + match[2] != "00000000" else None


def pages(value: object) -> tuple[str | None, str | None]:
    if type(value) is str:
        first, _, last = value.partition("-")
        if first.isdigit() and last.isdigit():
            return first, last
    written = plain(value)
    if written is None:
        return None, None
    parts = _DASH.split(written.partition(",")[0])
    return parts[0].strip() or None, (parts[-1].strip() or None) if len(parts) > 1 else None


def abstract_from(index: object) -> str | None:
    """The text of an inverted index, `{"InvertedIndex": {word: [positions]}}`, whose positions may have gaps."""
    words = index.get("InvertedIndex", index) if isinstance(index, dict) else None
    if not isinstance(words, dict) or not set(map(type, words.values())) <= {list}:
        raise BadRecord("bad_abstract")
    try:  # As a rule each place is a number, and holds one word.
        at = {place: word for word, places in words.items() for place in places}
        if len(at) == sum(map(len, words.values())) and type(sum(at)) is int:
            return text(" ".join([at[place] for place in sorted(at)]))
    except TypeError:
        pass
    placed = [(n, word) for word, places in words.items() for n in map(integer, places) if n is not None]
    return text(" ".join(word for _, word in sorted(placed)))
