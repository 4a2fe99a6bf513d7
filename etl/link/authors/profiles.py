"""Profiles: groups of slots taken to be one person, and the evidence that two of them are."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pandas import factorize
from scipy import sparse

from etl.link import arrays
from etl.link.arrays import Array
from etl.link.authors.bags import BAGS
from etl.link.authors.frequencies import Frequencies
from etl.link.columns import places, unpacked
from etl.link.names import FULLER, INITIALS, NEAR, UNLIKE, Name, agreements
from etl.link.surnames import COMMON, EAST_ASIAN

WEIGHED = ("address", "venues", "topics")
ID_BAGS = ("person_ids", "name_ids", "other_ids", "earlier_ids")
BY_CHANCE = {"coauthors": 5e-5, "common_coauthors": 2e-4, "coauthor_initials": 4e-3}
"""An allowance for two strangers' co-authors having one name. Without it a large profile draws in every namesake."""
FAINTEST = 0.05
"""No shorter vector is scaled up. Else two profiles whose only word is `editorial` would be wholly alike."""
NAME_ALONE = "they share only a common name"


@dataclass(frozen=True)
class Comparison:
    """Pairs of profiles, each named by one of its slots' rows."""

    left: Array
    right: Array
    features: dict[str, Array]
    name_alone: Array


class Slots:
    """Slots that are sorted by block, as matrices whose columns belong to one block each.

    The product of such a matrix with itself is block-diagonal, so one multiplication compares every block.
    """

    def __init__(self, items: pa.Table, blocks: Array, frequencies: Frequencies) -> None:
        self.block = np.cumsum(np.append(False, blocks[1:] != blocks[:-1]))
        self.year = arrays.numbers(items["year"])
        self.names, self.name = _ranked_names(items, self.block)
        self.namesakes = np.array([frequencies.log_namesakes(" ".join(one.given), one.surname) for one in self.names])
        self.is_common = np.array([name.surname in COMMON for name in self.names])
        self.is_east_asian = np.array([name.surname in EAST_ASIAN for name in self.names])
        self.is_long = np.array([len("".join(name.given)) > 4 for name in self.names])
        # Where a name's slots are spread over several blocks, each block sees only some of its bearers.
        total = arrays.numbers(items["bearers"])
        self.unseen = np.log(np.maximum(1, total / np.bincount(self.block)[self.block]))
        self.has_initial = np.array([len(one.given) > 1 and min(map(len, one.given)) == 1 for one in self.names])
        self.agreement = _Agreement(self.names, self.name, self.block)
        self.bags, self.rarity = {}, {}
        for bag in (*BAGS, *ID_BAGS):
            self.bags[bag], tokens = self._matrix(items[bag])
            if bag in WEIGHED:
                distinct_tokens, back = np.unique(tokens, return_inverse=True)
                self.rarity[bag] = frequencies.rarity(bag, distinct_tokens)[back]
        self.bags["id_sources"], sources = self._matrix(items["id_sources"])
        self.rarity["id_sources"] = np.sqrt([-np.log(frequencies.split_rates.get(source, 1.0)) for source in sources])

    def _matrix(self, column: pa.ChunkedArray) -> tuple[sparse.csr_array, Array]:
        rows, values = unpacked(column)
        coded, tokens = factorize(values)
        width = max(1, len(tokens))
        columns, pairs = factorize(self.block[rows] * width + coded)
        matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(column), len(pairs)))
        return matrix, tokens[pairs % width]

    def compare(self, root: Array, rows: Array, also: tuple[int, int] = (-1, -1)) -> Comparison:
        """Compare the profiles that `root` makes of `rows`: those whose names or ids allow it, and `also` one pair."""
        roots, member = np.unique(root[rows], return_inverse=True)
        gather = sparse.csr_array((np.ones(len(rows)), (member, rows)), shape=(len(roots), len(root)))
        bags = {bag: gather @ matrix for bag, matrix in self.bags.items()}
        size, name = np.bincount(member), np.zeros(len(roots), int)
        np.maximum.at(name, member, self.name[rows])
        first, last = np.full(len(roots), np.nan), np.full(len(roots), np.nan)
        np.fmin.at(first, member, self.year[rows])
        np.fmax.at(last, member, self.year[rows])

        left, right = arrays.pairs_within(self.block[roots])
        dot = _Products(left, right, len(roots))
        level = self.agreement(self.block[roots], name, left, right)
        ids = {bag: dot(bags[bag]) > 0 for bag in ID_BAGS}
        is_asked = (roots == min(also))[left] & (roots == max(also))[right]
        dot.keep((level < UNLIKE) | ids["person_ids"] | ids["name_ids"] | ids["other_ids"] | is_asked)
        left, right, level = left[dot.kept], right[dot.kept], level[dot.kept]
        ids = {bag: shared[dot.kept] for bag, shared in ids.items()}

        def both(bag: str) -> Array:
            has = np.diff(bags[bag].indptr) > 0
            return np.asarray(has[left] & has[right])

        def cosine(bag: str) -> Array:
            weighed = bags[bag].log1p() * self.rarity.get(bag, 1) ** 2
            norm = np.maximum(np.sqrt(weighed.power(2).sum(axis=1)) + 1e-9, FAINTEST)
            return np.asarray(dot(weighed) / (norm[left] * norm[right]))

        shared = {bag: dot(bags[bag].sign()) for bag in (*BY_CHANCE, "institutions")}
        # K. Inoue may be Kenji Inoue, but Kazuo Inoue is not.
        shared["coauthors"] += dot(bags["coauthor_names"].sign()) - dot(bags["spelt_coauthors"].sign())
        for bag, chance in BY_CHANCE.items():
            held = np.diff(bags[bag].indptr)
            shared[bag] = np.maximum(0, shared[bag] - chance * held[left] * held[right])
        circle = np.diff(bags["coauthors"].indptr) + np.diff(bags["common_coauthors"].indptr)
        coauthors = shared["coauthors"] + shared["common_coauthors"]
        address, topics = cosine("address"), cosine("topics")
        venues = dot(bags["venues"].sign() * self.rarity["venues"])
        rivals = np.bincount(np.append(left, right), minlength=len(roots))
        rival_slots = np.bincount(np.append(left, right), np.append(size[right], size[left]), len(roots))
        smaller = np.where(size[left] <= size[right], left, right)
        crowd = np.log(np.maximum(rivals[left], rivals[right])) + np.minimum(
            *(self.unseen[roots[side]] for side in (left, right))
        )
        barer = np.where(level == INITIALS, np.minimum(name[left], name[right]), np.maximum(name[left], name[right]))
        barer = np.where(level == FULLER, np.minimum(name[left], name[right]), barer)
        any_id = ids["person_ids"] | ids["name_ids"] | ids["other_ids"]
        features = {
            "fuller_name": level == FULLER,
            "initials_only": level == INITIALS,
            "name_with_slip": level == NEAR,
            "unlike_names": level == UNLIKE,
            "same_middle_initial": self.has_initial[name[left]] & self.has_initial[name[right]] & (level < NEAR),
            "log_namesakes": self.namesakes[barer],
            "common_surname": self.is_common[barer],
            "east_asian_surname": self.is_east_asian[barer],
            "log_rivals": crowd,
            "log_share_of_name": np.log(np.maximum(size[left], size[right]) / rival_slots[smaller])
            if len(left)
            else crowd,
            "log_smaller_size": np.log(size[smaller]),
            "log_coauthors": np.log1p(shared["coauthors"]),
            "log_common_coauthors": np.log1p(shared["common_coauthors"]),
            "log_coauthor_initials": np.log1p(np.maximum(0, shared["coauthor_initials"] - shared["common_coauthors"])),
            "share_of_coauthors": coauthors / np.maximum(1, np.minimum(circle[left], circle[right])),
            "log_strangers": np.log1p(np.minimum(circle[left], circle[right])) * (coauthors == 0),
            "same_institution": shared["institutions"] > 0,
            "institution_similarity": cosine("institutions"),
            "other_institutions": both("institutions") & (shared["institutions"] == 0),
            "address_similarity": np.sqrt(address),
            "both_have_addresses": both("address"),
            "shared_venues": np.log1p(2 * venues),
            "topic_similarity": np.sqrt(topics),
            "log_years_between": np.log1p(np.fmax(0, np.maximum(first[left] - last[right], first[right] - last[left]))),
            "same_person_id": ids["person_ids"],
            "same_dblp_name": ids["name_ids"],
            "other_dblp_name": both("name_ids") & ~ids["name_ids"] & ~ids["person_ids"],
            "same_source_id": ids["other_ids"],
            "other_source_id": np.minimum(dot(bags["id_sources"].sign() * self.rarity["id_sources"]), 4) * ~any_id,
            "one_before": ids["earlier_ids"],
            "two_before": both("earlier_ids") & ~ids["earlier_ids"] & ~ids["person_ids"],
        }
        has_tie = (coauthors + shared["coauthor_initials"] + shared["institutions"] + venues > 0) | (address > 0.3)
        has_tie |= (topics > 0.15) | ids["person_ids"] | ids["other_ids"] | (ids["name_ids"] & self.is_long[barer])
        return Comparison(roots[left], roots[right], features, self.is_common[barer] & ~has_tie)


def _ranked_names(items: pa.Table, blocks: Array) -> tuple[list[Name], Array]:
    """The names from the barest to the fullest, and each slot's rank. A profile goes by the highest of its names.

    One whose surname is not its block's is likely to be a slip, and ranks below all others.
    """
    placed = list(zip(blocks.tolist(), items["surname"].to_pylist(), strict=True))
    usual = dict(sorted(counts := Counter(placed), key=lambda pair: (counts[pair], pair)))
    ranks = [
        (surname == usual[block], bool(given), max(map(len, given.split(" "))) > 1, len(given), given, surname)
        for given, (block, surname) in zip(items["given"].to_pylist(), placed, strict=True)
    ]
    number = {rank: index for index, rank in enumerate(sorted(set(ranks)))}
    return [Name(tuple(given.split()), surname) for *_, given, surname in number], np.array([number[r] for r in ranks])


class _Agreement:
    """How each two names of a block agree, worked out once for all rounds."""

    def __init__(self, names: list[Name], name: Array, block: Array) -> None:
        self.placed = np.unique(block << 32 | name)
        left, right = arrays.pairs_within(self.placed >> 32)
        every = np.arange(len(self.placed))
        left, right = np.append(left, every), np.append(right, every)
        self.local = places(self.placed >> 32)
        width = np.bincount(self.placed >> 32)[self.placed >> 32]
        self.start, self.levels = np.cumsum(width) - width, np.zeros(width.sum(), np.int8)
        levels = agreements(names, self.placed[left] & 0xFFFFFFFF, self.placed[right] & 0xFFFFFFFF)
        self.levels[self.start[left] + self.local[right]] = self.levels[self.start[right] + self.local[left]] = levels

    def __call__(self, block: Array, name: Array, left: Array, right: Array) -> Array:
        at = np.searchsorted(self.placed, block << 32 | name)
        return np.asarray(self.levels[self.start[at][left] + self.local[at][right]])


class _Products:
    """Dot products of pairs of rows, where the pairs are all those within each block."""

    def __init__(self, left: Array, right: Array, size: int) -> None:
        self.offset = np.searchsorted(left, np.arange(size)) - np.arange(size) - 1
        self.kept = self.place = np.arange(len(left))

    def keep(self, wanted: Array) -> None:
        self.kept, self.place = np.flatnonzero(wanted), np.where(wanted, np.cumsum(wanted) - 1, -1)

    def __call__(self, matrix: sparse.sparray) -> Array:
        values = np.zeros(len(self.kept) + 1)  # The last takes the pairs that are not kept.
        if matrix.nnz:
            rows = sparse.csr_array(matrix)
            product = rows @ rows.T
            row = np.repeat(np.arange(len(self.offset), dtype=np.int32), np.diff(product.indptr))
            above = np.flatnonzero(row < product.indices)
            values[self.place[self.offset[row[above]] + product.indices[above]]] = np.round(product.data[above], 9)
        return values[:-1]
