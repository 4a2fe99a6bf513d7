"""`oag shards` and `oag pretrain`: those two stages of a lake, or the same work in folders of the user's own."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.cli.options import Commands, add_lake, add_settings, add_snapshot, add_subset, settings_of
from oag.cli.run import walk
from oag.errors import InputError
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Lake
from oag.graph.lake.locations import Location, is_under, locate, matching, new_folder, remove_tree, replace_text
from oag.progress import note


def register(commands: Commands) -> None:
    shards = commands.add_parser("shards", help="cut a snapshot, or one domain of it, into shards for pre-training")
    add_lake(shards)
    add_snapshot(shards)
    text = "a new or empty folder (default: the lake's, or for a subset one under LAKE/subsets)"
    shards.add_argument("--out", metavar="DIR", help=text)
    text = "a file or folder of JATS, TEI and PDF files; short for --set shards.fulltext=PATH"
    shards.add_argument(
        "--fulltext",
        dest="set",
        action="append",
        default=[],
        type="shards.fulltext={}".format,
        metavar="PATH",
        help=text,
    )
    add_settings(shards)
    add_subset(shards)
    shards.set_defaults(handler=run_shards)

    pretrain = commands.add_parser("pretrain", help="pre-train OAG-BERT on a snapshot's shards, or on any")
    source = pretrain.add_mutually_exclusive_group(required=True)
    source.add_argument("--lake", metavar="DIR", help="the folder or URI of snapshots, shards and models")
    source.add_argument("--shards", metavar="DIR", help="a folder of shards, in place of a lake; needs --out")
    source.add_argument("--join", metavar="HOST:PORT", help="lend this node to the training at that pretrain.address")
    add_snapshot(pretrain)
    pretrain.add_argument("--out", metavar="DIR", help="a new or empty folder for the model, which no lake then holds")
    add_settings(pretrain)
    pretrain.set_defaults(handler=run_pretrain)


def run_shards(args: argparse.Namespace) -> None:
    from oag.graph.export.selection import Selection
    from oag.graph.spark import start, stop
    from oag.pipeline.sharding import choose_papers, cut_shards, summarise_shards
    from oag.pipeline.versions import digest

    lake, selection = Lake.at(args.lake), Selection(args.years, args.venue, args.field, args.where)
    is_subset = any(vars(selection).values())
    if not is_subset and args.out is None:
        print(lake.shards(walk(args, ["shards"])))
        return
    snapshot, settings = lake.published(args.snapshot), settings_of(args)
    if args.out is None:
        out = lake.root / "subsets" / f"{snapshot.name}-{digest(selection, settings.shards)[:8]}"
    else:
        out = _outside(lake, new_folder(args.out, UNFINISHED))
    scratch, is_new = out / UNFINISHED, not out.exists()
    try:
        chosen = choose_papers(snapshot, selection, scratch) if is_subset else None
        replace_text(scratch / "started", "")
        spark = start(settings.spark, scratch / "spark", 4 * snapshot.table_bytes)
        try:
            result = cut_shards(spark, snapshot, out, settings.shards, scratch, selection if chosen else None, chosen)
        finally:
            stop(scratch / "spark")
    except InputError:
        remove_tree(out if is_new else scratch)
        raise
    remove_tree(scratch)
    note(f"  done: {summarise_shards(result)}")
    print(out)


def run_pretrain(args: argparse.Namespace) -> None:
    if args.join is not None:
        from oag.training.pretrain.launcher import join

        if args.snapshot or args.out or args.config or args.set:
            raise InputError("--join takes no other flag: the first node decides everything")
        join(args.join)
    elif args.out is not None:
        _train_apart(args)
    elif args.shards is not None:
        raise InputError("--shards needs --out, a folder for the model")
    else:
        args.set.insert(0, "retrain.min_change=0")  # Whoever asks by hand wants a model, however little has changed.
        walk(args, ["pretrain"])


def _train_apart(args: argparse.Namespace) -> None:
    from oag.pipeline.stages import summarise_model
    from oag.pipeline.trainer import finish, train

    settings, out = settings_of(args).pretrain, new_folder(args.out, UNFINISHED)
    if args.shards is None:
        lake = Lake.at(args.lake)
        shards, out = lake.shards(lake.published(args.snapshot).name), _outside(lake, out)
    elif args.snapshot:
        raise InputError("--snapshot goes with --lake, not with --shards")
    else:
        shards = locate(args.shards)
    if (shards / UNFINISHED).exists() and not (shards / SHARD_MANIFEST).is_file():
        raise InputError(f"{shards} is unfinished: run `oag shards` again")
    if not matching(shards, "split=train"):
        raise InputError(f"{shards} has no folder split=train: cut shards with `oag shards`")
    if (out / MANIFEST).is_file():
        raise InputError(f"--out {args.out} holds a finished model: name a new or empty folder")
    with TemporaryDirectory(prefix="oag-") as scratch:
        model = {"model": out.name, **train(shards, out, settings, out / UNFINISHED, Path(scratch))}
    finish(out, model, out / UNFINISHED)
    note(f"  done: {summarise_model(model)}")
    print(out)


def _outside(lake: Lake, out: Location) -> Location:
    for part in ("snapshots", "shards", "models", "benchmarks", "work"):
        if is_under(out.resolve(), (lake.root / part).resolve()):
            raise InputError(f"--out {out} is among the lake's own {part}, which `oag gc` tidies: name another folder")
    return out
