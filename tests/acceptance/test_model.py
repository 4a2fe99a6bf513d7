"""The OAG-BERT paper's evaluations, on the default model of the real dumps."""

import json
import os
from pathlib import Path

import pytest

from oag.graph.lake.layout import Lake
from oag.training.evaluation import datasets
from tests.lakes import cli, source_flags
from tests.training.evaluation.test_graph_tasks import dataset_ids, evaluate, leaked_ids

pytestmark = pytest.mark.acceptance
NLP_SETS = ("scierc-ner", "ebm-nlp", "genia-dep", "scierc-rel", "acl-arc", "csabstruct")


@pytest.fixture(scope="module")
def lake(real_data, tmp_path_factory):
    """Building it takes 40 minutes, so OAG_TEST_LAKE may name one that was built in this way."""
    if built := os.environ.get("OAG_TEST_LAKE"):
        return Path(built)
    folder = tmp_path_factory.mktemp("lake")
    outcome = cli("run", f"--lake={folder}", "--until=pretrain", *source_flags(real_data / "dumps" / "cs"))
    assert outcome.status == 0, outcome.err
    return folder


def test_no_evaluated_family_was_in_the_training_shards(lake):
    with datasets.open_holdout(Lake.at(lake).published()) as db:
        results = dataset_ids(db)
    assert all(results[name] for name in ("venue", "affiliation", "names", "paper-venue"))  # It has no fields.
    assert leaked_ids(lake, {paper_id for ids in results.values() for paper_id in ids}) == []


def test_titles_find_their_venues_without_further_training(lake):
    results = evaluate("zero-shot", f"--lake={lake}", "--kind=venue", "--per-class=50")
    print(hits := results["zero-shot", "venue", "plain", "model", "Hit@1"])
    assert hits >= 0.28


def test_a_classifier_of_venues_gains_from_entities_and_matches_tfidf(lake):
    flags = f"--lake={lake}", "--kind=venue", "--per-class=50", "--seeds=1", "--frozen", "--control=tfidf"
    scores = {(key[2], key[3]): value for key, value in evaluate("supervised", *flags).items() if "paper" not in key[3]}
    print(scores)
    assert scores["+all", "model"] > scores["title", "model"]
    assert scores["+all", "model"] >= scores["+all", "TF-IDF"]


def test_the_vectors_still_rank_similar_papers(lake, real_data):
    results = evaluate("similarity", f"--model={lake}", f"--similarity={real_data / 'bench/paper-similarity/csfcube'}")
    print(precision := results["similarity", "csfcube", "", "model", "MAP"])
    assert precision >= 0.375


@pytest.mark.parametrize("name", NLP_SETS)
def test_each_kind_of_nlp_task_beats_its_trivial_baselines(lake, real_data, name):
    flags = f"--lake={lake}", f"--nlp={real_data / 'nlp' / name}", "--seeds=1", "--epochs=3", "--format=json"
    rows = json.loads(cli("model", "evaluate", "nlp", *flags).out)
    ours = {row["metric"]: row["value"] for row in rows if row["model"] == "model"}
    trivial = [row for row in rows if row["model"] in ("commonest", "lookup")]
    print(rows[0]["note"], *((row["setting"], row["model"], row["metric"], row["value"]) for row in rows), sep="\n")
    assert any(row["value"] > 0 for row in trivial)
    assert all(ours[row["metric"]] > row["value"] for row in trivial)
