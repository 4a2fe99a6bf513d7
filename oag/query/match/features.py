"""Compute the features of a reference and a candidate paper. Their names are the keys of `models/matching.json`."""

import re
from collections import Counter
from typing import NamedTuple

from rapidfuzz import fuzz

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.references import Reference
from oag.query.match.titles import title_features
from oag.query.match.venues import is_same_venue, venue_similarity

Features = dict[str, float]
MIN_TITLE_WORDS = 4
"""A reference certainly has a title if this many of its words are not from the paper's venue or authors."""
_ENGLISH_WORDS = frozenset("of the for with on to from by after using between during among versus".split())
_AFTER_SURNAME = re.compile(r"(?<=[a-z]) (?:[A-Z]{2,3}|[JS]r\.?)$")
"""Initials or "Jr." at the end of a name."""


class Paper(NamedTuple):
    """A candidate paper from the snapshot."""

    paper_id: int
    family_id: int
    title: str | None
    year: int | None
    doi: str | None
    is_preprint: bool
    venues: list[str] | None
    """The names of its venue."""
    volume: str | None
    first_page: str | None
    authors: list[str] | None


def pair_features(reference: Reference, paper: Paper) -> Features | None:
    """Return the features that compare a reference with a candidate paper, or None if it cannot be the one meant.

    It must have a similar title, or else the same volume and first page together with the same venue or an author.
    """
    title = title_features(reference, paper.title or "")
    if title is None and (paper.volume, paper.first_page) not in reference.volume_pages:
        return None
    # In free text, the title's words must not also count as an author, a year or a venue.
    title_words = set(fold(paper.title).split()) if title and reference.is_free_text else set()
    dois = {key for scheme, key in reference.keys if scheme == "doi"}
    features = {
        **(title or _no_title_features(reference, paper)),
        **author_features(reference, paper, title_words),
        **_year_features(reference, paper, title_words),
        **_venue_features(reference, paper, title_words, has_title=bool(title)),
        "other_doi": bool(dois and paper.doi) and paper.doi not in dois,
    }
    return features if title or features["venue_likeness_without_title"] or features.get("author_in_common") else None


def _no_title_features(reference: Reference, paper: Paper) -> Features:
    """Return the title features for a reference whose text does not resemble the paper's title.

    They say whether the reference has no title, a translated one, or that of another paper.
    """
    # Free text has a title if some of its words belong to neither the paper's venue nor its authors.
    known = fold(" ".join([*(paper.venues or ()), *(paper.authors or ())])).split() if reference.is_free_text else []
    words = list(Counter(fold(reference.text).split()) - Counter(known))
    unexplained = [w for w in words if len(w) > 3 and w.isalpha() and not any(full.startswith(w) for full in known)]
    has_title = min(len(unexplained) / MIN_TITLE_WORDS, 1) if paper.title else 0
    is_translated = may_be_translation(" ".join(words), paper.title or "")
    return {
        "no_similar_title": 1,
        "other_title": has_title * (not is_translated),
        "title_in_other_language": has_title * is_translated,
    }


def may_be_translation(first: str, second: str) -> bool:
    """Guess whether either title is not in English, from its lack of short words such as `of` and `the`."""
    return any(_ENGLISH_WORDS.isdisjoint(fold(text).split()) for text in (first, second))


def author_features(reference: Reference, paper: Paper, title_words: set[str]) -> Features:
    """Return features for how many of the paper's authors the reference names, or none if either lacks authors.

    An author is named if the reference has the surname, or all the rest of the name. The reference's `title_words` are
    ignored. Authors after `et al.` do not count as missing.
    """
    cited = set(_name_words(reference.authors)) - title_words
    names = list(filter(None, (_name_words(_AFTER_SURNAME.sub("", name)) for name in paper.authors or ())))
    if not cited - STOP_WORDS or not names:
        return {}
    is_cited = [
        any(fuzz.ratio(name[-1], word) >= 85 for word in cited)
        or (len(name) > 1 and set(name[:-1]) <= cited and len(names) > 1)
        for name in names
    ]
    if not any(is_cited):
        return {"no_author_in_common": len(cited) > 2 or not reference.is_free_text}
    missing = 0 if "al" in cited else 1 - sum(is_cited) / len(names)
    return {"author_in_common": 1, "same_first_author": is_cited[0], "share_of_authors_missing": missing}


def _name_words(text: str) -> list[str]:
    """Split a text into lower-case ASCII words, without initials and numbers: `J. Müller` gives `["muller"]`."""
    return [word for word in fold(text).split() if len(word) > 1 and word.isalpha()]


def _year_features(reference: Reference, paper: Paper, title_words: set[str]) -> Features:
    """Return features for whether the two years are equal, one apart or further apart. Empty if one is unknown."""
    years = [year for year in reference.years if str(year) not in title_words or year == paper.year]
    if not (paper.year and years):
        return {}
    gap = min(abs(year - paper.year) for year in years)
    return {"same_year": gap == 0, "next_year": gap == 1, "other_year": gap > 1}


def _venue_features(reference: Reference, paper: Paper, title_words: set[str], has_title: bool) -> Features:
    """Return features for whether the venue, volume and page agree. Without a title, the venue must match closely."""
    words = [word for word in fold(reference.venue_text).split() if word not in title_words]
    similarity = max((venue_similarity(words, name) for name in paper.venues or ()), default=0.0)
    if not has_title:  # The volume and page agree, or else the paper would not be a candidate.
        is_same = similarity > 0 and is_same_venue(reference, paper.venues or (), paper.authors or ())
        return {"venue_likeness_without_title": is_same, "other_venue_without_title": not is_same}
    same_volume, same_page = paper.volume in reference.numbers, paper.first_page in reference.numbers
    has_venue = not reference.is_free_text and _name_words(reference.venue_text)
    return {
        "venue_likeness": similarity,
        "other_venue": bool(paper.venues and has_venue and not similarity),
        "same_volume": same_volume,
        "same_page": same_page and (same_volume or len(paper.first_page or "") > 1),
        "other_volume": bool(reference.volume and paper.volume) and not same_volume,
        "other_page": bool(reference.first_page and paper.first_page) and not same_page,
    }
