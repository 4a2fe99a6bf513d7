"""`oag bench`."""

import argparse
import json
from dataclasses import replace
from typing import TYPE_CHECKING

from oag.cli.options import Commands, add_lake, add_settings, add_snapshot, settings_of
from oag.cli.printing import FORMATS, write_rows
from oag.errors import InputError
from oag.graph.lake.inventory import INVENTORY
from oag.graph.lake.layout import MANIFEST, Json, Lake
from oag.graph.lake.locations import Location, locate, new_folder
from oag.progress import note

if TYPE_CHECKING:
    from oag.benchmarks.sets import Set

SET = "a set's folder: LAKE/benchmarks/SNAPSHOT/TASK, or what `import` wrote"


def register(commands: Commands) -> None:
    actions = commands.add_parser("bench", help="build, import, sit and score the exams of OAG-Bench").add_subparsers(
        required=True, metavar="ACTION"
    )

    def action(name: str, handler: object, text: str, formats: tuple[str, ...] = ()) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = actions.add_parser(name, help=text, description=text)
        parser.set_defaults(handler=handler)
        if formats:
            parser.add_argument("--format", choices=formats, default="table", type=str.lower)
        return parser

    listing = action("list", list_tasks, "the tasks and their methods, or the sets in a folder or a lake", FORMATS)
    listing.add_argument("places", nargs="*", metavar="PLACE", help="a set, a folder of sets or a lake")
    listing.add_argument("--lake", dest="lakes", action="append", default=[], metavar="DIR", help="the same as PLACE")

    building = action("build", build, "build a snapshot's sets on Spark, as the stage `benchmarks` does")
    building.add_argument("tasks", nargs="*", metavar="TASK", help="by default, all that the snapshot supports")
    add_lake(building)
    add_snapshot(building)
    add_settings(building)

    importing = action("import", import_files, "make a set of a task's official files, as they were released")
    importing.add_argument("task", metavar="TASK", help="see `oag bench list`")
    importing.add_argument("path", metavar="PATH", help="the folder of the files, or the main one among them")
    text = "the split to score on; files with no splits of their own go into it whole, beside the other splits of --out"
    importing.add_argument("--split", choices=("train", "valid", "test"), type=str.lower, help=text)

    exporting = action("export", export, "write a set in the layout of the official files")
    scoring = action("score", score, "score a submission in the official format", ("table", "json"))
    running = action("run", run, "fit a method, predict, score and record the result", ("table", "json"))
    for parser in (exporting, scoring, running):
        parser.add_argument("set", metavar="SET", help=SET)
    scoring.add_argument("file", metavar="FILE")
    running.add_argument("method", metavar="METHOD", help="see `oag bench list`, or your own as module:Class")
    text = "a lake, a model's folder or a Hugging Face model; short for --set encoder=MODEL"
    running.add_argument(
        "--encoder", dest="options", action="append", default=[], type="encoder={}".format, metavar="MODEL", help=text
    )
    running.add_argument("--submission", metavar="FILE", help="also write the predictions, in the official format")
    for parser in (importing, exporting):
        parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    for parser in (scoring, running):
        parser.add_argument("--split", type=str.lower, metavar="NAME", help="by default the set's own, usually test")
    for parser, whose in ((importing, "the importer"), (running, "the method")):
        parser.add_argument("--seed", type=int, default=0)
        text = f"an option of {whose}; may repeat"
        parser.add_argument("--set", dest="options", action="append", default=[], metavar="KEY=VALUE", help=text)

    reporting = action("report", report, "the leaderboard of recorded results", FORMATS)
    reporting.add_argument(
        "places", nargs="*", metavar="PLACE", help="a set, a folder of sets or a lake (default: here)"
    )
    reporting.add_argument("--lake", dest="lakes", action="append", default=[], metavar="DIR", help="the same as PLACE")
    reporting.add_argument("--html", metavar="FILE", help="also write it as one page")


def _options(args: argparse.Namespace) -> dict[str, str]:
    if not 0 <= args.seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}")
    if bad := [one for one in args.options if "=" not in one]:
        raise InputError(f"--set {bad[0]}: write it as KEY=VALUE")
    pairs = (one.split("=", 1) for one in args.options)
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


def _set(written: str) -> "Set":
    from oag.benchmarks.sets import Set

    return Set(locate(written))


def _new_file(written: str | None, flag: str) -> Location | None:
    if written is not None and (not written.strip() or locate(written).is_dir()):
        raise InputError(f"{flag} needs the name of a file, and {written!r} is not one")
    if written is None:
        return None
    if (file := locate(written)).suffix.lower() == ".parquet" or file.name in (MANIFEST, INVENTORY):
        raise InputError(f"{flag} writes text, and {file.name} is named like a file of a set: choose another name")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def list_tasks(args: argparse.Namespace) -> None:
    from oag.benchmarks.baselines.catalogue import METHODS
    from oag.benchmarks.catalogue import TASKS
    from oag.benchmarks.sets import sets_in

    if places := args.places + args.lakes:
        found = (one for place in places for one in sets_in(locate(place)))
        rows = ((str(one.folder), one.card["task"], _sizes(one.card), one.labels) for one in found)
        write_rows(args.format, ("set", "task", "rows", "labels"), rows)
    else:
        tasks = ((name, task.title, task.metric, " ".join(METHODS[name])) for name, task in TASKS.items())
        write_rows(args.format, ("task", "family", "metric", "methods"), tasks)


def _sizes(card: Json) -> str:
    return ", ".join(f"{count:,} {split}" for split, count in card["rows"].items())


def build(args: argparse.Namespace) -> None:
    from oag.pipeline.runner import run_stages

    settings = settings_of(args)
    chosen = replace(settings.benchmarks, tasks=tuple(args.tasks) or settings.benchmarks.tasks)
    run = run_stages(Lake.at(args.lake), args.snapshot, replace(settings, benchmarks=chosen), ["benchmarks"])
    print(run.lake.benchmarks(run.snapshot.name))


def import_files(args: argparse.Namespace) -> None:
    from oag.benchmarks.catalogue import task_named
    from oag.benchmarks.files import Files
    from oag.benchmarks.importing import import_set

    task, out = task_named(args.task), new_folder(args.out, MANIFEST)
    card = import_set(task, Files(locate(args.path), args.seed, _options(args)), out, args.split)
    print(f"{args.out}: {task.name}, {_sizes(card)}")


def export(args: argparse.Namespace) -> None:
    from oag.benchmarks.importing import export_set

    names = export_set(_set(args.set), new_folder(args.out))
    print(f"{args.out}: {', '.join(names[:8])}{f' and {len(names) - 8:,} more' * (len(names) > 8)}")


def score(args: argparse.Namespace) -> None:
    from oag.benchmarks.scoring import score_file

    _print(score_file(_set(args.set), locate(args.file), args.split), args.format)


def run(args: argparse.Namespace) -> None:
    from oag.benchmarks.runner import sit

    exam, submission = _set(args.set), _new_file(args.submission, "--submission")
    _print(sit(exam, args.method, _options(args), args.split, args.seed, submission), args.format)


def _print(result: Json, form: str) -> None:
    if form == "json":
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
    from oag.benchmarks import leaderboard
    from oag.benchmarks.sets import sets_in
    from oag.graph.lake.locations import replace_text

    page, places = _new_file(args.html, "--html"), args.places + args.lakes or ["."]
    boards = [board for place in places for one in sets_in(locate(place)) for board in leaderboard.boards(one)]
    if not boards:
        raise InputError(f"no result is recorded in {', '.join(places)}: get one with `oag bench run SET METHOD`")
    if page:
        replace_text(page, leaderboard.page(boards))
        note(f"  wrote {page}")
    if args.format != "table":
        rows = ((board.name, board.split, board.metric, *entry) for board in boards for entry in board.entries)
        write_rows(args.format, ("set", "split", "metric", *leaderboard.Entry._fields), rows)
        return
    for board in boards:
        print(f"{board.heading}\n  labels: {board.labels}")
        write_rows("table", board.columns, (entry.cells for entry in board.entries))
        print()
