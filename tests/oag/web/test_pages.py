import re
from html.parser import HTMLParser
from urllib.parse import urljoin

import pytest

from tests.web import MARKUP


class Links(HTMLParser):
    """The addresses that a page links to. It fails on any element that came from the markup in the data."""

    def __init__(self, page):
        super().__init__()
        self.addresses = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        assert not any(name.startswith("on") for name in values)
        if tag in ("script", "img", "link"):
            assert (values.get("src") or values.get("href") or "").startswith("/static/")
        if tag == "a":
            self.addresses.append(values["href"])


def crawl(client, *starts):
    """Visit one page of each form that can be reached from the starts, and return them by their forms."""
    pages, queue = {}, list(starts)
    while queue:
        address = queue.pop(0)
        form = re.sub(r"(?<=[?&][abq]=)[^&]*|(?<=kind=).*|\b\d+", "_", address.removeprefix("http://localhost:8765"))
        if form not in pages and not address.endswith("/similar") and ".csv" not in address:
            response = client.get(address)
            assert response.status_code == (
                404 if address.endswith("/report") and "no report" in response.text else 200
            )
            pages[form] = response.text
            links = Links(response.text).addresses if "html" in response.headers["content-type"] else []
            assert all(re.match(r"[/?#]|https?://|\d+$", link) for link in links), address
            queue += [urljoin(str(response.url), link) for link in links if not link.startswith(("http", "#"))]
    return pages


def test_every_link_works_and_markup_stays_text(site):
    site.cookies["oag_name"] = "%3Cscript%3E"
    author = site.get("/api/rankings?of=author").json()["items"][0]["id"]
    decision = {"action": "set", "entity_id": author, "column": "name", "value": MARKUP, "who": "<img>", "why": MARKUP}
    assert "Pending" in site.post("/decisions", data=decision).text
    pages = crawl(site, "/", "/search?q=script")
    for kind in ("paper", "author", "venue", "affiliation"):
        for section in ("", "/sources", "/curate", "/curate?action=merge", "/curate?action=split"):
            assert "&lt;script&gt;window.ran=1" in pages[f"/{kind}/_{section}"]
    assert "Score" in pages["/paper/_/explain?a=_&b=_"] or "Joined" in pages["/paper/_/explain?a=_&b=_"]
    assert "<dd>javascript:alert(1)//https://x</dd>" in re.sub(r"\s*\n\s*", "", pages["/paper/_"])
    assert 'href="https://example.org/a?b=1&amp;c=&#34;2&#34;"' in pages["/paper/_"]


def test_a_snapshot_without_evidence_has_every_page(library_site):
    pages = crawl(library_site, "/paper/1/sources", "/funder/601", "/field/512", "/affiliation/404", "/review")
    assert "No evidence" in pages["/paper/_/sources"]
    assert "Nothing to review" in pages["/review"]
    assert "no model" in library_site.get("/paper/1/similar").text


def test_the_openapi_description_has_the_fields_that_are_returned(library_site):
    schemas = library_site.get("/openapi.json").json()["components"]["schemas"]
    for name, path in (("Profile", "author/203"), ("Sources", "paper/1/sources"), ("SnapshotInfo", "snapshot")):
        assert schemas[name]["properties"].keys() == library_site.get(f"/api/{path}").json().keys()


@pytest.mark.parametrize("path", ["/docs", "/redoc"])
def test_no_page_loads_from_the_internet(library_site, path):
    assert library_site.get(path).status_code == 404
