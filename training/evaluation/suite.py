"""The five evaluations: each task's data is drawn, its scores are taken, and the published ones are put beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from oag.graph.lake.layout import SHARD_MANIFEST, Lake, read_manifest
from oag.graph.lake.models import finished_models
from oag.progress import note
from oag.training.evaluation import sets
from oag.training.evaluation.models import Contender
from oag.training.evaluation.names import names
from oag.training.evaluation.nlp.files import NlpSet
from oag.training.evaluation.nlp.tasks import nlp
from oag.training.evaluation.published import published
from oag.training.evaluation.scores import Score, Unsupported
from oag.training.evaluation.supervised import supervised
from oag.training.evaluation.zero_shot import zero_shot
from oag.training.inference.fitting import Tuning
from oag.training.inference.networks import Database

Outcome = tuple[str, Iterator[Score]]
"""A task's data in words, and its scores."""


@dataclass(frozen=True)
class Plan:
    contenders: Sequence[Contender]
    kinds: Sequence[str]
    seeds: int
    tuning: Tuning
    is_frozen: bool
    per_class: int | None
    graph_papers: int
    nlp_sets: Sequence[NlpSet]


@dataclass
class Report:
    evaluation: str
    scores: list[Score] = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Tasks, with the reason."""


def evaluate(evaluation: str, db: Database | None, plan: Plan) -> Report:
    note(evaluation)
    report = Report(evaluation)
    if evaluation == "nlp" and not plan.nlp_sets:
        report.skipped["all"] = "its sets are not in a snapshot: name their folder with --nlp"
    for task, run in _tasks(evaluation, db, plan).items():
        try:
            report.data[task], scores = run()
        except Unsupported as reason:
            report.skipped[task] = str(reason)
            continue
        note(f"  {task}: {report.data[task]}")
        report.scores += (ours := list(scores))
        metrics = {one.metric for one in ours}
        for row in dict.fromkeys((one.task, one.setting) for one in ours):
            report.scores += (one for one in published(evaluation, *row) if one.metric in metrics)
    return report


def _tasks(evaluation: str, db: Database | None, plan: Plan) -> dict[str, Callable[[], Outcome]]:
    if evaluation == "nlp":
        return {data.name: partial(_nlp, data, plan) for data in plan.nlp_sets}
    assert db
    if evaluation == "names":
        return {"names": partial(_names, db, plan)}
    if evaluation == "links":
        is_alone = len(plan.kinds) == 1
        return {
            f"paper-{kind}": partial(_links, db, kind, plan) for kind in plan.kinds if kind != "affiliation" or is_alone
        }
    return {kind: partial(_classes, evaluation, db, kind, plan) for kind in plan.kinds}


def _classes(evaluation: str, db: Database, kind: str, plan: Plan) -> Outcome:
    drawn = sets.classes(db, kind, plan.per_class)
    opening = f"{len(drawn.names)} classes, {len(drawn.test):,} test papers"
    if evaluation == "zero-shot":
        abstracts = sum(bool(paper["abstract"]) for paper in drawn.test)
        return f"{opening}, {abstracts:,} with an abstract", zero_shot(kind, drawn, plan.contenders)
    scores = supervised(kind, drawn, plan.contenders, plan.seeds, None if plan.is_frozen else plan.tuning)
    return f"{opening}, {len(drawn.train):,} for training and validation", scores


def _names(db: Database, plan: Plan) -> Outcome:
    valid, test = sets.namesakes(db)
    papers = sum(len(one.papers) for one in test)
    told = f"{len(valid)} validation names, and {len(test)} test names on {papers:,} papers; the truth is the graph's"
    return told, names(valid, test, plan.contenders)


def _links(db: Database, kind: str, plan: Plan) -> Outcome:
    if kind == "affiliation":
        raise Unsupported("the paper predicts links only to fields and venues")
    from oag.training.evaluation.links import links, task_of  # PyTorch Geometric takes seconds to import.

    task = task_of(sets.graph(db, kind, plan.graph_papers), kind)
    return str(task), links(task, plan.contenders, plan.seeds)


def _nlp(data: NlpSet, plan: Plan) -> Outcome:
    if not data.train:
        raise Unsupported("it has no train or dev file to learn from")
    if plan.is_frozen:
        raise Unsupported("it is scored after fine-tuning, and --frozen is set")
    told = f"{len(data.train):,} training, {len(data.dev):,} development and {len(data.test):,} test examples"
    caveat = f"; {data.caveat}, so the published figure is of more data" * bool(data.caveat)
    return told + caveat, nlp(data, plan.contenders, plan.seeds, plan.tuning)


def doubts(contenders: Sequence[Contender], lake: Lake, snapshot: str) -> Iterator[str]:
    """A family never moves to a less exposed split, so what is held out now was held out before."""
    lineage = lake.lineage(snapshot)
    cuts = [read_manifest(lake.shards(name) / SHARD_MANIFEST) for name in lineage]
    for name, _, manifest in contenders:
        if manifest is not None:
            is_ours = manifest in finished_models(lake) or manifest.get("shards") in cuts
            source = (manifest.get("shards") or {}).get("snapshot")
            if not is_ours or source not in lineage or manifest.get("settings", {}).get("start"):
                yield f"{name} is not known to have been trained on this lake alone, so it may have seen these papers."
