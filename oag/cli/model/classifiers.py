"""`oag model finetune` and `predict`."""

import argparse
from collections.abc import Iterator, Sequence

from oag.api import load_classifier, load_model
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.errors import InputError
from oag.progress import note


def register(actions: Commands) -> None:
    parser = inputs.add_action(actions, "finetune", "fit a classifier to labelled papers, and save it", run_finetune)
    text = "the column that holds the labels (default: label); for a snapshot's papers, venue"
    parser.add_argument("--label", default="label", metavar="COLUMN", help=text)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    inputs.add_tuning(parser)
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="(default: 32)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    text = "label papers with the classifier that --model names"
    inputs.add_action(actions, "predict", text, run_predict, without=None)


def run_finetune(args: argparse.Namespace) -> None:
    from oag.training.inference.classifier import MOST_PAPERS

    if args.frozen and args.learning_rate is not None:
        raise InputError("--frozen solves for the layer outright, so it takes no --learning-rate")
    is_file = inputs.source_of(args) == "file"
    if not is_file and args.label.lower() != "venue":
        raise InputError("name the labelled papers with --input; a snapshot's have only the --label venue")
    papers = inputs.papers_in(args, args.label, MOST_PAPERS)
    classifier = load_model(inputs.model_of(args)).finetune(
        papers if is_file else (paper for paper in papers if paper["venue"]),
        args.out,
        label="label" if is_file else "venue",
        without=inputs.without_of(args),
        **{key: getattr(args, key) for key in ("frozen", "epochs", "learning_rate", "batch_size", "seed")},
    )
    scores = classifier.scores
    note(
        f"  done: {len(classifier.labels):,} labels; on the tenth held back to choose by, {scores['accuracy']:.1%} "
        f"are right, against {scores['majority']:.1%} for the commonest label"
    )
    print(args.out)


def run_predict(args: argparse.Namespace) -> None:
    from oag.training.inference.predictor import chunks

    if not args.model:
        raise InputError("name the classifier's folder with --model")
    papers, classifier = inputs.papers_in(args), load_classifier(args.model)

    def answer(asked: inputs.Papers) -> Iterator[Sequence[tuple[str, float]]]:
        for some in chunks(asked, 1000):
            yield from ([one] for one in classifier.predict(some))

    inputs.print_answers(args, papers, answer, ["label", "probability"], is_ranked=False)
