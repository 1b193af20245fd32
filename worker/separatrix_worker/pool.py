"""The local process pool, for a service with no broker.

A wake-up is a byte in a pipe that all the processes read. Unlike the standard library's pools, that needs no lock
which a killed process could take with it, and the caller's main module is not imported again.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

from celery.platforms import set_pdeathsig
from pydantic import SecretStr

from separatrix_worker.keeper import Keeper, worker_name
from separatrix_worker.process import ONE_THREAD, start_logging
from separatrix_worker.record import Record
from separatrix_worker.settings import Settings

RESTART_SECONDS = 0.1
_WAKE = b"."


def _wake(pipe: int, limit: int, count: int) -> None:
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(pipe, _WAKE * min(count, limit))


class Pool:
    """Keeps `concurrency` processes working on the record."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._name = worker_name()
        self._listen, self._ring = os.pipe()
        os.set_blocking(self._ring, False)
        self.record = Record(settings, wake=partial(_wake, self._ring, settings.concurrency))
        self._children: dict[int, subprocess.Popen[bytes]] = {}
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
                    child.terminate()
                slot.join(RESTART_SECONDS)
        self._keeper.stop()
        self.record.wake = lambda count: None
        os.close(self._listen)
        os.close(self._ring)

    def _fill_slot(self) -> None:
        pipes = (self._listen, self._ring)
        brief = {"name": self._name, "pipes": pipes, "settings": self._settings.model_dump(exclude={"api_key"})}
        line = json.dumps(brief, default=lambda v: v.get_secret_value() if isinstance(v, SecretStr) else str(v))
        while not self._stopping.is_set():
            # A session of its own keeps Ctrl-C from the child; -P keeps the working directory off its path.
            with (
                suppress(OSError),
                subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=sys.__stderr__,
                    pass_fds=pipes,
                    env=os.environ | ONE_THREAD,
                    start_new_session=True,
                ) as child,
            ):
                self._children[child.pid] = child
                try:
                    assert child.stdin
                    os.write(child.stdin.fileno(), f"{line}\n".encode())
                    child.wait()
                finally:
                    del self._children[child.pid]
            time.sleep(RESTART_SECONDS)


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _child() -> None:
    # On Linux the kernel ends this process with its parent. Elsewhere the thread does, once it gets the GIL.
    set_pdeathsig("SIGKILL")
    brief = json.loads(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    settings = Settings(**brief["settings"])
    start_logging(settings)
    listen, ring = brief["pipes"]

    from separatrix_worker.tasks import Worker, warm_up

    warm_up()
    worker = Worker(Record(settings, wake=partial(_wake, ring, settings.concurrency)), name=brief["name"])
    while True:
        signal.signal(signal.SIGTERM, lambda *_: worker.drain())
        worker.work()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if worker.draining:
            return
        os.read(listen, len(_WAKE))


if __name__ == "__main__":
    _child()
