"""How the title of a reference compares with that of a paper."""

import re
from typing import NamedTuple

from rapidfuzz import fuzz

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.notices import differ_by_a_notice
from oag.query.match.references import YEAR, Reference

LEAST_LIKENESS = 0.6
FEWEST_WORDS_OF_A_PREFIX = 6
_BREAK = r"[:?!]\s|\s[-–—]+\s|—|\s[(\[]"
_NUMBER = re.compile(r"\d+|\b(?:i{1,3}|iv|vi{0,3})\b")
_ROMAN = {numeral: str(value) for value, numeral in enumerate("i ii iii iv v vi vii viii".split(), 1)}


class _Pair(NamedTuple):
    given: str
    own: str
    is_cut: bool
    """Whether one of the two was shortened to fit the other."""

    @property
    def likeness(self) -> float:
        return fuzz.ratio(self.given.replace(" ", ""), self.own.replace(" ", "")) / 100 if self.given else 0.0


def title_features(reference: Reference, title: str) -> dict[str, float] | None:
    """None if the reference has nothing like the title. A long title says more than a short one."""
    best = max(_pairs(reference, title), key=lambda pair: pair.likeness - 0.1 * pair.is_cut)
    if best.likeness < LEAST_LIKENESS:
        return None
    words = min(len(set(one.split()) - STOP_WORDS) for one in (best.given, best.own))
    own_words = _has_own_word(best.given, best.own) + _has_own_word(best.own, best.given)
    given, own = ({_ROMAN.get(one, one) for one in _NUMBER.findall(text)} for text in (best.given, best.own))
    other_years = all(any(map(YEAR.fullmatch, numbers)) for numbers in (given - own, own - given))
    return {
        "title_words": min(words, 5),
        "short_title": words < 3,
        "long_title": words > 7,
        "title_distance": 10 * (1 - best.likeness),
        "title_cut_short": best.is_cut,
        "word_added": own_words == 1,
        "word_replaced": own_words == 2,
        "number_in_one_title": given != own and (given < own or own < given),
        "other_number_in_title": bool(given - own and own - given),
        "other_year_in_title": other_years,
        "one_is_a_notice": differ_by_a_notice(reference.text, title),
    }


def _pairs(reference: Reference, title: str) -> list[_Pair]:
    """Either side may have lost its subtitle, and the reference its last words."""
    whole, head = fold(title), _head(title)
    pairs = []
    for text in _spans(reference.text, whole, head) if reference.is_whole else [reference.text]:
        given = fold(text)
        pairs += [_Pair(given, whole, False), _Pair(given, head, True), _Pair(_head(text), whole, True)]
        if given.count(" ") + 1 >= FEWEST_WORDS_OF_A_PREFIX and whole.startswith(given):
            pairs.append(_Pair(given, given, True))
    return pairs


def _head(title: str) -> str:
    return fold(re.split(_BREAK, title, maxsplit=1)[0])


def _spans(text: str, *titles: str) -> list[str]:
    """The runs of a reference, from one mark of punctuation to another, that are most like these folded titles."""
    parts = re.split(r"(?<=[.,;?!)\]])\s+|(?<=[,.])(?=[A-Z][a-z]{2})|[\"“”«»\t|]|\s(?=\(\d{4})|(?<=\.:)\s", text)[:80]
    plain, found = list(map(fold, parts)), []
    for wanted in dict.fromkeys(titles):
        runs = []
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                runs.append((fuzz.ratio(run := " ".join(plain[start:end]), wanted), start, end))
                if len(run) > len(wanted):
                    break
        _, start, end = max(runs)
        found.append(" ".join(parts[start:end]))
    if len(titles[0].split()) > 4 and f" {titles[0]} " in f" {fold(text)} " and len(parts) < 3:
        found.append(titles[0])  # With no punctuation to go by.
    return found


def _has_own_word(text: str, other: str) -> bool:
    others, run_on = other.split(), other.replace(" ", "")
    own = {word for word in text.split() if not _NUMBER.fullmatch(word)} - STOP_WORDS - set(others)
    return any(word not in run_on and all(fuzz.ratio(word, known) < 75 for known in others) for word in own)
