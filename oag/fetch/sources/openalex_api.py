"""Page through the works that match a filter in OpenAlex's API, and store them whole as JSON Lines.

Asking the API what has changed needs a paid plan, and would not show the works that no longer match. So each fetch
reads every page again.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from oag.errors import InputError, OagError
from oag.fetch.client import Client, StatusError, TransientError
from oag.fetch.deliveries import Release, SourceFolder
from oag.fetch.harvest import Harvest
from oag.fetch.settings import FetchSettings
from oag.graph.lake.layout import Json
from oag.progress import format_count, info, track

KEY_VARIABLE = "OPENALEX_API_KEY"
KEY_ADVICE = f"Paging needs a free key from openalex.org/settings/api-key, in the variable {KEY_VARIABLE}"
PAGE_SIZE = 100
LISTED_AUTHORS = 100
"""A work in a list has at most this many authors. A request for that work alone gives up to 5,000."""
SECONDS_BETWEEN_REQUESTS = 0.1
"""The lowest limit, which applies without a key, is ten requests a second."""
MAX_SHORTFALL = 0.001
"""The share of the announced works that may be missing, since the API's data changes while it is being read."""
SMALL_SHORTFALL, MAX_SMALL_SHORTFALL = 0.01, 5
"""A small filter may lack this larger share, up to this many works, so that one changed work does not fail it."""
MAX_EMPTY_PAGES = 10
MAX_AGE_SECONDS = 7 * 86_400
"""An interrupted harvest that is older than this starts again, so that a delivery does not mix two months."""
BYTES_PER_WORK = 5_000
"""A generous estimate of a compressed work, for checking the disk."""


class EndedEarly(TransientError):
    """The API's pages ended before they had given the works that it announced."""


class Page(NamedTuple):
    """One answer of the API. `works` are those that no earlier page had, by id."""

    works: dict[str, Json]
    n_matches: int
    next_cursor: str | None


def harvest_works(client: Client, folder: SourceFolder, settings: FetchSettings, include_xpac: bool) -> Release:
    """Return a file for each page of the works that match `openalex_filter`."""
    url = f"{settings.openalex_api_url}/works"
    if key := _read_key(url):
        client.use_key(key)
    client.limit_rate(SECONDS_BETWEEN_REQUESTS)
    query = {"filter": settings.openalex_filter, "per_page": str(PAGE_SIZE)} | (
        {"corpus": "all"} if include_xpac else {}
    )
    harvest = Harvest(folder, {"url": url, **query}, MAX_AGE_SECONDS)
    pages, earlier_pages = _store_pages(client, harvest, url, query), len(harvest)
    try:
        if (n_matches := next(pages, None)) is not None:
            if n_matches > settings.openalex_max_works:
                raise InputError(
                    f"the filter matches {n_matches:,} works: narrow it, raise fetch.openalex_max_works, "
                    "or fetch the whole snapshot"
                )
            info(f"  the filter matches {format_count(n_matches, 'work')}")
            remaining = max(1, -(-n_matches // PAGE_SIZE) - len(harvest))
            folder.check_free_disk(remaining * PAGE_SIZE * BYTES_PER_WORK)
            for _ in track(pages, "pages", remaining):
                pass
    except EndedEarly as error:
        raise OagError(f"{error}{_discard_if_stuck(harvest, earlier_pages)}") from None
    except StatusError as error:
        if error.status == HTTPStatus.BAD_REQUEST and not harvest.position:
            raise InputError(f"the filter was refused: {error}") from None
        if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
        # The API answers 400 if the stored cursor is no longer valid.
        restart = _discard_if_stuck(harvest, earlier_pages) if error.status == HTTPStatus.BAD_REQUEST else ""
        is_key_wrong = error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        advice = f". {KEY_ADVICE}" if is_key_wrong or not key else ""
        raise (InputError if is_key_wrong else OagError)(f"{error}{restart}{advice}") from None
    if not len(harvest):
        harvest.discard()
        raise InputError(f"no work matches the filter {settings.openalex_filter}")
    return Release(harvest.files())


def _discard_if_stuck(harvest: Harvest, earlier_pages: int) -> str:
    """Delete the pages if this fetch added none to those of an earlier one. Return a sentence that says so, or ""."""
    if len(harvest) > earlier_pages:
        return ""
    harvest.discard()
    return ". The next fetch starts from the first page" if earlier_pages else ""


def _read_key(url: str) -> str:
    """Return the API key from the environment, or "" if there is none. Refuse to send it unencrypted to a network."""
    key, address = os.environ.get(KEY_VARIABLE, "").strip(), urlsplit(url)
    if key and not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{KEY_VARIABLE} contains a space or an unusual character: copy the key again")
    if key and address.scheme != "https" and address.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError(f"fetch.openalex_api_url must start with https:// while {KEY_VARIABLE} is set")
    return key


def _store_pages(client: Client, harvest: Harvest, url: str, query: dict[str, str]) -> Iterator[int]:
    """Store each remaining page. Yield the number of matching works after a page is received and before it is kept."""
    seen = {json.loads(line)["id"] for text in harvest.texts() for line in text.splitlines()}
    cursor, announced, empty_pages = harvest.position.get("cursor", "*"), harvest.position.get("count"), 0
    while cursor:
        if empty_pages >= MAX_EMPTY_PAGES:
            raise EndedEarly(f"{url} gave {empty_pages} pages in a row without a new work")
        page = client.get(url, partial(_parse_page, seen, announced), query | {"cursor": cursor})
        yield page.n_matches
        if works := [_with_all_authors(client, url, work) for work in page.works.values()]:
            lines = "".join(f"{json.dumps(work, separators=(',', ':'))}\n" for work in works)
            harvest.add_page(f"works_{len(harvest) + 1:05}.jsonl.gz", lines.encode())
        seen |= page.works.keys()
        empty_pages = 0 if page.works else empty_pages + 1
        cursor, announced = page.next_cursor, announced or page.n_matches
        harvest.advance({"cursor": cursor, "count": announced})
    if len(seen) < (announced or 0):
        info(f"  received {len(seen):,} of the {announced:,} works that were announced")


def _parse_page(seen: set[str], announced: int | None, body: bytes) -> Page:
    """Parse a page. Raise `EndedEarly` if it is the last although works are missing.

    `announced` is the number of works that the first page gave. An empty page may give 0, which is not believed.
    """
    content = json.loads(body)
    works = {work["id"]: work for work in content["results"] if work["id"] not in seen}
    page = Page(works, int(content["meta"]["count"]), content["meta"]["next_cursor"])
    expected, received = min(filter(None, (announced, page.n_matches)), default=0), len(seen) + len(works)
    allowance = max(expected * MAX_SHORTFALL, min(expected * SMALL_SHORTFALL, MAX_SMALL_SHORTFALL))
    if not page.next_cursor and received < expected - allowance:
        raise EndedEarly(f"OpenAlex's pages ended after {received:,} of {expected:,} works")
    return page


def _with_all_authors(client: Client, url: str, work: Json) -> Json:
    """Return the work, or request it again if the list may have cut its authors short."""
    if not work.get("is_authors_truncated", len(work.get("authorships") or ()) == LISTED_AUTHORS):
        return work
    if not (match := re.search(r"W\d+$", work["id"])):
        return work

    def parse(body: bytes) -> Json:
        whole = json.loads(body)
        return whole if whole["id"] == work["id"] else work  # Otherwise it has just been merged into another work.

    try:
        return client.get(f"{url}/{match[0]}", parse)
    except StatusError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return work  # It has just been deleted. The next fetch will not list it.
