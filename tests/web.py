"""Two ways to reach the web application: in this process, and as `oag serve` in a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

from oag.graph.lake.layout import Lake
from tests.quality.test_stage import rewrite
from tests.releases import unpack_release

MARKUP = """</title></a></textarea>'"><script>window.ran=1</script><img src=x onerror="window.ran=1"> &amp; {{7*7}}"""


def write_marked_lake(folder):
    """Return the first release's lake, with markup in every title and name."""
    lake = Lake.at(unpack_release(folder) / "lake")
    columns = {"papers": "title", "mentions": "raw_name"} | dict.fromkeys(("authors", "venues", "affiliations"), "name")
    for table, column in columns.items():
        rewrite(
            lake.published(), table, lambda rows, name=column: [row | {name: f"{row[name]} {MARKUP}"} for row in rows]
        )
    rewrite(lake.published(), "venues", lambda rows: [*rows[:-1], rows[-1] | {"name": rows[0]["name"]}])  # Namesakes.
    links = {"url": "javascript:alert(1)//https://x", "open_access_url": 'https://example.org/a?b=1&c="2"'}
    rewrite(lake.published(), "papers", lambda rows: [row | links | {"abstract": MARKUP} for row in rows])
    return lake.root


@contextmanager
def visiting(lake, **access):
    """Yield a client of the application. Its `site` does not watch the lake, so a test calls `refresh` itself."""
    from starlette.testclient import TestClient

    from oag.web.app import create_app
    from oag.web.security import Access
    from oag.web.site import Site

    site = Site(Lake.at(lake))
    with TestClient(create_app(site, Access(**access)), base_url="http://localhost:8765") as client:
        client.site = site
        yield client
    site.graph.vectors.close()


@contextmanager
def serving(lake, *flags, program=(sys.executable, "-m", "oag"), **options):
    """Yield the process of a server on a free port of the loopback address, once its `url` answers."""
    command = [*program, "serve", f"--lake={lake}", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            server.greeting = server.stdout.readline()
            server.url = re.search(r"http://[^/]+", server.greeting)[0]
            yield server
        finally:
            server.terminate()


def use_every_part(url):
    """Browse, curate and label on a running server, to show that its environment has all that it imports."""

    def ask(path, **content):
        response = requests.request("POST" if content else "GET", url + path, json=content or None)
        assert response.ok, (path, response.text)
        return response.json() if path.startswith("/api/") and response.content else None

    for path in (
        "",
        "static/style.css",
        "search?q=query+cach",
        "review",
        "changes",
        "leaderboard",
        "api",
        "rankings.csv",
    ):
        ask(f"/{path}")
    for kind, tab in (("paper", "similar"), ("author", "papers"), ("affiliation", "curate")):
        entity_id = ask(f"/api/rankings?of={kind}")["items"][0]["id"]
        for section in ("", "/sources", f"/{tab}"):
            ask(f"/{kind}/{entity_id}{section}")
    signed = {"who": "Curator", "why": "A test"}
    ask("/api/decisions", action="set", entity_id=entity_id, column="country", value="Estonia", **signed)
    ask(f"/api/review/{ask('/api/review')[0]['key']}", answer="different", **signed)
    for strategy in ("author-pairs", "profiles", "source-papers", "author-links", "institution-links", "venue-pairs"):
        batch = ask("/api/label", strategy=strategy, size=10, seed=0, **signed)["id"]
    for number, item in enumerate(ask(f"/api/label/{batch}/items")):
        ask(f"/api/label/{batch}/items/{item['key']}", value=item["options"][number % 2]["value"], **signed)
    ask(f"/api/label/{batch}/export", **signed)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
