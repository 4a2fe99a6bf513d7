"""Decide whether to answer a request, and add the headers that keep a browser from misusing the answer.

- `Host` must be a name of this server, so that another site cannot reach it by pointing its own name here.
- A request that changes something must not come from another site's page.
- If the server has a token, every request must have it.
"""

import hmac
import ipaddress
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oag.web.rendering import error_response

MAX_BODY_BYTES = 5_000_000
SAFE_METHODS = ("GET", "HEAD")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


@dataclass(frozen=True)
class Access:
    """Who may use a server."""

    hosts: frozenset[str] = frozenset()
    """The names by which it may be reached, in lower case, besides `localhost` and the loopback addresses."""
    token: str | None = None

    def allows_host(self, name: str) -> bool:
        """Whether `name` is one of this server's. With a token, any IP address is, since no other site can use it."""
        try:
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return name == "localhost" or name in self.hosts

    @property
    def cookie(self) -> str:
        """The name of the token's cookie. A browser shares cookies among ports, so each token has its own."""
        return f"oag_token_{sha256((self.token or '').encode()).hexdigest()[:4]}"

    def is_token(self, given: str | None) -> bool:
        """Whether `given` is the server's token."""
        return bool(self.token and given) and hmac.compare_digest(str(self.token).encode(), str(given).encode())


class Guard:
    """The middleware that applies `Access` to every request."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        """Return the response to a request that must not reach the application."""
        host = request.headers.get("host", "").lower()
        if not self.access.allows_host(_host_name(f"//{host}")):
            return error_response(request, 400, "this server does not answer to that host name: see --allow-host")
        if request.method not in SAFE_METHODS:
            origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "same-origin")
            if site != "same-origin" or (origin is not None and origin.lower().partition("://")[2] != host):
                return error_response(request, 403, "a page of another site cannot change anything here")
            if "transfer-encoding" in request.headers:
                return error_response(request, 411, "a request must state its length")
            if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
                return error_response(request, 413, f"a request may have up to {MAX_BODY_BYTES // 10**6} MB")
        return self._check_token(request) if self.access.token else None

    def _check_token(self, request: Request) -> Response | None:
        """Accept the token in a cookie or a header. Move one that is in the address to a cookie."""
        access = self.access
        if request.scope["path"].startswith("/static/"):
            return None
        if request.method in SAFE_METHODS and access.is_token(request.query_params.get("token")):
            path, query = quote(request.scope["path"].lstrip("/")), request.url.remove_query_params("token").query
            response = RedirectResponse(f"/{path}" + (query and f"?{query}"), 303)
            response.set_cookie(access.cookie, access.token or "", httponly=True, secure=request.url.scheme == "https")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if access.is_token(request.cookies.get(access.cookie)) or (
            scheme.lower() == "bearer" and access.is_token(bearer)
        ):
            return None
        refusal = error_response(request, 401, "this server needs its token, which `oag serve` printed when it started")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
