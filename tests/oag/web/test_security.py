import socket

import pytest

from oag.web.security import MAX_BODY_BYTES
from tests.lakes import cli
from tests.web import visiting

TOKEN = "0123456789abcdef"
DECISION = {"action": "take_down", "entity_id": 1, "who": "Curator", "why": "Asked"}


def test_only_our_own_host_names_are_answered(library_site):
    statuses = dict.fromkeys(("localhost", "LOCALHOST:1", "127.0.0.1:8765", "[::1]:8765"), 200)
    statuses |= dict.fromkeys(
        ("example.org", "localhost.example.org", "127.0.0.1.example.org", "192.0.2.1", "[", ""), 400
    )
    assert {host: library_site.get("/", headers={"Host": host}).status_code for host in statuses} == statuses
    assert "Snapshot" not in library_site.get("/", headers={"Host": "example.org"}).text


@pytest.mark.parametrize(
    "headers",
    [{"Origin": origin} for origin in ("http://example.org", "null", "http://localhost:1")]
    + [{"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")],
)
def test_another_site_cannot_decide_anything(library_site, headers):
    assert library_site.post("/decisions", data=DECISION, headers=headers).status_code == 403
    assert library_site.post("/api/decisions", json=DECISION, headers=headers).status_code == 403
    assert library_site.get("/api/decisions").json() == []


def test_a_request_above_the_limit_is_refused(library_site):
    assert library_site.post("/api/label", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert library_site.post("/api/label", content=iter([b" "])).status_code == 411


def test_a_server_with_a_token_answers_nothing_without_it(marked_lake):
    with visiting(marked_lake, token=TOKEN, hosts=frozenset({"graph.example.org"})) as client:
        for path in ("/", "/api/snapshot", "/openapi.json", "/report", "/?token=wrong", "/?token=é", "/static"):
            assert client.get(path).status_code == 401
        assert client.post(f"/api/decisions?token={TOKEN}", json=DECISION).status_code == 401
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        hosts = {"graph.example.org": 200, "192.0.2.1": 200, "example.org": 400}
        assert {host: client.get("/", headers=bearer | {"Host": host}).status_code for host in hosts} == hosts
        entry = client.get(f"http://localhost:8765//example.org?token={TOKEN}&q=1", follow_redirects=False)
        assert entry.headers["location"] == "/example.org?q=1"
        assert "HttpOnly" in entry.headers["set-cookie"]
        assert client.get("/api/snapshot").json()["name"] == "may"


def test_a_mistake_at_the_start_gets_one_line(marked_lake, tmp_path, monkeypatch):
    def refusal(*flags, lake=marked_lake):
        outcome = cli("serve", "--lake", lake, *flags)
        assert (outcome.status, outcome.err.count("\n")) == (2, 1)
        return outcome.err

    assert "no published snapshot" in refusal(lake=tmp_path)
    assert "from 0 to 65535" in refusal("--port=70000")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(f"--port={taken.getsockname()[1]}")
    monkeypatch.setenv("OAG_TOKEN", "short")
    assert "at least 16" in refusal("--port=0")
