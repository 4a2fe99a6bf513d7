"""An HTTP server on the loopback interface, which serves files with ranges and can be told to misbehave."""

import hashlib
import re
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    headers: dict


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None
    """The connection is closed after this many bytes of the body."""
    has_length: bool = True


def cut(count, **changes):
    """Return a fault that closes the connection after `count` bytes."""
    return lambda reply: replace(reply, cut_after=count, **changes)


def flip_a_byte(reply):
    middle = len(reply.body) // 2
    return replace(reply, body=reply.body[:middle] + bytes([reply.body[middle] ^ 1]) + reply.body[middle + 1 :])


class Site:
    """What a server serves, and the requests that it has had.

    `files` has the content of each path, and `handlers` a function from a request to its reply. `faults` has a queue
    for each path. A GET takes its first item, which is a reply, a function that changes the right reply, or None.
    """

    def __init__(self, url):
        self.url, self.files, self.handlers, self.faults, self.requests = url, {}, {}, defaultdict(list), []
        self.supports_ranges = True

    def answer(self, request):
        self.requests.append(request)
        reply = self.handlers.get(request.path, self._serve_file)(request)
        if request.method == "GET" and self.faults[request.path] and (fault := self.faults[request.path].pop(0)):
            return fault(reply) if callable(fault) else fault
        return reply

    def gets(self, pattern):
        """Return the GET requests whose path ends with a match of the pattern."""
        return [one for one in self.requests if one.method == "GET" and re.search(f"(?:{pattern})$", one.path)]

    def _serve_file(self, request):
        if (content := self.files.get(request.path)) is None:
            return Reply(status=404)
        headers = {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        wanted = re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", ""))
        if not (wanted and self.supports_ranges and request.headers.get("If-Range") in (None, headers["ETag"])):
            return Reply(content, headers=headers)
        if (start := int(wanted[1])) >= len(content):
            return Reply(status=416)
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return Reply(content[start:], 206, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), dict(self.headers))
        reply = self.server.site.answer(request)
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} if reply.has_length else {}).items():
            self.send_header(name, str(value))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body[: reply.cut_after])
        self.close_connection = reply.cut_after is not None or not reply.has_length

    do_HEAD = do_GET

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site = Site(f"http://127.0.0.1:{server.server_port}")
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()
