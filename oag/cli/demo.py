"""`oag demo` and `oag synth`: write synthetic dumps, and run the whole pipeline on them."""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from oag.api import connect
from oag.cli.options import Commands, add_command, add_settings_flags, settings_from_args
from oag.cli.run import STAGE_NAMES
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Lake, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate, parse_out_folder, relative_name
from oag.graph.lake.transfers import staging_folder
from oag.progress import info, step

DEMO_PAPERS = 3_000
DEMO_STEPS = 300
MAX_PAPERS = 200_000_000


def register(commands: Commands) -> None:
    demo = add_command(commands, "demo", run_demo, "run the whole pipeline on synthetic dumps")
    demo.add_argument("--lake", default="demo-lake", metavar="DIR", help="where to build (default: demo-lake)")
    add_settings_flags(demo)
    synth = add_command(commands, "synth", run_synth, "write synthetic dumps, with their true links")
    synth.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    text = f"the number of papers, each with about 2.4 records in MAG, AMiner and DBLP (default: {DEMO_PAPERS})"
    synth.add_argument("--papers", type=int, default=DEMO_PAPERS, metavar="N", help=text)
    synth.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")


def run_synth(args: argparse.Namespace) -> None:
    """Write synthetic MAG, AMiner and DBLP dumps of `--papers` papers to `--out`."""
    if not 1 <= args.papers <= MAX_PAPERS:
        raise InputError(f"--papers must be from 1 to {MAX_PAPERS:,}")
    _write_synthetic_dumps(parse_out_folder(args.out), args.papers, args.seed)


def _write_synthetic_dumps(folder: Location, papers: int, seed: int) -> None:
    from oag.etl.synthetic.dumps import write_dumps

    with step(f"writing synthetic dumps to {folder}"), staging_folder(folder) as local:
        records = write_dumps(local, papers, seed)
    write_manifest(folder / MANIFEST, {"synthetic": True, "papers": papers, "seed": seed, "records": records})


def run_demo(args: argparse.Namespace) -> None:
    """Write synthetic dumps into the lake, run every stage on them, and print a summary and commands to try next."""
    from oag.pipeline.runner import run_stages
    from oag.pipeline.stages import STAGES

    lake = Lake.at(args.lake)
    dumps = lake.root / "synthetic-dumps"
    if lake.current() and not dumps.exists():
        raise InputError(f"{lake.root} holds a real snapshot: give the demo a --lake of its own")
    args.set.insert(0, "retrain.promote=always")  # The demo keeps its model however poor, and downloads nothing.
    if settings_from_args(args).pretrain.is_auto:
        args.set.append("pretrain.preset=tiny")
    settings, sources = settings_from_args(args), {source: [dumps / source] for source in ("mag", "aminer", "dblp")}
    pretrain = replace(settings.pretrain, steps=settings.pretrain.steps or DEMO_STEPS)
    info("The demo's data is synthetic: its papers, people and institutions are made up.")
    if not read_manifest(dumps / MANIFEST):
        _write_synthetic_dumps(dumps, DEMO_PAPERS, seed=0)
    spark = replace(settings.spark, master=settings.spark.master or "local[*]")  # A cluster cannot see the dumps.
    run = run_stages(lake, None, replace(settings, sources=sources, pretrain=pretrain, spark=spark), STAGE_NAMES)

    print(f"\nBuilt from synthetic dumps, in {args.lake}:")
    for stage in ("ingest", "merge", "check", "shards", "pretrain", "benchmarks"):
        result = run.result_of(stage)
        print(f"  {stage:<10} {result.get('skipped') or STAGES[stage].summary(result)}")
    print(f"  report     {locate(args.lake) / relative_name(lake.root, run.snapshot.report)}")
    _print_next_steps(args.lake)


def _print_next_steps(lake: str) -> None:
    """Print commands to paste, with the shortest paths to this environment's programs."""
    with connect(lake) as db:
        most_records = "SELECT paper_id FROM paper_sources GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
        [(paper,)] = db.execute(most_records).fetchall()
    programs, quoted_lake = [Path(sys.executable).parent / name for name in ("oag", "python")], shlex.quote(lake)
    oag, python = (shlex.quote(min(os.path.relpath(program), str(program), key=len)) for program in programs)
    embed = 'import oag, sys; print(oag.load_model(sys.argv[1]).embed([{"title": "Fast query caching"}]).shape)'
    print("\nTry next:")
    print(f'  {oag} sql --lake {quoted_lake} "SELECT name, n_papers FROM authors ORDER BY n_papers DESC LIMIT 5"')
    print(f"  {oag} explain {paper} --lake {quoted_lake}")
    print(f"  {python} -c '{embed}' {quoted_lake}")
    print("\nTo browse, curate and label the graph in a web browser:")
    print(f"  {oag} serve --lake {quoted_lake}")
