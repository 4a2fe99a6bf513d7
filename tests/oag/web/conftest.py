import shutil

import pytest

from tests.web import visiting, write_marked_lake


@pytest.fixture(scope="session")
def library_site(library, tmp_path_factory):
    with visiting(shutil.copytree(library, tmp_path_factory.mktemp("web") / "lake")) as client:
        yield client


@pytest.fixture(scope="session")
def marked_lake(tmp_path_factory):
    """It is indexed here, so that its copies need not be."""
    with visiting(lake := write_marked_lake(tmp_path_factory.mktemp("marked"))):
        return lake


@pytest.fixture
def site(marked_lake, tmp_path):
    """A client of a copy of that lake, which the test may change."""
    with visiting(shutil.copytree(marked_lake, tmp_path / "lake")) as client:
        yield client
