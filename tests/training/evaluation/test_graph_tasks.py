import contextlib
import json
from collections import Counter

import duckdb
import pytest
import torch

from oag.graph.lake.layout import Lake
from oag.training.evaluation import links, sets
from oag.training.evaluation.models import Contender
from oag.training.evaluation.scores import Unsupported
from tests.lakes import cli
from tests.small_world import FIELD, tables, write_lake


def evaluated(*flags):
    outcome = cli("model", "evaluate", *flags, "--format=json")
    assert outcome.status == 0, outcome.err
    return {tuple(row.values())[:5]: row["value"] for row in json.loads(outcome.out)}


def drawn_papers(db):
    """The ids in every set that the snapshot supports, by the set."""
    found = {}
    for kind in sets.CLASSES:
        with contextlib.suppress(Unsupported):
            drawn = sets.classes(db, kind, 2)
            found[kind] = [one["id"] for one in drawn.test + drawn.train]
    with contextlib.suppress(Unsupported):
        found["names"] = [one["id"] for half in sets.namesakes(db) for name in half for one in name.papers]
    for kind in ("field", "venue"):
        found[f"paper-{kind}"] = [one for one, _ in sets.graph(db, kind, 20_000).nodes.get("paper", ())]
    return found


def exposed(lake, ids):
    """Those of the papers whose family has a member that any month's model learnt from, or was chosen by."""
    shards = [str(one) for one in lake.glob("shards/*/split=*/*.parquet") if one.parent.name != "split=holdout"]
    seen = duckdb.execute("SELECT paper_id, family_id FROM read_parquet(?)", [shards]).fetchall()
    with sets.examining(Lake.at(lake).published()) as db:
        moved = dict(db.execute("SELECT old_id, new_id FROM redirects").fetchall())
        family = dict(db.execute("SELECT paper_id, family_id FROM papers").fetchall())
    families = {one for _, one in seen} | {family.get(moved.get(one, one)) for one, _ in seen}
    return [one for one in ids if family[one] in families]


def test_no_evaluated_family_was_in_the_training_shards(upgraded):
    lake = upgraded / "lake"
    with sets.examining(Lake.at(lake).published()) as db:
        found = drawn_papers(db)
        examined = [one for (one,) in db.execute("SELECT paper_id FROM exam").fetchall()]
        everything = [one for (one,) in db.execute("SELECT paper_id FROM papers").fetchall()]
    assert found["paper-venue"]
    assert {one for ids in found.values() for one in ids} <= set(examined)
    assert exposed(lake, examined) == []
    assert len(exposed(lake, everything)) > len(everything) / 2


def test_sets_are_balanced_unambiguous_and_hold_a_family_once(tmp_path):
    rows = tables()
    for paper in rows["papers"][:60]:
        paper |= {"family_id": paper["paper_id"] + 60, "kind": "preprint"}
    rows["papers"][-1]["title"] = rows["papers"][299]["title"].upper() + "."
    rows["paper_fields"] += [{"paper_id": number, "field_id": FIELD} for number in range(61, 300, 6)]
    with sets.examining(Lake.at(write_lake(tmp_path, rows)).published()) as db:
        found, fields = drawn_papers(db), sets.classes(db, "field", 10)
    assert len(found) == 6
    assert all(ids and 60 < min(ids) <= max(ids) < 300 for ids in found.values())
    assert Counter(fields.answers.tolist()) == {0: 10, 1: 10, 2: 10}
    assert not {one["id"] for one in fields.test} & {one["id"] for one in fields.train}
    for paper, label in zip(fields.test + fields.train, [*fields.answers, *fields.labels], strict=True):
        assert paper["fields"] == [fields.names[label]]


def test_hgt_never_sees_a_link_that_it_is_asked_for(small_lake, monkeypatch):
    with sets.examining(Lake.at(small_lake).published()) as db:
        task = links.task_of(sets.graph(db, "venue", 20_000), "venue")
    forward, seen = links.Hgt.forward, []

    def watching(self, features, edges):
        linked = {*edges["paper", "has", "venue"][0].tolist(), *edges["venue", "of", "paper"][1].tolist()}
        scores = forward(self, features, edges)
        assert linked <= set(task.train.tolist())
        if self.training:
            scores.register_hook(lambda slope: seen.append((linked, set(torch.where(slope.any(1))[0].tolist()))))
        return scores

    monkeypatch.setattr(links.Hgt, "forward", watching)
    monkeypatch.setattr(links, "STEPS", 10)
    scores = {(one.model, one.metric): one.value for one in links.links(task, [Contender("TF-IDF", None)], 1)}
    assert len(seen) == 10
    assert all(shown and asked and not shown & asked for shown, asked in seen)
    assert scores["TF-IDF", "MRR"] > 0.95 > 0.75 > scores["commonest", "MRR"]


def test_the_tables_have_models_controls_and_the_papers_figures(small_lake, small_model):
    flags = f"--lake={small_lake}", f"--model={small_model}", "--control=untrained", "--control=TF-IDF", "--kind=field"
    found = evaluated("zero-shot", "supervised", "names", *flags, "--seeds=2", "--epochs=1", "--per-class=5")
    assert found["zero-shot", "field", "+both", "OAG-BERT (paper)", "Hit@1"] == 0.4951
    assert found["zero-shot", "field", "plain", "chance", "MRR"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)
    assert found["zero-shot", "field", "+abstract", "TF-IDF", "Hit@1"] > 0.7
    assert found["supervised", "field", "+venue", "TF-IDF", "frozen"] == 1
    assert found["supervised", "field", "+all", "model", "frozen"] > 0.9
    assert ("supervised", "field", "title", "untrained", "fine-tuned") in found
    assert found["names", "names", "+venue", "TF-IDF", "pairwise F1"] > 0.95
    assert found["names", "names", "+venue", "one person", "pairwise F1"] < 0.55


def test_a_task_without_data_is_skipped_with_the_reason(small_model, tmp_path):
    rows = tables() | {"paper_fields": [], "authorships": []}
    outcome = cli("model", "evaluate", f"--lake={write_lake(tmp_path, rows)}", f"--model={small_model}", "--kind=field")
    assert outcome.status == 0, outcome.err
    for told in ("data and model size differ", "may have seen these papers", "field: skipped, since 0 fields have"):
        assert told in outcome.out
    assert outcome.out.count("skipped, since") == 5
