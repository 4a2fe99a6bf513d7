"""Compare two parsed venue names, to give the linker its name features and its grounds for a veto."""

import re
from collections.abc import Sequence
from itertools import product, starmap
from typing import NamedTuple

from oag.etl.link.spelling import is_misspelling, join_words, outline_of, stem
from oag.etl.link.venues import words as vocabulary
from oag.etl.link.venues.known_names import parse_host
from oag.etl.link.venues.parsing import VenueName, parse_venue
from oag.etl.link.venues.prefixes import have_different_subtitles, possible_titles
from oag.etl.link.venues.tracks import WORKSHOP
from oag.etl.link.venues.words import MEETING_TYPES, Words, core_words, is_name_abbreviation, is_word_abbreviation

MIN_SUBJECT_WORDS, MIN_LOWER_CASE_SUBJECT_WORDS = 5, 3
"""A subject alone names a conference if it has this many words. A shorter one is often a journal's title too."""
_DISCIPLINE = re.compile(r"\w{2,5}olog(?:y|ical)")
"""`Hematology` is not a misspelling of `Hepatology`."""
_MOVABLE_WORDS = ("journal", "university", "college", "institute")
Aliases = Sequence[Sequence[Words]]
"""The other names of each of two venues."""


class NameComparison(NamedTuple):
    """How two names compare. The `other_` fields are grounds for a veto, and the rest are the model's features."""

    same_name: bool = False
    same_but_for_packaging: bool = False
    """They differ only in boilerplate, such as `IEEE International Conference on`."""
    abbreviated: bool = False
    """One abbreviates the other word for word, as `J. Bot. Chem.` does."""
    misspelt: bool = False
    name_with_subtitle: bool = False
    """They match once a subtitle, a translation or a place is left off, or through an alias."""
    title_in_full: bool = False
    """That match is exact, and not an abbreviation."""
    acronym_of_name: bool = False
    same_acronym: bool = False
    same_track: bool = False
    """Both are the same kind of side track, and the other features compare their hosts."""
    name_with_section: bool = False
    """They are the same journal, but one also names a section, such as `(Natural Science Edition)`."""
    word_overlap: float = 0.0
    """The share of their words that are in both, in full or abbreviated."""
    word_swapped: bool = False
    """Each has a word that the other lacks."""
    other_series: bool = False
    """They have different series letters or sections."""
    other_connector: bool = False
    """One has `and` where the other has a preposition."""
    other_ending: bool = False
    """Their words start alike but end differently."""
    other_expansion: bool = False
    """They have the same acronym but mostly different words."""
    other_subtitle: bool = False
    """They start with the same title, and continue it differently."""


def compare_names(first: VenueName, second: VenueName, meetings: bool, aliases: Aliases = ((), ())) -> NameComparison:
    """Compare two names. `meetings` says that both are known to be meetings."""
    if first.track.is_generic and second.track.is_generic and first.track.kind == second.track.kind:
        hosts = compare_names(parse_host(first.track.host or ""), parse_host(second.track.host or ""), meetings=True)
        return hosts._replace(same_track=first.track.kind != WORKSHOP)
    if _is_same(first.words, second.words):
        other_connector = not meetings and _connectors_differ(first, second)
        return NameComparison(same_name=True, word_overlap=1.0, other_connector=other_connector)
    # A conference and a symposium on one subject are two series, so their boilerplate must not be ignored.
    types = MEETING_TYPES.intersection(first.words), MEETING_TYPES.intersection(second.words)
    meetings = meetings and not (all(types) and types[0].isdisjoint(types[1]))
    same_core, abbreviated, misspelt = _match_whole_names(first, second, meetings)
    if same_core or abbreviated or misspelt:
        return NameComparison(
            same_but_for_packaging=same_core,
            abbreviated=abbreviated,
            misspelt=misspelt,
            acronym_of_name=_is_acronym_of(first, second) or _is_acronym_of(second, first),
            same_acronym=bool(first.acronym) and first.acronym == second.acronym,
            word_overlap=1.0,
            other_series=not misspelt and _are_different_series(first, second),
        )
    return _compare_parts(first, second, meetings, aliases)


def _match_whole_names(first: VenueName, second: VenueName, meetings: bool) -> tuple[bool, bool, bool]:
    """Return whether two names differ only in boilerplate, only by abbreviation, and only by a typo."""
    a, b = first.words, second.words
    core_a, core_b = core_words(a), core_words(b)
    is_acronym = core_a in ((first.acronym,), (second.acronym,))
    is_subject = _may_be_subject(first, second) or _may_be_subject(second, first)
    same_core = core_a == core_b and (is_acronym or is_subject or (meetings and len(core_a) > 1))
    abbreviated = _may_be_abbreviated(first, second) and (
        is_name_abbreviation(a, b) or (meetings and not same_core and is_name_abbreviation(core_a, core_b))
    )
    misspelt = not abbreviated and len(a) > 2 and is_misspelling(a, b)
    return same_core, abbreviated, misspelt and not all(map(_DISCIPLINE.fullmatch, {*a} ^ {*b}))


def _compare_parts(first: VenueName, second: VenueName, meetings: bool, aliases: Aliases) -> NameComparison:
    """Compare names that do not match as wholes, by their titles, aliases, acronyms, sections and single words."""
    a, b = first.words, second.words
    titles = list(product((a, *first.titles), (b, *second.titles)))
    # An alias must match exactly, because `J Appl Phys` also abbreviates the Journal of Applied Physiology.
    names = product((a, *first.titles, *aliases[0]), (b, *second.titles, *aliases[1]))
    exact_title = any(_is_same(x, y) or (meetings and _is_same_core(x, y)) for x, y in names)
    short_title = _may_be_abbreviated(first, second) and any(starmap(is_name_abbreviation, titles[1:]))
    same_title = exact_title or short_title
    is_prefix = _is_prefix_of(first, second) or _is_prefix_of(second, first)
    is_acronym = _is_acronym_of(first, second) or _is_acronym_of(second, first)
    overlap, both_have_extra = _word_overlap(core_words(a), core_words(b))
    swapped = both_have_extra and not (same_title or is_acronym)
    same_section = _are_one_journal(first, second) and not _sections_differ(first, second)
    same_heading = bool(first.heading) and first.heading == second.heading
    return NameComparison(
        name_with_subtitle=same_title or is_prefix,
        title_in_full=exact_title,
        acronym_of_name=is_acronym,
        same_acronym=bool(first.acronym) and first.acronym == second.acronym,
        name_with_section=same_section and not (same_title or is_prefix),
        word_overlap=1.0 if same_title or same_section else overlap,
        word_swapped=swapped and not same_section,
        other_series=_are_different_series(first, second) or (same_heading and swapped),
        other_ending=swapped and any(starmap(_start_alike, titles)),
        other_expansion=swapped and overlap < 0.5 and not _acronyms(first).isdisjoint(_acronyms(second)),
        other_subtitle=swapped and have_different_subtitles(first, second),
    )


def are_alike(first: str, second: str) -> bool:
    """Whether two raw names may belong to one venue, judging by their words alone."""
    result = compare_names(parse_venue(first), parse_venue(second), meetings=False)
    return result.word_overlap == 1 or result.name_with_subtitle or result.acronym_of_name or result.same_acronym


def _is_same(a: Words, b: Words) -> bool:
    """Whether two names are equal but for plurals and spaces. Two single words must be identical."""
    return bool(a) and join_words([*map(stem, a)]) == join_words([*map(stem, b)]) and (len(a) + len(b) > 2 or a == b)


def _is_same_core(a: Words, b: Words) -> bool:
    """Whether two names have the same three or more words, once boilerplate is removed."""
    return len(core_words(a)) > 2 and core_words(a) == core_words(b)


def _may_be_abbreviated(first: VenueName, second: VenueName) -> bool:
    """Whether the shorter name may be an abbreviation. `War in History` is not short for `Warwickshire History`."""
    gap = vocabulary.count_letters(first.words) - vocabulary.count_letters(second.words)
    return not gap or not (first if gap < 0 else second).is_spelt_out


def _may_be_subject(name: VenueName, meeting: VenueName) -> bool:
    """Whether a name may be a meeting's subject alone. MAG has `computer vision and pattern recognition` for CVPR."""
    min_words = MIN_LOWER_CASE_SUBJECT_WORDS if name.is_lower_case else MIN_SUBJECT_WORDS
    return meeting.is_meeting and not name.is_meeting and len(core_words(name.words)) >= min_words


def _is_prefix_of(short: VenueName, long: VenueName) -> bool:
    """Whether the long name is the short one followed by a subtitle, with or without punctuation between them."""
    is_heading = bool(long.heading) and (long.heading == short.words or is_name_abbreviation(long.heading, short.words))
    return is_heading or short.words in possible_titles(long)


def _word_overlap(a: Words, b: Words) -> tuple[float, bool]:
    """Return the share of all their words that both names have, and whether each has a word that the other lacks."""
    n_extra = [sum(not any(_are_same_word(word, other) for other in y) for word in x) for x, y in ((a, b), (b, a))]
    return 1 - sum(n_extra) / max(1, len(a) + len(b)), all(n_extra)


def _are_same_word(first: str, second: str) -> bool:
    """Return whether two words are equal or one abbreviates the other. A single letter is no abbreviation."""
    return first == second or (min(len(first), len(second)) > 1 and is_word_abbreviation(first, second))


def _start_alike(a: Words, b: Words) -> bool:
    """Whether each word of one name starts with the same two letters as the other's word at that position."""
    return len(a) > 1 and outline_of(vocabulary.drop_ambiguous(a)) == outline_of(vocabulary.drop_ambiguous(b))


def _is_acronym_of(short: VenueName, long: VenueName) -> bool:
    """Whether the short name is an acronym that the long one includes, or that its initials spell."""
    return len(short.words) <= 2 and short.acronym in _acronyms(long)


def _acronyms(name: VenueName) -> set[str]:
    """Return the acronyms that a name of three words or more includes, or that its initials spell."""
    acronyms = set().union(*map(vocabulary.initialisms, (name.words, *name.titles)), filter(None, [name.acronym]))
    return acronyms if len(name.words) > 2 else set()


def _are_one_journal(first: VenueName, second: VenueName) -> bool:
    """Whether the names are the same apart from a section, such as `(Social Sciences)`, that one or both have.

    Translators put `Journal` and `University` first or last, but the other words keep their order.
    """
    a, b = first.without_section, second.without_section
    fixed_a, fixed_b = ([word for word in words if word not in _MOVABLE_WORDS] for words in (a, b))
    return bool(first.section or second.section) and fixed_a == fixed_b and sorted(a) == sorted(b)


def _sections_differ(first: VenueName, second: VenueName) -> bool:
    """Whether each name's section has a subject that the other's lacks."""
    return not (first.section <= second.section or second.section <= first.section)


def _are_different_series(first: VenueName, second: VenueName) -> bool:
    """Whether the names have different series letters, or are different sections of one journal."""
    a, b = ({word for word in name.words[1:] if len(word) == 1 or word in ("ii", "iii")} for name in (first, second))
    return (bool(a and b) and a.isdisjoint(b)) or (_sections_differ(first, second) and _are_one_journal(first, second))


def _connectors_differ(first: VenueName, second: VenueName) -> bool:
    """Whether one short name has `and` where the other has a preposition.

    `Education for Health` and `Education and Health` are two journals. In a long name it is more often a mistake.
    """
    pairs = ((dict(first.connectors).get(position, word), word) for position, word in second.connectors)
    return len(first.words) <= 3 and any(x != y and "and" in (x, y) for x, y in pairs)
