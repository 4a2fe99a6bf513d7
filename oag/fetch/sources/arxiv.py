"""Harvest arXiv's metadata through OAI-PMH: everything the first time, and then the records that have changed.

A delivery has the pages of the last one, followed by the new pages. Ingest keeps each paper's newest record, which may
say that it was deleted. The format is `arXivRaw`, because only that has the date of a paper's first version.

Pages are searched with regular expressions. An XML parser would refuse a whole page for one record's bad character,
whereas ingest rejects only that record.
"""

import hashlib
import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from oag.errors import OagError
from oag.fetch.client import Client
from oag.fetch.deliveries import Release, SourceFolder
from oag.fetch.harvest import Harvest
from oag.fetch.settings import FetchSettings
from oag.graph.lake.layout import Json
from oag.progress import info, track

SECONDS_BETWEEN_REQUESTS = 3
"""arXiv's terms of use allow one request every three seconds, on one connection."""
FIRST_HARVEST_BYTES = 2 * 2**30
"""An estimate of all records when compressed, for checking the disk. The service does not say how many there are."""
MAX_RESTARTS = 3
NO_RECORDS, BAD_TOKEN = "noRecordsMatch", "badResumptionToken"


class Page(NamedTuple):
    """One answer to `ListRecords`. Days are in ISO form."""

    text: bytes
    response_day: str
    records: list[tuple[str, str]]
    """The day on which each record last changed, and a digest of its text."""
    token: str
    error: str


def harvest_records(client: Client, folder: SourceFolder, settings: FetchSettings) -> Release:
    """Return the latest delivery's pages, and those of the records that have changed since.

    Requests go by whole days, so a harvest starts with the day on which the last one began. The release's state has
    that day as `since`, and the digests of the records from that day on as `known`, to recognise them next time.
    """
    client.limit_rate(SECONDS_BETWEEN_REQUESTS)
    earlier = folder.latest_release() or Release({}, {"since": "", "known": []})
    since = earlier.state["since"]
    harvest = Harvest(folder, {"url": settings.arxiv_url, "since": since, "earlier_pages": len(earlier.files)})
    folder.check_free_disk(0 if earlier.files or len(harvest) else FIRST_HARVEST_BYTES, earlier.files.values())
    info(f"  harvesting the records that have changed since {since}" if since else "  harvesting all records")
    known = set(earlier.state["known"])
    for page, position in track(_request_pages(client, settings.arxiv_url, since, harvest.position), "pages"):
        if any(digest not in known for _, digest in page.records):
            harvest.add_page(f"page_{len(earlier.files) + len(harvest) + 1:05}.xml.gz", page.text)
        harvest.advance(position)
    if not (files := earlier.files | harvest.files()):
        harvest.discard()
        raise OagError(f"{settings.arxiv_url} lists no records")
    return Release(files, {"since": harvest.position["began"], "known": harvest.position["recent"]})


def _request_pages(client: Client, url: str, since: str, position: Json) -> Iterator[tuple[Page, Json]]:
    """Yield each remaining page, with the position after it.

    A resumption token expires at midnight UTC. It contains an offset, so using it later could skip records. The list is
    then requested again from the last day that it had reached, provided that it has been in order of days so far.
    """
    start: Json = {"token": "", "reached": since, "is_sorted": True, "began": "", "recent": [], "is_done": False}
    position = start | position
    token, restarts = position["token"] if position.get("saved_on") == _today() else "", 0
    while not position["is_done"]:
        if token:
            arguments = {"resumptionToken": token}
        else:
            first_day = position["reached"] if position["is_sorted"] else since
            arguments = {"metadataPrefix": "arXivRaw"} | ({"from": first_day} if first_day else {})
        page = client.get(url, _parse_page, {"verb": "ListRecords", **arguments})
        if token and (page.error in (BAD_TOKEN, NO_RECORDS) or page.token == token):
            if (restarts := restarts + 1) > MAX_RESTARTS:
                raise OagError(f"{url} keeps refusing or repeating its own resumption tokens")
            token = ""
            continue
        if page.error not in ("", NO_RECORDS):
            raise OagError(f"{url} answered with the error {page.error}")
        token, position = page.token, _position_after(page, position)
        yield page, position


def _position_after(page: Page, position: Json) -> Json:
    """Return the position of the harvest once it has this page."""
    days, began = [position["reached"], *(day for day, _ in page.records)], position["began"] or page.response_day
    return {
        "token": page.token,
        "saved_on": _today(),
        "reached": days[-1],
        "is_sorted": position["is_sorted"] and days == sorted(days),
        "began": began,
        "recent": sorted({*position["recent"], *(digest for day, digest in page.records if day >= began)}),
        "is_done": not page.token,
    }


def _parse_page(body: bytes) -> Page:
    """Parse an answer. Raise `ValueError` if it is cut short, or has no record, token or error."""
    text = body.decode(errors="replace")
    records = [
        (_find(r"<datestamp>\s*(\d{4}-\d\d-\d\d)", record), hashlib.sha256(record.encode()).hexdigest()[:16])
        for record in re.findall(r"<record[\s>].*?</record>", text, re.DOTALL)
    ]
    response_day = _find(r"<responseDate>\s*(\d{4}-\d\d-\d\d)", text)
    token = html.unescape(_find(r"<resumptionToken\b[^>]*(?<!/)>([^<]*)", text)).strip()
    error = _find(r"""<error\s+code=["'](\w+)""", text)
    if not (text.rstrip().endswith("</OAI-PMH>") and response_day and (records or token or error)):
        raise ValueError("this is not a complete OAI-PMH response")
    return Page(body, response_day, records, token, error)


def _find(pattern: str, text: str) -> str:
    """Return the first group of the pattern's first match, or "" if there is none."""
    return match[1] if (match := re.search(pattern, text)) else ""


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
