"""Time dumps to shards, stage by stage, beside Splink on the same papers: `./run benchmark --help`."""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.lakes import source_flags
from tests.perf.lookups import lookups
from tests.perf.meter import metered
from tests.perf.serving import measure_serving

STAGES = ("ingest", "link", "merge", "check", "publish", "shards")
CASES = ("serve", "skew", "month")
RECORDS_A_WORK = 2.45
GIB = 2**30
OUTSIDE_MAG = 0.6
"""The share of synthetic records that AMiner and DBLP hold."""


def in_new_process(job, *arguments):
    """Run a job in a new process, so that its time includes start-up and its memory is measured alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def spark_stages():
    """Return the bytes shuffled and the seconds in tasks, for each of the stages that Spark still remembers."""
    from pyspark.sql import SparkSession

    if not (spark := SparkSession.getActiveSession()):
        return {}
    store = spark._jsc.sc().statusStore()
    listed = store.stageList(None, False, False, getattr(store, "stageList$default$4")(), None)
    stages = map(listed.apply, range(listed.size()))
    return {stage.stageId(): (stage.shuffleWriteBytes(), stage.executorRunTime() / 1000) for stage in stages}


def run_stages(lake, name, *dumps):
    from oag.cli.main import main

    stages, flags = {}, [flag for folder in dumps for flag in source_flags(folder)]
    for stage in STAGES:
        before = spark_stages()
        with metered(lake) as stages[stage]:
            if main(["run", f"--lake={lake}", f"--snapshot={name}", f"--until={stage}", *flags]):
                raise SystemExit(f"{stage} failed")
        new = [figures for key, figures in spark_stages().items() if key not in before]
        stages[stage] |= {"shuffle": sum(size for size, _ in new), "tasks": sum(time for _, time in new)}
    return stages


def f1(dumps, found):
    from tools.datasets import read_labels
    from tools.scores import pairwise_score

    labels = dumps / "truth" / "papers.csv"
    return f"{pairwise_score(read_labels(labels), found).f1:.4f}" if labels.is_file() else "no labels"


def our_papers(lake, dumps, folder):
    with metered() as figures:
        from oag.etl.link.papers.items import paper_items
        from oag.etl.link.papers.linker import PaperLinker
        from oag.etl.link.pipeline import link
        from oag.etl.takedowns.remaining import remaining_records
        from oag.graph.settings import SparkSettings
        from oag.graph.spark.session import start_spark

        size = sum(file.stat().st_size for file in dumps.rglob("*"))
        spark = start_spark(SparkSettings(), folder / "spark", size)
        records = remaining_records(spark, [table.parent for table in lake.glob("parsed/*/records")], folder)
        linked = link(PaperLinker(), paper_items(records, folder / "scratch"), folder / "out", folder / "scratch")
    found = linked.with_clusters("members").selectExpr("members[0]", "cluster").toArrow()
    return figures, f1(dumps, dict(zip(*found.to_pydict().values(), strict=True)))


def splinks_papers(lake, dumps):
    with metered() as figures:
        from tests.perf.peer import link_papers

        clusters = link_papers([str(file) for file in lake.glob("parsed/*/records/*.parquet")])
    return figures, f1(dumps, dict(clusters.fetchall()))


def seconds(stages):
    return sum(one["seconds"] for one in stages.values())


def measure(title, dumps, folder):
    """Print the figures of one set of dumps, and return its time from dumps to shards."""
    from oag.graph.lake.layout import Lake

    lake = folder / "lake"
    shutil.rmtree(lake, ignore_errors=True)
    stages = in_new_process(run_stages, lake, "full", dumps)
    manifest = Lake.at(lake).published().manifest
    records = manifest["merge"]["rows"]["paper_sources"]
    whole = {name: sum(one[name] for one in stages.values()) for name in ("seconds", "shuffle", "tasks")}
    whole |= {name: max(one[name] for one in stages.values()) for name in ("memory", "driver", "disk")}
    print(f"\n{title}: {records:,} records\n")
    print("| Stage | Seconds | Seconds in tasks | Shuffle, GiB | Memory, GiB | Driver's Python, GiB | Disk, GiB |")
    print("|---" * 7 + "|")
    for stage, one in (stages | {"all": whole}).items():
        sizes = " | ".join(f"{one[name] / GIB:.2f}" for name in ("shuffle", "memory", "driver", "disk"))
        print(f"| {stage} | {one['seconds']:.0f} | {one['tasks']:.0f} | {sizes} |")
    print(f"\nShare of the gates: {stages['check']['seconds'] / whole['seconds']:.1%}")
    print(f"Queries, the median and the slowest: {in_new_process(lookups, lake)}")
    ours, peer = in_new_process(our_papers, lake, dumps, folder / "papers"), in_new_process(splinks_papers, lake, dumps)
    for name, (one, score) in (("oag", ours), ("Splink", peer)):
        print(f"Papers alone, {name}: {one['seconds']:.0f} s, {one['memory'] / GIB:.2f} GiB, F1 {score}")
    ratios = (one["seconds"] / peer[0]["seconds"] for one in (ours[0], whole))
    print("Against Splink's papers: our papers {:.1f}x, dumps to shards {:.1f}x".format(*ratios), flush=True)
    return whole["seconds"]


def skew(dumps, folder, full):
    from oag.graph.lake.layout import Lake
    from tests.perf.skew import write_skew

    write_skew(dumps, folder / "skew")
    shutil.rmtree(lake := folder / "skewed-lake", ignore_errors=True)
    stages = in_new_process(run_stages, lake, "full", dumps, folder / "skew")
    kinds = Lake.at(lake).published().manifest["link"]["kinds"]
    left = ", ".join(f"{one['uncompared_pairs']:,} {kind}" for kind, one in kinds.items())
    print(f"With the skew cases added: {against(stages, full)}. Pairs left uncompared: {left}", flush=True)


def month(dumps, folder, full, works):
    """Time a second month. MAG is no longer updated, so all new records come from the other two sources."""
    from oag.etl.synthetic.dumps import write_dumps
    from oag.graph.lake.layout import Lake

    in_new_process(write_dumps, folder / "news", works, 0, 1 + 0.02 / OUTSIDE_MAG, works)
    shutil.rmtree(folder / "news" / "mag")
    stages = in_new_process(run_stages, folder / "lake", "next", dumps, folder / "news")
    papers = Lake.at(folder / "lake").published().manifest["link"]["kinds"]["paper"]
    reused = f"{papers['blocks_reused'] / papers['blocks']:.1%} of the papers' blocks were not scored again"
    print(f"A month with 2% more records: {against(stages, full)}. {reused}", flush=True)


def against(stages, full):
    each = ", ".join(f"{stage} {one['seconds']:.0f} s" for stage, one in stages.items())
    return f"{seconds(stages) / full:.2f}x ({each}; {max(one['memory'] for one in stages.values()) / GIB:.2f} GiB)"


def synthetic(records, folder, cases):
    from oag.etl.synthetic.dumps import write_dumps

    works, dumps = round(records / RECORDS_A_WORK), folder / "dumps"
    if not dumps.is_dir():
        in_new_process(write_dumps, folder / "unfinished", works)
        (folder / "unfinished").rename(dumps)
    full = measure("Synthetic dumps", dumps, folder)
    if "serve" in cases:
        measure_serving(folder / "lake")
    if "month" in cases:
        month(dumps, folder, full, works)
    if "skew" in cases:
        skew(dumps, folder, full)
    return full


def main():
    parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__.partition(":")[0])
    parser.add_argument("--dumps", type=Path, nargs="*", default=[], help="folders of mag/, aminer/ and dblp/")
    parser.add_argument("--records", type=int, nargs="*", default=[200_000, 2_000_000], help="sizes of synthetic dumps")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--work", type=Path, help="a folder in which to keep the lakes, and the dumps for next time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (args.work or Path(temporary)).resolve()
        work.mkdir(exist_ok=True)
        for number, dumps in enumerate(args.dumps):
            measure(dumps.name, dumps.resolve(), work / f"real{number}")
        sizes = sorted(args.records)
        times = [synthetic(size, work / str(size), args.cases if size == sizes[-1] else ()) for size in sizes]
    if len(sizes) > 1:
        print(f"\n{sizes[-1] / sizes[0]:.1f} times the records take {times[-1] / times[0]:.1f} times as long")


if __name__ == "__main__":
    main()
