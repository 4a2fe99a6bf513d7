"""Split a journal's name as library catalogues write it: `Title : subtitle = Parallel title (Place) / Publisher`.

The *main title* is the title without any of the other parts.
"""

import re
from typing import NamedTuple

from oag.etl.link.spelling import is_acronym, is_acronym_of, synonym_map, word_set
from oag.etl.link.venues.editions import MEETING_WORD
from oag.etl.link.venues.translations import split_translations
from oag.etl.normalize.folding import fold

_MEDIUM = re.compile(r"\W*\b(?:(?:electronic|online|print) (?:edition|version)\)?|(?<=\()(?:online|print)\))$", re.I)
_BRACKET = re.compile(r"\s*\(([^()]*)\)\.?$")
_PLACE_LAST = re.compile(
    r"(?P<title>.+ (?:of|and) .+(?<! of)(?<! in)(?<! and)(?<! the)(?= )|.+ .+(?=-))[ -]"
    r"(?P<place>china|india|japan|korea|poland|uk|us|usa|london|oxford|tokyo|berlin|stuttgart|paris|moscow|new york)",
    re.IGNORECASE,
)
"""Web of Science's form, `Journal of Physiology-London`, with its most common places. Some sources drop the hyphen."""
_NOT_A_PLACE = re.compile(
    r"\b(?:ed|edi[tzc]\w+|version|series|ser|section|part|volume|vol|suppl\w*|sciences?|english|letters|reviews?|research)\b"
)
_SUBTITLE = re.compile(r"\s*(?::|;|\s[-–—]\s|—)\s*")
_DESCRIPTION = re.compile(
    r"\W+(?:(?:(?:the|an) )?official (?:journal|publication|organ)\b.*"
    r"|an? (?:international|interdisciplinary|multidisciplinary|quarterly) (?:\w+ )?journal\b.*|asce"
    r"|(?<!part )(?<!section )(?<!series )a journal (?:of|for|on) .*)$",
    re.IGNORECASE,
)
"""A subtitle that only describes the journal, such as `official journal of the Map Society`."""
_PERIODICAL_TYPE = re.compile(r"\b(?:journal|publication|magazine|bulletin|organ|quarterly|newsletter|periodical)\b")
_SERIES_LETTER = re.compile(
    r"(.+?(?:\b(?:part|section|series|ser\.?) [a-z]\b|(?<! of)(?<! in)(?<! on) (?:[a-h]|ii|iii)(?=[:,]| - )"
    r"|: [a-h](?=\. )|(?<=\w{3})(?<! and) (?:[b-df-h](?= )|[a-d](?=-))))\W+\w{3}.*",
    re.IGNORECASE,
)
"""A title that ends in a series letter, and the subtitle after it: `Physica C: Superconductivity`."""
_INSTITUTION = re.compile(r"\b(?:university|college|institute)\b", re.IGNORECASE)
_SUBJECT = (
    r"natur(?:al|e)|social|philosophy|humanities|medical|agricultural|health|science (?:and|&) technology"
    r"|(?:med|nat|soc)\.? sci"
    r"|(?:education(?:al)?|engineering) sciences?"
)
_SECTION = re.compile(
    r"\s*\((?P<bracketed>[^()]+)\)$|(?:^|(?<=journal)) (?!of|for|journal)(?P<edition>.+ edition|edition of .+)$"
    r"|(?<! of)(?<! and)(?<! for)(?<! &)\W+"
    rf"(?P<subject>(?:{_SUBJECT})(?:\W+(?:{_SUBJECT}|and|sciences?|ed\w+on|ed|volume))*)\.?$",
    re.IGNORECASE,
)
"""The section that follows the university in its journal's name: in brackets, as an edition, or as a bare subject."""
_REGIONAL = re.compile(
    r"\W+((?:(?:american|british|european|asian-pacific)(?: and | & )?)+) (?:volume|vol\.?)\)?$", re.I
)
_SECTION_FIRST = re.compile(r"(\w+(?: \w+){1,2})\W+(journal of .*\buniversity\b[\w ]*)", re.IGNORECASE)
"""`Natural Science Journal of X University`"""
_SAME_SUBJECT = synonym_map("natural nature nat; medical medicine med; social soc; educational education")
_NO_SUBJECT = word_set("science sciences sci edition ed version volume and of the")


class TitleParts(NamedTuple):
    """The parts of a journal's name."""

    titles: tuple[str, ...]
    """The main title, and then its translations. Each names the whole venue."""
    heading: str | None = None
    """The text before a subtitle that may name a separate section: `Journal of Maps - Coasts and Islands`."""
    place: str | None = None
    """The town that a catalogue adds to distinguish journals with the same title."""


def split_title(name: str) -> TitleParts:
    """Take a name apart, dropping its medium (`Online`), its publisher and any subtitle that only describes it."""
    name, place = _split_place(_MEDIUM.sub("", name) or name)
    first, *others = split_translations(remove_publisher(name))
    main, heading = _split_subtitle(first)
    return TitleParts((main, *(_split_subtitle(other)[0] for other in others)), heading, place)


def remove_publisher(name: str) -> str:
    """Remove the publisher from `Map Letters / Map Society` or `Journal of the Map Society. Map Society`.

    A title of one word keeps it, because `Papers / Map Society` would mean nothing without.
    """
    title = name.partition(" / ")[0]
    if " " not in title:
        return name
    start, _, body = title.rpartition(". ")
    return start if start and " " in body and f" {fold(body)} " in f" {fold(start)} " else title


def _split_place(name: str) -> tuple[str, str | None]:
    """Split `Lancet (London, England)` into its title and town. A university's journal has a section there instead."""
    if (last := _PLACE_LAST.fullmatch(name)) and not (MEETING_WORD.search(name) or _INSTITUTION.search(name)):
        return last["title"], fold(last["place"])
    bracket = _BRACKET.search(name)
    if not bracket or not bracket.start() or MEETING_WORD.search(name):
        return name, None
    title, inner = name[: bracket.start()], bracket[1]
    is_place = re.match(r"[A-Z][a-z.]|\d{4}", inner) and not _NOT_A_PLACE.search(fold(inner))
    if not is_place or ("," not in inner and (_INSTITUTION.search(title) or is_acronym(title))):
        return name, None
    return title, fold(re.split(r"[,:\d]", inner)[0]) or None


def _split_subtitle(title: str) -> tuple[str, str | None]:
    """Return a venue's title without a merely descriptive subtitle, and the text before any other long subtitle.

    The second value, or None, is `TitleParts.heading`: `Journal of Maps` in `Journal of Maps - Coasts and Islands`.
    """
    title = _DESCRIPTION.sub("", title) or title
    main, *rest = _SUBTITLE.split(title, maxsplit=1)
    if MEETING_WORD.search(title):
        named = [part for part in (main, *rest) if MEETING_WORD.search(part) and len(part.split()) > 3]
        return named[0] if named else title, None
    if lettered := _SERIES_LETTER.fullmatch(title):
        return lettered[1], None
    if not rest or not main:
        return title, None
    words, subtitle = fold(main).split(), fold(rest[0])
    is_initialism = is_acronym(rest[0]) and is_acronym_of(subtitle, words)
    length = len(subtitle.split())
    is_description = bool(_PERIODICAL_TYPE.search(subtitle)) and len(words) + length > 4
    if is_description or is_initialism or (" : " in title and len(words) > 1):
        return main, None
    # A few words after a colon mostly name a separate journal. After a dash they name the theme of an issue.
    return title, main if len(words) > 2 and length > (5 if ":" in title else 2) else None


def split_section(name: str) -> tuple[str, frozenset[str]]:
    """Split `Journal of X University (Social Science Edition)` into its title and the subjects of its *section*.

    Sources often leave the section off. A journal's `American Volume` counts as a section too.
    """
    if regional := _REGIONAL.search(name):
        return name[: regional.start()], frozenset(fold(regional[1]).split()) - _NO_SUBJECT
    institution = _INSTITUTION.search(name)
    if institution and (match := _SECTION.search(name[institution.end() :])):
        rest = name[: institution.end() + match.start()]
        subjects = match["bracketed"] or match["edition"] or match["subject"]
    elif first := _SECTION_FIRST.fullmatch(name):
        subjects, rest = first.groups()
    else:
        return name, frozenset()
    section = frozenset(_SAME_SUBJECT.get(word, word) for word in fold(subjects).split() if word not in _NO_SUBJECT)
    if section == {"technology"}:  # `Science and Technology` is another translation of `Natural Science Edition`.
        section = frozenset({"natural"})
    return rest if section else name, section
