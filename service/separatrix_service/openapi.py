"""What the OpenAPI document says beyond what FastAPI infers."""

from collections.abc import Mapping
from typing import Any

from fastapi.openapi.models import Example
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from separatrix_service.problems import MEDIA_TYPE, Problem

Content = Mapping[str, type[BaseModel] | None]
"""By media type: a schema, or None for a file."""

_REFERENCE = "#/components/schemas/{model}"
_referenced: dict[type[BaseModel], None] = {}

STUDY_EXAMPLES: dict[str, Example] = {
    "paper": {
        "summary": "The paper's study",
        "value": {"system": "chesnavich", "energy": 2.0, "surfaces": [3, 4, 5, 6], "budget": 500},
    },
    "formula": {
        "summary": "Your own Hamiltonian",
        "value": {
            "system": {
                "hamiltonian": "(p_x^2 + p_y^2)/2 + x^2/2 + 1.21*y^2/2 - c*x*y^2",
                "coordinates": ["x", "y"],
                "momenta": ["p_x", "p_y"],
                "parameters": {"c": 0.11},
            },
            "energy": 17.0,
            "surfaces": [{"coordinate": "y", "value": 0}],
            "exits": {"top": "y > 10", "bottom": "y < -10"},
            "max_time": 50,
        },
    },
}

_ERRORS = {
    "4XX": "The request is refused; `detail` says what to change. 429 comes with `Retry-After`.",
    "503": "The database is away. Try again after `Retry-After` seconds.",
}
_ERROR_EXAMPLE = {
    "type": "about:blank",
    "title": "Unprocessable Entity",
    "status": 422,
    "detail": "budget: got 0, but it should be greater than or equal to 1",
    "errors": [{"field": "budget", "message": "got 0, but it should be greater than or equal to 1"}],
}


def answers(content: Content) -> dict[int | str, dict[str, Any]]:
    """`responses` for a route that makes its own `Response`."""
    return {200: {"content": _content(content)}}


def takes(content: Content) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body."""
    return {"requestBody": {"required": True, "content": _content(content)}}


def _content(content: Content) -> dict[str, Any]:
    _referenced.update(dict.fromkeys(filter(None, content.values())))
    return {
        media_type: {
            "schema": {"$ref": _REFERENCE.format(model=model.__name__)}
            if model
            else {"type": "string", "contentMediaType": media_type}
        }
        for media_type, model in content.items()
    }


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Put the real errors in place of FastAPI's, and add the API key and the schemas that routes refer to."""
    problem = _content({MEDIA_TYPE: Problem})
    problem[MEDIA_TYPE]["example"] = _ERROR_EXAMPLE
    components = document["components"]
    components["responses"] = {status: {"description": text, "content": problem} for status, text in _ERRORS.items()}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    _, extra = models_json_schema([(model, "validation") for model in _referenced], ref_template=_REFERENCE)
    schemas = extra["$defs"] | components["schemas"]
    components["schemas"] = {
        name: _plain_pairs(schemas[name]) for name in sorted(schemas) if "ValidationError" not in name
    }
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": "Off loopback only."}}
    document["security"] = [{}, {"key": []}]
    return document


def _plain_pairs(schema: Any) -> Any:
    """Write a tuple of like items as an array of fixed length. Many OpenAPI tools stumble on `prefixItems`."""
    if isinstance(schema, list):
        return list(map(_plain_pairs, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _plain_pairs(value) for key, value in schema.items()}
    if (items := plain.get("prefixItems")) and items.count(items[0]) == len(items):
        plain["items"] = plain.pop("prefixItems")[0]
    return plain
