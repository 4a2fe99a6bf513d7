"""A user's overlapping lists through a whole run."""

from random import Random

import pyarrow.parquet as pq
import pytest

from oag.graph.lake.layout import Lake
from tests.dumps import write_aminer
from tests.lakes import build, query

pytestmark = pytest.mark.acceptance
LISTS = ("embase", "mine", "scopus", "wos", "zotero")
SIZE = 40


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    home, random = tmp_path_factory.mktemp("lists"), Random(0)
    words = ["".join(random.choices("bdgklmnprstaeiou", k=9)) for _ in range(6 * SIZE)]
    papers = [
        (" ".join(words[index : index + 4]), f"Ada {words[index + 4]}; Bo {words[index + 5]}")
        for index in range(0, 6 * SIZE, 6)
    ]
    (home / "csv").mkdir()
    for name in LISTS:
        rows = [
            f"{name}{n},{title},{authors},2015,Otter Letters,{f'10.1000/{n}' * (name in ('scopus', 'wos'))}"
            for n, (title, authors) in enumerate(papers)
        ]
        (home / "csv" / f"{name}.csv").write_text("\n".join(["id,title,authors,year,journal,doi", *rows]))
    titles = {"marked": "RETRACTED: Ginger for gerbils", "plain": "Withdrawn-depressed voles"}
    write_aminer(
        home / "aminer" / "a.txt", [{"id": key, "title": title, "year": 2015} for key, title in titles.items()]
    )
    build(home / "lake", home, f"--source=csv={home / 'csv'}")
    return home / "lake"


def test_five_lists_of_the_same_papers_give_one_paper_each(lake):
    sizes = query(lake, "SELECT count(*) FROM paper_sources WHERE source = 'csv' GROUP BY paper_id")
    assert sizes == [(len(LISTS),)] * SIZE


def test_each_list_is_an_origin_of_its_own(lake):
    items = pq.read_table(Lake.at(lake).published().evidence / "paper" / "items", columns=["origin", "copies"])
    assert set(items["origin"].to_pylist()) == {"aminer", *(f"csv/{name}.csv" for name in LISTS)}
    assert set(items["copies"].to_pylist()) == {1}


def test_the_audit_names_the_source_that_it_does_not_cover(lake):
    link = Lake.at(lake).published().manifest["link"]
    assert (link["audit"]["dois"], link["unaudited"]) == (SIZE, ["aminer"])


def test_a_title_can_mark_a_retraction(lake):
    assert query(lake, "SELECT title FROM papers WHERE retracted") == [("RETRACTED: Ginger for gerbils",)]
