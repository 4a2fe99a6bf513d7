"""The pages about the whole graph: the home page, search, rankings, changes, the report and the leaderboard."""

import csv
import io
from dataclasses import astuple, fields
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from oag.errors import InputError
from oag.graph.export.spreadsheets import escape_formula
from oag.graph.lake.locations import read_if_present
from oag.graph.schema.tables import AFFILIATION_KINDS, PAPER_KINDS
from oag.web.errors import NotFound
from oag.web.models import Kind, RankingRow
from oag.web.queries.overview import count_changes, find_leaderboards, list_changes
from oag.web.queries.rankings import MAX_DOWNLOAD_ROWS, MAX_RANKING_PAGE, Ranking, rank
from oag.web.queries.search import search
from oag.web.rendering import render
from oag.web.routes.parameters import MAX_SEARCH_PAGE, CurrentGraph, CurrentSite, PageNumber, SearchPageNumber

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"
router = APIRouter()


@router.get("/")
def home(request: Request, graph: CurrentGraph) -> Response:
    return render(request, "home", info=graph.info, leaders=graph.leaders)


@router.get("/search")
def search_results(
    request: Request, graph: CurrentGraph, q: str = "", kind: Kind | None = None, page: SearchPageNumber = 1
) -> Response:
    results = search(graph.index, q, kind, page)
    if len(results.identified) == 1 and not results.by_kind:
        return RedirectResponse(f"/{results.identified[0].kind}/{results.identified[0].id}", 303)
    return render(request, "search", query=q.strip(), kind=kind, results=results, max_page=MAX_SEARCH_PAGE)


@router.get("/rankings")
def rankings(request: Request, graph: CurrentGraph, ranking: Annotated[Ranking, Query()]) -> Response:
    values: dict[str, object] = {"ranking": ranking, "paper_types": PAPER_KINDS, "institution_types": AFFILIATION_KINDS}
    values["max_page"] = MAX_RANKING_PAGE
    try:
        return render(request, "rankings", 200, rows=rank(graph.index, ranking), problem="", **values)
    except InputError as error:  # The form is shown again, so that the visitor can correct it.
        return render(request, "rankings", 400, rows=None, problem=str(error), **values)


@router.get("/rankings.csv")
def download_ranking(graph: CurrentGraph, ranking: Annotated[Ranking, Query()]) -> Response:
    rows = rank(graph.index, ranking.model_copy(update={"page": 1}), MAX_DOWNLOAD_ROWS).items
    writer = csv.writer(text := io.StringIO())
    writer.writerow(column.name for column in fields(RankingRow))
    writer.writerows([escape_formula(cell) if isinstance(cell, str) else cell for cell in astuple(row)] for row in rows)
    headers = {"Content-Disposition": f'attachment; filename="{ranking.of}-ranking.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")  # Excel needs the BOM.


@router.get("/changes")
def changes(request: Request, graph: CurrentGraph, kind: str = "", change: str = "", page: PageNumber = 1) -> Response:
    listed = list_changes(graph.index, kind, change, page)
    return render(request, "changes", info=graph.info, counts=count_changes(graph.index), changes=listed)


@router.get("/report")
def report(graph: CurrentGraph) -> Response:
    if (page := read_if_present(graph.snapshot.report)) is None:
        raise NotFound(f"snapshot {graph.snapshot.name} has no report. A purge deletes it, because it quotes the data")
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/leaderboard")
def leaderboard(request: Request, site: CurrentSite, graph: CurrentGraph) -> Response:
    return render(request, "leaderboard", boards=find_leaderboards(site.lake, graph.snapshot))


@router.get("/api")
def api_reference(request: Request) -> Response:
    return render(request, "api", paths=request.app.openapi()["paths"])
