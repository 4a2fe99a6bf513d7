"""Paper-field and paper-venue link prediction, by HGT on a model's vectors of every node (Liu et al. 2022, 4.4)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.decomposition import TruncatedSVD
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import HGTConv

from oag.progress import step
from oag.training.evaluation.metrics import Relevant, Scores, mrr, ndcg
from oag.training.evaluation.models import Contender, tfidf
from oag.training.evaluation.scores import Score, Unsupported, over_seeds
from oag.training.evaluation.sets import FEWEST_CLASSES, Graph
from oag.training.inference.options import KINDS
from oag.training.inference.predictor import Reader
from oag.training.model.papers import Paper

WIDTH, HEADS, LAYERS, DROPOUT = 64, 4, 2, 0.3
STEPS, CHECKED_EVERY, RATE = 100, 5, 5e-3
SHARES = (0.7, 0.8)
"""Where the training papers end, and the validation papers."""
FEWEST_LINKS, FEWEST_PAPERS, MOST_CANDIDATES = 3, 10, 2_000
TFIDF_WIDTH = 256
Edges = dict[tuple[str, str, str], Tensor]


class Task(NamedTuple):
    graph: Graph
    target: str
    relevant: Relevant
    """[papers, candidates]."""
    train: Tensor
    valid: Tensor
    test: Tensor

    def __str__(self) -> str:
        sizes = f"{len(self.train):,} training, {len(self.valid):,} validation and {len(self.test):,} test papers"
        return f"{self.relevant.shape[1]:,} candidates, {sizes}"


def task_of(graph: Graph, target: str) -> Task:
    """The candidates are what the training papers link to often enough. A paper with none of them is not scored."""
    if target not in graph.nodes:
        raise Unsupported(f"no holdout paper has a {target}")
    (papers, targets), count = graph.edges["paper", target], len(graph.nodes["paper"])
    ends = [round(share * count) for share in SHARES]
    links = np.bincount(targets[papers < ends[0]], minlength=len(graph.nodes[target]))
    candidates = [one for one in np.argsort(-links, kind="stable")[:MOST_CANDIDATES] if links[one] >= FEWEST_LINKS]
    column = np.full(len(links), len(candidates))
    column[candidates] = np.arange(len(candidates))
    relevant = np.zeros((count, len(candidates) + 1), bool)
    relevant[papers, column[targets]] = True
    splits = [torch.from_numpy(some[relevant[some, :-1].any(1)]) for some in np.split(np.arange(count), ends)]
    if len(candidates) < FEWEST_CLASSES or min(map(len, splits)) < FEWEST_PAPERS:
        raise Unsupported(f"{count:,} holdout papers with {len(candidates)} common {target}s are too few")
    return Task(graph, target, relevant[:, :-1], *splits)


def visible_edges(task: Task, shown: Tensor) -> Edges:
    """In both directions. Of the links to be predicted, only those of the papers `shown` are there."""
    edges: Edges = {}
    for (start, end), pairs in task.graph.edges.items():
        ends = torch.from_numpy(pairs)
        ends = ends[:, torch.isin(ends[0], shown)] if end == task.target else ends
        edges |= {(start, "has", end): ends, (end, "of", start): ends.flip(0)}
    # HGT drops a kind of node that no kind of edge points to, and a graph may have only the target's edges.
    return edges | {("paper", "is", "paper"): torch.arange(len(task.relevant)).expand(2, -1)}


class Hgt(nn.Module):
    def __init__(self, width: int, kinds: list[str], edges: Edges, candidates: int) -> None:
        super().__init__()
        self.inputs = nn.ModuleDict({kind: nn.Linear(width, WIDTH) for kind in kinds})
        self.layers = nn.ModuleList(HGTConv(WIDTH, WIDTH, (kinds, list(edges)), HEADS) for _ in range(LAYERS))
        self.dropout, self.output = nn.Dropout(DROPOUT), nn.Linear(WIDTH, candidates)

    def forward(self, features: dict[str, Tensor], edges: Edges) -> Tensor:
        states = {kind: self.dropout(self.inputs[kind](one).tanh()) for kind, one in features.items()}
        for layer in self.layers:
            states = layer(states, edges)
        return self.output(self.dropout(states["paper"]))


def links(task: Task, contenders: Sequence[Contender], seeds: int) -> Iterator[Score]:
    name, answers = f"paper-{task.target}", task.relevant[task.test]
    for model, reader, _ in contenders:
        with step(f"{name}: {model}"):
            features = _features(task.graph, reader)
            runs = [_predicted(task, features, seed) for seed in range(seeds)]
        for metric, measure in (("NDCG", ndcg), ("MRR", mrr)):
            yield Score(name, "", model, metric, *over_seeds([measure(one, answers) for one in runs]))
    popularity = np.tile(task.relevant[task.train].sum(0).astype(float), (len(answers), 1))
    yield Score(name, "", "commonest", "NDCG", ndcg(popularity, answers))
    yield Score(name, "", "commonest", "MRR", mrr(popularity, answers))


def _features(graph: Graph, reader: Reader | None) -> dict[str, Tensor]:
    """Papers by their titles alone, as in the paper. They are centred, since a model's vectors all lean one way."""
    papers = [
        Paper(text, {}) if kind == "paper" or not reader else Paper("", {KINDS[kind]: [text]})
        for kind, some in graph.nodes.items()
        for _, text in some
    ]
    if reader:
        vectors = reader.embed(papers)
    else:
        sparse = tfidf(papers)
        vectors = TruncatedSVD(min(TFIDF_WIDTH, *sparse.shape), random_state=0).fit_transform(sparse)
    by_kind = torch.from_numpy(vectors).float().split([len(some) for some in graph.nodes.values()])
    return {
        kind: F.normalize(one - one.mean(0)) * one.shape[1] ** 0.5
        for kind, one in zip(graph.nodes, by_kind, strict=True)
    }


def _predicted(task: Task, features: dict[str, Tensor], seed: int) -> Scores:
    """For the test papers. In each step, half of the training papers show their links and the others are asked."""
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features = {kind: one.to(device) for kind, one in features.items()}

    def edges_of(shown: Tensor) -> Edges:
        return {kinds: one.to(device) for kinds, one in visible_edges(task, shown).items()}

    known, wanted = edges_of(task.train), F.normalize(torch.from_numpy(task.relevant).float(), p=1).to(device)
    model = Hgt(features["paper"].shape[1], list(features), known, wanted.shape[1]).to(device)
    optimiser, best, kept = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0.1, fused=True), -1.0, None
    for number in range(1, STEPS + 1):
        shown, asked = task.train[torch.randperm(len(task.train))].chunk(2)
        F.cross_entropy(model.train()(features, edges_of(shown))[asked], wanted[asked]).backward()
        optimiser.step()
        optimiser.zero_grad()
        if number % CHECKED_EVERY == 0:
            with torch.no_grad():
                scores = model.eval()(features, known).cpu()
            if (found := ndcg(scores[task.valid].numpy(), task.relevant[task.valid])) > best:
                best, kept = found, scores[task.test].numpy()
    assert kept is not None
    return kept
