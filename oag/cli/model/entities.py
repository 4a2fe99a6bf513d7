"""`oag model rank`, `generate` and `tag`."""

import argparse
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oag.api import load_model, open_reader
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.errors import InputError
from oag.graph.lake.locations import locate
from oag.progress import note

if TYPE_CHECKING:
    from oag.training.inference.entities import Generator, Question


def register(actions: Commands) -> None:
    rank = inputs.add_action(actions, "rank", "order candidate entities by how well they suit each paper", run_rank)
    rank.add_argument(
        "--candidate", action="append", default=[], type=inputs.text_of, metavar="NAME", help="may repeat"
    )
    rank.add_argument("--candidates", metavar="FILE", help="one on each line")
    rank.add_argument("--top", type=int, metavar="N", help="only the best N, which is quicker (default: all)")
    generate = inputs.add_action(actions, "generate", "make up each paper's entities by beam search", run_generate)
    tag = inputs.add_action(actions, "tag", "predict fields for the papers that have none", run_tag)
    tag.add_argument("--out", metavar="DIR", help="for a snapshot's table; the same command resumes")
    tag.set_defaults(kind="field")
    for parser in (rank, generate):
        parser.add_argument("--kind", default="field", help="field (the default), venue, affiliation or author")
    for parser in (generate, tag):
        parser.add_argument("--top", type=int, default=5, metavar="N", help="how many (default: 5)")
        parser.add_argument("--lengths", type=lengths, default="1-6", metavar="RANGE", help="in tokens (default: 1-6)")
        parser.add_argument("--beam-width", type=int, default=16, metavar="N", help="(default: 16)")
        parser.add_argument("--graph-vocabulary", action="store_true", help="only names that the snapshot has")
    for parser in (rank, generate, tag):
        text = 'words to put after the text; alone, the flag gives the paper\'s, such as "Field of study:"'
        parser.add_argument(
            "--prompt", nargs="?", const=True, default=False, type=inputs.text_of, metavar="TEXT", help=text
        )
        text = "divide each score by its length to this power, from 0 (the default) to 1"
        parser.add_argument("--length-norm", type=float, default=0.0, metavar="POWER", help=text)
        parser.add_argument("--left-to-right", action="store_true", help="in place of the surest token first")


def lengths(written: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,3})\s*(?:(?:[-–:]|\.\.|to)\s*(\d{1,3})\s*)?", written)
    if not match or not (found := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError("write it as 3 or 1-6")
    return found


def _question(args: argparse.Namespace) -> "Question":
    from oag.training.inference.entities import Question
    from oag.training.inference.options import kind_of

    return Question(kind_of(args.kind), args.prompt, args.length_norm, args.left_to_right)


def run_rank(args: argparse.Namespace) -> None:
    from oag.training.inference.entities import rank
    from oag.training.inference.files import read_names
    from oag.training.inference.options import papers_of

    names = inputs.typed_names("candidates", args.candidate) + (
        read_names(locate(args.candidates)) if args.candidates else []
    )
    if not names:
        raise InputError("there is nothing to rank: give each --candidate, or a file of --candidates")
    if len(names) == 1 and "," in names[0]:
        note(f"  {names[0]!r} is ranked as one candidate: put semicolons between several")
    question, without, papers = _question(args), inputs.without_of(args), inputs.papers_in(args)
    reader = open_reader(inputs.model_of(args))
    inputs.print_answers(
        args, papers, lambda some: rank(reader, papers_of(some, without), names, question, args.top), ["name", "score"]
    )


def _generator(args: argparse.Namespace) -> "Generator":
    from oag.training.inference.entities import Generator
    from oag.training.inference.networks import entity_ids

    question = _question(args)
    names = list(entity_ids(inputs.snapshot_of(args), question.kind)) if args.graph_vocabulary else None
    return Generator(open_reader(inputs.model_of(args)), question, args.lengths, args.beam_width, args.top, names)


def run_generate(args: argparse.Namespace) -> None:
    from oag.training.inference.options import papers_of

    without, papers, generator = inputs.without_of(args), inputs.papers_in(args), _generator(args)
    inputs.print_answers(args, papers, lambda some: generator.entities(papers_of(some, without)), ["name", "score"])


def run_tag(args: argparse.Namespace) -> None:
    from oag.training.inference.options import papers_of

    without = inputs.without_of(args)
    if (inputs.source_of(args) == "snapshot") != (args.out is not None) or (args.out and args.format):
        raise InputError("a snapshot's predicted fields go to a folder named by --out, and any others are printed")
    if args.out is not None:
        keys = "snapshot graph_vocabulary top lengths beam_width prompt length_norm left_to_right".split()
        asked = {key: getattr(args, key) for key in keys}
        asked.update(where=inputs.where_of(args), without=without)
        print(load_model(inputs.model_of(args)).tag_snapshot(args.lake, args.out, **asked))
        return
    papers, generator = _untagged(inputs.papers_in(args)), _generator(args)

    def answer(some: inputs.Papers) -> Iterator[list[tuple[str, float, bool]]]:
        return ([(*one, True) for one in found] for found in generator.entities(papers_of(some, without)))

    inputs.print_answers(args, papers, answer, ["name", "score", "predicted"])


def _untagged(papers: inputs.Papers) -> inputs.Papers:
    tagged = 0
    for paper in papers:
        if paper.get("fields"):
            tagged += 1
        else:
            yield paper
    if tagged:
        note(f"  {tagged:,} of the papers have fields already, and are passed over")
