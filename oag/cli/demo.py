"""`oag demo` and `oag synth`."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from oag.cli.options import Commands, add_settings, settings_of
from oag.cli.run import STAGE_NAMES
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, Lake, read_manifest, write_manifest
from oag.graph.lake.locations import Location, locate, name_in, new_folder
from oag.graph.lake.transfers import staged
from oag.progress import note, step

DEMO_WORKS = 3_000
DEMO_STEPS = 300
MOST_WORKS = 200_000_000


def register(commands: Commands) -> None:
    demo = commands.add_parser("demo", help="run the whole pipeline on synthetic dumps")
    demo.add_argument("--lake", default="demo-lake", metavar="DIR", help="where to build (default: demo-lake)")
    add_settings(demo)
    demo.set_defaults(handler=run_demo)
    synth = commands.add_parser("synth", help="write synthetic dumps of all three sources, with their truth")
    synth.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    synth.add_argument("--papers", type=int, default=DEMO_WORKS, metavar="N", help="about 2.4 records come of each")
    synth.add_argument("--seed", type=int, default=0)
    synth.set_defaults(handler=run_synth)


def run_synth(args: argparse.Namespace) -> None:
    if not 1 <= args.papers <= MOST_WORKS:
        raise InputError(f"--papers must be from 1 to {MOST_WORKS:,}")
    _synthesise(new_folder(args.out), args.papers, args.seed)


def _synthesise(folder: Location, works: int, seed: int) -> None:
    from oag.etl.synthetic.dumps import write_dumps

    with step(f"writing synthetic dumps to {folder}"), staged(folder) as local:
        records = write_dumps(local, works, seed)
    write_manifest(folder / MANIFEST, {"synthetic": True, "papers": works, "seed": seed, "records": records})


def run_demo(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from oag.api import connect
    from oag.pipeline.runner import run_stages
    from oag.pipeline.stages import STAGES, result_of

    lake = Lake.at(args.lake)
    dumps = lake.root / "synthetic-dumps"
    if lake.current() and not dumps.exists():
        raise InputError(f"{lake.root} holds a real snapshot: give the demo a --lake of its own")
    settings = replace(settings_of(args), sources={source: [dumps / source] for source in ("mag", "aminer", "dblp")})
    settings = replace(settings, pretrain=replace(settings.pretrain, steps=settings.pretrain.steps or DEMO_STEPS))
    note("The demo's data is synthetic: its papers, people and institutions are made up.")
    if not read_manifest(dumps / MANIFEST):
        _synthesise(dumps, DEMO_WORKS, seed=0)
    run = run_stages(lake, None, settings, STAGE_NAMES)

    print(f"\nBuilt from synthetic dumps, in {args.lake}:")
    built = {
        "read": "ingest",
        "graph": "merge",
        "gates": "check",
        "shards": "shards",
        "trained": "pretrain",
        "exam": "benchmarks",
    }
    for title, stage in built.items():
        result = result_of(run, stage)
        print(f"  {title:<7} {result.get('skipped') or STAGES[stage].summary(result)}")
    print(f"  report  {locate(args.lake) / name_in(lake.root, run.snapshot.report)}")
    with connect(args.lake) as db:
        ((paper,),) = db.execute(
            "SELECT paper_id FROM paper_sources GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
        ).fetchall()
    programs, place = Path(sys.executable).parent, shlex.quote(args.lake)
    oag, python = (
        shlex.quote(min(os.path.relpath(programs / name), str(programs / name), key=len)) for name in ("oag", "python")
    )
    embed = 'import oag, sys; print(oag.load_model(sys.argv[1]).embed([{"title": "Fast query caching"}]).shape)'
    print("\nTry next:")
    print(f'  {oag} sql --lake {place} "SELECT name, n_papers FROM authors ORDER BY n_papers DESC LIMIT 5"')
    print(f"  {oag} explain {paper} --lake {place}")
    print(f"  {python} -c '{embed}' {place}")
