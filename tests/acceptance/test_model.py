"""The OAG-BERT paper's evaluations, on a model trained on the real dumps."""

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
    """Building it takes an hour, so OAG_TEST_LAKE may name one that was built in this way."""
    if built := os.environ.get("OAG_TEST_LAKE"):
        return Path(built)
    folder = tmp_path_factory.mktemp("lake")
    sources = [flag for name in ("cs", "vis") for flag in source_flags(real_data / "dumps" / name)]
    outcome = cli("run", f"--lake={folder}", "--until=pretrain", "--set=pretrain.preset=mini", *sources)
    assert outcome.status == 0, outcome.err
    return folder


def test_no_evaluated_family_was_in_the_training_shards(lake):
    with datasets.open_holdout(Lake.at(lake).published()) as db:
        results = dataset_ids(db)
    assert len(results) == 6
    assert leaked_ids(lake, {paper_id for ids in results.values() for paper_id in ids}) == []


def test_zero_shot_venues_are_three_times_as_good_as_chance(lake):
    results = evaluate("zero-shot", f"--lake={lake}", "--kind=venue", "--per-class=10")
    ours, chance = (results["zero-shot", "venue", "plain", model, "Hit@1"] for model in ("model", "chance"))
    print(f"Hit@1 {ours:.3f}, against {chance:.3f}")
    assert ours >= 3 * chance


@pytest.mark.parametrize("name", NLP_SETS)
def test_each_kind_of_nlp_task_beats_the_commonest_answer(lake, real_data, name):
    flags = f"--lake={lake}", f"--nlp={real_data / 'nlp' / name}", "--seeds=1", "--epochs=3", "--format=json"
    rows = json.loads(cli("model", "evaluate", "nlp", *flags).out)
    ours, trivial = ({r["metric"]: r["value"] for r in rows if r["model"] == m} for m in ("model", "commonest"))
    print(rows[0]["note"], *((row["setting"], row["model"], row["metric"], row["value"]) for row in rows), sep="\n")
    assert ours
    assert all(ours[metric] > trivial[metric] for metric in ours)
