"""Evaluate the zero-shot prediction of a paper's field, venue or affiliation (Liu et al. 2022, section 4.1)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oag.progress import info, step, track
from oag.training.evaluation.datasets import ClassDataset
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score, mean_score
from oag.training.evaluation.task_metrics import Scores, hits_at_1, reciprocal_ranks
from oag.training.inference.entities import DecodingOptions, ranks_by_tokens, score_to_answers
from oag.training.inference.options import KINDS
from oag.training.model.papers import Paper


class Setting(NamedTuple):
    """What the model reads besides the title, and how it decodes."""

    prompt: bool = False
    abstract: bool = False
    length_norm: float = 0.0
    left_to_right: bool = False
    by: str = "auto"


SETTINGS = {
    "plain": Setting(),
    "+prompt": Setting(prompt=True),
    "+abstract": Setting(abstract=True),
    "+both": Setting(prompt=True, abstract=True),
}
ABLATIONS = {
    **{name: setting._replace(by="tokens") for name, setting in SETTINGS.items()},
    **{
        f"{name}, left to right": setting._replace(by="tokens", left_to_right=True)
        for name, setting in SETTINGS.items()
    },
    **{
        f"+abstract, length norm {power:g}": Setting(abstract=True, length_norm=power, by="tokens")
        for power in (0.5, 1.0)
    },
}
"""The settings of Tables 9 and 8 of the OAG-BERT paper."""


def evaluate(
    kind: str, dataset: ClassDataset, models: Sequence[NamedModel], settings: Mapping[str, Setting]
) -> Iterator[Score]:
    """Rank the class names for each test paper without training, and yield each model's Hit@1 and MRR.

    The scores of a random ranking are yielded too.
    """
    answers, relevant = dataset.answers.tolist(), np.eye(len(dataset.names), dtype=bool)[dataset.answers]
    titles = [Paper.from_row({"title": row["title"]}) for row in dataset.test]
    with_abstracts = [Paper.from_row({"title": row["title"], "abstract": row["abstract"]}) for row in dataset.test]
    for name, predictor, _ in models:
        if settings is ABLATIONS and not (predictor and predictor.can_decode(KINDS[kind])):
            info(f"  {name} is left out, since it cannot predict the tokens of {kind}s")
            continue
        cache: dict[tuple[DecodingOptions, str, int], Scores] = {}  # A paper without an abstract is ranked once.
        for label, setting in settings.items():
            papers = with_abstracts if setting.abstract else titles
            if predictor:
                options = DecodingOptions(KINDS[kind], setting.prompt, setting.length_norm, setting.left_to_right)
                if not ranks_by_tokens(predictor, options, setting.by):  # No option applies to vectors.
                    options = DecodingOptions(options.kind)
                keys = [(options, paper.text, answer) for paper, answer in zip(papers, answers, strict=True)]
                new = [key for key in dict.fromkeys(keys) if key not in cache]
                with step(f"{kind} {label}: {name}"):
                    queries = track((Paper(text, {}) for _, text, _ in new), "papers", len(new))
                    rows = score_to_answers(
                        predictor, queries, dataset.names, [key[2] for key in new], options, setting.by
                    )
                    cache |= dict(zip(new, rows, strict=True))
                scores = np.stack([cache[key] for key in keys])
            else:
                vectors = paper_tfidf([*papers, *(Paper(text, {}) for text in dataset.names)])
                scores = (vectors[: len(papers)] @ vectors[len(papers) :].T).toarray()
            yield from _ranking_metrics(kind, label, name, scores, relevant)
    for label in settings:
        chance = _ranking_metrics(kind, label, "chance", np.zeros(relevant.shape), relevant)
        yield from (score._replace(error=None) for score in chance)


def _ranking_metrics(kind: str, setting: str, name: str, scores: Scores, relevant: np.ndarray) -> Iterator[Score]:
    """Yield the Hit@1 and the MRR of one model's [papers, classes] scores."""
    yield mean_score(kind, setting, name, "Hit@1", hits_at_1(scores, relevant))
    yield mean_score(kind, setting, name, "MRR", reciprocal_ranks(scores, relevant))
