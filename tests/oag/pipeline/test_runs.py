import gzip
import json
from dataclasses import replace

import pytest

from oag.cli.main import build_parser
from oag.cli.options import settings_from_args
from oag.graph.lake.layout import Lake, write_manifest
from oag.pipeline.runs import open_run
from oag.pipeline.settings import load_settings
from tests.lakes import cli

PAPER = json.dumps({"id": "a", "title": "Thermal drift in quartz clocks"}) + "\n"


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "papers.txt").write_text(PAPER)
    return tmp_path / "papers.txt"


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_unfinished_run_is_continued_but_its_name_is_not_reused_for_other_inputs(dump, tmp_path):
    lake = Lake.at(tmp_path / "lake")
    recorded = {"snapshot": "old", "sources": {"aminer": [dump]}, "corrections": None, "parent": None, "inputs": "x"}
    write_manifest(lake.work("old") / "run.json", recorded)
    assert open_run(lake, None, load_settings()).snapshot.name == "old"
    write_manifest(lake.work("old") / "run.json", recorded)
    assert open_run(lake, None, replace(load_settings(), sources={"aminer": [dump]})).snapshot.name != "old"


def test_a_lake_without_its_pointer_is_not_built_on(dump, tmp_path):
    write_manifest(tmp_path / "lake/snapshots/june/manifest.json", {"parent": "may"})
    outcome = cli("run", "--lake", tmp_path / "lake", "--aminer", dump)
    assert outcome.status == 2
    assert "CURRENT is missing" in outcome.err


def test_corrections_and_settings_may_be_uris(dump, tmp_path):
    fixes, config = tmp_path / "my fixes.csv", tmp_path / "oag.toml"
    fixes.write_text("action,kind,left,right\nremove,paper,aminer:a,\n")
    config.write_text('[sources]\naminer = "papers.txt"')
    args = build_parser().parse_args(
        ["run", "--lake=.", f"--corrections={fixes.as_uri()}", f"--config={config.as_uri()}"]
    )
    run = open_run(Lake.at(tmp_path / "lake"), None, settings_from_args(args))
    assert [str(line.left) for line in run.corrections] == ["aminer:a"]
    assert run.settings.sources == {"aminer": [dump]}


@pytest.mark.parametrize("name", ["nosuch", "cut.txt.gz"])
def test_a_refused_dump_leaves_the_lake_as_it_was(spark, dump, tmp_path, name):
    text = "".join(json.dumps({"id": str(number), "title": f"On {number**3}"}) + "\n" for number in range(20_000))
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(text.encode())[:-100])
    begun = open_run(Lake.at(tmp_path / "old"), "may", replace(load_settings(), sources={"aminer": [dump]}))
    write_manifest(begun.work / "link.json", {"fingerprint": "other"})
    before = listing(tmp_path)
    for lake in ("old", "new/lake"):
        outcome = cli("run", "--lake", tmp_path / lake, "--snapshot=may", "--aminer", tmp_path / name)
        assert (outcome.status, listing(tmp_path)) == (2, before)
