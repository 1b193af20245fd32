"""The service's way to have studies run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from separatrix_worker.keeper import Reconciler
from separatrix_worker.nursery import Nursery
from separatrix_worker.pool import Pool
from separatrix_worker.process import start_logging
from separatrix_worker.record import Record
from separatrix_worker.settings import Settings


@contextmanager
def running(settings: Settings, nursery: Nursery) -> Iterator[Record]:
    """Open the record and upgrade its schema. Its studies get run until the block ends.

    With a broker they run on Celery workers. With none they run on a pool of forks, which drains at the end.
    """
    start_logging(settings)
    runner: Pool | Reconciler
    with ExitStack() as stack:
        if settings.broker_url:
            from separatrix_worker.broker import Bell

            bell = Bell(settings)
            stack.callback(bell.close)
            record = Record(settings, wake=bell.ring)
            runner = Reconciler(record, settings)
        else:
            runner = Pool(settings, nursery)
            record = runner.record
        stack.callback(record.close)
        record.database.upgrade()
        runner.start()
        stack.callback(runner.stop)
        yield record
