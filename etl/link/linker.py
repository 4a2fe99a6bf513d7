"""What each kind of entity supplies to the one linking mechanism.

A linker works on *items*: rows with the columns of `ITEM_FIELDS`, and any others that its evidence needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, pairs_within
from oag.etl.link.scoring import Model
from oag.graph.schema.tables import LONG, TEXT

MARK = pa.struct([("label", TEXT), ("value", TEXT)])
ITEM_FIELDS = [
    ("id", LONG),
    ("members", pa.list_(TEXT)),  # What a correction or `oag explain` may call the item; the first is its usual name.
    ("label", TEXT),  # What a person would recognise it by.
    ("keys", pa.list_(LONG)),  # Items that share a key are compared.
    ("order", TEXT),  # In a block too large to compare in full, neighbours in this order are.
    ("marks", pa.list_(MARK)),  # Clusters that both bear a label, with no value in common, stay apart.
]
LINK = pa.schema([("left", LONG), ("right", LONG), ("score", pa.float64()), ("veto", TEXT)])
"""A pair that scored as one thing. With a veto it joins nothing, and is kept for what it says."""
CERTAIN = 50.0
"""The score of a link that rests on a rule, not on the model."""
FORCED = 100.0
"""The score of a link that a correction demands. No veto applies to it."""


@dataclass(frozen=True)
class Evidence:
    """What is known about some pairs of items: one array, as long as the pairs, under each name."""

    features: dict[str, Array]
    vetoes: dict[str, Array]
    """Reasons why a pair is two things whatever its score."""


def first_reason(vetoes: dict[str, Array], size: int) -> Array:
    reasons = np.full(size, None, dtype=object)
    for reason, holds in reversed(vetoes.items()):
        reasons[holds] = reason
    return reasons


class Linker(ABC):
    kind: str
    model: Model
    block_cap = 60
    """The largest block that is compared in full."""
    window = 20
    """The size of the overlapping windows that a larger block is cut into."""
    tie_margin = 0.0
    """An item joins neither of two clusters that exclude each other if their scores are this close."""
    rechecks = True
    """Whether clustering consults `objections`. If not, it reads only the items' marks."""
    carried: tuple[str, ...] = ()
    """Columns of its own that are stored with an item, and never compared."""
    screened: tuple[str, ...] = ()
    """The few narrow columns that `screen` reads. Without any, every pair of a block is compared."""
    explained_as: ClassVar[Mapping[str, str]] = {}
    """For features that measure one thing in several ways, the name under which `oag explain` adds them up."""

    def screen(self, rows: pa.Table, left: Array, right: Array) -> Array:
        """Which pairs are worth fetching all their evidence for, from the `key` that they share and `screened`."""
        return np.ones(len(left), bool)

    @abstractmethod
    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        """Compare pairs of rows of `items`. The result must not depend on the side."""

    def propose(self, items: pa.Table, blocks: Array) -> pa.Table:
        """The links, as `LINK`, among items that are sorted by block."""
        left, right = pairs_within(blocks)
        evidence = self.evidence(items, left, right)
        score = self.model.score(evidence.features)
        likely = score >= 0
        ids = items["id"].to_numpy()
        vetoes = first_reason(evidence.vetoes, len(left))
        return pa.table([ids[left[likely]], ids[right[likely]], score[likely], vetoes[likely]], LINK)

    def objections(self, items: pa.Table, left: Array, right: Array) -> Array:
        """For each pair, why no chain of links may put it in one cluster, or None."""
        return first_reason(self.evidence(items, left, right).vetoes, len(left))
