"""`oag model evaluate`: run the experiments of the OAG-BERT paper on a model."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from oag.cli.model import inputs
from oag.cli.options import Commands, add_command, add_format_flag
from oag.cli.printing import write_rows
from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.progress import info

if TYPE_CHECKING:
    from oag.training.evaluation.suite import Report

TITLES = {
    "zero-shot": "Zero-shot inference (Table 2 of the OAG-BERT paper)",
    "supervised": "Supervised classification, Hit@1 (Table 4 of the OAG-BERT paper)",
    "names": "Name disambiguation, macro-averaged over names (Table 5 of the OAG-BERT paper)",
    "links": "Link prediction with HGT (Table 7 of the OAG-BERT paper)",
    "nlp": "NLP tasks (Table 6 of the OAG-BERT paper)",
    "similarity": "Ranking of similar papers",
    "ablations": "Zero-shot inference by decoding order and length norm (Tables 9 and 8 of the OAG-BERT paper)",
}
KINDS = ("field", "venue", "affiliation")
COLUMNS = ("evaluation", "task", "setting", "model", "metric", "value", "spread", "note", "standard_error")
PAPER_CAVEAT = (
    "The columns marked (paper) are from Liu et al. (2022), whose data and model size differ from these: they had 12 "
    "layers of width 768, trained on 120M papers, and, except for NLP, other test sets. They show the pattern to "
    "expect, and are not a like-for-like comparison. This model has {layers} layers of width {width}."
)


def register(actions: Commands) -> None:
    text = "run the OAG-BERT paper's experiments on the snapshot's held-out papers and on NLP datasets"
    parser = add_command(actions, "evaluate", run, text)
    text = f"any of {', '.join(TITLES)} (default: all but ablations)"
    parser.add_argument("evaluations", nargs="*", type=_parse_evaluation, metavar="EVALUATION", help=text)
    inputs.add_model_flags(parser)
    text = "a model to compare with: untrained, tfidf (not for nlp), or a value as for --model; may repeat"
    parser.add_argument("--control", action="append", default=[], metavar="MODEL", help=text)
    text = "run only the tasks about this kind of entity; may repeat"
    parser.add_argument("--kind", action="append", choices=KINDS, type=str.lower, help=text)
    text = "an NLP dataset's folder, or a folder of them; may repeat. To state its task, write TASK=DIR"
    parser.add_argument("--nlp", action="append", default=[], metavar="DIR", help=text)
    text = "a folder of graded similar papers, such as CSFCube's; may repeat"
    parser.add_argument("--similarity", action="append", default=[], metavar="DIR", help=text)
    text = "a folder of labelled author names in WhoIsWho's format (default: the graph's own authors)"
    parser.add_argument("--names", metavar="DIR", help=text)
    text = "test papers of each class (default: 100, or fewer where the snapshot is small)"
    parser.add_argument("--per-class", type=int, metavar="N", help=text)
    text = "papers in the graph that `links` is evaluated on (default: 20000)"
    parser.add_argument("--graph-papers", type=int, default=20_000, metavar="N", help=text)
    parser.add_argument("--seeds", type=int, default=5, metavar="N", help="runs to average over (default: 5)")
    inputs.add_tuning_flags(parser)
    add_format_flag(parser)


def _parse_evaluation(text: str) -> str:
    """Return the evaluation that the text names, ignoring case, `-` and `_`: `ZeroShot` gives `zero-shot`."""
    for name in TITLES:
        if text.lower().replace("_", "").replace("-", "") == name.replace("-", ""):
            return name
    raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(TITLES)}")


def run(args: argparse.Namespace) -> None:
    """Run the chosen experiments of the OAG-BERT paper on the model and its controls, and print the scores."""
    from oag.benchmarks.evaluation_sets import read_labelled_names, read_similarity_set
    from oag.training.evaluation.datasets import open_holdout
    from oag.training.evaluation.models import load_models
    from oag.training.evaluation.nlp.files import read_datasets
    from oag.training.evaluation.suite import EvaluationConfig, evaluate, leakage_warnings
    from oag.training.inference.fine_tuning import TuningConfig
    from oag.training.inference.options import check_range

    given = [name for name in ("nlp", "similarity", "names") if getattr(args, name)]
    # By default run every evaluation or, without a lake, those whose data is given.
    defaults = given if given and not args.lake else [name for name in TITLES if name != "ablations"]
    names = list(dict.fromkeys(args.evaluations or defaults))
    for name in ("nlp", "similarity"):
        if name in args.evaluations and name not in given:
            raise InputError(f"the evaluation {name} needs --{name} DIR")
    if unused := [name for name in given if name not in names]:
        raise InputError(f"only the evaluation {unused[0]} uses --{unused[0]}")
    snapshot = inputs.snapshot_from_args(args) if set(names) - set(given) else None
    check_range("--seeds", args.seeds, 1, 100)
    check_range("--graph-papers", args.graph_papers, 1, 200_000)
    check_range("--per-class", 2 if args.per_class is None else args.per_class, 2, 1000)
    tuning, nlp_sets = TuningConfig(args.epochs, args.learning_rate), read_datasets(args.nlp)
    sets = (nlp_sets, list(map(read_similarity_set, args.similarity)), args.names and read_labelled_names(args.names))
    models, kinds = load_models(inputs.model_path(args), args.control), list(dict.fromkeys(args.kind or KINDS))
    plan = EvaluationConfig(models, kinds, args.seeds, tuning, args.frozen, args.per_class, args.graph_papers, *sets)
    predictor = models[0].predictor
    assert predictor  # The first model is --model. Only a control such as tfidf has no predictor.
    caveats = [PAPER_CAVEAT.format(layers=predictor.model.config.num_hidden_layers, width=predictor.width)]
    caveats.append("A figure in brackets is the standard error over test items, and ± the deviation over seeds.")
    caveats += leakage_warnings(models, Lake.at(args.lake), snapshot.name) if snapshot else ()
    (print if args.format == "table" else info)("\n".join(caveats))  # Keep them out of CSV and JSON output.
    with open_holdout(snapshot) if snapshot else nullcontext() as db:
        reports = (evaluate(name, db, plan) for name in names)
        if args.format == "table":
            for report in reports:
                _print_table(report)
        else:
            write_rows(args.format, COLUMNS, _score_rows(reports))


def _score_rows(reports: Iterable["Report"]) -> Iterator[tuple[Any, ...]]:
    """Yield a row of `COLUMNS` for each score, and for each task that was skipped."""
    for report in reports:
        for score in report.scores:
            *values, error = score
            yield report.evaluation, *values, report.data.get(score.task) or report.data[score.setting], error
        for task, reason in report.skipped.items():
            yield report.evaluation, task, None, None, None, None, None, f"skipped: {reason}", None


def _print_table(report: "Report") -> None:
    """Print one evaluation, with a column for each model. The paper's published figures come last."""
    print(f"\n{TITLES[report.evaluation]}")
    for task, description in report.data.items():
        print(f"  {task}: {description}")
    for task, reason in report.skipped.items():
        print(f"  {task}: skipped, since {reason}")
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for score in report.scores:
        spread = "" if score.spread is None else f" ±{score.spread:.3f}"
        spread += "" if score.error is None else f" ({score.error:.3f})"
        cells.setdefault((score.task, score.setting, score.metric), {})[score.model] = f"{score.value:.3f}{spread}"
    models = sorted(dict.fromkeys(score.model for score in report.scores), key=lambda name: name.endswith("(paper)"))
    if cells:
        print()
        rows = ((*row, *map(values.get, models)) for row, values in cells.items())
        write_rows("table", ["task", "setting", "metric", *models], rows)
