"""How two venues' names compare."""

import re
from collections.abc import Sequence
from itertools import product, starmap
from typing import NamedTuple

from oag.etl.link.institutions.parsing.spelling import joined, misspells, outline, stem
from oag.etl.link.venues.known_names import read_host
from oag.etl.link.venues.names import VenueName, read_venue
from oag.etl.link.venues.prefixes import have_rival_subtitles, possible_titles
from oag.etl.link.venues.tracks import WORKSHOP
from oag.etl.link.venues.words import MEETING, Words, core, essential, fits, initials, letters, shortens

LONG_SUBJECT, LONG_LOWER_CASE_SUBJECT = 5, 3
"""A conference's subject names it if it has this many words. A shorter one is often a journal's title too."""
_DISCIPLINE = re.compile(r"\w{2,5}olog(?:y|ical)")
"""`Hematology` is no misspelling of `Hepatology`."""
_MOVABLE = ("journal", "university", "college", "institute")


class Comparison(NamedTuple):
    """The model's features, and last the grounds for a veto."""

    same_name: bool = False
    same_but_for_packaging: bool = False
    abbreviated: bool = False
    misspelt: bool = False
    name_with_subtitle: bool = False
    """They match once a subtitle, a translation or a place is left off, or through an alias."""
    title_in_full: bool = False
    """That match is exact."""
    acronym_of_name: bool = False
    same_acronym: bool = False
    same_track: bool = False
    """Both are the same side track, and the other features are of their conferences' names."""
    name_with_section: bool = False
    word_overlap: float = 0.0
    word_swapped: bool = False
    other_series: bool = False
    other_connector: bool = False
    other_ending: bool = False
    other_expansion: bool = False
    other_subtitle: bool = False


def compare(
    one: VenueName, other: VenueName, meetings: bool = False, aliases: Sequence[Sequence[Words]] = ((), ())
) -> Comparison:
    """`meetings` says that both are known to be meetings. `aliases` holds the other names of each."""
    if one.track.is_generic and other.track.is_generic and one.track.kind == other.track.kind:
        hosts = compare(read_host(one.track.host or ""), read_host(other.track.host or ""), meetings=True)
        return hosts._replace(same_track=one.track.kind != WORKSHOP)
    a, b = one.words, other.words
    same_acronym = bool(one.acronym) and one.acronym == other.acronym
    if _is_same(a, b):
        return Comparison(same_name=True, word_overlap=1.0, other_connector=not meetings and _connectors(one, other))
    cores = core(a), core(b)
    # A conference and a symposium on one subject are two series.
    forms = MEETING.intersection(a), MEETING.intersection(b)
    meetings = meetings and not (all(forms) and forms[0].isdisjoint(forms[1]))
    is_acronym = cores[0] in ((one.acronym,), (other.acronym,))
    is_subject = _may_be_subject(one, other) or _may_be_subject(other, one)
    repackaged = cores[0] == cores[1] and (is_acronym or is_subject or (meetings and len(cores[0]) > 1))
    # `War in History` is not short for `Warwickshire History`.
    may_be_cut = not (one.is_spelt_out if letters(a) < letters(b) else other.is_spelt_out and letters(b) < letters(a))
    abbreviated = may_be_cut and (shortens(a, b) or (meetings and not repackaged and shortens(*cores)))
    misspelt = not abbreviated and len(a) > 2 and misspells(a, b, 7)
    misspelt = misspelt and not all(map(_DISCIPLINE.fullmatch, {*a} ^ {*b}))
    is_whole = repackaged or abbreviated or misspelt
    titles = list(product((a, *one.titles), (b, *other.titles)))
    # An alias must match exactly: `J Appl Phys` also abbreviates the journal of applied physiology.
    named = product((a, *one.titles, *aliases[0]), (b, *other.titles, *aliases[1]))
    in_full = not is_whole and any(_is_same(x, y) or (meetings and _is_same_core(x, y)) for x, y in named)
    titled = in_full or (may_be_cut and not is_whole and any(starmap(shortens, titles[1:])))
    headed = not is_whole and any(x and (x == y or shortens(x, y)) for x, y in ((one.heading, b), (other.heading, a)))
    headed = headed or (not is_whole and (a in possible_titles(other) or b in possible_titles(one)))
    spelt = _spells(one, other) or _spells(other, one)
    own = [[word for word in x if not any(_is_like(word, known) for known in y)] for x, y in (cores, cores[::-1])]
    overlap = 1 - (len(own[0]) + len(own[1])) / max(1, len(cores[0]) + len(cores[1]))
    swapped = bool(own[0] and own[1]) and not (is_whole or titled or spelt)
    one_stem = bool(one.section or other.section) and _is_same_owner(one.unsectioned, other.unsectioned)
    nested = one.section <= other.section or other.section <= one.section
    one_heading = bool(one.heading) and one.heading == other.heading and swapped
    return Comparison(
        same_but_for_packaging=repackaged,
        abbreviated=abbreviated,
        misspelt=misspelt,
        name_with_subtitle=titled or headed,
        title_in_full=in_full,
        acronym_of_name=spelt,
        same_acronym=same_acronym,
        name_with_section=one_stem and nested and not (is_whole or titled or headed),
        word_overlap=1.0 if is_whole or titled or (one_stem and nested) else overlap,
        word_swapped=swapped and not (one_stem and nested),
        other_series=not misspelt and (_other_letter(a, b) or (one_stem and not nested) or one_heading),
        other_ending=swapped and any(starmap(_start_alike, titles)),
        other_expansion=swapped and overlap < 0.5 and not _acronyms(one).isdisjoint(_acronyms(other)),
        other_subtitle=swapped and have_rival_subtitles(one, other),
    )


def are_alike(first: str, second: str) -> bool:
    """Whether two printed names may be those of one venue, judging by their words alone."""
    found = compare(read_venue(first), read_venue(second))
    return found.word_overlap == 1 or found.name_with_subtitle or found.acronym_of_name or found.same_acronym


def _is_same(a: Words, b: Words) -> bool:
    return bool(a) and joined(list(map(stem, a))) == joined(list(map(stem, b))) and (len(a) + len(b) > 2 or a == b)


def _is_same_owner(a: Words, b: Words) -> bool:
    """Translators put `Journal` and `University` first or last, but the other words keep their order."""
    first, second = ([word for word in words if word not in _MOVABLE] for words in (a, b))
    return first == second and sorted(a) == sorted(b)


def _is_same_core(a: Words, b: Words) -> bool:
    return len(core(a)) > 2 and core(a) == core(b)


def _start_alike(a: Words, b: Words) -> bool:
    return len(a) > 1 and outline(essential(a)) == outline(essential(b))


def _is_like(first: str, second: str) -> bool:
    return first == second or (min(len(first), len(second)) > 1 and fits(first, second))


def _may_be_subject(name: VenueName, meeting: VenueName) -> bool:
    """MAG prints a conference as its subject in lower case, `computer vision and pattern recognition`."""
    fewest = LONG_LOWER_CASE_SUBJECT if name.is_lower_case else LONG_SUBJECT
    return meeting.is_meeting and not name.is_meeting and len(core(name.words)) >= fewest


def _spells(short: VenueName, long: VenueName) -> bool:
    return len(short.words) <= 2 and short.acronym in _acronyms(long)


def _acronyms(name: VenueName) -> set[str]:
    """Those that a name in full prints or spells."""
    if len(name.words) <= 2:
        return set()
    return set().union(*map(initials, (name.words, *name.titles)), [name.acronym] if name.acronym else ())


def _other_letter(a: Words, b: Words) -> bool:
    """Whether both names have a series letter, and not the same one."""
    first, second = ({word for word in words[1:] if len(word) == 1 or word in ("ii", "iii")} for words in (a, b))
    return bool(first and second) and first.isdisjoint(second)


def _connectors(one: VenueName, other: VenueName) -> bool:
    """`Education for Health` and `Education and Health` are two journals. In a long name it is more often a slip."""
    own = dict(one.connectors)
    pairs = ((own.get(position, word), word) for position, word in other.connectors)
    return len(one.words) <= 3 and any(x != y and "and" in (x, y) for x, y in pairs)
