"""What the paper linker compares of each record, and the keys under which it meets others. Nothing here needs Spark."""

from functools import lru_cache
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, filled, lengths
from oag.etl.kernels.buffers import bytes_of
from oag.etl.kernels.columns import (
    as_lists,
    begins,
    concat,
    distinct_pairs,
    each_distinct,
    flat,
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
from oag.etl.link.linker import ITEM_FIELDS, MARK
from oag.etl.link.papers import dois
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.numbering import read_numbering
from oag.etl.link.papers.titles import read_titles
from oag.etl.link.stems import is_longer, is_stop_word, stem_tokens, stems, word_starts
from oag.etl.link.venues.names import read_venue
from oag.etl.link.venues.words import core
from oag.etl.normalize.name_columns import read_names
from oag.graph.schema.tables import INT, LONG, TEXT

IDENTIFIERS = ("doi", "acm_id", "pmid", "arxiv_id", "family")
VENUE_WORDS = 12
WITHOUT_DUPLICATES = ("dblp",)
"""Sources whose editors give each paper one key, so that two records are two papers however alike they are."""
_THESIS = r"(?i)\b(?:ph\.? ?d|doctoral|master'?s?)\b.{0,3}\b(?:thesis|dissertation)\b"

ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        *((name, TEXT) for name in ("source", "title", "bare", "head", "tail", "main", "notice", *IDENTIFIERS)),
        ("origin", TEXT),  # The source or, for a user's lists, the file.
        ("series", TEXT),  # Shared by the updates of one review.
        *((name, TEXT) for name in ("kind", "venue_name", "venue_words", "first_author")),
        *((name, LONG) for name in ("volume", "issue", "first_page", "last_page")),
        *((name, pa.bool_()) for name in ("has_page_letter", "is_supplement")),
        ("versioned_doi", TEXT),  # The DOI as given, where `doi` has lost a version.
        ("title_key", LONG),
        ("venue", LONG),
        ("year", INT),
        ("title_bits", LONG),  # One for each telling word.
        ("surname_bits", LONG),
        ("is_generic", pa.bool_()),
        ("is_preprint", pa.bool_()),  # Null where the record does not say.
        ("numbers", pa.list_(TEXT)),
        ("surnames", pa.list_(TEXT)),
        ("initials", pa.list_(INT)),  # For each author, a bit for the first letter of the first word and of the last.
        ("name_words", pa.list_(TEXT)),
    ]
)
Columns = dict[str, pa.Array]


def describe(records: pa.RecordBatch) -> pa.RecordBatch:
    """`ITEM`, from records whose `venue` is its name and whose byline is `names`."""
    titles, source, kind = read_titles(records["title"]), records["source"], records["kind"]
    whole, numbering = run_on(titles.words), read_numbering(records)
    origin = pc.coalesce(concat(source, "/", records["list_name"]), source)
    item: Columns = {
        "id": records["record"],
        **{name: records[name] for name in ("source", "year", "pmid", "arxiv_id")},
        **numbering,
        "is_supplement": pc.or_(numbering["is_supplement"], titles.is_abstract),
        "origin": origin,
        **{name: getattr(titles, name) for name in ("bare", "head", "tail", "main", "numbers", "is_generic")},
        "title": titles.words,
        "notice": pc.coalesce(titles.notice, only(pc.equal(kind, "erratum"), pa.scalar(ERRATUM))),
        "title_key": np.where(pc.equal(titles.words, ""), records["record"], hashed(whole)),
        "family": concat(source, ":", records["source_family"]),
        **_byline(records["names"]),
        **_publication(records, origin),
    }
    signed, signers = flat(item["surnames"])
    words, surnames = _telling(titles.words), (signed, tokens(signers))
    item["title_bits"], item["surname_bits"] = _bits(*words, len(records)), _bits(*surnames, len(records))
    item["keys"] = _keys(item, whole, _lowest(*words, len(records), 3), _lowest(*surnames, len(records), 2))
    return pa.RecordBatch.from_pydict(item | _names(records, item), ITEM)


def _byline(names: pa.Array) -> Columns:
    rows, printed = flat(names)
    spellings = printed.dictionary_encode()
    owners, words = words_of(read_names(spellings.dictionary).whole)
    spelt = as_lists(owners, words.dictionary_encode(), len(spellings.dictionary))
    mentions, said = flat(spelt.take(spellings.indices))
    is_surname = np.roll(begins(mentions), -1)
    is_word = pc.binary_length(said.dictionary).to_numpy()[said.indices.to_numpy()] > 1
    signed, surnames = rows[mentions[is_surname]], said.filter(is_surname)
    offsets, letters = bytes_of(said.dictionary)
    initial = 1 << (letters[offsets[:-1]] % 31).astype(np.int32)[said.indices.to_numpy()]
    initials = initial[begins(mentions)] | initial[is_surname]
    first = np.full(len(names), -1)
    first[signed[begins(signed)]] = np.flatnonzero(begins(signed))
    return {
        "first_author": surnames.take(pa.array(first, mask=first < 0)).cast(TEXT),
        "initials": as_lists(*distinct_pairs(signed, initials), len(names)).cast(pa.list_(INT)),
        "surnames": sorted_sets(signed, surnames, len(names)),
        "name_words": sorted_sets(rows[mentions[is_word]], said.filter(is_word), len(names)),
    }


@lru_cache(maxsize=100_000)
def _venue(printed: str | None) -> tuple[str | None, str | None, bool]:
    """Its title without spaces, a subtitle or a place; its acronym and telling words; whether it is a repository."""
    if not printed:
        return None, None, False
    venue = read_venue(printed)
    words = dict.fromkeys(word for word in (venue.acronym, *core(venue.words)) if word and word.isalpha())
    return "".join(venue.title), " ".join([*words][:VENUE_WORDS]), venue.is_repository


def _publication(records: pa.RecordBatch, origin: pa.Array) -> Columns:
    """The venue, the DOI if it can be trusted, and whether these make it a preprint."""
    doi, kind = records["doi"], records["kind"]
    venues, which = each_distinct(records["venue"], _venue)
    venue, words = (pa.array([one[part] for one in venues], TEXT).take(which) for part in (0, 1))
    has_venue, has_preprint_doi = holds(venue.is_valid()), matches(doi, dois.PREPRINT)
    is_preprint = np.array([is_repository for *_, is_repository in venues], bool)[which]
    is_preprint |= holds(pc.equal(kind, "preprint")) | (has_preprint_doi & ~has_venue)
    # A DOI with no digit or second part is a journal's, or cut short.
    is_whole, is_unregistered = matches(doi, r"/.*(?:\d|/.)"), matches(doi, dois.UNREGISTERED)
    has_doi, unversioned = is_whole & ~is_unregistered & (is_preprint | ~has_preprint_doi), dois.without_version(doi)
    kind = pc.if_else(matches(records["venue"], _THESIS), "thesis", kind)
    is_published = has_venue | has_doi | holds(records["first_page"].is_valid()) | holds(pc.not_equal(kind, "other"))
    return {
        "doi": only(has_doi, unversioned),
        "versioned_doi": only(pc.not_equal(doi, unversioned), doi),
        "acm_id": only(is_whole & is_unregistered, doi),
        "series": dois.review_series(doi),
        "kind": pc.if_else(matches(doi, dois.DATASET), "dataset", kind),
        "is_preprint": pa.array(is_preprint, mask=~(is_preprint | is_published)),
        "venue": pa.array(hashed(origin, venue), mask=~has_venue),
        "venue_name": venue,
        "venue_words": words,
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
    parts = [(run_on(item[name]), least) for name, least in (("bare", 0), ("head", 0), ("tail", 15), ("main", 20))]
    size, year = len(whole), item["year"].fill_null(0).to_numpy()

    def is_over(texts: pa.Array, length: int) -> Array:
        return holds(pc.greater(pc.binary_length(texts), length))

    leader = tokens(item["first_author"].fill_null(""))
    is_team = lengths(item["surnames"]) > 1
    volume, first_page, last_page = (filled(item[name], 0) for name in ("volume", "first_page", "last_page"))
    signer = np.where(surnames[0] >= 0, surnames[0], last_page)
    firm = [
        *((hashed(number, item[name]), is_over(item[name], 0)) for number, name in enumerate(IDENTIFIERS)),
        *((hashed(part), is_over(part, least)) for part, least in ((whole, 0), *parts)),
        (hashed(10, sliced(whole, 0, 30)), is_over(whole, 30)),
        (hashed(5, sliced(whole, -30)), is_over(whole, 30)),
        (hashed(6, year, first_page, signer), first_page > 0),
        (hashed(11, volume, first_page, item["first_author"]), (volume > 0) & (first_page > 0)),
    ]
    loose = [
        *((hashed(7, surname, word), (surname >= 0) & (word >= 0)) for surname in surnames for word in words),
        *((hashed(7, leader, word), (leader > 0) & (word >= 0)) for word in words),
        (hashed(12, leader, sliced(run_on(item["main"]), 0, 10)), leader > 0),
        (hashed(8, year, pc.binary_join(item["surnames"], " ")), is_team),
        *((hashed(9, year, one, other), ~is_team & (other >= 0)) for one, other in combinations(words, 2)),
    ]
    values, has = (np.column_stack(part) for part in zip(*firm, *loose, strict=True))
    values &= np.iinfo(np.int64).max
    values[:, len(firm) :] *= -1
    return as_lists(np.nonzero(has)[0], values[has], size)
