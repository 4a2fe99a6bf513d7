import gzip
import json

import pytest

from oag.etl.ingest.dumps import find_dump
from tests.oag.fetch.publishers import publish_openalex, publish_works_api, work, works_page
from tests.oag.fetch.server import Reply, cut, serving

FILTERED = ("openalex", "--filter=institutions.id:I1")
WORKS = [work(number) for number in range(250)]
KEY = "k3y-0f-the-user"


@pytest.fixture(autouse=True)
def api(site):
    publish_works_api(site, WORKS)


def works_in(delivery):
    dump = find_dump("openalex", [delivery])
    assert (dump.faults, dump.ignored) == ([], [])
    return [json.loads(line) for file in dump.files for _, line in file.lines()]


def ids(works):
    return [one["id"] for one in works]


def cursors(site):
    return [request.query["cursor"] for request in site.gets("/works")]


def error(status, message):
    return Reply(json.dumps({"error": "Error", "message": message}).encode(), status)


def test_every_work_is_stored_whole_with_all_its_authors(site, deliver):
    publish_works_api(site, [*WORKS, large := work(999, authors=130)])
    stored = works_in(deliver(*FILTERED, "--filter=publication_year:2020"))
    assert stored == [*(one | {"is_authors_truncated": False} for one in WORKS), large]
    query = {"filter": "institutions.id:I1,publication_year:2020", "per_page": "100", "cursor": "*"}
    assert (site.requests[0].query, len(site.gets(r"/W\d+"))) == (query, 1)


def test_the_expansion_corpus_is_requested_if_ingest_reads_it(site, deliver):
    deliver(*FILTERED, "--set=ingest.include_xpac=true")
    assert {request.query["corpus"] for request in site.requests} == {"all"}


def test_only_changed_pages_are_new_files_and_a_work_that_no_longer_matches_is_gone(site, deliver):
    first = deliver(*FILTERED)
    assert deliver(*FILTERED) is None
    publish_works_api(site, WORKS[:-1])
    second = deliver(*FILTERED)
    assert ids(works_in(second)) == ids(WORKS[:-1])
    assert [file.samefile(first / file.name) for file in sorted(second.glob("*.gz"))] == [True, True, False]


def test_cut_empty_and_overlapping_pages_lose_nothing(site, deliver):
    empty_end, empty_middle, overlap = works_page([], 0, None), works_page([], 250, "100"), WORKS[99:200]
    faults = [None, cut(500), Reply(status=429), Reply(), empty_end, empty_middle, works_page(overlap, 250, "200")]
    site.faults["/v/works"] = faults
    assert ids(works_in(deliver(*FILTERED))) == ids(WORKS)


@pytest.mark.parametrize("next_cursor", [None, "100"])
def test_pages_that_stay_empty_deliver_nothing_and_lose_nothing(site, deliver, refusal, next_cursor):
    site.faults["/v/works"] = [None, *[works_page([], 250, next_cursor)] * 10]
    assert ("without a new work" if next_cursor else "after 100 of 250 works") in refusal(1, *FILTERED)
    site.faults.clear()
    site.requests.clear()
    assert (ids(works_in(deliver(*FILTERED))), cursors(site)[0]) == (ids(WORKS), "100")


@pytest.mark.parametrize("answer", [works_page([], 250, None), error(400, "Invalid cursor")])
def test_a_harvest_that_cannot_be_continued_starts_again(site, deliver, refusal, answer):
    site.faults["/v/works"] = [None, *[answer] * 20]
    assert ["from the first page" in refusal(1, *FILTERED) for _ in range(2)] == [False, True]
    site.faults.clear()
    site.requests.clear()
    assert (ids(works_in(deliver(*FILTERED))), cursors(site)[0]) == (ids(WORKS), "*")


def test_one_work_fewer_than_announced_is_delivered_and_reported(site, fetch):
    site.faults["/v/works"] = [None, None, works_page(WORKS[200:-1], 250, None)]
    outcome = fetch(*FILTERED)
    assert (outcome.status, "249 of the 250 works" in outcome.err) == (0, True)


def test_an_interrupted_harvest_continues_for_the_same_filter_only(site, deliver, refusal):
    spent = Reply(b'{"message": "The daily budget is spent."}', 429, {"Retry-After": "7200"})
    site.faults["/v/works"] = [None, spent, None, None, spent]
    refusal(1, "openalex", "--filter=topics.id:T1")
    assert "daily budget is spent" in refusal(1, *FILTERED)
    assert ids(works_in(deliver(*FILTERED))) == ids(WORKS)
    assert cursors(site) == ["*", "100", "*", "100", "200", "200", "300"]


def test_a_filter_that_is_wrong_empty_or_too_wide_is_refused(site, deliver, refusal):
    site.faults["/v/works"] = [error(400, "Unknown filter field"), works_page([], 0, None)]
    assert "Unknown filter field" in refusal(2, *FILTERED)
    assert "no work matches" in refusal(2, *FILTERED)
    assert "matches 250 works" in refusal(2, *FILTERED, "--set=fetch.openalex_max_works=200")
    assert len(works_in(deliver(*FILTERED))) == 250


def test_a_filter_never_replaces_the_snapshot_or_another_filter(site, landing, deliver, refusal):
    publish_openalex(site, {(part := "works/updated_date=2026-05-01/part_0000.gz"): WORKS})
    filtered = deliver(*FILTERED)
    assert "with the filter institutions.id:I1, and this fetch has no filter" in refusal(2, "openalex")
    assert "this fetch has the filter topics.id:T1" in refusal(2, "openalex", "--filter=topics.id:T1")
    filtered.rename(landing.parent / "moved")
    site.faults[f"/data/jsonl/{part}"] = [cut(100)]
    refusal(1, "openalex", "--set=fetch.retries=0")
    assert "downloads was obtained with no filter" in refusal(2, *FILTERED)
    assert f"{deliver('openalex')} was obtained with no filter" in refusal(2, *FILTERED)


def test_without_a_key_a_refused_page_says_where_to_get_one(site, refusal):
    site.faults["/v/works"] = [None, error(403, "Cursor paging needs a key")]
    assert "OPENALEX_API_KEY" in refusal(2, *FILTERED)


def test_the_key_is_not_printed_stored_or_sent_to_another_server(site, fetch, landing, monkeypatch):
    monkeypatch.setenv("OPENALEX_API_KEY", f"{KEY}\n")
    with serving() as other:
        publish_works_api(other, WORKS)
        redirect = Reply(status=307, headers={"Location": f"{other.url}/v/works?cursor=0&per_page=100"})
        site.faults["/v/works"] = [redirect, error(500, f"Oops {KEY}"), cut(5), error(401, f"{KEY} is not valid")]
        failed, succeeded = fetch(*FILTERED), fetch(*FILTERED)
    assert (failed.status, succeeded.status, len(other.requests)) == (2, 0, 1)
    assert {request.headers["Authorization"] for request in site.requests} == {f"Bearer {KEY}"}
    files = [file for file in landing.rglob("*") if file.is_file()]
    stored = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    assert KEY not in str([failed, succeeded, other.requests, stored, [request.query for request in site.requests]])


def test_a_malformed_key_or_an_unencrypted_address_is_refused(site, refusal, monkeypatch):
    monkeypatch.setattr("requests.Session.request", lambda *_, **__: pytest.fail("a request was sent"))
    monkeypatch.setenv("OPENALEX_API_KEY", f"{KEY}\nmore")
    assert KEY not in refusal(2, *FILTERED)
    monkeypatch.setenv("OPENALEX_API_KEY", KEY)
    assert "https://" in refusal(2, *FILTERED, "--set=fetch.openalex_api_url=http://mirror.invalid")
