"""The values of a record, from however a source spells them. What is absent or meaningless becomes None."""

import datetime
import html
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from graph.schema import DOI_PATTERN, YEARS

_ABSENT = frozenset({"", "null", "NULL", "Null", "None", "NaN", "N/A", "n/a", "\\N"})
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>]+))*\s*/?>"""
# Only known tags are markup: `a < b` and `List<T>` are text.
_BLOCK_TAG = re.compile(rf"</?(?:jats:)?(?:p|br|div|li|ul|ol|h[1-6]|sec|title|abstract){_ATTRIBUTES}", re.IGNORECASE)
_INLINE_TAG = re.compile(
    r"</?(?:(?:jats|mml):[\w-]+|[abiu]|em|strong|su[bp]|inf|tt|scp?|span|font|small|italic|bold|underline|monospace"
    rf"|math|m(?:i|o|n|row|sub|sup|text)|tex|tex-math|formula|inline-formula|uri|ext-link|xref){_ATTRIBUTES}",
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"#(?:TAB|R|N)#")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\ufeff\ud800-\udfff]")
_EMAIL = re.compile(
    r"(?i:(?:e-?mail(?: address)?|electronic address)\s*:?\s*)?(?:\{[^{}@]{1,200}\}|(?<![\w.+-])[\w.+-]{1,64})"
    r"@(?:[A-Za-z0-9-]{1,63}\.){1,6}(?:[a-z]{2,12}|[A-Z]{2,12}|Com|Org|Net|Edu)\b"
)
_DOI = re.compile(r"(?<![0-9])10\.[0-9]{4,9}(?:\.[0-9]+)*/\S+")
_DOI_HOST = re.compile(r"https?://(?:[a-z]+\.)?doi\.(?:org|acm\.org|ieeecomputersociety\.org)/", re.IGNORECASE)
_ARXIV = re.compile(
    r"(?:arxiv\.org/(?:abs|pdf)/|10\.48550/arxiv\.|^abs/)(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})", re.IGNORECASE
)
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_ISO_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)")
_NAMED_MONTH = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


class BadRecord(Exception):
    """The record is set aside. The message is the reason, in the form `missing_id`."""


def plain(value: object) -> str | None:
    """A scalar as trimmed text. 12.0 is 12, as a tool that read ids as numbers writes them."""
    if value is None:
        return None
    if isinstance(value, bool | list | dict):
        raise BadRecord("wrong_type")
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    stripped = str(value).strip()
    if not stripped.isprintable():
        stripped = _INVISIBLE.sub("", stripped)
    return None if stripped in _ABSENT else stripped


def text(value: object) -> str | None:
    """Prose without markup, entities, MAG's escapes or e-mail addresses."""
    result = plain(value)
    if result is None:
        return None
    for _ in range(2):  # Publishers escape what was escaped already.
        if "&" in result:
            result = _ENTITY.sub(lambda entity: html.unescape(entity[0]), result)
    if "<" in result:
        result = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", result)).replace("<>", "").replace("<ETX></ETX>", "")
    if "#" in result:
        result = _ESCAPE.sub(" ", result)
    if not result.isascii():
        result = unicodedata.normalize("NFC", _INVISIBLE.sub("", result))
    return " ".join(without_emails(result).split()) or None


def name(value: object) -> str | None:
    """The name of a person or an institution, without the separators left over from a list."""
    cleaned = (text(value) or "").replace("()", "").replace("<>", "").strip(" ,;|")
    return cleaned if any(map(str.isalpha, cleaned)) else None


def without_emails(value: str) -> str:
    return _EMAIL.sub("", value) if "@" in value else value


def integer(value: object) -> int | None:
    """A count. Sources write -1 for an unknown one."""
    match = re.fullmatch(r"([0-9]{1,18})(?:\.0+)?", (plain(value) or "").replace(",", ""))
    return int(match[1]) if match else None


def score(value: object) -> float | None:
    try:
        number = float((plain(value) or "").replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else None


def year(value: object) -> int | None:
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
    written = plain(value) or ""
    if "%" in written:
        written = unquote(written)
    match = _DOI.search(re.sub(r"[{}\\]", "", _ENTITY.sub(lambda entity: html.unescape(entity[0]), written)))
    found = match[0].lower().rstrip(".,;") if match else ""
    return found if re.fullmatch(DOI_PATTERN, found) else None


def doi_among(urls: Iterable[str]) -> str | None:
    """The first DOI among links to a resolver. A registered one comes before ACM's 10.5555 numbers."""
    found = [one for url in urls if _DOI_HOST.match(url) and (one := doi(url))]
    return min(found, key=lambda one: one.startswith("10.5555/"), default=None)


def arxiv_id(candidates: Iterable[str | None]) -> str | None:
    return next((match[1].lower() for one in candidates if one and (match := _ARXIV.search(one))), None)


def orcid(value: object) -> str | None:
    match = re.search(r"(\d{4})-?(\d{4})-?(\d{4})-?(\d{3}[\dX])", (plain(value) or "").upper(), re.ASCII)
    return "-".join(match.groups()) if match else None


def issn(value: object) -> str | None:
    match = re.search(r"\b(\d{4})-?(\d{3}[\dX])\b", (plain(value) or "").upper(), re.ASCII)
    return "-".join(match.groups()) if match and match[1] + match[2] != "00000000" else None


def pages(value: object) -> tuple[str | None, str | None]:
    parts = re.split(r"\s*[-–—]+\s*", (plain(value) or "").split(",")[0])
    return parts[0] or None, (parts[-1] or None) if len(parts) > 1 else None


def abstract_from(index: object) -> str | None:
    """The text of an inverted index, `{"InvertedIndex": {word: [positions]}}`, whose positions may have gaps."""
    words = index.get("InvertedIndex", index) if isinstance(index, dict) else None
    if not isinstance(words, dict) or not all(isinstance(places, list) for places in words.values()):
        raise BadRecord("bad_abstract")
    placed = [(place, word) for word, places in words.items() for place in places if isinstance(place, int)]
    return text(" ".join(word for _, word in sorted(placed)))
