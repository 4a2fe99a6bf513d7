"""A local lake whose files cannot be read, or are gone."""

import errno
import os
import pickle
import shutil
from pathlib import Path

import pytest

from oag.errors import InputError
from oag.graph.lake.inventory import check_inventory, write_inventory
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest
from oag.graph.lake.locations import is_under, locate, replace_text
from oag.graph.lake.losses import check_first_build, check_nothing_lost
from tests.lakes import cli, source_flags
from tests.releases import unpack_release

INHERITED = (
    "corrections.json",
    "corrections.csv",
    "registry/pins.json",
    *(f"registry/earlier_texts/{n}.parquet" for n in "ab"),
)


@pytest.fixture
def lake(tmp_path):
    """June is current, and July was rolled back."""
    lake = Lake.at(tmp_path / "lake")
    for name, parent in (("may", None), ("june", "may"), ("july", "june")):
        for file in INHERITED:
            replace_text(lake.snapshot(name).path / file, "x")
        write_inventory(lake.snapshot(name).path)
        write_manifest(lake.snapshot(name).path / MANIFEST, {"parent": parent})
    write_manifest(lake.withdrawal_file("july"), {"snapshot": "july"})
    lake.set_current("june")
    return lake


def test_a_local_path_finds_what_pathlib_finds(lake):
    (lake.root / "link").symlink_to(lake.root / "snapshots")
    (lake.root / "broken").symlink_to(lake.root / "nosuch")

    def observe(top):
        paths = [top / name for name in ("CURRENT", "CURRENT/x", "link", "broken", "nosuch", "\0")]
        return (
            [(path.exists(), path.is_dir(), path.is_file()) for path in paths],
            [sorted(top.glob(pattern)) for pattern in ("*", "*/", "[!s]*/*/*.json", "nosuch/*", "CURRENT/*")],
            [sorted(top.rglob(pattern)) for pattern in ("*", "*.parquet")],
        )

    plain = Path(lake.root)
    assert observe(lake.root) == observe(plain)
    assert {plain} == {lake.root} and is_under(plain / "x", lake.root)
    assert type(pickle.loads(pickle.dumps(lake.root.parent / "x"))) is type(locate("x"))


@pytest.mark.parametrize("number", [errno.EACCES, errno.EIO, errno.ESTALE])
def test_a_disk_error_never_makes_a_lake_look_empty(lake, monkeypatch, number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    june = lake.snapshot("june")
    reads = (lake.current, lake.history, lambda: june.manifest, lambda: list(june.path.rglob("*")))
    for read in (*reads, june.registry.is_dir, june.registry.exists, (june.path / MANIFEST).is_file):
        with pytest.raises(OSError, match=os.strerror(number)), monkeypatch.context() as patches:
            for name in ("os.stat", "os.scandir", "io.open"):
                patches.setattr(name, fail)
            read()


@pytest.mark.parametrize(
    "name",
    [
        *("CURRENT", "snapshots/may/manifest.json", "snapshots/july/manifest.json"),
        *(f"snapshots/june/{name}" for name in INHERITED),
    ],
)
def test_a_lost_file_is_refused(lake, name):
    check_nothing_lost(lake)
    (lake.root / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        check_nothing_lost(lake)


def test_the_advice_for_a_lost_pointer_does_not_undo_a_rollback(lake):
    (lake.root / "CURRENT").unlink()
    with pytest.raises(InputError, match=r"such as june$"):
        lake.current()


def test_what_a_killed_task_left_is_not_in_the_inventory(lake):
    replace_text(lake.published().path / "registry/claims/_temporary/0/part.parquet", "x")
    assert check_inventory(lake.published().path) == []


@pytest.mark.parametrize(
    ("name", "text"), [("CURRENT", ""), *((f"snapshots/june/{MANIFEST}", text) for text in ("", "{}", "null"))]
)
def test_an_emptied_file_is_refused(lake, name, text):
    (lake.root / name).write_text(text)
    with pytest.raises(InputError, match=r"is (empty|damaged)"):
        lake.published()


@pytest.mark.parametrize(
    ("pattern", "commands"),
    [
        ("CURRENT", "run"),
        ("snapshots/may/manifest.json", "run gc"),
        ("snapshots/may/registry/manifest.json", "run gc"),
        ("snapshots/may/corrections.csv", "run gc takedowns"),
        ("models/*/manifest.json", "gc"),
    ],
)
def test_commands_stop_at_a_lost_file(tmp_path, pattern, commands):
    home = unpack_release(tmp_path)
    (lost,) = (home / "lake").glob(pattern)
    lost.unlink()
    for command in commands.split():
        flags = ["--until=ingest", *source_flags(home / "june")] if command == "run" else []
        outcome = cli(command, "--lake", home / "lake", *flags)
        assert (outcome.status, f"{lost} is missing" in outcome.err) == (2, True), outcome.err


def test_an_old_snapshot_may_be_deleted_whole(lake):
    shutil.rmtree(lake.snapshot("may").path)
    check_nothing_lost(lake)


def test_a_lake_with_one_snapshot_and_no_pointer_is_not_new(tmp_path):
    check_first_build(lake := Lake.at(tmp_path))
    write_manifest(lake.snapshot("may").path / MANIFEST, {"parent": None})
    with pytest.raises(InputError, match=r"CURRENT is missing.*such as may"):
        check_first_build(lake)
