"""The evidence that two names are one venue."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from etl.link import arrays
from etl.link.affiliations.spelling import joined, misspells, stem
from etl.link.arrays import Array, Pairs
from etl.link.linker import Evidence, Linker
from etl.link.model import Model
from etl.link.venues.names import PACKAGING, initials, without_section

NAME_FEATURES = (
    "same_name", "same_but_for_packaging", "abbreviated", "misspelt", "name_with_subtitle", "acronym_of_name",
    "name_with_section", "word_overlap", "word_swapped", "other_series",
)  # fmt: skip


class VenueLinker(Linker):
    kind = "venue"
    block_cap = 150
    window = 40
    tie_margin = 0.5

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("venues")

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        pairs = Pairs(items, left, right)
        rows = items.select(["words", "main_words", "acronym", "is_meeting"]).to_pylist()
        compared = [_names(rows[a], rows[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
        names = dict(zip(NAME_FEATURES, np.array(compared, float).reshape(-1, len(NAME_FEATURES)).T, strict=True))
        same_id, other_id = pairs.agreement("series")
        same_source = pairs.agreement("source")[0]
        same_issn = pairs.agreement("issn")[0]
        within, curated = pairs.lists("peers", "id"), pairs.flag("is_curated")
        other_series = names.pop("other_series") > 0
        features = names | {
            "same_acronym": pairs.agreement("acronym")[0] & (names["same_name"] == 0),
            "same_issn": same_issn,
            "same_source_id": same_source & same_id,
            "other_source_id": same_source & other_id,
            "same_papers": within[0] & within[1],
            "papers_within": within[0] ^ within[1],
            # What holds another's papers may be a book series or a publisher's catch-all, but not in DBLP.
            "within_curated_venue": (within[0] & ~within[1] & curated[right])
            | (within[1] & ~within[0] & curated[left]),
        }
        proven = same_issn | (same_source & same_id) | within[0] | within[1]
        spelt_alike = pairs.agreement("outline")[0] & (arrays.lengths(items["words"])[left] > 1)
        vetoes = {
            "they are different series of one journal": other_series & ~same_issn,
            "their names shorten alike but differ in full": spelt_alike & (names["word_swapped"] > 0) & ~proven,
        }
        return Evidence(features, vetoes)


def _names(one: dict, other: dict) -> tuple[float, ...]:
    a, b = one["words"], other["words"]
    cores = [[word for word in words if word not in PACKAGING] for words in (a, b)]
    same = joined(list(map(stem, a))) == joined(list(map(stem, b))) and (len(a) > 1 or a == b)
    meetings = one["is_meeting"] and other["is_meeting"]
    bare_acronym = one["acronym"] and cores[0] == cores[1] == [one["acronym"]]
    repackaged = not same and cores[0] == cores[1] and bool(bare_acronym or (meetings and len(cores[0]) > 1))
    abbreviated = not same and (_shortens(a, b) or (meetings and not repackaged and _shortens(*cores)))
    misspelt = not same and not abbreviated and len(a) > 2 and misspells(a, b, 7)
    subtitled = not same and (_is_same(one["main_words"], b) or _is_same(other["main_words"], a))
    spelt = any(
        len(short["words"]) <= 2 < len(long["words"]) and short["acronym"] in initials(long["words"])
        for short, long in ((one, other), (other, one))
    )
    own = [[word for word in x if not any(_fits(word, known) for known in y)] for x, y in (cores, cores[::-1])]
    overlap = 1 - (len(own[0]) + len(own[1])) / max(1, len(cores[0]) + len(cores[1]))
    letters = [{word for word in words[1:] if len(word) == 1 or word in ("ii", "iii")} for words in (a, b)]
    swapped = bool(own[0] and own[1]) and not (same or misspelt or spelt)
    other_series = bool(letters[0] and letters[1]) and letters[0].isdisjoint(letters[1])
    (stem_a, section_a), (stem_b, section_b) = without_section(a), without_section(b)
    one_stem = not same and sorted(stem_a) == sorted(stem_b)
    sectioned = one_stem and bool(section_a ^ section_b) and (section_a < section_b or section_b < section_a)
    other_series |= one_stem and bool(section_a - section_b and section_b - section_a)
    other_series |= swapped and _is_same(one["main_words"], other["main_words"]) and not meetings
    sectioned &= not subtitled
    return same, repackaged, abbreviated, misspelt, subtitled, spelt, sectioned, overlap, swapped, other_series


def _is_same(first: Sequence[str], second: Sequence[str]) -> bool:
    return bool(first) and (first == second or _shortens(first, second))


def _shortens(first: Sequence[str], second: Sequence[str]) -> bool:
    return len(first) == len(second) > 1 and all(map(_fits, first, second))


def _fits(first: str, second: str) -> bool:
    """`Comput.` is the start of a word, and `Natl.` a word without its vowels."""
    short, long = sorted((first, second), key=len)
    if len(short) < 2 or short[0] != long[0]:
        return short == long
    rest = iter(long)
    is_contraction = 3 < len(short) < len(long) - 2 and short[-1] == long[-1] and short[-2] not in "aeiou"
    return long.startswith(short) or (is_contraction and len(short) < 6 and all(letter in rest for letter in short))
