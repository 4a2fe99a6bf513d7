import pytest

from oag.errors import OagError
from oag.graph.lake.layout import Lake
from tests.graph.lake.lease_cases import *  # noqa: F403


@pytest.fixture
def root(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def lease_seconds():
    return 0.6


def test_a_local_writer_whose_lock_was_removed_cannot_publish(root):
    lake = Lake.at(root)
    with lake.write_lock("build") as lock:
        lock.set_snapshot("may")
        with pytest.raises(OagError, match="for snapshot may"), Lake.at(root).write_lock("build"):
            pass
        (root / "locks" / "build").unlink()
        with Lake.at(root).write_lock("build"), pytest.raises(OagError, match="was removed"):
            lake.set_current("may")
    assert lake.current() is None
