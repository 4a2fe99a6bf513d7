"""What shows two records to be two papers whatever their score, unless they share an identifier."""

import numpy as np

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.link.papers.origins import HIGH, is_clean
from oag.etl.link.papers.place_features import BRIEF, FULL
from oag.etl.link.papers.title_features import TitleComparison

YEARS_APART = 4
"""Only an identifier, or the very same title in the same venue, joins records that are dated further apart."""
YEARS_IN_PRESS = 2
"""The same, for records that neither share their pages nor come from an origin that garbles them."""
NOT_ARTICLES = ("thesis", "dataset", "book", "patent")

Features = dict[str, Array]


def differences(pairs: Pairs, titles: TitleComparison, features: Features, same_place: Array) -> dict[str, Array]:
    return {
        **_in_wording(pairs, titles, features, same_place),
        **_in_place(pairs, titles, features, same_place),
        "one is a meeting's abstract": features["only_one_in_supplement"] & _is_abstract_of(pairs, features),
        "they are different kinds of publication": _are_other_kinds(pairs, features) & ~same_place,
    }


def _lengths(pairs: Pairs) -> Array:
    """Of each record, in pages. NaN where its first or last is unknown."""
    return np.asarray(arrays.numbers(pairs.items["last_page"]) - arrays.numbers(pairs.items["first_page"]) + 1)


def _in_wording(pairs: Pairs, titles: TitleComparison, features: Features, same_place: Array) -> dict[str, Array]:
    # Several abstracts or letters are printed on one page.
    shares_page = pairs.either(pairs.flag("is_supplement") | (_lengths(pairs) <= BRIEF))
    unproven = ~same_place | shares_page | features["other_identifier"]
    # Both origins have this venue's papers, so an unmatched one was probably retitled; or one garbles titles.
    is_expected = (features["venue_in_both_origins"] & features["same_year"]) | (features["incomplete_source"] >= HIGH)
    in_one_clean_origin = features["same_source"] & pairs.both(is_clean(pairs.items))
    is_extended = in_one_clean_origin & (features["words_added"] > 0) & ~titles.cut
    has_other_word = features["one_word_replaced"] | (features["words_swapped"] > 0)
    return {
        "their titles bear different numbers": (titles.have_other_numbers() | titles.are_other_releases()) & unproven,
        "their subtitles differ": titles.have_other_subtitles() & unproven,
        "each title has a word that the other lacks": has_other_word & unproven & ~is_expected,
        "one source lists both, and one title has a word more": is_extended & unproven,
        "they have no author in common": features["no_author_shared"] & ~titles.match,
    }


def _in_place(pairs: Pairs, titles: TitleComparison, features: Features, same_place: Array) -> dict[str, Array]:
    other_id, other_pages, other_issue = (features[name] for name in ("other_identifier", "other_pages", "other_issue"))
    same_page, venue_share = features["same_first_page"], features["share_of_shorter_venue"]
    other_volume = features["other_volume"] & ~same_page
    elsewhere = other_pages | other_volume
    one_issue = same_place & ~other_issue & (features["same_volume"] | features["same_year"])
    other_time = elsewhere | other_issue | (features["years_apart"] > 0)
    listed_twice = features["same_source"] & ~(features["same_issue"] & features["same_first_author"])
    other_journal = features["other_venue"] & features["same_volume"] & ~same_page & ~features["same_issue"]
    other_journal |= other_volume & (venue_share < 1) & pairs.agreement("venue_name")[1]
    most_years = np.where(same_place | (features["incomplete_source"] >= HIGH), YEARS_APART, YEARS_IN_PRESS)
    # Sources date some papers by when they were scanned.
    may_be_misdated = titles.same & ~elsewhere & (venue_share >= 0.5)
    return {
        "they are in different journals": other_journal,
        "they are on different pages of different volumes": other_volume & other_pages,
        "they have different identifiers and venues": other_id & features["other_venue"],
        "they have different identifiers and pages": other_id & elsewhere,
        "they are two updates of a review": other_id & pairs.agreement("series")[0],
        "their title recurs, and they may be in two issues": titles.recurs & ~one_issue & (other_time | listed_twice),
        "they are years apart": (features["years_apart"] > most_years) & ~may_be_misdated,
    }


def _is_abstract_of(pairs: Pairs, features: Features) -> Array:
    """Whether the one in a supplement is brief or has no pages, and the other has pages or an issue of its own."""
    is_supplement, is_full = pairs.flag("is_supplement"), _lengths(pairs) >= FULL
    has_page, has_issue = (arrays.numbers(pairs.items[name]) > 0 for name in ("first_page", "issue"))
    is_placed = pairs.either(~is_supplement & is_full) | pairs.both(has_page)
    is_placed |= pairs.either(~is_supplement & has_issue) & ~pairs.both(has_issue)
    # An article number such as `A128` looks like an abstract's page, but its issue is a regular one.
    return np.asarray(pairs.either(is_supplement & ~is_full) & is_placed & ~features["same_issue"])


def _are_other_kinds(pairs: Pairs, features: Features) -> Array:
    """Many sources call a thesis or a dataset an article, so the other record must also have a venue of its own."""
    has_venue = arrays.filled(pairs.items["venue"].is_valid(), False)
    has_pages = arrays.numbers(pairs.items["first_page"]) > 1
    is_article = has_venue & (has_pages | pairs.equals("kind", "article"))
    differ = np.zeros(len(pairs.left), bool)
    for kind in NOT_ARTICLES:
        is_kind = pairs.equals("kind", kind) & ~has_pages
        other = (is_article if kind == "book" else has_venue) & ~pairs.equals("kind", kind)
        differ |= pairs.either(is_kind) & pairs.either(other)
    return np.asarray(differ & (features["share_of_shorter_venue"] < 0.5))
