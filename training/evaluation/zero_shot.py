"""Zero-shot choice of a paper's field, venue or affiliation (Liu et al. 2022, section 4.1)."""

from collections.abc import Iterator, Sequence

import numpy as np

from oag.progress import step
from oag.training.evaluation.metrics import Scores, hit_at_1, mrr
from oag.training.evaluation.models import Contender, tfidf
from oag.training.evaluation.scores import Score
from oag.training.evaluation.sets import Classes
from oag.training.inference.entities import Question
from oag.training.inference.options import KINDS
from oag.training.inference.predictor import Reader, chunks
from oag.training.inference.ranking import decode, down_to
from oag.training.model.papers import Paper

SETTINGS = {"plain": (False, False), "+prompt": (True, False), "+abstract": (False, True), "+both": (True, True)}
PAPERS_AT_ONCE = 100


def zero_shot(kind: str, drawn: Classes, contenders: Sequence[Contender]) -> Iterator[Score]:
    relevant = np.eye(len(drawn.names), dtype=bool)[drawn.answers]
    titles = [Paper.of({"title": one["title"]}) for one in drawn.test]
    whole = [Paper.of({"title": one["title"], "abstract": one["abstract"]}) for one in drawn.test]
    for name, reader, _ in contenders:
        known: dict[tuple[bool, str, int], Scores] = {}  # A paper without an abstract is ranked once.
        for setting, (prompt, has_abstract) in SETTINGS.items():
            papers = whole if has_abstract else titles
            if reader:
                keys = [(prompt, one.text, answer) for one, answer in zip(papers, drawn.answers.tolist(), strict=True)]
                new = [key for key in dict.fromkeys(keys) if key not in known]
                with step(f"{kind} {setting}: {name}"):
                    rows = _decoded(reader, Question(KINDS[kind], prompt), new, drawn.names)
                    known |= dict(zip(new, rows, strict=True))
                scores = np.stack([known[key] for key in keys])
            else:
                vectors = tfidf([*papers, *(Paper(one, {}) for one in drawn.names)])
                scores = (vectors[: len(papers)] @ vectors[len(papers) :].T).toarray()
            yield from _scores(kind, setting, name, scores, relevant)
    for setting in SETTINGS:
        yield from _scores(kind, setting, "chance", np.zeros(relevant.shape), relevant)


def _decoded(
    reader: Reader, question: Question, asked: Sequence[tuple[bool, str, int]], names: Sequence[str]
) -> Iterator[Scores]:
    """Exact down to each paper's answer, which is all that its rank depends on."""
    spelt = list(map(reader.name_tokens, names))
    for some in chunks(asked, PAPERS_AT_ONCE):
        blanks = question.blanks(reader, (Paper(text, {}) for _, text, _ in some), max(map(len, spelt)))
        for row in decode(reader, blanks, spelt, wanted=down_to([answer for _, _, answer in some])):
            yield np.array([one.score if one.tokens else -np.inf for one in row])


def _scores(kind: str, setting: str, name: str, scores: Scores, relevant: np.ndarray) -> Iterator[Score]:
    yield Score(kind, setting, name, "Hit@1", hit_at_1(scores, relevant))
    yield Score(kind, setting, name, "MRR", mrr(scores, relevant))
