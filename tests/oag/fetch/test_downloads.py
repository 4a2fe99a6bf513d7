"""Resuming, verifying and retrying, with DBLP's one file as the example."""

import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from tests.oag.fetch.publishers import DBLP_DUMP, publish_dblp
from tests.oag.fetch.server import Reply, cut, flip_a_byte

NO_RETRY = "--set=fetch.retries=0"


@pytest.fixture(autouse=True)
def dblp(site):
    publish_dblp(site, range(100))


def has_the_dump(delivery, site):
    return (delivery / "dblp.xml.gz").read_bytes() == site.files[DBLP_DUMP]


def ranges(site):
    return [request.headers.get("Range") for request in site.gets(DBLP_DUMP)]


@pytest.mark.parametrize("has_length", [True, False])
def test_a_cut_connection_is_resumed_for_as_long_as_it_makes_progress(site, deliver, has_length):
    site.faults[DBLP_DUMP] = [cut(100, has_length=has_length)] * 3
    assert has_the_dump(deliver("dblp", "--set=fetch.retries=1"), site)
    assert ranges(site) == [None, "bytes=100-", "bytes=200-", "bytes=300-"]
    assert site.requests[-2].headers["If-Range"].startswith('"')
    assert {request.headers["User-Agent"].split("/")[0] for request in site.requests} == {"oag"}


def test_the_next_command_resumes_a_failed_download(site, deliver, refusal):
    site.faults[DBLP_DUMP] = [cut(100)]
    assert "the connection failed" in refusal(1, "dblp", NO_RETRY)
    assert has_the_dump(deliver("dblp"), site)
    assert ranges(site) == [None, "bytes=100-"]


def test_the_start_of_an_older_release_is_not_resumed(site, deliver, refusal):
    site.faults[DBLP_DUMP] = [cut(100)]
    refusal(1, "dblp", NO_RETRY)
    publish_dblp(site, range(1, 120))
    assert has_the_dump(deliver("dblp"), site)
    assert ranges(site) == [None, None]


def test_a_server_that_ignores_ranges_sends_the_file_again(site, deliver):
    site.supports_ranges, site.faults[DBLP_DUMP] = False, [cut(100)]
    assert has_the_dump(deliver("dblp"), site)
    assert len(ranges(site)) == 2


def test_a_release_in_mid_download_is_fetched_instead(site, deliver):
    site.faults[DBLP_DUMP] = [lambda reply: publish_dblp(site, range(1, 120)) or cut(100)(reply)]
    delivery = deliver("dblp")
    assert has_the_dump(delivery, site)
    assert (delivery / "dblp.xml.gz.md5").read_bytes() == site.files[f"{DBLP_DUMP}.md5"]


def test_a_damaged_download_is_repeated(site, deliver):
    site.faults[DBLP_DUMP] = [flip_a_byte]
    assert has_the_dump(deliver("dblp"), site)


def test_a_checksum_that_stays_wrong_delivers_nothing(site, refusal):
    site.files[f"{DBLP_DUMP}.md5"] = b"0" * 32
    assert "does not match its MD5 checksum" in refusal(1, "dblp")


def test_an_error_page_in_place_of_the_checksum_is_retried(site, deliver):
    site.faults[f"{DBLP_DUMP}.md5"] = [Reply(b"<html>Maintenance</html>"), Reply(b"")]
    assert has_the_dump(deliver("dblp"), site)


def test_a_file_labelled_as_gzip_encoded_is_stored_compressed(site, deliver):
    site.faults[DBLP_DUMP] = [lambda reply: replace(reply, headers={"Content-Encoding": "gzip"})]
    assert has_the_dump(deliver("dblp"), site)
    assert len(ranges(site)) == 1


def test_the_waits_double_and_respect_retry_after(site, deliver, waits):
    delays = ("soon", "1", "90", formatdate(time.time() + 300, usegmt=True))
    site.faults[DBLP_DUMP] = [Reply(status=503), *(Reply(status=429, headers={"Retry-After": d}) for d in delays)]
    deliver("dblp")
    assert waits == [2, 4, 8, 90, pytest.approx(300, abs=30)]


def test_retries_end_and_a_long_wait_is_left_to_the_user(site, refusal, waits):
    site.faults[DBLP_DUMP] = [Reply(status=500)] * 3 + [Reply(status=429, headers={"Retry-After": "36000"})]
    assert "500 Internal Server Error" in refusal(1, "dblp", "--set=fetch.retries=2")
    assert "again in 10.0 h" in refusal(1, "dblp")
    assert waits == [2, 4]


def test_a_forbidden_file_is_not_requested_again(site, refusal):
    site.faults[DBLP_DUMP] = [Reply(status=403)]
    assert "403 Forbidden" in refusal(1, "dblp")
    assert len(ranges(site)) == 1


def test_a_small_disk_is_refused_before_the_download(site, refusal, monkeypatch):
    monkeypatch.setattr("oag.fetch.deliveries.free_disk", lambda _: 100 * 2**20 + 10)
    assert "free, and the fetch needs" in refusal(2, "dblp")
    assert ranges(site) == []


def test_a_long_download_reports_its_progress(fetch, monkeypatch):
    monkeypatch.setattr("oag.progress.LOG_INTERVAL_SECONDS", 0)
    assert "downloading 1 file: 0.0 MiB of 0.0 MiB" in fetch("dblp").err
