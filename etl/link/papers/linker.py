"""The evidence that two records are one paper."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from etl.link import arrays
from etl.link.arrays import Array, Pairs
from etl.link.buffers import occurrences
from etl.link.columns import run_on
from etl.link.linker import Evidence, Linker
from etl.link.model import Model
from etl.link.papers.titles import ERRATUM
from etl.link.papers.wordings import COMPARABLE, SIMILAR, SLIP, compare_wordings

VERSIONS = "one is a preprint of the other"
CORRECTS = "one is an erratum to the other"
RECURRING = 5
"""A title that one source prints this often names a column, not a paper."""
YEARS_APART = 4
"""Only an identifier or the very same title joins records that are dated further apart."""
SHARED = {"title_bits": 0.55, "surname_bits": 0.5}
"""Records that meet under a loose key are compared if these shares of the shorter title and byline are in the other."""


class PaperLinker(Linker):
    kind = "paper"
    tie_margin = 1.0
    screened = (*SHARED, "year")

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
        parts, same_source = _title_parts(items), pairs.agreement("source")[0]
        title, byline = _titles(pairs, parts, same_source), _bylines(pairs)
        same_pmid, other_pmid = pairs.agreement("pmid")
        known = pairs.lists("known_in", "source")
        same_doi, other_doi = pairs.agreement("doi")
        shared_doi = pairs.either(pairs.flag("shared_doi"))
        same_id = (same_doi & ~shared_doi) | same_pmid
        same_arxiv, other_arxiv = pairs.agreement("arxiv_id")
        other_id = (other_doi & ~shared_doi) | other_pmid | other_arxiv
        versions = pairs.agreement("is_preprint")[1] & ~same_id
        # Snapshots of earlier releases have no ties.
        is_tied = same_arxiv | (pairs.common("ties") > 0 if "ties" in items.column_names else False)
        same_id |= is_tied & ~versions
        notices = arrays.codes(items["notice"])
        about = (notices[left] != notices[right]) & ~same_id
        # A preprint or an erratum is expected to appear elsewhere and at another time, so that says nothing.
        alike = ~versions & ~about
        place = {name: holds & alike for name, holds in _places(pairs, known[0] | known[1] | same_source).items()}
        gap = np.abs(pairs.difference("year"))
        gap = np.where(alike | (gap > YEARS_APART), gap, np.minimum(gap, 1))
        is_preprint = arrays.numbers(items["is_preprint"])
        has_venues = pairs.both(items["venue"].is_valid().to_numpy())
        elsewhere = place["other_pages"] | place["other_volume"] | place["other_issue"]
        # Sources date some papers by when they were scanned. No venue prints one title twice without its showing.
        once = pairs.both(arrays.numbers(items["copies"]) == 1) & ~title["recurring_title"]
        maybe_misdated = (gap > 1) & title["same_title"] & once & ~elsewhere
        misdated = maybe_misdated & place["same_venue"]
        covered = place["same_venue"] & known[0] & known[1]
        features = {
            **title,
            **_titles_in_place(pairs, title, place, covered, together=(gap == 0) & ~same_source & ~elsewhere),
            **byline,
            **place,
            "same_year": gap == 0,
            "one_year_apart": gap == 1,
            "two_years_apart": (gap == 2) & ~misdated,
            "years_apart": (gap > 2) & ~misdated,
            "misdated": misdated,
            "same_identifier": same_id,
            "other_identifier": other_id & alike,
            "tied_by_source": (pairs.agreement("family")[0] | is_tied) & versions,
            "same_source": same_source & alike,
            "maybe_other_version": pairs.either(is_preprint == 1) & pairs.either(np.isnan(is_preprint)),
        }
        unproven = {
            "their titles bear different numbers": _other_numbers(pairs) & ~title["same_title"],
            "their subtitles differ": _other_subtitles(pairs, parts["head"]),
            "they have no author in common": byline["no_author_shared"] & ~place["same_pages"],
            "they have different identifiers and venues": other_id & alike & has_venues & ~place["same_venue"],
            "they have different identifiers and pages": other_id & elsewhere & ~place["same_pages"],
            "one source lists both, under a title that recurs": same_source
            & title["recurring_title"]
            & ~place["same_pages"],
            "one source lists both, in different places": same_source & elsewhere,
            "they are years apart": (gap > YEARS_APART) & ~maybe_misdated,
        }
        vetoes = {reason: holds & ~same_id for reason, holds in unproven.items()} | {
            "only one is front matter": pairs.agreement("is_generic")[1] & ~_match(title) & ~place["same_pages"],
            "one is about the other": about
            & ~(pairs.either(pairs.equals("notice", ERRATUM)) & pairs.either(notices < 0)),
            CORRECTS: about,
            VERSIONS: versions,
        }
        return Evidence(features, vetoes)


def _title_parts(items: pa.Table) -> dict[str, Array]:
    """The title and its parts without their spaces, as numbers that are equal where those are. 0 is the empty text."""
    parts = ("title", "bare", "head", "tail")
    texts = pa.concat_arrays([pa.array([""]), *(chunk for part in parts for chunk in items[part].chunks)])
    distinct = texts.dictionary_encode()
    coded = arrays.codes(run_on(distinct.dictionary))[distinct.indices.to_numpy()]
    return dict(zip(parts, coded[1:].reshape(len(parts), -1), strict=True))


def _titles(pairs: Pairs, parts: dict[str, Array], same_source: Array) -> dict[str, Array]:
    whole, bare, heads, tails = ((part[pairs.left], part[pairs.right]) for part in parts.values())
    titled = pairs.both(parts["title"] > 0)
    same = titled & (whole[0] == whole[1])
    halves = (bare[0] == heads[1]) | (bare[1] == heads[0]) | (bare[0] == tails[1]) | (bare[1] == tails[0])
    cut = titled & ~same & (halves | (bare[0] == bare[1]))
    wording = compare_wordings(pairs.items["title"], pairs.left, pairs.right, titled & ~same & ~cut)
    ratio, overlap, swapped, cut = wording.ratio, wording.overlap, wording.own == 2, cut | wording.is_cut
    slip = titled & ~same & ~cut & ~swapped & (ratio >= SLIP)
    rest = titled & ~same & ~cut & ~slip
    similar = rest & ((ratio >= SIMILAR) | ((overlap >= 0.95) & (ratio >= COMPARABLE)))
    n_words = occurrences(pairs.items["title"], b" ") + 1
    copies = arrays.numbers(pairs.items["copies"])
    alone = arrays.lengths(pairs.items["surnames"]) <= 1
    recurs = pairs.flag("is_generic") | (copies >= RECURRING) | ((copies > 1) & (n_words <= 5) & alone)
    twins = pairs.lists("printed_in", "source")
    is_generic = pairs.either(pairs.flag("is_generic"))
    numbered = arrays.lengths(pairs.items["numbers"]) > 0
    return {
        "same_title": same,
        "title_with_slip": slip,
        "title_cut_short": cut,
        "similar_title": similar,
        "related_title": rest & ~similar & (wording.starts | (np.maximum(ratio, overlap) >= 0.7)),
        # The other's source has this very title on some other record, which is the likelier match.
        "exact_title_elsewhere": ~same & (twins[0] | twins[1]) & ~same_source & ~is_generic,
        "word_swapped": swapped & (np.maximum(ratio, overlap) >= 0.7),
        "one_word_replaced": wording.replaced,
        "words_added": (wording.own == 1) & (slip | similar),
        "one_title_numbered": (slip | similar | cut) & (numbered[pairs.left] != numbered[pairs.right]),
        "short_title": (same | slip | cut) & pairs.either(n_words <= 3),
        "recurring_title": titled & pairs.either(recurs),
    }


def _match(title: dict[str, Array]) -> Array:
    return np.asarray(title["same_title"] | title["title_with_slip"] | title["title_cut_short"])


def _titles_in_place(
    pairs: Pairs, title: dict[str, Array], place: dict[str, Array], covered: Array, together: Array
) -> dict[str, Array]:
    """What a difference in the titles means, given where they were printed.

    Where both sources cover the venue, each paper of a series is in both, so two titles left over are one reworded.
    """
    left_over = pairs.both(arrays.lengths(pairs.items["printed_in"]) == 1) & ~title["recurring_title"]
    resemble = _match(title) | title["similar_title"] | title["related_title"]
    return {
        "one_word_replaced": title["one_word_replaced"] & ~place["same_pages"] & ~covered,
        "words_added": title["words_added"] & ~place["same_pages"] & ~place["same_venue"],
        "both_otherwise_unmatched": covered & together & left_over & resemble,
    }


def _other_numbers(pairs: Pairs) -> Array:
    count, common = arrays.lengths(pairs.items["numbers"]), pairs.common("numbers")
    return np.asarray((common < count[pairs.left]) & (common < count[pairs.right]))


def _other_subtitles(pairs: Pairs, head: Array) -> Array:
    differ = pairs.both(head > 0) & (head[pairs.left] == head[pairs.right]) & pairs.agreement("tail")[1]
    tails = (arrays.texts(pairs.items["tail"].take(side[differ])) for side in (pairs.left, pairs.right))
    differ[differ] = arrays.similarity(fuzz.token_set_ratio, *tails) < 0.5
    return np.asarray(differ)


def _bylines(pairs: Pairs) -> dict[str, Array]:
    """Surnames are looked for among all the words of the other byline, so neither kind of order matters."""
    surnames, words = arrays.incidence(pairs.items["surnames"], pairs.items["name_words"])
    count = arrays.lengths(pairs.items["surnames"])
    fewer, more = np.minimum(count[pairs.left], count[pairs.right]), np.maximum(count[pairs.left], count[pairs.right])
    common, known = np.minimum(arrays.shared(surnames, words, pairs.left, pairs.right), fewer), fewer > 0
    rows = np.flatnonzero(common < fewer)
    common[rows] = np.clip(
        arrays.shared(words, surnames, pairs.left[rows], pairs.right[rows]), common[rows], fewer[rows]
    )
    rows = np.flatnonzero(known & (common == 0) & (more <= 2))
    bylines = (pc.binary_join(pairs.items["surnames"].take(side[rows]), " ") for side in (pairs.left, pairs.right))
    common[rows] = arrays.similarity(fuzz.ratio, *map(arrays.texts, bylines)) > 0.82
    return {
        "same_authors": known & (common == more),
        "authors_cut_short": known & (common == fewer) & (common < more),
        "most_authors_shared": (common < fewer) & (2 * common >= fewer),
        "few_authors_shared": (common > 0) & (2 * common < fewer),
        "no_author_shared": known & (common == 0),
        "share_of_authors": common / np.maximum(1, more),
        "log_authors_shared": np.log(np.clip(common, 1, 5)),
    }


def _places(pairs: Pairs, knows_venue: Array) -> dict[str, Array]:
    """`knows_venue` where it is known what the source of one calls the venue of the other."""
    same_first, other_first = pairs.agreement("first_page")
    same_last, other_last = pairs.agreement("last_page")
    # Page 1 is where every article starts in a journal that numbers them apart, and in any author's own copy.
    telling = pairs.both(~pairs.equals("first_page", "1"))
    same_name, other_name = pairs.agreement("venue_name")
    peers = pairs.lists("peers", "venue")
    same_venue = same_name | peers[0] | peers[1]
    article, conference = (pairs.either(pairs.equals("kind", kind)) for kind in ("article", "conference"))
    return {
        "same_pages": same_first & ~other_last & telling,
        "other_pages": other_first & ~same_last & telling,
        "same_venue": same_venue,
        "other_venue": other_name & ~same_venue & knows_venue,
        "journal_and_conference": article & conference & ~same_venue,
        "other_volume": pairs.agreement("volume")[1] & ~(same_first & telling),
        "other_issue": pairs.agreement("issue")[1] & ~(same_first & telling),
    }
