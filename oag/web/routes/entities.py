"""The pages of one entity."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response

from oag.errors import InputError, explain_missing_extras
from oag.web.decisions import decisions_about
from oag.web.errors import Moved, NotFound
from oag.web.models import Entity, Kind
from oag.web.queries.profiles import read_profile
from oag.web.queries.sources import read_sources
from oag.web.queries.summaries import Order, current_entity, find_entity, list_authors, list_papers
from oag.web.rendering import render
from oag.web.routes.parameters import CurrentGraph, EntityId, PageNumber
from oag.web.site import ServedSnapshot

router = APIRouter()


def render_entity(request: Request, graph: ServedSnapshot, entity: Entity, template: str, **values: object) -> Response:
    """Render one of an entity's pages, with its heading, its tabs and any pending decisions about it."""
    try:
        decisions, problem = decisions_about(request.state.site, graph, entity.id), ""
    except InputError as error:  # The graph can be browsed without the journal.
        decisions, problem = [], f"The curators' decisions cannot be read: {error}"
    return render(request, template, 200, entity=entity, decisions=decisions, problem=problem, **values)


@router.get("/id/{entity_id}")
def any_entity(graph: CurrentGraph, entity_id: EntityId) -> Response:
    entity = current_entity(graph.index, entity_id)
    raise Moved(entity.kind, entity.id)


@router.get("/{kind}/{entity_id}")
def overview(request: Request, graph: CurrentGraph, kind: Kind, entity_id: EntityId) -> Response:
    entity = find_entity(graph.index, entity_id, kind)
    return render_entity(request, graph, entity, "entity", profile=read_profile(graph.index, entity))


@router.get("/{kind}/{entity_id}/sources")
def sources(request: Request, graph: CurrentGraph, kind: Kind, entity_id: EntityId, page: PageNumber = 1) -> Response:
    entity = find_entity(graph.index, entity_id, kind)
    return render_entity(request, graph, entity, "sources", sources=read_sources(graph.index, entity, page))


@router.get("/{kind}/{entity_id}/explain")
def explanation(request: Request, graph: CurrentGraph, kind: Kind, entity_id: EntityId, a: str, b: str) -> Response:
    entity = find_entity(graph.index, entity_id, kind)
    with explain_missing_extras():  # The features of a pair are computed by the linker's own code.
        from oag.query.explain.explanation import explain
    return render_entity(request, graph, entity, "explanation", text=explain(graph.snapshot, a, b))


@router.get("/paper/{entity_id}/authors")
def authors(request: Request, graph: CurrentGraph, entity_id: EntityId, page: PageNumber = 1) -> Response:
    paper = find_entity(graph.index, entity_id, "paper")
    return render_entity(request, graph, paper, "authors", authors=list_authors(graph.index, paper, page))


@router.get("/paper/{entity_id}/similar")
def similar(request: Request, graph: CurrentGraph, entity_id: EntityId) -> Response:
    paper = find_entity(graph.index, entity_id, "paper")
    return render_entity(request, graph, paper, "similar", similar=graph.vectors.similar(graph.index, paper))


@router.get("/{kind}/{entity_id}/{name}")
def papers(
    request: Request,
    graph: CurrentGraph,
    kind: Kind,
    entity_id: EntityId,
    name: Literal["papers", "references", "citations"],
    order: Order = "citations",
    page: PageNumber = 1,
) -> Response:
    entity = find_entity(graph.index, entity_id, kind)
    if (kind == "paper") == (name == "papers"):
        raise NotFound("there is no page at this address")
    listed = list_papers(graph.index, entity, name, order, page)
    return render_entity(request, graph, entity, "papers", name=name, order=order, papers=listed)
