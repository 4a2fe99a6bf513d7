"""Find *candidates*: the spans of an affiliation string that resemble a name in the registry.

A word's *weight* is its inverse document frequency among the registry's names.
"""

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
from oag.etl.link.institutions.parsing.words import ALL_TYPES
from oag.etl.link.institutions.registry.context import DIRECTIONS
from oag.etl.link.institutions.registry.names import MAX_NAME_TOKENS, Name, all_names, make_name
from oag.etl.link.institutions.registry.organizations import Organization, Registry
from oag.etl.link.institutions.registry.partial_names import PartialNameIndex
from oag.etl.link.institutions.registry.tokens import Token, is_within, tokenize
from oag.etl.link.spelling import fold_unspaced, is_acronym
from oag.etl.normalize.names import is_pinyin

MIN_COVERAGE = 0.75
"""The share of a name's weight that a string must contain for the name to be a candidate."""
MAX_INEXACT_CANDIDATES = 24
MAX_RARE_WORD_COUNT = 4
"""A word is rare if it occurs in at most this many names."""
MAX_COMPLETIONS = 12
"""The most words that one truncated word may stand for. The most frequent are tried."""
MAX_INSERTED_TOKENS = 2
_REQUIRED_WORDS = frozenset(("hospital", "foundation"))
"""A name from which one of these words is missing belongs to another organisation."""
_OTHER_EXPANSIONS = {
    "medical": ("medicine",), "technology": ("technical",), "computer": ("computing", "computational"),
    "national": ("natural",), "information": ("informatic",), "science": ("scientific",),
}  # fmt: skip
"""The lexicon expands "Med." to "medical", but it may also mean "medicine"."""
MISSPELT, ABBREVIATED = "misspelt", "abbreviated"
Occurrences = dict[str, list[tuple[int, str]]]
"""For each registry word, the indexes of the tokens that may stand for it, with `MISSPELT`, `ABBREVIATED` or ""."""


@dataclass(slots=True)
class Candidate:
    """A registry name that a span of tokens may mean, and how the two differ."""

    name: Name
    start: int
    end: int
    missing: float = 0.0
    """The weight of the name's words that the string lacks."""
    inserted: float = 0.0
    """The weight of the other words inside the span."""
    is_reordered: bool = False
    n_misspelt: int = 0
    n_abbreviated: int = 0
    has_other_subject: bool = False
    """Whether the inserted words give a subject, as "Medical" does in "Guangzhou Medical University"."""
    n_containing: int = 0
    """If the span is only a part of the name, the number of organisations whose names contain that part."""

    @property
    def is_exact(self) -> bool:
        differences = (self.missing, self.inserted, self.is_reordered, self.n_misspelt, self.n_abbreviated)
        return not (any(differences) or self.n_containing)


class NameIndex:
    """The registry's names, indexed for exact, acronym, inexact and partial lookup."""

    def __init__(self, registry: Registry) -> None:
        organizations = [org for org in registry.organizations.values() if registry.current(org).status != "withdrawn"]
        self._names = [name for organization in organizations for name in all_names(organization)]
        self._by_spelling: dict[str, list[Name]] = defaultdict(list)
        for name in self._names:
            self._by_spelling["".join(name.words)].append(name)
        self._add_short_names()
        self._by_acronym: dict[str, list[Organization]] = defaultdict(list)
        for organization in organizations:
            for acronym in set(map(fold_unspaced, organization.acronyms)):
                self._by_acronym[acronym].append(organization)
        counts = Counter(word for name in self._names for word in set(name.words))
        # A small registry is weighted as if it were a part of the whole of ROR, in which its words would be as rare.
        self._max_weight = math.log(max(len(self._names), 100_000))
        self._weights = {word: self._max_weight - math.log(count) for word, count in counts.items()}
        self._weights |= {word: 1.0 for word in counts if len(word) <= 2}  # Initials are often left out.
        # A rare word may look like a subject and still be a name, as "Agroscope" is.
        for name in self._names:
            if name.is_generic and name.words[0] not in lexicon.UNITS:
                name.is_generic = min(counts[word] for word in name.words) > MAX_RARE_WORD_COUNT
        self._vocabulary = sorted(counts)
        self._word_ids = {word: word_id for word_id, word in enumerate(self._vocabulary, 1)}  # 0 is padding.
        self._build_postings()
        self._partial_names = PartialNameIndex(self._names, counts)
        self._possible_words = lru_cache(maxsize=100_000)(self._find_possible_words)

    def _add_short_names(self) -> None:
        """Add the lexicon's short names as aliases. It says which organisation "MIT" or "UCL" usually means."""
        for short, full in lexicon.FULL_NAMES.items():
            if (spelling := _unspaced(short)) not in self._by_spelling:
                names = self._by_spelling.get(_unspaced(full), [])
                self._by_spelling[spelling] = [make_name(name.organization, tokenize(short), "alias") for name in names]

    def _build_postings(self) -> None:
        """Build an inverted index from words to names, and matrices with a row of word ids and weights for each name.

        A name is listed only under its rarest words: enough of them that any string with `MIN_COVERAGE` has one.
        """
        self._name_word_ids = np.zeros((len(self._names), MAX_NAME_TOKENS), np.int32)
        self._name_weights = np.zeros(self._name_word_ids.shape, np.float32)
        postings = defaultdict(list)
        for row, name in enumerate(self._names):
            weights = [self._weights[word] for word in name.words]
            self._name_word_ids[row, : len(weights)] = [self._word_ids[word] for word in name.words]
            self._name_weights[row, : len(weights)] = weights
            remaining = total = sum(weights)
            for weight, word in sorted(zip(weights, name.words, strict=True), reverse=True):
                if remaining < MIN_COVERAGE * total:
                    break
                postings[word].append(row)
                remaining -= weight
        self._postings = {word: np.array(rows, np.int32) for word, rows in postings.items()}
        self._min_covered = MIN_COVERAGE * self._name_weights.sum(1)
        self._is_present = np.zeros(len(self._vocabulary) + 1, np.float32)  # Reused by `_inexact_candidates`.

    def weight(self, word: str) -> float:
        """Return a word's inverse document frequency among the registry's names. An unknown word has the highest."""
        return self._weights.get(word, self._max_weight)

    def candidates(self, tokens: Sequence[Token]) -> list[Candidate]:
        """Find the registry names that spans of a string may mean: exactly, by acronym, inexactly or in part.

        An inexact or partial match is left out if it lies inside an exact match of an official name.
        """
        exact = [candidate for candidate in self._exact_candidates(tokens) if _is_delimited(candidate, tokens)]
        official_spans = {(c.start, c.end) for c in exact if c.name.form in ("display_name", "label")}
        similar = self._inexact_candidates(tokens, {id(c.name) for c in exact})
        inexact = [c for c in similar if _is_delimited(c, tokens) and not is_within(c.start, c.end, official_spans)]
        parts = self._partial_names.search(tokens, official_spans)
        partial = (Candidate(name, start, end, n_containing=count) for name, start, end, count in parts)
        return [*exact, *self._acronym_candidates(tokens), *inexact, *partial]

    def _exact_candidates(self, tokens: Sequence[Token]) -> Iterator[Candidate]:
        """Yield the spans that equal a name. Spaces do not count, so "Jiaotong" equals "Jiao Tong"."""
        for start in range(len(tokens)):
            spelling = ""
            for end, token in enumerate(tokens[start : start + MAX_NAME_TOKENS], start + 1):
                spelling += token.text
                for name in self._by_spelling.get(spelling, ()):
                    yield Candidate(name, start, end)

    def _acronym_candidates(self, tokens: Sequence[Token]) -> Iterator[Candidate]:
        """Yield the tokens that are an organisation's acronym, unless they are also a place."""
        for i, token in enumerate(tokens):
            is_dotted = token.end - token.start > 2  # As in "M.I.T.".
            if (is_dotted or is_acronym(token.raw) or len(tokens) == 1) and not _is_state_or_legal_form(tokens, i):
                letters = token.text if is_dotted else token.word.folded
                for organization in () if gazetteer().has(letters, True) else self._by_acronym.get(letters, ()):
                    yield Candidate(make_name(organization, [token], "acronym"), i, i + 1)

    def _inexact_candidates(self, tokens: Sequence[Token], skipped: set[int]) -> Iterator[Candidate]:
        """Yield the names whose words the string mostly has. `skipped` has the `id()` of each name already found."""
        is_abridged = any(token.word.folded in lexicon.ABBREVIATIONS for token in tokens)
        occurrences: Occurrences = defaultdict(list)
        for i, token in enumerate(tokens):
            may_be_truncated = token.word.is_truncated or (is_abridged and token.text == token.word.folded)
            for word, difference in self._possible_words(token.text, may_be_truncated):
                occurrences[word].append((i, difference))
        if not (postings := [self._postings[word] for word in occurrences if word in self._postings]):
            return
        rows, word_ids = np.concatenate(postings), [self._word_ids[word] for word in occurrences]
        # For each name in `rows`, add up the weights of its words that the string has.
        self._is_present[word_ids] = 1
        covered = np.einsum("ij,ij->i", self._is_present[self._name_word_ids[rows]], self._name_weights[rows])
        self._is_present[word_ids] = 0
        enough = covered >= self._min_covered[rows]
        best = sorted(set(zip((-covered[enough]).tolist(), rows[enough].tolist(), strict=True)))
        for _, row in best[:MAX_INEXACT_CANDIDATES]:
            if id(name := self._names[row]) not in skipped and (candidate := self._align(name, occurrences, tokens)):
                yield candidate

    def _find_possible_words(self, text: str, may_be_truncated: bool) -> list[tuple[str, str]]:
        """Return the registry's words that a token may stand for, each with how the token differs from it."""
        words = [(text, "")] if text in self._weights else []
        words += [(word, ABBREVIATED) for word in _OTHER_EXPANSIONS.get(text, ()) if word in self._weights]
        if may_be_truncated and 2 < len(text) < 9 and text.isalpha():
            longer = sorted(self._starting_with(text), key=self._weights.__getitem__)
            words += [(word, ABBREVIATED) for word in longer[:MAX_COMPLETIONS] if word != text]
        is_rare = self.weight(text) >= self._max_weight - 1
        if len(text) > (5 if is_rare else 10) and not is_pinyin(text) and not gazetteer().has(text):
            choices, max_edits = self._starting_with(text[:2]), 2 if is_rare and len(text) > 9 else 1
            similar = process.extract(text, choices, scorer=OSA.distance, score_cutoff=max_edits, limit=5)
            words += [(word, MISSPELT) for word, distance, _ in similar if distance]
        return words

    def _starting_with(self, prefix: str) -> list[str]:
        """Return the registry's words that have this prefix."""
        return self._vocabulary[bisect_left(self._vocabulary, prefix) : bisect_left(self._vocabulary, prefix + "~")]

    def _align(self, name: Name, occurrences: Occurrences, tokens: Sequence[Token]) -> Candidate | None:
        """Return the best alignment of a name with the string, trying up to three occurrences of its rarest word."""
        anchor = max((word for word in name.words if word in occurrences), key=self._weights.__getitem__)
        starts = (i - name.words.index(anchor) for i, _ in occurrences[anchor][:3])
        options = filter(None, (self._align_at(start, name, occurrences, tokens) for start in starts))
        return min(options, key=lambda option: (option.missing + option.inserted, option.is_reordered), default=None)

    def _align_at(self, first: int, name: Name, occurrences: Occurrences, tokens: Sequence[Token]) -> Candidate | None:
        """Align a name that is expected to start at token `first`. Return None if it differs too much.

        Each of its words takes the unused token that is nearest to the word's expected position.
        """
        used: dict[int, str] = {}  # How each token that is used differs from its word, by the token's index.
        absent = []
        for expected, word in enumerate(name.words, first):
            unused = [(abs(i - expected), i, kind) for i, kind in occurrences.get(word, ()) if i not in used]
            if unused and (nearest := min(unused))[0] <= len(name.words):
                used[nearest[1]] = nearest[2]
            else:
                absent.append(word)
        start, end = min(used), max(used) + 1
        extra = [tokens[i] for i in range(start, end) if i not in used]
        if len(extra) > MAX_INSERTED_TOKENS or (absent and extra) or (name.is_generic and (absent or extra)):
            return None
        if any(token.text in DIRECTIONS or (len(name.words) == 2 and token.text not in ALL_TYPES) for token in extra):
            return None  # "Kyoto Sangyo University" is not Kyoto University.
        missing, differences = sum(map(self.weight, absent)), list(used.values())
        is_covered = missing <= (1 - MIN_COVERAGE) * sum(map(self.weight, name.words))
        if absent and not (is_covered and _may_lack(absent, [tokens[i] for i in sorted(used)])):
            return None
        if len(name.words) == 1 and ABBREVIATED in differences:
            return None
        inserted, is_reordered = sum(self.weight(token.text) for token in extra), list(used) != sorted(used)
        n_misspelt, n_abbreviated = differences.count(MISSPELT), differences.count(ABBREVIATED)
        is_subject = bool(extra) and all(token.word.is_generic and token.text not in ALL_TYPES for token in extra)
        return Candidate(name, start, end, missing, inserted, is_reordered, n_misspelt, n_abbreviated, is_subject)


def _is_state_or_legal_form(tokens: Sequence[Token], i: int) -> bool:
    """Whether a token only looks like an acronym: a legal form, or a state before its postal code ("VA 22030")."""
    word, has_postal_code = tokens[i].word, i + 1 < len(tokens) and tokens[i + 1].text.isdigit()
    return word.norm in lexicon.LEGAL_FORMS or (has_postal_code and word.folded in gazetteer().codes)


def _is_delimited(candidate: Candidate, tokens: Sequence[Token]) -> bool:
    """Whether the span is a whole name. It is not if the name is generic and more generic words adjoin it."""
    start, end = candidate.start, candidate.end
    extends_left = not tokens[start].separator and tokens[start - 1].word.is_generic
    extends_right = end < len(tokens) and not tokens[end].starts_phrase and tokens[end].word.is_generic
    return not (candidate.name.is_generic and (extends_left or extends_right))


def _may_lack(absent: list[str], present: list[Token]) -> bool:
    """Whether a name is still recognisable without its `absent` words.

    "Stockholm" is not Stockholm University, and "Cancer Hospital" is not the Cancer Institute.
    """
    words = [token.word for token in present]
    if len(words) < 2 or _REQUIRED_WORDS.intersection(absent) or gazetteer().has(" ".join(w.folded for w in words)):
        return False
    return ALL_TYPES.isdisjoint(absent) or (len(words) > 2 and any(word.norm in ALL_TYPES for word in words))


def _unspaced(name: str) -> str:
    """Return a name's normalised tokens joined without spaces, for exact lookup."""
    return "".join(token.text for token in tokenize(name))
