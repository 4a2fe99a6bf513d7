"""Compare a new model with its baselines on validation papers, to decide whether it is worth using.

The tasks are what users do with a title: find a related paper, and rank venues, fields and affiliations. Each is scored
by the mean reciprocal rank (MRR) of the right answer.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.progress import step
from oag.training.data.shards import Row, RowStream, paper_stream
from oag.training.evaluation.scores import standard_error
from oag.training.evaluation.task_metrics import Scores, reciprocal_ranks
from oag.training.inference.entities import DecodingOptions, score_to_answers
from oag.training.inference.predictor import Predictor
from oag.training.model.papers import EntityType, Paper
from oag.training.pretrain.objectives import PAIR_KEYS

NEW, CURRENT, START, TFIDF = "the new model", "the current model", "the starting encoder", "TF-IDF"
RANKED_KINDS = (EntityType.VENUE, EntityType.FIELD, EntityType.AFFILIATION)
MAX_PAIRS, MAX_RANKED_PAPERS, MIN_PAPERS = 2000, 600, 20
"""The most validation papers for retrieval and for ranking, and the fewest with which a task is run at all."""
MAX_CLASSES = 30
TRAINING_PAPERS = {TFIDF: 30_000, START: 6_000}
"""The most papers from which each baseline learns to rank entities."""
MAX_STANDARD_ERRORS = 2
"""A model loses a task if it is behind by more than this many standard errors of the paired difference."""
Embed = Callable[[Sequence[str]], Any]
"""A function from titles to a dense or sparse matrix of unit rows."""


def compare(
    shards: Location, pairs: Location, new: Predictor, current: Predictor | None, start: Predictor | None
) -> list[Json]:
    """Score the models, and return one record for each task that has enough validation papers.

    A record has the `task`, the number of `papers`, the `mrr` of each model, and the models that the new one `lost_to`.
    `pairs` is the folder of validation papers with their related papers.
    """
    train = list(paper_stream(shards, "train", 0).sample(max(TRAINING_PAPERS.values())))
    valid = list(paper_stream(shards, "valid", 0).sample(max(TRAINING_PAPERS.values())))
    models = {NEW: new, **({CURRENT: current} if current else {})}
    baselines = {**({START: _embedder(start)} if start else {}), TFIDF: _fit_tfidf(_titles(train))}
    tasks = {}
    if len(rows := _distinct_pairs(pairs)) >= MIN_PAPERS:
        with step("comparing the model with its baselines at finding related papers"):
            embedders = {name: _embedder(model) for name, model in models.items()} | baselines
            tasks["related papers"] = {name: _retrieve(embed, rows) for name, embed in embedders.items()}
    for kind in RANKED_KINDS:
        if ranks := dict(_rank_entities(kind, train, valid, models, baselines)):
            tasks[f"{kind.name.lower()}s"] = ranks
    return [judge(task, ranks) for task, ranks in tasks.items()]


def judge(task: str, ranks: Mapping[str, Scores]) -> Json:
    """Summarise one task from each model's reciprocal rank for each paper."""
    gaps = {name: values - ranks[NEW] for name, values in ranks.items()}
    winners = [name for name, gap in gaps.items() if gap.mean() > MAX_STANDARD_ERRORS * standard_error(gap) + 1e-9]
    means = {name: round(float(values.mean()), 4) for name, values in ranks.items()}
    return {"task": task, "papers": len(ranks[NEW]), "mrr": means, "lost_to": winners}


def _titles(rows: Sequence[Row]) -> list[str]:
    return [row["title"] or "" for row in rows]


def _embedder(predictor: Predictor) -> Embed:
    return lambda titles: normalize(predictor.embed(Paper(title, {}) for title in titles))


def _fit_tfidf(titles: Sequence[str]) -> Embed:
    """Fit TF-IDF weights to the titles. A placeholder word keeps the vocabulary from being empty."""
    vectorizer = TfidfVectorizer(strip_accents="unicode", stop_words="english", sublinear_tf=True)
    return vectorizer.fit([*titles, "placeholder"]).transform


def _distinct_pairs(folder: Location) -> list[Row]:
    """Return pairs of a validation paper and a related paper, with no validation paper twice."""
    rows = RowStream(folder, PAIR_KEYS, 0).sample(MAX_PAIRS)
    return list({row["paper"]["title"]: row for row in rows}.values())


def _retrieve(embed: Embed, pairs: Sequence[Row]) -> Scores:
    """Rank all the related papers for each validation paper, and return the reciprocal rank of its own."""
    numbers: dict[str, int] = {}
    answers = [numbers.setdefault(title, len(numbers)) for title in _titles([row["partner"] for row in pairs])]
    cosines = embed(_titles([row["paper"] for row in pairs])) @ embed(list(numbers)).T
    cosines = cosines if isinstance(cosines, np.ndarray) else cosines.toarray()
    return reciprocal_ranks(cosines, np.eye(len(numbers), dtype=bool)[answers])


def _rank_entities(
    kind: EntityType,
    train: Sequence[Row],
    valid: Sequence[Row],
    models: Mapping[str, Predictor],
    baselines: Mapping[str, Embed],
) -> Iterator[tuple[str, Scores]]:
    """Rank the commonest names of a kind for validation papers, and yield each model's reciprocal ranks.

    A model ranks as `oag model rank` does. A baseline gets a classifier that is fitted to training papers, since
    comparing a title with a name such as "ICRA" would make it look worse than it is.
    """
    counts = Counter(name for row in train for name in Paper.from_row(row).entities[kind])
    names = [name for name, _ in counts.most_common(MAX_CLASSES)]
    titles, answers = _labelled(valid, kind, names, MAX_RANKED_PAPERS)
    if len(names) < 2 or len(titles) < MIN_PAPERS:
        return
    relevant = np.eye(len(names), dtype=bool)[answers]
    with step(f"comparing the model with its baselines at ranking {kind.name.lower()}s"):
        for name, model in models.items():
            rows = score_to_answers(
                model, [Paper(title, {}) for title in titles], names, answers, DecodingOptions(kind)
            )
            yield name, reciprocal_ranks(np.stack(list(rows)), relevant)
        for name, embed in baselines.items():
            examples, labels = _labelled(train, kind, names, TRAINING_PAPERS[name])
            scores = np.zeros(relevant.shape)
            if len(set(labels)) > 1:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    classifier = LogisticRegression(C=3, class_weight="balanced").fit(embed(examples), labels)
                scores[:, classifier.classes_] = classifier.predict_proba(embed(titles))
            yield name, reciprocal_ranks(scores, relevant)


def _labelled(rows: Sequence[Row], kind: EntityType, names: list[str], limit: int) -> tuple[list[str], list[int]]:
    """Return the titles of papers that have one of the names, and the index of each one's first such name.

    Each name gets up to an equal share of `limit` papers, so that always answering with the commonest does not pay.
    """
    titles, labels, counts = list[str](), list[int](), Counter[str]()
    for row in rows:
        own = [name for name in Paper.from_row(row).entities[kind] if name in names]
        if own and counts[own[0]] < limit // len(names):
            counts[own[0]] += 1
            titles.append(row["title"] or "")
            labels.append(names.index(own[0]))
    return titles, labels
