"""Methods for `search-profiling`, which predict a scholar's home pages, title and gender from search results."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import fold


@dataclass
class FirstResult:
    """The trivial baseline, which predicts the first search result, and the commonest title and gender."""

    def fit(self, dataset: Dataset) -> None:
        rows = training_rows(dataset)
        self.commonest = {name: Counter(row[name] for row in rows).most_common(1)[0][0] for name in ("title", "gender")}

    def predict(self, rows: list[Row]) -> list[Row]:
        return [self.commonest | {"homepage": [result["url"] for result in row["results"][:1]]} for row in rows]


@dataclass
class Features(FirstResult):
    """Logistic regression on each result for the home pages, and on the snippets' words for the title and gender."""

    def fit(self, dataset: Dataset) -> None:
        super().fit(dataset)
        rows = dataset.train
        labels = [_strip_url(r["url"]) in map(_strip_url, row["homepage"]) for row in rows for r in row["results"]]
        if len(set(labels)) < 2:
            raise InputError("this method needs search results, some of which are the training scholars' home pages")
        self.page_model = _fit_classifier([features for row in rows for features in _result_features(row)], labels)
        snippets = list(map(_snippet_features, rows))
        varying = (name for name in self.commonest if len({row[name] for row in rows}) > 1)
        self.models = {name: _fit_classifier(snippets, [row[name] for row in rows]) for name in varying}
        self.threshold = best_option(dataset, [0.5, 0.3, 0.15, 0.7], lambda value: self._predict(dataset.valid, value))

    def _predict(self, rows: list[Row], threshold: float) -> list[Row]:
        """Return each scholar's title, gender and home pages: the results with a probability above `threshold`."""
        snippets = list(map(_snippet_features, rows))
        columns = {name: model.predict(snippets).tolist() for name, model in self.models.items()}
        columns["homepage"] = [self._homepages(row, threshold) for row in rows]
        return [self.commonest | {name: values[i] for name, values in columns.items()} for i in range(len(rows))]

    def _homepages(self, row: Row, threshold: float) -> list[str]:
        """Return the URLs of the search results whose probability of being a homepage is above the threshold."""
        probabilities = self.page_model.predict_proba(_result_features(row))[:, 1] if row["results"] else []
        return [result["url"] for result, p in zip(row["results"], probabilities, strict=True) if p > threshold]

    def predict(self, rows: list[Row]) -> list[Row]:
        return self._predict(rows, self.threshold)


def _fit_classifier(features: list[dict[str, float]], labels: list[bool] | list[str]) -> Pipeline:
    """Fit a logistic regression to dictionaries of named features."""
    return make_pipeline(DictVectorizer(), LogisticRegression(max_iter=1_000)).fit(features, labels)


def _strip_url(url: str) -> str:
    """Put a URL in lower case, and remove its scheme, `www.` and final slash."""
    return re.sub(r"^https?://(www\.)?|/$", "", url.strip().lower())


def _result_features(row: Row) -> list[dict[str, float]]:
    """Return each result's features: its words, its overlap with the scholar's name and institution, and its rank."""

    def overlap(words: list[str], text: str) -> float:
        """Return the share of `words` that occur in the normalised text."""
        return sum(word in fold(text) for word in words) / max(1, len(words))

    scholar = {column: fold(row[column]).split() for column in ("name", "org")}
    return [
        {f"url {word}": 1.0 for word in fold(result["url"]).split()}
        | {f"title {word}": 0.5 for word in fold(result["title"]).split()}
        | {f"{column} in {part}": overlap(scholar[column], result[part]) for column in scholar for part in result}
        | {"rank": 1 / (1 + rank), "depth": result["url"].count("/") / 5, "tilde": float("~" in result["url"])}
        for rank, result in enumerate(row["results"])
    ]


def _snippet_features(row: Row) -> dict[str, float]:
    """Return the capped counts of the words and word pairs in all results, and the words of the scholar's name."""
    words = fold(" ".join(f"{result['title']} {result['snippet']}" for result in row["results"])).split()
    counts = Counter([*words, *map(" ".join, pairwise(words))])
    name_words = {f"name {word}": 1.0 for word in fold(row["name"]).split()}
    return {term: min(count, 3) / 3 for term, count in counts.items()} | name_words
