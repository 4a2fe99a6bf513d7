"""The JSON API, which gives the same data as the pages. Each docstring is part of the OpenAPI description."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from oag.curation.decisions import Decision
from oag.labelling.batches import Batch, Progress
from oag.labelling.questions import Question
from oag.web import decisions, models
from oag.web.errors import Moved
from oag.web.queries import overview, profiles, rankings, review, search, sources, summaries
from oag.web.queries.similar import SimilarPapers
from oag.web.routes.labelling import BatchRequest, draw_batch, find_batch
from oag.web.routes.parameters import CurrentGraph, CurrentSite, EntityId, PageNumber, SearchPageNumber

router = APIRouter(prefix="/api")


class LabelAnswer(BaseModel):
    """A person's answer to one item."""

    who: decisions.Name
    value: Any = Field(description="An option's value, a list of them, or a list of [start, end, value].")


@router.get("/snapshot", tags=["Browse"])
def get_snapshot(graph: CurrentGraph) -> models.SnapshotInfo:
    """The snapshot that is being served, with its counts and sources."""
    return graph.info


@router.get("/search", tags=["Browse"])
def get_search(
    graph: CurrentGraph, q: str, kind: models.Kind | None = None, page: SearchPageNumber = 1
) -> models.SearchResults:
    """The entities with this identifier, or with these words in their names."""
    return search.search(graph.index, q, kind, page)


@router.get("/rankings", tags=["Browse"])
def get_ranking(graph: CurrentGraph, ranking: Annotated[rankings.Ranking, Query()]) -> models.Page[models.RankingRow]:
    """A ranking over the papers of some years, venues, fields and type."""
    return rankings.rank(graph.index, ranking)


@router.get("/changes", tags=["Browse"])
def get_changes(
    graph: CurrentGraph, kind: str = "", change: str = "", page: PageNumber = 1
) -> models.Page[models.Change]:
    """The entities that differ from the parent snapshot."""
    return overview.list_changes(graph.index, kind, change, page)


@router.get("/leaderboard", tags=["Browse"])
def get_leaderboard(site: CurrentSite, graph: CurrentGraph) -> list[dict[str, Any]]:
    """The recorded results on the newest benchmark set of each task."""
    return [
        {"snapshot": name, "task": board.task, "split": board.split, "metric": board.metric, **entry._asdict()}
        for name, board in overview.find_leaderboards(site.lake, graph.snapshot)
        for entry in board.entries
    ]


@router.get("/decisions", tags=["Curate"])
def get_decisions(site: CurrentSite, graph: CurrentGraph) -> list[Decision]:
    """All the curators' decisions, newest first."""
    return site.decisions.decisions(graph.snapshot)


@router.post("/decisions", tags=["Curate"], status_code=201)
def post_decision(site: CurrentSite, graph: CurrentGraph, decision: decisions.DecisionRequest) -> Decision:
    """Record a decision, which the next build applies."""
    return decisions.decide(site, graph, decision)


@router.post("/decisions/{decision_id}/undo", tags=["Curate"])
def post_undo(site: CurrentSite, decision_id: str, signed: decisions.Signed) -> Decision:
    """Undo a decision."""
    return site.decisions.undo(decision_id, signed.who, signed.why)


@router.get("/review", tags=["Curate"])
def get_cases(site: CurrentSite, graph: CurrentGraph, kind: models.Kind | None = None) -> list[review.Case]:
    """The open cases of the review queue, the most important first."""
    return review.open_cases(graph.index, site.decisions.decisions(graph.snapshot), kind)


@router.post("/review/{key}", tags=["Curate"], status_code=201)
def post_case(site: CurrentSite, graph: CurrentGraph, key: str, reply: decisions.ReviewAnswer) -> Decision:
    """Settle a case of the review queue."""
    return decisions.settle(site, graph, key, reply)


@router.get("/label", tags=["Label"])
def get_batches(site: CurrentSite) -> list[Batch]:
    """All the batches, newest first."""
    return site.labels.batches()


@router.post("/label", tags=["Label"], status_code=201)
def post_batch(site: CurrentSite, graph: CurrentGraph, batch: BatchRequest) -> Batch:
    """Draw a batch of items to label."""
    return draw_batch(site, graph, batch)


@router.get("/label/{batch_id}", tags=["Label"])
def get_progress(site: CurrentSite, batch_id: str) -> Progress:
    """A batch's progress, with the labellers' agreement and any precision."""
    return site.labels.progress(find_batch(site, batch_id).id)


@router.get("/label/{batch_id}/items", tags=["Label"])
def get_items(site: CurrentSite, batch_id: str) -> list[Question]:
    """A batch's items."""
    return site.labels.questions(find_batch(site, batch_id).id)


@router.post("/label/{batch_id}/items/{key}", tags=["Label"], status_code=204)
def post_answer(site: CurrentSite, batch_id: str, key: str, answer: LabelAnswer) -> None:
    """Record an answer. It replaces any earlier one by the same person."""
    site.labels.answer(find_batch(site, batch_id).id, key, answer.who, answer.value)


@router.post("/label/{batch_id}/export", tags=["Label"], status_code=201)
def post_export(site: CurrentSite, batch_id: str) -> str:
    """Write a batch's labels as a benchmark set, and return its folder."""
    return str(site.labels.export(find_batch(site, batch_id).id))


@router.get("/id/{entity_id}", tags=["Browse"], status_code=307)
def get_any_entity(graph: CurrentGraph, entity_id: EntityId) -> None:
    """Redirect to the entity with this old or current id, whatever its kind."""
    entity = summaries.current_entity(graph.index, entity_id)
    raise Moved(entity.kind, entity.id)


@router.get("/{kind}/{entity_id}", tags=["Browse"])
def get_entity(graph: CurrentGraph, kind: models.Kind, entity_id: EntityId) -> models.Profile:
    """An entity, with its counts by year, neighbours, most cited papers and ego network. An old id redirects."""
    return profiles.read_profile(graph.index, summaries.find_entity(graph.index, entity_id, kind))


@router.get("/{kind}/{entity_id}/sources", tags=["Browse"])
def get_sources(graph: CurrentGraph, kind: models.Kind, entity_id: EntityId, page: PageNumber = 1) -> models.Sources:
    """An entity's source records, with the links that joined them."""
    return sources.read_sources(graph.index, summaries.find_entity(graph.index, entity_id, kind), page)


@router.get("/{kind}/{entity_id}/members", tags=["Curate"])
def get_members(
    graph: CurrentGraph, kind: models.Kind, entity_id: EntityId, page: PageNumber = 1
) -> models.Page[models.Member]:
    """The records, mentions or names that an entity consists of, as a `split` names them."""
    return sources.list_members(graph.index, summaries.find_entity(graph.index, entity_id, kind), page=page)


@router.get("/paper/{entity_id}/authors", tags=["Browse"])
def get_authors(graph: CurrentGraph, entity_id: EntityId, page: PageNumber = 1) -> models.Page[models.Authorship]:
    """A paper's author list."""
    return summaries.list_authors(graph.index, summaries.find_entity(graph.index, entity_id, "paper"), page)


@router.get("/paper/{entity_id}/similar", tags=["Browse"])
def get_similar(graph: CurrentGraph, entity_id: EntityId) -> SimilarPapers:
    """The papers that the lake's model finds most like this one."""
    return graph.vectors.similar(graph.index, summaries.find_entity(graph.index, entity_id, "paper"))


@router.get("/{kind}/{entity_id}/{name}", tags=["Browse"])
def get_papers(
    graph: CurrentGraph,
    kind: models.Kind,
    entity_id: EntityId,
    name: summaries.ListName,
    order: summaries.Order = "citations",
    page: PageNumber = 1,
) -> models.Page[models.Summary]:
    """An entity's `papers`, or a paper's `references`, `citations`, other `versions` or `notices` of errors."""
    return summaries.list_papers(graph.index, summaries.find_entity(graph.index, entity_id, kind), name, order, page)
