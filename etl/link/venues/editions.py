"""A venue's printed name without its edition, volume and year: the name of the series."""

import re
from functools import lru_cache

from oag.etl.link.institutions.parsing.spelling import is_acronym

LONGEST_NAME = 500
"""A longer text is no name, and some patterns would take quadratic time on it."""
MEETING_WORD = re.compile(
    r"\b(?:conf|conferences?|symp|symposium|workshops?|congress|meeting)\b(?! series)", re.IGNORECASE
)
PERIODICAL_WORD = re.compile(r"\b(?:journal|transactions|j(?=[. ]|$)|trans(?=[. ]))\b", re.IGNORECASE)
MAIN_VOLUME = re.compile(
    r"(?:companion volume\W+)?\b(?:(?:long and short|long|short|technical|regular|full) papers"
    r"|(?:proceedings of the )?main conference)\b",
    re.IGNORECASE,
)
"""The parts into which the proceedings of a main conference are divided."""
_YEAR = r"(?:19|20)\d\d"
_ACRONYMS = r"[A-Z][A-Za-z&]{1,14}(?:[ /-][A-Z][A-Za-z]*[A-Z])?"
_DATE = rf"(?:[ -]?{_YEAR}| ?['’] ?\d\d|-[09]\d)\b"
_REMARK = re.compile(
    r"(?<=.{3})\W\s*\b(?:special (?:issue|section)|formerly)\b.*|\(cat\.? ?no.*?\)|\(\d+\)"
    r"|\b(?:vol\.?|volume) ?(?:\d+|[IVX]+)\b:?",
    re.IGNORECASE,
)
_INVERTED = re.compile(r"(.+), ([^,.]*\b(?:IEEE|IET|Conference|Symposium|Workshop|Congress)\b[^,.]* on|IEEE|IET)\.?")
"""IEEE's order: `Image Processing, IEEE Transactions on`."""
_INVERTED_EDITION = re.compile(
    rf"(.+?), {_YEAR}\b(?:.*\.,?)? ([^,.]*\b(?:Conference|Symposium|Workshop|Congress))(?: on)?"
)
"""`Map Drawing, 2006. MD 2006. 5th IEEE Symposium on`"""
_ACRONYM_FIRST = re.compile(rf"(?:Proceedings of )?({_ACRONYMS}){_DATE}(?:, the| -|[:,.])? (.{{20,}})")
"""`COLING 2014, the 25th Conference on …`"""
_ACRONYM_LAST = re.compile(rf"(?:\(|[,.] )({_ACRONYMS}){_DATE}(?:\)|\.?$)")
"""`… (Coling 2008)` and `…, ICIE 2009`"""
_DATED_WORD = re.compile(rf"^(?:Proceedings of (?:the )?)?([A-Z][a-z]{{2,9}})(?= {_YEAR}:)")
_ACRONYM_LEFT = re.compile(rf"({_ACRONYMS})\), {_YEAR}\b")
"""`ICM), 2010 IEEE International Conference`, which lost its start."""
_BOOK_TITLE = re.compile(r"(.+?)(?: -|:) (Proceedings of .+)")
_PROCEEDINGS_FIRST = re.compile(
    r"^(?:the |conference )?proc(?:eedings?|\.)?(?: of| -|[.:,])?(?: the)? "
    r"|^(?:conference record|technical digest) of ",
    re.IGNORECASE,
)
_PROCEEDINGS = re.compile(r"(?:[,.:]| -)? (?:(?<=, )conference )?proceedings(?: of(?: the)?)?\b", re.IGNORECASE)
_PROCEEDINGS_LAST = re.compile(r"(?<!Conference)(?<!Symposium),? Proceedings(?=$|, [A-Z]+$| \()")
"""`AIP Conference Proceedings` is a periodical, and keeps the word."""
_ORDINAL = re.compile(
    r"\b(?:the )?(?:\d+(?:st|nd|rd|th)|(?:(?:twenty|thirty|forty|fifty|sixty)[ -]?)?"
    r"(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth)|tenth|eleventh|twelfth|[a-z]+teenth|[a-z]+tieth)"
    r"\b(?![ -](?:century|language|order|generation)\b)",
    re.IGNORECASE,
)
_SECOND_MEETING = re.compile(r" and the \d+(?:st|nd|rd|th) [^:]*", re.IGNORECASE)
_ANY_DATE = re.compile(rf"(?:\b[Tt]he)?(?<! :)[ -]?(?<!\d)(?<! : ){_YEAR}\b| ?['’] ?\d\d\b|(?<=[A-Z]{{3}})[ -][09]\d\b")
_REPEATED = re.compile(r"\b(\w{4,}(?: \w{4,}){1,3})\W{1,3}\1\b", re.IGNORECASE)
"""`Map Research/Map Research Reviews`"""
_NUMBER = re.compile(r"(?<=[a-z]{4}) [1-4]\d$|(?<=[A-Za-z])-\d\d?(?=\)$)|, Part [IVX]+$")


@lru_cache(maxsize=100_000)
def series_name(printed: str) -> str:
    """`Proceedings of the 12th Conference on Maps (Volume 2: Short Papers)` gives `Conference on Maps`.

    Ordinals are removed only from the names of meetings, so `First Monday` stays whole. A joint meeting is named for
    the first of its series.
    """
    if len(printed) > LONGEST_NAME:
        return printed[:LONGEST_NAME]
    if left := _ACRONYM_LEFT.match(printed):
        return left[1]
    text = _in_order(_REPEATED.sub(r"\1", _tidy(_REMARK.sub(" ", printed))))
    is_meeting = bool(MEETING_WORD.search(text))
    if PERIODICAL_WORD.search(text) and not is_meeting:
        return text
    text = _tidy(MAIN_VOLUME.sub(" ", text))
    is_edition = bool(_ANY_DATE.search(text) or _ORDINAL.search(text))
    if is_edition and (book := _BOOK_TITLE.fullmatch(text)):
        text = max(book.groups(), key=lambda part: len(part) * (1 + bool(MEETING_WORD.search(part))))
    text = _with_acronym_last(re.sub(r"(?:,| -) Proceedings$", "", text)) if is_edition else text
    if is_meeting or (is_edition and _PROCEEDINGS_FIRST.match(printed)):
        text = _PROCEEDINGS_FIRST.sub("", _SECOND_MEETING.sub("", text))
        text = _ORDINAL.sub(" ", _PROCEEDINGS.sub("", text) if is_edition else _PROCEEDINGS_LAST.sub("", text))
    text = _NUMBER.sub("", _tidy(_ANY_DATE.sub("", text)))
    text = re.sub(r", ([A-Z]{3,10})$", r" (\1)", text) if is_meeting else text
    return text if any(map(str.isalpha, text)) else printed


def _in_order(text: str) -> str:
    if (found := _INVERTED_EDITION.fullmatch(text)) and not MEETING_WORD.search(found[1]):
        return f"{found[2]} on {found[1].removesuffix(' Proceedings')}"
    found = _INVERTED.fullmatch(text)
    return f"{found[2]} {found[1]}" if found else text


def _with_acronym_last(text: str) -> str:
    """Put a dated acronym in brackets after the name. Its year shows that `Coling 2008` is an acronym too."""
    found = _ACRONYM_FIRST.fullmatch(text)
    if found and is_acronym(acronym := found[1].removeprefix("IEEE ").split()[0]) and acronym not in ("IEEE", "ACM"):
        name, colon, rest = _PROCEEDINGS_FIRST.sub("", found[2]).partition(": ")
        if re.search(r"\w (?:conference|symposium|congress)\b|\bworkshop on\b", name, re.IGNORECASE):
            text = name + f" ({acronym})" * (acronym not in name) + colon + rest
    text = _ACRONYM_LAST.sub(lambda last: f" ({last[1] if is_acronym(last[1]) else last[1].upper()})", text)
    return _DATED_WORD.sub(lambda word: word[1].upper(), text)


def _tidy(text: str) -> str:
    """Remove the empty brackets and the separators that removing words leaves behind."""
    text = " ".join(re.sub(r"\([\s,:;-]*\)", " ", text).split())
    text = re.sub(r"(?<=\() | (?=[,;)]|\. )|,(?= [,.:(])", "", text)
    return re.sub(r"^[\s,.:;/–—-]+|(?:[\s,:;/–—(-]|(?<=[\s,])\.)+$", "", text)
