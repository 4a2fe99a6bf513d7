"""What a title says about the paper, apart from its words."""

import re
from operator import ne
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from etl.link.arrays import Array
from etl.link.columns import concat, folded, matches, only, sorted_sets, words_of
from etl.link.text import STOP_WORDS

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
    text = pc.replace_substring_regex(pc.utf8_slice_codeunits(printed.fill_null(""), 0, LONGEST), _LATEX, "")
    text, notice = _without_notices(pc.replace_substring(text, " & ", " and "))
    words, bare = folded(text), pc.replace_substring_regex(text, _ASIDE, "")
    marked = concat(pc.replace_substring_regex(bare, _BREAK, "\0\\1", max_replacements=1), "\0")
    halves = pc.split_pattern(marked, "\0", max_splits=1)
    head, tail = (folded(pc.list_element(halves, half)) for half in (0, 1))
    has_both = pc.and_(pc.not_equal(head, ""), pc.not_equal(tail, ""))
    head, tail = (pc.if_else(has_both, half, "") for half in (head, tail))
    return Titles(words, folded(bare), head, tail, notice, _numbers(text, words), matches(words, f"^(?:{_GENERIC})$"))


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


def telling_words(words: str) -> list[str]:
    return [word for word in words.split() if word not in STOP_WORDS]


def replaces_one_word(first: str, second: str) -> bool:
    """As the papers of a series do. Two wordings of one title seldom differ so neatly."""
    a, b = first.split(), second.split()
    return len(a) == len(b) and sum(map(ne, a, b)) == 1


def own_words(first: str, second: str) -> int:
    """How many of two titles have a word that the other lacks in any spelling: both, for `in mice` and `in rats`."""

    def has_own_word(words: str, other: str) -> bool:
        others, run_on = other.split(), other.replace(" ", "")
        return any(
            (len(word) < 4 or word not in run_on) and all(fuzz.ratio(word, known) < 75 for known in others)
            for word in set(telling_words(words)).difference(others)
        )

    return has_own_word(first, second) + has_own_word(second, first)
