"""Assemble the application: its routes, its guard, and the answer to each kind of error."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from oag.curation.decisions import Conflict
from oag.errors import InputError, OagError
from oag.web.errors import Gone, Moved, NotFound
from oag.web.rendering import error_response
from oag.web.routes import api, curating, entities, labelling, overview
from oag.web.security import Access, Guard
from oag.web.site import Site

STATUSES = {NotFound: 404, Gone: 410, Conflict: 409, InputError: 400, OagError: 503, OSError: 503}


def create_app(site: Site, access: Access) -> FastAPI:
    """Return the application that serves a lake."""

    async def attach_site(request: Request) -> None:
        request.state.site, request.state.graph = site, site.graph

    async def report(request: Request, error: Exception) -> Response:
        await attach_site(request)
        return _error_to_response(request, error)

    # FastAPI's own pages about the API load scripts from the internet, so `/api` is a page of ours.
    app = FastAPI(
        title="oag", summary="Browse, curate and label the Open Academic Graph.", version=version("oag"),
        docs_url=None, redoc_url=None, dependencies=[Depends(attach_site)],
    )  # fmt: skip
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.include_router(api.router)
    for pages in (overview, labelling, curating, entities):  # The entities' addresses would match the others' too.
        app.include_router(pages.router, include_in_schema=False)
    for error_type in (*STATUSES, Moved, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, report)
    app.add_exception_handler(Exception, lambda request, _: error_response(request, 500, "see the server's log"))
    app.add_middleware(Guard, access=access)
    return app


def _error_to_response(request: Request, error: Exception) -> Response:
    if isinstance(error, Moved):  # The redirect is temporary, because a rollback can bring an old id back.
        prefix = "/api" if request.scope["path"].startswith("/api/") else ""
        section = request.scope["path"].removeprefix(prefix).split("/")[3:]
        path = "/".join((prefix, error.kind, str(error.entity_id), *section))
        return RedirectResponse(path + (request.url.query and f"?{request.url.query}"), 307)
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        if problem["type"] == "json_invalid":
            return error_response(request, 400, "the request is not valid JSON")
        if problem["loc"][0] != "path":
            return error_response(request, 422, f"`{problem['loc'][-1]}` is not valid: {problem['msg']}")
        error = HTTPException(404)
    if isinstance(error, HTTPException):
        message = "there is no page at this address" if error.status_code == 404 else error.detail
        return error_response(request, error.status_code, message)
    if isinstance(error, OSError):
        return error_response(request, 503, f"the lake could not be read or written: {error.strerror or error}")
    return error_response(request, next(code for kind, code in STATUSES.items() if isinstance(error, kind)), str(error))
