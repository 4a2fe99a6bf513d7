"""The evidence that two records are one paper."""

import numpy as np
import pyarrow as pa

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.linker import Evidence, Linker, first_reason
from oag.etl.link.papers.byline_features import byline_features
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.place_features import numbering_features, venue_features
from oag.etl.link.papers.title_features import RELATED, TitleComparison
from oag.etl.link.papers.vetoes import YEARS_APART, Features, differences
from oag.etl.link.scoring import Model

VERSIONS = "one is a preprint of the other"
CORRECTS = "one is an erratum to the other"
ELSEWHERE = "they were published in different places"
UNLIKELY = -3.0
"""No chain of links joins two records that disagree on where they appeared and score below this."""
SHARED = {"title_bits": 0.55, "surname_bits": 0.5}
"""Records that meet under a loose key are compared if these shares of the shorter title and byline are in the other."""
_DISAGREEMENTS = (
    "other_pages",
    "other_volume",
    "other_venue",
    "venue_known_to_differ",
    "years_apart",
    "no_author_shared",
)
_EXPLAINED = {
    "titles alike": "title_letters_shared title_words_shared title_start_shared title_within_the_other "
    "main_title_shared title_reordered same_but_for_asides same_title title_cut_short log_title_length",
    "words of the titles differ": "main_words_swapped main_words_added words_swapped words_added one_word_replaced",
    "authors in common": "share_of_shorter_byline share_of_longer_byline log_authors_shared share_of_initials "
    "same_first_author",
    "authors differ": "first_author_missing authors_swapped no_author_shared",
    "venues alike": "share_of_shorter_venue share_of_longer_venue same_venue venue_in_both_origins",
    "other venue": "other_venue venue_known_to_differ journal_and_conference",
    "same pages": "same_first_page same_last_page same_range_of_pages",
    "other pages": "other_pages other_last_page other_kind_of_page",
}
_EXPLAINED_AS = {feature: name for name, features in _EXPLAINED.items() for feature in features.split()}


class PaperLinker(Linker):
    kind = "paper"
    tie_margin = 1.0
    screened = (*SHARED, "year")
    explained_as = _EXPLAINED_AS

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("papers")

    def screen(self, rows: pa.Table, left: Array, right: Array) -> Array:
        are_alike = ~(np.abs(Pairs(rows, left, right).difference("year")) > YEARS_APART)
        for column, share in SHARED.items():
            bits = rows[column].to_numpy()
            count = np.bitwise_count(bits)
            are_alike &= np.bitwise_count(bits[left] & bits[right]) >= share * np.minimum(count[left], count[right])
        return np.asarray(are_alike | (rows["key"].to_numpy()[left] >= 0))

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        pairs = Pairs(items, left, right)
        titles, identifiers = TitleComparison(pairs), _identifiers(pairs)
        same_id = identifiers["same_identifier"]
        versions = pairs.agreement("is_preprint")[1] & ~same_id
        notices = arrays.codes(items["notice"])
        about = (notices[left] != notices[right]) & ~same_id
        # A preprint or an erratum is expected to appear elsewhere and at another time, so that says nothing.
        comparable = ~versions & ~about
        place = venue_features(pairs) | numbering_features(pairs)
        years = _years(pairs, comparable)
        features = {
            **titles.features(),
            **byline_features(pairs),
            **{name: values * comparable for name, values in place.items()},
            **years,
            "both_otherwise_unmatched": titles.unmatched * place["venue_in_both_origins"] * years["same_year"],
            **_origins(pairs, comparable),
            **identifiers,
            "other_identifier": identifiers["other_identifier"] & comparable,
        }
        same_place = place["same_first_page"] & ~place["other_last_page"] & ~place["other_volume"]
        is_erratum = pairs.either(pairs.equals("notice", ERRATUM))
        unproven = differences(pairs, titles, features, same_place)
        vetoes = {reason: holds & ~same_id for reason, holds in unproven.items()} | {
            "they share an identifier, but neither title nor authors": same_id & _are_unrelated(titles, features),
            "only one is front matter": pairs.agreement("is_generic")[1] & ~titles.match & ~same_place,
            "one is about the other": about
            & ~(is_erratum & pairs.either(notices < 0))
            & ~(same_place & (features["share_of_longer_byline"] == 1)),
            CORRECTS: about & is_erratum,
            VERSIONS: versions,
        }
        return Evidence(features, vetoes)

    def objections(self, items: pa.Table, left: Array, right: Array) -> Array:
        """Unlike titles are no objection by themselves: a third record may tie a title to its translation."""
        evidence = self.evidence(items, left, right)
        disagree = np.any([evidence.features[name] for name in _DISAGREEMENTS], axis=0)
        unlikely = disagree & (self.model.score(evidence.features) < UNLIKELY)
        return first_reason(evidence.vetoes | {ELSEWHERE: unlikely}, len(left))


def _identifiers(pairs: Pairs) -> Features:
    """An arXiv id, a DOI without its version and a source's statement name a work, of which a preprint is part."""
    same_doi, other_doi = (holds & ~pairs.either(pairs.flag("shared_doi")) for holds in pairs.agreement("doi"))
    same_pmid, other_pmid = pairs.agreement("pmid")
    same_arxiv, other_arxiv = pairs.agreement("arxiv_id")
    other_version = pairs.either(arrays.codes(pairs.items["versioned_doi"]) >= 0) & ~pairs.agreement("versioned_doi")[0]
    same_work = same_arxiv | (pairs.common("ties") > 0) | (same_doi & other_version)
    one_is_preprint = pairs.agreement("is_preprint")[1]
    same_id = (same_doi & ~other_version) | same_pmid | pairs.agreement("acm_id")[0] | (same_work & ~one_is_preprint)
    return {
        "same_identifier": same_id,
        "other_identifier": other_doi | other_pmid | other_arxiv,
        "tied_by_source": (pairs.agreement("family")[0] | same_work) & one_is_preprint & ~same_id,
    }


def _years(pairs: Pairs, comparable: Array) -> Features:
    gap = np.abs(pairs.difference("year"))
    gap = np.where(comparable | (gap > YEARS_APART), gap, np.where(gap >= 0, 0, np.nan))
    return {"same_year": gap == 0, "years_apart": np.minimum(np.nan_to_num(gap), YEARS_APART + 1)}


def _origins(pairs: Pairs, comparable: Array) -> Features:
    duplicates, undated = (pairs.items[name].to_numpy() for name in ("duplicates", "undated"))
    is_preprint = arrays.numbers(pairs.items["is_preprint"])
    return {
        "same_source": pairs.agreement("origin")[0] & comparable,
        "duplicates_in_source": np.maximum(duplicates[pairs.left], duplicates[pairs.right]),
        "incomplete_source": np.maximum(undated[pairs.left], undated[pairs.right]),
        "maybe_other_version": pairs.either(is_preprint == 1) & pairs.either(np.isnan(is_preprint)),
    }


def _are_unrelated(titles: TitleComparison, features: Features) -> Array:
    other_title = titles.titled & ~titles.match & (titles.likeness < RELATED)
    return np.asarray(other_title & features["no_author_shared"] & ~features["same_range_of_pages"])
