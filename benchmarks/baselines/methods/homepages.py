"""Profiling from search results."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import fold


@dataclass
class FirstResult:
    """With the commonest title and gender."""

    def fit(self, exam: Exam) -> None:
        counts = {name: Counter(row[name] for row in training_rows(exam)) for name in ("title", "gender")}
        self.usual = {name: own.most_common(1)[0][0] for name, own in counts.items()}

    def predict(self, rows: list[Row]) -> list[Row]:
        return [self.usual | {"homepage": [one["url"] for one in row["results"][:1]]} for row in rows]


@dataclass
class Features(FirstResult):
    """Logistic regression: on each result for the home page, and on the snippets' words for the title and gender."""

    def fit(self, exam: Exam) -> None:
        super().fit(exam)
        rows = exam.train
        labels = [_bare(one["url"]) in map(_bare, row["homepage"]) for row in rows for one in row["results"]]
        if len(set(labels)) < 2:
            raise InputError("this method needs search results, some of which are the training scholars' home pages")
        self.pages = _fitted([one for row in rows for one in _of_results(row)], labels)
        varied = (name for name in self.usual if len({row[name] for row in rows}) > 1)
        self.others = {name: _fitted(list(map(_of_snippets, rows)), [row[name] for row in rows]) for name in varied}
        self.least = chosen(exam, [0.5, 0.3, 0.15, 0.7], lambda least: self._portraits(exam.valid, least))

    def _portraits(self, rows: list[Row], least: float) -> list[Row]:
        found = {name: model.predict(list(map(_of_snippets, rows))).tolist() for name, model in self.others.items()}

        def pages(row: Row) -> list[str]:
            chances = self.pages.predict_proba(_of_results(row))[:, 1] if row["results"] else []
            return [one["url"] for one, chance in zip(row["results"], chances, strict=True) if chance > least]

        return [
            self.usual | {name: own[at] for name, own in found.items()} | {"homepage": pages(row)}
            for at, row in enumerate(rows)
        ]

    def predict(self, rows: list[Row]) -> list[Row]:
        return self._portraits(rows, self.least)


def _fitted(features: list[dict[str, float]], labels: list[bool] | list[str]) -> Pipeline:
    return make_pipeline(DictVectorizer(), LogisticRegression(max_iter=1_000)).fit(features, labels)


def _bare(url: str) -> str:
    return re.sub(r"^https?://(www\.)?|/$", "", url.strip().lower())


def _of_results(row: Row) -> list[dict[str, float]]:
    def share(words: list[str], text: str) -> float:
        return sum(word in fold(text) for word in words) / max(1, len(words))

    name, org = (fold(row[column]).split() for column in ("name", "org"))
    return [
        {f"url {word}": 1.0 for word in fold(one["url"]).split()}
        | {f"title {word}": 0.5 for word in fold(one["title"]).split()}
        | {
            f"{what} in {part}": share(words, one[part])
            for what, words in (("name", name), ("org", org))
            for part in one
        }
        | {"rank": 1 / (1 + rank), "depth": one["url"].count("/") / 5, "tilde": float("~" in one["url"])}
        for rank, one in enumerate(row["results"])
    ]


def _of_snippets(row: Row) -> dict[str, float]:
    words = fold(" ".join(f"{one['title']} {one['snippet']}" for one in row["results"])).split()
    counts = Counter([*words, *map(" ".join, pairwise(words))])
    return {word: min(count, 3) / 3 for word, count in counts.items()} | {
        f"name {word}": 1.0 for word in fold(row["name"]).split()
    }
