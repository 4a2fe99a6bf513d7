"""Run an evaluation: draw each task's data, score the models, and add the published scores for comparison."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from oag.graph.lake.layout import SHARD_MANIFEST, Lake, read_manifest
from oag.graph.lake.models import finished_models
from oag.progress import info
from oag.training.evaluation import datasets, names, reference, similarity, supervised, zero_shot
from oag.training.evaluation.models import NamedModel
from oag.training.evaluation.nlp.files import NlpDataset
from oag.training.evaluation.nlp.tasks import evaluate_nlp
from oag.training.evaluation.scores import Score, SkipTask
from oag.training.inference.fine_tuning import TuningConfig
from oag.training.inference.snapshots import Database
from oag.training.pretrain.settings import AUTO

PreparedTask = tuple[str, Iterator[Score]]
"""A description of a task's data, and an iterator that computes its scores."""


@dataclass(frozen=True)
class EvaluationConfig:
    """The models to evaluate, and the options of `oag model evaluate`."""

    models: Sequence[NamedModel]
    kinds: Sequence[str]
    seeds: int
    tuning: TuningConfig
    is_frozen: bool
    """Whether to skip everything that needs fine-tuning."""
    per_class: int | None
    """The number of test papers in each class. None chooses it from the data."""
    graph_papers: int
    """The most papers in the graph of a link prediction task."""
    nlp_sets: Sequence[NlpDataset]
    similarity_sets: Sequence[similarity.SimilaritySet]
    labelled_names: tuple[list[datasets.Namesakes], list[datasets.Namesakes]] | None
    """The validation and test names of a labelled set. Without one, names are drawn from the snapshot."""


@dataclass
class Report:
    """The results of one evaluation."""

    evaluation: str
    scores: list[Score] = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)
    """A description of each task's data."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The tasks that could not be run, each with the reason."""


def evaluate(evaluation: str, db: Database | None, plan: EvaluationConfig) -> Report:
    """Run one evaluation. Those that draw their data from a snapshot need `open_holdout`'s `db`."""
    info(evaluation)
    report = Report(evaluation)
    if evaluation == "nlp" and not plan.nlp_sets:
        report.skipped["all"] = "its datasets are not part of a snapshot: name their folder with --nlp"
    if evaluation == "similarity" and not plan.similarity_sets:
        report.skipped["all"] = "its datasets are not part of a snapshot: name their folder with --similarity"
    for task, prepare in _tasks(evaluation, db, plan).items():
        try:
            report.data[task], scores = prepare()
        except SkipTask as reason:
            report.skipped[task] = str(reason)
            continue
        info(f"  {task}: {report.data[task]}")
        report.scores += (measured := list(scores))
        metrics = {score.metric for score in measured}
        for row in dict.fromkeys((score.task, score.setting) for score in measured):
            report.scores += (
                score for score in reference.published_scores(evaluation, *row) if score.metric in metrics
            )
    return report


def _tasks(evaluation: str, db: Database | None, plan: EvaluationConfig) -> dict[str, Callable[[], PreparedTask]]:
    """Map the name of each of the evaluation's tasks to a function that prepares it."""
    if evaluation == "nlp":
        return {data.name: partial(_nlp_task, data, plan) for data in plan.nlp_sets}
    if evaluation == "similarity":
        return {data.name: partial(_similarity_task, data, plan) for data in plan.similarity_sets}
    if evaluation == "names":
        return {"names": partial(_names_task, db, plan)}
    assert db
    if evaluation == "links":
        # Affiliations have no link task. They are reported as skipped only if the user asked for nothing else.
        kinds = [kind for kind in plan.kinds if kind != "affiliation" or len(plan.kinds) == 1]
        return {f"paper-{kind}": partial(_links_task, db, kind, plan) for kind in kinds}
    return {kind: partial(_classification_task, evaluation, db, kind, plan) for kind in plan.kinds}


def _classification_task(evaluation: str, db: Database, kind: str, plan: EvaluationConfig) -> PreparedTask:
    """Draw papers to classify by `kind`, such as venue. Return a description of them, and the models' lazy scores."""
    dataset = datasets.draw_classes(db, kind, plan.per_class)
    sizes = f"{len(dataset.names)} classes, {len(dataset.test):,} test papers"
    if evaluation != "supervised":
        settings = zero_shot.SETTINGS if evaluation == "zero-shot" else zero_shot.ABLATIONS
        abstracts = sum(bool(paper["abstract"]) for paper in dataset.test)
        return f"{sizes}, {abstracts:,} with an abstract", zero_shot.evaluate(kind, dataset, plan.models, settings)
    scores = supervised.evaluate(kind, dataset, plan.models, plan.seeds, None if plan.is_frozen else plan.tuning)
    return f"{sizes}, {len(dataset.train):,} for training and validation", scores


def _names_task(db: Database | None, plan: EvaluationConfig) -> PreparedTask:
    """Draw ambiguous author names to disambiguate. Return a description of them, and the models' lazy scores."""
    if plan.labelled_names:
        (valid, test), answers = plan.labelled_names, "with the set's own labels"
    else:
        assert db
        (valid, test), answers = datasets.draw_namesakes(db), "as the graph links them"
    papers = sum(len(block.papers) for block in test)
    sizes = f"{len(valid)} validation names, and {len(test)} test names on {papers:,} papers, {answers}"
    return sizes, names.evaluate(valid, test, plan.models)


def _similarity_task(data: similarity.SimilaritySet, plan: EvaluationConfig) -> PreparedTask:
    """Return a description of a set of graded similar papers, and the models' lazy scores on it."""
    return f"{len(data.pools):,} queries, {len(data.papers):,} papers", similarity.evaluate(data, plan.models)


def _links_task(db: Database, kind: str, plan: EvaluationConfig) -> PreparedTask:
    """Draw a graph for predicting links to fields or venues. Return its description, and the models' lazy scores."""
    if kind == "affiliation":
        raise SkipTask("the OAG-BERT paper predicts links only to fields and venues")
    from oag.training.evaluation.links import build_task, evaluate_links  # PyTorch Geometric takes seconds to import.

    task = build_task(datasets.draw_graph(db, kind, plan.graph_papers), kind)
    return str(task), evaluate_links(task, plan.models, plan.seeds)


def _nlp_task(data: NlpDataset, plan: EvaluationConfig) -> PreparedTask:
    """Return a description of an NLP dataset and the models' lazy scores on it, or raise `SkipTask`."""
    if not data.train:
        raise SkipTask("it has no train or dev file to learn from")
    if plan.is_frozen:
        raise SkipTask("it is scored after fine-tuning, and --frozen is set")
    sizes = f"{len(data.train):,} training, {len(data.dev):,} development and {len(data.test):,} test examples"
    caveat = f"; {data.caveat}, so the published score used more data" if data.caveat else ""
    return sizes + caveat, evaluate_nlp(data, plan.models, plan.seeds, plan.tuning)


def leakage_warnings(models: Sequence[NamedModel], lake: Lake, snapshot: str) -> Iterator[str]:
    """Yield a warning for each model that may have been trained on the snapshot's holdout papers.

    A family never moves from `train` or `valid` to `holdout`. So a model is safe if it was trained from scratch on this
    snapshot or one of its ancestors.
    """
    lineage = lake.lineage(snapshot)
    shard_manifests = [read_manifest(lake.shards(name) / SHARD_MANIFEST) for name in lineage]
    for name, _, manifest in models:
        if manifest is not None:
            is_from_lake = manifest in finished_models(lake) or manifest.get("shards") in shard_manifests
            source = (manifest.get("shards") or {}).get("snapshot")
            settings = manifest.get("settings", {})
            if not is_from_lake or source not in lineage or settings.get("start"):
                yield f"Cannot confirm that {name} was trained on this lake alone. It may have seen these papers."
            elif settings.get("preset") == AUTO:
                yield f"The pretrained encoder that {name} started from may have seen these papers."
