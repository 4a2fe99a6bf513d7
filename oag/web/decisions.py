"""Turn what a curator submits, in a form or as JSON, into a recorded decision."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from oag.curation import actions
from oag.curation.decisions import Conflict, Decision
from oag.errors import InputError
from oag.graph.schema.tables import MAX_ID
from oag.labelling.batches import MAX_NAME_LENGTH
from oag.web.errors import NotFound
from oag.web.models import Entity
from oag.web.queries.review import open_cases, smaller_side
from oag.web.queries.summaries import current_entity
from oag.web.site import ServedSnapshot, Site

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]  # A form has no null.
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1_000)]


class Signed(BaseModel):
    """Who does something, and why."""

    who: Name
    why: Reason


class OnSnapshot(BaseModel):
    """A request that rests on what a snapshot showed."""

    snapshot: str | None = Field(None, description="The snapshot's name. The request fails if another is served now.")

    def check_snapshot(self, graph: ServedSnapshot) -> None:
        """Raise `Conflict` if another snapshot has replaced that one."""
        if self.snapshot not in (None, graph.snapshot.name):
            raise Conflict(f"the graph has changed to snapshot {graph.snapshot.name}: load the page again, and check")


class DecisionRequest(Signed, OnSnapshot):
    """A decision about one entity."""

    action: Literal["merge", "keep_apart", "split", "move", "set", "take_down"]
    entity_id: Id = Field(description="The entity. For `move`, the person who has the paper now.")
    other_id: OptionalId = Field(None, description="The second entity. For `move`, null means a new person.")
    paper_id: Id | None = Field(None, description="For `move`, the paper.")
    members: list[str] = Field([], description="For `split`, the members that become a new entity.")
    column: str = Field("", description="For `set`, the column.")
    value: str = Field("", description="For `set`, the new value. An empty one clears the column.")


class ReviewAnswer(OnSnapshot):
    """A curator's answer to a case of the review queue."""

    who: Name
    answer: Literal["same", "different"]


def decide(site: Site, graph: ServedSnapshot, request: DecisionRequest) -> Decision:
    """Check a decision against the snapshot that the curator saw, and record it."""
    request.check_snapshot(graph)
    entity, snapshot = _unmoved_entity(graph, request.entity_id), graph.snapshot
    other_id = request.other_id and _unmoved_entity(graph, request.other_id).id
    if request.action in ("merge", "keep_apart"):
        if other_id is None:
            raise InputError("choose the second entity")
        propose = actions.merge if request.action == "merge" else actions.keep_apart
        proposal = propose(snapshot, entity.kind, entity.id, other_id)
    elif request.action == "split":
        proposal = actions.split(snapshot, entity.kind, entity.id, request.members)
    elif request.action == "move":
        if request.paper_id is None:
            raise InputError("choose the paper to move")
        proposal = actions.move_paper(snapshot, request.paper_id, entity.id, other_id)
    elif request.action == "set":
        proposal = actions.set_value(snapshot, entity.kind, entity.id, request.column, request.value)
    else:
        proposal = actions.take_down(snapshot, entity.kind, entity.id)
    return site.decisions.record(proposal, request.who, request.why)


def _unmoved_entity(graph: ServedSnapshot, entity_id: int) -> Entity:
    """Return the entity with exactly this id. One that replaced it may be more than the curator means."""
    if (entity := current_entity(graph.index, entity_id)).id != entity_id:
        raise Conflict(f"{entity_id} is now part of {entity.kind} {entity.id}: check that, and give its id")
    return entity


def settle(site: Site, graph: ServedSnapshot, key: str, reply: ReviewAnswer) -> Decision:
    """Record the decision that follows from the answer to a case of the review queue."""
    reply.check_snapshot(graph)
    cases = {case.key: case for case in open_cases(graph.index, site.decisions.decisions(graph.snapshot))}
    if not (case := cases.get(key)):
        raise NotFound("that case is no longer in the queue: another curator may have settled it")
    subject, is_same = (graph.snapshot, case.kind, case.first_id), reply.answer == "same"
    if case.second_id:
        proposal = (actions.merge if is_same else actions.keep_apart)(*subject, case.second_id)
    elif is_same:
        proposal = actions.judge_link(*subject, str(case.left_member), str(case.right_member), True)
    else:
        proposal = actions.split(*subject, smaller_side(graph.index, case))
    return site.decisions.record(proposal, reply.who, f"Review queue: {case.reason}")


def decisions_about(site: Site, graph: ServedSnapshot, entity_id: int) -> list[Decision]:
    """Return the decisions that name an entity, newest first."""
    return [decision for decision in site.decisions.decisions(graph.snapshot) if entity_id in decision.entity_ids]
