"""Compare the title of a reference with that of a paper."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz import fuzz

from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.query.match.notices import only_one_is_notice
from oag.query.match.references import YEAR, Reference

MIN_SIMILARITY = 0.6
MIN_PREFIX_WORDS = 6
"""A reference may give only the start of a title, if that has this many words."""
_SUBTITLE_START = r"[:?!]\s|\s[-–—]+\s|—|\s[(\[]"
_PART_BREAK = r"(?<=[.,;?!)\]])\s+|(?<=[,.])(?=[A-Z][a-z]{2})|[\"“”«»\t|]|\s(?=\(\d{4})|(?<=\.:)\s"
"""Where a title may start or end inside a free-text reference."""
_NUMBER = re.compile(r"\d+|\b(?:i{1,3}|iv|vi{0,3})\b")
_ROMAN = {numeral: str(value) for value, numeral in enumerate("i ii iii iv v vi vii viii".split(), 1)}


class _TitlePair(NamedTuple):
    """A reference's title (`cited`) and a paper's (`actual`), both as lower-case ASCII words, ready to compare."""

    cited: str
    actual: str
    is_shortened: bool
    """Whether one of the two was shortened to fit the other."""

    @property
    def similarity(self) -> float:
        """The edit similarity of the two titles, from 0 to 1, ignoring spaces."""
        return fuzz.ratio(self.cited.replace(" ", ""), self.actual.replace(" ", "")) / 100 if self.cited else 0.0


def title_features(reference: Reference, title: str) -> dict[str, float] | None:
    """Return features for how well the reference's title matches a paper's `title`, or None if they are not alike."""
    best = max(_title_pairs(reference, title), key=lambda pair: pair.similarity - 0.1 * pair.is_shortened)
    if best.similarity < MIN_SIMILARITY:
        return None
    texts = (best.cited, best.actual)
    n_words = min(len(set(text.split()) - STOP_WORDS) for text in texts)  # A long title is stronger evidence.
    n_with_extra = _has_extra_word(best.cited, best.actual) + _has_extra_word(best.actual, best.cited)
    a, b = ({_ROMAN.get(number, number) for number in _NUMBER.findall(text)} for text in texts)
    return {
        "title_words": min(n_words, 5),
        "short_title": n_words < 3,
        "long_title": n_words > 7,
        "title_distance": 10 * (1 - best.similarity),
        "title_cut_short": best.is_shortened,
        "word_added": n_with_extra == 1,
        "word_replaced": n_with_extra == 2,
        "number_in_one_title": a < b or b < a,
        "other_number_in_title": bool(a - b and b - a),
        "other_year_in_title": all(any(map(YEAR.fullmatch, numbers)) for numbers in (a - b, b - a)),
        "one_is_a_notice": only_one_is_notice(reference.text, title),
    }


def _title_pairs(reference: Reference, title: str) -> Iterator[_TitlePair]:
    """Yield pairs of the reference's title and the paper's to compare: in full, and with either subtitle removed.

    If the reference has only the first words of the paper's title, that is a pair too.
    """
    full, main = fold(title), _main_title(title)
    for text in _find_title_spans(reference.text, full, main) if reference.is_free_text else [reference.text]:
        cited = fold(text)
        yield from (_TitlePair(cited, full, False), _TitlePair(cited, main, True))
        yield _TitlePair(_main_title(text), full, True)
        if len(cited.split()) >= MIN_PREFIX_WORDS and full.startswith(cited):
            yield _TitlePair(cited, cited, True)


def _main_title(title: str) -> str:
    """Return a title without its subtitle, as lower-case ASCII words: `BERT: Pre-training` gives `bert`."""
    return fold(re.split(_SUBTITLE_START, title, maxsplit=1)[0])


def _find_title_spans(text: str, full: str, main: str) -> Iterator[str]:
    """Yield the parts of a free-text reference that are most like a paper's title, in `full` and without subtitle."""
    parts = re.split(_PART_BREAK, text)[:80]
    folded = list(map(fold, parts))
    for title in dict.fromkeys((full, main)):
        spans = []
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                spans.append((fuzz.ratio(span := " ".join(folded[start:end]), title), start, end))
                if len(span) > len(title):
                    break
        _, start, end = max(spans)
        yield " ".join(parts[start:end])
    if len(full.split()) > 4 and f" {full} " in f" {fold(text)} " and len(parts) < 3:
        yield full  # The reference has hardly any punctuation, but contains the title word for word.


def _has_extra_word(text: str, other: str) -> bool:
    """Whether the text has a word that the other lacks, allowing for typos and lost spaces. Numbers do not count."""
    others, unspaced = other.split(), other.replace(" ", "")
    extra = {word for word in text.split() if not _NUMBER.fullmatch(word)} - STOP_WORDS - set(others)
    return any(word not in unspaced and all(fuzz.ratio(word, known) < 75 for known in others) for word in extra)
