"""How two titles differ, for pairs whose folded titles are not the same."""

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

from oag.etl.kernels.arrays import Array, joined, similarity, spans, texts
from oag.etl.kernels.buffers import bytes_of
from oag.etl.kernels.columns import as_lists, each_distinct, holds, run_on, words_of
from oag.etl.link.papers.titles import NUMERALS
from oag.etl.normalize.folding import STOP_WORDS

SLIP, SIMILAR, COMPARABLE = 0.93, 0.85, 0.6
"""How alike two titles are, at least, that differ by a slip, are similar, or are compared word by word."""
SAME_WORD = 0.75
"""Words this similar are two spellings of one, unless they begin differently."""
_DIGRAPH = re.compile("[ao]e")
_SYNONYMS = NUMERALS | {"vs": "versus", "first": "1st", "second": "2nd", "third": "3rd"}
_STOP_WORDS = pa.array(sorted(STOP_WORDS))


class Wordings(NamedTuple):
    """For each pair. All are 0 for a pair that was not compared."""

    ratio: Array
    """The similarity of the letters."""
    overlap: Array
    """That of the sets of words. It is not looked for where the letters are `SIMILAR`."""
    start: Array
    """The share of the shorter's letters with which the other starts."""
    within: Array
    """The similarity of the shorter to the stretch of the other that is most like it, where they are comparable."""
    reordered: Array
    """The similarity of the letters once the words are sorted, where they are comparable."""
    dropped: Array
    added: Array
    """How many words each has that the other lacks in any spelling: the lower count, and the higher."""
    replaced: Array
    """Whether they differ in one such word alone, as the papers of a series do and two wordings seldom."""


def compare_wordings(titles: pa.ChunkedArray, left: Array, right: Array, asked: Array) -> Wordings:
    """Of the pairs that are `asked`. Two titles are compared once, however many records bear each."""
    found = Wordings(*(np.zeros(len(left), kind) for kind in (*[np.float32] * 5, int, int, bool)))
    if asked.any():
        used, ends = np.unique(np.append(left[asked], right[asked]), return_inverse=True)
        distinct = joined(titles.take(used)).dictionary_encode()
        a, b = distinct.indices.to_numpy().astype(np.int64)[ends].reshape(2, -1)
        pairs, back = np.unique(np.minimum(a, b) << 32 | np.maximum(a, b), return_inverse=True)
        for values, compared in zip(found, _compare(distinct.dictionary, *np.divmod(pairs, 1 << 32)), strict=True):
            values[asked] = compared[back]
    return found


def _compare(titles: pa.Array, a: Array, b: Array) -> Wordings:
    unspaced = run_on(titles)
    spaced, letters, size = texts(titles), texts(unspaced), pc.binary_length(unspaced).to_numpy()
    ratio, overlap = similarity(fuzz.ratio, letters[a], letters[b]), np.zeros(len(a), np.float32)
    unlike = ratio < SIMILAR
    overlap[unlike] = similarity(fuzz.token_set_ratio, spaced[a[unlike]], spaced[b[unlike]])
    shorter, prefix = np.minimum(size[a], size[b]), cpdist(letters[a], letters[b], scorer=Prefix.similarity)
    words, own = _Words(titles), np.zeros((2, len(a)), int)
    at = np.flatnonzero(np.maximum(ratio, overlap) >= COMPARABLE)
    own[:, at] = words.count_own(a[at], b[at]), words.count_own(b[at], a[at])
    dropped, added = np.sort(own, axis=0)
    within, reordered = np.zeros((2, len(a)), np.float32)
    reordered[at] = similarity(fuzz.token_sort_ratio, spaced[a[at]], spaced[b[at]])
    within[at] = similarity(fuzz.partial_ratio, letters[np.minimum(a, b)[at]], letters[np.maximum(a, b)[at]])
    return Wordings(
        ratio,
        overlap,
        prefix / np.maximum(shorter, 1),
        within,
        reordered,
        dropped,
        added,
        (dropped > 0) & words.differ_once(a, b),
    )


@lru_cache(maxsize=100_000)
def usual_spelling(word: str) -> str:
    return _SYNONYMS.get(word) or _DIGRAPH.sub("e", word).replace("ph", "f")


@lru_cache(maxsize=100_000)
def begin_alike(first: str, second: str) -> bool:
    """A prefix changes a word's meaning, as in `women`, `atypical`, `macroscopic` and `hypotension`."""
    return Prefix.similarity(first, second) >= 5 or (first[:2] == second[:2] and OSA.distance(first, second) <= 1)


class _Words:
    """The words of some titles, flat, as places in their vocabulary."""

    def __init__(self, titles: pa.Array) -> None:
        rows, words = words_of(titles)
        usual, which = each_distinct(words, usual_spelling)
        encoded = pa.array(usual, pa.string()).dictionary_encode()
        self.word, self.count = encoded.indices.to_numpy()[which], np.bincount(rows, minlength=len(titles))
        self.start = np.cumsum(self.count) - self.count
        self.spelling, self.is_stop = texts(encoded.dictionary), holds(pc.is_in(encoded.dictionary, _STOP_WORDS))
        self.letters = texts(pc.binary_join(as_lists(rows, encoded.dictionary.take(self.word), len(titles)), ""))
        offsets, data = bytes_of(encoded.dictionary)
        self.size, self.alphabet = np.diff(offsets), np.bitwise_or.reduceat(np.uint32(1) << data % 32, offsets[:-1])
        self.held = sparse.csr_array((np.ones(len(rows), bool), (rows, self.word)), (len(titles), len(self.size)))

    def of(self, titles: Array) -> tuple[Array, Array]:
        """Each word of each of `titles`, with the title's place among them."""
        owner, at = spans(self.start[titles], self.count[titles])
        return owner, self.word[at]

    def count_own(self, one: Array, other: Array) -> Array:
        """How many telling words of one title are neither like one of the other's nor among its letters."""
        pair, word = (self.held[one] > self.held[other]).nonzero()
        pair, word = pair[~self.is_stop[word]], word[~self.is_stop[word]]
        lacking, known = self.of(other[pair])
        # Each letter that only one of two words has must be put in or left out, which rules most pairs out.
        edits = np.bitwise_count(self.alphabet[word][lacking] ^ self.alphabet[known])
        near = np.flatnonzero(edits <= (1 - SAME_WORD) * (self.size[word][lacking] + self.size[known]))
        near = near[similarity(fuzz.ratio, self.spelling[word[lacking[near]]], self.spelling[known[near]]) >= SAME_WORD]
        spellings = self.spelling[word[lacking[near]]], self.spelling[known[near]]
        is_respelt = np.fromiter(map(begin_alike, *spellings), bool, len(near))
        is_inside = np.fromiter(map(contains, self.letters[other[pair]], self.spelling[word]), bool, len(word))
        is_own = ~is_inside | (self.size[word] < 4)
        is_own[lacking[near[is_respelt]]] = False
        return np.bincount(pair[is_own], minlength=len(one))

    def differ_once(self, one: Array, other: Array) -> Array:
        even = np.flatnonzero(self.count[one] == self.count[other])
        (pair, first), (_, second) = self.of(one[even]), self.of(other[even])
        return np.asarray(np.bincount(even[pair[first != second]], minlength=len(one)) == 1)
