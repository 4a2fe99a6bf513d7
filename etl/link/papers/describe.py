"""Turn each record into a paper item: the normalised values that are compared, and the blocking keys.

Everything here depends on one record alone, and needs no Spark.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, list_lengths, to_numpy
from oag.etl.kernels.buffers import text_buffers
from oag.etl.kernels.columns import (
    build_lists,
    build_sorted_sets,
    concat_texts,
    distinct_row_tokens,
    flatten_lists,
    flatten_words,
    hash_rows,
    index_in_run,
    is_run_start,
    map_distinct,
    null_unless,
    regex_mask,
    remove_spaces,
    slice_ascii,
    to_mask,
)
from oag.etl.kernels.hashing import to_tokens
from oag.etl.link.linker import ITEM_FIELDS, MARK
from oag.etl.link.papers import dois
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.numbering import parse_numbering
from oag.etl.link.papers.titles import parse_titles
from oag.etl.link.rows import Columns
from oag.etl.link.stems import hash_words, is_longer_than, is_stop_word, truncate_words, word_prefixes
from oag.etl.link.venues.parsing import parse_venue
from oag.etl.link.venues.words import core_words
from oag.etl.normalize.name_columns import parse_name_column
from oag.graph.schema.tables import INT, LONG, TEXT

IDENTIFIERS = ("doi", "acm_id", "pmid", "arxiv_id", "family")
"""The columns that identify a paper. `family` is a source's own id for the versions of one work."""
MAX_VENUE_WORDS = 12
DUPLICATE_FREE_SOURCES = ("dblp",)
"""Sources whose editors give each paper one key, so that two records are two papers however alike they are."""
_THESIS = r"(?i)\b(?:ph\.? ?d|doctoral|master'?s?)\b.{0,3}\b(?:thesis|dissertation)\b"

ITEM = pa.schema(
    [
        *ITEM_FIELDS,
        # The title and its parts are those of `Titles`, where `title` is called `words`.
        *((name, TEXT) for name in ("source", "title", "bare", "head", "tail", "main", "notice", *IDENTIFIERS)),
        ("origin", TEXT),  # The source or, for a user's lists, the file.
        ("series", TEXT),  # A DOI that all the updates of a Cochrane review share.
        *((name, TEXT) for name in ("kind", "venue_name", "venue_words", "first_author")),
        *((name, LONG) for name in ("volume", "issue", "first_page", "last_page")),
        *((name, pa.bool_()) for name in ("has_page_letter", "is_supplement")),
        ("versioned_doi", TEXT),  # The raw DOI, if a version was removed from `doi`.
        ("title_key", LONG),  # A hash of the title. It is unique to the record if there is no title.
        ("venue", LONG),  # A hash of the origin and the venue's name.
        ("year", INT),
        ("title_bits", LONG),  # A Bloom filter of the title's content words, for the prefilter.
        ("surname_bits", LONG),  # The same for the authors' surnames.
        ("is_generic", pa.bool_()),
        ("is_preprint", pa.bool_()),  # Null if the record does not say.
        ("numbers", pa.list_(TEXT)),
        ("surnames", pa.list_(TEXT)),
        ("initials", pa.list_(INT)),  # For each author, one bit each for the initials of the first and last words.
        ("name_words", pa.list_(TEXT)),  # All the words of the authors' names, except initials.
    ]
)


def describe_records(records: pa.RecordBatch) -> pa.RecordBatch:
    """Return an `ITEM` for each record. In `records`, `venue` is the venue's name and `names` the authors' names."""
    titles, source, kind, size = parse_titles(records["title"]), records["source"], records["kind"], len(records)
    unspaced_title, numbering = remove_spaces(titles.words), parse_numbering(records)
    origin = pc.coalesce(concat_texts(source, "/", records["list_name"]), source)
    item: Columns = {
        "id": records["record"],
        **{name: records[name] for name in ("source", "year", "pmid", "arxiv_id")},
        **numbering,
        "is_supplement": pc.or_(numbering["is_supplement"], titles.is_abstract),
        "origin": origin,
        **{name: getattr(titles, name) for name in ("bare", "head", "tail", "main", "numbers", "is_generic")},
        "title": titles.words,
        "notice": pc.coalesce(titles.notice, null_unless(pc.equal(kind, "erratum"), pa.scalar(ERRATUM))),
        "title_key": np.where(pc.equal(titles.words, ""), records["record"], hash_rows(unspaced_title)),
        "family": concat_texts(source, ":", records["source_family"]),
        **_author_columns(records["names"]),
        **_publication_columns(records, origin),
    }
    surname_rows, surname_texts = flatten_lists(item["surnames"])
    words, surnames = _content_word_tokens(titles.words), (surname_rows, to_tokens(surname_texts))
    item["title_bits"], item["surname_bits"] = _bloom_filter(*words, size), _bloom_filter(*surnames, size)
    item["keys"] = _blocking_keys(item, unspaced_title, _min_hashes(*words, size, 3), _min_hashes(*surnames, size, 2))
    return pa.RecordBatch.from_pydict(item | _pipeline_columns(records, item), ITEM)


def _author_columns(names: pa.Array) -> Columns:
    """Return `first_author`, `initials`, `surnames` and `name_words`, from each record's list of raw names."""
    record_of_mention, raw_names = flatten_lists(names)
    spellings = raw_names.dictionary_encode()  # Each distinct name is parsed once.
    spelling_of_word, parsed = flatten_words(parse_name_column(spellings.dictionary).normalized)
    word_lists = build_lists(spelling_of_word, parsed.dictionary_encode(), len(spellings.dictionary))
    # From here on, an array has a value for each word of each mention. The last word of a name is its surname.
    mention, words = flatten_lists(word_lists.take(spellings.indices))
    record, word_codes = record_of_mention[mention], words.indices.to_numpy()
    is_first, is_full_word = is_run_start(mention), pc.binary_length(words.dictionary).to_numpy()[word_codes] > 1
    is_surname = np.roll(is_first, -1)
    surname_record, surnames = record[is_surname], words.filter(is_surname)
    offsets, letters = text_buffers(words.dictionary)
    initial_bit = 1 << (letters[offsets[:-1]] % 31).astype(np.int32)[word_codes]
    initials = initial_bit[is_first] | initial_bit[is_surname]
    first_author = np.full(len(names), -1)
    first_author[surname_record[is_run_start(surname_record)]] = np.flatnonzero(is_run_start(surname_record))
    return {
        "first_author": surnames.take(pa.array(first_author, mask=first_author < 0)).cast(TEXT),
        "initials": build_lists(*distinct_row_tokens(surname_record, initials), len(names)).cast(pa.list_(INT)),
        "surnames": build_sorted_sets(surname_record, surnames, len(names)),
        "name_words": build_sorted_sets(record[is_full_word], words.filter(is_full_word), len(names)),
    }


@lru_cache(maxsize=100_000)
def _parse_venue(raw_name: str | None) -> tuple[str | None, str | None, bool]:
    """Return a venue's main title without spaces, its acronym and content words, and whether it is a repository."""
    if not raw_name:
        return None, None, False
    venue = parse_venue(raw_name)
    words = dict.fromkeys(word for word in (venue.acronym, *core_words(venue.words)) if word and word.isalpha())
    return "".join(venue.title), " ".join([*words][:MAX_VENUE_WORDS]), venue.is_repository


def _publication_columns(records: pa.RecordBatch, origin: pa.Array) -> Columns:
    """Return the venue, the DOI if it can be trusted, the kind, and whether these make the record a preprint."""
    doi, kind = records["doi"], records["kind"]
    venues, venue_codes = map_distinct(records["venue"], _parse_venue)
    name, words = (pa.array([venue[part] for venue in venues], TEXT).take(venue_codes) for part in (0, 1))
    has_venue, has_preprint_doi = to_mask(name.is_valid()), regex_mask(doi, dois.PREPRINT)
    is_preprint = np.array([is_repository for *_, is_repository in venues], bool)[venue_codes]
    is_preprint |= to_mask(pc.equal(kind, "preprint")) | (has_preprint_doi & ~has_venue)
    # A DOI whose suffix has no digit and no second part is that of a whole journal, or is truncated.
    is_complete, is_unregistered = regex_mask(doi, r"/.*(?:\d|/.)"), regex_mask(doi, dois.UNREGISTERED)
    # A preprint's DOI is not trusted on the record of a published paper.
    has_doi, unversioned = is_complete & ~is_unregistered & (is_preprint | ~has_preprint_doi), dois.strip_version(doi)
    kind = pc.if_else(regex_mask(records["venue"], _THESIS), "thesis", kind)
    is_published = (
        has_venue | has_doi | to_mask(records["first_page"].is_valid()) | to_mask(pc.not_equal(kind, "other"))
    )
    return {
        "doi": null_unless(has_doi, unversioned),
        "versioned_doi": null_unless(pc.not_equal(doi, unversioned), doi),
        "acm_id": null_unless(is_complete & is_unregistered, doi),
        "series": dois.review_series(doi),
        "kind": pc.if_else(regex_mask(doi, dois.DATASET), "dataset", kind),
        "is_preprint": pa.array(is_preprint, mask=~(is_preprint | is_published)),
        "venue": pa.array(hash_rows(origin, name), mask=~has_venue),
        "venue_name": name,
        "venue_words": words,
    }


def _pipeline_columns(records: pa.RecordBatch, item: Columns) -> Columns:
    """Return `members`, `label`, `order` and `marks`, which `ITEM_FIELDS` requires of every item."""
    source, source_id, year, size = records["source"], records["source_id"], records["year"].cast(TEXT), len(records)
    label = pc.utf8_slice_codeunits(pc.coalesce(records["title"], records["doi"]), 0, 200)
    surnames = pc.binary_join(pc.list_slice(item["surnames"], 0, 3), " ")
    order = slice_ascii(item["title"], 0, 60), year, surnames, records["first_page"]
    curated = np.flatnonzero(to_mask(pc.is_in(source, pa.array(DUPLICATE_FREE_SOURCES))))
    marks = [concat_texts(source.take(curated), " lists both, and holds no duplicates"), source_id.take(curated)]
    return {
        "members": build_lists(np.arange(size), concat_texts(source, ":", source_id), size),
        "label": concat_texts(label, " (", year.fill_null("no year"), ")"),
        "order": pc.binary_join_element_wise(*order, " ", null_handling="replace", null_replacement="None"),
        "marks": build_lists(curated, pa.StructArray.from_arrays(marks, fields=list(MARK)), size),
    }


def _bloom_filter(rows: Array, hashes: Array, size: int) -> Array:
    """Return a 63-bit mask for each row, with one bit set for each of its hashes."""
    bits = np.zeros(size, np.int64)
    np.bitwise_or.at(bits, rows, 1 << hashes % 63)
    return bits


def _min_hashes(rows: Array, hashes: Array, size: int, count: int) -> Array:
    """Return each row's `count` lowest hashes, as an array of shape (count, size) that is padded with -1.

    As in MinHash, this samples words in such a way that two similar records are likely to pick the same ones.
    """
    rows, hashes = distinct_row_tokens(rows, hashes)
    rank, lowest = index_in_run(rows), np.full((count, size), -1)
    lowest[rank[rank < count], rows[rank < count]] = hashes[rank < count]
    return lowest


def _content_word_tokens(titles: pa.Array) -> tuple[Array, Array]:
    """Return the row and the hashed six-letter stem of each word that has over three letters and is no stop word."""
    rows, prefixes = word_prefixes(titles)
    is_content = is_longer_than(prefixes, 3) & ~is_stop_word(prefixes)
    return rows[is_content], hash_words(truncate_words(prefixes[is_content], 6))


def _blocking_keys(item: Columns, unspaced_title: pa.Array, words: Array, surnames: Array) -> pa.Array:
    """Return each item's list of blocking keys. `words` and `surnames` come from `_min_hashes`.

    *Strict* keys are the identifiers, the title and its parts, and the pages. *Loose* keys, such as a surname with a
    title word, survive typos anywhere in the title. Most records that share a loose key are unrelated, so those pairs
    must also pass the linker's prefilter, which recognises a loose key by its negative sign.
    """

    def longer_than(texts: pa.Array, length: int) -> Array:
        return to_mask(pc.greater(pc.binary_length(texts), length))

    bare, head, tail, main = (remove_spaces(item[name]) for name in ("bare", "head", "tail", "main"))
    title_parts = (unspaced_title, 0), (bare, 0), (head, 0), (tail, 15), (main, 20)
    year, first_author = item["year"].fill_null(0).to_numpy(), to_tokens(item["first_author"].fill_null(""))
    has_coauthors = list_lengths(item["surnames"]) > 1
    volume, first_page, last_page = (to_numpy(item[name], 0) for name in ("volume", "first_page", "last_page"))
    surname_or_last_page = np.where(surnames[0] >= 0, surnames[0], last_page)
    # Each entry is a key for every item, and whether the item has that key. A leading number keeps the kinds of key
    # apart. The parts of a title have none, so that one record's subtitle can match another's whole title.
    strict = [
        *((hash_rows(number, item[name]), longer_than(item[name], 0)) for number, name in enumerate(IDENTIFIERS)),
        *((hash_rows(part), longer_than(part, length)) for part, length in title_parts),
        (hash_rows(10, slice_ascii(unspaced_title, 0, 30)), longer_than(unspaced_title, 30)),
        (hash_rows(5, slice_ascii(unspaced_title, -30)), longer_than(unspaced_title, 30)),
        (hash_rows(6, year, first_page, surname_or_last_page), first_page > 0),
        (hash_rows(11, volume, first_page, item["first_author"]), (volume > 0) & (first_page > 0)),
    ]
    loose = [
        *((hash_rows(7, surname, word), (surname >= 0) & (word >= 0)) for surname in surnames for word in words),
        *((hash_rows(7, first_author, word), (first_author > 0) & (word >= 0)) for word in words),
        (hash_rows(12, first_author, slice_ascii(main, 0, 10)), first_author > 0),
        (hash_rows(8, year, pc.binary_join(item["surnames"], " ")), has_coauthors),
        *(
            (hash_rows(9, year, first, second), ~has_coauthors & (second >= 0))
            for first, second in combinations(words, 2)
        ),
    ]
    values, has_key = (np.column_stack(part) for part in zip(*strict, *loose, strict=True))
    values &= np.iinfo(np.int64).max
    values[:, len(strict) :] *= -1
    return build_lists(np.nonzero(has_key)[0], values[has_key], len(unspaced_title))
