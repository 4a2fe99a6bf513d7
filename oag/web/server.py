"""Listen on an address, and serve a lake until the process is stopped."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.web.app import create_app
from oag.web.security import Access
from oag.web.site import Site

TOKEN_VARIABLE = "OAG_TOKEN"
MIN_TOKEN_LENGTH = 16


def serve(lake: Lake, host: str, port: int, allowed_hosts: Sequence[str] = ()) -> None:
    """Serve the lake's current snapshot. Print the address once it answers, with the token if one was made."""
    lake.published()
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(address)
        given = os.environ.get(TOKEN_VARIABLE)
        if given and not re.fullmatch(rf"[\w.~+/=-]{{{MIN_TOKEN_LENGTH},}}", given, re.ASCII):
            raise InputError(f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN_LENGTH} letters, digits or signs of ._~+/=-")
        is_private = ip.is_loopback and not allowed_hosts  # A proxy makes a loopback address public.
        token = given or (None if is_private else secrets.token_urlsafe(24))
        own_names = [] if ip.is_loopback else [socket.gethostname()]
        names = frozenset(name.lower().partition(":")[0] for name in (host, *own_names, *allowed_hosts))
        shown = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ":" in host else host
        with Site(lake) as site, suppress(KeyboardInterrupt):
            app = create_app(site, Access(names, token))
            url = f"http://{shown}:{port}/" + (f"?token={token}" if token and not given else "")
            print(f"Serving snapshot {site.graph.snapshot.name} at {url} (Ctrl-C stops it)", flush=True)
            # There is no access log, because an address may contain the token.
            options = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=5)
            uvicorn.Server(options).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Return a socket that listens on the address. A visitor who comes before the server is ready waits."""
    if not 0 <= port <= 65_535:
        raise InputError("--port must be from 0 to 65535")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "it is not a host name"
        raise InputError(f"cannot listen on {host}, port {port}: {reason}. Choose another --host or --port") from None
    return listener
