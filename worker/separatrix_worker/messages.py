"""Calls and their answers between a service's processes, as JSON with bytes alongside, and never as pickles.

Beyond JSON's own values, a message holds bytes, times, and this project's models, dataclasses and exceptions.
"""

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import partial
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

OWN_PACKAGES = ("separatrix_core.", "separatrix_worker.", "separatrix_service.")
_KIND = "$kind"


def is_own(value: object) -> bool:
    """Whether the value's class is one of this project's."""
    return type(value).__module__.startswith(OWN_PACKAGES)


def send(connection: Connection, message: object) -> None:
    attachments: list[bytes] = []

    def plain(value: Any) -> dict[str, Any]:
        if isinstance(value, bytes):
            attachments.append(value)
            return {_KIND: "bytes"}
        if isinstance(value, datetime):
            return {_KIND: "datetime", "content": value.isoformat()}
        content: object
        if is_own(value) and isinstance(value, BaseModel):
            # As text, so that no name that a user chose can pass for a tag.
            content = value.model_dump_json(by_alias=True, context={"secrets": True})
        elif is_own(value) and isinstance(value, Exception):
            content = value.args
        elif is_own(value) and is_dataclass(value):
            content = {field.name: getattr(value, field.name) for field in fields(value)}
        else:
            raise TypeError(f"a message cannot hold {type(value)}")
        return {_KIND: _name(type(value)), "content": content}

    for frame in [json.dumps(message, default=plain).encode(), *attachments]:
        connection.send_bytes(frame)


def receive(connection: Connection) -> Any:
    def rebuilt(value: dict[str, Any]) -> Any:
        match value.get(_KIND):
            case None:
                return value
            case "bytes":
                return connection.recv_bytes()
            case "datetime":
                return datetime.fromisoformat(value["content"])
            case name if not name.startswith(OWN_PACKAGES):
                raise TypeError(f"a message cannot hold {name}")
        kind, content = resolve_name(value[_KIND]), value["content"]
        if issubclass(kind, BaseModel):
            return kind.model_validate_json(content)
        return kind(*content) if issubclass(kind, Exception) else kind(**content)

    return json.loads(connection.recv_bytes(), object_hook=rebuilt)


def send_call(child: Connection, work: Callable[..., Any]) -> None:
    """Ask one's own child to call a module's function, or a `partial` of one."""
    call = partial(work)
    send(child, [_name(call.func), call.args, call.keywords])


def receive_call(parent: Connection) -> Callable[..., Any]:
    name, arguments, keywords = receive(parent)
    return partial(resolve_name(name), *arguments, **keywords)


def _name(named: Any) -> str:
    return f"{named.__module__}:{named.__qualname__}"
