import pytest

from oag.etl.ingest.dumps import find_dump
from oag.etl.sources.arxiv import FORMATS
from tests.oag.fetch.publishers import arxiv_record, oai_reply, publish_arxiv
from tests.oag.fetch.server import Reply, cut

RECORDS = [arxiv_record(number, f"2026-05-0{number}") for number in range(1, 6)]
FORBIDDEN = Reply(status=403)


@pytest.fixture(autouse=True)
def service(site):
    publish_arxiv(site, "2026-05-05", RECORDS)


def entries(delivery):
    """Return the number of each record that ingest would parse, or else its outcome."""
    dump = find_dump("arxiv", [delivery])
    assert (dump.faults, dump.ignored) == ([], [])
    parsed = (entry for file in dump.files for entry in FORMATS[file.role].parse(file))
    return [entry.get("outcome") or int(entry["source_id"][5:]) for entry in parsed]


def starts(site):
    """Return, for each request, the day from which it lists, or `token` or `all`."""
    return [one.query.get("from", "token" if "resumptionToken" in one.query else "all") for one in site.requests]


def test_the_first_harvest_has_everything_and_waits_between_requests(deliver, waits):
    assert entries(deliver("arxiv")) == [1, 2, 3, 4, 5]
    assert waits == [3, 3]


def test_later_harvests_add_only_what_has_changed(site, deliver):
    first = deliver("arxiv")
    site.requests.clear()
    assert deliver("arxiv") is None  # The last day's record comes again, and is recognised.
    later = [arxiv_record(6, "2026-05-05"), arxiv_record(1, "2026-05-20", is_deleted=True)]
    publish_arxiv(site, "2026-06-01", [*RECORDS[1:], *later])
    second = deliver("arxiv")
    assert entries(second) == [1, 2, 3, 4, 5, 5, 6, "deleted"]
    assert (second / "page_00001.xml.gz").samefile(first / "page_00001.xml.gz")
    assert deliver("arxiv") is None
    assert starts(site) == ["2026-05-05", "2026-05-05", "token", "2026-06-01"]


def test_a_delivery_that_has_lost_a_page_is_harvested_again(deliver):
    (deliver("arxiv") / "page_00002.xml.gz").unlink()
    assert entries(deliver("arxiv")) == [1, 2, 3, 4, 5]


def test_cut_and_empty_pages_and_flow_control_lose_nothing(site, deliver, waits):
    only_a_token = oai_reply(
        "<ListRecords><resumptionToken>metadataPrefix=arXivRaw&amp;skip=2</resumptionToken></ListRecords>"
    )
    busy = Reply(status=503, headers={"Retry-After": "30"})
    site.faults["/oai"] = [None, busy, cut(700, has_length=False), Reply(), oai_reply("<ListRecords/>"), only_a_token]
    assert entries(deliver("arxiv")) == [1, 2, 3, 4, 5]
    assert 30 in waits


def test_an_interrupted_harvest_continues_with_its_token(site, deliver, refusal, monkeypatch):
    monkeypatch.setattr("oag.fetch.sources.arxiv._today", lambda: "2026-05-05")
    site.faults["/oai"] = [None, FORBIDDEN]
    refusal(1, "arxiv")
    assert entries(deliver("arxiv")) == [1, 2, 3, 4, 5]
    assert starts(site) == ["all", "token", "token", "token"]


def test_on_a_later_day_it_continues_by_date_because_offsets_have_moved(site, deliver, refusal, monkeypatch):
    site.faults["/oai"] = [None, FORBIDDEN]
    refusal(1, "arxiv")
    monkeypatch.setattr("oag.fetch.sources.arxiv._today", lambda: "2999-01-01")
    publish_arxiv(site, "2026-05-06", [*RECORDS[1:], arxiv_record(1, "2026-05-06")])
    assert entries(deliver("arxiv")) == [1, 2, 2, 3, 4, 5, 1]


def test_an_expired_token_continues_by_date(site, deliver):
    site.faults["/oai"] = [None, None, oai_reply('<error code="badResumptionToken">Expired</error>')]
    assert set(entries(deliver("arxiv"))) == {1, 2, 3, 4, 5}
    assert starts(site) == ["all", "token", "token", "2026-05-04"]


def test_a_bad_character_spoils_only_its_own_record(site, deliver):
    day, text = RECORDS[0]
    publish_arxiv(site, "2026-05-05", [(day, text.replace("<title>", "<title>\x0b")), *RECORDS[1:]])
    assert entries(deliver("arxiv")) == ["rejected", 2, 3, 4, 5]


def test_an_error_or_an_empty_archive_delivers_nothing(site, deliver, refusal):
    site.faults["/oai"] = [oai_reply(f'<error code="{code}"/>') for code in ("badVerb", "noRecordsMatch")]
    assert "the error badVerb" in refusal(1, "arxiv")
    assert "lists no records" in refusal(1, "arxiv")
    assert entries(deliver("arxiv")) == [1, 2, 3, 4, 5]
