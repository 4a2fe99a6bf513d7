"""Evaluate the zero-shot prediction of a paper's field, venue or affiliation (Liu et al. 2022, section 4.1)."""

from collections.abc import Iterator, Sequence

import numpy as np

from oag.progress import step, track
from oag.training.evaluation.datasets import ClassDataset
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score
from oag.training.evaluation.task_metrics import Scores, hit_at_1, mrr
from oag.training.inference.entities import DecodingOptions
from oag.training.inference.options import KINDS
from oag.training.inference.predictor import Predictor, chunks
from oag.training.inference.ranking import decode, select_to_answer
from oag.training.model.papers import Paper

SETTINGS = {"plain": (False, False), "+prompt": (True, False), "+abstract": (False, True), "+both": (True, True)}
"""Whether each setting uses a prompt, and whether it uses the abstract."""
PAPERS_PER_CHUNK = 100


def evaluate(kind: str, dataset: ClassDataset, models: Sequence[NamedModel]) -> Iterator[Score]:
    """Rank the class names for each test paper without training, and yield each model's Hit@1 and MRR.

    Each model runs with and without a prompt and the abstract. The scores of a random ranking are yielded too.
    """
    answers, relevant = dataset.answers.tolist(), np.eye(len(dataset.names), dtype=bool)[dataset.answers]
    titles = [Paper.from_row({"title": row["title"]}) for row in dataset.test]
    with_abstracts = [Paper.from_row({"title": row["title"], "abstract": row["abstract"]}) for row in dataset.test]
    for name, predictor, _ in models:
        cache: dict[tuple[bool, str, int], Scores] = {}  # A paper without an abstract is ranked once.
        for setting, (prompt, has_abstract) in SETTINGS.items():
            papers = with_abstracts if has_abstract else titles
            if predictor:
                keys = [(prompt, paper.text, answer) for paper, answer in zip(papers, answers, strict=True)]
                uncached = [key for key in dict.fromkeys(keys) if key not in cache]
                with step(f"{kind} {setting}: {name}"):
                    rows = _score_names(predictor, DecodingOptions(KINDS[kind], prompt), uncached, dataset.names)
                    cache |= dict(zip(uncached, rows, strict=True))
                scores = np.stack([cache[key] for key in keys])
            else:
                vectors = paper_tfidf([*papers, *(Paper(label, {}) for label in dataset.names)])
                scores = (vectors[: len(papers)] @ vectors[len(papers) :].T).toarray()
            yield from _ranking_metrics(kind, setting, name, scores, relevant)
    for setting in SETTINGS:
        yield from _ranking_metrics(kind, setting, "chance", np.zeros(relevant.shape), relevant)


def _score_names(
    predictor: Predictor, options: DecodingOptions, queries: Sequence[tuple[bool, str, int]], names: Sequence[str]
) -> Iterator[Scores]:
    """Yield the scores of the class `names` for each query, which is (has a prompt, text, index of the answer).

    Only the scores at or above the answer's are exact, since its rank depends on no others.
    """
    tokenized = list(map(predictor.name_tokens, names))
    for chunk in chunks(track(queries, "papers", len(queries)), PAPERS_PER_CHUNK):
        blanks = options.blanks(predictor, (Paper(text, {}) for _, text, _ in chunk), max(map(len, tokenized)))
        for row in decode(predictor, blanks, tokenized, select=select_to_answer([answer for _, _, answer in chunk])):
            yield np.array([decoding.score if decoding.tokens else -np.inf for decoding in row])


def _ranking_metrics(kind: str, setting: str, name: str, scores: Scores, relevant: np.ndarray) -> Iterator[Score]:
    """Yield the Hit@1 and the MRR of one model's [papers, classes] scores."""
    yield Score(kind, setting, name, "Hit@1", hit_at_1(scores, relevant))
    yield Score(kind, setting, name, "MRR", mrr(scores, relevant))
