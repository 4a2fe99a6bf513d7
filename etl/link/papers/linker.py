"""The evidence that two records are one paper."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from etl.link import arrays
from etl.link.arrays import Array, Pairs
from etl.link.linker import Evidence, Linker
from etl.link.model import Model
from etl.link.papers.titles import ERRATUM, own_words, replaces_one_word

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
        run_on = _run_on(items)
        title, byline = _titles(pairs, run_on), _bylines(pairs)
        same_doi, other_doi = pairs.agreement("doi")
        shared_doi = pairs.either(pairs.flag("shared_doi"))
        same_id = (same_doi & ~shared_doi) | pairs.agreement("pmid")[0]
        same_arxiv, other_arxiv = pairs.agreement("arxiv_id")
        other_id = (other_doi & ~shared_doi) | pairs.agreement("pmid")[1] | other_arxiv
        versions = pairs.agreement("is_preprint")[1] & ~same_id
        # Snapshots of earlier releases have no ties.
        is_tied = same_arxiv | (pairs.common("ties") > 0 if "ties" in items.column_names else False)
        same_id |= is_tied & ~versions
        notices = arrays.texts(items["notice"])
        about = (notices[left] != notices[right]) & ~same_id
        # A preprint or an erratum is expected to appear elsewhere and at another time, so that says nothing.
        alike = ~versions & ~about
        place = {name: holds & alike for name, holds in _places(pairs).items()}
        gap = np.abs(pairs.difference("year"))
        gap = np.where(alike | (gap > YEARS_APART), gap, np.minimum(gap, 1))
        same_source = pairs.agreement("source")[0]
        is_preprint = arrays.numbers(items["is_preprint"])
        has_venues = pairs.both(arrays.codes(items["venue"]) >= 0)
        elsewhere = place["other_pages"] | place["other_volume"] | place["other_issue"]
        # Sources date some papers by when they were scanned. No venue prints one title twice without its showing.
        once = pairs.both(arrays.numbers(items["copies"]) == 1) & ~title["recurring_title"]
        maybe_misdated = (gap > 1) & title["same_title"] & once & ~elsewhere
        misdated = maybe_misdated & place["same_venue"]
        features = {
            **title,
            **_titles_in_place(pairs, title, place, together=(gap == 0) & ~same_source & ~elsewhere),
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
            "their subtitles differ": _other_subtitles(pairs, run_on["head"]),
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
            "one is about the other": about & ~(pairs.either(notices == ERRATUM) & pairs.either(notices == "")),
            CORRECTS: about,
            VERSIONS: versions,
        }
        return Evidence(features, vetoes)


def _run_on(items: pa.Table) -> dict[str, Array]:
    """The title and its parts without their spaces, as numbers that are equal where those are. 0 is the empty text."""
    parts = ("title", "bare", "head", "tail")
    texts = pa.chunked_array([[""], *(chunk for part in parts for chunk in items[part].chunks)])
    return dict(zip(parts, arrays.codes(pc.replace_substring(texts, " ", ""))[1:].reshape(len(parts), -1), strict=True))


def _titles(pairs: Pairs, run_on: dict[str, Array]) -> dict[str, Array]:
    whole, bare, heads, tails = ((part[pairs.left], part[pairs.right]) for part in run_on.values())
    spaced = arrays.texts(pairs.items["title"])
    joined = arrays.texts(pc.replace_substring(pairs.items["title"], " ", ""))
    first, second, a, b = spaced[pairs.left], spaced[pairs.right], joined[pairs.left], joined[pairs.right]
    titled = pairs.both(run_on["title"] > 0)
    same = titled & (whole[0] == whole[1])
    halves = (bare[0] == heads[1]) | (bare[1] == heads[0]) | (bare[0] == tails[1]) | (bare[1] == tails[0])
    cut = titled & ~same & (halves | (bare[0] == bare[1]))
    rows = np.flatnonzero(titled & ~same & ~cut)
    ratio, overlap, own, starts = np.zeros((4, len(a)), np.float32)
    ratio[rows] = arrays.similarity(fuzz.ratio, a[rows], b[rows])
    overlap[rows] = arrays.similarity(fuzz.token_set_ratio, first[rows], second[rows])
    starts[rows] = [one.startswith(other) or other.startswith(one) for one, other in zip(a[rows], b[rows], strict=True)]
    for pair in np.flatnonzero(np.maximum(ratio, overlap) >= 0.6):
        short, long = sorted((a[pair], b[pair]), key=len)
        cut[pair] = ratio[pair] < 0.93 and len(short) >= 30 and long.startswith(short[:-2])
        own[pair] = 0 if cut[pair] else own_words(first[pair], second[pair])
    swapped, replaced = own == 2, own == 2
    replaced[swapped] = list(map(replaces_one_word, first[swapped], second[swapped]))
    slip = titled & ~same & ~cut & ~swapped & (ratio >= 0.93)
    rest = titled & ~same & ~cut & ~slip
    similar = rest & ((ratio >= 0.85) | ((overlap >= 0.95) & (ratio >= 0.6)))
    n_words = pc.count_substring(pairs.items["title"], " ").to_numpy() + 1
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
        "related_title": rest & ~similar & ((starts > 0) | (np.maximum(ratio, overlap) >= 0.7)),
        # The other's source has this very title on some other record, which is the likelier match.
        "exact_title_elsewhere": ~same & (twins[0] | twins[1]) & ~pairs.agreement("source")[0] & ~is_generic,
        "word_swapped": swapped & (np.maximum(ratio, overlap) >= 0.7),
        "one_word_replaced": replaced,
        "words_added": (own == 1) & (slip | similar),
        "one_title_numbered": (slip | similar | cut) & (numbered[pairs.left] != numbered[pairs.right]),
        "short_title": (same | slip | cut) & pairs.either(n_words <= 3),
        "recurring_title": titled & pairs.either(recurs),
    }


def _match(title: dict[str, Array]) -> Array:
    return np.asarray(title["same_title"] | title["title_with_slip"] | title["title_cut_short"])


def _titles_in_place(
    pairs: Pairs, title: dict[str, Array], place: dict[str, Array], together: Array
) -> dict[str, Array]:
    """What a difference in the titles means, given where they were printed.

    Where both sources cover the venue, each paper of a series is in both, so two titles left over are one reworded.
    """
    covered = place["same_venue"] & np.all(pairs.lists("known_in", "source"), axis=0)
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
    tails = arrays.texts(pairs.items["tail"])
    differ = pairs.both(head > 0) & (head[pairs.left] == head[pairs.right]) & pairs.agreement("tail")[1]
    rows = np.flatnonzero(differ)
    differ[rows] = arrays.similarity(fuzz.token_set_ratio, tails[pairs.left[rows]], tails[pairs.right[rows]]) < 0.5
    return np.asarray(differ)


def _bylines(pairs: Pairs) -> dict[str, Array]:
    """Surnames are looked for among all the words of the other byline, so neither kind of order matters."""
    surnames, words = arrays.incidence(pairs.items["surnames"], pairs.items["name_words"])
    count = arrays.lengths(pairs.items["surnames"])
    fewer, more = np.minimum(count[pairs.left], count[pairs.right]), np.maximum(count[pairs.left], count[pairs.right])
    found = np.maximum(
        arrays.shared(surnames, words, pairs.left, pairs.right), arrays.shared(words, surnames, pairs.left, pairs.right)
    )
    common, known = np.minimum(found, fewer), fewer > 0
    rows = np.flatnonzero(known & (common == 0) & (more <= 2))
    run_on = arrays.texts(pc.binary_join(pairs.items["surnames"], " "))
    common[rows] = arrays.similarity(fuzz.ratio, run_on[pairs.left[rows]], run_on[pairs.right[rows]]) > 0.82
    return {
        "same_authors": known & (common == more),
        "authors_cut_short": known & (common == fewer) & (common < more),
        "most_authors_shared": (common < fewer) & (2 * common >= fewer),
        "few_authors_shared": (common > 0) & (2 * common < fewer),
        "no_author_shared": known & (common == 0),
        "share_of_authors": common / np.maximum(1, more),
        "log_authors_shared": np.log(np.clip(common, 1, 5)),
    }


def _places(pairs: Pairs) -> dict[str, Array]:
    items = pairs.items
    same_first, other_first = pairs.agreement("first_page")
    same_last, other_last = pairs.agreement("last_page")
    # Page 1 is where every article starts in a journal that numbers them apart, and in any author's own copy.
    telling = pairs.both(arrays.texts(items["first_page"]) != "1")
    same_name, other_name = pairs.agreement("venue_name")
    peers = pairs.lists("peers", "venue")
    known = pairs.lists("known_in", "source")
    same_venue = same_name | peers[0] | peers[1]
    same_source = pairs.agreement("source")[0]
    kinds = arrays.texts(items["kind"])
    return {
        "same_pages": same_first & ~other_last & telling,
        "other_pages": other_first & ~same_last & telling,
        "same_venue": same_venue,
        "other_venue": other_name & ~same_venue & (known[0] | known[1] | same_source),
        "journal_and_conference": pairs.either(kinds == "article") & pairs.either(kinds == "conference") & ~same_venue,
        "other_volume": pairs.agreement("volume")[1] & ~(same_first & telling),
        "other_issue": pairs.agreement("issue")[1] & ~(same_first & telling),
    }
