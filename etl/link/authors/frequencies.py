"""How common names, words and venues are in these dumps. Only the commonest are kept, so the size is bounded."""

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
KEPT = 50_000
SMALLEST_CORPUS = 1_000
"""Counts are judged as if there were at least this many slots: among ten, no word is known to be common."""
FEWEST_BEARERS = dict.fromkeys(FREQUENT, 10) | dict.fromkeys(COMMON, 20)
"""A surname that is known to be common counts as that of at least this many names, however small the dumps are."""


@dataclass(frozen=True)
class Frequencies:
    slots: int
    names: int
    """Distinct names that are spelt out."""
    counts: Mapping[str, Mapping[str, int]]
    """For `given` and `surname`, the distinct names with each; for a bag of tokens, the slots with each."""
    split_rates: Mapping[str, float]
    """For each source whose author ids say more than the names do, the share of rare names that bear several."""

    def save(self, folder: Location) -> None:
        write_manifest(folder / FILE, asdict(self))

    @classmethod
    def load(cls, folder: Location) -> "Frequencies":
        content = read_manifest(folder / FILE) or {}
        return cls(**{one.name: content[one.name] for one in fields(cls)})

    def rarity(self, bag: str, tokens: Array) -> Array:
        """From 0 for a token that every slot has to 1 for one that none other has."""
        if bag not in self._indexed:
            counted = self.counts.get(bag, {})
            self._indexed[bag] = Index(list(map(int, counted)), np.int64), np.array([*counted.values(), 1])
        (known, counts), total = self._indexed[bag], max(self.slots, SMALLEST_CORPUS)
        return np.asarray(np.log((total + 1) / counts[known.get_indexer(tokens.astype(np.int64))]) / log(total + 1))

    @cached_property
    def _indexed(self) -> dict[str, tuple[Index, Array]]:
        """For each bag that was asked for, its tokens and their counts. The last count is that of any other token."""
        return {}

    def log_namesakes(self, given: str, surname: str) -> float:
        """How many other people would bear this name, were given names and surnames paired at random."""
        surnames = self.counts.get("surname", {}).get(surname, 1) - 0.7
        surnames = max(surnames, FEWEST_BEARERS.get(surname, 0))
        first = given_key(given)
        share = (self.counts.get("given", {}).get(first, 1) - 0.7) / max(self.names, SMALLEST_CORPUS) if first else 0.05
        return max(-7.0, log(surnames * share))


def given_key(given: str) -> str:
    """The given names without the initials."""
    return "".join(word for word in given.split() if len(word) > 1)
