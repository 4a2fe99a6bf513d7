import shutil

import pytest

from oag.errors import InputError
from oag.graph.export.folder import DRAFT, export_folder
from tests.graph.export.graphs import exported
from tests.lakes import cli


def test_other_files_are_never_touched(small, tmp_path):
    (tmp_path / "papers.parquet").write_text("mine")
    for out in (tmp_path, tmp_path / "papers.parquet", tmp_path / "papers.parquet" / "out", small / "snapshots" / "x"):
        outcome = cli("export", "--lake", small, "--out", out)
        assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("papers.parquet", "mine")]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="already contains"), export_folder(tmp_path) as (folder, _):
        (folder / "a").write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "mine")]


def test_a_failure_half_way_leaves_nothing(small, tmp_path):
    shutil.copytree(small, tmp_path / "lake")
    file = tmp_path / "lake/snapshots/s/tables/rejects/0.parquet"
    file.write_bytes(b"PAR1" + bytes(40) + file.read_bytes()[44:])
    outcome = cli("export", "--lake", tmp_path / "lake", "--out", tmp_path / "out")
    assert outcome.status == 1
    assert "papers.parquet" in outcome.err and outcome.err.splitlines()[-1].startswith("oag: nothing was written")
    assert not (tmp_path / "out").exists()


def test_a_killed_export_is_cleared_but_a_running_one_is_not(small, tmp_path):
    with export_folder(tmp_path) as (folder, _):
        assert "another export is writing" in cli("export", "--lake", small, "--out", tmp_path).err
        assert folder.is_dir()
    (tmp_path / DRAFT / "files").mkdir(parents=True)
    (tmp_path / DRAFT / "files" / "half.csv").touch()
    assert {file.suffix for file in exported(small, tmp_path).iterdir()} == {".parquet", ".json"}


@pytest.mark.parametrize("form", ["parquet", "csv", "oag", "pyg", "neo4j", "iceberg"])
def test_a_subset_of_a_snapshot_with_metrics(library, tmp_path, form):
    outcome = cli("export", "--lake", library, "--out", tmp_path / "out", "--format", form, "--years=2015-2016")
    assert outcome.status == 0, outcome.err
    assert "3 papers" in outcome.out + outcome.err
