"""Measure how two folded titles differ, by string similarities and by the words that only one of them has."""

import re
from functools import lru_cache
from operator import contains
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist
from scipy import sparse

from oag.etl.kernels.arrays import Array, as_array, expand_ranges, pair_similarity, to_strings
from oag.etl.kernels.buffers import text_buffers
from oag.etl.kernels.columns import build_lists, flatten_words, map_distinct, remove_spaces, to_mask
from oag.etl.link.papers.titles import NUMERALS
from oag.etl.normalize.folding import STOP_WORDS

MIN_TYPO_SIMILARITY = 0.93
"""Titles this similar may differ only by a typo."""
MIN_SIMILAR = 0.85
"""Titles this similar in their letters need no comparison as sets of words."""
MIN_COMPARABLE = 0.6
"""Titles this similar are *comparable*: they are worth comparing word by word."""
MIN_WORD_SIMILARITY = 0.75
"""Words this similar are two spellings of the same word, unless they begin differently."""
_DIGRAPH = re.compile("[ao]e")
_SYNONYMS = NUMERALS | {"vs": "versus", "first": "1st", "second": "2nd", "third": "3rd"}
_STOP_WORDS = pa.array(sorted(STOP_WORDS))


class Wordings(NamedTuple):
    """Measures with a value for each pair of titles. Similarities run from 0 to 1, and what is not computed is 0."""

    ratio: Array
    """The similarity of the letters, ignoring spaces."""
    overlap: Array
    """The similarity of the sets of words. It is computed only if `ratio` is below `MIN_SIMILAR`."""
    prefix: Array
    """The length of the common prefix, as a share of the shorter title."""
    partial: Array
    """For comparable titles, the similarity of the shorter one to the best-matching stretch of the other."""
    reordered: Array
    """For comparable titles, the similarity of the letters once the words are sorted."""
    swapped: Array
    """Each title has some number of words that the other lacks in any spelling. This is the lower number."""
    added: Array
    """The higher of those two numbers."""
    replaced: Array
    """Whether the titles differ in exactly one such word. That is typical of a series, and rare for one paper."""


def compare_wordings(titles: pa.ChunkedArray, left: Array, right: Array, is_wanted: Array) -> Wordings:
    """Measure string similarities and differing words between the titles of the pairs of rows that `is_wanted` flags.

    Two titles are compared once, however many records have them.
    """
    result = Wordings(*(np.zeros(len(left), dtype) for dtype in (*[np.float32] * 5, int, int, bool)))
    if is_wanted.any():
        rows, ends = np.unique(np.append(left[is_wanted], right[is_wanted]), return_inverse=True)
        distinct = as_array(titles.take(rows)).dictionary_encode()
        a, b = distinct.indices.to_numpy().astype(np.int64)[ends].reshape(2, -1)
        # Pack the codes of each pair's two titles into one integer, to find the distinct pairs.
        pairs, inverse = np.unique(np.minimum(a, b) << 32 | np.maximum(a, b), return_inverse=True)
        for column, values in zip(result, _compare(distinct.dictionary, *np.divmod(pairs, 1 << 32)), strict=True):
            column[is_wanted] = values[inverse]
    return result


def _compare(titles: pa.Array, a: Array, b: Array) -> Wordings:
    """Measure string similarities and differing words between `titles[a]` and `titles[b]`, where `a <= b`."""
    unspaced = remove_spaces(titles)
    spaced, letters, size = to_strings(titles), to_strings(unspaced), pc.binary_length(unspaced).to_numpy()
    ratio, overlap = pair_similarity(fuzz.ratio, letters[a], letters[b]), np.zeros(len(a), np.float32)
    unlike = ratio < MIN_SIMILAR
    overlap[unlike] = pair_similarity(fuzz.token_set_ratio, spaced[a[unlike]], spaced[b[unlike]])
    prefix = cpdist(letters[a], letters[b], scorer=Prefix.similarity) / np.maximum(np.minimum(size[a], size[b]), 1)

    comparable = np.flatnonzero(np.maximum(ratio, overlap) >= MIN_COMPARABLE)
    first, second = a[comparable], b[comparable]
    words, unmatched = _TitleWords(titles), np.zeros((2, len(a)), int)
    unmatched[:, comparable] = words.count_unmatched(first, second), words.count_unmatched(second, first)
    swapped, added = np.sort(unmatched, axis=0)
    partial, reordered = np.zeros((2, len(a)), np.float32)
    reordered[comparable] = pair_similarity(fuzz.token_sort_ratio, spaced[first], spaced[second])
    partial[comparable] = pair_similarity(fuzz.partial_ratio, letters[first], letters[second])
    one_replaced = (swapped > 0) & words.differ_in_one_word(a, b)
    return Wordings(ratio, overlap, prefix, partial, reordered, swapped, added, one_replaced)


@lru_cache(maxsize=100_000)
def normalize_spelling(word: str) -> str:
    """Return one spelling for all variants of a word, such as `oesophageal` and `esophageal`, or `ii` and `2`."""
    return _SYNONYMS.get(word) or _DIGRAPH.sub("e", word).replace("ph", "f")


@lru_cache(maxsize=100_000)
def begin_alike(first: str, second: str) -> bool:
    """Return whether two similar words begin alike. A prefix changes the meaning, as in `women` or `hypotension`."""
    return Prefix.similarity(first, second) >= 5 or (first[:2] == second[:2] and OSA.distance(first, second) <= 1)


class _TitleWords:
    """The words of some titles in their normalised spellings, stored as indexes into a vocabulary."""

    def __init__(self, titles: pa.Array) -> None:
        rows, words = flatten_words(titles)
        spellings, spelling_codes = map_distinct(words, normalize_spelling)
        encoded = pa.array(spellings, pa.string()).dictionary_encode()
        vocabulary, self.words = encoded.dictionary, encoded.indices.to_numpy()[spelling_codes]
        # For each word of the vocabulary. Its `alphabet` has a bit for each letter that it contains.
        self.spelling, self.is_stop = to_strings(vocabulary), to_mask(pc.is_in(vocabulary, _STOP_WORDS))
        offsets, data = text_buffers(vocabulary)
        self.length, self.alphabet = np.diff(offsets), np.bitwise_or.reduceat(np.uint32(1) << data % 32, offsets[:-1])
        # For each title.
        self.word_count = np.bincount(rows, minlength=len(titles))
        self.first_word = np.cumsum(self.word_count) - self.word_count
        self.unspaced = to_strings(pc.binary_join(build_lists(rows, vocabulary.take(self.words), len(titles)), ""))
        self.has_word = sparse.csr_array((np.ones(len(rows), bool), (rows, self.words)), (len(titles), len(vocabulary)))

    def list_words(self, titles: Array) -> tuple[Array, Array]:
        """List all the words of some titles, as two arrays: an index into `titles`, and one into the vocabulary."""
        index, positions = expand_ranges(self.first_word[titles], self.word_count[titles])
        return index, self.words[positions]

    def count_unmatched(self, first: Array, second: Array) -> Array:
        """Count for each pair the content words of the first title that the second lacks.

        A word is not lacking if the second title has it misspelt or, from four letters up, anywhere in its letters.
        """
        pair, word = (self.has_word[first] > self.has_word[second]).nonzero()
        pair, word = pair[~self.is_stop[word]], word[~self.is_stop[word]]
        # Set each missing word `a` against each word `b` of the second title.
        missing, b = self.list_words(second[pair])
        a = word[missing]
        # Each letter that only one of two words has needs an edit, which rules out most of them cheaply.
        min_edits = np.bitwise_count(self.alphabet[a] ^ self.alphabet[b])
        near = np.flatnonzero(min_edits <= (1 - MIN_WORD_SIMILARITY) * (self.length[a] + self.length[b]))
        near = near[pair_similarity(fuzz.ratio, self.spelling[a[near]], self.spelling[b[near]]) >= MIN_WORD_SIMILARITY]
        is_misspelt = np.fromiter(map(begin_alike, self.spelling[a[near]], self.spelling[b[near]]), bool, len(near))
        is_inside = np.fromiter(map(contains, self.unspaced[second[pair]], self.spelling[word]), bool, len(word))
        is_unmatched = ~is_inside | (self.length[word] < 4)
        is_unmatched[missing[near[is_misspelt]]] = False
        return np.bincount(pair[is_unmatched], minlength=len(first))

    def differ_in_one_word(self, first: Array, second: Array) -> Array:
        """Return which pairs of titles have the same number of words, and differ at exactly one position."""
        same_length = np.flatnonzero(self.word_count[first] == self.word_count[second])
        (pair, a), (_, b) = self.list_words(first[same_length]), self.list_words(second[same_length])
        return np.asarray(np.bincount(same_length[pair[a != b]], minlength=len(first)) == 1)
