"""The `oag bench` commands. Each handler imports what it needs, so that `oag --help` stays fast."""

import argparse
import json
from dataclasses import replace
from typing import TYPE_CHECKING

from oag.cli.options import Commands, add_lake_flag, add_settings_flags, add_snapshot_flag, settings_from_args
from oag.cli.printing import FORMATS, write_rows
from oag.errors import InputError
from oag.graph.lake.inventory import INVENTORY
from oag.graph.lake.layout import MANIFEST, Json, Lake
from oag.graph.lake.locations import Location, locate, parse_out_folder, replace_text
from oag.progress import info

if TYPE_CHECKING:
    from oag.benchmarks.sets import BenchmarkSet

SET_HELP = "a benchmark set's folder: LAKE/benchmarks/SNAPSHOT/TASK, or the folder that `import` wrote"


def register(commands: Commands) -> None:
    """Add `oag bench` and its actions to the command line."""
    bench = commands.add_parser("bench", help="build, import, run and score the benchmark sets of OAG-Bench")
    actions = bench.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, handler: object, text: str, formats: tuple[str, ...] = ()) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = actions.add_parser(name, help=text, description=text)
        parser.set_defaults(handler=handler)
        if formats:
            parser.add_argument("--format", choices=formats, default="table", type=str.lower)
        return parser

    listing = add_action("list", list_tasks, "list the tasks and their methods, or the sets at a path", FORMATS)

    building = add_action("build", build, "build a snapshot's sets on Spark, as the `benchmarks` stage does")
    building.add_argument("tasks", nargs="*", metavar="TASK", help="by default, every task that the snapshot supports")
    add_lake_flag(building)
    add_snapshot_flag(building)
    add_settings_flags(building)

    importing = add_action("import", import_files, "make a set from a task's official files, as they were released")
    importing.add_argument("task", metavar="TASK", help="see `oag bench list`")
    importing.add_argument("path", metavar="PATH", help="the folder of the files, or the main file among them")
    text = "the split to score on; files with no splits of their own all go into it, and --out keeps its other splits"
    importing.add_argument("--split", choices=("train", "valid", "test"), type=str.lower, help=text)

    exporting = add_action("export", export, "write a set in the layout of the official files")
    scoring = add_action("score", score, "score a submission in the official format", ("table", "json"))
    running = add_action("run", run, "fit a method, score its predictions and record the result", ("table", "json"))
    for parser in (exporting, scoring, running):
        parser.add_argument("set", metavar="SET", help=SET_HELP)
    scoring.add_argument("file", metavar="FILE")
    running.add_argument("method", metavar="METHOD", help="a name from `oag bench list`, or your own module:Class")
    text = "a lake, a model's folder or a Hugging Face model; short for --set encoder=MODEL"
    running.add_argument(
        "--encoder", dest="options", action="append", default=[], type="encoder={}".format, metavar="MODEL", help=text
    )
    running.add_argument("--submission", metavar="FILE", help="also write the predictions, in the official format")
    for parser in (importing, exporting):
        parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    for parser in (scoring, running):
        parser.add_argument("--split", type=str.lower, metavar="NAME", help="the split to score on (usually test)")
    for parser, owner in ((importing, "the importer"), (running, "the method")):
        parser.add_argument("--seed", type=int, default=0)
        text = f"an option of {owner}; may be repeated"
        parser.add_argument("--set", dest="options", action="append", default=[], metavar="KEY=VALUE", help=text)

    reporting = add_action("report", report, "print the leaderboard of recorded results", FORMATS)
    for parser, default in ((listing, ""), (reporting, " (default: the working folder)")):
        parser.add_argument("paths", nargs="*", metavar="PATH", help=f"a set, a folder of sets or a lake{default}")
        parser.add_argument("--lake", dest="lakes", action="append", default=[], metavar="DIR", help="the same as PATH")
    reporting.add_argument("--html", metavar="FILE", help="also write the leaderboard as an HTML page")


def _parse_options(args: argparse.Namespace) -> dict[str, str]:
    """Return the `--set` options as a dictionary, and check `--seed`."""
    if not 0 <= args.seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}")
    if malformed := [option for option in args.options if "=" not in option]:
        raise InputError(f"--set {malformed[0]}: write it as KEY=VALUE")
    pairs = (option.split("=", 1) for option in args.options)
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


def _open_set(path: str) -> "BenchmarkSet":
    from oag.benchmarks.sets import BenchmarkSet

    return BenchmarkSet(locate(path))


def _output_file(path: str | None, flag: str) -> Location | None:
    """Return the file that an output flag names, and create its folder. Refuse a name that could overwrite a set."""
    if path is None:
        return None
    if not path.strip() or (file := locate(path)).is_dir():
        raise InputError(f"{flag} needs the name of a file, and {path!r} is not one")
    if file.suffix.lower() == ".parquet" or file.name in (MANIFEST, INVENTORY):
        raise InputError(f"{flag} writes text, and {file.name} is named like a file of a set: choose another name")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def list_tasks(args: argparse.Namespace) -> None:
    """Print the sets at the given paths or, with no path, the tasks and their methods."""
    from oag.benchmarks.baselines.catalogue import METHODS
    from oag.benchmarks.catalogue import TASKS
    from oag.benchmarks.sets import find_sets, format_counts

    if paths := args.paths + args.lakes:
        sets = (benchmark for path in paths for benchmark in find_sets(locate(path)))
        rows = ((str(s.folder), s.manifest["task"], format_counts(s.manifest["rows"]), s.labels) for s in sets)
        write_rows(args.format, ("set", "task", "rows", "labels"), rows)
    else:
        tasks = ((name, task.family, task.metric, " ".join(METHODS[name])) for name, task in TASKS.items())
        write_rows(args.format, ("task", "family", "metric", "methods"), tasks)


def build(args: argparse.Namespace) -> None:
    """Run the `benchmarks` stage, and print the folder of its sets."""
    from oag.pipeline.runner import run_stages

    settings = settings_from_args(args)
    benchmarks = replace(settings.benchmarks, tasks=tuple(args.tasks) or settings.benchmarks.tasks)
    run = run_stages(Lake.at(args.lake), args.snapshot, replace(settings, benchmarks=benchmarks), ["benchmarks"])
    print(run.lake.benchmarks(run.snapshot.name))


def import_files(args: argparse.Namespace) -> None:
    """Import official files as a set, and print the sizes of its splits."""
    from oag.benchmarks.catalogue import task_named
    from oag.benchmarks.files import InputFiles
    from oag.benchmarks.importing import import_set
    from oag.benchmarks.sets import format_counts

    task, out = task_named(args.task), parse_out_folder(args.out, MANIFEST)
    manifest = import_set(task, InputFiles(locate(args.path), args.seed, _parse_options(args)), out, args.split)
    print(f"{args.out}: {task.name}, {format_counts(manifest['rows'])}")


def export(args: argparse.Namespace) -> None:
    """Export a set, and print the names of the first files."""
    from oag.benchmarks.importing import export_set

    names = export_set(_open_set(args.set), parse_out_folder(args.out))
    print(f"{args.out}: {', '.join(names[:8])}{f' and {len(names) - 8:,} more' * (len(names) > 8)}")


def score(args: argparse.Namespace) -> None:
    """Print the scores of a submitted file."""
    from oag.benchmarks.scoring import score_file

    _print_result(score_file(_open_set(args.set), locate(args.file), args.split), args.format)


def run(args: argparse.Namespace) -> None:
    """Run a method on a set, and print its scores."""
    from oag.benchmarks.runner import run_method

    benchmark, submission = _open_set(args.set), _output_file(args.submission, "--submission")
    result = run_method(benchmark, args.method, _parse_options(args), args.split, args.seed, submission)
    _print_result(result, args.format)


def _print_result(result: Json, output_format: str) -> None:
    if output_format == "json":
        print(json.dumps(result))
        return
    width = max([9, *map(len, result["metrics"])])
    for name, value in result["metrics"].items():
        print(f"{name:<{width}} {value:.4f}  (95%: {{:.4f}} to {{:.4f}})".format(*result["intervals"][name]))
    if "unanswered" in result:
        print(f"on {result['papers']:,} {result['split']} papers, {result['unanswered']:,} of them unanswered")
    else:
        print(f"on {result['rows']:,} {result['split']} rows of {result['task']}")


def report(args: argparse.Namespace) -> None:
    """Print the leaderboards of the sets at the given paths, and write them as HTML if asked."""
    from oag.benchmarks.leaderboard import Entry, read_leaderboards, render_html
    from oag.benchmarks.sets import find_sets

    page, paths = _output_file(args.html, "--html"), args.paths + args.lakes or ["."]
    sets = (benchmark for path in paths for benchmark in find_sets(locate(path)))
    if not (boards := [board for benchmark in sets for board in read_leaderboards(benchmark)]):
        raise InputError(f"no result is recorded in {', '.join(paths)}: get one with `oag bench run SET METHOD`")
    if page:
        replace_text(page, render_html(boards))
        info(f"  wrote {page}")
    if args.format != "table":
        rows = ((board.name, board.split, board.metric, *entry) for board in boards for entry in board.entries)
        write_rows(args.format, ("set", "split", "metric", *Entry._fields), rows)
        return
    for board in boards:
        print(f"{board.heading}\n  labels: {board.labels}")
        write_rows("table", board.columns, (entry.cells for entry in board.entries))
        print()
