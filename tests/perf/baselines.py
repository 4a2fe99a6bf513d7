"""Import the public benchmark sets, and run each method that has no result yet. `oag bench report OUT` shows them."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from oag.benchmarks.baselines.catalogue import METHODS
from oag.benchmarks.runner import result_file
from oag.benchmarks.sets import BenchmarkSet
from tests.benchmarks.official import write_files
from tools.datasets import is_training_name, read_name_set

CHEAP_PAIRS = "floor svm linker encoder lstm"
BY_CLICKS = "floor gf-cf ridge"
SETS = {
    "venue": ("venue-alignment", "entity-alignment/oag-venue", None),
    "affiliation": ("affiliation-alignment", "entity-alignment/oag-affiliation", None),
    "vis-authors": ("author-alignment", "entity-alignment/vis-authors", CHEAP_PAIRS),
    "dblp-acm": ("paper-alignment", "entity-alignment/dblp-acm-papers", "floor svm"),
    "snd": ("snd", "name-disambiguation/arnetminer-109", None),
    "rnd": ("rnd", "name-disambiguation/arnetminer-109", None),
    "ind": ("ind", "name-disambiguation/arnetminer-109", None),
    "scholar-xl": ("profiling", "scholar-profiling/scholar-xl", None),
    "interests": ("interests", "entity-tagging/vis-scholar-interests", None),
    "citeseer": ("paper-topics", "entity-tagging/citeseer-m10", None),
    "mag-cs": ("taxonomy", "taxonomy/mag-cs", None),
    "mag-psy": ("taxonomy-positions", "taxonomy/mag-psy", None),
    "aminer": ("paper-rec", "paper-recommendation/aminer", f"{BY_CLICKS} lightgcn ngcf mult-vae"),
    "citeulike": ("paper-rec", "paper-recommendation/citeulike-a", BY_CLICKS),
    "reviewers": ("reviewer-expertise", "reviewer-recommendation/gold-standard", None),
    "scifact": ("qa", "academic-qa/scifact", "floor bm25 encoder late-interaction hybrid hybrid,remembers=false"),
    "pst": ("source-tracing", "source-tracing/pst", "floor rules forest graph"),
    "pst-contexts": (
        "source-tracing", "source-tracing/pst/train_contexts_sample.jsonl.gz", "floor rules forest context"
    ),
    "awards": ("paper-influence", "influence/ieee-vis", None),
    "citations": ("author-influence", "influence/scholar-citations", None),
}  # fmt: skip
"""For each set: its task, its files under the data's `bench` folder, and its methods (None for all of the task's)."""


def oag(*arguments):
    print("oag", *arguments, flush=True)
    return subprocess.run([sys.executable, "-m", "oag", *map(str, arguments)], check=False).returncode


def import_unfitted_names(task, data, out):
    """The linker was fitted on some names of arnetminer-109, so only the others are tested on."""
    papers, people = read_name_set(data, "arnetminer-109")
    fitted = sorted(filter(is_training_name, people))
    valid = fitted if task == "snd" else fitted[::4]  # The methods of snd need no training rows.
    splits = {"train": set(fitted) - set(valid), "valid": set(valid), "test": people.keys() - fitted}
    for split in filter(splits.get, splits):
        subset = {name: persons for name, persons in people.items() if name in splits[split]}
        with tempfile.TemporaryDirectory() as folder:
            files = write_files(Path(folder), {"train_author.json": subset, "train_pub.json": papers})
            oag("bench", "import", task, files, "--out", out, f"--split={split}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("out", type=Path, help="where the sets and their results are kept")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"by default all: {', '.join(SETS)}")
    args, failures = parser.parse_args(), 0
    for name in args.sets or SETS:
        task, files, methods = SETS[name]
        if not (folder := args.out / name).exists() and name in ("snd", "rnd", "ind"):
            import_unfitted_names(task, args.data, folder)
        elif not folder.exists():
            oag("bench", "import", task, args.data / "bench" / files, "--out", folder)
        bench_set = BenchmarkSet(folder)
        for method, *options in (option.split(",") for option in (methods.split() if methods else METHODS[task])):
            settings = dict(option.split("=") for option in options)
            if not result_file(bench_set, method, settings, bench_set.resolve_split(None), 0).exists():
                failures += bool(oag("bench", "run", folder, method, *(f"--set={option}" for option in options)))
    sys.exit(failures)


if __name__ == "__main__":
    main()
