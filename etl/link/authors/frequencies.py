"""The frequencies of names, words and venues in the dumps. Sharing a rare one says more than sharing a common one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from math import log

import numpy as np
from pandas import Index

from oag.etl.kernels.arrays import Array
from oag.etl.normalize.surnames import COMMON, FREQUENT
from oag.graph.lake.layout import read_manifest, write_manifest
from oag.graph.lake.locations import Location

FILE = "frequencies.json"
MIN_CORPUS_SIZE = 1_000
"""Counts are judged as if there were at least this many slots, because ten slots cannot show that a word is common."""
MIN_SURNAME_COUNTS = dict.fromkeys(FREQUENT, 10) | dict.fromkeys(COMMON, 20)
"""A surname that is known to be common counts as part of at least this many names, however small the dumps are."""


@dataclass(frozen=True)
class Frequencies:
    """Counts over all papers' authors, stored in the snapshot for `oag explain`. A token not listed counts as 1."""

    slots: int
    """The number of slots."""
    names: int
    """The number of distinct names that are spelt out."""
    counts: Mapping[str, Mapping[str, int]]
    """Under `given` and `surname`, the number of distinct names with each. Under a bag, the slots with each token."""
    split_rates: Mapping[str, float]
    """For each source with useful author ids, the share of repeated rare names to which it gives several ids."""

    def save(self, folder: Location) -> None:
        write_manifest(folder / FILE, asdict(self))

    @classmethod
    def load(cls, folder: Location) -> "Frequencies":
        content = read_manifest(folder / FILE) or {}
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def idf(self, bag: str, tokens: Array) -> Array:
        """Return each token's inverse document frequency, from 0 if every author row has it to 1 if only one does.

        `bag` is the kind of token: `address`, `venues` or `topics`.
        """
        if bag not in self._indexes:
            counted = self.counts.get(bag, {})
            self._indexes[bag] = Index(list(map(int, counted)), np.int64), np.array([*counted.values(), 1])
        index, counts = self._indexes[bag]
        total = max(self.slots, MIN_CORPUS_SIZE) + 1
        return np.asarray(np.log(total / counts[index.get_indexer(tokens.astype(np.int64))]) / log(total))

    @cached_property
    def _indexes(self) -> dict[str, tuple[Index, Array]]:
        """A cache of each bag's tokens and their counts. An extra count at the end, index -1, is for all others."""
        return {}

    def log_namesakes(self, given: str, surname: str) -> float:
        """Return the log of how many other people would have this name if given names and surnames were independent."""
        # Subtracting 0.7 discounts most of this name's own contribution to each count.
        surname_count = self.counts.get("surname", {}).get(surname, 1) - 0.7
        surname_count = max(surname_count, MIN_SURNAME_COUNTS.get(surname, 0))
        key = given_key(given)
        share = (self.counts.get("given", {}).get(key, 1) - 0.7) / max(self.names, MIN_CORPUS_SIZE) if key else 0.05
        return max(-7.0, log(surname_count * share))


def given_key(given: str) -> str:
    """Return the given names without initials or spaces."""
    return "".join(word for word in given.split() if len(word) > 1)
