"""Score a string's candidates with a logistic model, and choose the organisations that it names."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from oag.etl.io.caching import seldom_collected
from oag.etl.link.institutions.parsing.places import is_place
from oag.etl.link.institutions.parsing.reading import LONGEST, without_noise
from oag.etl.link.institutions.parsing.words import PARTS, Word
from oag.etl.link.institutions.registry.context import Context
from oag.etl.link.institutions.registry.index import Candidate, NameIndex
from oag.etl.link.institutions.registry.names import WELL_KNOWN
from oag.etl.link.institutions.registry.registry import Organization, Registry
from oag.etl.link.institutions.registry.tokens import Token, read_words, spelling, tokens_of
from oag.etl.link.scoring import Model

MARGIN = 0.5
"""In log-odds. If two organisations fit the same words within this margin, the string names neither."""
HOPELESS = -6.0
"""No other candidate can lift a score this low to a match."""
SOME_LINKS = 6
MANY_LINKS = 50
"""An organisation with this many links in the registry is as prominent as any, and may have sites anywhere."""
LONGEST_PART = 120
"""In words. Only this much of each part between semicolons is searched."""


@dataclass(slots=True)
class Scored:
    candidate: Candidate
    organization: Organization
    """The candidate's, or its successor."""
    features: dict[str, float]
    score: float
    end: int
    """Of the tokens that no other match may use."""

    def overlaps(self, other: "Scored") -> bool:
        return self.candidate.start < other.end and other.candidate.start < self.end

    @property
    def is_listed_name(self) -> bool:
        """Whether the string has a name word for word as the registry lists it, with no country in brackets."""
        name = self.candidate.name
        return self.candidate.is_exact and not (
            name.form.startswith("without_") or name.organization.name.endswith(")")
        )

    @property
    def length(self) -> int:
        return self.candidate.end - self.candidate.start


class Match(NamedTuple):
    organization: Organization
    printed: str
    """The words of the string that name it."""
    score: float


class Matcher:
    def __init__(self, registry: Registry, model: Model | None = None) -> None:
        self.registry, self.model = registry, model or Model.load("organizations")
        self._index = NameIndex(registry)

    def matches(self, printed: str, country: str | None = None) -> list[Match]:
        """Each place where a string names an organisation, in order. There is none where it is in doubt."""
        found = []
        for words, scored in self.scored_parts(printed, country):
            tokens = tokens_of(words)
            for one in sorted(_chosen(scored), key=lambda one: one.candidate.start):
                named = words[tokens[one.candidate.start].start : tokens[one.end - 1].end]
                text = " ".join("".join(word.printed for word in named).split()).lstrip(",;:/|()[]-–— ")
                found.append(Match(one.organization, text, one.score))
        return found

    def scored_parts(self, printed: str, country: str | None = None) -> Iterator[tuple[tuple[Word, ...], list[Scored]]]:
        """The words and the candidates of each part between semicolons."""
        for part in _parts(printed):
            words = read_words(part)[:LONGEST_PART]
            context = Context(words, tokens_of(words), country)
            scored = [self._scored(one, context) for one in self._index.candidates(context.tokens)]
            self._compare(scored)
            yield words, scored

    def _scored(self, candidate: Candidate, context: Context) -> Scored:
        name, start, end = candidate.name, candidate.start, candidate.end
        listed, organization = name.organization, self.registry.current(name.organization)
        breaks = context.breaks(start, end, listed)
        is_verbatim = name.spelling == spelling(context.tokens[start:end])
        beside = list(filter(None, (context.before(start, listed), context.after(start, end, listed))))
        place = context.place(start, end, listed)
        is_acronym, is_company = name.form == "acronym", listed.kind == "company"
        is_generic, is_branch = name.is_generic, is_company or listed.name.endswith(")")
        found = [token.text for token in context.tokens[start:end]] if candidate.holders else name.words
        is_unit_after = beside == ["place_after"] or (
            beside in (["unit_after"], ["subject_after"]) and context.tokens[end].word.common
        )
        is_local = "same_city" in place or "near_city" in place
        is_school = name.form == "without_university" and context.precedes_school(end)
        is_prominent = listed.n_links >= MANY_LINKS
        is_placed = is_local or "same_country" in place
        features = dict.fromkeys((name.form, *beside, *place), 1.0) | {
            "rarity": 0 if is_acronym else min(1.0, sum(map(self._index.weight, found)) / 25),
            "verbatim": is_verbatim,
            "one_word_respelt": end - start == 1 and not is_verbatim,
            "other_campus": context.names_other_campus(start, end, listed),
            "parent_unlisted": is_branch and not is_placed and not all(map(self.registry.find, listed.parents)),
            "missing": candidate.missing and (2 + candidate.missing) / 7,
            "inserted": candidate.inserted and (2 + candidate.inserted) / 7,
            "other_subject": candidate.has_other_subject and len(name.words) <= 3,
            "part_of_name": candidate.holders > 0,
            "part_of_several": candidate.holders > 1,
            "reordered": candidate.is_reordered,
            "misspelt": candidate.misspelt,
            "abbreviated": min(candidate.abbreviated, 2),
            "inexact_in_phrase": not candidate.is_exact and bool(beside),
            "crosses_comma": max(0, breaks - name.breaks),
            "whole_string": end - start == len(context.tokens),
            "one_word": len(name.words) == 1 and not is_acronym,
            "one_word_in_phrase": len(name.words) == 1 and bool(beside) and not is_company,
            "company_unit": is_company and is_unit_after and listed.n_links >= SOME_LINKS,
            "short_acronym": is_acronym and max(0, 5 - len(name.words[0])),
            "acronym_in_city": is_acronym and is_local,
            "acronym_of_national_body": is_acronym and "same_country" in place and not is_local and is_prominent,
            "campus_in_city": name.form == "without_city" and "same_city" in place,
            "school_of_university": is_school,
            "generic": is_generic,
            "generic_beside_university": is_generic and context.has_university_outside(start, end),
            "generic_unplaced": is_generic and not is_placed and listed.n_links < WELL_KNOWN,
            "generic_in_city": is_generic and is_local,
            "generic_elsewhere": is_generic and "other_city" in place,
            "local_body_elsewhere": listed.kind == "healthcare" and "other_city" in place,
            "branch_elsewhere": (is_company or is_prominent) and "other_city" in place,
            "company": is_company and len(name.words) == 1 and not is_acronym,
            "place_name": name.is_place and not is_school and not (is_company and start == 0 and is_local),
            "prominence": math.log1p(min(listed.n_links, MANY_LINKS)) - 2,
            "education": organization.kind == "education",
            "inactive": organization.status != "active",
        }
        features = {feature: float(value) for feature, value in features.items() if value}
        score = self.model.bias + self._weighed(features)
        return Scored(candidate, organization, features, score, _end_of_own_words(candidate, context.tokens))

    def _weighed(self, features: dict[str, float]) -> float:
        return sum(self.model.weights[feature] * value for feature, value in features.items())

    def _compare(self, scored: list[Scored]) -> None:
        """Add the features that depend on the other candidates."""
        for compare in (_beside_exact_names, _beside_others):
            likely = [one for one in scored if one.score > 0]
            added = [compare(one, likely) if one.score > HOPELESS else {} for one in scored]
            for one, features in zip(scored, added, strict=True):
                present = {feature: float(value) for feature, value in features.items() if value}
                one.features |= present
                one.score += self._weighed(present)


def _end_of_own_words(candidate: Candidate, tokens: Sequence[Token]) -> int:
    """A listed name may end in its parent's: "Xiangya Hospital, Central South University" names two organisations."""
    for at in range(candidate.end - 2, candidate.start + 1, -1):
        if tokens[at].link == "break":
            own, rest = (
                {token.word.usual for token in side}
                for side in (tokens[candidate.start : at], tokens[at : candidate.end])
            )
            return at if own & PARTS - {"college"} and rest & {"university", "academy", "technology"} else candidate.end
    return candidate.end


def _beside_exact_names(one: Scored, likely: list[Scored]) -> dict[str, float]:
    rivals = (other for other in likely if other.organization is not one.organization and other.overlaps(one))
    exact = [other for other in rivals if other.candidate.is_exact]
    return {
        "exact_rival": not one.candidate.is_exact and any(other.length >= one.length for other in exact),
        "reorders_rival": one.candidate.is_reordered
        and any(other.candidate.start == one.candidate.start and other.length > 1 for other in exact),
    }


def _beside_others(one: Scored, likely: list[Scored]) -> dict[str, float]:
    organization, features = one.organization, one.features
    others = [other for other in likely if other.organization is not organization]
    rivals = [other for other in others if other.overlaps(one)]
    namesakes = {
        other.organization.key: other
        for other in rivals
        if other.length == one.length
        and (other.is_listed_name or not one.is_listed_name or "same_city" in other.features)
    }
    named = {other.organization.key for other in others if not other.overlaps(one)}
    has_parent = not named.isdisjoint(organization.parents)
    is_institute_elsewhere = "other_city" in features and one.candidate.name.words[0] in PARTS
    may_be_unit = (
        is_institute_elsewhere or "generic" in features or ("acronym" in features and "acronym_in_city" not in features)
    )
    is_placed = "same_city" in features or "same_country" in features
    return {
        "within_longer_name": any(other.length > one.length and other.score > one.score - 3 for other in rivals),
        "parent_named": has_parent,
        "unit_of_another": may_be_unit and bool(named) and not has_parent,
        "namesakes": not is_placed and math.log1p(len(namesakes)),
        "less_prominent": not is_placed
        and any(other.organization.n_links > 2 * organization.n_links for other in namesakes.values()),
        "subsidiary": organization.kind == "company"
        and not is_placed
        and bool(namesakes.keys() & organization.parents),
        "namesake_in_city": "same_city" not in features and any("same_city" in o.features for o in namesakes.values()),
        "namesake_displayed": "display_name" not in features
        and any({"display_name", "verbatim"} <= other.features.keys() for other in namesakes.values()),
    }


def _chosen(scored: list[Scored]) -> list[Scored]:
    """The best candidate for each stretch of the string, unless another organisation fits it nearly as well."""
    ranked = sorted((one for one in scored if one.score > -MARGIN), key=lambda one: (-one.score, one.organization.key))
    settled: list[Scored] = []
    chosen = []
    for one in ranked:
        if one.score < 0 or any(map(one.overlaps, settled)):
            continue
        rivals = (other for other in ranked if other.organization is not one.organization and other.overlaps(one))
        if not any(other.score > one.score - MARGIN and not any(map(other.overlaps, settled)) for other in rivals):
            chosen.append(one)
        settled.append(one)
    return chosen


def _parts(printed: str) -> list[str]:
    """Some sources put a semicolon before the address too, and that begins no new part."""
    parts: list[str] = []
    for part in without_noise(printed[:LONGEST]).split(";"):
        if parts and is_place(part):
            parts[-1] += f", {part}"
        else:
            parts.append(part)
    return parts


@lru_cache(maxsize=1)
@seldom_collected()
def matcher_for(registry: Registry) -> Matcher:
    """Each worker process builds the index once."""
    return Matcher(registry)
