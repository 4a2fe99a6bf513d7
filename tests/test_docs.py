import re

import pytest

from oag.cli.main import build_parser
from tests.lakes import cli, query
from tests.library import DOI
from tests.manual import README, blocks, commands
from tools.references import DOCS, PAGES

MANUAL = [README, README.with_name("CHANGELOG.md"), *sorted(DOCS.rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_reference_follows_the_code(page):
    assert page.read_text(encoding="utf-8") == PAGES[page](), "run python -m tools.references"


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.is_file()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page():
    index = (DOCS / "index.md").read_text(encoding="utf-8")
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")} - {"index.md"}
    assert {page for page in pages if f"({page})" not in index} == set()


def test_each_query_of_the_cookbook_finds_something(library):
    ours = {
        "https://doi.org/10.1109/TVCG.2011.185": DOI, "tvcg/BostockOH11": "fold/MullerT11", "Stanford": "North",
        "data driven documents": "folding graphs", "neural network": "slow networks", "Shneiderman, B.": "Tamm, A.",
        "Ben Shneiderman": "Ada Tamm", "NeurIPS": "DD", "Chinese Academy of Sciences": "Far University System",
        "National Science Foundation": "Fern", "comparison_size >= 20": "comparison_size >= 5",
    }  # fmt: skip
    text = re.sub(
        "|".join(map(re.escape, ours)), lambda found: ours[found[0]], "".join(blocks("guides/sql-cookbook.md", "sql"))
    )
    queries = text.split(";\n")[:-1]
    assert len(queries) > 10
    assert [one for one in queries if not query(library, one)] == []


def test_the_commands_of_the_readme(scheduled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "references.bib").write_text("@article{a, title={Fast query caching}, year=2015}")
    places = {source.upper(): scheduled.dumps / source for source in ("mag", "aminer", "dblp")}
    *others, serving, scheduling = commands(README, places | {"LAKE": scheduled.lake})
    assert build_parser().parse_args(serving).port  # These two run until they are stopped, as in the acceptance checks.
    assert build_parser().parse_args(scheduling).landing
    for command in others:
        outcome = cli(*command, *(flag for flag in scheduled.flags if command[0] == "run" and "--set" in flag))
        assert outcome.status == 0, (command, outcome.err)
    assert any((tmp_path / "DIR").iterdir())
