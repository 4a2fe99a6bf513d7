"""Repeatable random draws. They are made by hashing, so they depend on the seed and not on the order of the input.

Every string that a caller passes, such as "split", is part of the draw: changing it changes the benchmark sets.
"""

from collections.abc import Collection, Iterable, Mapping
from hashlib import md5
from itertools import accumulate, pairwise
from typing import Any


def seeded_hash(seed: int, *values: object) -> bytes:
    """Return 16 pseudo-random bytes that depend only on the seed and the text of the values."""
    return md5(repr((seed, *map(str, values))).encode(), usedforsecurity=False).digest()


def hashed_id(seed: int, *values: object) -> str:
    """Return an id of 16 hex digits that does not reveal the values it is made from."""
    return seeded_hash(seed, *values).hex()[:16]


def hash_shuffle(items: Iterable[Any], seed: int, *salt: object) -> list[Any]:
    """Return the items in a random order. A different `salt` gives an independent order."""
    return sorted(items, key=lambda item: seeded_hash(seed, *salt, item))


def assign_splits(items: Collection[Any], shares: Mapping[str, int], seed: int) -> dict[Any, str]:
    """Return a random split for each item, in proportion to `shares`. Rounding favours the last split."""
    order = hash_shuffle(items, seed, "split")
    bounds = [len(order) * total // sum(shares.values()) for total in accumulate(shares.values(), initial=0)]
    spans = zip(shares, pairwise(bounds), strict=True)
    return {item: split for split, (start, end) in spans for item in order[start:end]}
