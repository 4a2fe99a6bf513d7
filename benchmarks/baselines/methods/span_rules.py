"""Rule-based methods for `profiling`, which find the spans of a biography without a neural network."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from oag.benchmarks.baselines.dataset import Dataset, training_rows
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.biographies import Span, true_spans

_NAME = r"[A-Z]\S*(?: (?:(?:of|for|and|in|the|&) )*[A-Z]\S*)*"  # Capitalised words, as in "University of Utah".
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\S*"
_RANK = "(?:Associate|Assistant|Adjunct|Research|Distinguished|Full|Senior|Emeritus)"
RULES = {
    "gender": r"\b(?i:(he|she|his|her))\b",
    "birthday": rf"\b[Bb]orn .{{0,60}}?((?:\d\d? )?(?:{_MONTH} (?:\d\d? , )?)?\d{{4}})",
    "birth_place": rf"\b[Bb]orn .{{0,30}}?in ((?!{_MONTH}){_NAME}(?: , {_NAME})?)",
    "title": rf"\b((?:{_RANK} )*(?:[Pp]rofessor|Lecturer))\b(?! [A-Z])",
    "work_for": rf"\bis .{{0,120}}? at ((?:the )?{_NAME})",
    "highest_education": r"\b(Ph\. ?D\.?|PhD|D\.Phil\.?|M\.D\.|Sc\.D\.)(?= )",
    "education": r"^(.* (?:received|earned|obtained|holds|completed) .*(?:Ph\. ?D|PhD|degree|B\.S|M\.S|B\.A).*)$",
    "research_interests": r"\b(?:interests? (?:include|(?:are|is|lie)(?: in)?)|focuse[sd] on) (.*?)(?: \.)?$",
    "awards": rf"\b((?:the )?(?:\d{{4}} )?{_NAME} (?:Award|Prize|Medal))",
    "honorary_title": rf"\b([Ff]ellow of (?:the )?{_NAME})",
    "take_office": rf"\b((?:[Mm]ember|[Pp]resident|(?:Associate )?[Ee]ditor|[Cc]hair|[Dd]irector) of (?:the )?{_NAME})",
    "work_record": r"^(.* (?:joined|joining|worked) .*\d{4}.*)$",
}
"""For each of Scholar-XL's attributes, a pattern that captures a span in a sentence of space-separated tokens."""
REPEATABLE_TYPES = ("awards", "honorary_title", "take_office", "work_record", "research_interests")
"""The attributes of which every match is predicted. Of the others, only the first match is."""


@dataclass
class CommonestSpan:
    """The trivial baseline, which marks the first occurrence of the text that is most often marked in training."""

    def fit(self, dataset: Dataset) -> None:
        rows = training_rows(dataset)
        counts = Counter((tuple(row["tokens"][a:b]), span_type) for row in rows for a, b, span_type in true_spans(row))
        self.commonest = [phrase for phrase, _ in counts.most_common(1)]

    def _occurrences(self, tokens: list[str]) -> Iterator[Span]:
        """Yield (start, end, type) for each place where the commonest labelled phrase of training occurs."""
        for words, span_type in self.commonest:
            for start in range(len(tokens)):
                if tuple(tokens[start : start + len(words)]) == words:
                    yield start, start + len(words), span_type

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        return [list(self._occurrences(row["tokens"]))[:1] for row in rows]


@dataclass
class Rules:
    """Applies the `RULES` of the attributes that occur in the training split."""

    def fit(self, dataset: Dataset) -> None:
        self.types = sorted(RULES.keys() & {span["type"] for row in training_rows(dataset) for span in row["spans"]})

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        return [[span for span_type in self.types for span in _apply_rule(row["tokens"], span_type)] for row in rows]


def _apply_rule(tokens: list[str], span_type: str) -> list[Span]:
    """Return the (start, end, type) spans that the regular expression for one attribute finds in a biography.

    Each sentence is searched separately, and a match must consist of whole tokens.
    """
    spans, bounds = [], [0, *(i + 1 for i, token in enumerate(tokens) if token == "."), len(tokens)]
    for first, last in pairwise(bounds):
        offsets = accumulate((len(token) + 1 for token in tokens[first:last]), initial=0)
        token_at = {offset: i for i, offset in enumerate(offsets, first)}
        for match in re.finditer(RULES[span_type], " ".join(tokens[first:last])):
            if match.start(1) in token_at and match.end(1) + 1 in token_at and match[1]:
                spans.append((token_at[match.start(1)], token_at[match.end(1) + 1], span_type))
    return spans if span_type in REPEATABLE_TYPES else spans[:1]
