import json
import shutil
from collections import Counter

import duckdb
import numpy as np
import pytest

import oag
from oag.training.inference import snapshots
from oag.training.inference.disambiguation import cluster_vectors
from oag.training.inference.predictor import Predictor
from oag.training.inference.reviewers import may_be_same_person, split_name
from tests.lakes import cli
from tests.small_world import AUTHOR, FIELD, FIELDS, PAPERS, tables, write_lake


def run_model(*arguments):
    """Run an `oag model` command, and return the rows of its JSON output."""
    outcome = cli("model", *arguments, "--format=json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.fixture(scope="module")
def common_flags(small_lake, small_model):
    return f"--lake={small_lake}", f"--model={small_model}"


@pytest.fixture(scope="module")
def embedded(common_flags, tmp_path_factory):
    out = tmp_path_factory.mktemp("it's [here]")
    assert cli("model", "embed", *common_flags, "--out", out).status == 0
    return out


def test_a_snapshots_paper_has_all_its_entities(small_lake):
    (paper,) = oag.read_papers(small_lake, where="paper_id = 4")
    rows = tables()
    names = {row["author_id"]: row["name"] for row in rows["authors"]}
    assert paper == {
        "id": 4, "title": rows["papers"][3]["title"], "abstract": None, "venue": "Optics Review", "fields": ["Laser"],
        "authors": [names[row["author_id"]] for row in rows["authorships"][6:8]],
        "affiliations": ["laser Institute, North"],
    }  # fmt: skip


def test_a_stopped_embedding_resumes_and_joins(common_flags, small_lake, small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "PART_SIZE", 100)
    embed, done = Predictor.embed, []

    def interrupted_embed(self, papers):
        if len(list(tmp_path.glob("papers/part-*"))) == 2 and not done:
            done.append("stopped")
            raise KeyboardInterrupt
        return embed(self, papers)

    monkeypatch.setattr(Predictor, "embed", interrupted_embed)
    assert cli("model", "embed", *common_flags, "--out", tmp_path).status == 130
    assert "no finished vectors" in cli("model", "similar", *common_flags, "--embeddings", tmp_path, "--paper=1").err
    assert "different `without`" in cli("model", "embed", *common_flags, "--out", tmp_path, "--without=abstract").err
    assert "resuming after 2 of 4 parts" in cli("model", "embed", *common_flags, "--out", tmp_path).err
    assert cli("model", "embed", *common_flags, "--out", tmp_path, "--kind=authors").status == 0
    stored = duckdb.sql(f"SELECT paper_id, vector FROM '{tmp_path}/papers/*.parquet' ORDER BY 1").fetchall()
    papers, model = sorted(oag.read_papers(small_lake), key=lambda row: row["id"]), oag.load_model(small_model)
    assert [paper_id for paper_id, _ in stored] == list(range(1, PAPERS + 1))
    assert np.allclose([vector for _, vector in stored], model.embed(papers), atol=1e-5)
    author_sql = f"SELECT vector FROM '{tmp_path}/authors/*.parquet' WHERE author_id = {AUTHOR}"
    ((vector,),) = duckdb.sql(author_sql).fetchall()
    assert np.allclose(vector, model.embed_names(["Ada Tamm"], "author"), atol=1e-5)


def test_similar_papers_are_the_nearest_except_the_query(common_flags, embedded, small_lake, small_model):
    papers = sorted(oag.read_papers(small_lake), key=lambda row: row["id"])
    vectors = oag.load_model(small_model).embed(papers)
    cosines = vectors @ vectors[6] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[6])
    results = run_model("similar", *common_flags, "--embeddings", embedded, "--paper=7", "--top=5")
    assert [row["paper_id"] for row in results] == (np.argsort(-cosines)[1:6] + 1).tolist()
    assert [row["cosine"] for row in results] == pytest.approx(np.sort(cosines)[::-1][1:6], abs=1e-5)
    typed, own_id = papers[6] | {"title": papers[6]["title"].upper()}, dict(papers[6], title="graph")
    near = oag.load_model(small_model).similar([typed, own_id], small_lake, embedded, top=PAPERS)
    assert [7 in {row["paper_id"] for row in hits} for hits in near] == [False, True]


def test_a_search_without_embeddings_computes_them_once_in_the_lake(small_model, common_flags, embedded, tmp_path):
    flags = f"--lake={write_lake(tmp_path, tables())}", f"--model={small_model}", "--paper=7", "--format=json"
    first, second = cli("model", "similar", *flags), cli("model", "similar", *flags)
    assert ("embedding the snapshot" in first.err, "embedding the snapshot" in second.err) == (True, False)
    expected = run_model("similar", *common_flags, "--embeddings", embedded, "--paper=7")
    assert json.loads(first.out) == json.loads(second.out) == expected
    assert len(list(tmp_path.glob("vectors/one/*/papers/part-*"))) == 1
    manifest = tmp_path / "snapshots/one/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"purges": {}}))
    purged = cli("model", "similar", *flags)
    assert ("embedding the snapshot" in purged.err, json.loads(purged.out)) == (True, expected)


def test_no_reviewer_exceeds_the_load_limit(common_flags, embedded):
    flags = *common_flags, "--embeddings", embedded, "--where=paper_id <= 12", "--top=2"
    free, limited = (
        Counter(row["author_id"] for row in run_model("reviewers", *flags, *more)) for more in ([], ["--max-load=1"])
    )
    assert (max(free.values()) > 1, max(limited.values()), limited.total()) == (True, 1, 18)  # There are 18 authors.


def test_a_model_that_never_saw_a_field_tags_nothing(small_model, small_lake, tmp_path):
    shutil.copytree(small_model, folder := tmp_path / "model")
    (folder / "manifest.json").write_text('{"by_type": {"text": {}, "venue": {}}}')  # As format 2 records it.
    for flags in (["tag", "--title=graph"], ["tag", "--out", tmp_path / "tags"], ["generate", "--title=graph"]):
        outcome = cli("model", *flags, f"--model={folder}", f"--lake={small_lake}")
        assert (outcome.status, "saw no fields in training" in outcome.err, outcome.out) == (2, True, "")
    assert run_model("generate", f"--model={folder}", "--title=graph", "--kind=venue", "--lengths=1")


def test_reviewers_leave_out_authors_and_recent_co_authors(small_model, tmp_path):
    rows = tables()
    for number, year, co_author in ((901, 2016, AUTHOR + 2), (902, 2015, AUTHOR + 4)):
        rows["papers"].append({"paper_id": number, "family_id": number, "title": f"graph {number}", "year": year})
        rows["authorships"] += [
            {"paper_id": number, "position": i, "author_id": person} for i, person in enumerate((AUTHOR, co_author), 1)
        ]
    rows["mentions"] = []
    rows["papers"].append({"paper_id": 903, "family_id": 903, "title": "undated"})
    rows["authorships"].append({"paper_id": 903, "position": 1, "author_id": AUTHOR})
    lake, model = write_lake(tmp_path / "lake", rows), oag.load_model(small_model)
    model.embed_snapshot(lake, tmp_path)
    everyone = {row["author_id"] for row in rows["authors"]}

    def excluded(paper, **options):
        (results,) = model.reviewers([paper], lake, tmp_path, top=99, **options)
        return {person - AUTHOR for person in everyone - {row["author_id"] for row in results}}

    assert excluded({"title": "graph", "authors": ["TAMM, Ada"]}) == {0, 1, 2}
    assert excluded({"title": "graph", "authors": ["Ada Tamm"]}, conflict_years=0) == {0}
    assert excluded({"title": "graph", "authors": ["A. Muller"]}, conflict_years=0) == {1, 11, 21}
    assert excluded(next(oag.read_papers(lake, where="paper_id = 902"))) == {0, 1, 2, 4, 5}


@pytest.mark.parametrize(
    ("other", "is_possible"),
    [("Wang, Wei", True), ("W. Wang", True), ("Wei J. Wang", True), ("Li Wang", False), ("Wei Zhang", False)],
)
def test_names_that_may_be_one_person(other, is_possible):
    assert may_be_same_person(split_name("Wei Wang"), split_name(other)) == is_possible


def test_only_papers_without_fields_are_tagged(common_flags, tmp_path):
    outcome = cli("model", "tag", *common_flags, "--out", tmp_path, "--graph-vocabulary", "--top=2")
    assert outcome.status == 0, outcome.err
    rows = duckdb.sql(f"SELECT paper_id, field_id, name, predicted FROM '{tmp_path}/predicted_fields/*.parquet'")
    rows = rows.fetchall()
    assert sorted(row[0] for row in rows) == sorted([*range(10, PAPERS + 1, 10)] * 2)
    assert all(FIELDS[field - FIELD] == name and predicted for _, field, name, predicted in rows)
    tagged = run_model("tag", *common_flags, "--paper=9", "--paper=10", "--top=1", "--lengths=1")
    assert [row["id"] for row in tagged] == [10]


def test_people_are_the_components_above_the_threshold(common_flags):
    angles = np.radians([90, 0, 20, 40, 95])
    results = cluster_vectors(np.stack([np.cos(angles), np.sin(angles)], 1), [0.9, 0.99, 0.5])
    assert [row.tolist() for row in results] == [[1, 2, 2, 2, 1], [1, 2, 3, 4, 1], [1] * 5]
    mentions = sum(row["raw_name"] == "Müller, A." for row in tables()["mentions"])
    rows = run_model("disambiguate", *common_flags, "--name=a. muller", "--threshold=-1")
    assert (len(rows), {row["person"] for row in rows}) == (mentions, {1})
    assert "does best on 3 of the snapshot's names" in cli("model", "disambiguate", *common_flags, "--name=A. Tamm").err


def test_papers_with_nothing_to_read_get_their_own_person(small_model):
    papers = [{"abstract": "soil"}, {"title": "graph"}, {"abstract": "laser"}, {"title": "graph"}]
    assert oag.load_model(small_model).disambiguate(papers, 0.9) == [2, 1, 3, 1]


def test_vectors_of_another_lake_are_refused(small_model, embedded, tmp_path):
    (write_lake(tmp_path, tables()) / "snapshots/one/manifest.json").write_text('{"parent": null, "rows": 1}')
    flags = f"--lake={tmp_path}", f"--model={small_model}", f"--embeddings={embedded}", "--paper=1"
    assert "is from another snapshot" in cli("model", "similar", *flags).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed", "name it with --out"),
        ("embed --title=A --input=b", "in one way"),
        ("embed --title=A --out=a.csv", "ends in .parquet"),
        ("embed --out={lake}/snapshots/one", "never change"),
        ("rank --title=A", "nothing to rank"),
        ("rank --title=A --candidate=B --length-norm=2", "from 0 to 1"),
        ("generate --title=A --lengths=4-1", "write it as 3 or 1-6"),
        ("generate --paper=999", "has no paper 999"),
        ("generate --where=yaer>1", "a condition on papers"),
        ("tag", "--out"),
        ("generate --author=Tamm,Sato,Reyes,Novak", "semicolons between people"),
        ("rank --title=A --candidate=\udcff", "not UTF-8"),
        ("similar --title=A --embeddings={lake}", "no finished vectors"),
        ("disambiguate --name=Nobody", "no author list"),
        ("predict --title=A", "contains no classifier"),
        ("finetune --out=a", "--input"),
        ("evaluate nlp", "needs --nlp DIR"),
        ("evaluate --control={lake}/gone", "no such folder"),
    ],
)
def test_a_mistake_gets_one_line(common_flags, small_lake, arguments, message):
    outcome = cli("model", *arguments.format(lake=small_lake).split(), *common_flags)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1), outcome.err
    assert message in outcome.err
