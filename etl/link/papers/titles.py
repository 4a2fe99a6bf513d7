"""What a title says about the paper, apart from its words."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl.link.arrays import Array
from etl.link.buffers import occurrences
from etl.link.columns import concat, folded, matches, only, replaced, sorted_sets, words_of

LONGEST = 600
ERRATUM, COMMENT, REPLY, SUPPLEMENT = "erratum", "comment", "reply", "supplement"
_ERRATUM = r"(?:errat(?:um|a)|corrigend(?:um|a)|addendum|retraction(?: note| notice)?|notice of retraction)"
_CORRECTION = r"(?:(?:author|publisher)'?s? )?corrections?"
_NOTICES = {
    ERRATUM: re.compile(
        rf"^\W*(?:{_ERRATUM}(?: (?:to|for|on|of))?\b|{_CORRECTION}(?: ?:| to\b| for(?= ?[:\"“‘'])))\W*"
        rf"|\W+{_ERRATUM}\W*$|\s*[:(\[-]\s*{_CORRECTION}\W*$|\s*\(vol\.? \d+, pg .*\)$",
        re.IGNORECASE,
    ),
    REPLY: re.compile(r"^\W*(?:authors?'?s?'? )?(?:reply|response|rejoinder) to\b(?: comments? on)?\W*", re.IGNORECASE),
    COMMENT: re.compile(r"(?i)^\W*(?:(?:a )?(?:comments?|commentary|remarks?) on\b|re:|discussion of ?[:\"“])\W*"),
    SUPPLEMENT: re.compile(r"^\W*supplementa(?:l|ry)(?: materials?| information)?(?: to| for|:)\W*", re.IGNORECASE),
}  # fmt: skip
_MAYBE_NOTICE = r"(?i)errat|endum|enda|retract|correction|\(vol|repl|respon|rejoin|comment|remark|re:|discuss|supplem"
_BREAK = r"[:：?!]|\.\s+([A-Z])|\s[-–]+\s|—|--"
_ASIDE = (
    r"(?i)\s[(\[][^()\[\]]*[)\]]"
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
_NUMERALS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix x xi xii", "one two three four five six seven eight nine ten")
    for number, word in enumerate(words.split(), 1)
}
_PART = re.compile(r"\b(?:part|pt|volume|vol|chapter|phase|type|paper) (\w+)|\b(i{2,3}|iv|vi{1,3}|ix|xii?)\b")
_LONE_NUMERAL = re.compile(r"\b([IV])\s*(?:[.:,)]|$)")


class Titles(NamedTuple):
    words: pa.Array
    """Folded, and without the opening of a notice."""
    bare: pa.Array
    """Without asides, such as `(Extended Abstract)` and `- Book Review`."""
    head: pa.Array
    """What stands before the first colon or dash, if there is one."""
    tail: pa.Array
    notice: pa.Array
    """Set where the record is about another paper, whose title it quotes."""
    numbers: pa.Array
    is_generic: Array


def read_titles(printed: pa.Array) -> Titles:
    text = pc.utf8_slice_codeunits(printed.fill_null(""), 0, LONGEST)
    is_marked_up = occurrences(text, b"\\&") > 0
    plain = pc.replace_substring(pc.replace_substring_regex(text.filter(is_marked_up), _LATEX, ""), " & ", " and ")
    text, notice = _without_notices(replaced(text, is_marked_up, plain))
    words, may_have_aside = folded(text), occurrences(text, "([:-–".encode()) > 0
    cut = pc.replace_substring_regex(text.filter(may_have_aside), _ASIDE, "")
    bare, (head, tail) = replaced(words, may_have_aside, folded(cut)), _halves(replaced(text, may_have_aside, cut))
    return Titles(words, bare, head, tail, notice, _numbers(text, words), matches(words, f"^(?:{_GENERIC})$"))


def _halves(texts: pa.Array) -> list[pa.Array]:
    """What stands before and after the first break, folded. Both are empty unless both have words."""
    breaks = matches(texts, rf"{_BREAK}|\x00")
    marked = concat(pc.replace_substring_regex(texts.filter(breaks), _BREAK, "\0\\1", max_replacements=1), "\0")
    both = pc.split_pattern(marked, "\0", max_splits=1)
    head, tail = (folded(pc.list_element(both, half)) for half in (0, 1))
    has_both = pc.and_(pc.not_equal(head, ""), pc.not_equal(tail, ""))
    return [replaced(pa.repeat("", len(texts)), breaks, pc.if_else(has_both, half, "")) for half in (head, tail)]


def _without_notices(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    def read(text: str) -> tuple[str, str | None]:
        for kind, pattern in _NOTICES.items():
            if (found := pattern.search(text)) and (rest := text[: found.start()] + text[found.end() :]):
                return rest, kind
        return text, None

    suspect = matches(texts, _MAYBE_NOTICE)
    found = list(map(read, texts.filter(suspect).to_pylist()))
    rests, kinds = (pa.array([one[part] for one in found], pa.string()) for part in (0, 1))
    no_notices = pa.nulls(len(texts), pa.string())
    return pc.replace_with_mask(texts, suspect, rests), pc.replace_with_mask(no_notices, suspect, kinds)


def _numbers(texts: pa.Array, words: pa.Array) -> pa.Array:
    """The runs of digits in each title, and the numbers of its parts, however they are written."""
    rows, digits = words_of(pc.replace_substring_regex(only(matches(words, r"\d"), words), r"\D+", " "))
    parted = np.flatnonzero(matches(words, _PART.pattern) | matches(texts, _LONE_NUMERAL.pattern))
    parts = [
        (row, _NUMERALS.get(part, part))
        for row, text, plain in zip(parted, texts.take(parted).to_pylist(), words.take(parted).to_pylist(), strict=True)
        for part in (*map("".join, _PART.findall(plain)), *map(str.lower, _LONE_NUMERAL.findall(text)))
        if part in _NUMERALS or len(part) == 1
    ]
    values = pa.concat_arrays([pc.ascii_ltrim(digits, "0"), pa.array([part for _, part in parts], pa.string())])
    return sorted_sets(np.append(rows, np.array([row for row, _ in parts], int)), values, len(texts))
