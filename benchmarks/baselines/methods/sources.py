"""Methods for `source-tracing`, which score each of a paper's references as a source of its ideas."""

import re
from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from rapidfuzz import fuzz
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from oag.benchmarks.baselines.arrays import paired_dot, standardise
from oag.benchmarks.baselines.dataset import Dataset, training_rows
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER, char_ngrams, reduce_dimensions, stemmed_words, tf_idf
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import fold
from oag.metrics import Array

SIGNAL_WORDS = re.compile(
    r"(?i)\b(?:inspired|motivated|based on|buil[dt]s? (?:up)?on|follow(?:ing|s)?|extend\w*|adapt\w*|adopt\w*|"
    r"similar to|closest|most related|improv\w+ (?:up)?on)\b"
)
NEGATIVES_PER_SOURCE = 4


def _split_by_paper(rows: list[Row], scores: Array) -> list[Array]:
    """Split the scores of all the rows' references into one array for each row."""
    return np.split(np.asarray(scores, float), np.cumsum([len(row["references"]) for row in rows])[:-1])


def _training_labels(dataset: Dataset) -> list[bool]:
    """Return, as one flat list, whether each reference of each training paper is one that inspired the paper."""
    labels = [i in row["sources"] for row in training_rows(dataset) for i in range(len(row["references"]))]
    if len(set(labels)) < 2:
        raise InputError("no training paper has a source among other references, so there is nothing to learn")
    return labels


def _count_signal_words(reference: Row) -> int:
    """Count the phrases such as "inspired by" and "based on" in the text around a reference's citations."""
    return sum(len(SIGNAL_WORDS.findall(context)) for context in reference["contexts"])


@dataclass
class Constant:
    """The trivial baseline, which gives every reference the same score."""

    def predict(self, rows: list[Row]) -> list[list[float]]:
        return [[0.0] * len(row["references"]) for row in rows]


@dataclass
class SignalWords:
    """Scores a reference by how often words such as "inspired by" occur near its citations."""

    def predict(self, rows: list[Row]) -> list[list[float]]:
        return [[1 - 1 / (1 + _count_signal_words(reference)) for reference in row["references"]] for row in rows]


class _CitationGraph:
    """Numbers the papers and references of a whole set as nodes. Those with the same title are one node."""

    def __init__(self, rows: list[Row]) -> None:
        self.nodes: dict[str, int] = {}
        self.paper_node = {row["paper_id"]: self._node(row["title"], row["paper_id"]) for row in rows}
        self.reference_nodes = {
            row["paper_id"]: [self._node(ref["title"], (row["paper_id"], i)) for i, ref in enumerate(row["references"])]
            for row in rows
        }

    def _node(self, title: str | None, fallback_key: object) -> int:
        """Return a paper's node number, adding it if new. Its folded title identifies it, or else `fallback_key`."""
        return self.nodes.setdefault(fold(title) or f"\0{fallback_key}", len(self.nodes))

    @property
    def titles(self) -> list[str]:
        """The folded title of each node, or an empty text if it has none."""
        return ["" if key.startswith("\0") else key for key in self.nodes]

    def edges(self, rows: list[Row]) -> Array:
        """Return the citing nodes and the cited nodes of the rows' references, with shape [2, references]."""
        ids = (row["paper_id"] for row in rows)
        pairs = [(self.paper_node[paper], cited) for paper in ids for cited in self.reference_nodes[paper]]
        return np.array(pairs, int).reshape(-1, 2).T


@dataclass
class GraphVectors:
    """The cosine of paper and reference in a spectral embedding of the set's citations, like ProNE's or NetSMF's."""

    width: PositiveInt = 64

    def fit(self, dataset: Dataset) -> None:
        self.graph = _CitationGraph(rows := dataset.inputs())
        edges, size = self.graph.edges(rows), len(self.graph.nodes)
        directed = sparse.csr_array((np.ones(edges.shape[1], np.float32), edges), shape=(size, size))
        adjacency = directed + directed.T
        walk = sparse.csr_array(adjacency / np.maximum(adjacency.sum(1), 1)[:, None])
        self.vectors, self.degrees = reduce_dimensions(walk + walk @ walk, self.width, dataset.seed), adjacency.sum(1)

    def predict(self, rows: list[Row]) -> list[Array]:
        """Score each paper's references from 0 to 1, by their cosine with the paper in the graph embedding.

        A reference that only this paper cites is embedded next to it for that reason alone, and so scores 0.
        """
        citing, cited = self.graph.edges(rows)
        cosines = paired_dot(self.vectors, citing, cited).clip(-1, 1)
        return _split_by_paper(rows, (1 + cosines) / 2 * (self.degrees[cited] > 1))


@dataclass
class Forest:
    """A random forest on a reference's contexts, the similarity of the titles, and how the rest of the set cites it."""

    def fit(self, dataset: Dataset) -> None:
        labels, self.embedding = _training_labels(dataset), GraphVectors()
        self.embedding.fit(dataset)
        self.graph, nodes = self.embedding.graph, self.embedding.graph.reference_nodes
        self.by_words = tf_idf(map(stemmed_words, self.graph.titles))
        self.by_ngrams = tf_idf(map(char_ngrams, self.graph.titles))
        self.sources = {row["paper_id"]: [nodes[row["paper_id"]][i] for i in row["sources"]] for row in dataset.train}
        self.times_source = Counter(node for sources in self.sources.values() for node in sources)
        self.model = RandomForestClassifier(300, min_samples_leaf=10, n_jobs=-1, random_state=dataset.seed)
        self.model.fit(self._features(dataset.train), labels)

    def _features(self, rows: list[Row]) -> Array:
        """Return one feature row for every reference of every paper, in order."""
        return np.vstack([self._reference_features(row) for row in rows if row["references"]])

    def _reference_features(self, row: Row) -> Array:
        """Return a row for each reference: its features, the same standardised, its position, and the list's length."""
        citing, cited = self.graph.edges([row])
        references, degrees = row["references"], self.embedding.degrees
        own_sources = Counter(self.sources.get(row["paper_id"], ()))  # A training paper must not see its own labels.
        columns = [
            paired_dot(self.by_words, citing, cited),
            paired_dot(self.by_ngrams, citing, cited),
            (self.by_words[cited] @ self.by_words[cited].T).toarray().mean(1),  # Similarity to the other references.
            [fuzz.token_set_ratio(fold(row["title"]), fold(reference["title"])) for reference in references],
            [len(reference["title"] or "") for reference in references],
            [":" in (reference["title"] or "") for reference in references],
            [len(reference["contexts"]) for reference in references],
            [sum(map(len, reference["contexts"])) for reference in references],
            list(map(_count_signal_words, references)),
            degrees[cited],
            self.embedding.predict([row])[0],
            [(self.times_source[node] - own_sources[node]) / degrees[node] for node in cited],
        ]
        features, count = np.array(columns, float), len(cited)
        return np.vstack([features, standardise(features), np.linspace(0, 1, count), np.full(count, count)]).T

    def predict(self, rows: list[Row]) -> list[Array]:
        return _split_by_paper(rows, self.model.predict_proba(self._features(rows))[:, 1])


@dataclass
class Context:
    """A cross-encoder that is fine-tuned on the paper's title paired with the reference's title and contexts."""

    encoder: str = DEFAULT_ENCODER
    epochs: PositiveInt = 3
    rate: PositiveFloat = 5e-5
    longest: PositiveInt = 256

    def fit(self, dataset: Dataset) -> None:
        import torch

        from oag.benchmarks.baselines.encoders import CrossEncoder

        torch.manual_seed(dataset.seed)
        random, labels = Random(dataset.seed), _training_labels(dataset)
        examples = [(*texts, label) for texts, label in zip(_text_pairs(dataset.train), labels, strict=True)]
        positives, negatives = ([example for example in examples if example[2] == flag] for flag in (True, False))

        def sample() -> list[tuple[str, str, bool]]:
            """Draw one epoch's examples: all references that inspired their paper, and a sample of the others."""
            return positives + random.sample(negatives, min(len(negatives), NEGATIVES_PER_SOURCE * len(positives)))

        self.model = CrossEncoder(self.encoder, self.longest)
        self.model.fit(dataset, sample, lambda: dataset.validate(self.predict(dataset.valid)), self.epochs, self.rate)

    def predict(self, rows: list[Row]) -> list[Array]:
        return _split_by_paper(rows, expit(self.model.logits(*zip(*_text_pairs(rows), strict=True))))


def _text_pairs(rows: list[Row]) -> list[tuple[str, str]]:
    """Return, for every reference, (the citing paper's title, the reference's title and the text that cites it)."""
    references = ((row["title"], reference) for row in rows for reference in row["references"])
    return [(title or "", " ".join([ref["title"] or "", *ref["contexts"]])) for title, ref in references]
