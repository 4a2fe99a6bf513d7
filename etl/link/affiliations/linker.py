"""The evidence that two names are one institution."""

import numpy as np
import pyarrow as pa

from etl.link import arrays
from etl.link.affiliations.spelling import abbreviates, joined, misspells
from etl.link.arrays import Array, Pairs
from etl.link.linker import Evidence, Linker
from etl.link.model import Model

NAME_FEATURES = ("same_name", "abbreviated", "misspelt", "reordered", "acronym_of_name", "name_with_city")


class AffiliationLinker(Linker):
    kind = "affiliation"
    block_cap = 150
    window = 40
    tie_margin = 0.5

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("affiliations")

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        pairs = Pairs(items, left, right)
        rows = items.select(["words", "acronym", "cities"]).to_pylist()
        compared = [_names(rows[a], rows[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
        names = dict(zip(NAME_FEATURES, np.array(compared, bool).reshape(-1, len(NAME_FEATURES)).T, strict=True))
        resolved = pairs.lists("peers", "id")
        # Jinan University is in Guangzhou, and only now and then said to be where the University of Jinan is.
        seats = np.array([row["cities"][0] if row["cities"] else "" for row in rows], dtype=object)
        same_city = (pairs.common("cities") > 0) & ~(names["reordered"] & (seats[left] != seats[right]))
        placed = pairs.both(arrays.lengths(items["cities"]) > 0)
        uses = np.log(np.clip(arrays.numbers(items["uses"]), 1, 10_000))
        alike = np.any(list(names.values()), axis=0)
        features = names | {
            "resolved_by_source": resolved[0] | resolved[1],
            "same_ror": pairs.agreement("ror")[0],
            "same_city": same_city,
            "other_city": placed & ~same_city & ~names["same_name"],
            "same_country": pairs.agreement("home")[0],
            # Of two namesakes, a name without an address is likelier to be the better known.
            "log_uses": (uses[left] + uses[right]) * (names["same_name"] | names["abbreviated"]),
        }
        spelt_alike = pairs.agreement("outline")[0] & (arrays.lengths(items["words"])[left] > 1)
        unlike = spelt_alike & ~alike & ~features["resolved_by_source"] & ~features["same_ror"]
        return Evidence(features, {"their names shorten alike but differ in full": unlike})


def _names(one: dict, other: dict) -> tuple[bool, ...]:
    a, b = one["words"], other["words"]
    same = joined(a) == joined(b)
    both_ways = ((one, other), (other, one))
    return (
        same,
        not same and abbreviates(a, b),
        len(a) > 1 and misspells(a, b, 7),
        not same and sorted(a) == sorted(b),
        any(len(x["words"]) == 1 and x["words"][0] in acronyms(y["words"], y["acronym"]) for x, y in both_ways),
        any(joined(x["words"]) == joined(y["words"] + city.split()) for x, y in both_ways for city in y["cities"]),
    )


def acronyms(words: list[str], printed: str | None) -> set[str]:
    return {one for one in (len(words) > 2 and "".join(word[0] for word in words), printed) if one}
