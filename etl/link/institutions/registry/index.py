"""Find the stretches of a string that resemble a name in the registry: the candidates, which are then scored."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.spelling import is_acronym, squeezed
from oag.etl.link.institutions.parsing.words import PARTS
from oag.etl.link.institutions.registry.context import DIRECTIONS
from oag.etl.link.institutions.registry.longer_names import LongerNames
from oag.etl.link.institutions.registry.names import LONGEST_NAME, Name, name_of, names_of
from oag.etl.link.institutions.registry.registry import Organization, Registry
from oag.etl.link.institutions.registry.tokens import Token, read_words, tokens_of
from oag.etl.normalize.names import is_pinyin

LEAST_COVERAGE = 0.75
"""The share of a name's weight that a string must hold for the name to be a candidate."""
MOST_CANDIDATES = 24
"""Of those that are not spelt exactly."""
RARE = 4
"""A word is rare if it is in at most this many names."""
MOST_COMPLETIONS = 12
MOST_INSERTED = 2
_SORTS = PARTS | {"university", "academy", "polytechnic"}
_DEFINING = frozenset(("hospital", "foundation"))
"""Without one of these words, a name is another body's."""
_SAME_ABBREVIATION = {
    "medical": ("medicine",), "technology": ("technical",), "computer": ("computing", "computational"),
    "national": ("natural",), "information": ("informatic",), "science": ("scientific",),
}  # fmt: skip
"""The lexicon reads "Med." as "medical", and it may also mean "medicine"."""
MISSPELT, ABBREVIATED = "misspelt", "abbreviated"
Places = dict[str, list[tuple[int, str]]]
"""For each of the registry's words, the tokens that may stand for it, and how they differ from it."""


@dataclass(slots=True)
class Candidate:
    name: Name
    start: int
    end: int
    """The string's tokens that it spans."""
    missing: float = 0.0
    """The weight of the name's words that the string lacks."""
    inserted: float = 0.0
    """The weight of the other words inside the span."""
    is_reordered: bool = False
    misspelt: int = 0
    abbreviated: int = 0
    has_other_subject: bool = False
    """Whether the inserted words say what it works on, as "Medical" does in "Guangzhou Medical University"."""
    holders: int = 0
    """If the span is a phrase that is only a part of the name, how many organisations' names hold that phrase."""

    @property
    def is_exact(self) -> bool:
        differences = (self.missing, self.inserted, self.is_reordered, self.misspelt, self.abbreviated, self.holders)
        return not any(differences)


class NameIndex:
    """A word's weight is its inverse document frequency among the names."""

    def __init__(self, registry: Registry) -> None:
        listed = [one for one in registry.organizations.values() if registry.current(one).status != "withdrawn"]
        self._names = [name for one in listed for name in names_of(one)]
        self._by_spelling: dict[str, list[Name]] = defaultdict(list)
        for name in self._names:
            self._by_spelling["".join(name.words)].append(name)
        self._add_short_names()
        self._by_acronym: dict[str, list[Organization]] = defaultdict(list)
        for organization in listed:
            for acronym in set(map(squeezed, organization.acronyms)):
                self._by_acronym[acronym].append(organization)
        counts = Counter(word for name in self._names for word in set(name.words))
        # A small registry is weighed as if it were a part of the whole, in which its words would be as rare.
        self._rarest = math.log(max(len(self._names), 100_000))
        self._weights = {word: self._rarest - math.log(count) for word, count in counts.items()}
        self._weights |= {word: 1.0 for word in counts if len(word) <= 2}  # Initials are often left out.
        # A rare word may look like a subject and still be a name, as "Agroscope" is.
        for name in self._names:
            name.is_generic = name.is_generic and (
                name.words[0] in lexicon.UNITS or min(map(counts.__getitem__, name.words)) > RARE
            )
        self._vocabulary = sorted(counts)
        self._numbers = {word: number for number, word in enumerate(self._vocabulary, 1)}
        self._index_words()
        self._longer = LongerNames(self._names, counts)
        self._readings = lru_cache(maxsize=100_000)(self._readings_of)

    def _add_short_names(self) -> None:
        """The lexicon says which of the many bearers of "MIT" or "UCL" is usually meant."""
        for short, full in lexicon.NAMES.items():
            tokens, bearers = tokens_of(read_words(short)), self._by_spelling.get(_spelling(full), [])
            if _spelling(short) not in self._by_spelling:
                self._by_spelling[_spelling(short)] = [name_of(one.organization, tokens, "alias") for one in bearers]

    def _index_words(self) -> None:
        """A name is listed under its rarest words only: enough of them that a candidate must have one."""
        self._words = np.zeros((len(self._names), LONGEST_NAME), np.int32)
        self._word_weights = np.zeros(self._words.shape, np.float32)
        postings = defaultdict(list)
        for row, name in enumerate(self._names):
            weights = [self._weights[word] for word in name.words]
            self._words[row, : len(weights)] = [self._numbers[word] for word in name.words]
            self._word_weights[row, : len(weights)] = weights
            left = total = sum(weights)
            for weight, word in sorted(zip(weights, name.words, strict=True), reverse=True):
                if left < LEAST_COVERAGE * total:
                    break
                postings[word].append(row)
                left -= weight
        self._postings = {word: np.array(rows, np.int32) for word, rows in postings.items()}
        self._needed = LEAST_COVERAGE * self._word_weights.sum(1)
        self._is_present = np.zeros(len(self._vocabulary) + 1, np.float32)

    def weight(self, word: str) -> float:
        return self._weights.get(word, self._rarest)

    def candidates(self, tokens: Sequence[Token]) -> list[Candidate]:
        """A generic name counts only as a whole phrase, and an inexact one not inside a name that is spelt exactly."""
        exact = [one for one in self._exact(tokens) if not one.name.is_generic or _is_phrase(tokens, one)]
        whole = {(one.start, one.end) for one in exact if one.name.form in ("display_name", "label")}
        inexact = [
            one
            for one in self._inexact(tokens, {id(one.name) for one in exact})
            if not any(start <= one.start and one.end <= end for start, end in whole)
            and (not one.name.is_generic or _is_phrase(tokens, one))
        ]
        parts = (Candidate(name, start, end, holders=n) for name, start, end, n in self._longer.holding(tokens, whole))
        return [*exact, *self._acronyms(tokens), *inexact, *parts]

    def _exact(self, tokens: Sequence[Token]) -> Iterator[Candidate]:
        """Spaces do not count, so "Jiaotong" is "Jiao Tong"."""
        for start in range(len(tokens)):
            spelling = ""
            for end, token in enumerate(tokens[start : start + LONGEST_NAME], start + 1):
                spelling += token.text
                for name in self._by_spelling.get(spelling, ()):
                    yield Candidate(name, start, end)

    def _acronyms(self, tokens: Sequence[Token]) -> Iterator[Candidate]:
        for at, token in enumerate(tokens):
            is_spelt_out = token.end - token.start > 2
            if (is_spelt_out or is_acronym(token.printed) or len(tokens) == 1) and not _is_code(tokens, at):
                letters = token.text if is_spelt_out else token.word.folded
                for organization in () if gazetteer().has(letters, True) else self._by_acronym.get(letters, ()):
                    yield Candidate(name_of(organization, [token], "acronym"), at, at + 1)

    def _inexact(self, tokens: Sequence[Token], found: set[int]) -> Iterator[Candidate]:
        """`found` has the identity of each name that is a candidate already."""
        is_abridged = any(token.word.folded in lexicon.ABBREVIATIONS for token in tokens)
        places: Places = defaultdict(list)
        for at, token in enumerate(tokens):
            may_be_cut = token.word.cut or (is_abridged and token.text == token.word.folded)
            for word, how in self._readings(token.text, may_be_cut):
                places[word].append((at, how))
        if not (postings := [self._postings[word] for word in places if word in self._postings]):
            return
        rows, numbers = np.concatenate(postings), [self._numbers[word] for word in places]
        self._is_present[numbers] = 1
        covered = np.einsum("ij,ij->i", self._is_present[self._words[rows]], self._word_weights[rows])
        self._is_present[numbers] = 0
        enough = covered >= self._needed[rows]
        best = sorted(set(zip((-covered[enough]).tolist(), rows[enough].tolist(), strict=True)))
        for _, row in best[:MOST_CANDIDATES]:
            if id(self._names[row]) not in found and (candidate := self._aligned(self._names[row], places, tokens)):
                yield candidate

    def _readings_of(self, text: str, may_be_cut: bool) -> list[tuple[str, str]]:
        """The registry's words that a token may stand for, each with how it differs."""
        found = [(text, "")] if text in self._weights else []
        found += [(word, ABBREVIATED) for word in _SAME_ABBREVIATION.get(text, ()) if word in self._weights]
        if may_be_cut and 2 < len(text) < 9 and text.isalpha():
            longer = sorted(self._starting_with(text), key=self._weights.__getitem__)
            found += [(word, ABBREVIATED) for word in longer[:MOST_COMPLETIONS] if word != text]
        is_rare = self.weight(text) >= self._rarest - 1
        if len(text) > (5 if is_rare else 10) and not is_pinyin(text) and not gazetteer().has(text):
            near = process.extract(
                text,
                self._starting_with(text[:2]),
                scorer=OSA.distance,
                score_cutoff=1 + (is_rare and len(text) > 9),
                limit=5,
            )
            found += [(word, MISSPELT) for word, distance, _ in near if distance]
        return found

    def _starting_with(self, prefix: str) -> list[str]:
        return self._vocabulary[bisect_left(self._vocabulary, prefix) : bisect_left(self._vocabulary, prefix + "~")]

    def _aligned(self, name: Name, places: Places, tokens: Sequence[Token]) -> Candidate | None:
        """The best way to lay the name over the string, trying each place of its rarest word."""
        anchor = max((word for word in name.words if word in places), key=self._weights.__getitem__)
        options = (self._placed(name, places, tokens, at - name.words.index(anchor)) for at, _ in places[anchor][:3])
        return min(filter(None, options), key=lambda one: (one.missing + one.inserted, one.is_reordered), default=None)

    def _placed(self, name: Name, places: Places, tokens: Sequence[Token], first: int) -> Candidate | None:
        """Put each word of the name as near as it is found to where it would be if the name began at `first`."""
        taken: dict[int, str] = {}
        absent = []
        for expected, word in enumerate(name.words, first):
            free = [(abs(at - expected), at, how) for at, how in places.get(word, ()) if at not in taken]
            if free and (nearest := min(free))[0] <= len(name.words):
                taken[nearest[1]] = nearest[2]
            else:
                absent.append(word)
        start, end = min(taken), max(taken) + 1
        extra = [tokens[at] for at in range(start, end) if at not in taken]
        if len(extra) > MOST_INSERTED or (absent and extra) or (name.is_generic and (absent or extra)):
            return None
        if any(token.text in DIRECTIONS or (len(name.words) == 2 and token.text not in _SORTS) for token in extra):
            return None  # "Kyoto Sangyo University" is not Kyoto University.
        missing, hows = sum(map(self.weight, absent)), list(taken.values())
        is_covered = missing <= (1 - LEAST_COVERAGE) * sum(map(self.weight, name.words))
        if absent and not (is_covered and _may_lack(absent, [tokens[at] for at in sorted(taken)])):
            return None
        if len(name.words) == 1 and ABBREVIATED in hows:
            return None
        differences = (list(taken) != sorted(taken), hows.count(MISSPELT), hows.count(ABBREVIATED))
        inserted = sum(self.weight(token.text) for token in extra)
        is_subject = bool(extra) and all(token.word.common and token.text not in _SORTS for token in extra)
        return Candidate(name, start, end, missing, inserted, *differences, is_subject)


def _is_code(tokens: Sequence[Token], at: int) -> bool:
    """Whether a token is a legal form, or a state before its postal code: "VA 22030"."""
    word, following = tokens[at].word, tokens[at + 1 : at + 2]
    has_postal_code = bool(following) and following[0].text.isdigit()
    return word.usual in lexicon.LEGAL_FORMS or (has_postal_code and word.folded in gazetteer().codes)


def _is_phrase(tokens: Sequence[Token], span: Candidate) -> bool:
    """Whether punctuation, a particle or a word that is not a common one lies on either side of the span."""
    begins = tokens[span.start].link or not tokens[span.start - 1].word.common
    return bool(begins) and (
        span.end == len(tokens) or tokens[span.end].link == "break" or not tokens[span.end].word.common
    )


def _may_lack(absent: list[str], present: list[Token]) -> bool:
    """ "Stockholm" is not "Stockholm University", nor is "Cancer Hospital" the "Cancer Institute"."""
    words = [token.word for token in present]
    if len(words) < 2 or not _DEFINING.isdisjoint(absent) or gazetteer().has(" ".join(word.folded for word in words)):
        return False
    return _SORTS.isdisjoint(absent) or (len(words) > 2 and not _SORTS.isdisjoint(word.usual for word in words))


def _spelling(name: str) -> str:
    return "".join(token.text for token in tokens_of(read_words(name)))
