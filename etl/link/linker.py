"""The interface that each kind of entity implements for the linking pipeline.

A linker works on *items*: rows with the columns of `ITEM_FIELDS`, and any others that its features need. It can state
a cannot-link constraint in two ways:

- A *veto* is a rule about a pair of items, such as "their titles have different part numbers".
- A *mark* is a (label, value) on one item, such as ("they have different ORCIDs", the ORCID). Two clusters stay apart
  if both have marks with the same label, but share no value for it. `oag explain` shows the label as the reason, up to
  any `|`. The text after a `|` makes separate labels of one reason, as in "they are coauthors of one paper|PAPER".
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, pairs_within_groups
from oag.etl.link.scoring import Model
from oag.graph.schema.tables import LONG, TEXT

MARK = pa.struct([("label", TEXT), ("value", TEXT)])
ITEM_FIELDS = [
    ("id", LONG),
    ("members", pa.list_(TEXT)),  # The names that corrections and `oag explain` accept for the item, the usual first.
    ("label", TEXT),  # A description for a human reader, such as a title and year.
    ("keys", pa.list_(LONG)),  # Blocking keys. Items that share one are compared.
    ("order", TEXT),  # The sort key within an oversized block, where only neighbouring items are compared.
    ("marks", pa.list_(MARK)),
]
LINK = pa.schema([("left", LONG), ("right", LONG), ("score", pa.float64()), ("veto", TEXT)])
"""The ids of two items with a match score of 0 or more. A link with a `veto` joins nothing, but is kept because the
veto is informative: it may say that one record is a preprint of the other."""
RULE_SCORE = 50.0
"""The score of a link that comes from a rule, such as a shared ORCID, and not from the model."""
SPLIT_SCORE = 99.0
"""The score of the links that keep each part of a split entity together. They yield to vetoes and marks."""
MUST_LINK_SCORE = 100.0
"""The score of a must-link constraint from a correction. It overrides every veto and mark."""
Features = dict[str, Array]
"""Comparison features by the names that the model uses, each with a value for every pair."""


@dataclass(frozen=True)
class PairComparison:
    """The result of comparing some pairs of items. Each array has one value for each pair."""

    features: Features
    vetoes: dict[str, Array]
    """For each reason to keep two items apart whatever their score, the pairs to which it applies."""

    @property
    def is_vetoed(self) -> Array:
        """Whether any veto applies to each pair."""
        return np.asarray(np.any(list(self.vetoes.values()), axis=0))


def first_veto(vetoes: dict[str, Array], pair_count: int) -> Array:
    """Return the first reason in `vetoes` that applies to each pair, or None where none does."""
    reasons = np.full(pair_count, None, dtype=object)
    for reason, applies in reversed(vetoes.items()):
        reasons[applies] = reason
    return reasons


class Linker(ABC):
    """The features, model and blocking limits for one kind of entity. Pairs are passed as two arrays of row numbers."""

    kind: str
    """`paper`, `venue`, `affiliation` or `author`, as in a corrections file."""
    model: Model
    max_block_size = 60
    """The size of the largest block in which every pair is compared."""
    window_size = 20
    """The size of the overlapping windows that a larger block is cut into."""
    tie_margin = 0.0
    """If an item's scores for two clusters that exclude each other are this close, it joins neither."""
    scores_pairs_alone = True
    """Whether the link of a pair depends on that pair alone, and not on the other items of its block."""
    checks_unlinked_pairs = True
    """Whether clustering calls `cluster_vetoes` on pairs that have no direct link. If not, it checks only marks."""
    carried_columns: tuple[str, ...] = ()
    """Extra columns that are stored with an item but never compared."""
    prefilter_columns: tuple[str, ...] = ()
    """The few small columns that `prefilter` reads. If there are none, every pair in a block is compared."""
    feature_groups: ClassVar[Mapping[str, str]] = {}
    """A heading for each of some related features. `oag explain` shows the sum of those with the same heading."""

    def prefilter(self, rows: pa.Table, left: Array, right: Array) -> Array:
        """Return which candidate pairs deserve a full comparison, from their shared `key` and `prefilter_columns`."""
        return np.ones(len(left), bool)

    @abstractmethod
    def compare(self, items: pa.Table, left: Array, right: Array) -> PairComparison:
        """Compare pairs of rows of `items`. Swapping `left` and `right` must not change the result."""

    def find_links(self, items: pa.Table, blocks: Array) -> pa.Table:
        """Score every pair within each block, and return the links as `LINK`. The items are sorted by block."""
        left, right = pairs_within_groups(blocks)
        comparison = self.compare(items, left, right)
        score = self.model.score(comparison.features)
        is_link, ids = score >= 0, items["id"].to_numpy()
        vetoes = first_veto(comparison.vetoes, len(left))
        return pa.table([ids[left[is_link]], ids[right[is_link]], score[is_link], vetoes[is_link]], LINK)

    def cluster_vetoes(self, items: pa.Table, left: Array, right: Array) -> Array:
        """Return for each pair the reason why not even a chain of links may put it in one cluster, or None."""
        return first_veto(self.compare(items, left, right).vetoes, len(left))
