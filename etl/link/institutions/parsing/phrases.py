"""Cut an affiliation into phrases, and tell for each how likely it is to be an institution's name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import LEGAL_FORMS, UNITS
from oag.etl.link.institutions.parsing.places import Address, is_place, trailing_address
from oag.etl.link.institutions.parsing.punctuation import pieces, with_prefixes_expanded
from oag.etl.link.institutions.parsing.spelling import PARTICLES, is_acronym, spells, squeezed, word_set
from oag.etl.link.institutions.parsing.words import PARTS, Word, words_of

FOOTNOTE = re.compile(
    r"^[\W\d_]*\d(?=[A-Z][a-z]|\s+[A-Z])|^\W*(?i:(?:and |from |(?:also |now |currently )?(?:with|at) )+(?:the )?)"
    r"|(?<=[a-z]{3})\d$"
)
ELISION = re.compile(r"\b([dDlL]|dell)['’](?=\w)")
WHOLES = re.compile(
    r"\b(university|polytechnic|hochschule|academy|institute (of )?(science and )?technology$|institute of technology"
    r"|national (\w+ )?laboratory$|max planck institute|medical college|college of medicine$"
    r"|imperial college|college london)"
)
HEADS = word_set("university academy institute hospital college foundation museum clinic")
LONGEST_NAME = 16
_IS_COMMON = attrgetter("common")


class Rank(IntEnum):
    PLACE = 0
    UNIT = 1
    COMMON = 2
    """An institute with a name that many bear, like "Institute of Physics"."""
    UNKNOWN = 3
    CENTRE = 4
    ACRONYM = 5
    BODY = 6
    SURE = 7


@dataclass(frozen=True, slots=True)
class Phrase:
    rank: Rank
    words: tuple[Word, ...] = ()
    name: str = ""
    address: Address = ()
    kind: str | None = None
    acronym: str | None = None
    suffix: Address = ()
    """A city that ends the name, as in "Imperial College London". It is no address, so it tells no country."""

    @property
    def common(self) -> bool:
        return all(map(_IS_COMMON, self.words))

    def has(self, usual: str) -> bool:
        return usual in [word.usual for word in self.words]


def phrases(text: str) -> list[Phrase]:
    found: list[Phrase] = []
    text = with_prefixes_expanded(text.strip().rstrip("."))
    for piece in pieces(text):
        last = found[-1] if found else None
        if last and last.words and is_acronym(piece) and len(piece) > 2 and f"({piece})" in text:
            # A centre's acronym may be that of its name in another language: "German Aerospace Center (DLR)".
            is_translated = last.rank == Rank.CENTRE and last.words[-1].usual == "center" and _is_unknown(piece)
            if is_translated or spells(squeezed(piece), [word.folded for word in last.words]):
                found[-1] = replace(last, acronym=squeezed(piece))
                continue
        elif _is_legal_form(piece):
            found[-1:] = [_as_company(last, piece)] if last else []
            continue
        found += _read(piece)
    return found


def _as_company(name: Phrase, legal_form: str) -> Phrase:
    """A name of common words is told from a department's by its legal form, so it keeps that."""
    if not name.words or name.words[0].usual in UNITS:
        return name
    if not name.common:
        return replace(name, rank=Rank.SURE)
    return replace(
        name, rank=Rank.SURE, words=name.words + words_of(legal_form), name=f"{name.name} {legal_form.rstrip('.')}"
    )


def _is_unknown(acronym: str) -> bool:
    return [phrase.rank for phrase in _read(acronym)] == [Rank.ACRONYM]


def _is_legal_form(piece: str) -> bool:
    words = words_of(piece)
    return bool(words) and all(word.usual in LEGAL_FORMS for word in words) and not is_place(piece)


@lru_cache(maxsize=100_000)
def _read(piece: str) -> tuple[Phrase, ...]:
    words = words_of(piece)
    start, address = _address(words)
    if start == 0:
        return (Phrase(Rank.PLACE, address=address),)
    if (bare := ELISION.sub("", FOOTNOTE.sub("", piece))) != piece:
        words = words_of(bare)
    if _usual(_trim(words)) in lexicon.NAMES:
        return _classify(words)
    for at, word in enumerate(words[1:-2], 1):  # "…, The Netherlands and Aalborg University"
        if (
            word.usual == "and"
            and (before := _address(words[:at]))[0] == 0
            and before[1][-1:]
            and before[1][-1].country
        ):
            return (Phrase(Rank.PLACE, address=before[1]), *_read(_printed(words[at + 1 :])))
    joined = _joined_by_and(words)
    found = (phrase for side in joined for name in _names(side) for phrase in _classify(name))
    return tuple(replace(one, rank=Rank.SURE) if len(joined) > 1 and one.rank == Rank.BODY else one for one in found)


def _joined_by_and(words: tuple[Word, ...]) -> list[tuple[Word, ...]]:
    """Part two whole names: "Institut Pasteur & Sorbonne University", but not "Brigham and Women's Hospital"."""

    def is_whole(side: tuple[Word, ...]) -> bool:
        if side[0].usual in lexicon.BRANDS or _usual(side) in lexicon.NAMES:
            return True
        has_sort = any(word.usual in HEADS for word in side) and side[0].usual not in UNITS | {"school", "college"}
        return has_sort and not all(map(_IS_COMMON, side))

    for at in range(1, len(words) - 1):
        if words[at].usual != "and" or not is_whole(words[:at]):
            continue
        if is_whole(words[at + 1 :]) or (words[at - 1].usual == "university" and not words[at + 1].common):
            ends_name = words[at - 1].usual in HEADS or not words[at - 1].common or words[0].usual in lexicon.BRANDS
            begins_name = words[at + 1].usual in HEADS | {"the"} or not words[at + 1].common
            following = tuple(takewhile(lambda word: word.usual != "and", words[at + 1 :]))
            is_named = bool(following) and not following[0].common and is_whole(following)
            if (is_named or (ends_name and begins_name)) and min(
                len(words[at - 1].folded), len(words[at + 1].folded)
            ) > 1:
                return [words[:at], *_joined_by_and(words[at + 1 :])]
    return [words]


def _address(words: Sequence[Word], keep: int = 0) -> tuple[int, Address]:
    return trailing_address([word.folded for word in words], [word.printed.isupper() for word in words], keep)


def _usual(words: Sequence[Word]) -> str:
    return " ".join([word.usual for word in words])


def _names(words: tuple[Word, ...]) -> Iterator[tuple[Word, ...]]:
    """Part what no comma parts: "Dept. of Physics Yale University and Brown University School of Law"."""
    usual = [word.usual for word in words]
    head = next((at for at, word in enumerate(usual) if word in ("university", "academy")), None)
    if head is None and "technology" in usual:
        head = next((at for at in range(len(usual)) if usual[at : at + 3] == ["institute", "of", "technology"]), None)
    if head is None:
        yield words
        return
    start = max((at + 1 for at in range(head) if usual[at] in PARTS), default=0)
    if start:
        while start < head and words[start].common and usual[start] not in lexicon.QUALIFIERS:
            start += 1
    elif usual[max(head - 2, 0) : head] in (["and", "the"], ["at", "the"]) or usual[head - 1 : head] == ["and"]:
        start = head
    elif usual[head] == "university" and usual[head + 1 : head + 2] != ["of"]:
        start = _after_unit(words[:head])
    start = max((at for at in range(start + 2, head) if _follows_subject(words, at)), default=start)
    end = next((at for at in range(head + 1, len(usual)) if _ends_name(usual, head, at)), len(usual))
    if end < len(usual) and usual[end] in lexicon.BODIES and usual[end + 1 : end + 2] != ["of"]:
        # The subject is the unit's: "University of Michigan Robotics Institute".
        end = max((at + 1 for at in range(head + 1, end) if not words[at].common), default=end)
    if head > start and words[head].folded == "university" and _is_subject(words[head + 1 : end]):
        end = head + 1  # "Carnegie Mellon University Robotics"
    if end < len(usual) and usual[end] == "university":
        end = max((at for at in range(head + 1, end) if usual[at] == "and"), default=len(usual))
    elif "hospital" in usual[end:] and usual[end:].index("hospital") < 4:
        if not all(word.common for word in words[start:end]):
            yield words[start:end]
        yield words
        return
    if start:
        yield words[:start]
    yield words[start:end]
    if end < len(usual):
        rest = words[end:]
        yield from _names(rest) if "university" in usual[end:] else [(Word("", "unit", "unit", False, True), *rest)]


def _follows_subject(words: Sequence[Word], at: int) -> bool:
    """Whether a name begins here after a unit's subject, as in "Fine Mechanics Chinese Academy"."""
    return not words[at].common and words[at - 1].common and bool(lexicon.SUBJECTS.match(words[at - 1].usual))


def _is_subject(words: Sequence[Word]) -> bool:
    return bool(words) and words[0].usual not in PARTICLES and all(map(_IS_COMMON, words))


def _after_unit(words: Sequence[Word]) -> int:
    """Where the name begins in "HCI at Heidelberg" or "Thoracic Surgery Nagoya", which "University" follows."""
    if len(words) > 1 and lexicon.SUBJECTS.match(words[-2].usual) and is_place(words[-1].folded):
        return len(words) - 1
    named = (at for at in range(2, len(words)) if words[at - 1].usual in ("at", "of") and not words[at].common)
    return max(named, default=0)


def _ends_name(usual: list[str], head: int, at: int) -> bool:
    if usual[at] == "college" and at == head + 1 and head == 0:
        return False  # University College Dublin
    school = usual[at] in ("medical", "graduate", "business", "law", "key") and PARTS & set(usual[at + 1 : at + 2])
    return (
        usual[at] in PARTS or usual[at] == "university" or bool(school) or (usual[at].isdigit() and len(usual[at]) > 2)
    )


def _trim(words: Sequence[Word]) -> tuple[Word, ...]:
    telling = [at for at, word in enumerate(words) if word.usual not in PARTICLES]
    return tuple(words[telling[0] : telling[-1] + 1]) if telling else ()


def _without_address(words: tuple[Word, ...]) -> tuple[tuple[Word, ...], Address]:
    """Take off a closing address, unless the name would be incomplete without it."""
    keep = next((at + 1 for at, word in enumerate(words) if not word.common), len(words))
    while keep < len(words):
        start, address = _address(words, keep)
        if start == len(words) or not address:
            break
        whole = not gazetteer().has(f"{words[start - 1].folded} {words[start].folded}")  # Not "British" of Columbia.
        # In "Queen Mary", "CHU Lille" and "Element AI", the last word is part of the name.
        is_name = len(address) == 1 and (address[0].is_code or (start == 1 and words[0].usual not in lexicon.NAMES))
        if whole and not is_name and words[start - 1].usual not in PARTICLES - {"at", "in"}:
            return _trim(words[:start]), address
        keep = start + 1
    return words, ()


def _classify(words: tuple[Word, ...]) -> tuple[Phrase, ...]:
    words = _trim(words)
    if not words:
        return ()
    usual = _usual(words)
    if words[0].usual in lexicon.BRANDS and not WHOLES.search(usual):
        return (_brand(words),)
    known, printed = lexicon.NAMES.get(usual), words
    words, address = (words, ()) if known else _without_address(words)
    is_suffix = len(address) == 1 and not address[0].country and not any(word.folded.isdigit() for word in printed)
    address, suffix = ((), address) if is_suffix else (address, ())
    if known := known or lexicon.NAMES.get(_usual(words)):
        name, _, city = known.partition(", ")
        short = _printed(words) if len(words) == 1 else None
        return (Phrase(Rank.SURE, words_of(name), name, address, None, short, _address(words_of(city))[1] or suffix),)
    company = len(words) > 1 and words[-1].usual in LEGAL_FORMS
    while len(words) > 1 and (words[-1].usual in LEGAL_FORMS or words[-1].usual == "and"):
        words = words[:-1]
    name = _printed(printed if suffix else words)
    usual = _usual(words)
    kind = "hospital" if "hospital" in usual else "university" if "university" in usual else None
    phrase = Phrase(Rank.SURE, words, name, address, kind, suffix=suffix)
    rank = Rank.SURE if company and not phrase.common else _rank(phrase, usual)
    if rank == Rank.PLACE:
        return (Phrase(rank, address=tuple(place for place in address if place.country)),)
    return (replace(phrase, rank=rank),)


def _printed(words: Sequence[Word]) -> str:
    name = " ".join("".join([word.printed for word in words]).strip(" -–—.&*'\"").split())
    return name if name[:1].isalpha() else re.sub(r"^\W+", "", name)


def _brand(words: tuple[Word, ...]) -> Phrase:
    """A brand's laboratories are the brand, in the place that ends their name: "Google Research Zurich"."""
    address = _address(words, 1)[1]
    name = lexicon.BRANDS[words[0].usual]
    if continent := next((at for at, word in enumerate(words[:3]) if word.usual in lexicon.CONTINENTS), None):
        name, address = f"{name} {_printed(words[1 : continent + 1])}", _address(words, continent + 1)[1]
    is_word = len(address) == 1 and address[0].is_code  # "Google AI"
    return Phrase(Rank.SURE, words_of(name), name, () if is_word else address, "brand")


def _rank(phrase: Phrase, usual: str) -> Rank:
    sorts = [word.usual for word in phrase.words if word.usual in PARTS]
    if len(phrase.words) > LONGEST_NAME + 16 * (not phrase.name.isascii()) or (sorts and sorts[0] in UNITS - {"group"}):
        return Rank.UNIT
    if not sorts and (lexicon.STREETS.search(last := phrase.words[-1].folded) or lexicon.NOTES.search(last)):
        return Rank.PLACE
    if phrase.kind == "hospital" or (WHOLES.search(usual) and not usual.endswith("college of medicine")):
        lone = len(phrase.words) == 1 and phrase.kind != "hospital"
        return Rank.UNIT if lone or (phrase.common and "college" in sorts) else Rank.SURE
    if phrase.common:
        return Rank.COMMON if "institute" in sorts and len(phrase.words) > 1 else Rank.UNIT
    if sorts:
        leads = phrase.words[0].usual in ("school", "college", "laboratory", "group") or "key laboratory" in usual
        return Rank.UNIT if leads else Rank.CENTRE if sorts[-1] in ("center", "laboratory", "group") else Rank.BODY
    if lexicon.STREETS.search(usual) or lexicon.NOTES.search(usual) or re.search(r"\b\d|\d\b", usual) or len(usual) < 3:
        return Rank.PLACE
    return Rank.ACRONYM if is_acronym(phrase.name) else Rank.UNKNOWN
