"""The log-odds that a reference means a paper. The weights are set by hand, and docs/querying.md has how they fare."""

import re
from typing import NamedTuple

from rapidfuzz import fuzz

from etl.link.text import STOP_WORDS, fold
from etl.match.references import Reference

UNLIKE = -30.0
_BREAK = r"[:?!]\s|\s[-–—]+\s|—|\s[(\[]"
_NOTICE = re.compile(r"\b(?:errat(?:um|a)|corrigendum|corrections? to|retraction|comments? on|reply to|response to)\b")
_NUMBER = re.compile(r"\d+|\b(?:i{1,3}|iv|vi{0,3})\b")


class Paper(NamedTuple):
    paper_id: int
    family_id: int
    title: str | None
    year: int | None
    doi: str | None
    is_preprint: bool
    venue: str | None
    first_page: str | None
    authors: list[str] | None


def log_odds(reference: Reference, paper: Paper) -> float:
    if (title := title_odds(reference, paper.title or "")) <= UNLIKE:
        return title
    own = set(fold(paper.title).split()) if reference.is_whole else set()
    place = set(fold(reference.place).split())
    found = title + _author_odds(reference, paper, own) + _venue_odds(place - own, paper.venue)
    if paper.year and (years := [year for year in reference.years if str(year) not in own or year == paper.year]):
        found += {0: 1.5, 1: -1.0}.get(min(abs(year - paper.year) for year in years), -4.0)
    if paper.doi and dict(reference.keys).get("doi", paper.doi) != paper.doi:
        found -= 2
    return found + (len(paper.first_page or "") > 1 and paper.first_page in place)


def title_odds(reference: Reference, title: str) -> float:
    """Either side may have lost its subtitle."""
    head = re.split(_BREAK, title, maxsplit=1)[0]
    given = _spans(reference.text, title, head) if reference.is_whole else [reference.text]
    pairs = [(one, title, 0.0) for one in given] + [(one, head, -2.0) for one in given if head != title]
    pairs += [(re.split(_BREAK, one, maxsplit=1)[0], title, -2.0) for one in given]
    odds = max((_alike(fold(one), fold(other)) + cost for one, other, cost in pairs), default=UNLIKE)
    return odds - 8 * (bool(_NOTICE.search(fold(reference.text))) != bool(_NOTICE.search(fold(title))))


def _spans(text: str, *titles: str) -> list[str]:
    """The runs of a reference, from one mark of punctuation to another, that are most like these titles."""
    parts = re.split(r"(?<=[.,;?!)\]])\s+|(?<=[,.])(?=[A-Z][a-z]{2})|[\"“”«»\t|]|\s(?=\(\d{4})|(?<=\.:)\s", text)[:80]
    plain, found = list(map(fold, parts)), []
    for wanted in dict.fromkeys(map(fold, titles)):
        runs = []
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                runs.append((fuzz.ratio(run := " ".join(plain[start:end]), wanted), start, end))
                if len(run) > len(wanted):
                    break
        _, start, end = max(runs)
        found.append(" ".join(parts[start:end]))
    if len(fold(titles[0]).split()) > 4 and f" {fold(titles[0])} " in f" {fold(text)} " and len(parts) < 3:
        found.append(titles[0])  # With no punctuation to go by.
    return found


def _alike(first: str, second: str) -> float:
    """A long title says more than a short one, and a word or a number of its own speaks against either."""
    likeness = fuzz.ratio(first.replace(" ", ""), second.replace(" ", "")) / 100
    if likeness < 0.6 or not first:
        return UNLIKE
    telling = min(len(set(one.split()) - STOP_WORDS) for one in (first, second))
    own_words = _has_own_word(first, second) + _has_own_word(second, first)
    other_numbers = _NUMBER.findall(first) != _NUMBER.findall(second)
    return min(telling, 5) - 1.5 - 20 * (1 - likeness) - (0, 1, 4)[own_words] - 4 * other_numbers


def _has_own_word(text: str, other: str) -> bool:
    others, run_on = other.split(), other.replace(" ", "")
    own = set(text.split()) - STOP_WORDS - set(others)
    return any(word not in run_on and all(fuzz.ratio(word, known) < 75 for known in others) for word in own)


def _author_odds(reference: Reference, paper: Paper, title_words: set[str]) -> float:
    """A list may stop at `et al.`, so the first author alone goes far."""
    given = {word for word in fold(reference.authors).split() if len(word) > 1 and word.isalpha()} - title_words
    names = [[word for word in fold(name).split() if len(word) > 1 and word.isalpha()] for name in paper.authors or ()]
    if not given - STOP_WORDS or not (names := list(filter(None, names))[:30]):
        return 0.0
    is_named = [
        any(fuzz.ratio(name[-1], word) >= 85 for word in given)
        or (len(name) > 1 and set(name[:-1]) <= given and len(names) > 1)
        for name in names
    ]
    if not any(is_named):
        return -5.0 if len(given) > 2 or not reference.is_whole else -1.0
    return 1.0 + is_named[0] + 1.5 * (sum(is_named) / len(names) - (0 if "al" in given else 0.3))


def _venue_odds(place: set[str], venue: str | None) -> float:
    """Enough to choose between two papers of one title. A word may be cut short, as in `Trans. Vis.`."""
    words, given = set(fold(venue).split()) - STOP_WORDS, [word for word in place if len(word) > 2]
    return 2 * sum(any(word.startswith(one) for one in given) for word in words) / len(words) if words else 0.0
