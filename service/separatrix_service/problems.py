"""Every error as RFC 9457 problem details."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from separatrix_core.errors import InputError
from separatrix_service.errors import Fault, Refusal, invalid, quote, unsupported
from separatrix_service.limits import RETRY_SECONDS
from separatrix_worker.errors import Conflict, NotFound, QueueFull, Unavailable

MEDIA_TYPE = "application/problem+json"

_RECORD_ERRORS: dict[type[Exception], tuple[int, str]] = {
    NotFound: (404, "id"),
    Conflict: (409, "request"),
    QueueFull: (429, "queue"),
    Unavailable: (503, "database"),
}


class Problem(BaseModel, use_attribute_docstrings=True):
    """Why a request was not served (RFC 9457)."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The field, the value and the remedy."""
    errors: list[Fault]
    """The same, a field at a time."""


def problem(refusal: Refusal) -> Response:
    status, headers = refusal.status, {}
    if status in (429, 503):
        headers["Retry-After"] = str(RETRY_SECONDS)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=str(refusal), errors=refusal.faults)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    for kind in (
        Refusal,
        InputError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        *_RECORD_ERRORS,
        Exception,
    ):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    response = problem(_refusal(request, error))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _refusal(request: Request, error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case ClientDisconnect():
            return Refusal(408, "request", "its client went away")
        case InputError():
            return Refusal(422, error.field, error.message)
        case RequestValidationError(body=bytes()):
            return unsupported(request.headers.get("content-type"), ["application/json"])
        case RequestValidationError():
            return invalid([_within_request(each) for each in error.errors()])
        case HTTPException(status_code=404):
            return Refusal(404, "path", f"there is no {quote(request.url.path)}; /openapi.json lists the routes")
        case HTTPException(status_code=405):
            return Refusal(405, "method", f"{quote(request.url.path)} takes no {request.method}; see /openapi.json")
        case HTTPException(status_code=400):
            return Refusal(422, "body", f"this cannot be read ({error.__cause__!s:.100}); send plain JSON in UTF-8")
        case HTTPException():
            return Refusal(error.status_code, "request", error.detail)
    if type(error) not in _RECORD_ERRORS:
        error.add_note(f"While answering {request.method} {request.url.path!r}")
        return Refusal(500, "service", "it met an error of its own, which its log describes; please report it")
    status, field = _RECORD_ERRORS[type(error)]
    message = f"{error} Try again shortly." if status == 503 else str(error)
    if message.startswith("Idempotency-Key: "):
        field, message = message.split(": ", 1)
    return Refusal(status, field, message)


def _within_request(error: dict[str, Any]) -> dict[str, Any]:
    """FastAPI starts a location with `body`, `query` or the like, and puts a syntax error's place there too."""
    if error["type"] == "json_invalid":
        return error | {"loc": (), "ctx": {"error": f"{error['ctx']['error']}, at character {error['loc'][1]}"}}
    return error | {"loc": error["loc"][1:]}
