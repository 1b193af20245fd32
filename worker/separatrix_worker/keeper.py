"""The thread that keeps a worker's lease, watches its processes and reconciles the queue.

It runs in the parent of the processes that compute, so native code that holds their GIL for an hour cannot starve
the heartbeat, and can still be stopped.
"""

import logging
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil
from sqlalchemy import delete, insert, select, update

from separatrix_worker import queue
from separatrix_worker.database import Now
from separatrix_worker.errors import Unavailable
from separatrix_worker.record import Record
from separatrix_worker.schema import units, workers
from separatrix_worker.settings import Settings

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
CANCEL_SECONDS = 1.0
"""How long a process may go on with a cancelled study before it is killed. A new one starts with cold caches."""
BEATS_PER_LEASE = 5
LOST = (
    "The process that ran this study died. If that repeats, look in the worker's log for a crashing plug-in, "
    "or give the worker more memory."
)


def worker_name() -> str:
    """A name that is new at each start, since a restarted container has its old host name and process ids."""
    return f"{secrets.token_hex(4)}@{socket.gethostname()}"


class Reconciler:
    """Takes work back from workers whose lease has run out, and makes up for lost messages. Any number may run."""

    def __init__(self, record: Record, settings: Settings) -> None:
        self._record = record
        self._settings = settings
        self._contact: float | None = time.monotonic()
        """Since when the database has answered."""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self.tick()
            except Unavailable as error:
                if self._contact is not None:
                    log.warning("%s Work resumes when it is back. (%s)", error, error.__cause__)
                self._contact = None
            except Exception:
                log.exception("The keeper goes on after an error")
            self._stopping.wait(TICK_SECONDS)

    def tick(self) -> None:
        database = self._record.database
        with database.read() as connection:
            expired = connection.scalars(select(workers.c.name).where(workers.c.expires <= Now())).all()
            lost = queue.held(connection, units.c.worker.not_in(select(workers.c.name)))
            load = queue.load(connection)
        if self._contact is None:
            log.info("The database is back")
            self._contact = time.monotonic()
        # After the database's own absence, every worker gets the time to renew its lease.
        if expired and time.monotonic() - self._contact > self._settings.lease_seconds / 2:
            log.warning("The lease of %s ran out", ", ".join(expired))
            with database.write(alone=True) as connection:
                connection.execute(delete(workers).where(workers.c.expires <= Now()))
                lost = queue.held(connection, units.c.worker.not_in(select(workers.c.name)))
        for unit, _, _ in lost:
            self._lose(unit)
        self._ring(min(load.waiting, load.idle))

    def _ring(self, count: int) -> None:
        self._record.wake(count)

    def _lose(self, unit: queue.Unit) -> None:
        with self._record.database.write() as connection:
            queue.retry(connection, unit, LOST, attempts=self._settings.max_attempts)


class Keeper(Reconciler):
    """A reconciler that also answers for one worker, whose processes `children` lists."""

    def __init__(
        self, record: Record, settings: Settings, *, name: str, children: Callable[[], Collection[int]]
    ) -> None:
        super().__init__(record, settings)
        self._name = name
        self._children = children
        self._next_beat = 0.0
        self._deadline: float | None = None
        self._frozen: dict[int, float] = {}

    def start(self) -> None:
        self._beat()
        super().start()

    def drain(self) -> None:
        """Take no more work, and give work in hand until a deadline. A signal handler may call this."""
        self._deadline = self._deadline or time.monotonic() + self._settings.drain_seconds
        self._next_beat = 0.0

    def stop(self) -> None:
        """Once the processes have ended, hand back what they held and give up the lease."""
        super().stop()
        with suppress(Unavailable):
            for unit, _, _ in self._in_hand():
                with self._record.database.write() as connection:
                    queue.give_back(connection, unit)
            with self._record.database.write() as connection:
                connection.execute(delete(workers).where(workers.c.name == self._name))
            log.info("Worker %s has stopped", self._name)

    def tick(self) -> None:
        # This needs no database: a frozen process may be holding its lock.
        self._kill_overdue()
        if time.monotonic() >= self._next_beat:
            self._beat()
        for unit, pid, revoked in self._in_hand():
            if _status(pid) is None:
                if self._deadline is None:
                    self._lose(unit)
            elif revoked > CANCEL_SECONDS:
                _kill(pid, f"study={unit.study} has ended")
        super().tick()

    def _ring(self, count: int) -> None:
        """Every worker rings, so none does for more processes than it has."""
        super()._ring(min(count, self._settings.concurrency))

    def _in_hand(self) -> list[queue.Held]:
        with self._record.database.read() as connection:
            return queue.held(connection, units.c.worker == self._name)

    def _beat(self) -> None:
        lease, draining = self._settings.lease_seconds, self._deadline is not None
        values = {"slots": 0 if draining else self._settings.concurrency, "expires": Now() + lease}
        with self._record.database.write() as connection:
            if not connection.execute(update(workers).where(workers.c.name == self._name).values(values)).rowcount:
                connection.execute(insert(workers).values(name=self._name, **values))
        if draining == (self._deadline is not None):
            self._next_beat = time.monotonic() + lease / BEATS_PER_LEASE

    def _kill_overdue(self) -> None:
        now, children = time.monotonic(), self._children()
        self._frozen = {pid: self._frozen.get(pid, now) for pid in children if _status(pid) == psutil.STATUS_STOPPED}
        for pid in children:
            if self._deadline is not None and now > self._deadline:
                _kill(pid, "the time to drain is over")
            elif now - self._frozen.get(pid, now) > self._settings.lease_seconds:
                _kill(pid, "it is frozen")


def _status(pid: int) -> str | None:
    """The status of a child of this process or of its nursery; None once it has died."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        ours = (parent := process.ppid()) == os.getpid() or psutil.Process(parent).ppid() == os.getpid()
        if ours and (status := process.status()) != psutil.STATUS_ZOMBIE:
            return status
    return None


def _kill(pid: int, reason: str) -> None:
    if _status(pid):
        log.info("Ending process %d: %s", pid, reason)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
