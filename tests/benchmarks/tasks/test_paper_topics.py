"""The `paper-topics` set of a scheduled run, and that of release 8b17508."""

import json

import pytest

from oag.benchmarks.sets import OUTDATED
from oag.graph.lake.layout import Lake
from oag.graph.lake.models import current_model
from tests.benchmarks.sets import metrics
from tests.frames import read_rows
from tests.lakes import cli, query
from tests.releases import unpack_release


@pytest.fixture
def set_folder(scheduled):
    return next(scheduled.lake.glob("benchmarks/*/paper-topics"))


def score(set_folder, tmp_path, text):
    (tmp_path / "guess.csv").write_text(text)
    return cli("bench", "score", set_folder, tmp_path / "guess.csv", "--format=json")


def test_the_test_split_is_held_out_and_hides_its_answers(scheduled, set_folder):
    split = dict(query(scheduled.lake, "SELECT paper_id, split FROM papers"))
    for part, expected in (("train", "train"), ("valid", "valid"), ("test", "holdout")):
        assert {split[row["paper_id"]] for row in read_rows(set_folder / f"{part}.parquet")} == {expected}
    assert set(read_rows(set_folder / "test.parquet")[0]) == {"paper_id", "title", "abstract", "year"}


def test_scores_of_the_right_answers_and_of_one_guess(set_folder, tmp_path):
    answers = read_rows(set_folder / "answers" / "test.parquet")
    lines = "".join(f"{row['topic'].upper()};{row['paper_id']}\n" for row in answers)
    assert metrics(score(set_folder, tmp_path, f"My run\nTopic;Paper ID\n\n{lines}")) == {"accuracy": 1, "macro_f1": 1}
    topics = [row["topic"] for row in answers]
    share = topics.count(topics[0]) / len(topics)
    lines = "".join(f"{row['paper_id']},{topics[0]}\n" for row in answers)
    expected = {"accuracy": round(share, 4), "macro_f1": round(2 * share / (1 + share) / len(set(topics)), 4)}
    assert metrics(score(set_folder, tmp_path, f"paper_id,topic\n{lines}")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,guess\n1,x", "no header"),
        ("paper_id,topic\n0,x", "not in the test split"),
        ("paper_id,topic\nabc,x", "line 2"),
    ],
)
def test_predictions_that_cannot_be_scored(set_folder, tmp_path, text, message):
    outcome = score(set_folder, tmp_path, text)
    assert outcome.status == 2
    assert message in outcome.err


def test_the_dag_runs_the_new_model_on_the_set(scheduled):
    model, baseline = json.loads(cli("bench", "report", "--lake", scheduled.lake, "--format=json").out)
    assert model["method"].endswith(current_model(Lake.at(scheduled.lake))["model"])
    assert (baseline["method"], model["score"] > baseline["score"]) == ("floor", True)


def test_a_set_of_the_first_release_is_scored_run_and_exported(tmp_path):
    set_folder = unpack_release(tmp_path) / "lake/benchmarks/may/paper-topics"
    first, *others = read_rows(set_folder / "answers" / "test.parquet")
    result = json.loads(score(set_folder, tmp_path, f"paper_id,topic\n{first['paper_id']},{first['topic']}\n").out)
    assert (result["metrics"]["accuracy"], result["unanswered"]) == (round(1 / result["papers"], 4), len(others))
    for action, *more in (["run", "floor"], ["export", "--out", tmp_path / "out"], ["report"], ["list"]):
        assert cli("bench", action, set_folder, *more).status == 0
    assert OUTDATED in cli("bench", "report", set_folder).out
