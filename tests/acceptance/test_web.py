"""`oag serve` in headless Chromium. The tests share one lake and one server, and run in order."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake.layout import Lake
from tests.acceptance.browser import chromium, click, press, visitor
from tests.catalogues import lines, openalex_work, url
from tests.lakes import author_ids, build, cli, paper_ids, query
from tests.web import MARKUP, serving, wait_until, write_marked_lake

pytestmark = pytest.mark.acceptance
SCRIPT = "<script>window.ran=1</script>"
"""Markup that ingest keeps as text, because it is not of the kind that publishers put in titles."""
BIOGRAPHY = f"𝒜da {SCRIPT} is a professor at North Institute."


def write_openalex(file):
    place = {"id": url("I5000000007"), "display_name": f"Quartz Institute {SCRIPT}", "country_code": "EE"}
    authorship = {"author": {"id": url("A5000000001"), "display_name": "Ada Quartz"}, "institutions": [place]}
    changes = {
        "authorships": [authorship],
        "primary_location": {"source": {"id": url("S5000000005"), "display_name": f"Quartz Letters {SCRIPT}"}},
        "concepts": [{"id": url("C5000000002"), "display_name": f"Quartz science {SCRIPT}", "level": 1, "score": 0.5}],
        "funders": [{"id": url("F3"), "display_name": f"Quartz Fund {SCRIPT}"}],
    }
    titles = {9001: f"Cutting quartz {SCRIPT}", 9002: "Polishing agate by hand"}
    file.write_text(lines(openalex_work(number, title=title, **changes) for number, title in titles.items()))


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    write_dumps(folder / "dumps", 400)
    write_openalex(folder / "works.jsonl")
    build(folder / "lake", folder / "dumps", f"--source=openalex={folder / 'works.jsonl'}")
    return folder / "lake"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def server(lake):
    with serving(lake) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with visitor(browser, server.url) as opened:
        yield opened


def rebuild(lake, server):
    """Build with no flag for the decisions or the dumps, and wait until the running server has the new snapshot."""
    before = Lake.at(lake).current()
    outcome = cli("run", "--lake", lake, "--until=publish")
    assert outcome.status == 0, outcome.err
    current = Lake.at(lake).current()
    assert current != before
    wait_until(lambda: requests.get(f"{server.url}/api/snapshot").json()["name"] == current)


def sign(page, button):
    page.locator(".signature").get_by_label("Your name").fill("Curator <b>")
    page.locator(".signature").get_by_label("Why").fill(MARKUP)
    click(page, button, "button")
    assert page.locator(".banner").first.inner_text().startswith("Pending")


def assert_shown_safely(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


@pytest.mark.parametrize("width", [1280, 390])
def test_one_search_leads_to_each_kind_of_page(browser, server, width):
    with visitor(browser, server.url, width) as page:
        for kind in ("paper", "author", "venue", "affiliation", "field", "funder"):
            page.goto("/")
            page.get_by_role("searchbox").fill("QUARTZ")
            press(page, "Enter")
            click(page, re.compile("quartz", re.IGNORECASE), within=f"#{kind}")
            assert re.search(f"/{kind}/[0-9]+$", page.url)
            assert kind == "author" or SCRIPT in page.locator("h1").inner_text()
            assert page.locator(".network circle").count() > 1
            for tab in page.locator(".tabs a").all_inner_texts():
                click(page, tab, within=".tabs")
                assert_shown_safely(page)
        page.keyboard.press("/")
        page.keyboard.type("https://doi.org/10.1000/W9002")
        press(page, "Enter")
        assert page.locator("h1").inner_text() == "Polishing agate by hand"
        for path in (
            "rankings",
            "review",
            "decisions",
            "label",
            "changes",
            "leaderboard",
            "api",
            "paper/0",
            "search?q=zz",
        ):
            page.goto(f"/{path}")
            assert_shown_safely(page)
        page.goto("/report")
        assert page.locator("h1").inner_text().startswith("Passed")


def test_markup_in_every_name_stays_text(browser, tmp_path):
    with serving(write_marked_lake(tmp_path)) as server, visitor(browser, server.url) as page:
        for kind in ("paper", "author", "venue", "affiliation"):
            page.goto(f"/rankings?of={kind}")
            click(page, re.compile("onerror"), within="table")
            assert page.locator("h1").inner_text().endswith(MARKUP)
            assert MARKUP in page.title()
            for tab in set(page.locator(".tabs a").all_inner_texts()) - {"Similar"}:
                click(page, tab, within=".tabs")
                assert_shown_safely(page)
                assert page.locator("a[href^=javascript]").count() == 0
        page.goto("/rankings?of=paper")
        click(page, re.compile("onerror"), within="table")
        click(page, "Similar")  # The lake has a model, and no vectors yet.
        page.locator(".rows li").nth(19).wait_for(timeout=240_000)
        cosines = list(map(float, page.locator(".rows .count").all_inner_texts()))
        assert cosines == sorted(cosines, reverse=True)


def test_a_filtered_ranking_is_downloaded(page, lake):
    page.goto("/rankings")
    page.get_by_label("Venues").fill("no such venue")
    click(page, "Apply", "button")
    assert "No venue is called" in page.get_by_role("alert").inner_text()
    page.get_by_label("Venues").fill(f"Quartz Letters {SCRIPT}")
    page.get_by_label("Years").fill("2019")
    click(page, "Apply", "button")
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").click()
    _, row = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert f"Quartz Institute {SCRIPT},EE,2,0,2.0" in row


def test_each_decision_is_applied_by_the_next_build_and_undone_by_the_one_after(page, lake, server):
    def top(sql):
        return [row[0] for row in query(lake, sql)]

    people = top("SELECT author_id FROM authors WHERE n_papers BETWEEN 4 AND 8 ORDER BY 1")
    merged, absorbed, loser, winner, removed = people[:50:10]
    (moved,) = top(f"""SELECT paper_id FROM authorships JOIN families USING (paper_id) GROUP BY 1
        HAVING bool_or(author_id = {loser}) AND NOT bool_or(author_id = {winner}) ORDER BY 1 LIMIT 1""")
    (divided,) = top(f"""SELECT paper_id FROM paper_sources GROUP BY 1 HAVING count(*) = 3 AND paper_id NOT IN
        (SELECT paper_id FROM authorships WHERE author_id IN {tuple(people[:50:10])}) ORDER BY 1 LIMIT 1""")
    (record,) = top(
        f"SELECT 'aminer:' || source_id FROM paper_sources WHERE paper_id = {divided} AND source = 'aminer'"
    )
    (place,) = top("SELECT affiliation_id FROM affiliations WHERE name LIKE 'Quartz%'")
    retracted, mentions = paper_ids(lake)["openalex:W9002"], author_ids(lake)
    mention_of = {author: mention for mention, author in mentions.items()}

    page.goto(f"/author/{merged}/curate")
    page.locator("[name=value]").fill(MARKUP)
    sign(page, "Set the value")
    page.goto(f"/author/{merged}/curate?action=merge")
    page.get_by_label("A name or an id").fill(str(absorbed))
    press(page, "Enter")
    page.locator(f"[name=other_id][value='{absorbed}']").check()
    sign(page, "Merge")
    page.goto(f"/paper/{divided}/curate?action=split")
    page.locator(f"[value='{record}']").check()
    sign(page, "Split")
    page.goto(f"/paper/{moved}/curate?action=move")
    click(page, top(f"SELECT name FROM authors WHERE author_id = {loser}")[0])
    page.get_by_label("A name or an id").fill(str(winner))
    press(page, "Enter")
    page.locator(f"[name=other_id][value='{winner}']").check()
    sign(page, "Move the paper")
    page.goto(f"/affiliation/{place}/curate?column=country")
    page.locator("[name=value]").fill("Atlantis")
    page.get_by_label("Why").fill("A mistake")
    click(page, "Set the value", "button")
    assert "Atlantis" in page.get_by_role("alert").inner_text()
    page.go_back()
    page.locator("[name=value]").fill("finland")
    sign(page, "Set the value")
    page.goto(f"/paper/{retracted}/curate?column=retracted")
    page.locator("[name=value]").select_option("Yes")
    sign(page, "Set the value")
    page.goto(f"/author/{removed}/curate?action=take_down")
    page.get_by_role("checkbox").check()
    sign(page, "Take down")

    def state():
        authors = author_ids(lake)
        signers = top(f"SELECT author_id FROM authorships WHERE paper_id = {moved}")
        return {
            "merge": authors[mention_of[merged]] == authors[mention_of[absorbed]],
            "split": paper_ids(lake)[record] != divided,
            "move": winner in signers and loser not in signers,
            "name": MARKUP in top("SELECT name FROM authors"),
            "country": top(f"SELECT country FROM affiliations WHERE affiliation_id = {place}") == ["FI"],
            "retraction": top(f"SELECT retracted FROM papers WHERE paper_id = {retracted}") == [True],
            "takedown": mention_of[removed] not in authors,
        }

    def statuses():
        page.goto("/decisions")
        assert_shown_safely(page)
        return page.locator(".rows .tag").all_inner_texts()

    assert not any(state().values())
    assert statuses() == ["Pending"] * 7
    rebuild(lake, server)
    assert state() == dict.fromkeys(state(), True)
    assert statuses() == ["Applied"] * 7
    assert {page.goto(f"/author/{old}").url for old in (merged, absorbed)} == {page.url}
    assert page.locator("h1").inner_text() == MARKUP
    assert page.goto(f"/author/{removed}").status == 410
    page.goto("/changes?change=merged")
    assert page.locator(".rows li").count() >= 1

    page.goto("/decisions")
    for _ in range(7):
        page.locator(".undo summary").first.click()
        page.locator(".undo [name=why]").first.fill("It was a test")
        click(page, "Undo this decision", "button")
    assert statuses() == ["Undo pending"] * 7
    rebuild(lake, server)
    assert state() == dict.fromkeys(state(), False)
    assert statuses() == ["Undone"] * 7


def test_the_review_queue_is_worked_by_keyboard(page, lake, server):
    cases = requests.get(f"{server.url}/api/review").json()
    page.goto("/review")
    press(page, "ArrowRight")
    assert f"2 of {len(cases)}" in page.locator(".kicker").text_content()
    press(page, "ArrowLeft")
    page.keyboard.press("1")  # The form asks for a name first.
    page.keyboard.type("Reviewer")
    page.keyboard.press("Enter")  # It is no answer.
    page.keyboard.press("Tab")
    press(page, "1")
    assert f"1 of {len(cases) - 1}" in page.locator(".kicker").text_content()
    press(page, "u")
    assert requests.get(f"{server.url}/api/review").json() == cases
    weak = next(case for case in cases if case["reason"] == "weak link" and case["kind"] == "paper")
    page.goto(f"/review?skip={cases.index(weak)}")
    press(page, "2")
    rebuild(lake, server)
    assert paper_ids(lake)[weak["left_member"]] != paper_ids(lake)[weak["right_member"]]
    assert weak not in requests.get(f"{server.url}/api/review").json()


def draw(page, title, size, texts=None):
    page.goto("/label")
    click(page, re.compile(title))
    page.get_by_label("Your name").fill("First")
    page.get_by_label("Items, at most").fill(str(size))
    if texts:
        page.locator("textarea").fill(texts)
    click(page, "Draw the batch", "button")
    return page.url


def label_all(page, batch, who, answer):
    """Label each item by `answer(number)`, until the batch's own page returns."""
    page.goto(batch)
    page.get_by_label("Your name").fill(who)
    press(page, "Enter")
    for number in count():
        if page.url == batch:
            return number
        assert page.evaluate("window.ran") is None
        answer(number)


def exported(page):
    """Export the batch that the page shows, and return the set's folder."""
    click(page, "Export the labels", "button")
    return Lake.at(page.locator("#export pre").last.inner_text()).root


@pytest.mark.parametrize("title", ["Venue pairs", "Author pairs", "Author profiles", "Source papers"])
def test_two_people_label_a_batch_which_becomes_a_benchmark_set(browser, server, page, title):
    def answer(person, number):
        if person.get_by_role("checkbox").count():
            for key in ["j"] * (1 + number % 2) + ["Space"]:
                person.keyboard.press(key)
        press(person, "Enter" if person.get_by_role("checkbox").count() else "12"[number % 2])

    batch = draw(page, title, 8)
    size = label_all(page, batch, "First", lambda number: answer(page, number))
    with visitor(browser, server.url) as other:
        assert label_all(other, batch, "Second", lambda number: answer(other, number or 1)) == size > 1
    page.reload()
    assert 0 < float(page.locator("#agreement .count").first.inner_text()) < 1
    folder = exported(page)
    assert json.loads((folder / "manifest.json").read_text())["labelling"]
    assert cli("bench", "list", folder).status == 0


def test_spans_are_marked_with_the_mouse_and_a_key(page, server):
    def mark(_):
        start = len(BIOGRAPHY[: BIOGRAPHY.index("professor")].encode("utf-16-le")) // 2
        select = "(text, at) => getSelection().setBaseAndExtent(text.firstChild, at - 1, text.firstChild, at + 9)"
        page.locator(".biography span").evaluate(select, start)
        page.keyboard.press("a")
        assert page.locator(".biography mark").all_inner_texts() == ["professor"]
        press(page, "Enter")

    batch = draw(page, "Biographies", 1, BIOGRAPHY)
    assert label_all(page, batch, "First", mark) == 1
    page.goto(f"{batch}/items/1")
    assert page.locator(".biography").inner_text() == BIOGRAPHY
    ((start, end, _),) = json.loads(page.locator("[name=spans]").input_value())
    assert BIOGRAPHY[start:end] == "professor"


@pytest.mark.parametrize("title", ["Precision of people", "Precision of institutions"])
def test_a_judged_sample_gives_a_precision_with_an_interval(page, title):
    label_all(page, draw(page, title, 10), "First", lambda number: press(page, "1" if number else "2"))
    assert page.locator("#precision b").all_inner_texts() == ["90.0%", "59.6% to 98.2%"]


def test_acknowledged_decisions_survive_a_kill_of_two_busy_servers(lake, tmp_path):
    copy = shutil.copytree(lake, tmp_path / "lake")
    papers, acknowledged = [paper for (paper,) in query(copy, "SELECT paper_id FROM papers")], []

    def decide(server, paper):
        decision = {"action": "set", "entity_id": paper, "column": "year", "value": "2001", "who": "A", "why": "B"}
        with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            acknowledged.append(requests.post(f"{server.url}/api/decisions", json=decision).json()["id"])

    with serving(copy) as first, serving(copy) as second, ThreadPoolExecutor(6) as pool:
        jobs = pool.map(decide, [first, second] * len(papers), papers)
        wait_until(lambda: len(acknowledged) >= 30)
        first.kill()
        second.kill()
        list(jobs)
    with serving(copy) as third:
        stored = [decision["id"] for decision in requests.get(f"{third.url}/api/decisions").json()]
        decide(third, papers[-1])
    assert set(acknowledged[:-1]) <= set(stored)
    assert acknowledged[-1] not in stored
    assert 30 < len(set(acknowledged)) < len(papers)


def test_a_server_behind_a_proxy_makes_a_token(browser, lake):
    with serving(lake, "--allow-host=graph.example.org") as server, visitor(browser, server.url) as page:
        assert page.goto("/rankings").status == 401
        page.get_by_label("Token").fill(re.search(r"token=(\S+)", server.greeting)[1])
        press(page, "Enter")
        assert page.url == f"{server.url}/rankings"
        assert page.locator("h1").inner_text() == "Rankings"
