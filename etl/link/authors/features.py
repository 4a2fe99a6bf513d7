"""The comparison features of two profiles.

The same formulas serve a list of pairs and, by broadcasting, a grid of all pairs. As much as possible is therefore
computed for each profile before it is paired.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.block_names import BlockNames, ProfileNames
from oag.etl.link.authors.subjects import VECTOR_LENGTH
from oag.etl.link.linker import Features
from oag.etl.normalize.names import COMPATIBLE, INITIALS, MISMATCH, NEAR, VARIANT

COLLISION_RATES = {"coauthors": 5e-5, "common_coauthors": 2e-4, "coauthor_initials": 4e-3}
"""The chance that a co-author of each of two strangers has the same token. Without this allowance, a large profile
would absorb everyone with its name."""
MIN_NORM = 0.05
"""A cosine treats any shorter vector as having this norm. Otherwise two profiles with only the same very common word
would be perfectly alike."""
LONG_CAREER_SLOTS = 10
"""Two DBLP names stay two people, unless they have the same letters and each has at least this many slots."""
SOURCE_ID_BAGS = ("person_ids", "name_ids", "other_ids")
"""Profiles that share a token in one of these bags are compared whatever their names."""


@dataclass(frozen=True)
class ProfileStats:
    """The statistics of profiles (groups of mentions taken to be one person). Each array has a value for each."""

    size: Array
    """The number of slots."""
    first_year: Array
    last_year: Array
    log_unseen: Array
    """The log of a ratio: the slots with its name in all blocks, to the slots in its own block. It is at least 0."""
    commonness: Array
    """From 0 for a name that probably belongs to one person, to 1 for a name that many people have."""
    letters: Array
    """A code for the letters of its name, which is the same for `Feifei Li`, `Fei-Fei Li` and `Li Fei-Fei`."""
    has_only_initials: Array
    rivals: Array
    """The number of its *rivals*: the profiles that it is compared with."""
    rival_slots: Array
    """The number of slots in those profiles."""
    token_count: Mapping[str, Array]
    """For each bag, the number of distinct tokens."""
    norm: Mapping[str, Array]
    """For each bag, the length of the vector of weighted tokens."""

    def take(self, profiles: slice) -> "ProfileStats":
        """Return the statistics of a range of profiles."""

        def select(field: Any) -> Any:
            return {bag: field[bag][profiles] for bag in field} if isinstance(field, Mapping) else field[profiles]

        return ProfileStats(*map(select, vars(self).values()))


@dataclass(frozen=True)
class PairIndex:
    """Pairs of profiles, as two NumPy indexes into their `ProfileStats` that broadcast against each other."""

    left: Any
    right: Any
    dot: Mapping[str, Array]
    """For each bag, and for `subject`, the dot product of each pair's vectors."""
    dtype: type = np.float64

    def sides(self, values: Array) -> tuple[Array, Array]:
        """Given a value for each profile, return those of every pair's left profile and of its right profile."""
        values = values if values.dtype == bool else values.astype(self.dtype, copy=False)
        return values[self.left], values[self.right]


def name_features(names: BlockNames, first: ProfileNames, second: ProfileNames) -> tuple[Features, Array]:
    """Return the features of the names of pairs of profiles, and for each pair the name whose frequency counts.

    Two profiles agree as well as their fullest names do. Their most frequent names are used instead if those agree
    better, unless the fullest names rule out a match.
    """
    fullest, usual = names.agreement(first.fullest, second.fullest), names.agreement(first.usual, second.usual)
    use_usual = (usual < fullest) & (fullest < MISMATCH)
    level = np.where(use_usual, usual, fullest)
    a, b = (np.where(use_usual, side.usual, side.fullest) for side in (first, second))
    # The frequency of the less informative name counts: the shorter of two compatible names, or the commoner variant.
    weaker = np.where((level == INITIALS) | (level == COMPATIBLE), np.minimum(a, b), np.maximum(a, b))
    weaker = np.where(level >= VARIANT, np.where(names.log_namesakes[a] > names.log_namesakes[b], a, b), weaker)
    namesakes = names.log_namesakes[weaker] * (level < MISMATCH)  # Two different names gain nothing by being rare.
    features = {
        "fuller_name": level == COMPATIBLE,  # One name has more middle names.
        "initials_only": level == INITIALS,
        "variant_of_name": level == VARIANT,
        "name_with_slip": level == NEAR,  # A typo, or a loose resemblance.
        "unlike_names": level == MISMATCH,
        "same_middle_initial": names.has_middle_initial[a] & names.has_middle_initial[b] & (level < VARIANT),
        "log_namesakes": namesakes,
        "rare_name": np.maximum(0, -2 - namesakes) * (level < INITIALS),
        "common_surname": names.is_common[weaker],
        "east_asian_surname": names.is_east_asian[weaker],
    }
    return features, weaker


def profile_features(stats: ProfileStats, pairs: PairIndex) -> Iterator[tuple[str, Array]]:
    """Yield (name, values) for each feature that compares two candidate people by anything but their names.

    The features are yielded one at a time, so that a running sum needs little memory. Scores are summed in this order,
    so changing it can change their last digits.
    """
    dot = pairs.dot

    def both_have(bag: str) -> Array:
        """Return whether both profiles of each pair have at least one token in the bag."""
        return np.asarray(np.logical_and(*pairs.sides(stats.token_count[bag] > 0)))

    def cosine(bag: str) -> Array:
        """Return each pair's cosine similarity in one kind of token, such as `venues`."""
        return np.asarray(dot[bag] / np.multiply(*pairs.sides(np.maximum(stats.norm[bag] + 1e-9, MIN_NORM))))

    left_size, right_size = pairs.sides(np.log(stats.size))
    smaller, larger = np.minimum(left_size, right_size), np.maximum(left_size, right_size)
    commonness = np.maximum(*pairs.sides(stats.commonness))
    by_initials = np.logical_or(*pairs.sides(stats.has_only_initials))
    rivals = np.maximum(*pairs.sides(np.log(np.maximum(1, stats.rivals)))) + np.minimum(*pairs.sides(stats.log_unseen))
    yield "log_rivals", rivals
    yield "log_rivals_under_initials", rivals * by_initials
    # The larger profile's share of all the slots that the smaller one could join.
    rival_slots = np.where(left_size <= right_size, *pairs.sides(np.log(np.maximum(1, stats.rival_slots))))
    yield "log_share_of_name", larger - rival_slots
    yield "log_smaller_size", smaller
    yield "log_larger_size", larger
    yield "log_size_under_common_name", larger * commonness
    yield "log_size_under_initials", larger * by_initials
    yield from _coauthor_features(stats, pairs)

    (left_first, right_first), (left_last, right_last) = pairs.sides(stats.first_year), pairs.sides(stats.last_year)
    years_between = np.maximum(left_first - right_last, right_first - left_last)  # Negative if the careers overlap.
    yield "log_years_between", np.log1p(np.fmax(0, years_between))
    yield "decades_between", np.fmax(0, years_between - 10) / 10

    same_institution = dot["institutions"] > 0
    other_institutions = both_have("institutions") & ~same_institution
    yield "same_institution", same_institution
    # Here and below, `if x.any()` avoids filling a whole grid with zeros when the dot product is a scalar 0.
    yield "institution_similarity", cosine("institutions") if same_institution.any() else dot["institutions"]
    yield "other_institutions", other_institutions
    yield "other_institutions_at_one_time", other_institutions & (years_between < 2)
    yield "address_similarity", np.sqrt(cosine("address"))
    yield "both_have_addresses", both_have("address")

    topics, subject = np.sqrt(cosine("topics")), dot["subject"] / VECTOR_LENGTH**2
    yield "shared_venues", np.log1p(2 * dot["venues"])
    yield "venue_similarity", cosine("venues")
    yield "topic_similarity", topics
    yield "topics_of_a_large_profile", topics * larger
    yield "subject_similarity", subject
    yield "subject_of_two_large_profiles", subject * smaller
    yield "subject_under_initials", subject * by_initials

    same_person, same_dblp, same_id, same_in_parent = (dot[bag] > 0 for bag in (*SOURCE_ID_BAGS, "earlier_ids"))
    yield "same_person_id", same_person
    yield "same_dblp_name", same_dblp
    yield "dblp_name_is_common", same_dblp * commonness if same_dblp.any() else same_dblp
    other_dblp = both_have("name_ids") & ~(same_dblp | same_person)
    yield "other_dblp_name", other_dblp
    long_careers = np.logical_and(*pairs.sides(stats.size >= LONG_CAREER_SLOTS))
    yield "dblp_names_differ_only_in_print", other_dblp & long_careers & np.equal(*pairs.sides(stats.letters))
    yield "same_source_id", same_id
    yield "other_source_id", dot["id_sources"].clip(0, 4) * ~(same_person | same_dblp | same_id)
    # Whether the parent snapshot had them as one author, or as two.
    yield "one_before", same_in_parent
    yield "two_before", both_have("earlier_ids") & ~(same_in_parent | same_person)


def max_score_drift(weights: Mapping[str, float], block_size: int) -> float:
    """Return the most by which a pair's score can change when only other profiles of its block are joined."""
    rival_features = ("log_rivals", "log_rivals_under_initials", "log_share_of_name")
    return sum(abs(weights[name]) for name in rival_features) * log(block_size)


def _coauthor_features(stats: ProfileStats, pairs: PairIndex) -> Iterator[tuple[str, Array]]:
    """Yield (name, values) for each feature that measures how many co-authors two candidate people share."""

    def above_chance(bag: str, shared: Array) -> Array:
        """Subtract from the number of shared tokens those that two strangers would share."""
        if not shared.any():
            return shared
        left, right = pairs.sides(stats.token_count[bag])
        return np.asarray((shared - COLLISION_RATES[bag] * left * right).clip(0, np.inf))

    dot = pairs.dot
    # K. Inoue may be Kenji Inoue, but Kazuo Inoue is not. So where both are spelt out, the given names must match.
    rare = above_chance("coauthors", dot["coauthors"] + dot["coauthor_names"] - dot["spelt_coauthors"])
    common, initials = (above_chance(bag, dot[bag]) for bag in ("common_coauthors", "coauthor_initials"))
    shared = rare + common
    fewer_coauthors = np.minimum(*pairs.sides(stats.token_count["coauthors"] + stats.token_count["common_coauthors"]))
    yield "log_coauthors", np.log1p(rare)
    yield "log_common_coauthors", np.log1p(common)
    yield "log_coauthor_initials", np.log1p((initials - common).clip(0, np.inf))
    yield "share_of_coauthors", shared / fewer_coauthors.clip(1, np.inf) if shared.any() else shared
    yield "log_strangers", np.log1p(fewer_coauthors) * (shared == 0)  # Many co-authors, and none shared.
