"""Labelling on lakes that the pipeline built. The answers are scripted, and say nothing about the graph's quality."""

import gzip
import json
import subprocess
import sys

import pytest

from oag.benchmarks.sets import BenchmarkSet, all_rows
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import remove_tree
from oag.labelling.batches import LabelStore
from oag.labelling.strategies import STRATEGIES
from tests.lakes import build, cli, query
from tests.oag.labelling.world import BIOGRAPHIES
from tests.releases import unpack_release

pytestmark = pytest.mark.acceptance


def scripted_answer(question):
    if question.form == "spans":
        return [[0, 3, "gender"]]
    return [question.options[0].value] if question.form == "many" else question.options[int(question.key) % 2].value


def label_all(lake):
    """Draw and answer a batch of each strategy, and return the store with the ids of the batches."""
    store = LabelStore(lake)
    ids = {name: store.create(lake.published(), name, 40, "script", 1, BIOGRAPHIES).id for name in STRATEGIES}
    for batch in ids.values():
        for question in store.questions(batch):
            store.answer(batch, question.key, "script", scripted_answer(question))
    return store, ids


def succeed(*arguments):
    outcome = cli(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A lake of the first release, without its evidence, with labels."""
    lake = Lake.at(unpack_release(tmp_path_factory.mktemp("released")) / "lake")
    remove_tree(lake.published().evidence)
    return label_all(lake)


@pytest.mark.parametrize(
    ("strategy", "method"),
    [
        ("venue-pairs", "svm"),
        ("author-pairs", "svm"),
        ("profiles", "floor"),
        ("source-papers", "rules"),
        ("biographies", "rules"),
    ],
)
def test_oag_bench_accepts_an_exported_set(released, tmp_path, strategy, method):
    store, ids = released
    folder, submission, task = store.export(ids[strategy]), tmp_path / "submission", STRATEGIES[strategy].task
    run = json.loads(succeed("bench", "run", folder, method, "--submission", submission, "--format=json"))
    assert run["metrics"] == json.loads(succeed("bench", "score", folder, submission, "--format=json"))["metrics"] != {}
    assert folder.name in succeed("bench", "list", store.lake.root, "--format=csv")
    assert f"strategy {strategy}" in succeed("bench", "report", store.lake.root)
    succeed("bench", "export", folder, "--out", tmp_path / "official")
    assert "already contains" in cli("bench", "import", task, tmp_path / "official", "--out", folder).err


def test_takedowns_that_a_build_applies_reach_the_labels(spark, tmp_path):
    home = unpack_release(tmp_path)
    store, ids = label_all(lake := Lake.at(home / "lake"))
    [paper, *_] = store.questions(ids["source-papers"])[0].panels
    [person, *_] = store.questions(ids["author-links"])[0].panels
    venue = store.questions(ids["venue-pairs"])[0].panels[0].title
    institution = store.questions(ids["institution-links"])[0].panels[1].title
    [(author_id,)] = query(
        lake.root,
        f"""SELECT DISTINCT author_id FROM mentions JOIN paper_sources USING (source, source_id)
        JOIN papers USING (paper_id) WHERE title = '{person.facts["Paper"]}' AND raw_name = '{person.title}'""",
    )
    sides = {"paper": paper.entity_id, "author": author_id, "venue": f"text:{venue}"}
    sides["affiliation"] = f"text:{institution}"
    lines = "".join(f'remove,{kind},"{side}",\n' for kind, side in sides.items())
    (tmp_path / "corrections.csv").write_text(f"action,kind,left,right\n{lines}")
    exported = store.export(ids["source-papers"])

    build(lake.root, home / "june", "--snapshot=june", f"--corrections={tmp_path / 'corrections.csv'}")
    shown = {name: store.questions(batch) for name, batch in ids.items()}
    for name in ("source-papers", "author-links", "venue-pairs", "institution-links"):
        assert shown[name][0].key != "1"
    assert "curation/labels/batches" in cli("takedowns", "--lake", lake.root, "--format=csv").out
    succeed("gc", "--lake", lake.root, "--keep=1")
    stored = "".join(file.read_text() for file in lake.labels.rglob("*.json*"))
    assert [text for text in (paper.title, f'"{venue}"', f'"{institution}"') if text in stored] == []
    assert not exported.exists()
    assert {name: LabelStore(lake).questions(batch) for name, batch in ids.items()} == shown
    assert BenchmarkSet(store.export(ids["source-papers"])).manifest["set_aside"]["items taken down"]


def test_the_published_spans_of_scholar_xl_survive_labelling_and_export(real_data, released):
    store, _ = released
    content = gzip.decompress((real_data / "bench/scholar-profiling/scholar-xl/test.jsonl.gz").read_bytes()).decode()
    records = {" ".join(record["text"]): record for record in map(json.loads, content.split("\n")[:-1])}
    batch = store.create(store.lake.published(), "biographies", 50, "script", 1, content).id
    for question in store.questions(batch):
        tokens, entities = map(records[question.text].get, ("text", "entity"))
        spans = [[len(" ".join(tokens[:a])), len(" ".join(tokens[:b])), kind] for a, b, _, kind in entities]
        store.answer(batch, question.key, "script", spans)
    benchmark = BenchmarkSet(store.export(batch))
    rows = all_rows({split: benchmark.rows(split) for split in benchmark.splits})
    assert len(rows) == 50
    for row in rows:
        expected = {(a, b, kind) for a, b, _, kind in records[" ".join(row["tokens"])]["entity"]}
        assert {tuple(span.values()) for span in row["spans"]} == expected


def test_labelling_works_without_the_heavy_packages(tmp_path):
    code = f"""
import sys

class Refuse:
    def find_spec(self, name, *_):
        if name in ("pyspark", "torch", "pandas", "great_expectations"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Refuse())
import oag.labelling.purging
from oag.labelling.batches import STRATEGIES, LabelStore, Lake

store = LabelStore(Lake.at({str(unpack_release(tmp_path) / "lake")!r}))
batches = [store.create("may", name, 5, "script", texts="A biography.") for name in STRATEGIES]
store.answer(batches[0].id, "1", "script", "same")
store.export(batches[0].id)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
