"""What an earlier release stored opens, and can be built on."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import oag
from oag.graph.lake.layout import Lake
from oag.graph.lake.models import current_model, finished_models
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from tests.lakes import cli, paper_ids, query, source_flags
from tests.releases import unpack_release

PAPER_SPLITS = """
    SELECT source || ':' || source_id, paper_id, split FROM paper_sources JOIN papers USING (paper_id) ORDER BY 1"""


@pytest.fixture
def lake(tmp_path):
    return unpack_release(tmp_path) / "lake"


def answers(folder):
    """Return the results that the first release recorded for its own lake."""
    return json.loads((folder / "answers.json").read_text())


def test_the_first_format_gives_the_results_of_its_own_release(lake):
    expected = answers(lake.parent)
    assert {table: len(query(lake, f"FROM {table}")) for table in expected["rows"]} == expected["rows"]
    assert list(map(list, query(lake, PAPER_SPLITS))) == expected["papers"]
    assert np.allclose(oag.load_model(lake).embed([expected["paper"]])[0], expected["vector"], atol=1e-4)


def test_its_classifier_and_vectors_give_the_same_results(lake):
    expected = answers(lake.parent)
    (predicted,) = oag.load_classifier(lake.parent / "classifier").predict([expected["paper"]])
    assert list(predicted) == [expected["prediction"][0], pytest.approx(expected["prediction"][1], abs=1e-4)]
    ((title,),) = query(lake, "SELECT min(title) FROM papers")
    outcome = cli("model", "similar", "--lake", lake, "--embeddings", lake.parent / "vectors", "--title", title)
    assert (outcome.status, outcome.out.count("\n") > 5) == (0, True), outcome.err


def test_every_command_reads_the_first_format(lake, tmp_path):
    for command in (["status"], ["gc"], ["explain", min(paper_ids(lake))], ["export", "--out", tmp_path / "out"]):
        outcome = cli(*command, "--lake", lake)
        assert outcome.status == 0, outcome.err
    assert cli("verify", "--lake", lake).out.count("intact") == 4
    next(lake.glob("snapshots/may/tables/papers/*.parquet")).unlink()
    assert "tables/papers/" in cli("verify", "--lake", lake).out


def test_the_first_format_gets_the_newer_views_and_macros(lake, tmp_path):
    ((paper, title, author),) = query(lake, "SELECT paper_id, title, authors[1] FROM paper_details ORDER BY 1 LIMIT 1")
    assert query(lake, "SELECT DISTINCT snapshot FROM about") == [("may",)]
    assert query(lake, "SELECT sum(n_citations) FROM careers")[0][0] > 0
    ((institution_id, name),) = query(lake, "SELECT affiliation_id, name FROM affiliations ORDER BY 1 LIMIT 1")
    with oag.connect(lake) as db:
        hits = db.execute("SELECT affiliation_id, kind FROM find_institution(?)", [name]).fetchall()
    assert (institution_id, None) in hits
    assert query(lake, "FROM university_output") == query(lake, "FROM funder_indicators") == []
    assert query(lake, "SELECT DISTINCT top_10_share, open_access_share FROM institution_indicators") == [(None, None)]
    assert title in cli("show", paper, "--lake", lake).out
    with oag.connect(lake / "snapshots/may/oag.duckdb") as db:
        (person, *_) = db.execute("FROM find_author(?)", [author]).fetchone()
    assert "most cited" in cli("show", person, "--lake", lake).out
    (tmp_path / "list.txt").write_text(f"{author}. {title}.")
    assert json.loads(cli("match", tmp_path / "list.txt", "--lake", lake, "--format=json").out)[0]["title"] == title


@pytest.mark.parametrize("kind", ["affiliation", "venue"])
def test_explain_reads_the_evidence_of_the_first_format(lake, kind):
    (first,), (second,) = query(lake, f"SELECT {kind}_id FROM {kind}s ORDER BY 1 LIMIT 2")
    assert f"{kind} {first}\n  name" in cli("explain", first, "--lake", lake).out
    assert "Not joined: " in cli("explain", first, second, "--lake", lake).out


def test_its_institutions_and_venues_keep_their_ids_or_redirect(upgraded):
    for kind in ("affiliation", "venue"):
        old, live = (query(upgraded / "lake", f"SELECT {kind}_id FROM {kind}s", name) for name in ("may", "june"))
        assert {query(upgraded / "lake", f"SELECT resolve_id({old_id})")[0] for (old_id,) in old} <= set(live)


def test_its_next_snapshot_has_the_newer_tables_and_columns(upgraded):
    lake = Lake.at(upgraded / "lake")
    for name, table in SNAPSHOT_TABLES.items():
        assert pq.read_table(lake.snapshot("june").table(name)).column_names == table.names
        assert [row[0] for row in query(lake.root, f"DESCRIBE {name}", "may")] == table.names
    counted = "SELECT count(citation_percentile) > 0, count(n_self_citations) > 0 FROM families"
    assert [query(lake.root, counted, name) for name in ("may", "june")] == [[(False, False)], [(True, True)]]


def test_a_month_built_on_it_keeps_its_ids_and_splits(upgraded):
    now = set(query(upgraded / "lake", PAPER_SPLITS))
    assert set(map(tuple, answers(upgraded)["papers"])) < now


def test_its_model_is_continued_and_beaten(upgraded):
    old, new = finished_models(lake := Lake.at(upgraded / "lake"))
    assert new["continued_from"] == new["compared_with"] == old["model"]
    assert new["validation_loss"] < old["validation_loss"]
    assert (current_model(lake), new["snapshot"], new["shards"]["snapshot"]) == (new, "june", "june")
    assert len({(lake.model(model["model"]) / "tokenizer.json").read_text() for model in (old, new)}) == 1


@pytest.mark.parametrize("command", ["run", "status", "diff", "verify", "gc", "rollback", "pretrain", "sql 1"])
def test_a_later_format_is_refused_and_left_alone(lake, command):
    manifest = lake / "snapshots/may/manifest.json"
    manifest.write_text(json.dumps({"format": 2}))
    before = sorted(lake.rglob("*"))
    outcome = cli(*command.split(), "--lake", lake, *(source_flags(lake.parent / "june") if command == "run" else ()))
    assert (outcome.status, outcome.err.count("\n"), sorted(lake.rglob("*"))) == (2, 1, before)
    assert "has format 2, and this oag reads up to 1: upgrade oag" in outcome.err
