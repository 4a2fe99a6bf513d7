"""Reading a biography by rule."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.biographies import spans_of

Span = tuple[int, int, str]
_NAME = r"[A-Z]\S*(?: (?:(?:of|for|and|in|the|&) )*[A-Z]\S*)*"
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
"""For Scholar-XL's attributes, on a sentence whose tokens are a space apart."""
MANY = ("awards", "honorary_title", "take_office", "work_record", "research_interests")
"""Of the others, only the first is taken."""


@dataclass
class CommonestSpan:
    """The first place of the commonest marked text."""

    def fit(self, exam: Exam) -> None:
        marked = Counter(
            (tuple(row["tokens"][a:b]), kind) for row in training_rows(exam) for a, b, kind in spans_of(row)
        )
        self.best = [one for one, _ in marked.most_common(1)]

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        def found(tokens: list[str]) -> Iterator[Span]:
            for words, kind in self.best:
                yield from (
                    (at, at + len(words), kind)
                    for at in range(len(tokens))
                    if tuple(tokens[at : at + len(words)]) == words
                )

        return [list(found(row["tokens"]))[:1] for row in rows]


@dataclass
class Rules:
    def fit(self, exam: Exam) -> None:
        self.types = RULES.keys() & {span["type"] for row in training_rows(exam) for span in row["spans"]}

    def predict(self, rows: list[Row]) -> list[list[Span]]:
        found = ({kind: list(_matches(row["tokens"], kind)) for kind in sorted(self.types)} for row in rows)
        return [
            [span for kind, spans in own.items() for span in (spans if kind in MANY else spans[:1])] for own in found
        ]


def _matches(tokens: list[str], kind: str) -> Iterator[Span]:
    ends = [0, *(at + 1 for at, token in enumerate(tokens) if token == "."), len(tokens)]
    for first, last in pairwise(ends):
        starts = {
            at: first + number
            for number, at in enumerate(accumulate((len(one) + 1 for one in tokens[first:last]), initial=0))
        }
        for match in re.finditer(RULES[kind], " ".join(tokens[first:last])):
            if match.start(1) in starts and match.end(1) + 1 in starts and match[1]:
                yield starts[match.start(1)], starts[match.end(1) + 1], kind
