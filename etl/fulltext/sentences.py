"""Splitting scientific prose into sentences, and gathering them into passages."""

import re
from collections.abc import Iterable, Iterator

ABBREVIATIONS = frozenset(
    "al e.g eg i.e ie cf vs viz ca approx resp fig figs eq eqs eqn sec sect ch tab ref refs no nos vol pp suppl "
    "dr prof mr mrs ms st jr inc ltd co corp univ dept sp spp subsp var cv ph.d".split()
)
WORDS_A_PASSAGE = 350
"""About as many as fill 512 tokens."""
_STOP = re.compile(r"""[.?!]["'”’)\]]*\s+(?=["'“‘(\[]?(\w))""")
_LAST_WORD = re.compile(r"[\w.]*\Z")
_INITIALS = re.compile(r"(?:[A-Z]\.)*[A-Z]")


def sentences(paragraph: str) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(paragraph):
        before = _LAST_WORD.search(paragraph, max(start, stop.start() - 20), stop.start())
        word = before[0] if before and stop[0].startswith(". ") else ""
        if not (stop[1].islower() or word.lower() in ABBREVIATIONS or _INITIALS.fullmatch(word)):
            yield paragraph[start : stop.end()].strip()
            start = stop.end()
    if rest := paragraph[start:].strip():
        yield rest


def is_prose(sentence: str) -> bool:
    """What is left of a table or a formula is mostly not letters."""
    return 2 * sum(map(str.isalpha, sentence)) > len(sentence)


def passages(paragraphs: Iterable[str], authors: Iterable[str] = ()) -> Iterator[list[str]]:
    """Runs of sentences, without any that has the full name of one of `authors`, who may have been taken down."""
    names = [name for name in authors if " " in name]
    passage: list[str] = []
    words = 0
    for sentence in filter(is_prose, (one for paragraph in paragraphs for one in sentences(paragraph))):
        if any(name in sentence for name in names):
            continue
        count = sentence.count(" ") + 1
        if passage and words + count > WORDS_A_PASSAGE:
            yield passage
            passage, words = [], 0
        passage.append(sentence)
        words += count
    if passage:
        yield passage
