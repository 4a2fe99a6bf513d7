"""How the titles of two records compare."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.kernels.buffers import occurrences
from oag.etl.kernels.columns import run_on
from oag.etl.link.papers.origins import RECURRING, is_clean
from oag.etl.link.papers.wordings import COMPARABLE, SLIP, compare_wordings

COPIES_PER_USE = 4
"""Where a title has more copies than this for each use, the uses are the mistakes of those who copied it."""
SHORT = 5
"""A title of this many words that one person signs recurs with two uses, or two copies in a clean origin."""
RELATED = 0.7
_RELEASE = r"(?: v| version)?[ \d]+$| i{2,3}$"


class TitleComparison:
    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self._parts = pairs, _parts(pairs.items)
        whole, bare, heads, tails, mains = ((part[pairs.left], part[pairs.right]) for part in self._parts.values())
        self.titled = pairs.both(self._parts["title"] > 0)
        self.same = self.titled & (whole[0] == whole[1])
        halves = (bare[0] == heads[1]) | (bare[1] == heads[0]) | (bare[0] == tails[1]) | (bare[1] == tails[0])
        self.cut = self.titled & ~self.same & (halves | (bare[0] == bare[1]))
        self._same_bare = self.titled & (bare[0] == bare[1])
        self._same_main = self.titled & (mains[0] == mains[1])
        self.wording = compare_wordings(pairs.items["title"], pairs.left, pairs.right, self.titled & ~self.same)
        self.likeness = np.where(self.same, 1, np.maximum(self.wording.ratio, self.wording.overlap))
        self.match = self.same | self.cut | ((self.wording.ratio >= SLIP) & (self.wording.dropped == 0))
        self._words = occurrences(pairs.items["title"], b" ") + 1
        uses, copies = (pairs.items[name].to_numpy() for name in ("uses", "copies"))
        is_slight = (self._words <= SHORT) & (arrays.lengths(pairs.items["surnames"]) <= 1)
        has_uses = (uses >= np.where(is_slight, 2, RECURRING)) & (copies <= COPIES_PER_USE * uses)
        self._is_clean = is_clean(pairs.items)
        is_heading = is_slight & (copies > 1) & self._is_clean
        self.recurs = self.titled & pairs.either(pairs.flag("is_generic") | has_uses | is_heading)
        self._twins = pairs.lists("printed_in", "origin")
        self.unmatched = self.likeness * (self.same | ~(self._twins[0] | self._twins[1]))
        """The likeness, unless the origin of one has the other's title on another record."""

    def features(self) -> dict[str, Array]:
        pairs, wording = self.pairs, self.wording
        left, right = pairs.left, pairs.right
        numbered, twins = arrays.lengths(pairs.items["numbers"]) > 0, self._twins
        # The other's origin has this title and year on some other record, and seldom lists a paper twice or garbled.
        has_rival = (twins[0] & self._is_clean[right]) | (twins[1] & self._is_clean[left])
        is_main_asked = self.titled & ~self.same & ~self._same_main & (self.likeness >= COMPARABLE)
        main = compare_wordings(pairs.items["main"], left, right, is_main_asked)
        is_twin = self.same & ~pairs.agreement("year")[1]
        is_related = self.likeness >= RELATED
        return {
            "title_letters_shared": np.where(self.same, 1, wording.ratio),
            "title_words_shared": self.likeness,
            "title_start_shared": np.where(self.same, 1, wording.start),
            "title_within_the_other": np.where(self.same, 1, wording.within),
            "title_reordered": np.where(self.same, 1, wording.reordered),
            "main_title_shared": np.where(self._same_main | self.same, 1, main.ratio),
            "main_words_swapped": np.minimum(main.dropped, 3),
            "main_words_added": np.minimum(main.added, 3),
            "same_but_for_asides": self._same_bare | self.same,
            "same_title": self.same,
            "title_cut_short": self.cut,
            "log_title_length": np.log(np.clip(np.minimum(self._words[left], self._words[right]), 1, 12)) * is_related,
            "words_swapped": np.minimum(wording.dropped, 3),
            "words_added": np.minimum(wording.added, 6),
            "one_word_replaced": wording.replaced,
            "one_title_numbered": is_related & (numbered[left] != numbered[right]),
            "recurring_title": self.recurs,
            "exact_title_elsewhere": ~is_twin & has_rival & pairs.agreement("origin")[1] & ~self.recurs,
        }

    def have_other_numbers(self) -> Array:
        count, common = arrays.lengths(self.pairs.items["numbers"]), self.pairs.common("numbers")
        return np.asarray((common < count[self.pairs.left]) & (common < count[self.pairs.right]) & ~self.same)

    def are_other_releases(self) -> Array:
        """As `Tool: ...` and `Tool 2.0: ...` are."""
        pairs, head = self.pairs, self._parts["head"]
        name = arrays.codes(pc.replace_substring_regex(pairs.items["head"], _RELEASE, ""))
        same_name, same_head = (one[pairs.left] == one[pairs.right] for one in (name, head))
        return np.asarray(pairs.both(head > 0) & same_name & ~same_head)

    def have_other_subtitles(self) -> Array:
        pairs, head = self.pairs, self._parts["head"]
        differ = pairs.both(head > 0) & (head[pairs.left] == head[pairs.right]) & pairs.agreement("tail")[1]
        tails = (arrays.texts(pairs.items["tail"].take(side[differ])) for side in (pairs.left, pairs.right))
        differ[differ] = arrays.similarity(fuzz.token_set_ratio, *tails) < 0.5
        return np.asarray(differ)


def _parts(items: pa.Table) -> dict[str, Array]:
    """The title and its parts without their spaces, as numbers that are equal where those are. 0 is the empty text."""
    parts = ("title", "bare", "head", "tail", "main")
    texts = pa.concat_arrays([pa.array([""]), *(chunk for part in parts for chunk in items[part].chunks)])
    distinct = texts.dictionary_encode()
    coded = arrays.codes(run_on(distinct.dictionary))[distinct.indices.to_numpy()]
    return dict(zip(parts, coded[1:].reshape(len(parts), -1), strict=True))
