"""`oag model embed`, and what the vectors serve: `similar`, `reviewers` and `disambiguate`."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from oag.api import load_model, open_reader
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.cli.printing import write_rows
from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import local_path, locate
from oag.progress import counted, note
from oag.training.model.papers import KEYS

if TYPE_CHECKING:
    from oag.training.inference.neighbours import Index
    from oag.training.inference.predictor import Vectors


def register(actions: Commands) -> None:
    parser = inputs.add_action(actions, "embed", "give a vector for each paper, or each entity by itself", run_embed)
    text = "paper (the default), author, venue, affiliation or field"
    parser.add_argument("--kind", default="paper", type=lambda word: word.lower().removesuffix("s"), help=text)
    parser.add_argument("--names", metavar="FILE", help="entities of that kind, one on each line")
    text = "a Parquet file to write; for a snapshot, a folder, in which the same command resumes"
    parser.add_argument("--out", metavar="PATH", help=text)

    for name, text, handler in (
        ("similar", "find the snapshot's papers that are most like each paper", run_similar),
        ("reviewers", "suggest reviewers, without a submission's authors and their recent co-authors", run_reviewers),
    ):
        parser = inputs.add_action(actions, name, text, handler, without=None)
        parser.add_argument("--embeddings", required=True, metavar="DIR", help="the --out of `oag model embed`")
        parser.add_argument("--top", type=int, default=10, metavar="N", help="how many (default: 10)")
    text = "co-authors count within this many years of an author's last paper (default: 5)"
    parser.add_argument("--conflict-years", type=int, default=5, metavar="N", help=text)

    text = "divide the papers under one name among people"
    parser = inputs.add_action(actions, "disambiguate", text, run_disambiguate, "abstract,authors,affiliations")
    parser.add_argument("--name", help="take the snapshot's papers that print this name")
    text = "the cosine that joins two papers (default: the best on the snapshot's validation names)"
    parser.add_argument("--threshold", type=float, metavar="COSINE", help=text)


def run_embed(args: argparse.Namespace) -> None:
    if args.out is not None and args.format:
        raise InputError("--out writes Parquet, so it takes no --format")
    if args.kind != "paper" and args.without:
        raise InputError("--without applies to papers")
    if args.names is None and inputs.source_of(args) == "snapshot":
        if args.out is None:
            raise InputError("a snapshot's vectors go to a folder: name it with --out")
        asked = {"kind": args.kind, "snapshot": args.snapshot, "where": inputs.where_of(args)}
        model = load_model(inputs.model_of(args))
        print(model.embed_snapshot(args.lake, args.out, **asked, without=inputs.without_of(args)))
        return
    key, batches = ("id", _paper_vectors(args)) if args.kind == "paper" else ("name", _name_vectors(args))
    if args.out is None:
        rows = (row for ids, vectors in batches for row in zip(ids, vectors.tolist(), strict=True))
        write_rows(args.format or "json", [key, "vector"], counted(rows, "vectors"))
        return
    import pyarrow as pa

    from oag.training.inference.parts import vector_table, write_whole

    if (out := local_path(args.out, "--out")).exists() or out.suffix.lower() != ".parquet":
        raise InputError(f"--out {args.out}: name a new file that ends in .parquet")
    write_whole(out, (vector_table(key, pa.array(ids), vectors) for ids, vectors in counted(batches, "batches")))
    print(out)


def _paper_vectors(args: argparse.Namespace) -> Iterator[tuple[Sequence[object], "Vectors"]]:
    from oag.training.inference.predictor import chunks

    if args.names is not None:
        raise InputError("--names needs --kind: author, venue, affiliation or field")
    papers, without = inputs.papers_in(args), inputs.without_of(args)
    model = load_model(inputs.model_of(args))
    for some in chunks(papers, 1000):
        yield [paper["id"] for paper in some], model.embed(some, without=without)


def _name_vectors(args: argparse.Namespace) -> Iterator[tuple[Sequence[object], "Vectors"]]:
    """Those of `--names`, or else each that the papers have."""
    from oag.training.inference.files import read_names
    from oag.training.inference.options import kind_of, papers_of
    from oag.training.inference.predictor import chunks

    kind = kind_of(args.kind)
    if args.names is None:
        names = [name for paper in papers_of(inputs.papers_in(args)) for name in paper.entities[kind]]
    elif inputs.source_of(args) in (None, "snapshot") and not args.where:
        names = read_names(locate(args.names))
    else:
        raise InputError("give either --names or papers")
    if not names:
        raise InputError(f"the input names no {args.kind}")
    model = load_model(inputs.model_of(args))
    for some in chunks(dict.fromkeys(names), 1000):
        yield some, model.embed_names(some, args.kind)


def _print_near(
    args: argparse.Namespace, find: Callable[["Index", inputs.Papers], Iterable[list[Json]]], columns: Sequence[str]
) -> None:
    from oag.training.inference.neighbours import Index

    snapshot = inputs.snapshot_of(args)
    if inputs.source_of(args) == "snapshot" and not args.where:
        raise InputError("say which papers: type one with --title, or give --input, --paper or --where")
    papers = inputs.papers_in(args)
    index = Index(open_reader(inputs.model_of(args)), snapshot, local_path(args.embeddings, "--embeddings"))

    def answer(some: inputs.Papers) -> Iterator[list[list[object]]]:
        return ([[row[column] for column in columns] for row in found] for found in find(index, some))

    inputs.print_answers(args, papers, answer, columns)


def run_similar(args: argparse.Namespace) -> None:
    from oag.training.inference.neighbours import similar

    _print_near(args, lambda index, papers: similar(index, papers, args.top), ["paper_id", "cosine", "year", "title"])


def run_reviewers(args: argparse.Namespace) -> None:
    from oag.training.inference.reviewers import reviewers

    columns = ["author_id", "name", "score", "nearest_paper_id", "nearest_title"]
    _print_near(args, lambda index, papers: reviewers(index, papers, args.top, args.conflict_years), columns)


def _best_threshold(args: argparse.Namespace, without: Sequence[str]) -> float:
    from oag.training.evaluation.names import threshold_for
    from oag.training.evaluation.scores import Unsupported
    from oag.training.evaluation.sets import examining, namesakes

    if not args.lake:
        raise InputError("the best cosine depends on the model: give --threshold, or a --lake to choose one on")
    try:
        with examining(inputs.snapshot_of(args)) as db:
            valid, _ = namesakes(db)
    except Unsupported as reason:
        raise InputError(f"give --threshold, since none can be chosen here: {reason}") from None
    found = threshold_for(open_reader(inputs.model_of(args)), valid, [key for key in KEYS if key not in without])
    note(f"  --threshold {found} does best on {len(valid)} of the snapshot's names")
    return found


def run_disambiguate(args: argparse.Namespace) -> None:
    from oag.training.inference.namesakes import MOST_PAPERS, UNUSED, papers_under

    is_unnamed = inputs.source_of(args) in (None, "snapshot") and not args.where
    if is_unnamed == (args.name is None):
        raise InputError("give either --name with --lake, or the papers under the name with --input")
    if is_unnamed:
        papers = papers_under(inputs.snapshot_of(args), args.name)
    else:
        papers = list(islice(inputs.papers_in(args, most=MOST_PAPERS), MOST_PAPERS + 1))
    without = UNUSED if args.without is None else inputs.without_of(args)
    threshold = _best_threshold(args, without) if args.threshold is None else args.threshold
    found = load_model(inputs.model_of(args)).disambiguate(papers, threshold, without=without)
    rows = [(paper["id"], person, paper.get("title")) for paper, person in zip(papers, found, strict=True)]
    write_rows(args.format or "table", ["id", "person", "title"], sorted(rows, key=lambda row: row[1]))
