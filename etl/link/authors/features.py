"""The evidence that two profiles are one person.

The same formulas serve a list of pairs and a grid of them, so whatever can be is worked out by profile.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.namesakes import Named, Namesakes
from oag.etl.link.authors.subjects import SCALE
from oag.etl.normalize.names import FULLER, INITIALS, NEAR, UNLIKE, VARIANT

BY_CHANCE = {"coauthors": 5e-5, "common_coauthors": 2e-4, "coauthor_initials": 4e-3}
"""An allowance for two strangers' co-authors having one name. Without it a large profile draws in every namesake."""
FAINTEST = 0.05
"""No shorter vector is scaled up. Else two profiles whose only word is `editorial` would be wholly alike."""
LONG_CAREER = 10
"""DBLP's own splits remain, unless two prints of one name each have this many slots."""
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
    crowding: Array
    """From 0 for a name that is likely to be one person's to 1 for a name that many bear."""
    letters: Array
    """A number for the letters of its name, which is the same for `Feifei Li`, `Fei-Fei Li` and `Li Fei-Fei`."""
    is_bare: Array
    """Whether it is known by initials alone."""
    rivals: Array
    """How many profiles it is compared with."""
    rival_slots: Array
    held: Mapping[str, Array]
    """In each bag, its number of tokens."""
    length: Mapping[str, Array]
    """In each bag, the length of its vector."""

    def of(self, some: slice) -> "Traits":
        def part(values: Any) -> Any:
            return {bag: one[some] for bag, one in values.items()} if isinstance(values, Mapping) else values[some]

        return Traits(*map(part, vars(self).values()))


@dataclass(frozen=True)
class Sides:
    """Pairs of profiles, as two indexes into their traits that broadcast against each other."""

    left: Any
    right: Any
    dot: Mapping[str, Array]
    """In each bag, and in `subject`, the product of their vectors."""
    precision: type = np.float64

    def of(self, values: Array) -> tuple[Array, Array]:
        values = values if values.dtype == bool else values.astype(self.precision, copy=False)
        return values[self.left], values[self.right]


def of_names(names: Namesakes, first: Named, second: Named) -> tuple[Features, Array]:
    """The features of the names of pairs of profiles, and the name that each pair is judged by.

    Profiles agree as their fullest names do, or as their commonest do if that is better and the fullest allow it.
    """
    fullest, usual = names.agreement(first.fullest, second.fullest), names.agreement(first.usual, second.usual)
    by_usual = (usual < fullest) & (fullest < UNLIKE)
    level = np.where(by_usual, usual, fullest)
    a, b = (np.where(by_usual, side.usual, side.fullest) for side in (first, second))
    barer = np.where((level == INITIALS) | (level == FULLER), np.minimum(a, b), np.maximum(a, b))
    barer = np.where(level >= VARIANT, np.where(names.log_namesakes[a] > names.log_namesakes[b], a, b), barer)
    namesakes = names.log_namesakes[barer] * (level < UNLIKE)  # Two different names gain nothing by being rare.
    features = {
        "fuller_name": level == FULLER,
        "initials_only": level == INITIALS,
        "variant_of_name": level == VARIANT,
        "name_with_slip": level == NEAR,
        "unlike_names": level == UNLIKE,
        "same_middle_initial": names.has_initial[a] & names.has_initial[b] & (level < VARIANT),
        "log_namesakes": namesakes,
        "rare_name": np.maximum(0, -2 - namesakes) * (level < INITIALS),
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

    sizes = sides.of(np.log(traits.size))
    smaller, larger = np.minimum(*sizes), np.maximum(*sizes)
    crowding, by_initials = np.maximum(*sides.of(traits.crowding)), np.logical_or(*sides.of(traits.is_bare))
    yield from _of_crowd(traits, sides, by_initials)
    yield "log_smaller_size", smaller
    yield "log_larger_size", larger
    yield "log_size_under_common_name", larger * crowding
    yield "log_size_under_initials", larger * by_initials
    yield from _of_coauthors(traits, sides)

    (left_first, right_first), (left_last, right_last) = sides.of(traits.first_year), sides.of(traits.last_year)
    years_between = np.maximum(left_first - right_last, right_first - left_last)
    yield "log_years_between", np.log1p(np.fmax(0, years_between))
    yield "decades_between", np.fmax(0, years_between - 10) / 10

    same_institution = dot["institutions"] > 0
    other_institutions = both("institutions") & ~same_institution
    yield "same_institution", same_institution
    yield "institution_similarity", cosine("institutions") if same_institution.any() else dot["institutions"]
    yield "other_institutions", other_institutions
    yield "other_institutions_at_one_time", other_institutions & (years_between < 2)
    yield "address_similarity", np.sqrt(cosine("address"))
    yield "both_have_addresses", both("address")

    topics, subject = np.sqrt(cosine("topics")), dot["subject"] / SCALE**2
    yield "shared_venues", np.log1p(2 * dot["venues"])
    yield "venue_similarity", cosine("venues")
    yield "topic_similarity", topics
    yield "topics_of_a_large_profile", topics * larger
    yield "subject_similarity", subject
    yield "subject_of_two_large_profiles", subject * smaller
    yield "subject_under_initials", subject * by_initials

    person, name, other, earlier = (dot[bag] > 0 for bag in (*NAMING_IDS, "earlier_ids"))
    yield "same_person_id", person
    yield "same_dblp_name", name
    yield "dblp_name_is_common", name * crowding if name.any() else name
    other_name = both("name_ids") & ~(name | person)
    yield "other_dblp_name", other_name
    is_long_career = np.logical_and(*sides.of(traits.size >= LONG_CAREER))
    yield "dblp_names_differ_only_in_print", other_name & is_long_career & np.equal(*sides.of(traits.letters))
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
    return sum(abs(weights[name]) for name in ("log_rivals", "log_rivals_under_initials", "log_share_of_name")) * log(
        slots
    )


def _of_crowd(traits: Traits, sides: Sides, by_initials: Array) -> Iterator[tuple[str, Array]]:
    rivals = np.maximum(*sides.of(np.log(np.maximum(1, traits.rivals)))) + np.minimum(*sides.of(traits.unseen))
    yield "log_rivals", rivals
    yield "log_rivals_under_initials", rivals * by_initials
    left, right = sides.of(np.log(traits.size))
    rival_slots = np.where(left <= right, *sides.of(np.log(np.maximum(1, traits.rival_slots))))
    yield "log_share_of_name", np.maximum(left, right) - rival_slots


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
