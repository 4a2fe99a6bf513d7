"""Compute the features and vetoes that decide whether two items are the same institution."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.institutions.parsing.gazetteer import NEAR_KM, distance_km
from oag.etl.link.institutions.parsing.lexicon import BRANDS
from oag.etl.link.linker import Linker, PairComparison
from oag.etl.link.scoring import Model
from oag.etl.link.spelling import TRUNCATED, is_abbreviation, is_misspelling, join_words

OUTPOST_RATIO = 4
"""If a university's name has this many times fewer uses in one state than in another, the first is only an outpost."""
SPELLING_FEATURES = ("same_name", "abbreviated", "abridged", "misspelt", "name_with_city")
"""The features which say that two names are spellings of one name."""
NAME_FEATURES = ("same_name", "abbreviated", "abridged", "misspelt", "reordered", "acronym_of_name", "name_with_city")
"""`abbreviated` words end in a full stop, as in "Canc. Res. Ctr.", and `abridged` words do not."""


class AffiliationLinker(Linker):
    """Compares institutions by name, location and identifiers."""

    kind = "affiliation"
    max_block_size = 150
    window_size = 40
    tie_margin = 0.5
    carried_columns = ("source_id", "name", "names", "city", "kind", "parents", "grid", "resolved_by", "listed_as")

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("affiliations")

    def compare(self, items: pa.Table, left: Array, right: Array) -> PairComparison:
        pairs = Pairs(items, left, right)
        rows = items.select(["words", "acronym", "cities", "is_abridged"]).to_pylist()
        forms = list(map(_name_forms, rows))
        compared = [_compare_names(forms[a], forms[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
        names = dict(zip(NAME_FEATURES, np.array(compared, bool).reshape(-1, len(NAME_FEATURES)).T, strict=True))
        # Reordered names must agree in their main city. Jinan University is in Guangzhou, although a few strings put
        # it in the same city as the University of Jinan.
        main_city = np.array([row["cities"][0] if row["cities"] else "" for row in rows], dtype=object)
        same_city = (pairs.count_shared("cities") > 0) & ~(names["reordered"] & (main_city[left] != main_city[right]))
        have_cities = pairs.both(arrays.list_lengths(items["cities"]) > 0)
        log_uses = np.log(np.clip(arrays.to_floats(items["uses"]), 1, 10_000))
        pair_log_uses = log_uses[left] + log_uses[right]
        is_brand = np.array([name.joined in BRANDS for name in forms], bool)
        features = names | {
            "resolved_by_source": np.logical_or(*pairs.list_contains("peers", "id")),
            "same_ror": pairs.compare("ror")[0],
            "same_city": same_city,
            "other_city": have_cities & ~same_city & ~names["same_name"],
            "same_country": pairs.compare("home")[0],
            # A name without an address more likely means the better known of two institutions with that name.
            "log_uses": pair_log_uses * (names["same_name"] | names["abbreviated"]),
            # A brand without an address means the whole company, which its largest site represents.
            "log_uses_of_brand": pair_log_uses * (names["same_name"] & pairs.both(is_brand)),
        }
        same_outline = pairs.compare("outline")[0] & (arrays.list_lengths(items["words"])[left] > 1)
        is_similar = np.any(list(names.values()), axis=0) | features["resolved_by_source"]
        is_respelling = np.any([names[feature] for feature in SPELLING_FEATURES], axis=0)
        ids_of_one_source = pairs.compare("source")[0] & ~pairs.either(pairs.row_flags("is_address"))
        vetoes = {
            "their full names differ, though their abbreviations agree": same_outline & ~is_similar,
            # Many sources give one name several ids, so two ids prove nothing unless their names differ too.
            "one source lists both under different names": ids_of_one_source & ~is_respelling,
            "they have the same name in different places": _are_far_apart(items, left, right),
        }
        same_organization = features["same_ror"] | pairs.compare("organization")[0]
        return PairComparison(features, {reason: applies & ~same_organization for reason, applies in vetoes.items()})


def _are_far_apart(items: pa.Table, left: Array, right: Array) -> Array:
    """Flag hospitals and colleges in distant towns, and universities in two states unless one is only an outpost."""
    rows = items.select(["reach", "site", "latitude", "longitude", "uses"]).to_pylist()
    apart = np.zeros(len(left), bool)
    for pair in np.flatnonzero(Pairs(items, left, right).compare("site")[1]).tolist():
        a, b = rows[left[pair]], rows[right[pair]]
        is_far = distance_km((a["latitude"], a["longitude"]), (b["latitude"], b["longitude"])) > NEAR_KM
        is_outpost = max(a["uses"], b["uses"]) >= OUTPOST_RATIO * min(a["uses"], b["uses"])
        apart[pair] = is_far and a["reach"] == b["reach"] and (a["reach"] == "city" or not is_outpost)
    return apart


class _NameForms(NamedTuple):
    """The forms in which an institution's name is compared. They are made once, because it is in many pairs."""

    words: list[str]
    joined: str
    sorted_words: list[str]
    word_ends: list[str]
    """The first two letters and the last of each word, which a misspelling keeps."""
    marked_words: list[str]
    """See `_mark_truncated`."""
    has_truncated: bool
    acronyms: set[str]
    with_cities: set[str]
    """The joined words followed by each of its cities."""


def _name_forms(item: dict) -> _NameForms:
    words, marked = item["words"], _mark_truncated(item)
    ends = [word[:2] + word[-1:] for word in words]
    has_truncated = any(word.endswith(TRUNCATED) for word in marked)
    acronyms, with_cities = acronyms_of(words, item["acronym"]), {join_words(words + c.split()) for c in item["cities"]}
    return _NameForms(words, join_words(words), sorted(words), ends, marked, has_truncated, acronyms, with_cities)


def _compare_names(first: _NameForms, second: _NameForms) -> tuple[bool, ...]:
    """Compare two institutions' names. Return a flag for each of `NAME_FEATURES`: same, abbreviated, misspelt, etc."""
    a, b = first.words, second.words
    same = bool(a) and first.joined == second.joined  # A registry item has no words.
    may_be_shortened = not same and (first.has_truncated or second.has_truncated)
    abbreviated = may_be_shortened and is_abbreviation(a, b)
    return (
        same,
        abbreviated,
        may_be_shortened and not abbreviated and is_abbreviation(first.marked_words, second.marked_words),
        len(a) > 1 and first.word_ends == second.word_ends and is_misspelling(a, b),
        bool(a) and not same and first.sorted_words == second.sorted_words,
        (len(a) == 1 and a[0] in second.acronyms) or (len(b) == 1 and b[0] in first.acronyms),
        first.joined in second.with_cities or second.joined in first.with_cities,
    )


def _mark_truncated(item: dict) -> list[str]:
    """Return an item's words. In an abridged name such as "Canc Res Ctr", every short word is marked as truncated."""
    if not item["is_abridged"]:
        return item["words"]
    return [word + TRUNCATED if 2 < len(word) < 9 and TRUNCATED not in word else word for word in item["words"]]


def acronyms_of(words: list[str], stated: str | None) -> set[str]:
    """Return the initials of a name of three or more words, and the acronym that its string stated."""
    return {acronym for acronym in (len(words) > 2 and "".join(word[0] for word in words), stated) if acronym}
