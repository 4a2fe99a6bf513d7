"""`oag model rank`, `generate` and `tag`: predict a paper's fields, venue, affiliations or authors."""

import argparse
import re
from typing import TYPE_CHECKING

from oag.api import load_model, load_predictor
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.errors import InputError
from oag.graph.lake.locations import locate
from oag.progress import info
from oag.training.inference.options import METHODS

if TYPE_CHECKING:
    from oag.training.inference.entities import DecodingOptions, EntityGenerator

COLUMNS = ("name", "score")


def register(actions: Commands) -> None:
    rank = inputs.add_action(actions, "rank", run_rank, "order candidate entities by how well they suit each paper")
    text = "a name to rank; may repeat"
    rank.add_argument("--candidate", action="append", default=[], type=inputs.parse_text, metavar="NAME", help=text)
    rank.add_argument("--candidates", metavar="FILE", help="a file of names to rank, one on each line")
    rank.add_argument("--top", type=int, metavar="N", help="print only the best N, which is quicker (default: all)")
    text = "compare vectors, or decode masked tokens (default: auto, the method that suits the model)"
    rank.add_argument("--by", choices=METHODS, default="auto", type=str.lower, help=text)
    generate = inputs.add_action(actions, "generate", run_generate, "generate each paper's entities by beam search")
    tag = inputs.add_action(actions, "tag", run_tag, "predict fields for the papers that have none")
    tag.add_argument("--out", metavar="DIR", help="the folder for a whole snapshot's results; rerun to resume")
    tag.set_defaults(kind="field")
    for parser in (rank, generate):
        parser.add_argument("--kind", default="field", help="field (the default), venue, affiliation or author")
    for parser in (generate, tag):
        parser.add_argument("--top", type=int, default=5, metavar="N", help="results for each paper (default: 5)")
        text = "the number of tokens in a generated name (default: 1-6)"
        parser.add_argument("--lengths", type=_parse_lengths, default="1-6", metavar="RANGE", help=text)
        parser.add_argument("--beam-width", type=int, default=16, metavar="N", help="beams to keep (default: 16)")
        parser.add_argument("--graph-vocabulary", action="store_true", help="generate only the snapshot's names")
    for parser in (rank, generate, tag):
        text = 'a prompt to put after the text; with no TEXT, the standard one, such as "Field of study:"'
        parser.add_argument(
            "--prompt", nargs="?", const=True, default=False, type=inputs.parse_text, metavar="TEXT", help=text
        )
        text = "divide each score by its length to this power, from 0 (the default) to 1"
        parser.add_argument("--length-norm", type=float, default=0.0, metavar="POWER", help=text)
        parser.add_argument("--left-to-right", action="store_true", help="decode tokens in reading order")


def _parse_lengths(text: str) -> range:
    """Convert `3` or `1-6` to a range that includes its end."""
    match = re.fullmatch(r"\s*(\d{1,3})\s*(?:(?:[-–:]|\.\.|to)\s*(\d{1,3})\s*)?", text)
    if not match or not (lengths := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError("write it as 3 or 1-6")
    return lengths


def _decoding_options(args: argparse.Namespace) -> "DecodingOptions":
    """Collect `--kind`, `--prompt`, `--length-norm` and `--left-to-right`, which set how names are scored."""
    from oag.training.inference.entities import DecodingOptions
    from oag.training.inference.options import parse_kind

    return DecodingOptions(parse_kind(args.kind), args.prompt, args.length_norm, args.left_to_right)


def run_rank(args: argparse.Namespace) -> None:
    """Print the candidate names, such as fields or venues, ranked by the model's score for each input paper."""
    from oag.training.inference.entities import rank_candidates
    from oag.training.inference.files import read_names
    from oag.training.inference.options import parse_papers

    names = inputs.split_names("candidates", args.candidate)
    names += read_names(locate(args.candidates)) if args.candidates else []
    if not names:
        raise InputError("there is nothing to rank: give each --candidate, or a file of --candidates")
    if len(names) == 1 and "," in names[0]:
        info(f"  {names[0]!r} is ranked as one candidate: put semicolons between several")
    decoding, without, papers = _decoding_options(args), inputs.hidden_parts(args), inputs.read_papers(args)
    predictor = load_predictor(inputs.model_path(args))

    def rank(stream: inputs.Papers) -> inputs.Results:
        return rank_candidates(predictor, parse_papers(stream, without), names, decoding, args.top, args.by)

    inputs.print_results(args, papers, rank, COLUMNS)


def _generator_from_args(args: argparse.Namespace, is_tagging: bool = False) -> "EntityGenerator":
    """Load the model, and return a beam search for entity names with the options that the flags give."""
    from oag.training.inference.entities import EntityGenerator, check_can_tag
    from oag.training.inference.snapshots import entity_ids

    decoding = _decoding_options(args)
    names = list(entity_ids(inputs.snapshot_from_args(args), decoding.kind)) if args.graph_vocabulary else None
    predictor = load_predictor(inputs.model_path(args))
    if is_tagging:
        check_can_tag(predictor)
    return EntityGenerator(predictor, decoding, args.lengths, args.beam_width, args.top, names)


def run_generate(args: argparse.Namespace) -> None:
    """Print the names of fields, venues, affiliations or authors that the model generates for each input paper."""
    from oag.training.inference.options import parse_papers

    without, papers, generator = inputs.hidden_parts(args), inputs.read_papers(args), _generator_from_args(args)
    inputs.print_results(args, papers, lambda stream: generator.entities(parse_papers(stream, without)), COLUMNS)


def run_tag(args: argparse.Namespace) -> None:
    """Predict fields of study for papers that have none. Print them or, for a whole snapshot, write them to `--out`."""
    from oag.training.inference.options import parse_papers

    without = inputs.hidden_parts(args)
    if (inputs.input_kind(args) == "snapshot") != (args.out is not None) or (args.out and args.format):
        raise InputError("use --out, without --format, to tag a whole snapshot; results for other papers are printed")
    if args.out is not None:
        keys = "snapshot graph_vocabulary top lengths beam_width prompt length_norm left_to_right".split()
        options = {key: getattr(args, key) for key in keys}
        options.update(where=inputs.where_clause(args), without=without)
        print(load_model(inputs.model_path(args)).tag_snapshot(args.lake, args.out, **options))
        return
    papers, generator = _papers_without_fields(inputs.read_papers(args)), _generator_from_args(args, is_tagging=True)

    def tag(stream: inputs.Papers) -> inputs.Results:
        """Yield each paper's generated fields, as rows of (name, score, True). True is the column `predicted`."""
        return ([(*field, True) for field in fields] for fields in generator.entities(parse_papers(stream, without)))

    inputs.print_results(args, papers, tag, [*COLUMNS, "predicted"])


def _papers_without_fields(papers: inputs.Papers) -> inputs.Papers:
    """Yield the papers that have no fields of study, and then log how many others were skipped."""
    tagged = 0
    for paper in papers:
        if paper.get("fields"):
            tagged += 1
        else:
            yield paper
    if tagged:
        info(f"  {tagged:,} of the papers already have fields, and were skipped")
