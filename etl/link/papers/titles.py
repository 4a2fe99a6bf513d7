"""Parse titles: normalise the text, split it into parts, and recognise notices, numbers and generic titles."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import count_bytes
from oag.etl.link.papers.notices import RETRACTED, strip_notices
from oag.etl.normalize.text_columns import fold_column

MAX_TITLE_LENGTH = 600
_CATALOGUE_NOTES = r"(?i)([^\s\[].{8}.*?)[\s.;,]*(?:\[[^\[\]]*\]?[\s.;,]*|\(retracted article[^()]*\)[\s.]*)+$"
"""A catalogue's notes after the title, such as `[Review] [45 refs]`, `[German]` and `[version 2; peer review: ...]`."""
_NUMBERED_NOTE = r"(?i)\[(?:part|pt|vol|[\d,.\s-]{3,}\]\W*$)"
"""A bracket that belongs to the title, such as `[Part 2]` or the crystal direction `[110]`."""
_ABSTRACT = r"(?i)[(\[](?:meeting |conference )?abstract\b|^abstract [a-z]{0,4}-?\d[\w-]*:"
_GREEK_LETTER = re.compile(r"(?<![\u0370-\u03ff\u1f00-\u1fff])[α-ω](?![\u0370-\u03ff\u1f00-\u1fff])")
_SUBTITLE_BREAK = r"[:：?!]|\.\s+([A-Z])|\s[-–]+\s|—|--"
"""The punctuation before a subtitle. After a full stop, the group captures the subtitle's first letter."""
_PUNCTUATION = r"[.,;:?!]\s|[()\[\]\"“”]|\s[-–]+\s|—"
_ASIDE = (
    r"(?i)\s[(\[][^()\[\]]*[)\]]|^(?:tutorial|panel|demo(?:nstration)?|poster|invited (?:talk|paper))\s*:"
    r"|(?::|\s[-–]+)\s(?:book review|(?:extended )?abstract|poster|demo|panel|tutorial)[^\pL\pN_]*$"
)
"""Words that describe the item and are no part of its title: a bracket, `Poster: ...` or `... - book review`."""
_LATEX = r"\\(?:math|text)[a-z]*|\\(?:emph|rm|it|bf)\b"
_GENERIC = (
    r"(?:guest |general |program |the |a )*(?:editorial(?: board| notes?| comments?)?|preface|foreword|introduction"
    r"|(?:editors?|chairs?|presidents?)(?: in chiefs?)? (?:notes?|introduction|message|corner|comments?|preface)"
    r"|(?:message|letter|note|welcome)s? (?:from|to) the [a-z ]{4,30}|from the editors?(?: in chief)?"
    r"|(?:front|back) (?:matter|cover)|cover|(?:table of )?contents|(?:author |subject )?index|title page|book reviews?"
    r"|(?:list of )?reviewers|acknowledge?ments?|announcements?|news|obituary|in memoriam|abstracts?|discussion|reply"
    r"|conclusions?|errat(?:um|a)|corrigendum|corrections?|committees?|call for papers|untitled|keynote(?: address)?)"
)
NUMERALS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix x xi xii", "one two three four five six seven eight nine ten")
    for number, word in enumerate(words.split(), 1)
}
"""The digits for each small Roman numeral and number word."""
_PART = re.compile(
    r"\b(?:part|pt|volume|vol|chapter|phase|type|paper|vitamin|hepatitis) (\w+)|\b(i{2,3}|iv|vi{1,3}|ix|xii?)\b"
)
"""In a folded title, the word after `part`, `phase` and the like, or a Roman numeral of several letters."""
_LONE_NUMERAL = re.compile(r"\b([IV])\s*(?:[.:,)]|$)")
"""In a raw title, an I or a V that ends a phrase, and so is probably a numeral."""


class Titles(NamedTuple):
    """Parsed titles. Each field has a value for each title, and all text is folded to lower-case ASCII words."""

    words: pa.Array
    """The whole title, without a catalogue's notes or the words that make it a notice."""
    bare: pa.Array
    """The title without asides, such as `(Extended Abstract)` and `- Book Review`."""
    head: pa.Array
    """The text before the first colon or dash. It is empty if there is no subtitle."""
    tail: pa.Array
    """The text after that colon or dash."""
    main: pa.Array
    """The longest run of words between punctuation marks. It seldom includes text that a parser ran into a title."""
    notice: pa.Array
    """The kind of notice, if the record is about another paper whose title it quotes."""
    numbers: pa.Array
    """The sorted list of the numbers in the title."""
    is_generic: Array
    """Whether the title only names a kind of item, as `Editorial` does."""
    is_abstract: Array
    """Whether a note in the title says that the record is a meeting abstract."""


def parse_titles(raw_titles: pa.Array) -> Titles:
    """Parse a column of titles. A null title is treated as empty."""
    # Each costly step is applied only to the titles that a cheap test picks out.
    text = pc.utf8_slice_codeunits(raw_titles.fill_null(""), 0, MAX_TITLE_LENGTH)
    has_markup = count_bytes(text, b"\\&") > 0
    plain = pc.replace_substring(pc.replace_substring_regex(text.filter(has_markup), _LATEX, ""), " & ", " and ")
    text = columns.replace_at(text, has_markup, plain)
    has_greek = columns.regex_mask(text, "[α-ω]")
    spelt_out = pa.array(map(_spell_out_greek, text.filter(has_greek).to_pylist()), pa.string())
    text = columns.replace_at(text, has_greek, spelt_out)

    is_abstract = columns.regex_mask(text, _ABSTRACT)
    text, notice = strip_notices(pc.replace_substring_regex(text, RETRACTED, ""))
    has_notes = (count_bytes(text, b"[(") > 0) & ~columns.regex_mask(text, _NUMBERED_NOTE)
    without_notes = pc.replace_substring_regex(text.filter(has_notes), _CATALOGUE_NOTES, r"\1")
    text = columns.replace_at(text, has_notes, without_notes)

    words, may_have_aside = fold_column(text), count_bytes(text, "([:-–".encode()) > 0
    without_asides = pc.replace_substring_regex(text.filter(may_have_aside), _ASIDE, "")
    bare = columns.replace_at(words, may_have_aside, fold_column(without_asides))
    head, tail = _split_subtitle(columns.replace_at(text, may_have_aside, without_asides))
    main, numbers = _longest_phrase(text, words), _extract_numbers(text, words)
    return Titles(words, bare, head, tail, main, notice, numbers, is_generic_title(words), is_abstract)


def is_generic_title(words: pa.Array) -> Array:
    """Return whether each folded title only names a kind of item, as `editorial` does."""
    return columns.regex_mask(words, f"^(?:{_GENERIC})$")


def _spell_out_greek(text: str) -> str:
    """Replace each lone Greek letter by its name, because `TNF-α` is often typed as `TNF-alpha`."""
    return _GREEK_LETTER.sub(lambda match: f" {unicodedata.name(match[0]).split()[-1]} ", text)


def _split_subtitle(texts: pa.Array) -> list[pa.Array]:
    """Split each title at its first colon or similar break, into [main titles, subtitles], both folded.

    Both parts are empty unless both have words.
    """
    has_break = columns.regex_mask(texts, rf"{_SUBTITLE_BREAK}|\x00")
    # Replace the first break by a NUL, and append another, so that the split always gives two halves.
    marked = pc.replace_substring_regex(texts.filter(has_break), _SUBTITLE_BREAK, "\0\\1", max_replacements=1)
    halves = pc.split_pattern(columns.concat_texts(marked, "\0"), "\0", max_splits=1)
    head, tail = (fold_column(pc.list_element(halves, half)) for half in (0, 1))
    has_both = pc.and_(pc.not_equal(head, ""), pc.not_equal(tail, ""))
    empty = pa.repeat("", len(texts))
    return [columns.replace_at(empty, has_break, pc.if_else(has_both, half, "")) for half in (head, tail)]


def _longest_phrase(texts: pa.Array, words: pa.Array) -> pa.Array:
    """Return each text's longest run between punctuation marks, folded. `words` are the whole texts, folded."""
    has_punctuation = columns.regex_mask(texts, _PUNCTUATION)
    rows, phrases = columns.flatten_lists(pc.split_pattern_regex(texts.filter(has_punctuation), _PUNCTUATION))
    order = np.lexsort((-pc.binary_length(phrases).to_numpy(), rows))
    longest = phrases.take(order[columns.is_run_start(rows[order])])
    return columns.replace_at(words, has_punctuation, fold_column(longest))


def _extract_numbers(texts: pa.Array, words: pa.Array) -> pa.Array:
    """Return each title's runs of digits and part numbers, so that `Part II` and `Part two` both give `2`."""
    with_digits = columns.null_unless(columns.regex_mask(words, r"\d"), words)
    digit_rows, digits = columns.flatten_words(pc.replace_substring_regex(with_digits, r"\D+", " "))
    rows = np.flatnonzero(columns.regex_mask(words, _PART.pattern) | columns.regex_mask(texts, _LONE_NUMERAL.pattern))
    parts = [
        (row, NUMERALS.get(part, part))
        for row, text, plain in zip(rows, texts.take(rows).to_pylist(), words.take(rows).to_pylist(), strict=True)
        for part in (*map("".join, _PART.findall(plain)), *map(str.lower, _LONE_NUMERAL.findall(text)))
        if part in NUMERALS or len(part) == 1
    ]
    values = pa.concat_arrays([pc.ascii_ltrim(digits, "0"), pa.array([part for _, part in parts], pa.string())])
    part_rows = np.array([row for row, _ in parts], int)
    return columns.build_sorted_sets(np.append(digit_rows, part_rows), values, len(texts))
