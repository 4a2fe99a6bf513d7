"""The linker's figures on public labelled data, and its work under skew."""

import json

import pytest

from tests.dumps import write_aminer
from tests.perf.skew import crowded_paper
from tools import datasets
from tools.datasets import fetch_dict
from tools.measure import FIGURES
from tools.paper_figures import PAPER_IDS_QUERY
from tools.people_figures import AUTHOR_IDS_QUERY

pytestmark = pytest.mark.acceptance
FLOORS = {
    "papers-dedupe-respiratory": {"f1": 0.968},
    "papers-dedupe-stroke": {"f1": 0.995},
    "papers-dedupe-cytology-screening": {"f1": 0.995},
    "papers-dedupe-diabetes": {"f1": 0.997},
    "papers-dblp-scholar": {"f1": 0.92},
    "papers-cora": {"f1": 0.78},
    "papers-vis": {"f1": 0.999},
    "papers-vis-without-dois": {"f1": 0.996, "precision": 0.997},
    "papers-dblp-acm": {"f1": 0.990},
    "affiliations": {"f1": 0.88},
    "ror-crossref-2024": {"f1": 0.92},
    "ror-openalex-gold": {"f1": 0.83},
    "institutions-cs-ror": {"ror": 0.9, "country": 0.97},
    "venues": {"f1": 0.86, "precision": 0.98},
    "ids-vis": {"growth": 0.05, "papers_kept": 0.999, "authors_kept": 0.999},
}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("figures")


@pytest.mark.parametrize("figure", FLOORS)
def test_figure(real_data, work, figure):
    measured = FIGURES[figure](real_data, work)
    print(figure, json.dumps(measured))
    assert {name: measured[name] for name, floor in FLOORS[figure].items() if measured[name] < floor} == {}
    assert not any(value for name, value in measured.items() if name.endswith("unresolved"))
    assert measured.get("lost", 0) <= 1


def test_institutions_without_a_registry(real_data, work):
    print(measured := FIGURES["institutions-cs"](real_data, work))
    assert (measured["wrong_country"] <= 0.003, measured["twins"] <= 3) == (True, True)


def test_a_name_with_100_000_mentions_and_a_title_with_65_000(tmp_path):
    write_aminer(tmp_path / "dumps" / "aminer" / "a.txt", map(crowded_paper, range(100_000)))
    snapshot = datasets.build(tmp_path / "lake", tmp_path / "dumps", "publish")
    kinds = snapshot.manifest["link"]["kinds"]
    assert (kinds["paper"]["largest_block"], kinds["author"]["largest_block"]) == (65_000, 100_000)
    assert kinds["author"]["uncompared_pairs"] > 0.98 * 100_000**2 / 2
    assert len(set(fetch_dict(snapshot, PAPER_IDS_QUERY).values())) == 100_000
    people = fetch_dict(snapshot, AUTHOR_IDS_QUERY)
    assert len({(people[f"aminer:{number}#1"], number % 2_000) for number in range(100_000)}) == 2_000
    assert len(set(people.values())) == 4_000
