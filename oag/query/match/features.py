"""The evidence that a reference means a paper. The model `matching` gives each feature its weight."""

import re
from collections import Counter
from typing import NamedTuple

from rapidfuzz import fuzz

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.references import Reference
from oag.query.match.titles import title_features
from oag.query.match.venues import may_name, venue_likeness

Features = dict[str, float]
WORDS_OF_A_TITLE = 4
"""A reference with this many words that the paper does not account for surely has a title."""
_ENGLISH = frozenset("of the for with on to from by after using between during among versus".split())
_NO_SURNAME = re.compile(r"(?<=[a-z]) (?:[A-Z]{2,3}|[JS]r\.?)$")


class Paper(NamedTuple):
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


def features(reference: Reference, paper: Paper) -> Features | None:
    """None unless the two have a similar title, or share a volume, a first page, and a venue or an author."""
    title = title_features(reference, paper.title or "")
    if title is None and (paper.volume, paper.first_page) not in reference.locations:
        return None
    title_words = set(fold(paper.title).split()) if title and reference.is_whole else set()
    dois = {key for scheme, key in reference.keys if scheme == "doi"}
    found = {
        **(title or _without_title(reference, paper)),
        **author_features(reference, paper, title_words),
        **_year_features(reference, paper, title_words),
        **_venue_features(reference, paper, title_words, has_title=bool(title)),
        "other_doi": bool(dois and paper.doi) and paper.doi not in dois,
    }
    return found if title or found["venue_likeness_without_title"] or found.get("author_in_common") else None


def _without_title(reference: Reference, paper: Paper) -> Features:
    """The reference may have no title, the title in another language, or that of another paper on the same page."""
    venue = fold(" ".join(paper.venues or ())).split()
    known = [*venue, *fold(" ".join(paper.authors or ())).split()] if reference.is_whole else []
    words = list(Counter(fold(reference.text).split()) - Counter(known))
    unexplained = [
        word for word in words if len(word) > 3 and word.isalpha() and not any(one.startswith(word) for one in known)
    ]
    has_title = min(len(unexplained) / WORDS_OF_A_TITLE, 1) if paper.title else 0
    is_translated = may_be_translation(" ".join(words), paper.title or "")
    return {
        "no_similar_title": 1,
        "other_title": has_title * (not is_translated),
        "title_in_other_language": has_title * is_translated,
    }


def may_be_translation(given: str, title: str) -> bool:
    """Whether one of two titles has none of the short words that nearly every English title has."""
    return any(_ENGLISH.isdisjoint(fold(text).split()) for text in (given, title))


def author_features(reference: Reference, paper: Paper, title_words: set[str]) -> Features:
    """A list may stop at `et al.`, so the first author alone goes far."""
    given = set(_name_words(reference.authors)) - title_words
    names = list(filter(None, (_name_words(_NO_SURNAME.sub("", name)) for name in paper.authors or ())))
    if not given - STOP_WORDS or not names:
        return {}
    is_named = [
        any(fuzz.ratio(name[-1], word) >= 85 for word in given)
        or (len(name) > 1 and set(name[:-1]) <= given and len(names) > 1)
        for name in names
    ]
    if not any(is_named):
        return {"no_author_in_common": len(given) > 2 or not reference.is_whole}
    missing = 0 if "al" in given else 1 - sum(is_named) / len(names)
    return {"author_in_common": 1, "same_first_author": is_named[0], "share_of_authors_missing": missing}


def _name_words(text: str) -> list[str]:
    return [word for word in fold(text).split() if len(word) > 1 and word.isalpha()]


def _year_features(reference: Reference, paper: Paper, title_words: set[str]) -> Features:
    years = [year for year in reference.years if str(year) not in title_words or year == paper.year]
    if not (paper.year and years):
        return {}
    gap = min(abs(year - paper.year) for year in years)
    return {"same_year": gap == 0, "next_year": gap == 1, "other_year": gap > 1}


def _venue_features(reference: Reference, paper: Paper, title_words: set[str], has_title: bool) -> Features:
    """Without a title, the venue has to say which journal's volume and page these are."""
    place = [word for word in fold(reference.place).split() if word not in title_words]
    likeness = max((venue_likeness(place, name) for name in paper.venues or ()), default=0.0)
    if not has_title:  # The volume and page agree, or this would be no candidate.
        is_named = likeness > 0 and may_name(reference, paper.venues or (), paper.authors or ())
        return {"venue_likeness_without_title": is_named, "other_venue_without_title": not is_named}
    same_volume, same_page = paper.volume in reference.numbers, paper.first_page in reference.numbers
    return {
        "venue_likeness": likeness,
        "other_venue": bool(paper.venues and not likeness and not reference.is_whole and _name_words(reference.place)),
        "same_volume": same_volume,
        "same_page": same_page and (same_volume or len(paper.first_page or "") > 1),
        "other_volume": bool(reference.volume and paper.volume) and not same_volume,
        "other_page": bool(reference.first_page and paper.first_page) and not same_page,
    }
