"""Split scientific prose into sentences, and group the sentences into passages for training."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

ABBREVIATIONS = frozenset(
    "al e.g eg i.e ie cf vs viz ca approx resp fig figs eq eqs eqn sec sect ch tab ref refs no nos vol pp suppl "
    "dr prof mr mrs ms st jr inc ltd co corp univ dept sp spp subsp var cv ph.d".split()
)
WORDS_PER_PASSAGE = 350
"""About as many words as fill 512 tokens."""
_SENTENCE_END = re.compile(r"""[.?!]["'”’)\]]*\s+(?=["'“‘(\[]?(\w))""")
"""A possible end of a sentence. Group 1 is the first character of the next word."""
_LAST_WORD = re.compile(r"[\w.]*\Z")
_INITIALS = re.compile(r"(?:[A-Z]\.)*[A-Z]")


def split_sentences(paragraph: str) -> Iterator[str]:
    """Yield a paragraph's sentences. None ends after an abbreviation or an initial, or before a lower-case word."""
    start = 0
    for stop in _SENTENCE_END.finditer(paragraph):
        last_word = _LAST_WORD.search(paragraph, max(start, stop.start() - 20), stop.start())
        word = last_word[0] if last_word and stop[0].startswith(". ") else ""
        if not (stop[1].islower() or word.lower() in ABBREVIATIONS or _INITIALS.fullmatch(word)):
            yield paragraph[start : stop.end()].strip()
            start = stop.end()
    if rest := paragraph[start:].strip():
        yield rest


def is_prose(sentence: str) -> bool:
    """Return whether a sentence is mostly letters, unlike the remains of a table or a formula."""
    return 2 * sum(map(str.isalpha, sentence)) > len(sentence)


def split_passages(paragraphs: Iterable[str], authors: Iterable[str] = ()) -> Iterator[list[str]]:
    """Yield passages: lists of consecutive sentences, with about `WORDS_PER_PASSAGE` words at most.

    A sentence that contains the full name of one of the `authors` is left out, since a takedown may cover that person.
    """
    names = [name for name in authors if " " in name]
    passage: list[str] = []
    words = 0
    for sentence in filter(is_prose, chain.from_iterable(map(split_sentences, paragraphs))):
        if any(name in sentence for name in names):
            continue
        count = sentence.count(" ") + 1
        if passage and words + count > WORDS_PER_PASSAGE:
            yield passage
            passage, words = [], 0
        passage.append(sentence)
        words += count
    if passage:
        yield passage
