"""What a title says about the paper, apart from its words."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import occurrences
from oag.etl.kernels.columns import begins, concat, flat, matches, only, replaced, sorted_sets, words_of
from oag.etl.link.papers.notices import RETRACTED, without_notices
from oag.etl.normalize.text_columns import folded

LONGEST = 600
_NOTES = r"(?i)([^\s\[].{8}.*?)[\s.;,]*(?:\[[^\[\]]*\]?[\s.;,]*|\(retracted article[^()]*\)[\s.]*)+$"
"""A catalogue's notes after the title, such as `[Review] [45 refs]`, `[German]` and `[version 2; peer review: ...]`."""
_NUMBERED_NOTE = r"(?i)\[(?:part|pt|vol|[\d,.\s-]{3,}\]\W*$)"
"""What belongs to the title, as a part's number or a crystal's direction does."""
_ABSTRACT = r"(?i)[(\[](?:meeting |conference )?abstract\b|^abstract [a-z]{0,4}-?\d[\w-]*:"
_GREEK_LETTER = re.compile(r"(?<![\u0370-\u03ff\u1f00-\u1fff])[α-ω](?![\u0370-\u03ff\u1f00-\u1fff])")
_BREAK = r"[:：?!]|\.\s+([A-Z])|\s[-–]+\s|—|--"
_PUNCTUATION = r"[.,;:?!]\s|[()\[\]\"“”]|\s[-–]+\s|—"
_ASIDE = (
    r"(?i)\s[(\[][^()\[\]]*[)\]]|^(?:tutorial|panel|demo(?:nstration)?|poster|invited (?:talk|paper))\s*:"
    r"|(?::|\s[-–]+)\s(?:book review|(?:extended )?abstract|poster|demo|panel|tutorial)[^\pL\pN_]*$"
)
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
_PART = re.compile(
    r"\b(?:part|pt|volume|vol|chapter|phase|type|paper|vitamin|hepatitis) (\w+)|\b(i{2,3}|iv|vi{1,3}|ix|xii?)\b"
)
_LONE_NUMERAL = re.compile(r"\b([IV])\s*(?:[.:,)]|$)")


class Titles(NamedTuple):
    words: pa.Array
    """Folded, and without the opening of a notice."""
    bare: pa.Array
    """Without asides, such as `(Extended Abstract)` and `- Book Review`."""
    head: pa.Array
    """What stands before the first colon or dash, if there is one."""
    tail: pa.Array
    main: pa.Array
    """The longest run of words between marks of punctuation. Whatever ran into a cited title is seldom part of it."""
    notice: pa.Array
    """Set where the record is about another paper, whose title it quotes."""
    numbers: pa.Array
    is_generic: Array
    is_abstract: Array
    """Whether a note says that it is a meeting's abstract."""


def read_titles(printed: pa.Array) -> Titles:
    text = pc.utf8_slice_codeunits(printed.fill_null(""), 0, LONGEST)
    is_marked_up = occurrences(text, b"\\&") > 0
    plain = pc.replace_substring(pc.replace_substring_regex(text.filter(is_marked_up), _LATEX, ""), " & ", " and ")
    text = replaced(text, is_marked_up, plain)
    is_greek = matches(text, "[α-ω]")
    text = replaced(text, is_greek, pa.array(map(_greek_spelt_out, text.filter(is_greek).to_pylist()), pa.string()))
    is_abstract = matches(text, _ABSTRACT)
    text, notice = without_notices(pc.replace_substring_regex(text, RETRACTED, ""))
    has_notes = (occurrences(text, b"[(") > 0) & ~matches(text, _NUMBERED_NOTE)
    text = replaced(text, has_notes, pc.replace_substring_regex(text.filter(has_notes), _NOTES, r"\1"))
    words, may_have_aside = folded(text), occurrences(text, "([:-–".encode()) > 0
    cut = pc.replace_substring_regex(text.filter(may_have_aside), _ASIDE, "")
    bare, (head, tail) = replaced(words, may_have_aside, folded(cut)), _halves(replaced(text, may_have_aside, cut))
    return Titles(
        words,
        bare,
        head,
        tail,
        _longest_part(text, words),
        notice,
        _numbers(text, words),
        is_generic(words),
        is_abstract,
    )


def is_generic(words: pa.Array) -> Array:
    """Whether each folded title only names a kind of item, as `editorial` does."""
    return matches(words, f"^(?:{_GENERIC})$")


def _greek_spelt_out(text: str) -> str:
    """A letter by itself, as in `TNF-α`, is often typed as its name."""
    return _GREEK_LETTER.sub(lambda found: f" {unicodedata.name(found[0]).split()[-1]} ", text)


def _halves(texts: pa.Array) -> list[pa.Array]:
    """What stands before and after the first break, folded. Both are empty unless both have words."""
    breaks = matches(texts, rf"{_BREAK}|\x00")
    marked = concat(pc.replace_substring_regex(texts.filter(breaks), _BREAK, "\0\\1", max_replacements=1), "\0")
    both = pc.split_pattern(marked, "\0", max_splits=1)
    head, tail = (folded(pc.list_element(both, half)) for half in (0, 1))
    has_both = pc.and_(pc.not_equal(head, ""), pc.not_equal(tail, ""))
    return [replaced(pa.repeat("", len(texts)), breaks, pc.if_else(has_both, half, "")) for half in (head, tail)]


def _longest_part(texts: pa.Array, words: pa.Array) -> pa.Array:
    is_divided = matches(texts, _PUNCTUATION)
    rows, parts = flat(pc.split_pattern_regex(texts.filter(is_divided), _PUNCTUATION))
    order = np.lexsort((-pc.binary_length(parts).to_numpy(), rows))
    return replaced(words, is_divided, folded(parts.take(order[begins(rows[order])])))


def _numbers(texts: pa.Array, words: pa.Array) -> pa.Array:
    """The runs of digits in each title, and the numbers of its parts, however they are written."""
    rows, digits = words_of(pc.replace_substring_regex(only(matches(words, r"\d"), words), r"\D+", " "))
    parted = np.flatnonzero(matches(words, _PART.pattern) | matches(texts, _LONE_NUMERAL.pattern))
    parts = [
        (row, NUMERALS.get(part, part))
        for row, text, plain in zip(parted, texts.take(parted).to_pylist(), words.take(parted).to_pylist(), strict=True)
        for part in (*map("".join, _PART.findall(plain)), *map(str.lower, _LONE_NUMERAL.findall(text)))
        if part in NUMERALS or len(part) == 1
    ]
    values = pa.concat_arrays([pc.ascii_ltrim(digits, "0"), pa.array([part for _, part in parts], pa.string())])
    return sorted_sets(np.append(rows, np.array([row for row, _ in parts], int)), values, len(texts))
