"""The evidence that two profiles are one person.

The same formulas serve a list of pairs and a grid of them, so whatever can be is worked out by profile.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from etl.link.arrays import Array
from etl.link.authors.namesakes import Namesakes
from etl.link.names import FULLER, INITIALS, NEAR, UNLIKE

BY_CHANCE = {"coauthors": 5e-5, "common_coauthors": 2e-4, "coauthor_initials": 4e-3}
"""An allowance for two strangers' co-authors having one name. Without it a large profile draws in every namesake."""
FAINTEST = 0.05
"""No shorter vector is scaled up. Else two profiles whose only word is `editorial` would be wholly alike."""
NAMING_IDS = ("person_ids", "name_ids", "other_ids")
"""Profiles that share one of these are compared whatever their names."""
Features = dict[str, Array]


@dataclass(frozen=True)
class Traits:
    """What is known of each profile by itself."""

    size: Array
    first_year: Array
    last_year: Array
    unseen: Array
    """The log of how many times more bearers its name has than its block has slots."""
    rivals: Array
    """How many profiles it is compared with."""
    rival_slots: Array
    held: Mapping[str, Array]
    """In each bag, its number of tokens."""
    length: Mapping[str, Array]
    """In each bag, the length of its vector."""

    def of(self, some: slice) -> "Traits":
        own = self.size, self.first_year, self.last_year, self.unseen, self.rivals, self.rival_slots
        size, first, last, unseen, rivals, rival_slots = (values[some] for values in own)
        held, length = ({bag: values[some] for bag, values in bags.items()} for bags in (self.held, self.length))
        return Traits(size, first, last, unseen, rivals, rival_slots, held, length)


@dataclass(frozen=True)
class Sides:
    """Pairs of profiles, as two indexes into their traits that broadcast against each other."""

    left: Any
    right: Any
    dot: Mapping[str, Array]
    """In each bag, the product of their vectors."""
    precision: type = np.float64

    def of(self, values: Array) -> tuple[Array, Array]:
        values = values if values.dtype == bool else values.astype(self.precision, copy=False)
        return values[self.left], values[self.right]


def of_names(names: Namesakes, first: Array, second: Array) -> tuple[Features, Array]:
    """The features of pairs of names, and the name that each pair is judged by."""
    level = names.agreement(first, second)
    barer = np.where((level == INITIALS) | (level == FULLER), np.minimum(first, second), np.maximum(first, second))
    features = {
        "fuller_name": level == FULLER,
        "initials_only": level == INITIALS,
        "name_with_slip": level == NEAR,
        "unlike_names": level == UNLIKE,
        "same_middle_initial": names.has_initial[first] & names.has_initial[second] & (level < NEAR),
        "log_namesakes": names.log_namesakes[barer],
        "common_surname": names.is_common[barer],
        "east_asian_surname": names.is_east_asian[barer],
    }
    return features, barer


def of_profiles(traits: Traits, sides: Sides) -> Iterator[tuple[str, Array]]:
    """All the other features, one at a time, so that a sum of them need not hold them all."""
    dot = sides.dot

    def both(bag: str) -> Array:
        return np.asarray(np.logical_and(*sides.of(traits.held[bag] > 0)))

    def cosine(bag: str) -> Array:
        return np.asarray(dot[bag] / np.multiply(*sides.of(np.maximum(traits.length[bag] + 1e-9, FAINTEST))))

    yield from _of_crowd(traits, sides)
    yield from _of_coauthors(traits, sides)
    same_institution = dot["institutions"] > 0
    yield "same_institution", same_institution
    yield "institution_similarity", cosine("institutions") if same_institution.any() else dot["institutions"]
    yield "other_institutions", both("institutions") & ~same_institution
    yield "address_similarity", np.sqrt(cosine("address"))
    yield "both_have_addresses", both("address")
    yield "shared_venues", np.log1p(2 * dot["venues"])
    yield "topic_similarity", np.sqrt(cosine("topics"))
    (left_first, right_first), (left_last, right_last) = sides.of(traits.first_year), sides.of(traits.last_year)
    yield "log_years_between", np.log1p(np.fmax(0, np.maximum(left_first - right_last, right_first - left_last)))
    person, name, other, earlier = (dot[bag] > 0 for bag in (*NAMING_IDS, "earlier_ids"))
    yield "same_person_id", person
    yield "same_dblp_name", name
    yield "other_dblp_name", both("name_ids") & ~(name | person)
    yield "same_source_id", other
    yield "other_source_id", dot["id_sources"].clip(0, 4) * ~(person | name | other)
    yield "one_before", earlier
    yield "two_before", both("earlier_ids") & ~(earlier | person)


def has_tie(features: Features, is_long_name: Array) -> Array:
    """Whether two profiles have more in common than a name."""
    shared = ("log_coauthors", "log_common_coauthors", "log_coauthor_initials", "same_institution", "shared_venues")
    found = np.logical_or.reduce([features[name] > 0 for name in (*shared, "same_person_id", "same_source_id")])
    found |= (features["address_similarity"] > np.sqrt(0.3)) | (features["topic_similarity"] > np.sqrt(0.15))
    return np.asarray(found | (features["same_dblp_name"] & is_long_name))


def crowd_sway(weights: Mapping[str, float], slots: int) -> float:
    """The most by which the joins of other profiles can change a pair's score, in a block of so many `slots`."""
    return (abs(weights["log_rivals"]) + abs(weights["log_share_of_name"])) * log(slots)


def _of_crowd(traits: Traits, sides: Sides) -> Iterator[tuple[str, Array]]:
    yield (
        "log_rivals",
        np.maximum(*sides.of(np.log(np.maximum(1, traits.rivals)))) + np.minimum(*sides.of(traits.unseen)),
    )
    left, right = sides.of(np.log(traits.size))
    rival_slots = np.where(left <= right, *sides.of(np.log(np.maximum(1, traits.rival_slots))))
    yield "log_share_of_name", np.maximum(left, right) - rival_slots
    yield "log_smaller_size", np.minimum(left, right)


def _of_coauthors(traits: Traits, sides: Sides) -> Iterator[tuple[str, Array]]:
    def beyond_chance(bag: str, shared: Array) -> Array:
        if not shared.any():
            return shared
        left, right = sides.of(traits.held[bag])
        return np.asarray((shared - BY_CHANCE[bag] * left * right).clip(0, np.inf))

    dot = sides.dot
    # K. Inoue may be Kenji Inoue, but Kazuo Inoue is not.
    rare = beyond_chance("coauthors", dot["coauthors"] + dot["coauthor_names"] - dot["spelt_coauthors"])
    common, initials = (beyond_chance(bag, dot[bag]) for bag in ("common_coauthors", "coauthor_initials"))
    shared, circle = rare + common, np.minimum(*sides.of(traits.held["coauthors"] + traits.held["common_coauthors"]))
    yield "log_coauthors", np.log1p(rare)
    yield "log_common_coauthors", np.log1p(common)
    yield "log_coauthor_initials", np.log1p((initials - common).clip(0, np.inf))
    yield "share_of_coauthors", shared / circle.clip(1, np.inf) if shared.any() else shared
    yield "log_strangers", np.log1p(circle) * (shared == 0)
