"""Running methods on a set, and the leaderboard of their results."""

import json

import pytest

from oag.benchmarks import leaderboard
from oag.benchmarks.baselines.dataset import Dataset
from oag.benchmarks.catalogue import TASKS
from oag.benchmarks.published import Published
from oag.errors import InputError
from tests.benchmarks.official import official_files
from tests.benchmarks.sets import imported, metrics
from tests.lakes import cli

USER_METHODS = """
class Equal:
    def __init__(self, sure=1.0, note=""):
        self.sure = sure

    def fit(self, dataset):
        print("fitting")
        assert dataset.validate(self.predict(dataset.valid)) == 1

    def predict(self, rows):
        return [self.sure * (row["left"] == row["right"]) for row in rows]


class Lazy:
    def predict(self, rows):
        return [0.5]
"""


@pytest.fixture
def bench_set(tmp_path, monkeypatch):
    (tmp_path / "my_methods.py").write_text(USER_METHODS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "none")  # So that what the command adds to the path is taken off again.
    return imported(tmp_path, "venue-alignment", official_files("venue-alignment"))


@pytest.mark.parametrize("task", TASKS)
def test_a_method_sees_no_answer_but_those_of_train(made_set, task):
    dataset, answers = Dataset(made_set(task), 0), set(TASKS[task].answers.names)
    assert not any(answers & row.keys() for row in [*dataset.valid, *dataset.inputs()])
    assert all(answers <= row.keys() for row in dataset.train)
    with pytest.raises(InputError, match="has no table"):
        dataset.table("answers/test")


@pytest.mark.parametrize("name", ["my_methods:Equal", "my_methods.py:Equal"])
def test_a_users_class_plugs_in(bench_set, name):
    assert metrics(cli("bench", "run", bench_set.folder, name, "--set=sure=0.8", "--format=json"))["f1"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gf-cf"], "has no method gf-cf: choose from floor, svm"),
        (["svm", "--encoder=x"], "svm has no option encoder"),
        (["lstm", "--set=epochs=0"], "at epochs, it should be greater than 0"),
        (["svm", "--split=train"], "sees the answers of train"),
        (["svm", "--split=dev"], "has no dev split: it has train, valid, test"),
        (["svm", "--submission=."], "needs the name of a file"),
        (["nowhere:Equal"], "there is no module nowhere"),
        (["my_methods:Unequal"], "has no class Unequal"),
        (["my_methods:Lazy"], "1 predictions for 30 rows"),
    ],
)
def test_mistakes_in_running(bench_set, arguments, message):
    outcome = cli("bench", "run", bench_set.folder, *arguments)
    assert (outcome.status, outcome.out, (bench_set.folder / "results").exists()) == (2, "", False)
    assert message in outcome.err.splitlines()[-1]


def test_the_leaderboard_ranks_what_was_run_beside_what_was_published(bench_set, tmp_path, monkeypatch):
    assert "no result is recorded" in cli("bench", "report", bench_set.folder).err
    monkeypatch.setitem(
        leaderboard.PUBLISHED, bench_set.fingerprint("test"), Published("A paper", {"floor": 0.6, "Theirs": 0.9})
    )
    for method in (["floor"], ["floor"], ["my_methods:Equal", "--set=note=<script>"]):
        assert cli("bench", "run", bench_set.folder, *method).status == 0
    rows = json.loads(cli("bench", "report", tmp_path, "--format=json", "--html", tmp_path / "page.html").out)
    entries = [(row["method"], row["score"], row["published"]) for row in rows]
    assert entries == [("my_methods:Equal note=<script>", 1, None), ("Theirs", None, 0.9), ("floor", 0.6667, 0.6)]
    assert rows[2]["low"] < 0.6667 < rows[2]["high"]
    page = (tmp_path / "page.html").read_text()
    assert ("<script>" in page, "&lt;script&gt;" in page, "A paper" in page) == (False, True, True)


def test_the_list_names_every_task_or_the_sets_in_a_folder(bench_set, tmp_path):
    listed = json.loads(cli("bench", "list", "--format=json").out)
    assert ([row["task"] for row in listed], len({row["family"] for row in listed})) == (list(TASKS), 10)
    sets = json.loads(cli("bench", "list", tmp_path, "--format=json").out)
    assert [row["set"] for row in sets] == [str(bench_set.folder)]
