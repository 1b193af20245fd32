"""Units of work in the record: how they are added, claimed, given back and withdrawn.

Whatever changes a study or ends one of its units first locks the study's row. A claim locks only the unit, and waits
for nothing. So transactions cannot deadlock, and a unit's result is stored at most once.
"""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, insert, select, update

from separatrix_worker.database import Now
from separatrix_worker.rows import Load, Status
from separatrix_worker.schema import results, studies, units, workers

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4.0
"""Seconds before a unit that failed is tried again. The pause doubles each time."""

_ALIVE = (workers.c.expires > Now(), workers.c.slots > 0)
_WAITING = (units.c.worker.is_(None), units.c.available <= Now())

WORKERS_ALIVE = select(func.count()).where(*_ALIVE)
_LOAD = select(
    WORKERS_ALIVE.scalar_subquery().label("workers"),
    select(func.coalesce(func.sum(workers.c.slots), 0)).where(*_ALIVE).scalar_subquery().label("slots"),
    select(func.count()).where(*_WAITING).scalar_subquery().label("waiting"),
    select(func.count(units.c.worker)).scalar_subquery().label("running"),
)

_TAKES_WORK = select(workers.c.name).where(workers.c.name == bindparam("me"), *_ALIVE).exists()
_NEXT = (
    select(units.c.id)
    .join(studies, studies.c.id == units.c.study)
    .where(*_WAITING, _TAKES_WORK)
    .order_by(studies.c.turn, units.c.id)
    .limit(1)
    .with_for_update(of=units, skip_locked=True)
    .correlate(None)
)
_CLAIM = (
    update(units)
    .where(units.c.id == _NEXT.scalar_subquery())
    .values(worker=bindparam("me"), pid=bindparam("process"), attempt=units.c.attempt + 1)
    .returning(units.c.id, units.c.attempt, units.c.study, units.c.kind, units.c.position)
)
_LOCK_STUDY = (
    select(studies.c.turn, studies.c.costs, Now().label("now"))
    .where(studies.c.id == bindparam("study"))
    .with_for_update()
)
_HELD = select(units.c.failures, units.c.revoked).where(
    units.c.id == bindparam("id"), units.c.attempt == bindparam("attempt"), units.c.worker.is_not(None)
)


@dataclass(frozen=True)
class Unit:
    """One attempt at one unit of work."""

    id: int
    attempt: int
    study: str
    kind: str | None
    """The kind of a batch's jobs; None for the coordinator."""
    position: int
    """A batch's place in its round."""


class Held(NamedTuple):
    unit: Unit
    pid: int
    revoked: float
    """Seconds since the unit was withdrawn; 0 if it was not."""


def load(connection: Connection) -> Load:
    return Load(**connection.execute(_LOAD).one()._asdict())


def add_coordinator(connection: Connection, study: str) -> None:
    connection.execute(insert(units), {"study": study})


def claim(connection: Connection, worker: str, pid: int) -> Unit | None:
    """Take the first unit of the study whose turn it is. A worker that drains, or has no lease, gets none."""
    row = connection.execute(_CLAIM, {"me": worker, "process": pid}).first()
    return Unit(*row) if row else None


def held(connection: Connection, *conditions: ColumnElement[bool]) -> list[Held]:
    """Units in workers' hands."""
    c = units.c
    query = select(c.id, c.attempt, c.study, c.kind, c.position, c.pid, func.coalesce(Now() - c.revoked, 0))
    rows = connection.execute(query.where(c.worker.is_not(None), *conditions))
    return [Held(Unit(*unit), pid, revoked) for *unit, pid, revoked in rows]


def fence(connection: Connection, unit: Unit) -> Row[float, str, float] | None:
    """Lock the unit's study and return its turn and costs, or None if this attempt no longer counts."""
    study = connection.execute(_LOCK_STUDY, {"study": unit.study}).first()
    row = connection.execute(_HELD, {"id": unit.id, "attempt": unit.attempt}).first()
    if row and row.revoked is not None:
        remove(connection, unit)
        return None
    return study if row else None


def remove(connection: Connection, unit: Unit) -> None:
    connection.execute(delete(units).where(units.c.id == unit.id))


def give_back(connection: Connection, unit: Unit) -> None:
    """Return a unit to the queue, through no fault of its own."""
    if fence(connection, unit):
        connection.execute(update(units).where(units.c.id == unit.id).values(worker=None, pid=None))


def retry(connection: Connection, unit: Unit, reason: str, *, attempts: int) -> None:
    """Count a failure: queue the unit again after a pause or, once it has failed `attempts` times, fail its study."""
    if not fence(connection, unit):
        return
    failures = 1 + connection.execute(select(units.c.failures).where(units.c.id == unit.id)).scalar_one()
    if failures >= attempts:
        remove(connection, unit)
        finish(connection, unit.study, "failed", reason if failures == 1 else f"{reason} Tried {failures} times.")
        return
    log.warning("study=%s unit %d goes back to the queue: %s", unit.study, unit.id, reason)
    pause = min(FIRST_PAUSE * 2 ** (failures - 1), LONGEST_PAUSE)
    again = {"worker": None, "pid": None, "failures": failures, "available": Now() + pause}
    connection.execute(update(units).where(units.c.id == unit.id).values(again))


def change(connection: Connection, study: str, **values: Any) -> None:
    """Change what users see of a study."""
    connection.execute(update(studies).where(studies.c.id == study).values(version=studies.c.version + 1, **values))


def finish(connection: Connection, study: str, status: Status, error: str | None = None) -> None:
    """End a study whose row is locked."""
    # The text may come from a plug-in, and PostgreSQL stores neither NUL nor a lone surrogate.
    error = error and error.replace("\0", "").encode(errors="replace").decode()
    change(connection, study, status=status, error=error, finished=Now())
    revoke(connection, study)
    connection.execute(delete(results).where(results.c.study == study))
    log.log(logging.ERROR if error else logging.INFO, "study=%s %s%s", study, status, f": {error}" if error else "")


def revoke(connection: Connection, study: str) -> None:
    """Withdraw the units of a study whose row is locked, and mark those in hand for their workers to stop."""
    connection.execute(delete(units).where(units.c.study == study, units.c.worker.is_(None)))
    connection.execute(update(units).where(units.c.study == study, units.c.revoked.is_(None)).values(revoked=Now()))
