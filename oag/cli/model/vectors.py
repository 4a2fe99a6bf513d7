"""`oag model embed`, and the commands that compare vectors: `similar`, `reviewers` and `disambiguate`."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from oag.api import load_model, load_predictor
from oag.cli.model import inputs
from oag.cli.options import Commands
from oag.cli.printing import write_rows
from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake
from oag.graph.lake.locations import local_path, locate
from oag.progress import info, track
from oag.training.model.papers import KEYS

if TYPE_CHECKING:
    from oag.training.inference.neighbours import PaperSearch
    from oag.training.inference.predictor import Vectors

Search = Callable[["PaperSearch", inputs.Papers], Iterable[list[Json]]]
"""A function that yields the hits in an index for each paper."""


def register(actions: Commands) -> None:
    parser = inputs.add_action(actions, "embed", run_embed, "compute a vector for each paper, or for each entity name")
    text = "paper (the default), author, venue, affiliation or field"
    parser.add_argument("--kind", default="paper", type=lambda word: word.lower().removesuffix("s"), help=text)
    parser.add_argument("--names", metavar="FILE", help="a file of entity names to embed, one on each line")
    text = "a Parquet file to write; for a whole snapshot, a folder (rerun to resume)"
    parser.add_argument("--out", metavar="PATH", help=text)

    text = "find the snapshot's papers that are most like each paper"
    similar = inputs.add_action(actions, "similar", run_similar, text, without="")
    text = "suggest reviewers, excluding a submission's authors and their recent co-authors"
    reviewers = inputs.add_action(actions, "reviewers", run_reviewers, text, without="")
    for parser in (similar, reviewers):
        text = "the --out of `oag model embed` (default: vectors that are computed once and kept in the lake)"
        parser.add_argument("--embeddings", metavar="DIR", help=text)
        parser.add_argument("--top", type=int, default=10, metavar="N", help="results for each paper (default: 10)")
    text = "exclude co-authors from this many years before an author's last paper (default: 5)"
    reviewers.add_argument("--conflict-years", type=int, default=5, metavar="N", help=text)
    text = "give no reviewer more than N of the submissions (default: no limit)"
    reviewers.add_argument("--max-load", type=int, metavar="N", help=text)

    text = "cluster the papers that share an author name into people"
    parser = inputs.add_action(actions, "disambiguate", run_disambiguate, text, "abstract,authors,affiliations")
    parser.add_argument("--name", help="use the snapshot's papers that have an author of this name")
    text = "the cosine above which two papers are merged (default: the best on the snapshot's validation names)"
    parser.add_argument("--threshold", type=float, metavar="COSINE", help=text)


def run_embed(args: argparse.Namespace) -> None:
    """Compute vectors for papers or entity names. Print them, or write them as Parquet to `--out`."""
    if args.out is not None and args.format:
        raise InputError("--out writes Parquet, so it takes no --format")
    if args.kind != "paper" and args.without:
        raise InputError("--without applies to papers")
    if args.names is None and inputs.input_kind(args) == "snapshot":
        if args.out is None:
            raise InputError("a snapshot's vectors go to a folder: name it with --out")
        options = {"kind": args.kind, "snapshot": args.snapshot, "where": inputs.where_clause(args)}
        model = load_model(inputs.model_path(args))
        print(model.embed_snapshot(args.lake, args.out, **options, without=inputs.hidden_parts(args)))
        return
    key, batches = ("id", _paper_vectors(args)) if args.kind == "paper" else ("name", _name_vectors(args))
    if args.out is None:
        rows = (row for ids, vectors in batches for row in zip(ids, vectors.tolist(), strict=True))
        write_rows(args.format or "json", [key, "vector"], track(rows, "vectors"))
        return
    import pyarrow as pa

    from oag.training.inference.snapshot_jobs import vector_table, write_atomically

    if (out := local_path(args.out, "--out")).exists() or out.suffix.lower() != ".parquet":
        raise InputError(f"--out {args.out}: name a new file that ends in .parquet")
    write_atomically(out, (vector_table(key, pa.array(ids), vectors) for ids, vectors in track(batches, "batches")))
    print(out)


def _paper_vectors(args: argparse.Namespace) -> Iterator[tuple[Sequence[object], "Vectors"]]:
    """Embed the input papers, and yield the ids and the vectors of each batch."""
    from oag.training.inference.predictor import chunks

    if args.names is not None:
        raise InputError("--names needs --kind: author, venue, affiliation or field")
    papers, without = inputs.read_papers(args), inputs.hidden_parts(args)
    model = load_model(inputs.model_path(args))
    for batch in chunks(papers, 1000):
        yield [paper["id"] for paper in batch], model.embed(batch, without=without)


def _name_vectors(args: argparse.Namespace) -> Iterator[tuple[Sequence[object], "Vectors"]]:
    """Embed the names in `--names`, or else the names of that kind in the input papers, in batches."""
    from oag.training.inference.files import read_names
    from oag.training.inference.options import parse_kind, parse_papers
    from oag.training.inference.predictor import chunks

    kind = parse_kind(args.kind)
    if args.names is None:
        names = [name for paper in parse_papers(inputs.read_papers(args)) for name in paper.entities[kind]]
    elif not inputs.selects_papers(args):
        names = read_names(locate(args.names))
    else:
        raise InputError("give either --names or papers")
    if not names:
        raise InputError(f"the input names no {args.kind}")
    model = load_model(inputs.model_path(args))
    for batch in chunks(dict.fromkeys(names), 1000):
        yield batch, model.embed_names(batch, args.kind)


def _print_search_results(args: argparse.Namespace, find: Search, columns: Sequence[str]) -> None:
    """Search the snapshot's vectors for each input paper, and print these columns of the hits."""
    from oag.training.inference.neighbours import MAX_NEIGHBOURS, PaperSearch
    from oag.training.inference.options import check_range

    snapshot = inputs.snapshot_from_args(args)
    if not inputs.selects_papers(args):
        raise InputError("say which papers: type one with --title, or give --input, --paper or --where")
    check_range("top", args.top, 1, MAX_NEIGHBOURS)  # Before the snapshot is embedded, which may take long.
    papers = inputs.read_papers(args)
    folder = None if args.embeddings is None else local_path(args.embeddings, "--embeddings")
    index = PaperSearch(load_predictor(inputs.model_path(args)), Lake.at(args.lake), snapshot, folder)

    def search(stream: inputs.Papers) -> inputs.Results:
        return ([[row[column] for column in columns] for row in hits] for hits in find(index, stream))

    inputs.print_results(args, papers, search, columns)


def run_similar(args: argparse.Namespace) -> None:
    """Print the snapshot's papers whose vectors are nearest to that of each input paper."""
    from oag.training.inference.neighbours import find_similar

    columns = ["paper_id", "cosine", "year", "title"]
    _print_search_results(args, lambda index, papers: find_similar(index, papers, args.top), columns)


def run_reviewers(args: argparse.Namespace) -> None:
    """Print suggested reviewers for each input paper, except its authors and their recent co-authors."""
    from oag.training.inference.reviewers import find_reviewers

    def find(index: "PaperSearch", papers: inputs.Papers) -> Iterable[list[Json]]:
        return find_reviewers(index, papers, args.top, args.conflict_years, args.max_load)

    _print_search_results(args, find, ["author_id", "name", "score", "nearest_paper_id", "nearest_title"])


def _best_threshold(args: argparse.Namespace, without: Sequence[str]) -> float:
    """Choose the cosine threshold that clusters the snapshot's validation names best."""
    from oag.training.evaluation.datasets import draw_namesakes, open_holdout
    from oag.training.evaluation.names import choose_threshold
    from oag.training.evaluation.scores import SkipTask

    if not args.lake:
        raise InputError("the best cosine depends on the model: give --threshold, or a --lake to choose one on")
    try:
        with open_holdout(inputs.snapshot_from_args(args)) as db:
            valid, _ = draw_namesakes(db)
    except SkipTask as reason:
        raise InputError(f"give --threshold, since none can be chosen here: {reason}") from None
    visible_parts = [key for key in KEYS if key not in without]
    threshold = choose_threshold(load_predictor(inputs.model_path(args)), valid, visible_parts)
    info(f"  --threshold {threshold} does best on {len(valid)} of the snapshot's names")
    return threshold


def run_disambiguate(args: argparse.Namespace) -> None:
    """Cluster the papers under one author name into people by their vectors, and print each paper's person."""
    from oag.training.inference.disambiguation import HIDDEN_PARTS, MAX_PAPERS, find_papers_by_author

    if inputs.selects_papers(args) == (args.name is not None):
        raise InputError("give either --name with --lake, or the papers under the name with --input")
    if args.name is not None:
        papers = find_papers_by_author(inputs.snapshot_from_args(args), args.name)
    else:  # Read one paper more than the limit, so that too long a list is refused and not silently cut.
        papers = list(islice(inputs.read_papers(args, limit=MAX_PAPERS), MAX_PAPERS + 1))
    without = HIDDEN_PARTS if args.without is None else inputs.hidden_parts(args)
    threshold = _best_threshold(args, without) if args.threshold is None else args.threshold
    people = load_model(inputs.model_path(args)).disambiguate(papers, threshold, without=without)
    rows = [(paper["id"], person, paper.get("title")) for paper, person in zip(papers, people, strict=True)]
    write_rows(args.format or "table", ["id", "person", "title"], sorted(rows, key=lambda row: row[1]))
