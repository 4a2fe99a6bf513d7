"""How the places where two records were published compare: venue, volume, issue and pages."""

import re
from functools import lru_cache

import numpy as np

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.papers.origins import is_clean
from oag.etl.link.venues.words import fits

BRIEF, FULL = 2, 4
"""An abstract, a letter or a book review has at most the first number of pages, and an article at least the second."""


def venue_features(pairs: Pairs) -> dict[str, Array]:
    same_name, other_name = pairs.agreement("venue_name")
    peers, known = pairs.lists("peers", "venue"), pairs.lists("known_in", "origin")
    same = same_name | peers[0] | peers[1]
    rows = np.flatnonzero(other_name & ~same)
    names = (arrays.texts(pairs.items["venue_words"].take(side[rows])) for side in (pairs.left, pairs.right))
    shares = np.repeat(same[:, None], 2, axis=1).astype(float)
    shares[rows] = np.array(list(map(words_shared, *names))).reshape(-1, 2)
    in_one_origin = pairs.agreement("origin")[0] & pairs.both(is_clean(pairs.items)) & (shares[:, 1] < 1)
    article, conference = (pairs.either(pairs.equals("kind", kind)) for kind in ("article", "conference"))
    return {
        "share_of_shorter_venue": shares[:, 0],
        "share_of_longer_venue": shares[:, 1],
        "same_venue": same,
        "other_venue": other_name & (shares[:, 0] < 0.5),
        # It is known what the origin of one calls the venue of the other, and that is not its own.
        "venue_known_to_differ": other_name & ~same & (known[0] | known[1] | in_one_origin),
        "venue_in_both_origins": same & known[0] & known[1],
        "journal_and_conference": article & conference & ~same,
    }


@lru_cache(maxsize=200_000)
def words_shared(first: str, second: str) -> tuple[float, float]:
    """The shares of the shorter name's words and of the longer's that the other has, in full or abbreviated."""
    few, many = sorted((first.split(), second.split()), key=lambda words: (len(words), words))
    if not few:
        return 0.0, 0.0
    if _is_acronym(few[0], many) or _is_acronym(many[0], few):
        return 1.0, 0.5
    common = sum(any(fits(word, other) or other.startswith(word) for other in many) for word in few)
    return common / len(few), common / len(many)


def _is_acronym(word: str, name: list[str]) -> bool:
    """`bmj` is one of `british medical j`, and `jama` of `j american medical association`."""
    initials = "".join(one[0] for one in name)
    # `Proceedings` and `International` are not among the words, and nor are `of` and `on`.
    letters = re.sub(r"^[pi](?=...)|(?<=.)o", "", word)
    return len(word) > 2 and len(letters) > 1 and bool(re.search(".?".join(letters), initials))


def numbering_features(pairs: Pairs) -> dict[str, Array]:
    first, last = (arrays.numbers(pairs.items[name]) for name in ("first_page", "last_page"))
    same_first, other_first = pairs.agreement("first_page")
    same_last, other_last = pairs.agreement("last_page")
    # Page 1 is where every article starts in a journal that numbers them apart, and in any author's own copy.
    telling, end, length = pairs.both(first != 1), np.fmax(first, last), last - first + 1
    overlap = (first[pairs.left] <= end[pairs.right]) & (first[pairs.right] <= end[pairs.left])
    same_volume, other_volume = pairs.agreement("volume")
    same_issue, other_issue = pairs.agreement("issue")
    lettered = pairs.agreement("has_page_letter")[1]
    return {
        "same_first_page": same_first & telling,
        "same_last_page": same_last,
        "same_range_of_pages": same_first & same_last & telling & pairs.both(length > BRIEF),
        "other_pages": other_first & telling & ~overlap,
        "other_last_page": other_last,
        "other_kind_of_page": other_first & lettered,
        "only_one_is_brief": pairs.either(length <= BRIEF) & pairs.either(length >= FULL),
        "only_one_in_supplement": pairs.agreement("is_supplement")[1] & ~same_first,
        "same_volume": same_volume,
        "other_volume": other_volume,
        "same_issue": same_issue,
        "other_issue": other_issue,
    }
