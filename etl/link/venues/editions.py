"""Reduce a venue's raw name to the name of its series, by removing the edition, volume and year."""

import re
from functools import lru_cache

from oag.etl.link.spelling import is_acronym

MAX_NAME_CHARS = 500
"""A longer text is not a name, and some of the patterns would take quadratic time on it."""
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
"""The year after an acronym: ` 2009`, `'09` or `-09`."""
_REMARK = re.compile(
    r"(?<=.{3})\W\s*\b(?:special (?:issue|section)|formerly)\b.*|\(cat\.? ?no.*?\)|\(\d+\)"
    r"|\b(?:vol\.?|volume) ?(?:\d+|[IVX]+)\b:?",
    re.IGNORECASE,
)
"""Text that is no part of the series' name: a special issue, a former name, a catalogue number or a volume."""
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
"""`Coling 2008: …`, where the year shows that the word is an acronym."""
_TRUNCATED_NAME = re.compile(rf"({_ACRONYMS})\), {_YEAR}\b")
"""`ICM), 2010 IEEE International Conference`: a name that has lost its start."""
_BOOK_TITLE = re.compile(r"(.+?)(?: -|:) (Proceedings of .+)")
"""`Map Drawing Today - Proceedings of the 5th Conference …`"""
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
"""A volume number at the end: `Advances in Map Systems 25`, `(ICM-12)` or `, Part II`."""


@lru_cache(maxsize=100_000)
def series_name(raw: str) -> str:
    """Return the series' name: `Conference on Maps` for `Proceedings of the 12th Conference on Maps (Volume 2)`.

    Ordinals are removed only from the names of meetings, so `First Monday` stays whole. A joint meeting is named after
    the first of its series.
    """
    if len(raw) > MAX_NAME_CHARS:
        return raw[:MAX_NAME_CHARS]
    if fragment := _TRUNCATED_NAME.match(raw):
        return fragment[1]
    text = _undo_inversion(_REPEATED.sub(r"\1", _tidy(_REMARK.sub(" ", raw))))
    is_meeting = bool(MEETING_WORD.search(text))
    if PERIODICAL_WORD.search(text) and not is_meeting:
        return text
    text = _tidy(MAIN_VOLUME.sub(" ", text))
    is_edition = bool(_ANY_DATE.search(text) or _ORDINAL.search(text))
    if is_edition:
        if book := _BOOK_TITLE.fullmatch(text):  # Take the longer half. A half that names a meeting counts double.
            text = max(book.groups(), key=lambda part: len(part) * (1 + bool(MEETING_WORD.search(part))))
        text = _move_acronym_last(re.sub(r"(?:,| -) Proceedings$", "", text))
    if is_meeting or (is_edition and _PROCEEDINGS_FIRST.match(raw)):
        text = _PROCEEDINGS_FIRST.sub("", _SECOND_MEETING.sub("", text))
        text = _ORDINAL.sub(" ", _PROCEEDINGS.sub("", text) if is_edition else _PROCEEDINGS_LAST.sub("", text))
    text = _NUMBER.sub("", _tidy(_ANY_DATE.sub("", text)))
    text = re.sub(r", ([A-Z]{3,10})$", r" (\1)", text) if is_meeting else text
    return text if any(map(str.isalpha, text)) else raw


def _undo_inversion(text: str) -> str:
    """Turn `Image Processing, IEEE Transactions on` into `IEEE Transactions on Image Processing`."""
    if (match := _INVERTED_EDITION.fullmatch(text)) and not MEETING_WORD.search(match[1]):
        return f"{match[2]} on {match[1].removesuffix(' Proceedings')}"
    return f"{match[2]} {match[1]}" if (match := _INVERTED.fullmatch(text)) else text


def _move_acronym_last(text: str) -> str:
    """Put an acronym that comes with a year into brackets after the name, as in `Symposium on Maps (MAPS)`.

    The year shows that even `Coling` is an acronym, so that is put into capitals.
    """
    match = _ACRONYM_FIRST.fullmatch(text)
    if match and is_acronym(acronym := match[1].removeprefix("IEEE ").split()[0]) and acronym not in ("IEEE", "ACM"):
        name, colon, rest = _PROCEEDINGS_FIRST.sub("", match[2]).partition(": ")
        if re.search(r"\w (?:conference|symposium|congress)\b|\bworkshop on\b", name, re.IGNORECASE):
            text = name + f" ({acronym})" * (acronym not in name) + colon + rest
    text = _ACRONYM_LAST.sub(lambda last: f" ({last[1] if is_acronym(last[1]) else last[1].upper()})", text)
    return _DATED_WORD.sub(lambda word: word[1].upper(), text)


def _tidy(text: str) -> str:
    """Remove the empty brackets and the separators that removing words leaves behind."""
    text = " ".join(re.sub(r"\([\s,:;-]*\)", " ", text).split())
    text = re.sub(r"(?<=\() | (?=[,;)]|\. )|,(?= [,.:(])", "", text)
    return re.sub(r"^[\s,.:;/–—-]+|(?:[\s,:;/–—(-]|(?<=[\s,])\.)+$", "", text)
