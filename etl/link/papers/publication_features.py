"""The comparison features of where two records were published: their venues, volumes, issues and pages."""

import re
from functools import lru_cache

import numpy as np

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.papers.origins import has_clean_origin
from oag.etl.link.venues.words import is_word_abbreviation

MAX_BRIEF_PAGES = 2
"""An abstract, a letter or a book review has at most this many pages."""
MIN_ARTICLE_PAGES = 4
"""A full article has at least this many pages."""


def venue_features(pairs: Pairs) -> dict[str, Array]:
    """Return the features that compare each pair's venues, by their names and by the papers that they share."""
    same_name, other_name = pairs.compare("venue_name")
    same = same_name | np.logical_or(*pairs.list_contains("peers", "venue"))
    # Whether it is known what the right record's origin calls the left record's venue, and the reverse.
    left_known, right_known = pairs.list_contains("known_in", "origin")
    unlike = np.flatnonzero(other_name & ~same)
    names = (arrays.to_strings(pairs.items["venue_words"].take(side[unlike])) for side in (pairs.left, pairs.right))
    # A column each for the share of the shorter name's words and of the longer name's words that are in the other.
    shares = np.repeat(same[:, None], 2, axis=1).astype(float)
    shares[unlike] = np.array(list(map(venue_word_overlap, *names))).reshape(-1, 2)
    differ_in_origin = pairs.compare("origin")[0] & pairs.both(has_clean_origin(pairs.items)) & (shares[:, 1] < 1)
    article, conference = (pairs.either(pairs.row_equals("kind", kind)) for kind in ("article", "conference"))
    return {
        "share_of_shorter_venue": shares[:, 0],
        "share_of_longer_venue": shares[:, 1],
        "same_venue": same,
        "other_venue": other_name & (shares[:, 0] < 0.5),
        "venue_known_to_differ": other_name & ~same & (left_known | right_known | differ_in_origin),
        "venue_in_both_origins": same & left_known & right_known,
        "journal_and_conference": article & conference & ~same,
    }


@lru_cache(maxsize=200_000)
def venue_word_overlap(first: str, second: str) -> tuple[float, float]:
    """Return the share of words in common, in full or abbreviated, for the shorter name and for the longer."""
    shorter, longer = sorted((first.split(), second.split()), key=lambda words: (len(words), words))
    if not shorter:
        return 0.0, 0.0
    if _is_acronym(shorter[0], longer) or _is_acronym(longer[0], shorter):
        return 1.0, 0.5
    shared = sum(
        any(is_word_abbreviation(word, other) or other.startswith(word) for other in longer) for word in shorter
    )
    return shared / len(shorter), shared / len(longer)


def _is_acronym(acronym: str, words: list[str]) -> bool:
    """Return whether a word abbreviates a name, as `bmj` does `british medical j`. It may skip single words."""
    initials = "".join(word[0] for word in words)
    # `Proceedings`, `International`, `of` and `on` have been removed from the words, so remove their initials too.
    letters = re.sub(r"^[pi](?=...)|(?<=.)o", "", acronym)
    return len(acronym) > 2 and len(letters) > 1 and bool(re.search(".?".join(letters), initials))


def page_counts(pairs: Pairs) -> Array:
    """Return each item's number of pages, or NaN if its first or last page is unknown."""
    return np.asarray(arrays.to_floats(pairs.items["last_page"]) - arrays.to_floats(pairs.items["first_page"]) + 1)


def numbering_features(pairs: Pairs) -> dict[str, Array]:
    """Compare the volumes, issues and pages."""
    first, last = (arrays.to_floats(pairs.items[name]) for name in ("first_page", "last_page"))
    same_first, other_first = pairs.compare("first_page")
    same_last, other_last = pairs.compare("last_page")
    # Page 1 says nothing: some journals start every article there, and so does any author's own copy.
    informative, end, length = pairs.both(first != 1), np.fmax(first, last), page_counts(pairs)
    overlap = (first[pairs.left] <= end[pairs.right]) & (first[pairs.right] <= end[pairs.left])
    same_volume, other_volume = pairs.compare("volume")
    same_issue, other_issue = pairs.compare("issue")
    return {
        "same_first_page": same_first & informative,
        "same_last_page": same_last,
        "same_range_of_pages": same_first & same_last & informative & pairs.both(length > MAX_BRIEF_PAGES),
        "other_pages": other_first & informative & ~overlap,
        "other_last_page": other_last,
        "other_kind_of_page": other_first & pairs.compare("has_page_letter")[1],
        "only_one_is_brief": pairs.either(length <= MAX_BRIEF_PAGES) & pairs.either(length >= MIN_ARTICLE_PAGES),
        "only_one_in_supplement": pairs.compare("is_supplement")[1] & ~same_first,
        "same_volume": same_volume,
        "other_volume": other_volume,
        "same_issue": same_issue,
        "other_issue": other_issue,
    }
