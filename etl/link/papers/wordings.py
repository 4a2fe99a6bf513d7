"""How two titles differ, for pairs whose folded titles are not the same."""

from operator import contains
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix
from rapidfuzz.process import cpdist
from scipy import sparse

from etl.link.arrays import Array, joined, similarity, spans, texts
from etl.link.buffers import bytes_of
from etl.link.columns import holds, run_on, words_of
from etl.link.text import STOP_WORDS

SLIP, SIMILAR, COMPARABLE = 0.93, 0.85, 0.6
"""How alike two titles are, at least, that differ by a slip, are similar, or are compared word by word."""
SAME_WORD = 0.75
"""Words this similar are two spellings of one."""
_STOP_WORDS = pa.array(sorted(STOP_WORDS))


class Wordings(NamedTuple):
    """For each pair. All are 0 for a pair that was not compared."""

    ratio: Array
    """The similarity of the letters."""
    overlap: Array
    """That of the sets of words. It is not looked for where the letters are `SIMILAR`."""
    starts: Array
    """Whether one title is the start of the other."""
    is_cut: Array
    """Whether the shorter is a long start of the other, but for its last letters, and no mere slip."""
    own: Array
    """How many of the two have a word that the other lacks in any spelling: both, for `in mice` and `in rats`."""
    replaced: Array
    """Whether both do, and differ in that word alone, as the papers of a series do and two wordings seldom."""


def compare_wordings(titles: pa.ChunkedArray, left: Array, right: Array, asked: Array) -> Wordings:
    """Of the pairs that are `asked`. Two titles are compared once, however many records bear each."""
    found = Wordings(*(np.zeros(len(left), kind) for kind in (np.float32, np.float32, bool, bool, int, bool)))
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
    is_like = np.maximum(ratio, overlap) >= COMPARABLE
    is_cut = is_like & (ratio < SLIP) & (shorter >= 30) & (prefix >= shorter - 2)
    words, own, at = _Words(titles), np.zeros(len(a), int), np.flatnonzero(is_like & ~is_cut)
    own[at] = words.has_own(a[at], b[at], letters).astype(int) + words.has_own(b[at], a[at], letters)
    return Wordings(ratio, overlap, prefix == shorter, is_cut, own, (own == 2) & words.differ_once(a, b))


class _Words:
    """The words of some titles, flat, as places in their vocabulary."""

    def __init__(self, titles: pa.Array) -> None:
        rows, words = words_of(titles)
        encoded = words.dictionary_encode()
        self.word, self.count = encoded.indices.to_numpy(), np.bincount(rows, minlength=len(titles))
        self.start = np.cumsum(self.count) - self.count
        self.spelling, self.is_stop = texts(encoded.dictionary), holds(pc.is_in(encoded.dictionary, _STOP_WORDS))
        offsets, data = bytes_of(encoded.dictionary)
        self.size, self.alphabet = np.diff(offsets), np.bitwise_or.reduceat(np.uint32(1) << data % 32, offsets[:-1])
        self.held = sparse.csr_array((np.ones(len(rows), bool), (rows, self.word)), (len(titles), len(self.size)))

    def of(self, titles: Array) -> tuple[Array, Array]:
        """Each word of each of `titles`, with the title's place among them."""
        owner, at = spans(self.start[titles], self.count[titles])
        return owner, self.word[at]

    def has_own(self, one: Array, other: Array, letters: Array) -> Array:
        """Whether one title has a telling word that is neither like one of the other's nor among its `letters`."""
        pair, word = (self.held[one] > self.held[other]).nonzero()
        pair, word = pair[~self.is_stop[word]], word[~self.is_stop[word]]
        lacking, known = self.of(other[pair])
        # Each letter that only one of two words has must be put in or left out, which rules most pairs out.
        edits = np.bitwise_count(self.alphabet[word][lacking] ^ self.alphabet[known])
        near = np.flatnonzero(edits <= (1 - SAME_WORD) * (self.size[word][lacking] + self.size[known]))
        is_respelt = similarity(fuzz.ratio, self.spelling[word[lacking[near]]], self.spelling[known[near]]) >= SAME_WORD
        is_inside = np.fromiter(map(contains, letters[other[pair]], self.spelling[word]), bool, len(word))
        is_own = ~is_inside | (self.size[word] < 4)
        is_own[lacking[near[is_respelt]]] = False
        return np.bincount(pair[is_own], minlength=len(one)) > 0

    def differ_once(self, one: Array, other: Array) -> Array:
        even = np.flatnonzero(self.count[one] == self.count[other])
        (pair, first), (_, second) = self.of(one[even]), self.of(other[even])
        return np.asarray(np.bincount(even[pair[first != second]], minlength=len(one)) == 1)
