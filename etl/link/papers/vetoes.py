"""The cannot-link rules that keep two records apart whatever their match score, unless they share an identifier.

Throughout, `same_pages` says which pairs have the same first page, and no different last page or volume.
"""

import numpy as np

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.linker import Features
from oag.etl.link.papers.origins import NOISY_LEVEL, has_clean_origin
from oag.etl.link.papers.publication_features import MAX_BRIEF_PAGES, MIN_ARTICLE_PAGES, page_counts
from oag.etl.link.papers.title_features import TitleComparison

MAX_YEARS_APART = 4
"""Records that are dated further apart are joined only by an identifier, or by the same title in the same venue."""
MAX_YEARS_IN_PRESS = 2
"""The stricter limit for records that neither have the same pages nor come from a noisy origin."""
NON_ARTICLE_KINDS = ("thesis", "dataset", "book", "patent")
"""The kinds of publication that often have the same title and authors as an article, but are a different work."""

Vetoes = dict[str, Array]
"""For each reason to keep two records apart, the pairs to which it applies."""


def metadata_vetoes(pairs: Pairs, titles: TitleComparison, features: Features, same_pages: Array) -> Vetoes:
    """Map each reason to keep two records apart, such as different subtitles or journals, to a mask of its pairs.

    The reasons are stored with the links, for `oag explain`.
    """
    return {
        **_title_vetoes(pairs, titles, features, same_pages),
        **_publication_vetoes(pairs, titles, features, same_pages),
        "one is a meeting's abstract": features["only_one_in_supplement"] & _is_abstract_and_article(pairs, features),
        "they are different kinds of publication": _kinds_differ(pairs, features) & ~same_pages,
    }


def _title_vetoes(pairs: Pairs, titles: TitleComparison, features: Features, same_pages: Array) -> Vetoes:
    """Return the vetoes that rest on a difference between the titles."""
    # The same pages excuse a difference in the titles, except for abstracts and letters, of which a page has several.
    may_share_page = pairs.either(pairs.row_flags("is_supplement") | (page_counts(pairs) <= MAX_BRIEF_PAGES))
    unexcused = ~same_pages | may_share_page | features["other_identifier"]
    # If both origins cover this venue, an unmatched paper was probably retitled. A noisy origin garbles titles.
    may_be_retitled = features["venue_in_both_origins"] & features["same_year"]
    may_be_retitled |= features["incomplete_source"] >= NOISY_LEVEL
    in_one_clean_origin = features["same_source"] & pairs.both(has_clean_origin(pairs.items))
    has_extra_word = in_one_clean_origin & (features["words_added"] > 0) & ~titles.truncated
    has_other_word = features["one_word_replaced"] | (features["words_swapped"] > 0)
    return {
        "their titles have different numbers": (titles.numbers_differ() | titles.releases_differ()) & unexcused,
        "their subtitles differ": titles.subtitles_differ() & unexcused,
        "each title has a word that the other lacks": has_other_word & unexcused & ~may_be_retitled,
        "one source lists both, and one title has an extra word": has_extra_word & unexcused,
        "they have no author in common": features["no_author_shared"] & ~titles.match,
    }


def _publication_vetoes(pairs: Pairs, titles: TitleComparison, features: Features, same_pages: Array) -> Vetoes:
    """Return the vetoes that rest on where and when the two records were published."""
    other_id, other_pages, other_issue = (features[name] for name in ("other_identifier", "other_pages", "other_issue"))
    same_first_page, venue_share = features["same_first_page"], features["share_of_shorter_venue"]
    other_volume = features["other_volume"] & ~same_first_page
    elsewhere = other_pages | other_volume
    in_one_issue = same_pages & ~other_issue & (features["same_volume"] | features["same_year"])
    listed_twice = features["same_source"] & ~(features["same_issue"] & features["same_first_author"])
    may_be_two_issues = ~in_one_issue & (elsewhere | other_issue | (features["years_apart"] > 0) | listed_twice)
    other_journal = features["other_venue"] & features["same_volume"] & ~same_first_page & ~features["same_issue"]
    other_journal |= other_volume & (venue_share < 1) & pairs.compare("venue_name")[1]
    is_noisy = features["incomplete_source"] >= NOISY_LEVEL
    max_years = np.where(same_pages | is_noisy, MAX_YEARS_APART, MAX_YEARS_IN_PRESS)
    # Sources date some papers by when they were scanned.
    may_be_misdated = titles.same & ~elsewhere & (venue_share >= 0.5)
    return {
        "they are in different journals": other_journal,
        "they are on different pages of different volumes": other_volume & other_pages,
        "they have different identifiers and venues": other_id & features["other_venue"],
        "they have different identifiers and pages": other_id & elsewhere,
        "they are two updates of a review": other_id & pairs.compare("series")[0],
        "their title recurs, and they may be in two issues": titles.recurs & may_be_two_issues,
        "they are years apart": (features["years_apart"] > max_years) & ~may_be_misdated,
    }


def _is_abstract_and_article(pairs: Pairs, features: Features) -> Array:
    """Return where the record in a supplement is brief or unpaged, and the other has pages or an issue of its own."""
    is_supplement, is_long = pairs.row_flags("is_supplement"), page_counts(pairs) >= MIN_ARTICLE_PAGES
    has_page, has_issue = (arrays.to_floats(pairs.items[name]) > 0 for name in ("first_page", "issue"))
    has_article = pairs.either(~is_supplement & is_long) | pairs.both(has_page)
    has_article |= pairs.either(~is_supplement & has_issue) & ~pairs.both(has_issue)
    # An article number such as `A128` looks like an abstract's page, but its issue is a regular one.
    return np.asarray(pairs.either(is_supplement & ~is_long) & has_article & ~features["same_issue"])


def _kinds_differ(pairs: Pairs, features: Features) -> Array:
    """Return where one record is a thesis, a dataset, a book or a patent, and the other is not.

    Many sources call a thesis or a dataset an article, so the other record must also have a venue of its own.
    """
    has_venue = arrays.to_numpy(pairs.items["venue"].is_valid(), False)
    has_pages = arrays.to_floats(pairs.items["first_page"]) > 1
    is_article = has_venue & (has_pages | pairs.row_equals("kind", "article"))
    differ = np.zeros(len(pairs.left), bool)
    for kind in NON_ARTICLE_KINDS:
        is_kind = pairs.row_equals("kind", kind)
        is_other_kind = (is_article if kind == "book" else has_venue) & ~is_kind
        differ |= pairs.either(is_kind & ~has_pages) & pairs.either(is_other_kind)
    return np.asarray(differ & (features["share_of_shorter_venue"] < 0.5))
