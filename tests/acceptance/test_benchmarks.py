"""OAG-Bench on public data: every labelled folder imports, real dumps give sets, and the quick methods' figures."""

import json

import pytest

from oag.benchmarks.sets import find_sets
from tests.benchmarks.official import write_files
from tests.benchmarks.sets import imported, metrics
from tests.lakes import build, cli
from tools.datasets import is_training_name, read_name_set

pytestmark = pytest.mark.acceptance
TASKS = {
    "entity-alignment": {
        "oag-venue": "venue-alignment", "oag-affiliation": "affiliation-alignment",
        "s2aff-gold": "affiliation-alignment", "dblp-acm-papers": "paper-alignment", "vis-authors": "author-alignment",
    },
    "name-disambiguation": {
        **dict.fromkeys(("arnetminer-109", "dblp-qian", "pubmed-song"), "snd rnd ind"), "whoiswho-ind-labels": "ind",
        "whoiswho-v1-snd-labels": "snd", "whoiswho-v2-unlabelled": "snd",
    },
    "scholar-profiling": {"scholar-xl": "profiling"},
    "entity-tagging": {"vis-scholar-interests": "interests", "citeseer-m10": "paper-topics"},
    "taxonomy": dict.fromkeys(("mag-cs", "mag-psy"), "taxonomy taxonomy-positions"),
    "paper-recommendation": dict.fromkeys(("aminer", "citeulike-a"), "paper-rec"),
    "reviewer-recommendation": {"gold-standard": "reviewer-expertise"},
    "academic-qa": {"scifact": "qa"},
    "source-tracing": {"pst": "source-tracing"},
    "influence": {"ieee-vis": "paper-influence", "scholar-citations": "author-influence"},
}  # fmt: skip
FOLDERS = {
    name: (f"bench/{family}/{name}", tasks.split())
    for family, folders in TASKS.items()
    for name, tasks in folders.items()
}
OF_CS = set("venue-alignment snd rnd ind interests paper-topics paper-rec reviewer-rec".split())
OF_CS |= {"paper-influence", "author-influence"}
SUPPORTED = {"cs": OF_CS, "vis": OF_CS | {"affiliation-alignment", "author-alignment"}}
"""Neither has a hierarchy of fields. In cs, the source with author and affiliation ids has no DOIs or raw strings."""


def first_metrics(bench_set, method):
    return list(metrics(cli("bench", "run", bench_set.folder, method, "--format=json")).values())


@pytest.mark.parametrize(("name", "task"), [(name, task) for name, (_, tasks) in FOLDERS.items() for task in tasks])
def test_a_folder_imports_with_no_bad_record(real_data, tmp_path, name, task):
    bench_set = imported(tmp_path, task, real_data / FOLDERS[name][0])
    assert not [reason for reason in bench_set.manifest["set_aside"] if reason.startswith("bad")]
    if "test" in bench_set.splits:
        assert first_metrics(bench_set, "floor")


@pytest.mark.parametrize(
    ("name", "method", "expected", "within"),
    [
        ("aminer", "gf-cf", [0.2067, 0.1044], 0.005),
        ("oag-venue", "svm", [0.8263, 0.9187], 0.03),
        ("oag-affiliation", "svm", [0.6847, 0.7093], 0.03),
        ("gold-standard", "tpms", [0.281], 0.02),
    ],
)
def test_published_figures_are_reproduced(real_data, tmp_path, name, method, expected, within):
    bench_set = imported(tmp_path, FOLDERS[name][1][0], real_data / FOLDERS[name][0])
    assert first_metrics(bench_set, method)[: len(expected)] == pytest.approx(expected, abs=within)


def test_ridge_beats_the_best_published_recommender(real_data, tmp_path):
    assert first_metrics(imported(tmp_path, "paper-rec", real_data / FOLDERS["aminer"][0]), "ridge")[0] > 0.225


def test_the_linker_on_names_that_it_was_not_fitted_on(real_data, tmp_path):
    papers, people = read_name_set(real_data, "arnetminer-109")
    for split, is_fitted in (("valid", True), ("test", False)):
        subset = {name: persons for name, persons in people.items() if is_training_name(name) == is_fitted}
        files = write_files(tmp_path / split, {"train_author.json": subset, "train_pub.json": papers})
        bench_set = imported(tmp_path, "snd", files, f"--split={split}")
    print(
        {method: first_metrics(bench_set, method)[0] for method in ("floor", "dbscan")},
        score := first_metrics(bench_set, "linker")[0],
    )
    assert score > 0.78


@pytest.mark.parametrize("name", ["vis", "cs"])
def test_real_dumps_give_their_sets(spark, real_data, tmp_path, name):
    build(tmp_path, real_data / "dumps" / name)
    outcome = cli("bench", "build", "--lake", tmp_path)
    print(outcome.err)
    assert {bench_set.manifest["task"] for bench_set in find_sets(tmp_path)} == SUPPORTED[name]


def test_the_demo_builds_every_task_that_needs_no_outside_labels(spark, tmp_path):
    assert cli("demo", "--lake", tmp_path).status == 0
    assert {bench_set.manifest["task"] for bench_set in find_sets(tmp_path)} == SUPPORTED["vis"] | {
        "taxonomy",
        "taxonomy-positions",
    }
    results = json.loads(cli("bench", "report", tmp_path, "--format=json").out)
    assert sum(row["method"].startswith("encoder") for row in results) == 10
