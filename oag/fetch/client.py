"""An HTTP client that identifies itself, retries with back-off, and keeps an API key out of its messages."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Self, TypeVar

import requests
import urllib3
from requests.adapters import HTTPAdapter

from oag.errors import InputError, OagError
from oag.fetch.settings import MAX_CONNECTIONS, FetchSettings
from oag.progress import format_duration, info

TIMEOUT_SECONDS = 60
FIRST_WAIT_SECONDS = 2
MAX_WAIT_SECONDS = 900
"""If a server asks for a longer wait, as when a daily budget is spent, the fetch stops and can be resumed later."""
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)
MAX_REASON_LENGTH = 300
Item = TypeVar("Item")
Result = TypeVar("Result")


class TransientError(OagError):
    """A request failed in a way that may not recur."""


class StatusError(OagError):
    """The server answered with an error status. `retry_after` is the wait that it asked for, in seconds."""

    def __init__(self, message: str, status: int, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Client:
    """Sends the requests for one source."""

    def __init__(self, settings: FetchSettings) -> None:
        self._settings, self._key, self._stopped = settings, "", threading.Event()
        self._interval, self._has_sent = 0.0, False
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"oag/{version('oag')} (Open Academic Graph pipeline)"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=MAX_CONNECTIONS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def use_key(self, key: str) -> None:
        """Send the key as a bearer token. `requests` drops that header on a redirect to another host or port."""

        def add_header(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {key}"
            return request

        self._key, self._session.auth = key, add_header

    def limit_rate(self, interval_seconds: float) -> None:
        """Wait this long between two requests."""
        self._interval = interval_seconds

    def get(self, url: str, parse: Callable[[bytes], Result], params: Mapping[str, str] | None = None) -> Result:
        """Return `parse` of the response's body. A body that it cannot parse, such as an error page, is retried."""

        def attempt() -> Result:
            body = self.send("GET", url, params=params).content
            try:
                return parse(body)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise TransientError(f"{url} sent an empty or unexpected answer") from None

        return self.retry(url, attempt)

    def send(
        self, method: str, url: str, params: Mapping[str, str] | None = None, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        """Send one request, and return the response with its body unread. Raise `StatusError` for an error status."""
        if self._interval and self._has_sent:
            self.wait(self._interval)
        self.check_stopped()
        self._has_sent = True
        response = self._session.request(
            method, url, params=params, headers=headers, timeout=TIMEOUT_SECONDS, stream=True
        )
        if response.ok:
            return response
        with response:
            message = f"{url} answered {response.status_code}{self._server_message(response)}"
            raise StatusError(message, response.status_code, _retry_after(response))

    def retry(self, url: str, attempt: Callable[[], Result], progress: Callable[[], int] = int) -> Result:
        """Call `attempt` until it succeeds, or has failed too often in a row without raising `progress()`."""
        failures, furthest = 0, progress()
        while True:
            try:
                return attempt()
            except (TransientError, StatusError) as error:
                failure: OagError = error
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                if isinstance(error, ValueError):
                    raise InputError(f"{url} is not a valid address, or redirects to one that is not") from None
                failure = TransientError(f"{url}: the connection failed: {self._clean(_first_cause(error))}")
            if isinstance(failure, StatusError) and failure.status not in RETRIED_STATUSES:
                raise failure
            if (reached := progress()) > furthest:
                failures, furthest = 0, reached
            requested = failure.retry_after if isinstance(failure, StatusError) else 0
            if requested > MAX_WAIT_SECONDS:
                raise OagError(f"{failure}. Run this again in {format_duration(requested)} to continue")
            if failures >= self._settings.retries:
                raise failure
            seconds = max(requested, min(FIRST_WAIT_SECONDS * 2**failures, MAX_WAIT_SECONDS))
            info(f"  {failure}; trying again in {format_duration(seconds)}")
            self.wait(seconds)
            failures += 1

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call a function that sends requests on each item, several at once. An error or Ctrl-C stops them all."""
        with ThreadPoolExecutor(self._settings.connections) as pool:
            try:
                futures = [pool.submit(function, item) for item in items]
                for future in as_completed(futures):
                    future.result()
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)
                self._stopped.clear()
        return [future.result() for future in futures]

    def wait(self, seconds: float) -> None:
        """Sleep, unless `map` is stopped first."""
        self._stopped.wait(seconds)

    def check_stopped(self) -> None:
        """Raise in a thread of `map` if another has failed, or the user has interrupted the command."""
        if self._stopped.is_set():
            raise OagError("stopped")

    def _server_message(self, response: requests.Response) -> str:
        """Return the explanation in an API's JSON error, or else the standard name of the status."""
        with suppress(ValueError, LookupError, TypeError):
            return f": {self._clean(response.json()['message']).rstrip('.')}"
        with suppress(ValueError):
            return f" {HTTPStatus(response.status_code).phrase}"
        return ""

    def _clean(self, value: object) -> str:
        """Return text that came from a server or a library as one short, printable line without the API key."""
        text = str(value).replace(self._key, "[key]") if self._key else str(value)
        return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_REASON_LENGTH]


def _retry_after(response: requests.Response) -> float:
    """Return the seconds that the header `Retry-After` asks for, as a number or a date, or 0 if it is not valid."""
    value = response.headers.get("Retry-After", "").strip()
    with suppress(ValueError):
        return int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    return 0


def _first_cause(error: BaseException) -> BaseException:
    """Return the exception at the start of a chain, such as `Connection refused` inside two libraries' wrappers."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
