"""How the actions of `oag model` are told their model and their papers, and how they print their answers."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, tee
from typing import Any

from oag.cli.options import Commands, add_snapshot
from oag.cli.printing import FORMATS, write_rows
from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import locate
from oag.progress import counted
from oag.training.model.papers import KEYS

Papers = Iterable[Json]


def add_action(
    actions: Commands, name: str, text: str, handler: Callable[[argparse.Namespace], None], without: str | None = ""
) -> argparse.ArgumentParser:
    """`without` is that flag's default, or None for an action that lacks it."""
    parser: argparse.ArgumentParser = actions.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
    parser.set_defaults(handler=handler)
    add_model(parser)
    if name != "finetune":
        parser.add_argument("--format", choices=FORMATS, type=str.lower, help="how the answer is printed")
    papers = parser.add_argument_group("the papers", "One that is typed, those of a file, or else the snapshot's.")
    for key in KEYS:
        many = key.endswith("s")
        flag, told = f"--{key.removesuffix('s')}", f"of the typed paper{'; may repeat' * many}"
        papers.add_argument(
            flag, dest=key, action="append", type=text_of, metavar="NAME" if many else "TEXT", help=told
        )
    papers.add_argument("--input", metavar="FILE", help="JSON, Parquet, CSV, .xlsx, or a reference manager's export")
    told = "one of the snapshot's; may repeat"
    papers.add_argument("--paper", action="append", default=[], type=paper_id, metavar="ID", help=told)
    told = "a condition on the snapshot's table papers, such as 'year >= 2020'"
    papers.add_argument("--where", action="append", default=[], metavar="SQL", help=told)
    if without is not None:
        told = f"parts that the model is not to see, such as abstract,authors (default: {without or 'none'})"
        papers.add_argument("--without", action="append", metavar="PARTS", help=told)
    return parser


def add_model(parser: argparse.ArgumentParser, text: str = "a model's folder") -> None:
    parser.add_argument("--lake", metavar="DIR", help="gives the snapshot, and the model unless one is named")
    add_snapshot(parser)
    parser.add_argument("--model", metavar="DIR", help=f"{text} (default: the lake's current model)")


def add_tuning(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frozen", action="store_true", help="fit only a linear layer, on the vectors as they are")
    parser.add_argument("--epochs", type=int, default=5, metavar="N", help="unless frozen (default: 5)")
    text = "the peak (default: 2e-5 at a width of 768, and more for a narrower model)"
    parser.add_argument("--learning-rate", type=float, metavar="RATE", help=text)


def text_of(written: str) -> str:
    if written != written.encode(errors="replace").decode():
        raise argparse.ArgumentTypeError("it is not UTF-8 text")
    return written.strip()


def paper_id(written: str) -> int:
    if not (written.strip().isdecimal() and len(written) < 18):
        raise argparse.ArgumentTypeError(f"{written!r} is not a paper_id, which is a number")
    return int(written)


def model_of(args: argparse.Namespace) -> str:
    if not (args.model or args.lake):
        raise InputError("name a model with --model, or a lake with --lake")
    if args.snapshot and not args.lake:
        raise InputError("--snapshot goes with --lake")
    return str(args.model or args.lake)


def snapshot_of(args: argparse.Namespace) -> Snapshot:
    if not args.lake:
        raise InputError("this needs a snapshot: name its lake with --lake")
    return Lake.at(args.lake).published(args.snapshot)


def without_of(args: argparse.Namespace) -> list[str]:
    from oag.training.inference.options import keys_of

    return keys_of(args.without or ())


def where_of(args: argparse.Namespace) -> str | None:
    if len(args.where) > 1:
        raise InputError("give --where once, and join the conditions with AND")
    return args.where[0] if args.where else None


def source_of(args: argparse.Namespace) -> str | None:
    """`typed`, `file`, `some` of the snapshot's by id, or the `snapshot`. None if nothing is named."""
    given = {
        "typed": any(getattr(args, key) for key in KEYS),
        "file": args.input is not None,
        "some" if args.paper else "snapshot": args.paper or args.where,
    }
    if len(sources := [source for source, is_given in given.items() if is_given]) > 1:
        raise InputError("give the papers in one way: typed, with --input, or with --paper and --where")
    return sources[0] if sources else "snapshot" if args.lake else None


def papers_in(args: argparse.Namespace, label: str | None = None, most: int | None = None) -> Iterator[Json]:
    """The first is read at once, so that a mistake is found before the model is loaded."""
    papers = iter(_papers(args, label, most))
    return chain([next(papers)], papers)


def _papers(args: argparse.Namespace, label: str | None, most: int | None) -> Papers:
    from oag.training.inference.files import read_file
    from oag.training.inference.networks import snapshot_papers

    if (source := source_of(args)) is None:
        raise InputError(
            "there are no papers: type one with --title, or name a file with --input or a lake with --lake"
        )
    if source == "file":
        return read_file(locate(args.input), label)
    return [_typed(args)] if source == "typed" else snapshot_papers(snapshot_of(args), args.where, args.paper, most)


def _typed(args: argparse.Namespace) -> Json:
    paper: Json = {}
    for key in KEYS:
        given = getattr(args, key) or ()
        if key.endswith("s"):
            paper[key] = typed_names(key, given)
        elif len(given) > 1:
            raise InputError(f"--{key} is given twice: one paper is typed, and more go in a file for --input")
        else:
            paper[key] = "".join(given)
    if not any(paper.values()):
        raise InputError("the typed paper is empty")
    return paper | {"id": "1"}


def typed_names(key: str, given: Sequence[str]) -> list[str]:
    """One flag may hold several, between semicolons. Authors may be written as any byline is."""
    from oag.etl.normalize import bylines
    from oag.etl.normalize.values import BadRecord

    try:
        parts = (bylines.names(text) if key == "authors" else text.split(";") for text in given)
        return [name.strip() for some in parts for name in some if name.strip()]
    except BadRecord:
        raise InputError("--author is ambiguous: put semicolons between people") from None


def print_answers(
    args: argparse.Namespace,
    papers: Papers,
    answer: Callable[[Papers], Iterable[Iterable[Sequence[Any]]]],
    columns: Sequence[str],
    is_ranked: bool = True,
) -> None:
    """`answer` gives the rows of each paper in turn. They follow its id and, if ranked, their place."""
    asked, named = tee(papers)
    rows = (
        (paper["id"], *[place][:is_ranked], *row)
        for paper, found in zip(named, counted(answer(asked), "papers"), strict=True)
        for place, row in enumerate(found, 1)
    )
    write_rows(args.format or "table", ["id", *["rank"][:is_ranked], *columns], rows)
