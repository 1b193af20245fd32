"""The local process pool, for a service with no broker.

A wake-up is a byte in a pipe that all the processes read. Unlike the standard library's pools, that needs no lock
which a killed process could take with it.
"""

import logging
import os
import signal
import threading
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

import psutil

from separatrix_worker.keeper import Keeper, worker_name
from separatrix_worker.nursery import Nursery
from separatrix_worker.process import start_logging
from separatrix_worker.record import Record
from separatrix_worker.settings import Settings

log = logging.getLogger(__name__)

RESTART_SECONDS = 0.1
WATCH_SECONDS = 1.0
"""A child's connection closes as it dies, unless a plug-in's own fork holds it open."""
_WAKE = b"."


def _wake(pipe: int, limit: int, count: int) -> None:
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(pipe, _WAKE * min(count, limit))


class Pool:
    """Keeps `concurrency` processes working on the record."""

    def __init__(self, settings: Settings, nursery: Nursery) -> None:
        self._settings = settings
        self._nursery = nursery
        self._name = worker_name()
        self._listen, self._ring = os.pipe()
        os.set_blocking(self._ring, False)
        self.record = Record(settings, wake=partial(_wake, self._ring, settings.concurrency))
        self._children: dict[int, psutil.Process] = {}
        self._keeper = Keeper(self.record, settings, name=self._name, children=lambda: list(self._children))
        self._stopping = threading.Event()
        self._slots = [threading.Thread(target=self._fill_slot, daemon=True) for _ in range(settings.concurrency)]

    def start(self) -> None:
        self._keeper.start()
        for slot in self._slots:
            slot.start()

    def stop(self) -> None:
        """Let the processes finish the units in hand, for up to `drain_seconds`."""
        self._stopping.set()
        self._keeper.drain()
        for slot in self._slots:
            while slot.is_alive():
                for child in list(self._children.values()):
                    with suppress(psutil.NoSuchProcess):
                        child.terminate()
                slot.join(RESTART_SECONDS)
        self._keeper.stop()
        self.record.wake = lambda count: None
        os.close(self._listen)
        os.close(self._ring)

    def _fill_slot(self) -> None:
        while not self._stopping.is_set():
            with suppress(ChildProcessError):
                child, line = self._nursery.fork(partial(_work, self._settings, self._name), self._listen, self._ring)
                self._children[child.pid] = child
                with line:
                    while not line.poll(WATCH_SECONDS) and child.is_running():
                        pass
                del self._children[child.pid]
            self._stopping.wait(RESTART_SECONDS)


def _work(settings: Settings, name: str, _: Connection, listen: int, ring: int) -> None:
    from separatrix_worker.tasks import Worker

    start_logging(settings)
    worker = Worker(Record(settings, wake=partial(_wake, ring, settings.concurrency)), name=name)
    log.info("This process is ready")
    while True:
        signal.signal(signal.SIGTERM, lambda *_: worker.drain())
        worker.work()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if worker.draining:
            return
        os.read(listen, len(_WAKE))
