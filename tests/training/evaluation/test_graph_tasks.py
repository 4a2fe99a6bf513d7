import contextlib
import json
from collections import Counter

import duckdb
import pytest
import torch

from oag.graph.lake.layout import Lake
from oag.training.evaluation import datasets, links
from oag.training.evaluation.models import NamedModel
from oag.training.evaluation.scores import SkipTask
from tests.lakes import cli
from tests.small_world import FIELD, tables, write_lake


def evaluate(*flags):
    """Run `oag model evaluate`, and return its values by (evaluation, task, setting, model, metric)."""
    outcome = cli("model", "evaluate", *flags, "--format=json")
    assert outcome.status == 0, outcome.err
    return {tuple(row.values())[:5]: row["value"] for row in json.loads(outcome.out)}


def dataset_ids(db):
    """Return the paper ids of every dataset that the snapshot supports, by the dataset's name."""
    ids = {}
    for kind in datasets.MAX_CLASSES:
        with contextlib.suppress(SkipTask):
            dataset = datasets.draw_classes(db, kind, 2)
            ids[kind] = [paper["id"] for paper in dataset.test + dataset.train]
    with contextlib.suppress(SkipTask):
        ids["names"] = [paper["id"] for half in datasets.draw_namesakes(db) for name in half for paper in name.papers]
    for kind in ("field", "venue"):
        ids[f"paper-{kind}"] = [node for node, _ in datasets.draw_graph(db, kind, 20_000).nodes.get("paper", ())]
    return ids


def leaked_ids(lake, ids):
    """Return the papers whose family has a member that any month's model was trained or validated on."""
    shards = [str(path) for path in lake.glob("shards/*/split=*/*.parquet") if path.parent.name != "split=holdout"]
    seen = duckdb.execute("SELECT paper_id, family_id FROM read_parquet(?)", [shards]).fetchall()
    with datasets.open_holdout(Lake.at(lake).published()) as db:
        moved = dict(db.execute("SELECT old_id, new_id FROM redirects").fetchall())
        family = dict(db.execute("SELECT paper_id, family_id FROM papers").fetchall())
    families = {family_id for _, family_id in seen} | {family.get(moved.get(paper, paper)) for paper, _ in seen}
    return [paper for paper in ids if family[paper] in families]


def test_no_evaluated_family_was_in_the_training_shards(upgraded):
    lake = upgraded / "lake"
    with datasets.open_holdout(Lake.at(lake).published()) as db:
        drawn = dataset_ids(db)
        eligible = [paper for (paper,) in db.execute("SELECT paper_id FROM eval_papers").fetchall()]
        everything = [paper for (paper,) in db.execute("SELECT paper_id FROM papers").fetchall()]
    assert drawn["paper-venue"]
    assert {paper for ids in drawn.values() for paper in ids} <= set(eligible)
    assert leaked_ids(lake, eligible) == []
    assert len(leaked_ids(lake, everything)) > len(everything) / 2


def test_datasets_are_balanced_unambiguous_and_use_a_family_once(tmp_path):
    rows = tables()
    for paper in rows["papers"][:60]:
        paper |= {"family_id": paper["paper_id"] + 60, "kind": "preprint"}
    rows["papers"][-1]["title"] = rows["papers"][299]["title"].upper() + "."
    rows["paper_fields"] += [{"paper_id": number, "field_id": FIELD} for number in range(61, 300, 6)]
    with datasets.open_holdout(Lake.at(write_lake(tmp_path, rows)).published()) as db:
        results, fields = dataset_ids(db), datasets.draw_classes(db, "field", 10)
    assert len(results) == 6
    assert all(ids and 60 < min(ids) <= max(ids) < 300 for ids in results.values())
    assert Counter(fields.answers.tolist()) == {0: 10, 1: 10, 2: 10}
    assert not {paper["id"] for paper in fields.test} & {paper["id"] for paper in fields.train}
    for paper, label in zip(fields.test + fields.train, [*fields.answers, *fields.labels], strict=True):
        assert paper["fields"] == [fields.names[label]]


def test_hgt_never_sees_a_link_that_it_is_asked_for(small_lake, monkeypatch):
    with datasets.open_holdout(Lake.at(small_lake).published()) as db:
        task = links.build_task(datasets.draw_graph(db, "venue", 20_000), "venue")
    forward, seen = links.Hgt.forward, []

    def spy(self, features, edges):
        linked = {*edges["paper", "has", "venue"][0].tolist(), *edges["venue", "of", "paper"][1].tolist()}
        scores = forward(self, features, edges)
        assert linked <= set(task.train.tolist())
        if self.training:
            scores.register_hook(lambda gradient: seen.append((linked, set(torch.where(gradient.any(1))[0].tolist()))))
        return scores

    monkeypatch.setattr(links.Hgt, "forward", spy)
    monkeypatch.setattr(links, "STEPS", 10)
    scores = {(s.model, s.metric): s.value for s in links.evaluate_links(task, [NamedModel("TF-IDF", None)], 1)}
    assert len(seen) == 10
    assert all(shown and asked and not shown & asked for shown, asked in seen)
    assert scores["TF-IDF", "MRR"] > 0.95 > 0.75 > scores["commonest", "MRR"]


def test_results_include_models_controls_and_published_scores(small_lake, small_model):
    flags = f"--lake={small_lake}", f"--model={small_model}", "--control=untrained", "--control=TF-IDF", "--kind=field"
    results = evaluate("zero-shot", "supervised", "names", *flags, "--seeds=2", "--epochs=1", "--per-class=5")
    assert results["zero-shot", "field", "+both", "OAG-BERT (paper)", "Hit@1"] == 0.4951
    assert results["zero-shot", "field", "plain", "chance", "MRR"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
    assert results["zero-shot", "field", "+abstract", "TF-IDF", "Hit@1"] > 0.7
    assert results["supervised", "field", "+venue", "TF-IDF", "frozen"] == 1
    assert results["supervised", "field", "+all", "model", "frozen"] > 0.9
    assert ("supervised", "field", "title", "untrained", "fine-tuned") in results
    assert results["names", "names", "+venue", "TF-IDF", "pairwise F1"] > 0.95
    assert results["names", "names", "+venue", "one person", "pairwise F1"] < 0.55


def test_ablations_leave_out_what_cannot_predict_tokens(small_model, small_lake):
    flags = f"--lake={small_lake}", f"--model={small_model}", "--kind=venue", "--per-class=2", "--control=tfidf"
    results = evaluate("ablations", "zero-shot", *flags)
    ablations = {key[2:]: value for key, value in results.items() if key[0] == "ablations"}
    assert {model for _, model, _ in ablations if "paper" not in model} == {"model", "chance"}
    assert len({setting for setting, _, _ in ablations}) == 10
    assert ablations["plain", "model", "MRR"] == results["zero-shot", "venue", "plain", "model", "MRR"]


def test_a_task_without_data_is_skipped_with_the_reason(small_model, tmp_path):
    rows = tables() | {"paper_fields": [], "authorships": []}
    outcome = cli("model", "evaluate", f"--lake={write_lake(tmp_path, rows)}", f"--model={small_model}", "--kind=field")
    assert outcome.status == 0, outcome.err
    for message in ("data and model size differ", "may have seen these papers", "field: skipped, since 0 fields have"):
        assert message in outcome.out
    assert outcome.out.count("skipped, since") == 6
