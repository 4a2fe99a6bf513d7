"""The author linker's figures on public labelled data."""

import json

import pytest

from tools.people_figures import FIGURES

pytestmark = pytest.mark.acceptance
LOWEST = {
    "authors-vis": {"f1": 0.995},
    "authors-vis-without-dblp": {"f1": 0.985},
    "authors-arnetminer": {"f1": 0.815},
    "authors-acl": {"f1": 0.98, "precision": 0.995},
    "authors-han-initials": {"f1": 0.65},
}


@pytest.mark.parametrize("figure", LOWEST)
def test_figure(real_data, tmp_path, figure):
    measured = FIGURES[figure](real_data, tmp_path)
    print(figure, json.dumps(measured))
    assert {name: measured[name] for name, lowest in LOWEST[figure].items() if measured[name] < lowest} == {}
