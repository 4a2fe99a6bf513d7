"""Split an affiliation into phrases, and rank each by how likely it is to be the name of a whole institution.

A *phrase* is one name or one address. Most segments between punctuation are one phrase, but a segment such as
"Dept. of Physics Yale University" is split further. The *head* of a name is its word "university" or "academy".
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.addresses import Address, is_address, split_address
from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import BRANDS, FULL_NAMES, LEGAL_FORMS, NOTES, STREETS, SUBJECTS, UNITS
from oag.etl.link.institutions.parsing.punctuation import expand_prefixes, split_segments
from oag.etl.link.institutions.parsing.words import PART_TYPES, Word, are_generic, norms, split_words
from oag.etl.link.spelling import PARTICLES, fold_unspaced, is_acronym, is_acronym_of, word_set

FOOTNOTE = re.compile(
    r"^[\W\d_]*\d(?=[A-Z][a-z]|\s+[A-Z])|^\W*(?i:(?:and |from |(?:also |now |currently )?(?:with|at) )+(?:the )?)"
    r"|(?<=[a-z]{3})\d$"
)
"""A footnote number before or after a name, or opening words such as "also with the"."""
ELISION = re.compile(r"\b([dDlL]|dell)['’](?=\w)")
"""An elided article, as in "l'Université"."""
WHOLE_INSTITUTION = re.compile(
    r"\b(university|polytechnic|hochschule|academy|institute (of )?(science and )?technology$|institute of technology"
    r"|national (\w+ )?laboratory$|max planck institute|medical college|college of medicine$"
    r"|imperial college|college london)"
)
"""Normalised words that show a name to be a whole institution and not a department."""
INSTITUTION_TYPES = word_set("university academy institute hospital college foundation museum clinic")
MAX_NAME_WORDS = 16
"""Doubled for other scripts, where each ideograph counts as a word."""
_UNIT_MARKER = Word("", "unit", "unit", is_truncated=False, is_generic=True)
"""An invisible word that is put before the rest of a segment, so that the rest ranks as a unit."""


class Rank(IntEnum):
    """How likely a phrase is to name a whole institution, from least to most."""

    PLACE = 0
    """An address, or a note that names nothing."""
    UNIT = 1
    """A department or a similar part."""
    GENERIC = 2
    """An institute with a generic name, like "Institute of Physics"."""
    UNKNOWN = 3
    """A distinctive name that gives no type of organisation."""
    CENTRE = 4
    """A centre, laboratory or group with a distinctive name."""
    ACRONYM = 5
    BODY = 6
    """An institute, foundation or the like with a distinctive name."""
    SURE = 7
    """A university, academy, hospital, company or well-known name."""


@dataclass(frozen=True, slots=True)
class Phrase:
    """A name with the address that ends it, or an address alone."""

    rank: Rank
    words: tuple[Word, ...] = ()
    name: str = ""
    address: Address = ()
    kind: str | None = None
    """`university`, `hospital` or `brand`."""
    acronym: str | None = None
    suffix: Address = ()
    """A city that ends the name, as in "Imperial College London". It is not an address, so it gives no country."""

    @property
    def is_generic(self) -> bool:
        """Whether its words only give a type of organisation or a field of work, as in "Institute of Physics"."""
        return are_generic(self.words)

    def has(self, norm: str) -> bool:
        """Whether any of its words has this normal form."""
        return norm in norms(self.words)


def split_phrases(text: str) -> list[Phrase]:
    """Split an affiliation into names and addresses, each ranked by how likely it is to be a whole institution.

    A bracketed acronym or a legal form is attached to the phrase before it.
    """
    phrases: list[Phrase] = []
    text = expand_prefixes(text.strip().rstrip("."))
    for segment in split_segments(text):
        last = phrases[-1] if phrases else None
        if last and last.words and is_acronym(segment) and len(segment) > 2 and f"({segment})" in text:
            if _is_acronym_for(segment, last):
                phrases[-1] = replace(last, acronym=fold_unspaced(segment))
                continue
        elif _is_legal_form(segment):
            phrases[-1:] = [_as_company(last, segment)] if last else []
            continue
        phrases += _parse_segment(segment)
    return phrases


def _is_acronym_for(acronym: str, phrase: Phrase) -> bool:
    """Whether an acronym stands for the phrase. A centre's may be foreign: "German Aerospace Center (DLR)"."""
    is_centre = phrase.rank == Rank.CENTRE and phrase.words[-1].norm == "center"
    is_foreign = is_centre and [parsed.rank for parsed in _parse_segment(acronym)] == [Rank.ACRONYM]
    return is_foreign or is_acronym_of(fold_unspaced(acronym), [word.folded for word in phrase.words])


def _as_company(phrase: Phrase, legal_form: str) -> Phrase:
    """Rank a phrase as a company. A generic name keeps its legal form, which distinguishes it from a department."""
    if not phrase.words or phrase.words[0].norm in UNITS:
        return phrase
    if phrase.is_generic:
        name = f"{phrase.name} {legal_form.rstrip('.')}"
        phrase = replace(phrase, words=phrase.words + split_words(legal_form), name=name)
    return replace(phrase, rank=Rank.SURE)


def _is_legal_form(segment: str) -> bool:
    """Return whether a segment is only a company's legal form, such as "Inc.", and cannot be read as an address."""
    words = split_words(segment)
    return bool(words) and LEGAL_FORMS.issuperset(norms(words)) and not is_address(segment)


@lru_cache(maxsize=100_000)
def _parse_segment(segment: str) -> tuple[Phrase, ...]:
    """Split the text between two punctuation marks into names and addresses, and rank each as an institution."""
    words = split_words(segment)
    start, address = split_address(words)
    if start == 0:
        return (Phrase(Rank.PLACE, address=address),)
    if (cleaned := ELISION.sub("", FOOTNOTE.sub("", segment))) != segment:
        words = split_words(cleaned)
    if _norm_text(_trim_particles(words)) in FULL_NAMES:
        return _classify(words)
    for i, word in enumerate(words[1:-2], 1):
        if word.norm == "and":  # It may end the previous address: "…, The Netherlands and Aalborg University".
            start, address = split_address(words[:i])
            if start == 0 and address and address[-1].country:
                return (Phrase(Rank.PLACE, address=address), *_parse_segment(_raw_text(words[i + 1 :])))
    sides = _split_at_and(words)
    phrases = (phrase for side in sides for name in _split_names(side) for phrase in _classify(name))
    # A body that "and" joins to another institution is a whole institution too.
    return tuple(replace(p, rank=Rank.SURE) if len(sides) > 1 and p.rank == Rank.BODY else p for p in phrases)


def _split_at_and(words: tuple[Word, ...]) -> list[tuple[Word, ...]]:
    """Split two whole names, as in "Institut Pasteur & Sorbonne University", but not "Brigham and Women's Hospital"."""
    for i in range(1, len(words) - 1):
        if words[i].norm == "and" and _are_two_names(words[:i], words[i + 1 :]):
            return [words[:i], *_split_at_and(words[i + 1 :])]
    return [words]


def _are_two_names(left: tuple[Word, ...], right: tuple[Word, ...]) -> bool:
    """Whether the words on the two sides of an "and" name two institutions."""
    last, first = left[-1], right[0]
    if not _is_whole_name(left) or min(len(last.folded), len(first.folded)) <= 1:  # Single letters: "Texas A&M".
        return False
    if not (_is_whole_name(right) or (last.norm == "university" and not first.is_generic)):
        return False
    ends_name = last.norm in INSTITUTION_TYPES or not last.is_generic or left[0].norm in BRANDS
    begins_name = first.norm in INSTITUTION_TYPES | {"the"} or not first.is_generic
    next_name = tuple(takewhile(lambda word: word.norm != "and", right))
    return (ends_name and begins_name) or (not first.is_generic and _is_whole_name(next_name))


def _is_whole_name(words: tuple[Word, ...]) -> bool:
    """Whether the words are a well-known name, or a distinctive one with a type of institution in it."""
    has_type = not INSTITUTION_TYPES.isdisjoint(norms(words)) and words[0].norm not in UNITS | {"school", "college"}
    return words[0].norm in BRANDS or _norm_text(words) in FULL_NAMES or (has_type and not are_generic(words))


def _norm_text(words: Sequence[Word]) -> str:
    """Join the words' normal forms with spaces, so that "Univ." is written "university"."""
    return " ".join(norms(words))


def _raw_text(words: Sequence[Word]) -> str:
    """Return the words as they were written, without stray punctuation at either end."""
    text = " ".join("".join([word.raw for word in words]).strip(" -–—.&*'\"").split())
    return text if text[:1].isalpha() else re.sub(r"^\W+", "", text)


def _split_names(words: tuple[Word, ...]) -> Iterator[tuple[Word, ...]]:
    """Split names that no comma separates: "Dept. of Physics Yale University and Brown University School of Law"."""
    norm = norms(words)
    head = next((i for i, word in enumerate(norm) if word in ("university", "academy")), None)
    if head is None and "technology" in norm:
        head = next((i for i in range(len(norm)) if norm[i : i + 3] == ["institute", "of", "technology"]), None)
    if head is None:
        yield words
        return
    start = _name_start(words, head)
    end = _name_end(words, start, head)
    if norm[end : end + 1] == ["university"]:  # A second name follows, which starts at the last "and" if there is one.
        end = max((i for i in range(head + 1, end) if norm[i] == "and"), default=len(norm))
    elif "hospital" in norm[end : end + 4]:  # "Kyoto University Hospital" names the university and the hospital.
        yield from [words] if are_generic(words[start:end]) else [words[start:end], words]
        return
    if start:
        yield words[:start]
    yield words[start:end]
    if rest := words[end:]:
        yield from _split_names(rest) if "university" in norm[end:] else [(_UNIT_MARKER, *rest)]


def _name_start(words: tuple[Word, ...], head: int) -> int:
    """Return the index at which the name around the word `head` starts, after any unit and the unit's subject."""
    norm = norms(words)
    start = max((i + 1 for i in range(head) if norm[i] in PART_TYPES), default=0)
    if start:
        while start < head and words[start].is_generic and norm[start] not in lexicon.QUALIFIERS:
            start += 1
    elif norm[max(head - 2, 0) : head] in (["and", "the"], ["at", "the"]) or norm[head - 1 : head] == ["and"]:
        start = head
    elif norm[head] == "university" and norm[head + 1 : head + 2] != ["of"]:
        start = _start_after_unit(words[:head])
    return max((i for i in range(start + 2, head) if _follows_subject(words, i)), default=start)


def _name_end(words: tuple[Word, ...], start: int, head: int) -> int:
    """Return the index at which the name around the word `head` ends, before any unit and the unit's subject."""
    norm = norms(words)
    end = next((i for i in range(head + 1, len(norm)) if _ends_name(norm, head, i)), len(norm))
    if end < len(norm) and norm[end] in lexicon.BODIES and norm[end + 1 : end + 2] != ["of"]:
        # The subject belongs to the unit: "University of Michigan Robotics Institute".
        end = max((i + 1 for i in range(head + 1, end) if not words[i].is_generic), default=end)
    tail = words[head + 1 : end]  # A subject alone is left off too: "Carnegie Mellon University Robotics".
    is_subject = tail and tail[0].norm not in PARTICLES and are_generic(tail)
    return head + 1 if head > start and words[head].folded == "university" and is_subject else end


def _follows_subject(words: Sequence[Word], i: int) -> bool:
    """Whether a name starts at word `i` after a unit's subject, as in "Fine Mechanics Chinese Academy"."""
    return not words[i].is_generic and words[i - 1].is_generic and bool(SUBJECTS.match(words[i - 1].norm))


def _start_after_unit(words: Sequence[Word]) -> int:
    """Return where the name starts in the words before "University": "HCI at Heidelberg", "Thoracic Surgery Nagoya"."""
    if len(words) > 1 and SUBJECTS.match(words[-2].norm) and is_address(words[-1].folded):
        return len(words) - 1
    starts = (i for i in range(2, len(words)) if words[i - 1].norm in ("at", "of") and not words[i].is_generic)
    return max(starts, default=0)


def _ends_name(norm: list[str], head: int, i: int) -> bool:
    """Whether word `i` starts something other than the name around `head`: a unit, a university or a postal code."""
    word = norm[i]
    if word == "college" and i == 1 and head == 0:
        return False  # "University College Dublin" is one name.
    is_school = word in ("medical", "graduate", "business", "law", "key") and PART_TYPES & set(norm[i + 1 : i + 2])
    return word in PART_TYPES or word == "university" or bool(is_school) or (word.isdigit() and len(word) > 2)


def _trim_particles(words: Sequence[Word]) -> tuple[Word, ...]:
    """Remove particles, such as "of", from both ends of a name."""
    kept = [i for i, word in enumerate(words) if word.norm not in PARTICLES]
    return tuple(words[kept[0] : kept[-1] + 1]) if kept else ()


def _detach_address(words: tuple[Word, ...]) -> tuple[tuple[Word, ...], Address]:
    """Split a name from the address that ends it, unless the name would be incomplete without that."""
    min_start = next((i + 1 for i, word in enumerate(words) if not word.is_generic), len(words))
    while min_start < len(words):
        start, address = split_address(words, min_start)
        if start == len(words) or not address:
            break
        splits_place = gazetteer().has(f"{words[start - 1].folded} {words[start].folded}")  # "British Columbia"
        # In "Queen Mary", "CHU Lille" and "Element AI", the last word is part of the name.
        is_name = len(address) == 1 and (address[0].is_code or (start == 1 and words[0].norm not in FULL_NAMES))
        if not splits_place and not is_name and words[start - 1].norm not in PARTICLES - {"at", "in"}:
            return _trim_particles(words[:start]), address
        min_start = start + 1
    return words, ()


def _classify(words: tuple[Word, ...]) -> tuple[Phrase, ...]:
    """Turn one name into a `Phrase` with its address, ranked by how likely it is to be a whole institution.

    Return a tuple of that one phrase, or an empty tuple if the words are only particles such as "of".
    """
    if not (all_words := _trim_particles(words)):
        return ()
    text = _norm_text(all_words)
    if all_words[0].norm in BRANDS and not WHOLE_INSTITUTION.search(text):
        return (_brand_phrase(all_words),)
    words, address = (all_words, ()) if text in FULL_NAMES else _detach_address(all_words)
    is_suffix = len(address) == 1 and not address[0].country and not any(word.folded.isdigit() for word in all_words)
    address, suffix = ((), address) if is_suffix else (address, ())
    if full_name := FULL_NAMES.get(_norm_text(words)):
        name, _, city = full_name.partition(", ")
        acronym = _raw_text(words) if len(words) == 1 else None
        suffix = split_address(split_words(city))[1] or suffix
        return (Phrase(Rank.SURE, split_words(name), name, address, acronym=acronym, suffix=suffix),)
    is_company = len(words) > 1 and words[-1].norm in LEGAL_FORMS
    while len(words) > 1 and (words[-1].norm in LEGAL_FORMS or words[-1].norm == "and"):
        words = words[:-1]
    text = _norm_text(words)
    kind = "hospital" if "hospital" in text else "university" if "university" in text else None
    phrase = Phrase(Rank.SURE, words, _raw_text(all_words if suffix else words), address, kind, suffix=suffix)
    rank = Rank.SURE if is_company and not phrase.is_generic else _rank(phrase)
    if rank == Rank.PLACE:
        return (Phrase(rank, address=tuple(place for place in address if place.country)),)
    return (replace(phrase, rank=rank),)


def _brand_phrase(words: tuple[Word, ...]) -> Phrase:
    """Reduce a brand's laboratory to the brand and an address: "Google Research Zurich" is Google, in Zurich."""
    name, address = BRANDS[words[0].norm], split_address(words, 1)[1]
    if continent := next((i for i, word in enumerate(words[:3]) if word.norm in lexicon.CONTINENTS), None):
        name, address = f"{name} {_raw_text(words[1 : continent + 1])}", split_address(words, continent + 1)[1]
    is_word = len(address) == 1 and address[0].is_code  # The "AI" of "Google AI" is not Anguilla.
    return Phrase(Rank.SURE, split_words(name), name, () if is_word else address, "brand")


def _rank(phrase: Phrase) -> Rank:
    """Rate how likely a name is to be a whole institution, by its types of organisation and whether it is generic."""
    words, text = phrase.words, _norm_text(phrase.words)
    types = [word.norm for word in words if word.norm in PART_TYPES]
    if len(words) > MAX_NAME_WORDS * (1 if phrase.name.isascii() else 2) or (types and types[0] in UNITS - {"group"}):
        return Rank.UNIT
    if not types and (STREETS.search(words[-1].folded) or NOTES.search(words[-1].folded)):
        return Rank.PLACE
    if phrase.kind == "hospital" or (WHOLE_INSTITUTION.search(text) and not text.endswith("college of medicine")):
        is_lone_word = len(words) == 1 and phrase.kind != "hospital"
        return Rank.UNIT if is_lone_word or (phrase.is_generic and "college" in types) else Rank.SURE
    if phrase.is_generic:
        return Rank.GENERIC if "institute" in types and len(words) > 1 else Rank.UNIT
    if types:
        is_unit = words[0].norm in ("school", "college", "laboratory", "group") or "key laboratory" in text
        return Rank.UNIT if is_unit else Rank.CENTRE if types[-1] in ("center", "laboratory", "group") else Rank.BODY
    if STREETS.search(text) or NOTES.search(text) or re.search(r"\b\d|\d\b", text) or len(text) < 3:
        return Rank.PLACE
    return Rank.ACRONYM if is_acronym(phrase.name) else Rank.UNKNOWN
