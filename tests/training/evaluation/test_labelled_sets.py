"""The evaluations on labelled sets from a folder: similar papers, and ambiguous names."""

import gzip
import json

import pytest

from tests.lakes import cli

TITLES = {"1": "graph query cache", "2": "graph query plan", "3": "laser beam", "4": "cache of soil"}
GRADES = {"2": 1, "3": 2, "4": 3}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


OWN_LAYOUT = {
    "papers.jsonl.gz": lines({"id": key, "title": title} for key, title in TITLES.items()),
    "queries.jsonl": lines([{"query": "1", "grades": GRADES}]),
}
OFFICIAL_LAYOUT = {
    "abstracts-csfcube-preds.jsonl": lines({"paper_id": int(k), "abstract": v.split()} for k, v in TITLES.items()),
    "test-pid2anns-csfcube-method.json": json.dumps({"1": {"cands": ["1", *GRADES], "relevance_adju": [3, 1, 2, 3]}}),
}
NAMES = {
    "pub.json": json.dumps({key: {"title": title} for key, title in TITLES.items()}),
    "author.json": json.dumps({name: {"a": ["1", "2"], "b": ["3"]} for name in "xy"} | {"z": {"a": ["1", "2"]}}),
}


def evaluate(model, folder, flag, files):
    for name, text in files.items():
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return cli("model", "evaluate", f"--model={model}", "--control=tfidf", flag, folder, "--format=json")


def tfidf_score(outcome, metric):
    assert outcome.status == 0, outcome.err
    return next(row for row in json.loads(outcome.out) if (row["model"], row["metric"]) == ("TF-IDF", metric))


@pytest.mark.parametrize("files", [OWN_LAYOUT, OFFICIAL_LAYOUT])
def test_similar_papers_are_scored_by_average_precision(small_model, tmp_path, files):
    score = tfidf_score(evaluate(small_model, tmp_path, "--similarity", files), "MAP")
    assert score["value"] == pytest.approx((1 / 2 + 2 / 3) / 2)  # The order is 2, 4, 3, and grade 1 is not relevant.


def test_names_are_scored_on_the_sets_own_labels(small_model, tmp_path):
    score = tfidf_score(evaluate(small_model, tmp_path, "--names", NAMES), "pairwise F1")
    assert (score["value"], "1 test names on 3 papers, with the set's own labels" in score["note"]) == (1, True)


@pytest.mark.parametrize(
    ("flag", "files", "cause"),
    [
        ("--similarity", {}, "has no file named papers.json"),
        ("--similarity", OWN_LAYOUT | {"queries.jsonl": lines([{"query": "9", "grades": GRADES}])}, "the paper 9"),
        ("--similarity", OWN_LAYOUT | {"queries.jsonl": lines([{"query": "1"}])}, "line 1"),
        ("--similarity", OWN_LAYOUT | {"queries.jsonl": ""}, "has no queries"),
        ("--names", NAMES | {"pub.json": "{}"}, "the paper 1"),
        ("--names", NAMES | {"author.json": "{}"}, "2 are needed"),
    ],
)
def test_a_bad_set_gets_one_line(small_model, tmp_path, flag, files, cause):
    outcome = evaluate(small_model, tmp_path, flag, files)
    assert (outcome.status, outcome.err.count("\n"), cause in outcome.err) == (2, 1, True), outcome.err
