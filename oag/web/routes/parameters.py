"""The parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from oag.graph.schema.tables import MAX_ID
from oag.web.site import ServedSnapshot, Site

MAX_PAGE = 100_000
MAX_SEARCH_PAGE = 500


async def _site(request: Request) -> Site:
    site: Site = request.state.site
    return site


async def _graph(request: Request) -> ServedSnapshot:
    graph: ServedSnapshot = request.state.graph
    return graph


CurrentSite = Annotated[Site, Depends(_site)]
CurrentGraph = Annotated[ServedSnapshot, Depends(_graph)]
EntityId = Annotated[int, Path(ge=0, le=MAX_ID)]
PageNumber = Annotated[int, Query(ge=1, le=MAX_PAGE)]
SearchPageNumber = Annotated[int, Query(ge=1, le=MAX_SEARCH_PAGE)]
