"""`oag bench`: build, import and export benchmark sets, run methods on them, and report the scores."""

import argparse
import json
from dataclasses import replace
from typing import TYPE_CHECKING

from oag.cli import options
from oag.cli.options import Commands, add_command
from oag.cli.printing import write_rows
from oag.errors import InputError
from oag.graph.lake.inventory import INVENTORY
from oag.graph.lake.layout import MANIFEST, Json, Lake
from oag.graph.lake.locations import Location, locate, parse_out_folder, replace_text
from oag.progress import info

if TYPE_CHECKING:
    from oag.benchmarks.sets import BenchmarkSet

SET_HELP = "a benchmark set's folder: LAKE/benchmarks/SNAPSHOT/TASK, or the folder that `import` wrote"


def register(commands: Commands) -> None:
    bench = add_command(commands, "bench", None, "build, import, run and score the benchmark sets of OAG-Bench")
    actions = bench.add_subparsers(required=True, metavar="ACTION")
    listing = add_command(actions, "list", run_list, "list the tasks and their methods, or the sets at a path")
    options.add_format_flag(listing)

    building = add_command(actions, "build", run_build, "build a snapshot's sets, as the `benchmarks` stage does")
    text = "the tasks to build (default: every task that the snapshot supports)"
    building.add_argument("tasks", nargs="*", metavar="TASK", help=text)
    options.add_lake_flag(building)
    options.add_snapshot_flag(building)
    options.add_settings_flags(building)

    importing = add_command(actions, "import", run_import, "make a set from a task's official files, as released")
    importing.add_argument("task", metavar="TASK", help="a task from `oag bench list`")
    importing.add_argument("path", metavar="PATH", help="the folder of the files, or the main file among them")
    text = "the split to score on; files with no splits of their own all go into it, and --out keeps its other splits"
    importing.add_argument("--split", choices=("train", "valid", "test"), type=str.lower, help=text)

    exporting = add_command(actions, "export", run_export, "write a set in the layout of the official files")
    scoring = add_command(actions, "score", run_score, "score a submission in the official format")
    running = add_command(actions, "run", run, "fit a method, score its predictions and record the result")
    for parser in (exporting, scoring, running):
        parser.add_argument("folder", metavar="SET", help=SET_HELP)
    scoring.add_argument("file", metavar="FILE", help="the predictions, in the task's official format")
    running.add_argument("method", metavar="METHOD", help="a name from `oag bench list`, or your own file.py:Class")
    text = "a lake, a model's folder or a Hugging Face model"
    options.add_setting_alias(running, "--encoder", "encoder", "MODEL", text)
    running.add_argument("--submission", metavar="FILE", help="also write the predictions, in the official format")
    for parser in (importing, exporting):
        parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    for parser in (scoring, running):
        parser.add_argument("--split", type=str.lower, metavar="NAME", help="the split to score on (usually test)")
        options.add_format_flag(parser, ("table", "json"))
    for parser, owner in ((importing, "the importer"), (running, "the method")):
        parser.add_argument("--seed", type=int, default=0, metavar="N", help=f"the random seed of {owner} (default: 0)")
        text = f"an option of {owner}; may repeat"
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)

    reporting = add_command(actions, "report", run_report, "print the leaderboard of recorded results")
    options.add_format_flag(reporting)
    for parser, default in ((listing, ""), (reporting, " (default: the working folder)")):
        parser.add_argument("paths", nargs="*", metavar="PATH", help=f"a set, a folder of sets or a lake{default}")
        parser.add_argument("--lake", dest="lakes", action="append", default=[], metavar="DIR", help="the same as PATH")
    reporting.add_argument("--html", metavar="FILE", help="also write the leaderboard as an HTML page")


def _parse_options(args: argparse.Namespace) -> dict[str, str]:
    """Return the `--set` options as a dictionary, and check `--seed`."""
    if not 0 <= args.seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}")
    if malformed := [option for option in args.set if "=" not in option]:
        raise InputError(f"--set {malformed[0]}: write it as KEY=VALUE")
    pairs = (option.split("=", 1) for option in args.set)
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


def _open_set(path: str) -> "BenchmarkSet":
    """Open the benchmark set in the folder that the user named."""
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


def run_list(args: argparse.Namespace) -> None:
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


def run_build(args: argparse.Namespace) -> None:
    """Run the `benchmarks` stage, and print the folder of its sets."""
    from oag.pipeline.runner import run_stages

    settings = options.settings_from_args(args)
    benchmarks = replace(settings.benchmarks, tasks=tuple(args.tasks) or settings.benchmarks.tasks)
    run = run_stages(Lake.at(args.lake), args.snapshot, replace(settings, benchmarks=benchmarks), ["benchmarks"])
    print(run.lake.benchmarks(run.snapshot.name))


def run_import(args: argparse.Namespace) -> None:
    """Import official files as a set, and print the sizes of its splits."""
    from oag.benchmarks.catalogue import task_named
    from oag.benchmarks.files import InputFiles
    from oag.benchmarks.importing import import_set
    from oag.benchmarks.sets import format_counts

    task, out = task_named(args.task), parse_out_folder(args.out, MANIFEST)
    manifest = import_set(task, InputFiles(locate(args.path), args.seed, _parse_options(args)), out, args.split)
    print(f"{args.out}: {task.name}, {format_counts(manifest['rows'])}")


def run_export(args: argparse.Namespace) -> None:
    """Export a set, and print the names of the first files."""
    from oag.benchmarks.importing import export_set

    names = export_set(_open_set(args.folder), parse_out_folder(args.out))
    print(f"{args.out}: {', '.join(names[:8])}" + (f" and {len(names) - 8:,} more" if len(names) > 8 else ""))


def run_score(args: argparse.Namespace) -> None:
    """Print the scores of a submitted file."""
    from oag.benchmarks.scoring import score_file

    _print_result(score_file(_open_set(args.folder), locate(args.file), args.split), args.format)


def run(args: argparse.Namespace) -> None:
    """Run a method on a set, and print its scores."""
    from oag.benchmarks.runner import run_method

    benchmark, submission = _open_set(args.folder), _output_file(args.submission, "--submission")
    result = run_method(benchmark, args.method, _parse_options(args), args.split, args.seed, submission)
    _print_result(result, args.format)


def _print_result(result: Json, output_format: str) -> None:
    """Print a benchmark result as JSON, or as a line for each metric with its 95% confidence interval."""
    if output_format == "json":
        print(json.dumps(result))
        return
    width = max([9, *map(len, result["metrics"])])
    for name, value in result["metrics"].items():
        low, high = result["intervals"][name]
        print(f"{name:<{width}} {value:.4f}  (95%: {low:.4f} to {high:.4f})")
    if "unanswered" in result:
        print(f"on {result['papers']:,} {result['split']} papers, {result['unanswered']:,} of them unanswered")
    else:
        print(f"on {result['rows']:,} {result['split']} rows of {result['task']}")


def run_report(args: argparse.Namespace) -> None:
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
