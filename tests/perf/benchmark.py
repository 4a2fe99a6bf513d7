"""Time dumps to shards, stage by stage, beside Splink on the same papers: `./run benchmark --help`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.lakes import source_flags
from tests.perf.meter import metered

STAGES = ("ingest", "link", "merge", "check", "publish", "shards")
RECORDS_A_WORK = 2.45
GIB = 2**30


def alone(job, *arguments):
    """In a new process, so that each job pays for its own start and inherits nobody's memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def shuffled_bytes():
    from pyspark.sql import SparkSession

    if not (spark := SparkSession.getActiveSession()):
        return 0
    executors = spark._jsc.sc().statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))


def run_stages(lake, dumps, name):
    from oag.cli import main

    stages = {}
    for stage in STAGES:
        before = shuffled_bytes()
        with metered(lake) as stages[stage]:
            if main(["run", f"--lake={lake}", f"--snapshot={name}", f"--until={stage}", *source_flags(dumps)]):
                raise SystemExit(f"{stage} failed")
        stages[stage]["shuffle"] = shuffled_bytes() - before
    return stages


def f1(dumps, found):
    from tools.datasets import truth
    from tools.scores import pairwise

    labels = dumps / "truth" / "papers.csv"
    return f"{pairwise(truth(labels), found).f1:.4f}" if labels.is_file() else "no labels"


def our_papers(lake, dumps, folder):
    with metered() as figures:
        from etl.link.mechanism import link
        from etl.link.papers.items import paper_items
        from etl.link.papers.linker import PaperLinker
        from etl.records import RECORDS
        from graph.settings import SparkSettings
        from graph.spark import read, start

        size = sum(file.stat().st_size for file in dumps.rglob("*"))
        records = read(start(SparkSettings(), folder / "spark", size), RECORDS, *lake.glob("parsed/*/records"))
        linked = link(PaperLinker(), paper_items(records, folder / "scratch"), folder / "out", folder / "scratch")
    return figures, f1(dumps, dict(linked.clustered.selectExpr("members[0]", "cluster").collect()))


def splinks_papers(lake, dumps):
    with metered() as figures:
        from tests.perf.peer import link_papers

        clusters = link_papers([str(file) for file in lake.glob("parsed/*/records/*.parquet")])
    return figures, f1(dumps, dict(clusters.fetchall()))


def seconds(stages):
    return sum(one["seconds"] for one in stages.values())


def measure(title, dumps, folder):
    """Print the figures of one set of dumps, and return its time from dumps to shards."""
    from graph.lake import Lake

    lake = folder / "lake"
    stages = alone(run_stages, lake, dumps, "full")
    manifest = Lake.at(lake).published().manifest
    records = manifest["merge"]["rows"]["paper_sources"]
    whole = {name: sum(one[name] for one in stages.values()) for name in ("seconds", "shuffle")}
    whole |= {name: max(one[name] for one in stages.values()) for name in ("memory", "disk")}
    print(f"\n{title}: {records:,} records\n")
    print("| Stage | Seconds | Records/s | Shuffle, GiB | Peak memory, GiB | Peak disk, GiB |\n" + "|---" * 6 + "|")
    for stage, one in (stages | {"all": whole}).items():
        sizes = " | ".join(f"{one[name] / GIB:.2f}" for name in ("shuffle", "memory", "disk"))
        print(f"| {stage} | {one['seconds']:.0f} | {records / one['seconds']:,.0f} | {sizes} |")
    print(f"\nShare of the gates: {stages['check']['seconds'] / whole['seconds']:.1%}")
    ours, peer = alone(our_papers, lake, dumps, folder / "papers"), alone(splinks_papers, lake, dumps)
    for name, (one, score) in (("oag", ours), ("Splink", peer)):
        print(f"Papers alone, {name}: {one['seconds']:.0f} s, {one['memory'] / GIB:.2f} GiB, F1 {score}")
    ratios = (one["seconds"] / peer[0]["seconds"] for one in (ours[0], whole))
    print("Against Splink's papers: our papers {:.1f}x, dumps to shards {:.1f}x".format(*ratios), flush=True)
    return whole["seconds"]


def synthetic(records, folder, cases):
    from etl.synthetic.dumps import write_dumps
    from graph.lake import Lake
    from tests.perf.skew import add_skew

    works = round(records / RECORDS_A_WORK)
    alone(write_dumps, folder / "dumps", works)
    full = measure("Synthetic dumps", folder / "dumps", folder)
    if "skew" in cases:
        add_skew(folder / "dumps", folder / "skewed")
        skewed = seconds(alone(run_stages, folder / "skewed-lake", folder / "skewed", "full"))
        kinds = Lake.at(folder / "skewed-lake").published().manifest["link"]["kinds"]
        left = ", ".join(f"{one['uncompared_pairs']:,} {kind}" for kind, one in kinds.items())
        print(f"With the skew cases added: {skewed / full:.2f}x. Pairs left uncompared: {left}", flush=True)
    if "month" in cases:
        alone(write_dumps, folder / "earlier", works, 0, 0.98)
        alone(run_stages, folder / "months", folder / "earlier", "first")
        month = seconds(alone(run_stages, folder / "months", folder / "dumps", "second"))
        print(f"A month with 2% more in every source: {month / full:.2f}x", flush=True)
    return full


def main():
    parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__.partition(":")[0])
    parser.add_argument("--dumps", type=Path, nargs="*", default=[], help="folders of mag/, aminer/ and dblp/")
    parser.add_argument("--records", type=int, nargs="*", default=[200_000, 2_000_000], help="sizes of synthetic dumps")
    parser.add_argument("--cases", nargs="*", choices=("skew", "month"), default=["skew", "month"])
    parser.add_argument("--work", type=Path, help="a new folder in which to keep the lakes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (args.work or Path(temporary)).resolve()
        work.mkdir(exist_ok=not args.work)
        for number, dumps in enumerate(args.dumps):
            measure(dumps.name, dumps.resolve(), work / f"real{number}")
        sizes = sorted(args.records)
        times = [synthetic(size, work / str(size), args.cases if size == sizes[-1] else ()) for size in sizes]
    if len(sizes) > 1:
        print(f"\n{sizes[-1] / sizes[0]:.1f} times the records take {times[-1] / times[0]:.1f} times as long")


if __name__ == "__main__":
    main()
