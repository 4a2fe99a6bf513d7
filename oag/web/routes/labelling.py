"""The pages on which people draw batches of items, label them, and export the labels."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import BaseModel, Field, Json

from oag.errors import InputError
from oag.labelling.batches import Batch
from oag.labelling.strategies import STRATEGIES
from oag.web.decisions import Name
from oag.web.errors import NotFound
from oag.web.rendering import remember_name, render, visitor_name
from oag.web.routes.parameters import CurrentGraph, CurrentSite
from oag.web.site import ServedSnapshot, Site

router = APIRouter()


class BatchRequest(BaseModel):
    """A request to draw a batch of items from the snapshot."""

    who: Name
    strategy: str = Field(description=f"One of {', '.join(STRATEGIES)}.")
    size: int = 100
    seed: int | None = None
    texts: str = Field("", description="For biographies, the texts, separated by empty lines.")


class AnswerForm(BaseModel):
    """A labeller's answer as a page submits it: the chosen options, or the spans as JSON."""

    who: Name
    answer: list[str] = []
    spans: Json[Any] = None


def draw_batch(site: Site, graph: ServedSnapshot, request: BatchRequest) -> Batch:
    """Draw a batch from the snapshot that is being served."""
    return site.labels.create(graph.snapshot, request.strategy, request.size, request.who, request.seed, request.texts)


def find_batch(site: Site, batch_id: str) -> Batch:
    """Return a batch, or raise `NotFound`."""
    try:
        return site.labels.batch(batch_id)
    except InputError as error:
        raise NotFound(str(error)) from None


@router.get("/label")
def batches(request: Request, site: CurrentSite, strategy: str = "") -> Response:
    listed = []
    for batch in site.labels.batches():
        progress = None
        with suppress(InputError):  # The batch's own page says what is wrong with it.
            progress = site.labels.progress(batch.id)
        listed.append((batch, progress))
    return render(request, "batches", batches=listed, strategies=STRATEGIES, chosen=STRATEGIES.get(strategy))


@router.post("/label")
def create(site: CurrentSite, graph: CurrentGraph, form: Annotated[BatchRequest, Form()]) -> Response:
    return remember_name(RedirectResponse(f"/label/{draw_batch(site, graph, form).id}", 303), form.who)


@router.get("/label/{batch_id}")
def batch_page(request: Request, site: CurrentSite, batch_id: str) -> Response:
    batch = find_batch(site, batch_id)
    return render(
        request, "batch", batch=batch, strategy=STRATEGIES[batch.strategy], progress=site.labels.progress(batch_id)
    )


@router.post("/label/{batch_id}/start")
def start(site: CurrentSite, batch_id: str, who: Annotated[Name, Form()]) -> Response:
    return remember_name(_next_item(site, find_batch(site, batch_id).id, who), who)


@router.get("/label/{batch_id}/items/{key}")
def item(request: Request, site: CurrentSite, batch_id: str, key: str) -> Response:
    batch, keys = find_batch(site, batch_id), [question.key for question in site.labels.questions(batch_id)]
    if key not in keys:
        raise NotFound("this batch has no such item")
    if not (who := visitor_name(request)):
        return RedirectResponse(f"/label/{batch.id}", 303)
    place, answers = keys.index(key), site.labels.answers(batch_id, who)
    return render(
        request, "item", batch=batch, strategy=STRATEGIES[batch.strategy], keys=keys, place=place,
        question=site.labels.questions(batch_id)[place], given=answers.get(key), n_done=len(answers.keys() & keys),
    )  # fmt: skip


@router.post("/label/{batch_id}/items/{key}")
def answer(site: CurrentSite, batch_id: str, key: str, reply: Annotated[AnswerForm, Form()]) -> Response:
    forms = {question.key: question.form for question in site.labels.questions(find_batch(site, batch_id).id)}
    values = {"one": "".join(reply.answer), "many": reply.answer, "spans": reply.spans}
    site.labels.answer(batch_id, key, reply.who, values.get(forms.get(key, "")))
    return _next_item(site, batch_id, reply.who, after=key)


@router.post("/label/{batch_id}/export")
def export(site: CurrentSite, batch_id: str) -> Response:
    site.labels.export(find_batch(site, batch_id).id)
    return RedirectResponse(f"/label/{batch_id}", 303)


def _next_item(site: Site, batch_id: str, who: str, after: str | None = None) -> Response:
    """Go to the next item that the person has not labelled, or to the batch's page if there is none."""
    keys, answers = [question.key for question in site.labels.questions(batch_id)], site.labels.answers(batch_id, who)
    first = keys.index(after) if after in keys else 0
    key = next((key for key in keys[first:] + keys[:first] if key not in answers), None)
    return RedirectResponse(f"/label/{batch_id}" + ("" if key is None else f"/items/{key}"), 303)
