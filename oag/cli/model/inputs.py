"""The flags, input and output that the `oag model` commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, tee
from typing import Any

from oag.cli.options import Commands, Handler, add_command, add_snapshot_flag
from oag.cli.printing import FORMATS, write_rows
from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import locate
from oag.graph.lake.models import explain_missing_model
from oag.progress import track
from oag.training.model.papers import KEYS

Papers = Iterable[Json]
Results = Iterable[Iterable[Sequence[Any]]]
"""The rows of output for each paper in turn."""


def add_action(actions: Commands, name: str, handler: Handler, summary: str, without: str = "none") -> ArgumentParser:
    """Add a command that reads papers, with its flags.

    `without` is the default to show in the help of `--without`. If it is empty, the command has no such flag.
    """
    parser = add_command(actions, name, handler, summary)
    add_model_flags(parser)
    if name != "finetune":
        parser.add_argument("--format", choices=FORMATS, type=str.lower, help="output format")
    papers = parser.add_argument_group("input papers", "Give one paper or a file (default: the snapshot's papers).")
    for key in KEYS:
        flag, is_list = f"--{key.removesuffix('s')}", key.endswith("s")
        metavar, text = ("NAME", f"one of the paper's {key}; may repeat") if is_list else ("TEXT", f"the paper's {key}")
        papers.add_argument(flag, dest=key, action="append", type=parse_text, metavar=metavar, help=text)
    papers.add_argument("--input", metavar="FILE", help="JSON, Parquet, CSV, .xlsx, or a reference manager's export")
    text = "the id of a paper in the snapshot; may repeat"
    papers.add_argument("--paper", action="append", default=[], type=_parse_paper_id, metavar="ID", help=text)
    text = "a condition on the snapshot's table papers, such as 'year >= 2020'"
    papers.add_argument("--where", action="append", default=[], metavar="SQL", help=text)
    if without:
        text = f"parts of the paper to hide from the model, such as abstract,authors (default: {without})"
        papers.add_argument("--without", action="append", metavar="PARTS", help=text)
    return parser


def add_model_flags(parser: ArgumentParser) -> None:
    """Add `--lake`, `--snapshot` and `--model`."""
    parser.add_argument("--lake", metavar="DIR", help="the lake with the snapshot and the default model")
    add_snapshot_flag(parser)
    text = "a model's folder, or a Hugging Face encoder's name (default: the lake's current model)"
    parser.add_argument("--model", metavar="DIR", help=text)


def add_tuning_flags(parser: ArgumentParser) -> None:
    """Add the flags for fine-tuning: `--frozen`, `--epochs` and `--learning-rate`."""
    parser.add_argument("--frozen", action="store_true", help="freeze the model, and fit only a linear layer")
    parser.add_argument("--epochs", type=int, default=5, metavar="N", help="epochs of fine-tuning (default: 5)")
    text = "the peak learning rate (default: 2e-5 at a width of 768, and more for a narrower model)"
    parser.add_argument("--learning-rate", type=float, metavar="RATE", help=text)


def parse_text(text: str) -> str:
    """Strip the value of a flag, and refuse it if it has bytes that are not UTF-8."""
    if text != text.encode(errors="replace").decode():
        raise ArgumentTypeError("it is not UTF-8 text")
    return text.strip()


def _parse_paper_id(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 18):
        raise ArgumentTypeError(f"{text!r} is not a paper_id, which is a number")
    return int(text)


def model_path(args: Namespace) -> str:
    """Return the value of `--model`, or else of `--lake`, whose current model is then meant."""
    if not (args.model or args.lake):
        raise InputError("name a model with --model, or a lake with --lake")
    if args.snapshot and not args.lake:
        raise InputError("--snapshot goes with --lake")
    if not (args.model or locate(args.lake).exists()):  # Only --model may be a name on the Hugging Face Hub.
        raise InputError(explain_missing_model(Lake.at(args.lake)))
    return str(args.model or args.lake)


def snapshot_from_args(args: Namespace) -> Snapshot:
    """Return the published snapshot that `--lake` and `--snapshot` name."""
    if not args.lake:
        raise InputError("this command needs a snapshot: name its lake with --lake")
    return Lake.at(args.lake).published(args.snapshot)


def hidden_parts(args: Namespace) -> list[str]:
    """Return the keys of a paper that `--without` hides from the model."""
    from oag.training.inference.options import parse_parts

    return parse_parts(args.without or ())


def where_clause(args: Namespace) -> str | None:
    """Return the SQL condition of `--where`, or None. Refuse more than one."""
    if len(args.where) > 1:
        raise InputError("give --where once, and join the conditions with AND")
    return args.where[0] if args.where else None


def input_kind(args: Namespace) -> str | None:
    """Return where the papers come from: "typed", "file", "ids" or "snapshot", or None if no flag gives any."""
    used = {
        "typed": any(getattr(args, key) for key in KEYS),
        "file": args.input is not None,
        "ids" if args.paper else "snapshot": args.paper or args.where,
    }
    if len(sources := [source for source, is_used in used.items() if is_used]) > 1:
        raise InputError("give the papers in one way: with --title, with --input, or with --paper and --where")
    return sources[0] if sources else "snapshot" if args.lake else None


def selects_papers(args: Namespace) -> bool:
    """Return whether any flag gives particular papers, as opposed to none or a whole snapshot."""
    return input_kind(args) not in (None, "snapshot") or bool(args.where)


def read_papers(args: Namespace, label: str | None = None, limit: int | None = None) -> Iterator[Json]:
    """Stream the input papers. The first is read at once, so that bad input fails before the model is loaded.

    `label` is the column of labels in a file, and `limit` applies only to a snapshot's papers.
    """
    papers = iter(_open_papers(args, label, limit))
    return chain([next(papers)], papers)


def _open_papers(args: Namespace, label: str | None, limit: int | None) -> Papers:
    """Return the papers that the flags give: those of `--input`, one typed paper, or those of the snapshot."""
    from oag.training.inference.files import read_file
    from oag.training.inference.snapshots import snapshot_papers

    if (source := input_kind(args)) is None:
        raise InputError("there are no papers: type one with --title, or give an --input file or a --lake")
    if source == "file":
        return read_file(locate(args.input), label)
    if source == "typed":
        return [_paper_from_flags(args)]
    return snapshot_papers(snapshot_from_args(args), args.where, args.paper, limit)


def _paper_from_flags(args: Namespace) -> Json:
    """Return the paper that was typed with `--title`, `--author` and so on."""
    paper: Json = {}
    for key in KEYS:
        values = getattr(args, key) or ()
        if key.endswith("s"):
            paper[key] = split_names(key, values)
        elif len(values) > 1:
            raise InputError(f"--{key} is given twice: for several papers, use a file and --input")
        else:
            paper[key] = "".join(values)
    if not any(paper.values()):
        raise InputError("the typed paper is empty")
    return paper | {"id": "1"}


def split_names(key: str, values: Sequence[str]) -> list[str]:
    """Split the values of a flag at semicolons. Authors may be separated as in any author list."""
    from oag.etl.normalize import bylines
    from oag.etl.normalize.types import BadRecord

    try:
        parts = (bylines.parse_byline(text) if key == "authors" else text.split(";") for text in values)
        return [name.strip() for part in parts for name in part if name.strip()]
    except BadRecord:
        raise InputError("--author is ambiguous: put semicolons between people") from None


def print_results(
    args: Namespace,
    papers: Papers,
    compute: Callable[[Papers], Results],
    columns: Sequence[str],
    is_ranked: bool = True,
) -> None:
    """Print the rows that `compute` yields for each paper, after the paper's id and, if `is_ranked`, the row's rank."""
    to_compute, to_label = tee(papers)
    rows = (
        (paper["id"], rank, *row) if is_ranked else (paper["id"], *row)
        for paper, results in zip(to_label, track(compute(to_compute), "papers"), strict=True)
        for rank, row in enumerate(results, 1)
    )
    write_rows(args.format or "table", ["id", "rank", *columns] if is_ranked else ["id", *columns], rows)
