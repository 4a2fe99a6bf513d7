"""The pages on which a curator makes and undoes decisions, and works through the review queue."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response

from oag.curation.actions import SETTABLE_COLUMNS
from oag.etl.corrections.values import settable_column
from oag.graph.schema.entities import LINKED_KINDS
from oag.web.decisions import DecisionRequest, Id, ReviewAnswer, Signed, decide, settle
from oag.web.errors import NotFound
from oag.web.models import Entity, Kind, Page, Summary
from oag.web.queries.review import REASONS, ask_about, open_cases
from oag.web.queries.search import search
from oag.web.queries.sources import list_members
from oag.web.queries.summaries import find_entity, list_authors, list_papers, summaries
from oag.web.rendering import remember_name, render
from oag.web.routes.entities import render_entity
from oag.web.routes.parameters import CurrentGraph, CurrentSite, EntityId, PageNumber
from oag.web.site import ServedSnapshot

DECISIONS_PER_PAGE = 30
router = APIRouter()


@router.get("/{kind}/{entity_id}/curate")
def curation_form(
    request: Request,
    graph: CurrentGraph,
    kind: Kind,
    entity_id: EntityId,
    action: Literal["set", "merge", "split", "move", "take_down"] = "set",
    q: str | None = None,
    paper: Id | None = None,
    column: str = "",
    page: PageNumber = 1,
) -> Response:
    """Show the form of one action. `q` searches for the second entity, or among the members to split off."""
    entity = find_entity(graph.index, entity_id, kind)
    if kind not in LINKED_KINDS or (action == "move" and kind not in ("paper", "author")):
        raise NotFound(f"that cannot be done to this {kind}")
    values: dict[str, object] = {}
    if action == "set":
        columns = SETTABLE_COLUMNS[kind]
        values = {"columns": columns, "column": settable_column(kind, column if column in columns else columns[0])}
    elif action == "split":
        values = {"members": list_members(graph.index, entity, q or "", page)}
    elif action == "move" and kind == "paper":
        values = {"authors": list_authors(graph.index, entity, page)}
    elif action == "move" and paper is None:
        values = {"papers": list_papers(graph.index, entity, "papers", "newest", page)}
    elif action != "take_down":
        q = (entity.name or "")[:500] if q is None else q
        values = {"candidates": _candidates(graph, entity, q)}
        if action == "move" and paper:
            if not (found := summaries(graph.index, [paper]).get(paper)) or found.kind != "paper":
                raise NotFound(f"this snapshot has no paper {paper}")
            values["paper"] = found
    return render_entity(request, graph, entity, "curate", action=action, query=q or "", **values)


def _candidates(graph: ServedSnapshot, entity: Entity, text: str) -> list[Summary]:
    """Return the other entities of the same kind that a search finds."""
    results = search(graph.index, text, entity.kind)
    found = [*results.identified, *(other for page in results.by_kind.values() for other in page.items)]
    return [other for other in dict.fromkeys(found) if other.id != entity.id]


@router.post("/decisions")
def record(site: CurrentSite, graph: CurrentGraph, decision: Annotated[DecisionRequest, Form()]) -> Response:
    decide(site, graph, decision)
    return remember_name(RedirectResponse(f"/id/{decision.entity_id}", 303), decision.who)


@router.get("/decisions")
def decisions(request: Request, site: CurrentSite, graph: CurrentGraph, page: PageNumber = 1) -> Response:
    every = site.decisions.decisions(graph.snapshot)
    shown = every[(page - 1) * DECISIONS_PER_PAGE :][:DECISIONS_PER_PAGE]
    entities = summaries(graph.index, [number for decision in shown for number in decision.entity_ids])
    n_pending = sum(decision.status.endswith("pending") for decision in every)
    listed = Page(shown, len(every), page, DECISIONS_PER_PAGE)
    return render(request, "decisions", decisions=listed, entities=entities, n_pending=n_pending)


@router.post("/decisions/{decision_id}/undo")
def undo(site: CurrentSite, decision_id: str, signed: Annotated[Signed, Form()], queue: str | None = None) -> Response:
    """Undo a decision. `queue` is the query of the review page to return to, if that is where it was undone."""
    site.decisions.undo(decision_id, signed.who, signed.why)
    return remember_name(RedirectResponse("/decisions" if queue is None else f"/review?{queue}", 303), signed.who)


@router.get("/review")
def review(
    request: Request,
    site: CurrentSite,
    graph: CurrentGraph,
    kind: Kind | None = None,
    skip: Annotated[int, Query(ge=0)] = 0,
    last: str = "",
) -> Response:
    """Show the first open case after `skip` others. `last` is the id of the decision just made, or `settled`."""
    every = site.decisions.decisions(graph.snapshot)
    cases = open_cases(graph.index, every, kind)
    case = cases[skip] if skip < len(cases) else None
    last_decision = next((other for other in every if other.id == last and other.status == "pending"), None)
    return render(
        request, "review", kinds=LINKED_KINDS, kind=kind, skip=skip, n_cases=len(cases), case=case, last=last_decision,
        reason=case and REASONS[case.reason], question=case and ask_about(graph.index, case),
    )  # fmt: skip


@router.post("/review/{key}")
def answer_case(
    request: Request, site: CurrentSite, graph: CurrentGraph, key: str, reply: Annotated[ReviewAnswer, Form()]
) -> Response:
    try:
        last = settle(site, graph, key, reply).id
    except NotFound:
        last = "settled"
    query = urlencode(dict(request.query_params) | {"last": last})
    return remember_name(RedirectResponse(f"/review?{query}", 303), reply.who)
