"""The evidence that two names are one venue."""

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.linker import Evidence, Linker
from oag.etl.link.scoring import Model
from oag.etl.link.venues.comparison import Comparison, compare
from oag.etl.link.venues.names import read_venue
from oag.etl.link.venues.words import Words


class VenueLinker(Linker):
    kind = "venue"
    block_cap = 150
    window = 40
    tie_margin = 0.6
    """Wider than the 0.5 between an abbreviation and a match without the subtitle, so that those two tie."""

    def __init__(self, model: Model | None = None) -> None:
        """A weight that `model` lacks is 0, so that the model stored in an older snapshot can still explain it."""
        current = Model.load("venues")
        model = model or current
        self.model = Model(model.bias, dict.fromkeys(current.weights, 0.0) | dict(model.weights))

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        pairs = Pairs(items, left, right)
        features = _name_features(items, left, right)
        other = {name: features.pop(name) > 0 for name in Comparison._fields if name.startswith("other_")}
        same_id, other_id = pairs.agreement("series")
        same_source = pairs.agreement("source")[0]
        same_issn = pairs.common("issns") > 0 if "issns" in items.column_names else pairs.agreement("issn")[0]
        within, curated = pairs.lists("peers", "id"), pairs.flag("is_curated")
        features |= {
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
        unrelated = ~proven & (pairs.common("peers") == 0)
        vetoes = {
            "they are different series of one journal": other["other_series"] & ~same_issn,
            "their names shorten alike but differ in full": other["other_ending"] & ~proven,
            "one name has `and` where the other has a preposition": other["other_connector"] & ~proven,
            "they continue one title differently": other["other_subtitle"] & unrelated,
            "one acronym stands for both names": other["other_expansion"] & unrelated,
        }
        return Evidence(features, vetoes)


def alias_words(aliases: list[str] | None) -> list[Words]:
    """The aliases that count as evidence. One of a single word is too often another venue's name."""
    return sorted({words for alias in aliases or () if len(words := read_venue(alias).words) > 1})


def _name_features(items: pa.Table, left: Array, right: Array) -> dict[str, Array]:
    """The items of an older snapshot have no `aliases`."""
    names, is_meeting = list(map(read_venue, items["name"].to_pylist())), items["is_meeting"].to_pylist()
    listed = items["aliases"].to_pylist() if "aliases" in items.column_names else [None] * len(items)
    aliases = list(map(alias_words, listed))
    compared = [
        compare(names[a], names[b], is_meeting[a] and is_meeting[b], (aliases[a], aliases[b]))
        for a, b in zip(left.tolist(), right.tolist(), strict=True)
    ]
    columns = np.array(compared, float).reshape(-1, len(Comparison._fields)).T
    return dict(zip(Comparison._fields, columns, strict=True))
