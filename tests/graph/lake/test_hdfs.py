"""HDFS, on an imitation of pyarrow's client (`cpp/src/arrow/filesystem/hdfs.cc`) that stores local files."""

from pathlib import Path

import pytest
from pyarrow.fs import FileInfo, FileType, LocalFileSystem

from oag.graph.lake.hdfs import NameNode
from oag.graph.lake.layout import MANIFEST, Lake, write_manifest


class Client:
    """The calls whose numbers are in `failing` fail. The steps of a `move` count as calls."""

    def __init__(self):
        self.local, self.calls, self.failing = LocalFileSystem(), 0, ()

    def call(self):
        self.calls += 1
        if self.calls in self.failing:
            raise OSError("the name node is down")

    def __getattr__(self, name):
        self.call()
        return getattr(self.local, name)

    def get_file_info(self, path):
        try:
            self.call()
        except OSError:
            if isinstance(path, str):
                return FileInfo(path, FileType.NotFound)
            raise
        return self.local.get_file_info(path)

    def open_output_stream(self, path, compression):
        self.call()
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return self.local.open_output_stream(path, compression)

    def move(self, source, target):
        self.call()
        Path(target).unlink(missing_ok=True)
        self.call()
        Path(source).rename(target)


@pytest.fixture
def client(monkeypatch):
    client = Client()
    monkeypatch.setattr("oag.graph.lake.locations.open_name_node", lambda _: NameNode(client))
    return client


@pytest.fixture
def lake(client, tmp_path):
    lake = Lake.at(f"hdfs://{tmp_path}/lake")
    assert (lake.current(), lake.history()) == (None, [])
    write_manifest(lake.snapshot("may").path / MANIFEST, {"parent": None})
    lake.set_current("may")
    return lake


@pytest.mark.parametrize("length", [1, 2, 3, 1000])
def test_an_outage_never_makes_a_lake_look_empty(client, lake, length):
    for start in range(1, 6):
        for read in (lake.current, lake.history, lambda: lake.snapshot("may").manifest):
            client.calls, client.failing = 0, range(start, start + length)
            try:
                assert read()
            except OSError as error:
                assert not isinstance(error, FileNotFoundError)


@pytest.mark.parametrize("step", range(1, 6))
def test_a_writer_that_dies_leaves_the_old_file_or_the_new(client, lake, step):
    manifest = lake.snapshot("may").path / MANIFEST
    for write in (lambda: lake.set_current("june"), lambda: write_manifest(manifest, {"parent": None})):
        client.calls, client.failing = 0, (step,)
        with pytest.raises(OSError, match="is down"):
            write()
    client.failing = ()
    assert lake.current() == ("june" if step == 5 else "may")
    assert [snapshot.manifest["parent"] for snapshot in lake.history()] == [None]
    lake.set_current("july")
    assert lake.current() == "july"
    for file in (lake.root / "CURRENT", manifest):
        file.unlink()
        assert not file.exists()
