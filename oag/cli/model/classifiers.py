"""`oag model finetune` and `oag model predict`: train a classifier of papers, and apply it."""

import argparse

from oag.api import load_classifier, load_model
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.errors import InputError
from oag.progress import info


def register(actions: Commands) -> None:
    parser = inputs.add_action(actions, "finetune", run_finetune, "fit a classifier to labelled papers, and save it")
    text = "the column that holds the labels (default: label); for a snapshot's papers, venue"
    parser.add_argument("--label", default="label", metavar="COLUMN", help=text)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    inputs.add_tuning_flags(parser)
    parser.add_argument("--batch-size", type=int, default=32, metavar="N", help="papers in one step (default: 32)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")
    text = "label papers with the classifier that --model names"
    inputs.add_action(actions, "predict", run_predict, text, without="")


def run_finetune(args: argparse.Namespace) -> None:
    """Train a classifier on the labelled input papers, save it in `--out`, and log its validation accuracy."""
    from oag.training.inference.classifier import MAX_PAPERS

    if args.frozen and args.learning_rate is not None:
        raise InputError("--frozen fits its layer without gradient descent, so it takes no --learning-rate")
    is_file = inputs.input_kind(args) == "file"
    if not is_file and args.label.lower() != "venue":
        raise InputError("name the labelled papers with --input; a snapshot's papers can only use --label venue")
    papers = inputs.read_papers(args, args.label, MAX_PAPERS)
    classifier = load_model(inputs.model_path(args)).finetune(
        papers if is_file else (paper for paper in papers if paper["venue"]),
        args.out,
        label="label" if is_file else "venue",
        without=inputs.hidden_parts(args),
        **{key: getattr(args, key) for key in ("frozen", "epochs", "learning_rate", "batch_size", "seed")},
    )
    scores = classifier.scores
    info(
        f"  done: {len(classifier.labels):,} labels; validation accuracy {scores['accuracy']:.1%}, "
        f"against {scores['majority']:.1%} for always choosing the commonest label"
    )
    print(args.out)


def run_predict(args: argparse.Namespace) -> None:
    """Print the label and probability that the classifier in `--model` gives each input paper."""
    from oag.training.inference.predictor import chunks

    if not args.model:
        raise InputError("name the classifier's folder with --model")
    papers, classifier = inputs.read_papers(args), load_classifier(args.model)

    def predict(stream: inputs.Papers) -> inputs.Results:
        for batch in chunks(stream, 1000):
            yield from ([prediction] for prediction in classifier.predict(batch))

    inputs.print_results(args, papers, predict, ["label", "probability"], is_ranked=False)
