"""What a child process does first, so that no request waits for it."""

import gc
from dataclasses import dataclass
from importlib import import_module

from separatrix_core.request import StudyRequest
from separatrix_worker.record import Record
from separatrix_worker.settings import Settings


@dataclass(init=False)
class _Process:
    record: Record
    threads: int


process = _Process()
"""What this child process knows of its service."""


def for_dynamics(settings: Settings) -> None:
    from separatrix_core.dynamics.resolve import resolve

    resolve(StudyRequest(energy=2))
    _connect(settings)


def for_results(settings: Settings) -> None:
    for module in ("separatrix_core.boundaries", "separatrix_core.figure", "separatrix_service.work.exports"):
        import_module(module)
    _connect(settings)


def _connect(settings: Settings) -> None:
    process.record, process.threads = Record(settings), settings.concurrency
    gc.freeze()
