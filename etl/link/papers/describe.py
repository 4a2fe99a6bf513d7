"""Turn each record into a paper item: the normalised values that are compared, and the blocking keys.

Everything here depends on one record alone, and needs no Spark.
"""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.buffers import text_buffers
from oag.etl.link.linker import ITEM_FIELDS, MARK
from oag.etl.link.papers import dois
from oag.etl.link.papers.blocking_keys import IDENTIFIERS, blocking_columns
from oag.etl.link.papers.notices import ERRATUM
from oag.etl.link.papers.numbering import parse_numbering
from oag.etl.link.papers.titles import parse_titles
from oag.etl.link.rows import Columns
from oag.etl.link.venues.parsing import parse_venue
from oag.etl.link.venues.words import core_words
from oag.etl.normalize.name_columns import parse_name_column
from oag.graph.schema.tables import INT, LONG, TEXT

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
        # `_parse_venue` defines the two forms of the venue. `first_author` is a surname.
        *((name, TEXT) for name in ("kind", "venue_name", "venue_words", "first_author")),
        *((name, LONG) for name in ("volume", "issue", "first_page", "last_page")),
        *((name, pa.bool_()) for name in ("has_page_letter", "is_supplement")),
        ("versioned_doi", TEXT),  # The raw DOI, if a version was removed from `doi`.
        ("title_key", LONG),  # A hash of the title. It is unique to the record if there is no title.
        ("venue", LONG),  # A hash of the origin and the venue's name.
        ("year", INT),
        ("title_bits", LONG),  # A Bloom filter of the title's content words, for the prefilter.
        ("surname_bits", LONG),  # The same for the authors' surnames.
        ("is_generic", pa.bool_()),  # The title only names a kind of item, such as `Editorial`.
        ("is_preprint", pa.bool_()),  # Null if the record does not say.
        ("numbers", pa.list_(TEXT)),  # The numbers in the title.
        ("surnames", pa.list_(TEXT)),
        ("initials", pa.list_(INT)),  # For each author, one bit each for the initials of the first and last words.
        ("name_words", pa.list_(TEXT)),  # All the words of the authors' names, except initials.
    ]
)


def describe_records(records: pa.RecordBatch) -> pa.RecordBatch:
    """Parse each record into an item to link. In `records`, `venue` is the venue's name and `names` the authors'."""
    titles, source, kind = parse_titles(records["title"]), records["source"], records["kind"]
    unspaced_title, numbering = columns.remove_spaces(titles.words), parse_numbering(records)
    origin = pc.coalesce(columns.concat_texts(source, "/", records["list_name"]), source)
    item: Columns = {
        "id": records["record"],
        **{name: records[name] for name in ("source", "year", "pmid", "arxiv_id")},
        **numbering,
        "is_supplement": pc.or_(numbering["is_supplement"], titles.is_abstract),
        "origin": origin,
        **{name: getattr(titles, name) for name in ("bare", "head", "tail", "main", "numbers", "is_generic")},
        "title": titles.words,
        "notice": pc.coalesce(titles.notice, columns.null_unless(pc.equal(kind, "erratum"), pa.scalar(ERRATUM))),
        "title_key": np.where(pc.equal(titles.words, ""), records["record"], columns.hash_rows(unspaced_title)),
        "family": columns.concat_texts(source, ":", records["source_family"]),
        **_author_columns(records["names"]),
        **_publication_columns(records, origin),
    }
    item |= blocking_columns(item, unspaced_title)
    return pa.RecordBatch.from_pydict(item | _pipeline_columns(records, item), ITEM)


def _author_columns(names: pa.Array) -> Columns:
    """Return `first_author`, `initials`, `surnames` and `name_words`, from each record's list of raw names."""
    record_of_mention, raw_names = columns.flatten_lists(names)
    spellings = raw_names.dictionary_encode()  # Each distinct name is parsed once.
    spelling_of_word, parsed = columns.flatten_words(parse_name_column(spellings.dictionary).normalized)
    word_lists = columns.build_lists(spelling_of_word, parsed.dictionary_encode(), len(spellings.dictionary))
    # From here on, an array has a value for each word of each mention. The last word of a name is its surname.
    mention, words = columns.flatten_lists(word_lists.take(spellings.indices))
    record, word_codes = record_of_mention[mention], words.indices.to_numpy()
    is_first = columns.is_run_start(mention)
    is_surname, is_full_word = np.roll(is_first, -1), pc.binary_length(words.dictionary).to_numpy()[word_codes] > 1
    surname_record, surnames = record[is_surname], words.filter(is_surname)
    offsets, letters = text_buffers(words.dictionary)
    # One bit stands for each first letter.
    initial_bit = 1 << (letters[offsets[:-1]] % 31).astype(np.int32)[word_codes]
    initials = initial_bit[is_first] | initial_bit[is_surname]
    initials_rows, distinct_initials = columns.distinct_row_tokens(surname_record, initials)
    first_author, is_first_author = np.full(len(names), -1), columns.is_run_start(surname_record)
    first_author[surname_record[is_first_author]] = np.flatnonzero(is_first_author)
    return {
        "first_author": surnames.take(pa.array(first_author, mask=first_author < 0)).cast(TEXT),
        "initials": columns.build_lists(initials_rows, distinct_initials, len(names)).cast(pa.list_(INT)),
        "surnames": columns.build_sorted_sets(surname_record, surnames, len(names)),
        "name_words": columns.build_sorted_sets(record[is_full_word], words.filter(is_full_word), len(names)),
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
    venues, venue_codes = columns.map_distinct(records["venue"], _parse_venue)
    name, words = (pa.array([venue[part] for venue in venues], TEXT).take(venue_codes) for part in (0, 1))
    has_venue, has_preprint_doi = columns.to_mask(name.is_valid()), columns.regex_mask(doi, dois.PREPRINT)
    is_preprint = np.array([is_repository for *_, is_repository in venues], bool)[venue_codes]
    is_preprint |= columns.to_mask(pc.equal(kind, "preprint")) | (has_preprint_doi & ~has_venue)
    # A DOI whose suffix has no digit and no second part is that of a whole journal, or is truncated.
    is_complete, is_unregistered = columns.regex_mask(doi, r"/.*(?:\d|/.)"), columns.regex_mask(doi, dois.UNREGISTERED)
    # A preprint's DOI is not trusted on the record of a published paper.
    has_doi, unversioned = is_complete & ~is_unregistered & (is_preprint | ~has_preprint_doi), dois.strip_version(doi)
    kind = pc.if_else(columns.regex_mask(records["venue"], _THESIS), "thesis", kind)
    has_pages = columns.to_mask(records["first_page"].is_valid())
    is_published = has_venue | has_doi | has_pages | columns.to_mask(pc.not_equal(kind, "other"))
    return {
        "doi": columns.null_unless(has_doi, unversioned),
        "versioned_doi": columns.null_unless(pc.not_equal(doi, unversioned), doi),
        "acm_id": columns.null_unless(is_complete & is_unregistered, doi),
        "series": dois.review_series(doi),
        "kind": pc.if_else(columns.regex_mask(doi, dois.DATASET), "dataset", kind),
        "is_preprint": pa.array(is_preprint, mask=~(is_preprint | is_published)),
        "venue": pa.array(columns.hash_rows(origin, name), mask=~has_venue),
        "venue_name": name,
        "venue_words": words,
    }


def _pipeline_columns(records: pa.RecordBatch, item: Columns) -> Columns:
    """Return the columns that every linker's items need: names for corrections, a label, a sort key and marks.

    The marks are (label, value) pairs that keep apart two records of a source that has no duplicates, such as DBLP.
    """
    source, source_id, year, size = records["source"], records["source_id"], records["year"].cast(TEXT), len(records)
    label = pc.utf8_slice_codeunits(pc.coalesce(records["title"], records["doi"]), 0, 200)
    surnames = pc.binary_join(pc.list_slice(item["surnames"], 0, 3), " ")
    order = columns.slice_ascii(item["title"], 0, 60), year, surnames, records["first_page"]
    curated = np.flatnonzero(columns.to_mask(pc.is_in(source, pa.array(DUPLICATE_FREE_SOURCES))))
    mark_labels = columns.concat_texts(source.take(curated), " lists both, and has no duplicates")
    marks = pa.StructArray.from_arrays([mark_labels, source_id.take(curated)], fields=list(MARK))
    return {
        "members": columns.build_lists(np.arange(size), columns.concat_texts(source, ":", source_id), size),
        "label": columns.concat_texts(label, " (", year.fill_null("no year"), ")"),
        "order": pc.binary_join_element_wise(*order, " ", null_handling="replace", null_replacement="None"),
        "marks": columns.build_lists(curated, marks, size),
    }
