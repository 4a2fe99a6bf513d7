"""Compute the features and vetoes that decide whether two items are the same venue."""

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.linker import Linker, PairComparison
from oag.etl.link.scoring import Model
from oag.etl.link.venues.comparison import NameComparison, compare_names
from oag.etl.link.venues.parsing import parse_venue
from oag.etl.link.venues.words import Words


class VenueLinker(Linker):
    """Compares venues by name, identifiers and shared papers.

    It also compares the items of release 8b17508, for `oag explain`. Those have no `issns` and no `aliases`.
    """

    kind = "venue"
    max_block_size = 150
    window_size = 40
    tie_margin = 0.6
    """An abbreviation and a match without the subtitle score 0.5 apart. The margin is wider, so that they tie."""

    def __init__(self, model: Model | None = None) -> None:
        """A weight that `model` lacks is 0, so that the model of release 8b17508 can still explain its snapshots."""
        current = Model.load("venues")
        model = model or current
        self.model = Model(model.bias, dict.fromkeys(current.weights, 0.0) | dict(model.weights))

    def compare(self, items: pa.Table, left: Array, right: Array) -> PairComparison:
        pairs = Pairs(items, left, right)
        features = _name_features(items, left, right)
        # The `other_` fields only give vetoes, and are not features of the model.
        grounds = {name: features.pop(name) > 0 for name in NameComparison._fields if name.startswith("other_")}
        same_id, other_id = pairs.compare("series")
        same_source = pairs.compare("source")[0]
        same_issn = pairs.count_shared("issns") > 0 if "issns" in items.column_names else pairs.compare("issn")[0]
        # Whether the right item has most of the left one's papers, and the reverse.
        left_within, right_within = pairs.list_contains("peers", "id")
        container_is_curated = pairs.row_flags("is_curated")[np.where(left_within, right, left)]
        features |= {
            "same_issn": same_issn,
            "same_source_id": same_source & same_id,
            "other_source_id": same_source & other_id,
            "same_papers": left_within & right_within,
            "papers_within": left_within ^ right_within,
            # An item that has another's papers may be a book series or a publisher's catch-all, except in DBLP.
            "within_curated_venue": (left_within ^ right_within) & container_is_curated,
        }
        proven = same_issn | (same_source & same_id) | left_within | right_within
        unrelated = ~proven & (pairs.count_shared("peers") == 0)
        vetoes = {
            "they are different series of one journal": grounds["other_series"] & ~same_issn,
            "their full names differ, though their abbreviations agree": grounds["other_ending"] & ~proven,
            "one name has `and` where the other has a preposition": grounds["other_connector"] & ~proven,
            "they have different subtitles": grounds["other_subtitle"] & unrelated,
            "one acronym stands for both names": grounds["other_expansion"] & unrelated,
        }
        return PairComparison(features, vetoes)


def alias_words(aliases: list[str] | None) -> list[Words]:
    """Return the words of each alias. An alias of one word is left out, since it is too often another venue's name."""
    return sorted({words for alias in aliases or () if len(words := parse_venue(alias).words) > 1})


def _name_features(items: pa.Table, left: Array, right: Array) -> dict[str, Array]:
    """Compare the names of each pair of venues, and return each field of `NameComparison` as an array."""
    names, is_meeting = list(map(parse_venue, items["name"].to_pylist())), items["is_meeting"].to_pylist()
    raw_aliases = items["aliases"].to_pylist() if "aliases" in items.column_names else [None] * len(items)
    aliases = list(map(alias_words, raw_aliases))
    compared = [
        compare_names(names[a], names[b], is_meeting[a] and is_meeting[b], (aliases[a], aliases[b]))
        for a, b in zip(left.tolist(), right.tolist(), strict=True)
    ]
    columns = np.array(compared, float).reshape(-1, len(NameComparison._fields)).T
    return dict(zip(NameComparison._fields, columns, strict=True))
