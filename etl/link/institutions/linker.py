"""The evidence that two names are one institution."""

import numpy as np
import pyarrow as pa

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.institutions.parsing.gazetteer import NEAR_KM, kilometres
from oag.etl.link.institutions.parsing.lexicon import BRANDS
from oag.etl.link.institutions.parsing.spelling import CUT, abbreviates, joined, misspells
from oag.etl.link.linker import Evidence, Linker
from oag.etl.link.scoring import Model

OUTPOST = 4
"""A university's site that is printed this many times less often than another is taken for its outpost."""
SPELLINGS = ("same_name", "abbreviated", "abridged", "misspelt", "name_with_city")
"""The features that say that two names are one, spelt differently."""
NAME_FEATURES = ("same_name", "abbreviated", "abridged", "misspelt", "reordered", "acronym_of_name", "name_with_city")


class AffiliationLinker(Linker):
    kind = "affiliation"
    block_cap = 150
    window = 40
    tie_margin = 0.5
    carried = ("source_id", "name", "names", "city", "kind", "parents", "grid", "resolved_by", "listed_as")

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("affiliations")

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        pairs = Pairs(items, left, right)
        rows = items.select(["words", "acronym", "cities", "is_abridged"]).to_pylist()
        compared = [_names(rows[a], rows[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
        names = dict(zip(NAME_FEATURES, np.array(compared, bool).reshape(-1, len(NAME_FEATURES)).T, strict=True))
        resolved = pairs.lists("peers", "id")
        # Jinan University is in Guangzhou, and only now and then said to be where the University of Jinan is.
        seats = np.array([row["cities"][0] if row["cities"] else "" for row in rows], dtype=object)
        same_city = (pairs.common("cities") > 0) & ~(names["reordered"] & (seats[left] != seats[right]))
        placed = pairs.both(arrays.lengths(items["cities"]) > 0)
        uses = np.log(np.clip(arrays.numbers(items["uses"]), 1, 10_000))
        is_brand = np.array([joined(row["words"]) in BRANDS for row in rows], bool)
        alike = np.any(list(names.values()), axis=0)
        features = names | {
            "resolved_by_source": resolved[0] | resolved[1],
            "same_ror": pairs.agreement("ror")[0],
            "same_city": same_city,
            "other_city": placed & ~same_city & ~names["same_name"],
            "same_country": pairs.agreement("home")[0],
            # Of two namesakes, a name without an address is likelier to be the better known.
            "log_uses": (uses[left] + uses[right]) * (names["same_name"] | names["abbreviated"]),
            # A company's bare name means the whole, which its largest site stands for.
            "log_uses_of_brand": (uses[left] + uses[right]) * (names["same_name"] & pairs.both(is_brand)),
        }
        spelt_alike = pairs.agreement("outline")[0] & (arrays.lengths(items["words"])[left] > 1)
        is_open = ~(features["same_ror"] | pairs.agreement("organization")[0])
        is_listed = pairs.agreement("source")[0] & ~pairs.either(pairs.flag("is_address"))
        vetoes = {
            "their names shorten alike but differ in full": spelt_alike & ~alike & ~features["resolved_by_source"],
            # Many sources give one name several ids, so two ids prove nothing unless their names differ too.
            "one source lists both under different names": is_listed
            & ~np.any([names[one] for one in SPELLINGS], axis=0),
            "they are namesakes in different places": _far_apart(items, left, right),
        }
        return Evidence(features, {reason: holds & is_open for reason, holds in vetoes.items()})


def _far_apart(items: pa.Table, left: Array, right: Array) -> Array:
    """Hospitals and colleges in distant towns, and universities in two states, unless one is a mere outpost."""
    rows = items.select(["reach", "site", "latitude", "longitude", "uses"]).to_pylist()
    apart = np.zeros(len(left), bool)
    for pair in np.flatnonzero(Pairs(items, left, right).agreement("site")[1]).tolist():
        a, b = rows[left[pair]], rows[right[pair]]
        is_far = kilometres((a["latitude"], a["longitude"]), (b["latitude"], b["longitude"])) > NEAR_KM
        is_outpost = max(a["uses"], b["uses"]) >= OUTPOST * min(a["uses"], b["uses"])
        apart[pair] = is_far and a["reach"] == b["reach"] and (a["reach"] == "city" or not is_outpost)
    return apart


def _names(one: dict, other: dict) -> tuple[bool, ...]:
    a, b = one["words"], other["words"]
    same = bool(a) and joined(a) == joined(b)  # A registry's item has no words.
    both_ways = ((one, other), (other, one))
    return (
        same,
        not same and abbreviates(a, b),
        not same and not abbreviates(a, b) and abbreviates(_as_cut(one), _as_cut(other)),
        len(a) > 1 and misspells(a, b, 7),
        bool(a) and not same and sorted(a) == sorted(b),
        any(len(x["words"]) == 1 and x["words"][0] in acronyms(y["words"], y["acronym"]) for x, y in both_ways),
        any(joined(x["words"]) == joined(y["words"] + city.split()) for x, y in both_ways for city in y["cities"]),
    )


def _as_cut(item: dict) -> list[str]:
    """Any word of "Univ Penn" or "Canc Res Ctr" may be the start of a longer one."""
    return [word + CUT * bool(item["is_abridged"] and 2 < len(word) < 9 and CUT not in word) for word in item["words"]]


def acronyms(words: list[str], printed: str | None) -> set[str]:
    return {one for one in (len(words) > 2 and "".join(word[0] for word in words), printed) if one}
