"""`oag shards` and `oag pretrain`: run those two stages in a lake, or write their output to a folder of your own."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.cli import options
from oag.cli.options import Commands, add_command
from oag.cli.run import run_pipeline
from oag.errors import InputError
from oag.graph.lake import locations
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Lake
from oag.progress import info


def register(commands: Commands) -> None:
    shards = add_command(commands, "shards", run_shards, "write training shards from a snapshot, or a subset of it")
    options.add_lake_flag(shards)
    options.add_snapshot_flag(shards)
    text = "a new or empty folder (default: under LAKE/shards, or under LAKE/subsets for a subset)"
    shards.add_argument("--out", metavar="DIR", help=text)
    text = "a file or folder of JATS, TEI and PDF files"
    options.add_setting_alias(shards, "--fulltext", "shards.fulltext", "PATH", text)
    options.add_settings_flags(shards)
    options.add_subset_flags(shards)

    pretrain = add_command(commands, "pretrain", run_pretrain, "pre-train OAG-BERT on a lake's or a folder's shards")
    source = pretrain.add_mutually_exclusive_group(required=True)
    source.add_argument("--lake", metavar="DIR", help=options.LAKE_HELP)
    source.add_argument("--shards", metavar="DIR", help="a folder of shards, in place of a lake; needs --out")
    source.add_argument("--join", metavar="HOST:PORT", help="join a multi-node run at its pretrain.address")
    options.add_snapshot_flag(pretrain)
    pretrain.add_argument("--out", metavar="DIR", help="a new or empty folder for the model, instead of the lake")
    options.add_settings_flags(pretrain)


def run_shards(args: argparse.Namespace) -> None:
    """Write a snapshot's training shards, and print their folder.

    With no `--out` and no subset, this runs the lake's `shards` stage. Otherwise it writes a separate folder.
    """
    from oag.graph.export.selection import Selection
    from oag.graph.spark.session import start_spark, stop_spark
    from oag.pipeline.runs import PARQUET_COMPRESSION
    from oag.pipeline.sharding import summarise_shards, write_shard_folder, write_subset
    from oag.pipeline.versions import digest

    lake, selection = Lake.at(args.lake), Selection(args.years, args.venue, args.field, args.where)
    is_subset = any(vars(selection).values())
    if not is_subset and args.out is None:
        print(lake.shards(run_pipeline(args, ["shards"])))
        return
    snapshot, settings = lake.published(args.snapshot), options.settings_from_args(args)
    if args.out is None:
        out = lake.root / "subsets" / f"{snapshot.name}-{digest(selection, settings.shards)[:8]}"
    else:
        out = _check_outside_lake(lake, locations.parse_out_folder(args.out, UNFINISHED))
    scratch, is_new = out / UNFINISHED, not out.exists()
    try:
        subset = write_subset(snapshot, selection, scratch) if is_subset else None
        locations.replace_text(scratch / "started", "")  # Marks the folder as unfinished, so a rerun may use it.
        spark = start_spark(settings.spark, scratch / "spark", PARQUET_COMPRESSION * snapshot.table_bytes)
        try:
            result = write_shard_folder(spark, snapshot, out, settings.shards, scratch, subset)
        finally:
            stop_spark(scratch / "spark")
    except InputError:
        locations.remove_tree(out if is_new else scratch)
        raise
    locations.remove_tree(scratch)
    info(f"  done: {summarise_shards(result)}")
    print(out)


def run_pretrain(args: argparse.Namespace) -> None:
    """Pre-train OAG-BERT in the lake or into `--out`, or take part in another machine's run.

    A machine joins a run if it is given `--join`, or if torchrun or srun has started it as a further node.
    """
    from oag.training.pretrain.cluster import find_placement

    address = args.join
    if address is not None:
        if args.snapshot or args.out or args.config or args.set:
            raise InputError("--join takes no other flag: all settings come from the first node")
    elif place := find_placement():
        if place.process:
            return  # The node's first process starts all of its ranks.
        if place.nodes > 1:
            first_node = options.settings_from_args(args).pretrain.address or place.address
            args.set += [f"pretrain.nodes={place.nodes}", f"pretrain.address={first_node}"]
            address = first_node if place.node else None
    if address is not None:
        from oag.training.pretrain.launcher import join_run

        join_run(address)
    elif args.out is not None:
        _train_outside_lake(args)
    elif args.shards is not None:
        raise InputError("--shards needs --out, a folder for the model")
    else:
        args.set.insert(0, "retrain.min_change=0")  # A manual run always trains, however little has changed.
        run_pipeline(args, ["pretrain"])


def _train_outside_lake(args: argparse.Namespace) -> None:
    """Train a model into `--out`, without recording it in a lake."""
    from oag.pipeline.stages import summarise_model
    from oag.pipeline.trainer import finish_model, train_model

    settings, out = options.settings_from_args(args).pretrain, locations.parse_out_folder(args.out, UNFINISHED)
    if args.shards is None:
        lake = Lake.at(args.lake)
        shards, out = lake.shards(lake.published(args.snapshot).name), _check_outside_lake(lake, out)
    elif args.snapshot:
        raise InputError("--snapshot goes with --lake, not with --shards")
    else:
        shards = locations.locate(args.shards)
    if (shards / UNFINISHED).exists() and not (shards / SHARD_MANIFEST).is_file():
        raise InputError(f"{shards} is unfinished: run `oag shards` again")
    if not locations.sorted_glob(shards, "split=train"):
        raise InputError(f"{shards} has no folder split=train: write shards with `oag shards`")
    if (out / MANIFEST).is_file():
        raise InputError(f"--out {args.out} holds a finished model: name a new or empty folder")
    with TemporaryDirectory(prefix="oag-") as scratch:
        model = {"model": out.name, **train_model(shards, out, settings, out / UNFINISHED, Path(scratch))}
    finish_model(out, model, out / UNFINISHED)
    info(f"  done: {summarise_model(model)}")
    print(out)


def _check_outside_lake(lake: Lake, out: locations.Location) -> locations.Location:
    """Return `out`, or refuse it if it is inside one of the folders that oag manages in the lake."""
    for part in ("snapshots", "shards", "models", "benchmarks", "vectors", "work"):
        if locations.is_under(out.resolve(), (lake.root / part).resolve()):
            raise InputError(f"--out {out} is inside the lake's {part}, which `oag gc` cleans: name another folder")
    return out
