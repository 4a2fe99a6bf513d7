"""Resolve an affiliation string: score its candidates with a logistic model, and choose the organisations it names.

Scores are log-odds. The features' names are the keys of `models/organizations.json`. An organisation's *links* are its
`Organization.n_links`, a measure of how prominent it is. They have nothing to do with the links between items.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

from oag.etl.io.caching import infrequent_gc
from oag.etl.link.institutions.parsing.addresses import is_address
from oag.etl.link.institutions.parsing.extract import MAX_CHARS, remove_noise
from oag.etl.link.institutions.parsing.words import PART_TYPES, Word
from oag.etl.link.institutions.registry.context import Context
from oag.etl.link.institutions.registry.index import Candidate, NameIndex
from oag.etl.link.institutions.registry.names import WELL_KNOWN_LINKS
from oag.etl.link.institutions.registry.organizations import Organization, Registry
from oag.etl.link.institutions.registry.tokens import Token, clean_words, spelling_of, to_tokens
from oag.etl.link.scoring import Model

TIE_MARGIN = 0.5
"""If two organisations score within this margin for the same words, the string names neither."""
HOPELESS_SCORE = -6.0
"""The features that compare candidates cannot lift a score this low to a match."""
LARGE_COMPANY_LINKS = 6
"""A company with this many links in the registry is likely to be named together with one of its units."""
PROMINENT_LINKS = 50
"""An organisation with this many links has the highest prominence, and may have sites anywhere."""
MAX_PART_WORDS = 120
"""Only this much of each part between semicolons is searched."""
Features = dict[str, float]


@dataclass(slots=True)
class ScoredCandidate:
    """A registry name that a span of an affiliation may mean, with its features and its log-odds score."""

    candidate: Candidate
    organization: Organization
    """The candidate's organisation, or its successor."""
    end: int
    """The end of the tokens that no other match may use. See `_exclusive_end`."""
    score: float
    features: Features = field(default_factory=dict)

    def overlaps(self, other: Self) -> bool:
        """Whether the two candidates use any of the same tokens of the string."""
        return self.candidate.start < other.end and other.candidate.start < self.end

    def is_rival(self, other: Self) -> bool:
        """Whether the other candidate claims some of the same words for another organisation."""
        return other.organization is not self.organization and self.overlaps(other)

    @property
    def is_listed_name(self) -> bool:
        """Whether the span is a name word for word as the registry lists it, with no country in brackets."""
        name = self.candidate.name
        return self.candidate.is_exact and not (name.is_shortened or name.organization.name.endswith(")"))

    @property
    def length(self) -> int:
        """The number of tokens in the matched span."""
        return self.candidate.end - self.candidate.start


class Match(NamedTuple):
    """An organisation that a string names."""

    organization: Organization
    text: str
    """The words of the string that name it."""
    score: float


class Matcher:
    """Resolves affiliation strings to the organisations of one registry."""

    def __init__(self, registry: Registry, model: Model | None = None) -> None:
        self.registry, self.model = registry, model or Model.load("organizations")
        self._index = NameIndex(registry)

    def matches(self, text: str, country: str | None = None) -> list[Match]:
        """Return the organisations that a string names, in order. Doubtful and ambiguous names give no match."""
        matches = []
        for words, candidates in self.score_parts(text, country):
            tokens = to_tokens(words)
            for best in sorted(_choose(candidates), key=lambda scored: scored.candidate.start):
                span = words[tokens[best.candidate.start].start : tokens[best.end - 1].end]
                raw = " ".join("".join(word.raw for word in span).split()).lstrip(",;:/|()[]-–— ")
                matches.append(Match(best.organization, raw, best.score))
        return matches

    def score_parts(
        self, text: str, country: str | None = None
    ) -> Iterator[tuple[tuple[Word, ...], list[ScoredCandidate]]]:
        """Split an affiliation at semicolons, and yield each part's words and its scored matches in the registry."""
        for part in _split_parts(text):
            words = clean_words(part)[:MAX_PART_WORDS]
            context = Context(words, to_tokens(words), country)
            candidates = [self._score(candidate, context) for candidate in self._index.candidates(context.tokens)]
            # Two more rounds add the features that compare each candidate with those that are likely so far.
            for compare in (_exact_rival_features, _rival_features):
                likely = [scored for scored in candidates if scored.score > 0]
                added = [compare(scored, likely) if scored.score > HOPELESS_SCORE else {} for scored in candidates]
                for scored, features in zip(candidates, added, strict=True):
                    self._add_features(scored, features)
            yield words, candidates

    def _score(self, candidate: Candidate, context: Context) -> ScoredCandidate:
        """Score a candidate by the features that do not depend on other candidates."""
        name, start, end, listed = candidate.name, candidate.start, candidate.end, candidate.name.organization
        # `listed` is the organisation that has the name. The string may mean its successor.
        beside = list(filter(None, (context.feature_before(start, listed), context.feature_after(start, end, listed))))
        location = context.location_features(start, end, listed)
        is_acronym, is_verbatim = name.form == "acronym", name.spelling == spelling_of(context.tokens[start:end])
        words = [token.text for token in context.tokens[start:end]] if candidate.n_containing else name.words
        is_branch = listed.kind == "company" or listed.name.endswith(")")
        is_located = not {"same_city", "near_city", "same_country"}.isdisjoint(location)
        organization = self.registry.current(listed)
        # The order of the features is the order in which the score is summed.
        features = dict.fromkeys((name.form, *beside, *location), 1.0) | {
            "rarity": 0 if is_acronym else min(1.0, sum(map(self._index.weight, words)) / 25),
            "verbatim": is_verbatim,
            "one_word_respelt": end - start == 1 and not is_verbatim,
            "other_campus": context.names_other_campus(start, end, listed),
            "parent_unlisted": is_branch and not is_located and not all(map(self.registry.find, listed.parents)),
            **_span_features(candidate, context, beside),
            **_plausibility_features(candidate, context, location),
            "prominence": math.log1p(min(listed.n_links, PROMINENT_LINKS)) - 2,
            "education": organization.kind == "education",
            "inactive": organization.status != "active",
        }
        scored = ScoredCandidate(candidate, organization, _exclusive_end(candidate, context.tokens), self.model.bias)
        self._add_features(scored, features)
        return scored

    def _add_features(self, scored: ScoredCandidate, features: Mapping[str, float]) -> None:
        """Add the features that are not 0 to a candidate, and update its score."""
        nonzero = {feature: float(value) for feature, value in features.items() if value}
        scored.features |= nonzero
        scored.score += sum(self.model.weights[feature] * value for feature, value in nonzero.items())


def _span_features(candidate: Candidate, context: Context, beside: list[str]) -> Features:
    """Return the features of how the matched words differ from the registry's name: missing, misspelt and so on.

    `beside` has the features of the words before and after the match.
    """
    name, start, end, listed = candidate.name, candidate.start, candidate.end, candidate.name.organization
    is_company, is_one_word = listed.kind == "company", len(name.words) == 1
    is_subject_after = beside in (["unit_after"], ["subject_after"]) and context.tokens[end].word.is_generic
    is_unit_after = is_subject_after or beside == ["place_after"]
    return {
        "missing": candidate.missing and (2 + candidate.missing) / 7,
        "inserted": candidate.inserted and (2 + candidate.inserted) / 7,
        "other_subject": candidate.has_other_subject and len(name.words) <= 3,
        "part_of_name": candidate.n_containing > 0,
        "part_of_several": candidate.n_containing > 1,
        "reordered": candidate.is_reordered,
        "misspelt": candidate.n_misspelt,
        "abbreviated": min(candidate.n_abbreviated, 2),
        "inexact_in_phrase": not candidate.is_exact and bool(beside),
        "crosses_comma": max(0, context.count_breaks(start, end, listed) - name.n_breaks),
        "whole_string": end - start == len(context.tokens),
        "one_word": is_one_word and name.form != "acronym",
        "one_word_in_phrase": is_one_word and bool(beside) and not is_company,
        "company_unit": is_company and is_unit_after and listed.n_links >= LARGE_COMPANY_LINKS,
    }


def _plausibility_features(candidate: Candidate, context: Context, location: list[str]) -> Features:
    """Describe whether the address supports a name that is weak alone, such as an acronym or a generic name."""
    name, start, end, listed = candidate.name, candidate.start, candidate.end, candidate.name.organization
    is_acronym, is_company = name.form == "acronym", listed.kind == "company"
    is_local, is_elsewhere = "same_city" in location or "near_city" in location, "other_city" in location
    in_country, is_prominent = "same_country" in location, listed.n_links >= PROMINENT_LINKS
    is_school = name.form == "without_university" and context.precedes_school(end)
    return {
        "short_acronym": is_acronym and max(0, 5 - len(name.words[0])),
        "acronym_in_city": is_acronym and is_local,
        "acronym_of_national_body": is_acronym and in_country and not is_local and is_prominent,
        "campus_in_city": name.form == "without_city" and "same_city" in location,
        "school_of_university": is_school,
        "generic": name.is_generic,
        "generic_beside_university": name.is_generic and context.has_university_outside(start, end),
        "generic_unplaced": name.is_generic and not (is_local or in_country) and listed.n_links < WELL_KNOWN_LINKS,
        "generic_in_city": name.is_generic and is_local,
        "generic_elsewhere": name.is_generic and is_elsewhere,
        "local_body_elsewhere": listed.kind == "healthcare" and is_elsewhere,
        "branch_elsewhere": (is_company or is_prominent) and is_elsewhere,
        "company": is_company and len(name.words) == 1 and not is_acronym,
        "place_name": name.is_place and not is_school and not (is_company and start == 0 and is_local),
    }


def _exclusive_end(candidate: Candidate, tokens: Sequence[Token]) -> int:
    """Return the end of the span, or the comma before a parent's name that ends it.

    "Xiangya Hospital, Central South University" is one registry name, but names two organisations.
    """
    for i in range(candidate.end - 2, candidate.start + 1, -1):
        if tokens[i].starts_phrase:
            is_part = any(token.word.norm in PART_TYPES - {"college"} for token in tokens[candidate.start : i])
            parent = {token.word.norm for token in tokens[i : candidate.end]}
            return i if is_part and parent & {"university", "academy", "technology"} else candidate.end
    return candidate.end


def _exact_rival_features(scored: ScoredCandidate, likely: list[ScoredCandidate]) -> Features:
    """Return features that flag an inexact match whose words also match another organisation's name exactly."""
    candidate = scored.candidate
    exact = [other for other in likely if scored.is_rival(other) and other.candidate.is_exact]
    has_same_start = any(other.candidate.start == candidate.start and other.length > 1 for other in exact)
    return {
        "exact_rival": not candidate.is_exact and any(other.length >= scored.length for other in exact),
        "reorders_rival": candidate.is_reordered and has_same_start,
    }


def _rival_features(scored: ScoredCandidate, likely: list[ScoredCandidate]) -> Features:
    """Return features that compare a match with others for the same words (rivals) and elsewhere in the string.

    A *namesake* is a rival of the same length: another organisation with much the same name.
    """
    organization, features = scored.organization, scored.features
    rivals = list(filter(scored.is_rival, likely))
    namesakes = {
        other.organization.key: other
        for other in rivals
        if other.length == scored.length
        and (other.is_listed_name or not scored.is_listed_name or "same_city" in other.features)
    }
    also_named = {o.organization.key for o in likely if o.organization is not organization and not o.overlaps(scored)}
    has_parent = not also_named.isdisjoint(organization.parents)
    is_institute_elsewhere = "other_city" in features and scored.candidate.name.words[0] in PART_TYPES
    is_bare_acronym = "acronym" in features and "acronym_in_city" not in features
    may_be_unit = is_institute_elsewhere or "generic" in features or is_bare_acronym
    is_located = "same_city" in features or "same_country" in features
    is_less_prominent = any(other.organization.n_links > 2 * organization.n_links for other in namesakes.values())
    is_subsidiary = organization.kind == "company" and bool(namesakes.keys() & organization.parents)
    has_display_name = any({"display_name", "verbatim"} <= other.features.keys() for other in namesakes.values())
    return {
        "within_longer_name": any(other.length > scored.length and other.score > scored.score - 3 for other in rivals),
        "parent_named": has_parent,
        "unit_of_another": may_be_unit and bool(also_named) and not has_parent,
        "namesakes": not is_located and math.log1p(len(namesakes)),
        "less_prominent": not is_located and is_less_prominent,
        "subsidiary": not is_located and is_subsidiary,
        "namesake_in_city": "same_city" not in features and any("same_city" in o.features for o in namesakes.values()),
        "namesake_displayed": "display_name" not in features and has_display_name,
    }


def _choose(candidates: list[ScoredCandidate]) -> list[ScoredCandidate]:
    """Choose the best candidate for each stretch of the string, unless a rival scores nearly as well."""
    ranked = sorted((c for c in candidates if c.score > -TIE_MARGIN), key=lambda c: (-c.score, c.organization.key))
    decided: list[ScoredCandidate] = []  # The best candidate of each stretch so far, whether chosen or tied.
    chosen = []
    for best in ranked:
        if best.score < 0 or any(map(best.overlaps, decided)):
            continue
        close = (other for other in ranked if best.is_rival(other) and other.score > best.score - TIE_MARGIN)
        if all(any(map(rival.overlaps, decided)) for rival in close):
            chosen.append(best)
        decided.append(best)
    return chosen


def _split_parts(text: str) -> list[str]:
    """Split a string at its semicolons, except those that some sources put before the address."""
    parts: list[str] = []
    for part in remove_noise(text[:MAX_CHARS]).split(";"):
        if parts and is_address(part):
            parts[-1] += f", {part}"
        else:
            parts.append(part)
    return parts


@lru_cache(maxsize=1)
@infrequent_gc()
def matcher_for(registry: Registry) -> Matcher:
    """Return the matcher for a registry. It is cached, so that each worker process builds the index once."""
    return Matcher(registry)
