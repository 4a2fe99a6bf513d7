import shutil

import pytest

from oag.graph.lake.layout import Lake
from oag.labelling.batches import LabelStore
from oag.labelling.strategies import STRATEGIES
from tests.oag.labelling import world


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """The made-up lake, with an unanswered batch of each strategy."""
    lake = world.write_lake(tmp_path_factory.mktemp("labelling"), *world.contents())
    for strategy in STRATEGIES:
        LabelStore(lake).create(lake.published(), strategy, 20, "Ann", seed=1, texts=world.BIOGRAPHIES)
    return lake


@pytest.fixture
def store(drawn, tmp_path):
    """A store with a copy of those batches. Their snapshot's tables and parsed records are gone."""
    shutil.copytree(drawn.root, tmp_path / "lake", ignore=shutil.ignore_patterns("tables", "parsed"))
    return LabelStore(Lake.at(tmp_path / "lake"))


@pytest.fixture
def ids(store):
    return {batch.strategy: batch.id for batch in store.batches()}
