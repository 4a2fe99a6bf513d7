"""The comparison features of two records' titles. `Titles` defines the parts of a title that they use."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.kernels.buffers import count_bytes
from oag.etl.kernels.columns import remove_spaces
from oag.etl.link.papers.origins import has_clean_origin
from oag.etl.link.papers.title_counts import MIN_RECURRING_USES
from oag.etl.link.papers.wordings import MIN_COMPARABLE, MIN_TYPO_SIMILARITY, compare_wordings

MAX_COPIES_PER_USE = 4
"""If a title has more copies than this for each use, its apparent uses are copying mistakes, and it does not recur."""
MAX_HEADING_WORDS = 5
"""A title this short with at most one author may be a heading, and needs less evidence to count as recurring."""
MIN_RELATED = 0.7
"""The similarity from which two titles count as related."""
_RELEASE_NUMBER = r"(?: v| version)?[ \d]+$| i{2,3}$"


class TitleComparison:
    """The titles of some pairs, compared once for both the features and the vetoes.

    Each public attribute has a value for each pair.
    """

    def __init__(self, pairs: Pairs) -> None:
        self._pairs, left, right = pairs, pairs.left, pairs.right
        title, bare, head, tail, main = _encode_parts(pairs.items)
        self.both_titled = pairs.both(title > 0)
        self.same = self.both_titled & (title[left] == title[right])
        """The titles are equal, apart from spaces."""
        self._same_bare = self.both_titled & (bare[left] == bare[right])
        self._same_main = self.both_titled & (main[left] == main[right])
        self._both_have_head, self._same_head = pairs.both(head > 0), head[left] == head[right]
        is_half = np.any([bare[a] == half[b] for a, b in ((left, right), (right, left)) for half in (head, tail)], 0)
        self.truncated = self.both_titled & ~self.same & (is_half | self._same_bare)
        """One title is the other without its asides, or is its head or its tail."""
        self._wording = wording = compare_wordings(pairs.items["title"], left, right, self.both_titled & ~self.same)
        self.similarity = np.where(self.same, 1, np.maximum(wording.ratio, wording.overlap))
        """From 0 to 1, by letters or by sets of words, whichever is higher."""
        self.match = self.same | self.truncated | ((wording.ratio >= MIN_TYPO_SIMILARITY) & (wording.swapped == 0))
        """The titles are the same, apart from truncation or a typo."""
        self._word_count = count_bytes(pairs.items["title"], b" ") + 1
        self.recurs = self.both_titled & pairs.either(_is_recurring(pairs, self._word_count))
        """Either title is one that many different papers have."""
        # Whether the right record's origin has the left title in that year, and the reverse.
        self._left_in_right_origin, self._right_in_left_origin = pairs.list_contains("printed_in", "origin")
        self.if_unmatched = self.similarity * (self.same | ~(self._left_in_right_origin | self._right_in_left_origin))
        """The similarity, or 0 if one record's origin has the other's exact title on a different record."""

    def features(self) -> dict[str, Array]:
        """Return the features of the titles, by the names that the model uses."""
        pairs, wording, left, right = self._pairs, self._wording, self._pairs.left, self._pairs.right
        has_number, is_clean = arrays.list_lengths(pairs.items["numbers"]) > 0, has_clean_origin(pairs.items)
        # A clean origin seldom lists a paper twice, so if it has the exact title elsewhere, that is the real match.
        has_rival = (self._left_in_right_origin & is_clean[right]) | (self._right_in_left_origin & is_clean[left])
        needs_main = self.both_titled & ~self.same & ~self._same_main & (self.similarity >= MIN_COMPARABLE)
        main = compare_wordings(pairs.items["main"], left, right, needs_main)
        is_exact, is_related = self.same & ~pairs.compare("year")[1], self.similarity >= MIN_RELATED
        fewer_words = np.minimum(self._word_count[left], self._word_count[right])
        return {
            "title_letters_shared": np.where(self.same, 1, wording.ratio),
            "title_words_shared": self.similarity,
            "title_start_shared": np.where(self.same, 1, wording.prefix),
            "title_within_the_other": np.where(self.same, 1, wording.partial),
            "title_reordered": np.where(self.same, 1, wording.reordered),
            "main_title_shared": np.where(self._same_main | self.same, 1, main.ratio),
            "main_words_swapped": np.minimum(main.swapped, 3),
            "main_words_added": np.minimum(main.added, 3),
            "same_but_for_asides": self._same_bare | self.same,
            "same_title": self.same,
            "title_cut_short": self.truncated,
            "log_title_length": np.log(np.clip(fewer_words, 1, 12)) * is_related,
            "words_swapped": np.minimum(wording.swapped, 3),
            "words_added": np.minimum(wording.added, 6),
            "one_word_replaced": wording.replaced,
            "one_title_numbered": is_related & (has_number[left] != has_number[right]),
            "recurring_title": self.recurs,
            "exact_title_elsewhere": ~is_exact & has_rival & pairs.compare("origin")[1] & ~self.recurs,
        }

    def numbers_differ(self) -> Array:
        """Return where each title has a number that the other lacks, as `Part I` and `Part II` do."""
        count, shared = arrays.list_lengths(self._pairs.items["numbers"]), self._pairs.count_shared("numbers")
        return np.asarray((shared < count[self._pairs.left]) & (shared < count[self._pairs.right]) & ~self.same)

    def releases_differ(self) -> Array:
        """Return where the titles before the colon differ only in a release number: `Tool: ...`, `Tool 2.0: ...`."""
        name = arrays.factorize(pc.replace_substring_regex(self._pairs.items["head"], _RELEASE_NUMBER, ""))
        return np.asarray(self._both_have_head & (name[self._pairs.left] == name[self._pairs.right]) & ~self._same_head)

    def subtitles_differ(self) -> Array:
        """Return where the titles agree before the colon or dash, but their subtitles are less than half alike."""
        pairs = self._pairs
        differ = self._both_have_head & self._same_head & pairs.compare("tail")[1]
        tails = (arrays.to_strings(pairs.items["tail"].take(side[differ])) for side in (pairs.left, pairs.right))
        differ[differ] = arrays.pair_similarity(fuzz.token_set_ratio, *tails) < 0.5
        return np.asarray(differ)


def _is_recurring(pairs: Pairs, word_count: Array) -> Array:
    """Return for each item, not each pair, whether its title is generic or is used by many papers.

    A possible heading needs only two uses, or two copies in a clean origin.
    """
    uses, copies = (pairs.items[name].to_numpy() for name in ("uses", "copies"))
    may_be_heading = (word_count <= MAX_HEADING_WORDS) & (arrays.list_lengths(pairs.items["surnames"]) <= 1)
    has_many_uses = (uses >= np.where(may_be_heading, 2, MIN_RECURRING_USES)) & (copies <= MAX_COPIES_PER_USE * uses)
    is_heading = may_be_heading & (copies > 1) & has_clean_origin(pairs.items)
    return np.asarray(pairs.row_flags("is_generic") | has_many_uses | is_heading)


def _encode_parts(items: pa.Table) -> Array:
    """Encode five forms of each title as rows of integers: whole, without asides, head, subtitle and longest phrase.

    Two integers, even in different rows, are equal if their texts are equal apart from spaces. The empty text is 0.
    """
    parts = ("title", "bare", "head", "tail", "main")
    texts = pa.concat_arrays([pa.array([""]), *(chunk for part in parts for chunk in items[part].chunks)])
    distinct = texts.dictionary_encode()
    return arrays.factorize(remove_spaces(distinct.dictionary))[distinct.indices.to_numpy()][1:].reshape(len(parts), -1)
