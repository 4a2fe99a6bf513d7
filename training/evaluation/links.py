"""Evaluate paper-field and paper-venue link prediction (Liu et al. 2022, section 4.4).

A heterogeneous graph transformer (HGT) learns the links, with the model's vectors as the features of the nodes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.decomposition import TruncatedSVD
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import HGTConv

from oag.progress import step
from oag.training.evaluation.datasets import MIN_CLASSES, Graph
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score, SkipTask, mean_and_std
from oag.training.evaluation.task_metrics import Relevant, Scores, mean_ndcg, mrr
from oag.training.inference.fine_tuning import train_epochs
from oag.training.inference.options import KINDS
from oag.training.inference.predictor import Predictor
from oag.training.model.papers import Paper

WIDTH, HEADS, LAYERS, DROPOUT = 64, 4, 2, 0.3
STEPS, VALIDATE_EVERY, RATE = 100, 5, 5e-3
SPLIT_ENDS = (0.7, 0.8)
"""The shares of the papers at which the training papers end, and at which the validation papers end."""
MIN_LINKS, MIN_PAPERS, MAX_CANDIDATES = 3, 10, 2_000
"""A candidate needs `MIN_LINKS` links from training papers, and each split needs `MIN_PAPERS` papers."""
TFIDF_WIDTH = 256
METRICS = {"NDCG": mean_ndcg, "MRR": mrr}
Edges = dict[tuple[str, str, str], Tensor]


class LinkTask(NamedTuple):
    """A graph whose links from papers to the kind `target` are to be predicted. The splits are indices of papers."""

    graph: Graph
    target: str
    relevant: Relevant
    """Whether each paper links to each candidate: [papers, candidates]."""
    train: Tensor
    valid: Tensor
    test: Tensor

    def __str__(self) -> str:
        """Describe the numbers of candidates and of papers in each split."""
        sizes = f"{len(self.train):,} training, {len(self.valid):,} validation and {len(self.test):,} test papers"
        return f"{self.relevant.shape[1]:,} candidates, {sizes}"


def build_task(graph: Graph, target: str) -> LinkTask:
    """Set up the prediction of papers' links to a `target` (field or venue): choose candidates and split the papers.

    The candidates are the targets that enough training papers link to. A paper with no candidate is in no split.
    """
    if target not in graph.nodes:
        raise SkipTask(f"no holdout paper has a {target}")
    (papers, targets), count = graph.edges["paper", target], len(graph.nodes["paper"])
    ends = [round(share * count) for share in SPLIT_ENDS]
    degrees = np.bincount(targets[papers < ends[0]], minlength=len(graph.nodes[target]))
    candidates = [node for node in np.argsort(-degrees, kind="stable")[:MAX_CANDIDATES] if degrees[node] >= MIN_LINKS]
    # Each candidate has a column. All other targets share an extra last column, which is then dropped.
    column = np.full(len(degrees), len(candidates))
    column[candidates] = np.arange(len(candidates))
    relevant = np.zeros((count, len(candidates) + 1), bool)
    relevant[papers, column[targets]] = True
    splits = [torch.from_numpy(split[relevant[split, :-1].any(1)]) for split in np.split(np.arange(count), ends)]
    if len(candidates) < MIN_CLASSES or min(map(len, splits)) < MIN_PAPERS:
        raise SkipTask(f"{count:,} holdout papers with {len(candidates)} common {target}s are too few")
    return LinkTask(graph, target, relevant[:, :-1], *splits)


def visible_edges(task: LinkTask, shown: Tensor) -> Edges:
    """Return the edges that the graph network may see, in both directions.

    Only the papers in `shown` keep their links of the kind that is being predicted.
    """
    edges: Edges = {}
    for (start, end), pairs in task.graph.edges.items():
        ends = torch.from_numpy(pairs)
        ends = ends[:, torch.isin(ends[0], shown)] if end == task.target else ends
        edges |= {(start, "has", end): ends, (end, "of", start): ends.flip(0)}
    # HGT drops a kind of node that no kind of edge points to, and a graph may have only the target's edges.
    return edges | {("paper", "is", "paper"): torch.arange(len(task.relevant)).expand(2, -1)}


class Hgt(nn.Module):
    """A heterogeneous graph transformer that scores every candidate for every paper."""

    def __init__(self, width: int, kinds: list[str], edges: Edges, candidates: int) -> None:
        super().__init__()
        self.inputs = nn.ModuleDict({kind: nn.Linear(width, WIDTH) for kind in kinds})
        self.layers = nn.ModuleList(HGTConv(WIDTH, WIDTH, (kinds, list(edges)), HEADS) for _ in range(LAYERS))
        self.dropout, self.output = nn.Dropout(DROPOUT), nn.Linear(WIDTH, candidates)

    def forward(self, features: dict[str, Tensor], edges: Edges) -> Tensor:
        """Return the logits, [papers, candidates], from each kind's [nodes, width] features."""
        states = {kind: self.dropout(self.inputs[kind](rows).tanh()) for kind, rows in features.items()}
        for layer in self.layers:
            states = layer(states, edges)
        return self.output(self.dropout(states["paper"]))


def evaluate_links(task: LinkTask, models: Sequence[NamedModel], seeds: int) -> Iterator[Score]:
    """Yield each model's scores, and those of the baseline that ranks the candidates by their number of links."""
    name, answers = f"paper-{task.target}", task.relevant[task.test]
    for model, predictor, _ in models:
        with step(f"{name}: {model}"):
            features = _node_features(task.graph, predictor)
            runs = [_train_and_predict(task, features, seed) for seed in range(seeds)]
        for metric, compute in METRICS.items():
            yield Score(name, "", model, metric, *mean_and_std([compute(run, answers) for run in runs]))
    popularity = np.tile(task.relevant[task.train].sum(0).astype(float), (len(answers), 1))
    for metric, compute in METRICS.items():
        yield Score(name, "", "commonest", metric, compute(popularity, answers))


def _node_features(graph: Graph, predictor: Predictor | None) -> dict[str, Tensor]:
    """Embed each kind's nodes, with TF-IDF if there is no predictor. As in Liu et al., a paper is only its title.

    The vectors are centred, because a model's vectors all share one direction.
    """
    papers = []
    for kind, nodes in graph.nodes.items():
        if predictor and kind != "paper":
            papers += [predictor.name_as_paper(KINDS[kind], name) for _, name in nodes]
        else:
            papers += [Paper(text, {}) for _, text in nodes]
    if predictor:
        vectors = predictor.embed(papers)
    else:
        sparse = paper_tfidf(papers)
        vectors = TruncatedSVD(min(TFIDF_WIDTH, *sparse.shape), random_state=0).fit_transform(sparse)
    by_kind = torch.from_numpy(vectors).float().split([len(nodes) for nodes in graph.nodes.values()])
    scale = vectors.shape[1] ** 0.5
    return {kind: F.normalize(rows - rows.mean(0)) * scale for kind, rows in zip(graph.nodes, by_kind, strict=True)}


def _train_and_predict(task: LinkTask, features: dict[str, Tensor], seed: int) -> Scores:
    """Train a graph transformer (HGT) on the links, and return its scores for the test papers: [papers, candidates].

    In each step, a random half of the training papers show their links, and the links of the others are predicted.
    """
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features = {kind: rows.to(device) for kind, rows in features.items()}

    def edges_of(shown: Tensor) -> Edges:
        """Return the graph's edges on the device, with the links to predict kept only for the papers in `shown`."""
        return {kinds: pairs.to(device) for kinds, pairs in visible_edges(task, shown).items()}

    train_edges, targets = edges_of(task.train), F.normalize(torch.from_numpy(task.relevant).float(), p=1).to(device)
    model = Hgt(features["paper"].shape[1], list(features), train_edges, targets.shape[1]).to(device)

    def losses() -> Iterator[Tensor]:
        """Hide the links of a random half of the training papers, and yield the loss of predicting them."""
        shown, hidden = task.train[torch.randperm(len(task.train))].chunk(2)
        yield F.cross_entropy(model(features, edges_of(shown))[hidden], targets[hidden])

    def predict(papers: Tensor) -> Scores:
        """Return the network's scores for the papers with these indices: [papers, candidates]."""
        return model(features, train_edges).detach().cpu()[papers].numpy()

    def score() -> float:
        """Return the mean NDCG on the validation papers."""
        return mean_ndcg(predict(task.valid), task.relevant[task.valid])

    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0.1, fused=True)
    train_epochs(model, optimiser, losses, score, STEPS, every=VALIDATE_EVERY, keep_earliest=True)
    return predict(task.test)
