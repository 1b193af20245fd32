"""Run the application under Uvicorn."""

import logging
import os
import secrets
import socket
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI
from pydantic import SecretStr

from separatrix_service.app import create_app
from separatrix_service.guard import is_loopback
from separatrix_worker.errors import NewerSchema, Unavailable
from separatrix_worker.nursery import Nursery
from separatrix_worker.settings import Settings

log = logging.getLogger(__name__)

KEY_FILE = "api-key"
GRACE_SECONDS = 10
"""How long requests in hand may go on after SIGTERM."""
KEEP_ALIVE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, so that it is never closed as they reuse it."""


def listen(settings: Settings, nursery: Nursery, *, host: str, port: int, work: bool) -> None:
    """Off loopback, a missing API key is made and kept in the data directory."""
    log.setLevel(logging.INFO)
    if not settings.api_key and not is_loopback(host):
        path = settings.data_dir.expanduser() / KEY_FILE
        settings = settings.model_copy(update={"api_key": _kept_key(path)})
        log.info("Requests need the API key in %s, sent as 'Authorization: Bearer KEY'.", path)
    server = _Server(create_app(settings, nursery, work=work), host=host, port=port)
    try:
        # Binding first reports a port in use before any work is taken.
        server.run([server.config.bind_socket()])
    except (NewerSchema, Unavailable) as error:
        raise SystemExit(f"{error} {error.__cause__ or ''}".strip()) from None


class _Server(uvicorn.Server):
    """Enters the application's lifespan itself, so that a failure to start is an exception and not a traceback."""

    def __init__(self, app: FastAPI, *, host: str, port: int) -> None:
        config = uvicorn.Config(
            app,
            host=host,
            port=port,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._app, self._running = app, AsyncExitStack()
        app.state.stopping = lambda: self.should_exit

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        async with self._running:
            await super().serve(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._running.enter_async_context(self._app.router.lifespan_context(self._app))
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again once it has stopped listening, before the workers have drained."""
        self.force_exit, self.should_exit = self.should_exit, True


def _kept_key(path: Path) -> SecretStr:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a+", opener=partial(os.open, mode=0o600)) as file:
        file.seek(0)
        if not (key := file.read().strip()):
            file.write(f"{(key := secrets.token_urlsafe(32))}\n")
    return SecretStr(key)
