"""Render pages from the templates. Everything that a template prints is escaped."""

import re
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from oag.progress import format_count
from oag.web import drawing, wording

NAME_COOKIE = "oag_name"
NAME_COOKIE_SECONDS = 365 * 24 * 3600


def web_link(column: str, value: object) -> str | None:
    """Return the address that a column's value links to. Only an http or https address is ever a link."""
    if column in wording.IDENTIFIER_SITES:
        return wording.IDENTIFIER_SITES[column] + quote(str(value))
    is_address = column.endswith("url") or column == "license"
    return str(value) if is_address and re.match(r"(?i)https?://[^/\s]", str(value)) else None


def address_with(request: Request, **changes: object) -> str:
    """Return a link to the same page with some parameters changed. None removes a parameter."""
    parameters = {name: value for name, value in (dict(request.query_params) | changes).items() if value is not None}
    return f"?{urlencode(parameters)}"


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"number": "{:,}".format, "label": wording.column_label, "count_of": format_count}
_templates.filters["headline"] = wording.decision_headline
_templates.globals |= {
    "NOUNS": wording.NOUNS, "PLURALS": wording.PLURALS, "relation_heading": wording.relation_heading,
    "web_link": web_link, "address_with": address_with, "drawing": drawing,
    "labelled_choices": wording.labelled_choices,
}  # fmt: skip


def visitor_name(request: Request) -> str:
    """Return the name that the visitor last gave, or "" if there is none."""
    return unquote(request.cookies.get(NAME_COOKIE, ""))


def remember_name(response: Response, name: str) -> Response:
    """Make the visitor's browser remember their name."""
    response.set_cookie(NAME_COOKIE, quote(name.strip()), NAME_COOKIE_SECONDS, httponly=True)
    return response


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    """Render a page. A request that the guard refused has no `site` in its state, and is told nothing of the lake."""
    site, served = (getattr(request.state, name, None) for name in ("site", "graph"))
    context = {"request": request, "site": site, "served": served, "who": visitor_name(request), **values}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(context), status)


def error_response(request: Request, status: int, message: str) -> Response:
    """Return an error as JSON for the API, and otherwise as a page."""
    message = message.encode(errors="replace").decode()  # It may quote half of a surrogate pair from a JSON request.
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    heading, sentence = HTTPStatus(status).phrase.capitalize(), f"{message[:1].upper()}{message[1:].rstrip('.')}."
    return render(request, "error", status, code=status, heading=heading, message=sentence)
