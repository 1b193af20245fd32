"""A study's life: submit, watch, list, extend, cancel and delete."""

import asyncio
from collections.abc import AsyncIterable
from contextlib import suppress
from functools import partial
from typing import Annotated

import orjson
from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse

from separatrix_core.request import StudyRequest
from separatrix_service.context import Context, Cursor, IdempotencyKey, Limit, Service, StudyRow, fingerprint
from separatrix_service.errors import explained
from separatrix_service.openapi import STUDY_EXAMPLES
from separatrix_service.schemas import Extension, Page, Study, as_study
from separatrix_service.work import physics
from separatrix_worker.errors import NotFound, Unavailable
from separatrix_worker.rows import UNFINISHED, Status

EVENT_SECONDS = 0.1

router = APIRouter(prefix="/v1/studies", tags=["studies"])


@router.post("", status_code=202)
async def submit_study(
    service: Service,
    request: Annotated[StudyRequest, Body(openapi_examples=STUDY_EXAMPLES)],
    response: Response,
    key: IdempotencyKey = None,
) -> Study:
    """Check a study and queue it. `Location` is where to poll."""
    resolved = await service.dynamics.run(partial(physics.resolve, request))

    def submit() -> Study:
        row = service.record.submit(resolved, idempotency_key=key, fingerprint=fingerprint(request))
        return Study.of(row, stalled=service.stalled(row))

    study = await asyncio.to_thread(submit)
    response.headers["Location"] = f"{router.prefix}/{study.id}"
    return study


@router.get("", response_model=Page[Study])
def list_studies(service: Service, limit: Limit = 50, cursor: Cursor = None, status: Status | None = None) -> Response:
    """Studies, newest first."""
    page = service.record.studies(limit=limit, cursor=cursor, status=status)
    stalled = service.stalled(*page.items)
    items = [orjson.Fragment(Study.json_of(row, stalled=stalled)) for row in page.items]
    return Response(orjson.dumps({"items": items, "next": page.next}), media_type="application/json")


@router.get("/{id}", response_model=Study)
def get_study(service: Service, id: str) -> Response:
    """Where a study stands, and what it has found so far."""
    row = service.record.get(id)
    return Response(Study.json_of(row, stalled=service.stalled(row)), media_type="application/json")


@router.get("/{id}/events", response_class=EventSourceResponse)
async def watch_study(service: Service, row: StudyRow, request: Request) -> AsyncIterable[Study]:
    """The study now and after each change, as server-sent events. The stream ends when the study does."""
    last = None
    while not request.app.state.stopping():
        try:
            with suppress(Unavailable):
                if (study := await run_in_threadpool(_read, service, row.id)) != last:
                    yield (last := study)
        except NotFound:
            return
        if last and last.status not in UNFINISHED:
            return
        await asyncio.sleep(EVENT_SECONDS)


@router.post("/{id}/extend", status_code=202)
async def extend_study(service: Service, row: StudyRow, extension: Extension, response: Response) -> Study:
    """Carry a study that has succeeded on to a larger budget, keeping its samples. Repeating this is harmless."""
    changes = extension.model_dump(exclude_unset=row.summary.stopped_by != "target_error")
    with explained():
        request = as_study(row.request, **changes)
    resolved = await service.dynamics.run(partial(physics.resolve, request))
    response.headers["Location"] = f"{router.prefix}/{row.id}"
    return Study.of(await asyncio.to_thread(service.record.extend, row.id, resolved))


@router.post("/{id}/cancel")
async def cancel_study(service: Service, id: str) -> Study:
    """Stop a study and keep what it has learned. A finished study stays as it is."""
    return Study.of(await asyncio.to_thread(service.record.cancel, id))


@router.delete("/{id}", status_code=204)
async def delete_study(service: Service, id: str) -> None:
    """Stop a study and remove all of it."""
    await asyncio.to_thread(service.record.delete, id)


def _read(service: Context, id: str) -> Study:
    row = service.record.get(id)
    return Study.of(row, stalled=service.stalled(row))
