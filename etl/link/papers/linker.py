"""The paper linker, which computes the comparison features and the vetoes of pairs of records."""

import numpy as np
import pyarrow as pa

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.linker import Features, Linker, PairComparison, first_veto
from oag.etl.link.papers.byline_features import byline_features
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.publication_features import numbering_features, venue_features
from oag.etl.link.papers.title_features import MIN_RELATED, TitleComparison
from oag.etl.link.papers.vetoes import MAX_YEARS_APART, metadata_vetoes
from oag.etl.link.scoring import Model

PREPRINT_VETO = "one is a preprint of the other"
ERRATUM_VETO = "one is an erratum to the other"
MIN_CHAIN_SCORE = -3.0
"""No chain of links may join two records that score below this and have one of the `_DISAGREEMENTS`."""
_DISAGREEMENTS = "other_pages other_volume other_venue venue_known_to_differ years_apart no_author_shared".split()
MIN_OVERLAP = {"title_bits": 0.55, "surname_bits": 0.5}
"""Under a loose blocking key, a pair is compared only if it shares this much of the shorter title and author list."""
# The headings under which `oag explain` adds up related features.
_FEATURE_GROUPS = {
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
_GROUP_OF_FEATURE = {feature: group for group, features in _FEATURE_GROUPS.items() for feature in features.split()}


class PaperLinker(Linker):
    """The linker for the items of `paper_items`.

    In the name of a feature, `same_x` means that both records have x and agree, and `other_x` that both have x and
    differ. If x is missing from either, both features are false. `Pairs.compare` returns the two, in that order.
    """

    kind = "paper"
    tie_margin = 1.0
    prefilter_columns = (*MIN_OVERLAP, "year")
    feature_groups = _GROUP_OF_FEATURE

    def __init__(self, model: Model | None = None) -> None:
        self.model = model or Model.load("papers")

    def prefilter(self, rows: pa.Table, left: Array, right: Array) -> Array:
        """Pass every pair under a strict key, and under a loose key those with similar years, titles and authors."""
        are_alike = ~(np.abs(Pairs(rows, left, right).difference("year")) > MAX_YEARS_APART)  # True if a year is NaN.
        for column, share in MIN_OVERLAP.items():
            bits = rows[column].to_numpy()
            count = np.bitwise_count(bits)
            are_alike &= np.bitwise_count(bits[left] & bits[right]) >= share * np.minimum(count[left], count[right])
        return np.asarray(are_alike | (rows["key"].to_numpy()[left] >= 0))

    def compare(self, items: pa.Table, left: Array, right: Array) -> PairComparison:
        pairs = Pairs(items, left, right)
        titles, identifiers = TitleComparison(pairs), _identifier_features(pairs)
        same_id, notice = identifiers["same_identifier"], arrays.factorize(items["notice"])
        one_is_preprint = pairs.compare("is_preprint")[1] & ~same_id
        notices_differ = (notice[left] != notice[right]) & ~same_id
        # A preprint or an erratum is expected to appear elsewhere and at another time, so those features are zeroed.
        comparable = ~one_is_preprint & ~notices_differ
        location, years = venue_features(pairs) | numbering_features(pairs), _year_features(pairs, comparable)
        features = {
            **titles.features(),
            **byline_features(pairs),
            **{name: values * comparable for name, values in location.items()},
            **years,
            # Both origins cover this venue and year, and neither has an exact match for the title on another record.
            "both_otherwise_unmatched": titles.if_unmatched * location["venue_in_both_origins"] * years["same_year"],
            **_origin_features(pairs, comparable),
            **identifiers,
            "other_identifier": identifiers["other_identifier"] & comparable,
        }

        same_pages = location["same_first_page"] & ~location["other_last_page"] & ~location["other_volume"]
        has_erratum = pairs.either(pairs.row_equals("notice", ERRATUM))
        is_erratum_and_paper = has_erratum & pairs.either(notice < 0)
        same_pages_and_authors = same_pages & (features["share_of_longer_byline"] == 1)
        unless_same_id = metadata_vetoes(pairs, titles, features, same_pages)
        # The first veto that applies is the one stored, so the two that relate papers in `families` come last.
        vetoes = {reason: applies & ~same_id for reason, applies in unless_same_id.items()} | {
            "they share an identifier, but neither title nor authors": same_id & _are_unrelated(titles, features),
            "only one is front matter": pairs.compare("is_generic")[1] & ~titles.match & ~same_pages,
            "one is about the other": notices_differ & ~is_erratum_and_paper & ~same_pages_and_authors,
            ERRATUM_VETO: notices_differ & has_erratum,
            PREPRINT_VETO: one_is_preprint,
        }
        return PairComparison(features, vetoes)

    def cluster_vetoes(self, items: pa.Table, left: Array, right: Array) -> Array:
        """Also veto low-scoring pairs that disagree on where they appeared.

        Different titles are not enough by themselves, because a third record may link a title to its translation.
        """
        comparison = self.compare(items, left, right)
        disagree = np.any([comparison.features[name] for name in _DISAGREEMENTS], axis=0)
        unlikely = disagree & (self.model.score(comparison.features) < MIN_CHAIN_SCORE)
        return first_veto(comparison.vetoes | {"they were published in different places": unlikely}, len(left))


def _identifier_features(pairs: Pairs) -> Features:
    """Return whether each pair of records agrees or differs in its DOIs, PMIDs, arXiv ids and cross-references.

    An arXiv id, a DOI without its version and a cross-reference identify a *work*, which includes its preprints. If
    only one of the records is a preprint, these give `tied_by_source` instead of `same_identifier`.
    """
    same_doi, other_doi = (flags & ~pairs.either(pairs.row_flags("shared_doi")) for flags in pairs.compare("doi"))
    same_pmid, other_pmid = pairs.compare("pmid")
    same_arxiv, other_arxiv = pairs.compare("arxiv_id")
    has_version = arrays.factorize(pairs.items["versioned_doi"]) >= 0
    other_version = pairs.either(has_version) & ~pairs.compare("versioned_doi")[0]
    same_work = same_arxiv | (pairs.count_shared("ties") > 0) | (same_doi & other_version)
    one_is_preprint = pairs.compare("is_preprint")[1]
    same_id = (same_doi & ~other_version) | same_pmid | pairs.compare("acm_id")[0] | (same_work & ~one_is_preprint)
    return {
        "same_identifier": same_id,
        "other_identifier": other_doi | other_pmid | other_arxiv,
        "tied_by_source": (pairs.compare("family")[0] | same_work) & one_is_preprint & ~same_id,
    }


def _year_features(pairs: Pairs, comparable: Array) -> Features:
    """Compare the years. For a pair that is not `comparable`, a gap of up to `MAX_YEARS_APART` counts as none."""
    gap = np.abs(pairs.difference("year"))
    gap = np.where(comparable | (gap > MAX_YEARS_APART), gap, np.where(gap >= 0, 0, np.nan))
    return {"same_year": gap == 0, "years_apart": np.minimum(np.nan_to_num(gap), MAX_YEARS_APART + 1)}


def _origin_features(pairs: Pairs, comparable: Array) -> Features:
    """Return features of each pair's sources: whether they are the same, and how duplicated or incomplete they are.

    `maybe_other_version` also says that one record is a preprint, and the other may or may not be one.
    """
    duplicates, undated = (pairs.items[name].to_numpy() for name in ("duplicates", "undated"))
    is_preprint = arrays.to_floats(pairs.items["is_preprint"])
    return {
        "same_source": pairs.compare("origin")[0] & comparable,
        "duplicates_in_source": np.maximum(duplicates[pairs.left], duplicates[pairs.right]),
        "incomplete_source": np.maximum(undated[pairs.left], undated[pairs.right]),
        "maybe_other_version": pairs.either(is_preprint == 1) & pairs.either(np.isnan(is_preprint)),
    }


def _are_unrelated(titles: TitleComparison, features: Features) -> Array:
    """Return which pairs have dissimilar titles, no shared author and no shared range of pages."""
    other_title = titles.both_titled & ~titles.match & (titles.similarity < MIN_RELATED)
    return np.asarray(other_title & features["no_author_shared"] & ~features["same_range_of_pages"])
