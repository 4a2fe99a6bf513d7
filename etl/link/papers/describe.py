"""What the paper linker compares of each record, and the keys under which it meets others. Nothing here needs Spark."""

from functools import lru_cache
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl.link.arrays import Array, lengths
from etl.link.columns import (
    as_lists,
    begins,
    concat,
    distinct_pairs,
    each_distinct,
    flat,
    folded,
    hashed,
    holds,
    matches,
    only,
    places,
    run_on,
    sliced,
    sorted_sets,
    tokens,
    words_of,
)
from etl.link.linker import ITEM_FIELDS, MARK
from etl.link.name_columns import read_names
from etl.link.papers.titles import ERRATUM, read_titles
from etl.link.stems import is_longer, is_stop_word, stem_tokens, stems, word_starts
from etl.link.venues.names import read_venue
from graph.schema import INT, LONG, TEXT

IDENTIFIERS = ("doi", "pmid", "arxiv_id", "family")
WITHOUT_DUPLICATES = ("dblp",)
"""Sources in which two records are always two papers."""
_PREPRINT_DOI = r"^(?:10\.(?:48550|2139|21203|20944|26434|36227|31219|31234)/|10\.1101/[\d.]+$)"

ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "title", "bare", "head", "tail", "notice", "doi", "pmid", "arxiv_id")),
        *((name, TEXT) for name in ("family", "kind", "venue_name", "volume", "issue", "first_page", "last_page")),
        ("title_key", LONG),
        ("venue", LONG),
        ("year", INT),
        ("title_bits", LONG),  # One for each telling word.
        ("surname_bits", LONG),
        ("is_generic", pa.bool_()),
        ("is_preprint", pa.bool_()),  # Null where the record does not say.
        ("numbers", pa.list_(TEXT)),
        ("surnames", pa.list_(TEXT)),
        ("name_words", pa.list_(TEXT)),
    ]
)
Columns = dict[str, pa.Array]


def describe(records: pa.RecordBatch) -> pa.RecordBatch:
    """`ITEM`, from records whose `venue` is its name and whose byline is `names`."""
    titles, source, kind = read_titles(records["title"]), records["source"], records["kind"]
    whole = run_on(titles.words)
    item: Columns = {
        "id": records["record"],
        **{name: records[name] for name in ("source", "year", "pmid", "arxiv_id", "kind")},
        **{name: _or_null(pc.ascii_ltrim(folded(records[name]), "0")) for name in ("volume", "issue")},
        **{name: _page(records[name]) for name in ("first_page", "last_page")},
        **{name: getattr(titles, name) for name in ("bare", "head", "tail", "numbers", "is_generic")},
        "title": titles.words,
        "notice": pc.coalesce(titles.notice, only(pc.equal(kind, "erratum"), pa.scalar(ERRATUM))),
        "title_key": np.where(pc.equal(titles.words, ""), records["record"], hashed(whole)),
        "family": concat(source, ":", records["source_family"]),
        **_byline(records["names"]),
        **_publication(records),
    }
    signed, signers = flat(item["surnames"])
    words, surnames = _telling(titles.words), (signed, tokens(signers))
    item["title_bits"], item["surname_bits"] = _bits(*words, len(records)), _bits(*surnames, len(records))
    item["keys"] = _keys(item, whole, _lowest(*words, len(records), 3), _lowest(*surnames, len(records), 2))
    return pa.RecordBatch.from_pydict(item | _names(records, item), ITEM)


def _or_null(texts: pa.Array) -> pa.Array:
    return only(pc.not_equal(texts, ""), texts)


def _page(printed: pa.Array) -> pa.Array:
    return only(matches(printed, r"^0*[1-9]\d*$"), pc.ascii_ltrim(printed, "0"))


def _byline(names: pa.Array) -> Columns:
    rows, printed = flat(names)
    spellings = printed.dictionary_encode()
    owners, words = words_of(read_names(spellings.dictionary).whole)
    spelt = as_lists(owners, words.dictionary_encode(), len(spellings.dictionary))
    mentions, said = flat(spelt.take(spellings.indices))
    is_surname = np.roll(begins(mentions), -1)
    is_word = pc.binary_length(said.dictionary).to_numpy()[said.indices.to_numpy()] > 1
    return {
        "surnames": sorted_sets(rows[mentions[is_surname]], said.filter(is_surname), len(names)),
        "name_words": sorted_sets(rows[mentions[is_word]], said.filter(is_word), len(names)),
    }


@lru_cache(maxsize=100_000)
def _venue(printed: str | None) -> tuple[str | None, bool]:
    """Its title without spaces, a subtitle or a place, and whether it is a repository."""
    venue = read_venue(printed) if printed else None
    return ("".join(venue.title), venue.is_repository) if venue else (None, False)


def _publication(records: pa.RecordBatch) -> Columns:
    """The venue, the DOI if it can be trusted, and whether these make it a preprint."""
    doi, kind = records["doi"], records["kind"]
    venues, which = each_distinct(records["venue"], _venue)
    venue = pa.array([name for name, _ in venues], TEXT).take(which)
    has_venue, has_preprint_doi = holds(venue.is_valid()), matches(doi, _PREPRINT_DOI)
    is_preprint = np.array([is_repository for _, is_repository in venues], bool)[which]
    is_preprint |= holds(pc.equal(kind, "preprint")) | (has_preprint_doi & ~has_venue)
    # ACM's 10.5555 numbers are not registered, and a DOI with no digit of its own is a journal's, or cut short.
    has_doi = matches(doi, r"/.*\d") & ~matches(doi, r"^10\.5555/") & (is_preprint | ~has_preprint_doi)
    is_published = has_venue | has_doi | holds(records["first_page"].is_valid()) | holds(pc.not_equal(kind, "other"))
    return {
        "doi": only(has_doi, doi),
        "is_preprint": pa.array(is_preprint, mask=~(is_preprint | is_published)),
        "venue": pa.array(hashed(records["source"], venue), mask=~has_venue),
        "venue_name": venue,
    }


def _names(records: pa.RecordBatch, item: Columns) -> Columns:
    source, source_id, year, size = records["source"], records["source_id"], records["year"].cast(TEXT), len(records)
    shown = pc.utf8_slice_codeunits(pc.coalesce(records["title"], records["doi"]), 0, 200)
    start, surnames = sliced(item["title"], 0, 60), pc.list_slice(item["surnames"], 0, 3)
    curated = np.flatnonzero(holds(pc.is_in(source, pa.array(WITHOUT_DUPLICATES))))
    marks = [concat(source.take(curated), " lists both, and holds no duplicates"), source_id.take(curated)]
    return {
        "members": as_lists(np.arange(size), concat(source, ":", source_id), size),
        "label": concat(shown, " (", year.fill_null("no year"), ")"),
        "order": pc.binary_join_element_wise(
            *(start, year, pc.binary_join(surnames, " "), records["first_page"], " "),
            null_handling="replace",
            null_replacement="None",
        ),
        "marks": as_lists(curated, pa.StructArray.from_arrays(marks, fields=list(MARK)), size),
    }


def _bits(rows: Array, tokens: Array, size: int) -> Array:
    bits = np.zeros(size, np.int64)
    np.bitwise_or.at(bits, rows, 1 << tokens % 63)
    return bits


def _lowest(rows: Array, tokens: Array, size: int, count: int) -> Array:
    """For each of `count` ranks, every row's token of that rank, or -1. Tokens are hashes, so these are a sample."""
    rows, tokens = distinct_pairs(rows, tokens)
    rank, lowest = places(rows), np.full((count, size), -1)
    lowest[rank[rank < count], rows[rank < count]] = tokens[rank < count]
    return lowest


def _telling(titles: pa.Array) -> tuple[Array, Array]:
    """The tokens of the stems of the longer words, flat."""
    rows, starts = word_starts(titles)
    is_telling = is_longer(starts, 3) & ~is_stop_word(starts)
    return rows[is_telling], stem_tokens(stems(starts[is_telling], 6))


def _keys(item: Columns, whole: pa.Array, words: Array, surnames: Array) -> pa.Array:
    """Identifiers; the title, its halves and its ends; and, against slips anywhere in it, authors paired with words.

    The last are *loose*: most records that share one are unrelated. A loose key is negative, and no other is.
    """
    bare, head, tail = (run_on(item[name]) for name in ("bare", "head", "tail"))
    size, year = len(whole), item["year"].fill_null(0).to_numpy()

    def is_over(texts: pa.Array, length: int) -> Array:
        return holds(pc.greater(pc.binary_length(texts), length))

    is_team = lengths(item["surnames"]) > 1
    signer = np.where(surnames[0] >= 0, surnames[0], hashed(item["last_page"]))
    firm = [
        *((hashed(number, item[name]), is_over(item[name], 0)) for number, name in enumerate(IDENTIFIERS)),
        *((hashed(part), is_over(part, least)) for part, least in ((whole, 0), (bare, 0), (head, 0), (tail, 15))),
        (hashed(4, sliced(whole, 0, 30)), is_over(whole, 30)),
        (hashed(5, sliced(whole, -30)), is_over(whole, 30)),
        (hashed(6, year, item["first_page"], signer), is_over(item["first_page"], 0)),
    ]
    loose = [
        *((hashed(7, surname, word), (surname >= 0) & (word >= 0)) for surname in surnames for word in words),
        (hashed(8, year, pc.binary_join(item["surnames"], " ")), is_team),
        *((hashed(9, year, one, other), ~is_team & (other >= 0)) for one, other in combinations(words, 2)),
    ]
    values, has = (np.column_stack(part) for part in zip(*firm, *loose, strict=True))
    values &= np.iinfo(np.int64).max
    values[:, len(firm) :] *= -1
    return as_lists(np.nonzero(has)[0], values[has], size)
